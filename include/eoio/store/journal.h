#ifndef EOIO_STORE_JOURNAL_H
#define EOIO_STORE_JOURNAL_H

/* The audit log, as the lines that an export holds.
 *
 * Once it is pruned, it begins with a checkpoint, whose rows have numbers below 0. Then come a few
 * old records that were kept, and then all from some number on. */

#include "eoio/base/json.h"
#include "eoio/core/position.h"
#include "eoio/store/store.h"

/* Chains the record to the log, with the name of the handle's target unless that is the main one,
 * and releases it. */
void journal_append(struct store *store, json_t *record, int64_t now);

/* Start as {0}, which selects all records. It goes by the columns beside the line, so what people
 * get to see is chosen by audit/search.h. */
struct journal_filter {
    int64_t since; /* Inclusive. */
    int64_t until; /* Exclusive. */
    const char *lane;
    const char *target; /* As users call it, in lower case. */
    const char *event;
    const char *file; /* A staged name, as bytes. */
    int64_t entry;
    int64_t after;  /* Only records with a higher n. */
    int64_t before; /* Only records with a lower n. */
    bool newest_first;
    int64_t limit;
    const char *containing; /* Bytes of the line. */
};

/* Return false to stop. */
typedef bool journal_visitor(void *context, int64_t n, const char *line);
void journal_each(struct store *store, const struct journal_filter *filter, journal_visitor *visit,
                  void *context);

/* Whether a person has retried it. Then what anybody knows may be from before its last attempt. */
bool journal_has_retry(struct store *store, int64_t entry);

/* The entry that used up a number of a lane, for the handle's target; 0 if none did. */
int64_t journal_passer(struct store *store, const char *lane, const struct position *position);

/* The last record's n. */
int64_t journal_length(struct store *store);
/* These three are for the handle's target. How many records of an event there are from `since` to
 * before `until`. */
int64_t journal_count(struct store *store, const char *event, int64_t since, int64_t until);
/* How many there have ever been, in constant time. */
int64_t journal_total(struct store *store, const char *event);
/* When the last one was; 0 if never. */
int64_t journal_latest(struct store *store, const char *event);

/* Deletes the rows up to the record `through`, but for the `kept` ones, which ascend. The lines of
 * `checkpoint` take their place. */
void journal_cut(struct store *store, int64_t through, const int64_t *kept, size_t count,
                 const struct texts *checkpoint);
/* Outside a transaction: gives the room of deleted rows back. */
bool journal_shrink(struct store *store, struct error *err);

/* Both are 0 for a log that is whole. */
struct pruned {
    int64_t records;
    int64_t latest; /* Records up to this time may be missing. */
};

struct pruned journal_pruned(struct store *store);

#endif
