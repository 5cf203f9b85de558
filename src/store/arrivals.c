#include "eoio/store/arrivals.h"

#include "eoio/store/handle.h"

void arrivals_note(struct store *store, const char *lane, int64_t time)
{
    static const struct db_write note = {
        .sql = "INSERT INTO arrivals SELECT c0, max(c1) FROM batch(?) GROUP BY c0"
               " ON CONFLICT (lane) DO UPDATE SET time = excluded.time"
               " WHERE excluded.time > arrivals.time"};
    db_defer(&store->keys, &note, NULL, "ti", lane, time);
}

void arrivals_recall(struct store *store, int64_t time)
{
    db_run(&store->keys,
           "INSERT INTO arrivals SELECT lane, max(time) FROM journal INDEXED BY journal_event"
           " WHERE event = 'received' AND time >= ? AND target = 1 GROUP BY lane"
           " ON CONFLICT DO NOTHING",
           "i", time);
}

void arrivals_limit(struct store *store, int64_t time)
{
    db_run(&store->keys, "UPDATE arrivals SET time = ?1 WHERE time > ?1", "i", time);
}

void arrivals_forget(struct store *store)
{
    db_run(&store->keys, "DELETE FROM arrivals", "");
}

int64_t arrivals_latest(struct store *store)
{
    return db_number(&store->keys, "SELECT max(time) FROM arrivals", "");
}

void arrivals_each(struct store *store, arrival_visitor *visit, void *context)
{
    struct query *query =
        db_query(&store->keys, "SELECT lane, time FROM arrivals ORDER BY lane", "");
    while (db_row(&store->keys, query))
        visit(context, query_text(query, 0), query_number(query, 1));
}
