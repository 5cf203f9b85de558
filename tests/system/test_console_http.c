/* The console as an HTTP client meets it. */

#include "eoio/audit/story.h"
#include "eoio/base/buffer.h"
#include "eoio/base/memory.h"
#include "eoio/base/text.h"
#include "support/chronicle.h"
#include "support/console.h"
#include "support/story.h"
#include "support/web.h"

#include <curl/curl.h>
#include <string.h>

struct request {
    const char *path;
    const char *token;
    const char *header;
    const char *body; /* Makes it a POST. */
    const char *ca_file;
};

struct reply {
    long status; /* 0 without an answer. */
    const char *head;
    const char *body;
};

static size_t collect(char *bytes, size_t size, size_t count, void *buffer)
{
    buffer_add(buffer, bytes, size * count);
    return size * count;
}

static struct reply send_request(struct served served, struct request request)
{
    struct buffer head = {0};
    struct buffer body = {0};
    struct reply reply = {0};
    struct curl_slist *headers = request.header ? curl_slist_append(NULL, request.header) : NULL;
    if (request.token)
        headers = curl_slist_append(headers, format("Authorization: Bearer %s", request.token));
    CURL *curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_URL, format("%s%s", served.url, request.path));
    curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_CAINFO, request.ca_file);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &body);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, &head);
    if (request.body)
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body);
    curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply.status);
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    reply.head = keep(buffer_take(&head));
    reply.body = keep(buffer_take(&body));
    return reply;
}

static struct reply assert_status(struct reply reply, long status)
{
    if (reply.status != status)
        fail_msg("HTTP %ld, expected %ld: %s", reply.status, status, reply.body);
    return reply;
}

#define expect(status, served, ...)                                                                \
    assert_status(send_request(served, (struct request){.path = __VA_ARGS__}), status)

static json_t *get(struct served served, const char *path)
{
    return parse_json(expect(200, served, path, .token = served.auditor_token).body);
}

static const char *decide(struct served served, const char *query, const char *body, long status)
{
    const char *path = format("/api/decide?job=ORDERS&user=Ann+Lee&reason=ticket+7&%s", query);
    return expect(status, served, path, .token = served.operator_token, .body = body).body;
}

static const char *letter_id(struct served served)
{
    return column(json_object_get(get(served, "/api/letters?job=ORDERS"), "letters"), "id");
}

static const char *seen_letter(struct served served, const char *id)
{
    json_t *letter = get(served, format("/api/letter?job=ORDERS&id=%s", id));
    return format("id=%s&seen=%s", id, json_get_text(letter, "version"));
}

static const char *seen_letters(struct served served, const char *search)
{
    json_t *page = get(served, format("/api/letters?job=ORDERS&%s", search));
    return format("id=all&%s&seen=%s", search, json_get_text(page, "version"));
}

/* Of the job for a NULL `lane`. */
static const char *seen(struct served served, const char *lane, const char *premise)
{
    json_t *figures = get(served, format("/api/job?job=ORDERS&lane=%s", lane ? lane : ""));
    if (lane)
        figures = json_array_get(json_object_get(figures, "lanes"), 0);
    return format("lane=%s&seen=%s", lane ? lane : "",
                  json_get_text(json_object_get(figures, "versions"), premise));
}

#define act(served, status, action, seen)                                                          \
    decide(served, format("action=%s&%s", action, seen), "", status)

static const char *found(struct served served, const char *query, const char *key)
{
    json_t *answer = get(served, format("/api/audit?job=ORDERS&%s", query));
    return column(json_object_get(answer, "records"), key);
}

static void all_data_needs_a_token_in_the_header(void **state)
{
    (void)state;
    static const char *const paths[] = {
        "/metrics",    "/api/session", "/api/jobs",    "/api/activity", "/api/letters",
        "/api/letter", "/api/payload", "/api/preview", "/api/audit",    "/api/export",
        "/api/verify", "/api/report",  "/api/decide",  "/api/archive",  "/api/archived",
        "/api/resend", "/api/job",
    };
    struct served served = serve(chronicle_job(chronicle("")));
    const char *token = served.operator_token;
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        expect(401, served, format("%s?job=ORDERS&token=%s", paths[i], token));
    expect(401, served, "/api/jobs", .token = token + 1);
    expect(401, served, "/api/jobs", .token = format("%s0", token));
    expect(401, served, "/api/jobs", .token = "");
    expect(200, served, "/api/jobs", .token = token);

    const char *head = expect(200, served, "/").head;
    assert_contains(head, "Content-Security-Policy: default-src 'none'; script-src 'self';");
    assert_contains(head, "X-Content-Type-Options: nosniff");
    expect(404, served, "/job.ini");
    served_stop(served);
}

static void tokens_are_generated_unless_given_and_then_never_shown(void **state)
{
    (void)state;
    const char *job = chronicle_job(chronicle(""));
    const char *file = put_file(scratch(), "token", "\xef\xbb\xbfsixteen-letters-long\r\n");
    struct served first = serve(job);
    struct served second = serve(job, "--token-file", file);
    assert_int_equal(strlen(first.operator_token), 48);
    assert_string_not_equal(first.operator_token, first.auditor_token);
    assert_string_not_equal(first.auditor_token, second.auditor_token);
    assert_contains(expect(200, second, "/api/session", .token = "sixteen-letters-long").body,
                    "\"operator\":true");
    served_stop(first);
    assert_lacks(served_stop(second).out, "sixteen");

#define refused(...) assert_exit(eoio("serve", "--listen", "127.0.0.1:0", __VA_ARGS__), 2).err
    assert_contains(refused(job, "--token-file", put_file(scratch(), "t", "short")), "at least 16");
    assert_contains(refused(job, "--token-file", file, "--auditor-token-file", file),
                    "must differ");
    assert_contains(refused(job, job), "has the same name");
    assert_contains(refused(job, "--cert", file), "go together");
    assert_contains(refused(job, "--cert", file, "--key", file), "not a certificate");
}

static void foreign_hosts_and_other_sites_are_refused(void **state)
{
    (void)state;
    struct served served = serve(chronicle_job(chronicle("")), "--host", "eoio.test:443, b.test");
#define with(status, line)                                                                         \
    expect(status, served, "/api/jobs", .token = served.operator_token, .header = (line))
    with(403, "Host: other.test");
    with(403, "Host: localhost.other.test");
    with(403, "Host: localhost:80@other.test");
    with(200, "Host: LOCALHOST:9000");
    with(200, "Host: [::1]:9000");
    with(200, "Host: eoio.test");
    with(200, "Host: b.test");
    with(403, "Origin: http://other.test");
    with(403, "Origin: http://127.0.0.1:1");
    with(403, "Origin: null");
    with(200, format("Origin: %s", served.url));
    with(403, "Sec-Fetch-Site: cross-site");
    with(403, "Sec-Fetch-Site: same-site");
    expect(403, served, "/", .header = "Host: other.test");
    served_stop(served);
}

static void tls_is_required_off_loopback_and_works(void **state)
{
    (void)state;
    const char *job = chronicle_job(chronicle(""));
    assert_contains(assert_exit(eoio("serve", job, "--listen", "0.0.0.0:0"), 2).err, "--cert");
    assert_contains(assert_exit(eoio("serve", job, "--listen", "[::]:0"), 2).err, "--cert");
    assert_contains(assert_exit(eoio("serve", job, "--listen", "8270"), 2).err, "127.0.0.1:8270");

    const char *pem = web_certificate("127.0.0.1");
    struct served served = serve(job, "--cert", pem, "--key", pem);
    assert_true(text_starts(served.url, "https://"));
    expect(200, served, "/api/jobs", .token = served.auditor_token, .ca_file = pem);
    const char *taken = served.url + strlen("https://");
    assert_contains(assert_exit(eoio("serve", job, "--listen", taken), 1).err, "already in use");
    served.url = format("http://%s", taken);
    expect(0, served, "/");
    served_stop(served);
}

static void lanes_show_their_gaps_and_a_broken_job_hides_no_other(void **state)
{
    (void)state;
    struct scene scene = scene_new("ORDERS");
    const char *folder = scratch();
    const char *other = put_file(folder, "other.ini",
                                 "[job]\nname = NEW\n[staging]\nurl = in\n"
                                 "ready = rename\n[target]\nurl = out\n");
    struct served served = serve(scene.job, other);
    json_t *jobs = get(served, "/api/jobs");
    assert_string_equal(column(jobs, "standing"), "attention clear");
    json_t *lanes = json_object_get(json_array_get(jobs, 0), "lanes");
    json_t *strip = json_object_get(json_array_get(lanes, 1), "strip");
    assert_string_equal(column(lanes, "lane"), "bolt acme");
    assert_string_equal(column(strip, "kind"), "missing queued missing queued");
    assert_string_equal(column(strip, "from"), "2 4 6 7");
    assert_string_equal(column(strip, "through"), "3 5 6 7");
    assert_string_equal(column(jobs, "polling"), "active never");
    assert_contains(column(lanes, "trouble"), "bolt_1.xml is dead letter");
    assert_int_equal(json_get_number(get(served, "/api/job?job=ORDERS&lane=OL"), "lane_count"), 1);
    assert_contains(column(get(served, "/api/activity?job=ORDERS&span=month"), "delivered"), "0 1");
    assert_false(has_file(folder, "NEW.state"));

    const char *metrics = expect(200, served, "/metrics", .token = served.auditor_token).body;
    assert_contains(metrics, "\"NEW\"");
    assert_exit(
        command("sh", "-c", "promtool check metrics <\"$0\"", put_file(folder, "metrics", metrics)),
        0);

    assert_exit(command("sed", "-i", "s/NEW/RENAMED/", other), 0);
    assert_contains(column(get(served, "/api/jobs"), "error"), "now names the job RENAMED");
    put_file(folder, "other.ini", "[jbo]\n");
    assert_string_equal(column(get(served, "/api/jobs"), "lane_count"), "- 2");
    served_stop(served);
}

static void of_many_lanes_the_overview_keeps_what_matters(void **state)
{
    (void)state;
    struct scene scene = scene_new("ORDERS");
    for (int i = 0; i < 60; i++)
        put_file(scene.staging, format(i < 30 ? "aa%02d_1.xml" : "zz%02d_2.xml", i), "good");
    put_file(scene.staging, "stray", "");
    assert_exit(eoio("run", scene.job), 1);
    struct served served = serve(scene.job);
    const json_t *status = get(served, "/api/job?job=ORDERS");
    const json_t *lanes = json_object_get(status, "lanes");
    const json_t *findings = json_object_get(status, "findings");
    assert_int_equal(json_get_number(status, "lane_count"), 62);
    assert_int_equal(json_array_size(lanes), 50);
    assert_true(text_starts(column(lanes, "lane"), "bolt acme zz"));
    assert_contains(column(lanes, "state"), "gap idle");
    assert_lacks(column(lanes, "state"), "idle gap");
    assert_int_equal(json_get_number(status, "finding_count"), 33);
    assert_int_equal(json_array_size(findings), 20);
    assert_true(text_starts(column(findings, "kind"), "dead stray gap "));
    status = get(served, "/api/job?job=ORDERS&lane=AA2");
    assert_int_equal(json_get_number(status, "lane_count"), 10);
    status = get(served, "/api/job?job=ORDERS&lanes=100");
    assert_int_equal(json_array_size(json_object_get(status, "lanes")), 62);
    served_stop(served);
}

static void a_lane_whose_name_is_not_utf8_is_drawn_and_skipped(void **state)
{
    (void)state;
    struct scene scene = scene_new("ORDERS");
    put_file(scene.staging, "M\xfcller_2.xml", "good");
    assert_exit(eoio("run", scene.job), 1);
    struct served served = serve(scene.job);
    const json_t *status = get(served, "/api/job?job=ORDERS&lane=ller");
    const json_t *lane = json_array_get(json_object_get(status, "lanes"), 0);
    assert_string_equal(json_get_text(lane, "lane"), "m\\xfcller");
    assert_string_equal(column(json_object_get(lane, "strip"), "kind"), "missing queued");
    act(served, 200, "skip&from=1&through=1", seen(served, "m%5Cxfcller", "gap"));
    served_stop(served);
    assert_exit(eoio("run", scene.job), 1);
    assert_true(has_file(scene.target, "M\xfcller_2.xml"));
}

static void decisions_need_the_operators_token_a_name_and_a_reason(void **state)
{
    (void)state;
    struct scene scene = scene_new("ORDERS");
    struct served served = serve(scene.job);
    const char *token = served.operator_token;
    const char *hold = "/api/decide?job=ORDERS&action=hold";
    const char *whole = format("%s&user=Ann&reason=test", hold);
    size_t before = json_array_size(audit_records(scene.job, NULL));
    expect(403, served, whole, .token = served.auditor_token, .body = "");
    expect(405, served, whole, .token = token);
    expect(400, served, format("%s&user=Ann&reason=+", hold), .token = token, .body = "");
    expect(400, served, format("%s&reason=test", hold), .token = token, .body = "");
    expect(413, served, whole, .token = token, .body = "", .header = "Content-Length: 67108865");
    expect(411, served, whole, .token = token, .body = "x", .header = "Transfer-Encoding: chunked");
    decide(served, "action=explode", "", 400);
    decide(served, "action=discard", "", 400);
    decide(served, "action=hold", "", 400);
    decide(served, "action=discard&id=999&seen=0", "", 409);
    decide(served, format("action=replace&%s", seen_letter(served, letter_id(served))), "", 400);
    assert_int_equal(json_array_size(audit_records(scene.job, NULL)), before);

    act(served, 200, "hold", seen(served, "ACME", "hold"));
    act(served, 200, "release", seen(served, "acme", "hold"));
    assert_string_equal(column(audit_records(scene.job, "held"), "user"), "Ann Lee (console)");
    assert_string_equal(column(audit_records(scene.job, "released"), "reason"), "ticket 7");
    served_stop(served);
}

static void a_correction_and_a_skip_let_the_next_run_go_on(void **state)
{
    (void)state;
    struct scene scene = scene_new("ORDERS");
    struct served served = serve(scene.job);
    const char *id = letter_id(served);
    struct reply payload = expect(200, served, format("/api/payload?job=ORDERS&id=%s", id),
                                  .token = served.auditor_token);
    assert_string_equal(payload.body, SCENE_BAD_PAYLOAD);
    assert_contains(payload.head, "Content-Type: application/octet-stream");

    const char *large = format("%01000000d\xff", 7);
    decide(served, format("action=replace&%s", seen_letter(served, id)), large, 200);
    act(served, 200, "skip&from=2&through=3", seen(served, "acme", "gap"));
    assert_exit(eoio("run", scene.job), 75);
    assert_string_equal(listing(scene.target),
                        "acme_1.xml acme_4.xml acme_5.xml bolt_1.xml bolt_2.xml");
    assert_string_equal(get_file(scene.target, "bolt_1.xml"), large);
    assert_true(json_get_flag(get(served, "/api/verify?job=ORDERS"), "ok"));
    assert_string_equal(
        expect(200, served, "/api/export?job=ORDERS", .token = served.auditor_token).body,
        eoio("audit", "export", scene.job).out);
    served_stop(served);
}

static void each_verb_does_what_it_says(void **state)
{
    (void)state;
    struct scene scene = scene_new("ORDERS");
    struct served served = serve(scene.job);
    put_file(scene.staging, "cord_1.xml", format("BAD%0300000d", 0));
    assert_contains(act(served, 200, "retry", seen_letters(served, "")), "\"count\":1");
    assert_exit(eoio("run", scene.job), 1);
    const char *ids = letter_id(served);
    const char *last = strchr(ids, ' ') + 1;
    const char *preview = format("/api/preview?job=ORDERS&id=%s", last);
    assert_int_equal(strlen(expect(200, served, preview, .token = served.auditor_token).body),
                     256 * 1024);

    act(served, 200, "confirm", seen_letter(served, last));
    act(served, 200, "discard", seen_letter(served, letter_id(served)));
    assert_string_equal(found(served, "text=ann+lee&lane=bolt&event=requeued", "file"),
                        "bolt_1.xml");
    assert_string_equal(found(served, "event=confirmed", "file"), "cord_1.xml");
    assert_string_equal(found(served, "event=discarded", "file"), "bolt_1.xml");
    served_stop(served);
}

static void a_job_that_was_refused_shows_so_and_is_resumed(void **state)
{
    (void)state;
    struct story story = story_new(NULL, "command = test -e open || ! echo HTTP 401 >&2");
    story_stage(&story, "a_1.xml");
    story_run(&story, 1);
    struct served served = serve(story.job);
    assert_contains(expect(200, served, "/api/jobs", .token = served.auditor_token).body,
                    "\"refused\":true");
    put_file(story.folder, "open", "");
    const char *refusal = seen(served, NULL, "refusal");
    act(served, 200, "resume", refusal);
    assert_contains(act(served, 409, "resume", refusal), "resumed or stopped meanwhile");
    story_run(&story, 0);
    served_stop(served);
}

static void a_letter_tells_whether_a_retry_would_go_out_of_order(void **state)
{
    (void)state;
    struct scene scene = scene_new("ORDERS");
    struct served served = serve(scene.job);
    const char *held = format("/api/letter?job=ORDERS&id=%s", letter_id(served));
    act(served, 200, "skip&from=2&through=2", seen(served, "acme", "gap"));
    put_file(scene.staging, "acme_2.xml", "late");
    assert_exit(eoio("run", scene.job), 1);
    const char *late = format("/api/letter?job=ORDERS&id=%s", strchr(letter_id(served), ' ') + 1);
    assert_false(json_get_flag(get(served, held), "passed"));
    assert_true(json_get_flag(get(served, late), "passed"));
    served_stop(served);
}

static void a_decision_on_letters_that_have_changed_is_refused(void **state)
{
    (void)state;
    static const char *const actions[] = {"retry", "confirm", "discard", "replace"};
    struct scene scene = scene_new("ORDERS");
    struct served served = serve(scene.job);
    const char *id = letter_id(served);
    const char *letter = seen_letter(served, id);
    const char *all = seen_letters(served, "");
    act(served, 200, "retry", letter);
    assert_contains(act(served, 409, "retry", letter), "is now queued");
    put_file(scene.staging, "cord_1.xml", "BAD");
    assert_exit(eoio("run", scene.job), 1);

    size_t records = json_array_size(audit_records(scene.job, NULL));
    for (size_t i = 0; i < COUNT_OF(actions); i++)
        assert_contains(decide(served, format("action=%s&%s", actions[i], letter), "good", 409),
                        "bolt_1.xml has changed");
    assert_contains(act(served, 409, "retry", all), "no longer those that you saw");
    assert_int_equal(json_array_size(audit_records(scene.job, NULL)), records);

    act(served, 200, "retry", seen_letters(served, "text=CORD+material"));
    assert_string_equal(letter_id(served), id);
    served_stop(served);
}

static void a_skip_or_a_switch_is_refused_once_its_lane_has_changed(void **state)
{
    (void)state;
    struct scene scene = scene_new("ORDERS");
    struct served served = serve(scene.job);
    const char *gap = seen(served, "acme", "gap");
    put_file(scene.staging, "acme_2.xml.part", "half");
    assert_exit(eoio("run", scene.job), 1);
    assert_contains(act(served, 409, "skip&from=2&through=3", gap), "the gap has changed");
    gap = seen(served, "acme", "gap");
    assert_exit(eoio("reset", scene.job, "2", "--lane", "acme", "--force", "--reason", "new"), 0);
    act(served, 409, "skip&from=2&through=3", gap);
    assert_int_equal(json_array_size(audit_records(scene.job, "skipped")), 0);

    for (int whole = 0; whole < 2; whole++) {
        const char *lane = whole ? NULL : "bolt";
        const char *open = seen(served, lane, "hold");
        act(served, 200, "hold", open);
        act(served, 409, "hold", open);
        const char *held = seen(served, lane, "hold");
        assert_exit(eoio("release", scene.job, whole ? NULL : "--lane", lane), 0);
        assert_exit(eoio("hold", scene.job, whole ? NULL : "--lane", lane), 0);
        assert_contains(act(served, 409, "release", held), "held or released meanwhile");
    }
    assert_int_equal(json_array_size(audit_records(scene.job, "released")), 2);
    served_stop(served);
}

static void a_search_matches_values_and_goes_on_page_by_page(void **state)
{
    (void)state;
    json_t *records = chronicle("received a:1 file=Müller\"1\".xml; received b:1;"
                                "received b:2 sha256=0123456789abcdef");
    for (int i = 0; i < 150; i++)
        json_array_append_new(records, json_pack("{ss}", "event", "held"));
    struct served served = serve(chronicle_job(records));
    assert_string_equal(found(served, "text=m%C3%BCller%221", "n"), "2");
    assert_string_equal(found(served, "text=file", "n"), "");
    assert_string_equal(found(served, "text=012345", "n"), "");
    assert_string_equal(found(served, "text=01234567", "n"), "4");
    assert_string_equal(found(served, "lane=B", "n"), "4 3");
    assert_int_equal(json_get_number(get(served, "/api/audit?job=ORDERS"), "before"), 55);
    assert_true(text_starts(found(served, "before=55", "n"), "54 53 "));
    assert_int_equal(json_get_number(get(served, "/api/audit?job=ORDERS&before=55"), "before"), 0);

    json_t *step = get(served, format("/api/audit?job=ORDERS&before=%d", STORY_SEARCH_SPAN + 154));
    assert_string_equal(column(json_object_get(step, "records"), "n"), "154");
    assert_int_equal(json_get_number(step, "before"), 154);
    expect(400, served, "/api/audit?job=ORDERS&since=soon", .token = served.auditor_token);
    expect(404, served, "/api/audit?job=OTHER", .token = served.auditor_token);
    served_stop(served);
}

static const char *decide_at_hub(struct served served, const char *query, long status)
{
    const char *path = format("/api/decide?job=HUB&user=Ann&reason=restored&%s", query);
    return expect(status, served, path, .token = served.operator_token, .body = "").body;
}

static void a_resend_is_what_its_preview_showed_and_happens_once(void **state)
{
    (void)state;
    struct hub hub = hub_new();
    struct served served = serve(hub.job);
    json_t *files = json_object_get(get(served, "/api/archive?job=HUB&text=ME_2"), "files");
    assert_string_equal(column(files, "target"), "main lake");
    const char *entry =
        column(json_object_get(get(served, "/api/archive?job=HUB&lane=bolt"), "files"), "entry");
    const char *token = served.auditor_token;
    assert_string_equal(
        expect(200, served, format("/api/archived?job=HUB&entry=%s", entry), .token = token).body,
        "BAD");
    expect(400, served, "/api/archived?job=HUB", .token = token);
    expect(400, served, "/api/archive?job=HUB&target=erp", .token = token);
    expect(400, served, "/api/resend?job=HUB&lane=acme&from=1", .token = token);

    const char *choice = "target=lake&lane=acme&from=1&through=2";
    json_t *plan = get(served, format("/api/resend?job=HUB&%s", choice));
    assert_string_equal(column(json_object_get(plan, "files"), "seq"), "1 2");
    assert_int_equal(json_array_size(audit_records(hub.job, "resend-planned")), 0);

    const char *resend = format("action=resend&%s&plan=%s", choice, json_get_text(plan, "plan"));
    const char *path = format("/api/decide?job=HUB&user=Ann&reason=restored&%s", resend);
    expect(403, served, path, .token = token, .body = "");
    expect(403, served, path, .token = served.operator_token, .body = "",
           .header = "Origin: http://other.test");
    expect(405, served, path, .token = served.operator_token);
    decide_at_hub(served, format("action=resend&%s", choice), 409);
    json_t *before = json_object_get(get(served, "/api/job?job=HUB"), "versions");
    decide_at_hub(served, resend, 200);
    decide_at_hub(served, format("action=cancel&seen=%s", json_get_text(before, "resends")), 409);
    decide_at_hub(served, resend, 409);
    assert_exit(eoio("run", hub.job), 1);
    decide_at_hub(served, resend, 409);
    assert_string_equal(get_file(hub.lake, "books"),
                        "acme_1.txt\nacme_2.txt\nacme_1.txt\nacme_2.txt\n");
    served_stop(served);
}

static void letters_and_archived_files_of_all_targets_come_in_pages(void **state)
{
    (void)state;
    const char *folder = scratch();
    const char *staging = make_folder(folder, "in");
    make_folder(folder, "a");
    make_folder(folder, "b");
    const char *job = put_file(folder, "job.ini",
                               "[job]\nname = HUB\n[staging]\nurl = in\nready = rename\n"
                               "[sequence]\npattern = {seq}.txt\n[archive]\nkeep = 1d\n"
                               "[target]\nurl = a\n[target.b]\nurl = b\n");
    for (int round = 0; round < 2; round++) {
        for (int i = 1; i <= 70; i++)
            put_file(staging, format("%d.txt", i), round ? "other bytes" : "bytes");
        assert_exit(eoio("run", job), round);
    }
    struct served served = serve(job);
    json_t *page = get(served, "/api/letters?job=HUB");
    json_t *letters = json_object_get(page, "letters");
    assert_true(json_get_flag(page, "more") && json_array_size(letters) == 100);
    int64_t last = json_get_number(json_array_get(letters, 99), "id");
    page = get(served, format("/api/letters?job=HUB&after=%lld", (long long)last));
    assert_true(!json_get_flag(page, "more") &&
                json_array_size(json_object_get(page, "letters")) == 40);

    page = get(served, "/api/archive?job=HUB");
    assert_int_equal(json_get_number(page, "next"), 100);
    page = get(served, "/api/archive?job=HUB&skip=100");
    json_t *files = json_object_get(page, "files");
    assert_true(!json_get_number(page, "next") && json_array_size(files) == 40);
    assert_string_equal(json_get_text(json_array_get(files, 0), "file"), "31.txt");
    served_stop(served);
}

static void a_hold_from_before_a_backup_does_not_hide_the_restore(void **state)
{
    (void)state;
    struct scene scene = scene_new("ORDERS");
    struct served served = serve(scene.job);
    const char *backup = format("%s/backup", scratch());
    assert_exit(eoio("hold", scene.job), 0);
    const char *held = seen(served, NULL, "hold");
    assert_exit(eoio("backup", scene.job, backup), 0);
    assert_exit(eoio("restore", scene.job, backup), 0);

    act(served, 409, "release", held);
    assert_true(json_get_flag(get(served, "/api/job?job=ORDERS"), "restored"));
    assert_lacks(eoio("status", scene.job).out, "eoio release");
    assert_contains(eoio("status", scene.job).out, "restored from a backup, and held since");
    assert_exit(eoio("takeover", scene.job, "--reason", "restored"), 0);
    assert_contains(eoio("status", scene.job).out, "eoio release");
    assert_false(json_get_flag(get(served, "/api/job?job=ORDERS"), "restored"));
    served_stop(served);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_data_needs_a_token_in_the_header),
        cmocka_unit_test(tokens_are_generated_unless_given_and_then_never_shown),
        cmocka_unit_test(foreign_hosts_and_other_sites_are_refused),
        cmocka_unit_test(tls_is_required_off_loopback_and_works),
        cmocka_unit_test(lanes_show_their_gaps_and_a_broken_job_hides_no_other),
        cmocka_unit_test(of_many_lanes_the_overview_keeps_what_matters),
        cmocka_unit_test(a_lane_whose_name_is_not_utf8_is_drawn_and_skipped),
        cmocka_unit_test(decisions_need_the_operators_token_a_name_and_a_reason),
        cmocka_unit_test(a_correction_and_a_skip_let_the_next_run_go_on),
        cmocka_unit_test(each_verb_does_what_it_says),
        cmocka_unit_test(a_job_that_was_refused_shows_so_and_is_resumed),
        cmocka_unit_test(a_letter_tells_whether_a_retry_would_go_out_of_order),
        cmocka_unit_test(a_decision_on_letters_that_have_changed_is_refused),
        cmocka_unit_test(a_skip_or_a_switch_is_refused_once_its_lane_has_changed),
        cmocka_unit_test(a_search_matches_values_and_goes_on_page_by_page),
        cmocka_unit_test(a_resend_is_what_its_preview_showed_and_happens_once),
        cmocka_unit_test(letters_and_archived_files_of_all_targets_come_in_pages),
        cmocka_unit_test(a_hold_from_before_a_backup_does_not_hide_the_restore),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
