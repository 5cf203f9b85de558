#include "eoio/target/sql_query.h"

#include "eoio/base/memory.h"
#include "eoio/base/world.h"
#include "eoio/target/sql_arrays.h"
#include "eoio/target/sql_token.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

enum {
    FORMS = 11,        /* For 1, 2, 4 ... 1,024 sets. */
    ARRAYS_FROM = 128, /* Sets. For fewer, it is not worth asking for their types. */
    GATHERED_BYTES = 512 * 1024,
    /* Values start at multiples of this, so that they mostly lie where the last ones were bound. */
    SLOT = 32,
    /* Past these, other databases need the types for long values. */
    LONGEST_TEXT = 4000,
    LONGEST_BYTES = 8000,
    /* A statement for many sets should take no more than this part of the time-out. */
    TIMEOUT_SHARE = 16,
};

struct binding {
    const char *bytes;
    size_t room;
    bool binary;
    SQLLEN size;
};

/* The statement for one number of sets. */
struct form {
    SQLHSTMT handle;
    struct binding *bindings;
};

struct sql_query {
    struct odbc *odbc;
    struct statement statement;
    struct form forms[FORMS];
    bool may_have_arrays; /* See sql_arrays.h. Not looked into yet. */
    char *arrays_sql;
    struct form arrays;
    size_t most;  /* Sets at once: a power of two. */
    size_t batch; /* The same, as far as the database has proved quick enough. */
    struct texts *results;
    struct sql_query_progress progress;

    struct sql_value *gathered;
    size_t sets;
    char *bytes;
    size_t used;
};

struct sql_value sql_value_of(const char *text)
{
    return (struct sql_value){text, strlen(text), false};
}

struct sql_query *sql_query_new(struct odbc *odbc, const struct statement *statement, bool gather)
{
    struct sql_query *query = memory_new(1, sizeof *query);
    *query = (struct sql_query){odbc, *statement, .most = 1, .batch = 1};
    query->statement.sql = text_copy(statement->sql);
    query->may_have_arrays = odbc->dialect->syntax & SYNTAX_POSTGRESQL &&
                             !strncasecmp(statement->sql, "INSERT", strlen("INSERT"));
    for (size_t form = 1; gather && statement->values && form < FORMS; form++)
        if (2 * query->most * MAX(statement->count, 1) <= odbc->dialect->most_parameters)
            query->most *= 2;
    return query;
}

static void drop_form(struct sql_query *query, struct form *form)
{
    if (form->handle)
        query->odbc->sql.FreeHandle(SQL_HANDLE_STMT, form->handle);
    free(form->bindings);
    *form = (struct form){0};
}

void sql_query_free(struct sql_query *query)
{
    if (!query)
        return;
    for (size_t i = 0; i < FORMS; i++)
        drop_form(query, &query->forms[i]);
    drop_form(query, &query->arrays);
    free(query->arrays_sql);
    free(query->statement.sql);
    free(query->gathered);
    free(query->bytes);
    free(query);
}

static char *text_for(const struct statement *statement, size_t sets)
{
    struct buffer sql = {0};
    buffer_add(&sql, statement->sql, statement->values_end);
    for (size_t i = 1; i < sets; i++) {
        buffer_text(&sql, ",");
        buffer_add(&sql, statement->sql + statement->values,
                   statement->values_end - statement->values);
    }
    buffer_text(&sql, statement->sql + statement->values_end);
    return buffer_take(&sql);
}

static struct form *prepare(struct sql_query *query, struct form *form, const char *sql,
                            size_t sets, struct error *err)
{
    struct odbc *odbc = query->odbc;
    form->bindings = memory_new(sets * query->statement.count, sizeof *form->bindings);
    if (odbc_new_statement(odbc, &form->handle, err) &&
        odbc_succeeded(odbc, form->handle, odbc->sql.Prepare(form->handle, (SQLCHAR *)sql, SQL_NTS),
                       err))
        return form;
    drop_form(query, form);
    return NULL;
}

static struct form *form_for(struct sql_query *query, size_t sets, struct error *err)
{
    struct form *form = &query->forms[__builtin_ctzl(sets)];
    char *sql = form->handle ? NULL : text_for(&query->statement, sets);
    if (sql)
        form = prepare(query, form, sql, sets, err);
    free(sql);
    return form;
}

static bool prepare_by_name(struct sql_query *query, struct error *err)
{
    struct sql_value text = sql_value_of(query->statement.sql);
    return sql_query_once(query->odbc, "SET @eoio = ?", &text, 1, NULL, err) &&
           odbc_run(query->odbc, "PREPARE eoio FROM @eoio", NULL, err);
}

/* Some drivers send the statement only once they are asked about it. MariaDB's keeps one without
 * parameters to itself. */
bool sql_query_prepare(struct sql_query *query, struct error *err)
{
    if (query->odbc->dialect->is_mariadb && !query->statement.count)
        return prepare_by_name(query, err);
    struct form *form = form_for(query, 1, err);
    SQLSMALLINT columns = 0;
    if (form && !odbc_succeeded(query->odbc, form->handle,
                                query->odbc->sql.NumResultCols(form->handle, &columns), err))
        drop_form(query, form);
    return form && form->handle;
}

/* PostgreSQL's driver knows none under UseServerSidePrepare=0. */
static bool ask_for_type(struct odbc *odbc, const char *sql, size_t parameter, SQLSMALLINT *type,
                         struct error *err)
{
    struct texts types = {0};
    bool ok = sql_arrays_types(odbc, sql, &types, err);
    const char *name = parameter < types.count ? types.items[parameter] : "";
    if (text_equal(name, "bytea"))
        *type = SQL_VARBINARY;
    else if (text_equal(name, "date") || text_starts(name, "timestamp"))
        *type = SQL_TYPE_TIMESTAMP;
    texts_free(&types);
    return ok;
}

/* On a handle of its own, since a driver may answer with the type that was last bound. */
static bool describe(struct odbc *odbc, const struct statement *statement, size_t parameter,
                     SQLSMALLINT *type, struct error *err)
{
    struct sql_query *query = sql_query_new(odbc, statement, false);
    SQLSMALLINT digits = 0;
    SQLSMALLINT nullable = 0;
    SQLULEN size = 0;
    bool ok = sql_query_prepare(query, err);
    if (ok)
        odbc->sql.DescribeParam(query->forms->handle, (SQLUSMALLINT)(parameter + 1), type, &size,
                                &digits, &nullable);
    sql_query_free(query);
    return ok;
}

static bool can_describe(struct odbc *odbc, struct error *err)
{
    SQLSMALLINT type = 0;
    return describe(odbc, &(struct statement){.sql = (char *)"SELECT ?::integer", .count = 1}, 0,
                    &type, err) &&
           (type == SQL_INTEGER ||
            error_set(err, ERROR_REFUSED,
                      "under UseServerSidePrepare=0 nothing tells whether a procedure takes a "
                      "value as bytes or as a date, so it might be misread. Leave that setting "
                      "out, or SELECT a function in place of the CALL"));
}

bool sql_query_type_of(struct odbc *odbc, const struct statement *statement, size_t parameter,
                       SQLSMALLINT *type, struct error *err)
{
    struct sql_token verb = sql_token_at(statement->sql, 0, odbc->dialect->syntax);
    bool postgresql = odbc->dialect->syntax & SYNTAX_POSTGRESQL;
    *type = SQL_VARCHAR;
    if (postgresql && sql_token_is(&verb, "INSERT UPDATE DELETE MERGE SELECT WITH"))
        return ask_for_type(odbc, statement->sql, parameter, type, err);
    return (!postgresql || can_describe(odbc, err)) &&
           describe(odbc, statement, parameter, type, err);
}

static size_t room_for(const struct sql_value *value)
{
    return (value->size / SLOT + 1) * SLOT;
}

static SQLSMALLINT type_of(const struct sql_dialect *dialect, const struct binding *binding)
{
    if (dialect->binds_plainly)
        return binding->binary ? SQL_VARBINARY : SQL_VARCHAR;
    if (binding->binary)
        return binding->room > LONGEST_BYTES ? SQL_LONGVARBINARY : SQL_VARBINARY;
    return binding->room > LONGEST_TEXT ? SQL_WLONGVARCHAR : SQL_WVARCHAR;
}

/* A NULL keeps the place of whatever was bound before it. */
static bool bind_value(struct sql_query *query, struct form *form, size_t number,
                       const struct sql_value *value, struct error *err)
{
    struct odbc *odbc = query->odbc;
    struct binding *binding = &form->bindings[number];
    size_t room = room_for(value);
    binding->size = value->bytes ? (SQLLEN)value->size : SQL_NULL_DATA;
    if (binding->bytes &&
        (!value->bytes || (binding->bytes == value->bytes && binding->room == room &&
                           binding->binary == value->binary)))
        return true;
    *binding =
        (struct binding){value->bytes ? value->bytes : "", room, value->binary, binding->size};
    SQLRETURN result = odbc->sql.BindParameter(
        form->handle, (SQLUSMALLINT)(number + 1), SQL_PARAM_INPUT,
        value->binary ? SQL_C_BINARY : SQL_C_CHAR, type_of(odbc->dialect, binding), room, 0,
        (SQLPOINTER)binding->bytes, (SQLLEN)room, &binding->size);
    return SQL_SUCCEEDED(result) || odbc_succeeded(odbc, form->handle, result, err);
}

/* Takes NULL for a form that could not be prepared. */
static bool run_form(struct sql_query *query, struct form *form, const struct sql_value *values,
                     size_t count, struct error *err)
{
    struct odbc *odbc = query->odbc;
    bool ok = form;
    for (size_t i = 0; ok && i < count; i++)
        ok = bind_value(query, form, i, &values[i], err);
    ok = ok &&
         odbc_executed(odbc, form->handle, odbc->sql.Execute(form->handle), query->results, err);
    if (form && !ok)
        drop_form(query, form);
    return ok;
}

static bool run_arrays(struct sql_query *query, const struct sql_value *values, size_t sets,
                       struct error *err)
{
    size_t width = query->statement.count;
    struct buffer *arrays = memory_new(width, sizeof *arrays);
    struct sql_value *columns = memory_new(width, sizeof *columns);
    for (size_t i = 0; i < width; i++) {
        sql_arrays_write(&arrays[i], values + i, sets, width);
        columns[i] = (struct sql_value){arrays[i].data, arrays[i].size, false};
    }
    struct form *form = query->arrays.handle
                            ? &query->arrays
                            : prepare(query, &query->arrays, query->arrays_sql, 1, err);
    bool ok = run_form(query, form, columns, width, err);
    for (size_t i = 0; i < width; i++)
        buffer_free(&arrays[i]);
    free(arrays);
    free(columns);
    return ok;
}

static bool run_sets(struct sql_query *query, const struct sql_value *values, size_t sets,
                     struct error *err)
{
    size_t count = sets * query->statement.count;
    bool arrays = sets >= ARRAYS_FROM;
    for (size_t i = 0; arrays && i < count; i++)
        arrays = !values[i].binary;
    if (arrays && query->may_have_arrays) {
        query->may_have_arrays = false;
        if (!sql_arrays_statement(query->odbc, &query->statement, &query->arrays_sql, err))
            return false;
    }
    return arrays && query->arrays_sql
               ? run_arrays(query, values, sets, err)
               : run_form(query, form_for(query, sets, err), values, count, err);
}

static bool execute(struct sql_query *query, const struct sql_value *values, size_t sets,
                    struct error *err)
{
    struct odbc *odbc = query->odbc;
    int64_t begun = world_ticks();
    if (!run_sets(query, values, sets, err) ||
        (query->statement.lenient && !odbc_kept_values(odbc, err))) {
        query->progress.suspects = sets;
        return false;
    }
    query->progress.done += sets;
    int64_t took = world_ticks() - begun;
    if (took > odbc->timeout / TIMEOUT_SHARE * 4)
        query->batch = MAX(sets / 2, 1);
    else if (took <= odbc->timeout / TIMEOUT_SHARE && sets == query->batch)
        query->batch = MIN(2 * sets, query->most);
    return true;
}

void sql_query_restart(struct sql_query *query, struct texts *results)
{
    query->results = results;
    query->progress = (struct sql_query_progress){0};
    query->sets = query->used = 0;
}

bool sql_query_flush(struct sql_query *query, struct error *err)
{
    for (size_t done = 0, sets = 0; done < query->sets; done += sets) {
        for (sets = query->batch; sets > query->sets - done;)
            sets /= 2;
        if (!execute(query, query->gathered + done * query->statement.count, sets, err))
            return false;
    }
    query->sets = query->used = 0;
    return true;
}

bool sql_query_add(struct sql_query *query, const struct sql_value *values, struct error *err)
{
    size_t count = query->statement.count;
    size_t room = 0;
    for (size_t i = 0; i < count; i++)
        room += room_for(&values[i]);
    if (query->used + room > GATHERED_BYTES && !sql_query_flush(query, err))
        return false;
    if (room > GATHERED_BYTES || query->most == 1)
        return sql_query_flush(query, err) && execute(query, values, 1, err);
    if (!query->bytes) {
        query->bytes = memory_new(GATHERED_BYTES, 1);
        query->gathered = memory_new(query->most * count, sizeof *values);
    }
    struct sql_value *copies = query->gathered + query->sets++ * count;
    for (size_t i = 0; i < count; i++) {
        char *slot = query->bytes + query->used;
        query->used += room_for(&values[i]);
        copies[i] = values[i];
        if (values[i].bytes) {
            copies[i].bytes = memcpy(slot, values[i].bytes, values[i].size);
            slot[values[i].size] = '\0';
        }
    }
    return query->sets < query->batch || sql_query_flush(query, err);
}

struct sql_query_progress sql_query_progress(const struct sql_query *query)
{
    return query->progress;
}

void sql_query_stop_gathering(struct sql_query *query)
{
    query->most = query->batch = 1;
}

bool sql_query_once(struct odbc *odbc, const char *sql, const struct sql_value *values,
                    size_t count, struct texts *results, struct error *err)
{
    struct sql_query *query =
        sql_query_new(odbc, &(struct statement){.sql = (char *)sql, .count = count}, false);
    sql_query_restart(query, results);
    bool ok = sql_query_add(query, values, err);
    sql_query_free(query);
    return ok;
}
