#include "sim/promises.h"

#include "eoio/pickup/owner.h"
#include "eoio/store/payloads.h"
#include "eoio/store/queue.h"
#include "eoio/store/unsorted.h"
#include "sim/auditor.h"
#include "sim/companion.h"
#include "sim/database.h"
#include "sim/receiver.h"
#include "sim/senders.h"

#include <stdlib.h>
#include <string.h>

struct stored {
    int64_t id;
    int64_t payload;
    struct document *document;
    bool dead;
    bool may_have_gone;
    bool named; /* By a finding. */
};

/* The store at one moment. */
struct stock {
    struct sim *sim;
    struct stored items[DOCUMENT_LIMIT];
    int count;
    const struct ending *ending;
    struct unsorteds unsorted;
    bool missing; /* A finding says that an expected file is. */
};

static void check_letter(struct sim *sim, const struct entry *letter)
{
    if (letter->reason == DEAD_IN_DOUBT && sim->plan.receiver == RECEIVER_DATABASE)
        machine_fail(&sim->machine, "progress: %.20s is in doubt at a database", letter->file);
    if (letter->reason <= DEAD_EXHAUSTED && !sim->plan.outage_dead &&
        (strstr(letter->error, DATABASE_OUTAGE) || strstr(letter->error, COMMAND_OUTAGE)))
        machine_fail(&sim->machine, "progress: an outage has killed %.20s", letter->file);
}

static bool count_in(void *context, const struct entry *entry)
{
    struct stock *stock = context;
    struct sim *sim = stock->sim;
    if (entry->unsorted)
        return true;
    if (!auditor_agrees(sim->auditor, entry) || stock->count == DOCUMENT_LIMIT) {
        machine_fail(&sim->machine, "record: entry %d is %s, which the log does not show",
                     (int)entry->id, entry_state_name(entry->state));
        return false;
    }
    if (entry->state == ENTRY_DEAD)
        check_letter(sim, entry);
    if (entry->state == ENTRY_PREPARED && entry->original)
        sim_document(sim, entry)->slot->passed_over = true;
    if (entry->state != ENTRY_DROPPED)
        stock->items[stock->count++] = (struct stored){
            .id = entry->id,
            .payload = entry->payload,
            .document = sim_document(sim, entry),
            .dead = entry->state == ENTRY_DEAD,
            .may_have_gone = entry->state <= ENTRY_PREPARED || entry->maybe_sent,
        };
    return true;
}

static bool has_alert(const struct sim *sim, const struct document *document)
{
    size_t size = strlen(document->name) - (sim->plan.gzipped ? strlen(".gz") : 0);
    for (size_t i = 0; i < sim->alerts.count; i++)
        if (memmem(sim->alerts.items[i], strlen(sim->alerts.items[i]), document->name, size))
            return true;
    return false;
}

static bool explains(const struct finding *finding, const struct stored *item)
{
    const char *kind = finding->kind;
    if (item->dead)
        return finding->letter && finding->letter->id == item->id;
    if (text_equal(kind, "missing"))
        return false;
    if (finding->lane)
        return !finding->lane[0] || text_equal(finding->lane, item->document->slot->feed->lane);
    return text_equal(kind, "hold") || text_equal(kind, "queued") || text_equal(kind, "outage") ||
           text_equal(kind, "refused") || text_equal(kind, "closed") ||
           text_equal(kind, "unsorted");
}

static void note_finding(void *context, const struct finding *finding)
{
    struct stock *stock = context;
    struct machine *machine = &stock->sim->machine;
    for (struct stored *item = stock->items; item < stock->items + stock->count; item++)
        item->named |= explains(finding, item) &&
                       !(finding->target && companion_is_named(stock->sim, finding->target));
    stock->missing |= text_equal(finding->kind, "missing");
    if (finding->standing == STANDING_NEEDS_PERSON && finding->letter && !finding->advice)
        machine_fail(machine, "silent: no remedy is given for: %s", finding->message);
    if (stock->ending->undisturbed && text_equal(finding->kind, "queued"))
        machine_fail(machine, "progress: a run left what it could send: %s", finding->message);
}

/* Judged only in a story whose clock has never jumped. */
static void check_expectation(struct sim *sim, const struct stock *stock)
{
    if (!sim->plan.expects || !sim->job.expectation_count || sim->jumped ||
        !stock->ending->undisturbed || !sim->first_finished)
        return;
    int64_t since = sim->machine.ticks - sim->first_finished;
    if (!sim->document_count && since > HOUR && stock->ending->standing != STANDING_NEEDS_PERSON)
        machine_fail(&sim->machine, "silent: no file has come for an hour");
    if (stock->missing && sim->machine.ticks < HOUR)
        machine_fail(&sim->machine, "silent: a sender is blamed before its hour is over");
}

static void check_nothing_is_silent(struct sim *sim, const struct stock *stock)
{
    const struct ending *ending = stock->ending;
    for (const struct stored *item = stock->items; item < stock->items + stock->count; item++) {
        const char *name = item->document->name;
        if (!item->named)
            machine_fail(&sim->machine, "silent: %.20s waits, and no finding says why", name);
        if (ending->finished &&
            ending->standing < (item->dead ? STANDING_NEEDS_PERSON : STANDING_WAITS))
            machine_fail(&sim->machine, "silent: the exit status hides %.20s", name);
        if (ending->undisturbed && item->dead && sim->plan.alerts &&
            !has_alert(sim, item->document))
            machine_fail(&sim->machine, "silent: no alert names the dead letter %.20s", name);
    }
    /* Without size and time, only the reading at the end of `linger` can show late bytes, or a
     * new upload over a file that was read in place. */
    const struct traits *staging = &sim->plan.staging;
    if ((sim->plan.careless || staging->no_stat) && staging->sizeless && staging->timeless)
        return;
    for (int i = 0; i < sim->document_count; i++) {
        const struct document *document = sim->documents[i];
        if (ending->undisturbed && ending->standing == STANDING_CLEAR && document->owed &&
            !document->logged.received && document_is_awaited(sim, document))
            machine_fail(&sim->machine, "silent: all is called clear, but %.20s is in staging",
                         document->name);
    }
}

static void check_payload(struct sim *sim, const char *name, int64_t id, uint64_t size,
                          const struct digest *sha256)
{
    struct payload_reader reader;
    struct error err = {0};
    payload_reader_open(&reader, sim->console, id, size, sha256);
    if (!source_pour(&reader.source, NULL, &err))
        machine_fail(&sim->machine, "lost: the payload of %.20s: %s", name, err.text);
    payload_reader_close(&reader);
    error_clear(&err);
}

static bool is_unsorted(const struct stock *stock, const struct document *document)
{
    for (size_t i = 0; i < stock->unsorted.count; i++)
        if (digest_equal(&stock->unsorted.items[i].sha256, &document->staged_sha256))
            return true;
    return false;
}

static void check_document(struct sim *sim, const struct stock *stock, struct document *document)
{
    int stored = 0;
    bool may_have_gone = false;
    for (const struct stored *item = stock->items; item < stock->items + stock->count; item++) {
        stored += item->document == document;
        may_have_gone |= item->document == document && item->may_have_gone;
    }
    const struct record_of *logged = &document->logged;
    bool early = document_is_staged(sim, document) || is_unsorted(stock, document);
    document->sorted = early ? 0 : document->uploads;
    if (document->owed && !logged->received && !early && !document_was_consumed(sim, document))
        machine_fail(&sim->machine, "lost: %.20s (document %d) left staging, and is not stored",
                     document->name, document->id);
    if (stored != logged->open)
        machine_fail(&sim->machine, "lost: %.20s (document %d) left the store off the record",
                     document->name, document->id);
    if (receiver_has(sim, document) && !logged->delivered && !may_have_gone && !document->snatched)
        machine_fail(&sim->machine, "record: %.20s (document %d) arrived, and eoio thinks not",
                     document->name, document->id);
}

/* Whether it lay in staging before anything that could make its lane go beyond it. */
static bool came_in_time(const struct sim *sim, const struct slot *slot)
{
    for (int later = slot->ordinal + 1; later < sim->plan.files; later++) {
        int64_t ready = slot->feed->slots[later].ready;
        if (ready && ready < slot->ready)
            return false;
    }
    return slot->ready;
}

static bool share_a_period(const struct plan *plan, int a, int b)
{
    return text_equal(plan_position(plan, a).period, plan_position(plan, b).period);
}

/* Whether the file `ordinal` may arrive while `slot` has not. `reached` follows the last that did.
 */
static bool may_pass(const struct sim *sim, const struct slot *slot, int reached, int ordinal)
{
    const struct plan *plan = &sim->plan;
    if (slot->logged_passed || slot->passed_over ||
        (slot->logged_skipped && (slot->skip_asked || slot->logged_vanished)))
        return true;
    if (slot->ordinal < plan->restart_at && ordinal >= plan->restart_at)
        return slot->withheld || slot->thrown_away;
    bool unknowable = plan->gaps == GAPS_IGNORE || (plan->first_lowest && !reached) ||
                      !share_a_period(plan, slot->ordinal, ordinal);
    return (unknowable || slot->logged_skipped) && (slot->skip_asked || !came_in_time(sim, slot));
}

/* What the operator has released may come at any time, and moves no lane. */
static void check_order(struct sim *sim, int index)
{
    const struct document *document = sim->arrivals[index].document;
    const struct feed *feed = document->slot->feed;
    int ordinal = document->slot->ordinal;
    int reached = 0;
    bool arrived[SLOT_LIMIT] = {0};
    if (document->fragment && !document->waved_on && !sim->plan.complete_any)
        machine_fail(&sim->machine, "partial: %.20s arrives without its end", document->name);
    if (document->released || document->snatched || sim->arrivals[index].again)
        return;
    for (int i = 0; i < index; i++) {
        const struct document *earlier = sim->arrivals[i].document;
        if (earlier->slot->feed != feed || sim->arrivals[i].again)
            continue;
        arrived[earlier->slot->ordinal] = true;
        if (!earlier->released && !earlier->snatched && earlier->slot->ordinal >= reached)
            reached = earlier->slot->ordinal + 1;
    }
    /* Under on_dead = continue, a passed letter's last request may still have been on its way. */
    bool straggles = document->slot->logged_passed && sim->plan.receiver == RECEIVER_IDEMPOTENT;
    if (ordinal < reached && !straggles)
        machine_fail(&sim->machine, "order: %.20s (document %d) arrives after its turn",
                     document->name, document->id);
    for (int missing = reached; missing < ordinal; missing++)
        if (!arrived[missing] && !may_pass(sim, &feed->slots[missing], reached, ordinal))
            machine_fail(&sim->machine, "order: %.20s (document %d) overtakes file %d of its lane",
                         document->name, document->id, missing + 1);
}

static void take_stock(struct sim *sim, struct stock *stock)
{
    struct store *store = sim_console(sim);
    struct error err = {0};
    if (!store) {
        auditor_read(sim->auditor, NULL);
        return;
    }
    store_view(store);
    auditor_read(sim->auditor, store);
    stock->unsorted = unsorted_due(store, TIME_NEVER, &(struct texts){0}, DOCUMENT_LIMIT);
    companion_check(sim, store);
    store_select_target(store, sim->view->target.name);
    queue_each(store, NULL, count_in, stock);
    store_select_target(store, NULL);
    if (stock->count || sim->plan.expects)
        survey_take(&sim->job, store, machine_now(&sim->machine), note_finding, stock);
    if (!store_end(store, &err))
        machine_fail(&sim->machine, "store: it cannot be read: %s", err.text);
    error_clear(&err);
}

void promises_check(struct sim *sim, const struct ending *ending)
{
    struct stock stock;
    stock.sim = sim;
    stock.ending = ending;
    stock.count = 0;
    stock.missing = false;
    stock.unsorted = (struct unsorteds){0};
    senders_watch_clock(sim);
    take_stock(sim, &stock);
    for (const struct stored *item = stock.items; item < stock.items + stock.count; item++)
        check_payload(sim, item->document->name, item->payload, item->document->bytes.size,
                      &item->document->sha256);
    for (size_t i = 0; i < stock.unsorted.count; i++) {
        const struct unsorted *file = &stock.unsorted.items[i];
        check_payload(sim, file->file, file->id, file->size, &file->sha256);
    }
    for (int i = 0; i < sim->document_count; i++)
        check_document(sim, &stock, sim->documents[i]);
    while (sim->judged < sim->arrival_count)
        check_order(sim, sim->judged++);
    check_nothing_is_silent(sim, &stock);
    check_expectation(sim, &stock);
    if (ending->finished && !sim->first_finished)
        sim->first_finished = sim->machine.ticks;
    unsorteds_free(&stock.unsorted);
}

static bool has_ack(const struct sim *sim, const struct document *document)
{
    for (size_t i = 0; i < sim->acks.count; i++)
        if (strstr(sim->acks.items[i], document->sha256.hex) &&
            strstr(sim->acks.items[i], "Delivered"))
            return true;
    return false;
}

/* A sender's own leavings, and what a dead connection made after eoio had swept, do not count. */
static const char *litter_in(const struct folder *folder, bool hidden_only)
{
    for (const struct link *link = folder->links; link < folder->links + folder->count; link++)
        if (!link->node->belated && !strstr(link->path, OWNER_MARK) &&
            (!hidden_only || path_is_hidden(link->path)))
            return link->path;
    return NULL;
}

char *promises_unfinished(struct sim *sim)
{
    for (int i = 0; i < sim->document_count; i++) {
        const struct document *document = sim->documents[i];
        const struct record_of *logged = &document->logged;
        bool named = document_was_consumed(sim, document) && !document_is_awaited(sim, document) &&
                     !logged->received;
        if (document->owed && !logged->delivered && !logged->dropped && !named)
            return text_format("%.20s (document %d) has no end", document->name, document->id);
        if (logged->open)
            return text_format("%.20s is still on its way", document->name);
        if (sim->plan.acks && logged->delivered && !has_ack(sim, document))
            return text_format("%.20s is not acknowledged", document->name);
    }
    const struct document *document = companion_unfinished(sim);
    if (document)
        return text_format("%.20s (document %d) has no end at the companion", document->name,
                           document->id);
    const char *litter = litter_in(&sim->staging.folder, false);
    if (!litter && !sim->plan.target.blind)
        litter = litter_in(&sim->target.folder, true);
    litter = litter ? litter : litter_in(&sim->companion.folder, true);
    litter = litter ? litter : litter_in(&sim->notices.folder, true);
    return litter ? text_format("%.70s is left behind", litter) : NULL;
}
