#ifndef EOIO_BASE_DIGEST_H
#define EOIO_BASE_DIGEST_H

/* SHA-256, as the lower-case hex in which it is stored, logged and compared. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct digest {
    char hex[65];
};

struct digester;

struct digest digest_of(const void *bytes, size_t size);
bool digest_equal(const struct digest *a, const struct digest *b);

struct digester *digester_new(void);
/* One for digester_has_got() alone, on `size` bytes that can only have been damaged, not chosen.
 * If they are many and this process has hashed them lately, it compares their CRC-64, in a
 * twentieth of the time. With NULL, the process is hashing them just now. */
struct digester *digester_new_for_damage(const struct digest *expected, uint64_t size);
void digester_add(struct digester *digester, const void *bytes, size_t size);
/* The digest of all that was added since the last result. */
struct digest digester_result(struct digester *digester);
/* In place of a result: whether that would be `expected`. */
bool digester_has_got(struct digester *digester, const struct digest *expected);
void digester_free(struct digester *digester);

#endif
