/* Several processes with the same jobs on one database: who holds which, and who says so. */

#include "support/console.h"
#include "support/leased.h"
#include "support/relay.h"

#include "eoio/base/json.h"

#include <glob.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

static struct leased plain_job(void)
{
    return leased_new(site_new(postgres_shared()), "ORDERS", "url = out");
}

static struct child hold(const struct leased *leased, const char *job)
{
    struct child watch = eoio_on(scratch(), "watch", job);
    leased_await_holder(leased, watch);
    return watch;
}

static struct child stand_by(const char *job)
{
    struct child watch = eoio_on(scratch(), "watch", job);
    wait_until(has_said(watch, "standing by: watch on "));
    return watch;
}

static void another_goes_on_after_each_kill(void **state)
{
    (void)state;
    struct leased orders = plain_job();
    struct child holder = hold(&orders, orders.job);
    for (size_t kills = 0; kills < 3; kills++) {
        struct child next = stand_by(orders.job);
        leased_stage(&orders, 60);
        wait_until(receiver_count(orders.receiver) > 60 * kills);
        child_kill(holder, SIGKILL);
        holder = next;
        leased_await_holder(&orders, holder);
    }
    leased_await_all(&orders);
    assert_exit(child_kill(holder, SIGTERM), 0);
    assert_string_equal(receiver_names(orders.receiver), leased_names(&orders, NULL));
    assert_string_equal(column(audit_records(orders.job, "handover"), "reason"), "lost lost lost");
    assert_string_equal(listing(orders.in), "");
}

static void an_orderly_stop_hands_over_on_record(void **state)
{
    (void)state;
    struct leased orders = plain_job();
    struct child first = hold(&orders, orders.job);
    struct child second = stand_by(orders.job);
    int64_t epoch = json_get_number(json_object_get(leased_status(&orders), "holder"), "epoch");
    assert_contains(eoio("status", orders.job).out, "standing by   watch on ");
    leased_stage(&orders, 20);
    assert_exit(child_kill(first, SIGTERM), 0);
    leased_await_holder(&orders, second);
    leased_await_all(&orders);

    const json_t *record = json_array_get(audit_records(orders.job, "handover"), 0);
    assert_string_equal(json_get_text(record, "reason"), "stopped");
    assert_contains(json_get_text(record, "from"), format("(pid %d)", first.pid));
    assert_contains(json_get_text(record, "to"), format("(pid %d)", second.pid));
    assert_true(json_get_number(record, "epoch") > epoch);
    const char *page = eoio("status", orders.job).out;
    assert_contains(page, format("(pid %d) since ", second.pid));
    assert_contains(page, format("(pid %d): stopped\n", first.pid));

    struct served served = serve(orders.job);
    const char *metrics = command("curl", "-sf", "--noproxy", "*", "-H",
                                  format("Authorization: Bearer %s", served.auditor_token),
                                  format("%s/metrics", served.url))
                              .out;
    served_stop(served);
    assert_contains(metrics, format("pid=\"%d\"} 1\n", second.pid));
    assert_contains(metrics, "eoio_standbys{name=\"ORDERS\"} 0\n");
    assert_contains(metrics, "eoio_handovers_total{name=\"ORDERS\"} 1\n");
    assert_contains(metrics, "eoio_last_handover_timestamp_seconds{name=\"ORDERS\"} ");

    assert_exit(child_kill(second, SIGTERM), 0);
    assert_contains(eoio("status", orders.job).out, "holder        none\n");
    assert_string_equal(receiver_names(orders.receiver), leased_names(&orders, NULL));
}

static size_t count_held(const struct leased *jobs, size_t count, struct child watch)
{
    size_t held = 0;
    for (size_t i = 0; i < count; i++)
        held += leased_holder(&jobs[i]) == watch.pid;
    return held;
}

static void jobs_spread_over_those_that_join(void **state)
{
    (void)state;
    struct site site = site_new(postgres_shared());
    struct leased jobs[4];
    for (size_t i = 0; i < 4; i++)
        jobs[i] = leased_new(site, format("JOB%zu", i), "url = out");
    struct child all =
        eoio_on(scratch(), "watch", jobs[0].job, jobs[1].job, jobs[2].job, jobs[3].job);
    wait_until(count_held(jobs, 4, all) == 4);
    for (size_t i = 0; i < 4; i++)
        leased_stage(&jobs[i], 30);
    struct child some = eoio_on(scratch(), "watch", jobs[1].job, jobs[2].job, jobs[3].job);
    wait_until(count_held(jobs, 4, some) == 2 && count_held(jobs, 4, all) == 2);
    assert_true(has_said(all, "handing this job to a process that has fewer"));

    assert_exit(child_kill(all, SIGTERM), 0);
    wait_until(count_held(jobs, 4, some) == 3);
    assert_int_equal(leased_holder(&jobs[0]), 0);
    assert_exit(child_finish(eoio_on(scratch(), "run", jobs[0].job)), 0);
    for (size_t i = 0; i < 4; i++) {
        leased_await_all(&jobs[i]);
        assert_string_equal(receiver_names(jobs[i].receiver), leased_names(&jobs[i], NULL));
    }
    assert_exit(child_kill(some, SIGTERM), 0);
}

static void runs_on_two_hosts_take_turns(void **state)
{
    (void)state;
    struct leased orders = plain_job();
    const char *hosts[] = {scratch(), scratch()};
    for (int round = 0; round < 3; round++) {
        leased_stage(&orders, 20);
        struct child runs[] = {eoio_on(hosts[0], "run", orders.job),
                               eoio_on(hosts[1], "run", orders.job)};
        for (size_t i = 0; i < 2; i++) {
            struct outcome outcome = child_finish(runs[i]);
            if (outcome.status)
                assert_contains(assert_exit(outcome, 75).out, "another run is at work");
        }
        assert_string_equal(receiver_names(orders.receiver), leased_names(&orders, NULL));
    }
    assert_int_equal(json_array_size(audit_records(orders.job, "handover")), 0);
}

static void a_run_and_a_takeover_leave_a_watch_alone(void **state)
{
    (void)state;
    struct leased orders = plain_job();
    struct child watch = hold(&orders, orders.job);
    const char *holder = format("(pid %d)", watch.pid);
    assert_contains(assert_exit(child_finish(eoio_on(scratch(), "run", orders.job)), 75).err,
                    holder);
    assert_contains(eoio("takeover", orders.job, "--reason", "by mistake").err, holder);
    assert_exit(child_kill(watch, SIGTERM), 0);
}

static void another_job_file_is_named_and_serves_in_need(void **state)
{
    (void)state;
    struct leased orders = plain_job();
    const char *other = leased_copy(&orders, orders.site.server->port, "name = new_{file}");
    struct child first = hold(&orders, orders.job);
    struct child second = stand_by(other);
    wait_until(has_said(second, "this job file differs from that of watch on "));
    assert_contains(eoio("status", orders.job).out, "its job file differs from the holder's");
    assert_contains(eoio("status", other).out, "its job file differs from this one");
    assert_contains(child_finish(eoio_on(scratch(), "run", other)).err, "this job file differs");
    assert_exit(child_kill(first, SIGTERM), 0);
    leased_stage(&orders, 1);
    leased_await_all(&orders);
    assert_string_equal(receiver_names(orders.receiver), "new_1.xml");
    assert_exit(child_kill(second, SIGTERM), 0);
}

static const char *scratch_folder_in(const char *host)
{
    glob_t found;
    assert_int_equal(glob(format("%s/eoio-*/ORDERS-*", host), 0, NULL, &found), 0);
    const char *folder = format("%s", found.gl_pathv[0]);
    globfree(&found);
    return folder;
}

static void decisions_reach_a_holder_that_does_not_poll(void **state)
{
    (void)state;
    struct leased orders = plain_job();
    assert_exit(command("sed", "-i", "s/interval = 100ms/interval = 1h/", orders.job), 0);
    put_file(orders.in, "2.xml", "behind a gap");
    const char *host = scratch();
    struct child watch = eoio_on(host, "watch", orders.job);
    wait_until(has_said(watch, "waiting for number 1"));
    assert_exit(eoio("skip", orders.job, "1", "--reason", "never written"), 0);
    wait_until(receiver_count(orders.receiver) == 1);

    put_file(scratch_folder_in(host), "login-backoff-of-staging", "{}");
    assert_exit(child_finish(eoio_on(scratch(), "retry", orders.job)), 0);
    wait_until(!has_file(scratch_folder_in(host), "login-backoff-of-staging"));
    assert_exit(child_kill(watch, SIGTERM), 0);
}

static void status_knows_of_the_holders_glances(void **state)
{
    (void)state;
    struct leased orders = plain_job();
    struct child watch = hold(&orders, orders.job);
    wait_until(usleep(300000) == 0 && *postgres_sql(orders.site.server, orders.site.database,
                                                    "SELECT 1 FROM eoio.leases WHERE polled > 0"));
    assert_non_null(json_get_text(leased_status(&orders), "last_poll"));
    assert_exit(child_kill(watch, SIGTERM), 0);
}

static void a_watch_outlives_its_database(void **state)
{
    (void)state;
    struct leased orders = plain_job();
    struct relay *relay = relay_start(orders.site.server->port);
    relay_refuse(relay);
    struct child watch = eoio_on(scratch(), "watch", leased_copy(&orders, relay_port(relay), ""));
    wait_until(has_said(watch, "trying again"));
    relay_mend(relay);
    leased_stage(&orders, 2);
    leased_await_all(&orders);

    relay_refuse(relay);
    wait_until(has_said(watch, "the database is away"));
    leased_stage(&orders, 1);
    int connections = relay_connections(relay);
    wait_until(relay_connections(relay) > connections + 5);
    assert_string_equal(listing(orders.in), "3.xml");
    assert_int_equal(receiver_count(orders.receiver), 2);
    relay_mend(relay);
    leased_await_all(&orders);
    assert_contains(assert_exit(child_kill(watch, SIGTERM), 0).err, "the database is back");
}

static void a_scratch_folder_that_others_may_write_to_is_refused(void **state)
{
    (void)state;
    struct leased orders = plain_job();
    const char *host = scratch();
    assert_int_equal(chmod(make_folder(host, format("eoio-%u", geteuid())), 0777), 0);
    assert_contains(assert_exit(child_finish(eoio_on(host, "run", orders.job)), 2).err,
                    "Set TMPDIR");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(another_goes_on_after_each_kill),
        cmocka_unit_test(an_orderly_stop_hands_over_on_record),
        cmocka_unit_test(jobs_spread_over_those_that_join),
        cmocka_unit_test(runs_on_two_hosts_take_turns),
        cmocka_unit_test(a_run_and_a_takeover_leave_a_watch_alone),
        cmocka_unit_test(another_job_file_is_named_and_serves_in_need),
        cmocka_unit_test(decisions_reach_a_holder_that_does_not_poll),
        cmocka_unit_test(status_knows_of_the_holders_glances),
        cmocka_unit_test(a_watch_outlives_its_database),
        cmocka_unit_test(a_scratch_folder_that_others_may_write_to_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
