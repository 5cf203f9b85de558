#include "eoio/store/outbox.h"

#include "eoio/base/memory.h"
#include "eoio/store/db.h"
#include "eoio/store/handle.h"

#include <stdlib.h>

bool route_is_alert(enum route route)
{
    return route < ROUTE_ACK;
}

void notices_free(struct notices *notices)
{
    for (size_t i = 0; i < notices->count; i++) {
        free(notices->items[i].name);
        free(notices->items[i].body);
        free(notices->items[i].error);
    }
    free(notices->items);
    *notices = (struct notices){0};
}

void outbox_add(struct store *store, const struct notice *notice)
{
    static const struct db_write add = {
        .sql = "INSERT INTO outbox SELECT c0, c1, c2, c3, c4, c5, 0, 0, NULL FROM batch(?)"};
    db_defer(&store->keys, &add, NULL, "inttii", mark_raise(store, MARK_LAST_NOTICE), notice->route,
             notice->name, notice->body, notice->entry, notice->created);
}

struct notices outbox_front(struct store *store, enum route route, size_t limit)
{
    struct db *db = &store->keys;
    struct notices notices = {0};
    struct query *query = db_query(
        db, "SELECT * FROM outbox INDEXED BY outbox_route WHERE route = ? ORDER BY id LIMIT ?",
        "ni", route, (int64_t)limit);
    while (db_row(db, query)) {
        struct row row = {db, query, 0};
        notices.items = memory_grow(notices.items, notices.count, sizeof *notices.items);
        struct notice *notice = &notices.items[notices.count++];
        notice->id = row_number(&row);
        notice->route = row_choice(&row, ROUTE_COUNT - 1);
        notice->name = row_text(&row);
        notice->body = row_text(&row);
        notice->entry = row_number(&row);
        notice->created = row_number(&row);
        notice->attempts = row_number(&row);
        notice->due = row_number(&row);
        notice->error = row_text(&row);
    }
    return notices;
}

unsigned outbox_routes(struct store *store)
{
    return (unsigned)db_number(
        &store->keys,
        "SELECT sum(1 << column1) FROM (VALUES (0), (1), (2), (3), (4)) v"
        " WHERE EXISTS (SELECT 1 FROM outbox INDEXED BY outbox_route WHERE route = column1)",
        "");
}

int64_t outbox_depth(struct store *store, enum route route)
{
    return db_number(&store->keys,
                     "SELECT count(*) FROM outbox INDEXED BY outbox_route WHERE route = ?", "n",
                     route);
}

void outbox_defer(struct store *store, const struct notice *notice)
{
    db_run(&store->keys, "UPDATE outbox SET attempts = ?, due = ?, error = ? WHERE id = ?", "iiti",
           notice->attempts, notice->due, notice->error, notice->id);
}

void outbox_remove(struct store *store, int64_t id)
{
    static const struct db_write remove = {
        .sql = "DELETE FROM outbox WHERE id IN (SELECT c0 FROM batch(?))"};
    db_defer(&store->keys, &remove, NULL, "i", id);
}

bool outbox_is_raised(struct store *store, const char *key)
{
    return db_number(&store->keys, "SELECT 1 FROM raised WHERE key = ?", "t", key);
}

void outbox_raise(struct store *store, const char *key, const char *alert)
{
    db_run(&store->keys, "REPLACE INTO raised VALUES (?, ?, ?)", "tti", key, alert,
           mark_raise(store, MARK_LAST_RAISED));
}

struct texts outbox_raised(struct store *store)
{
    return row_names(&store->keys, db_query(&store->keys, "SELECT key FROM raised ORDER BY n", ""));
}

char *outbox_clear(struct store *store, const char *key)
{
    return db_text(&store->keys, "DELETE FROM raised WHERE key = ? RETURNING alert", "t", key);
}
