#include "eoio/deliver/followers.h"

#include "eoio/base/memory.h"

#include <stdlib.h>

struct followers {
    struct entries entries; /* Those that were taken are empty. */
    size_t next;
};

static void free_followers(void *followers)
{
    entries_free(&((struct followers *)followers)->entries);
    free(followers);
}

static struct entry move_out(struct entry *entry)
{
    struct entry moved = *entry;
    *entry = (struct entry){0};
    return moved;
}

static bool follows(const struct order_rules *rules, const struct entry *before,
                    const struct entry *entry)
{
    struct position next = position_next(rules, &before->position);
    return !before->out_of_order && !entry->out_of_order && !entry->due &&
           position_compare(&entry->position, &next) == 0;
}

void followers_keep(struct delivery *delivery, struct entries *front, size_t count)
{
    size_t end = 1;
    while (end < count &&
           follows(delivery->ledger->rules, &front->items[end - 1], &front->items[end]))
        end++;
    if (end == 1)
        return;
    struct followers *followers = memory_new(1, sizeof *followers);
    followers->entries = (struct entries){memory_new(end - 1, sizeof(struct entry)), end - 1};
    for (size_t i = 1; i < end; i++)
        followers->entries.items[i - 1] = move_out(&front->items[i]);
    table_put(&delivery->followers, front->items->lane, followers);
}

bool followers_take(struct delivery *delivery, const char *lane, struct outlook *outlook)
{
    struct followers *followers = table_get(&delivery->followers, lane);
    if (!followers)
        return false;
    *outlook = (struct outlook){.front = {memory_new(1, sizeof(struct entry)), 1},
                                .step = {.action = LANE_SEND},
                                .sendable = 1};
    *outlook->front.items = move_out(&followers->entries.items[followers->next++]);
    if (followers->next == followers->entries.count)
        followers_forget(delivery, lane);
    return true;
}

void followers_forget(struct delivery *delivery, const char *lane)
{
    struct followers *followers = table_get(&delivery->followers, lane);
    if (!followers)
        return;
    table_remove(&delivery->followers, lane);
    free_followers(followers);
}

void followers_forget_all(struct delivery *delivery)
{
    table_free(&delivery->followers, free_followers);
}
