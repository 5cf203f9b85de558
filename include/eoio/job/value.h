#ifndef EOIO_JOB_VALUE_H
#define EOIO_JOB_VALUE_H

/* The values of a job file. Each takes any text; a wrong one is ERROR_USAGE. Durations are in
 * core/moment.h. */

#include "eoio/base/error.h"
#include "eoio/base/text.h"
#include "eoio/core/position.h"
#include "eoio/packing/packing.h"

/* "512", "64k", "10M", "2G" or "1T", in powers of 1024, up to INT64_MAX. */
bool value_size(const char *text, uint64_t *bytes, struct error *err);
bool value_count(const char *text, uint64_t least, uint64_t most, uint64_t *count,
                 struct error *err);
/* Steps from pgp, gzip and zip, or "none". */
bool value_steps(const char *text, struct packing_steps *steps, struct error *err);
/* "9999" or "9999 to 0". */
bool value_wrap(const char *text, struct order_rules *rules, struct error *err);

/* What "#" and ";" can mean in a value. */
enum syntax {
    SYNTAX_TEXT,
    SYNTAX_VERBATIM, /* Whatever its reader, such as the shell, makes of them. */
    SYNTAX_REGEX,
    SYNTAX_XPATH,          /* Nothing outside quotes. */
    SYNTAX_XPATH_OR_REGEX, /* The latter after the word "regex". */
    SYNTAX_HEADER,         /* "; name=value" is a parameter. */
};

/* Refuses a value that may end in a comment, without quoting it. Where the syntax itself has no
 * such escape, turns "\#" and "\;" into their marks. */
bool value_without_comment(char *text, enum syntax syntax, struct error *err);

/* Of the blank that `text` starts with, or 0. A no-break space is one, since lines get copied from
 * web pages. */
size_t value_blank_size(const char *text);
/* If `text` starts with the word `keyword` in any letter case: what follows it. Else NULL. */
const char *value_after(const char *text, const char *keyword);
/* Adds the items of a list that spaces or commas divide. */
void value_list(const char *text, struct texts *items);

#endif
