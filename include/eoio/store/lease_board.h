#ifndef EOIO_STORE_LEASE_BOARD_H
#define EOIO_STORE_LEASE_BOARD_H

/* Where the processes that share a database meet: a row for each, and one for each job that names
 * its holder. It decides nothing; see lease.h. Each call is one atomic step, so a process that
 * freezes holds no lock here.
 *
 * A process's leases last exactly as long as its row. So one statement renews them all, and of a
 * renewal and an expulsion that meet, only one succeeds.
 *
 * All failures are ERROR_STORE, and the step may have happened all the same. */

#include "eoio/base/error.h"
#include "eoio/base/text.h"

enum {
    LEASE_TERM = 6000, /* A row expires this long after its renewal, by the board's clock, ... */
    LEASE_LATE = 3000, /* ... and is late after this. */
};

enum holder_health {
    HOLDER_WELL,
    HOLDER_LATE,
    HOLDER_EXPIRED,
};

/* Owns its strings. */
struct holder {
    char *id; /* Never used again after an expulsion. */
    char *host;
    int64_t pid;
    char *machine; /* The same for processes that see each other's pids; empty if not known. */
    char *command; /* "watch", "run" or "takeover". */
    char *jobs; /* Those that it offers to hold, as lines of a name, a space and a fingerprint. */
    enum holder_health health;
};

struct leased_job {
    char *name;
    char *holder;      /* An id, or NULL. */
    char *fingerprint; /* Of its holder's job file, or of its last one's, or NULL. */
};

/* In an order that is the same for all who read it. Start as {0}. */
struct board_view {
    struct holder *holders;
    size_t holder_count;
    struct leased_job *jobs;
    size_t job_count;
    int64_t stamp; /* The board's own. */
};

struct store;
struct lease_board;

/* One thread makes the calls, but for confirm(). `lines` are like a holder's `jobs`. */
struct lease_board_calls {
    /* Adds the row, and one for each of its jobs that has none. */
    bool (*join)(struct lease_board *board, const struct holder *self, struct error *err);
    /* Unless `lines` is NULL, also replaces its `jobs`, and adds their rows as join() does. Sets
     * whether the row is still there. */
    bool (*renew)(struct lease_board *board, const char *id, const char *lines, bool *there,
                  struct error *err);
    /* Fills an empty view. May leave it so if all is as it was when a view had the stamp `known`,
     * which is not 0. */
    bool (*read)(struct lease_board *board, int64_t known, struct board_view *view,
                 struct error *err);
    /* Removes a row, which frees its jobs. With `expired`, only if it is. */
    bool (*expel)(struct lease_board *board, const char *id, bool expired, struct error *err);
    /* Takes those that are free, if the row is there. */
    bool (*take)(struct lease_board *board, const char *id, const char *lines, struct error *err);
    /* Frees those that it holds. */
    bool (*give_up)(struct lease_board *board, const char *id, const char *lines,
                    struct error *err);
    /* Inside a writing transaction of the job's store: whether `id` holds it. */
    bool (*confirm)(struct lease_board *board, struct store *store, const char *job,
                    const char *id);
    /* May be NULL. For `status`: each line has the time of a poll in place of the fingerprint. */
    bool (*note_polls)(struct lease_board *board, const char *id, const char *lines,
                       struct error *err);
    void (*free)(struct lease_board *board);
};

/* The first member of each implementation. */
struct lease_board {
    const struct lease_board_calls *calls;
};

/* This process, without `id` and `jobs`. */
struct holder holder_of_process(const char *command);
void holder_free(struct holder *holder);
/* "watch on host-a (pid 4242)". The caller frees it. */
char *holder_words(const char *command, const char *host, int64_t pid);
/* Whether it ran on the machine of `self`, and has ended. */
bool holder_has_ended(const struct holder *holder, const struct holder *self);

void board_view_free(struct board_view *view);

#endif
