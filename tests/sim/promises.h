#ifndef EOIO_SIM_PROMISES_H
#define EOIO_SIM_PROMISES_H

/* The promises that are judged between runs; receiver.h judges twice, partial and overwritten in
 * the instant. A failure's first word names its kind:
 *
 *   lost         Each finished upload is in staging, stored intact, or ended on record. What is
 *                logged as delivered did arrive, and what was dropped had a cause.
 *   twice        No file, trigger or unflagged business key arrives again, but for a resend.
 *   order        Each lower number has arrived, or was passed for a reason that the job or the
 *                operator gave. A hold lets at most the send in flight through. No file on the
 *                target is older than the one before it. A trigger comes after its file and before
 *                the next, and no file outside `hours`.
 *   partial      A final name shows only whole files, ...
 *   overwritten  ... and is never replaced or removed.
 *   record       The log agrees with the store and with what arrived, keeps what was committed, and
 *                verifies, pruned or not. The report's lists and a partner's extract agree with it.
 *   silent       Each stored entry has a finding and each dead letter an alert, and the exit status
 *                hides none.
 *   store        The store opens and can be read.
 *   progress     At the end each file is delivered or decided, each delivery is acknowledged, and
 *                staging and the target are clean. Before that, no outage makes a dead letter, a
 *                database leaves nothing in doubt, and no silent holder keeps the job for 10 s.
 *
 * After a crash the checks mostly look at a copy of the disk, so that recovery is left to the next
 * run. About one story in twelve puts an earlier state folder back and takes over; from then on
 * only twice, partial, overwritten and that the store drains are checked. */

#include "sim/sim.h"

/* How the last run ended. */
struct ending {
    bool finished; /* With a result, which is ... */
    enum standing standing;
    bool undisturbed; /* Nothing failed, and nobody else did anything meanwhile. */
};

void promises_check(struct sim *sim, const struct ending *ending);

/* What is still undone or left lying around, for the caller to free; NULL if nothing is. */
char *promises_unfinished(struct sim *sim);

#endif
