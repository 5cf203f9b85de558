#include "support/testing.h"

#include "eoio/base/buffer.h"
#include "eoio/base/memory.h"
#include "eoio/core/classifier.h"
#include "eoio/target/connection_string.h"
#include "eoio/target/statements.h"

#include <string.h>

/* Each statement with the numbers of its parameters, and its repeatable part; or the error. */
static const char *parsed(const char *database, const char *text)
{
    struct texts columns = {(char *[]){"id=@id", "amount=sum"}, 2};
    struct statements statements = {0};
    struct error err = {0};
    struct buffer out = {0};
    if (!statements_parse(&statements, text, "load.sql", &columns, sql_dialect_named(database),
                          &err))
        buffer_text(&out, err.text);
    for (size_t s = 0; !err.kind && s < statements.count; s++) {
        const struct statement *it = &statements.items[s];
        buffer_format(&out, "%s%s", s ? "\n" : "", it->sql);
        for (size_t i = 0; i < it->count; i++)
            buffer_format(&out, " <%zu>", it->parameters[i]);
        if (it->values)
            buffer_format(&out, " repeats %.*s", (int)(it->values_end - it->values),
                          it->sql + it->values);
    }
    statements_free(&statements);
    error_clear(&err);
    return keep(buffer_take(&out));
}

static const char *verdict(const char *text)
{
    struct error err = {0};
    struct classifier *classifier = classifier_new(NULL, NULL, false, &err);
    struct judgement it =
        classifier_judge(classifier, &(struct failure){.error = {ERROR_FAILED, (char *)text}});
    const char *words = it.refusal                   ? "refusal"
                        : it.blameless               ? "misfit"
                        : it.dead                    ? "dead"
                        : strstr(it.rule, "away")    ? "outage"
                        : strstr(it.rule, "default") ? "default"
                                                     : "retry";
    assert_false(it.unknown);
    classifier_free(classifier);
    return words;
}

static void only_a_colon_outside_quotes_comments_and_casts_starts_a_parameter(void **state)
{
    (void)state;
    assert_string_equal(parsed("PostgreSQL", "SELECT :ID::int, ':a;', \":b\", a[1:n], :payload -- "
                                             ":c;\r\n;;SELECT/*:d/*;*/:e*/:seq;"),
                        "SELECT ?::int, ':a;', \":b\", a[1:n], ? <5> <0>\nSELECT ? <3>");
    assert_string_equal(
        parsed("PostgreSQL", "SELECT $$:a;$$, $x$ $$ :b $x$, a$b$c, E'\\':c', '\\', :key"),
        "SELECT $$:a;$$, $x$ $$ :b $x$, a$b$c, E'\\':c', '\\', ? <4>");
    assert_string_equal(
        parsed("MariaDB", "SELECT /*+ hint */ 'it\\'s :a', `:b`, 1--:id, @x:=:lane # :c"),
        "SELECT /*+ hint */ 'it\\'s :a', `:b`, 1--?, @x:=? <5> <2>");
    assert_string_equal(parsed("SQLite", "SELECT [a:b;], 'it''s :c', :file"),
                        "SELECT [a:b;], 'it''s :c', ? <1>");
}

static void a_mistake_is_named_with_its_line(void **state)
{
    (void)state;
    assert_string_equal(parsed("SQLite", "SELECT 1;\r\n\r\nSELECT :amuont"),
                        "load.sql:3: :amuont is no parameter; did you mean :amount?");
    assert_contains(parsed("SQLite", "SELECT 1;\nSELECT 'open\n"),
                    "load.sql:2: the quote that starts here");
    assert_contains(parsed("SQLite", "SELECT 1 /* open"), "the comment that starts here");
    assert_contains(parsed("PostgreSQL", "SELECT ?"), "without a name");
    assert_contains(parsed("PostgreSQL", "SELECT :id, $1"), "without a name");
    assert_string_equal(parsed("SQLite", " -- nothing\n;"), "load.sql holds no statement");
}

static void nothing_may_end_the_transaction(void **state)
{
    (void)state;
    assert_contains(parsed("PostgreSQL", "SELECT 1;\n/* done */ commit\n;"),
                    "load.sql:2: commit is not for these");
    assert_contains(parsed("SQLite", "BEGIN; SELECT 1"), "BEGIN is not for these");
    assert_contains(parsed("MariaDB", "SET autocommit = 1"), "SET is not for these");
    assert_contains(parsed("MariaDB", "TRUNCATE t"), "TRUNCATE cannot be part");
    assert_contains(parsed("MariaDB", "/*! COMMIT */"), "cannot be part");
    assert_contains(parsed("Oracle", "CREATE TABLE t (a INT)"), "CREATE cannot be part");
    assert_string_equal(parsed("PostgreSQL", "TRUNCATE t"), "TRUNCATE t");
}

static void values_are_repeated_only_where_that_changes_nothing(void **state)
{
    (void)state;
    static const char *const single[] = {
        "INSERT INTO t VALUES (:id, (SELECT max(n) FROM t))",
        "INSERT INTO t VALUES (:id, next_number())",
        "INSERT INTO t VALUES (:id), (:amount)",
        "INSERT INTO t VALUES (:id) RETURNING n",
        "INSERT INTO t VALUES (:id) ON CONFLICT (id) DO UPDATE SET n = :amount",
        "INSERT INTO t DEFAULT VALUES",
        "INSERT INTO t VALUES (:id",
        "INSERT INTO t SELECT :id",
        "UPDATE t SET n = :id"};
    for (size_t i = 0; i < COUNT_OF(single); i++)
        assert_lacks(parsed("PostgreSQL", single[i]), "repeats");
    assert_contains(parsed("PostgreSQL",
                           "insert into t(a, b) values(trim(:id), ')') on conflict (a) do nothing"),
                    "repeats (trim(?), ')')");
}

static void any_mix_of_quotes_and_comments_keeps_its_parameters(void **state)
{
    (void)state;
    static const char *const hiding[][2] = {
        {"'", "'"}, {"\"", "\""}, {"$q$", "$q$"}, {"--", "\n"}, {"/* ", " */"}};
    static const char *const hidden[] = {
        ":id", ";", "?", "$1", "::", " ", "\\", "$$", "--", "COMMIT"};
    uint64_t seed = 15;
    for (int round = 0; round < 500; round++) {
        struct buffer text = {0};
        struct buffer expected = {0};
        buffer_text(&text, "SELECT");
        for (int part = 0; part < 6; part++) {
            const char *const *ends = hiding[random_below(&seed, COUNT_OF(hiding))];
            buffer_format(&text, " %s", ends[0]);
            for (uint64_t n = random_below(&seed, 5); n; n--)
                buffer_text(&text, hidden[random_below(&seed, COUNT_OF(hidden))]);
            bool amount = random_below(&seed, 2);
            buffer_format(&text, "%s,:%s", ends[1], amount ? "amount" : "file");
            buffer_format(&expected, " <%d>", amount ? 6 : 1);
        }
        const char *result = parsed("PostgreSQL", keep(buffer_take(&text)));
        assert_string_equal(strstr(result, " <"), keep(buffer_take(&expected)));
    }
}

static void codes_give_the_verdict_whatever_the_words_quote(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"SQLSTATE 08006 (PostgreSQL): connection reset", "outage"},
        {"SQLSTATE 53100 (PostgreSQL): disk full", "outage"},
        {"row 1 (line 2): SQLSTATE 57014 (PostgreSQL): canceling statement", "outage"},
        {"SQLSTATE 25006 (PostgreSQL): read-only transaction", "outage"},
        {"SQLSTATE 40P01 (PostgreSQL): deadlock detected", "retry"},
        {"row 3 (line 4): SQLSTATE 22P02 (PostgreSQL): \"HTTP 401 SQLSTATE 28000 exit status 75",
         "dead"},
        {"SQLSTATE P0001 (PostgreSQL): authentication failed for the payer", "dead"},
        {"SQLSTATE 42P01 (PostgreSQL): no such relation", "misfit"},
        {"cannot connect: SQLSTATE 08001 (PostgreSQL): FATAL: password authentication failed",
         "refusal"},
        {"cannot connect: SQLSTATE 08001 (PostgreSQL): FATAL: the system is starting up", "outage"},
        {"SQLSTATE 42000 (MariaDB 1226): too many connections", "outage"},
        {"SQLSTATE 42000 (MariaDB 12260): other", "misfit"},
        {"SQLSTATE HY000 (MariaDB 1366): incorrect value", "dead"},
        {"SQLSTATE HY000 (SQLite 5): database is locked", "outage"},
        {"SQLSTATE HY000 (SQLite 19): constraint failed", "dead"},
        {"SQLSTATE HY000 (ODBC 19): HTTP 404", "default"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(format("%s: %s", cases[i][0], verdict(cases[i][0])),
                            format("%s: %s", cases[i][0], cases[i][1]));
}

static void a_connection_string_keeps_its_own_options(void **state)
{
    (void)state;
    assert_string_equal(
        keep(connection_string_complete("DSN={a;b=};timeout=1", "Timeout=5;b=2;", "p};w")),
        "DSN={a;b=};timeout=1;b=2;PWD={p}};w}");
    assert_string_equal(keep(connection_string_get("a=1; driver = {My Driver}", "Driver")),
                        "My Driver");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_colon_outside_quotes_comments_and_casts_starts_a_parameter),
        cmocka_unit_test(a_mistake_is_named_with_its_line),
        cmocka_unit_test(nothing_may_end_the_transaction),
        cmocka_unit_test(values_are_repeated_only_where_that_changes_nothing),
        cmocka_unit_test(any_mix_of_quotes_and_comments_keeps_its_parameters),
        cmocka_unit_test(codes_give_the_verdict_whatever_the_words_quote),
        cmocka_unit_test(a_connection_string_keeps_its_own_options),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
