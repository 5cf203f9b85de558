#include "eoio/store/journal.h"

#include "eoio/base/text.h"
#include "eoio/core/record.h"
#include "eoio/store/handle.h"
#include "eoio/store/store_engine.h"
#include "eoio/store/tables.h"

#include <stdlib.h>

enum {
    CUT_AT_ONCE = 20000 /* Rows, so that no statement is silent for long. */
};

static const struct db_write append = {
    .sql = "INSERT INTO journal SELECT c0, c1, c2, c3, c4, c5, c6, c7 FROM batch(?)"};

struct query *journal_ask_end(struct store *store)
{
    return db_query(&store->keys, "SELECT n, line FROM journal ORDER BY n DESC LIMIT 1", "");
}

void journal_take_end(struct store *store, struct query *query)
{
    struct transaction *transaction = &store->transaction;
    struct row row = {&store->keys, query, 0};
    bool found = db_row(row.db, query);
    free(transaction->last_line);
    transaction->log_length = found ? row_number(&row) : 0;
    transaction->last_line = found ? row_text(&row) : NULL;
    transaction->has_log_end = transaction->open;
    db_done(query);
}

static struct transaction *find_end(struct store *store)
{
    if (!store->transaction.has_log_end)
        journal_take_end(store, journal_ask_end(store));
    return &store->transaction;
}

void journal_append(struct store *store, json_t *record, int64_t now)
{
    static const struct db_write count = {
        .sql = "INSERT INTO totals SELECT c0, c1, count(*), max(c2) FROM batch(?) GROUP BY c0, c1"
               " ON CONFLICT (target, event) DO UPDATE SET count = totals.count + excluded.count,"
               " latest = CASE WHEN totals.latest > excluded.latest THEN totals.latest"
               "  ELSE excluded.latest END"};
    struct transaction *end = find_end(store);
    json_put_text(record, "target_name", store->target_name);
    const char *event = json_get_text(record, "event");
    char *lane = tables_search_word(json_get_text(record, "lane"));
    char *file = tables_search_word(json_get_text(record, "file"));
    char *line = record_line(record, ++end->log_length, now, end->last_line);
    db_defer(&store->keys, &append, NULL, "iitttiti", end->log_length, now, event, lane ? lane : "",
             file, json_get_number(record, "entry"), line, store->target);
    db_defer(&store->keys, &count, NULL, "iti", store->target, event, now);
    free(file);
    free(lane);
    free(end->last_line);
    end->last_line = line;
    json_decref(record);
}

static const char *search_index(const struct journal_filter *filter, bool by_event)
{
    return filter->entry  ? "INDEXED BY journal_entry"
           : filter->file ? "INDEXED BY journal_file"
           : by_event     ? "INDEXED BY journal_event"
           : filter->lane ? "INDEXED BY journal_lane"
                          : "NOT INDEXED";
}

/* Only the conditions in use go into the statement, so that an index can serve them. */
static char *search_sql(const struct journal_filter *filter, bool by_event)
{
    return text_format(
        "SELECT n, line FROM journal %s WHERE n > ?1 AND n < ?2"
        " AND (?11 IS NULL OR instr(line, ?11) > 0)%s%s%s%s%s%s ORDER BY n %s LIMIT ?10",
        search_index(filter, by_event),
        filter->since || filter->until ? " AND time >= ?3 AND time < ?4" : "",
        filter->event ? " AND event = ?5" : "", filter->lane ? " AND lane = ?6" : "",
        filter->file ? " AND file = ?7" : "", filter->entry ? " AND entry = ?8" : "",
        filter->target ? " AND target = (SELECT id FROM targets WHERE name = ?9)" : "",
        filter->newest_first ? "DESC" : "ASC");
}

/* The index on events is in order of time, so what it finds has to be sorted. That pays for a rare
 * event; a common one is found sooner by reading on. */
static bool is_rare(struct store *store, const struct journal_filter *filter)
{
    return filter->event && !filter->file && !filter->entry &&
           journal_total(store, filter->event) < journal_length(store) / 50;
}

void journal_each(struct store *store, const struct journal_filter *filter, journal_visitor *visit,
                  void *context)
{
    struct db *db = &store->keys;
    const char *sql = db_keep(db, search_sql(filter, is_rare(store, filter)));
    char *lane = tables_search_word(filter->lane);
    char *file = tables_search_word(filter->file);
    struct query *query =
        db_walk(db, sql, "iiiitttitit", filter->after, filter->before ? filter->before : INT64_MAX,
                filter->since ? filter->since : INT64_MIN,
                filter->until ? filter->until : INT64_MAX, filter->event, lane, file, filter->entry,
                text_equal(filter->target, "main") ? "" : filter->target,
                filter->limit ? filter->limit : INT64_MAX, filter->containing);
    bool more = true;
    while (more && db_row(db, query)) {
        const char *line = query_text(query, 1);
        more = visit(context, query_number(query, 0), line ? line : "");
    }
    db_done(query);
    free(file);
    free(lane);
}

static bool note_found(void *found, int64_t n, const char *line)
{
    (void)n, (void)line;
    *(bool *)found = true;
    return false;
}

bool journal_has_retry(struct store *store, int64_t entry)
{
    bool found = false;
    journal_each(store, &(struct journal_filter){.entry = entry, .event = "requeued"}, note_found,
                 &found);
    return found;
}

/* The first record from `from` to `to` by which an entry moved its lane on, or NULL. */
static json_t *next_passing(struct store *store, const char *lane, int64_t from, int64_t to)
{
    struct db *db = &store->keys;
    struct query *query =
        db_walk(db,
                "SELECT line FROM journal INDEXED BY journal_lane WHERE lane = ?"
                " AND n BETWEEN ? AND ? AND target = ? AND event IN ('delivered', 'passed')"
                " ORDER BY n",
                "tiii", lane, from, to, store->target);
    while (db_row(db, query)) {
        json_t *record = json_loads(query_text(query, 0), 0, NULL);
        if (record && !json_get_flag(record, "out_of_order")) {
            db_done(query);
            return record;
        }
        json_decref(record);
    }
    return NULL;
}

/* A lane only moves forward, so its records can be searched by halves. */
int64_t journal_passer(struct store *store, const char *lane, const struct position *position)
{
    char *spelled = tables_search_word(lane);
    int64_t entry = 0;
    for (int64_t low = 1, high = journal_length(store); low <= high && !entry;) {
        int64_t middle = low + (high - low) / 2;
        json_t *record = next_passing(store, spelled, middle, high);
        struct position found;
        int order = record_get_position(record, &found) ? position_compare(&found, position) : 1;
        if (order < 0)
            low = middle + 1;
        else
            high = middle - 1;
        entry = order ? 0 : json_get_number(record, "entry");
        json_decref(record);
    }
    free(spelled);
    return entry;
}

int64_t journal_length(struct store *store)
{
    return find_end(store)->log_length;
}

int64_t journal_count(struct store *store, const char *event, int64_t since, int64_t until)
{
    return db_number(&store->keys,
                     "SELECT count(*) FROM journal INDEXED BY journal_event"
                     " WHERE event = ? AND time >= ? AND time < ? AND target = ?",
                     "tiii", event, since, until, store->target);
}

int64_t journal_total(struct store *store, const char *event)
{
    return db_number(&store->keys, "SELECT count FROM totals WHERE target = ? AND event = ?", "it",
                     store->target, event);
}

int64_t journal_latest(struct store *store, const char *event)
{
    return db_number(&store->keys, "SELECT latest FROM totals WHERE target = ? AND event = ?", "it",
                     store->target, event);
}

static void delete_between(struct store *store, int64_t after, int64_t before)
{
    for (; after + 1 < before; after += CUT_AT_ONCE)
        db_number(&store->keys, "DELETE FROM journal WHERE n > ?1 AND n <= ?2 AND n < ?3", "iii",
                  after, after + CUT_AT_ONCE, before);
}

void journal_cut(struct store *store, int64_t through, const int64_t *kept, size_t count,
                 const struct texts *checkpoint)
{
    db_run(&store->keys, "DELETE FROM journal WHERE n <= 0", "");
    for (size_t i = 0; i <= count; i++)
        delete_between(store, i ? kept[i - 1] : 0, i < count ? kept[i] : through + 1);
    for (size_t i = 0; i < checkpoint->count; i++)
        db_defer(&store->keys, &append, NULL, "intttntn", (int64_t)i - (int64_t)checkpoint->count,
                 0, "", "", NULL, 0, checkpoint->items[i], MAIN_TARGET);
}

bool journal_shrink(struct store *store, struct error *err)
{
    return store->engine->shrink_log(store, err);
}

struct pruned journal_pruned(struct store *store)
{
    char *line =
        db_text(&store->keys, "SELECT line FROM journal WHERE n < 0 ORDER BY n LIMIT 1", "");
    json_t *start = line ? json_loads(line, 0, NULL) : NULL;
    struct pruned pruned = {json_get_number(start, "records"), json_get_number(start, "latest")};
    json_decref(start);
    free(line);
    return pruned;
}
