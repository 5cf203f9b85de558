/* ISA-L's reader beside zlib's writer. */

#include "eoio/base/buffer.h"
#include "eoio/base/memory.h"
#include "eoio/core/deflated.h"
#include "support/testing.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum {
    ROUNDS = 300
};

static struct buffer some_text(uint64_t *seed)
{
    struct buffer text = {0};
    bool noisy = !random_below(seed, 4);
    for (size_t size = random_below(seed, random_below(seed, 8) ? 300 : 150000); text.size < size;)
        if (noisy)
            buffer_add(&text, &(char){(char)random_below(seed, 256)}, 1);
        else
            buffer_format(&text, "pay %d;", (int)random_below(seed, 50));
    keep(text.data);
    return text;
}

/* With any level, window and strategy, and any of the fields that a gzip header may have. */
static struct buffer compress_somehow(struct buffer text, enum deflated_wrapper wrapper,
                                      uint64_t *seed)
{
    int window = 9 + (int)random_below(seed, 7);
    const int bits[] = {
        [DEFLATED_BARE] = -window, [DEFLATED_ZLIB] = window, [DEFLATED_GZIP] = window + 16};
    z_stream zlib = {.next_in = (Bytef *)text.data, .avail_in = (uInt)text.size};
    assert_int_equal(deflateInit2(&zlib, (int)random_below(seed, 10), Z_DEFLATED, bits[wrapper], 8,
                                  (int)random_below(seed, Z_FIXED + 1)),
                     Z_OK);
    uint64_t fields = random_below(seed, 16);
    gz_header header = {.extra = fields & 1 ? (Bytef *)"AB\2\0xy" : NULL,
                        .extra_len = 6,
                        .name = fields & 2 ? (Bytef *)"orders.csv" : NULL,
                        .comment = fields & 4 ? (Bytef *)"of Tuesday" : NULL,
                        .hcrc = (fields & 8) != 0};
    if (wrapper == DEFLATED_GZIP)
        deflateSetHeader(&zlib, &header);
    struct buffer packed = {0};
    zlib.avail_out = (uInt)(2 * text.size + 200);
    zlib.next_out = (Bytef *)buffer_extend(&packed, zlib.avail_out);
    assert_int_equal(deflate(&zlib, Z_FINISH), Z_STREAM_END);
    packed.size = zlib.total_out;
    deflateEnd(&zlib);
    keep(packed.data);
    return packed;
}

struct expansion {
    enum deflated_state state;
    struct buffer text;
    size_t used;
};

static struct expansion expand_in_pieces(struct buffer packed, enum deflated_wrapper wrapper,
                                         uint64_t *seed)
{
    struct deflated *stream = deflated_new(wrapper);
    struct expansion result = {0};
    size_t most = random_below(seed, 2) ? 7 : 70000;
    for (size_t got = 1; !result.state && (got || result.used < packed.size);) {
        size_t size = 1 + random_below(seed, result.used < 300 ? most : 70000);
        size_t left = size = size < packed.size - result.used ? size : packed.size - result.used;
        size_t room = 1 + random_below(seed, 70000);
        unsigned char *into = (unsigned char *)buffer_extend(&result.text, room);
        result.state = deflated_expand(stream, (unsigned char *)packed.data + result.used, &left,
                                       into, room, &got);
        buffer_cut(&result.text, result.text.size - room + got);
        result.used += size - left;
        got += size - left;
    }
    free(stream);
    keep(result.text.data);
    return result;
}

static void a_stream_in_any_pieces_gives_its_text_and_ends_where_it_does(void **state)
{
    (void)state;
    for (uint64_t round = 1, seed = 1; round <= ROUNDS; round++) {
        struct buffer text = some_text(&seed);
        struct buffer packed = compress_somehow(text, round % 3, &seed);
        struct expansion whole = expand_in_pieces(packed, round % 3, &seed);
        assert_int_equal(whole.state, DEFLATED_ENDED);
        assert_int_equal(whole.used, packed.size);
        assert_int_equal(whole.text.size, text.size);
        assert_memory_equal(whole.text.data, text.data, text.size);

        packed.size += 1 + random_below(&seed, 12);
        struct expansion longer = expand_in_pieces(packed, round % 3, &seed);
        if (round % 3 == DEFLATED_GZIP || longer.state != DEFLATED_FOLLOWED) {
            assert_int_equal(longer.state, DEFLATED_ENDED);
            assert_int_equal(longer.used, whole.used);
        }
    }
}

static void a_stream_that_is_cut_never_ends(void **state)
{
    (void)state;
    for (uint64_t round = 1, seed = 2; round <= ROUNDS; round++) {
        struct buffer packed = compress_somehow(some_text(&seed), round % 3, &seed);
        packed.size -= 1 + random_below(&seed, round % 2 || packed.size < 9 ? packed.size : 9);
        assert_int_not_equal(expand_in_pieces(packed, round % 3, &seed).state, DEFLATED_ENDED);
    }
}

static void a_flipped_bit_never_gives_other_text_under_a_checksum(void **state)
{
    (void)state;
    for (uint64_t round = 1, seed = 3; round <= ROUNDS; round++) {
        struct buffer text = some_text(&seed);
        struct buffer packed = compress_somehow(text, DEFLATED_GZIP, &seed);
        ((unsigned char *)packed.data)[random_below(&seed, packed.size)] ^=
            1U << random_below(&seed, 8);
        struct expansion result = expand_in_pieces(packed, DEFLATED_GZIP, &seed);
        if (result.state != DEFLATED_ENDED)
            continue;
        assert_int_equal(result.text.size, text.size);
        assert_memory_equal(result.text.data, text.data, text.size);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stream_in_any_pieces_gives_its_text_and_ends_where_it_does),
        cmocka_unit_test(a_stream_that_is_cut_never_ends),
        cmocka_unit_test(a_flipped_bit_never_gives_other_text_under_a_checksum),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
