#include "eoio/store/journal_check.h"

#include "eoio/base/memory.h"
#include "eoio/core/record.h"
#include "eoio/store/handle.h"
#include "eoio/store/tables.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum column {
    COLUMN_N,
    COLUMN_TIME,
    COLUMN_EVENT,
    COLUMN_LANE,
    COLUMN_FILE,
    COLUMN_ENTRY,
    COLUMN_LINE,
    COLUMN_TARGET,
};

/* Each is read as a search reads it. All text sorts below the byte 0xff, and no other type does. */
static const struct index {
    const char *name;
    enum column text;
    enum column number;
    const char *sql;
} indexes[] = {
    {"event", COLUMN_EVENT, COLUMN_TIME,
     "SELECT n, event, time FROM journal INDEXED BY journal_event WHERE event < ?"},
    {"lane", COLUMN_LANE, COLUMN_N,
     "SELECT n, lane, n FROM journal INDEXED BY journal_lane WHERE lane < ?"},
    {"file", COLUMN_FILE, COLUMN_N,
     "SELECT n, file, n FROM journal INDEXED BY journal_file WHERE file < ?"},
    {"entry", COLUMN_N, COLUMN_ENTRY,
     "SELECT n, ?, entry FROM journal INDEXED BY journal_entry WHERE entry >= 0"},
};

static const char past_all_text[] = "\xff";

struct total {
    char *target;
    char *event;
    int64_t count;
    int64_t latest;
};

struct journal_check {
    struct db *db;
    struct query *row;
    json_t *targets; /* Their ids by name. */
    int64_t pruned;  /* Records up to this one are counted in the checkpoint. */
    struct table totals;
    struct buffer key;
    /* An index has the table's rows if their hashes add up alike. Nobody knows the seed. */
    uint64_t seed;
    uint64_t sums[COUNT_OF(indexes)];
};

struct journal_check *journal_check_new(struct store *store)
{
    struct journal_check *check = memory_new(1, sizeof *check);
    check->db = &store->keys;
    check->seed = world_real.random(&world_real);
    check->targets = memory_must(json_object());
    struct query *query = db_query(check->db, "SELECT name, id FROM targets", "");
    while (db_row(check->db, query)) {
        const char *name = query_text(query, 0);
        json_object_set_new(check->targets, name && *name ? name : "main",
                            json_integer(query_number(query, 1)));
    }
    return check;
}

static void free_total(void *value)
{
    struct total *total = value;
    free(total->target);
    free(total->event);
    free(total);
}

void journal_check_free(struct journal_check *check)
{
    table_free(&check->totals, free_total);
    buffer_free(&check->key);
    json_decref(check->targets);
    free(check);
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

static uint64_t hash_of(const struct journal_check *check, int64_t n, const char *text, size_t size,
                        int64_t number)
{
    uint64_t hash = mix(mix(mix(check->seed, (uint64_t)n), (uint64_t)number), size);
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, text + at, MIN(sizeof word, size - at));
        hash = mix(hash, word);
    }
    return mix(hash, check->seed);
}

static void add_to_sums(struct journal_check *check, int64_t n)
{
    for (size_t i = 0; i < COUNT_OF(indexes); i++) {
        const struct index *index = &indexes[i];
        const char *text = index->text ? query_text(check->row, (int)index->text) : past_all_text;
        if (text)
            check->sums[i] +=
                hash_of(check, n, text, strlen(text), query_number(check->row, (int)index->number));
    }
}

/* SQLite lets a column hold "12x", which reads as 12 and is not found as that. */
void journal_check_each(struct journal_check *check, journal_visitor *visit, void *context)
{
    check->row = db_walk(check->db,
                         "SELECT n, CASE WHEN CAST(time AS BIGINT) <> time THEN -1 ELSE time END,"
                         " event, lane, file,"
                         " CASE WHEN CAST(entry AS BIGINT) <> entry THEN -1 ELSE entry END, line,"
                         " CASE WHEN CAST(target AS BIGINT) <> target THEN -1 ELSE target END"
                         " FROM journal NOT INDEXED ORDER BY n",
                         "");
    for (bool more = true; more && db_row(check->db, check->row);) {
        int64_t n = query_number(check->row, COLUMN_N);
        const char *line = query_text(check->row, COLUMN_LINE);
        add_to_sums(check, n);
        more = visit(context, n, line ? line : "");
    }
    db_done(check->row);
}

static void count(struct journal_check *check, const char *target, const char *event,
                  int64_t records, int64_t latest)
{
    buffer_cut(&check->key, 0);
    buffer_text(&check->key, target);
    buffer_text(&check->key, " ");
    buffer_text(&check->key, event);
    struct total *total = table_get(&check->totals, check->key.data);
    if (!total) {
        total = memory_new(1, sizeof *total);
        *total = (struct total){text_copy(target), .event = text_copy(event)};
        table_put(&check->totals, check->key.data, total);
    }
    total->count += records;
    total->latest = MAX(total->latest, latest);
}

static void take_checkpoint(struct journal_check *check, const json_t *line)
{
    if (record_is_checkpoint(line, "start"))
        check->pruned = json_get_number(line, "records");
    if (record_is_checkpoint(line, "total") && json_get_text(line, "of"))
        count(check, record_target(line), json_get_text(line, "of"), json_get_number(line, "count"),
              json_get_number(line, "latest"));
}

static bool has_word(struct query *row, enum column column, const char *name)
{
    const char *found = query_text(row, (int)column);
    if (text_equal(found, name))
        return true;
    char *word = tables_search_word(name);
    bool same = text_equal(found, word);
    free(word);
    return same;
}

static const char *differing_column(const struct journal_check *check, const json_t *line)
{
    struct query *row = check->row;
    const char *event = json_get_text(line, "event");
    const char *lane = json_get_text(line, "lane");
    bool chained = !record_is_checkpoint(line, NULL);
    int64_t n = query_number(row, COLUMN_N);
    if (chained ? n != json_get_number(line, "n") : n >= 0)
        return "n";
    if (query_number(row, COLUMN_TIME) != (chained ? record_time(line) : 0))
        return "time";
    if (!has_word(row, COLUMN_EVENT, event ? event : ""))
        return "event";
    if (!has_word(row, COLUMN_LANE, chained && lane ? lane : ""))
        return "lane";
    if (!has_word(row, COLUMN_FILE, json_get_text(line, "file")))
        return "file";
    if (query_number(row, COLUMN_ENTRY) != (chained ? json_get_number(line, "entry") : 0))
        return "entry";
    int64_t target = json_get_number(check->targets, chained ? record_target(line) : "main");
    return query_number(row, COLUMN_TARGET) == target ? NULL : "target";
}

bool journal_check_row(struct journal_check *check, const json_t *line, struct error *err)
{
    const char *column = differing_column(check, line);
    const char *event = json_get_text(line, "event");
    take_checkpoint(check, line);
    if (event && json_get_number(line, "n") > check->pruned)
        count(check, record_target(line), event, 1,
              column ? record_time(line) : query_number(check->row, COLUMN_TIME));
    return !column ||
           error_set(err, ERROR_INVALID,
                     "its column %s in the store disagrees with its line: the store was changed by "
                     "something other than eoio",
                     column);
}

static bool check_index(struct journal_check *check, size_t i, struct error *err)
{
    uint64_t sum = 0;
    struct query *query = db_walk(check->db, indexes[i].sql, "t", past_all_text);
    while (db_row(check->db, query)) {
        size_t size = 0;
        const char *text = query_bytes(query, 1, &size);
        sum += hash_of(check, query_number(query, 0), text, size, query_number(query, 2));
    }
    return sum == check->sums[i] ||
           error_set(err, ERROR_INVALID,
                     "the store's index of the log by %s does not find what the log holds",
                     indexes[i].name);
}

static void add_total(void *checkpoint, void *value)
{
    const struct total *total = value;
    json_t *line = record_checkpoint(checkpoint, "total", total->target);
    json_put_text(line, "of", total->event);
    json_put_number(line, "count", total->count);
    json_put_number(line, "latest", total->latest);
}

void journal_check_save(const struct journal_check *check, json_t *checkpoint)
{
    table_each(&check->totals, add_total, checkpoint);
}

static bool check_total(struct journal_check *check, const json_t *total, struct error *err)
{
    const char *event = json_get_text(total, "of");
    struct query *query =
        db_query(check->db, "SELECT count, latest FROM totals WHERE target = ? AND event = ?", "it",
                 json_get_number(check->targets, record_target(total)), event);
    bool found = db_row(check->db, query);
    bool same = found && query_number(query, 0) == json_get_number(total, "count") &&
                query_number(query, 1) == json_get_number(total, "latest");
    if (found)
        db_done(query);
    return same || error_set(err, ERROR_INVALID,
                             "the store's total of %s records, which status shows, disagrees with "
                             "the %" PRId64 " of the log",
                             event, json_get_number(total, "count"));
}

bool journal_check_end(struct journal_check *check, struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(indexes); i++)
        ok = check_index(check, i, err);
    json_t *totals = memory_must(json_array());
    journal_check_save(check, totals);
    size_t kinds = json_array_size(totals);
    for (size_t i = 0; ok && i < kinds; i++)
        ok = check_total(check, json_array_get(totals, i), err);
    json_decref(totals);
    return ok && (db_number(check->db, "SELECT count(*) FROM totals", "") == (int64_t)kinds ||
                  error_set(err, ERROR_INVALID,
                            "the store's totals, which status shows, count records that the log "
                            "does not have"));
}
