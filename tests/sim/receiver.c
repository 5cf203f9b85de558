#include "sim/receiver.h"

#include "eoio/core/marker.h"
#include "eoio/core/schedule.h"
#include "sim/senders.h"

#include <stdlib.h>
#include <string.h>

enum {
    ON_ITS_WAY = 100 /* How long a send may take that began in time. */
};

struct arrival_of *receiver_arrival(struct sim *sim, const struct document *document, bool again)
{
    for (int i = 0; i < sim->arrival_count; i++)
        if (sim->arrivals[i].document == document && sim->arrivals[i].again == again)
            return &sim->arrivals[i];
    return NULL;
}

void receiver_watch_hours(struct sim *sim)
{
    int64_t now = machine_now(&sim->machine);
    if (sim->plan.hours && schedule_opens(sim->view->target.hours, now) == now)
        sim->open_at = sim->machine.ticks;
}

void receiver_check_hours(struct sim *sim, const char *name)
{
    receiver_watch_hours(sim);
    if (sim->plan.hours && sim->machine.ticks - sim->open_at > ON_ITS_WAY)
        machine_fail(&sim->machine, "order: %.20s is sent outside the target's hours", name);
}

/* Below the target's folder. The caller frees both. */
static char *name_of(const struct sim *sim, const struct document *document)
{
    const char *name = path_name(document->name);
    return text_format("%s%s%.*s%s", sim->plan.lane_folders ? document->slot->feed->lane : "",
                       sim->plan.lane_folders ? "/in/" : "",
                       (int)(strlen(name) - (sim->plan.gzipped ? strlen(".gz") : 0)), name,
                       sim->plan.packs ? ".gz" : "");
}

static char *trigger_of(const struct sim *sim, const struct document *document)
{
    char *name = name_of(sim, document);
    char *trigger = marker_name(sim->plan.trigger, name);
    free(name);
    return trigger;
}

static bool is_named(char *own, const char *name)
{
    bool is = text_equal(own, name);
    free(own);
    return is;
}

bool receiver_has(const struct sim *sim, const struct document *document)
{
    for (int i = 0; i < sim->arrival_count; i++)
        if (sim->arrivals[i].document == document)
            return true;
    return false;
}

bool receiver_compares(const struct sim *sim, const struct document *a, const struct document *b)
{
    return !sim->plan.keys_by_lane || a->slot->feed == b->slot->feed;
}

static bool holds(const struct document *document, int key)
{
    return key && (document->key == key || document->other_key == key);
}

static bool repeats(const struct document *document, const struct document *earlier)
{
    if (document->key == earlier->key && document->other_key == earlier->other_key)
        return true;
    return !document->vouched &&
           (holds(earlier, document->key) || holds(earlier, document->other_key));
}

static void check_key(struct sim *sim, const struct document *document, bool flagged)
{
    /* A folder has nowhere to show the flag. */
    if (!sim->plan.keys || sim->forgetful ||
        (sim->plan.flag_duplicates && plan_has_folder(&sim->plan)))
        return;
    for (int i = 0; i < sim->arrival_count && !flagged; i++)
        if (!sim->arrivals[i].document->snatched &&
            receiver_compares(sim, document, sim->arrivals[i].document) &&
            repeats(document, sim->arrivals[i].document))
            machine_fail(&sim->machine, "twice: documents %d and %d have one business key",
                         sim->arrivals[i].document->id, document->id);
}

/* A person who gives up a trigger lets the lane go on without it. An earlier number that a person
 * sends may go before a later one's trigger; check_order() judges whether it may come at all. */
static void check_triggers_before(struct sim *sim, const struct document *document)
{
    for (const struct arrival_of *at = sim->arrivals; at < sim->arrivals + sim->arrival_count; at++)
        if (at->document->slot->feed == document->slot->feed && !at->triggered &&
            at->document->slot->ordinal <= document->slot->ordinal && !at->document->waived &&
            !at->document->snatched && !sim->rolled_back)
            machine_fail(&sim->machine, "order: %.20s overtakes the trigger of %.20s",
                         document->name, at->document->name);
    char *trigger = trigger_of(sim, document);
    char *path = text_format(TARGET_FOLDER_PATH "/%s", trigger);
    if (folder_find(&sim->target.folder, path) && !sim->plan.target.blind)
        machine_fail(&sim->machine, "partial: %.20s shows beside an older trigger", document->name);
    free(path);
    free(trigger);
}

static void book_trigger(struct sim *sim, const char *name, const struct node *node)
{
    struct arrival_of *arrival = sim->arrivals + sim->arrival_count;
    bool found = false;
    machine_note(&sim->machine, "the receiver sees the trigger %.30s", name);
    while (!found && arrival > sim->arrivals)
        found = is_named(trigger_of(sim, (--arrival)->document), name);
    if (!found) {
        machine_fail(&sim->machine, "order: the trigger %.30s comes before its file", name);
    } else if (arrival->triggered) {
        machine_fail(&sim->machine, "twice: the trigger %.30s comes again", name);
    } else {
        arrival->triggered = true;
        arrival->trigger = node;
    }
}

void receiver_book(struct sim *sim, const char *name, const struct buffer *bytes, bool flagged,
                   const struct node *node)
{
    struct machine *machine = &sim->machine;
    struct document *document = document_as_sent(sim, bytes);
    if (!document) {
        machine_fail(machine, "partial: %.20s shows bytes that nobody sent", name);
        return;
    }
    machine_note(machine, "the receiver sees %.20s (document %d)", name, document->id);
    bool again = receiver_has(sim, document);
    if (again && (!document->slot->resend_asked || receiver_arrival(sim, document, true)))
        machine_fail(machine, "twice: %.20s (document %d) arrives again", name, document->id);
    if (!is_named(name_of(sim, document), name))
        machine_fail(machine, "partial: %.20s arrives as %.20s", document->name, name);
    if (sim->plan.keys && !document->key)
        machine_fail(machine, "partial: %.20s arrives without a business key", name);
    struct feed *feed = document->slot->feed;
    /* A run is one send. */
    if (feed->held && !plan_has_runs(&sim->plan) && ++feed->arrived_while_held > 1)
        machine_fail(machine, "order: %.20s is the second file sent during a hold", name);
    if (!again)
        check_key(sim, document, flagged);
    if (sim->plan.trigger)
        check_triggers_before(sim, document);
    if (!machine->failure)
        sim->arrivals[sim->arrival_count++] = (struct arrival_of){document, node, .again = again};
}

static bool is_final(const char *path)
{
    return text_starts(path, TARGET_FOLDER_PATH "/") && !strstr(path, "/.");
}

/* A file that a dead connection wrote is dated by when that happened. */
static void check_time(struct sim *sim, const struct document *document, const struct node *node)
{
    if (!document || node->belated || document->slot->resend_asked)
        return;
    struct feed *feed = document->slot->feed;
    if (node->modified < feed->dated)
        machine_fail(&sim->machine, "order: %.20s is older than the file before it",
                     document->name);
    feed->dated = node->modified;
}

void receiver_watch(void *context, const char *path, struct node *node)
{
    struct sim *sim = context;
    if (sim->plan.temp_dir && text_starts(path, TARGET_FOLDER_PATH "/") && path_is_hidden(path))
        machine_fail(&sim->machine, "partial: %.70s lies outside temp_dir", path);
    if (!is_final(path))
        return;
    const struct node *old = folder_find(&sim->target.folder, path);
    if (old && old->complete)
        machine_fail(&sim->machine, "overwritten: %.30s is %s", path,
                     node ? "replaced" : "removed");
    if (!node)
        return;
    const char *name = path + strlen(TARGET_FOLDER_PATH "/");
    if (text_ends(path, ".go")) {
        node->complete = true;
        book_trigger(sim, name, node);
        return;
    }
    /* A mailbox server shows a file to its receiver only once it is whole. */
    bool whole = !node->cut_short && document_as_sent(sim, &node->bytes);
    if (sim->plan.receiver == RECEIVER_MAILBOX && !whole)
        return;
    if (node->cut_short)
        machine_fail(&sim->machine, "partial: %.30s shows an upload that broke off", path);
    node->complete = true;
    if (!node->belated)
        receiver_check_hours(sim, name);
    receiver_book(sim, name, &node->bytes, false, node);
    check_time(sim, document_as_sent(sim, &node->bytes), node);
}

static void take(struct sim *sim, const struct link *link)
{
    machine_note(&sim->machine, "the receiver takes %.30s", link->path);
    for (struct arrival_of *at = sim->arrivals; at < sim->arrivals + sim->arrival_count; at++) {
        if (at->trigger == link->node)
            at->trigger = NULL;
        if (at->node == link->node)
            at->node = NULL;
    }
    folder_put(&sim->target.folder, link->path, NULL);
}

static bool has_final_name(const struct folder *folder, const struct node *node)
{
    for (size_t i = 0; i < folder->count; i++)
        if (folder->links[i].node == node && is_final(folder->links[i].path))
            return true;
    return false;
}

static void take_all(struct sim *sim, bool old_too)
{
    const struct folder *folder = &sim->target.folder;
    for (size_t i = folder->count; i-- > 0;) {
        const struct link *link = &folder->links[i];
        if (is_final(link->path) && (link->node->complete || !sim->running) &&
            (old_too || !link->node->foreign))
            take(sim, link);
    }
}

void receiver_take(struct sim *sim)
{
    take_all(sim, true);
}

void receiver_take_new(struct sim *sim)
{
    take_all(sim, false);
}

/* One file under two names counts once, and one that a dead connection wrote not at all. */
void receiver_snatch(struct sim *sim)
{
    struct folder *folder = &sim->target.folder;
    for (size_t i = folder->count; i-- > 0;) {
        const struct link *link = &folder->links[i];
        struct node *node = link->node;
        if (!path_is_hidden(link->path))
            continue;
        machine_note(&sim->machine, "the receiver snatches %.70s", link->path);
        bool trigger = sim->plan.trigger && !node->bytes.size;
        struct document *document = trigger ? NULL : document_as_sent(sim, &node->bytes);
        if (document && !node->complete && !node->cut_short && !node->belated) {
            bool again = receiver_has(sim, document);
            if (again && (!document->slot->resend_asked || receiver_arrival(sim, document, true)))
                machine_fail(&sim->machine, "twice: a copy of document %d is taken", document->id);
            else
                sim->arrivals[sim->arrival_count++] = (struct arrival_of){document, .again = again};
            node->complete = document->snatched = true;
        }
        sim->moment++;
        folder_put(folder, link->path, NULL);
    }
}

void receiver_squat(struct sim *sim)
{
    /* Nobody may take a name at the moment when eoio does. */
    if (sim->running || sim->target.late || !sim->document_count || !plan_has_folder(&sim->plan))
        return;
    struct folder *folder = &sim->target.folder;
    const struct document *document = sim->documents[dice_below(sim->dice, sim->document_count)];
    /* A trigger of somebody else's beside a file that has arrived would stand for its own. */
    bool trigger = sim->plan.trigger && !receiver_has(sim, document) && dice_one_in(sim->dice, 2);
    if (!document->bytes.size)
        return;
    char *name = trigger ? trigger_of(sim, document) : name_of(sim, document);
    char *path = text_format(TARGET_FOLDER_PATH "/%s", name);
    free(name);
    server_make_parents(&sim->target, path);
    if (!folder_find(folder, path)) {
        machine_note(&sim->machine, "somebody else writes %.30s", path);
        struct node *node = folder_new_node(folder);
        folder_append(folder, node, "other", strlen("other"));
        node->complete = node->foreign = true;
        folder_put(folder, path, node);
    }
    free(path);
}

void receiver_lose_power(struct sim *sim)
{
    folder_lose_power(&sim->target.folder, sim->dice);
    for (struct arrival_of *at = sim->arrivals; at < sim->arrivals + sim->arrival_count; at++) {
        if (at->trigger && !has_final_name(&sim->target.folder, at->trigger)) {
            at->trigger = NULL;
            at->triggered = false;
        }
    }
    while (sim->arrival_count) {
        const struct arrival_of *last = &sim->arrivals[sim->arrival_count - 1];
        if (!last->node || has_final_name(&sim->target.folder, last->node))
            break;
        machine_note(&sim->machine, "the arrival of document %d is undone", last->document->id);
        last->document->slot->feed->arrived_while_held = 0;
        sim->arrival_count--;
    }
    if (sim->judged > sim->arrival_count)
        sim->judged = sim->arrival_count;
}

/* A file that is removed from a chain lets the next one pass, which a job with chains accepts. So
 * the janitor takes all that is in dot folders, or nothing. */
void janitor_act(struct sim *sim)
{
    struct folder *folder = &sim->target.folder;
    int64_t until =
        dice_one_in(sim->dice, 2) ? folder->changes : folder->changes - dice_below(sim->dice, 8);
    bool only_empty = sim->plan.trigger && dice_one_in(sim->dice, 3);
    if (sim->plan.chain && dice_one_in(sim->dice, 2)) {
        machine_note(&sim->machine, "the janitor removes the dot folders");
        sim->moment++;
        server_remove_dot_folders(&sim->target);
        if (dice_one_in(sim->dice, 2))
            return;
    }
    for (size_t i = folder->count; i-- > 0;) {
        const struct link *link = &folder->links[i];
        if (path_is_hidden(link->path) && !path_is_in_dot_folder(link->path) &&
            link->node->modified <= until && !(only_empty && link->node->bytes.size)) {
            machine_note(&sim->machine, "the janitor removes %.70s", link->path);
            sim->moment++;
            folder_put(folder, link->path, NULL);
        }
    }
}
