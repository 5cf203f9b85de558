#include "eoio/store/receipts.h"

#include "eoio/core/record.h"
#include "eoio/store/db.h"
#include "eoio/store/handle.h"
#include "eoio/store/journal.h"
#include "eoio/store/marks.h"
#include "eoio/store/queue.h"
#include "eoio/store/tables.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void receipts_add(struct store *store, const struct entry *entry, enum fate fate,
                  const char *reference, int64_t now)
{
    static const struct db_write add = {
        .sql = "INSERT INTO receipts SELECT c0, c1, c2, c3, c4, c5, c6, c7, c8, c9, c10, c11"
               " FROM batch(?)"};
    db_defer(&store->keys, &add, NULL, "itinttttitii", entry->id, entry->file, now, fate, reference,
             entry->lane, position_key(&entry->position).text, entry->sha256.hex, entry->scheme,
             fate == FATE_DELIVERED ? entry->business_key : NULL, store->target, entry->payload);
}

static bool read_receipt(struct db *db, struct query *query, struct receipt *receipt)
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
    struct query *query = db_query(
        &store->keys,
        "SELECT * FROM receipts INDEXED BY receipts_place WHERE lane = ?1 AND position = ?2"
        " AND (?3 IS NULL OR sha256 = ?3) AND target = ?4 ORDER BY fate, entry LIMIT 1",
        "ttti", lane, position_key(position).text, sha256 ? sha256->hex : NULL, store->target);
    return read_receipt(&store->keys, query, receipt);
}

/* Of a record that tells of a delivery or a business duplicate. */
static bool read_record(const json_t *record, int64_t time, struct receipt *receipt)
{
    const char *sha256 = json_get_text(record, "sha256");
    bool delivered = text_equal(json_get_text(record, "event"), "delivered");
    if (!sha256 || !(delivered || text_equal(json_get_text(record, "reason"), "duplicate")))
        return false;
    receipt->entry = json_get_number(record, "entry");
    text_replace(&receipt->file, json_get_text(record, "file"));
    receipt->time = time;
    receipt->fate = delivered ? FATE_DELIVERED : FATE_DUPLICATE;
    text_replace(&receipt->reference, json_get_text(record, "reference"));
    snprintf(receipt->sha256.hex, sizeof receipt->sha256.hex, "%s", sha256);
    return true;
}

/* Of `digits` hex digits, for two texts as a record spells them. */
static int64_t print_of(const char *one, const char *other, size_t digits)
{
    char *both = text_format("%s/%s", one ? one : "", other ? other : "");
    char *spelled = text_utf8(both);
    struct digest digest = digest_of(spelled, strlen(spelled));
    digest.hex[digits] = '\0';
    free(spelled);
    free(both);
    return strtoll(digest.hex, NULL, 16);
}

/* The bytes decide, so the rest may be short. */
struct prints {
    int64_t bytes;
    int64_t name;
    int64_t lane;
    int64_t place;
};

static struct prints prints_of(const char *target, const struct entry *entry)
{
    return (struct prints){print_of(target, entry->sha256.hex, 15), print_of(entry->file, NULL, 7),
                           print_of(entry->lane, NULL, 7),
                           print_of(entry->lane, position_key(&entry->position).text, 7)};
}

void receipts_outlast(struct store *store, const json_t *record)
{
    static const struct db_write add = {
        .sql = "REPLACE INTO pruned SELECT c0, c1, c2, c3, c4, c5, c6 FROM batch(?)"};
    const char *event = json_get_text(record, "event");
    struct receipt receipt = {0};
    struct entry entry = {.lane = (char *)json_get_text(record, "lane")};
    if ((text_equal(event, "delivered") || text_equal(event, "passed")) &&
        record_get_position(record, &entry.position) &&
        read_record(record, record_time(record), &receipt)) {
        entry.file = receipt.file;
        entry.sha256 = receipt.sha256;
        struct prints prints = prints_of(json_get_text(record, "target_name"), &entry);
        db_defer(&store->keys, &add, NULL, "iiiiiin", prints.bytes, receipt.entry, prints.name,
                 prints.lane, prints.place, receipt.time, receipt.fate);
    }
    receipt_free(&receipt);
}

bool receipts_recall_pruned(struct store *store, const struct entry *entry, enum sameness sameness,
                            struct receipt *receipt)
{
    struct db *db = &store->keys;
    struct prints prints = prints_of(store->target_name, entry);
    struct query *query = db_query(db,
                                   "SELECT entry, time, fate, name, lane, place FROM pruned"
                                   " WHERE bytes = ? ORDER BY entry",
                                   "i", prints.bytes);
    while (db_row(db, query)) {
        struct row row = {db, query, 0};
        struct receipt found = {.sha256 = entry->sha256};
        found.entry = row_number(&row);
        found.time = row_number(&row);
        found.fate = row_choice(&row, FATE_DUPLICATE);
        bool name = row_number(&row) == prints.name;
        bool lane = row_number(&row) == prints.lane;
        bool place = row_number(&row) == prints.place;
        bool delivered = name && found.fate == FATE_DELIVERED;
        const bool fits[] = {[SAME_PLACE] = lane && place,
                             [SAME_NAME_AND_LANE] = name && lane,
                             [SAME_NAME] = delivered,
                             [SAME_NAME_OTHER_LANE] = delivered && !lane};
        if (!fits[sameness])
            continue;
        db_done(query);
        if (receipt) {
            receipt_free(receipt);
            *receipt = found;
            receipt->file = text_copy(name ? entry->file : "a file of another name");
        }
        return true;
    }
    return false;
}

/* Among the files of the entry's name and the entry `other`, at `place` unless that is NULL: the
 * first with the entry's bytes, or else the last. */
static void recall(struct store *store, const struct entry *entry, int64_t other,
                   const struct position *place, struct receipt *receipt)
{
    struct db *db = &store->keys;
    char *file = tables_search_word(entry->file);
    char *lane = tables_search_word(entry->lane);
    struct query *query = db_walk(
        db,
        "SELECT time, line, n FROM (SELECT * FROM journal INDEXED BY journal_file WHERE file = ?1"
        "  UNION ALL SELECT * FROM journal INDEXED BY journal_entry"
        "  WHERE entry = ?2 AND ?2 > 0 AND coalesce(file <> ?1, TRUE)) j"
        " WHERE lane = ?3 AND target = ?4 AND event IN ('delivered', 'passed') ORDER BY n",
        "titi", file, other, lane, store->target);
    *receipt = (struct receipt){0};
    for (bool found = false; !found && db_row(db, query);) {
        json_t *record = json_loads(query_text(query, 1), 0, NULL);
        struct position position;
        found = record_get_position(record, &position) &&
                (!place || position_compare(&position, place) == 0) &&
                read_record(record, query_number(query, 0), receipt) &&
                digest_equal(&receipt->sha256, &entry->sha256);
        json_decref(record);
    }
    db_done(query);
    if (!digest_equal(&receipt->sha256, &entry->sha256))
        receipts_recall_pruned(store, entry, place ? SAME_PLACE : SAME_NAME_AND_LANE, receipt);
    free(file);
    free(lane);
}

bool receipts_recall(struct store *store, const struct entry *entry, struct receipt *receipt)
{
    /* The name finds what went out of order, and the number what came under another name. */
    int64_t passer = journal_passer(store, entry->lane, &entry->position);
    recall(store, entry, passer, &entry->position, receipt);
    return receipt->file != NULL;
}

bool receipts_recall_same(struct store *store, const struct entry *entry, struct receipt *receipt)
{
    recall(store, entry, 0, NULL, receipt);
    return receipt->file && digest_equal(&receipt->sha256, &entry->sha256);
}

/* Some senders give every file one name, so only its latest records are read. */
bool receipts_recall_other_lane(struct store *store, const struct entry *entry)
{
    int64_t relaned = mark_number(store, MARK_RELANED);
    if (!relaned)
        return false;
    char *file = tables_search_word(entry->file);
    char *lane = tables_search_word(entry->lane);
    bool found = db_number(&store->keys,
                           "SELECT count(*) FROM (SELECT * FROM journal INDEXED BY journal_file"
                           "  WHERE file = ?1 AND n <= ?2 ORDER BY n DESC LIMIT 1000) j"
                           " WHERE event = 'delivered' AND lane <> ?3 AND target = ?4"
                           " AND instr(line, ?5) > 0",
                           "titit", file, relaned, lane, store->target, entry->sha256.hex);
    free(lane);
    free(file);
    return found || receipts_recall_pruned(store, entry, SAME_NAME_OTHER_LANE, NULL);
}

bool receipts_recall_delivery(struct store *store, int64_t entry, struct receipt *receipt)
{
    struct db *db = &store->keys;
    struct query *query = db_query(db,
                                   "SELECT time, line FROM journal INDEXED BY journal_entry"
                                   " WHERE entry = ? AND event = 'delivered' ORDER BY n LIMIT 1",
                                   "i", entry);
    *receipt = (struct receipt){0};
    /* Its record may have been pruned. */
    if (!db_row(db, query))
        return read_receipt(db,
                            db_query(db, "SELECT * FROM receipts WHERE entry = ? AND fate = ?",
                                     "in", entry, FATE_DELIVERED),
                            receipt);
    json_t *record = json_loads(query_text(query, 1), 0, NULL);
    bool found = read_record(record, query_number(query, 0), receipt);
    json_decref(record);
    db_done(query);
    return found;
}

struct texts receipts_known_keys(struct store *store, int64_t scheme, const struct texts *keys)
{
    struct rows rows = {.types = "t"};
    for (size_t i = 0; i < keys->count; i++)
        rows_add(&rows, "t", keys->items[i]);
    struct texts known = row_names(
        &store->keys, db_query(&store->keys,
                               "SELECT c0 FROM batch(?1)"
                               " WHERE EXISTS (SELECT 1 FROM receipts INDEXED BY receipts_key"
                               "  WHERE scheme = ?2 AND business_key = c0)"
                               " OR EXISTS (SELECT 1 FROM orders INDEXED BY orders_key"
                               "  WHERE scheme = ?2 AND order_key = c0)"
                               " OR EXISTS (SELECT 1 FROM deliveries INDEXED BY deliveries_key"
                               "  WHERE business_key = c0 AND (state < 2 OR maybe_sent <> 0))",
                               "ri", &rows, scheme));
    rows_free(&rows);
    return known;
}

/* A further target also goes by what the main one delivered of files that it was never given. */
bool receipts_find_key(struct store *store, const struct key_search *search,
                       struct receipt *receipt)
{
    int64_t joined = store->target_name ? mark_number(store, MARK_JOINED) : 0;
    struct query *query = db_query(
        &store->keys,
        "SELECT * FROM receipts WHERE entry = (SELECT min("
        "  (SELECT entry FROM receipts r INDEXED BY receipts_key"
        "   WHERE scheme = ?1 AND business_key = key AND entry > ?6"
        "   AND (target = ?7 OR (target = 1 AND entry < ?8"
        "    AND NOT EXISTS (SELECT 1 FROM deliveries INDEXED BY deliveries_file"
        "     WHERE file = r.payload AND target = ?7)"
        "    AND NOT EXISTS (SELECT 1 FROM receipts INDEXED BY receipts_place"
        "     WHERE lane = r.lane AND position = r.position"
        "     AND payload = r.payload AND target = ?7)))"
        "   AND (?3 IS NULL OR lane = ?3) AND (?4 IS NULL OR sha256 = ?4) ORDER BY entry LIMIT 1))"
        " FROM (SELECT ?2 AS key UNION ALL SELECT file_key FROM orders INDEXED BY orders_key"
        "  WHERE scheme = ?1 AND order_key = ?2 AND ?5 = 0) k)",
        "itttniii", search->scheme, search->key, search->lane,
        search->sha256 ? search->sha256->hex : NULL, search->whole, search->after, store->target,
        joined);
    return read_receipt(&store->keys, query, receipt);
}

void receipts_note_orders(struct store *store, const struct entry *entry, const struct texts *keys,
                          int64_t now)
{
    static const struct db_write note = {
        .sql = "REPLACE INTO orders SELECT c0, c1, c2, c3 FROM batch(?)"};
    for (size_t i = 0; i < keys->count; i++)
        db_defer(&store->keys, &note, NULL, "itti", entry->scheme, entry->business_key,
                 keys->items[i], now);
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
    db_run(db, "DELETE FROM receipts INDEXED BY receipts_time WHERE time < ?", "i", time);
    db_run(db,
           "DELETE FROM orders AS o INDEXED BY orders_time WHERE time < ?"
           " AND NOT EXISTS (SELECT 1 FROM receipts INDEXED BY receipts_key"
           "  WHERE scheme = o.scheme AND business_key = file_key)"
           " AND NOT EXISTS (SELECT 1 FROM deliveries INDEXED BY deliveries_key"
           "  WHERE business_key = file_key)",
           "i", time);
    queue_end_holds(store, HOLD_ASIDE, time);
}

int64_t receipts_scheme(struct store *store, const char *text)
{
    struct db *db = &store->keys;
    int64_t id = db_number(db, "SELECT id FROM schemes WHERE text = ?", "t", text);
    return id ? id
              : db_number(db,
                          "INSERT INTO schemes SELECT coalesce(max(id), 0) + 1, ? FROM schemes "
                          "RETURNING id",
                          "t", text);
}

char *receipts_next_scheme(struct store *store, int64_t *id)
{
    *id = db_number(&store->keys,
                    "SELECT scheme FROM receipts INDEXED BY receipts_key"
                    " WHERE scheme > ? AND business_key IS NOT NULL ORDER BY scheme LIMIT 1",
                    "i", *id);
    return db_text(&store->keys, "SELECT text FROM schemes WHERE id = ?", "i", *id);
}
