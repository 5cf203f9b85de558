#include "sim/companion.h"

#include "eoio/core/record.h"
#include "eoio/ledger/sequencer.h"
#include "eoio/operate/letters.h"
#include "eoio/store/payloads.h"
#include "eoio/store/queue.h"
#include "sim/operator.h"
#include "sim/senders.h"

#include <stdlib.h>

#define COMPANION_FOLDER "/lake"

static const struct settings *view_of(const struct sim *sim)
{
    return sim->view == &sim->job ? &sim->further : &sim->job;
}

/* Its receiver takes each file the instant it appears. */
static void watch(void *context, const char *path, struct node *node)
{
    struct sim *sim = context;
    if (!node || path_is_hidden(path))
        return;
    struct document *document = document_of_bytes(sim, &node->bytes);
    machine_note(&sim->machine, "the companion sees %.30s", path);
    if (!document || node->cut_short)
        machine_fail(&sim->machine, "partial: %.30s shows bytes that nobody sent", path);
    else if (document->companion.arrived)
        machine_fail(&sim->machine, "twice: %.30s (document %d) arrives again", path, document->id);
    else
        document->companion.arrived = true;
}

void companion_start(struct sim *sim)
{
    sim->view = &sim->job;
    server_start(&sim->companion, &sim->machine, SEAM_TARGET, (struct traits){0});
    sim->companion.watch = watch;
    sim->companion.context = sim;
    if (!sim->plan.companion)
        return;
    sim->further = sim->job;
    sim->further.main = &sim->job;
    sim->job.next = &sim->further;
    struct settings *own = sim->plan.companion == COMPANION_MAIN ? &sim->job : &sim->further;
    sim->view = own == &sim->job ? &sim->further : &sim->job;
    own->target = (struct target_settings){
        .kind = TARGET_FOLDER,
        .label = "the companion",
        .folder = {.url = COMPANION_FOLDER, .path = COMPANION_FOLDER, .remote = true}};
    own->content.name = sim->plan.partner_folders ? "{file}" : NULL;
    own->packing.pack.count = 0;
    sim->further.target.name = "lake";
}

void companion_finish(struct sim *sim)
{
    server_finish(&sim->companion);
}

struct target *companion_target(struct sim *sim)
{
    return folder_target_new(&view_of(sim)->target, server_connect(&sim->companion),
                             &sim->machine.world);
}

bool companion_is_named(const struct sim *sim, const char *name)
{
    return sim->plan.companion &&
           text_equal(name ? name : "main", settings_target_name(view_of(sim)));
}

const char *companion_read(struct sim *sim, const json_t *record)
{
    const char *event = json_get_text(record, "event");
    struct document *document = document_of_hash(sim, json_get_text(record, "sha256"));
    if (!document || !document->bytes.size || document->fragment)
        return NULL;
    struct record_of *logged = &document->companion.logged;
    bool set_aside =
        text_equal(json_get_text(record, "kind"), "business") && !sim->plan.flag_duplicates;
    if (text_equal(event, "received")) {
        logged->received++;
        logged->open++;
    } else if (text_equal(event, "delivered")) {
        if (!document->companion.arrived)
            return "lost: a file is logged as delivered to the companion, but never arrived";
        logged->delivered = true;
        logged->open--;
    } else if (text_equal(event, "discarded") || text_equal(event, "replaced") || set_aside) {
        logged->dropped = true;
        logged->open--;
    }
    return NULL;
}

struct count {
    struct sim *sim;
    int stored[DOCUMENT_LIMIT + 1];
};

static bool count_in(void *context, const struct entry *entry)
{
    struct count *count = context;
    struct sim *sim = count->sim;
    const struct document *document = document_of_hash(sim, entry->sha256.hex);
    if (!document || document->fragment || entry->state == ENTRY_DROPPED || entry->unsorted)
        return true;
    count->stored[document->id]++;
    struct payload_reader reader;
    struct error err = {0};
    payload_reader_open(&reader, sim->console, entry->payload, entry->size, &entry->sha256);
    if (!source_pour(&reader.source, NULL, &err))
        machine_fail(&sim->machine, "lost: the companion's %.20s: %s", entry->file, err.text);
    payload_reader_close(&reader);
    error_clear(&err);
    return true;
}

void companion_check(struct sim *sim, struct store *store)
{
    if (!sim->plan.companion)
        return;
    struct count count = {.sim = sim};
    store_select_target(store, view_of(sim)->target.name);
    queue_each(store, NULL, count_in, &count);
    store_select_target(store, NULL);
    for (int i = 0; i < sim->document_count; i++) {
        const struct document *document = sim->documents[i];
        if (count.stored[document->id] != document->companion.logged.open)
            machine_fail(&sim->machine, "lost: the companion's %.20s left the store off the record",
                         document->name);
    }
}

static void take_files(struct sim *sim)
{
    struct folder *folder = &sim->companion.folder;
    while (server_catch_up(&sim->companion))
        continue;
    for (size_t i = folder->count; i-- > 0;)
        if (!path_is_hidden(folder->links[i].path))
            folder_put(folder, folder->links[i].path, NULL);
}

static void decide(struct sim *sim, const struct desk *desk, const struct entry *letter)
{
    const struct document *document = document_of_hash(sim, letter->sha256.hex);
    enum letter_verb verb = LETTER_RETRY;
    if (document && document->companion.arrived)
        verb =
            letter->maybe_sent || letter->reason == DEAD_IN_DOUBT ? LETTER_CONFIRM : LETTER_DISCARD;
    else if (!document || !letter->size || letter->reason == DEAD_INVALID ||
             letter->reason > DEAD_IN_DOUBT)
        verb = LETTER_DISCARD;
    struct error err = {0};
    machine_note(&sim->machine, "the companion's operator decides %d on %.20s", verb, letter->file);
    if (!letters_decide(desk, verb, letter->id, &err))
        machine_note(&sim->machine, "and is told: %s", err.text);
    error_clear(&err);
}

static void skip_gap(struct sim *sim, const struct desk *desk, int feed,
                     const struct lane_step *step)
{
    const struct slot *slot =
        step->action == LANE_WAIT_GAP ? sim_slot(sim, feed, &step->from) : NULL;
    if (!slot || !(slot->withheld || sim->rolled_back || !slot_is_outstanding(sim, slot)))
        return;
    struct error err = {0};
    machine_note(&sim->machine, "the companion's operator skips file %d", slot->ordinal + 1);
    decide_skip(desk, sim->plan.feeds > 1 ? sim->feeds[feed].lane : NULL, step->from.seq,
                step->from.seq, &err);
    error_clear(&err);
}

void companion_answer(struct sim *sim)
{
    struct store *store = sim->plan.companion ? sim_console(sim) : NULL;
    if (!store)
        return;
    take_files(sim);
    struct desk desk = sim_desk(sim);
    struct outlook lanes[FEED_LIMIT];
    struct error err = {0};
    desk.only = view_of(sim);
    sim->machine.observing = true;
    store_view(store);
    store_select_target(store, desk.only->target.name);
    struct entries letters = queue_dead(store);
    for (int i = 0; i < sim->plan.feeds; i++)
        sequencer_look(&sim->job.order, store, sim->plan.feeds > 1 ? sim->feeds[i].lane : "",
                       machine_now(&sim->machine), 1, &lanes[i]);
    store_select_target(store, NULL);
    store_end(store, &err);
    sim->machine.observing = false;
    resume_delivery(&desk, NULL, &(struct resumed){0}, &err);
    error_clear(&err);
    for (size_t i = 0; i < letters.count; i++)
        if (letters.items[i].unsorted)
            operator_decide_unsorted(sim, &desk, &letters.items[i]);
        else
            decide(sim, &desk, &letters.items[i]);
    for (int i = 0; i < sim->plan.feeds; i++) {
        skip_gap(sim, &desk, i, &lanes[i].step);
        outlook_free(&lanes[i]);
    }
    entries_free(&letters);
    sim->moment++;
}

const struct document *companion_unfinished(const struct sim *sim)
{
    for (int i = 0; sim->plan.companion && i < sim->document_count; i++) {
        const struct document *document = sim->documents[i];
        const struct record_of *logged = &document->companion.logged;
        if (document->uploads && document->logged.received && !logged->delivered &&
            !logged->dropped)
            return document;
    }
    return NULL;
}
