#include "eoio/store/rows.h"

#include "eoio/base/memory.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum {
    SIZE_BITS = 31,
    COLUMNS = 42, /* The hidden one comes after these. */
};

static const char pointer_type[] = "eoio-rows";

void rows_vadd(struct rows *rows, const char *types, va_list *values)
{
    rows->types = types;
    rows->count++;
    for (; *types; types++) {
        int64_t number = *types == 'i'   ? va_arg(*values, int64_t)
                         : *types == 'n' ? va_arg(*values, int)
                                         : -1;
        if (*types == 's') {
            number = (int64_t)va_arg(*values, size_t) << SIZE_BITS;
            number |= (int64_t)va_arg(*values, size_t);
        }
        const char *text = *types == 't' ? va_arg(*values, const char *) : NULL;
        if (text) {
            number = (int64_t)rows->texts.size;
            buffer_add(&rows->texts, text, strlen(text) + 1);
        }
        rows->values = memory_grow(rows->values, rows->used, sizeof *rows->values);
        rows->values[rows->used++] = number;
    }
}

void rows_add(struct rows *rows, const char *types, ...)
{
    va_list values;
    va_start(values, types);
    rows_vadd(rows, types, &values);
    va_end(values);
}

const char *rows_bytes(const struct rows *rows, size_t row, size_t column, size_t *size)
{
    int64_t number = rows->values[row * (rows->used / rows->count) + column];
    bool blob = rows->types[column] == 's';
    const char *bytes =
        number < 0 ? NULL : rows->texts.data + (blob ? number >> SIZE_BITS : number);
    *size = !bytes ? 0 : blob ? (size_t)(number & INT32_MAX) : strlen(bytes);
    return bytes;
}

void rows_free(struct rows *rows)
{
    free(rows->values);
    buffer_free(&rows->texts);
    *rows = (struct rows){0};
}

struct cursor {
    sqlite3_vtab_cursor base;
    const struct rows *rows;
    size_t at;
};

static int connect_table(sqlite3 *sqlite, void *context, int count, const char *const *arguments,
                         sqlite3_vtab **table, char **error)
{
    (void)context, (void)count, (void)arguments, (void)error;
    struct buffer sql = {0};
    buffer_text(&sql, "CREATE TABLE x (");
    for (int i = 0; i < COLUMNS; i++)
        buffer_format(&sql, "c%d, ", i);
    buffer_text(&sql, "source HIDDEN)");
    int result = sqlite3_declare_vtab(sqlite, sql.data);
    buffer_free(&sql);
    *table = result == SQLITE_OK ? memory_new(1, sizeof **table) : NULL;
    return result;
}

static int disconnect_table(sqlite3_vtab *table)
{
    free(table);
    return SQLITE_OK;
}

/* It claims to be small, so that the planner walks it and looks the other tables up. */
static int plan(sqlite3_vtab *table, sqlite3_index_info *info)
{
    (void)table;
    info->estimatedCost = 1;
    info->estimatedRows = 1;
    info->orderByConsumed =
        info->nOrderBy == 1 && info->aOrderBy->iColumn < 0 && !info->aOrderBy->desc;
    for (int i = 0; i < info->nConstraint; i++) {
        if (info->aConstraint[i].iColumn == COLUMNS && info->aConstraint[i].usable) {
            info->aConstraintUsage[i].argvIndex = 1;
            info->aConstraintUsage[i].omit = 1;
            return SQLITE_OK;
        }
    }
    return SQLITE_CONSTRAINT;
}

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **cursor)
{
    (void)table;
    *cursor = memory_new(1, sizeof(struct cursor));
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *cursor)
{
    free(cursor);
    return SQLITE_OK;
}

static int rewind_cursor(sqlite3_vtab_cursor *base, int number, const char *text, int count,
                         sqlite3_value **arguments)
{
    (void)number, (void)text, (void)count;
    struct cursor *cursor = (struct cursor *)base;
    cursor->rows = sqlite3_value_pointer(arguments[0], pointer_type);
    cursor->at = 0;
    return SQLITE_OK;
}

static int next(sqlite3_vtab_cursor *cursor)
{
    ((struct cursor *)cursor)->at++;
    return SQLITE_OK;
}

static int is_at_end(sqlite3_vtab_cursor *base)
{
    const struct cursor *cursor = (const struct cursor *)base;
    return !cursor->rows || cursor->at == cursor->rows->count;
}

static int read_column(sqlite3_vtab_cursor *base, sqlite3_context *result, int column)
{
    const struct cursor *cursor = (const struct cursor *)base;
    const struct rows *rows = cursor->rows;
    size_t width = rows->used / rows->count;
    if ((size_t)column >= width)
        return SQLITE_OK;
    char type = rows->types[column];
    size_t size = 0;
    const char *bytes =
        type == 's' || type == 't' ? rows_bytes(rows, cursor->at, (size_t)column, &size) : NULL;
    if (type == 's')
        sqlite3_result_blob(result, bytes, (int)size, SQLITE_STATIC);
    else if (type == 't')
        sqlite3_result_text(result, bytes, (int)size, SQLITE_STATIC);
    else
        sqlite3_result_int64(result, rows->values[cursor->at * width + (size_t)column]);
    return SQLITE_OK;
}

static int read_rowid(sqlite3_vtab_cursor *cursor, sqlite3_int64 *rowid)
{
    *rowid = (sqlite3_int64)((const struct cursor *)cursor)->at + 1;
    return SQLITE_OK;
}

int rows_install(sqlite3 *sqlite)
{
    static const sqlite3_module module = {
        .xConnect = connect_table,
        .xBestIndex = plan,
        .xDisconnect = disconnect_table,
        .xOpen = open_cursor,
        .xClose = close_cursor,
        .xFilter = rewind_cursor,
        .xNext = next,
        .xEof = is_at_end,
        .xColumn = read_column,
        .xRowid = read_rowid,
    };
    return sqlite3_create_module(sqlite, "batch", &module, NULL);
}

int rows_bind(sqlite3_stmt *query, int index, const struct rows *rows)
{
    return sqlite3_bind_pointer(query, index, (void *)rows, pointer_type, NULL);
}
