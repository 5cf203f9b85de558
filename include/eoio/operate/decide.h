#ifndef EOIO_OPERATE_DECIDE_H
#define EOIO_OPERATE_DECIDE_H

/* People's decisions. Each is one durable transaction with its audit record, and is safe beside a
 * live run, which acts on it between two sends. One that cannot be carried out changes nothing:
 * ERROR_NOT_FOUND for an id or lane that is not there, ERROR_FAILED with the cause otherwise. */

#include "eoio/flow/ledger.h"

struct desk {
    const struct settings *job;
    struct store *store;
    const struct world *world;
    const struct log *log;
    struct decider decider;
};

/* `lane` is as typed. It is NULL in a job without lanes, where none may be given. */
bool decide_skip(const struct desk *desk, const char *lane, struct number from,
                 struct number through, struct error *err);
/* With `adopt`, the lane's conflict and late letters from `next` on join the new cycle. */
bool decide_reset(const struct desk *desk, const char *lane, struct number next, bool adopt,
                  struct error *err);
/* A NULL `lane` is the whole job. */
bool decide_hold(const struct desk *desk, const char *lane, bool held, struct error *err);

#endif
