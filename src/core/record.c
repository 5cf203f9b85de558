#include "eoio/core/record.h"

#include "eoio/base/memory.h"
#include "eoio/base/text.h"
#include "eoio/core/moment.h"

#include <string.h>

static const char *const gap_names[] = {
    [GAPS_WAIT] = "wait",
    [GAPS_SKIP] = "skip",
    [GAPS_IGNORE] = "ignore",
};

static bool get_number(const json_t *record, const char *key, struct number *number)
{
    const char *digits = json_get_text(record, key);
    return digits && number_parse(digits, strlen(digits), number);
}

json_t *record_new(const char *event)
{
    json_t *record = memory_must(json_object());
    json_put_text(record, "event", event);
    return record;
}

void record_put_origin(json_t *record, const struct entry *entry)
{
    const struct origin *origin = entry->origin;
    if (!origin)
        return;
    json_put_number(record, "staged_entry", origin->entry);
    if (!digest_equal(&origin->sha256, &entry->sha256)) {
        json_put_text(record, "staged_file", origin->file);
        json_put_number(record, "staged_size", (int64_t)origin->size);
        json_put_text(record, "staged_sha256", origin->sha256.hex);
    }
    json_put_text(record, "signer", origin->signer);
}

json_t *record_of_entry(const char *event, const struct entry *entry)
{
    json_t *record = record_new(event);
    json_put_number(record, "entry", entry->id);
    json_put_text(record, "file", entry->file);
    record_put_entry_place(record, entry);
    json_put_number(record, "size", (int64_t)entry->size);
    json_put_text(record, "sha256", entry->sha256.hex);
    if (entry->resent)
        json_put_flag(record, "resend", true);
    return record;
}

bool record_has_number(const struct entry *entry)
{
    return !entry->unsorted || number_compare(entry->position.seq, number_of(0)) != 0;
}

void record_put_entry_place(json_t *record, const struct entry *entry)
{
    record_put_place(record, entry->lane, &entry->position);
    if (!entry->unsorted)
        return;
    json_put_flag(record, "unsorted", true);
    json_object_del(record, "cycle");
    if (!record_has_number(entry))
        json_object_del(record, "seq");
}

const char *record_target(const json_t *record)
{
    const char *name = json_get_text(record, "target_name");
    return name ? name : "main";
}

void record_put_place(json_t *record, const char *lane, const struct position *position)
{
    json_put_text(record, "lane", *lane ? lane : NULL);
    json_put_number(record, "cycle", position->cycle);
    json_put_text(record, "period", position->period[0] ? position->period : NULL);
    json_put_text(record, "seq", number_text(position->seq).digits);
}

bool record_get_position(const json_t *record, struct position *position)
{
    const char *period = json_get_text(record, "period");
    *position = (struct position){.cycle = json_get_number(record, "cycle")};
    if (period && strlen(period) > PERIOD_LIMIT)
        return false;
    if (period)
        memcpy(position->period, period, strlen(period) + 1);
    return get_number(record, "seq", &position->seq);
}

void record_put_through(json_t *record, const struct position *through)
{
    json_put_text(record, "through", number_text(through->seq).digits);
    json_put_number(record, "through_cycle", through->cycle);
}

bool record_get_through(const json_t *record, struct position *through)
{
    if (!record_get_position(record, through))
        return false;
    through->cycle = json_get_number(record, "through_cycle");
    return get_number(record, "through", &through->seq);
}

void record_put_rules(json_t *record, const struct order_rules *rules)
{
    json_put_text(record, "first",
                  rules->first_lowest ? "lowest" : number_text(rules->first).digits);
    json_put_text(record, "gaps", gap_names[rules->gaps]);
    if (rules->gaps == GAPS_SKIP)
        json_put_number(record, "skip_after", rules->skip_after);
    if (rules->wrap) {
        json_put_text(record, "wrap", number_text(number_of(rules->wrap)).digits);
        json_put_text(record, "wrap_to", number_text(number_of(rules->wrap_to)).digits);
    }
    json_put_text(record, "on_dead", rules->pass_dead ? "continue" : "block");
}

static bool get_wrap(const json_t *record, struct order_rules *rules)
{
    struct number wrap = {0};
    struct number to = {0};
    if (!json_object_get(record, "wrap"))
        return true;
    if (!get_number(record, "wrap", &wrap) || !get_number(record, "wrap_to", &to))
        return false;
    rules->wrap = wrap.low;
    rules->wrap_to = to.low;
    return !wrap.high && number_compare(to, number_of(1)) <= 0 && wrap.low >= to.low;
}

bool record_get_rules(const json_t *record, struct order_rules *rules)
{
    *rules = (struct order_rules){
        .first_lowest = text_equal(json_get_text(record, "first"), "lowest"),
        .skip_after = json_get_number(record, "skip_after"),
        .pass_dead = text_equal(json_get_text(record, "on_dead"), "continue"),
    };
    if (!rules->first_lowest && !get_number(record, "first", &rules->first))
        return false;
    for (size_t i = 0; i < COUNT_OF(gap_names); i++) {
        if (text_equal(json_get_text(record, "gaps"), gap_names[i])) {
            rules->gaps = (enum gap_rule)i;
            return get_wrap(record, rules);
        }
    }
    return false;
}

char *record_line(const json_t *record, int64_t n, int64_t time, const char *previous)
{
    struct digest prev = {0};
    if (previous)
        prev = digest_of(previous, strlen(previous));
    else
        memset(prev.hex, '0', sizeof prev.hex - 1);

    json_t *whole = memory_must(json_object());
    json_put_number(whole, "n", n);
    json_put_time(whole, "time", time);
    json_object_update(whole, (json_t *)record);
    json_put_text(whole, "prev", prev.hex);
    char *line = json_line(whole);
    json_decref(whole);
    return line;
}

int64_t record_time(const json_t *record)
{
    const char *text = json_get_text(record, "time");
    struct error unreadable = {0};
    int64_t time = 0;
    if (text)
        moment_parse(text, 0, &time, &unreadable);
    error_clear(&unreadable);
    return time;
}

json_t *record_checkpoint(json_t *checkpoint, const char *kind, const char *target)
{
    json_t *line = memory_must(json_object());
    json_put_text(line, "checkpoint", kind);
    json_put_text(line, "target_name", text_equal(target, "main") ? NULL : target);
    json_array_append_new(checkpoint, line);
    return line;
}

bool record_is_checkpoint(const json_t *line, const char *kind)
{
    const char *found = json_get_text(line, "checkpoint");
    return found && (!kind || text_equal(found, kind));
}
