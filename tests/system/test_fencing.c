/* A holder that is frozen or cut off, and comes back after another has gone on. */

#include "support/leased.h"
#include "support/relay.h"
#include "support/web.h"

#include "eoio/base/json.h"
#include "eoio/base/memory.h"
#include "support/sshd.h"

#include <signal.h>
#include <string.h>

static const char taken[] = "another process has taken this job over";

static bool stands_by_again(struct child watch, const struct leased *leased)
{
    return has_said(watch, format("%s: %s", leased->name, taken));
}

/* A repeat is harmless there, but no file may first come after a later one. */
static const char *first_comings(const struct web *web, const char *path)
{
    const json_t *requests = web_requests(web, path);
    const char *names = "";
    for (size_t i = 0; i < json_array_size(requests); i++) {
        const char *name = json_get_text(json_array_get(requests, i), "body");
        if (name && *name && !strstr(format("%s ", names), format(" %s ", name)))
            names = format("%s %s", names, name);
    }
    return *names ? names + 1 : names;
}

static struct leased chained_job(struct site site)
{
    struct leased leased = leased_new(site, "CHAIN", "");
    leased.lines =
        format("%s\npublish = chain", sshd_lines(sshd_start(), format("%s/out", leased.folder)));
    leased.job = leased_copy(&leased, site.server->port, "");
    return leased;
}

static void one_frozen_in_mid_publish_doubles_nothing(void **state)
{
    (void)state;
    struct site site = site_new(postgres_shared());
    struct web *web = web_http();
    struct leased jobs[] = {
        leased_new(site, "RENAME", "url = out\n[ack]\nurl = acks"),
        leased_new(site, "TRIGGER", "url = out\nmarker = .done"),
        chained_job(site),
        leased_new(site, "HTTP", format("url = %s/orders\nidempotent = yes", web->url)),
    };
    const char *host = scratch();
    struct child frozen =
        eoio_on(host, "watch", jobs[0].job, jobs[1].job, jobs[2].job, jobs[3].job);
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        leased_await_holder(&jobs[i], frozen);
        assert_exit(eoio("hold", jobs[i].job, "--reason", "to start together"), 0);
        leased_stage(&jobs[i], 150);
    }
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        wait_until(!*listing(jobs[i].in));
    struct child releases[COUNT_OF(jobs)];
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        releases[i] = eoio_start("release", jobs[i].job, "--reason", "together");
    wait_until(receiver_count(jobs[1].receiver) > 0);
    assert_int_equal(kill(frozen.pid, SIGSTOP), 0);

    struct child next = eoio_on(host, "watch", jobs[0].job, jobs[1].job, jobs[2].job, jobs[3].job);
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        assert_exit(child_finish(releases[i]), 0);
        leased_await_holder(&jobs[i], next);
    }
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        leased_stage(&jobs[i], 30);
    assert_int_equal(kill(frozen.pid, SIGCONT), 0);
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        wait_until(stands_by_again(frozen, &jobs[i]));
        leased_await_all(&jobs[i]);
    }
    const char *acks = format("%s/acks", jobs[0].folder);
    wait_until(has_file(acks, "180.xml.ack.xml"));
    assert_exit(child_kill(frozen, SIGTERM), 0);
    assert_lacks(assert_exit(child_kill(next, SIGTERM), 0).err, "chain is not used");

    assert_string_equal(receiver_names(jobs[0].receiver), leased_names(&jobs[0], NULL));
    assert_string_equal(receiver_names(jobs[1].receiver), leased_names(&jobs[1], ".done"));
    assert_string_equal(receiver_names(jobs[2].receiver), leased_names(&jobs[2], NULL));
    assert_string_equal(first_comings(web, "/orders"), leased_names(&jobs[3], NULL));
    for (int i = 1; i <= jobs[0].staged; i++)
        assert_true(has_file(acks, format("%d.xml.ack.xml", i)));
    assert_lacks(listing(acks), ".tmp");
}

/* It waits for its token between the commit of its intent and the request. */
static void one_cut_off_before_a_request_never_sends_it(void **state)
{
    (void)state;
    struct web *web = web_http();
    const char *token = "\n\n{\"access_token\": \"abcdefgh\", \"token_type\": \"bearer\"}";
    web_script(web, "/token", format("200 hold%s", token), format("200%s", token));
    struct leased orders =
        leased_new(site_new(postgres_shared()), "ORDERS",
                   format("url = %s/orders\noauth_url = %s/token\nclient_id = eoio\n"
                          "client_secret_file = %s",
                          web->url, web->url, put_file(scratch(), "secret", "client-secret")));
    struct relay *relay = relay_start(orders.site.server->port);
    leased_stage(&orders, 2);
    struct child cut = eoio_on(scratch(), "watch", leased_copy(&orders, relay_port(relay), ""));
    wait_until(web_count(web, "/token") == 1);
    relay_stall(relay);

    struct child next = eoio_on(scratch(), "watch", orders.job);
    leased_await_holder(&orders, next);
    wait_until(json_array_size(dead_letters(orders.job)) == 1);
    assert_string_equal(column(dead_letters(orders.job), "reason"), "in-doubt");
    assert_exit(eoio("dlq", "retry", orders.job, dead_letter_id(orders.job, 0), "--reason",
                     "it has not arrived"),
                0);
    leased_await_all(&orders);
    web_release(web);
    relay_mend(relay);
    wait_until(has_said(cut, "standing by"));
    assert_string_equal(column(web_requests(web, "/orders"), "body"), "1.xml 2.xml");
    assert_exit(child_kill(cut, SIGTERM), 0);
    assert_exit(child_kill(next, SIGTERM), 0);
}

/* Only its first start hangs. It holds a lock for as long as it lives. */
static struct leased job_with_slow_command(const char *more)
{
    struct leased orders =
        leased_new(site_new(postgres_shared()), "ORDERS",
                   format("command = flock -n lock sh -c 'echo $EOIO_FILE >> begun && "
                          "while test -d in -a ! -e go -a $EOIO_RETRIES = 0; do sleep 0.05; done'\n"
                          "timeout = 1h\n%s",
                          more));
    leased_stage(&orders, 1);
    return orders;
}

static void an_idempotent_command_ends_with_its_holders_lease(void **state)
{
    (void)state;
    struct leased jobs[] = {job_with_slow_command("idempotent = yes"),
                            job_with_slow_command("idempotent = yes")};
    const int signals[] = {SIGSTOP, SIGKILL};
    struct child struck[2];
    struct child next[2];
    for (size_t i = 0; i < 2; i++) {
        struck[i] = eoio_on(scratch(), "watch", jobs[i].job);
        wait_until(has_file(jobs[i].folder, "begun"));
        assert_int_equal(kill(struck[i].pid, signals[i]), 0);
        wait_until(command("flock", "-n", format("%s/lock", jobs[i].folder), "true").status == 0);
        next[i] = eoio_on(scratch(), "watch", jobs[i].job);
    }
    child_finish(struck[1]);
    for (size_t i = 0; i < 2; i++) {
        leased_await_all(&jobs[i]);
        assert_string_equal(get_file(jobs[i].folder, "begun"), "1.xml\n1.xml\n");
        assert_exit(child_kill(next[i], SIGTERM), 0);
    }
    child_kill(struck[0], SIGKILL);
}

static struct child succeed_killed_holder(const struct leased *orders, const char *host,
                                          const char *next_host, const char *words)
{
    struct child killed = eoio_on(host, "watch", orders->job);
    wait_until(has_file(orders->folder, "begun"));
    child_kill(killed, SIGKILL);
    struct child next = eoio_on(next_host, "watch", orders->job);
    wait_until(strstr(eoio("status", orders->job).out, words));
    assert_string_equal(get_file(orders->folder, "begun"), "1.xml\n");
    put_file(orders->folder, "go", "");
    return next;
}

static void any_other_command_left_on_this_host_is_waited_for(void **state)
{
    (void)state;
    struct leased orders = job_with_slow_command("");
    const char *host = scratch();
    struct child next = succeed_killed_holder(&orders, host, host, "is still running");
    wait_until(json_array_size(dead_letters(orders.job)) == 1);
    assert_exit(child_kill(next, SIGTERM), 0);
}

static void one_left_on_another_host_is_named(void **state)
{
    (void)state;
    struct leased orders = job_with_slow_command("");
    struct child next =
        succeed_killed_holder(&orders, scratch(), scratch(), "may still be running");
    assert_exit(child_kill(next, SIGTERM), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_frozen_in_mid_publish_doubles_nothing),
        cmocka_unit_test(one_cut_off_before_a_request_never_sends_it),
        cmocka_unit_test(an_idempotent_command_ends_with_its_holders_lease),
        cmocka_unit_test(any_other_command_left_on_this_host_is_waited_for),
        cmocka_unit_test(one_left_on_another_host_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
