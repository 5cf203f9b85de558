#ifndef EOIO_RUN_RUN_H
#define EOIO_RUN_RUN_H

/* One job at work: recover, drain, deliver, alert. */

#include "eoio/findings/survey.h"
#include "eoio/ledger/ledger.h"
#include "eoio/notify/courier.h"
#include "eoio/run/gate.h"
#include "eoio/store/lease.h"

/* How far a run has got. Any thread may read it. */
struct progress {
    atomic_bool started; /* Its store has taken the job's settings. */
    _Atomic int64_t delivered;
    atomic_bool polling;
};

/* All that a run touches beyond its store. */
struct run_parts {
    const struct world *world;
    const struct log *log;
    struct fs *staging;
    struct target **targets; /* In the order of the job's, with a NULL after the last. */
    struct courier_parts courier;
    struct gate *gate; /* Shared with the other jobs of the process; may be NULL. */
    /* The job's, if it is held by one and not by the run lock. It must outlast the targets. */
    struct lease *lease;
    /* Replaces the targets by new ones. What they remember is wrong once another process has had
     * the job. May be NULL. */
    void (*renew_targets)(const struct settings *job, const struct run_parts *parts);
    struct progress *progress; /* May be NULL. */
    struct answers *answers;   /* For each target. run_batch() and run_watch() bring their own. */
};

/* The real ones. Does no I/O. Borrows `job` and `log`. */
struct run_parts run_parts_new(const struct settings *job, const struct log *log);
void run_parts_free(struct run_parts *parts);
/* The same parts behind the fence of their lease, if they have one, until run_parts_unfence(). The
 * targets stay there. */
struct run_parts run_parts_fence(const struct run_parts *parts);
void run_parts_unfence(struct run_parts *fenced);

struct target_result {
    struct tally tally;
    int64_t left;
    int64_t dead_letters;
};

/* The job's figures are sums over its targets, but each file counts as received once. */
struct run_result {
    struct tally tally;
    int64_t left;         /* Entries still stored, without ... */
    int64_t dead_letters; /* ... these. */
    enum standing standing;
    struct target_result *targets; /* For each, if there are several. The caller frees it. */
};

/* One batch, which sleeps for what falls due within `wait` of its start, and ends by logging what
 * is left. Trouble with servers and files is part of the result. The call fails only with
 * ERROR_BUSY (another run), ERROR_USAGE (a refused change of the job) or ERROR_STORE. With a lease
 * and answers to record, it gives a store that has failed `wait` to come back. */
bool run_batch(const struct settings *job, const struct run_parts *parts, int64_t wait,
               struct run_result *result, struct error *err);

/* The same until stop_requested(). It waits out another run, and a store that fails once open. It
 * ends with ERROR_REFUSED once the owner mark is another's. With a lease it stands by while
 * others hold the job, waits out any failure of the store, and tallies only what it has done. */
bool run_watch(const struct settings *job, const struct run_parts *parts, struct run_result *result,
               struct error *err);

#endif
