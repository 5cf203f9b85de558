#include "eoio/target/sql_arrays.h"

#include "eoio/target/sql_token.h"

#include <stdlib.h>
#include <string.h>

/* NULL for a type that unnest() would take apart, or whose arrays are written otherwise. */
static const char types_sql[] =
    "SELECT CASE WHEN typtype IN ('b', 'e') AND typcategory <> 'A' AND typarray <> 0"
    " AND typdelim = ',' THEN format_type(pg_type.oid, -1) END"
    " FROM pg_prepared_statements, unnest(parameter_types) WITH ORDINALITY AS p(type, n), pg_type"
    " WHERE name = 'eoio_types' AND pg_type.oid = p.type ORDER BY n";

/* Appends that part of the statement, with `prefix` and a number for each ?. Returns whether it
 * could stand in a SELECT. */
static bool add_numbered(struct buffer *out, const char *sql, size_t start, size_t end,
                         const char *prefix)
{
    bool selectable = true;
    for (size_t number = 0; start < end;) {
        struct sql_token token = sql_token_at(sql, start, SYNTAX_POSTGRESQL);
        if (sql_token_is(&token, "?"))
            buffer_format(out, " %s%zu ", prefix, ++number);
        else
            buffer_add(out, token.start, token.size);
        selectable &= !sql_token_is(&token, "DEFAULT");
        start += token.size;
    }
    return selectable;
}

bool sql_arrays_types(struct odbc *odbc, const char *sql, struct texts *types, struct error *err)
{
    struct buffer prepare = {0};
    buffer_text(&prepare, "PREPARE eoio_types AS ");
    add_numbered(&prepare, sql, 0, strlen(sql), "$");
    bool ok = odbc_run(odbc, prepare.data, NULL, err) && odbc_run(odbc, types_sql, types, err) &&
              odbc_run(odbc, "DEALLOCATE eoio_types", NULL, err);
    buffer_free(&prepare);
    return ok;
}

bool sql_arrays_statement(struct odbc *odbc, const struct statement *statement, char **sql,
                          struct error *err)
{
    struct buffer out = {0};
    struct texts types = {0};
    size_t head =
        statement->values - (statement->sql[statement->values - 1] == ' ') - strlen("VALUES");
    buffer_format(&out, "%.*s SELECT ", (int)head, statement->sql);
    bool fits = statement->count && add_numbered(&out, statement->sql, statement->values + 1,
                                                 statement->values_end - 1, "eoio.c");
    bool ok = !fits || sql_arrays_types(odbc, statement->sql, &types, err);
    fits = fits && ok && types.count == statement->count;
    for (size_t i = 0; fits && i < types.count; i++) {
        fits = *types.items[i];
        buffer_format(&out, "%s?::%s[]", i ? ", " : " FROM unnest(", types.items[i]);
    }
    for (size_t i = 0; i < types.count; i++)
        buffer_format(&out, "%sc%zu", i ? ", " : ") AS eoio(", i + 1);
    buffer_format(&out, ") %s", statement->sql + statement->values_end);
    *sql = fits ? buffer_take(&out) : NULL;
    buffer_free(&out);
    texts_free(&types);
    return ok;
}

void sql_arrays_write(struct buffer *array, const struct sql_value *values, size_t count,
                      size_t stride)
{
    size_t room = 1;
    for (size_t i = 0; i < count; i++)
        room += 2 * values[i * stride].size + strlen(",NULL");
    char *at = buffer_extend(array, room);
    for (size_t i = 0; i < count; i++) {
        const struct sql_value *value = &values[i * stride];
        *at++ = i ? ',' : '{';
        if (!value->bytes) {
            at = stpcpy(at, "NULL");
            continue;
        }
        *at++ = '"';
        for (const char *byte = value->bytes; byte < value->bytes + value->size; byte++) {
            if (*byte == '"' || *byte == '\\')
                *at++ = '\\';
            *at++ = *byte;
        }
        *at++ = '"';
    }
    *at++ = '}';
    buffer_cut(array, (size_t)(at - array->data));
}
