#include "eoio/audit/verdict.h"

#include "eoio/base/buffer.h"
#include "eoio/base/memory.h"

#include <inttypes.h>
#include <stdlib.h>

void verdict_free(struct verdict *verdict)
{
    for (size_t i = 0; i < verdict->target_count; i++)
        free(verdict->targets[i].name);
    free(verdict->targets);
    texts_free(&verdict->faults);
    free(verdict->job);
    free(verdict->lane);
}

void verdict_add_fault(struct verdict *verdict, enum fault_kind kind, int64_t record,
                       struct error *fault)
{
    if (!verdict->fault_count) {
        verdict->first_bad = record;
        verdict->first_kind = kind;
    }
    if (kind == FAULT_IN_CHAIN)
        verdict->broken = record;
    verdict->tampered |= kind < FAULT_IN_ORDER;
    if (verdict->fault_count++ < VERDICT_FAULT_LIMIT || kind == FAULT_IN_CHAIN)
        texts_add(&verdict->faults, fault->text);
    error_clear(fault);
}

static bool shows_once(const struct verdict *verdict)
{
    return !verdict->fault_count && !verdict->confirmed && !verdict->risked &&
           !verdict->takeovers && !verdict->restores;
}

bool verdict_is_plain(const struct verdict *verdict)
{
    return shows_once(verdict) && !verdict->out_of_order && !verdict->resent_out_of_order;
}

static void add_count(struct buffer *out, int64_t count, const char *one, const char *many)
{
    if (count)
        buffer_format(out, ", %" PRId64 " %s", count, count == 1 || !many ? one : many);
}

static void add_target(struct buffer *out, const struct target_counts *target)
{
    buffer_format(out, "; target %s: %" PRId64 " received, %" PRId64 " delivered", target->name,
                  target->received, target->delivered);
    add_count(out, target->resent, "resent", NULL);
    add_count(out, target->waiting, "still waiting", NULL);
}

static void add_counts(struct buffer *out, const struct verdict *verdict)
{
    int64_t records = verdict->records - verdict->pruned;
    buffer_format(out, "%" PRId64 " record%s", records, records == 1 ? "" : "s");
    if (verdict->lane)
        buffer_format(out, " of lane %s", verdict->lane);
    if (verdict->pruned)
        buffer_format(out, " after %" PRId64 " that were pruned", verdict->pruned);
    buffer_format(out, ", %" PRId64 " received, %" PRId64 " delivered", verdict->received,
                  verdict->delivered);
    if (verdict->delivered && shows_once(verdict))
        buffer_text(out, verdict_is_plain(verdict) ? " once each and in order" : " once each");
    add_count(out, verdict->out_of_order, "out of order by decision", NULL);
    add_count(out, verdict->confirmed, "confirmed only by a person", NULL);
    add_count(out, verdict->risked, "retried in doubt", NULL);
    add_count(out, verdict->resent, "resent on request", NULL);
    add_count(out, verdict->resent_out_of_order, "resent out of order by decision", NULL);
    add_count(out, verdict->inferred, "delivery inferred", "deliveries inferred");
    add_count(out, verdict->duplicates, "duplicate", "duplicates");
    add_count(out, verdict->skips, "skip", "skips");
    add_count(out, verdict->resets, "reset", "resets");
    add_count(out, verdict->restores, "restore", "restores");
    add_count(out, verdict->takeovers, "takeover", "takeovers");
    add_count(out, verdict->waiting, "still waiting", NULL);
}

char *verdict_summary(const struct verdict *verdict)
{
    if (verdict->broken)
        return text_format("the chain does not hold at record %" PRId64, verdict->broken);
    struct buffer out = {0};
    add_counts(&out, verdict);
    if (verdict->only)
        buffer_format(&out, ", for target %s alone", verdict->only);
    for (size_t i = 0; verdict->target_count > 1 && i < verdict->target_count; i++)
        add_target(&out, &verdict->targets[i]);
    if (verdict->sealed > verdict->pruned)
        buffer_format(&out, "; the seal holds for records %" PRId64 " to %" PRId64,
                      verdict->pruned + 1, verdict->sealed);
    else if (verdict->sealed)
        buffer_text(&out, "; the seal holds for the record after which the log begins");
    return buffer_take(&out);
}

static void add_note(struct texts *notes, char *note)
{
    texts_add(notes, note);
    free(note);
}

static void explain_faults(const struct verdict *verdict, struct texts *notes)
{
    static const char *const meanings[] = {
        [FAULT_IN_CHAIN] = "The log is not whole, or not as it was written.",
        [FAULT_IN_SEAL] = "The records are chained, but the seal does not vouch for them.",
        [FAULT_IN_STORE] = "Exports and searches go by the lines alone. Counts, charts and eoio's "
                           "memory of old files may be wrong until that is put right.",
        [FAULT_IN_ORDER] = "What it tells breaks the job's rules, so the log does not show that "
                           "files went out once and in order.",
        [FAULT_IN_INVENTORY] =
            "The log is sound, but the rest of the store was changed or damaged. "
            "Hold the job: it may now lose or repeat files.",
    };
    const char *meaning = meanings[verdict->first_kind];
    if (verdict->first_bad)
        add_note(notes, text_format("The first bad record is %" PRId64 ". %s", verdict->first_bad,
                                    meaning));
    else
        texts_add(notes, meaning);
    if (verdict->broken)
        add_note(notes, text_format("Nothing from record %" PRId64 " on is proved. Compare it with "
                                    "an earlier export or a backup.",
                                    verdict->broken));
}

static void explain_pruning(const struct verdict *verdict, struct texts *notes)
{
    char *time = text_time(verdict->pruned_latest);
    add_note(notes, text_format("Records up to %s were pruned, and are not checked here.%s", time,
                                verdict->lane ? "" : " Add their files with --file."));
    free(time);
    if (verdict->pruned_faults)
        add_note(notes, text_format("The pruned records had faults: %" PRId64 ".",
                                    verdict->pruned_faults));
}

struct texts verdict_notes(const struct verdict *verdict)
{
    const struct {
        bool applies;
        const char *text;
    } limits[] = {
        {verdict->lane != NULL,
         "This is an extract. Its seal states that it holds every record of the lane up to the "
         "seal's time, without free text. That rests on the word of whoever signed it."},
        {verdict->confirmed > 0, "That a confirmed file arrived, and when, is a person's word. No "
                                 "answer of the target shows it."},
        {verdict->risked > 0, "A file that a person retried in doubt may have arrived twice."},
        {verdict->unclear > 0, "Some attempts got no clear answer. The log cannot show whether "
                               "the receiver saw such a file more than once."},
        {verdict->inferred > 0, "An inferred delivery rests on what the target showed afterwards."},
        {verdict->out_of_order > 0, "A file that went out of order came after later ones. Its "
                                    "number may have gone out before, with another file."},
        {verdict->ignored_gaps, "Under gaps = ignore numbers only have to ascend, so the log does "
                                "not show that none is missing."},
        {verdict->resent > 0, "A resent file has gone out more than once, as a person asked."},
        {verdict->skips > 0,
         "Skipped numbers were given up, and later files went out before them."},
        {verdict->discarded > 0,
         "Some files or resends were discarded, and are not counted as delivered or resent."},
        {verdict->resets > 0, "After a reset numbers start anew, so one may occur twice."},
        {verdict->takeovers || verdict->restores,
         "The store was restored, or took the job over. What another copy of the job sent is not "
         "in this log."},
    };
    struct texts notes = {0};
    if (verdict->fault_count)
        explain_faults(verdict, &notes);
    if (verdict->pruned_latest)
        explain_pruning(verdict, &notes);
    for (size_t i = 0; i < COUNT_OF(limits) && !verdict->fault_count; i++)
        if (limits[i].applies)
            texts_add(&notes, limits[i].text);
    return notes;
}

static json_t *targets_json(const struct verdict *verdict)
{
    json_t *targets = memory_must(json_array());
    for (size_t i = 0; i < verdict->target_count; i++) {
        const struct target_counts *counts = &verdict->targets[i];
        json_t *target = memory_must(json_object());
        json_put_text(target, "target", counts->name);
        json_put_number(target, "received", counts->received);
        json_put_number(target, "delivered", counts->delivered);
        json_put_number(target, "resent", counts->resent);
        json_put_number(target, "waiting", counts->waiting);
        json_array_append_new(targets, target);
    }
    return targets;
}

static json_t *texts_json(const struct texts *texts)
{
    json_t *array = memory_must(json_array());
    for (size_t i = 0; i < texts->count; i++)
        json_array_append_new(array, json_bytes(texts->items[i]));
    return array;
}

json_t *verdict_json(const struct verdict *verdict)
{
    const struct {
        const char *key;
        int64_t value;
    } numbers[] = {
        {"records", verdict->records},
        {"pruned", verdict->pruned},
        {"sealed", verdict->sealed},
        {"lanes", verdict->lanes},
        {"received", verdict->received},
        {"delivered", verdict->delivered},
        {"out_of_order", verdict->out_of_order},
        {"inferred", verdict->inferred},
        {"confirmed", verdict->confirmed},
        {"retried_in_doubt", verdict->risked},
        {"resent", verdict->resent},
        {"duplicates", verdict->duplicates},
        {"skips", verdict->skips},
        {"discarded", verdict->discarded},
        {"resets", verdict->resets},
        {"restores", verdict->restores},
        {"takeovers", verdict->takeovers},
        {"waiting", verdict->waiting},
        {"fault_count", verdict->fault_count},
        {"first_bad", verdict->first_bad},
    };
    json_t *out = memory_must(json_object());
    char *summary = verdict_summary(verdict);
    struct texts notes = verdict_notes(verdict);
    json_put_flag(out, "ok", !verdict->fault_count);
    json_put_flag(out, "once_and_in_order", verdict_is_plain(verdict));
    json_put_text(out, "summary", summary);
    json_put_text(out, "job", verdict->job);
    json_put_text(out, "lane", verdict->lane);
    json_put_text(out, "head", verdict->head.hex);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        json_put_number(out, numbers[i].key, numbers[i].value);
    json_object_set_new(out, "targets", targets_json(verdict));
    json_object_set_new(out, "faults", texts_json(&verdict->faults));
    json_object_set_new(out, "notes", texts_json(&notes));
    texts_free(&notes);
    free(summary);
    return out;
}
