#ifndef EOIO_STORE_PG_NEWS_H
#define EOIO_STORE_PG_NEWS_H

/* What a process knows of the commits to a database's jobs, without asking for each.
 *
 * It knows of its own at once. Those of operators elsewhere come by NOTIFY. A run sends none, since
 * commits that notify cannot share a sync; so all jobs' versions are read every two seconds, which
 * also makes up for a lost notice. One thread does that, from the first time that it is wanted. */

#include <stdatomic.h>
#include <stdint.h>

struct pg_pool;
struct pg_news;

struct pg_news *pg_news_new(struct pg_pool *pool);
void pg_news_free(struct pg_news *news);

/* Any thread may call this one, and the last two. */
void pg_news_listen(struct pg_news *news);
void pg_news_stop(struct pg_news *news);

/* The latest version of a job that is known. It lasts until pg_news_free(). */
_Atomic int64_t *pg_news_version(struct pg_news *news, int64_t job);
void pg_news_raise(_Atomic int64_t *version, int64_t to);

#endif
