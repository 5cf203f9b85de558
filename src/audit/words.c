#include "eoio/audit/words.h"

#include "eoio/base/buffer.h"
#include "eoio/base/memory.h"
#include "eoio/base/nearest.h"
#include "eoio/base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* An event reads as those of its phrases whose key the record has, with the value in place of %.
 * A phrase without a key always shows, and the key "#" stands for numbers_of(). */
static const struct phrase {
    const char *event;
    const char *key;
    const char *text;
} phrases[] = {
    {"config", NULL, "Settings in force"},
    {"config", "pattern", ": pattern %"},
    {"config", "first", ", first %"},
    {"config", "gaps", ", gaps %"},
    {"config", "wrap", ", wrap %"},
    {"config", "on_dead", ", on_dead %"},
    {"config", "target", ", target %"},
    {"config", "hours", ", hours %"},
    {"extract", "lane", "Extract of lane %"},
    {"target_added", NULL, "Joined the job"},
    {"target_added", "#", " at %"},
    {"target_removed", NULL, "Left the job"},
    {"stored", "size", "Stored as it was staged, % bytes"},
    {"received", "#", "Received as %"},
    {"received", "size", ", % bytes"},
    {"received", "staged_file", ", unpacked from %"},
    {"received", "signer", ", signed by %"},
    {"delivered", NULL, "Delivered"},
    {"delivered", "out_of_order", " out of order"},
    {"delivered", "target", " to %"},
    {"delivered", "sent_file", " as %"},
    {"delivered", "trigger", ", with its trigger file"},
    {"delivered", "duplicate", ", flagged as a duplicate"},
    {"delivered", "inferred", ", inferred after a lost reply"},
    {"delivered", "user", ", on a person's word"},
    {"delivered", "reference", ", reference %"},
    {"resend-planned", "#", "Resend planned of %"},
    {"resend-planned", "original_time", ", delivered %"},
    {"resend-planned", "files", ", as the first of % files"},
    {"resent", NULL, "Resent"},
    {"archive-pruned", "files", "Archive pruned of % files"},
    {"archive-pruned", "before", " delivered before %"},
    {"audit-pruned", "first", "Records %"},
    {"audit-pruned", "records", " to % pruned"},
    {"audit-pruned", "to", " into %"},
    {"duplicate", NULL, "Duplicate"},
    {"duplicate", "kind", " (%)"},
    {"duplicate", "original_file", " of %"},
    {"duplicate", "original_outcome", ", %"},
    {"duplicate", "original_time", " %"},
    {"duplicate", "business_key", ", key %"},
    {"unconfirmed", "attempt", "Attempt % got no clear answer"},
    {"unconfirmed", "error", ": %"},
    {"retry", "attempt", "Attempt % failed and will be repeated"},
    {"retry", "error", ": %"},
    {"dead", "reason", "Dead letter (%)"},
    {"dead", "error", ": %"},
    {"skipped", "#", "Gave up on %"},
    {"skip-planned", "#", "Planned to give up on %"},
    {"passed", "#", "Used up % unsent"},
    {"passed", "reason", " (%)"},
    {"replaced", "by", "Replaced by entry %"},
    {"requeued", NULL, "Queued again"},
    {"confirmed", NULL, "Declared to have arrived"},
    {"discarded", NULL, "Discarded"},
    {"reset", "#", "Numbering restarts at %"},
    {"restated", "#", "By the pattern's layout of dates, it stands at %"},
    {"accepted", NULL, "Accepted, though held back in staging"},
    {"accepted", "alike", ", as are names like it"},
    {"adopted", "#", "Joined the new cycle as %"},
    {"missed", "due", "No file came by %"},
    {"missed", "last", ", the last at %"},
    {"missed", "expect", " (expectation %)"},
    {"cleared", "due", "No longer missing the file due by %"},
    {"cleared", "expect", " (expectation %)"},
    {"forgotten", NULL, "Lane retired"},
    {"held", NULL, "Delivery held"},
    {"held", "error", ": %"},
    {"released", NULL, "Delivery released"},
    {"released", "cause", " (%)"},
    {"restored", NULL, "Store restored from a backup"},
    {"owner-mark", "reason", "Owner mark %"},
    {"owner-mark", "error", ": %"},
    {"handover", "to", "Handed over to %"},
    {"handover", "from", " from %"},
    {"handover", "reason", " (%)"},
    {"takeover", NULL, "Staging taken over"},
    {"takeover", "former", " from %"},
    {"takeover", "doubts", ", % in doubt"},
};

/* "number 7", "numbers 7 to 9" or "number 7 of 20261231". */
static char *numbers_of(const json_t *record)
{
    const char *seq = json_get_text(record, "seq");
    const char *through = json_get_text(record, "through");
    const char *period = json_get_text(record, "period");
    if (!seq)
        return NULL;
    struct buffer out = {0};
    bool wraps =
        through && json_get_number(record, "through_cycle") > json_get_number(record, "cycle");
    bool range = through && (wraps || !text_equal(through, seq));
    buffer_format(&out, "number%s %s", range ? "s" : "", seq);
    if (range)
        buffer_format(&out, " to %s%s", through, wraps ? " of the next cycle" : "");
    if (period)
        buffer_format(&out, " of %s", period);
    return buffer_take(&out);
}

/* NULL where the record lacks it. */
static char *value_of(const json_t *record, const char *key)
{
    if (!key)
        return text_copy("");
    if (text_equal(key, "#"))
        return numbers_of(record);
    const json_t *value = json_object_get(record, key);
    if (json_is_integer(value))
        return text_format("%" PRId64, json_get_number(record, key));
    return text_copy(json_is_true(value) ? "" : json_string_value(value));
}

static void add_phrase(struct buffer *out, const struct phrase *phrase, const json_t *record)
{
    char *value = value_of(record, phrase->key);
    if (!value)
        return;
    size_t before = strcspn(phrase->text, "%");
    buffer_add(out, phrase->text, before);
    if (phrase->text[before])
        buffer_format(out, "%s%s", value, phrase->text + before + 1);
    free(value);
}

static void add_phrases(struct buffer *out, const char *event, const json_t *record, bool keyed)
{
    for (size_t i = 0; i < COUNT_OF(phrases); i++) {
        if (text_equal(event, phrases[i].event) && (!keyed || phrases[i].key))
            add_phrase(out, &phrases[i], record);
    }
}

char *words_event(const json_t *record)
{
    const char *event = json_get_text(record, "event");
    const char *target = json_get_text(record, "target_name");
    struct buffer out = {0};
    add_phrases(&out, event, record, false);
    if (text_equal(event, "resent"))
        add_phrases(&out, "delivered", record, true);
    if (!out.size && event)
        buffer_text(&out, event);
    if (target)
        buffer_format(&out, " (target %s)", target);
    return buffer_take(&out);
}

char *words_record(const json_t *record)
{
    char *event = words_event(record);
    const char *user = json_get_text(record, "user");
    const char *reason = json_get_text(record, "reason");
    if (!user)
        return event;
    char *words =
        text_format("%s, decided by %s%s%s", event, user, reason ? ": " : "", reason ? reason : "");
    free(event);
    return words;
}

bool words_may_say(const char *part)
{
    bool may = strcasestr("numbers to of the next cycle target main decided by damaged", part);
    for (size_t i = 0; !may && i < COUNT_OF(phrases); i++)
        may = strcasestr(phrases[i].text, part);
    return may;
}

bool words_find_event(const char **event, struct error *err)
{
    struct nearest nearest = {.typed = *event};
    for (size_t i = 0; i < COUNT_OF(phrases); i++)
        nearest_offer(&nearest, phrases[i].event);
    if (!nearest_suggestion(&nearest))
        return error_set(err, ERROR_USAGE, "there is no event \"%s\"", *event);
    if (nearest.slips)
        return error_set(err, ERROR_USAGE, "there is no event \"%s\"; the nearest is \"%s\"",
                         *event, nearest.word);
    *event = nearest.word;
    return true;
}
