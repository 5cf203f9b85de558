/* What the HTTP target keeps from one connection to the next. */

#include "support/parcels.h"
#include "support/web.h"

static const char *send_order(struct target *target)
{
    return parcel_fate(parcel_publish(target, parcel_of("order_1.xml", "<order/>")));
}

static struct target_settings settings_for(const struct web *web, const char *authority)
{
    struct target_settings settings = {.kind = TARGET_HTTP, .parallel = 1};
    settings.http.access = (struct http_access){
        .url = (char *)format("%s/in", web->url), .ca_file = (char *)authority, .timeout = 60000};
    return settings;
}

static void each_send_has_its_own_connection_in_a_resumed_session(void **state)
{
    (void)state;
    const char *certificate = web_certificate("127.0.0.1");
    struct web *web = web_https(certificate, NULL);
    struct target_settings settings = settings_for(web, certificate);
    struct target *target = http_target_new(&settings);
    for (int i = 0; i < 3; i++)
        assert_string_equal(send_order(target), "confirmed");
    target->calls->rest(target);
    assert_string_equal(send_order(target), "confirmed");
    assert_string_equal(column(web_requests(web, ""), "connection"), "1 2 3 4");
    assert_string_equal(column(web_requests(web, ""), "resumed"), "0 1 1 0");
    target_free(target);
    web_stop(web);
}

static void a_server_that_fails_to_resume_gets_whole_handshakes(void **state)
{
    (void)state;
    const char *certificate = web_certificate("127.0.0.1");
    struct web *web = web_https(certificate, NULL);
    put_file(web->folder, "no-resumption", "");
    web_script(web, "/in", "200\nX-CSRF-Token: t");
    for (int odata = 0; odata < 2; odata++) {
        struct target_settings settings = settings_for(web, certificate);
        settings.http.protocol = odata ? HTTP_ODATA : HTTP_PLAIN;
        /* The refusal makes it fetch a token when it has a session already. */
        web_script(web, "order_1.xml", "201", odata ? "403\nX-CSRF-Token: Required" : "201", "201");
        struct target *target = http_target_new(&settings);
        struct texts notes = {0};
        assert_true(target->calls->check(target, &notes, &(struct error){0}));
        for (int i = 0; i < 3; i++)
            assert_string_equal(send_order(target), "confirmed");
        texts_free(&notes);
        target_free(target);
    }
    assert_lacks(column(web_requests(web, ""), "resumed"), "1");
    web_stop(web);
}

static void a_mended_file_of_authorities_counts_at_once(void **state)
{
    (void)state;
    const char *certificate = web_certificate("127.0.0.1");
    const char *authorities = web_certificate("another");
    struct web *web = web_https(certificate, NULL);
    struct target_settings settings = settings_for(web, authorities);
    struct target *target = http_target_new(&settings);
    assert_string_equal(send_order(target), "dead");
    assert_exit(command("cp", certificate, authorities), 0);
    assert_string_equal(send_order(target), "confirmed");
    target_free(target);
    web_stop(web);
}

static void cookies_outlast_a_rest(void **state)
{
    (void)state;
    struct web *web = web_http();
    struct target_settings settings = settings_for(web, NULL);
    settings.http.protocol = HTTP_ODATA;
    web_script(web, "/in", "200\nX-CSRF-Token: t\nSet-Cookie: session=7; HttpOnly", "201");
    struct target *target = http_target_new(&settings);
    assert_string_equal(send_order(target), "confirmed");
    target->calls->rest(target);
    assert_string_equal(send_order(target), "confirmed");
    assert_string_equal(column(web_requests(web, ""), "method"), "GET POST POST");
    assert_contains(column(web_requests(web, ""), "cookie"), "session=7 session=7");
    target_free(target);
    web_stop(web);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_send_has_its_own_connection_in_a_resumed_session),
        cmocka_unit_test(a_server_that_fails_to_resume_gets_whole_handshakes),
        cmocka_unit_test(a_mended_file_of_authorities_counts_at_once),
        cmocka_unit_test(cookies_outlast_a_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
