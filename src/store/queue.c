#include "eoio/store/queue.h"

#include "eoio/base/memory.h"
#include "eoio/base/text.h"
#include "eoio/store/db.h"
#include "eoio/store/handle.h"
#include "eoio/store/lanes.h"
#include "eoio/store/outputs.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    LARGE_BODY = 256 * 1024 /* The room of a larger one is given back at once. */
};

/* What changes in a delivery. In a batch these follow its id, expected state and position. */
#define COURSE                                                                                     \
    " state, reason, parked, out_of_order, maybe_sent, vetted, inferred, vanished,"                \
    " held_back, changed, attempts, failures, outages, reprocessed, troubled, due, fault,"         \
    " retry_after, error, window_word, sent_name, sent_size, sent_sha256, scheme,"                 \
    " business_key, fields, flagged, original, renewals, user, why, output, step, resent, "        \
    "unsorted"
#define COURSE_OF_BATCH                                                                            \
    " c3, c4, c5, c6, c7, c8, c9, c10, c11, c12, c13, c14, c15, c16, c17, c18, c19, c20,"          \
    " c21, c22, c23, c24, c25, c26, c27, c28, c29, c30, c31, c32, c33, c34, c35, c36, c37"
#define ENTRY_COLUMNS                                                                              \
    "d.id, file, name, lane, position, size, sha256, received," COURSE                             \
    ", (SELECT length(bytes) FROM bodies WHERE delivery = d.id)"
#define ENTRIES "SELECT " ENTRY_COLUMNS " FROM deliveries d"
#define WITH_FILES " LEFT JOIN files f ON (f.id = file)"
/* The deliveries that may have reached the target, and whether this store is the one that tried. */
#define EXPOSED                                                                                    \
    " FROM deliveries INDEXED BY deliveries_exposed WHERE (state < 2 OR maybe_sent <> 0)"
#define TRIED_HERE "CAST(window_word IS NOT NULL AS integer)"
/* An index is looked into once for each of these, as column1. */
#define BOTH_WAYS " FROM (VALUES (0), (1)) v"

static void read_entry(struct row *row, struct entry *entry)
{
    *entry = (struct entry){0};
    entry->id = row_number(row);
    entry->payload = row_number(row);
    entry->file = row_name(row);
    entry->lane = row_name(row);
    row_position(row, &entry->position);
    entry->size = (uint64_t)row_number(row);
    entry->sha256 = row_digest(row);
    entry->received = row_number(row);
    entry->state = entry->stored = row_choice(row, ENTRY_DROPPED);
    entry->is_stored = true;
    entry->reason = row_choice(row, DEAD_INCOMPLETE);
    entry->parked = row_number(row);
    entry->out_of_order = row_number(row);
    entry->maybe_sent = row_number(row);
    entry->vetted = row_number(row);
    entry->inferred = row_number(row);
    entry->vanished = row_number(row);
    entry->held_back = row_number(row);
    entry->changed = row_number(row);
    entry->attempts = row_number(row);
    entry->tries.failures = row_number(row);
    entry->tries.outages = row_number(row);
    entry->tries.reprocessed = row_number(row);
    entry->troubled = row_number(row);
    entry->due = row_number(row);
    entry->fault = row_choice(row, FAULT_KEY);
    entry->retry_after = row_number(row);
    entry->error = row_text(row);
    entry->window = row_text(row);
    entry->sent_name = row_text(row);
    entry->sent_size = (uint64_t)row_number(row);
    entry->sent_sha256 = row_digest(row);
    entry->scheme = row_number(row);
    entry->business_key = row_text(row);
    entry->fields = row_text(row);
    entry->flagged = row_number(row);
    entry->original = row_number(row);
    entry->renewals = row_number(row);
    entry->user = row_text(row);
    entry->why = row_text(row);
    entry->output = row_number(row);
    entry->step = row_number(row);
    entry->resent = row_number(row);
    entry->unsorted = row_number(row);
    entry->kept_size = (uint64_t)row_number(row);
    if (!entry->sha256.hex[0])
        db_damaged(row->db, "a delivery has lost its file");
}

/* Orders deferred writes. No staged name holds a slash in front. */
struct row_key {
    char text[24];
};

static struct row_key key_of(const struct entry *entry)
{
    struct row_key key;
    snprintf(key.text, sizeof key.text, "/%" PRId64, entry->id);
    return key;
}

static char *place_text(const char *lane, const char *position)
{
    return text_format("%s/%s", position, lane);
}

#define AT_PLACE                                                                                   \
    " FROM deliveries INDEXED BY deliveries_turn WHERE target = ?2 AND lane = c0 AND position = "  \
    "c1"
#define PAST_PLACE EXPOSED " AND target = ?2 AND lane = c0 AND position > c1 AND " TRIED_HERE

void queue_expect(struct store *store, const struct entry *entries, size_t count)
{
    struct db *db = &store->keys;
    struct rows rows = {.types = "tt"};
    for (size_t i = 0; i < count; i++)
        rows_add(&rows, "tt", entries[i].lane, position_key(&entries[i].position).text);
    struct query *query =
        db_query(db,
                 "SELECT c0, c1 FROM batch(?1)"
                 " WHERE NOT EXISTS (SELECT 1" AT_PLACE " AND parked = 0)"
                 " AND NOT EXISTS (SELECT 1" AT_PLACE " AND parked = 1)"
                 " AND NOT EXISTS (SELECT 1 FROM receipts INDEXED BY receipts_place"
                 "  WHERE lane = c0 AND position = c1 AND target = ?2)"
                 " AND NOT EXISTS (SELECT 1" PAST_PLACE " = 1)"
                 " AND NOT EXISTS (SELECT 1" PAST_PLACE " = 0)",
                 "ri", &rows, store->target);
    while (db_row(db, query)) {
        char *place = place_text(query_text(query, 0), query_text(query, 1));
        table_put(&store->transaction.free_places, place, store);
        free(place);
    }
    rows_free(&rows);
}

bool queue_take_free_place(struct store *store, const struct entry *entry)
{
    char *place = place_text(entry->lane, position_key(&entry->position).text);
    bool is_free = table_get(&store->transaction.free_places, place);
    table_remove(&store->transaction.free_places, place);
    free(place);
    return is_free;
}

static void save_place(struct store *store, const struct entry *entry, const char *key)
{
    static const struct db_write place = {
        .sql = "REPLACE INTO places SELECT c0, c1, c2 FROM batch(?)"};
    db_defer(&store->keys, &place, key, "itt", entry->payload, entry->lane,
             position_key(&entry->position).text);
}

void queue_add_file(struct store *store, struct entry *entry)
{
    static const struct db_write add = {
        .sql = "INSERT INTO files (id, name, size, sha256) SELECT c0, c1, c2, c3 FROM batch(?)"};
    entry->payload = entry->id;
    db_defer(&store->keys, &add, NULL, "itit", entry->id, entry->file, (int64_t)entry->size,
             entry->sha256.hex);
}

void queue_add_place(struct store *store, const struct entry *entry)
{
    save_place(store, entry, NULL);
}

static void note_change(struct store *store, const struct entry *entry, bool settled)
{
    lanes_touch(store, entry->lane);
    if (entry->business_key && settled)
        mark_raise(store, MARK_SETTLED);
}

void queue_save(struct store *store, struct entry *e)
{
    static const struct db_write add = {
        .sql = "INSERT INTO deliveries (id, position, file, target, lane, received," COURSE ")"
               " SELECT c0, c2, c38, c39, c40, c41," COURSE_OF_BATCH " FROM batch(?)"};
    static const struct db_write change = {"UPDATE deliveries SET (position," COURSE
                                           ") = (c2," COURSE_OF_BATCH ") FROM batch(?)"
                                           " WHERE id = c0 AND state = c1",
                                           true};
    if (!e->payload) {
        queue_add_file(store, e);
        queue_add_place(store, e);
    }
    db_defer(&store->keys, e->is_stored ? &change : &add, key_of(e).text,
             "int"
             "nnnnnnnnni"
             "iiiniinit"
             "ttitittniitt"
             "iiin"
             "iiti",
             e->id, e->stored, position_key(&e->position).text, e->state, e->reason, e->parked,
             e->out_of_order, e->maybe_sent, e->vetted, e->inferred, e->vanished, e->held_back,
             e->changed, e->attempts, e->tries.failures, e->tries.outages, e->tries.reprocessed,
             e->troubled, e->due, e->fault, e->retry_after, e->error, e->window, e->sent_name,
             (int64_t)e->sent_size, e->sent_sha256.hex, e->scheme, e->business_key, e->fields,
             e->flagged, e->original, e->renewals, e->user, e->why, e->output, e->step, e->resent,
             e->unsorted, e->payload, store->target, e->lane, e->received);
    if (!e->is_stored && e->id > queue_last_id(store))
        mark_set_number(store, MARK_LAST_ENTRY, e->id);
    e->is_stored = true;
    e->stored = e->state;
    if (e->state < ENTRY_DEAD || e->maybe_sent)
        table_free(&store->transaction.free_places, NULL);
    note_change(store, e, e->state != ENTRY_PREPARED);
}

void queue_move(struct store *store, struct entry *entry)
{
    queue_save(store, entry);
    save_place(store, entry, key_of(entry).text);
}

void queue_hold(struct store *store, const struct entry *entry, enum hold hold, int64_t since)
{
    static const struct db_write add = {.sql =
                                            "REPLACE INTO holds SELECT c0, c1, c2 FROM batch(?)"};
    db_defer(&store->keys, &add, NULL, "ini", entry->payload, hold, since);
}

void queue_end_hold(struct store *store, int64_t file, enum hold hold)
{
    static const struct db_write end = {
        .sql = "DELETE FROM holds WHERE (file, kind) IN (SELECT c0, c1 FROM batch(?))"};
    db_defer(&store->keys, &end, NULL, "in", file, hold);
    rows_add(&store->transaction.released, "i", file);
}

void queue_end_holds(struct store *store, enum hold hold, int64_t time)
{
    struct db *db = &store->keys;
    struct query *query = db_query(
        db, "DELETE FROM holds INDEXED BY holds_since WHERE kind = ? AND since < ? RETURNING file",
        "ni", hold, time);
    while (db_row(db, query))
        rows_add(&store->transaction.released, "i", query_number(query, 0));
}

void queue_remove(struct store *store, struct entry *entry)
{
    static const struct db_write remove = {
        "DELETE FROM deliveries WHERE id IN"
        " (SELECT id FROM batch(?) CROSS JOIN deliveries ON (id = c0 AND state = c1))",
        true};
    queue_keep_body(store, entry, NULL);
    outputs_drop(store, entry);
    db_defer(&store->keys, &remove, key_of(entry).text, "in", entry->id, entry->stored);
    rows_add(&store->transaction.released, "i", entry->payload);
    note_change(store, entry, true);
}

static void doom_file(void *store, struct query *query)
{
    store_doom(store, query_number(query, 0), (uint64_t)query_number(query, 1));
}

/* A file's users are looked for when it loses one, so no stored count can drift. Its place goes
 * with it. */
void queue_flush(struct store *store)
{
    struct rows *released = &store->transaction.released;
    if (!released->count)
        return;
    db_run_each(
        &store->keys, doom_file, store,
        "DELETE FROM files WHERE id IN (SELECT c0 FROM batch(?)"
        " WHERE NOT EXISTS (SELECT 1 FROM deliveries INDEXED BY deliveries_file WHERE file = c0)"
        " AND NOT EXISTS (SELECT 1 FROM holds WHERE file = c0)) RETURNING id, size",
        "r", released);
    rows_free(released);
}

void queue_keep_body(struct store *store, struct entry *entry, const struct buffer *body)
{
    static const struct db_write drop = {
        .sql = "DELETE FROM bodies WHERE delivery IN (SELECT c0 FROM batch(?))"};
    struct db *db = &store->keys;
    if (body)
        db_run(db, "REPLACE INTO bodies VALUES (?, ?)", "ib", entry->id, body->data, body->size);
    else if (entry->kept_size)
        db_defer(db, &drop, NULL, "i", entry->id);
    if (!body && entry->kept_size > LARGE_BODY && !store_is_shared(store))
        db_script(db, "PRAGMA incremental_vacuum");
    entry->kept_size = body ? body->size : 0;
}

struct buffer queue_body(struct store *store, const struct entry *entry)
{
    struct db *db = &store->keys;
    struct buffer body = {0};
    if (!entry->kept_size)
        return body;
    struct query *query =
        db_query(db, "SELECT bytes FROM bodies WHERE delivery = ?", "i", entry->id);
    size_t size = 0;
    const void *bytes = db_row(db, query) ? query_bytes(query, 0, &size) : NULL;
    if (bytes)
        buffer_add(&body, bytes, size);
    db_done(query);
    return body;
}

bool queue_find(struct store *store, int64_t id, struct entry *entry)
{
    struct db *db = &store->keys;
    struct query *query =
        db_query(db, ENTRIES " NOT INDEXED" WITH_FILES " WHERE d.id = ? AND target = ?", "ii", id,
                 store->target);
    *entry = (struct entry){0};
    if (!db_row(db, query))
        return false;
    read_entry(&(struct row){db, query, 0}, entry);
    db_done(query);
    return true;
}

char *queue_target_of(struct store *store, int64_t id, bool *found)
{
    char *name = db_text(&store->keys,
                         "SELECT name FROM targets"
                         " WHERE id = (SELECT target FROM deliveries WHERE id = ?)",
                         "i", id);
    *found = name != NULL;
    if (text_equal(name, ""))
        text_replace(&name, NULL);
    return name;
}

bool queue_find_file(struct store *store, int64_t id, struct entry *entry)
{
    struct db *db = &store->keys;
    struct row row = {
        db,
        db_query(db,
                 "SELECT id, name, size, sha256 FROM (SELECT file FROM deliveries WHERE id = ?1"
                 " UNION SELECT ?1 UNION SELECT payload FROM receipts WHERE entry = ?1) u"
                 " CROSS JOIN files ON (id = file) ORDER BY id",
                 "i", id),
        0};
    *entry = (struct entry){.id = id};
    if (!db_row(db, row.query))
        return false;
    entry->payload = row_number(&row);
    entry->file = row_name(&row);
    entry->size = (uint64_t)row_number(&row);
    entry->sha256 = row_digest(&row);
    db_done(row.query);
    return true;
}

static void add_entry(struct entries *entries, struct row *row)
{
    entries->items = memory_grow(entries->items, entries->count, sizeof *entries->items);
    read_entry(row, &entries->items[entries->count++]);
}

static struct entries collect(struct db *db, struct query *query)
{
    struct entries entries = {0};
    while (db_row(db, query))
        add_entry(&entries, &(struct row){db, query, 0});
    return entries;
}

static int by_turn(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;
    int order = position_compare(&a->position, &b->position);
    if (!order)
        order = (int)a->state - (int)b->state;
    return order ? order : (a->id > b->id) - (a->id < b->id);
}

static struct rows rows_of(const char *const *lanes, size_t count)
{
    struct rows rows = {.types = "t"};
    for (size_t i = 0; i < count; i++)
        rows_add(&rows, "t", lanes[i]);
    return rows;
}

struct query *queue_ask_fronts(struct store *store, const struct rows *lanes, size_t limit)
{
    return db_query(&store->keys,
                    "SELECT b.rowid, " ENTRY_COLUMNS " FROM batch(?1) b CROSS JOIN deliveries d"
                    " ON (d.id IN (SELECT id FROM deliveries INDEXED BY deliveries_turn"
                    "  WHERE target = ?2 AND lane = c0 AND parked = 0 ORDER BY position, state, id "
                    "LIMIT ?3))" WITH_FILES,
                    "rii", lanes, store->target, (int64_t)limit);
}

void queue_take_fronts(struct store *store, struct query *query, size_t count,
                       struct entries *fronts)
{
    struct db *db = &store->keys;
    for (size_t i = 0; i < count; i++)
        fronts[i] = (struct entries){0};
    while (db_row(db, query))
        add_entry(&fronts[query_number(query, 0) - 1], &(struct row){db, query, 1});
    for (size_t i = 0; i < count; i++)
        if (fronts[i].count > 1)
            qsort(fronts[i].items, fronts[i].count, sizeof *fronts[i].items, by_turn);
}

struct entries queue_front(struct store *store, const char *lane, size_t limit)
{
    struct entries front;
    struct rows rows = rows_of(&lane, 1);
    queue_take_fronts(store, queue_ask_fronts(store, &rows, limit), 1, &front);
    rows_free(&rows);
    return front;
}

struct entries queue_prepared(struct store *store, const char *lane, size_t limit)
{
    return collect(
        &store->keys,
        db_query(&store->keys,
                 ENTRIES " INDEXED BY deliveries_prepared" WITH_FILES
                         " WHERE target = ? AND lane = ? AND state = 1 ORDER BY position LIMIT ?",
                 "iti", store->target, lane, (int64_t)limit));
}

struct entries queue_at(struct store *store, const char *lane, const struct position *position)
{
    return collect(
        &store->keys,
        db_query(&store->keys,
                 "SELECT " ENTRY_COLUMNS BOTH_WAYS
                 " CROSS JOIN deliveries d INDEXED BY deliveries_turn"
                 " ON (target = ? AND lane = ? AND parked = column1 AND position = ?)" WITH_FILES
                 " WHERE resent = 0 AND unsorted = 0 ORDER BY parked, state, d.id",
                 "itt", store->target, lane, position_key(position).text));
}

static struct query *dead_letters(struct store *store)
{
    return db_walk(&store->keys,
                   ENTRIES " INDEXED BY deliveries_dead" WITH_FILES
                           " WHERE target = ? AND state = 2 ORDER BY d.id",
                   "i", store->target);
}

struct entries queue_dead(struct store *store)
{
    return collect(&store->keys, dead_letters(store));
}

static void walk(struct db *db, struct query *query, entry_visitor *visit, void *context)
{
    bool more = true;
    while (more && db_row(db, query)) {
        struct entry entry;
        read_entry(&(struct row){db, query, 0}, &entry);
        more = visit(context, &entry);
        entry_free(&entry);
    }
    db_done(query);
}

void queue_each(struct store *store, const char *lane, entry_visitor *visit, void *context)
{
    struct db *db = &store->keys;
    walk(db,
         lane ? db_walk(db,
                        ENTRIES " INDEXED BY deliveries_turn" WITH_FILES
                                " WHERE target = ? AND lane = ? ORDER BY position, state, d.id",
                        "it", store->target, lane)
              : db_walk(db,
                        ENTRIES " INDEXED BY deliveries_turn" WITH_FILES
                                " WHERE target = ? ORDER BY lane, position, state, d.id",
                        "i", store->target),
         visit, context);
}

void queue_each_dead(struct store *store, entry_visitor *visit, void *context)
{
    walk(&store->keys, dead_letters(store), visit, context);
}

static struct queue_depth read_depth(struct db *db, struct query *query)
{
    struct queue_depth depth = {0};
    struct row row = {db, query, 0};
    if (db_row(db, query)) {
        depth.entries = row_number(&row);
        depth.dead = row_number(&row);
        depth.bytes = row_number(&row);
    }
    db_done(query);
    return depth;
}

struct queue_depth queue_depth(struct store *store)
{
    struct db *db = &store->keys;
    return read_depth(
        db, db_query(db,
                     "SELECT count(*), count(*) FILTER (WHERE state = 2), CAST(sum(size) AS bigint)"
                     " FROM deliveries NOT INDEXED" WITH_FILES " WHERE target = ?",
                     "i", store->target));
}

struct queue_depth queue_stored(struct store *store)
{
    struct db *db = &store->keys;
    return read_depth(
        db,
        db_query(db,
                 "SELECT count(*), 0, CAST(sum(size) AS bigint) FROM (SELECT file FROM deliveries"
                 " UNION SELECT file FROM holds INDEXED BY holds_since WHERE kind = ?) u"
                 " CROSS JOIN files ON (id = file)",
                 "n", HOLD_UNSORTED));
}

bool queue_has_before(struct store *store, const char *lane, const struct position *position)
{
    return db_number(&store->keys,
                     "SELECT 1 FROM targets t WHERE t.id <> ? AND EXISTS"
                     " (SELECT 1 FROM deliveries INDEXED BY deliveries_turn"
                     "  WHERE target = t.id AND lane = ? AND parked = 0 AND position < ?)",
                     "itt", store->target, lane, position_key(position).text);
}

void queue_lane_depths(struct store *store, const char *const *lanes, size_t count, int64_t *depths)
{
    struct db *db = &store->keys;
    struct rows rows = rows_of(lanes, count);
    struct query *query = db_query(
        db,
        "SELECT (SELECT count(*) FROM deliveries INDEXED BY deliveries_turn"
        " WHERE target = ?2 AND lane = c0 AND parked = 0) FROM batch(?1) b ORDER BY b.rowid",
        "ri", &rows, store->target);
    for (size_t i = 0; i < count; i++)
        depths[i] = db_row(db, query) ? query_number(query, 0) : 0;
    db_done(query);
    rows_free(&rows);
}

int64_t queue_lane_depth(struct store *store, const char *lane)
{
    int64_t depth = 0;
    queue_lane_depths(store, &lane, 1, &depth);
    return depth;
}

int64_t queue_last_id(struct store *store)
{
    return mark_number(store, MARK_LAST_ENTRY);
}

bool queue_has_prepared(struct store *store)
{
    return db_number(&store->keys,
                     "SELECT 1 FROM deliveries INDEXED BY deliveries_prepared"
                     " WHERE target = ? AND state = 1 LIMIT 1",
                     "i", store->target);
}

enum overtaking queue_overtaking(struct store *store, const char *lane,
                                 const struct position *position)
{
    return (enum overtaking)db_number(
        &store->keys,
        "SELECT max(1 + column1)" BOTH_WAYS " WHERE EXISTS (SELECT 1" EXPOSED
        " AND target = ? AND lane = ? AND " TRIED_HERE " = column1 AND position > ?)",
        "itt", store->target, lane, position_key(position).text);
}

enum twin queue_twin(struct store *store, const struct entry *entry, bool any_lane)
{
    return (enum twin)db_number(
        &store->keys,
        "WITH own AS NOT MATERIALIZED (SELECT ?3 AS key"
        "  UNION ALL SELECT order_key FROM orders WHERE scheme = ?4 AND file_key = ?3)"
        " SELECT max(1 + CAST(lane <> ?1 OR parked <> 0 OR position < ?2 AS integer))"
        " FROM (SELECT key FROM own UNION ALL SELECT file_key FROM own"
        "  CROSS JOIN orders INDEXED BY orders_key ON (scheme = ?4 AND order_key = key)) k"
        " CROSS JOIN deliveries INDEXED BY deliveries_key ON (business_key = key)"
        " WHERE scheme = ?4 AND id <> ?5 AND (?6 <> 0 OR lane = ?1) AND target = ?7"
        " AND original = 0 AND (state < 2 OR (maybe_sent <> 0 AND state <> 4))",
        "tttiini", entry->lane, position_key(&entry->position).text, entry->business_key,
        entry->scheme, entry->id, any_lane, store->target);
}
