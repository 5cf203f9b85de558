#include "eoio/core/number.h"

#include <inttypes.h>
#include <stdio.h>

static const uint64_t base = UINT64_C(1000000000000000000);

struct number number_of(uint64_t value)
{
    return (struct number){value / base, value % base};
}

bool number_parse(const char *digits, size_t size, struct number *number)
{
    struct number value = {0};
    size_t significant = 0;
    for (size_t i = 0; i < size; i++) {
        if (digits[i] < '0' || digits[i] > '9')
            return false;
        if ((significant || digits[i] != '0') && ++significant > NUMBER_DIGITS)
            return false;
        uint64_t low = value.low * 10 + (uint64_t)(digits[i] - '0');
        value = (struct number){value.high * 10 + low / base, low % base};
    }
    *number = value;
    return size > 0;
}

struct number_text number_text(struct number number)
{
    struct number_text text;
    if (number.high)
        snprintf(text.digits, sizeof text.digits, "%" PRIu64 "%018" PRIu64, number.high,
                 number.low % base);
    else
        snprintf(text.digits, sizeof text.digits, "%" PRIu64, number.low);
    return text;
}

int number_compare(struct number a, struct number b)
{
    if (a.high != b.high)
        return a.high < b.high ? -1 : 1;
    return (a.low > b.low) - (a.low < b.low);
}

struct number number_next(struct number number)
{
    if (number.low + 1 == base)
        return (struct number){number.high + 1, 0};
    return (struct number){number.high, number.low + 1};
}

struct number number_previous(struct number number)
{
    if (number.low)
        return (struct number){number.high, number.low - 1};
    return number.high ? (struct number){number.high - 1, base - 1} : number;
}
