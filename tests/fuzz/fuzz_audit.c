/* An audit export: once as it is, and once chained anew, so that mutations get past the hashes. */

#include "fuzz/fuzz.h"

#include "eoio/audit/verify.h"
#include "eoio/core/record.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct verifier *raw = verifier_new(NULL);
    struct verifier *chained = verifier_new(NULL);
    char *text = text_slice((const char *)data, size);
    char *rest = text;
    char *previous = NULL;
    int64_t n = 0;
    for (char *line = strsep(&rest, "\n"); line; line = strsep(&rest, "\n")) {
        verifier_line(raw, line, strlen(line));
        json_t *record = json_loads(line, 0, NULL);
        if (json_is_object(record)) {
            json_object_del(record, "n");
            char *next = record_line(record, ++n, 1000, previous);
            verifier_line(chained, next, strlen(next));
            free(previous);
            previous = next;
        }
        json_decref(record);
    }
    const struct verdict *verdict = verifier_verdict(chained);
    require(verdict->fault_count || verdict->lane || verdict->delivered <= verdict->received);
    free(verdict_summary(verdict));
    json_decref(verdict_json(verdict));
    verifier_free(chained);
    verifier_free(raw);
    free(previous);
    free(text);
    return 0;
}
