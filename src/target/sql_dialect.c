#include "eoio/target/sql_dialect.h"

#include "eoio/base/buffer.h"
#include "eoio/base/memory.h"
#include "eoio/base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* For one transaction, so that it holds behind a pooler, and only in place of the value given. */
#define POSTGRESQL_SET(name, unset, value)                                                         \
    "set_config('" name "', coalesce(nullif(current_setting('" name "'), '" unset "'), '" value    \
    "'), true)"

const struct sql_dialect sql_dialects[] = {
    {
        .name = "PostgreSQL",
        .clues = "postgres|psqlodbc",
        .syntax = SYNTAX_POSTGRESQL,
        /* Debian has the driver log each value to /tmp. And it would set a savepoint for each
         * statement. */
        .options = "CommLog=0;Debug=0;Protocol=7.4-1;LFConversion=0",
        .session = "SET client_encoding = 'UTF8'",
        .begin = "SELECT " POSTGRESQL_SET("synchronous_commit", "off", "on") ", " //
        POSTGRESQL_SET("statement_timeout", "0", "{ms}") ", "                     //
        POSTGRESQL_SET("idle_in_transaction_session_timeout", "0", "{idle_ms}"),
        .most_parameters = 16384,
        .undoes_tables = true,
        .binds_plainly = true,
        .has_limit = true,
        .explains = true,
        .big_integer = "BIGINT",
        .unless_there = " ON CONFLICT DO NOTHING",
    },
    {
        .name = "MariaDB",
        .clues = "mariadb|mysql|maodbc|myodbc",
        .syntax = SYNTAX_MARIADB | SYNTAX_BACKTICKS,
        .options = "Charset=utf8mb4",
        /* Unless it is strict, it cuts a value to fit its column. */
        .session = "SET SESSION sql_mode = CONCAT_WS(',', NULLIF(@@sql_mode, ''), "
                   "'STRICT_ALL_TABLES'), innodb_lock_wait_timeout = {s}, lock_wait_timeout = {s},"
                   " wait_timeout = {idle_s}"
                   " /*M! , max_error_count = 65535, max_statement_time = {ms} / 1000 */",
        .most_parameters = 4096,
        .is_mariadb = true,
        .binds_either = true,
        .binds_plainly = true,
        .has_limit = true,
        .big_integer = "BIGINT",
        .table_options = " ENGINE=InnoDB",
    },
    {
        .name = "SQLite",
        .clues = "sqlite",
        .syntax = SYNTAX_BACKTICKS | SYNTAX_BRACKETS,
        /* The driver always sets a journal mode. One that SQLite does not know changes nothing. */
        .options = "SyncPragma=EXTRA;JournalMode=AS_IT_IS;Timeout={ms}",
        .check_options = "NoCreat=1",
        /* Without Database=, the driver names a file after the whole connection string. */
        .file = "SELECT CASE WHEN file LIKE '%;JournalMode=%' THEN '' ELSE file END"
                " FROM pragma_database_list WHERE name = 'main'",
        .most_parameters = 999,
        .has_one_writer = true,
        .undoes_tables = true,
        .binds_either = true,
        .binds_plainly = true,
        .has_limit = true,
        .explains = true,
        .big_integer = "BIGINT",
    },
    {
        .name = "SQL Server",
        .clues = "sql server|msodbcsql|tds",
        .syntax = SYNTAX_BRACKETS,
        .session = "SET XACT_ABORT ON; SET ANSI_WARNINGS ON; SET LOCK_TIMEOUT {ms}",
        .most_parameters = 1000,
        .big_integer = "BIGINT",
    },
    {.name = "Oracle", .clues = "oracle|sqora", .big_integer = "NUMBER(19)"},
    {.name = "HANA", .clues = "hana|hdb", .big_integer = "BIGINT"},
    {.name = "ODBC", .clues = "", .big_integer = "DECIMAL(19)"},
};

const size_t sql_dialect_count = COUNT_OF(sql_dialects);

static bool has_clue(const char *name, const char *clues)
{
    char *words = text_copy(clues);
    bool has = false;
    for (char *rest = words; rest && !has;)
        has = strcasestr(name, strsep(&rest, "|"));
    free(words);
    return has;
}

const struct sql_dialect *sql_dialect_named(const char *name)
{
    const struct sql_dialect *dialect = sql_dialects;
    while (!has_clue(name, dialect->clues))
        dialect++;
    return dialect;
}

char *sql_dialect_limit(const char *text, int64_t timeout)
{
    int64_t limit = MIN(timeout, INT32_MAX / 2);
    const struct {
        const char *name;
        int64_t value;
    } limits[] = {{"{ms}", limit - limit / 10},
                  {"{s}", limit / 1000 + 1},
                  {"{idle_ms}", 2 * limit},
                  {"{idle_s}", 2 * limit / 1000 + 1}};
    struct buffer out = {0};
    while (text && *text) {
        size_t i = 0;
        while (i < COUNT_OF(limits) && !text_starts(text, limits[i].name))
            i++;
        if (i < COUNT_OF(limits))
            buffer_format(&out, "%" PRId64, limits[i].value);
        else
            buffer_add(&out, text, 1);
        text += i < COUNT_OF(limits) ? strlen(limits[i].name) : 1;
    }
    return buffer_take(&out);
}
