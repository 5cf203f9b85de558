#ifndef EOIO_STORE_RECEIPTS_H
#define EOIO_STORE_RECEIPTS_H

/* What is remembered of entries that are gone, so that a repeat is known as one. */

#include "eoio/base/json.h"
#include "eoio/base/text.h"
#include "eoio/core/entry.h"
#include "eoio/store/store.h"

/* Stored as these numbers. */
enum fate {
    FATE_DELIVERED = 0,
    FATE_DUPLICATE = 1,
    FATE_DISCARDED = 2,
    FATE_REPLACED = 3,
};

struct receipt {
    int64_t entry;
    char *file;
    int64_t time;
    enum fate fate;
    char *reference; /* The receiver's, or NULL. */
    struct digest sha256;
};

/* The entry's business key is remembered only under FATE_DELIVERED. */
void receipts_add(struct store *store, const struct entry *entry, enum fate fate,
                  const char *reference, int64_t now);

/* Of that position, and with those bytes unless `sha256` is NULL. A delivery comes first. */
bool receipts_find(struct store *store, const char *lane, const struct position *position,
                   const struct digest *sha256, struct receipt *receipt);
/* These two ask the audit log about files that were delivered or were business duplicates, however
 * long ago. Free `receipt` either way. */
/* At the entry's position. One with its bytes comes first. */
bool receipts_recall(struct store *store, const struct entry *entry, struct receipt *receipt);
/* With the entry's name and bytes, in any cycle. */
bool receipts_recall_same(struct store *store, const struct entry *entry, struct receipt *receipt);

/* Whether a file with the entry's name and bytes went out in another lane, before the job's lanes
 * were last named anew. */
bool receipts_recall_other_lane(struct store *store, const struct entry *entry);

/* The log's word on the delivery of the entry with this id. */
bool receipts_recall_delivery(struct store *store, int64_t entry, struct receipt *receipt);

/* Those of the business keys that anything delivered or on its way may have. */
struct texts receipts_known_keys(struct store *store, int64_t scheme, const struct texts *keys);

struct key_search {
    int64_t scheme;
    const char *key;
    const char *lane;            /* NULL: in any. */
    const struct digest *sha256; /* NULL: with any bytes. */
    bool whole;                  /* Not as one order among several. */
    int64_t after;               /* Only of entries with a higher id. */
};

/* The first delivery of a file that has the business key, or holds an order that has it. */
bool receipts_find_key(struct store *store, const struct key_search *search,
                       struct receipt *receipt);
/* Notes which orders are in a file with the entry's business key. That is kept for as long as an
 * entry or a receipt has the key. */
void receipts_note_orders(struct store *store, const struct entry *entry, const struct texts *keys,
                          int64_t now);
void receipt_free(struct receipt *receipt);

/* Forgets receipts and set-aside payloads from before `time`. */
void receipts_expire(struct store *store, int64_t time);

/* The id of a way to make business keys, from 1. */
int64_t receipts_scheme(struct store *store, const char *text);
/* The next scheme after *id under which keys are remembered, or NULL. The caller frees it. */
char *receipts_next_scheme(struct store *store, int64_t *id);

/* Before a record is pruned: keeps some 40 bytes of it for good, if it tells of a delivery. The
 * calls that recall from the log go by these too, so a file that comes again is still known. */
void receipts_outlast(struct store *store, const json_t *record);

/* What an earlier file shares with an entry, beside its bytes. */
enum sameness {
    SAME_PLACE,
    SAME_NAME_AND_LANE,
    SAME_NAME, /* These two find only what was delivered. */
    SAME_NAME_OTHER_LANE,
};

/* Replaces *receipt, unless that is NULL, if there is one. */
bool receipts_recall_pruned(struct store *store, const struct entry *entry, enum sameness sameness,
                            struct receipt *receipt);

#endif
