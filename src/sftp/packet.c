#include "eoio/sftp/packet.h"

#include "eoio/base/memory.h"

#include <string.h>
#include <sys/stat.h>

enum {
    LENGTH_SIZE = 4,
    WORDS_LIMIT = 300,
    OPEN_READ = 0x01,
    OPEN_WRITE = 0x02,
    OPEN_NEW = 0x02 | 0x08 | 0x20, /* Write, create, exclusive. */
    HAS_SIZE = 0x01,
    HAS_OWNER = 0x02,
    HAS_MODE = 0x04,
    HAS_TIMES = 0x08,
    HAS_PAIRS_BIT = 31,
    EXTENDED = 200,
    STATVFS_SIZE = 11 * 8,
    STATVFS_ID_AT = 8 * 8,
};

static const struct {
    const char *verb;
    uint8_t type;
    enum reply_type success;
    const char *extension;
} requests[] = {
    [REQUEST_INIT] = {"start", 1, REPLY_VERSION, NULL},
    [REQUEST_LIMITS] = {"ask for limits", EXTENDED, REPLY_EXTENDED, "limits@openssh.com"},
    [REQUEST_PING] = {"resolve", 16, REPLY_NAMES, NULL},
    [REQUEST_OPEN] = {"open", 3, REPLY_HANDLE, NULL},
    [REQUEST_CREATE] = {"create", 3, REPLY_HANDLE, NULL},
    [REQUEST_REOPEN] = {"open", 3, REPLY_HANDLE, NULL},
    [REQUEST_READ] = {"read", 5, REPLY_DATA, NULL},
    [REQUEST_WRITE] = {"write", 6, REPLY_STATUS, NULL},
    [REQUEST_FSYNC] = {"sync", EXTENDED, REPLY_STATUS, "fsync@openssh.com"},
    [REQUEST_CLOSE] = {"close", 4, REPLY_STATUS, NULL},
    [REQUEST_OPENDIR] = {"list", 11, REPLY_HANDLE, NULL},
    [REQUEST_READDIR] = {"list", 12, REPLY_NAMES, NULL},
    [REQUEST_LSTAT] = {"stat", 7, REPLY_ATTRIBUTES, NULL},
    [REQUEST_STATVFS] = {"stat", EXTENDED, REPLY_EXTENDED, "statvfs@openssh.com"},
    [REQUEST_REMOVE] = {"remove", 13, REPLY_STATUS, NULL},
    [REQUEST_RENAME] = {"rename", 18, REPLY_STATUS, NULL},
    [REQUEST_POSIX_RENAME] = {"rename", EXTENDED, REPLY_STATUS, "posix-rename@openssh.com"},
    [REQUEST_MKDIR] = {"create the folder", 14, REPLY_STATUS, NULL},
    [REQUEST_RMDIR] = {"remove the folder", 15, REPLY_STATUS, NULL},
};

/* Those past 8 belong to later versions, but servers send them anyway. */
static const struct {
    const char *words;
    enum error_kind kind;
} statuses[] = {
    [1] = {"unexpected end of file", ERROR_FAILED},
    [2] = {"no such file", ERROR_NOT_FOUND},
    [3] = {"permission denied", ERROR_DENIED},
    [4] = {"failure", ERROR_FAILED},
    [5] = {"bad message", ERROR_FAILED},
    [6] = {"no connection", ERROR_UNREACHABLE},
    [7] = {"connection lost", ERROR_UNREACHABLE},
    [8] = {"not supported", ERROR_UNSUPPORTED},
    [9] = {"invalid handle", ERROR_FAILED},
    [10] = {"no such folder", ERROR_NOT_FOUND},
    [11] = {"file exists", ERROR_EXISTS},
    [12] = {"permission denied", ERROR_DENIED},
    [13] = {"no media", ERROR_FAILED},
    [14] = {"no space left", ERROR_FAILED},
    [15] = {"quota exceeded", ERROR_FAILED},
};

struct bytes packet_text(const char *text)
{
    return (struct bytes){text, strlen(text)};
}

static void store_number(char *at, uint64_t number, size_t size)
{
    for (; size > 0; number >>= 8U)
        at[--size] = (char)(number & 0xffU);
}

void packet_put_number(struct buffer *out, uint64_t number, size_t size)
{
    store_number(buffer_extend(out, size), number, size);
}

void packet_put_string(struct buffer *out, struct bytes string)
{
    packet_put_number(out, string.size, 4);
    buffer_add(out, string.data, string.size);
}

void packet_encode(struct buffer *out, uint32_t id, const struct request *request)
{
    enum request_kind kind = request->kind;
    size_t start = out->size;
    packet_put_number(out, 0, LENGTH_SIZE);
    packet_put_number(out, requests[kind].type, 1);
    packet_put_number(out, kind == REQUEST_INIT ? PACKET_VERSION : id, 4);
    if (requests[kind].extension)
        packet_put_string(out, packet_text(requests[kind].extension));
    if (request->object.data)
        packet_put_string(out, request->object);
    if (request->to.data)
        packet_put_string(out, request->to);
    uint32_t opens = kind == REQUEST_OPEN     ? OPEN_READ
                     : kind == REQUEST_CREATE ? OPEN_NEW
                     : kind == REQUEST_REOPEN ? OPEN_WRITE
                                              : 0;
    if (opens)
        packet_put_number(out, opens, 4);
    if (opens || kind == REQUEST_MKDIR)
        packet_put_number(out, 0, 4); /* No attributes: some servers refuse to set any. */
    if (kind == REQUEST_READ || kind == REQUEST_WRITE) {
        packet_put_number(out, request->offset, 8);
        packet_put_number(out, request->size, 4);
    }
    size_t data = kind == REQUEST_WRITE ? request->size : 0;
    store_number(out->data + start, out->size - start - LENGTH_SIZE + data, LENGTH_SIZE);
}

/* Reading past the end gives nothing and sets `broken`, so that one check covers a packet. */
struct reader {
    struct bytes rest;
    bool broken;
};

static struct bytes get_bytes(struct reader *reader, uint64_t size)
{
    if (size > reader->rest.size) {
        *reader = (struct reader){{"", 0}, true};
        return reader->rest;
    }
    struct bytes bytes = {reader->rest.data, (size_t)size};
    reader->rest.data += bytes.size;
    reader->rest.size -= bytes.size;
    return bytes;
}

static uint64_t get_number(struct reader *reader, size_t size)
{
    struct bytes bytes = get_bytes(reader, size);
    uint64_t number = 0;
    for (size_t i = 0; i < bytes.size; i++)
        number = number << 8U | (unsigned char)bytes.data[i];
    return number;
}

static uint32_t get_word(struct reader *reader)
{
    return (uint32_t)get_number(reader, 4);
}

static struct bytes get_string(struct reader *reader)
{
    return get_bytes(reader, get_word(reader));
}

static struct attributes get_attributes(struct reader *reader)
{
    uint32_t flags = get_word(reader);
    struct attributes attributes = {.has_size = flags & HAS_SIZE};
    if (flags & HAS_SIZE)
        attributes.size = get_number(reader, 8);
    if (flags & HAS_OWNER)
        get_bytes(reader, 8);
    if (flags & HAS_MODE)
        attributes.type = get_word(reader) & S_IFMT;
    if (flags & HAS_TIMES) {
        get_word(reader);
        attributes.modified = get_word(reader);
    }
    uint32_t pairs = flags >> HAS_PAIRS_BIT ? get_word(reader) : 0;
    for (; pairs > 0 && !reader->broken; pairs--) {
        get_string(reader);
        get_string(reader);
    }
    if (attributes.size > INT64_MAX)
        reader->broken = true;
    return attributes;
}

/* For servers that show a type only as `ls -l` would. */
static uint32_t type_in_long_name(struct bytes line)
{
    if (line.size < 2 || (line.data[1] != 'r' && line.data[1] != '-'))
        return 0;
    return line.data[0] == 'd' ? S_IFDIR : line.data[0] == 'l' ? S_IFLNK : 0;
}

static void get_name(struct reader *reader, struct bytes *name, struct attributes *attributes)
{
    *name = get_string(reader);
    struct bytes long_name = get_string(reader);
    *attributes = get_attributes(reader);
    if (!attributes->type)
        attributes->type = type_in_long_name(long_name);
}

static void get_names(struct reader *reader, struct reply *reply)
{
    reply->count = get_word(reader);
    reply->bytes = reader->rest;
    struct bytes name;
    struct attributes attributes;
    for (uint32_t i = 0; i < reply->count && !reader->broken; i++)
        get_name(reader, &name, &attributes);
}

static bool is_named(struct bytes name, const char *text)
{
    return name.size == strlen(text) && memcmp(name.data, text, name.size) == 0;
}

static bool names_extension(struct bytes name, enum request_kind kind)
{
    return is_named(name, requests[kind].extension);
}

/* Other servers borrow OpenSSH's extensions, but list fewer, or in another order. */
static bool greets_as_openssh(struct reader reader)
{
    static const char *const opening[] = {"posix-rename@openssh.com", "statvfs@openssh.com",
                                          "fstatvfs@openssh.com", "hardlink@openssh.com",
                                          "fsync@openssh.com"};
    for (size_t i = 0; i < COUNT_OF(opening); i++) {
        if (!is_named(get_string(&reader), opening[i]))
            return false;
        get_string(&reader);
    }
    return true;
}

static void get_extensions(struct reader *reader, struct offer *offer)
{
    offer->openssh = greets_as_openssh(*reader);
    while (reader->rest.size > 0) {
        struct bytes name = get_string(reader);
        struct bytes version = get_string(reader);
        if (version.size != 1 || version.data[0] != '1')
            continue;
        offer->posix_rename |= names_extension(name, REQUEST_POSIX_RENAME);
        offer->fsync |= names_extension(name, REQUEST_FSYNC);
        offer->limits |= names_extension(name, REQUEST_LIMITS);
    }
}

static void get_limits(struct reader *reader, struct offer *offer)
{
    get_number(reader, 8);
    offer->read_size = get_number(reader, 8);
    offer->write_size = get_number(reader, 8);
    offer->handles = get_number(reader, 8);
}

static uint64_t file_system_in(struct reader reader)
{
    if (reader.rest.size < STATVFS_SIZE)
        return 0;
    get_bytes(&reader, STATVFS_ID_AT);
    return get_number(&reader, 8);
}

bool packet_measure(struct bytes stream, size_t *size)
{
    struct reader reader = {stream, false};
    uint32_t length = get_word(&reader);
    get_bytes(&reader, length);
    *size = reader.broken ? 0 : LENGTH_SIZE + (size_t)length;
    return length <= PACKET_LIMIT;
}

size_t packet_missing(struct bytes stream)
{
    struct reader reader = {stream, false};
    uint32_t length = get_word(&reader);
    return length > reader.rest.size ? length - reader.rest.size : 0;
}

bool packet_parse(struct bytes packet, struct reply *reply)
{
    struct reader reader = {packet, false};
    get_bytes(&reader, LENGTH_SIZE);
    *reply = (struct reply){.type = (enum reply_type)get_number(&reader, 1), .bytes = {"", 0}};
    reply->id = get_word(&reader);
    switch (reply->type) {
    case REPLY_VERSION:
        get_extensions(&reader, &reply->offer);
        break;
    case REPLY_STATUS:
        reply->status = get_word(&reader);
        if (reader.rest.size > 0) /* Old servers stop at the number. */
            reply->bytes = get_string(&reader);
        break;
    case REPLY_HANDLE:
        reply->bytes = get_string(&reader);
        return !reader.broken && reply->bytes.size <= PACKET_HANDLE_LIMIT;
    case REPLY_DATA:
        reply->bytes = get_string(&reader);
        break;
    case REPLY_NAMES:
        get_names(&reader, reply);
        break;
    case REPLY_ATTRIBUTES:
        reply->attributes = get_attributes(&reader);
        break;
    case REPLY_EXTENDED:
        reply->file_system = file_system_in(reader);
        get_limits(&reader, &reply->offer);
        break;
    default:
        return false;
    }
    return !reader.broken;
}

bool packet_next_name(struct reply *reply, struct bytes *name, struct attributes *attributes)
{
    if (reply->count == 0)
        return false;
    struct reader reader = {reply->bytes, false};
    get_name(&reader, name, attributes);
    reply->bytes = reader.rest;
    reply->count--;
    return !reader.broken;
}

bool packet_answers(const struct reply *reply, enum request_kind kind)
{
    return reply->type == requests[kind].success ||
           (reply->type == REPLY_STATUS && reply->status != STATUS_OK);
}

bool packet_refusal(const struct reply *reply, enum request_kind kind, const char *path,
                    struct error *err)
{
    bool listed = reply->status < COUNT_OF(statuses) && statuses[reply->status].words;
    enum error_kind error = listed ? statuses[reply->status].kind : ERROR_FAILED;
    const char *words = listed ? statuses[reply->status].words : "failure";
    if (error == ERROR_NOT_FOUND && (kind == REQUEST_OPENDIR || kind == REQUEST_CREATE))
        words = "no such folder";
    const char *verb = requests[kind].verb;
    if (reply->bytes.size == 0)
        return error_set(err, error, "SFTP: %s: %s %s (status %u)", words, verb, path,
                         reply->status);
    int shown = reply->bytes.size < WORDS_LIMIT ? (int)reply->bytes.size : WORDS_LIMIT;
    return error_set(err, error, "SFTP: %s: %s %s (%.*s)", words, verb, path, shown,
                     reply->bytes.data);
}
