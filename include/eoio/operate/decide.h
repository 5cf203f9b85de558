#ifndef EOIO_OPERATE_DECIDE_H
#define EOIO_OPERATE_DECIDE_H

/* People's decisions. Each is one durable transaction with its audit record, and is safe beside a
 * live run, which acts on it between two sends. One that cannot be carried out changes nothing:
 * ERROR_NOT_FOUND for an id or lane that is not there, ERROR_FAILED with the cause otherwise.
 * A decision over several targets commits for all of them or for none. */

#include "eoio/fs/fs.h"
#include "eoio/ledger/ledger.h"
#include "eoio/operate/premise.h"

struct desk {
    const struct settings *job; /* The job itself, and no further target's view of it. */
    struct store *store;
    const struct world *world;
    const struct log *log;
    struct decider decider;
    const struct settings *only;   /* The view of the one target that is meant; NULL for all. */
    const struct premise *premise; /* What the person has seen, or NULL: whatever is there. */
};

/* `lane` is as typed. It is NULL in a job without lanes, where none may be given. A target that
 * misses none of the numbers is left as it is, and the log says so. */
bool decide_skip(const struct desk *desk, const char *lane, struct number from,
                 struct number through, struct error *err);
/* The same in a period as typed, and not in that where the lane stands. */
bool decide_skip_in(const struct desk *desk, const char *lane, const char *period,
                    struct number from, struct number through, struct error *err);

struct reset {
    const char *lane;
    const char *period; /* As typed. NULL: that in which the lane stands. */
    struct number next;
    bool adopt; /* The lane's conflict and late letters from there on join the new cycle. */
    bool force; /* Files that only wait in the lane become late letters first. */
};

/* Gives the place at which the lane then stands. */
bool decide_reset(const struct desk *desk, const struct reset *request, struct position *next,
                  struct error *err);
/* A NULL `lane` is the whole of each target. */
bool decide_hold(const struct desk *desk, const char *lane, bool held, struct error *err);

struct resumed {
    bool stopped;  /* All lanes were, by a refused login or a token server's Retry-After. */
    int64_t lanes; /* So many were backing off. */
    bool sorting;  /* So were unsorted files, for trouble with a key or the disk. */
    bool login;    /* So was an SFTP login. */
};

/* `eoio retry`. Ends the stop after a refusal, which is a whole target's, and the back-off of
 * `lane`, or of all lanes for NULL. Holds stay, and so does the time in which a lost request may
 * still arrive. */
bool resume_delivery(const struct desk *desk, const char *lane, struct resumed *resumed,
                     struct error *err);

/* Discards what a target that has left the job file still waits for. */
bool decide_forget_target(const struct desk *desk, const char *name, int64_t *discarded,
                          struct error *err);

/* Retires a lane that is empty and not held, for every target; see ledger/retired.h. Sets whether
 * it was not retired already. */
bool decide_forget_lane(const struct desk *desk, const char *lane, bool *changed,
                        struct error *err);

struct takeover {
    bool needed;    /* Otherwise the mark showed the store to be the owner, and nothing changed. */
    int64_t doubts; /* Unsent entries, which the former owner may have delivered. */
};

/* Makes this store the owner of staging. Takes the run lock, and ends the hold of a `restore`. If
 * it fails after the doubts are committed, it may be repeated. */
bool takeover_staging(const struct desk *desk, struct fs *staging, struct takeover *result,
                      struct error *err);

/* The next poll takes the staged file `name`, whatever
 * pickup/screening.h has against it. In a job without a pattern, *alike asks that names like it be
 * the feed's own, and says afterwards whether they have become so. */
bool accept_file(const struct desk *desk, const char *name, bool *alike, struct error *err);

/* Makes the backup in `folder` the job's store, held, since files may have gone out after the copy.
 * A store that is already there is kept in a folder, which the log names. */
bool restore_store(const struct settings *job, const char *folder, const struct log *log,
                   const struct decider *decider, struct error *err);

#endif
