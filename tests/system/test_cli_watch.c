/* `watch`, and commands beside a live run. */

#include "support/office.h"
#include "support/sshd.h"
#include "support/terminal.h"
#include "support/web.h"

#include "eoio/base/json.h"
#include "eoio/base/text.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>

static void a_hung_server_stalls_no_other_job(void **state)
{
    (void)state;
    /* Stopped, it still accepts connections, and never says a word. */
    struct sshd *server = sshd_start();
    const char *remote = scratch();
    assert_int_equal(kill(server->pid, SIGSTOP), 0);
    struct office hung =
        office(.name = "HUNG", .staging = format("%s\ntimeout = 1h", sshd_lines(server, remote)));
    struct office well = office(.name = "WELL");
    put_file(remote, "1.txt", "behind the hung server");

    struct child watch = eoio_start("watch", hung.job, well.job);
    for (int i = 1; i <= 3; i++) {
        office_stage(&well, format("%d.txt", i));
        wait_until(has_file(well.out, format("%d.txt", i)));
    }
    assert_string_equal(listing(hung.out), "");
    assert_exit(child_kill(watch, SIGTERM), 0);

    assert_int_equal(kill(server->pid, SIGCONT), 0);
    assert_exit(eoio("run", hung.job), 0);
    assert_string_equal(listing(hung.out), "1.txt");
}

static struct office office_with_broken_store(void)
{
    struct office broken = office(.name = "BROKEN");
    assert_exit(eoio("run", broken.job), 0);
    put_file(format("%s/BROKEN.state", broken.folder), "keys.db", "this is no database at all");
    office_stage(&broken, "1.txt");
    return broken;
}

static void a_broken_store_stalls_no_other_job(void **state)
{
    (void)state;
    struct office broken = office_with_broken_store();
    struct office well = office(.name = "WELL");
    struct child watch =
        eoio_start("watch", broken.job, well.job, "--metrics", format("%s/eoio.prom", well.folder));
    wait_until(strstr(get_file(watch.folder, "err"), "BROKEN: this job stands still"));
    office_stage(&well, "1.txt");
    wait_until(has_file(well.out, "1.txt"));
    assert_exit(child_kill(watch, SIGTERM), 1);

    const char *metrics = get_file(well.folder, "eoio.prom");
    assert_contains(metrics, "eoio_store_readable{name=\"BROKEN\"} 0\n");
    assert_contains(metrics, "eoio_needs_person{name=\"BROKEN\"} 1\n");
    assert_contains(metrics, "eoio_delivered_total{name=\"WELL\"} 1\n");
    assert_string_equal(listing(broken.in), "1.txt");
    assert_exit(eoio("watch", broken.job), 1);
    assert_non_null(json_get_text(office_status(&broken), "error"));
}

static const char *finding_kinds(const struct office *office)
{
    return column(json_object_get(office_status(office), "findings"), "kind");
}

static void watch_connects_once_the_servers_are_back(void **state)
{
    (void)state;
    struct sshd *from = sshd_start();
    struct sshd *to = sshd_start();
    const char *in = scratch();
    const char *out = scratch();
    struct office orders = office(.staging = sshd_lines(from, in), .target = sshd_lines(to, out));
    put_file(in, "1.txt", "one");
    sshd_stop(from);
    sshd_stop(to);

    struct child watch = eoio_start("watch", orders.job);
    wait_until(strstr(finding_kinds(&orders), "staging"));
    sshd_resume(from);
    wait_until(strstr(finding_kinds(&orders), "outage"));
    sshd_resume(to);
    wait_until(has_file(out, "1.txt"));
    assert_exit(child_kill(watch, SIGINT), 0);
    assert_string_equal(listing(out), "1.txt");
    assert_exit(eoio("status", orders.job), 0);
}

static void watch_replaces_a_connection_that_the_server_ended(void **state)
{
    (void)state;
    struct sshd *server = sshd_start_asyncssh();
    const char *in = scratch();
    const char *out = scratch();
    struct office orders =
        office(.staging = sshd_lines(server, in), .target = sshd_lines(server, out));
    struct child watch = eoio_start("watch", orders.job);
    put_file(in, "1.txt", "one");
    wait_until(text_equal(listing(out), "1.txt"));
    sshd_stop(server);
    put_file(in, "2.txt", "two");
    sshd_resume(server);
    wait_until(has_file(out, "2.txt"));
    assert_exit(child_kill(watch, SIGTERM), 0);
    assert_string_equal(column(audit_records(orders.job, "delivered"), "seq"), "1 2");
}

static void sigterm_lets_the_send_in_hand_finish(void **state)
{
    (void)state;
    struct web *web = web_http();
    web_script(web, "1.txt", "hold 200");
    struct office orders = office(.target = format("url = %s/orders", web->url));
    office_stage(&orders, "1.txt");
    struct child watch = eoio_start("watch", orders.job);
    wait_until(web_count(web, "/orders") == 1);
    assert_int_equal(kill(watch.pid, SIGTERM), 0);
    assert_true(json_get_flag(office_status(&orders), "running"));
    web_release(web);
    assert_exit(child_finish(watch), 0);
    assert_false(json_get_flag(office_status(&orders), "running"));
    assert_string_equal(column(audit_records(orders.job, "delivered"), "seq"), "1");
}

static void a_hold_takes_effect_between_two_sends(void **state)
{
    (void)state;
    struct web *web = web_http();
    web_script(web, "1.txt", "hold 200");
    struct office orders = office(.target = format("url = %s/orders", web->url));
    office_stage(&orders, "1.txt 2.txt 3.txt");
    struct child run = eoio_start("run", orders.job);
    wait_until(web_count(web, "/orders") == 1);

    assert_contains(assert_exit(eoio("run", orders.job), 75).out, "another run is at work");
    struct child second = eoio_start("watch", orders.job);
    wait_until(strstr(get_file(second.folder, "err"), "trying again"));
    assert_exit(child_kill(second, SIGTERM), 0);
    assert_exit(eoio("hold", orders.job, "--reason", "ERP upgrade"), 0);
    web_release(web);
    assert_contains(assert_exit(child_finish(run), 75).out, "1 delivered, 2 queued");

    assert_exit(eoio("release", orders.job), 0);
    assert_exit(eoio("run", orders.job), 0);
    assert_string_equal(column(web_requests(web, "/orders"), "body"), "1.txt 2.txt 3.txt");
}

static void a_live_watch_follows_hold_release_and_skip(void **state)
{
    (void)state;
    struct office orders = office(.more = "[sequence]\npattern = {lane}_{seq}.txt");
    assert_contains(assert_exit(eoio("hold", orders.job), 0).err, "new store");
    struct child watch = eoio_start("watch", orders.job);
    office_stage(&orders, "acme_1.txt acme_3.txt zeta_1.txt");
    wait_until(text_equal(listing(orders.in), ""));
    assert_exit(eoio("hold", orders.job, "--lane", "ACME"), 0);
    assert_string_equal(listing(orders.out), "");
    assert_contains(assert_exit(eoio("release", orders.job), 0).err, "--lane acme");
    wait_until(has_file(orders.out, "zeta_1.txt"));
    assert_false(has_file(orders.out, "acme_1.txt"));

    assert_exit(eoio("release", orders.job, "--lane", "acme"), 0);
    wait_until(has_file(orders.out, "acme_1.txt"));
    assert_exit(eoio("skip", orders.job, "2", "--lane", "acme", "--reason", "cancelled"), 0);
    wait_until(has_file(orders.out, "acme_3.txt"));
    assert_exit(child_kill(watch, SIGTERM), 0);
    assert_exit(eoio("audit", "verify", orders.job), 0);
}

static void overlapping_runs_deliver_each_file_once(void **state)
{
    (void)state;
    struct office orders = office(.target = "command = cat >>out/all; echo >>out/all");
    office_stage(&orders, "3.txt 1.txt 4.txt 2.txt");
    struct child runs[4];
    for (size_t i = 0; i < 4; i++)
        runs[i] = eoio_start("run", orders.job);
    for (size_t i = 0; i < 4; i++) {
        struct outcome outcome = child_finish(runs[i]);
        assert_exit(outcome, strstr(outcome.out, "another run") ? 75 : 0);
    }
    assert_string_equal(get_file(orders.out, "all"), "1.txt\n2.txt\n3.txt\n4.txt\n");
}

static void json_logs_are_one_object_a_line(void **state)
{
    (void)state;
    struct office orders = office();
    office_stage(&orders, "1.txt 3.txt odd\n\xff.txt");
    struct outcome run = eoio("run", orders.job, "missing.ini", "--log", "json", "--verbose");
    char *rest = keep(text_copy(assert_exit(run, 2).err));
    for (char *line = strsep(&rest, "\n"); *line; line = strsep(&rest, "\n"))
        assert_non_null(json_get_text(parse_json(line), "message"));
    assert_contains(run.err, "\"level\":\"detail\"");
    assert_contains(run.err, "eoio skip");
}

static void only_a_terminal_gets_a_progress_line(void **state)
{
    (void)state;
    struct office orders = office();
    office_stage(&orders, "1.txt 2.txt");
    const char *screen = assert_exit(eoio_on_terminal("", "run", orders.job), 0).out;
    assert_contains(screen, "\r\033[KORDERS: 2 received, 2 delivered");
    office_stage(&orders, "3.txt");
    assert_lacks(assert_exit(eoio("run", orders.job), 0).err, "\033");
}

static void metrics_satisfy_promtool_and_replace_the_file_whole(void **state)
{
    (void)state;
    struct office orders = office(.more = "[sequence]\npattern = {lane}_{seq}.txt");
    struct office other = office(.name = "OTHER");
    const char *folder = scratch();
    const char *path = put_file(folder, "eoio.prom", "old");
    assert_exit(command("ln", path, format("%s/reader", orders.folder)), 0);
    office_stage(&orders, "a_1.txt b_2.txt b_3.txt");
    mode_t mask = umask(027);
    assert_exit(eoio("run", orders.job, other.job, "--metrics", path), 75);
    umask(mask);

    const char *metrics = get_file(folder, "eoio.prom");
    assert_contains(metrics, "eoio_queue_entries{name=\"ORDERS\"} 2\n");
    assert_contains(metrics, "eoio_lanes{name=\"ORDERS\",state=\"gap\"} 1\n");
    assert_contains(metrics,
                    "eoio_waiting_since_timestamp_seconds{name=\"ORDERS\",kind=\"gap\"} 1");
    assert_contains(metrics, "eoio_running{name=\"ORDERS\"} 0\n");
    assert_exit(command("sh", "-c", "promtool check metrics <\"$0\"", path), 0);
    assert_string_equal(listing(folder), "eoio.prom");
    assert_string_equal(get_file(orders.folder, "reader"), "old");
    assert_string_equal(command("stat", "-c", "%a", path).out, "640\n");

    const char *manual = get_file("docs", "operating.md");
    for (const char *at = metrics; (at = strstr(at, "# TYPE ")); at++)
        assert_contains(manual, format("`%.*s`", (int)strcspn(at + 7, " "), at + 7));
}

static void metrics_that_cannot_be_written_stop_no_delivery(void **state)
{
    (void)state;
    struct office orders = office();
    office_stage(&orders, "1.txt");
    struct outcome run = eoio("run", orders.job, "--metrics", format("%s/no/m", orders.folder));
    assert_contains(assert_exit(run, 1).err, "cannot write the metrics");
    assert_string_equal(listing(orders.out), "1.txt");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hung_server_stalls_no_other_job),
        cmocka_unit_test(a_broken_store_stalls_no_other_job),
        cmocka_unit_test(watch_connects_once_the_servers_are_back),
        cmocka_unit_test(watch_replaces_a_connection_that_the_server_ended),
        cmocka_unit_test(sigterm_lets_the_send_in_hand_finish),
        cmocka_unit_test(a_hold_takes_effect_between_two_sends),
        cmocka_unit_test(a_live_watch_follows_hold_release_and_skip),
        cmocka_unit_test(overlapping_runs_deliver_each_file_once),
        cmocka_unit_test(json_logs_are_one_object_a_line),
        cmocka_unit_test(only_a_terminal_gets_a_progress_line),
        cmocka_unit_test(metrics_satisfy_promtool_and_replace_the_file_whole),
        cmocka_unit_test(metrics_that_cannot_be_written_stop_no_delivery),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
