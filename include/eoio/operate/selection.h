#ifndef EOIO_OPERATE_SELECTION_H
#define EOIO_OPERATE_SELECTION_H

/* The targets that a listing or a decision covers: all of a job's, or the one that a person names.
 */

#include "eoio/base/json.h"
#include "eoio/core/entry.h"
#include "eoio/core/version.h"
#include "eoio/ledger/settings.h"
#include "eoio/store/store.h"

struct selection {
    const struct settings *job;
    const struct settings *only; /* NULL for all. */
    struct store *store;         /* May be NULL. */
};

/* Gives the view of the target `typed`, in any letter case. NULL, and the only target of a job,
 * give NULL. A name that the job lacks is ERROR_USAGE. */
bool selection_choose(const struct settings *job, const char *typed, const struct settings **only,
                      struct error *err);

/* The name to show, which in a job with one target is NULL. */
const char *selection_shown_name(const struct settings *view);

/* Inside a transaction: selects the one after `view` in the store, or for NULL the first. After the
 * last it selects the main target again, and returns NULL. */
const struct settings *selection_next(const struct selection *selection,
                                      const struct settings *view);

/* Inside a transaction: reads an entry, and leaves its target selected. NULL if none has it. */
const struct settings *selection_find_entry(const struct selection *selection, int64_t id,
                                            struct entry *entry);

/* notices_describe(), with `target` in a job that has several. */
json_t *selection_describe_letter(const struct settings *view, const struct entry *letter);

/* Start as {0}, which takes all letters. Borrows both. */
struct letter_filter {
    const char
        *text; /* Each word is in its id, name, lane, target, reason or error, in any case. */
    enum dead_reason reason;
};

bool selection_matches(const struct letter_filter *filter, const struct settings *view,
                       const struct entry *letter);
/* Whether it is rejected or exhausted, and so among those that a decision on all letters takes. */
bool selection_is_refused(const struct entry *letter);

#endif
