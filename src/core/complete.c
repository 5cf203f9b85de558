#include "eoio/core/complete.h"

#include "eoio/base/buffer.h"
#include "eoio/base/memory.h"
#include "eoio/base/text.h"
#include "eoio/core/deflated.h"
#include "eoio/core/regex.h"

#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
    HEAD = 1024,      /* A file declares its format within this many bytes. */
    TAIL = 66 * 1024, /* Holds a zip's last record with the longest comment. */
    ROOT_LIMIT = 256,
    TRAILER_STEPS = 10000000,
    EXPANSION_LIMIT = 200, /* Past a gibibyte, gzip is followed only up to this ratio. */
};

struct trailer {
    pcre2_code *code;
};

enum xml_state {
    XML_TEXT,
    XML_NAME,
    XML_ROOT_TAG,
    XML_DECLARATION,
    XML_SKIPPING,
};

/* Only elements of the root's name are counted, so that a fault inside the file does not matter. */
struct xml {
    enum xml_state state;
    char name[ROOT_LIMIT]; /* What follows the last "<". */
    size_t size;
    char root[ROOT_LIMIT];
    int64_t depth;
    bool closed;
    char quote;
    const char *until; /* Ends a comment, CDATA section or instruction. */
    uint32_t recent;   /* The last four characters. */
};

struct json {
    int64_t depth;
    bool in_string;
    bool escaped;
    bool after_string;
    bool faulty;      /* It is not known where its strings end, ... */
    int64_t brackets; /* ... so this counts those inside them too. */
};

struct gzip {
    struct deflated *member;
    enum deflated_state state;
    uint64_t size; /* Of the member so far, ... */
    uint64_t expanded;
    bool past; /* What follows is padding, or more than is worth expanding. */
};

/* RFC 9580, section 4.2. */
struct packets {
    unsigned char header[6];
    size_t size;
    uint64_t left;
    bool partial; /* Another length follows this part of the body. */
    unsigned tag;
    bool signed_ahead; /* A one-pass signature awaits its signature. */
    bool unknowable;
};

struct format {
    void (*scan)(struct complete *check, const unsigned char *at, const unsigned char *end);
    bool (*is_whole)(const struct complete *check);
    const char *lack;
};

struct complete {
    const struct complete_rule *rule;
    const char *name;
    uint64_t size;
    struct buffer head; /* Until `decided`. */
    bool decided;
    const struct format *format; /* NULL if it declares none. */
    size_t width;                /* Of a code unit: UTF-16 is narrowed to bytes. */
    bool big_endian;
    int pending; /* The first half of a code unit, or -1. */
    struct buffer tail;
    char separator; /* Of EDI elements. */
    struct xml xml;
    struct json json;
    struct gzip gzip;
    struct packets packets;
};

struct trailer *complete_trailer_new(const char *regex, struct error *err)
{
    pcre2_code *code = regex_compile(regex, REGEX_COUNTED, PCRE2_NEWLINE_LF, err);
    if (!code)
        return NULL;
    struct trailer *trailer = memory_new(1, sizeof *trailer);
    trailer->code = code;
    return trailer;
}

void complete_trailer_free(struct trailer *trailer)
{
    if (trailer)
        pcre2_code_free(trailer->code);
    free(trailer);
}

static void xml_skip_until(struct xml *xml, const char *until)
{
    xml->state = XML_SKIPPING;
    xml->until = until;
    xml->recent = 0;
}

static void xml_end_name(struct xml *xml)
{
    const char *name = xml->name;
    xml->state = XML_TEXT;
    if (name[0] == '?') {
        xml_skip_until(xml, "?>");
        /* Documents may follow each other in one file. */
        if (xml->closed && strcmp(name, "?xml") == 0) {
            xml->closed = false;
            xml->root[0] = '\0';
        }
    } else if (name[0] == '!') {
        xml->state = XML_DECLARATION;
    } else if (name[0] == '/') {
        if (xml->depth && strcmp(name + 1, xml->root) == 0)
            xml->state = XML_ROOT_TAG;
    } else if (name[0] && (!xml->root[0] || strcmp(name, xml->root) == 0)) {
        memcpy(xml->root, name, xml->size + 1);
        xml->state = XML_ROOT_TAG;
    }
}

static void xml_take_name(struct xml *xml, char c)
{
    if (xml->size < ROOT_LIMIT - 2)
        xml->name[xml->size++] = c;
    xml->name[xml->size] = '\0';
    if (xml->name[0] != '!')
        return;
    if (strcmp(xml->name, "!--") == 0)
        xml_skip_until(xml, "-->");
    else if (strcmp(xml->name, "![CDATA[") == 0)
        xml_skip_until(xml, "]]>");
}

static void xml_take_markup(struct xml *xml, char c)
{
    bool ends = !xml->quote && (c == '>' || (c == '[' && xml->state == XML_DECLARATION));
    if (c == xml->quote)
        xml->quote = 0;
    else if (!xml->quote && (c == '"' || c == '\''))
        xml->quote = c;
    if (ends && xml->state == XML_ROOT_TAG) {
        xml->depth += xml->name[0] == '/' ? -1 : (xml->recent >> 8 & 0xff) != '/';
        xml->closed = xml->depth == 0;
    }
    if (ends)
        xml->state = XML_TEXT;
}

static bool xml_has_skipped(const struct xml *xml)
{
    uint32_t recent = xml->recent;
    for (size_t i = strlen(xml->until); i-- > 0; recent >>= 8)
        if ((char)(recent & 0xff) != xml->until[i])
            return false;
    return true;
}

static void scan_xml(struct complete *check, const unsigned char *at, const unsigned char *end)
{
    struct xml *xml = &check->xml;
    for (; at < end; at++) {
        if (xml->state == XML_TEXT) {
            if (!(at = memchr(at, '<', (size_t)(end - at))))
                return;
            xml->state = XML_NAME;
            xml->size = 0;
            xml->name[0] = '\0';
            continue;
        }
        char c = (char)*at;
        if (xml->state == XML_NAME && *at > ' ' && c != '>' && (c != '/' || !xml->size)) {
            xml_take_name(xml, c);
            continue;
        }
        if (xml->state == XML_NAME) {
            bool bare = xml->size > 1 && xml->name[0] == '?' && xml->name[xml->size - 1] == '?';
            xml_end_name(xml);
            xml->recent = bare ? '?' : 0;
        }
        xml->recent = xml->recent << 8 | *at;
        if (xml->state == XML_SKIPPING && c == '>' && xml_has_skipped(xml))
            xml->state = XML_TEXT;
        else if (xml->state == XML_ROOT_TAG || xml->state == XML_DECLARATION)
            xml_take_markup(xml, c);
    }
}

static bool xml_is_whole(const struct complete *check)
{
    return check->xml.closed && check->xml.state == XML_TEXT;
}

static void scan_json(struct complete *check, const unsigned char *at, const unsigned char *end)
{
    struct json json = check->json;
    for (; at < end; at++) {
        json.brackets += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
        if (json.after_string && *at > ' ') {
            json.faulty |= *at != ',' && *at != ':' && *at != '}' && *at != ']';
            json.after_string = false;
        }
        if (json.in_string) {
            json.in_string = json.escaped || (*at != '"' && *at != '\n');
            json.after_string = !json.in_string;
            json.escaped = !json.escaped && *at == '\\';
        } else if (*at == '{' || *at == '[') {
            json.depth++;
        } else if (json.depth) {
            json.depth -= *at == '}' || *at == ']';
            json.in_string = *at == '"';
        }
    }
    check->json = json;
}

static bool json_is_whole(const struct complete *check)
{
    return check->json.depth == 0 || (check->json.faulty && check->json.brackets == 0);
}

static void scan_gzip(struct complete *check, const unsigned char *at, const unsigned char *end)
{
    struct gzip *gzip = &check->gzip;
    unsigned char scrap[64 * 1024];
    for (bool full = false; (at < end || full) && !gzip->past && gzip->state != DEFLATED_DAMAGED;) {
        if (!gzip->member || gzip->state == DEFLATED_ENDED) {
            free(gzip->member);
            *gzip = (struct gzip){deflated_new(DEFLATED_GZIP), .past = *at != 0x1f};
        }
        size_t left = (size_t)(end - at);
        size_t got = 0;
        gzip->state = deflated_expand(gzip->member, at, &left, scrap, sizeof scrap, &got);
        gzip->size += (size_t)(end - at) - left;
        gzip->expanded += got;
        at = end - left;
        full = gzip->state == DEFLATED_GOES_ON && got == sizeof scrap;
        gzip->past |= gzip->expanded >> 30 && gzip->expanded / EXPANSION_LIMIT > gzip->size;
    }
}

static bool gzip_is_whole(const struct complete *check)
{
    return check->gzip.past || check->gzip.state == DEFLATED_ENDED;
}

static uint64_t number_at(const unsigned char *at, size_t size, bool big_endian)
{
    uint64_t number = 0;
    for (size_t i = 0; i < size; i++)
        number = number << 8 | at[big_endian ? i : size - 1 - i];
    return number;
}

/* Returns whether all of the length has come. */
static bool take_new_length(struct packets *packets, const unsigned char *at, size_t size)
{
    size_t needed = at[0] == 255 ? 5 : at[0] >= 192 && at[0] < 224 ? 2 : 1;
    if (size < needed)
        return false;
    packets->partial = at[0] >= 224 && at[0] < 255;
    if (packets->partial)
        packets->left = UINT64_C(1) << (at[0] & 31);
    else if (needed == 2)
        packets->left = number_at(at, 2, true) - (192 << 8) + 192;
    else
        packets->left = needed == 5 ? number_at(at + 1, 4, true) : at[0];
    return true;
}

static bool take_header(struct packets *packets)
{
    enum {
        SIGNATURE = 2,
        ONE_PASS = 4,
        LAST_TAG = 21,
    };
    const unsigned char *header = packets->header;
    if (packets->partial)
        return take_new_length(packets, header, packets->size);
    bool modern = header[0] & 0x40;
    packets->tag = modern ? header[0] & 0x3fU : header[0] >> 2 & 0xfU;
    packets->unknowable = !(header[0] & 0x80) || !packets->tag || packets->tag > LAST_TAG ||
                          (!modern && (header[0] & 3) == 3);
    if (packets->tag == ONE_PASS || packets->tag == SIGNATURE)
        packets->signed_ahead = packets->tag == ONE_PASS;
    if (modern)
        return packets->size > 1 && take_new_length(packets, header + 1, packets->size - 1);
    if (packets->size <= 1U << (header[0] & 3))
        return false;
    packets->left = number_at(header + 1, packets->size - 1, true);
    return true;
}

static void scan_packets(struct complete *check, const unsigned char *at, const unsigned char *end)
{
    struct packets *packets = &check->packets;
    while (at < end && !packets->unknowable) {
        uint64_t rest = (uint64_t)(end - at);
        uint64_t body = packets->left < rest ? packets->left : rest;
        packets->left -= body;
        at += body;
        if (at == end)
            return;
        packets->header[packets->size++] = *at++;
        if (take_header(packets))
            packets->size = 0;
    }
}

static bool packets_are_whole(const struct complete *check)
{
    const struct packets *packets = &check->packets;
    bool session_key = packets->tag == 1 || packets->tag == 3;
    return packets->unknowable || (!packets->left && !packets->size && !packets->partial &&
                                   !session_key && !packets->signed_ahead);
}

static void keep_tail(struct complete *check, const unsigned char *at, const unsigned char *end)
{
    struct buffer *tail = &check->tail;
    if (end - at > TAIL)
        at = end - TAIL;
    if (tail->size > (size_t)2 * TAIL) {
        memmove(tail->data, tail->data + tail->size - TAIL, TAIL);
        buffer_cut(tail, TAIL);
    }
    buffer_add(tail, at, (size_t)(end - at));
}

/* Interchanges are often wrapped at a fixed width, wherever that falls. */
static void keep_unwrapped(struct complete *check, const unsigned char *at,
                           const unsigned char *end)
{
    if (end - at > TAIL)
        at = end - TAIL;
    for (const unsigned char *start = at;; at++) {
        if (at < end && *at != '\r' && *at != '\n')
            continue;
        keep_tail(check, start, at);
        if (at == end)
            return;
        start = at + 1;
    }
}

/* Where `word` last stands in the tail before `limit`, or NULL. */
static const char *find_last(const struct buffer *tail, const char *limit, const char *word)
{
    size_t size = strlen(word);
    for (size_t end = (size_t)(limit - tail->data); end >= size; end--)
        if (memcmp(tail->data + end - size, word, size) == 0)
            return tail->data + end - size;
    return NULL;
}

static const char *tail_end(const struct complete *check)
{
    return check->tail.data + check->tail.size;
}

/* The last record points at the directory just before it, unlike that of an archive inside. */
static bool zip_is_whole(const struct complete *check)
{
    enum {
        RECORD = 22,
        LOCATOR = 20,
    };
    const char *end = tail_end(check);
    for (const char *at = end; (at = find_last(&check->tail, at, "PK\5\6"));) {
        const unsigned char *record = (const unsigned char *)at;
        uint64_t rest = (uint64_t)(end - at);
        if (rest < RECORD || rest - RECORD < number_at(record + 20, 2, false))
            continue;
        if (number_at(record + 12, 4, false) + number_at(record + 16, 4, false) ==
                check->size - rest ||
            (at - check->tail.data >= LOCATOR && memcmp(at - LOCATOR, "PK\6\7", 4) == 0))
            return true;
    }
    return false;
}

static bool armour_is_whole(const struct complete *check)
{
    const char *last = find_last(&check->tail, tail_end(check), "-----END PGP ");
    return last && memmem(last + 5, (size_t)(tail_end(check) - last - 5), "-----", 5) &&
           !memmem(last, (size_t)(tail_end(check) - last), "-----BEGIN", 10);
}

/* The closing segment has a count and a reference, and no interchange opens after it. */
static bool interchange_is_whole(const struct complete *check, const char *opening,
                                 const char *closing)
{
    char word[] = {closing[0], closing[1], closing[2], check->separator, '\0'};
    const char *end = tail_end(check);
    for (const char *at = end; (at = find_last(&check->tail, at, word));) {
        const char *count = at + strlen(word);
        const char *after = count + strspn(count, "0123456789 ");
        if (after == count || after + 1 >= end || *after != check->separator)
            continue;
        memcpy(word, opening, 3);
        return !memmem(after, (size_t)(end - after), word, strlen(word));
    }
    return false;
}

static bool edifact_is_whole(const struct complete *check)
{
    return interchange_is_whole(check, "UNB", "UNZ");
}

static bool x12_is_whole(const struct complete *check)
{
    return interchange_is_whole(check, "ISA", "IEA");
}

/* Blank lines, and the NULs and Ctrl-Z with which some systems fill a block, are no line. */
static const char *lack_of_trailer(const struct complete *check)
{
    const char *end = tail_end(check);
    const char *start = end;
    for (bool blank = true; start > check->tail.data; start--) {
        bool breaks = start[-1] == '\n' || start[-1] == '\r';
        if (breaks && !blank)
            break;
        if (blank && (breaks || !start[-1] || start[-1] == '\x1a'))
            end = start - 1;
        else
            blank = blank && isspace((unsigned char)start[-1]);
    }
    int found =
        regex_match(check->rule->trailer->code, start, (size_t)(end - start), TRAILER_STEPS, NULL);
    if (found == PCRE2_ERROR_MATCHLIMIT)
        return "its last line takes too many steps to match against the job's trailer";
    return found < 0 ? "its last line is not the job's trailer" : NULL;
}

static const struct format xml_format = {scan_xml, xml_is_whole,
                                         "its XML breaks off before the root element is closed"};
static const struct format json_format = {scan_json, json_is_whole,
                                          "its JSON breaks off before the last bracket"};
static const struct format gzip_format = {scan_gzip, gzip_is_whole,
                                          "its gzip stream breaks off before the checksum"};
static const struct format zip_format = {keep_tail, zip_is_whole,
                                         "the directory at the end of the zip is missing"};
static const struct format packet_format = {scan_packets, packets_are_whole,
                                            "its OpenPGP message breaks off"};
static const struct format armour_format = {keep_tail, armour_is_whole,
                                            "its -----END PGP line is missing"};
static const struct format edifact_format = {keep_unwrapped, edifact_is_whole,
                                             "its EDIFACT interchange has no UNZ segment"};
static const struct format x12_format = {keep_unwrapped, x12_is_whole,
                                         "its X12 interchange has no IEA segment"};
static const struct format trailer_format = {.scan = keep_tail};

/* Where a number that states its bits ends, or `size` + 1 if that is not to be seen. */
static size_t past_integer(const unsigned char *body, size_t at, size_t size)
{
    return at + 2 <= size ? at + 2 + (size_t)(number_at(body + at, 2, true) + 7) / 8 : size + 1;
}

/* A session key for a public key: version 3, a key id, an algorithm, and fields that fill the
 * packet, as far as they have come. */
static bool starts_encrypted(const unsigned char *head, size_t size)
{
    enum {
        FIELDS = 10,
        ELGAMAL = 16,
        ECDH = 18,
        X25519 = 25,
        X25519_SIZE = 32,
    };
    if (size < 13 || (head[0] != 0x84 && head[0] != 0x85 && head[0] != 0xc1))
        return false;
    struct packets packet = {.header = {head[0]}, .size = 1};
    do
        packet.header[packet.size] = head[packet.size];
    while (++packet.size < 4 && !take_header(&packet));
    const unsigned char *body = head + packet.size;
    size -= packet.size;
    if (packet.size > 3 || packet.partial || packet.left > HEAD + HEAD / 4 || body[0] != 3 ||
        !body[9] || !strchr("\1\2\20\22\31", body[9]))
        return false;
    size_t end = body[9] == X25519 ? FIELDS + X25519_SIZE : past_integer(body, FIELDS, size);
    if (body[9] == ELGAMAL && end < packet.left)
        end = past_integer(body, end, size);
    else if (body[9] >= ECDH && end < packet.left)
        end = end < size ? end + 1 + body[end] : size + 1;
    return end == packet.left || (end == size + 1 && size < packet.left);
}

/* Its flags, its mark of the compression level and its operating system are ones that exist. */
static bool starts_gzip(const unsigned char *head, size_t size)
{
    return text_starts((const char *)head, "\x1f\x8b\x08") && head[3] < 0x20 &&
           (size < 10 || (!(head[8] & ~6) && (head[9] < 20 || head[9] == 255)));
}

/* So is its method of compression. */
static bool starts_zip(const unsigned char *head, size_t size)
{
    return text_starts((const char *)head, "PK\3\4") &&
           (size < 10 || number_at(head + 8, 2, false) < 100);
}

static const struct format *binary_format(const struct complete *check)
{
    const unsigned char *head = (const unsigned char *)check->head.data;
    if (starts_gzip(head, check->head.size))
        return &gzip_format;
    if (starts_zip(head, check->head.size))
        return &zip_format;
    bool named = text_ends(check->name, ".pgp") || text_ends(check->name, ".gpg");
    bool marked = text_starts(check->head.data, "\xef\xbb\xbf");
    return (named && head[0] & 0x80 && !marked) || starts_encrypted(head, check->head.size)
               ? &packet_format
               : NULL;
}

static const char *past_blanks(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

/* About every ninth byte of compressed or encrypted data is a control character. A text may have a
 * stray one, and padding after its end. */
static bool reads_as_text(const char *text, const char *end)
{
    enum {
        CHARACTERS_A_FAULT = 64
    };
    while (end > text && (!end[-1] || end[-1] == '\x1a'))
        end--;
    ptrdiff_t faults = 0;
    for (const char *at = text; at < end; at++)
        faults += (unsigned char)*at < ' ' && !isspace((unsigned char)*at);
    return faults <= (end - text) / CHARACTERS_A_FAULT;
}

/* A string and a colon, as far as they have come. */
static bool starts_member(const char *text)
{
    if (*text++ != '"')
        return false;
    while (*text && *text != '"')
        text += text[0] == '\\' && text[1] ? 2 : 1;
    text = past_blanks(text + (*text == '"'));
    return !*text || *text == ':';
}

static bool declares_json(const char *name, const char *text)
{
    if (*text != '{' && *text != '[')
        return false;
    const char *object = *text == '[' ? past_blanks(text + 1) : text;
    return text_ends(name, ".json") || text_ends(name, ".jsonl") || text_ends(name, ".ndjson") ||
           (*object == '{' && starts_member(past_blanks(object + 1)));
}

/* An ISA segment has fixed widths. */
static bool declares_x12(const char *text)
{
    return text_starts(text, "ISA") && strlen(text) > 17 && !isalnum((unsigned char)text[3]) &&
           text[3] != ' ' && strspn(text + 4, "0123456789") >= 2 && text[6] == text[3];
}

static const struct format *text_format_of(struct complete *check, const char *text,
                                           const char *end)
{
    text = past_blanks(text);
    if (text_starts(text, "<?xml") ||
        (*text == '<' && (text_ends(check->name, ".xml") || strstr(text, " xmlns")) &&
         reads_as_text(text, end)))
        return &xml_format;
    if (declares_json(check->name, text) && reads_as_text(text, end))
        return &json_format;
    if (text_starts(text, "-----BEGIN PGP "))
        return &armour_format;
    bool advised = text_starts(text, "UNA") && strlen(text) > 9 &&
                   text_starts(past_blanks(text + 9), "UNB") && ispunct((unsigned char)text[4]);
    if (advised || text_starts(text, "UNB+UNO") || declares_x12(text))
        check->separator = text[advised ? 4 : 3];
    if (!check->separator)
        return NULL;
    return *text == 'I' ? &x12_format : &edifact_format;
}

/* All that matters here is ASCII, so other characters become one byte that is not. */
static void narrow(struct complete *check, const unsigned char *at, const unsigned char *end,
                   struct buffer *into)
{
    buffer_text(into, "");
    for (; at < end; at++) {
        if (check->pending < 0) {
            check->pending = *at;
            continue;
        }
        int unit = check->big_endian ? check->pending << 8 | *at : *at << 8 | check->pending;
        *buffer_extend(into, 1) = (char)(unit < 0x80 ? unit : 0x80);
        check->pending = -1;
    }
}

/* Returns the size of the byte-order mark. */
static size_t learn_encoding(struct complete *check)
{
    const char *head = check->head.data;
    bool marked = text_starts(head, "\xff\xfe") || text_starts(head, "\xfe\xff");
    bool bare = check->head.size >= 4 && (!memcmp(head, "<\0?\0", 4) || !memcmp(head, "\0<\0?", 4));
    check->width = marked || bare ? 2 : 1;
    check->big_endian = head[0] == '\xfe' || !head[0];
    return marked ? 2 : text_starts(head, "\xef\xbb\xbf") ? 3 : 0;
}

static void decide(struct complete *check)
{
    const unsigned char *at = (const unsigned char *)check->head.data;
    const unsigned char *end = at + check->head.size;
    struct buffer text = {0};
    check->decided = true;
    check->format = check->rule->trailer ? NULL : binary_format(check);
    if (!check->format) {
        at += learn_encoding(check);
        if (check->width == 2) {
            narrow(check, at, end, &text);
            at = (const unsigned char *)text.data;
            end = at + text.size;
        }
        check->format = check->rule->trailer
                            ? &trailer_format
                            : text_format_of(check, (const char *)at, (const char *)end);
    }
    if (check->format)
        check->format->scan(check, at, end);
    buffer_free(&text);
    buffer_free(&check->head);
}

struct complete *complete_begin(const struct complete_rule *rule, const char *name)
{
    struct complete *check = memory_new(1, sizeof *check);
    check->rule = rule;
    check->name = name;
    check->decided = rule->any;
    check->pending = -1;
    return check;
}

void complete_add(struct complete *check, const void *bytes, size_t size)
{
    const unsigned char *at = bytes;
    const unsigned char *end = at + size;
    check->size += size;
    if (!check->decided) {
        size_t taken = size < HEAD - check->head.size ? size : HEAD - check->head.size;
        buffer_add(&check->head, at, taken);
        at += taken;
        if (check->head.size == HEAD)
            decide(check);
    }
    if (!check->format || at == end)
        return;
    struct buffer text = {0};
    if (check->width == 2) {
        narrow(check, at, end, &text);
        at = (const unsigned char *)text.data;
        end = at + text.size;
    }
    check->format->scan(check, at, end);
    buffer_free(&text);
}

const char *complete_end(struct complete *check)
{
    const struct complete_rule *rule = check->rule;
    const char *lack = NULL;
    if (!check->decided && check->size)
        decide(check);
    if (!check->size && !rule->any && (rule->not_empty || rule->trailer))
        lack = "it is empty";
    else if (check->format && rule->trailer)
        lack = lack_of_trailer(check);
    else if (check->format && !check->format->is_whole(check))
        lack = check->format->lack;
    free(check->gzip.member);
    buffer_free(&check->head);
    buffer_free(&check->tail);
    free(check);
    return lack;
}
