#ifndef EOIO_LEDGER_TARGETS_H
#define EOIO_LEDGER_TARGETS_H

/* Further targets come and go with the job file. Call inside a transaction, with the ledger of the
 * job itself.
 *
 * 1. A target joins where the main one stands, and gets each file that that has yet to pass. One
 *    that comes back never goes back.
 * 2. It leaves only when it waits for nothing, or on a person's word.
 * 3. What the main one had delivered before counts as its own when business keys are compared. */

#include "eoio/ledger/ledger.h"

/* Whether the handle's target has joined, and not left. */
bool targets_is_member(struct store *store);
/* Whether the handle's target is past that position of the lane. */
bool targets_has_passed(struct store *store, const char *name, const struct position *position);
/* Lets those join that are new in the job file. Does nothing while no config is in force. */
bool targets_add_new(struct ledger *ledger, struct error *err);
/* Lets those go that are gone from it. ERROR_USAGE if one still has entries. */
bool targets_remove_gone(struct ledger *ledger, struct error *err);
/* What that error says of one with so many. The caller frees it. */
char *targets_words_for_gone(const struct settings *job, const char *name, int64_t left);
/* Discards all entries of one that is gone from it, and lets it go. */
bool targets_forget(struct ledger *ledger, const char *name, const struct decider *decider,
                    int64_t *discarded, struct error *err);

/* Whether the selected target is held because its files may have gone out since a backup. */
bool targets_is_held_by_restore(struct store *store);

#endif
