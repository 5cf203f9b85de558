#include "eoio/pickup/readers.h"

#include "eoio/base/memory.h"
#include "eoio/ledger/room.h"
#include "eoio/pickup/poller.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    /* Each gathers up to 16 MiB for the store, and so does the poll's own. */
    MOST_BESIDE = 2,
    MOST_DOUBLINGS = 20,
    NAP = 1000,
    /* A batch of a backlog has at least so many files, and at most so many bytes. */
    BACKLOG_FILES = 64,
    BACKLOG_BYTES = 16 * 1024 * 1024,
};

enum stage {
    STAGE_AWAITED,
    STAGE_BESIDE,
    STAGE_ENDED,
    STAGE_RESTING, /* It has been collected, and only its loan and failure are left. */
};

struct reader {
    struct reader *next;
    struct loan loan;
    struct ledger ledger;
    struct payload_writer *writer;
    struct poll poll;
    struct pickup pickup;
    struct stageds files;
    struct group *group;
    struct error failure;
    bool committed; /* In a row: its reading has gone well. */

    struct task task;
    struct bell bell;
    struct bell *poller_bell;
    _Atomic enum stage stage;
    int64_t rests_until; /* Ticks. */
};

static int64_t ticks(const struct poller *poller)
{
    return poller->ledger->world->ticks(poller->ledger->world);
}

static struct reader *reader_new(const struct poller *poller)
{
    struct reader *reader = memory_new(1, sizeof *reader);
    *reader =
        (struct reader){.ledger = ledger_another(poller->ledger), .poller_bell = poller->bell};
    reader->writer = payload_writer_new(reader->ledger.store);
    bell_open(&reader->bell, poller->ledger->world, NULL);
    return reader;
}

/* On a full disk, what was half read is the room that delivery needs. */
static bool close_ledger(struct poller *poller, struct reader *reader, struct error *err)
{
    payload_writer_free(reader->writer);
    bool ok = payloads_tidy(reader->ledger.store, true, err);
    tally_add(&poller->ledger->tally, &reader->ledger.tally);
    store_close(reader->ledger.store);
    return ok;
}

static void reader_free(struct reader *reader)
{
    loan_free(&reader->loan);
    error_clear(&reader->failure);
    bell_close(&reader->bell);
    free(reader);
}

static void use_fs(struct poller *poller, struct fs *fs)
{
    poller->fs = poller->owner->fs = fs;
}

static void read_batch(void *argument)
{
    struct reader *reader = argument;
    pickup_read(reader->group);
    pickup_release(&reader->pickup, &reader->failure);
    if (atomic_exchange(&reader->stage, STAGE_ENDED) == STAGE_BESIDE)
        bell_ring(reader->poller_bell);
}

/* Returns whether it has ended in that time. */
static bool await(struct poller *poller, struct reader *reader, int64_t patience)
{
    reader->stage = STAGE_AWAITED;
    task_start(&reader->task, &reader->bell, read_batch, reader);
    int64_t deadline = ticks(poller) + patience;
    for (; patience > 0 && reader->stage == STAGE_AWAITED; patience = deadline - ticks(poller))
        bell_wait(&reader->bell, patience);
    enum stage awaited = STAGE_AWAITED;
    if (atomic_compare_exchange_strong(&reader->stage, &awaited, STAGE_BESIDE))
        return false;
    task_join(&reader->task);
    return true;
}

static void link_loans(const struct readers *readers)
{
    for (struct reader *reader = readers->beside; reader; reader = reader->next)
        reader->loan.next = reader->next ? &reader->next->loan : NULL;
}

static void put_beside(struct poller *poller, struct reader *reader, struct fs *further)
{
    struct readers *readers = &poller->readers;
    reader->next = readers->beside;
    readers->beside = reader;
    link_loans(readers);
    if (!readers->given)
        readers->given = poller->fs;
    use_fs(poller, further ? further : poller->fs->calls->another(poller->fs));
}

/* Some servers drop a connection for the next login, and a mailbox counts an open file as fetched.
 * So both are made before that file is opened. Returns the further one, or NULL. */
static struct fs *connect_ahead(struct fs *fs, struct error *err)
{
    struct fs *further = fs->calls->another(fs);
    struct error ignored = {0};
    bool connected = further->calls->connect(further, &ignored);
    error_clear(&ignored);
    if (fs->calls->connect(fs, err) && connected)
        return further;
    fs_free(further);
    return NULL;
}

static bool take_back(struct poller *poller, struct poll *poll, struct reader *reader,
                      struct error *err)
{
    poll_take_back(poll, &reader->poll);
    stageds_free(&reader->files);
    poller->ledger->committed = MAX(poller->ledger->committed, reader->ledger.committed);
    /* Of two failures, the store's counts. */
    if (reader->failure.kind && err->kind != ERROR_STORE)
        error_copy(err, &reader->failure);
    error_clear(&reader->failure);
    reader->next = poller->readers.spare;
    poller->readers.spare = reader;
    return !err->kind;
}

static size_t count_claimed(const struct stageds *files)
{
    size_t count = 0;
    for (size_t i = 0; i < files->count; i++)
        count += files->items[i].original != NULL;
    return count;
}

/* Files that have neither claims nor markers yet share nothing with those of another batch. */
static bool may_join_row(const struct settings *job, const struct pickup *pickup,
                         const struct stageds *files)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < files->count; i++)
        bytes += files->items[i].size;
    return !job->staging.folder.remote && !job->staging.marker && !count_claimed(files) &&
           files->count >= BACKLOG_FILES && bytes <= BACKLOG_BYTES &&
           pickup->room >= 8 * (uint64_t)BACKLOG_BYTES;
}

uint64_t readers_unwritten(const struct readers *readers)
{
    return readers->reading ? room_needed(BACKLOG_BYTES, false) : 0;
}

static void read_in_row(void *argument)
{
    struct reader *reader = argument;
    pickup_read(reader->group);
    reader->committed = !reader->failure.kind;
    reader->stage = STAGE_ENDED;
    bell_ring(&reader->bell);
    pickup_release(&reader->pickup, &reader->failure);
}

/* Waits until the row's first has been released, and its second read. Returns whether that went
 * well. */
static bool move_row_on(struct poller *poller, struct poll *poll, struct pickup *pickup,
                        struct error *err)
{
    struct reader *released = poller->readers.releasing;
    struct reader *read = poller->readers.releasing = poller->readers.reading;
    poller->readers.reading = NULL;
    if (released) {
        task_join(&released->task);
        fs_free(released->pickup.fs);
        take_back(poller, poll, released, err);
    }
    while (read && read->stage != STAGE_ENDED)
        bell_wait(&read->bell, NAP);
    if (read)
        pickup_learn(pickup, &read->pickup);
    return !err->kind && (!read || read->committed);
}

bool readers_finish(struct poller *poller, struct poll *poll, struct pickup *pickup,
                    struct error *err)
{
    while (poller->readers.reading || poller->readers.releasing)
        move_row_on(poller, poll, pickup, err);
    return !err->kind;
}

static void join_row(struct poller *poller, struct reader *reader)
{
    struct fs *fs = reader->pickup.fs = poller->fs->calls->another(poller->fs);
    fs->calls->connect(fs, &reader->failure);
    reader->stage = STAGE_AWAITED;
    poller->readers.reading = reader;
    task_start(&reader->task, &reader->bell, read_in_row, reader);
}

/* Takes over `files`. */
static struct reader *claim(struct poller *poller, struct poll *poll, struct pickup *pickup,
                            struct stageds *files)
{
    struct readers *readers = &poller->readers;
    struct reader *reader = readers->spare ? readers->spare : reader_new(poller);
    readers->spare = reader->next;
    reader->files = *files;
    *files = (struct stageds){0};
    poll_lend(poll, &reader->poll, &reader->ledger, &reader->files);
    reader->pickup = *pickup;
    reader->pickup.poll = &reader->poll;
    reader->pickup.fs = poller->fs;
    reader->pickup.writer = reader->writer;
    reader->pickup.taken = 0;
    pickup->next_id += (int64_t)(reader->files.count * settings_target_count(poll->ledger->job));
    reader->group = pickup_claim(&reader->pickup, &reader->files, &reader->failure);
    return reader;
}

bool readers_take(struct poller *poller, struct poll *poll, struct pickup *pickup,
                  struct stageds *files, int64_t patience, struct error *err)
{
    bool in_row = patience && may_join_row(poll->ledger->job, pickup, files);
    if (!in_row && !readers_finish(poller, poll, pickup, err))
        return false;
    struct reader *reader = claim(poller, poll, pickup, files);
    if (in_row && !reader->failure.kind && count_claimed(&reader->files) == reader->files.count &&
        move_row_on(poller, poll, pickup, err)) {
        join_row(poller, reader);
        return true;
    }
    /* No batch is committed after one that has failed. Its claims are left to the next poll. */
    if (!readers_finish(poller, poll, pickup, err) && !reader->failure.kind)
        error_copy(&reader->failure, err);

    struct fs *further = NULL;
    bool waits = patience == TIME_NEVER || reader->failure.kind;
    if (!waits && pickup->reading == READING_UNKNOWN && !reader->files.items->original) {
        further = patience ? NULL : connect_ahead(poller->fs, &reader->failure);
        waits = !further;
    }
    if (waits) {
        pickup_read(reader->group);
        pickup_release(&reader->pickup, &reader->failure);
    } else {
        loan_fill(&reader->loan, poller->ledger->job, &reader->files);
        if (!await(poller, reader, patience)) {
            put_beside(poller, reader, further);
            poll->loans = readers_loans(&poller->readers);
            return true;
        }
        loan_free(&reader->loan);
    }
    fs_free(further);
    pickup_learn(pickup, &reader->pickup);
    return take_back(poller, poll, reader, err);
}

/* The poller's first fs outlives it. Of two others, the reader's is known to have been connected.
 */
static void return_fs(struct poller *poller, struct fs *fs)
{
    if (poller->fs == poller->readers.given) {
        fs_free(fs);
        return;
    }
    fs_free(poller->fs);
    use_fs(poller, fs);
}

static void rest(struct poller *poller, struct reader *reader)
{
    struct readers *readers = &poller->readers;
    const char *name = staged_original(reader->files.items);
    int *failures = table_get(&readers->failures, name);
    if (!failures) {
        failures = memory_new(1, sizeof *failures);
        table_put(&readers->failures, name, failures);
    }
    reader->rests_until = ticks(poller) + (poller->ledger->job->staging.interval << *failures);
    *failures += *failures < MOST_DOUBLINGS;
    readers->interrupted |= reader->poll.unsteady || reader->failure.kind == ERROR_UNREACHABLE;
    reader->loan.entries = reader->loan.bytes = 0;
    /* A file that was left for a reason of its own does not keep its lane from being picked up. */
    if (!reader->failure.kind)
        table_free(&reader->loan.lanes, NULL);
}

static void collect(struct poller *poller, struct reader *reader, struct error *err)
{
    task_join(&reader->task);
    reader->stage = STAGE_RESTING;
    return_fs(poller, reader->pickup.fs);
    if (reader->failure.kind || reader->poll.unsteady || reader->pickup.left)
        rest(poller, reader);
    poll_free(&reader->poll);
    stageds_free(&reader->files);
    close_ledger(poller, reader, err);
    if (reader->failure.kind == ERROR_STORE)
        error_copy(err, &reader->failure);
}

static void end_rests(struct readers *readers, int64_t until)
{
    for (struct reader **link = &readers->beside; *link;) {
        struct reader *reader = *link;
        if (reader->stage == STAGE_RESTING && reader->rests_until <= until) {
            *link = reader->next;
            reader_free(reader);
        } else {
            link = &reader->next;
        }
    }
    link_loans(readers);
}

bool readers_collect(struct poller *poller, struct error *err)
{
    for (struct reader *reader = poller->readers.beside; reader; reader = reader->next)
        if (reader->stage == STAGE_ENDED)
            collect(poller, reader, err);
    end_rests(&poller->readers, ticks(poller));
    return !err->kind;
}

const struct loan *readers_loans(const struct readers *readers)
{
    return readers->beside ? &readers->beside->loan : NULL;
}

static size_t count_pending(const struct readers *readers)
{
    size_t count = 0;
    for (const struct reader *reader = readers->beside; reader; reader = reader->next)
        count += reader->stage != STAGE_RESTING;
    return count;
}

bool readers_have_place(const struct readers *readers)
{
    return count_pending(readers) < MOST_BESIDE;
}

bool readers_are_pending(const struct readers *readers)
{
    return count_pending(readers) > 0;
}

bool readers_tidy(struct poller *poller, struct error *err)
{
    bool ok = true;
    for (struct reader *reader = NULL; (reader = poller->readers.spare); reader_free(reader)) {
        poller->readers.spare = reader->next;
        ok &= close_ledger(poller, reader, err);
    }
    return ok;
}

const struct error *readers_trouble(const struct readers *readers)
{
    for (const struct reader *reader = readers->beside; reader; reader = reader->next)
        if (reader->stage == STAGE_RESTING && reader->failure.kind)
            return &reader->failure;
    return NULL;
}

bool readers_forgive(struct readers *readers)
{
    bool interrupted = readers->interrupted;
    end_rests(readers, TIME_NEVER);
    table_free(&readers->failures, free);
    readers->interrupted = false;
    return interrupted;
}

void readers_close(struct poller *poller)
{
    struct error failure = {0};
    for (struct reader *reader = poller->readers.beside; reader; reader = reader->next)
        if (reader->stage != STAGE_RESTING)
            collect(poller, reader, &failure);
    if (failure.kind)
        log_say(poller->ledger->log, LOG_ERROR, "%s", failure.text);
    error_clear(&failure);
    readers_forgive(&poller->readers);
}
