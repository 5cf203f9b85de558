#ifndef EOIO_LEDGER_BARRIER_H
#define EOIO_LEDGER_BARRIER_H

/* What a lane must not pass while its order rests on nothing lower being known: a file that is
 * still in staging, one that waits unsorted, or one that could not be sorted.
 *
 * A file whose place is not known counts as lower than any. In a busy job there is always one, so
 * such files are counted off in rounds. A round ends when none is left from before its start. A
 * file waits as a staged one, as a claim and then unsorted, so three rounds see it through. An
 * entry that a complete poll had followed before those began then waits no longer.
 *
 * Nor do files that were left for lack of room hold an entry that had been free to go before they
 * came. Only its going can make that room. */

#include "eoio/ledger/sequencer.h"

/* Completes an outlook that has its lane, its front, and the barrier that the staging notes give.
 */
void barrier_find(const struct order_rules *rules, struct store *store, struct outlook *outlook);

/* Lets the view of that outlook pass an unplaced barrier as far as the rounds have come. */
void barrier_clear(struct store *store, const struct outlook *outlook, struct lane_view *view);

/* Whether it may be one of the numbers of the lane's gap. */
bool barrier_is_in_gap(const struct outlook *outlook);
/* Whether it is on its way to a later number of that gap than the first. `last` is the end of what
 * is missing before it, or else of the whole gap. */
bool barrier_cuts_gap(const struct order_rules *rules, const struct outlook *outlook,
                      struct position *last);

/* After files have been sorted. */
void barrier_count_round(struct ledger *ledger);
/* After a complete poll. */
void barrier_note_poll(struct ledger *ledger);
/* When a folder is listed again, of whose files the rounds so far knew nothing. */
void barrier_start_anew(struct store *store);

#endif
