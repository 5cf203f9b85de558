#include "eoio/base/memory.h"
#include "eoio/target/database.h"
#include "support/job_text.h"

#define ENDS "[staging]\nurl = in\nready = rename\n[target]\nurl = out\n"
/* Lines 8 to 10, after LOCAL_JOB. */
#define DATABASE "[target.db]\nodbc = DSN=shop\nsql = load.sql\n"

static const char *with_state(const char *lines)
{
    return format("[job]\nname = J\n%s\n" ENDS, lines);
}

static void a_url_as_state_is_no_folder(void **state)
{
    (void)state;
    const struct settings *job = job_of(with_state(
        "state = Postgres://eoio@a.example:5433,b.example/jobs?sslmode=require\npassword_env = "
        "PW"));
    assert_string_equal(job->state,
                        "postgresql://eoio@a.example:5433,b.example/jobs?sslmode=require");
    assert_string_equal(job->state_password.env, "PW");
    assert_lacks(settings_local_folder(job), "postgres");
    assert_lacks(settings_local_folder(job), job_folder());
    job = job_of(LOCAL_JOB);
    assert_string_equal(settings_local_folder(job), job->state);
}

static void hosts_may_reach_one_database_in_their_own_ways(void **state)
{
    (void)state;
    const struct settings *job = job_of(with_state("state = postgresql://a.example/jobs"));
    struct digest fingerprint = job->fingerprint;
    const char *folder = format("%s", settings_local_folder(job));
    job = job_of(with_state("state = postgresql://b.example/jobs\npassword_file = pw"));
    assert_string_equal(job->fingerprint.hex, fingerprint.hex);
    assert_string_equal(settings_local_folder(job), folder);
    job = job_of(with_state("state = postgresql://a.example/jobs\nmax_entries = 9"));
    assert_string_not_equal(job->fingerprint.hex, fingerprint.hex);
}

static void a_wrong_state_is_refused_without_showing_it(void **state)
{
    (void)state;
    static const struct mistake mistakes[] = {
        {"state = postgresql://u:s3cret@db.example/jobs", "state: the URL holds a password"},
        {"state = postgresql://u:s3cret/x?y@db.example/jobs", "state: the URL holds a password"},
        {"state = postgresql://db.example/jobs?Password=s3cret", "state: the URL holds a password"},
        {"state = postgresql://db.example/?sslpassword=s3cret", "state: the URL holds a password"},
        {"state = host=db.example password=s3cret", "state: expected a folder's path, or a URL"},
        {"state = mysql://u:s3cret@db.example/jobs", "state: expected a folder's path"},
        {"state = postgresql:/db.example/jobs", "state: expected a folder's path"},
        {"state = \"postgresql://db.example/jobs\"", "state: expected a folder's path"},
        {"password_env = PW", "password_env: has no meaning unless state is"},
    };
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        const char *said = job_refusal(with_state(mistakes[i].lines));
        assert_contains(said, format("j.ini:3: [job] %s", mistakes[i].message));
        assert_lacks(said, "s3cret");
    }
}

static void a_database_target_is_read_with_its_defaults(void **state)
{
    (void)state;
    const struct settings *job = job_of(
        job_with("[target.db]\nODBC = Driver={A; B}; Server = db.example ;UID=eoio;Database=shop;\n"
                 "sql = load.sql\npassword_env = PW\n"));
    const struct target_settings *target = &job->next->target;
    const struct database_settings *database = target->database;
    assert_int_equal(target->kind, TARGET_DATABASE);
    assert_string_equal(target->label, "odbc:Driver={A; B};Server=db.example;Database=shop");
    assert_string_equal(database->odbc, "Driver={A; B};Server=db.example;UID=eoio;Database=shop");
    assert_string_equal(database->sql, format("%s/load.sql", job_folder()));
    assert_string_equal(database->table, "eoio_deliveries");
    assert_string_equal(database->owner, "J/db");
    assert_int_equal(target->parallel, 4);
    assert_null(database->rows);
    assert_ptr_equal(job->secrets.items[job->secrets.count - 1], &database->password);
}

static void rows_are_csv_or_an_xpath(void **state)
{
    (void)state;
    const struct row_settings *rows =
        job_of(job_with(DATABASE "rows = CSV\nColumn.No = Order \\#\nseparator = Tab\n"
                                 "encoding = Windows-1252\nallow_empty = yes\n"))
            ->next->target.database->rows;
    assert_null(rows->path);
    assert_string_equal(rows->columns.items[0], "no=Order #");
    assert_int_equal(rows->separator, '\t');
    assert_true(rows->allow_empty);
    rows = job_of(job_with(DATABASE "rows = //a:b\ncolumn.no = concat(c:d, '#')\nnamespace.c = C\n"
                                    "[content]\nnamespace.a = A\n"))
               ->next->target.database->rows;
    assert_string_equal(rows->path, "//a:b");
    assert_int_equal(rows->namespaces.count, 2);
}

static void a_wrong_database_setting_is_refused_with_its_line(void **state)
{
    (void)state;
    static const struct mistake mistakes[] = {
        {"sql = a.sql", ":8: [target] sql: has no meaning for a local folder"},
        {"odbc = DSN=a", ":8: [target] odbc: cannot go with url"},
        {"[target.db]\nodbc = DSN=a", ":8: [target.db] sql: is missing"},
        {"[target.db]\nodbc = shop", ":9: [target.db] odbc: expected NAME=VALUE"},
        {"[target.db]\nodbc = DSN=a # test", ":9: [target.db] odbc: a comment needs"},
        {"[target.db]\nodbc = Driver={a", ":9: [target.db] odbc: a { is not closed"},
        {"[target.db]\nodbc = Server=a", ":9: [target.db] odbc: needs Driver="},
        {"[target.db]\nodbc = DSN=a; Pwd =s3cret", ":9: [target.db] odbc: holds a password"},
        {DATABASE "idempotent = yes", ":11: [target.db] idempotent: has no meaning for a database"},
        {DATABASE "table = a b", ":11: [target.db] table: \"a b\" is not a name"},
        {DATABASE "table = a.", ":11: [target.db] table: \"a.\" is not a name"},
        {DATABASE "column.a = b", ":11: [target.db] column.a: needs rows"},
        {DATABASE "rows = csv", ":11: [target.db] rows: needs a column.NAME"},
        {DATABASE "rows = //a[\ncolumn.a = b", ":11: [target.db] rows: it is not a valid XPath"},
        {DATABASE "rows = count(a)\ncolumn.a = b", ":11: [target.db] rows: expected csv, or"},
        {DATABASE "rows = //a\ncolumn.a = b\ncolumn.c = x:d",
         ":13: [target.db] column.c: it is not"},
        {DATABASE "rows = //a\ncolumn.a = b # why", ":12: [target.db] column.a: a comment needs"},
        {DATABASE "rows = //a\nseparator = tab", ":12: [target.db] separator: has no meaning"},
        {DATABASE "rows = csv\ncolumn.Key = b", ":12: [target.db] column.key: eoio gives :key"},
        {DATABASE "rows = csv\ncolumn.a-b = b", ":12: [target.db] column.a-b: a parameter's name"},
        {DATABASE "rows = csv\nencoding = ansi", ":12: [target.db] encoding: \"ansi\" is unknown"},
        {DATABASE "rows = csv\ncolumn.a = b\npack = gzip", ":13: [target.db] pack: cannot go with"},
    };
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        const char *said = job_refusal(job_with(mistakes[i].lines));
        assert_contains(said, mistakes[i].message);
        assert_lacks(said, "s3cret");
    }
    assert_contains(job_verdict(job_with(DATABASE)), ":10: [target.db] sql: cannot read");
}

static void publish_may_be_a_chain(void **state)
{
    (void)state;
    const struct settings *job = job_of(job_with("publish = Chain"));
    assert_true(job->target.chain && !job->target.direct);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_url_as_state_is_no_folder),
        cmocka_unit_test(hosts_may_reach_one_database_in_their_own_ways),
        cmocka_unit_test(a_wrong_state_is_refused_without_showing_it),
        cmocka_unit_test(a_database_target_is_read_with_its_defaults),
        cmocka_unit_test(rows_are_csv_or_an_xpath),
        cmocka_unit_test(a_wrong_database_setting_is_refused_with_its_line),
        cmocka_unit_test(publish_may_be_a_chain),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
