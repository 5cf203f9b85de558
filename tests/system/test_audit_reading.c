/* What auditors read: exports, traces, suspected duplicates and the report. */

#include "eoio/audit/plot.h"
#include "eoio/base/json.h"
#include "eoio/base/text.h"
#include "support/chronicle.h"
#include "support/stores.h"
#include "support/story.h"

#include <string.h>

#define output(...) assert_exit(eoio("audit", __VA_ARGS__), 0).out

static const char two_lanes[] = "received a:1; received b:1; delivered a:1; wait 3600;"
                                "delivered b:1";

static size_t occurrences(const char *text, const char *part)
{
    size_t count = 0;
    for (text = strstr(text, part); text; text = strstr(text + 1, part))
        count++;
    return count;
}

/* As an independent reader sees it: an array of objects. */
static json_t *read_csv(const char *text)
{
    const char *program = "import csv, json, sys; print(json.dumps(list(csv.DictReader("
                          "open(sys.argv[1], encoding='utf-8-sig', newline='')))))";
    const char *path = put_file(scratch(), "export.csv", text);
    return parse_json(assert_exit(command("/usr/bin/python3", "-c", program, path), 0).out);
}

#define exported(...) column(read_csv(output("export", "--format", "csv", __VA_ARGS__)), "n")

static void json_lines_are_the_chain_itself(void **state)
{
    (void)state;
    json_t *records = chronicle(two_lanes);
    assert_string_equal(output("export", chronicle_job(records)), chronicle_text(records));
}

static void filters_select_by_time_lane_and_event(void **state)
{
    (void)state;
    const char *job = chronicle_job(chronicle(two_lanes));
    assert_string_equal(exported(job), "1 2 3 4 5");
    assert_string_equal(exported(job, "--lane", "B"), "3 5");
    assert_string_equal(exported(job, "--event", "Delivered"), "4 5");
    assert_string_equal(
        exported(job, "--since", "2026-01-01T00:00:01Z", "--until", "2026-01-01T00:00:03Z"), "2 3");
    assert_string_equal(exported(job, "--since", "2026-01-01T00:30", "--lane", "a"), "");
    assert_contains(assert_exit(eoio("audit", "export", job, "--event", "deliverd"), 2).err,
                    "the nearest is \"delivered\"");
    assert_exit(eoio("audit", "export", job, "--since", "2026-02-01", "--until", "2026-01-01"), 2);
}

static void one_date_for_both_ends_is_that_day(void **state)
{
    (void)state;
    const char *job = chronicle_job(chronicle("received 1; wait 86400; received 2"));
    assert_string_equal(exported(job, "--since", "2026-01-01", "--until", "2026-01-01"), "1 2");
    assert_string_equal(exported(job, "--since", "2026-01-02", "--until", "2026-01-02"), "3");
    assert_string_equal(exported(job, "--since", "2026-01-01", "--until", "2026-01-02"), "1 2");
    assert_string_equal(exported(job, "--until", "2026-01-02"), "1 2");
    assert_string_equal(exported(job, "--since", "2026-01-01T00:00:01", "--until", "2026-01-01"),
                        "2");
}

static void a_search_finds_the_words_that_are_shown(void **state)
{
    (void)state;
    const char *job = chronicle_job(
        chronicle("received a:1; dead a:1 reason=rejected error=MÜLLER;"
                  "requeued a:1 user=ann reason=fixed; skipped b:1-4 user=bo reason=lost"));
    static const char *const cases[][2] = {
        {"dead letter (REJECTED)", "3"},
        {"müller", "3"},
        {"Queued again, decided by ann: fixed", "4"},
        {"gave up on numbers 1 to 4", "5"},
        {"100 bytes", "2"},
        {"2026-01-01 00:00:02\tdead\ta\ta:1.xml", "3"},
        {"00:00:04", "5"},
        {"decided by", "4 5"},
        {"prev", ""},
        {".*", ""},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_string_equal(exported(job, "--text", cases[i][0]), cases[i][1]);
    const char *page = output("report", job, "--text", "gave up");
    assert_contains(page, "Records found <small>1<");
    assert_lacks(page, "Queued again");
}

static const char *all_that_is_shown(const char *job)
{
    return format("%s%s%s%s", output("export", job, "--event", "delivered", "--lane", "a"),
                  output("export", job, "--since", "2020-01-01", "--target", "main"),
                  output("trace", job, "a_1.xml"), output("duplicates", job));
}

static const char *store_of(const struct story *story)
{
    const char *url = strstr(get_file(story->folder, "job.ini"), "postgresql://");
    return url ? format("%.*s", (int)strcspn(url, "\n"), url)
               : format("%s/ORDERS.state", story->folder);
}

static void a_changed_column_changes_no_search_and_fails_verify(void **state)
{
    (void)state;
    struct story story = story_new(NULL, "command = true");
    put_file(story.staging, "a_1.xml", "same");
    put_file(story.staging, "a_2.xml", "same");
    story_run(&story, 0);
    const char *place = store_of(&story);
    bool url = text_starts(place, "postgresql://");
    const char *shown = all_that_is_shown(story.job);
    /* The column, what it becomes, and what it was. */
    static const char *const changes[][3] = {
        {"event", "'held'", "'delivered'"},
        {"file", "'x'", "'a_1.xml'"},
        {"lane", "'b'", "'a'"},
        {"time", "-time", "-time"},
        {"entry", "entry + 9", "entry - 9"},
        {"target", "2", "1"},
        {"time", "time || 'x'", "time + 0"},
        {"entry", "entry || 'x'", "entry + 0"},
        {"target", "1.5", "1"},
    };
    /* Only SQLite takes the last three, which are of another type. */
    for (size_t i = 0; i < sizeof changes / sizeof *changes - (url ? 3 : 0); i++) {
        const char *const *change = changes[i];
        stores_tamper(place, "keys.db",
                      format("UPDATE journal SET %s = %s WHERE n = 4", change[0], change[1]));
        assert_contains(assert_exit(eoio("audit", "verify", story.job), 1).out,
                        format("record 4: its column %s ", change[0]));
        assert_string_equal(all_that_is_shown(story.job), shown);
        stores_tamper(place, "keys.db",
                      format("UPDATE journal SET %s = %s WHERE n = 4", change[0], change[2]));
    }
    assert_exit(eoio("audit", "verify", story.job), 0);
    stores_tamper(place, "keys.db", "UPDATE totals SET count = 7 WHERE event = 'delivered'");
    assert_contains(assert_exit(eoio("audit", "verify", story.job), 1).out, "total of delivered");
    stores_tamper(place, "keys.db",
                  url ? "CREATE OR REPLACE VIEW journal_file AS SELECT * FROM journal WHERE n <> 4"
                      : "UPDATE journal SET file = CAST(file AS BLOB) WHERE n = 4");
    assert_contains(assert_exit(eoio("audit", "verify", story.job), 1).out,
                    "index of the log by file");
}

static void a_changed_lane_queue_or_archive_fails_verify(void **state)
{
    (void)state;
    struct story story = story_new(NULL, "command = true\n[target.lake]\ncommand = :\n"
                                         "[archive]\nkeep = 1d\n");
    story_stage(&story, "a_1.xml b_2.xml");
    story_run(&story, 75);
    /* A change, its undoing, and what verify says in between. */
    static const char *const changes[][3] = {
        {"UPDATE files SET name = 'x' WHERE name = 'a_1.xml'",
         "UPDATE files SET name = 'a_1.xml' WHERE name = 'x'", "the archive has x as entry"},
        {"UPDATE archive SET time = time + 1 WHERE target = 2",
         "UPDATE archive SET time = time - 1 WHERE target = 2", "target lake: the archive has a_1"},
        {"UPDATE files SET size = size + 1 WHERE name = 'b_2.xml'",
         "UPDATE files SET size = size - 1 WHERE name = 'b_2.xml'", "the store has b_2.xml as"},
        {"UPDATE lanes SET next = highest WHERE name = 'b'",
         "UPDATE lanes SET next = NULL WHERE name = 'b'", "the lane b at another number"},
        {"UPDATE lanes SET target = 9 WHERE name = 'a' AND target = 1",
         "UPDATE lanes SET target = 1 WHERE target = 9", "has forgotten where a lane"},
        {"UPDATE deliveries SET target = 9 WHERE target = 1",
         "UPDATE deliveries SET target = 1 WHERE target = 9", "lacks 1 of the files"},
    };
    for (size_t i = 0; i < sizeof changes / sizeof *changes; i++) {
        stores_tamper(store_of(&story), "keys.db", changes[i][0]);
        assert_contains(assert_exit(eoio("audit", "verify", story.job), 1).out, changes[i][2]);
        stores_tamper(store_of(&story), "keys.db", changes[i][1]);
    }
    assert_exit(eoio("audit", "verify", story.job), 0);
}

static void an_unsorted_file_that_is_gone_fails_verify(void **state)
{
    (void)state;
    struct story story = story_new(NULL, "command = true\n[content]\nunpack = gzip\n");
    story_stage(&story, "a_1.xml a_2.xml a_3.xml a_4.xml a_5.xml a_6.xml b_1.xml c_1.xml");
    story_run(&story, 1);
    char *ids = keep(text_copy(story_letters(&story, "id")));
    for (const char *id; (id = strsep(&ids, " ")) && ids;)
        assert_exit(eoio("dlq", "retry", story.job, id, "--reason", "r"), 0);
    assert_contains(output("verify", story.job), "8 still waiting");
    stores_tamper(store_of(&story), "keys.db", "DELETE FROM unsorted");
    assert_contains(assert_exit(eoio("audit", "report", story.job), 1).out,
                    "the store does not agree with its log.</h2><p class=fault>the store lacks 7");
}

static void a_verdict_says_what_its_rules_leave_unproved(void **state)
{
    (void)state;
    assert_contains(
        output("verify", "--file", chronicle_file("config gaps=ignore; received 5; delivered 5")),
        "does not show that none is missing");
    const char *twice = output("verify", "--file",
                               chronicle_file("received 1; delivered 1; received 1b;"
                                              "dead 1b reason=conflict; requeued 1b user=ann;"
                                              "delivered 1b out_of_order"));
    assert_contains(twice, "Its number may have gone out before");
    assert_lacks(twice, "and in order");
}

static void csv_cells_stay_text_in_a_spreadsheet(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"=1+1", "'=1+1"},
        {" +1", "' +1"},
        {"-1", "'-1"},
        {"@SUM(A1)", "'@SUM(A1)"},
        {"\t=1", "\\x09=1"},
        {"a;=1;b", "a;'=1;b"},
        {"two\nlines, \"quoted\"", "two\\nlines, \"quoted\""},
        {"Müller", "Müller"},
        {"007", "'007"},
        {"20261231093000000001", "'20261231093000000001"},
        {"4500001234", "4500001234"},
    };
    json_t *records = chronicle("");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        json_array_append_new(records, json_pack("{ssssss}", "event", "received", "file",
                                                 cases[i][0], "kind", cases[i][0]));
    json_t *rows = read_csv(output("export", chronicle_job(records), "--format", "csv"));
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_string_equal(json_get_text(json_array_get(rows, i + 1), "file"), cases[i][1]);
    assert_string_equal(json_get_text(json_array_get(rows, 1), "details"), "{\"kind\":\"=1+1\"}");
}

static void a_trace_tells_one_files_story(void **state)
{
    (void)state;
    const char *job = chronicle_job(
        chronicle("received 1; received 2; dead 1 reason=rejected error=no\x1b[2J;"
                  "requeued 1 user=ann reason=fixed; delivered 1 target=erp reference=4711"));
    assert_string_equal(output("trace", job, "1.xml"),
                        "2026-01-01T00:00:01.000Z  entry 1  Received as number 1, 100 bytes\n"
                        "2026-01-01T00:00:03.000Z  entry 1  Dead letter (rejected): no\\x1b[2J\n"
                        "2026-01-01T00:00:04.000Z  entry 1  Queued again, decided by ann: fixed\n"
                        "2026-01-01T00:00:05.000Z  entry 1  Delivered to erp, reference 4711\n");
    assert_string_equal(column(parse_json(output("trace", job, "2.xml", "--json")), "event"),
                        "received");
    assert_contains(assert_exit(eoio("audit", "trace", job, "3.xml"), 1).err,
                    "no file named 3.xml");
}

static void a_trace_tells_why_a_file_waited_and_what_went_before(void **state)
{
    (void)state;
    json_t *records = chronicle(
        "received a:1; delivered a:1; received a:6; received b:1; retry b:1 reason=outage;"
        "received a:2; dead a:2 reason=rejected; requeued a:2 user=ann reason=fixed; delivered a:2;"
        "skipped a:3-5 user=bo reason=lost; delivered a:6; reset a:2/1 user=cy reason=new;"
        "held a:0 user=di reason=wait; received a:2/1; received a:2/3");
    json_put_text(json_array_get(records, 0), "hours", "daily 09:00-17:00 UTC");
    const char *job = chronicle_job(records);
    const char *story = output("trace", job, "a:6.xml");
    assert_contains(story, "a:2.xml: Delivered\n");
    assert_contains(story, "Gave up on numbers 3 to 5, decided by bo: lost\n");
    assert_contains(story, "It waited for number 2, which came only at 2026-01-01T00:00:06");
    assert_contains(story, "It waited behind number 2, a dead letter");
    assert_contains(story, "It waited for numbers 3 to 5, given up");
    assert_contains(story, "The target was down");
    assert_contains(story, "kept it waiting until 2026-01-01T09:00");
    assert_lacks(story, "held");

    story = output("trace", job, "a:2/3.xml");
    assert_contains(story, "Numbering restarts at number 1, decided by cy");
    assert_contains(story, "a:6.xml: Delivered\n");
    assert_contains(story, "Its lane was held from");
    assert_contains(story, "its lane stands at number 1");
    assert_lacks(story, "down");
}

static void equal_fields_or_bytes_are_suspected_though_keys_differ(void **state)
{
    (void)state;
    const char *job = chronicle_job(
        chronicle("delivered 1 business_key=A fields=acme/90; delivered 2 fields=acme/70;"
                  "delivered 3 business_key=B fields=acme/90; wait 3600;"
                  "delivered 4 sha256=ff fields=x; delivered 5 sha256=ff fields=x;"
                  "delivered 6 fields=acme/70 duplicate; received 7 sha256=ff"));
    json_t *groups = parse_json(output("duplicates", job, "--json"));
    assert_string_equal(column(groups, "same"), "fields bytes");
    assert_string_equal(column(json_object_get(json_array_get(groups, 0), "deliveries"), "file"),
                        "1.xml 3.xml");
    assert_string_equal(column(json_object_get(json_array_get(groups, 1), "deliveries"), "file"),
                        "4.xml 5.xml");
    assert_contains(output("duplicates", job), "3.xml  key B\n");
    assert_lacks(output("duplicates", job, "--since", "2026-01-01T00:30"), "acme");
    assert_string_equal(output("duplicates", job, "--since", "2026-02-01"),
                        "No suspected duplicates.\n");
}

static void an_order_sent_again_under_a_new_number_is_found_by_its_fields(void **state)
{
    (void)state;
    const char *folder = scratch();
    const char *staging = make_folder(folder, "in");
    make_folder(folder, "out");
    const char *job = put_file(folder, "job.ini",
                               "[job]\nname = ORDERS\n[staging]\nurl = in\nready = rename\n"
                               "[target]\nurl = out\n[duplicates]\nkey = /o/@id\n"
                               "field.customer = /o/@to\nfield.net = /o/@net\n");
    put_file(staging, "1.xml", "<o id='A' to='acme' net='90'/>");
    put_file(staging, "2.xml", "<o id='B' to='acme' net='70'/>");
    put_file(staging, "3.xml", "<o id='A' to='acme' net='90'/>");
    put_file(staging, "4.xml", "<o id='C' to='acme' net='90'/>");
    assert_exit(eoio("run", job), 0);
    json_t *groups = parse_json(output("duplicates", job, "--json"));
    assert_string_equal(column(groups, "value"), "{\"customer\":\"acme\",\"net\":\"90\"}");
    assert_string_equal(column(json_object_get(json_array_get(groups, 0), "deliveries"), "file"),
                        "1.xml 4.xml");
    assert_contains(output("verify", job), "3 delivered once each and in order, 1 duplicate.");
}

/* The text of a report's list: each cell after a bar, and each row on a line. */
static const char *list_of(const char *page, const char *title)
{
    struct buffer out = {0};
    assert_contains(page, format("<h2>%s", title));
    const char *at = strstr(page, format("<h2>%s", title));
    const char *end = strstr(at + 1, "<h2>");
    for (; at < end; at += strcspn(at, "<")) {
        buffer_text(&out, strncmp(at, "<td", 3) ? "" : "|");
        at = strchr(at, '>') + 1;
        buffer_add(&out, at, strcspn(at, "<"));
    }
    return keep(buffer_take(&out));
}

static void the_report_lists_each_gap_with_how_it_ended(void **state)
{
    (void)state;
    const char *log = chronicle_file(
        "received a:2; wait 299; received a:1; delivered a:1; delivered a:2;"
        "received a:3; received a:4; dead a:3; wait 60; received a:3b; replaced a:3 by=a:3b;"
        "delivered a:3b; delivered a:4;"
        "received b:4; wait 59; skipped b:1-3 user=ann reason=lost; delivered b:4;"
        "received b:6; received b:9");
    const char *gaps = list_of(output("report", "--file", log), "Gaps");
    assert_contains(gaps, "Gaps that held a lane 4\n");
    assert_contains(gaps, "|2026-01-01T00:00:01.000Z|a|number 1|5m|arrived\n");
    assert_contains(gaps, "|b|numbers 1 to 3|1m|skipped\n");
    assert_contains(gaps, "|b|number 5||still open\n");
    assert_contains(gaps, "|b|numbers 7 to 8||still open\n");
}

static void a_gap_keeps_its_whole_range_however_it_is_filled(void **state)
{
    (void)state;
    const char *log = chronicle_file(
        "received a:5; received a:2; received a:4; received a:3; received a:1; delivered a:1;"
        "received b:4; received b:1; delivered b:1; skipped b:2-3 user=ann;"
        "received c:9; received c:5; skipped d:1-7 user=ann; received d:8");
    const char *gaps = list_of(output("report", "--file", log), "Gaps");
    assert_contains(gaps, "Gaps that held a lane 3\n");
    assert_contains(gaps, "|a|numbers 1 to 4|4s|arrived\n");
    assert_contains(gaps, "|b|numbers 1 to 3|3s|partly arrived, the rest skipped\n");
    assert_contains(gaps, "|c|numbers 1 to 8||still open: numbers 1 to 4, numbers 6 to 8\n");
}

static void the_report_says_who_decided_what_and_why_as_text(void **state)
{
    (void)state;
    const char *log = chronicle_file(
        "skipped 1 user=ann reason=<script>; received 2; delivered 2; duplicate 2b kind=resend;"
        "received 1 file=a&b; dead 1 file=a&b reason=late; requeued 1 file=a&b user=bo reason=ok;"
        "delivered 1 file=a&b out_of_order");
    const char *page = output("report", "--file", log);
    assert_contains(page, "Verified, with deliveries that went out of order");
    assert_contains(list_of(page, "Skipped"), "|Gave up on number 1|ann|&#60;script&#62;\n");
    assert_contains(list_of(page, "Manual"), "|a&#38;b|Queued again|bo|ok\n");
    assert_contains(list_of(page, "Duplicates"), "|2b.xml|Duplicate (resend)\n");
    assert_contains(list_of(page, "Deliveries out"), "|Delivered out of order\n");
    assert_int_equal(occurrences(page, "<circle"), 2);
    assert_lacks(page, "<script");
    assert_lacks(page, "://");

    page = output("report", "--file", log, "--rows", "1");
    assert_contains(list_of(page, "Manual"), "For all, use --rows 2");
    assert_lacks(page, "Queued again");
    page = output("report", "--file", log, "--since", "2026-01-01T00:00:04Z");
    assert_contains(list_of(page, "Manual"), "Manual decisions 1\n");
}

static void a_report_on_a_faulty_log_says_so_first(void **state)
{
    (void)state;
    const char *job = chronicle_job(chronicle("received 2; delivered 2"));
    const char *page = assert_exit(eoio("audit", "report", job), 1).out;
    assert_ptr_equal(strstr(page, "<h2>"), strstr(page, "<h2>Failed"));
    assert_contains(page, "number 2 overtakes 1");
}

static void a_plot_of_a_million_stays_small_and_keeps_its_exceptions(void **state)
{
    (void)state;
    static struct plot plot;
    struct buffer out = {0};
    for (int64_t i = 1; i <= 1000000; i++)
        plot_add(&plot, (struct plot_point){i, i}, i % 300001 == 0);
    plot_draw(&plot, &out);
    assert_in_range(occurrences(out.data, "<circle"), PLOT_POINTS / 2, PLOT_POINTS + 3);
    assert_int_equal(occurrences(strstr(out.data, "rings"), "<circle"), 3);
    assert_contains(out.data, "One delivery in 512 is drawn");
    buffer_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(json_lines_are_the_chain_itself),
        cmocka_unit_test(filters_select_by_time_lane_and_event),
        cmocka_unit_test(one_date_for_both_ends_is_that_day),
        cmocka_unit_test(a_search_finds_the_words_that_are_shown),
        cmocka_unit_test(a_changed_column_changes_no_search_and_fails_verify),
        cmocka_unit_test(a_changed_lane_queue_or_archive_fails_verify),
        cmocka_unit_test(an_unsorted_file_that_is_gone_fails_verify),
        cmocka_unit_test(a_verdict_says_what_its_rules_leave_unproved),
        cmocka_unit_test(a_trace_tells_why_a_file_waited_and_what_went_before),
        cmocka_unit_test(a_gap_keeps_its_whole_range_however_it_is_filled),
        cmocka_unit_test(csv_cells_stay_text_in_a_spreadsheet),
        cmocka_unit_test(a_trace_tells_one_files_story),
        cmocka_unit_test(equal_fields_or_bytes_are_suspected_though_keys_differ),
        cmocka_unit_test(an_order_sent_again_under_a_new_number_is_found_by_its_fields),
        cmocka_unit_test(the_report_lists_each_gap_with_how_it_ended),
        cmocka_unit_test(the_report_says_who_decided_what_and_why_as_text),
        cmocka_unit_test(a_report_on_a_faulty_log_says_so_first),
        cmocka_unit_test(a_plot_of_a_million_stays_small_and_keeps_its_exceptions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
