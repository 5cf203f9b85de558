#include "eoio/audit/seal.h"

#include "eoio/audit/trail.h"
#include "eoio/base/base64.h"
#include "eoio/base/buffer.h"
#include "eoio/base/json.h"
#include "eoio/base/memory.h"
#include "eoio/base/text.h"

#include <errno.h>
#include <openssl/evp.h>
#include <openssl/pem.h>
#include <stdlib.h>
#include <string.h>

enum {
    SEAL_FORMAT = 1,
    SIGNATURE_SIZE = 64,
};

static EVP_PKEY *read_key(const char *path, bool is_private, struct error *err)
{
    FILE *file = fopen(path, "rbe");
    if (!file) {
        error_system(err, errno, "cannot read %s", path);
        return NULL;
    }
    EVP_PKEY *key = (is_private ? PEM_read_PrivateKey : PEM_read_PUBKEY)(file, NULL, NULL, NULL);
    fclose(file);
    if (key && EVP_PKEY_base_id(key) == EVP_PKEY_ED25519)
        return key;
    EVP_PKEY_free(key);
    error_set(err, ERROR_USAGE, "%s is no Ed25519 %s", path,
              is_private ? "private key in PEM; make one with: openssl genpkey -algorithm ed25519"
                         : "public key in PEM; get it with: openssl pkey -pubout -in PRIVATE_KEY");
    return NULL;
}

bool seal_check_key(const char *path, bool is_private, struct error *err)
{
    EVP_PKEY *key = path ? read_key(path, is_private, err) : NULL;
    bool ok = key || !path;
    EVP_PKEY_free(key);
    return ok;
}

/* Appends the line that signs all that `text` holds. */
static bool sign(struct buffer *text, const char *path, struct error *err)
{
    EVP_PKEY *key = read_key(path, true, err);
    if (!key)
        return false;
    unsigned char signature[SIGNATURE_SIZE] = {0};
    size_t size = sizeof signature;
    EVP_MD_CTX *signer = memory_must(EVP_MD_CTX_new());
    bool ok =
        EVP_DigestSignInit(signer, NULL, NULL, NULL, key) == 1 &&
        EVP_DigestSign(signer, signature, &size, (unsigned char *)text->data, text->size) == 1;
    EVP_MD_CTX_free(signer);
    EVP_PKEY_free(key);
    char *base64 = base64_encode(signature, size);
    buffer_format(text, "\n{\"signature\":\"%s\"}", base64);
    free(base64);
    return ok || error_set(err, ERROR_FAILED, "cannot sign with %s", path);
}

char *seal_text(const struct seal *seal, const char *job, int64_t now, const char *key,
                struct error *err)
{
    json_t *statement = memory_must(json_object());
    json_put_number(statement, "seal", SEAL_FORMAT);
    json_put_text(statement, "job", job);
    json_put_time(statement, "time", now);
    json_put_number(statement, "records", seal->records);
    json_put_text(statement, "head", seal->head.hex);
    if (seal->of_extract)
        json_put_flag(statement, "extract", true);
    json_put_text(statement, "start", seal->start.hex[0] ? seal->start.hex : NULL);
    json_put_text(statement, "next", seal->next.hex[0] ? seal->next.hex : NULL);
    char *line = json_line(statement);
    json_decref(statement);

    struct buffer text = {0};
    buffer_text(&text, line);
    free(line);
    if (key && !sign(&text, key, err)) {
        buffer_free(&text);
        return NULL;
    }
    buffer_text(&text, "\n");
    return buffer_take(&text);
}

static bool check_signature(const char *statement, size_t size, const char *base64,
                            const char *path, struct error *err)
{
    if (!base64)
        return error_set(err, ERROR_INVALID, "the seal is not signed");
    EVP_PKEY *key = read_key(path, false, err);
    if (!key)
        return false;
    struct buffer signature = {0};
    EVP_MD_CTX *checker = memory_must(EVP_MD_CTX_new());
    bool ok = base64_decode(base64, strlen(base64), &signature) &&
              EVP_DigestVerifyInit(checker, NULL, NULL, NULL, key) == 1 &&
              EVP_DigestVerify(checker, (const unsigned char *)signature.data, signature.size,
                               (const unsigned char *)statement, size) == 1;
    EVP_MD_CTX_free(checker);
    buffer_free(&signature);
    EVP_PKEY_free(key);
    return ok || error_set(err, ERROR_INVALID, "the seal was changed, or not signed by %s", path);
}

static bool take_digest(const json_t *statement, const char *key, struct digest *digest)
{
    const char *hex = json_get_text(statement, key);
    *digest = (struct digest){0};
    if (hex && strlen(hex) == sizeof digest->hex - 1)
        memcpy(digest->hex, hex, sizeof digest->hex);
    return digest->hex[0];
}

static bool take_statement(const json_t *statement, struct seal *seal, struct error *err)
{
    seal->records = json_get_number(statement, "records");
    seal->of_extract = json_get_flag(statement, "extract");
    take_digest(statement, "start", &seal->start);
    take_digest(statement, "next", &seal->next);
    return (json_get_number(statement, "seal") == SEAL_FORMAT && seal->records >= 1 &&
            take_digest(statement, "head", &seal->head)) ||
           error_set(err, ERROR_INVALID, "this is not a seal as `eoio audit seal` prints it");
}

bool seal_parse(const char *text, const char *public_key, struct seal *seal, struct error *err)
{
    static const char space[] = " \t\r\n";
    json_error_t read = {0};
    text += strspn(text, space);
    json_t *statement = json_loads(text, JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES, &read);
    bool ok = take_statement(statement, seal, err);
    json_decref(statement);
    if (!ok)
        return false;

    const char *rest = text + read.position;
    json_t *second = json_loads(rest, 0, NULL);
    const char *signature = json_get_text(second, "signature");
    seal->is_signed = signature != NULL;
    if (!signature && rest[strspn(rest, space)])
        ok = error_set(err, ERROR_INVALID,
                       "it holds more than one seal and its signature; keep one seal a file");
    else if (public_key)
        ok = check_signature(text, (size_t)read.position, signature, public_key, err);
    json_decref(second);
    return ok;
}

/* Keeps what follows the last line of a log. */
static bool keep_tail(void *tail, const char *line, size_t size)
{
    if (text_starts(line, "{\"n\":") || text_starts(line, "{\"checkpoint\":"))
        buffer_cut(tail, 0);
    else
        buffer_format(tail, "%.*s\n", (int)size, line);
    return ((struct buffer *)tail)->size < TRAIL_LINE_LIMIT;
}

bool seal_read(const char *path, const char *public_key, struct seal *seal, struct error *err)
{
    struct buffer tail = {0};
    buffer_text(&tail, "");
    bool ok = trail_read_file(path, keep_tail, &tail, err) &&
              (seal_parse(tail.data, public_key, seal, err) || error_wrap(err, "%s", path));
    buffer_free(&tail);
    return ok;
}
