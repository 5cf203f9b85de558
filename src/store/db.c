#include "eoio/store/db.h"

#include "eoio/base/memory.h"
#include "eoio/store/db_engine.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_DEFERRED = 4096,
    MOST_PARAMETERS = 16,
};

void db_damaged(struct db *db, const char *what)
{
    if (!db->failure.kind)
        error_set(&db->failure, ERROR_STORE, "%s: %s. It is damaged: restore a backup", db->path,
                  what);
}

void db_fail_stale(struct db *db)
{
    if (!db->failure.kind)
        error_set(&db->failure, ERROR_STORE,
                  "%s: an entry has changed since it was read, so nothing was written", db->path);
}

bool db_report(struct db *db, struct error *err)
{
    if (!db->failure.kind)
        return true;
    error_copy(err, &db->failure);
    error_clear(&db->failure);
    return false;
}

static bool is_usable(struct db *db)
{
    if (!db->engine && !db->failure.kind)
        error_set(&db->failure, ERROR_STORE, "the store is not open");
    return !db->failure.kind;
}

static void drop_deferred(struct db *db)
{
    for (size_t i = 0; i < db->deferred_count; i++)
        rows_free(&db->deferred[i].rows);
    free(db->deferred);
    table_free(&db->deferred_keys, NULL);
    db->deferred = NULL;
    db->deferred_count = 0;
}

void db_close(struct db *db)
{
    drop_deferred(db);
    for (size_t i = 0; i < db->query_count; i++) {
        db->engine->free_query(db->queries[i]);
        free(db->queries[i]);
    }
    if (db->engine)
        db->engine->close(db);
    error_clear(&db->failure);
    table_free(&db->kept, free);
    free(db->queries);
    free(db->path);
    *db = (struct db){0};
}

void db_begin(struct db *db)
{
    db->writing = true;
    if (is_usable(db))
        db->engine->begin(db, true);
}

void db_view(struct db *db)
{
    if (is_usable(db))
        db->engine->begin(db, false);
}

bool db_end(struct db *db, bool commit, struct error *err)
{
    if (commit)
        db_flush(db);
    drop_deferred(db);
    if (db->engine)
        db->engine->end(db, commit && !db->failure.kind);
    db->writing = false;
    return db_report(db, err);
}

uint64_t db_version(struct db *db)
{
    return is_usable(db) ? db->engine->version(db) : 0;
}

bool db_may_differ(struct db *db, uint64_t known)
{
    return is_usable(db) && db->engine->may_differ && db->engine->may_differ(db, known);
}

void db_script(struct db *db, const char *sql)
{
    db_flush(db);
    if (is_usable(db))
        db->engine->script(db, sql);
}

const char *db_keep(struct db *db, char *sql)
{
    char *kept = table_get(&db->kept, sql);
    if (kept)
        free(sql);
    else
        table_put(&db->kept, sql, kept = sql);
    return kept;
}

static struct query *find_idle(struct db *db, const char *sql)
{
    for (size_t i = 0; i < db->query_count; i++)
        if (db->queries[i]->request.sql == sql && !db->queries[i]->busy)
            return db->queries[i];
    db->queries = memory_grow(db->queries, db->query_count, sizeof(struct query *));
    return db->queries[db->query_count++] = memory_new(1, sizeof(struct query));
}

static struct query *launch(struct db *db, const struct request *request,
                            const struct parameter *parameters, size_t count)
{
    if (!is_usable(db))
        return NULL;
    struct query *query = find_idle(db, request->sql);
    *query = (struct query){db, *request, true, query->state};
    db->engine->start(query, parameters, count);
    if (!db->failure.kind)
        return query;
    db_done(query);
    return NULL;
}

static struct parameter take_parameter(char type, va_list *values)
{
    if (type == 'i' || type == 'n')
        return (struct parameter){'i', .number = type == 'i' ? va_arg(*values, int64_t)
                                                             : va_arg(*values, int)};
    struct parameter parameter = {type, .bytes = va_arg(*values, const void *)};
    if (type == 'b')
        parameter.size = va_arg(*values, size_t);
    return parameter;
}

static struct query *start(struct db *db, const struct request *request, const char *types,
                           va_list *values)
{
    struct parameter parameters[MOST_PARAMETERS];
    size_t count = 0;
    for (; types[count] && count < MOST_PARAMETERS; count++)
        parameters[count] = take_parameter(types[count], values);
    db_flush(db);
    return launch(db, request, parameters, count);
}

static void leave(struct query *query)
{
    if (query)
        query->db->engine->leave(query);
}

struct query *db_query(struct db *db, const char *sql, const char *types, ...)
{
    va_list values;
    va_start(values, types);
    struct query *query = start(db, &(struct request){.sql = sql}, types, &values);
    va_end(values);
    return query;
}

struct query *db_walk(struct db *db, const char *sql, const char *types, ...)
{
    va_list values;
    va_start(values, types);
    struct query *query = start(db, &(struct request){sql, .walk = true}, types, &values);
    va_end(values);
    return query;
}

bool db_row(struct db *db, struct query *query)
{
    if (!db->failure.kind && query && query->busy && db->engine->step(query))
        return true;
    db_done(query);
    return false;
}

void db_done(struct query *query)
{
    if (!query || !query->busy)
        return;
    query->db->engine->finish(query);
    query->busy = false;
}

int64_t query_number(struct query *query, int column)
{
    return query->db->engine->number(query, column);
}

const char *query_text(struct query *query, int column)
{
    return query->db->engine->bytes(query, column, NULL);
}

const void *query_bytes(struct query *query, int column, size_t *size)
{
    return query->db->engine->bytes(query, column, size);
}

void db_run(struct db *db, const char *sql, const char *types, ...)
{
    va_list values;
    va_start(values, types);
    leave(start(db, &(struct request){.sql = sql}, types, &values));
    va_end(values);
}

void db_run_each(struct db *db, query_visitor *visit, void *context, const char *sql,
                 const char *types, ...)
{
    va_list values;
    va_start(values, types);
    leave(start(db, &(struct request){sql, .visit = visit, .context = context}, types, &values));
    va_end(values);
}

void db_defer(struct db *db, const struct db_write *write, const char *key, const char *types, ...)
{
    if (key && table_get(&db->deferred_keys, key))
        db_flush(db);
    if (key)
        table_put(&db->deferred_keys, key, db);
    size_t at = 0;
    while (at < db->deferred_count && db->deferred[at].write != write)
        at++;
    if (at == db->deferred_count) {
        db->deferred = memory_grow(db->deferred, at, sizeof *db->deferred);
        db->deferred[db->deferred_count++] = (struct db_deferred){.write = write};
    }
    va_list values;
    va_start(values, types);
    rows_vadd(&db->deferred[at].rows, types, &values);
    va_end(values);
    if (db->deferred[at].rows.count >= MOST_DEFERRED)
        db_flush(db);
}

void db_flush(struct db *db)
{
    for (size_t i = 0; i < db->deferred_count; i++) {
        const struct db_deferred *item = &db->deferred[i];
        struct request request = {item->write->sql,
                                  .exact = item->write->exact ? item->rows.count : 0};
        leave(launch(db, &request, &(struct parameter){'r', .bytes = &item->rows}, 1));
    }
    drop_deferred(db);
}

int64_t db_number(struct db *db, const char *sql, const char *types, ...)
{
    va_list values;
    va_start(values, types);
    struct query *query = start(db, &(struct request){.sql = sql}, types, &values);
    va_end(values);
    int64_t number = db_row(db, query) ? query_number(query, 0) : 0;
    db_done(query);
    return number;
}

char *db_text(struct db *db, const char *sql, const char *types, ...)
{
    va_list values;
    va_start(values, types);
    struct query *query = start(db, &(struct request){.sql = sql}, types, &values);
    va_end(values);
    char *text = db_row(db, query) ? text_copy(query_text(query, 0)) : NULL;
    db_done(query);
    return text;
}

static const char *borrow(struct row *row)
{
    return query_text(row->query, row->column++);
}

int64_t row_number(struct row *row)
{
    return query_number(row->query, row->column++);
}

unsigned row_choice(struct row *row, unsigned highest)
{
    uint64_t value = (uint64_t)row_number(row);
    if (value <= highest)
        return (unsigned)value;
    db_damaged(row->db, "a value is out of range");
    return 0;
}

char *row_text(struct row *row)
{
    return text_copy(borrow(row));
}

char *row_name(struct row *row)
{
    const char *name = borrow(row);
    return text_copy(name ? name : "");
}

struct digest row_digest(struct row *row)
{
    struct digest digest = {0};
    const char *hex = borrow(row);
    snprintf(digest.hex, sizeof digest.hex, "%s", hex ? hex : "");
    return digest;
}

bool row_position(struct row *row, struct position *position)
{
    const char *key = borrow(row);
    *position = (struct position){0};
    if (key && !position_from_key(key, position))
        db_damaged(row->db, "a position cannot be read");
    return key != NULL;
}

struct texts row_names(struct db *db, struct query *query)
{
    struct texts names = {0};
    while (db_row(db, query)) {
        const char *name = query_text(query, 0);
        texts_add(&names, name ? name : "");
    }
    return names;
}
