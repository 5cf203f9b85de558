#include "eoio/base/memory.h"
#include "support/row_text.h"

#include <stdlib.h>
#include <string.h>

static const char *read_with(const char *columns, const char *text)
{
    return rows_as_text(row_settings_of(NULL, columns), text, strlen(text));
}

static const char *read_csv(const char *text)
{
    return read_with("No & Name", text);
}

static void the_headings_show_the_separator(void **state)
{
    (void)state;
    assert_string_equal(read_csv("No,Name\n1,a;b\n"), "2|'1'|'a;b'");
    assert_string_equal(read_csv("No;Name\n1,5;a,b"), "2|'1,5'|'a,b'");
    assert_string_equal(read_csv("No\tName\n\ta b\n"), "2|-|'a b'");
    assert_string_equal(read_csv("Name|Sum, net, due|No\na|1,2,3|1\n"), "2|'1'|'a'");
    assert_string_equal(read_csv("\"No\";\"Name\"\n\"1\";\"a\"\n"), "2|'1'|'a'");
}

static void a_sep_line_names_the_separator(void **state)
{
    (void)state;
    assert_string_equal(read_csv("sep=;\r\nNo;Name\r\n1;a\r\n"), "3|'1'|'a'");
    assert_string_equal(read_csv("\xef\xbb\xbf\"SEP=^\"\nNo^Name\n1^a,b\n"), "3|'1'|'a,b'");
    assert_string_equal(read_csv("sep=,,\nNo,Name\n1,a\n"), "3|'1'|'a'");
}

static void headings_match_in_any_letter_case_and_spacing(void **state)
{
    (void)state;
    assert_string_equal(read_csv(" NAME ,\"\xc2\xa0no \"\na,1\n"), "2|'1'|'a'");
    assert_string_equal(read_with("Größe in m & Größe in m", "\"GRÖßE\n in  M\",x\n1,2\n"),
                        "3|'1'|'1'");
}

static void quotes_keep_separators_blanks_and_line_breaks(void **state)
{
    (void)state;
    assert_string_equal(
        read_csv("No,Name\r\n1,\"a,\"\"b\"\"\r\nc\"\r\n 2 , \" d \" \r\n3,5\" disk\r"),
        "2|'1'|'a,\"b\"\r\nc' 4|'2'|' d ' 5|'3'|'5\" disk'");
}

static void an_empty_field_is_absent_unless_it_has_quotes(void **state)
{
    (void)state;
    assert_string_equal(read_csv("No,Name\n1,\n2,\"\"\n3,  \n4,NULL"),
                        "2|'1'|- 3|'2'|'' 4|'3'|- 5|'4'|'NULL'");
}

static void empty_rows_titles_and_empty_columns_are_passed_over(void **state)
{
    (void)state;
    assert_string_equal(read_csv("\n,,\nNo,Name,\n\n , ,\n1,a,\n,,,,,\n\"\",\"\"\n2,b\n\x1a"),
                        "6|'1'|'a' 9|'2'|'b'");
    assert_string_equal(read_csv("Orders, as of today\nDate:;1.1.;\n\nNo;Name;Sum\n1;a;2\n"),
                        "5|'1'|'a'");
}

static void a_byte_order_mark_or_the_setting_gives_the_encoding(void **state)
{
    (void)state;
    static const char little[] = "\xff\xfeN\0o\0\n\0\xe4\0\x3d\xd8\x00\xde";
    static const char big[] = "\xfe\xff\0N\0o\0\n\0\xe4";
    struct row_settings settings = row_settings_of(NULL, "No");
    assert_string_equal(rows_as_text(settings, little, sizeof little - 1), "2|'ä😀'");
    assert_contains(rows_as_text(settings, little, sizeof little - 2), "! line 2: it is not text");
    assert_contains(rows_as_text(settings, big + 2, sizeof big - 3), "! line 1: it is not text");
    assert_contains(read_with("No", "No\r\n1\r\nM\xfcller\r\n"), "line 3: it is not text in UTF-8");
    settings.encoding = (char *)"windows-1252";
    assert_string_equal(rows_as_text(settings, "No\n\x80 \xfc", 6), "2|'€ ü'");
    assert_string_equal(rows_as_text(settings, big, sizeof big - 1), "2|'ä'");
}

static void an_ambiguous_or_ragged_file_is_invalid_with_its_line(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"No,Name\n1,\"a\nb\"\n2\n", "line 4: the row has 1 field, but there are 2 headings"},
        {"No,Name\n1,5,\n", "line 2: the row has 3 fields, but there are 2 headings; a value"},
        {"No,Name,\n1,5,a\n", "line 2: the row has 3 fields"},
        {"No,Name\n1,\"a\n2,b\n", "line 2: a quote is never closed"},
        {"No,Name\n\n1,\"a \"b\" c\"\n", "line 3: text follows a closing quote"},
        {"\"No,Name\n1,a\n", "line 1: a quote is never closed"},
        {"No,Name,NAME\n1,a,b\n", "line 1: the heading \"Name\" is there twice"},
        {"Title\nNo;Nam\n1;a\n", "line 2: there is no heading \"Name\", only \"No\", \"Nam\""},
        {"1,secret\n", "line 1: there is no heading \"No\", nor any other"},
        {"1,a\nNo,Name\n2,b\n", "line 1: it may be a row, but the headings come only on line 2"},
        {"No,Name\n1,a\n\xef\xbb\xbfNo,Name\n2,b\n", "line 3: the headings come again"},
        {"No,Name,x;No;Name\n", "line 1: the headings fit more than one separator"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(read_csv(cases[i][0]), format("! %s", cases[i][1]));
}

static void one_column_takes_a_separator_only_in_quotes_or_by_the_setting(void **state)
{
    (void)state;
    assert_string_equal(read_with("Sum", "Sum\n\"1,5\"\n2\n"), "2|'1,5' 3|'2'");
    assert_contains(read_with("Sum", "Sum\n1\n1,5\n"), "! line 3: the row holds a separator");
    assert_contains(read_with("Sum", "Sum\n1\t5\n"), "! line 2: the row holds a separator");
    struct row_settings settings = row_settings_of(NULL, "Sum");
    settings.separator = ';';
    assert_string_equal(rows_as_text(settings, "Sum\n1,5", 7), "2|'1,5'");
}

static void a_line_of_totals_is_loaded_or_skipped_only_by_the_setting(void **state)
{
    (void)state;
    const char *text = "Name,Note,Sum\nTotal,fuel,1\nTotal,7,2\nTOTAL:,,\"3,00\"\n";
    struct row_settings settings = row_settings_of(NULL, "Sum");
    assert_contains(rows_as_text(settings, text, strlen(text)),
                    "2|'1' 3|'2' ! line 4: it reads like a line of totals");
    settings.totals = TOTALS_SKIP;
    assert_string_equal(rows_as_text(settings, text, strlen(text)), "2|'1' 3|'2'");
    settings.totals = TOTALS_LOAD;
    assert_string_equal(rows_as_text(settings, text, strlen(text)), "2|'1' 3|'2' 4|'3,00'");
}

static void totals_may_name_a_currency_and_units_are_no_row(void **state)
{
    (void)state;
    static const char *const lines[][2] = {{"Total,,3.00,EUR", "totals"},
                                           {"Summe EUR,,3.00,", "totals"},
                                           {"Total (2),,3 USD,", "totals"},
                                           {",,$,", "units"},
                                           {",[kg],EUR,", "units"},
                                           {"Total Fuel,,3.00,EUR", NULL},
                                           {"ABC,,EUR,", NULL},
                                           {",,(3.00),", NULL}};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        const char *text = format("Name,Note,Sum,Currency\n%s\n", lines[i][0]);
        assert_contains(rows_as_text(row_settings_of(NULL, "Sum"), text, strlen(text)),
                        lines[i][1] ? format("line 2: it reads like a line of %s", lines[i][1])
                                    : "2|'");
    }
}

static void a_file_without_rows_needs_leave(void **state)
{
    (void)state;
    static const char *const empty[] = {"", "\r\n", "\xef\xbb\xbf", "No,Name\n,\n"};
    struct row_settings settings = row_settings_of(NULL, "No & Name");
    settings.allow_empty = true;
    for (size_t i = 0; i < COUNT_OF(empty); i++) {
        assert_contains(read_csv(empty[i]), "set allow_empty = yes");
        assert_string_equal(rows_as_text(settings, empty[i], strlen(empty[i])), "");
    }
    assert_contains(rows_as_text(settings, "<html/>", 7), "! line 1: there is no heading");
}

static void a_large_file_streams_and_a_runaway_row_is_refused(void **state)
{
    (void)state;
    struct row_settings settings = row_settings_of(NULL, "No & Name");
    size_t growth = 0;
    struct source source =
        repeating_source("No,Name\r\n", "1,\"Müller\r\n€€€€€€€€\"\r\n", 200000, "2,z");
    assert_string_equal(last_row_as_text(settings, source, &growth), "400002|'2'|'z'");
    assert_in_range(growth, 0, 4 << 20);
    source = repeating_source("No,Name\n", "1,abcdefghijklmnopqrstuvwxyz\n", 50000, "2,\"a\n\xff");
    assert_contains(last_row_as_text(settings, source, NULL), "! line 50003: it is not text");

    const char *filler = format("%4096d", 1);
    source = repeating_source("No,Name\n1,\"", filler, UINT64_C(1) << 30, "");
    assert_contains(last_row_as_text(settings, source, NULL),
                    "! line 2: a quote is not closed within");
    source = repeating_source("No,Name\n1", ",,,,,,,,", UINT64_C(1) << 30, "");
    assert_contains(last_row_as_text(settings, source, NULL),
                    "! line 2: the row has more than 16384");
}

struct table_writer {
    uint64_t seed;
    char separator;
    const char *end;
    uint64_t line;
    struct buffer text, expected;
};

static void write_field(struct table_writer *writer, bool filled)
{
    static const char *const pieces[] = {"a", "ü",  "7", ",",  ";",    "\t",
                                         "|", "\"", " ", "\n", "x\r\n"};
    struct buffer value = {0};
    buffer_text(&value, filled ? "v" : "");
    for (uint64_t n = random_below(&writer->seed, 4); n > 0; n--)
        buffer_text(&value, pieces[random_below(&writer->seed, COUNT_OF(pieces))]);
    bool quoted = random_below(&writer->seed, 3) == 0 || strpbrk(value.data, "\"\t \n") ||
                  strchr(value.data, writer->separator);
    buffer_text(&writer->text, quoted ? "\"" : "");
    for (const char *at = value.data; *at; at++) {
        buffer_add(&writer->text, *at == '"' ? "\"\"" : at, 1 + (*at == '"'));
        writer->line += *at == '\n';
    }
    buffer_text(&writer->text, quoted ? "\"" : "");
    if (quoted || value.size)
        buffer_format(&writer->expected, "|'%s'", value.data);
    else
        buffer_text(&writer->expected, "|-");
    buffer_free(&value);
}

static void write_row(struct table_writer *writer)
{
    for (; random_below(&writer->seed, 4) == 0; writer->line++) {
        buffer_add(&writer->text, &writer->separator, random_below(&writer->seed, 2));
        buffer_text(&writer->text, writer->end);
    }
    buffer_format(&writer->expected, "%s%d", writer->expected.size ? " " : "", (int)writer->line);
    uint64_t filled = random_below(&writer->seed, 3);
    for (uint64_t i = 0; i < 3; i++) {
        buffer_add(&writer->text, &writer->separator, i > 0);
        write_field(writer, i == filled);
    }
}

static void whatever_is_written_is_read_back(void **state)
{
    (void)state;
    static const char *const ends[] = {"\n", "\r\n", "\r"};
    struct row_settings settings = row_settings_of(NULL, "a & b & c");
    for (uint64_t seed = 1; seed <= 1500; seed++) {
        struct table_writer writer = {seed, ",;\t|"[seed % 4], ends[seed % 3], .line = 1};
        buffer_format(&writer.text, "%sA%cb%c\"c\"", seed % 5 ? "" : "\xef\xbb\xbf",
                      writer.separator, writer.separator);
        for (uint64_t n = 1 + random_below(&writer.seed, 6); n > 0; n--) {
            buffer_text(&writer.text, writer.end);
            writer.line++;
            write_row(&writer);
        }
        buffer_text(&writer.text, seed % 7 ? writer.end : "");
        assert_string_equal(rows_as_text(settings, writer.text.data, writer.text.size),
                            writer.expected.data);
        buffer_free(&writer.text);
        buffer_free(&writer.expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_headings_show_the_separator),
        cmocka_unit_test(a_sep_line_names_the_separator),
        cmocka_unit_test(headings_match_in_any_letter_case_and_spacing),
        cmocka_unit_test(quotes_keep_separators_blanks_and_line_breaks),
        cmocka_unit_test(an_empty_field_is_absent_unless_it_has_quotes),
        cmocka_unit_test(empty_rows_titles_and_empty_columns_are_passed_over),
        cmocka_unit_test(a_byte_order_mark_or_the_setting_gives_the_encoding),
        cmocka_unit_test(an_ambiguous_or_ragged_file_is_invalid_with_its_line),
        cmocka_unit_test(one_column_takes_a_separator_only_in_quotes_or_by_the_setting),
        cmocka_unit_test(a_line_of_totals_is_loaded_or_skipped_only_by_the_setting),
        cmocka_unit_test(totals_may_name_a_currency_and_units_are_no_row),
        cmocka_unit_test(a_file_without_rows_needs_leave),
        cmocka_unit_test(a_large_file_streams_and_a_runaway_row_is_refused),
        cmocka_unit_test(whatever_is_written_is_read_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
