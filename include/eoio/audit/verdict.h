#ifndef EOIO_AUDIT_VERDICT_H
#define EOIO_AUDIT_VERDICT_H

/* What checking a log has found, and its words. They claim only what the records prove. */

#include "eoio/base/digest.h"
#include "eoio/base/error.h"
#include "eoio/base/json.h"
#include "eoio/base/text.h"

enum {
    VERDICT_FAULT_LIMIT = 20
};

enum fault_kind {
    FAULT_IN_CHAIN, /* Nothing after it is examined. */
    FAULT_IN_SEAL,
    FAULT_IN_STORE, /* In what it derives from the lines. */
    FAULT_IN_ORDER,
    FAULT_IN_INVENTORY, /* See inventory.h. */
};

struct target_counts {
    char *name;
    int64_t received;
    int64_t delivered;
    int64_t resent;
    int64_t waiting;
};

/* The log is sound if `fault_count` is 0. */
struct verdict {
    int64_t fault_count;
    struct texts faults;        /* The first VERDICT_FAULT_LIMIT, each naming its record. */
    int64_t first_bad;          /* The record of the first, or 0 if it has none, ... */
    enum fault_kind first_kind; /* ... and its kind. */
    int64_t broken;             /* From this record on the chain vouches for nothing; or 0. */
    bool tampered;              /* Some fault is in the chain, a seal or the log's table. */

    char *job;          /* NULL until a record has named it. */
    char *lane;         /* Of an extract; else NULL. */
    int64_t records;    /* The number of the last, ... */
    struct digest head; /* ... and its hash. */
    int64_t sealed;     /* Up to which a seal has vouched for them. */

    int64_t pruned;        /* So many were not there to read, ... */
    int64_t pruned_latest; /* ... up to this time, which is set in an extract too, ... */
    int64_t pruned_faults; /* ... and had these when they were pruned. */

    const char *only; /* The one target that the rest is about, or NULL for all together. */
    struct target_counts *targets;
    size_t target_count;
    int64_t lanes;
    int64_t received;
    int64_t delivered; /* The next five included. */
    int64_t out_of_order;
    int64_t inferred;
    int64_t confirmed; /* By a person. */
    int64_t risked;    /* A person had them sent when they may have arrived already. */
    int64_t unclear;   /* After an attempt without a clear answer, which eoio settled itself. */
    int64_t resent;
    int64_t resent_out_of_order;
    int64_t duplicates;
    int64_t discarded;
    int64_t skips;
    int64_t resets;
    int64_t takeovers;
    int64_t restores;
    bool ignored_gaps; /* Some lane moved under gaps = ignore. */
    int64_t waiting;   /* Received, and not settled where the log ends. */
};

void verdict_free(struct verdict *verdict);

/* Clears `fault`. `record` is the one at fault, or 0. */
void verdict_add_fault(struct verdict *verdict, enum fault_kind kind, int64_t record,
                       struct error *fault);

/* Whether the log shows, without exception, that each delivery happened once and in order. */
bool verdict_is_plain(const struct verdict *verdict);

/* The caller frees these. The counts, or where the chain breaks, without a full stop. */
char *verdict_summary(const struct verdict *verdict);
/* Sentences on what the first fault means, and on what the log leaves unproved. */
struct texts verdict_notes(const struct verdict *verdict);
json_t *verdict_json(const struct verdict *verdict);

#endif
