#include "eoio/store/archive.h"

#include "eoio/base/memory.h"
#include "eoio/core/period.h"
#include "eoio/core/trigger.h"
#include "eoio/store/handle.h"

#include <stdlib.h>
#include <string.h>

static bool wraps(const struct archive_filter *filter)
{
    return filter->numbered && number_compare(filter->from, filter->through) > 0;
}

struct position archive_filter_start(const struct archive_filter *filter,
                                     const struct position *position)
{
    struct position start = *position;
    start.cycle -= wraps(filter) && number_compare(position->seq, filter->through) <= 0;
    start.seq = filter->from;
    return start;
}

/* The file may have gone before the pattern stated its layout, under the text in its name. */
static bool is_in_period(const struct archive_filter *filter, const struct position *position)
{
    char period[PERIOD_LIMIT + 1];
    return text_equal(filter->period, position->period) ||
           (filter->layout && period_read_either(filter->layout, position->period, period) &&
            text_equal(filter->period, period));
}

bool archive_filter_fits(const struct archive_filter *filter, const struct position *position)
{
    bool above = number_compare(position->seq, filter->from) >= 0;
    bool below = number_compare(position->seq, filter->through) <= 0;
    return (!filter->numbered || (wraps(filter) ? above || below : above && below)) &&
           (!filter->period || is_in_period(filter, position)) &&
           (!filter->cycle || filter->cycle == archive_filter_start(filter, position).cycle);
}

void archive_add(struct store *store, const struct entry *entry, int64_t now, int64_t until)
{
    static const struct db_write add = {
        .sql = "REPLACE INTO archive SELECT c0, c1, c2, c3, c4, c5, c6, 0, c7 FROM batch(?)"};
    db_defer(&store->keys, &add, NULL, "iiittiin", entry->payload, store->target, entry->id,
             entry->lane, position_key(&entry->position).text, now, until, entry->flagged);
    queue_hold(store, entry, HOLD_ARCHIVE, now);
}

static void read_archived(struct row *row, struct archived *file)
{
    file->entry = row_number(row);
    file->payload = row_number(row);
    file->file = row_name(row);
    file->lane = row_name(row);
    row_position(row, &file->position);
    file->size = (uint64_t)row_number(row);
    file->sha256 = row_digest(row);
    file->delivered = row_number(row);
    file->until = row_number(row);
    file->flagged = row_number(row);
    file->resent = row_number(row);
    file->on_its_way = row_number(row);
}

void archive_each(struct store *store, const struct archive_filter *filter, archive_visitor *visit,
                  void *context)
{
    struct db *db = &store->keys;
    char *sql = text_format(
        "SELECT delivery, file, name, lane, position, size, sha256, time, until, flagged, resent,"
        " resent <> 0 AND EXISTS (SELECT 1 FROM deliveries d INDEXED BY deliveries_file"
        "  WHERE d.file = a.file AND d.target = a.target)"
        " FROM archive a INDEXED BY archive_place CROSS JOIN files f ON (f.id = file)"
        " WHERE target = ?1%s AND time >= ?3 AND (?4 = 0 OR time < ?4) AND ?5 IN (0, delivery)"
        " AND (?6 IS NULL OR name = ?6) ORDER BY lane, position, delivery",
        filter->lane ? " AND lane = ?2" : "");
    struct query *query = db_walk(db, db_keep(db, sql), "itiiit", store->target, filter->lane,
                                  filter->since, filter->until, filter->entry, filter->file);
    bool more = true;
    while (more && db_row(db, query)) {
        struct archived file = {0};
        read_archived(&(struct row){db, query, 0}, &file);
        if (archive_filter_fits(filter, &file.position) &&
            (!filter->text || strcasestr(file.file, filter->text)))
            more = visit(context, &file);
        free(file.file);
        free(file.lane);
    }
    db_done(query);
}

/* Each request leaves another time, also within one millisecond. */
bool archive_claim(struct store *store, const struct archived *files, size_t count, int64_t now)
{
    struct db *db = &store->keys;
    struct rows rows = {.types = "iii"};
    for (size_t i = 0; i < count; i++)
        rows_add(&rows, "iii", files[i].payload, files[i].resent, now + (now == files[i].resent));
    struct query *query = db_query(db,
                                   "UPDATE archive SET resent = c2 FROM batch(?)"
                                   " WHERE file = c0 AND target = ? AND resent = c1 RETURNING 1",
                                   "ri", &rows, store->target);
    while (db_row(db, query))
        count--;
    rows_free(&rows);
    return !count;
}

int64_t archive_resends(struct store *store)
{
    return db_number(&store->keys,
                     "SELECT count(*) FROM deliveries NOT INDEXED WHERE target = ? AND resent <> 0",
                     "i", store->target);
}

void archive_yield_to_trigger(struct store *store, struct entries *front)
{
    struct entry owing;
    /* Taken out of its place among those in order, it would show a gap that is none. */
    int64_t id = db_number(
        &store->keys,
        "SELECT CASE WHEN out_of_order <> 0 THEN id ELSE"
        " (SELECT id FROM deliveries INDEXED BY deliveries_turn"
        "  WHERE target = ?1 AND lane = ?2 AND parked = 0 AND out_of_order = 0"
        "  ORDER BY position, state, id LIMIT 1) END"
        " FROM deliveries INDEXED BY deliveries_exposed WHERE (state < 2 OR maybe_sent <> 0)"
        " AND target = ?1 AND lane = ?2 AND step = ?3 AND parked = 0"
        " ORDER BY out_of_order DESC, position LIMIT 1",
        "itn", store->target, front->items->lane, TRIGGER_OWED);
    if (!id || id == front->items->id || !queue_find(store, id, &owing))
        return;
    entries_free(front);
    *front = (struct entries){memory_grow(NULL, 0, sizeof owing), 1};
    front->items[0] = owing;
}

struct archive_totals archive_totals(struct store *store)
{
    struct db *db = &store->keys;
    struct archive_totals totals = {0};
    struct row row = {db,
                      db_query(db,
                               "SELECT count(*), CAST(sum(size) AS bigint), min(since)"
                               " FROM holds INDEXED BY holds_since CROSS JOIN files ON (id = file)"
                               " WHERE kind = ?",
                               "n", HOLD_ARCHIVE),
                      0};
    if (db_row(db, row.query)) {
        totals.files = row_number(&row);
        totals.bytes = row_number(&row);
        totals.oldest = row_number(&row);
    }
    db_done(row.query);
    return totals;
}

/* Ends the holds of those files from `removal` that no other target has here. */
static int64_t release(struct store *store, struct query *removal)
{
    struct db *db = &store->keys;
    struct rows files = {.types = "i"};
    while (db_row(db, removal))
        rows_add(&files, "i", query_number(removal, 0));
    struct query *query = db_query(db,
                                   "DELETE FROM holds WHERE (file, kind) IN"
                                   " (SELECT c0, ? FROM batch(?) WHERE NOT EXISTS"
                                   "  (SELECT 1 FROM archive WHERE file = c0)) RETURNING file",
                                   "nr", HOLD_ARCHIVE, &files);
    int64_t count = 0;
    for (; db_row(db, query); count++)
        rows_add(&store->transaction.released, "i", query_number(query, 0));
    rows_free(&files);
    return count;
}

int64_t archive_expire(struct store *store, int64_t now, int64_t keep)
{
    struct db *db = &store->keys;
    db_run(db,
           "UPDATE archive INDEXED BY archive_until SET until = time + ?2"
           " WHERE until <= ?1 AND time + ?2 > ?1",
           "ii", now, keep);
    return release(
        store,
        db_query(db, "DELETE FROM archive INDEXED BY archive_until WHERE until <= ? RETURNING file",
                 "i", now));
}

int64_t archive_remove_before(struct store *store, int64_t delivered)
{
    return release(store,
                   db_query(&store->keys, "DELETE FROM archive WHERE time < ? RETURNING file", "i",
                            delivered));
}

int64_t archive_first_end(struct store *store)
{
    return db_number(&store->keys,
                     "SELECT until FROM archive INDEXED BY archive_until ORDER BY until LIMIT 1",
                     "");
}
