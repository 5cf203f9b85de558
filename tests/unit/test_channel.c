#include "eoio/base/json.h"
#include "eoio/base/stop.h"
#include "eoio/base/world.h"
#include "eoio/notify/channel.h"
#include "support/web.h"

#include <signal.h>
#include <string.h>

static const char alert[] =
    "{\"id\":1,\"job\":\"ORDERS\",\"kind\":\"dead\",\"state\":\"raised\","
    "\"message\":\"a_1.xml is rejected\",\"advice\":\"eoio dlq list\\nOr wait.\"}";

static struct alert_settings settings;
static const char *certificate;
static struct web *web;
static struct web *relay;

static int set_up_all(void **state)
{
    (void)state;
    certificate = web_certificate("127.0.0.1");
    web = web_http();
    relay = web_smtp("plain", certificate);
    return 0;
}

static int set_up(void **state)
{
    (void)state;
    settings = (struct alert_settings){.directory = (char *)scratch(),
                                       .smtp = (char *)relay->url,
                                       .from = (char *)"eoio <eoio@example.com>",
                                       .webhook.timeout = 600000};
    texts_add(&settings.to, "ops@example.com");
    put_file(relay->folder, "log", "");
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    texts_free(&settings.to);
    texts_free(&settings.webhook.headers);
    return 0;
}

static const char *result_of(enum channel channel, const char *json)
{
    struct error err = {0};
    return channel_send(&settings, channel, json, &err) ? "sent" : keep(err.text);
}

static void log_in(const char *password)
{
    settings.smtp_user = (char *)"eoio";
    settings.smtp_password.file = (char *)put_file(scratch(), "password", password);
}

static void a_command_reads_one_line_of_json(void **state)
{
    (void)state;
    settings.command = (char *)"cat >alerts";
    assert_string_equal(result_of(CHANNEL_COMMAND, alert), "sent");
    assert_string_equal(get_file(settings.directory, "alerts"), format("%s\n", alert));
    settings.command = (char *)"echo pager is down >&2; exit 1";
    assert_contains(result_of(CHANNEL_COMMAND, alert), "pager is down");
}

static void a_webhook_logs_in_and_keeps_its_secrets(void **state)
{
    (void)state;
    settings.webhook.url = (char *)format("%s/hooks/path-secret", web->url);
    settings.webhook.token.file = (char *)put_file(scratch(), "token", "token-secret\n");
    texts_add(&settings.webhook.headers, "X-Queue=edi");
    web_script(web, "/hooks/", "201", "404 echo");
    assert_string_equal(result_of(CHANNEL_WEBHOOK, alert), "sent");
    json_t *requests = web_requests(web, "/hooks/");
    assert_string_equal(column(requests, "body"), alert);
    assert_string_equal(column(requests, "content-type"), "application/json");
    assert_string_equal(column(requests, "authorization"), "Bearer token-secret");
    assert_string_equal(column(requests, "x-queue"), "edi");

    const char *failure = result_of(CHANNEL_WEBHOOK, alert);
    assert_contains(failure, "HTTP 404");
    assert_lacks(failure, "-secret");
}

static void a_file_name_cannot_write_mail_headers(void **state)
{
    (void)state;
    texts_add(&settings.to, "gone@example.com");
    texts_add(&settings.to, "Night Shift <night@example.com>");
    const char *message = "Gr\\u00fc\\u00dfe\\r\\nBcc: x@example.com\\r\\n.\\r\\n=?utf-8?q?x?=";
    assert_string_equal(
        result_of(CHANNEL_MAIL, format("{\"job\":\"J\",\"message\":\"%s%02000d\"}", message, 1)),
        "sent");
    json_t *mails = web_mails(relay);
    assert_string_equal(column(mails, "to"), "ops@example.com night@example.com");
    assert_contains(
        column(mails, "subject"),
        "[eoio] J: Gr\u00fc\u00dfe\\x0d\\nBcc: x@example.com\\x0d\\n.\\x0d\\n=?utf-8?q?x?=0");
    assert_lacks(column(mails, "headers"), "Bcc");
    assert_contains(column(mails, "body"), format("%02000d", 1));
}

static void a_mail_password_never_travels_in_the_clear(void **state)
{
    (void)state;
    log_in("mail-secret");
    assert_contains(result_of(CHANNEL_MAIL, alert), "STARTTLS");
    assert_int_equal(json_array_size(web_mails(relay)), 0);
}

static void mail_goes_over_verified_tls(void **state)
{
    (void)state;
    const char *const modes[] = {"starttls", "smtps"};
    for (size_t i = 0; i < 2; i++) {
        struct web *server = web_smtp(modes[i], certificate);
        settings.smtp = (char *)server->url;
        settings.webhook.ca_file = NULL;
        log_in("wrong-secret");
        assert_contains(result_of(CHANNEL_MAIL, alert), "certificate not trusted");
        settings.webhook.ca_file = (char *)certificate;
        assert_string_equal(result_of(CHANNEL_MAIL, alert), "the mail server answered 535 ***? No");
        log_in("mail-secret");
        assert_string_equal(result_of(CHANNEL_MAIL, alert), "sent");
        json_t *mails = web_mails(server);
        assert_string_equal(column(mails, "tls"), "true");
        assert_string_equal(column(mails, "user"), "eoio");
        assert_string_equal(column(mails, "subject"), "[eoio] ORDERS: a_1.xml is rejected");
        assert_contains(column(mails, "body"), "eoio dlq list");
        assert_contains(column(mails, "body"), "\nOr wait.");
        web_stop(server);
    }
}

struct attempt {
    struct alert_settings settings;
    enum channel channel;
    const char *result;
};

static void make_attempt(void *context)
{
    struct attempt *attempt = context;
    struct error err = {0};
    bool sent = channel_send(&attempt->settings, attempt->channel, alert, &err);
    attempt->result = sent ? "sent" : keep(err.text);
}

/* Last, since the request cannot be taken back. The time-out would outlast any test run. */
static void a_silent_channel_does_not_hold_up_a_stop(void **state)
{
    (void)state;
    stop_watch_signals();
    raise(SIGTERM);
    settings.command = (char *)"sleep 600";
    settings.webhook.url = (char *)format("%s/silent", web->url);
    web_script(web, "/silent", "hold");
    struct attempt attempts[] = {{settings, CHANNEL_COMMAND, NULL},
                                 {settings, CHANNEL_WEBHOOK, NULL},
                                 {settings, CHANNEL_MAIL, NULL},
                                 {settings, CHANNEL_MAIL, NULL}};
    attempts[2].settings.to = (struct texts){(char *[]){"mute@example.com"}, 1};
    attempts[3].settings.to = (struct texts){(char *[]){"mute-at-quit@example.com"}, 1};
    void *tasks[4];
    for (size_t i = 0; i < 4; i++)
        tasks[i] = world_real.spawn(&world_real, make_attempt, &attempts[i]);
    for (size_t i = 0; i < 4; i++)
        world_real.join(&world_real, tasks[i]);
    for (size_t i = 0; i < 3; i++)
        assert_contains(attempts[i].result, "stop");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_command_reads_one_line_of_json, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_webhook_logs_in_and_keeps_its_secrets, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_file_name_cannot_write_mail_headers, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_mail_password_never_travels_in_the_clear, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(mail_goes_over_verified_tls, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_silent_channel_does_not_hold_up_a_stop, set_up,
                                        tear_down),
    };
    return cmocka_run_group_tests(tests, set_up_all, NULL);
}
