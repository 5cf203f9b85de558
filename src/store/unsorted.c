#include "eoio/store/unsorted.h"

#include "eoio/base/memory.h"
#include "eoio/store/db.h"
#include "eoio/store/handle.h"
#include "eoio/store/queue.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define COLUMNS                                                                                    \
    "file, ids, since, has_lane, has_number, lane, position, lack, doubtful, vanished, letter,"    \
    " slow, trouble, troubled, due, room, came"
#define SELECT "SELECT " COLUMNS ", name, size, sha256"
#define WITH_FILES " CROSS JOIN files ON (id = file)"
#define BY_PLACE " unsorted INDEXED BY unsorted_place"
#define WAITING " FROM unsorted INDEXED BY unsorted_turn WHERE letter = 0"
#define PLACED " has_lane = 1 AND has_number = 1"

static bool has_any(struct store *store)
{
    return mark_number(store, MARK_UNSORTED) != 0;
}

void unsorted_free(struct unsorted *file)
{
    free(file->file);
    free(file->lane);
    free(file->lack);
    free(file->trouble);
    *file = (struct unsorted){0};
}

void unsorteds_free(struct unsorteds *files)
{
    for (size_t i = 0; i < files->count; i++)
        unsorted_free(&files->items[i]);
    free(files->items);
    *files = (struct unsorteds){0};
}

/* Orders deferred writes. It differs from the key of any entry or staged name. */
struct file_key {
    char text[24];
};

static struct file_key key_of(int64_t id)
{
    struct file_key key;
    snprintf(key.text, sizeof key.text, "//%" PRId64, id);
    return key;
}

void unsorted_save(struct store *store, const struct unsorted *file)
{
    static const struct db_write save = {.sql = "REPLACE INTO unsorted (" COLUMNS
                                                ") SELECT c0, c1, c2, c3, c4, c5, c6, c7, c8, c9,"
                                                " c10, c11, c12, c13, c14, c15, c16 FROM batch(?)"};
    db_defer(&store->keys, &save, key_of(file->id).text, "iiinntttnnnntiiii", file->id, file->ids,
             file->since, file->has_lane, file->has_number, file->lane,
             position_key(&file->position).text, file->lack, file->doubtful, file->vanished,
             file->letter, file->slow, file->trouble, file->troubled, file->due,
             (int64_t)file->room, file->came);
    if (file->letter)
        mark_raise(store, MARK_SORTED);
}

void unsorted_add(struct store *store, const struct unsorted *file)
{
    struct entry entry = {
        .id = file->id, .file = file->file, .size = file->size, .sha256 = file->sha256};
    queue_add_file(store, &entry);
    queue_hold(store, &entry, HOLD_UNSORTED, file->since);
    unsorted_save(store, file);
    mark_raise(store, MARK_UNSORTED);
}

void unsorted_remove(struct store *store, int64_t id)
{
    static const struct db_write remove = {
        "DELETE FROM unsorted WHERE file IN (SELECT c0 FROM batch(?))", true};
    db_defer(&store->keys, &remove, key_of(id).text, "i", id);
    queue_end_hold(store, id, HOLD_UNSORTED);
    mark_set_number(store, MARK_UNSORTED, mark_number(store, MARK_UNSORTED) - 1);
    mark_raise(store, MARK_SORTED);
}

static bool read_next(struct db *db, struct query *query, struct unsorted *file)
{
    struct row *row = &(struct row){db, query, 0};
    *file = (struct unsorted){0};
    if (!db_row(db, query))
        return false;
    file->id = row_number(row);
    file->ids = row_number(row);
    file->since = row_number(row);
    file->has_lane = row_number(row);
    file->has_number = row_number(row);
    file->lane = row_name(row);
    row_position(row, &file->position);
    file->lack = row_text(row);
    file->doubtful = row_number(row);
    file->vanished = row_number(row);
    file->letter = row_choice(row, DEAD_INCOMPLETE);
    file->slow = row_number(row);
    file->trouble = row_text(row);
    file->troubled = row_number(row);
    file->due = row_number(row);
    file->room = (uint64_t)row_number(row);
    file->came = row_number(row);
    file->file = row_name(row);
    file->size = (uint64_t)row_number(row);
    file->sha256 = row_digest(row);
    return true;
}

static bool read_one(struct db *db, struct query *query, struct unsorted *file)
{
    bool found = read_next(db, query, file);
    db_done(query);
    return found;
}

static struct unsorteds collect(struct db *db, struct query *query)
{
    struct unsorteds files = {0};
    for (struct unsorted file; read_next(db, query, &file);) {
        files.items = memory_grow(files.items, files.count, sizeof *files.items);
        files.items[files.count++] = file;
    }
    return files;
}

bool unsorted_find(struct store *store, int64_t id, struct unsorted *file)
{
    struct db *db = &store->keys;
    *file = (struct unsorted){0};
    return has_any(store) &&
           read_one(db, db_query(db, SELECT " FROM unsorted" WITH_FILES " WHERE file = ?", "i", id),
                    file);
}

struct unsorteds unsorted_due(struct store *store, int64_t time, const struct texts *busy,
                              size_t limit)
{
    struct db *db = &store->keys;
    if (!has_any(store))
        return (struct unsorteds){0};
    struct rows rows = {.types = "t"};
    for (size_t i = 0; i < busy->count; i++)
        rows_add(&rows, "t", busy->items[i]);
    /* It steps from lane to lane, so that no backlog is read to its end. */
    struct query *query = db_query(
        db,
        "WITH RECURSIVE every (one) AS (SELECT (SELECT lane" WAITING " ORDER BY lane LIMIT 1)"
        "  UNION ALL SELECT (SELECT lane" WAITING " AND lane > one ORDER BY lane LIMIT 1)"
        "  FROM every WHERE one IS NOT NULL),"
        " idle AS (SELECT one FROM every"
        "  WHERE one IS NOT NULL AND one NOT IN (SELECT c0 FROM batch(?1))) " SELECT
        " FROM idle CROSS JOIN unsorted ON (file IN (SELECT file" WAITING
        "  AND lane = one AND due <= ?2 ORDER BY file"
        "  LIMIT (SELECT 1 + ?3 / coalesce(nullif(count(*), 0), 1) FROM idle)))" WITH_FILES
        " ORDER BY row_number() OVER (PARTITION BY lane ORDER BY file), file LIMIT ?3",
        "rii", &rows, time, (int64_t)limit);
    struct unsorteds files = collect(db, query);
    rows_free(&rows);
    return files;
}

int64_t unsorted_next_due(struct store *store, int64_t time)
{
    int64_t due = has_any(store)
                      ? db_number(&store->keys, "SELECT min(due)" WAITING " AND due > ?", "i", time)
                      : 0;
    return due ? due : TIME_NEVER;
}

void unsorted_hurry(struct store *store, int64_t time)
{
    if (has_any(store))
        db_run(&store->keys, "UPDATE unsorted SET due = 0 WHERE due > ?", "i", time);
}

int64_t unsorted_doubt_all(struct store *store)
{
    if (has_any(store))
        db_run(&store->keys, "UPDATE unsorted SET doubtful = 1", "");
    return mark_number(store, MARK_UNSORTED);
}

struct unsorteds unsorted_letters_at(struct store *store, const struct entry *entries, size_t count)
{
    struct db *db = &store->keys;
    if (!has_any(store))
        return (struct unsorteds){0};
    struct rows rows = {.types = "tt"};
    for (size_t i = 0; i < count; i++)
        rows_add(&rows, "tt", entries[i].lane, position_key(&entries[i].position).text);
    struct unsorteds letters =
        collect(db, db_query(db,
                             SELECT " FROM" BY_PLACE WITH_FILES " WHERE" PLACED " AND letter > 0"
                                    " AND ((lane, position) IN (SELECT c0, c1 FROM batch(?))) IS "
                                    "TRUE ORDER BY letter, lane, position, file",
                             "r", &rows));
    rows_free(&rows);
    return letters;
}

struct unsorteds unsorted_letters_named(struct store *store, const struct unsorteds *files)
{
    struct db *db = &store->keys;
    struct rows rows = {.types = "t"};
    for (size_t i = 0; i < files->count; i++)
        rows_add(&rows, "t", files->items[i].file);
    struct unsorteds letters = collect(
        db,
        db_query(db,
                 SELECT
                 " FROM" BY_PLACE WITH_FILES " WHERE has_lane IN (0, 1) AND has_number IN (0, 1)"
                 " AND letter > 0 AND (name IN (SELECT c0 FROM batch(?))) IS TRUE ORDER BY file",
                 "r", &rows));
    rows_free(&rows);
    return letters;
}

static bool find_first(struct store *store, const char *lane, const struct position *from,
                       enum dead_reason one, enum dead_reason other, struct unsorted *file)
{
    struct db *db = &store->keys;
    *file = (struct unsorted){0};
    return has_any(store) &&
           read_one(db,
                    db_query(db,
                             SELECT " FROM (SELECT ? AS one UNION SELECT ?) o"
                                    " CROSS JOIN unsorted ON (file IN (SELECT file FROM" BY_PLACE
                                    " WHERE" PLACED
                                    "  AND letter = one AND lane = ? AND position >= ? ORDER BY "
                                    "position, file LIMIT 1))" WITH_FILES
                                    " ORDER BY position, letter LIMIT 1",
                             "nntt", one, other, lane, position_key(from).text),
                    file);
}

bool unsorted_first_waiting(struct store *store, const char *lane, struct position from,
                            struct unsorted *file)
{
    from.cycle = 0;
    return find_first(store, lane, &from, DEAD_NONE, DEAD_NONE, file);
}

bool unsorted_first_letter(struct store *store, const char *lane, const struct position *from,
                           bool any, struct unsorted *file)
{
    return find_first(store, lane, from, DEAD_INCOMPLETE, any ? DEAD_INVALID : DEAD_INCOMPLETE,
                      file);
}

bool unsorted_find_unplaced(struct store *store, const char *lane, struct unsorted *file)
{
    struct db *db = &store->keys;
    *file = (struct unsorted){0};
    return has_any(store) &&
           read_one(db,
                    db_query(db,
                             SELECT " FROM" BY_PLACE WITH_FILES " WHERE has_lane = 0"
                                    " AND has_number IN (0, 1) AND letter = 0 UNION ALL " SELECT
                                    " FROM" BY_PLACE WITH_FILES
                                    " WHERE has_lane = 1 AND has_number = 0"
                                    " AND letter = 0 AND lane = ? LIMIT 1",
                             "t", lane),
                    file);
}

int64_t unsorted_unplaced_since(struct store *store)
{
    return db_number(&store->keys,
                     "SELECT min(time) FROM (SELECT ? AS time"
                     " UNION ALL SELECT CASE WHEN kind = ? THEN 0 ELSE first_seen END FROM staged"
                     "  INDEXED BY staged_place WHERE lane IS NOT NULL AND position IS NULL"
                     "  AND kind <> ?"
                     " UNION ALL SELECT since" WAITING " AND NOT (" PLACED ")) t",
                     "inn", (int64_t)TIME_NEVER, STAGED_NO_ROOM, STAGED_UNLISTED);
}

struct unsorted_depth unsorted_depth(struct store *store)
{
    struct db *db = &store->keys;
    struct unsorted_depth depth = {0};
    if (!has_any(store))
        return depth;
    struct row row = {db,
                      db_query(db,
                               "SELECT count(*), CAST(sum(size) AS bigint), min(since),"
                               " min(came) FILTER (WHERE trouble IS NULL), count(trouble),"
                               " min(nullif(troubled, 0)) FROM unsorted" WITH_FILES
                               " WHERE letter = 0",
                               ""),
                      0};
    if (db_row(db, row.query)) {
        depth.files = row_number(&row);
        depth.bytes = row_number(&row);
        depth.since = row_number(&row);
        depth.came = row_number(&row);
        depth.troubled_files = row_number(&row);
        depth.troubled = row_number(&row);
    }
    db_done(row.query);
    if (depth.troubled_files)
        depth.trouble = db_text(db,
                                "SELECT name || ': ' || trouble FROM unsorted" WITH_FILES
                                " WHERE letter = 0 AND trouble IS NOT NULL ORDER BY file LIMIT 1",
                                "");
    return depth;
}
