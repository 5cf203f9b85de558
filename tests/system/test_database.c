#include "support/shop.h"

#include "eoio/base/buffer.h"

#include <stdlib.h>
#include <string.h>

static const char *hex_of(const struct shop *shop, const char *name)
{
    return shop->kind == SHOP_POSTGRESQL ? format("upper(encode(%s, 'hex'))", name)
                                         : format("hex(%s)", name);
}

static const char *many_rows(int count, int bad)
{
    struct buffer csv = {0};
    buffer_text(&csv, "id,amount,note\n");
    for (int i = 1; i <= count; i++)
        buffer_format(&csv, "%d,%d,%.*s\n", i, i == bad ? -1 : i, i % 31,
                      "a note of some thirty letters.");
    return keep(buffer_take(&csv));
}

static void a_lanes_files_arrive_in_order_with_their_values_as_they_are(void **state)
{
    (void)state;
    for (enum shop_kind kind = 0; kind < SHOP_KINDS; kind++) {
        struct shop shop =
            shop_new(kind, "-- no :comment's end;\r\n" SHOP_INSERT ";\r\n", SHOP_CSV);
        shop_stage(&shop, "a", 1, 40);
        put_file(shop.story.staging, "a_41.xml",
                 "id,amount,note\nnull,,\nempty,1,\"\"\ntext,2,\"'); DROP \\ ? :id "
                 "Gr\xc3\xbc\xc3\x9f \xf0\x9f\x92\xb6\"\n");
        story_run(&shop.story, 0);
        assert_string_equal(shop_ids(&shop), format("%s null empty text", shop_ids_of(1, 40)));
        assert_string_equal(
            shop_sql(&shop, "SELECT id FROM payments WHERE note IS NULL AND amount IS NULL"),
            "null");
        assert_string_equal(shop_sql(&shop, "SELECT id FROM payments WHERE note = ''"), "empty");
        assert_string_equal(shop_sql(&shop, "SELECT file, note FROM payments WHERE id = 'text'"),
                            "a_41.xml|'); DROP \\ ? :id Gr\xc3\xbc\xc3\x9f \xf0\x9f\x92\xb6");
        assert_string_equal(shop_sql(&shop, "SELECT count(*), min(job) FROM eoio_deliveries"),
                            "41|ORDERS");
    }
}

static void a_bad_file_fails_alone_and_its_letter_names_the_row(void **state)
{
    (void)state;
    for (enum shop_kind kind = 0; kind < SHOP_KINDS; kind++) {
        struct shop shop = shop_new(kind, SHOP_INSERT, SHOP_CSV);
        shop_stage(&shop, "a", 1, 6);
        put_file(shop.story.staging, "a_7.xml", many_rows(900, 777));
        shop_stage(&shop, "a", 8, 9);
        story_run(&shop.story, 1);
        assert_string_equal(shop_ids(&shop), shop_ids_of(1, 6));
        assert_string_equal(story_letters(&shop.story, "reason"), "rejected");
        assert_contains(story_letters(&shop.story, "error"), "row 777 (line 778): SQLSTATE ");
        assert_contains(story_letters(&shop.story, "error"), "amount");
        shop_stage(&shop, "a", 7, 7);
        story_run(&shop.story, 0);
        assert_string_equal(shop_ids(&shop), shop_ids_of(1, 9));
    }
}

/* SQLite's driver does not notice such a rollback, and would go on outside any transaction. */
static void a_trigger_may_roll_the_transaction_back(void **state)
{
    (void)state;
    struct shop shop = shop_new(SHOP_SQLITE, SHOP_INSERT, SHOP_CSV);
    shop_sql(&shop, "CREATE TRIGGER closed BEFORE INSERT ON payments WHEN NEW.id = '6.2'"
                    " BEGIN SELECT RAISE(ROLLBACK, 'closed'); END");
    shop_stage(&shop, "a", 1, 8);
    story_run(&shop.story, 1);
    assert_string_equal(shop_ids(&shop), shop_ids_of(1, 5));
    assert_string_equal(shop_sql(&shop, "SELECT count(*) FROM eoio_deliveries"), "5");
    assert_contains(story_letters(&shop.story, "error"), "row 2 (line 3)");
}

static void a_file_that_cannot_be_read_to_its_end_leaves_no_row(void **state)
{
    (void)state;
    struct shop shop = shop_new(SHOP_POSTGRESQL, SHOP_INSERT, SHOP_CSV);
    shop_stage(&shop, "a", 1, 2);
    put_file(shop.story.staging, "a_3.xml", format("%s1,2,\"open\n", many_rows(3000, 0)));
    story_run(&shop.story, 1);
    assert_string_equal(shop_ids(&shop), shop_ids_of(1, 2));
    assert_string_equal(story_letters(&shop.story, "reason"), "invalid");
    assert_contains(story_letters(&shop.story, "error"), "3002");
}

static void a_large_file_streams_in_few_round_trips(void **state)
{
    (void)state;
    for (enum shop_kind kind = 0; kind < SHOP_KINDS; kind++) {
        struct shop shop = shop_new(kind, SHOP_INSERT,
                                    "rows = csv\ncolumn.id = id\ncolumn.amount = "
                                    "amount\ncolumn.note = note\ncolumn.unused = padding\n");
        struct buffer csv = {0};
        buffer_text(&csv, "id,amount,note,padding\n");
        for (int i = 1; i <= 20000; i++)
            buffer_format(&csv, "%d,%d,%s,%0250d\n", i, i, i % 7 ? "note" : "", i);
        put_file(shop.story.staging, "a_1.xml", keep(buffer_take(&csv)));
        story_run(&shop.story, 0);
        assert_string_equal(
            shop_sql(&shop, "SELECT count(*), count(note) FROM payments WHERE n = amount"),
            "20000|17143");
        assert_true(!shop.relay || relay_round_trips(shop.relay) < 2000);
    }
}

static void several_statements_take_turns_for_each_row_of_xml(void **state)
{
    (void)state;
    for (enum shop_kind kind = 0; kind < SHOP_KINDS; kind++) {
        struct shop shop = shop_new(kind,
                                    "INSERT INTO payments (id, note) VALUES (:id, 'a;b :c');\n"
                                    "/* it's counted */ UPDATE totals SET seen = seen + (SELECT "
                                    "count(*) FROM payments), lane = :LANE, seq = :seq",
                                    "rows = /order/item\ncolumn.id = @id\n");
        shop_create(&shop, "totals", "seen INTEGER, lane VARCHAR(9), seq INTEGER");
        shop_sql(&shop, "INSERT INTO totals (seen) VALUES (0)");
        put_file(shop.story.staging, "acme_1.xml",
                 "<order><item id='x'/><item id='y'/><item id='z'/></order>");
        put_file(shop.story.staging, "acme_2.xml", "<order><item id='w'/>\n<item/></order>");
        story_run(&shop.story, 1);
        assert_string_equal(shop_sql(&shop, "SELECT * FROM totals"), "6|acme|1");
        assert_string_equal(shop_sql(&shop, "SELECT DISTINCT note FROM payments"), "a;b :c");
        assert_contains(story_letters(&shop.story, "error"),
                        "row 2 (line 2), statement 1: SQLSTATE");
    }
}

static void a_payload_of_any_bytes_goes_into_a_binary_column(void **state)
{
    (void)state;
    static const char *const types[] = {"bytea", "LONGBLOB", "BLOB"};
    enum {
        LARGE = 5 << 20
    };
    char *large = keep(malloc(LARGE));
    for (size_t i = 0; i < LARGE; i++)
        large[i] = (char)(i * 7 + 1);
    for (enum shop_kind kind = 0; kind < SHOP_KINDS; kind++) {
        const char *statement = "INSERT INTO files VALUES (:seq, :key, :payload)";
        struct shop shop = shop_new(kind, statement, "");
        if (shop.postgres) {
            shop.odbc = format("%s;UseServerSidePrepare=0", shop.odbc);
            shop_rewrite(&shop, statement, "");
        }
        shop_create(&shop, "files", format("seq INTEGER, k CHAR(64), body %s", types[kind]));
        put_bytes(shop.story.staging, "a_1.xml", "a\0\xff\\x\r\n", 7);
        put_file(shop.story.staging, "a_2.xml", "\\x41\r\n");
        put_file(shop.story.staging, "a_3.xml", "");
        put_bytes(shop.story.staging, "a_4.xml", large, LARGE);
        story_run(&shop.story, 0);
        assert_string_equal(
            shop_sql(
                &shop,
                format("SELECT seq, %s FROM files WHERE seq < 4 AND body IS NOT NULL ORDER BY seq",
                       hex_of(&shop, "body"))),
            "1|6100FF5C780D0A 2|5C7834310D0A 3|");
        assert_string_equal(
            shop_sql(&shop, format("SELECT length(body), %s FROM files JOIN eoio_deliveries ON k = "
                                   "delivery_key WHERE seq = 4",
                                   hex_of(&shop, "substr(body, 5242879)"))),
            "5242880|F3FA");
    }
}

static void no_value_is_cut_to_fit(void **state)
{
    (void)state;
    for (enum shop_kind kind = 0; kind < SHOP_SQLITE; kind++) {
        struct shop shop = shop_new(kind, SHOP_INSERT, SHOP_CSV);
        put_file(shop.story.staging, "long_1.xml",
                 "id,amount,note\n1,1,x\n2,1,thirty-one letters are too many\n");
        put_file(shop.story.staging, "word_1.xml", "id,amount,note\n1,1,x\n2,12 euros,x\n");
        put_file(shop.story.staging, "null_1.xml", "id,amount,note\n1,1,x\n,1,x\n");
        put_file(shop.story.staging, "blank_1.xml", "id,amount,note\n1,1,x\n2,\"\",x\n");
        story_run(&shop.story, 1);
        assert_string_equal(shop_sql(&shop, "SELECT * FROM payments"), "");
        assert_string_equal(story_letters(&shop.story, "reason"),
                            "rejected rejected rejected rejected");
    }
}

static void no_value_is_cut_where_mariadb_only_warns(void **state)
{
    (void)state;
    static const char *const statements[] = {
        "INSERT IGNORE INTO payments (id, amount) VALUES (:id, :amount)",
        "SET @a = CAST(:amount AS DECIMAL(9, 2)); "
        "INSERT IGNORE INTO payments (id, amount) VALUES (:id, @a)"};
    for (size_t i = 0; i < sizeof statements / sizeof *statements; i++) {
        struct shop shop = shop_new(SHOP_MARIADB, statements[i], SHOP_CSV);
        shop_sql(&shop, "ALTER TABLE payments ADD UNIQUE (id)");
        put_file(shop.story.staging, "a_1.xml", many_rows(250, 0));
        put_file(shop.story.staging, "a_2.xml", many_rows(251, 0));
        put_file(shop.story.staging, "a_3.xml", format("%snew,\"12,50\",\n", many_rows(251, 0)));
        story_run(&shop.story, 1);
        assert_string_equal(shop_sql(&shop, "SELECT count(*) FROM payments"), "251");
        assert_contains(story_letters(&shop.story, "error"), "row 252 (line 253)");
    }
}

static void the_order_of_a_date_is_never_guessed(void **state)
{
    (void)state;
    static const char *const conversions[] = {"to_date(:note, 'DD.MM.YY')",
                                              "STR_TO_DATE(:note, '%d.%m.%y')"};
    for (enum shop_kind kind = 0; kind < SHOP_SQLITE; kind++) {
        struct shop shop = shop_new(kind, "INSERT INTO dues VALUES (:id, :note)", SHOP_CSV);
        shop_create(&shop, "dues", "branch VARCHAR(8), day DATE");
        put_file(shop.story.staging, "a_1.xml", "id,amount,note\n20-00-00,1,2026-01-31\n");
        put_file(shop.story.staging, "a_2.xml", "id,amount,note\n20-00-01,1,01.02.26\n");
        story_run(&shop.story, 1);
        assert_contains(story_letters(&shop.story, "error"),
                        "row 1 (line 2): the database would guess the order");
        shop_rewrite(&shop, format("INSERT INTO dues VALUES (:id, %s)", conversions[kind]),
                     SHOP_CSV);
        story_decide(&shop.story, "retry", dead_letter_id(shop.story.job, 0));
        story_run(&shop.story, 0);
        assert_string_equal(shop_sql(&shop, "SELECT * FROM dues ORDER BY day"),
                            "20-00-00|2026-01-31 20-00-01|2026-02-01");
    }
}

static void each_setting_for_csv_takes_effect(void **state)
{
    (void)state;
    struct shop shop = shop_new(SHOP_SQLITE, "INSERT INTO payments (id) VALUES (:id)",
                                "rows = csv\ncolumn.id = id\nseparator = bar\nencoding = latin1\n"
                                "totals = skip\nallow_empty = yes");
    put_file(shop.story.staging, "a_1.xml", "id|amount\n\xe4|1\nTotal|1\n");
    put_file(shop.story.staging, "a_2.xml", "id\n1,5\n");
    put_file(shop.story.staging, "a_3.xml", "id\n");
    story_run(&shop.story, 0);
    assert_string_equal(shop_ids(&shop), "\xc3\xa4 1,5");
}

static void a_payload_over_16_mib_needs_a_setting(void **state)
{
    (void)state;
    const char *statement = "INSERT INTO payments (id) VALUES (length(:payload))";
    struct shop shop = shop_new(SHOP_SQLITE, statement, "");
    put_file(shop.story.staging, "a_1.xml", format("%017000000d", 1));
    assert_contains(story_run(&shop.story, 1).err, "Set [content] max_size");
    shop_rewrite(&shop, statement, "[content]\nmax_size = 20M");
    story_decide(&shop.story, "retry", dead_letter_id(shop.story.job, 0));
    story_run(&shop.story, 0);
    assert_string_equal(shop_ids(&shop), "17000000");
}

static void a_payload_that_does_not_fit_is_invalid(void **state)
{
    (void)state;
    struct shop shop =
        shop_new(SHOP_POSTGRESQL, "INSERT INTO payments (id, note) VALUES (:seq, :payload)",
                 "[content]\nmax_size = 1K");
    put_bytes(shop.story.staging, "a_1.xml", "one\0two", 7);
    put_file(shop.story.staging, "b_1.xml", format("%02000d", 1));
    put_file(shop.story.staging, "c_1.xml", "\xc3\xa4\r\n");
    story_run(&shop.story, 1);
    assert_string_equal(story_letters(&shop.story, "reason"), "invalid invalid");
    assert_contains(story_letters(&shop.story, "error"), "holds a NUL");
    assert_contains(story_letters(&shop.story, "error"), "max_size");
    assert_string_equal(shop_sql(&shop, "SELECT length(note) FROM payments"), "3");

    shop = shop_new(SHOP_MARIADB, "INSERT INTO payments (id, note) VALUES (:seq, length(:payload))",
                    "");
    put_file(shop.story.staging, "a_1.xml", format("%09000000d", 1));
    story_run(&shop.story, 1);
    assert_contains(story_letters(&shop.story, "error"), "max_allowed_packet");
}

static void rows_may_update_each_other_and_constraints_may_wait_for_the_commit(void **state)
{
    (void)state;
    struct shop shop =
        shop_new(SHOP_POSTGRESQL,
                 "INSERT INTO sums VALUES (:note, :amount::numeric, $x$it's :not; one$x$)"
                 " ON CONFLICT (name) DO UPDATE SET total = sums.total + excluded.total",
                 SHOP_CSV);
    shop_create(&shop, "names", "name text PRIMARY KEY");
    shop_create(
        &shop, "sums",
        "name text PRIMARY KEY REFERENCES names INITIALLY DEFERRED, total numeric, remark text");
    shop_sql(&shop, "INSERT INTO names VALUES ('first'), ('second')");
    shop_stage(&shop, "a", 1, 10);
    put_file(shop.story.staging, "a_11.xml", "id,amount,note\n1,1,first\n2,1,third\n");
    story_run(&shop.story, 1);
    assert_string_equal(shop_sql(&shop, "SELECT * FROM sums ORDER BY name"),
                        "first|105.00|it's :not; one second|70|it's :not; one");
    assert_string_equal(story_letters(&shop.story, "file"), "a_11.xml");
    assert_contains(story_letters(&shop.story, "error"), "at the commit: SQLSTATE 23503");
}

/* The second statement keeps the rows of the second lane from being gathered. */
static void rows_in_bulk_are_the_same_as_one_by_one(void **state)
{
    (void)state;
    static const char *const pieces[] = {"\\",   "\"\"", "{",  "}",        ",", " ",
                                         "NULL", "'",    "\n", "\xc3\xa4", "?", "x"};
    static const char *const values[] = {
        "(:lane, :id, :note, :note, upper(:note), :amount, '2026-01-31', NULL)",
        "(:lane, :id, :note, :note, :note, :amount, DEFAULT, NULL)",
        "(:lane, :id, :note, :note, :note, :amount, now(), :list)"};
    struct shop shop = shop_new(SHOP_POSTGRESQL, "", "");
    shop_create(
        &shop, "kinds",
        "lane text, id int, a text, b char(9), c varchar(40), d numeric(6, 1), e date, f int[]");
    struct buffer csv = {0};
    uint64_t seed = 15;
    buffer_text(&csv, "id,amount,note,list\n");
    for (int i = 0; i < 400; i++) {
        buffer_format(&csv, "%d,%s,\"", i, i % 3 ? "1.25" : "");
        for (uint64_t n = random_below(&seed, 3); n; n--)
            buffer_text(&csv, pieces[random_below(&seed, sizeof pieces / sizeof *pieces)]);
        buffer_text(&csv, "\",\"{1,2}\"\n");
    }
    const char *text = keep(buffer_take(&csv));
    const char *odbc = shop.odbc;
    for (int n = 1; n <= 3; n++) {
        shop.odbc = n == 1 ? format("%s;UseServerSidePrepare=0", odbc) : odbc;
        for (int single = 0; single < 2; single++) {
            shop_rewrite(
                &shop,
                format("INSERT INTO kinds VALUES%s%s", values[n - 1], single ? "; SELECT 1" : ""),
                SHOP_CSV "column.list = list");
            put_file(shop.story.staging, format("%s_%d.xml", single ? "single" : "bulk", n), text);
            int before = relay_round_trips(shop.relay);
            story_run(&shop.story, 0);
            assert_true(single || relay_round_trips(shop.relay) - before < 150);
        }
    }
    assert_string_equal(
        shop_sql(&shop,
                 "SELECT count(*) FROM (SELECT id, a, b, c, d, e IS NULL, f FROM kinds WHERE lane "
                 "= 'bulk' INTERSECT ALL"
                 " SELECT id, a, b, c, d, e IS NULL, f FROM kinds WHERE lane = 'single') AS same"),
        "1200");
}

static void text_arrives_in_a_database_of_another_encoding_through_either_driver(void **state)
{
    (void)state;
    struct shop shop = shop_new(SHOP_POSTGRESQL, "", SHOP_CSV);
    postgres_sql(
        shop.postgres, "postgres",
        format("CREATE DATABASE latin OWNER %s ENCODING 'LATIN1' TEMPLATE template0", shop.name));
    const char *login =
        format("Server=127.0.0.1;Port=%d;Database=latin;UID=%s", shop.postgres->port, shop.name);
    for (int n = 1; n <= 2; n++) {
        shop.odbc = format("Driver={PostgreSQL %s};%s", n == 1 ? "ANSI" : "Unicode", login);
        shop_rewrite(&shop,
                     "CREATE TABLE IF NOT EXISTS notes (note text); INSERT INTO notes VALUES "
                     "(:note || '\xc3\xb6')",
                     SHOP_CSV);
        assert_exit(eoio("check", shop.story.job), 0);
        put_file(shop.story.staging, format("a_%d.xml", n), "id,amount,note\n1,1,\xc3\xa4\n");
        story_run(&shop.story, 0);
    }
    assert_string_equal(postgres_sql(shop.postgres, "latin", "SELECT note::bytea FROM notes"),
                        "\\xe4f6\n\\xe4f6");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lanes_files_arrive_in_order_with_their_values_as_they_are),
        cmocka_unit_test(a_bad_file_fails_alone_and_its_letter_names_the_row),
        cmocka_unit_test(a_trigger_may_roll_the_transaction_back),
        cmocka_unit_test(a_file_that_cannot_be_read_to_its_end_leaves_no_row),
        cmocka_unit_test(a_large_file_streams_in_few_round_trips),
        cmocka_unit_test(several_statements_take_turns_for_each_row_of_xml),
        cmocka_unit_test(a_payload_of_any_bytes_goes_into_a_binary_column),
        cmocka_unit_test(no_value_is_cut_to_fit),
        cmocka_unit_test(no_value_is_cut_where_mariadb_only_warns),
        cmocka_unit_test(the_order_of_a_date_is_never_guessed),
        cmocka_unit_test(each_setting_for_csv_takes_effect),
        cmocka_unit_test(a_payload_over_16_mib_needs_a_setting),
        cmocka_unit_test(a_payload_that_does_not_fit_is_invalid),
        cmocka_unit_test(rows_may_update_each_other_and_constraints_may_wait_for_the_commit),
        cmocka_unit_test(rows_in_bulk_are_the_same_as_one_by_one),
        cmocka_unit_test(text_arrives_in_a_database_of_another_encoding_through_either_driver),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
