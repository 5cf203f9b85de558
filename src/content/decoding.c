#include "eoio/content/decoding.h"

#include "eoio/base/memory.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

enum {
    ROOM = 64 * 1024,
};

static const struct {
    const char *bytes;
    size_t size;
    const char *encoding;
} marks[] = {
    {"\xef\xbb\xbf", 3, "UTF-8"}, {"\xff\xfe\0\0", 4, "UTF-32LE"}, {"\0\0\xfe\xff", 4, "UTF-32BE"},
    {"\xff\xfe", 2, "UTF-16LE"},  {"\xfe\xff", 2, "UTF-16BE"},
};

struct decoding {
    const char *encoding;
    const struct sink *sink;
    iconv_t converter; /* NULL until the first bytes have come. */
    bool is_utf8;
    struct buffer rest; /* Not yet converted. */
    char *text;
    bool garbled;
};

static iconv_t open_converter(const char *encoding, struct error *err)
{
    /* What follows a "//" would have bytes dropped or replaced. */
    iconv_t converter = strchr(encoding, '/') ? NULL : iconv_open("UTF-8", encoding);
    if (converter && (intptr_t)converter != -1)
        return converter;
    error_set(err, ERROR_USAGE,
              "\"%s\" is unknown; iconv -l lists the encodings, such as windows-1252", encoding);
    return NULL;
}

bool decoding_is_known(const char *encoding, struct error *err)
{
    iconv_t converter = open_converter(encoding, err);
    if (converter)
        iconv_close(converter);
    return converter != NULL;
}

/* Returns the size of the byte-order mark. */
static size_t begin(struct decoding *decoding, const char *bytes, size_t size, struct error *err)
{
    const char *encoding = decoding->encoding ? decoding->encoding : "UTF-8";
    size_t mark = 0;
    for (size_t i = 0; !mark && i < COUNT_OF(marks); i++)
        if (size >= marks[i].size && memcmp(bytes, marks[i].bytes, marks[i].size) == 0) {
            encoding = marks[i].encoding;
            mark = marks[i].size;
        }
    decoding->converter = open_converter(encoding, err);
    decoding->is_utf8 = strcmp(encoding, "UTF-8") == 0;
    return mark;
}

static bool pass_on(struct decoding *decoding, const char *text, size_t size, struct error *err)
{
    size_t sound = strnlen(text, size);
    if (!decoding->sink->write(decoding->sink->context, text, sound, err))
        return false;
    decoding->garbled = sound < size;
    return !decoding->garbled;
}

static bool is_ascii(const char *bytes, size_t size)
{
    unsigned char all = 0;
    for (size_t i = 0; i < size; i++)
        all |= (unsigned char)bytes[i];
    return all < 0x80;
}

static bool convert(struct decoding *decoding, struct error *err)
{
    char *in = decoding->rest.data;
    size_t left = decoding->rest.size;
    for (int cause = E2BIG; cause == E2BIG;) {
        char *out = decoding->text;
        size_t room = ROOM;
        cause = iconv(decoding->converter, &in, &left, &out, &room) == (size_t)-1 ? errno : 0;
        if (!pass_on(decoding, decoding->text, ROOM - room, err))
            return false;
        decoding->garbled = cause == EILSEQ;
    }
    memmove(decoding->rest.data, in, left);
    buffer_cut(&decoding->rest, left);
    return !decoding->garbled;
}

static bool take(void *context, const void *piece, size_t size, struct error *err)
{
    struct decoding *decoding = context;
    size_t mark = decoding->converter ? 0 : begin(decoding, piece, size, err);
    const char *bytes = (const char *)piece + mark;
    if (!decoding->converter)
        return false;
    if (decoding->is_utf8 && !decoding->rest.size && is_ascii(bytes, size - mark))
        return pass_on(decoding, bytes, size - mark, err);
    buffer_add(&decoding->rest, bytes, size - mark);
    if (!decoding->text)
        decoding->text = memory_new(ROOM, 1);
    return convert(decoding, err);
}

bool decoding_pour(const struct source *source, const char *encoding, const struct sink *sink,
                   bool *garbled, struct error *err)
{
    struct decoding decoding = {.encoding = encoding, .sink = sink};
    bool ok = source_pour(source, &(struct sink){take, &decoding}, err);
    *garbled = decoding.garbled || (ok && decoding.rest.size);
    /* Some converters hold a letter back, in case an accent follows. */
    if (ok && decoding.text) {
        char *out = decoding.text;
        size_t room = ROOM;
        iconv(decoding.converter, NULL, NULL, &out, &room);
        ok = pass_on(&decoding, decoding.text, ROOM - room, err);
    }
    if (decoding.converter)
        iconv_close(decoding.converter);
    buffer_free(&decoding.rest);
    free(decoding.text);
    return ok || *garbled;
}
