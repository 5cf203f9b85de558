#include "eoio/audit/story.h"

#include "eoio/audit/search.h"
#include "eoio/audit/trail.h"
#include "eoio/audit/wait.h"
#include "eoio/base/memory.h"
#include "eoio/base/table.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_EXPLAINED = 4 /* Each takes a pass through the log, and some feeds have only one name. */
};

/* The records of a name, and of those that unpacking could make of it or it of. */
struct kin {
    char *field; /* The name's, without the closing quote. */
    size_t key_size;
    json_t *records;
};

static bool gather(void *context, int64_t n, const char *line)
{
    const struct kin *kin = context;
    const char *own = kin->field + kin->key_size;
    const char *other = search_peek(line, "file");
    for (; other && *own && *own == *other; own++)
        other++;
    if (other && ((!*own && (*other == '"' || *other == '.')) || (*own == '.' && *other == '"')))
        json_array_append_new(kin->records, search_read(n, line));
    return true;
}

static json_t *records_of_kin(struct store *store, const char *name)
{
    struct kin kin = {search_field("file", name), strlen(",\"file\":\""),
                      memory_must(json_array())};
    kin.field[strlen(kin.field) - 1] = '\0';
    char *stem = text_slice(kin.field, strcspn(kin.field, "."));
    search_each(store, &(struct search){0}, (struct journal_filter){.containing = stem}, gather,
                &kin);
    free(stem);
    free(kin.field);
    return kin.records;
}

static bool has(const struct table *entries, const json_t *record, const char *field)
{
    return table_get(entries, trail_id_key(record, field).digits);
}

static void add(struct table *entries, const json_t *record, const char *field)
{
    if (json_get_number(record, field))
        table_put(entries, trail_id_key(record, field).digits, entries);
}

/* Those with the name, the staged files that they came from, and all that came from these. */
static json_t *choose(const json_t *kin, const char *name)
{
    json_t *story = memory_must(json_array());
    struct table entries = {0};
    char *spelled = text_utf8(name);
    for (size_t i = 0; i < json_array_size(kin); i++) {
        const json_t *record = json_array_get(kin, i);
        if (text_equal(json_get_text(record, "file"), spelled)) {
            add(&entries, record, "entry");
            add(&entries, record, "staged_entry");
        }
    }
    for (size_t i = 0; i < json_array_size(kin); i++) {
        json_t *record = json_array_get(kin, i);
        if (has(&entries, record,
                json_get_flag(record, "resend") ? "original_entry" : "staged_entry"))
            add(&entries, record, "entry");
        if (has(&entries, record, "entry") || text_equal(json_get_text(record, "file"), spelled))
            json_array_append(story, record);
    }
    free(spelled);
    table_free(&entries, NULL);
    return story;
}

static void explain_latest(const struct settings *job, struct store *store, json_t *story,
                           int64_t now)
{
    size_t explained = 0;
    for (size_t i = json_array_size(story); i-- > 0 && explained < MOST_EXPLAINED;) {
        if (!text_equal(json_get_text(json_array_get(story, i), "event"), "received"))
            continue;
        wait_explain(job, store, story, i, now);
        explained++;
    }
}

static void say_none(const char *name, int64_t pruned, struct error *err)
{
    char *time = text_time(pruned);
    if (pruned)
        error_set(err, ERROR_NOT_FOUND,
                  "no file named %s was received after %s. Older records were pruned; search their "
                  "file with: eoio audit report --file FILE --text NAME",
                  name, time);
    else
        error_set(err, ERROR_NOT_FOUND,
                  "no file named %s was received; give its name as it lay in the staging folder",
                  name);
    free(time);
}

json_t *story_of_file(const struct settings *job, struct store *store, const char *name,
                      int64_t now, int64_t *pruned, struct error *err)
{
    store_view(store);
    struct pruned gone = journal_pruned(store);
    json_t *kin = records_of_kin(store, name);
    json_t *story = choose(kin, name);
    json_decref(kin);
    explain_latest(job, store, story, now);
    const json_t *first = json_array_get(story, 0);
    const char *event = json_get_text(first, "event");
    bool whole = json_get_number(first, "n") > gone.records &&
                 (text_equal(event, "received") || text_equal(event, "stored"));
    *pruned = whole ? 0 : gone.latest;
    bool ok = store_end(store, err);
    if (ok && first)
        return story;
    if (ok)
        say_none(name, gone.latest, err);
    json_decref(story);
    return NULL;
}
