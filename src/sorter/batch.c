#include "eoio/sorter/batch.h"

#include "eoio/base/memory.h"
#include "eoio/base/stop.h"
#include "eoio/base/table.h"
#include "eoio/ledger/barrier.h"
#include "eoio/ledger/intake.h"
#include "eoio/ledger/room.h"
#include "eoio/ledger/unsorted_letters.h"
#include "eoio/store/payloads.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    /* After so long at one step, the batch goes on with the files that it has done. */
    STEP_TIME = 1000
};

/* One file of the batch. */
struct item {
    struct batch *batch;
    struct unsorted *file;
    char *lane;
    struct position position;
    struct plain plain;
    int64_t id;       /* Of the plain file, which is the staged one if nothing is copied. */
    uint64_t written; /* Of its new payload. */
    struct origin origin;
    uint64_t rank;
    bool left; /* For a later batch. */
    struct error error;
};

struct batch {
    struct batch_tools *tools;
    struct ledger *ledger;
    struct item *items;
    size_t count;
    struct table left_lanes;
    struct unsorteds namesakes; /* Letters with the name of a file, ... */
    int64_t *successors;        /* ... and for each the file that begins with its bytes, or 0. */

    struct payload_writer *writer;
    int64_t next_id;
    uint64_t room;
    uint64_t written;
    bool cramped;
    struct error unwritten; /* The writer has failed, and all its payloads are lost. */
};

static int64_t ticks(const struct batch *batch)
{
    return batch->ledger->world->ticks(batch->ledger->world);
}

static bool is_in_play(const struct item *item)
{
    return !item->left && !item->error.kind;
}

static bool is_copied(const struct item *item)
{
    return item->id != item->file->id;
}

/* A target that has joined since the pickup needs an id that was not reserved then. */
static bool needs_copy(const struct item *item)
{
    const struct settings *job = item->batch->ledger->job;
    return job->packing.unpack.count || item->file->ids < (int64_t)settings_target_count(job);
}

static void leave(struct item *item)
{
    item->left = true;
    error_clear(&item->error);
    if (item->file->has_lane)
        table_put(&item->batch->left_lanes, item->file->lane, item);
}

static bool is_called_off(const struct batch *batch)
{
    return stop_requested() || atomic_load(&batch->tools->closing);
}

/* The job file may have changed since the pickup, and a file that was right then is not refused. */
static bool read_name(struct item *item)
{
    const struct settings *job = item->batch->ledger->job;
    const struct unsorted *file = item->file;
    if (pattern_match(job->pattern, file->file, &item->lane, &item->position, &item->error))
        return true;
    if (!(file->has_number || job->content.seq_from) || !(file->has_lane || job->content.lane_from))
        return false;
    error_clear(&item->error);
    item->lane = text_copy(file->lane);
    item->position = file->position;
    return true;
}

/* The same bytes again, or the whole of a file that was cut: nothing of the letter would be lost.
 */
static bool continues(const struct item *item, const struct unsorted *letter)
{
    const struct unsorted *file = item->file;
    if (letter->vanished || file->vanished || !text_equal(letter->file, file->file))
        return false;
    if (letter->letter != DEAD_INCOMPLETE || letter->size >= file->size)
        return digest_equal(&letter->sha256, &file->sha256);
    struct payload_reader start;
    struct error differs = {0};
    payload_reader_open(&start, item->batch->tools->reading, file->id, letter->size,
                        &letter->sha256);
    start.compares = true;
    bool same = source_pour(&start.source, NULL, &differs);
    payload_reader_close(&start);
    error_clear(&differs);
    return same;
}

/* The room that the files before it take is free again after the commit. */
static bool lacks_room(struct item *item, uint64_t needed, struct error *err)
{
    char *detail = room_detail(needed);
    item->file->room = needed;
    item->left = item->batch->written > item->written;
    item->batch->cramped |= item->batch->written > 0;
    error_set(err, ERROR_BUSY, "%s", detail);
    free(detail);
    return false;
}

static bool write_plain(void *context, const void *bytes, size_t size, struct error *err)
{
    struct item *item = context;
    struct batch *batch = item->batch;
    uint64_t own = item->written + size;
    /* It asks for more, so that the file is not unpacked again for every few bytes that come free.
     */
    if (room_needed(batch->written + size, true) > batch->room)
        return lacks_room(item, room_needed(own + own / 8, true), err);
    if (!payload_writer_add(batch->writer, item->id, item->written, bytes, size, &batch->unwritten))
        return error_set(err, ERROR_BUSY, "%s", batch->unwritten.text);
    item->written = own;
    batch->written += size;
    return true;
}

static void unpack(struct item *item)
{
    struct batch *batch = item->batch;
    struct unsorted *file = item->file;
    for (size_t i = 0; i < batch->namesakes.count; i++) {
        if (!continues(item, &batch->namesakes.items[i]))
            continue;
        batch->successors[i] = file->id;
        file->doubtful |= batch->namesakes.items[i].doubtful;
    }
    if (file->vanished)
        error_set(&item->error, ERROR_INVALID, "%s", file->lack);
    if (file->vanished || !read_name(item))
        return;
    if (!needs_copy(item)) {
        item->plain =
            (struct plain){text_copy(file->file), file->size, file->sha256, .lack = file->lack};
        return;
    }
    if (file->room > batch->room) {
        lacks_room(item, file->room, &item->error);
        return;
    }
    item->id = batch->next_id;
    batch->next_id += (int64_t)settings_target_count(batch->ledger->job);
    struct payload_reader reader;
    payload_reader_open(&reader, batch->tools->reading, file->id, file->size, &file->sha256);
    reader.last = true;
    sorting_unpack(batch->tools->sorting, file->file, item->lane, &reader.source,
                   &(struct sink){write_plain, item}, &item->plain, &item->error);
    payload_reader_close(&reader);
    if (item->error.kind)
        plain_free(&item->plain);
}

static void place(struct item *item)
{
    struct batch_tools *tools = item->batch->tools;
    struct payload_reader reader;
    payload_reader_open(&reader, tools->reading, item->id, item->plain.size, &item->plain.sha256);
    sorting_place(tools->sorting, &reader.source, &item->lane, &item->position, &item->error);
    payload_reader_close(&reader);
}

static bool take_step(struct batch *batch, void (*step)(struct item *), struct error *err)
{
    struct batch_tools *tools = batch->tools;
    int64_t end = ticks(batch) + STEP_TIME;
    for (struct item *item = batch->items; item < batch->items + batch->count; item++) {
        if (!is_in_play(item))
            continue;
        tools->since = ticks(batch);
        tools->cancel = false;
        item->left = is_called_off(batch) || (tools->since > end && item > batch->items) ||
                     (item->file->has_lane && table_get(&batch->left_lanes, item->file->lane));
        if (!item->left)
            step(item);
        if (item->error.kind == ERROR_STORE)
            return error_copy(err, &item->error);
        item->file->slow |= item->error.kind == ERROR_STOPPED && !is_called_off(batch);
        if (item->left || item->error.kind == ERROR_STOPPED)
            leave(item);
        else if (item->error.kind == ERROR_BUSY && item->file->room && item->file->has_lane)
            table_put(&batch->left_lanes, item->file->lane, item);
    }
    return true;
}

static bool has_file(const struct batch *batch, int64_t id)
{
    for (size_t i = 0; i < batch->count; i++)
        if (batch->items[i].file->id == id)
            return true;
    return false;
}

/* It could not be sent before the file that lacks room, which then might never get any. */
static void yield_room(struct item *item)
{
    const struct unsorted *file = item->file;
    struct unsorted first = {0};
    if (file->has_lane && file->has_number &&
        unsorted_first_waiting(item->batch->ledger->store, file->lane, (struct position){0},
                               &first) &&
        first.room && first.id < file->id &&
        position_compare(&first.position, &file->position) < 0 && !has_file(item->batch, first.id))
        error_set(&item->error, ERROR_BUSY, "%s needs room on the store's disk first", first.file);
    unsorted_free(&first);
}

static bool prepare(struct batch *batch, const struct unsorteds *files, struct error *err)
{
    struct ledger *ledger = batch->ledger;
    size_t copies = 0;
    for (size_t i = 0; i < batch->count; i++) {
        batch->items[i] = (struct item){batch, &files->items[i], .id = files->items[i].id};
        copies += needs_copy(&batch->items[i]);
    }
    store_view(ledger->store);
    for (size_t i = 0; batch->tools->short_of_room && i < batch->count; i++)
        yield_room(&batch->items[i]);
    batch->namesakes = unsorted_letters_named(ledger->store, files);
    batch->successors = memory_new(batch->namesakes.count, sizeof *batch->successors);
    if (!store_end(ledger->store, err))
        return false;
    batch->room = copies ? room_left(ledger->job, ledger->store) : 0;
    return !copies ||
           payload_writer_reserve(batch->writer, copies * settings_target_count(ledger->job),
                                  &batch->next_id, err);
}

/* A disk that fills up meanwhile is trouble like any other: the staged bytes are still there. */
static void flush(struct batch *batch)
{
    if (!batch->written || payload_writer_flush(batch->writer, &batch->unwritten))
        return;
    batch->cramped = true;
    for (struct item *item = batch->items; item < batch->items + batch->count; item++) {
        if (!is_copied(item) || item->left)
            continue;
        error_set(&item->error, ERROR_BUSY, "%s", batch->unwritten.text);
        item->file->room = room_needed(item->written, true);
    }
}

static int by_place(const void *left, const void *right)
{
    const struct item *a = *(const struct item *const *)left;
    const struct item *b = *(const struct item *const *)right;
    int order = strcmp(a->lane, b->lane);
    if (!order)
        order = (a->rank > b->rank) - (a->rank < b->rank);
    if (!order)
        order = number_compare(a->position.seq, b->position.seq);
    return order ? order : (a->file->id > b->file->id) - (a->file->id < b->file->id);
}

/* Pickup could not order numbers that it did not know. */
static void order_circles(struct ledger *ledger, struct item **items, size_t count)
{
    struct number *numbers = memory_new(count, sizeof *numbers);
    qsort(items, count, sizeof(struct item *), by_place);
    for (size_t start = 0, end = 0; start < count; start = end) {
        for (; end < count && text_equal(items[end]->lane, items[start]->lane); end++)
            numbers[end] = items[end]->position.seq;
        struct lane lane;
        lanes_load(ledger->store, items[start]->lane, &lane);
        struct number first = lane_circle_start(ledger->rules, &lane, numbers + start, end - start);
        for (size_t i = start; i < end; i++)
            items[i]->rank = position_steps(ledger->rules, first, numbers[i]);
        free(lane.name);
    }
    qsort(items, count, sizeof(struct item *), by_place);
    free(numbers);
}

static struct newcomer newcomer_of(struct item *item)
{
    const struct unsorted *file = item->file;
    item->origin =
        (struct origin){file->id, file->file, file->size, file->sha256, item->plain.signer};
    return (struct newcomer){{.id = item->id,
                              .payload = is_copied(item) ? 0 : item->id,
                              .file = item->plain.file,
                              .lane = item->lane,
                              .position = item->position,
                              .size = item->plain.size,
                              .sha256 = item->plain.sha256,
                              .origin = &item->origin},
                             {item->plain.lack, .doubtful = file->doubtful},
                             file->came};
}

/* Returns whether there were any. */
static bool enter(struct batch *batch)
{
    struct ledger *ledger = batch->ledger;
    struct item **items = memory_new(batch->count, sizeof(struct item *));
    struct newcomer *files = memory_new(batch->count, sizeof *files);
    size_t count = 0;
    for (struct item *item = batch->items; item < batch->items + batch->count; item++)
        if (is_in_play(item))
            items[count++] = item;
    if (ledger->rules->wrap && !pattern_gives_place(ledger->job->pattern))
        order_circles(ledger, items, count);
    for (size_t i = 0; i < count; i++) {
        files[i] = newcomer_of(items[i]);
        unsorted_remove(ledger->store, items[i]->file->id);
    }
    intake_enter(ledger, files, count);
    free(files);
    free(items);
    return count > 0;
}

/* A trailer is a line of the plain text, so packed bytes that lack one are not cut. */
static const char *lack_of(const struct item *item)
{
    const struct settings *job = item->batch->ledger->job;
    if (item->plain.file)
        return item->plain.lack;
    return job->staging.complete.trailer && job->packing.unpack.count ? NULL : item->file->lack;
}

static void make_letter(struct item *item)
{
    const char *lack = lack_of(item);
    const char *cause = item->error.text;
    char *error =
        lack && !item->file->vanished ? text_format("%s; and %s", lack, cause) : text_copy(cause);
    unsorted_letter_make(item->batch->ledger, item->file,
                         lack || item->file->vanished ? DEAD_INCOMPLETE : DEAD_INVALID, error);
    free(error);
}

static void note_trouble(struct item *item)
{
    struct ledger *ledger = item->batch->ledger;
    struct unsorted *file = item->file;
    text_replace(&file->trouble, item->error.text);
    if (!file->troubled)
        file->troubled = ledger->now;
    file->due = ledger->now +
                MIN(MAX(ledger->now - file->troubled, LEAST_SORTING_PAUSE), MOST_SORTING_PAUSE);
    unsorted_save(ledger->store, file);
}

static bool commit(struct batch *batch, bool *entered, struct error *err)
{
    struct ledger *ledger = batch->ledger;
    ledger_begin(ledger);
    for (size_t i = 0; i < batch->namesakes.count; i++)
        if (batch->successors[i])
            unsorted_letter_correct(ledger, batch->namesakes.items[i].id, batch->successors[i]);
    for (struct item *item = batch->items; item < batch->items + batch->count; item++) {
        if (item->error.kind == ERROR_INVALID)
            make_letter(item);
        else if (item->error.kind)
            note_trouble(item);
        else if (item->left && (item->file->slow || item->file->doubtful))
            unsorted_save(ledger->store, item->file);
        if (!is_in_play(item) && item->written)
            payloads_discard(ledger->store, item->id, item->written);
    }
    *entered = enter(batch);
    barrier_count_round(ledger);
    return ledger_end(ledger, err);
}

bool batch_sort(struct batch_tools *tools, struct unsorteds *files, bool *entered,
                struct error *err)
{
    struct store *store = tools->ledger.store;
    struct batch batch = {tools, &tools->ledger, memory_new(files->count, sizeof *batch.items),
                          files->count, .writer = payload_writer_new(store)};
    bool ok = prepare(&batch, files, err) && take_step(&batch, unpack, err);
    if (ok)
        flush(&batch);
    payload_writer_free(batch.writer);
    table_free(&batch.left_lanes, NULL);
    ok = ok && take_step(&batch, place, err) && commit(&batch, entered, err) &&
         (batch.cramped ? payloads_tidy(store, true, err) : payloads_delete(store, err));

    for (struct item *item = batch.items; item < batch.items + batch.count; item++) {
        free(item->lane);
        plain_free(&item->plain);
        error_clear(&item->error);
    }
    free(batch.items);
    free(batch.successors);
    unsorteds_free(&batch.namesakes);
    table_free(&batch.left_lanes, NULL);
    error_clear(&batch.unwritten);
    return ok;
}
