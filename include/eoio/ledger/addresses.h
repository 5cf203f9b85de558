#ifndef EOIO_LEDGER_ADDRESSES_H
#define EOIO_LEDGER_ADDRESSES_H

/* Where each target's files go, so that an edit of the job file gives no receiver a stored file
 * twice, and lets none miss one. Call inside a transaction.
 *
 * One receiver has many spellings. So a target that is new, or has a new address, may be taking the
 * place of any other that leaves or moves in the same edit. */

#include "eoio/ledger/ledger.h"

/* For the ledger's target: ERROR_USAGE if it may be taking the place of another, and the two have
 * not had the same stored files. One that has yet to join stands where `stand_in` does. */
bool addresses_may_take(struct ledger *ledger, const struct settings *stand_in, struct error *err);
/* Puts the address of the ledger's target in force. */
void addresses_note(struct ledger *ledger);

/* Staging and a folder target are compared once for each pair of their addresses. This notes what
 * the ledger's target has found out, and tells it what is known. */
void addresses_compare(struct ledger *ledger, struct staging_view *staging);
/* Whether the view's target is known not to be staging. */
bool addresses_are_apart(struct store *store, const struct settings *view);

#endif
