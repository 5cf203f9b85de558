#ifndef EOIO_AUDIT_WORDS_H
#define EOIO_AUDIT_WORDS_H

/* Audit records in plain words, for a trace, a report and the console alike. The texts are raw,
 * and the caller's to free. */

#include "eoio/base/error.h"
#include "eoio/base/json.h"

/* What happened, without the time, the file's name, or who decided it and why. */
char *words_event(const json_t *record);
/* The same, with who decided it and why. */
char *words_record(const json_t *record);
/* Whether these may have `part` in them, in any letter case, though the record has not. */
bool words_may_say(const char *part);

/* Replaces a typed event's name with its proper spelling. An unknown one is ERROR_USAGE. */
bool words_find_event(const char **event, struct error *err);

#endif
