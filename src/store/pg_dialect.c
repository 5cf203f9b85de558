#include "eoio/store/pg_dialect.h"

#include "eoio/base/memory.h"
#include "eoio/core/regex.h"
#include "eoio/store/tables.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Text up to the bracket that closes. */
#define INNER "(?&inner)"
#define WITH_INNER "(?(DEFINE)(?<inner>(?:[^()]++|\\(" INNER "\\))*+))"
/* OFFSET keeps a subquery from being merged into a join, whose order would be the planner's. */
#define FIND(table, condition)                                                                     \
    "LATERAL (SELECT ctid AS found FROM all_" table                                                \
    " WHERE job = this_job() AND job <> 0 AND " condition " OFFSET 0) f"

/* In this order, each for as long as it matches. */
static const struct {
    const char *pattern;
    const char *replacement;
} rules[] = {
    {"  +", " "},
    {" NOT INDEXED", ""},
    {"\\b([a-z_]+)(?:(?: AS)? ([a-z]))? INDEXED BY (\\w+)", "$3 AS ${2:-$1}"},
    {"CROSS JOIN (\\w+(?: [a-z])?) ON \\(([\\w.]+) IN \\((SELECT" INNER ")\\)\\)" WITH_INNER,
     "CROSS JOIN LATERAL ($3) wanted (it) CROSS JOIN $1 ON ($2 = it)"},
    {"(?:CROSS |(LEFT ))JOIN ([a-z_]+)(?:(?: AS)? ([a-z_]+))? ON \\((" INNER ")\\)" WITH_INNER,
     "$1JOIN LATERAL (SELECT * FROM $2 ${3:-$2} WHERE $4 OFFSET 0) ${3:-$2} ON true"},
    {"EXISTS \\((SELECT" INNER ")\\)" WITH_INNER, "EXISTS($1 OFFSET 0)"},
    {"^DELETE FROM (\\w+) WHERE \\(?([a-z_, ]+)\\)? IN \\((SELECT" INNER ")\\)" WITH_INNER,
     "DELETE FROM all_$1 WHERE ctid = ANY (ARRAY(SELECT found FROM ($3) wanted, " FIND(
         "$1", "ROW($2) = ROW(wanted.*)") "))"},
    {"^UPDATE (\\w+) (SET .* FROM unnest.*rowid\\)) WHERE (.*?)( RETURNING .*)?$",
     "UPDATE all_$1 $2, " FIND("$1", "$3") " WHERE all_$1.ctid = found$4"},
    {"ON CONFLICT \\(([^)]*)\\)", "ON CONFLICT(job, $1) WHERE job <> 0"},
    {"(?<!\")\\buser\\b", "\"user\""},
};

/* Replaces each match in *text, and returns whether there was one. */
static bool substitute(char **text, const char *pattern, const char *replacement)
{
    struct error error = {0};
    pcre2_code *code = memory_must(regex_compile(pattern, 0, PCRE2_NEWLINE_LF, &error));
    char *result = NULL;
    int count = PCRE2_ERROR_NOMEMORY;
    for (PCRE2_SIZE size = 2 * strlen(*text) + 512; count == PCRE2_ERROR_NOMEMORY;) {
        result = memory_must(realloc(result, size));
        count =
            pcre2_substitute(code, (PCRE2_SPTR)*text, PCRE2_ZERO_TERMINATED, 0,
                             PCRE2_SUBSTITUTE_GLOBAL | PCRE2_SUBSTITUTE_EXTENDED |
                                 PCRE2_SUBSTITUTE_UNSET_EMPTY | PCRE2_SUBSTITUTE_OVERFLOW_LENGTH,
                             NULL, NULL, (PCRE2_SPTR)replacement, PCRE2_ZERO_TERMINATED,
                             (PCRE2_UCHAR *)result, &size);
    }
    pcre2_code_free(code);
    free(count > 0 ? *text : result);
    if (count > 0)
        *text = result;
    return count > 0;
}

size_t pg_dialect_width(const struct parameter *parameter)
{
    return parameter->type == 'r' ? strlen(((const struct rows *)parameter->bytes)->types) : 1;
}

/* `rest` is what follows the batch's parameter. Returns what follows its alias. */
static const char *add_batch(struct buffer *out, size_t first, size_t width, const char *rest)
{
    bool named = rest[1] == ' ' && islower(rest[2]) && !isalnum(rest[3]);
    buffer_cut(out, out->size - strlen("batch("));
    for (size_t i = 0; i < width; i++)
        buffer_format(out, "%s$%zu", i ? ", " : "unnest(", first + i);
    buffer_format(out, ") WITH ORDINALITY AS %.*s (", named ? 1 : 5, named ? rest + 2 : "batch");
    for (size_t i = 0; i < width; i++)
        buffer_format(out, "c%zu, ", i);
    buffer_text(out, "rowid)");
    return rest + (named ? 3 : 1);
}

static char *number_parameters(const char *sql, const struct parameter *parameters, size_t count)
{
    struct buffer out = {0};
    size_t highest = 0;
    for (const char *mark; (mark = strchr(sql, '?'));) {
        buffer_add(&out, sql, (size_t)(mark - sql));
        char *rest = (char *)mark + 1;
        size_t nth = isdigit(*rest) ? strtoul(rest, &rest, 10) : highest + 1;
        highest = nth > highest ? nth : highest;
        size_t first = 1;
        for (size_t i = 1; i < nth && i <= count; i++)
            first += pg_dialect_width(&parameters[i - 1]);
        sql = rest;
        if (nth <= count && parameters[nth - 1].type == 'r')
            sql = add_batch(&out, first, pg_dialect_width(&parameters[nth - 1]), rest);
        else
            buffer_format(&out, "$%zu", first);
    }
    buffer_text(&out, sql);
    return buffer_take(&out);
}

static void restate_replace(char **sql)
{
    static const char verb[] = "REPLACE INTO ";
    if (!text_starts(*sql, verb))
        return;
    const char *name = *sql + strlen(verb);
    char *word = text_slice(name, strcspn(name, " "));
    const struct table_shape *table = memory_must((void *)tables_find(word));
    char *values = text_copy(table->columns);
    substitute(&values, "\\w+", "excluded.$0");
    char *upsert = text_format(
        "INSERT INTO %s SELECT DISTINCT ON (%s) %s"
        " FROM (SELECT *, row_number() OVER () FROM (%s) s) r (%s, nth) ORDER BY %s, nth DESC"
        " ON CONFLICT (%s) DO UPDATE SET (%s) = (%s)",
        word, table->key, table->columns, name + strcspn(name, "SV"), table->columns, table->key,
        table->key, table->columns, values);
    free(values);
    free(word);
    free(*sql);
    *sql = upsert;
}

char *pg_dialect(const char *sql, const struct parameter *parameters, size_t count, bool of_job)
{
    char *text = number_parameters(sql, parameters, count);
    if (!of_job)
        return text;
    restate_replace(&text);
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        while (substitute(&text, rules[i].pattern, rules[i].replacement))
            continue;
    return text;
}
