#include "eoio/target/engines.h"

#include "eoio/base/table.h"
#include "eoio/target/sql_query.h"
#include "eoio/target/sql_token.h"

#include <stdlib.h>
#include <string.h>

static const char writing[] = "INSERT REPLACE UPDATE DELETE CALL";
static const char between[] = "INTO FROM IGNORE LOW_PRIORITY HIGH_PRIORITY DELAYED QUICK";

#define OF_NAME(schema, name)                                                                      \
    " WHERE " schema " = COALESCE(NULLIF(?, ''), DATABASE()) AND " name " = ?"

static const char engine_sql[] =
    "SELECT t.engine FROM information_schema.tables t JOIN information_schema.engines e"
    " ON e.engine = t.engine AND e.transactions = 'NO'" OF_NAME("table_schema", "table_name");

/* A procedure keeps the mode under which it was created, whatever that of its caller. */
static const char lenient_sql[] =
    "SELECT 1 FROM information_schema.routines" OF_NAME("routine_schema", "routine_name") //
    " AND routine_type = 'PROCEDURE' AND sql_mode NOT LIKE '%STRICT%'";

/* All that runs when something of this name is written to, or called. A view stands for a write to
 * the first table that it names. */
static const char *const behind_sql[] = {
    "SELECT action_statement FROM information_schema.triggers" OF_NAME("event_object_schema",
                                                                       "event_object_table"),
    "SELECT routine_definition FROM information_schema.routines" OF_NAME("routine_schema",
                                                                         "routine_name"),
    "SELECT CONCAT('DELETE ', SUBSTR(view_definition, LOCATE(' from `', view_definition)))"
    " FROM information_schema.views" OF_NAME("table_schema", "table_name"),
};

struct search {
    struct odbc *odbc;
    struct texts texts; /* Of SQL. Those that are still to be read come last. */
    struct table seen;
};

static struct sql_token next_token(const struct search *search, const char *sql, size_t *offset)
{
    struct sql_token token;
    do {
        token = sql_token_at(sql, *offset, search->odbc->dialect->syntax);
        *offset += token.size;
    } while (token.kind == SQL_TOKEN_BLANK || token.kind == SQL_TOKEN_HINT);
    return token;
}

static char *name_of(const struct sql_token *token)
{
    size_t quote = token->kind == SQL_TOKEN_QUOTED;
    return text_slice(token->start + quote, token->size - 2 * quote);
}

static bool ask(struct odbc *odbc, const char *sql, const char *schema, const char *name,
                struct texts *results, struct error *err)
{
    return sql_query_once(odbc, sql, (struct sql_value[]){sql_value_of(schema), sql_value_of(name)},
                          2, results, err);
}

static bool examine(struct search *search, const char *schema, const char *name, struct error *err)
{
    char *whole = text_format("%s%s%s", schema, *schema ? "." : "", name);
    struct texts engines = {0};
    struct texts lenient = {0};
    bool known = table_get(&search->seen, whole);
    table_put(&search->seen, whole, search);
    bool ok = known || ask(search->odbc, engine_sql, schema, name, &engines, err);
    if (ok && engines.count)
        ok =
            error_set(err, ERROR_REFUSED,
                      "the table %s has the engine %s, which knows no transactions, so a file "
                      "might be loaded twice or in part. Have an administrator run: ALTER TABLE %s "
                      "ENGINE=InnoDB;",
                      whole, engines.items[0], whole);
    ok = ok && (known || ask(search->odbc, lenient_sql, schema, name, &lenient, err));
    if (ok && lenient.count)
        ok = error_set(err, ERROR_REFUSED,
                       "the procedure %s was created without a strict sql_mode, so it would cut "
                       "values to fit. Have an administrator create it anew, after: SET sql_mode = "
                       "'STRICT_ALL_TABLES';",
                       whole);
    for (size_t i = 0; ok && !known && i < sizeof behind_sql / sizeof *behind_sql; i++)
        ok = ask(search->odbc, behind_sql[i], schema, name, &search->texts, err);
    texts_free(&lenient);
    texts_free(&engines);
    free(whole);
    return ok;
}

static bool read_text(struct search *search, const char *sql, struct error *err)
{
    bool ok = true;
    size_t offset = 0;
    struct sql_token token = next_token(search, sql, &offset);
    while (ok && token.kind != SQL_TOKEN_END) {
        bool writes = sql_token_is(&token, writing);
        do
            token = next_token(search, sql, &offset);
        while (writes && sql_token_is(&token, between));
        if (!writes || (token.kind != SQL_TOKEN_WORD && token.kind != SQL_TOKEN_QUOTED))
            continue;
        char *first = name_of(&token);
        char *second = NULL;
        token = next_token(search, sql, &offset);
        if (sql_token_is(&token, ".")) {
            token = next_token(search, sql, &offset);
            second = name_of(&token);
        }
        ok = second ? examine(search, first, second, err) : examine(search, "", first, err);
        free(second);
        free(first);
    }
    return ok;
}

bool engines_check(struct odbc *odbc, const char *sql, struct error *err)
{
    struct search search = {.odbc = odbc};
    bool ok = true;
    if (odbc->dialect->is_mariadb)
        texts_add(&search.texts, sql);
    for (size_t i = 0; ok && i < search.texts.count; i++)
        ok = read_text(&search, search.texts.items[i], err);
    table_free(&search.seen, NULL);
    texts_free(&search.texts);
    return ok;
}
