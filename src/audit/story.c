#include "eoio/audit/story.h"

#include "eoio/audit/words.h"
#include "eoio/base/memory.h"

#include <stdlib.h>

static bool add_record(void *context, int64_t n, const char *line)
{
    json_t *record = json_loads(line, 0, NULL);
    if (!json_is_object(record)) {
        json_decref(record);
        record = memory_must(json_pack("{sIss}", "n", (json_int_t)n, "event", "damaged record"));
    }
    char *summary = words_record(record);
    json_put_text(record, "summary", summary);
    free(summary);
    json_array_append_new(context, record);
    return true;
}

json_t *story_read(struct store *store, const struct journal_filter *filter, struct error *err)
{
    json_t *records = memory_must(json_array());
    store_view(store);
    journal_each(store, filter, add_record, records);
    if (store_end(store, err))
        return records;
    json_decref(records);
    return NULL;
}
