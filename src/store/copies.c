#include "eoio/store/copies.h"

#include "eoio/store/handle.h"

#include <inttypes.h>
#include <stdlib.h>

/* Adding and removing one copy must not change places. */
static void defer(struct store *store, const struct db_write *write, const char *window,
                  int64_t entry)
{
    char *key = text_format("/%s/%" PRId64, window, entry);
    db_defer(&store->keys, write, key, "iti", store->target, window, entry);
    free(key);
}

void copies_add(struct store *store, const char *window, int64_t entry)
{
    static const struct db_write add = {.sql =
                                            "REPLACE INTO copies SELECT c0, c1, c2 FROM batch(?)"};
    defer(store, &add, window, entry);
}

void copies_remove(struct store *store, const char *window, int64_t entry)
{
    static const struct db_write remove = {
        .sql = "DELETE FROM copies WHERE (target, window_word, delivery) IN"
               " (SELECT c0, c1, c2 FROM batch(?))"};
    defer(store, &remove, window, entry);
}

struct texts copies_windows(struct store *store)
{
    return row_names(&store->keys,
                     db_query(&store->keys,
                              "SELECT DISTINCT window_word FROM copies WHERE target = ? ORDER BY 1",
                              "i", store->target));
}

void copies_each_unprepared(struct store *store, copy_visitor *visit, void *context)
{
    struct db *db = &store->keys;
    struct query *query =
        db_query(db,
                 "SELECT window_word, delivery FROM copies c WHERE target = ? AND NOT EXISTS"
                 " (SELECT 1 FROM deliveries WHERE id = delivery AND state = 1"
                 "  AND window_word = c.window_word) ORDER BY 1, 2",
                 "i", store->target);
    while (db_row(db, query))
        visit(context, query_text(query, 0), query_number(query, 1));
}
