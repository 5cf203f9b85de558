/* A target that cannot be asked again answers while the store's database is away. */

#include "support/leased.h"
#include "support/relay.h"
#include "support/web.h"

#include "eoio/base/json.h"

#include <signal.h>

struct outage {
    struct web *web;
    struct leased orders;
    struct relay *relay;
    struct child holder;
};

/* The first of two files is on its way, and will get `answer`. */
static struct outage outage_new(const char *verb, const char *answer)
{
    struct outage outage = {.web = web_http()};
    web_script(outage.web, "/orders", answer, "200");
    outage.orders =
        leased_new(site_new(postgres_shared()), "ORDERS",
                   format("url = %s/orders\n[ack]\nurl = acks\nreference = /id", outage.web->url));
    outage.relay = relay_start(outage.orders.site.server->port);
    leased_stage(&outage.orders, 2);
    outage.holder =
        eoio_on(scratch(), verb, leased_copy(&outage.orders, relay_port(outage.relay), ""));
    wait_until(web_count(outage.web, "/orders") == 1);
    return outage;
}

static void assert_sent(const struct outage *outage, const char *bodies)
{
    leased_await_all(&outage->orders);
    assert_string_equal(column(web_requests(outage->web, "/orders"), "body"), bodies);
    assert_int_equal(json_array_size(audit_records(outage->orders.job, "dead")), 0);
}

static void answer_in_outage(const struct outage *outage, const char *complaint)
{
    relay_refuse(outage->relay);
    web_release(outage->web);
    wait_until(has_said(outage->holder, complaint));
    relay_mend(outage->relay);
}

static void a_watch_records_a_confirmation_with_its_reference(void **state)
{
    (void)state;
    struct outage outage = outage_new("watch", "200 hold\n\n<id>7</id>");
    answer_in_outage(&outage, "trying again");
    assert_sent(&outage, "1.xml 2.xml");
    const json_t *first = json_array_get(audit_records(outage.orders.job, "delivered"), 0);
    assert_string_equal(json_get_text(first, "reference"), "7");
    assert_int_equal(json_get_number(first, "attempt"), 1);
    assert_exit(child_kill(outage.holder, SIGTERM), 0);
}

static void a_run_stays_to_record_a_refusal(void **state)
{
    (void)state;
    struct outage outage = outage_new("run", "429 hold");
    answer_in_outage(&outage, "waiting to record");
    assert_exit(child_finish(outage.holder), 0);
    assert_sent(&outage, "1.xml 1.xml 2.xml");
    assert_string_equal(column(audit_records(outage.orders.job, "retry"), "file"), "1.xml");
}

static void a_holder_with_an_answer_does_not_leave_the_job_to_a_standby(void **state)
{
    (void)state;
    struct outage outage = outage_new("watch", "200 hold");
    struct child standby = eoio_on(
        scratch(), "watch", leased_copy(&outage.orders, outage.orders.site.server->port, ""));
    wait_until(has_said(standby, "standing by"));
    relay_trap(outage.relay, .request = "\"event\":\"delivered\"", .fault = RELAY_LOSE);
    web_release(outage.web);
    assert_sent(&outage, "1.xml 2.xml");
    assert_true(relay_has_struck(outage.relay));
    assert_exit(child_kill(standby, SIGTERM), 0);
    assert_exit(child_kill(outage.holder, SIGTERM), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_watch_records_a_confirmation_with_its_reference),
        cmocka_unit_test(a_run_stays_to_record_a_refusal),
        cmocka_unit_test(a_holder_with_an_answer_does_not_leave_the_job_to_a_standby),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
