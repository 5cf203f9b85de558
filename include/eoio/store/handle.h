#ifndef EOIO_STORE_HANDLE_H
#define EOIO_STORE_HANDLE_H

/* The inside of a store, for this folder alone.
 *
 * Callers change one entry at a time, and the database hears of it by the batch: writes are
 * deferred, and marks, lanes and the end of the log are read only once, until another handle
 * commits. */

#include "eoio/base/world.h"
#include "eoio/core/entry.h"
#include "eoio/store/db.h"
#include "eoio/store/location.h"
#include "eoio/store/marks.h"
#include "eoio/store/staging.h"

enum {
    STORE_FORMAT = 3,
    MAIN_TARGET = 1, /* In the table `targets`. */
};

struct known_mark {
    int64_t number;
    char *text;
    bool changed;
};

/* What the open transaction has read, or has yet to write. */
struct transaction {
    bool open;
    bool has_marks;
    struct known_mark marks[MARK_COUNT];
    struct table lanes;
    size_t lane_count;
    struct known_lane *changed_lanes; /* A list through some of `lanes`. */
    bool has_log_end;
    int64_t log_length;
    char *last_line;
    struct table free_places; /* See queue_expect(). */
    struct rows released;     /* Files that have lost a user. */
};

struct store {
    const struct store_engine *engine;
    struct pg_job *pg_job; /* On PostgreSQL. */
    int64_t progress;      /* On SQLite: the length of the log, for the next write of payloads. */
    struct neighbours *neighbours; /* On SQLite. On PostgreSQL the job has them. */
    char *folder;                  /* Or the URL. */
    struct secret password;
    char *job;
    char *id;
    struct db keys;
    struct db payloads;
    int64_t target;    /* Whose deliveries, lanes and receipts this handle sees. */
    char *target_name; /* NULL for the main one. */
    bool as_it_is;     /* It is not migrated, ... */
    bool outdated;     /* ... though its format is an earlier one. */
    int run_lock;
    struct lease *lease;   /* Of the run that it serves, in place of the run lock; or NULL. */
    struct keeper *keeper; /* Of a lease that it has taken by itself. */
    bool claiming;         /* It has taken the run lock, and has yet to raise the epoch. */
    int64_t epoch;         /* Of the run that it serves, or 0. */
    struct transaction transaction;
    /* What the last commit knew. The next writing transaction starts from it, if keys.db still has
     * that db_version(). */
    struct transaction last;
    uint64_t last_version;

    /* Payloads to delete. The first `doomed_committed` have lost their keys for good. */
    int64_t *doomed;
    size_t doomed_count;
    size_t doomed_committed;
    uint64_t doomed_bytes;
};

struct location store_location(const struct store *store);
/* Wakes a handle that rests, and returns `db`, one of its two, which keeps any failure. */
struct db *store_connect(struct store *store, struct db *db);
/* Marks a payload for deletion once the open transaction has committed. */
void store_doom(struct store *store, int64_t id, uint64_t size);

/* The caller frees it. */
char *store_new_id(const struct world *world);
/* Inside a transaction on keys.db: the tables of the present format. */
void schema_create(struct db *db);
/* Likewise: brings those of an earlier `format` to the present one. */
void schema_migrate(struct db *db, int64_t format);

/* Each pair reads its part in two steps, so that they can share a round trip. */
struct query *marks_ask(struct store *store);
void marks_take(struct store *store, struct query *query);
struct query *journal_ask_end(struct store *store);
void journal_take_end(struct store *store, struct query *query);
struct query *queue_ask_fronts(struct store *store, const struct rows *lanes, size_t limit);
void queue_take_fronts(struct store *store, struct query *query, size_t count,
                       struct entries *fronts);

/* Each writes what the transaction holds back of its part. */
void queue_flush(struct store *store);
void lanes_flush(struct store *store);
void marks_flush(struct store *store);
void lanes_forget(struct transaction *transaction);

/* From the columns of the table `staged`. */
void staging_read_note(struct row *row, struct staging_note *note);

#endif
