#include "sim/auditor.h"

#include "eoio/audit/prune.h"
#include "eoio/audit/verify.h"
#include "eoio/base/memory.h"
#include "eoio/core/record.h"
#include "eoio/store/journal.h"
#include "sim/companion.h"
#include "sim/receiver.h"
#include "sim/reports.h"
#include "sim/senders.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* What the log says of one entry. */
struct course {
    int64_t id;
    struct document *document;
    bool open;
    bool dead;
    bool correctable;
    bool again; /* From the archive. */
};

/* One that the operator has written, whether or not its records have left the store. */
struct pruned_file {
    int64_t first;
    struct buffer bytes;
};

struct auditor {
    json_t *records;
    struct pruned_file *files;
    size_t file_count;
    struct sim *sim;
    struct verifier *verifier;
    int64_t n;
    struct digest last;
    int64_t durable_n;
    struct digest durable_last;
    struct course *courses;
    size_t count;
    int64_t *unsorted; /* The ids under which files were stored so. */
    size_t unsorted_count;
    int misses; /* Of expectations, that have not cleared. */
};

struct auditor *auditor_new(struct sim *sim)
{
    struct auditor *auditor = memory_new(1, sizeof *auditor);
    auditor->sim = sim;
    auditor_start_over(auditor);
    return auditor;
}

void auditor_free(struct auditor *auditor)
{
    verifier_free(auditor->verifier);
    json_decref(auditor->records);
    for (size_t i = 0; i < auditor->file_count; i++)
        buffer_free(&auditor->files[i].bytes);
    free(auditor->files);
    free(auditor->courses);
    free(auditor->unsorted);
    free(auditor);
}

void auditor_start_over(struct auditor *auditor)
{
    struct sim *sim = auditor->sim;
    if (auditor->verifier)
        verifier_free(auditor->verifier);
    auditor->verifier = verifier_new(NULL);
    json_decref(auditor->records);
    auditor->records = json_array();
    auditor->n = auditor->misses = 0;
    auditor->count = auditor->unsorted_count = 0;
    memset(auditor->last.hex, '0', sizeof auditor->last.hex - 1);
    for (int i = 0; i < sim->document_count; i++)
        sim->documents[i]->logged = sim->documents[i]->companion.logged = (struct record_of){0};
    for (int i = 0; i < FEED_LIMIT * SLOT_LIMIT; i++) {
        struct slot *slot = &sim->feeds[i / SLOT_LIMIT].slots[i % SLOT_LIMIT];
        slot->logged_passed = slot->logged_skipped = slot->logged_vanished = false;
    }
}

static struct course *course_of(const struct auditor *auditor, int64_t id)
{
    for (size_t i = 0; i < auditor->count; i++)
        if (auditor->courses[i].id == id)
            return &auditor->courses[i];
    return NULL;
}

bool auditor_agrees(const struct auditor *auditor, const struct entry *entry)
{
    const struct course *course = course_of(auditor, entry->id);
    return course && course->document == sim_document(auditor->sim, entry) &&
           course->open == (entry->state != ENTRY_DROPPED) &&
           course->dead == (entry->state == ENTRY_DEAD);
}

static int feed_of(const json_t *record)
{
    const char *lane = json_get_text(record, "lane");
    return lane ? lane[0] - 'a' : 0;
}

static struct document *document_of_record(struct sim *sim, const json_t *record)
{
    struct position position;
    bool placed = record_get_position(record, &position);
    return document_of_entry(sim, json_get_text(record, "sha256"),
                             placed ? sim_slot(sim, feed_of(record), &position) : NULL);
}

static bool has_consumed_from(const struct sim *sim, const struct slot *slot)
{
    for (int i = 0; i < sim->document_count; i++)
        if (sim->documents[i]->slot == slot && document_was_consumed(sim, sim->documents[i]))
            return true;
    return false;
}

/* Each of these returns what is wrong with its record, or NULL. */

static const char *on_received(struct auditor *auditor, const json_t *record)
{
    struct sim *sim = auditor->sim;
    struct document *document = document_of_record(sim, record);
    struct position position;
    int64_t id = json_get_number(record, "entry");
    if (!document || (document->fragment && !document->stalled))
        return "partial: an unfinished upload was taken";
    if (!record_get_position(record, &position) ||
        sim_slot(sim, feed_of(record), &position) != document->slot)
        return "order: a file was put in the wrong place";
    if (!document->bytes.size && !has_consumed_from(sim, document->slot))
        return "record: a file is said to have vanished, and has not";
    document->slot->logged_vanished |= !document->bytes.size;
    if (course_of(auditor, id))
        return "record: an id is used again";
    auditor->courses = memory_grow(auditor->courses, auditor->count, sizeof *auditor->courses);
    auditor->courses[auditor->count++] = (struct course){id, document, .open = true};
    document->logged.open++;
    document->logged.received++;
    return NULL;
}

static const char *on_resend_planned(struct auditor *auditor, const json_t *record)
{
    struct document *document = document_of_record(auditor->sim, record);
    if (!document || !document->logged.delivered || !document->slot->resend_asked)
        return "twice: a resend is planned that nobody asked for";
    auditor->courses = memory_grow(auditor->courses, auditor->count, sizeof *auditor->courses);
    auditor->courses[auditor->count++] =
        (struct course){json_get_number(record, "entry"), document, .open = true, .again = true};
    document->logged.open++;
    return NULL;
}

/* A staged file that was left under two names, or renamed or unseen after it was read, counts
 * twice. */
static int copies_of(const struct sim *sim, const struct document *document)
{
    int copies = document->uploads;
    for (const struct node *node = sim->staging.folder.nodes; node; node = node->older)
        copies += node->document == document ? node->linked + node->unseen : 0;
    return copies ? copies : 1;
}

static const char *on_resend(struct auditor *auditor, const json_t *record)
{
    struct document *document = document_of_record(auditor->sim, record);
    if (!document || !document->logged.received)
        return "lost: a new file was dropped as a resend";
    if (!document->fragment && ++document->logged.resent >= copies_of(auditor->sim, document))
        return "record: a resend is logged that never was";
    return NULL;
}

static const char *on_skipped(struct auditor *auditor, const json_t *record)
{
    struct sim *sim = auditor->sim;
    struct position from;
    struct position through;
    if (!record_get_position(record, &from) || !record_get_through(record, &through))
        return "record: a skip has no range";
    for (int ordinal = 0; ordinal < sim->plan.files; ordinal++) {
        struct slot *slot = &sim->feeds[feed_of(record)].slots[ordinal];
        struct position position = plan_position(&sim->plan, ordinal);
        if (position_compare(&from, &position) > 0 || position_compare(&position, &through) > 0)
            continue;
        if (!slot->skip_asked && (json_get_text(record, "user") || sim->plan.gaps != GAPS_SKIP))
            return "order: a number was skipped that nobody gave up on";
        slot->logged_skipped = true;
    }
    return NULL;
}

static const char *close_course(struct course *course, bool *fate)
{
    if (!course->open)
        return "record: an entry ends twice";
    course->open = course->dead = false;
    course->document->logged.open--;
    *fate = true;
    return NULL;
}

static bool twin_has_arrived(const struct sim *sim, const struct document *document)
{
    for (int i = 0; i < sim->arrival_count; i++)
        if (receiver_compares(sim, document, sim->arrivals[i].document) &&
            sim->arrivals[i].document->key == document->key &&
            sim->arrivals[i].document->other_key == document->other_key)
            return true;
    return false;
}

/* Whether the operator has sent another file of its number in its place. */
static bool is_superseded(const struct sim *sim, const struct document *document)
{
    for (int i = 0; i < sim->document_count; i++) {
        const struct document *other = sim->documents[i];
        if (other != document && other->slot == document->slot && other->released)
            return true;
    }
    return false;
}

static const char *on_ending(struct sim *sim, struct course *course, const char *event)
{
    struct document *document = course->document;
    if (text_equal(event, course->again ? "resent" : "delivered")) {
        const struct arrival_of *arrival = receiver_arrival(sim, document, course->again);
        if (!arrival)
            return "lost: a file is logged as delivered, but never arrived";
        if (sim->plan.trigger && !arrival->triggered)
            return "lost: a file is logged as delivered, but its trigger never arrived";
        if (course->again ? document->logged.again++ : document->logged.delivered)
            return "record: a file is logged as delivered twice";
        return close_course(course, &document->logged.delivered);
    }
    if (text_equal(event, "duplicate")) {
        if (!twin_has_arrived(sim, document))
            return "lost: a business duplicate has no original";
        return sim->plan.flag_duplicates ? NULL : close_course(course, &document->logged.dropped);
    }
    bool corrected =
        text_equal(event, "replaced") && (course->correctable || is_superseded(sim, document));
    if (!document->waived && !corrected)
        return "lost: an entry was dropped without anybody's word";
    return close_course(course, &document->logged.dropped);
}

static const char *on_entry(struct auditor *auditor, const char *event, const json_t *record)
{
    struct course *course = course_of(auditor, json_get_number(record, "entry"));
    const char *reason = json_get_text(record, "reason");
    if (!course)
        return "record: an entry was never received";
    /* A correction takes over the standing of what it replaces. */
    const struct course *heir = course_of(auditor, json_get_number(record, "by"));
    if (heir)
        heir->document->released |=
            course->document->released || course->document->slot->logged_passed;
    if (text_equal(event, "dead")) {
        course->dead = true;
        course->correctable =
            entry_is_correctable(&(struct entry){.reason = dead_reason_named(reason)});
    } else if (text_equal(event, "requeued") || text_equal(event, "confirmed")) {
        course->dead = course->correctable = false;
    } else if (text_equal(event, "passed")) {
        course->document->slot->logged_passed = true;
        if (course->open && !(course->dead && auditor->sim->plan.pass_dead))
            return "order: a lane passed an entry that holds it";
    } else if (!text_equal(event, "retry") && !text_equal(event, "unconfirmed")) {
        return on_ending(auditor->sim, course, event);
    }
    return NULL;
}

/* A mailbox has given it up, and its sender never hears of that. */
static void note_vanished(struct sim *sim, const char *name)
{
    for (int i = 0; i < sim->document_count; i++) {
        struct document *document = sim->documents[i];
        if (text_equal(document->name, name) && document_was_consumed(sim, document))
            document->slot->logged_vanished = document->slot->thrown_away = true;
    }
}

/* Returns whether the record is of a file that is not sorted yet. */
static bool on_unsorted(struct auditor *auditor, const json_t *record, const char **wrong)
{
    const char *event = json_get_text(record, "event");
    int64_t id = json_get_number(record, "entry");
    size_t at = 0;
    while (at < auditor->unsorted_count && auditor->unsorted[at] != id)
        at++;
    if (text_equal(event, "stored")) {
        auditor->unsorted = memory_grow(auditor->unsorted, auditor->unsorted_count, sizeof id);
        auditor->unsorted[auditor->unsorted_count++] = id;
        if (!json_get_number(record, "size"))
            note_vanished(auditor->sim, json_get_text(record, "file"));
    }
    if (at == auditor->unsorted_count)
        return false;
    if (text_equal(event, "received") || text_equal(event, "duplicate")) {
        auditor->unsorted[at] = 0;
        return false;
    }
    const struct document *document =
        document_of_hash(auditor->sim, json_get_text(record, "sha256"));
    if (text_equal(event, "dead") && document && !document->fragment)
        *wrong = "progress: a whole file cannot be sorted";
    return id;
}

static const char *on_record(struct auditor *auditor, const json_t *record)
{
    const char *event = json_get_text(record, "event");
    if (json_get_number(record, "n") != ++auditor->n ||
        !text_equal(json_get_text(record, "prev"), auditor->last.hex))
        return "record: the chain is broken";
    auditor->misses += text_equal(event, "missed") - text_equal(event, "cleared");
    if (auditor->sim->plan.expects && (auditor->misses < 0 || auditor->misses > 1))
        return "record: an expectation is missed or cleared twice";
    const char *wrong = NULL;
    if (on_unsorted(auditor, record, &wrong))
        return wrong;
    if (companion_is_named(auditor->sim, json_get_text(record, "target_name")))
        return companion_read(auditor->sim, record);
    if (text_equal(event, "received"))
        return on_received(auditor, record);
    if (text_equal(event, "resend-planned"))
        return on_resend_planned(auditor, record);
    if (text_equal(event, "skipped"))
        return on_skipped(auditor, record);
    if (text_equal(json_get_text(record, "kind"), "resend"))
        return on_resend(auditor, record);
    return json_get_number(record, "entry") ? on_entry(auditor, event, record) : NULL;
}

static void heed_verdict(const struct auditor *auditor)
{
    const struct verdict *verdict = verifier_verdict(auditor->verifier);
    if (verdict->fault_count)
        machine_fail(&auditor->sim->machine, "record: audit verify says: %s",
                     verdict->faults.items[0]);
}

static bool on_line(void *context, int64_t n, const char *line)
{
    struct auditor *auditor = context;
    struct machine *machine = &auditor->sim->machine;
    json_t *record = json_loads(line, 0, NULL);
    const char *wrong = on_record(auditor, record);
    json_array_append_new(auditor->records, record);
    auditor->last = digest_of(line, strlen(line));
    if (n > auditor->durable_n)
        machine_note(machine, "  log %s", line);
    if (n == auditor->durable_n && !digest_equal(&auditor->last, &auditor->durable_last))
        wrong = "record: a committed record has changed";
    if (wrong)
        machine_fail(machine, "%s: %s", wrong, line);
    verifier_line(auditor->verifier, line, strlen(line));
    heed_verdict(auditor);
    return !machine->failure;
}

static void read_pruned(struct auditor *auditor, int64_t through)
{
    for (size_t i = 0; i < auditor->file_count; i++) {
        for (const char *at = auditor->files[i].bytes.data; *at; at = strchr(at, '\n') + 1) {
            int64_t n = text_starts(at, "{\"n\":") ? strtoll(at + strlen("{\"n\":"), NULL, 10) : 0;
            if (n <= auditor->n || n > through)
                continue;
            char *line = text_slice(at, strcspn(at, "\n"));
            on_line(auditor, n, line);
            free(line);
        }
    }
}

void auditor_read(struct auditor *auditor, struct store *store)
{
    struct sim *sim = auditor->sim;
    if (store && auditor->file_count)
        read_pruned(auditor, journal_pruned(store).records);
    if (store)
        journal_each(store, &(struct journal_filter){.after = auditor->n}, on_line, auditor);
    if (store && !sim->machine.failure) {
        verifier_check_inventory(auditor->verifier, store);
        heed_verdict(auditor);
    }
    if (auditor->n < auditor->durable_n)
        machine_fail(&sim->machine, "record: committed records are gone");
    if (disk_is_synced(sim->disk)) {
        auditor->durable_n = auditor->n;
        auditor->durable_last = auditor->last;
    }
}

bool auditor_prune(struct auditor *auditor, const struct desk *desk, int64_t before,
                   struct error *err)
{
    struct ledger ledger = {desk->job, &desk->job->order, desk->store, desk->world,
                            .log = desk->log};
    struct prune prune = {.before = before, .path = "old.jsonl"};
    struct buffer bytes = {0};
    struct sink sink = sink_to_buffer(&bytes);
    bool ok = prune_write(&prune, &ledger, &sink, err);
    if (ok && prune.seal.records) {
        while (auditor->file_count && auditor->files[auditor->file_count - 1].first >= prune.first)
            buffer_free(&auditor->files[--auditor->file_count].bytes);
        auditor->files = memory_grow(auditor->files, auditor->file_count, sizeof *auditor->files);
        auditor->files[auditor->file_count++] = (struct pruned_file){prune.first, bytes};
        bytes = (struct buffer){0};
        ok = prune_commit(&prune, &ledger, &desk->decider, err) && journal_shrink(desk->store, err);
    }
    buffer_free(&bytes);
    prune_free(&prune);
    return ok;
}

/* Returns a descriptor of a file in memory, whose path it adds. */
static int lay_out(const struct buffer *bytes, struct texts *paths)
{
    int descriptor = memfd_create("pruned", MFD_CLOEXEC);
    if (write(descriptor, bytes->data, bytes->size) != (ssize_t)bytes->size)
        abort();
    char *path = text_format("/proc/self/fd/%d", descriptor);
    texts_add(paths, path);
    free(path);
    return descriptor;
}

void auditor_check_reports(struct auditor *auditor)
{
    struct sim *sim = auditor->sim;
    struct trail trail = {.store = sim->machine.failure ? NULL : sim_console(sim)};
    struct error err = {0};
    if (!trail.store || sim->rolled_back)
        return;
    sim->machine.observing = true;
    store_view(trail.store);
    auditor_read(auditor, trail.store);
    int64_t pruned = journal_pruned(trail.store).records;
    store_end(trail.store, &err);
    error_clear(&err);
    int *descriptors = memory_new(auditor->file_count + 1, sizeof *descriptors);
    for (size_t i = 0; i < auditor->file_count && auditor->files[i].first <= pruned; i++)
        descriptors[i] = lay_out(&auditor->files[i].bytes, &trail.files);
    if (auditor->n)
        reports_check(sim, auditor->records, &trail);
    for (size_t i = 0; i < trail.files.count; i++)
        close(descriptors[i]);
    free(descriptors);
    texts_free(&trail.files);
    sim->machine.observing = false;
}
