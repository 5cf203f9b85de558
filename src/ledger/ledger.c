#include "eoio/ledger/ledger.h"

#include "eoio/core/record.h"
#include "eoio/core/trigger.h"
#include "eoio/ledger/archiving.h"
#include "eoio/ledger/notices.h"
#include "eoio/store/journal.h"
#include "eoio/store/marks.h"
#include "eoio/store/outputs.h"
#include "eoio/store/queue.h"

#include <inttypes.h>
#include <stdlib.h>

static const char *const fate_names[] = {
    [FATE_DELIVERED] = "delivered",
    [FATE_DUPLICATE] = "duplicate",
    [FATE_DISCARDED] = "discarded",
    [FATE_REPLACED] = "replaced",
};

struct ledger ledger_another(const struct ledger *ledger)
{
    return (struct ledger){ledger->job,   ledger->rules, store_another(ledger->store),
                           ledger->world, ledger->log,   .bell = ledger->bell};
}

void ledger_select(struct ledger *ledger, const struct settings *view)
{
    ledger->job = view;
    store_select_target(ledger->store, view->target.name);
}

void ledger_begin(struct ledger *ledger)
{
    store_begin(ledger->store);
    ledger->now = ledger->world->now(ledger->world);
    ledger->pending = (struct tally){0};
}

bool ledger_end(struct ledger *ledger, struct error *err)
{
    bool ok = store_end(ledger->store, err);
    for (size_t i = 0; ok && i < ledger->news.count; i++) {
        const char *item = ledger->news.items[i];
        log_advise(ledger->log, (enum log_level)(item[0] - '0'), item + 1, NULL);
    }
    texts_free(&ledger->news);
    if (ok)
        tally_add(&ledger->tally, &ledger->pending);
    ledger->committed = ledger->now;
    bell_ring(ledger->bell);
    return ok;
}

bool ledger_abandon(struct ledger *ledger, struct error *err)
{
    texts_free(&ledger->news);
    store_abandon(ledger->store, err);
    return false;
}

void tally_add(struct tally *sum, const struct tally *more)
{
    sum->received += more->received;
    sum->delivered += more->delivered;
    sum->duplicates += more->duplicates;
    sum->dead += more->dead;
}

/* An item of news is its level as a digit, then its text. */
__attribute__((format(printf, 3, 4))) static void tell(struct ledger *ledger, enum log_level level,
                                                       const char *format, ...)
{
    if (level == LOG_DETAIL && !ledger->log->verbose)
        return;
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    const char *target = ledger->job->target.name;
    char *item = target ? text_format("%dtarget %s: %s", (int)level, target, text)
                        : text_format("%d%s", (int)level, text);
    texts_add(&ledger->news, item);
    free(item);
    free(text);
}

static void append(struct ledger *ledger, json_t *record)
{
    journal_append(ledger->store, record, ledger->now);
}

void ledger_record(struct ledger *ledger, json_t *record, const struct decider *decider)
{
    json_put_text(record, "user", decider->user);
    json_put_text(record, "reason", decider->reason);
    append(ledger, record);
}

static void put_if(json_t *record, const char *key, bool flag)
{
    if (flag)
        json_put_flag(record, key, true);
}

static bool is_main(const struct ledger *ledger)
{
    return !ledger->job->target.name;
}

/* The partner hears of each file once, however many deliveries it has. */
static void acknowledge(struct ledger *ledger, const struct entry *entry, struct ack ack)
{
    if (ledger->job->ack.url && is_main(ledger) && !entry->resent)
        notices_acknowledge(ledger->store, ledger->job, entry, &ack, ledger->now);
}

static void move_lane(struct ledger *ledger, const char *name, const struct position *past)
{
    struct lane lane;
    lanes_load(ledger->store, name, &lane);
    lane_pass(ledger->rules, &lane, past);
    lanes_save(ledger->store, &lane);
    free(lane.name);
}

void ledger_receive(struct ledger *ledger, struct entry *entry)
{
    queue_save(ledger->store, entry);
    json_t *record = record_of_entry("received", entry);
    record_put_origin(record, entry);
    append(ledger, record);
    ledger->pending.received += is_main(ledger);
    tell(ledger, LOG_DETAIL, "received %s", entry->file);
}

static void record_duplicate(struct ledger *ledger, const struct entry *entry, const char *kind,
                             const struct receipt *original, const char *outcome)
{
    json_t *record = record_of_entry("duplicate", entry);
    if (!entry->is_stored)
        record_put_origin(record, entry);
    json_put_text(record, "kind", kind);
    put_if(record, "duplicate", entry->flagged);
    json_put_text(record, "business_key", entry->business_key);
    json_put_number(record, "original_entry", original->entry);
    json_put_text(record, "original_file", original->file);
    json_put_time(record, "original_time", original->time);
    json_put_text(record, "original_outcome", outcome);
    json_put_text(record, "original_reference", original->reference);
    append(ledger, record);
    if (!entry->flagged)
        acknowledge(ledger, entry,
                    (struct ack){"Duplicate", .original = original, .original_outcome = outcome});
}

void ledger_resend(struct ledger *ledger, const struct entry *entry, const struct receipt *original,
                   const char *outcome)
{
    outcome = outcome ? outcome : fate_names[original->fate];
    record_duplicate(ledger, entry, "resend", original, outcome);
    ledger->pending.duplicates += is_main(ledger);
    tell(ledger, LOG_INFO, "%s is a duplicate of %s (%s), and was dropped", entry->file,
         original->file, outcome);
}

static void record_passing(struct ledger *ledger, const struct entry *entry, const char *reason)
{
    struct lane lane;
    lanes_load(ledger->store, entry->lane, &lane);
    free(lane.name);
    /* It may be out of order, or a twin may have used the number up. */
    if (lane.started && position_compare(&entry->position, &lane.next) < 0)
        return;
    ledger_record(ledger, record_of_entry("passed", entry), &(struct decider){NULL, reason});
    move_lane(ledger, entry->lane, &entry->position);
}

void ledger_business_duplicate(struct ledger *ledger, struct entry *entry,
                               const struct receipt *original)
{
    record_duplicate(ledger, entry, "business", original, fate_names[FATE_DELIVERED]);
    ledger->pending.duplicates++;
    tell(ledger, LOG_INFO, "%s is a duplicate of %s by its key %s, and is %s", entry->file,
         original->file, entry->business_key, entry->flagged ? "sent marked as one" : "set aside");
    if (entry->flagged) {
        queue_save(ledger->store, entry);
        return;
    }
    record_passing(ledger, entry, "duplicate");
    ledger_drop(ledger, entry, FATE_DUPLICATE);
}

void ledger_flag_repeat(struct ledger *ledger, struct entry *entry)
{
    const struct settings *job = ledger->job;
    struct key_search search = {entry->scheme, entry->business_key,
                                .lane = job->key_scope == SCOPE_JOB ? NULL : entry->lane,
                                .whole = true};
    struct receipt original = {0};
    if (!job->flag_duplicates || job->target.kind != TARGET_FOLDER || entry->flagged ||
        entry->resent || !search.key || !receipts_find_key(ledger->store, &search, &original))
        return;
    entry->flagged = true;
    ledger_business_duplicate(ledger, entry, &original);
    receipt_free(&original);
}

static json_t *delivery_record(const struct ledger *ledger, const struct entry *entry,
                               const char *reference)
{
    bool mapped = entry->sent_sha256.hex[0] && !digest_equal(&entry->sent_sha256, &entry->sha256);
    json_t *record = record_of_entry(entry->resent ? "resent" : "delivered", entry);
    json_put_text(record, "target", ledger->job->target.label);
    json_put_number(record, "attempt", entry->attempts);
    json_put_text(record, "sent_file", entry->sent_name);
    json_put_text(record, "sent_sha256", mapped ? entry->sent_sha256.hex : NULL);
    json_put_text(record, "business_key", entry->business_key);
    json_put_text(record, "fields", entry->fields);
    json_put_text(record, "reference", reference);
    put_if(record, "duplicate", entry->flagged);
    put_if(record, "inferred", entry->inferred);
    put_if(record, "out_of_order", entry->out_of_order && !entry->resent);
    put_if(record, "trigger", entry->step != TRIGGER_NONE);
    put_if(record, "archived", archiving_takes(ledger, entry));
    return record;
}

/* The sample is renewed, since receivers forget old keys; but rarely, since one that books in the
 * background does not know the newest yet. */
static void keep_sample(struct ledger *ledger, const struct entry *entry)
{
    static const int64_t renewal = INT64_C(3600) * 1000;
    if (!ledger->job->target.http.probe || entry->user ||
        llabs(ledger->now - mark_number(ledger->store, MARK_SAMPLE_AT)) < renewal)
        return;
    struct digest key = entry_idempotency_key(entry, ledger->job->name, ledger->job->target.name);
    mark_set_text(ledger->store, MARK_SAMPLE_KEY, key.hex);
    mark_set_number(ledger->store, MARK_SAMPLE_AT, ledger->now);
}

static void remember_delivery(struct ledger *ledger, const struct entry *entry,
                              const char *reference)
{
    receipts_add(ledger->store, entry, FATE_DELIVERED, reference, ledger->now);
    /* What no answer confirmed is kept, in case it has to be sent after all. */
    if (entry->inferred || entry->user)
        queue_hold(ledger->store, entry, HOLD_ASIDE, ledger->now);
    if (archiving_takes(ledger, entry))
        archiving_keep(ledger, entry);
}

void ledger_deliver(struct ledger *ledger, struct entry *entry, const char *reference)
{
    ledger_record(ledger, delivery_record(ledger, entry, reference),
                  &(struct decider){entry->user, entry->why});
    keep_sample(ledger, entry);
    if (!entry->resent)
        remember_delivery(ledger, entry, reference);
    queue_remove(ledger->store, entry);
    if (!entry->out_of_order)
        move_lane(ledger, entry->lane, &entry->position);
    acknowledge(ledger, entry, (struct ack){"Delivered", .reference = reference});
    ledger->pending.delivered++;
    tell(ledger, LOG_DETAIL, "%s %s%s", entry->resent ? "resent" : "delivered", entry->file,
         entry->inferred ? " (inferred)" : "");
}

static json_t *trouble_record(const struct entry *entry, const char *event, const char *reason)
{
    json_t *record = record_of_entry(event, entry);
    json_put_number(record, "attempt", entry->attempts);
    json_put_text(record, "reason", reason);
    json_put_text(record, "error", entry->error);
    return record;
}

/* A folder reads no file: it is missing, or closed to us. */
bool ledger_blames_file(const struct settings *job, const struct entry *letter)
{
    struct failure failure = {.error = {ERROR_FAILED, letter->error}};
    return job->target.kind != TARGET_FOLDER &&
           !classifier_judge(job->classifier, &failure).blameless;
}

/* A partner who hears "rejected" sends again, so only a verdict on the file itself says so, and not
 * a question to an operator. The receiver's own words may tell of systems that are not theirs. */
static const char *verdict_for_sender(const struct ledger *ledger, const struct entry *letter)
{
    if (letter->maybe_sent)
        return NULL;
    if (letter->reason == DEAD_INVALID && !letter->vetted)
        return content_words_for_sender(letter->error);
    bool judged = letter->reason == DEAD_REJECTED && ledger_blames_file(ledger->job, letter);
    return judged ? "the receiver refused it" : NULL;
}

void ledger_kill(struct ledger *ledger, struct entry *entry, enum dead_reason reason,
                 const char *error)
{
    entry_move(entry, ENTRY_DEAD, ledger->now);
    entry->reason = reason;
    entry->parked = reason == DEAD_LATE;
    entry->fault = FAULT_NONE;
    text_replace(&entry->error, error);
    if (reason != DEAD_IN_DOUBT)
        queue_keep_body(ledger->store, entry, NULL);
    if (!entry->maybe_sent && reason != DEAD_IN_DOUBT)
        outputs_drop(ledger->store, entry);
    /* A receiver may remember its answer to a key. */
    entry->renewals +=
        reason == DEAD_REJECTED && !entry->maybe_sent && settings_take_keys(ledger->job);
    queue_save(ledger->store, entry);
    append(ledger, trouble_record(entry, "dead", dead_reason_name(reason)));
    if (ledger->job->dead_copy.url)
        notices_copy_letter(ledger->store, ledger->job, entry, ledger->now);
    const char *words = verdict_for_sender(ledger, entry);
    if (words)
        acknowledge(ledger, entry, (struct ack){"Rejected", .reason = words});
    ledger->pending.dead++;
}

void ledger_record_arrival(struct ledger *ledger, struct entry *entry)
{
    struct receipt original = {0};
    if (!entry->original) {
        ledger_flag_repeat(ledger, entry);
        ledger_deliver(ledger, entry, NULL);
    } else if (receipts_recall_delivery(ledger->store, entry->original, &original)) {
        ledger_business_duplicate(ledger, entry, &original);
    } else {
        char *error =
            text_format("it was passed over as a duplicate of entry %" PRId64 ", which is "
                        "not known to have arrived, and later files may have. Retry it to "
                        "send it after them, or discard it",
                        entry->original);
        entry->maybe_sent = true;
        ledger_kill(ledger, entry, DEAD_IN_DOUBT, error);
        free(error);
    }
    receipt_free(&original);
}

void ledger_trouble(struct ledger *ledger, struct entry *entry, const char *event,
                    const char *reason)
{
    json_t *record = trouble_record(entry, event, reason);
    if (entry->due)
        json_put_time(record, "due", entry->due);
    append(ledger, record);
    queue_save(ledger->store, entry);
    tell(ledger, LOG_WARNING, "%s, attempt %" PRId64 ": %s", entry->file, entry->attempts,
         entry->error);
}

void ledger_refused(struct ledger *ledger, struct entry *entry)
{
    append(ledger, trouble_record(entry, "retry", "refused"));
    queue_save(ledger->store, entry);
}

void ledger_pass(struct ledger *ledger, struct entry *entry)
{
    record_passing(ledger, entry, entry->state == ENTRY_DEAD ? "dead" : "discarded");
    if (entry->state == ENTRY_DEAD) {
        entry->parked = true;
        queue_save(ledger->store, entry);
    } else {
        ledger_drop(ledger, entry, FATE_DISCARDED);
    }
}

void ledger_skip(struct ledger *ledger, const char *lane, const struct position *from,
                 const struct position *through, const struct decider *decider)
{
    json_t *record = record_new("skipped");
    record_put_place(record, lane, from);
    record_put_through(record, through);
    ledger_record(ledger, record, decider);
    move_lane(ledger, lane, through);
    struct position next = position_next(ledger->rules, through);
    lanes_forget_skips(ledger->store, lane, &next);
    char *range = position_range_text(from, through);
    tell(ledger, decider->user ? LOG_INFO : LOG_WARNING, "skipped %s%s%s: %s", range,
         *lane ? " of lane " : "", lane, decider->reason);
    free(range);
}

void ledger_drop(struct ledger *ledger, struct entry *entry, enum fate fate)
{
    if (!entry->resent) {
        receipts_add(ledger->store, entry, fate, NULL, ledger->now);
        queue_hold(ledger->store, entry, HOLD_ASIDE, ledger->now);
    }
    queue_remove(ledger->store, entry);
}

/* Other bytes have a key of their own anyway, which then depends on nothing that was stored. */
static void pass_key_on(struct ledger *ledger, const struct entry *old, int64_t by)
{
    struct entry next;
    if (!settings_take_keys(ledger->job) || !old->attempts || !queue_find(ledger->store, by, &next))
        return;
    next.renewals = old->renewals + 1;
    if (digest_equal(&old->sha256, &next.sha256))
        queue_save(ledger->store, &next);
    entry_free(&next);
}

void ledger_replace(struct ledger *ledger, struct entry *old, int64_t by,
                    const struct decider *decider)
{
    json_t *record = record_of_entry("replaced", old);
    json_put_number(record, "by", by);
    ledger_record(ledger, record, decider);
    pass_key_on(ledger, old, by);
    ledger_drop(ledger, old, FATE_REPLACED);
    tell(ledger, LOG_INFO, "%s (entry %" PRId64 ") is replaced by entry %" PRId64, old->file,
         old->id, by);
}

void ledger_discard(struct ledger *ledger, const struct entry *entry, const struct decider *decider)
{
    ledger_record(ledger, record_of_entry("discarded", entry), decider);
    /* A conflict may share its name with a file that was acknowledged as delivered. */
    if (entry->reason != DEAD_CONFLICT && !verdict_for_sender(ledger, entry) && !entry->maybe_sent)
        acknowledge(ledger, entry, (struct ack){"Rejected", .reason = "discarded by an operator"});
}
