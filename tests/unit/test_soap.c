/* Envelopes on the way out, and faults on the way back. */

#include "eoio/base/memory.h"
#include "eoio/endpoint/envelope.h"
#include "eoio/endpoint/http_reply.h"
#include "support/parcels.h"

#include <libxml/parser.h>
#include <string.h>

static const char *in_envelope(const char *body)
{
    return format("<?xml version='1.0'?><e:Envelope xmlns:e='urn:e'><e:Header/>"
                  "<e:Body>%s</e:Body></e:Envelope>",
                  body);
}

/* The fate of a send that got this answer, and the failure's text. */
static const char *reading(enum http_protocol protocol, int status, const char *type,
                           const char *body)
{
    struct transfer *transfer = transfer_new(&(struct http_access){0}, "http://127.0.0.1/");
    transfer->status = status;
    buffer_text(&transfer->reply, body);
    texts_add(&transfer->reply_headers, format("content-type: %s", type));
    struct parcel parcel = {0};
    bool confirmed =
        http_reply_confirms(transfer, protocol, &(struct scrubber){0}, &parcel.failure);
    transfer_free(transfer);
    const char *text = keep(parcel.failure.error.text);
    return confirmed ? "confirmed" : format("%s: %s", parcel_fate(&parcel), text);
}

static const char *soap(int status, const char *body)
{
    return reading(HTTP_SOAP_11, status, "text/xml", in_envelope(body));
}

static const char client_fault[] = "<e:Fault><faultcode>\n e:Client </faultcode><faultstring>no "
                                   "such\nbuyer</faultstring></e:Fault>";

static void a_faults_code_outranks_the_status_that_carries_it(void **state)
{
    (void)state;
    assert_string_equal(soap(500, client_fault),
                        "dead: HTTP 500 SOAPFaultException: e:Client - no such buyer");
    assert_string_equal(soap(200,
                             "<Fault><Code><Value>x:Receiver</Value><Subcode><Value>Sender"
                             "</Value></Subcode></Code><Reason><Text>busy</Text></Reason></Fault>"),
                        "retry: HTTP 200 SOAPFaultException: x:Receiver Sender - busy");
    assert_contains(reading(HTTP_PLAIN, 200, "text/plain", in_envelope(client_fault)), "dead: ");
    assert_contains(
        reading(HTTP_SOAP_12, 200, "multipart/related; boundary=b",
                format("--b\r\nContent-ID: 1\r\n\r\n%s\r\n--b--", in_envelope(client_fault))),
        "dead: ");
}

static void data_that_merely_looks_like_a_fault_confirms(void **state)
{
    (void)state;
    assert_string_equal(soap(200, "<ticket><Fault>pump</Fault></ticket>"), "confirmed");
    assert_string_equal(soap(200, "<r><return><type>E</type></return></r>"), "confirmed");
    assert_string_equal(soap(200, "<r><ITEM><TYPE>E</TYPE></ITEM></r>"), "confirmed");
    assert_string_equal(soap(200, "<r><RETURN><TYPE>EXPRESS</TYPE></RETURN></r>"), "confirmed");
    assert_string_equal(soap(200, "<r>SOAPFaultException: Client</r>"), "confirmed");
    assert_string_equal(reading(HTTP_SOAP_11, 202, "text/xml", "\r\n"), "confirmed");
}

static void a_reply_may_name_its_encoding_in_the_header_alone(void **state)
{
    (void)state;
    const char *reply = in_envelope("<r>gebucht f\xfcr Sie</r>");
    assert_string_equal(reading(HTTP_SOAP_11, 200, "text/xml; charset=ISO-8859-1", reply),
                        "confirmed");
}

static void a_login_page_confirms_no_soap_or_odata_call(void **state)
{
    (void)state;
    const char *page = "<!DOCTYPE html><html><body>Please log in<br></body></html>";
    assert_contains(reading(HTTP_SOAP_12, 200, "text/html", page), "retry unknown: ");
    assert_contains(reading(HTTP_ODATA, 200, "text/html", page), "retry unknown: ");
}

static void the_worst_bapi_row_decides(void **state)
{
    (void)state;
    const char *success = "<item><TYPE>S</TYPE><MESSAGE>saved</MESSAGE></item>";
    const char *warning = "<item><TYPE>W</TYPE><MESSAGE>late</MESSAGE></item>";
    const char *error = "<item><TYPE>E</TYPE><ID>V1</ID><MESSAGE>no stock</MESSAGE></item>";
    assert_string_equal(soap(200, format("<r><RETURN>%s</RETURN></r>", success)), "confirmed");
    assert_string_equal(soap(200, format("<r><ET_RETURN>%s%s</ET_RETURN></r>", success, warning)),
                        "dead unknown: HTTP 200 BAPI RETURN TYPE=W late");
    assert_string_equal(soap(200, format("<r><RETURN>%s%s</RETURN></r>", warning, error)),
                        "dead: HTTP 200 BAPI RETURN TYPE=E V1 no stock");
    assert_string_equal(soap(200, "<r><Return><Type>A</Type><Message>abort</Message></Return></r>"),
                        "dead: HTTP 200 BAPI RETURN TYPE=A abort");
}

static void odata_errors_are_read_in_each_of_their_forms(void **state)
{
    (void)state;
    const char *const bodies[] = {
        "{\"error\":{\"code\":\"SO/1\",\"message\":\"taken\"}}",
        "{\"error\":{\"code\":\"SO/1\",\"message\":{\"lang\":\"en\",\"value\":\"taken\"}}}",
        "<m:error xmlns:m='urn:m'><m:code>SO/1</m:code><m:message>taken</m:message></m:error>",
    };
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        assert_string_equal(reading(HTTP_ODATA, 409, "", bodies[i]),
                            "dead: HTTP 409 ODataException: status 409 error SO/1: taken");
        assert_contains(reading(HTTP_ODATA, 200, "", bodies[i]), "retry unknown: ");
    }
    const char *batch = "--b\r\n\r\nHTTP/1.1 201 Created\r\n\r\n--b\r\n\r\nHTTP/1.1 %d X\r\n--b--";
    assert_string_equal(reading(HTTP_ODATA, 202, "multipart/mixed", format(batch, 204)),
                        "confirmed");
    assert_contains(reading(HTTP_ODATA, 202, "multipart/mixed", format(batch, 400)),
                    "retry unknown");
}

static void a_reply_cannot_pull_in_a_file(void **state)
{
    (void)state;
    const char *file = put_file(scratch(), "private", "top secret");
    const char *reply =
        format("<!DOCTYPE Envelope [<!ENTITY x SYSTEM 'file://%s'>]><Envelope><Body>"
               "<Fault><faultcode>Client</faultcode><faultstring>&x;</faultstring>"
               "</Fault></Body></Envelope>",
               file);
    assert_string_equal(reading(HTTP_SOAP_11, 500, "text/xml", reply),
                        "dead: HTTP 500 SOAPFaultException: Client");
}

static void no_start_of_a_fault_confirms(void **state)
{
    (void)state;
    const char *whole = in_envelope(client_fault);
    for (int size = 1; size < (int)strlen(whole); size++)
        assert_lacks(reading(HTTP_SOAP_11, 200, "text/xml", format("%.*s", size, whole)),
                     "confirmed");
}

static struct buffer read_in_random_pieces(struct source source, uint64_t seed)
{
    struct buffer message = {0};
    struct error err = {0};
    while (message.size < source.size) {
        size_t at = message.size;
        size_t size = 1 + random_below(&seed, source.size - at);
        assert_ok(source.read(&source, at, buffer_extend(&message, size), size, &err), &err);
    }
    return message;
}

static void assert_wrapped(const char *bytes, size_t size, const char *charset)
{
    struct envelope envelope = {0};
    struct error err = {0};
    struct source payload = parcel_of_bytes("a_1", bytes, size)->body;
    assert_ok(envelope_open(&envelope, HTTP_SOAP_12, payload, &err), &err);
    assert_string_equal(envelope.charset, charset);
    for (uint64_t seed = 0; seed < 50; seed++) {
        struct buffer message = read_in_random_pieces(envelope_source(&envelope), seed);
        xmlDoc *document = xmlReadMemory(message.data, (int)message.size, NULL, NULL, 0);
        assert_non_null(document);
        const xmlNode *root = xmlDocGetRootElement(document);
        assert_string_equal(root->ns->href, "http://www.w3.org/2003/05/soap-envelope");
        assert_string_equal(root->children->last->children->content, "\xc3\xa9");
        xmlFreeDoc(document);
        buffer_free(&message);
    }
    envelope_free(&envelope);
}

static void an_envelope_keeps_the_payloads_encoding(void **state)
{
    (void)state;
    const char *const payloads[][2] = {
        {"<a>\xc3\xa9</a>", "utf-8"},
        {"\xef\xbb\xbf<?xml version=\"1.0\"?>\r\n<a>\xc3\xa9</a>", "utf-8"},
        {"<?xml version='1.0' encoding='ISO-8859-1'?><a>\xe9</a>", "ISO-8859-1"},
    };
    for (size_t i = 0; i < COUNT_OF(payloads); i++)
        assert_wrapped(payloads[i][0], strlen(payloads[i][0]), payloads[i][1]);
    static const uint16_t wide[] = u"\ufeff<?xml version='1.0' encoding='UTF-16'?><a>\u00e9</a>";
    assert_wrapped((const char *)wide, sizeof wide - sizeof *wide, "utf-16");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_faults_code_outranks_the_status_that_carries_it),
        cmocka_unit_test(data_that_merely_looks_like_a_fault_confirms),
        cmocka_unit_test(a_reply_may_name_its_encoding_in_the_header_alone),
        cmocka_unit_test(a_login_page_confirms_no_soap_or_odata_call),
        cmocka_unit_test(the_worst_bapi_row_decides),
        cmocka_unit_test(odata_errors_are_read_in_each_of_their_forms),
        cmocka_unit_test(a_reply_cannot_pull_in_a_file),
        cmocka_unit_test(no_start_of_a_fault_confirms),
        cmocka_unit_test(an_envelope_keeps_the_payloads_encoding),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
