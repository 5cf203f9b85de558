#ifndef EOIO_CORE_NUMBER_H
#define EOIO_CORE_NUMBER_H

/* Sequence numbers, which outgrow 64 bits. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    NUMBER_DIGITS = 30
};

/* high * 10^18 + low. */
struct number {
    uint64_t high;
    uint64_t low;
};

/* One digit more than a name may have, for the successor of the largest number. */
struct number_text {
    char digits[NUMBER_DIGITS + 10];
};

struct number number_of(uint64_t value);
/* Takes only digits, and at most NUMBER_DIGITS of them after leading zeros. */
bool number_parse(const char *digits, size_t size, struct number *number);
struct number_text number_text(struct number number);
int number_compare(struct number a, struct number b);
struct number number_next(struct number number);
/* 0 stays 0. */
struct number number_previous(struct number number);

#endif
