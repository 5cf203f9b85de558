#include "eoio/core/position.h"

#include "eoio/base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A key is these fields side by side, with the period after its length. */
enum {
    CYCLE_WIDTH = 12,
    LENGTH_WIDTH = 2,
    HIGH_WIDTH = 13,
    LOW_WIDTH = 18,
};

int position_compare(const struct position *a, const struct position *b)
{
    if (a->cycle != b->cycle)
        return a->cycle < b->cycle ? -1 : 1;
    size_t a_size = strlen(a->period);
    size_t b_size = strlen(b->period);
    if (a_size != b_size)
        return a_size < b_size ? -1 : 1;
    int period = strcmp(a->period, b->period);
    return period ? period : number_compare(a->seq, b->seq);
}

struct position position_next(const struct order_rules *rules, const struct position *position)
{
    struct position next = *position;
    if (rules->wrap && number_compare(position->seq, number_of(rules->wrap)) >= 0) {
        next.cycle++;
        next.seq = number_of(rules->wrap_to);
    } else {
        next.seq = number_next(position->seq);
    }
    return next;
}

struct position position_previous(const struct order_rules *rules, const struct position *position)
{
    struct position previous = *position;
    if (rules->wrap && number_compare(position->seq, number_of(rules->wrap_to)) <= 0) {
        previous.cycle--;
        previous.seq = number_of(rules->wrap);
    } else {
        previous.seq = number_previous(position->seq);
    }
    return previous;
}

bool position_fits(const struct order_rules *rules, struct number seq)
{
    return !rules->wrap || (!seq.high && seq.low >= rules->wrap_to && seq.low <= rules->wrap);
}

static uint64_t cycle_length(const struct order_rules *rules)
{
    return rules->wrap - rules->wrap_to + 1;
}

uint64_t position_steps(const struct order_rules *rules, struct number from, struct number to)
{
    uint64_t length = cycle_length(rules);
    return (to.low + length - from.low % length) % length;
}

int64_t position_cycle(const struct order_rules *rules, const struct position *near,
                       struct number seq)
{
    int order = number_compare(seq, near->seq);
    if (position_steps(rules, near->seq, seq) <= cycle_length(rules) / 2)
        return near->cycle + (order < 0);
    return near->cycle - (order > 0);
}

struct position_key position_key(const struct position *position)
{
    struct position_key key;
    int size =
        snprintf(key.text, sizeof key.text, "%0*" PRId64 "%0*zu%s%0*" PRIu64 "%0*" PRIu64,
                 CYCLE_WIDTH, position->cycle, LENGTH_WIDTH, strlen(position->period),
                 position->period, HIGH_WIDTH, position->seq.high, LOW_WIDTH, position->seq.low);
    if (size < 0)
        key.text[0] = '\0';
    return key;
}

static bool take_field(const char **at, size_t width, uint64_t *value)
{
    struct number number = {0};
    if (!number_parse(*at, width, &number))
        return false;
    *at += width;
    *value = number.low;
    return true;
}

bool position_from_key(const char *key, struct position *position)
{
    uint64_t cycle = 0;
    uint64_t length = 0;
    *position = (struct position){0};
    if (!take_field(&key, CYCLE_WIDTH, &cycle) || !take_field(&key, LENGTH_WIDTH, &length) ||
        length > PERIOD_LIMIT || strlen(key) != length + HIGH_WIDTH + LOW_WIDTH)
        return false;
    position->cycle = (int64_t)cycle;
    memcpy(position->period, key, (size_t)length);
    key += length;
    return take_field(&key, HIGH_WIDTH, &position->seq.high) &&
           take_field(&key, LOW_WIDTH, &position->seq.low);
}

char *position_text(const struct position *position)
{
    return text_format("%s%s%s", number_text(position->seq).digits,
                       position->period[0] ? " of " : "", position->period);
}

char *position_range_text(const struct position *from, const struct position *through)
{
    char *last = position_text(through);
    char *text = position_compare(from, through) == 0
                     ? text_format("number %s", last)
                     : text_format("numbers %s to %s", number_text(from->seq).digits, last);
    free(last);
    return text;
}
