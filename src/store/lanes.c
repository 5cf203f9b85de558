#include "eoio/store/lanes.h"

#include "eoio/base/memory.h"
#include "eoio/store/db.h"
#include "eoio/store/handle.h"
#include "eoio/store/tables.h"

#include <stdlib.h>

/* A lane that the transaction has met. */
struct known_lane {
    struct lane lane;
    bool loaded;
    bool exists;
    bool touched; /* Its revision is to be written, ... */
    bool saved;   /* ... and the rest of it too. */
    struct known_lane *next_changed;
};

static struct known_lane *meet(struct store *store, const char *name)
{
    struct known_lane *known = table_get(&store->transaction.lanes, name);
    if (!known) {
        known = memory_new(1, sizeof *known);
        known->lane.name = text_copy(name);
        table_put(&store->transaction.lanes, name, known);
        store->transaction.lane_count++;
    }
    return known;
}

static void free_known(void *known)
{
    free(((struct known_lane *)known)->lane.name);
    free(known);
}

void lanes_forget(struct transaction *transaction)
{
    table_free(&transaction->lanes, free_known);
    transaction->lane_count = 0;
    transaction->changed_lanes = NULL;
}

#define LANE_COLUMNS "c0, l.name IS NOT NULL, next, highest, held, awaits_twin"
#define LANES_OF_BATCH " FROM batch(?1) b LEFT JOIN lanes l ON (l.target = ?2 AND l.name = c0)"

/* What the transaction knows already is newer. */
static const struct known_lane *read_lane(struct store *store, struct row *row)
{
    char *name = row_name(row);
    struct known_lane *known = meet(store, name);
    struct known_lane read = *known;
    free(name);
    read.loaded = true;
    read.exists = row_number(row);
    read.lane.started = row_position(row, &read.lane.next);
    read.lane.has_highest = row_position(row, &read.lane.highest);
    read.lane.held = row_number(row);
    read.lane.awaits_twin = row_number(row);
    if (!known->loaded)
        *known = read;
    return known;
}

void lanes_expect(struct store *store, const char *const *names, size_t count)
{
    struct db *db = &store->keys;
    struct rows rows = {.types = "t"};
    struct table asked = {0};
    for (size_t i = 0; i < count; i++) {
        if (!meet(store, names[i])->loaded && !table_get(&asked, names[i]))
            rows_add(&rows, "t", names[i]);
        table_put(&asked, names[i], store);
    }
    if (rows.count) {
        struct query *query =
            db_query(db, "SELECT " LANE_COLUMNS LANES_OF_BATCH, "ri", &rows, store->target);
        while (db_row(db, query))
            read_lane(store, &(struct row){db, query, 0});
    }
    table_free(&asked, NULL);
    rows_free(&rows);
}

static struct lane copy_of(const struct lane *lane)
{
    struct lane copy = *lane;
    copy.name = text_copy(lane->name);
    return copy;
}

bool lanes_load(struct store *store, const char *name, struct lane *lane)
{
    lanes_expect(store, &name, 1);
    const struct known_lane *known = meet(store, name);
    bool exists = known->exists;
    *lane = copy_of(&known->lane);
    if (!store->transaction.open)
        lanes_forget(&store->transaction);
    return exists;
}

void lanes_look(struct store *store, const char *const *names, size_t count, size_t limit,
                struct lane_facts *facts, struct entries *fronts)
{
    struct db *db = &store->keys;
    struct rows rows = {.types = "t"};
    for (size_t i = 0; i < count; i++) {
        rows_add(&rows, "t", names[i]);
        facts[i] = (struct lane_facts){0};
    }
    lanes_flush(store);
    struct query *query = db_query(
        db,
        "SELECT " LANE_COLUMNS ","
        " (SELECT received FROM deliveries INDEXED BY deliveries_age"
        "  WHERE target = ?2 AND lane = c0 AND parked = 0 ORDER BY received LIMIT 1),"
        " EXISTS (SELECT 1 FROM deliveries INDEXED BY deliveries_prepared"
        "  WHERE target = ?2 AND lane = c0 AND state = 1),"
        " EXISTS (SELECT 1 FROM skips INDEXED BY skips_lane WHERE target = ?2 AND lane = c0), "
        "s.*" LANES_OF_BATCH " LEFT JOIN staged s ON (s.name = coalesce("
        "  (SELECT name FROM (SELECT c0 AS one UNION ALL SELECT ?3) o"
        "   CROSS JOIN staged INDEXED BY staged_place ON (lane = one AND position IS NULL)"
        "   ORDER BY kind <> 12, kind IN (0, 2), first_seen LIMIT 1),"
        "  (SELECT name FROM staged INDEXED BY staged_place"
        "   WHERE lane = c0 AND position >= coalesce(next, '') ORDER BY position LIMIT 1)))"
        " ORDER BY b.rowid",
        "rit", &rows, store->target, STAGED_ANY_LANE);
    queue_take_fronts(store, queue_ask_fronts(store, &rows, limit), count, fronts);
    for (size_t i = 0; i < count; i++) {
        struct row row = {db, query, 0};
        bool found = db_row(db, query);
        facts[i].lane = copy_of(&(found ? read_lane(store, &row) : meet(store, names[i]))->lane);
        if (!found)
            continue;
        facts[i].oldest = row_number(&row);
        facts[i].has_prepared = row_number(&row);
        facts[i].has_skips = row_number(&row);
        staging_read_note(&row, &facts[i].barrier);
    }
    db_done(query);
    rows_free(&rows);
}

static struct known_lane *touch(struct store *store, const char *name)
{
    struct known_lane *known = meet(store, name);
    if (!known->touched) {
        known->next_changed = store->transaction.changed_lanes;
        store->transaction.changed_lanes = known;
    }
    known->touched = true;
    return known;
}

void lanes_save(struct store *store, const struct lane *lane)
{
    struct known_lane *known = touch(store, lane->name);
    char *name = known->lane.name;
    known->lane = *lane;
    known->lane.name = name;
    if (!lane->started)
        known->lane.next = (struct position){0};
    if (!lane->has_highest)
        known->lane.highest = (struct position){0};
    known->loaded = known->exists = known->saved = true;
}

void lanes_await_twin(struct store *store, const char *name, bool awaits)
{
    struct lane lane;
    lanes_load(store, name, &lane);
    bool changed = lane.awaits_twin != awaits;
    lane.awaits_twin = awaits;
    if (changed)
        lanes_save(store, &lane);
    free(lane.name);
}

void lanes_touch(struct store *store, const char *name)
{
    touch(store, name);
}

static void write_lane(struct store *store, struct known_lane *known)
{
    static const struct db_write save = {
        .sql = "REPLACE INTO lanes SELECT c0, c1, c2, c3, c4, c5, c6 FROM batch(?)"};
    static const struct db_write revise = {
        .sql = "UPDATE lanes SET revision = c2 FROM batch(?) WHERE target = c0 AND name = c1"};
    const struct lane *lane = &known->lane;
    int64_t revision = mark_number(store, MARK_REVISION);
    if (known->saved)
        db_defer(&store->keys, &save, NULL, "itttini", store->target, lane->name,
                 lane->started ? position_key(&lane->next).text : NULL,
                 lane->has_highest ? position_key(&lane->highest).text : NULL, lane->held,
                 lane->awaits_twin, revision);
    else
        db_defer(&store->keys, &revise, NULL, "iti", store->target, lane->name, revision);
    known->saved = known->touched = false;
}

void lanes_flush(struct store *store)
{
    struct known_lane *known = store->transaction.changed_lanes;
    if (!known)
        return;
    store->transaction.changed_lanes = NULL;
    mark_raise(store, MARK_REVISION);
    for (; known; known = known->next_changed)
        write_lane(store, known);
    db_flush(&store->keys);
}

int64_t lanes_revision(struct store *store)
{
    lanes_flush(store);
    return mark_number(store, MARK_REVISION);
}

struct texts lanes_changed(struct store *store, int64_t revision)
{
    if (lanes_revision(store) == revision)
        return (struct texts){0};
    return row_names(&store->keys,
                     db_query(&store->keys,
                              "SELECT name FROM lanes INDEXED BY lanes_revision"
                              " WHERE target = ? AND revision > ? ORDER BY revision, name",
                              "ii", store->target, revision));
}

struct texts lanes_all(struct store *store)
{
    lanes_flush(store);
    return row_names(&store->keys,
                     db_query(&store->keys, "SELECT name FROM lanes WHERE target = ? ORDER BY 1",
                              "i", store->target));
}

struct texts lanes_active(struct store *store)
{
    lanes_flush(store);
    return row_names(&store->keys,
                     db_query(&store->keys,
                              "SELECT DISTINCT lane FROM deliveries INDEXED BY deliveries_turn"
                              " WHERE target = ?1 AND parked = 0"
                              " UNION SELECT name FROM lanes INDEXED BY lanes_held"
                              " WHERE target = ?1 AND held <> 0 ORDER BY 1",
                              "i", store->target));
}

void lanes_plan_skip(struct store *store, const char *lane, const struct skip *skip)
{
    db_run(&store->keys, "INSERT INTO skips VALUES (?, ?, ?, ?, ?, ?)", "ittttt", store->target,
           lane, position_key(&skip->from).text, position_key(&skip->through).text, skip->user,
           skip->reason);
}

bool lanes_find_skip(struct store *store, const char *lane, const struct position *position,
                     struct skip *skip)
{
    struct db *db = &store->keys;
    struct row row = {db,
                      db_query(db,
                               "SELECT first, last, user, reason FROM skips INDEXED BY skips_lane"
                               " WHERE target = ?3 AND lane = ?1 AND last >= ?2 AND first <= ?2"
                               " ORDER BY last LIMIT 1",
                               "tti", lane, position_key(position).text, store->target),
                      0};
    *skip = (struct skip){0};
    if (!db_row(db, row.query))
        return false;
    row_position(&row, &skip->from);
    row_position(&row, &skip->through);
    skip->user = row_text(&row);
    skip->reason = row_name(&row);
    db_done(row.query);
    return true;
}

void lanes_forget_skips(struct store *store, const char *lane, const struct position *position)
{
    db_run(&store->keys,
           "DELETE FROM skips INDEXED BY skips_lane WHERE target = ? AND lane = ? AND last < ?",
           "itt", store->target, lane, position_key(position).text);
}

struct move {
    int64_t entry;
    struct position position;
};

void lanes_move_receipts(struct store *store, const char *lane, position_mover *mover,
                         void *context)
{
    static const struct db_write refile = {
        .sql = "UPDATE receipts SET position = c1 FROM batch(?) WHERE entry = c0"};
    struct db *db = &store->keys;
    struct move *moves = NULL;
    size_t count = 0;
    struct query *query = db_walk(db,
                                  "SELECT entry, position FROM receipts INDEXED BY receipts_place"
                                  " WHERE lane = ? AND target = ?",
                                  "ti", lane, store->target);
    while (db_row(db, query)) {
        struct row row = {db, query, 0};
        struct move move = {.entry = row_number(&row)};
        if (row_position(&row, &move.position) && mover(context, &move.position)) {
            moves = memory_grow(moves, count, sizeof *moves);
            moves[count++] = move;
        }
    }
    for (size_t i = 0; i < count; i++)
        db_defer(db, &refile, NULL, "it", moves[i].entry, position_key(&moves[i].position).text);
    free(moves);
}

struct texts lanes_shapes(struct store *store)
{
    return row_names(&store->keys,
                     db_query(&store->keys, "SELECT example FROM shapes ORDER BY shape", ""));
}

void lanes_add_shape(struct store *store, const char *shape, const char *example)
{
    char *word = tables_search_word(shape);
    db_run(&store->keys, "INSERT INTO shapes VALUES (?, ?) ON CONFLICT DO NOTHING", "tt", word,
           example);
    free(word);
}

void lanes_copy_skips(struct store *store)
{
    db_run(&store->keys, "DELETE FROM skips INDEXED BY skips_lane WHERE target = ?", "i",
           store->target);
    db_run(&store->keys,
           "INSERT INTO skips SELECT ?, lane, first, last, user, reason"
           " FROM skips INDEXED BY skips_lane WHERE target = ?",
           "in", store->target, MAIN_TARGET);
}
