/* With the store in PostgreSQL, a host needs nothing but the job file. */

#include "support/console.h"
#include "support/postgres.h"
#include "support/receiver.h"

#include "eoio/base/json.h"

#include <signal.h>
#include <string.h>

static struct {
    const char *text;
    const char *in;
    struct receiver *receiver;
    const char *host; /* The folder of the latest. */
} shared;

/* The job's target refuses what holds "BAD". */
static void share_a_job(void)
{
    const char *folder = scratch();
    const char *out = make_folder(folder, "out");
    shared.in = make_folder(folder, "in");
    shared.receiver = receiver_start(out);
    shared.text = format(
        "[job]\nname = ORDERS\nstate = %s\n[staging]\nurl = %s\nready = rename\ninterval = 100ms\n"
        "[sequence]\npattern = {lane}_{seq}.txt\n[archive]\nkeep = 1d\n"
        "[retry]\ndefault = dead\nbackoff = 1ms\n[target]\ncommand = cd '%s' && cat >.$EOIO_KEY && "
        "! grep -q BAD .$EOIO_KEY && mv .$EOIO_KEY \"$EOIO_FILE\"\n",
        postgres_url(postgres_shared()->port, postgres_database(postgres_shared())), shared.in,
        out);
}

/* The job file on a new host, which has never seen the job. */
static const char *job(void)
{
    static const char *root;
    static int count;
    root = root ? root : scratch();
    shared.host = make_folder(root, format("host%d", ++count));
    return put_file(shared.host, "orders.ini", shared.text);
}

static struct child start_there(const char *const *arguments)
{
    const char *argv[16] = {"env", format("TMPDIR=%s", shared.host), format("HOME=%s", shared.host),
                            eoio_path()};
    for (size_t i = 0; arguments[i]; i++)
        argv[4 + i] = arguments[i];
    return child_start(argv);
}

static const char *run_there(int status, const char *const *arguments)
{
    const char *out = assert_exit(child_finish(start_there(arguments)), status).out;
    assert_string_equal(listing(shared.host), "orders.ini");
    return out;
}

#define start(...) start_there((const char *[]){__VA_ARGS__, NULL})
#define expect(status, ...) run_there(status, (const char *[]){__VA_ARGS__, NULL})
#define decide(...) expect(0, __VA_ARGS__, "--reason", "agreed")

static json_t *letters(void)
{
    return parse_json(expect(0, "dlq", "list", job(), "--json"));
}

static const char *letter_of(const json_t *all, const char *lane)
{
    size_t at = 0;
    while (strcmp(json_get_text(json_array_get(all, at), "lane"), lane) != 0)
        at++;
    return format("%lld", (long long)json_get_number(json_array_get(all, at), "id"));
}

static void await_texts(size_t count, const char *texts)
{
    wait_until(receiver_count(shared.receiver) >= count);
    assert_string_equal(receiver_texts(shared.receiver), texts);
}

static void await_records(const char *event, size_t count)
{
    wait_until(json_array_size(parse_json_lines(
                   expect(0, "audit", "export", job(), "--event", event))) == count);
}

static void every_command_reaches_a_holder_elsewhere(void **state)
{
    (void)state;
    share_a_job();
    assert_contains(expect(0, "check", job()), "ready to run");
    put_named_files(shared.in, "a_1.txt a_3.txt", "", "");
    put_named_files(shared.in, "b_1.txt c_1.txt d_1.txt", "BAD ", "");
    struct child watch = start("watch", job());
    await_records("dead", 3);
    await_records("delivered", 1);
    assert_contains(expect(1, "status", job()), format("(pid %d)", watch.pid));
    assert_contains(expect(0, "queue", job()), "a_3.txt");

    const json_t *dead = letters();
    assert_contains(expect(0, "dlq", "show", job(), letter_of(dead, "b")), "b_1.txt");
    assert_string_equal(expect(0, "dlq", "export", job(), letter_of(dead, "b")), "BAD b_1.txt");
    decide("dlq", "replace", job(), letter_of(dead, "b"), put_file(scratch(), "good", "mended"));
    await_texts(2, "a_1.txt mended");
    decide("dlq", "confirm", job(), letter_of(dead, "c"));
    decide("dlq", "retry", job(), letter_of(dead, "d"));
    await_records("dead", 4);
    decide("dlq", "discard", job(), letter_of(dead, "d"));

    decide("hold", job());
    decide("skip", job(), "2", "--lane", "a");
    decide("retry", job());
    decide("release", job());
    await_texts(3, "a_1.txt mended a_3.txt");
    decide("resend", job(), "1", "--lane", "a");
    await_records("resent", 1);
    decide("reset", job(), "7", "--lane", "a");
    put_file(shared.in, "a_7.txt", "seven");
    await_texts(5, "a_1.txt mended a_3.txt a_1.txt seven");

    assert_contains(expect(0, "archive", "list", job()), "a_3.txt");
    assert_string_equal(expect(0, "archive", "export", job(), "a_3.txt"), "a_3.txt");
    decide("archive", "cancel", job());
    decide("archive", "prune", job());
    const char *seal = put_file(scratch(), "seal", expect(0, "audit", "seal", job()));
    assert_contains(expect(0, "audit", "trace", job(), "b_1.txt"), "agreed");
    expect(0, "audit", "duplicates", job());
    assert_contains(expect(0, "audit", "report", job(), "--seal", seal), "</html>");
    expect(1, "takeover", job(), "--reason", "too early");

    assert_exit(child_kill(watch, SIGTERM), 0);
    assert_contains(decide("takeover", job()), "nothing changed");
    assert_exit(child_finish(start("run", job())), 0);
    expect(0, "audit", "verify", job(), "--seal", seal);
}

static const char *ask(struct served served, const char *path, bool posting)
{
    const char *script =
        "import sys, urllib.request as web\n"
        "url, token, method = sys.argv[1:]\n"
        "request = web.Request(url, headers={'Authorization': 'Bearer ' + token}, method=method)\n"
        "print(web.build_opener(web.ProxyHandler({})).open(request).read().decode())";
    return assert_exit(command("/usr/bin/python3", "-c", script, format("%s%s", served.url, path),
                               served.operator_token, posting ? "POST" : "GET"),
                       0)
        .out;
}

static void the_console_shows_and_steers_a_holder_elsewhere(void **state)
{
    (void)state;
    share_a_job();
    put_file(shared.in, "a_1.txt", "BAD");
    put_file(shared.in, "a_2.txt", "two");
    struct child watch = start("watch", job());
    await_records("dead", 1);
    const char *id = letter_of(letters(), "a");
    struct served served = served_await(start("serve", job(), "--listen", "127.0.0.1:0"));
    assert_contains(ask(served, "/metrics", false), format("pid=\"%d\"", watch.pid));
    assert_contains(ask(served, "/api/jobs", false), format("%d", watch.pid));
    assert_string_equal(ask(served, format("/api/payload?job=ORDERS&id=%s", id), false), "BAD\n");
    const json_t *letter =
        parse_json(ask(served, format("/api/letter?job=ORDERS&id=%s", id), false));
    ask(served,
        format("/api/decide?job=ORDERS&user=Ann&reason=agreed&action=discard&id=%s&seen=%s", id,
               json_get_text(letter, "version")),
        true);
    await_texts(1, "two");
    served_stop(served);
    assert_string_equal(listing(shared.host), "orders.ini");
    assert_exit(child_kill(watch, SIGTERM), 0);
}

static void the_demo_shows_a_kill_and_a_verified_log(void **state)
{
    (void)state;
    const char *out =
        assert_exit(command("/usr/bin/python3", "-B", "tests/demo_failover.py", eoio_path()), 0)
            .out;
    assert_contains(out, "kill -9");
    assert_contains(out, "byte for byte");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_command_reaches_a_holder_elsewhere),
        cmocka_unit_test(the_console_shows_and_steers_a_holder_elsewhere),
        cmocka_unit_test(the_demo_shows_a_kill_and_a_verified_log),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
