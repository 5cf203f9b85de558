#include "eoio/store/receipts.h"

#include "eoio/store/handle.h"
#include "eoio/store/row.h"

#include <stdlib.h>

void receipts_add(struct store *store, const struct entry *entry, enum fate fate,
                  const char *reference, int64_t now)
{
    db_run(&store->keys, "INSERT INTO receipts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", "itinttttit",
           entry->id, entry->file, now, fate, reference, entry->lane,
           position_key(&entry->position).text, entry->sha256.hex, entry->scheme,
           fate == FATE_DELIVERED ? entry->business_key : NULL);
}

static bool read_receipt(struct db *db, sqlite3_stmt *query, struct receipt *receipt)
{
    struct row row = {db, query, 0};
    *receipt = (struct receipt){0};
    if (!db_row(db, query))
        return false;
    receipt->entry = row_number(&row);
    receipt->file = row_name(&row);
    receipt->time = row_number(&row);
    receipt->fate = row_choice(&row, FATE_REPLACED);
    receipt->reference = row_text(&row);
    row.column += 2; /* The lane and position, which the caller knows. */
    receipt->sha256 = row_digest(&row);
    db_done(query);
    return true;
}

bool receipts_find(struct store *store, const char *lane, const struct position *position,
                   const struct digest *sha256, struct receipt *receipt)
{
    sqlite3_stmt *query =
        db_query(&store->keys,
                 "SELECT * FROM receipts WHERE lane = ?1 AND position = ?2"
                 " AND (?3 IS NULL OR sha256 = ?3) ORDER BY fate, entry",
                 "ttt", lane, position_key(position).text, sha256 ? sha256->hex : NULL);
    return read_receipt(&store->keys, query, receipt);
}

bool receipts_find_key(struct store *store, int64_t scheme, const char *key,
                       struct receipt *receipt)
{
    sqlite3_stmt *query = db_query(
        &store->keys, "SELECT * FROM receipts WHERE scheme = ? AND business_key = ? ORDER BY entry",
        "it", scheme, key);
    return read_receipt(&store->keys, query, receipt);
}

void receipt_free(struct receipt *receipt)
{
    free(receipt->file);
    free(receipt->reference);
    *receipt = (struct receipt){0};
}

void receipts_expire(struct store *store, int64_t time)
{
    struct db *db = &store->keys;
    db_run(db, "DELETE FROM receipts WHERE time < ?", "i", time);
    sqlite3_stmt *query =
        db_query(db, "DELETE FROM asides WHERE time < ? RETURNING id, size", "i", time);
    while (db_row(db, query))
        store_doom(store, sqlite3_column_int64(query, 0), (uint64_t)sqlite3_column_int64(query, 1));
}

int64_t receipts_scheme(struct store *store, const char *text)
{
    db_run(&store->keys, "INSERT OR IGNORE INTO schemes (text) VALUES (?)", "t", text);
    return db_number(&store->keys, "SELECT id FROM schemes WHERE text = ?", "t", text);
}

char *receipts_next_scheme(struct store *store, int64_t *id)
{
    *id = db_number(&store->keys,
                    "SELECT min(scheme) FROM receipts INDEXED BY receipts_key"
                    " WHERE scheme > ? AND business_key IS NOT NULL",
                    "i", *id);
    return db_text(&store->keys, "SELECT text FROM schemes WHERE id = ?", "i", *id);
}
