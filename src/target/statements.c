#include "eoio/target/statements.h"

#include "eoio/base/buffer.h"
#include "eoio/base/memory.h"
#include "eoio/base/nearest.h"
#include "eoio/target/sql_token.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char *const facts[PARAMETER_COLUMN] = {
    [PARAMETER_PAYLOAD] = "payload", [PARAMETER_FILE] = "file", [PARAMETER_LANE] = "lane",
    [PARAMETER_SEQ] = "seq",         [PARAMETER_KEY] = "key",
};

static const char steering[] = "BEGIN START COMMIT END ROLLBACK ABORT PREPARE XA";
static const char outside[] = "VACUUM PRAGMA ATTACH DETACH USE COPY DISCARD";
/* All that is safe where CREATE and its like commit. */
static const char on_rows[] =
    "INSERT UPDATE DELETE MERGE REPLACE UPSERT SELECT WITH VALUES CALL EXEC EXECUTE DO SET IF ( {";
/* None of these can see the rows before its own, so it makes no difference when those go in. */
static const char blind[] =
    "ABS CAST CHAR COALESCE CONCAT CONVERT CONVERT_FROM DATE DATETIME DECIMAL DECODE IFNULL LEFT "
    "LENGTH LOWER LPAD LTRIM MD5 NEXTVAL NOW NULLIF NUMERIC REPLACE RIGHT ROUND RTRIM STR_TO_DATE "
    "SUBSTR SUBSTRING TIMESTAMP TO_DATE TO_NUMBER TO_TIMESTAMP TRIM UPPER VARCHAR "
    "AND CONFLICT ELSE IN OR THEN VALUES WHEN";

/* A token that counts, and where it lies in the statement's text. */
struct piece {
    struct sql_token token;
    size_t offset;
};

struct parser {
    const struct sql_dialect *dialect;
    struct texts names; /* Of the parameters. */
    size_t line;
    struct statement statement;
    struct buffer sql;
    struct piece *pieces;
    size_t count;
};

static bool add_parameter(struct parser *parser, const struct sql_token *token, struct error *err)
{
    struct statement *statement = &parser->statement;
    char *name = text_slice(token->start + 1, token->size - 1);
    struct nearest nearest = {.typed = name};
    size_t number = 0;
    while (number < parser->names.count && strcasecmp(name, parser->names.items[number]) != 0)
        nearest_offer(&nearest, parser->names.items[number++]);
    bool known = number < parser->names.count;
    if (known) {
        statement->parameters = memory_grow(statement->parameters, statement->count, sizeof number);
        statement->parameters[statement->count++] = number;
    } else if (nearest_suggestion(&nearest)) {
        error_set(err, ERROR_USAGE, ":%s is no parameter; did you mean :%s?", name, nearest.word);
    } else {
        error_set(err, ERROR_USAGE,
                  ":%s is no parameter. There are :payload, :file, :lane, :seq and :key, and under "
                  "rows a :NAME for each column.NAME",
                  name);
    }
    free(name);
    return known;
}

static bool is_positional(const struct sql_token *token)
{
    return sql_token_is(token, "?") ||
           (token->size > 1 && *token->start == '$' && strchr("123456789", token->start[1]));
}

static bool add_token(struct parser *parser, const struct sql_token *token, struct error *err)
{
    if (token->kind == SQL_TOKEN_UNCLOSED)
        return error_set(err, ERROR_USAGE, "the %s that starts here is never closed",
                         *token->start == '/' ? "comment" : "quote");
    if (is_positional(token))
        return error_set(err, ERROR_USAGE,
                         "%.*s would be a parameter without a name. Write :NAME, or in place of an "
                         "operator its function",
                         (int)token->size, token->start);
    if (token->kind == SQL_TOKEN_BLANK) {
        if (parser->sql.size && parser->sql.data[parser->sql.size - 1] != ' ')
            buffer_text(&parser->sql, " ");
        return true;
    }
    if (!parser->count)
        parser->statement.line = parser->line;
    parser->pieces = memory_grow(parser->pieces, parser->count, sizeof *parser->pieces);
    parser->pieces[parser->count++] = (struct piece){*token, parser->sql.size};
    bool parameter = token->kind == SQL_TOKEN_PARAMETER;
    buffer_add(&parser->sql, parameter ? "?" : token->start, parameter ? 1 : token->size);
    return !parameter || add_parameter(parser, token, err);
}

/* The number of the first piece, from `from` on, that is one of `words`; else their count. */
static size_t find(const struct parser *parser, size_t from, const char *words)
{
    while (from < parser->count && !sql_token_is(&parser->pieces[from].token, words))
        from++;
    return from;
}

static bool has(const struct parser *parser, const char *words)
{
    return find(parser, 0, words) < parser->count;
}

static bool keeps_transaction(const struct parser *parser, struct error *err)
{
    const struct sql_token *verb = &parser->pieces->token;
    int size = (int)verb->size;
    bool undone = parser->dialect->undoes_tables;
    bool sets =
        sql_token_is(verb, "SET") && has(parser, "AUTOCOMMIT IMPLICIT_TRANSACTIONS TRANSACTION");
    /* SQL Server parts statements without a semicolon. */
    if (sets || sql_token_is(verb, steering) ||
        (sql_token_is(verb, "IF") && has(parser, "COMMIT ROLLBACK")))
        return error_set(err, ERROR_USAGE,
                         "%.*s is not for these statements: eoio begins and commits the "
                         "transaction itself. Take it out, or move a block into a procedure",
                         size, verb->start);
    if (sql_token_is(verb, outside) || (!undone && !sql_token_is(verb, on_rows)))
        return error_set(err, ERROR_USAGE,
                         "%.*s cannot be part of the transaction that holds a file's rows and its "
                         "key, so the file might be loaded twice or in part. Take it out",
                         size, verb->start);
    return true;
}

/* The number of the piece that closes the bracket at `opening`; else their count. */
static size_t closing_of(const struct parser *parser, size_t opening)
{
    size_t at = opening;
    for (size_t depth = 0; at < parser->count; at++) {
        depth += sql_token_is(&parser->pieces[at].token, "(");
        if (sql_token_is(&parser->pieces[at].token, ")") && !--depth)
            break;
    }
    return at;
}

static void find_values(struct parser *parser)
{
    const struct piece *pieces = parser->pieces;
    size_t opening = find(parser, 0, "VALUES") + 1;
    if (!sql_token_is(&pieces->token, "INSERT REPLACE") ||
        has(parser, "SELECT RETURNING OUTPUT @") || opening >= parser->count ||
        !sql_token_is(&pieces[opening].token, "("))
        return;
    size_t closing = closing_of(parser, opening);
    if (closing == parser->count ||
        (closing + 1 < parser->count && !sql_token_is(&pieces[closing + 1].token, "ON")))
        return;
    for (size_t i = 1; i < parser->count; i++) {
        const struct sql_token *before = &pieces[i - 1].token;
        bool named = before->kind == SQL_TOKEN_WORD || before->kind == SQL_TOKEN_QUOTED;
        if (pieces[i].token.kind == SQL_TOKEN_PARAMETER && (i < opening || i > closing))
            return;
        if (i > opening && named && sql_token_is(&pieces[i].token, "(") &&
            !sql_token_is(before, blind))
            return;
    }
    parser->statement.values = pieces[opening].offset;
    parser->statement.values_end = pieces[closing].offset + 1;
}

static bool end_statement(struct parser *parser, struct statements *statements, struct error *err)
{
    struct statement *statement = &parser->statement;
    if (!parser->count)
        return true;
    if (!keeps_transaction(parser, err)) {
        parser->line = statement->line;
        return false;
    }
    find_values(parser);
    statement->calls = has(parser, "CALL EXEC EXECUTE");
    statement->lenient =
        parser->dialect->is_mariadb &&
        (has(parser, "IGNORE") || !sql_token_is(&parser->pieces->token, "INSERT REPLACE UPDATE"));
    statement->creates = sql_token_is(&parser->pieces->token, "CREATE ALTER");
    const struct piece *last = &parser->pieces[parser->count - 1];
    buffer_cut(&parser->sql,
               last->offset + (last->token.kind == SQL_TOKEN_PARAMETER ? 1 : last->token.size));
    statement->sql = buffer_take(&parser->sql);
    statements->items = memory_grow(statements->items, statements->count, sizeof *statement);
    statements->items[statements->count++] = *statement;
    *statement = (struct statement){0};
    free(parser->pieces);
    parser->pieces = NULL;
    parser->count = 0;
    return true;
}

static bool parse(struct parser *parser, struct statements *statements, const char *text,
                  struct error *err)
{
    for (size_t offset = 0;;) {
        struct sql_token token = sql_token_at(text, offset, parser->dialect->syntax);
        if (token.kind == SQL_TOKEN_END)
            return end_statement(parser, statements, err);
        if (sql_token_is(&token, ";") ? !end_statement(parser, statements, err)
                                      : !add_token(parser, &token, err))
            return false;
        for (size_t end = offset + token.size; offset < end; offset++)
            parser->line +=
                text[offset] == '\n' || (text[offset] == '\r' && text[offset + 1] != '\n');
    }
}

bool statements_parse(struct statements *statements, const char *text, const char *path,
                      const struct texts *columns, const struct sql_dialect *dialect,
                      struct error *err)
{
    struct parser parser = {dialect, .line = 1};
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        texts_add(&parser.names, facts[i]);
    for (size_t i = 0; i < columns->count; i++) {
        char *name = text_slice(columns->items[i], strcspn(columns->items[i], "="));
        texts_add(&parser.names, name);
        free(name);
    }
    bool ok = parse(&parser, statements, text, err) || error_wrap(err, "%s:%zu", path, parser.line);
    free(parser.statement.parameters);
    free(parser.pieces);
    buffer_free(&parser.sql);
    texts_free(&parser.names);
    return ok && (statements->count || error_set(err, ERROR_USAGE, "%s holds no statement", path));
}

bool statements_use(const struct statements *statements, size_t parameter)
{
    for (size_t s = 0; s < statements->count; s++)
        for (size_t i = 0; i < statements->items[s].count; i++)
            if (statements->items[s].parameters[i] == parameter)
                return true;
    return false;
}

void statements_free(struct statements *statements)
{
    for (size_t i = 0; i < statements->count; i++) {
        free(statements->items[i].sql);
        free(statements->items[i].parameters);
    }
    free(statements->items);
    *statements = (struct statements){0};
}
