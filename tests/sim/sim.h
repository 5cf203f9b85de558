#ifndef EOIO_SIM_SIM_H
#define EOIO_SIM_SIM_H

/* One simulated world: the real poller, sequencer, delivery loop and stores among senders, a
 * receiver and an operator, who between them know what really happened to each file.
 *
 * It keeps the assumptions of docs/promises.md, in these exact terms:
 *
 * - Senders stall for less than an hour, and write in place to no mailbox. Under `marker`, they
 *   wait until a name and its marker are gone before using them again. Under `wrap`, all numbers in
 *   play lie within half a cycle. After a takeover, they do not resend what only the lost records
 *   knew.
 * - A staged file that could not be claimed is not replaced between eoio's last look at it and its
 *   removal, and that removal does not run late.
 * - Nobody else writes a final name during a run, or while a dead connection's request is pending.
 * - The janitor removes all dot files, the older ones or the empty ones, and only on the target.
 * - The receiver leaves partial files alone under publish = direct. One that takes dot files takes
 *   all at once. Its server never denies a removal and is not write-only, and a file that a dead
 *   connection writes late does not count.
 * - Servers keep what they have acknowledged, and none dies inside the rename of a marker. No
 *   request of a dead connection waits for an hour. A server that gives no times allows renames,
 *   and a write-only one does not replace files.
 * - The state disk keeps what was synced. A torn write harms no byte beside it, and what is written
 *   after a truncation does not land on the old bytes.
 * - A local folder stores changes of names in their order, and whoever else changes it syncs.
 * - A probed receiver acts on a request within `timeout` of eoio giving up, or never.
 * - A process does not freeze inside a transaction of the store, nor between its last look at its
 *   lease and an HTTP request or command.
 * - The operator says nothing untrue; see operator.h.
 * - Under on_dead = continue, the last request for a dead letter may reach an idempotent receiver
 *   after the next file has.
 * - The clock jumps by up to a day back and 91 days forward. A jump past `retention` makes eoio
 *   forget business keys, so they are not checked after one. */

#include "eoio/operate/decide.h"
#include "eoio/run/run.h"
#include "sim/disk.h"
#include "sim/plan.h"

enum {
    DOCUMENT_LIMIT = 4 * FEED_LIMIT * SLOT_LIMIT
};

/* What the audit log says of a document. */
struct record_of {
    int open; /* Entries that were received and have not come to an end. */
    int received;
    int resent;
    int again; /* Deliveries of it from the archive. */
    bool delivered;
    bool dropped; /* Discarded, replaced or a business duplicate. */
};

/* One number of a feed. */
struct slot {
    struct feed *feed;
    int ordinal;
    struct document *document; /* The latest that was written for it; NULL if none was. */
    int64_t ready;             /* The moment from which eoio could know of it; 0 if never. */
    bool withheld;             /* Its sender never sends it. */
    bool thrown_away; /* The operator discarded a file of it that did not use the number up. */
    bool skip_asked;
    bool resend_asked;

    bool passed_over; /* As a duplicate, by a window that the log does not show yet. */
    bool logged_passed;
    bool logged_skipped;
    bool logged_vanished;
};

/* The files of one sender, which make one lane. */
struct feed {
    char lane[2];
    struct slot slots[SLOT_LIMIT];
    bool restarted; /* The operator has reset its lane. */
    bool held;      /* For certain. */
    int arrived_while_held;
    int64_t dated; /* The modification time of its latest file on the target. */
};

/* Bytes that no other document has. */
struct document {
    int id;
    struct slot *slot;
    char *name; /* Its path under staging. */
    struct buffer bytes;
    struct digest sha256;
    struct buffer staged; /* As its sender packs it. */
    struct digest staged_sha256;
    int key;       /* The business key; 0 if it has none, and is invalid. */
    int other_key; /* Of a second order, or 0. */
    bool vouched;  /* The operator has sent it although an order in it went out before. */
    bool poison;   /* A service rejects it. */
    bool fragment; /* The start of an upload in place, which may be taken once it has ... */
    bool stalled;  /* ... stayed the same for as long as `settle`. */

    int uploads;   /* Complete ones, ... */
    int sorted;    /* ... those of them that were seen to have been sorted, ... */
    int owed;      /* ... and those that their sender did not take back. */
    bool released; /* The operator sent it again after its lane had passed it. */
    bool waved_on; /* The operator sent it, incomplete as it is. */
    bool snatched; /* The receiver took its temporary file, out of turn. */
    bool waived;   /* The operator discarded or replaced it. */
    struct record_of logged;
    struct {
        bool arrived;
        struct record_of logged;
    } companion;
};

struct arrival_of {
    struct document *document;
    const struct node *node; /* While it lies in the target folder. */
    bool again;              /* From the archive. */
    bool triggered;
    const struct node *trigger; /* Like `node`. */
};

struct upload {
    struct node *node;
    struct document *fragment;
    int64_t began; /* The earliest that the wall clock has shown since. */
};

struct board;
struct database;
struct service;
struct auditor;

struct sim {
    struct machine machine;
    struct dice *dice;
    struct plan plan;
    struct settings job;
    struct settings further;
    const struct settings *view; /* One of these two: that of the target which is watched. */
    struct log log;
    struct disk *disk;
    struct server staging;
    struct server target;
    struct server companion;
    struct server notices;
    struct service *service;
    struct database *database;
    struct board *board;
    struct auditor *auditor;
    struct store *console; /* The handle of the operator and the checker, while it is open. */

    bool running;
    bool calm;                      /* Faults have stopped, and people do only what helps. */
    bool forgetful;                 /* The clock has been past `retention`. */
    bool jumped;                    /* The clock has. */
    bool rolled_back;               /* The log has lost records, so only what arrives is checked. */
    bool troubled;                  /* A server is down or a disk is full. */
    int bustle;                     /* One in so many pauses of a run lets ... */
    void (*actor)(struct sim *sim); /* ... somebody act, ... */
    int lateness;                   /* ... and one in so many a request of a dead connection. */
    int64_t stop_at;                /* In ticks: when SIGTERM comes. */
    int64_t first_finished;         /* In ticks: when a run first came to its end. */
    int64_t open_at;                /* In ticks: when the target's hours were last seen open. */
    int64_t moment;                 /* Counts what others do, to order it and to notice it. */

    struct feed feeds[FEED_LIMIT];
    struct document *documents[DOCUMENT_LIMIT];
    int document_count;
    struct upload uploads[FEED_LIMIT]; /* A sender writes one file at a time. */
    struct arrival_of arrivals[2 * DOCUMENT_LIMIT];
    int arrival_count;
    int judged; /* How many of them were checked for their order. */
    struct texts alerts;
    struct texts acks;

    long runs;
    long power_cuts;
    long kills;
};

struct sim *sim_new(const struct fixtures *fixtures, const struct plan *plan, uint64_t seed,
                    FILE *trace);
/* Returns the first broken promise, for the caller to free, or NULL. */
char *sim_free(struct sim *sim);

/* One batch under the machine's weather, and then the checks. */
enum standing sim_run(struct sim *sim, int64_t wait);
/* The same for a few seconds of `watch`. */
void sim_watch(struct sim *sim);
/* The same for up to half a minute, in which two hosts compete for the job. */
void sim_contest(struct sim *sim);
/* Whether a frozen process may yet finish what it was about to do. */
bool sim_has_sleeper(const struct sim *sim);
void sim_wait(struct sim *sim, int64_t duration);
/* Moves only the wall clock. */
void sim_jump(struct sim *sim, int64_t duration);
/* Lets all that dead connections have asked for happen. */
void sim_catch_up(struct sim *sim);

/* NULL if the feed has no such number. */
struct slot *sim_slot(struct sim *sim, int feed, const struct position *position);

/* Of an entry. */
struct document *sim_document(struct sim *sim, const struct entry *entry);
/* Between runs: copies the state folder, and puts that copy back. */
void sim_copy_store(struct sim *sim);
void sim_roll_back(struct sim *sim);
/* For decisions on all targets. */
struct desk sim_desk(struct sim *sim);
/* NULL while there is no store. */
struct store *sim_console(struct sim *sim);
void sim_close_console(struct sim *sim);

#endif
