#include "eoio/audit/suspects.h"

#include "eoio/audit/search.h"
#include "eoio/audit/trail.h"
#include "eoio/base/memory.h"
#include "eoio/base/text.h"
#include "eoio/core/record.h"

#include <inttypes.h>
#include <stdlib.h>

/* A first pass notes a short print of each value. A second one keeps the deliveries whose print
 * occurs twice, and groups them by the value itself. */

static const struct likeness {
    const char *name;
    const char *key;
} likenesses[] = {{"bytes", "sha256"}, {"fields", "fields"}};

struct suspicion {
    uint64_t *prints;
    size_t count;
    bool sorted;
    json_t *groups; /* By likeness and value, in the order of first sight. */
    int64_t damaged;
};

static int compare_prints(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a;
    uint64_t right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

static bool occurs_twice(const struct suspicion *suspicion, uint64_t print)
{
    const uint64_t *found =
        bsearch(&print, suspicion->prints, suspicion->count, sizeof print, compare_prints);
    return found && ((found > suspicion->prints && found[-1] == print) ||
                     (found + 1 < suspicion->prints + suspicion->count && found[1] == print));
}

static void join_group(struct suspicion *suspicion, const struct likeness *likeness,
                       const char *value, json_t *record)
{
    char *key = text_format("%s %s %s", record_target(record), likeness->name, value);
    json_t *group = json_object_get(suspicion->groups, key);
    if (!group) {
        group = memory_must(
            json_pack("{sssss[]}", "same", likeness->name, "value", value, "deliveries"));
        json_put_text(group, "target_name", json_get_text(record, "target_name"));
        json_object_set_new(suspicion->groups, key, group);
    }
    json_array_append(json_object_get(group, "deliveries"), record);
    free(key);
}

static void consider(struct suspicion *suspicion, const struct likeness *likeness, json_t *record)
{
    const char *value = json_get_text(record, likeness->key);
    if (!value || !*value)
        return;
    uint64_t print = trail_text_key(value) ^ trail_text_key(record_target(record));
    if (!suspicion->sorted) {
        suspicion->prints = memory_grow(suspicion->prints, suspicion->count, sizeof print);
        suspicion->prints[suspicion->count++] = print;
    } else if (occurs_twice(suspicion, print)) {
        join_group(suspicion, likeness, value, record);
    }
}

static bool visit(void *context, int64_t n, const char *line)
{
    struct suspicion *suspicion = context;
    json_t *record = json_loads(line, 0, NULL);
    if (!record)
        suspicion->damaged = n;
    for (size_t i = 0; i < COUNT_OF(likenesses) && !json_get_flag(record, "duplicate"); i++)
        consider(suspicion, &likenesses[i], record);
    json_decref(record);
    return !suspicion->damaged;
}

static bool is_news(const json_t *group)
{
    const json_t *deliveries = json_object_get(group, "deliveries");
    const char *first = json_get_text(json_array_get(deliveries, 0), "sha256");
    bool by_bytes = text_equal(json_get_text(group, "same"), "bytes");
    for (size_t i = 1; i < json_array_size(deliveries); i++) {
        if (by_bytes || !text_equal(first, json_get_text(json_array_get(deliveries, i), "sha256")))
            return true;
    }
    return false;
}

static json_t *list_news(json_t *groups)
{
    json_t *news = memory_must(json_array());
    for (void *at = json_object_iter(groups); at; at = json_object_iter_next(groups, at)) {
        if (is_news(json_object_iter_value(at)))
            json_array_append(news, json_object_iter_value(at));
    }
    return news;
}

json_t *suspects_find(struct store *store, int64_t since, int64_t until, const char *target,
                      struct error *err)
{
    struct search search = {.since = since, .until = until, .target = target, .event = "delivered"};
    struct suspicion suspicion = {.groups = memory_must(json_object())};
    store_view(store);
    search_each(store, &search, (struct journal_filter){0}, visit, &suspicion);
    if (suspicion.count && !suspicion.damaged) {
        qsort(suspicion.prints, suspicion.count, sizeof *suspicion.prints, compare_prints);
        suspicion.sorted = true;
        search_each(store, &search, (struct journal_filter){0}, visit, &suspicion);
    }
    bool ok =
        store_end(store, err) &&
        (!suspicion.damaged ||
         error_set(err, ERROR_STORE, "audit record %" PRId64 " is damaged", suspicion.damaged));
    json_t *news = ok ? list_news(suspicion.groups) : NULL;
    json_decref(suspicion.groups);
    free(suspicion.prints);
    return news;
}
