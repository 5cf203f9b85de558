#include "eoio/store/pg_job.h"

#include "eoio/base/memory.h"
#include "eoio/store/neighbours.h"
#include "eoio/store/pg_news.h"

#include <stdlib.h>

struct pg_job *pg_job_new(struct pg_pool *pool, int64_t id, const char *name, const char *store)
{
    struct pg_job *job = memory_new(1, sizeof *job);
    job->pool = pg_pool_share(pool);
    job->id = id;
    job->name = text_copy(name);
    job->store = text_copy(store);
    job->latest = pg_news_version(pg_pool_news(pool), id);
    job->neighbours = neighbours_new();
    return pg_job_share(job);
}

struct pg_job *pg_job_share(struct pg_job *job)
{
    if (job)
        job->users++;
    return job;
}

void pg_job_rest(struct pg_job *job)
{
    if (job)
        neighbours_forget(job->neighbours);
}

void pg_job_leave(struct pg_job *job)
{
    if (!job || --job->users)
        return;
    neighbours_free(job->neighbours);
    pg_pool_leave(job->pool);
    free(job->store);
    free(job->name);
    free(job);
}

bool pg_job_meet(struct pg_job *job, int64_t server, const int64_t versions[PG_PARTS])
{
    bool as_left = versions[PG_KEYS] == job->versions[PG_KEYS] &&
                   versions[PG_PAYLOADS] == job->versions[PG_PAYLOADS];
    /* The server is looked at last: another thread may have gone on with this one already. */
    bool known = server == job->server;
    if (!known && !as_left && job->has_written)
        return false;
    for (size_t part = 0; part < PG_PARTS; part++) {
        if (known || as_left)
            pg_news_raise(&job->versions[part], versions[part]);
        else
            job->versions[part] = versions[part];
    }
    job->server = server;
    pg_news_raise(job->latest, versions[PG_KEYS]);
    return true;
}

void pg_job_note_commit(struct pg_job *job, enum pg_part part, int64_t version)
{
    job->has_written = true;
    pg_news_raise(&job->versions[part], version);
    if (part == PG_KEYS)
        pg_news_raise(job->latest, version);
}
