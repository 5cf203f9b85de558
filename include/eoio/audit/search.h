#ifndef EOIO_AUDIT_SEARCH_H
#define EOIO_AUDIT_SEARCH_H

/* Chooses the records that people get to see, in every list and download alike. It goes by the
 * lines alone, which the chain covers, and never by the store's columns and indexes. */

#include "eoio/store/journal.h"

/* Start as {0}, which selects all. */
struct search {
    int64_t since; /* Inclusive. */
    int64_t until; /* Exclusive. */
    const char *lane;
    const char *target; /* As users call it, in lower case. */
    const char *event;
    const char *file;
    int64_t entry;
    /* In any letter case: a part of a record's row as the console lists it, or of one of its
     * values, or the start of its hash. */
    const char *text;
};

bool search_is_for_all(const struct search *search);

/* Inside a view. `range` may give `after`, `before`, `newest_first` and `containing`. */
void search_each(struct store *store, const struct search *search, struct journal_filter range,
                 journal_visitor *visit, void *context);

/* A search's text, for records that come from elsewhere. A NULL `text` is found everywhere. */
struct wording;

struct wording *wording_new(const char *text);
void wording_free(struct wording *wording);
bool wording_is_in(const struct wording *wording, const char *text);
bool wording_fits(const struct wording *wording, const json_t *record);

/* A field as a line spells it, so that a line with it can be told unparsed. The caller frees it. */
char *search_field(const char *key, const char *text);
/* Where a text field's value begins in a line; NULL without one. */
const char *search_peek(const char *line, const char *key);

/* With a `summary` in plain words. A line that is no record gives one of the event `damaged`. */
json_t *search_read(int64_t n, const char *line);
/* Inside a view: an array of all that it finds, as search_read() gives them. */
json_t *search_all(struct store *store, const struct search *search);

enum {
    STORY_SEARCH_SPAN = 100000
};

/* One step of a search, newest first: {records, before, pruned}. It looks through at most
 * STORY_SEARCH_SPAN records, unless it is for a file or an entry, and stops at `limit`. `before`
 * continues it, and is 0 at the end. `pruned` is the time up to which it may miss records. */
json_t *search_step(struct store *store, const struct search *search, int64_t before, size_t limit,
                    struct error *err);

#endif
