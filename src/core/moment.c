#include "eoio/core/moment.h"

#include "eoio/base/memory.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

static const int64_t longest = INT64_C(36525) * MOMENT_DAY;

static int64_t unit_named(const char *name)
{
    static const struct {
        const char *name;
        int64_t size;
    } units[] = {{"ms", 1}, {"s", 1000}, {"m", 60000}, {"h", 3600000}, {"d", MOMENT_DAY}};

    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strcasecmp(name, units[i].name) == 0)
            return units[i].size;
    return 0;
}

bool moment_duration(const char *text, int64_t *duration, struct error *err)
{
    char *end = NULL;
    int64_t count = strtoll(text, &end, 10);
    int64_t unit = count == 0 && !*end ? 1 : unit_named(end + strspn(end, " "));
    if (!isdigit((unsigned char)*text) || !unit)
        return error_set(err, ERROR_USAGE,
                         "'%s' is not a duration such as 250ms, 30s, 5m, 2h or 90d", text);
    if (count > longest / unit)
        return error_set(err, ERROR_USAGE, "'%s' is more than a hundred years", text);
    *duration = count * unit;
    return true;
}

/* Steps over `count` digits. */
static bool take_digits(const char **at, size_t count, int *value)
{
    if (strspn(*at, "0123456789") < count)
        return false;
    for (*value = 0; count--; (*at)++)
        *value = *value * 10 + (**at - '0');
    return true;
}

/* Steps over any one of `marks`. */
static bool take_mark(const char **at, const char *marks)
{
    if (!**at || !strchr(marks, **at))
        return false;
    (*at)++;
    return true;
}

bool moment_take_date(const char **at, int64_t *time)
{
    int year = 0;
    int month = 0;
    int day = 0;
    if (!take_digits(at, 4, &year) || !take_mark(at, "-") || !take_digits(at, 2, &month) ||
        !take_mark(at, "-") || !take_digits(at, 2, &day))
        return false;
    struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    *time = (int64_t)timegm(&date) * 1000;
    /* timegm() moves 30 February into March. */
    return date.tm_mon == month - 1 && date.tm_mday == day;
}

static bool take_hours_and_minutes(const char **at, int64_t *span)
{
    int hours = 0;
    int minutes = 0;
    bool ok = take_digits(at, 2, &hours) && take_mark(at, ":") && take_digits(at, 2, &minutes);
    *span = ((int64_t)hours * 60 + minutes) * 60000;
    return ok && hours < 24 && minutes < 60;
}

static bool add_seconds(const char **at, int64_t *time)
{
    int value = 0;
    if (!take_mark(at, ":"))
        return true;
    if (!take_digits(at, 2, &value) || value > 60)
        return false;
    *time += (int64_t)value * 1000;
    if (!take_mark(at, "."))
        return true;
    const char *start = *at;
    for (int64_t worth = 100; take_digits(at, 1, &value); worth /= 10)
        *time += value * worth;
    return *at > start;
}

static bool add_zone(const char **at, int64_t *time)
{
    bool ahead = **at == '+';
    int64_t offset = 0;
    if (!**at || take_mark(at, "Zz"))
        return true;
    if (!take_mark(at, "+-") || !take_hours_and_minutes(at, &offset))
        return false;
    *time += ahead ? -offset : offset;
    return true;
}

static bool parse_calendar(const char *at, int64_t *time)
{
    int64_t clock = 0;
    if (!moment_take_date(&at, time))
        return false;
    if (!take_mark(&at, "Tt "))
        return !*at;
    if (!take_hours_and_minutes(&at, &clock))
        return false;
    *time += clock;
    return add_seconds(&at, time) && add_zone(&at, time) && !*at;
}

bool moment_parse(const char *text, int64_t now, int64_t *time, struct error *err)
{
    int64_t value = 0;
    if (!parse_calendar(text, &value)) {
        if (!moment_duration(text, &value, err))
            return error_set(err, ERROR_USAGE,
                             "'%s' is not a time such as 2026-12-31, 2026-12-31T09:12:00Z or 2h "
                             "(two hours ago)",
                             text);
        value = now - value;
    }
    if (value < 0)
        return error_set(err, ERROR_USAGE, "'%s' lies before 1970", text);
    /* To those who take it, 0 means that no time was given. */
    *time = value ? value : 1;
    return true;
}

bool moment_span(const char *from, const char *to, int64_t now, int64_t *since, int64_t *until,
                 struct error *err)
{
    if (from && !moment_parse(from, now, since, err))
        return error_wrap(err, "since");
    if (to && !moment_parse(to, now, until, err))
        return error_wrap(err, "until");
    int64_t first = 0;
    int64_t last = 0;
    if (from && to && moment_take_date(&from, &first) && moment_take_date(&to, &last) && !*to &&
        first == last && *since >= *until)
        *until = last + MOMENT_DAY;
    return true;
}

bool moment_check_span(int64_t since, int64_t until, struct error *err)
{
    return !until || since < until || error_set(err, ERROR_USAGE, "until must be later than since");
}
