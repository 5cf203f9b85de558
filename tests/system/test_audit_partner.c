/* A lane's report and extract, in its partner's hands. */

#include "eoio/base/digest.h"
#include "eoio/base/json.h"
#include "eoio/base/memory.h"
#include "support/chronicle.h"

#include <string.h>

#define audit(status, ...) assert_exit(eoio("audit", __VA_ARGS__), status)

struct keys {
    const char *secret;
    const char *public;
};

static struct keys new_keys(void)
{
    const char *folder = scratch();
    struct keys keys = {format("%s/key", folder), format("%s/key.pub", folder)};
    assert_exit(command("openssl", "genpkey", "-algorithm", "ed25519", "-out", keys.secret), 0);
    assert_exit(command("openssl", "pkey", "-pubout", "-in", keys.secret, "-out", keys.public), 0);
    return keys;
}

static const char history[] =
    "received globex:1; delivered globex:1 business_key=K;"
    "received acme:1; duplicate acme:1 kind=business original_file=globex_1 business_key=K;"
    "passed acme:1 reason=duplicate;"
    "skipped acme:2 user=globex-admin reason=globex;"
    "received acme:3; dead acme:3 reason=rejected error=globex; requeued acme:3 user=ann "
    "reason=globex;"
    "delivered acme:3 target=/out/globex sent_file=globex/3 reference=globex fields=globex;"
    "received globex:2; received acme:4; delivered acme:4; dead globex:2 reason=rejected";

static const char *saved(const char *text)
{
    return put_file(scratch(), "file", text);
}

static void it_lists_each_delivery_and_names_nobody_else(void **state)
{
    (void)state;
    json_t *records = chronicle(history);
    json_put_text(json_array_get(records, 0), "pattern", "{lane:acme|globex}");
    json_array_append_new(
        records, json_pack("{ssssss}", "event", "held", "user", "ann", "reason", "globex"));
    json_t *further = json_deep_copy(json_array_get(records, 0));
    json_put_text(further, "target_name", "globex");
    json_array_append_new(records, further);
    const char *folder = scratch();
    const char *page = audit(0, "report", "--file", saved(chronicle_text(records)), "--lane",
                             "ACME", "--extract", format("%s/extract", folder))
                           .out;
    assert_contains(page, "Deliveries <small>2<");
    assert_contains(page, digest_of("acme:4", strlen("acme:4")).hex);
    assert_contains(page, "Delivery held");
    assert_lacks(page, "globex");
    assert_lacks(get_file(folder, "extract"), "globex");
    assert_contains(audit(0, "report", "--file", format("%s/extract", folder)).out,
                    "Deliveries <small>2<");
    assert_contains(audit(2, "report", "--file", chronicle_file(history), "--lane", "acne").err,
                    "no record of a lane acne");
}

static const char *extract_without_seal(const json_t *records)
{
    const char *folder = scratch();
    audit(0, "report", "--file", saved(chronicle_text(records)), "--lane", "acme", "--extract",
          format("%s/extract", folder));
    const char *text = get_file(folder, "extract");
    return format("%.*s", (int)(strstr(text, "{\"seal\"") - text), text);
}

/* So nothing about them can be counted from it, or guessed against its hashes. */
static void an_extract_is_the_same_whatever_the_others_did(void **state)
{
    (void)state;
    json_t *all = chronicle(history);
    json_t *own = parse_json("[]");
    for (size_t i = 0; i < json_array_size(all); i++) {
        json_t *record = json_deep_copy(json_array_get(all, i));
        if (json_get_number(record, "entry"))
            json_put_number(record, "entry", 1000 + 7 * json_get_number(record, "entry"));
        if (!text_equal(json_get_text(record, "lane"), "globex"))
            json_array_append(own, record);
        json_decref(record);
    }
    assert_string_equal(extract_without_seal(all), extract_without_seal(own));
}

static void the_partner_notices_any_record_that_is_changed_or_left_out(void **state)
{
    (void)state;
    struct keys keys = new_keys();
    const char *job = chronicle_job(chronicle(history));
    const char *extract = format("%s/extract", scratch());
    audit(0, "report", job, "--lane", "acme", "--extract", extract, "--key", keys.secret);
    const char *verdict = audit(0, "verify", "--file", extract, "--public-key", keys.public).out;
    assert_contains(verdict, "12 records of lane acme, 3 received, 2 delivered once each and in");
    assert_contains(verdict, "the seal holds for records 1 to 12");
    assert_contains(audit(0, "verify", "--file", extract).err, "only with --public-key");
    audit(1, "verify", "--file", extract, "--public-key", new_keys().public);
    static const char *const edits[] = {"1d",
                                        "6d",
                                        "11,12d",
                                        "12,$d",
                                        "$d",
                                        "12s/acme:4/acme:5/",
                                        "13s/\"time\":\"2/\"time\":\"1/"};
    for (size_t i = 0; i < COUNT_OF(edits); i++)
        audit(1, "verify", "--file", saved(command("sed", edits[i], extract).out), "--public-key",
              keys.public);

    /* Whoever has the log can tell whether the signer left anything out. */
    const char *grown = chronicle_file(format("%s; received acme:5", history));
    const char *other = chronicle_file(format("received acme:9; %s", history));
    audit(0, "verify", "--file", grown, "--lane", "acme", "--seal", extract);
    audit(1, "verify", "--file", other, "--lane", "acme", "--seal", extract);
    assert_contains(audit(1, "verify", job, "--seal", extract).out, "name its lane with --lane");
}

static void an_extract_verifies_however_it_was_saved_or_the_cause_is_named(void **state)
{
    (void)state;
    struct keys keys = new_keys();
    const char *job = chronicle_job(chronicle(history));
    const char *extract = format("%s/extract", scratch());
    /* Number 4 has come by then, and goes out afterwards. */
    audit(0, "prune", job, "--before", "2026-01-01T00:00:13", "--to", format("%s/old", scratch()));
    const char *page =
        audit(0, "report", job, "--lane", "acme", "--extract", extract, "--key", keys.secret).out;
    assert_contains(page, "Deliveries <small>1<");
    assert_lacks(format("%s%s", page, command("cat", extract).out), "globex");
    static const char *const ways[][2] = {
        {"sed '1s/^/\\xef\\xbb\\xbf/; s/$/\\r/'", NULL},
        {"tr '\\n' '\\r'", NULL},
        {"iconv -t UTF-16", "is UTF-16"},
    };
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        const char *copy = format("%s/copy", scratch());
        assert_exit(command("sh", "-c", format("%s <$0 >$1", ways[i][0]), extract, copy), 0);
        struct outcome checks[] = {
            eoio("audit", "verify", "--file", copy, "--public-key", keys.public),
            command("jobs/check-audit.py", copy, copy, keys.public)};
        for (size_t k = 0; k < COUNT_OF(checks); k++)
            assert_contains(assert_exit(checks[k], ways[i][1] != NULL).err,
                            ways[i][1] ? ways[i][1] : "");
    }
    assert_exit(command("jobs/check-audit.py", extract, extract, new_keys().public), 1);
    assert_contains(audit(1, "verify", "--file", saved(page)).err, "such as a report");
}

static void nothing_is_signed_or_replaced_by_mistake(void **state)
{
    (void)state;
    const char *folder = scratch();
    const char *extract = format("%s/extract", folder);
    const char *log = chronicle_file(history);
    const char *broken = saved(command("sed", "2s/100/101/", log).out);
    assert_string_equal(
        audit(1, "report", "--file", broken, "--lane", "acme", "--extract", extract).out, "");
    assert_string_equal(listing(folder), "");
    audit(1, "report", "--file", log, "--lane", "acme", "--extract", log);
    audit(0, "report", "--file", log, "--lane", "acme", "--extract", extract);
    audit(0, "report", "--file", log, "--lane", "acme", "--extract", extract);
    audit(2, "report", "--file", log, "--extract", extract);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_lists_each_delivery_and_names_nobody_else),
        cmocka_unit_test(an_extract_is_the_same_whatever_the_others_did),
        cmocka_unit_test(the_partner_notices_any_record_that_is_changed_or_left_out),
        cmocka_unit_test(an_extract_verifies_however_it_was_saved_or_the_cause_is_named),
        cmocka_unit_test(nothing_is_signed_or_replaced_by_mistake),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
