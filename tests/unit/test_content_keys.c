#include "support/examining.h"
#include "support/testing.h"

#include "eoio/base/memory.h"

#include <string.h>

static const struct content_settings by_order = {.key = "concat(//PO, '/', //Change)"};

static struct texts list(char **items, size_t count)
{
    return (struct texts){items, count};
}

static void a_resend_has_the_same_key_and_a_change_does_not(void **state)
{
    (void)state;
    const char *same[] = {
        "<o><PO>45 A</PO><Change>0</Change></o>",
        "<o>\r\n <PO>\r\n  45 \t A\r\n </PO>\r\n <Change> 0 </Change><Note>again</Note></o>\r\n",
        "<o><PO>4<![CDATA[5 ]]>&#65;</PO><!-- c --><Change>0</Change></o>",
        "<!DOCTYPE o [<!ENTITY five '5 '>]><o><PO>4&five;A</PO><Change>0</Change></o>",
    };
    for (size_t i = 0; i < COUNT_OF(same); i++)
        assert_string_equal(examine(by_order, same[i]).key, "45 A/0");
    assert_string_equal(examine(by_order, replaced(same[0], "0", "1")).key, "45 A/1");
}

static void every_encoding_gives_the_same_key(void **state)
{
    (void)state;
    static const struct {
        const char *mark, *declared, *encoding;
    } forms[] = {
        {"", "UTF-8", "UTF-8"},           {"\ufeff", "UTF-8", "UTF-8"},
        {"\ufeff", "UTF-16", "UTF-16LE"}, {"\ufeff", "UTF-16", "UTF-16BE"},
        {"", "ISO-8859-1", "ISO-8859-1"}, {"", "windows-1252", "CP1252"},
        {"\ufeff", "UTF-8", "UTF-16LE"},  {"\ufeff", "ISO-8859-1", "UTF-8"},
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        const char *text = format("%s<?xml version='1.0' encoding='%s'?>\n"
                                  "<o><PO>Köln-é</PO><!--%09000d--><Change>ß</Change></o>",
                                  forms[i].mark, forms[i].declared, 0);
        struct buffer bytes = recode(text, forms[i].encoding);
        struct examined examined = examine_bytes(by_order, bytes.data, bytes.size);
        assert_string_equal(examined.key ? examined.key : examined.error, "Köln-é/ß");
    }
    assert_invalid(examine(by_order, "<o><PO>K\xf6ln</PO></o>"), "not proper UTF-8");
}

static void a_missing_key_is_invalid(void **state)
{
    (void)state;
    assert_invalid(examine(by_order, "<o/>"), "no business key");
    assert_invalid(examine(by_order, "<o><PO> </PO><Change/></o>"), "finds nothing");
    assert_invalid(examine((struct content_settings){.key = "number(//PO)"}, "<PO>x</PO>"),
                   "finds nothing");
    assert_invalid(examine(by_order, format("<PO>%01024d</PO>", 1)), "limit of 1024 bytes");
    assert_string_equal(examine(by_order, "<PO>45</PO>").key, "45/");
}

static void a_default_namespace_is_named_only_where_it_is_the_cause(void **state)
{
    (void)state;
    const char *order = "<o xmlns='urn:orders'><PO>45</PO></o>";
    assert_invalid(examine(by_order, order), "default namespace; add \"namespace.d = urn:orders\"");
    assert_lacks(examine(by_order, "<o xmlns='urn:orders'/>").error, "namespace");
    struct content_settings declared = {.key = "//Po:PO",
                                        .namespaces = list((char *[]){"Po=urn:orders"}, 1)};
    assert_string_equal(examine(declared, order).key, "45");
}

static void wrong_expressions_are_found_before_any_payload(void **state)
{
    (void)state;
    assert_unusable((struct content_settings){.key = "concat(//PO"}, "not a valid XPath");
    assert_unusable((struct content_settings){.key = "//a[p:PO]"}, "namespace.PREFIX");
    assert_unusable((struct content_settings){.key = "//p:PO"}, "namespace.PREFIX");
    assert_unusable((struct content_settings){.key = "upper-case(//PO)"}, "upper-case");
    assert_unusable((struct content_settings){.key = "document(//PO)"}, "document");
    assert_unusable((struct content_settings){.key = "//a[$b]"}, "not a valid XPath");
    assert_unusable((struct content_settings){.key_regex = "(a"}, "missing closing parenthesis");
    assert_unusable((struct content_settings){.namespaces = list((char *[]){"a=x", "a=y"}, 2)},
                    "already stands for x");
}

static struct examined by_regex(char *regex, const char *text)
{
    return examine((struct content_settings){.key_regex = regex}, text);
}

static void a_regex_finds_the_key_of_edi_and_csv(void **state)
{
    (void)state;
    assert_string_equal(by_regex("BGM\\+220\\+([^+']+)\\+(\\d+)", "UNH+1'BGM+220+PO7+9'").key,
                        "PO7/9");
    assert_string_equal(by_regex("(PO|SO)(?<key>\\d+)", "PO77").key, "77");
    assert_string_equal(by_regex("PO\\d+", "\xff PO77").key, "PO77");
    assert_string_equal(by_regex("^H,(\\w+)$", "\ufeffH,77\r\nL,1\r\n").key, "77");
    assert_string_equal(by_regex("^H,([^,\\n]+)", "X\r\nH, 77\r\n").key, "77");
    assert_string_not_equal(by_regex("(.*),(.*)", "a/b,c").key, by_regex("(.*),(.*)", "a,b/c").key);
    assert_invalid(by_regex("PO\\d+", ""), "finds nothing");
    assert_invalid(by_regex("H,(.*),(x)?", "H, ,"), "only blanks");
    assert_invalid(examine_bytes((struct content_settings){.key_regex = "PO.+"}, "PO1\0002", 5),
                   "NUL bytes");
}

static void equal_fields_give_equal_lines(void **state)
{
    (void)state;
    struct content_settings one = {.fields = list((char *[]){"net=//Net", "id=//C[@k='a']"}, 2)};
    struct content_settings other = {.fields = list((char *[]){"id=//C[@k='a']", "net=//Net"}, 2)};
    const char *line = examine(one, "<o><C k='a'>x</C><Net> 9.50 </Net></o>").fields;
    assert_string_equal(line, "{\"id\":\"x\",\"net\":\"9.50\"}");
    assert_string_equal(line, examine(other, "<o><Net>9.50</Net><C k='a'>x</C></o>").fields);
    assert_null(examine(one, "<o/>").fields);
    assert_null(examine(one, "<o/>").error);
}

static const char *scheme_of(struct content_settings settings)
{
    return keep(content_key_scheme(&settings));
}

static const char *key_under(const char *scheme, const char *text)
{
    struct error err = {0};
    struct content *content = content_of_scheme(scheme, 1000, &err);
    assert_ok(content, &err);
    struct buffer bytes = {.data = (char *)text, .size = strlen(text)};
    struct source payload = source_of_buffer(&bytes);
    struct content_result result = {0};
    assert_ok(content_examine(content, &(struct content_facts){0}, &payload, &result, &err), &err);
    content_free(content);
    return keep(result.key);
}

static void a_scheme_makes_its_keys_again(void **state)
{
    (void)state;
    struct content_settings settings = {.key = "//p:PO",
                                        .namespaces = list((char *[]){"p=urn:a=b", "q=urn:q"}, 2)};
    const char *scheme = scheme_of(settings);
    assert_string_equal(scheme, "{\"namespaces\":{\"p\":\"urn:a=b\"},\"xpath\":\"//p:PO\"}");
    assert_string_equal(key_under(scheme, "<PO xmlns='urn:a=b'>45</PO>"), "45");
    scheme = scheme_of((struct content_settings){.key_regex = "\xa7(\\d+)"});
    assert_string_equal(key_under(scheme, "1 \xa7"
                                          "45"),
                        "45");
    assert_null(scheme_of((struct content_settings){.schema = "order.xsd"}));
}

static void the_reference_is_read_from_a_reply_if_it_is_there(void **state)
{
    (void)state;
    struct error err = {0};
    struct content *content = content_new(&(struct content_settings){.reference = "//Id"}, &err);
    const char *replies[] = {"<r><Id> SO-9 </Id></r>", "<r/>", "{\"Id\": 9}", ""};
    for (size_t i = 0; i < COUNT_OF(replies); i++) {
        struct buffer reply = {.data = (char *)replies[i], .size = strlen(replies[i])};
        assert_true(text_equal(keep(content_reference(content, &reply)), i ? NULL : "SO-9"));
    }
    content_free(content);
}

static void a_name_follows_its_template(void **state)
{
    (void)state;
    struct content_settings settings = {.name = "{lane}-{SEQ:4}-{seq}{period}-{stem}.{ext}.{file}"};
    assert_string_equal(examine(settings, "no XML").name, "acme-0007-7-Acme_7.xml.Acme_7.xml");
    settings = (struct content_settings){.name = "{key}.xml", .key = "/PO"};
    assert_string_equal(examine(settings, "<PO>45/../1</PO>").name, "45_.._1.xml");
    assert_invalid(examine(settings, "<PO>../45</PO>"), "no dot first");
    assert_invalid(examine(settings, format("<PO>%0252d</PO>", 1)), "1 to 255 bytes");
    assert_unusable((struct content_settings){.name = "{key}.xml"}, "where [duplicates] makes one");
    assert_unusable((struct content_settings){.name = "{seq"}, "expected {file}");
    assert_unusable((struct content_settings){.name = "out/{file}"}, "no slash");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_resend_has_the_same_key_and_a_change_does_not),
        cmocka_unit_test(every_encoding_gives_the_same_key),
        cmocka_unit_test(a_missing_key_is_invalid),
        cmocka_unit_test(a_default_namespace_is_named_only_where_it_is_the_cause),
        cmocka_unit_test(wrong_expressions_are_found_before_any_payload),
        cmocka_unit_test(a_regex_finds_the_key_of_edi_and_csv),
        cmocka_unit_test(equal_fields_give_equal_lines),
        cmocka_unit_test(a_scheme_makes_its_keys_again),
        cmocka_unit_test(the_reference_is_read_from_a_reply_if_it_is_there),
        cmocka_unit_test(a_name_follows_its_template),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
