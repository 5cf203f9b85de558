#include "eoio/base/digest.h"

#include "eoio/base/memory.h"

#include <openssl/evp.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct digester {
    EVP_MD_CTX *context;
};

/* With a built-in algorithm, only a failed allocation makes these calls fail. */
static void must(int result)
{
    if (result != 1)
        memory_must(NULL);
}

/* To look it up takes longer than to hash a small file. */
static EVP_MD *sha256;

static void find_sha256(void)
{
    sha256 = memory_must(EVP_MD_fetch(NULL, "SHA256", NULL));
}

struct digester *digester_new(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_sha256);
    struct digester *digester = memory_new(1, sizeof *digester);
    digester->context = memory_must(EVP_MD_CTX_new());
    must(EVP_DigestInit_ex(digester->context, sha256, NULL));
    return digester;
}

void digester_add(struct digester *digester, const void *bytes, size_t size)
{
    must(EVP_DigestUpdate(digester->context, bytes, size));
}

struct digest digester_result(struct digester *digester)
{
    unsigned char raw[32];
    must(EVP_DigestFinal_ex(digester->context, raw, NULL));
    must(EVP_DigestInit_ex(digester->context, NULL, NULL));
    struct digest digest = {0};
    for (size_t i = 0; i < sizeof raw; i++) {
        digest.hex[2 * i] = "0123456789abcdef"[raw[i] >> 4];
        digest.hex[2 * i + 1] = "0123456789abcdef"[raw[i] & 15];
    }
    return digest;
}

void digester_free(struct digester *digester)
{
    if (digester)
        EVP_MD_CTX_free(digester->context);
    free(digester);
}

struct digest digest_of(const void *bytes, size_t size)
{
    struct digester *digester = digester_new();
    digester_add(digester, bytes, size);
    struct digest digest = digester_result(digester);
    digester_free(digester);
    return digest;
}

bool digest_equal(const struct digest *a, const struct digest *b)
{
    return strcmp(a->hex, b->hex) == 0;
}
