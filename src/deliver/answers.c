#include "eoio/deliver/answers.h"

#include "eoio/base/memory.h"
#include "eoio/deliver/outcome.h"
#include "eoio/store/queue.h"

#include <stdlib.h>

struct answer {
    int64_t entry;
    char *window; /* Tells this attempt from all others. */
    bool sent;
    struct failure failure;
    struct buffer reply;
};

static void copy_failure(struct failure *to, const struct failure *from)
{
    *to = *from;
    to->error = (struct error){0};
    if (from->error.kind)
        error_copy(&to->error, &from->error);
}

static bool is_worth_keeping(const struct target *target, const struct turn *turn)
{
    const struct send *send = turn->sends;
    return !target->staged && !target->idempotent && !target->keeps_keys &&
           turn->stage == STAGE_SENDING && turn->count == 1 && !send->entry.original &&
           !send->parcel.trigger && !send->parcel.failure.unknown;
}

void answers_keep(struct delivery *delivery, const struct turn *turn)
{
    if (!is_worth_keeping(delivery->target, turn))
        return;
    struct answers *answers = delivery->answers;
    const struct send *send = turn->sends;
    answers->items = memory_grow(answers->items, answers->count, sizeof *answers->items);
    struct answer *answer = &answers->items[answers->count++];
    *answer = (struct answer){send->entry.id, text_copy(send->entry.window), .sent = turn->called};
    copy_failure(&answer->failure, &send->parcel.failure);
    if (send->parcel.reply.size)
        buffer_add(&answer->reply, send->parcel.reply.data, send->parcel.reply.size);
}

/* As it stood when the answer had come. */
static struct turn *restore_turn(struct delivery *delivery, const struct answer *answer,
                                 struct entry *entry)
{
    struct ledger *ledger = delivery->ledger;
    struct work *work = works_begin(&delivery->works, entry, ledger->now);
    struct turn *turn =
        turn_new(ledger, delivery->target, entry->lane, &(struct entries){entry, 1}, 1);
    struct send *send = turn->sends;
    send->work = work;
    send->keeps_body = send->entry.kept_size != 0;
    send->flag_on_arrival = true;
    send->parcel.retries--;
    copy_failure(&send->parcel.failure, &answer->failure);
    if (answer->reply.size)
        buffer_add(&send->parcel.reply, answer->reply.data, answer->reply.size);
    turn->stage = STAGE_SENDING;
    turn->called = answer->sent;
    turn_advance(turn);
    turn->ended = true;
    return turn;
}

void answers_record(struct delivery *delivery)
{
    for (size_t i = 0; i < delivery->answers->count; i++) {
        const struct answer *answer = &delivery->answers->items[i];
        struct entry entry;
        if (queue_find(delivery->ledger->store, answer->entry, &entry) &&
            entry.state == ENTRY_PREPARED && text_equal(entry.window, answer->window)) {
            struct turn *turn = restore_turn(delivery, answer, &entry);
            outcome_confirm(delivery, turn, &(struct error){0});
            works_forget(&delivery->works, turn->lane);
            turn_free(turn);
        }
        entry_free(&entry);
    }
}

void answers_forget(struct answers *answers)
{
    for (size_t i = 0; i < answers->count; i++) {
        free(answers->items[i].window);
        error_clear(&answers->items[i].failure.error);
        buffer_free(&answers->items[i].reply);
    }
    free(answers->items);
    *answers = (struct answers){0};
}
