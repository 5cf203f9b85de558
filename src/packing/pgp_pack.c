/* Writes what every OpenPGP tool of the last twenty years reads: AES-256 with an integrity check,
 * around a one-pass signature of SHA-256, around binary data that is not compressed. */

#include "eoio/packing/formats.h"

#include "eoio/base/memory.h"
#include "eoio/packing/key_choice.h"
#include "eoio/packing/session.h"

#include <openssl/sha.h>
#include <string.h>

enum {
    LONGEST_NAME = 255,
    SUBPACKET_TIME = 2,
    SUBPACKET_ID = 16,
    SUBPACKET_FINGERPRINT = 33,
    KEY_VERSION = 4,
    OF_BINARY_DATA = 0,
    RSA_ALGORITHM = 1,
    SHA256_ALGORITHM = 8,
};

struct literal {
    struct packet_writer packet;
    EVP_MD_CTX *hash; /* May be NULL. */
};

static uint32_t seconds_of(const struct step *step)
{
    return (uint32_t)(step->now / 1000);
}

static const char *inner_name(const struct step *step)
{
    return strlen(step->name) <= LONGEST_NAME ? step->name : "";
}

static bool write_data(void *context, const void *bytes, size_t size, struct error *err)
{
    struct literal *literal = context;
    if (literal->hash)
        EVP_DigestUpdate(literal->hash, bytes, size);
    return packet_write(&literal->packet, bytes, size, err);
}

static bool write_literal(const struct step *step, struct inlet *in, EVP_MD_CTX *hash,
                          const struct sink *out, struct error *err)
{
    struct literal literal = {{.tag = PACKET_LITERAL, .out = out}, hash};
    struct buffer *head = &literal.packet.part;
    buffer_text(head, "b");
    packet_add_number(head, (uint32_t)strlen(inner_name(step)), 1);
    buffer_text(head, inner_name(step));
    packet_add_number(head, seconds_of(step), 4);
    return packet_finish(&literal.packet, inlet_pour(in, &(struct sink){write_data, &literal}, err),
                         err);
}

static bool write_one_pass(const struct pgp_key *key, const struct sink *out, struct error *err)
{
    struct buffer body = {0};
    buffer_add(&body, (char[]){3, OF_BINARY_DATA, SHA256_ALGORITHM, RSA_ALGORITHM}, 4);
    packet_add_hex(&body, key->id);
    packet_add_number(&body, 1, 1); /* No other follows. */
    bool ok = packet_put(PACKET_ONE_PASS, &body, out, err);
    buffer_free(&body);
    return ok;
}

/* See RFC 4880, sections 5.2.3 and 5.2.4. A subpacket's length counts its type. */
static bool write_signature(const struct step *step, const struct pgp_key *key, EVP_MD_CTX *hash,
                            const struct sink *out, struct error *err)
{
    struct buffer body = {0};
    buffer_add(&body, (char[]){4, OF_BINARY_DATA, RSA_ALGORITHM, SHA256_ALGORITHM}, 4);
    packet_add_number(&body, (1 + 5) + (1 + 22), 2);
    buffer_add(&body, (char[]){5, SUBPACKET_TIME}, 2);
    packet_add_number(&body, seconds_of(step), 4);
    buffer_add(&body, (char[]){22, SUBPACKET_FINGERPRINT, KEY_VERSION}, 3);
    packet_add_hex(&body, key->fingerprint);

    unsigned char sum[SHA256_DIGEST_LENGTH] = {0};
    bool made =
        EVP_DigestUpdate(hash, body.data, body.size) &&
        EVP_DigestUpdate(hash, (unsigned char[]){4, 0xff, 0, 0, 0, (uint8_t)body.size}, 6) &&
        EVP_DigestFinal(hash, sum, NULL);

    packet_add_number(&body, 1 + 9, 2);
    buffer_add(&body, (char[]){9, SUBPACKET_ID}, 2);
    packet_add_hex(&body, key->id);
    buffer_add(&body, sum, 2);
    bool ok = cipher_is_offered(made && private_key_sign(key->unlocked, sum, &body), "RSA", err) &&
              packet_put(PACKET_SIGNATURE, &body, out, err);
    buffer_free(&body);
    return ok;
}

static bool sign_with_rsa(const struct step *step, const struct pgp_key *key, struct inlet *in,
                          const struct sink *out, struct error *err)
{
    EVP_MD_CTX *hash = memory_must(EVP_MD_CTX_new());
    bool ok = cipher_is_offered(EVP_DigestInit(hash, EVP_sha256()), "SHA-256", err) &&
              write_one_pass(key, out, err) && write_literal(step, in, hash, out, err) &&
              write_signature(step, key, hash, out, err);
    EVP_MD_CTX_free(hash);
    return ok;
}

static bool sign_with_librnp(const struct step *step, const struct pgp_key *key, struct inlet *in,
                             const struct sink *out, struct error *err)
{
    const struct librnp *rnp = step->ours->rnp;
    struct outlet outlet = {.sink = out};
    rnp_input_t input = librnp_input(rnp, in);
    rnp_output_t output = librnp_output(rnp, &outlet);
    rnp_op_sign_t op = NULL;
    rnp->op_sign_create(&op, step->ours->ffi, input, output);
    rnp->op_sign_set_hash(op, "SHA256");
    rnp->op_sign_set_compression(op, "Uncompressed", 0);
    rnp->op_sign_set_file_name(op, inner_name(step));
    rnp->op_sign_set_file_mtime(op, seconds_of(step));
    rnp_result_t result = rnp->op_sign_add_signature(op, key->handle, NULL);
    if (!result)
        result = rnp->op_sign_execute(op);
    rnp->op_sign_destroy(op);
    rnp->output_destroy(output);
    rnp->input_destroy(input);
    bool ok = (!outlet.failure.kind || error_copy(err, &outlet.failure)) &&
              (!in->failure.kind || error_copy(err, &in->failure)) &&
              (!result || error_set(err, ERROR_USAGE, "cannot sign with key %s in %s: %s", key->id,
                                    step->ours->path, rnp->result_to_string(result)));
    error_clear(&outlet.failure);
    return ok;
}

static bool sign(const struct step *step, struct inlet *in, const struct sink *out,
                 struct error *err)
{
    if (!step->ours)
        return write_literal(step, in, NULL, out, err);
    struct pgp_key *key = key_demand(step->ours, KEY_SIGNS, step->now, err);
    return key && keyring_unlock(step->ours, key, err) &&
           (private_key_is_rsa(key->unlocked) ? sign_with_rsa : sign_with_librnp)(step, key, in,
                                                                                  out, err);
}

static bool pass_on(const struct step *step, struct inlet *in, const struct sink *out,
                    struct error *err)
{
    (void)step;
    return inlet_pour(in, out, err);
}

/* What `inner` writes. */
static bool encrypt(const struct step *step, step_work *inner, struct inlet *in,
                    const struct sink *out, struct error *err)
{
    if (!step->theirs)
        return inner(step, in, out, err);
    struct session_key key;
    struct encrypter encrypter;
    if (!session_write(step->theirs, step->now, &key, out, err))
        return false;
    bool ok = encrypter_open(&encrypter, &key, out, err) &&
              inner(step, in, &(struct sink){encrypter_write, &encrypter}, err);
    explicit_bzero(&key, sizeof key);
    return encrypter_finish(&encrypter, ok, err);
}

struct armoring {
    const struct librnp *rnp;
    rnp_output_t output;
    struct outlet outlet;
};

static bool is_written(struct armoring *armoring, rnp_result_t result, struct error *err)
{
    if (armoring->outlet.failure.kind)
        return error_copy(err, &armoring->outlet.failure);
    return !result || error_set(err, ERROR_FAILED, "cannot write PGP armour: %s",
                                armoring->rnp->result_to_string(result));
}

static bool write_armored(void *context, const void *bytes, size_t size, struct error *err)
{
    struct armoring *armoring = context;
    return is_written(armoring, armoring->rnp->output_write(armoring->output, bytes, size, NULL),
                      err);
}

static bool wrap(const struct step *step, step_work *inner, struct inlet *in,
                 const struct sink *out, struct error *err)
{
    if (!step->armor)
        return encrypt(step, inner, in, out, err);
    const struct librnp *rnp = (step->ours ? step->ours : step->theirs)->rnp;
    struct armoring armoring = {rnp, .outlet = {.sink = out}};
    rnp_output_t plain = librnp_output(rnp, &armoring.outlet);
    bool ok =
        is_written(&armoring, rnp->output_to_armor(plain, &armoring.output, "message"), err) &&
        encrypt(step, inner, in, &(struct sink){write_armored, &armoring}, err) &&
        is_written(&armoring, rnp->output_finish(armoring.output), err) &&
        is_written(&armoring, rnp->output_finish(plain), err);
    rnp->output_destroy(armoring.output);
    rnp->output_destroy(plain);
    error_clear(&armoring.outlet.failure);
    return ok;
}

bool pgp_pack(const struct step *step, struct inlet *in, const struct sink *out, struct error *err)
{
    return step->halved ? sign(step, in, out, err) : wrap(step, sign, in, out, err);
}

bool pgp_encrypt(const struct step *step, struct inlet *in, const struct sink *out,
                 struct error *err)
{
    return wrap(step, pass_on, in, out, err);
}
