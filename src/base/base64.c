#include "eoio/base/base64.h"

#include "eoio/base/memory.h"

#include <limits.h>
#include <openssl/evp.h>

char *base64_encode(const void *bytes, size_t size)
{
    char *text = memory_new(size / 3 + 2, 4);
    EVP_EncodeBlock((unsigned char *)text, bytes, (int)size);
    return text;
}

bool base64_decode(const char *text, size_t size, struct buffer *into)
{
    if (size > INT_MAX)
        return false;
    size_t start = into->size;
    unsigned char *out = (unsigned char *)buffer_extend(into, size + 3);
    EVP_ENCODE_CTX *decoder = memory_must(EVP_ENCODE_CTX_new());
    EVP_DecodeInit(decoder);
    int most = 0;
    int rest = 0;
    bool ok = EVP_DecodeUpdate(decoder, out, &most, (const unsigned char *)text, (int)size) >= 0 &&
              EVP_DecodeFinal(decoder, out + most, &rest) >= 0;
    EVP_ENCODE_CTX_free(decoder);
    buffer_cut(into, start + (ok ? (size_t)(most + rest) : 0));
    return ok;
}
