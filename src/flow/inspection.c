#include "eoio/flow/inspection.h"

#include "eoio/base/memory.h"
#include "eoio/base/table.h"
#include "eoio/store/queue.h"

#include <stdlib.h>

/* A way of making keys that the job has given up, while deliveries are still remembered under it.
 */
struct former {
    int64_t scheme;
    struct content *content;
};

struct inspection {
    struct content *content;
    int64_t scheme; /* 0 without business keys. */
    struct former *formers;
    size_t former_count;
};

static bool load_formers(struct inspection *inspection, struct ledger *ledger, struct error *err)
{
    int64_t id = 0;
    bool ok = true;
    for (char *text = NULL; ok && (text = receipts_next_scheme(ledger->store, &id)); free(text)) {
        if (id == inspection->scheme)
            continue;
        struct content *content = content_of_scheme(text, ledger->job->content.max_size, err);
        inspection->formers =
            memory_grow(inspection->formers, inspection->former_count, sizeof *inspection->formers);
        inspection->formers[inspection->former_count++] = (struct former){id, content};
        ok = content != NULL;
    }
    return ok;
}

struct inspection *inspection_new(struct ledger *ledger, struct error *err)
{
    struct inspection *inspection = memory_new(1, sizeof *inspection);
    char *scheme = content_key_scheme(&ledger->job->content);
    inspection->content = content_new(&ledger->job->content, err);
    if (scheme)
        inspection->scheme = receipts_scheme(ledger->store, scheme);
    bool ok = inspection->content && (!scheme || load_formers(inspection, ledger, err));
    free(scheme);
    if (ok)
        return inspection;
    inspection_free(inspection);
    return NULL;
}

void inspection_free(struct inspection *inspection)
{
    if (!inspection)
        return;
    for (size_t i = 0; i < inspection->former_count; i++)
        content_free(inspection->formers[i].content);
    free(inspection->formers);
    content_free(inspection->content);
    free(inspection);
}

bool inspection_has_keys(const struct inspection *inspection)
{
    return inspection->scheme != 0;
}

/* A file that has no key of a former kind cannot repeat one. */
static void find_former_keys(struct inspection *inspection, struct cargo *cargo,
                             const struct content_facts *facts)
{
    for (size_t i = 0; i < inspection->former_count; i++) {
        struct content_result result = {0};
        struct error error = {0};
        content_examine(inspection->formers[i].content, facts, &cargo->reader.source, &result,
                        &error);
        if (error.kind == ERROR_STORE)
            error_copy(&cargo->parcel.failure.error, &error);
        texts_add(&cargo->former_keys, error.kind ? NULL : result.key);
        content_result_free(&result);
        error_clear(&error);
    }
}

void inspection_examine(struct inspection *inspection, struct cargo *cargo)
{
    struct entry *entry = &cargo->entry;
    struct content_result *result = &cargo->content;
    struct content_facts facts = {entry->file, entry->lane, entry->position.period,
                                  cargo->seq.digits};
    if (!content_examine(inspection->content, &facts, &cargo->reader.source, result,
                         &cargo->parcel.failure.error))
        return;
    find_former_keys(inspection, cargo, &facts);
    text_replace(&entry->sent_name, result->name);
    text_replace(&entry->business_key, result->key);
    text_replace(&entry->fields, result->fields);
    entry->scheme = inspection->scheme;
    entry->sent_size = result->mapped ? result->output.size : entry->size;
    entry->sent_sha256 =
        result->mapped ? digest_of(result->output.data, result->output.size) : entry->sha256;
    cargo_label(cargo);
}

/* The former key may have been given up for being too coarse, or the new one may be too fine. Only
 * a person knows, and is asked once. */
static bool matches_former(const struct inspection *inspection, struct store *store,
                           struct cargo *cargo)
{
    for (size_t i = 0; i < cargo->former_keys.count && !cargo->entry.vetted; i++) {
        const char *key = cargo->former_keys.items[i];
        struct receipt original;
        if (!key || !receipts_find_key(store, inspection->formers[i].scheme, key, &original))
            continue;
        error_set(&cargo->parcel.failure.error, ERROR_INVALID,
                  "it is new by the present business key, but repeats %s by a former one (%s). "
                  "Retry it if it is new, or discard it",
                  original.file, key);
        receipt_free(&original);
        cargo->entry.vetted = true;
        return true;
    }
    return false;
}

/* Two orders without their numbers have one key, and neither may be dropped for that. */
static bool ask_about_partial(struct cargo *cargo, const struct receipt *original)
{
    if (cargo->entry.vetted)
        return false;
    error_set(&cargo->parcel.failure.error, ERROR_INVALID,
              "a part of its business key is missing, and the rest (%s) is that of %s. "
              "Retry it if it is new, or discard it",
              cargo->entry.business_key, original->file);
    cargo->entry.vetted = true;
    return true;
}

enum ruling {
    RULING_SEND,
    RULING_GONE,
    RULING_LATER, /* When it is the head, or its twin is settled. */
    RULING_ASK,
};

static enum ruling ask_about_later_twin(struct cargo *cargo)
{
    error_set(&cargo->parcel.failure.error, ERROR_INVALID,
              "a later file of its lane has its business key (%s), and may have arrived. "
              "Retry it once that one is settled, or discard it",
              cargo->entry.business_key);
    cargo->entry.vetted = true;
    return RULING_ASK;
}

static enum ruling rule(const struct inspection *inspection, struct ledger *ledger,
                        struct cargo *cargo, bool head)
{
    struct entry *entry = &cargo->entry;
    struct receipt original;
    bool flag = ledger->job->flag_duplicates;
    bool known = receipts_find_key(ledger->store, entry->scheme, entry->business_key, &original);
    if (known && !flag && cargo->content.key_is_partial &&
        !digest_equal(&original.sha256, &entry->sha256)) {
        bool asked = ask_about_partial(cargo, &original);
        receipt_free(&original);
        return asked ? RULING_ASK : RULING_SEND;
    }
    if (!known) {
        entry->flagged = false;
        enum twin twin = entry->maybe_sent ? TWIN_NONE : queue_twin_in_flight(ledger->store, entry);
        if (twin != TWIN_NONE)
            return twin == TWIN_AHEAD ? RULING_LATER : ask_about_later_twin(cargo);
        return matches_former(inspection, ledger->store, cargo) ? RULING_ASK : RULING_SEND;
    }
    if (flag ? !entry->flagged : head) {
        entry->flagged = flag;
        ledger_business_duplicate(ledger, entry, &original);
    }
    receipt_free(&original);
    if (flag)
        return RULING_SEND;
    return head ? RULING_GONE : RULING_LATER;
}

static void judge(struct inspection *inspection, struct ledger *ledger, struct flight *flight,
                  struct table *keys)
{
    for (size_t i = flight->next; i < flight->count && !cargo_has_failed(&flight->cargo[i]); i++) {
        struct cargo *cargo = &flight->cargo[i];
        bool head = i == flight->next;
        bool shared = table_get(keys, cargo->entry.business_key) != NULL;
        enum ruling ruling = shared ? RULING_LATER : rule(inspection, ledger, cargo, head);
        cargo_label(cargo);
        if (ruling == RULING_SEND) {
            table_put(keys, cargo->entry.business_key, cargo);
        } else if (ruling == RULING_GONE) {
            flight->recorded = flight->next = i + 1;
        } else {
            flight_cut(flight, ruling == RULING_ASK && head ? i + 1 : i);
            /* A twin in this very window may yet drop out of it, and then wakes nobody. */
            if (ruling == RULING_LATER && head && !shared)
                flight->rest = WAKE_ON_TWIN;
        }
    }
}

void inspection_judge(struct inspection *inspection, struct ledger *ledger, struct flights *flights)
{
    struct table keys = {0};
    for (size_t i = 0; i < flights->count; i++)
        judge(inspection, ledger, flights->items[i], &keys);
    table_free(&keys, NULL);
}

char *inspection_reference(struct inspection *inspection, const struct cargo *cargo)
{
    return cargo->parcel.reply.size ? content_reference(inspection->content, &cargo->parcel.reply)
                                    : NULL;
}
