#ifndef EOIO_DELIVER_INSPECTOR_H
#define EOIO_DELIVER_INSPECTOR_H

/* The content worker. It applies the job's content rules to entries whose turn is near, and packs
 * them, beside the delivery loop. A lane has one examiner at a time, or two for small files that
 * are only packed, so a file that takes for ever costs only its own lane. Only the loop's thread
 * makes these calls. */

#include "eoio/content/content.h"
#include "eoio/deliver/packed.h"
#include "eoio/ledger/ledger.h"

/* What was found out about one entry's payload. Read the results once it is done. */
struct inspection {
    struct content_result content;
    struct packed packed; /* If it has an output, that is sent, under content.name. */
    struct buffer proven; /* A small payload that was read for its proof, or empty. */
    uint64_t sent_size;
    struct digest sent_sha256;
    /* Its business keys under each former scheme, with a NULL after those of each. */
    struct texts former_keys;
    struct error error; /* ERROR_USAGE if a key of the job's cannot pack it. */

    struct entry entry; /* Only what names the file, and what was sent. */
    bool urgent;        /* It is a lane's head. */
    bool begun;
    bool abandoned;
    atomic_bool cancel;
    atomic_bool done;
    struct inspection *before;
    struct inspection *behind;
};

/* The ways of making business keys. */
struct key_schemes {
    int64_t present;     /* 0 without business keys. */
    int64_t last_unsure; /* Up to this entry, a stored key may join parts of two orders. */
    int64_t *formers;    /* Given up, while deliveries are still remembered under them. */
    struct texts former_texts;
};

struct inspector;

/* Inside a transaction. With `prove`, each payload's hash is checked even if no rule reads it.
 * `bell` rings when there is no more to do. */
struct inspector *inspector_new(struct ledger *ledger, struct bell *bell, bool prove,
                                struct error *err);
/* Takes NULL. Drop all inspections first. */
void inspector_free(struct inspector *inspector);
const struct key_schemes *inspector_schemes(const struct inspector *inspector);

/* What is quick is done on the spot, and the rest after inspector_go(). */
struct inspection *inspector_add(struct inspector *inspector, const struct entry *entry);
/* Lets it go ahead although the mapped output of others fills the room for that. */
void inspector_hurry(struct inspector *inspector, struct inspection *inspection);
/* Frees it, done or not. */
void inspector_drop(struct inspector *inspector, struct inspection *inspection);

/* Outside a transaction: starts examiners as they are needed. Returns whether any is at work. */
bool inspector_go(struct inspector *inspector);
/* Whether mapped output has filled its room. */
bool inspector_is_full(struct inspector *inspector);
/* Ends the child processes. Drop all inspections first. */
void inspector_rest(struct inspector *inspector);

/* The receiver's reference in its reply, or NULL. */
char *inspector_reference(struct inspector *inspector, const struct buffer *reply);

#endif
