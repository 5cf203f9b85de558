#include "eoio/base/memory.h"
#include "eoio/core/classifier.h"
#include "support/testing.h"

#include <string.h>

struct example {
    const char *judgement;
    const char *text;
};

static const struct example known_errors[] = {
    {"retry", "JDBCConnectionException: could not open a connection"},
    {"retry", "JDBCTransientException: row is locked"},
    {"retry", "JDBCDataSourceException: pool exhausted"},
    {"dead",
     "JDBCDataSourceException: CredentialStoreCredentialNotFoundException: no alias ERP_DB"},
    {"dead", "CredentialStoreCredentialNotFoundException: no alias ERP_DB"},
    {"dead", "java.sql.SQLSyntaxErrorException: unexpected token"},
    {"dead", "JDBCCreatorException: cannot build the statement"},
    {"dead", "ORA-00942: table or view does not exist"},
    {"dead", "ORA-00904: \"QTY\": invalid identifier"},
    {"retry", "java.net.ConnectException: no route"},
    {"retry unknown", "java.net.SocketTimeoutException: Read timed out"},
    {"retry", "connect to erp port 443: Connection refused"},
    {"retry", "HTTP 500"},
    {"retry unknown", "HTTP 502"},
    {"retry", "HTTP 503 while posting order 4000401"},
    {"retry unknown", "HTTP 504"},
    {"retry", "HTTP 408"},
    {"retry", "HTTP 409"},
    {"retry", "HTTP 429"},
    {"dead unknown", "HTTP 303"},
    {"dead", "HTTP 307"},
    {"dead", "HTTP 400"},
    {"dead", "HTTP 401"},
    {"dead", "HTTP 403"},
    {"dead", "HTTP 404"},
    {"dead", "HTTP 413"},
    {"dead", "HTTP 415"},
    {"dead", "HTTP 422"},
    {"retry", "SOAPFaultException: env:Receiver"},
    {"retry", "SOAPFaultException: soap:Server"},
    {"dead", "SOAPFaultException: env:Sender"},
    {"dead", "SOAPFaultException: soap:Client"},
    {"dead", "HTTP 500 SOAPFaultException: soap:Client"},
    {"retry", "SOAPFaultException: unknown code"},
    {"retry", "ODataException: status 500"},
    {"retry", "ODataException: status 503"},
    {"dead", "ODataException: status 400 for order 4500001234"},
    {"dead", "ODataException: status 401"},
    {"dead", "ODataException: status 403"},
    {"dead", "ODataException: status 404"},
    {"dead", "ODataException: Not Found (404)"},
    {"dead", "ODataException: status 409"},
    {"retry", "ODataException: no detail given"},
    {"retry", "RfcCommunicationException: partner not reached"},
    {"retry", "RfcLogonException: Timeout during logon"},
    {"dead", "RfcLogonException: name or password is incorrect"},
    {"dead", "AbapException: MATERIAL_NOT_FOUND"},
    {"dead", "BAPI_SALESORDER_CREATEFROMDAT2 RETURN TYPE=E"},
    {"dead unknown", "BAPI_SALESORDER_CREATEFROMDAT2 RETURN TYPE=W"},
    {"dead", "SFTP: permission denied"},
    {"dead", "SFTP: no such folder"},
    {"dead", "SSH: login refused"},
    {"dead", "SSH: host key does not match"},
    {"dead", "TLS: certificate not trusted"},
    {"retry", "SFTP: failure"},
    {"retry", "No space left on device"},
    {"retry", "something nobody has seen before"},
};

static const struct example misleading_words[] = {
    {"retry", "order 4040001234 was not booked"},
    {"retry", "HTTP 4040001234"},
    {"retry", "line 404: cannot lock"},
    {"retry", "HTTP 503: upstream said HTTP 404, permission denied, ORA-00942"},
    {"retry", "HTTP 500: upstream said HTTP 504, permission denied"},
    {"retry", "HTTP 409: no ODataException here"},
    {"retry", "HTTP 429 SOAPFaultException: soap:Client - slow down"},
    {"retry", "HTTP 500 SOAPFaultException: s:Server - SOAPFaultException: s:Client"},
    {"retry", "SOAPFaultException: Client:Server"},
    {"retry", "SOAPFaultException: x:ClientGone"},
    {"retry", "ODataException: status 503 for order (400)"},
    {"retry", "ORA-009421"},
    {"retry", "java.net.SocketTimeoutException: connect timed out"},
    {"dead", "HTTP 400: JDBCTransientException, Read timed out"},
    {"dead", "HTTP 500: ORA-00942: table or view does not exist"},
    {"dead", "HTTP 409 ODataException: status 409"},
    {"dead", "SOAPFaultException: Client.Authentication"},
    {"dead", "SOAPFaultException: {http://www.w3.org/2003/05/soap-envelope}Sender"},
    {"dead", "RETURN TYPE=W first\nRETURN TYPE=E then"},
    {"dead", "curl: (22) The requested URL returned error: 404"},
    {"dead", "< HTTP/1.1 403 Forbidden"},
    {"retry unknown", "JDBCConnectionException\nCaused by: SocketTimeoutException: Read timed out"},
    {"retry unknown", "ORA-03113: end-of-file on communication channel"},
    {"retry unknown", "HTTP 504 SOAPFaultException: soap:Client"},
};

static const char *judge(const char *rules, bool default_dead, struct failure failure)
{
    struct error err = {0};
    struct classifier *classifier = classifier_new(rules, "rules.txt", default_dead, &err);
    assert_ok(classifier, &err);
    struct judgement judgement = classifier_judge(classifier, &failure);
    classifier_free(classifier);
    return format("%s%s", judgement.dead ? "dead" : "retry", judgement.unknown ? " unknown" : "");
}

static struct failure words(const char *text)
{
    return (struct failure){.error = {ERROR_FAILED, (char *)text}};
}

static void assert_examples(const struct example *examples, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *judgement = judge(NULL, false, words(examples[i].text));
        if (strcmp(judgement, examples[i].judgement) != 0)
            fail_msg("%s, not %s: %s", judgement, examples[i].judgement, examples[i].text);
    }
}

static void known_errors_get_their_verdict_and_outcome(void **state)
{
    (void)state;
    assert_examples(known_errors, COUNT_OF(known_errors));
}

static void a_code_matches_only_as_a_code(void **state)
{
    (void)state;
    assert_examples(misleading_words, COUNT_OF(misleading_words));
}

static void no_reply_changes_what_a_status_says(void **state)
{
    (void)state;
    uint64_t seed = 4;
    for (int status = 300; status < 600; status++) {
        const char *noise = known_errors[random_below(&seed, COUNT_OF(known_errors))].text;
        struct failure failure = words(format("HTTP %d: %s", status, status == 500 ? "" : noise));
        bool passing = status >= 500 || strstr("408 409 423 425 429", format("%d", status));
        bool unknown = strstr("302 303 502 504", format("%d", status));
        const char *right = format("%s%s", passing ? "retry" : "dead", unknown ? " unknown" : "");
        assert_string_equal(judge(NULL, false, failure), right);
        failure.source = FAILURE_HTTP;
        failure.code = status;
        assert_string_equal(judge(NULL, true, failure), right);
    }
}

static void a_folder_is_judged_by_kind_whatever_the_file_is_called(void **state)
{
    (void)state;
    for (enum error_kind kind = ERROR_FAILED; kind <= ERROR_STOPPED; kind++) {
        struct failure failure = words("HTTP 504 permission denied ORA-00942 read timed out.xml");
        failure.source = FAILURE_FOLDER;
        failure.error.kind = kind;
        bool dead = kind == ERROR_DENIED || kind == ERROR_NOT_FOUND || kind == ERROR_REFUSED ||
                    kind == ERROR_UNSUPPORTED;
        assert_string_equal(judge(NULL, true, failure), dead ? "dead" : "retry");
    }
}

static void own_rules_come_first_however_the_file_was_saved(void **state)
{
    (void)state;
    const char *rules = "# ours\r\n\r\n  RETRY\tHTTP 404  \r\nDead Unknown ^half booked$\r\n"
                        "dead unknownCustomer\r\nretry customer";
    assert_string_equal(judge(rules, false, words("http 404")), "retry");
    assert_string_equal(judge(rules, false, words("log\nhalf booked\nexit")), "dead unknown");
    assert_string_equal(judge(rules, false, words("HTTP 503: UnknownCustomer")), "dead");
    assert_string_equal(judge(rules, true, words("never seen")), "dead");
}

static void no_rule_makes_an_unknown_outcome_known(void **state)
{
    (void)state;
    assert_string_equal(judge("dead 504", false, words("HTTP 504")), "dead unknown");
    struct failure failure = words("gone");
    failure.unknown = true;
    assert_string_equal(judge("retry gone", false, failure), "retry unknown");
}

static void a_rule_copied_from_a_web_page_works(void **state)
{
    (void)state;
    const char *rules = "\u00a0dead\u00a0no\u00a0buyer\u00a0\r\n\u00a0\r\n";
    assert_string_equal(judge(rules, false, words("no buyer")), "dead");
}

static void a_wrong_rule_is_named_by_file_and_line(void **state)
{
    (void)state;
    const struct example wrong[] = {
        {"rules.txt:3: a rule starts with retry or dead", "retry a\r\n\r\nfatal b"},
        {"rules.txt:1: the rule lacks its expression", "dead unknown \n"},
        {"rules.txt:2: missing closing parenthesis", "#\ndead (a"},
    };
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        struct error err = {0};
        assert_null(classifier_new(wrong[i].text, "rules.txt", false, &err));
        assert_int_equal(err.kind, ERROR_USAGE);
        assert_contains(keep(err.text), wrong[i].judgement);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_errors_get_their_verdict_and_outcome),
        cmocka_unit_test(a_code_matches_only_as_a_code),
        cmocka_unit_test(no_reply_changes_what_a_status_says),
        cmocka_unit_test(a_folder_is_judged_by_kind_whatever_the_file_is_called),
        cmocka_unit_test(own_rules_come_first_however_the_file_was_saved),
        cmocka_unit_test(no_rule_makes_an_unknown_outcome_known),
        cmocka_unit_test(a_rule_copied_from_a_web_page_works),
        cmocka_unit_test(a_wrong_rule_is_named_by_file_and_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
