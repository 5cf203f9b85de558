#ifndef EOIO_AUDIT_SEAL_H
#define EOIO_AUDIT_SEAL_H

/* A seal fixes a log's length and last hash. Kept elsewhere, it shows a cut tail or a rewritten
 * chain, which the chain alone cannot. Its text is one JSON line, and if it is signed a second one
 * with the Ed25519 signature of the first. An extract and a pruned file end with their own. */

#include "eoio/base/digest.h"
#include "eoio/base/error.h"
#include "eoio/base/json.h"

struct seal {
    int64_t records;
    struct digest head;
    bool is_signed;
    bool of_extract;
    /* Of a pruned file, and else empty: the hashes of the checkpoint with which it begins, if any,
     * and of that with which the log goes on. */
    struct digest start;
    struct digest next;
};

/* `key` is the path of a private key in PEM, or NULL. The caller frees the text. */
char *seal_text(const struct seal *seal, const char *job, int64_t now, const char *key,
                struct error *err);

/* With `public_key`, a seal that this key did not sign is ERROR_INVALID. */
bool seal_parse(const char *text, const char *public_key, struct seal *seal, struct error *err);
/* The same for a file that is a seal, or ends with one. */
bool seal_read(const char *path, const char *public_key, struct seal *seal, struct error *err);

/* Whether a key can be used, before a long reading that would end with it. Takes NULL. */
bool seal_check_key(const char *path, bool is_private, struct error *err);

#endif
