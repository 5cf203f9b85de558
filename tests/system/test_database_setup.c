#include "support/shop.h"

#include <string.h>

/* Returns what the run said, and lets the next one try again. */
static const char *run_is_stopped(const struct shop *shop)
{
    const char *said = story_run(&shop->story, 1).err;
    assert_contains(assert_exit(eoio("status", shop->story.job), 1).out, "delivery is stopped");
    assert_exit(eoio("retry", shop->story.job), 0);
    return said;
}

static void a_missing_driver_or_source_stops_delivery(void **state)
{
    (void)state;
    static const char *const strings[] = {"Driver=No Such Driver", "DSN=no-such-source"};
    struct shop shop = shop_new(SHOP_SQLITE, SHOP_INSERT, SHOP_CSV);
    shop_stage(&shop, "a", 1, 1);
    for (size_t i = 0; i < sizeof strings / sizeof *strings; i++) {
        shop.odbc = strings[i];
        shop_rewrite(&shop, SHOP_INSERT, SHOP_CSV);
        assert_contains(run_is_stopped(&shop), "is not installed");
    }
    assert_string_equal(story_letters(&shop.story, "file"), "");
}

static void nothing_is_loaded_into_a_database_without_a_file(void **state)
{
    (void)state;
    static const char *const strings[] = {"Driver=SQLite3;Databse=shop.db",
                                          "Driver=SQLite3;Database=:memory:"};
    struct shop shop = shop_new(SHOP_SQLITE, "", "");
    shop_stage(&shop, "a", 1, 1);
    for (size_t i = 0; i < sizeof strings / sizeof *strings; i++) {
        shop.odbc = strings[i];
        shop_rewrite(&shop, "CREATE TABLE IF NOT EXISTS t (a); INSERT INTO t VALUES (:payload)",
                     "");
        assert_contains(run_is_stopped(&shop), "Add Database=FILE");
    }
}

static void a_procedure_that_would_cut_values_is_not_called(void **state)
{
    (void)state;
    struct shop shop = shop_new(SHOP_MARIADB, "CALL book(:id)", SHOP_CSV);
    shop_sql(&shop, format("CREATE DEFINER = %s PROCEDURE book(what TEXT)"
                           " INSERT INTO payments (id) VALUES (what)",
                           shop.name));
    shop_stage(&shop, "a", 1, 1);
    assert_contains(run_is_stopped(&shop), "the procedure book was created without a strict");
}

static void a_procedure_gets_no_payload_whose_type_is_unknown(void **state)
{
    (void)state;
    struct shop shop = shop_new(SHOP_POSTGRESQL, "CALL book(:payload)", "");
    shop_sql(&shop, "CREATE PROCEDURE book(body bytea) LANGUAGE sql"
                    " AS 'INSERT INTO payments (id) VALUES (length(body))'");
    put_file(shop.story.staging, "a_1.xml", "\\x41");
    story_run(&shop.story, 0);
    shop.odbc = format("%s;UseServerSidePrepare=0", shop.odbc);
    shop_rewrite(&shop, "CALL book(:payload)", "");
    put_file(shop.story.staging, "a_2.xml", "\\x42");
    assert_contains(run_is_stopped(&shop), "Leave that setting out");
    assert_string_equal(shop_ids(&shop), "4");
}

static void what_mariadb_could_not_undo_is_not_begun(void **state)
{
    (void)state;
    struct shop shop = shop_new(SHOP_MARIADB, "CALL book(:id)", SHOP_CSV);
    shop_sql(&shop, format("SET sql_mode = 'STRICT_ALL_TABLES'//"
                           "CREATE TABLE trail (id TEXT) ENGINE=MyISAM//"
                           "CREATE TRIGGER follow AFTER INSERT ON payments FOR EACH ROW INSERT "
                           "INTO `trail` VALUES (NEW.id)//"
                           "CREATE DEFINER = %s PROCEDURE book(what TEXT) BEGIN INSERT INTO "
                           "payments (id) VALUES (what);"
                           " IF what = '2.2' THEN COMMIT; END IF; END",
                           shop.name));
    shop_stage(&shop, "a", 1, 3);
    assert_contains(assert_exit(eoio("check", shop.story.job), 1).out,
                    "ALTER TABLE trail ENGINE=InnoDB");
    assert_contains(run_is_stopped(&shop), "ALTER TABLE trail ENGINE=InnoDB");
    shop_sql(&shop, "ALTER TABLE trail ENGINE=InnoDB; ALTER TABLE eoio_deliveries ENGINE=Aria");
    assert_contains(run_is_stopped(&shop), "ALTER TABLE eoio_deliveries ENGINE=InnoDB");
    assert_string_equal(shop_ids(&shop), "");

    shop_sql(&shop, "ALTER TABLE eoio_deliveries ENGINE=InnoDB");
    story_run(&shop.story, 1);
    assert_string_equal(story_letters(&shop.story, "file"), "a_2.xml");
    assert_string_equal(shop_ids(&shop), shop_ids_of(1, 1));
    assert_string_equal(shop_sql(&shop, "SELECT count(*) FROM eoio_deliveries"), "1");
}

static void a_write_that_stayed_all_the_same_stops_delivery(void **state)
{
    (void)state;
    struct shop shop = shop_new(SHOP_MARIADB, "SELECT hidden(:id); " SHOP_INSERT, SHOP_CSV);
    shop_sql(
        &shop,
        "CREATE TABLE trail (id TEXT) ENGINE=MyISAM//CREATE FUNCTION hidden(what TEXT) RETURNS INT"
        " BEGIN INSERT INTO trail VALUES (what); RETURN 1; END");
    put_file(shop.story.staging, "a_1.xml", "id,amount,note\n1,1,\n2,-1,\n");
    assert_contains(story_run(&shop.story, 1).err, "has stayed");
    assert_string_equal(shop_sql(&shop, "SELECT id FROM trail"), "1 2");
}

static void check_prepares_each_statement_and_changes_nothing(void **state)
{
    (void)state;
    static const char *const tables[] = {
        "SELECT tablename FROM pg_tables WHERE schemaname = 'public'", "SHOW TABLES",
        "SELECT name FROM sqlite_master"};
    for (enum shop_kind kind = 0; kind < SHOP_KINDS; kind++) {
        struct shop shop = shop_new(kind, SHOP_INSERT ";\nDELETE FROM payments", SHOP_CSV);
        shop_sql(&shop, "INSERT INTO payments (id) VALUES ('kept')");
        if (kind == SHOP_SQLITE)
            shop_sql(&shop, "PRAGMA journal_mode = WAL");
        const char *out = assert_exit(eoio("check", shop.story.job), 0).out;
        assert_contains(out, "prepared 2 statements");
        assert_contains(out, "will create the table eoio_deliveries");
        assert_string_equal(shop_sql(&shop, tables[kind]), "payments");
        assert_string_equal(shop_ids(&shop), "kept");
        assert_true(kind != SHOP_SQLITE || !strcmp(shop_sql(&shop, "PRAGMA journal_mode"), "wal"));

        shop_rewrite(&shop, SHOP_INSERT ";\nUPDATE payments SET colour = :note", SHOP_CSV);
        out = assert_exit(eoio("check", shop.story.job), 1).out;
        assert_contains(out, "load.sql:2: SQLSTATE");
        assert_contains(out, "colour");
    }
    struct shop shop = shop_new(SHOP_SQLITE, SHOP_INSERT, SHOP_CSV);
    shop.odbc = "Driver=SQLite3;Database=missing.db";
    shop_rewrite(&shop, SHOP_INSERT, SHOP_CSV);
    assert_exit(eoio("check", shop.story.job), 1);
    assert_false(has_file(shop.story.folder, "missing.db"));
    shop.odbc = "Driver=No Such Driver";
    shop_rewrite(&shop, SHOP_INSERT, SHOP_CSV);
    assert_contains(assert_exit(eoio("check", shop.story.job), 1).out, "is not installed");
}

static void an_administrator_gets_the_statement_for_a_table_that_eoio_may_not_create(void **state)
{
    (void)state;
    for (enum shop_kind kind = 0; kind < SHOP_SQLITE; kind++) {
        struct shop shop = shop_new(kind, SHOP_INSERT, SHOP_CSV "[retry]\nretries = 0");
        shop_sql(
            &shop,
            format(kind == SHOP_MARIADB
                       ? "REVOKE ALL ON %1$s.* FROM %1$s; GRANT INSERT ON payments TO %1$s"
                       : "ALTER SCHEMA public OWNER TO postgres; REVOKE INSERT ON payments FROM %s",
                   shop.name));
        const char *out = assert_exit(eoio("check", shop.story.job), 1).out;
        assert_contains(out, "Have an administrator run: CREATE TABLE eoio_deliveries");
        if (kind == SHOP_POSTGRESQL)
            assert_contains(out, "permission denied for table payments");
        shop_stage(&shop, "a", 1, 1);
        const char *advice = strstr(run_is_stopped(&shop), "CREATE TABLE");
        assert_non_null(advice);
        const char *end = strchr(strstr(advice, "GRANT"), ';');
        shop_sql(&shop, format("%.*s; GRANT INSERT ON payments TO %s", (int)(end - advice), advice,
                               shop.name));
        assert_exit(eoio("check", shop.story.job), 0);
        story_run(&shop.story, 0);
        assert_string_equal(shop_ids(&shop), shop_ids_of(1, 1));
        shop_sql(&shop, format("REVOKE DELETE ON eoio_deliveries FROM %s", shop.name));
        assert_contains(assert_exit(eoio("check", shop.story.job), 1).out, "denied");
    }
}

static void a_table_of_keys_that_would_not_hold_is_not_used(void **state)
{
    (void)state;
    for (enum shop_kind kind = 0; kind < SHOP_KINDS; kind++) {
        struct shop shop = shop_new(kind, SHOP_INSERT, SHOP_CSV "table = loaded");
        shop_create(&shop, "loaded",
                    "delivery_key VARCHAR(64), job VARCHAR(99), delivered_at BIGINT");
        shop_stage(&shop, "a", 1, 1);
        assert_contains(run_is_stopped(&shop), "needs a primary key on delivery_key");
        assert_string_equal(shop_sql(&shop, "SELECT id FROM payments UNION SELECT job FROM loaded"),
                            "");
    }
    struct shop shop = shop_new(SHOP_SQLITE, "", "");
    shop.odbc = "Driver=SQLite3;Database=shop.db;NoTXN=1";
    shop_rewrite(&shop, SHOP_INSERT, SHOP_CSV "[retry]\nretries = 0");
    shop_stage(&shop, "a", 1, 1);
    assert_contains(run_is_stopped(&shop), "eoio needs transactions");
    assert_string_equal(
        shop_sql(&shop, "SELECT id FROM payments UNION SELECT job FROM eoio_deliveries"), "");
}

static void a_wrong_password_stops_delivery_and_no_message_holds_one(void **state)
{
    (void)state;
    static const char password[] = "s3;cr}et {%41+ \"x=";
    for (enum shop_kind kind = 0; kind < SHOP_SQLITE; kind++) {
        struct shop shop = shop_new(kind, SHOP_INSERT, SHOP_CSV "password_file = password");
        if (shop.postgres)
            postgres_password(shop.postgres, shop.name, password);
        else
            shop_sql(&shop, format("ALTER USER %s IDENTIFIED BY '%s'", shop.name, password));
        put_file(shop.story.folder, "password", "mistaken\n");
        shop_stage(&shop, "a", 1, 1);
        assert_lacks(story_run(&shop.story, 1).err, "mistaken");
        assert_string_equal(story_alarms(&shop.story), "refused:raised");
        assert_int_equal(relay_connections(shop.relay), 1);

        put_file(shop.story.folder, "password", password);
        assert_exit(eoio("retry", shop.story.job), 0);
        put_file(shop.story.staging, "a_2.xml", "id,amount,note\n1,\"s3;cr}et {%41+ \"\"x=\",x\n");
        story_run(&shop.story, 1);
        assert_string_equal(shop_ids(&shop), shop_ids_of(1, 1));
        assert_contains(story_letters(&shop.story, "error"), "***");
    }
}

static void old_keys_are_pruned_but_not_those_of_another_job(void **state)
{
    (void)state;
    for (enum shop_kind kind = 0; kind < SHOP_KINDS; kind++) {
        struct shop shop = shop_new(kind, SHOP_INSERT, SHOP_CSV);
        shop_stage(&shop, "a", 1, 2);
        story_run(&shop.story, 0);
        shop_sql(&shop, "INSERT INTO eoio_deliveries VALUES ('theirs', 'OTHER', 1);"
                        "INSERT INTO eoio_deliveries WITH RECURSIVE n(i) AS (SELECT 100 UNION ALL "
                        "SELECT i + 1 FROM n WHERE i < 180)"
                        " SELECT a.i * 1000 + b.i, 'ORDERS', a.i * 1000 + b.i FROM n a, n b");
        shop_rewrite(&shop, SHOP_INSERT, SHOP_CSV "[duplicates]\nretention = 1d");
        story_run(&shop.story, 0);
        assert_string_equal(shop_sql(&shop, "SELECT job FROM eoio_deliveries ORDER BY job"),
                            "ORDERS ORDERS OTHER");
        shop_rewrite(&shop, SHOP_INSERT, SHOP_CSV "[duplicates]\nretention = 1ms");
        story_run(&shop.story, 0);
        assert_string_equal(shop_sql(&shop, "SELECT job FROM eoio_deliveries"), "OTHER");
    }
}

static void rows_are_not_committed_without_their_key(void **state)
{
    (void)state;
    struct shop shop = shop_new(SHOP_SQLITE, "DELETE FROM eoio_deliveries; " SHOP_INSERT,
                                SHOP_CSV "[retry]\nretries = 0");
    shop_stage(&shop, "a", 1, 1);
    assert_contains(story_run(&shop.story, 1).err, "removes keys from eoio_deliveries");
    assert_string_equal(shop_ids(&shop), "");
}

static void a_resend_is_loaded_again(void **state)
{
    (void)state;
    struct shop shop = shop_new(SHOP_SQLITE, SHOP_INSERT, SHOP_CSV "[archive]\nkeep = 1d");
    shop_stage(&shop, "a", 1, 2);
    story_run(&shop.story, 0);
    assert_exit(
        eoio("resend", shop.story.job, "1-2", "--lane", "a", "--reason", "they deleted them"), 0);
    story_run(&shop.story, 0);
    assert_string_equal(shop_ids(&shop), format("%s %s", shop_ids_of(1, 2), shop_ids_of(1, 2)));
}

static void eoio_itself_is_not_linked_with_unixodbc(void **state)
{
    (void)state;
    assert_lacks(assert_exit(command("ldd", eoio_path()), 0).out, "odbc");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_missing_driver_or_source_stops_delivery),
        cmocka_unit_test(nothing_is_loaded_into_a_database_without_a_file),
        cmocka_unit_test(a_procedure_that_would_cut_values_is_not_called),
        cmocka_unit_test(a_procedure_gets_no_payload_whose_type_is_unknown),
        cmocka_unit_test(what_mariadb_could_not_undo_is_not_begun),
        cmocka_unit_test(a_write_that_stayed_all_the_same_stops_delivery),
        cmocka_unit_test(check_prepares_each_statement_and_changes_nothing),
        cmocka_unit_test(an_administrator_gets_the_statement_for_a_table_that_eoio_may_not_create),
        cmocka_unit_test(a_table_of_keys_that_would_not_hold_is_not_used),
        cmocka_unit_test(a_wrong_password_stops_delivery_and_no_message_holds_one),
        cmocka_unit_test(old_keys_are_pruned_but_not_those_of_another_job),
        cmocka_unit_test(rows_are_not_committed_without_their_key),
        cmocka_unit_test(a_resend_is_loaded_again),
        cmocka_unit_test(eoio_itself_is_not_linked_with_unixodbc),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
