#ifndef EOIO_CORE_POSITION_H
#define EOIO_CORE_POSITION_H

/* A file's place in its lane, and the rules that order places. */

#include "eoio/core/number.h"

enum {
    PERIOD_LIMIT = 31,
    WRAP_DIGITS = 18,
};

/* Ordered by cycle, then period (shorter first, then by bytes), then number. */
struct position {
    int64_t cycle; /* From 1. A wrap or a reset begins the next. */
    char period[PERIOD_LIMIT + 1];
    struct number seq;
};

enum gap_rule {
    GAPS_WAIT,
    GAPS_SKIP,
    GAPS_IGNORE,
};

struct order_rules {
    struct number first;
    bool first_lowest;
    enum gap_rule gaps;
    int64_t skip_after; /* Under GAPS_SKIP. */
    uint64_t wrap;      /* The highest number; 0 for none. Never together with periods. */
    uint64_t wrap_to;   /* What follows it: 0 or 1. */
    bool pass_dead;     /* on_dead = continue */
};

/* Text that sorts as its position does. */
struct position_key {
    char text[96];
};

int position_compare(const struct position *a, const struct position *b);
struct position position_next(const struct order_rules *rules, const struct position *position);
struct position position_previous(const struct order_rules *rules, const struct position *position);

/* Whether `seq` lies within the wrap, if there is one. */
bool position_fits(const struct order_rules *rules, struct number seq);
/* Under a wrap: how many steps forward lead from `from` to `to`. */
uint64_t position_steps(const struct order_rules *rules, struct number from, struct number to);
/* Under a wrap: the cycle that puts `seq` nearest to `near`. A tie goes forward. */
int64_t position_cycle(const struct order_rules *rules, const struct position *near,
                       struct number seq);

struct position_key position_key(const struct position *position);
bool position_from_key(const char *key, struct position *position);

/* "7", or "7 of 20261231". The caller frees it. */
char *position_text(const struct position *position);
/* "number 7", or "numbers 7 to 9". */
char *position_range_text(const struct position *from, const struct position *through);

#endif
