#include "eoio/deliver/inspector.h"

#include "eoio/base/memory.h"
#include "eoio/base/stop.h"
#include "eoio/content/examiner.h"
#include "eoio/core/trigger.h"
#include "eoio/store/marks.h"
#include "eoio/store/payloads.h"

#include <stdlib.h>

enum {
    EXAMINERS = 8,
    /* A further one starts once each has been at one lane for this long, and another lane waits. */
    STUCK = 100,
    QUICK_PROOF = 1024 * 1024,
    /* Mapped output stays in memory until it is delivered. */
    ROOM = 16 * 1024 * 1024,
    ROOM_FOR_HEADS = 4 * ROOM,
    ROOM_FOR_PROVEN = ROOM / 4,
    ALWAYS_FITS = 64 * 1024,
    LARGE_AT_ONCE = 2, /* Of those that are packed. */
    /* Small packed ones are stored together, and wait this long for each other. */
    GATHERING = 25,
};

/* One examiner, and the thread that feeds it. */
struct slot {
    struct inspector *inspector;
    struct task task;
    struct examiner *examiner;
    struct packer *packer; /* Outlasts a rest, since its keys are slow to unlock. */
    struct store *store;
    struct inspection *current;
    char *lane;
    int64_t since; /* Ticks: when it came to that lane. */
};

struct inspector {
    struct ledger *ledger;
    struct bell *bell;
    bool prove;
    struct key_schemes schemes;
    struct examiner_rules *rules; /* NULL if none reads a payload. */
    struct content *own;          /* For the rules that read none. */
    uint64_t proven;              /* Bytes that are kept, to spare their sends a second reading. */

    pthread_mutex_t lock; /* Guards the rest, and the inspections until they are done. */
    struct inspection *first;
    struct inspection *last;
    struct inspection *packed; /* Through `behind`: those that the loop has yet to finish. */
    int64_t packed_since;
    uint64_t held;
    struct slot slots[EXAMINERS];
};

static void load_schemes(struct inspector *inspector)
{
    struct store *store = inspector->ledger->store;
    struct key_schemes *schemes = &inspector->schemes;
    char *text = content_key_scheme(&inspector->ledger->job->content);
    if (!text)
        return;
    schemes->present = receipts_scheme(store, text);
    if (examiner_key_may_span_orders(inspector->rules))
        schemes->last_unsure = mark_number(store, MARK_LAST_UNSPLIT);
    free(text);
    for (int64_t id = 0; (text = receipts_next_scheme(store, &id)); free(text)) {
        size_t count = schemes->former_texts.count;
        if (id == schemes->present)
            continue;
        schemes->formers = memory_grow(schemes->formers, count, sizeof *schemes->formers);
        schemes->formers[count] = id;
        texts_add(&schemes->former_texts, text);
    }
}

struct inspector *inspector_new(struct ledger *ledger, struct bell *bell, bool prove,
                                struct error *err)
{
    const struct content_settings *settings = &ledger->job->content;
    const struct content_settings reply = {.reference = settings->reference,
                                           .namespaces = settings->namespaces,
                                           .max_size = settings->max_size};
    bool reads = content_reads_payloads(settings);
    struct inspector *inspector = memory_new(1, sizeof *inspector);
    *inspector = (struct inspector){ledger, bell, .prove = prove};
    pthread_mutex_init(&inspector->lock, NULL);
    inspector->rules = reads ? examiner_rules_new(settings, err) : NULL;
    if (!reads || inspector->rules)
        inspector->own = content_new(reads ? &reply : settings, err);
    if (!inspector->own) {
        inspector_free(inspector);
        return NULL;
    }
    load_schemes(inspector);
    return inspector;
}

void inspector_free(struct inspector *inspector)
{
    if (!inspector)
        return;
    inspector_rest(inspector);
    for (struct slot *slot = inspector->slots; slot < inspector->slots + EXAMINERS; slot++)
        packer_free(slot->packer);
    free(inspector->schemes.formers);
    texts_free(&inspector->schemes.former_texts);
    examiner_rules_free(inspector->rules);
    content_free(inspector->own);
    pthread_mutex_destroy(&inspector->lock);
    free(inspector);
}

const struct key_schemes *inspector_schemes(const struct inspector *inspector)
{
    return &inspector->schemes;
}

/* A file that has no key of a kind cannot repeat one. If it is one order now, what else a former
 * expression finds are no orders. */
static void find_former_keys(struct slot *slot, struct examination examination,
                             struct inspection *inspection)
{
    const struct texts *schemes = &slot->inspector->schemes.former_texts;
    for (size_t i = 0; i < schemes->count && !inspection->error.kind; i++) {
        struct content_result result = {0};
        struct error error = {0};
        examination.scheme = schemes->items[i];
        if (!examiner_examine(slot->examiner, &examination, &result, &error) &&
            error.kind != ERROR_INVALID)
            error_copy(&inspection->error, &error);
        bool several = inspection->content.keys.count > 1;
        for (size_t k = 0; k < result.keys.count && (several || !k); k++)
            texts_add(&inspection->former_keys, result.keys.items[k]);
        texts_add(&inspection->former_keys, NULL);
        content_result_free(&result);
        error_clear(&error);
    }
}

static bool is_packed(const struct inspector *inspector, const struct inspection *inspection)
{
    return inspector->ledger->job->packing.pack.count || inspection->packed.binding;
}

static void pack(struct slot *slot, const struct source *payload, struct inspection *inspection)
{
    const struct entry *entry = &inspection->entry;
    struct content_result *content = &inspection->content;
    struct packed *packed = &inspection->packed;
    struct source mapped = source_of_buffer(&content->output);
    struct packing_input input = {content->name ? content->name : entry->file, entry->lane,
                                  content->mapped ? &mapped : payload, &inspection->cancel};
    packed_make(packed, slot->packer, &input, &inspection->sent_sha256, slot->store,
                &inspection->error);
    char *name = packed->binding
                     ? text_copy(entry->sent_name)
                     : packing_packed_name(&slot->inspector->ledger->job->packing, input.name);
    free(content->name);
    content->name = name;
    content->mapped = false;
    buffer_free(&content->output);
    inspection->sent_size = packed->output.size;
    inspection->sent_sha256 = packed->output.sha256;
}

static bool may_keep(const struct inspector *inspector, const struct entry *entry)
{
    return entry->size <= ALWAYS_FITS && inspector->proven < ROOM_FOR_PROVEN;
}

/* Rules that read a payload prove it on the way, and so does packing. */
static void inspect(struct inspector *inspector, struct slot *slot, struct inspection *inspection)
{
    const struct entry *entry = &inspection->entry;
    struct error *err = &inspection->error;
    struct number_text seq = number_text(entry->position.seq);
    struct payload_reader reader;
    payload_reader_open(&reader, slot ? slot->store : inspector->ledger->store, entry->payload,
                        entry->size, &entry->sha256);
    struct examination examination = {
        NULL,
        {entry->file, entry->lane, entry->position.period, seq.digits},
        &reader.source,
        &inspection->cancel};
    if (slot && slot->examiner) {
        if (examiner_examine(slot->examiner, &examination, &inspection->content, err))
            find_former_keys(slot, examination, inspection);
    } else if (!slot && inspector->prove && may_keep(inspector, entry)) {
        struct sink sink = sink_to_buffer(&inspection->proven);
        source_pour(&reader.source, &sink, err);
        inspector->proven += inspection->proven.size;
    } else if (inspector->prove && !is_packed(inspector, inspection)) {
        payload_reader_prove(&reader, &inspection->cancel, err);
    }
    const struct buffer *output = &inspection->content.output;
    bool mapped = inspection->content.mapped;
    inspection->sent_size = mapped ? output->size : entry->size;
    inspection->sent_sha256 = mapped ? digest_of(output->data, output->size) : entry->sha256;
    reader.last = settings_target_count(inspector->ledger->job) == 1;
    if (slot && !err->kind && is_packed(inspector, inspection))
        pack(slot, &reader.source, inspection);
    payload_reader_close(&reader);
}

static void inspection_free(struct inspector *inspector, struct inspection *inspection)
{
    packed_free(&inspection->packed, inspector->ledger->store);
    buffer_free(&inspection->proven);
    content_result_free(&inspection->content);
    texts_free(&inspection->former_keys);
    error_clear(&inspection->error);
    entry_free(&inspection->entry);
    free(inspection);
}

struct inspection *inspector_add(struct inspector *inspector, const struct entry *entry)
{
    struct inspection *inspection = memory_new(1, sizeof *inspection);
    inspection->done = trigger_is_owed(entry);
    if (inspection->done)
        return inspection;
    inspection->packed.binding = entry->output && entry->maybe_sent;
    if (is_packed(inspector, inspection))
        inspection->packed.output = outputs_find(inspector->ledger->store, entry);
    inspection->entry = (struct entry){.payload = entry->payload,
                                       .file = text_copy(entry->file),
                                       .lane = text_copy(entry->lane),
                                       .position = entry->position,
                                       .size = entry->size,
                                       .sha256 = entry->sha256,
                                       .sent_name = text_copy(entry->sent_name)};
    if (!inspector->rules) {
        struct number_text seq = number_text(entry->position.seq);
        struct content_facts facts = {entry->file, entry->lane, entry->position.period, seq.digits};
        inspection->done = !content_examine(inspector->own, &facts, NULL, &inspection->content,
                                            &inspection->error);
        if (!inspection->done && !is_packed(inspector, inspection) &&
            (!inspector->prove || entry->size <= QUICK_PROOF)) {
            inspect(inspector, NULL, inspection);
            inspection->done = true;
        }
        if (inspection->done)
            return inspection;
    }
    pthread_mutex_lock(&inspector->lock);
    inspection->before = inspector->last;
    *(inspector->last ? &inspector->last->behind : &inspector->first) = inspection;
    inspector->last = inspection;
    pthread_mutex_unlock(&inspector->lock);
    return inspection;
}

void inspector_hurry(struct inspector *inspector, struct inspection *inspection)
{
    pthread_mutex_lock(&inspector->lock);
    inspection->urgent = true;
    pthread_mutex_unlock(&inspector->lock);
}

static void leave_queue(struct inspector *inspector, struct inspection *inspection)
{
    *(inspection->before ? &inspection->before->behind : &inspector->first) = inspection->behind;
    *(inspection->behind ? &inspection->behind->before : &inspector->last) = inspection->before;
}

void inspector_drop(struct inspector *inspector, struct inspection *inspection)
{
    inspector->proven -= inspection->proven.size;
    pthread_mutex_lock(&inspector->lock);
    if (inspection->done)
        inspector->held -= inspection->content.output.size;
    else if (!inspection->begun)
        leave_queue(inspector, inspection);
    inspection->cancel = inspection->abandoned = inspection->begun && !inspection->done;
    if (!inspection->abandoned)
        inspection_free(inspector, inspection);
    pthread_mutex_unlock(&inspector->lock);
}

static bool has_room(const struct inspector *inspector, const struct inspection *inspection)
{
    return inspector->held < ROOM ||
           (inspection->urgent &&
            (inspector->held < ROOM_FOR_HEADS || inspection->entry.size <= ALWAYS_FITS));
}

/* A small file that is only packed cannot take for ever, and a signature is worth a second thread.
 */
static bool is_served(const struct inspector *inspector, const struct entry *entry)
{
    size_t servers = 0;
    for (const struct slot *slot = inspector->slots; slot < inspector->slots + EXAMINERS; slot++)
        servers += slot->current && text_equal(slot->lane, entry->lane);
    return servers > (!inspector->rules && entry->size <= PACKED_SMALL);
}

static bool is_large(const struct inspector *inspector, const struct inspection *inspection)
{
    return inspection && is_packed(inspector, inspection) && inspection->entry.size > PACKED_SMALL;
}

/* Heads go first, so that no lane waits for another's backlog. */
static struct inspection *next_in_line(const struct inspector *inspector)
{
    struct inspection *found = NULL;
    size_t large = 0;
    for (const struct slot *slot = inspector->slots; slot < inspector->slots + EXAMINERS; slot++)
        large += is_large(inspector, slot->current);
    for (struct inspection *at = inspector->first; at; at = at->behind) {
        if ((found && !at->urgent) || !has_room(inspector, at) ||
            (large >= LARGE_AT_ONCE && is_large(inspector, at)) || is_served(inspector, &at->entry))
            continue;
        found = at;
        if (at->urgent)
            break;
    }
    return stop_requested() ? NULL : found;
}

static int64_t ticks(const struct inspector *inspector)
{
    return inspector->ledger->world->ticks(inspector->ledger->world);
}

static void begin(struct slot *slot, struct inspection *inspection)
{
    slot->current = inspection;
    if (!inspection)
        return;
    leave_queue(slot->inspector, inspection);
    inspection->begun = true;
    if (!text_equal(slot->lane, inspection->entry.lane))
        slot->since = ticks(slot->inspector);
    text_replace(&slot->lane, inspection->entry.lane);
}

static void hand_in(struct inspector *inspector, struct inspection *inspection)
{
    if (is_packed(inspector, inspection)) {
        if (!inspector->packed)
            inspector->packed_since = ticks(inspector);
        inspection->behind = inspector->packed;
        inspector->packed = inspection;
        inspector->held += inspection->packed.bytes.size;
    } else if (inspection->abandoned) {
        inspection_free(inspector, inspection);
    } else {
        inspector->held += inspection->content.output.size;
        inspection->done = true;
    }
}

/* Stores what has been packed, unless more is about to come and no head waits. */
static void finish_packed(struct inspector *inspector)
{
    struct packed **all = NULL;
    size_t count = 0;
    uint64_t bytes = 0;
    pthread_mutex_lock(&inspector->lock);
    struct inspection *first = inspector->packed;
    bool idle = true;
    for (const struct slot *slot = inspector->slots; slot < inspector->slots + EXAMINERS; slot++)
        idle &= !slot->current;
    bool due = first && (idle || ticks(inspector) - inspector->packed_since >= GATHERING);
    for (const struct inspection *at = first; at && !due; at = at->behind)
        due = at->urgent;
    inspector->packed = due ? NULL : first;
    pthread_mutex_unlock(&inspector->lock);
    if (!due)
        return;
    for (struct inspection *at = first; at; at = at->behind) {
        all = memory_grow(all, count, sizeof(struct packed *));
        all[count++] = &at->packed;
        bytes += at->packed.bytes.size;
    }
    struct error error = {0};
    bool stored = packed_store(all, count, inspector->ledger->store, &error);
    pthread_mutex_lock(&inspector->lock);
    inspector->held -= bytes;
    for (struct inspection *at = first, *next = NULL; at; at = next) {
        next = at->behind;
        if (!stored)
            error_copy(&at->error, &error);
        buffer_free(&at->content.output);
        at->done = true;
        if (at->abandoned)
            inspection_free(inspector, at);
    }
    pthread_mutex_unlock(&inspector->lock);
    error_clear(&error);
    free(all);
}

static void serve(void *argument)
{
    struct slot *slot = argument;
    struct inspector *inspector = slot->inspector;
    for (struct inspection *inspection = slot->current; inspection;) {
        inspect(inspector, slot, inspection);
        pthread_mutex_lock(&inspector->lock);
        hand_in(inspector, inspection);
        slot->current = NULL;
        inspection = next_in_line(inspector);
        begin(slot, inspection);
        pthread_mutex_unlock(&inspector->lock);
    }
}

bool inspector_go(struct inspector *inspector)
{
    struct slot *vacant = NULL;
    bool busy = false;
    bool stuck = true;
    for (struct slot *slot = inspector->slots; slot < inspector->slots + EXAMINERS; slot++)
        task_collect(&slot->task);
    finish_packed(inspector);
    pthread_mutex_lock(&inspector->lock);
    for (struct slot *slot = inspector->slots; slot < inspector->slots + EXAMINERS; slot++) {
        busy |= task_is_running(&slot->task);
        stuck &= !slot->current || ticks(inspector) - slot->since >= STUCK;
        if (!vacant && !task_is_running(&slot->task))
            vacant = slot;
    }
    struct inspection *next = vacant && stuck ? next_in_line(inspector) : NULL;
    if (next) {
        vacant->inspector = inspector;
        text_replace(&vacant->lane, NULL);
        begin(vacant, next);
    }
    pthread_mutex_unlock(&inspector->lock);
    if (!next)
        return busy;
    if (!vacant->store)
        vacant->store = store_another(inspector->ledger->store);
    if (!vacant->examiner && inspector->rules)
        vacant->examiner = examiner_new(inspector->rules);
    if (!vacant->packer)
        vacant->packer = packer_new(&inspector->ledger->job->packing, inspector->ledger->world);
    task_start(&vacant->task, inspector->bell, serve, vacant);
    return true;
}

bool inspector_is_full(struct inspector *inspector)
{
    pthread_mutex_lock(&inspector->lock);
    bool full = inspector->held >= ROOM;
    pthread_mutex_unlock(&inspector->lock);
    return full;
}

void inspector_rest(struct inspector *inspector)
{
    for (struct slot *slot = inspector->slots; slot < inspector->slots + EXAMINERS; slot++) {
        task_join(&slot->task);
        examiner_free(slot->examiner);
        store_close(slot->store);
        slot->examiner = NULL;
        slot->store = NULL;
    }
    for (struct slot *slot = inspector->slots; slot < inspector->slots + EXAMINERS; slot++)
        text_replace(&slot->lane, NULL);
    finish_packed(inspector);
}

char *inspector_reference(struct inspector *inspector, const struct buffer *reply)
{
    return content_reference(inspector->own, reply);
}
