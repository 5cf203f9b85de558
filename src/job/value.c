#include "eoio/job/value.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char blanks[] = " \t";

/* Takes a number of at most 18 digits and the blanks after it. */
static bool take_number(const char **at, uint64_t *value)
{
    size_t size = strspn(*at, "0123456789");
    struct number number = {0};
    if (!number_parse(*at, size, &number) || number.high)
        return false;
    *value = number.low;
    *at += size + strspn(*at + size, blanks);
    return true;
}

bool value_size(const char *text, uint64_t *bytes, struct error *err)
{
    static const char units[] = "kmgt";
    const char *rest = text;
    uint64_t count = 0;
    bool ok = take_number(&rest, &count);
    const char *unit = *rest ? strchr(units, tolower((unsigned char)*rest)) : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    rest += unit != NULL;
    ok = ok && (!*rest || strcasecmp(rest, "b") == 0 || (unit && strcasecmp(rest, "ib") == 0));
    if (!ok || count > (uint64_t)INT64_MAX >> shift)
        return error_set(err, ERROR_USAGE, "\"%s\" is not a size such as 512, 64k, 10M or 2G",
                         text);
    *bytes = count << shift;
    return true;
}

bool value_count(const char *text, uint64_t least, uint64_t most, uint64_t *count,
                 struct error *err)
{
    const char *rest = text;
    return (take_number(&rest, count) && !*rest && *count >= least && *count <= most) ||
           error_set(err, ERROR_USAGE, "\"%s\" is not a whole number from %" PRIu64 " to %" PRIu64,
                     text, least, most);
}

bool value_wrap(const char *text, struct order_rules *rules, struct error *err)
{
    const char *rest = text;
    uint64_t highest = 0;
    bool ok = take_number(&rest, &highest) && highest >= 2;
    const char *to = *rest ? value_after(rest, "to") : "1";
    if (!ok || !(text_equal(to, "0") || text_equal(to, "1")))
        return error_set(err, ERROR_USAGE,
                         "\"%s\" is not a wrap such as \"9999\" or \"9999 to 0\" "
                         "(at least 2, and at most %d digits)",
                         text, WRAP_DIGITS);
    rules->wrap = highest;
    rules->wrap_to = *to == '1';
    return true;
}

const char *value_after(const char *text, const char *keyword)
{
    size_t size = strcspn(text, blanks);
    if (size != strlen(keyword) || strncasecmp(text, keyword, size) != 0)
        return NULL;
    return text + size + strspn(text + size, blanks);
}

void value_list(const char *text, struct texts *items)
{
    char *copy = text_copy(text);
    char *rest = copy;
    for (char *item = strsep(&rest, " \t,"); item; item = strsep(&rest, " \t,"))
        if (*item)
            texts_add(items, item);
    free(copy);
}
