#ifndef EOIO_AUDIT_EXTRACT_H
#define EOIO_AUDIT_EXTRACT_H

/* One lane's records as a log of their own, for its partner.
 *
 * 1. It is a function of that lane's records, the ordering rules, and the holds, restores and
 *    takeovers that bore on all lanes. Records and entries are numbered anew and chained anew, so
 * no number or hash in it depends on another lane, and none can be guessed against. Only the time
 *    at which a pruned log begins may be that of another lane's record.
 * 2. Only listed fields pass. None of them is free text, a path of the target, a person, or the
 * name that the job gives a target, and a duplicate names its original only within the lane.
 * 3. A later extract of the same log begins with an earlier one, so that one's seal holds for it.
 */

#include "eoio/audit/verify.h"
#include "eoio/base/source.h"

/* What a person has asked to have checked. All but `trail` may be 0. */
struct verification {
    struct trail trail;
    const struct seal *seal; /* Of the log, or of an extract. */
    const char *public_key;  /* As for verifier_require_key(). */
    const char *target;      /* As for verifier_narrow(). */

    const char *lane;
    const struct sink *extract; /* Gets the lane's extract with its seal, ... */
    const char *key;            /* ... which this signs. */
    int64_t now;
};

/* Verifies the log, or with a lane its extract, which is then all that `observe` sees. That fails
 * if the whole log is not as it was written, or lacks the lane. Free *verifier either way; it is
 * set before the first record is observed. */
bool verification_run(const struct verification *verification, record_observer *observe,
                      void *context, struct verifier **verifier, struct error *err);

#endif
