#ifndef EOIO_STORE_PG_JOB_H
#define EOIO_STORE_PG_JOB_H

/* A job in a database, as a handle and all that store_another() makes of it know it.
 *
 * The job has two versions, of its keys and of its payloads. Each commit sets one to the server's
 * clock, or raises it. Handles that have written go on with another server, or one that has
 * restarted, only if both versions are as they left them: a key must not be stored for a payload
 * that a promoted replica never got. */

#include "eoio/store/pg_pool.h"

#include <stdatomic.h>

enum pg_part {
    PG_KEYS,
    PG_PAYLOADS,
    PG_PARTS,
};

struct pg_job {
    struct pg_pool *pool;
    int64_t id;
    char *name;
    char *store;
    _Atomic int64_t *latest; /* See pg_news_version(). */
    atomic_size_t users;
    atomic_bool has_written;
    _Atomic int64_t server; /* The `started` of the one that it knows. */
    _Atomic int64_t versions[PG_PARTS];
    struct neighbours *neighbours;
};

struct pg_job *pg_job_new(struct pg_pool *pool, int64_t id, const char *name, const char *store);
/* These three take NULL. */
struct pg_job *pg_job_share(struct pg_job *job);
void pg_job_rest(struct pg_job *job);
void pg_job_leave(struct pg_job *job);

/* Notes what a server says. Returns whether the job may be written there. */
bool pg_job_meet(struct pg_job *job, int64_t server, const int64_t versions[PG_PARTS]);
void pg_job_note_commit(struct pg_job *job, enum pg_part part, int64_t version);

#endif
