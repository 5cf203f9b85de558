#include "eoio/audit/extract.h"

#include "eoio/base/memory.h"
#include "eoio/core/record.h"

#include <stdlib.h>
#include <string.h>

/* Each list has a space on both sides of every word. */
static const char own_fields[] =
    " event file lane cycle period seq through through_cycle size sha256 sent_sha256 business_key"
    " resend unsorted attempt kind duplicate inferred out_of_order trigger archived cause due last"
    " first gaps skip_after wrap wrap_to on_dead"
    " checkpoint joining gone started last_cycle print decided dropped waits unclear risked"
    " confirmed early ";
static const char original_fields[] = " original_file original_time original_outcome ";
static const char staged_fields[] = " staged_file staged_size staged_sha256 ";
static const char events_of_all_lanes[] =
    " config target_added target_removed held released restored takeover ";
/* Their reason is one of eoio's own words. */
static const char events_with_reason[] = " dead passed ";

struct extraction {
    const struct verification *verification;
    const struct verdict *whole;
    struct verifier *verifier;
    char *lane; /* As records spell it. */
    bool found;
    /* What each is called in the extract, by what it is called in the log. */
    json_t *entries;
    json_t *requests;
    json_t *targets;
    json_t *rules; /* By target: the last `config` that it was given. */
    int64_t n;
    char *last_line;
    struct error failure;
};

static bool is_among(const char *list, const char *word)
{
    size_t size = word ? strlen(word) : 0;
    const char *at = size && !strchr(word, ' ') ? strstr(list, word) : NULL;
    while (at && (at[-1] != ' ' || at[size] != ' '))
        at = strstr(at + 1, word);
    return at;
}

static void emit_line(struct extraction *extraction, const char *line, size_t size)
{
    const struct sink *sink = extraction->verification->extract;
    struct error *failure = &extraction->failure;
    verifier_line(extraction->verifier, line, size);
    if (sink && !failure->kind && sink->write(sink->context, line, size, failure))
        sink->write(sink->context, "\n", 1, failure);
}

static void emit(struct extraction *extraction, json_t *record, int64_t time)
{
    char *line = record_line(record, ++extraction->n, time, extraction->last_line);
    emit_line(extraction, line, strlen(line));
    free(extraction->last_line);
    extraction->last_line = line;
    json_decref(record);
}

static int64_t known_id(const json_t *ids, const json_t *record, const char *field)
{
    return json_get_number(ids, trail_id_key(record, field).digits);
}

static void put_entry(struct extraction *extraction, json_t *own, const json_t *record,
                      const char *field)
{
    json_t *entries = extraction->entries;
    if (!json_get_number(record, field))
        return;
    if (!known_id(entries, record, field))
        json_put_number(entries, trail_id_key(record, field).digits,
                        (int64_t)json_object_size(entries) + 1);
    json_put_number(own, field, known_id(entries, record, field));
}

/* A request goes by its first entry, which may have been another lane's. */
static void put_request(struct extraction *extraction, json_t *own, const json_t *record)
{
    if (!json_get_number(record, "request"))
        return;
    if (!known_id(extraction->requests, record, "request"))
        json_put_number(extraction->requests, trail_id_key(record, "request").digits,
                        json_get_number(own, "entry"));
    json_put_number(own, "request", known_id(extraction->requests, record, "request"));
}

static void put_target(struct extraction *extraction, json_t *own, const json_t *record)
{
    const char *name = json_get_text(record, "target_name");
    if (name && !json_object_get(extraction->targets, name)) {
        char *number = text_format("%zu", json_object_size(extraction->targets) + 2);
        json_put_text(extraction->targets, name, number);
        free(number);
    }
    json_put_text(own, "target_name", name ? json_get_text(extraction->targets, name) : NULL);
}

static json_t *reduce(struct extraction *extraction, const json_t *record)
{
    const char *event = json_get_text(record, "event");
    bool own_original =
        json_get_flag(record, "resend") || known_id(extraction->entries, record, "original_entry");
    bool own_staged = known_id(extraction->entries, record, "staged_entry");
    json_t *all = (json_t *)record;
    json_t *own = record_new(event ? event : "checkpoint");
    for (void *at = json_object_iter(all); at; at = json_object_iter_next(all, at)) {
        const char *key = json_object_iter_key(at);
        if (is_among(own_fields, key) || (own_original && is_among(original_fields, key)) ||
            (own_staged && is_among(staged_fields, key)) ||
            (text_equal(key, "reason") && is_among(events_with_reason, event)))
            json_object_set(own, key, json_object_iter_value(at));
    }
    if (own_original)
        put_entry(extraction, own, record, "original_entry");
    if (own_staged)
        put_entry(extraction, own, record, "staged_entry");
    put_entry(extraction, own, record, "entry");
    put_entry(extraction, own, record, "by");
    put_request(extraction, own, record);
    put_target(extraction, own, record);
    json_put_text(own, "user", json_get_text(record, "user") ? "an operator" : NULL);
    if (text_equal(event, "config") || record_is_checkpoint(record, "start"))
        json_put_text(own, "job", extraction->whole->job);
    if (record_is_checkpoint(record, "start"))
        json_put_number(own, "latest", extraction->whole->pruned_latest);
    return own;
}

static bool belongs(const struct extraction *extraction, const json_t *record)
{
    const char *event = json_get_text(record, "event");
    const char *lane = json_get_text(record, "lane");
    const char *target = extraction->verification->target;
    if (record_is_checkpoint(record, "start") || text_equal(event, "restored"))
        return true;
    if (json_get_flag(record, "kept") || text_equal(event, "extract") ||
        (target && !text_equal(target, record_target(record))))
        return false;
    if (!lane)
        return is_among(events_of_all_lanes, event) || record_is_checkpoint(record, "target");
    return text_equal(lane, extraction->lane) &&
           (!json_get_flag(record, "unsorted") || text_equal(event, "stored") ||
            known_id(extraction->entries, record, "entry"));
}

/* A change of other settings may be about another partner. */
static bool repeats_rules(struct extraction *extraction, json_t *own)
{
    if (!text_equal(json_get_text(own, "event"), "config"))
        return false;
    bool same = json_equal(own, json_object_get(extraction->rules, record_target(own)));
    json_object_set(extraction->rules, record_target(own), own);
    return same;
}

static void take(void *context, const json_t *record)
{
    struct extraction *extraction = context;
    if (!belongs(extraction, record))
        return;
    int64_t time =
        record_is_checkpoint(record, NULL) ? extraction->whole->pruned_latest : record_time(record);
    if (!extraction->n) {
        json_t *opening = record_new("extract");
        json_put_text(opening, "job", extraction->whole->job);
        json_put_text(opening, "lane", extraction->lane);
        emit(extraction, opening, time);
    }
    json_t *own = reduce(extraction, record);
    extraction->found |= json_object_get(own, "lane") != NULL;
    if (repeats_rules(extraction, own))
        json_decref(own);
    else
        emit(extraction, own, time);
}

static bool emit_seal(struct extraction *extraction, struct error *err)
{
    const struct verdict *own = verifier_verdict(extraction->verifier);
    const struct verification *verification = extraction->verification;
    char *text = seal_text(&(struct seal){own->records, own->head, .of_extract = true}, own->job,
                           verification->now, verification->key, err);
    for (const char *line = text; line && *line; line = strchr(line, '\n') + 1)
        emit_line(extraction, line, strcspn(line, "\n"));
    bool ok = text && (!extraction->failure.kind || error_copy(err, &extraction->failure));
    free(text);
    return ok;
}

static bool may_extract(const struct extraction *extraction, struct error *err)
{
    if (extraction->whole->tampered)
        return error_set(err, ERROR_INVALID,
                         "nothing is taken from a log that fails its checks: %s",
                         extraction->whole->faults.items[0]);
    return extraction->found ||
           error_set(err, ERROR_USAGE, "the log has no record of a lane %s%s",
                     extraction->verification->lane,
                     extraction->verification->target ? " for that target" : "");
}

static bool read_extract(const struct verification *verification, const struct seal *seal,
                         struct verifier *verifier, struct error *err)
{
    struct verifier *whole = verifier_new(seal);
    struct extraction extraction = {verification,
                                    verifier_verdict(whole),
                                    verifier,
                                    text_utf8(verification->lane),
                                    .entries = memory_must(json_object()),
                                    .requests = memory_must(json_object()),
                                    .targets = memory_must(json_object()),
                                    .rules = memory_must(json_object())};
    verifier_require_key(whole, verification->public_key);
    verifier_observe(whole, take, &extraction);
    bool ok = verifier_read(whole, &verification->trail, err) && may_extract(&extraction, err) &&
              emit_seal(&extraction, err) && verifier_end(verifier, err);
    verifier_free(whole);
    json_decref(extraction.entries);
    json_decref(extraction.requests);
    json_decref(extraction.targets);
    json_decref(extraction.rules);
    error_clear(&extraction.failure);
    free(extraction.last_line);
    free(extraction.lane);
    return ok;
}

bool verification_run(const struct verification *verification, record_observer *observe,
                      void *context, struct verifier **verifier, struct error *err)
{
    const struct seal *seal = verification->seal;
    bool of_whole = verification->lane && seal && !seal->of_extract;
    *verifier = verifier_new(of_whole ? NULL : seal);
    verifier_observe(*verifier, observe, context);
    if (verification->lane)
        return read_extract(verification, of_whole ? seal : NULL, *verifier, err);
    verifier_narrow(*verifier, verification->target);
    verifier_require_key(*verifier, verification->public_key);
    return verifier_read(*verifier, &verification->trail, err);
}
