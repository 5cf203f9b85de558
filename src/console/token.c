#include "eoio/console/token.h"

#include "eoio/base/digest.h"
#include "eoio/base/secret.h"
#include "eoio/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <openssl/crypto.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    SHORTEST = 16,
    RANDOM_BYTES = 32,
    GENERATED_DIGITS = 48,
};

static char *generate(struct error *err)
{
    unsigned char bytes[RANDOM_BYTES];
    if (getentropy(bytes, sizeof bytes) == 0)
        return text_slice(digest_of(bytes, sizeof bytes).hex, GENERATED_DIGITS);
    error_system(err, errno, "cannot make a token");
    return NULL;
}

/* A header carries nothing else unchanged. */
static bool is_one_word(const char *token)
{
    while (isgraph((unsigned char)*token))
        token++;
    return !*token;
}

char *token_get(const char *path, struct error *err)
{
    if (!path)
        return generate(err);
    struct secret secret = {.file = text_copy(path)};
    char *token = NULL;
    if (secret_read(&secret, &token, err) && (strlen(token) < SHORTEST || !is_one_word(token))) {
        error_set(err, ERROR_USAGE,
                  "the token in %s must be at least %d ASCII characters without spaces; make one "
                  "with: openssl rand -hex 24",
                  path, SHORTEST);
        secret_forget(token);
        token = NULL;
    }
    free(secret.file);
    return token;
}

bool token_matches(const char *token, const char *offered)
{
    struct digest wanted = digest_of(token, strlen(token));
    struct digest given = digest_of(offered, strlen(offered));
    return CRYPTO_memcmp(wanted.hex, given.hex, sizeof wanted.hex) == 0;
}
