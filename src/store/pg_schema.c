#include "eoio/store/pg_schema.h"

#include "eoio/base/memory.h"
#include "eoio/store/handle.h"
#include "eoio/store/pg_db.h"
#include "eoio/store/tables.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const struct table_shape payload_tables[] = {
    {"chunks", "entry, start, bytes", "iib", "entry, start"},
    {"counters", "next_id, version", "ii", ""},
};

/* Those that statements name. Each index is partial, by a condition that every row meets: that the
 * job is not minus its `salt`, which is 0 for the key. Only its own view states that, so no
 * statement can use another index than it names. */
static const struct {
    const char *table;
    const char *name;
    int salt;
    const char *columns;
    const char *condition;
} indexes[] = {
    {"holds", "since", 1, "kind, since", NULL},
    {"unsorted", "turn", 1, "lane, file", "letter = 0"},
    {"unsorted", "place", 2, "has_lane, has_number, letter, lane, position, file", NULL},
    {"archive", "place", 1, "target, lane, position, delivery", NULL},
    {"archive", "until", 2, "until", NULL},
    {"deliveries", "file", 1, "file", NULL},
    {"deliveries", "turn", 2, "target, lane, parked, position, state, id", NULL},
    {"deliveries", "age", 3, "target, lane, received", "parked = 0"},
    {"deliveries", "dead", 4, "target, id", "state = 2"},
    {"deliveries", "prepared", 5, "target, lane, position", "state = 1"},
    {"deliveries", "exposed", 6, "target, lane, CAST(window_word IS NOT NULL AS integer), position",
     "state < 2 OR maybe_sent <> 0"},
    {"deliveries", "key", 7, "business_key", "business_key IS NOT NULL"},
    {"lanes", "revision", 1, "target, revision", NULL},
    {"lanes", "held", 2, "target, name", "held <> 0"},
    {"skips", "lane", 1, "target, lane, last", NULL},
    {"staged", "place", 1, "lane, position", "lane IS NOT NULL"},
    {"staged", "kind", 2, "kind, changed, name", NULL},
    {"orders", "key", 1, "scheme, order_key", NULL},
    {"orders", "time", 2, "time", NULL},
    {"receipts", "place", 1, "lane, position", NULL},
    {"receipts", "time", 2, "time", NULL},
    {"receipts", "key", 3, "scheme, business_key, entry", "business_key IS NOT NULL"},
    {"outbox", "route", 1, "route, id", NULL},
    {"journal", "event", 1, "event, time", NULL},
    {"journal", "lane", 2, "lane, n", NULL},
    {"journal", "file", 3, "file, n", "file IS NOT NULL"},
    {"journal", "entry", 4, "entry, n", NULL},
};

static const char foundation[] =
    "IF to_regnamespace('eoio') IS NULL THEN CREATE SCHEMA eoio; END IF;"
    "CREATE TABLE format (number bigint PRIMARY KEY);"
    "INSERT INTO format VALUES (0);"
    "CREATE TABLE jobs (id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,"
    "  name bytea NOT NULL UNIQUE, store bytea NOT NULL, version bigint NOT NULL DEFAULT 1)"
    "  WITH (fillfactor = 30);"
    "CREATE TABLE ballast (n bigint) WITH (fillfactor = 10);" PG_FILL_BALLAST ";"
    "CREATE FUNCTION this_job() RETURNS integer STABLE LANGUAGE sql"
    "  AS $$SELECT CAST(current_setting('eoio.job') AS integer)$$;"
    "CREATE FUNCTION instr(bytea, bytea) RETURNS integer IMMUTABLE LANGUAGE sql"
    "  AS 'SELECT position($2 IN $1)';"
    "CREATE FUNCTION expect(changed bigint, wanted integer) RETURNS void LANGUAGE plpgsql AS "
    "$$BEGIN"
    "  IF changed <> wanted THEN"
    "   RAISE 'a row has changed since it was read' USING ERRCODE = '" PG_STALE "';"
    "  END IF; END$$;"

    "CREATE TABLE holders (id bytea PRIMARY KEY, host bytea NOT NULL, pid bigint NOT NULL,"
    "  machine bytea NOT NULL, command bytea NOT NULL, jobs bytea NOT NULL, expires bigint NOT "
    "NULL)"
    "  WITH (fillfactor = 30);"
    "CREATE TABLE leases (job bytea PRIMARY KEY, holder bytea REFERENCES holders ON DELETE SET "
    "NULL,"
    "  fingerprint bytea, polled bigint NOT NULL DEFAULT 0) WITH (fillfactor = 50)";

static const char refinements[] =
    /* A small payload stays in its row, and none is compressed. */
    "ALTER TABLE all_chunks ALTER bytes SET STORAGE EXTERNAL, SET (toast_tuple_target = 8160);"
    /* These are written again and again, and should find room in their own page. */
    "ALTER TABLE all_counters SET (fillfactor = 30); ALTER TABLE all_marks SET (fillfactor = 50);"
    "ALTER TABLE all_totals SET (fillfactor = 50);"
    /* A foreign key would cost two statements for each file. */
    "CREATE FUNCTION drop_places() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN"
    "  DELETE FROM eoio.all_places WHERE ctid = ANY (ARRAY(SELECT"
    "   (SELECT ctid FROM eoio.all_places WHERE job = gone.job AND job <> 0"
    "    AND file = gone.id) FROM gone));"
    "  RETURN NULL; END$$;"
    "CREATE TRIGGER drop_places AFTER DELETE ON all_files REFERENCING OLD TABLE AS gone"
    "  EXECUTE FUNCTION drop_places()";

/* With `typed`, as they are declared. */
static void add_columns(struct buffer *sql, const struct table_shape *table, bool typed)
{
    const char *name = table->columns;
    for (const char *type = table->types; *type; type++) {
        size_t size = strcspn(name, ",");
        buffer_format(sql, "\"%.*s\"%s, ", (int)size, name,
                      !typed         ? ""
                      : *type == 'i' ? " bigint"
                                     : " bytea");
        name += size + strspn(name + size, ", ");
    }
}

/* Rows come and go all day, so they are cleared away by their number, not by the table's size. */
static void add_table(struct buffer *sql, const struct table_shape *table)
{
    buffer_format(sql, "CREATE TABLE all_%s (", table->name);
    add_columns(sql, table, true);
    buffer_text(sql, "job integer NOT NULL DEFAULT this_job()");
    buffer_text(sql,
                ") WITH (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 200,"
                " autovacuum_vacuum_cost_limit = 2000);");
    /* Without a primary key, a publication of all tables would forbid changes. */
    buffer_format(sql, "ALTER TABLE all_%s REPLICA IDENTITY FULL;", table->name);
    if (table->key)
        buffer_format(sql, "CREATE UNIQUE INDEX key_of_%s ON all_%s (job%s%s) WHERE job <> 0;",
                      table->name, table->name, *table->key ? ", " : "", table->key);
}

static void add_views(struct buffer *sql, const struct table_shape *table)
{
    struct buffer select = {0};
    buffer_text(&select, "SELECT ");
    add_columns(&select, table, false);
    buffer_format(&select, "job FROM all_%s WHERE job = this_job()", table->name);
    buffer_format(sql, "CREATE VIEW %s AS %s AND job <> 0;", table->name, select.data);
    for (size_t i = 0; i < COUNT_OF(indexes); i++)
        if (text_equal(indexes[i].table, table->name))
            buffer_format(sql, "CREATE VIEW %s_%s AS %s AND job <> -%d;", table->name,
                          indexes[i].name, select.data, indexes[i].salt);
    buffer_free(&select);
}

static void for_each_table(struct buffer *sql,
                           void (*add)(struct buffer *, const struct table_shape *))
{
    for (size_t i = 0; i < table_count; i++)
        add(sql, &tables[i]);
    for (size_t i = 0; i < COUNT_OF(payload_tables); i++)
        add(sql, &payload_tables[i]);
}

static void add_present_tables(struct buffer *sql)
{
    buffer_format(sql, "%s;", foundation);
    for_each_table(sql, add_table);
    for (size_t i = 0; i < COUNT_OF(indexes); i++)
        buffer_format(sql, "CREATE INDEX all_%s_%s ON all_%s (job, %s) WHERE job <> -%d AND (%s);",
                      indexes[i].table, indexes[i].name, indexes[i].table, indexes[i].columns,
                      indexes[i].salt, indexes[i].condition ? indexes[i].condition : "true");
    buffer_format(sql, "%s;", refinements);
}

/* Views hold nothing, so a migration drops them all, changes the tables, and makes them anew.
 * Format 3 is the first on PostgreSQL; the step from it to the next belongs between the two. */
static void migrate(struct db *db, int64_t format)
{
    struct buffer sql = {0};
    if (format)
        buffer_text(&sql, "DECLARE old name; BEGIN"
                          " FOR old IN SELECT viewname FROM pg_views WHERE schemaname = 'eoio' LOOP"
                          "  EXECUTE format('DROP VIEW %I', old); END LOOP; END;");
    else
        add_present_tables(&sql);
    for_each_table(&sql, add_views);
    buffer_format(&sql, "UPDATE format SET number = %d", STORE_FORMAT);
    db_script(db, sql.data);
    buffer_free(&sql);
}

bool pg_schema_is_readable(struct db *db, int64_t format)
{
    return format <= STORE_FORMAT ||
           error_set(&db->failure, ERROR_STORE,
                     "%s has format %" PRId64 ", which is newer than this eoio reads (%d)",
                     db->path, format, STORE_FORMAT);
}

/* The catalogue is asked by a query, since a look-up by name may answer from before the lock. */
static int64_t read_format(struct db *db)
{
    bool there = db_number(
        db, "SELECT 1 FROM pg_tables WHERE schemaname = 'eoio' AND tablename = 'format'", "");
    int64_t format = there ? db_number(db, "SELECT number FROM eoio.format", "") : 0;
    pg_schema_is_readable(db, format);
    return format;
}

static bool may_create(struct db *db, struct error *err)
{
    bool may = db_number(db,
                         "SELECT CASE WHEN to_regnamespace('eoio') IS NULL"
                         " THEN has_database_privilege(current_database(), 'CREATE')"
                         " ELSE has_schema_privilege('eoio', 'CREATE') END",
                         "");
    return db_report(db, err) &&
           (may ||
            error_set(err, ERROR_STORE,
                      "%s: permission denied to create the tables" PG_RIGHTS_REMEDY, db->path));
}

bool pg_schema_enter(struct db *db, bool create, struct error *err)
{
    int64_t format = read_format(db);
    if (db->failure.kind || format == STORE_FORMAT)
        return db_report(db, err);
    if (!format && !may_create(db, err))
        return false;
    if (!format && !create)
        return error_set(err, ERROR_NOT_FOUND, "there is no store in %s yet", db->path);
    db_begin(db);
    db_run(db, "SELECT pg_advisory_xact_lock(" PG_LOCKS ", 0)", "");
    format = read_format(db);
    if (format < STORE_FORMAT)
        migrate(db, format);
    return db_end(db, true, err);
}
