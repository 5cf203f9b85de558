#ifndef EOIO_BASE_DIGEST_H
#define EOIO_BASE_DIGEST_H

/* SHA-256, as the lower-case hex in which it is stored, logged and compared. */

#include <stdbool.h>
#include <stddef.h>

struct digest {
    char hex[65];
};

struct digester;

struct digest digest_of(const void *bytes, size_t size);
bool digest_equal(const struct digest *a, const struct digest *b);

struct digester *digester_new(void);
void digester_add(struct digester *digester, const void *bytes, size_t size);
/* The digest of all that was added since the last result. */
struct digest digester_result(struct digester *digester);
void digester_free(struct digester *digester);

#endif
