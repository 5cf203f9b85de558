#include "eoio/base/memory.h"
#include "eoio/content/reach.h"
#include "support/row_text.h"

#include <stdlib.h>
#include <string.h>

static const char orders[] =
    "<Orders batch='7'><Head><Day>Mon</Day></Head>\n"
    "<Order id='A'><No>1</No>\n"
    "<Item pos='1'><Qty>2</Qty><Note/></Item>\n"
    "<Item "
    "pos='2'><Qty>0</Qty><Note>a<b>&amp;</b><![CDATA[<c>]]></Note></Item><Sum>9</Sum></Order>\n"
    "<Order id='B'><No>2</No>\n"
    "<Item pos='1'><Qty>3000000000</Qty></Item></Order></Orders>";

static const char *read_xml(const char *path, const char *columns, const char *text)
{
    return rows_as_text(row_settings_of(path, columns), text, strlen(text));
}

static void a_column_may_look_up_from_its_row(void **state)
{
    (void)state;
    assert_string_equal(
        read_xml("/Orders/Order/Item", "@pos & ../@id & ../No & //Day & /Orders/@batch & ../Sum",
                 orders),
        "3|'1'|'A'|'1'|'Mon'|'7'|'9' 4|'2'|'A'|'1'|'Mon'|'7'|'9' 6|'1'|'B'|'2'|'Mon'|'7'|-");
    assert_string_equal(
        read_xml(
            "//Item[Qty > 0]",
            "concat(ancestor::Order/No, '/', @pos) & position() & last() & count(../Item) & 'EUR'",
            orders),
        "3|'1/1'|'1'|'2'|'2'|'EUR' 6|'2/1'|'2'|'2'|'1'|'EUR'");
    assert_string_equal(read_xml("/Orders", "@batch & Order[2]/No = 2", orders), "1|'7'|'true'");
}

static void what_is_not_there_is_absent_and_an_empty_element_is_not(void **state)
{
    (void)state;
    assert_string_equal(read_xml("//Item", "Note & string(Note) & Qty * 2 & Price * 2", orders),
                        "3|''|''|'4'|- 4|'a&<c>'|'a&<c>'|'0'|- 6|-|''|'6000000000'|-");
    assert_string_equal(read_xml("/r", "a & b & @c",
                                 "<r xmlns:i='http://www.w3.org/2001/XMLSchema-instance' c=''>"
                                 "<a i:nil='true'/><b i:nil='false'/></r>"),
                        "1|-|''|''");
}

static void a_value_that_is_not_clear_is_invalid_with_its_line(void **state)
{
    (void)state;
    assert_contains(read_xml("//Item", "/Orders/Order/No", orders),
                    "! line 3: column.c1 finds different values for one row");
    assert_contains(read_xml("//Order", "@id & concat(No, Item/Qty)", orders),
                    "! line 2: column.c2 finds different values");
    assert_contains(read_xml("//Order", "@id * 2", orders), "! line 2: column.c1 gives something");
    assert_contains(read_xml("/r", ". + 0", "<r>12345678901234567</r>"), "more than 15 digits");
    assert_contains(read_xml("//@pos", ".", orders),
                    "! rows finds something that is not an element");
    assert_contains(read_xml("//Item", "Qty[nothing()]", orders), "! an XPath fails on it");
    assert_contains(read_xml("/r/a", ".", "<r>\n<a>1</a>\n<a>2</b></r>"),
                    "! it cannot be read as XML: line 3:");
}

static void no_row_is_left_out_in_silence(void **state)
{
    (void)state;
    static const char joined[] = "<r><a>1</a></r>\0<r><a>2</a></r>";
    assert_contains(rows_as_text(row_settings_of("/r/a", "."), joined, sizeof joined - 1),
                    "other bytes follow its end");
    const char *mixed = "<r><a>1</a>\n<a xmlns='urn:x'>2</a><x:a xmlns:x='urn:y'>3</x:a></r>";
    assert_contains(read_xml("/r/a", ".", mixed), "! line 2: rows misses this <a>");
    assert_string_equal(read_xml("/r/*[local-name() = 'a']", ".", mixed), "1|'1' 2|'2' 2|'3'");
    assert_string_equal(read_xml("/r/*[local-name() = 'a' and namespace-uri() = '']", ".", mixed),
                        "1|'1'");
}

static void a_forgotten_namespace_is_named(void **state)
{
    (void)state;
    const char *text = "<r xmlns='urn:p' xmlns:x='urn:x'>\n<a n='1'><b>2</b><x:c>3</x:c></a></r>";
    assert_string_equal(read_xml("/p:r/p:a", "@n & p:b & p:c", text), "2|'1'|'2'|-");
    assert_contains(read_xml("/p:r/p:a", "@n & b", text),
                    "! line 2: column.c2 misses <b>, because of its namespace; add "
                    "\"namespace.d = urn:p\"");
    assert_contains(read_xml("/r/a", "@n", text), "! line 2: rows misses <a>, because of its");
    assert_contains(read_xml("//p:Item", "@pos", orders),
                    "! line 3: rows misses <Item>, which has no");
}

static void a_file_without_rows_needs_leave_and_the_right_root(void **state)
{
    (void)state;
    struct row_settings settings = row_settings_of("/r/a[b = 1]", "b");
    assert_contains(rows_as_text(settings, "<r/>", 4), "! it has no rows; if such a file");
    settings.allow_empty = true;
    assert_string_equal(rows_as_text(settings, "<r/>", 4), "");
    assert_string_equal(rows_as_text(settings, "<r><a/></r>", 11), "");
    assert_contains(rows_as_text(settings, "<html/>", 7), "! line 1: its root is <html>");
    assert_contains(rows_as_text(settings, "<r xmlns='u'><a/></r>", 21),
                    "! line 1: rows misses <a>");
}

static void a_payload_reads_no_other_file(void **state)
{
    (void)state;
    const char *path = put_file(scratch(), "other", "private");
    const char *said = read_xml(
        "/r", ".", format("<!DOCTYPE r [<!ENTITY e SYSTEM 'file://%s'>]><r>&e;</r>", path));
    assert_contains(said, "is an external entity");
    assert_lacks(said, "private");
    assert_string_equal(
        read_xml("/r", ". & @a",
                 "<!DOCTYPE r [<!ENTITY e 'x'><!ATTLIST r a CDATA 'y'>]><r>&e;&e;</r>"),
        "1|'xx'|'y'");
}

static void encodings_follow_the_mark_or_the_declaration(void **state)
{
    (void)state;
    static const char wide[] = "\xff\xfe<\0r\0>\0\xe4\0<\0/\0r\0>\0";
    assert_string_equal(rows_as_text(row_settings_of("/r", "."), wide, sizeof wide - 1), "1|'ä'");
    assert_string_equal(
        read_xml("/r", ".", "<?xml version='1.0' encoding='ISO-8859-1'?><r>\xe4</r>"), "1|'ä'");
}

static void a_large_file_streams(void **state)
{
    (void)state;
    size_t growth = 0;
    struct source source = repeating_source("<r n='7'>", "<!-- c --><a p='1'><b>2</b></a>\n", 70000,
                                            "<a><b>3</b></a></r>");
    assert_string_equal(
        last_row_as_text(row_settings_of("//a", "b & ../@n & position()"), source, &growth),
        "70001|'3'|'7'|'70001'");
    assert_in_range(growth, 0, 2 << 20);

    source =
        repeating_source("<d><h><day>Mon</day></h><body>", "<o><i>1</i><i>2</i><no>5</no></o>\n",
                         30000, "<o><i>3</i><no>6</no></o></body></d>");
    assert_string_equal(
        last_row_as_text(row_settings_of("/d/body/o/i", "concat(., ../no) & /d/h/day & //day"),
                         source, &growth),
        "30001|'36'|'Mon'|'Mon'");
    assert_in_range(growth, 0, 10 << 20);
}

static void a_large_file_never_gives_another_value_than_a_small_one(void **state)
{
    (void)state;
    struct source source = repeating_source("<r>", "<a>1</a>\n", 30000, "<sum>9</sum></r>");
    assert_contains(last_row_as_text(row_settings_of("/r/a", "../sum"), source, NULL),
                    "! line 30001: <sum> comes after rows whose XPaths may look at it");
    assert_contains(last_row_as_text(row_settings_of("/r[sum]/a", "."), source, NULL),
                    "<sum> comes after");
    assert_string_equal(last_row_as_text(row_settings_of("/r/a", "count(../a)"), source, NULL),
                        "30000|'30000'");
    source = repeating_source("<r>", "<a>1</a>\n", UINT64_C(1) << 30, "</r>");
    assert_contains(last_row_as_text(row_settings_of("/r/a[1]", "."), source, NULL),
                    "too much of it");
    source = repeating_source("<r><a>", format("%4096d", 1), UINT64_C(1) << 30, "");
    assert_contains(last_row_as_text(row_settings_of("/r/a", "."), source, NULL),
                    "! line 1: too much of it");
}

static const char *reach_of(const char *path, const char *column)
{
    struct reach reach = {0};
    struct reach_rows made = reach_add_rows(&reach, path);
    reach_add_column(&reach, column);
    const char *text = keep(made.candidates);
    for (const struct landmark *at = reach.landmarks; at < reach.landmarks + reach.count; at++)
        text = format("%s %s%s%s", text, at->anywhere ? "//" : "", at->name, at->valued ? "=" : "");
    text = reach.whole ? "whole" : text;
    free(made.root);
    reach_free(&reach);
    return text;
}

static void the_reach_of_a_path_is_told_from_its_text(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"/r/a", "b/c[1]/../@d | .//e | ../@f | ancestor::*[2]/@g", "/r/a"},
        {"r/o[@k = 'x'][s = 1]/a[b > 1]", "name(..)", "/r/o[@k = 'x']/a s="},
        {"//*[local-name()='a'] | /r/p:b", "../*[local-name(.) = \"h\"]/p:n",
         "//*[local-name()='a']|/r/p:b h n="},
        {"/r/a", "/r/h/*[2] div -count(//x) * 2", "/r/a r h= //x"},
        {"/r/a", "preceding-sibling::h[1]/text()", "/r/a h="},
        {"/r/a[2]", ".", "whole"},
        {"/r/a[position() > 1]", ".", "whole"},
        {"/r/a[count(b)]", ".", "whole"},
        {"(//a)[b]", ".", "whole"},
        {"/r[. = 'x']/a", ".", "whole"},
        {"/r/a", "..", "whole"},
        {"/r/a", "b/../../*", "whole"},
        {"/r/a", "//@x", "whole"},
        {"/r/a", "following::b", "whole"},
        {"/r/a", "last()", "whole"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(reach_of(cases[i][0], cases[i][1]), cases[i][2]);
}

/* Padding makes a few elements weigh as much as a large file. */
static void write_element(struct buffer *text, uint64_t *seed, int depth, const char *padding)
{
    char name = "ooaaabhr"[depth ? random_below(seed, 7) : 7];
    buffer_format(text, "<%c k='%d'>\n", name, (int)random_below(seed, 3));
    if (!depth)
        buffer_text(text, "<top>t</top>");
    for (uint64_t n = depth > 2 ? 0 : depth ? random_below(seed, 4) : 9; n > 0; n--) {
        write_element(text, seed, depth + 1, padding);
        buffer_text(text, random_below(seed, 2) ? padding : "");
    }
    buffer_format(text, "%d</%c>", (int)random_below(seed, 100), name);
}

static void streaming_gives_what_the_whole_document_gives(void **state)
{
    (void)state;
    static const char *const paths[] = {
        "//a", "/r/a", "/r/*/a", "//o/a[b]", "/r/o[h]/*", "//a[@k = 1] | //b", "//o[@k != 0]//a",
    };
    static const char *const columns[] = {
        ".",
        "b[1]",
        "../@k",
        "../h[1]",
        "/r/top",
        "//top",
        "count(../a)",
        "count(../../h/b)",
        "preceding-sibling::h[1]/@k",
        "ancestor::o[1]/b[last()]",
        "position()",
        "count(//h)",
        "concat(../b[1], @k)",
        "count(preceding-sibling::a)",
        "name(../..)",
    };
    const char *padding = format("<?p %300000d?>", 1);
    int compared = 0;
    for (uint64_t n = 0; n < COUNT_OF(paths) * COUNT_OF(columns); n++) {
        struct row_settings settings =
            row_settings_of(paths[n % COUNT_OF(paths)], columns[n / COUNT_OF(paths)]);
        const char *texts[2];
        for (int padded = 0; padded < 2; padded++) {
            struct buffer text = {0};
            write_element(&text, &(uint64_t){n + 1}, 0, padded ? padding : "");
            texts[padded] = rows_as_text(settings, text.data, text.size);
            buffer_free(&text);
        }
        if (!strstr(texts[1], "comes after rows")) {
            assert_string_equal(texts[1], texts[0]);
            compared++;
        }
    }
    assert_true(compared > 70);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_column_may_look_up_from_its_row),
        cmocka_unit_test(what_is_not_there_is_absent_and_an_empty_element_is_not),
        cmocka_unit_test(a_value_that_is_not_clear_is_invalid_with_its_line),
        cmocka_unit_test(no_row_is_left_out_in_silence),
        cmocka_unit_test(a_forgotten_namespace_is_named),
        cmocka_unit_test(a_file_without_rows_needs_leave_and_the_right_root),
        cmocka_unit_test(a_payload_reads_no_other_file),
        cmocka_unit_test(encodings_follow_the_mark_or_the_declaration),
        cmocka_unit_test(a_large_file_streams),
        cmocka_unit_test(a_large_file_never_gives_another_value_than_a_small_one),
        cmocka_unit_test(the_reach_of_a_path_is_told_from_its_text),
        cmocka_unit_test(streaming_gives_what_the_whole_document_gives),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
