#include "eoio/target/sql_dates.h"

#include "eoio/base/memory.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

bool sql_dates_is_unclear(const struct sql_value *value)
{
    size_t at = 0;
    for (int part = 1; value->bytes; part++, at++) {
        size_t start = at;
        while (at < value->size && isdigit((unsigned char)value->bytes[at]))
            at++;
        size_t digits = at - start;
        if (part == 3)
            return digits == 2 || digits == 4;
        if (!digits || digits > 2 || at == value->size || !strchr("./-", value->bytes[at]))
            break;
    }
    return false;
}

/* MariaDB describes no parameter. So it is given a date that there cannot be, to hear what it says
 * of that. A table may refuse the row for any other reason. */
static bool try_out(struct odbc *odbc, const struct statement *statement,
                    const struct sql_value *values, size_t parameter, bool *taken,
                    struct error *err)
{
    if (!odbc_begin_trial(odbc, err))
        return false;
    struct sql_value *trial = memory_new(statement->count, sizeof *trial);
    memcpy(trial, values, statement->count * sizeof *trial);
    trial[parameter] = sql_value_of("99.99.99");
    struct sql_query *query = sql_query_new(odbc, statement, false);
    struct error refusal = {0};
    *taken = !sql_query_add(query, trial, &refusal) && strstr(refusal.text, "(MariaDB 1292)") &&
             strstr(refusal.text, "date") && strstr(refusal.text, trial[parameter].bytes);
    sql_query_free(query);
    free(trial);
    bool ok = odbc_undo_trial(odbc, err);
    /* A deadlock takes the whole transaction, and says more than the lost savepoint. */
    if (refusal.kind && (ok ? refusal.kind != ERROR_FAILED : err->kind != ERROR_REFUSED))
        ok = error_copy(err, &refusal);
    error_clear(&refusal);
    return ok;
}

bool sql_dates_is_taken(struct odbc *odbc, const struct statement *statement,
                        const struct sql_value *values, size_t parameter, bool *taken,
                        struct error *err)
{
    SQLSMALLINT type = SQL_VARCHAR;
    if (odbc->dialect->is_mariadb)
        return try_out(odbc, statement, values, parameter, taken, err);
    bool ok =
        odbc->dialect->binds_either || sql_query_type_of(odbc, statement, parameter, &type, err);
    *taken = type == SQL_TYPE_DATE || type == SQL_TYPE_TIMESTAMP || type == SQL_DATE ||
             type == SQL_TIMESTAMP;
    return ok;
}
