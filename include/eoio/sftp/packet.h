#ifndef EOIO_SFTP_PACKET_H
#define EOIO_SFTP_PACKET_H

/* SFTP version 3 on the wire (draft-ietf-secsh-filexfer-02, with OpenSSH's extensions). Pure: it
 * reads nothing outside the bytes that it is given, and what it parses points into them. */

#include "eoio/base/buffer.h"
#include "eoio/base/error.h"

#include <stdint.h>

enum {
    PACKET_VERSION = 3,
    PACKET_LIMIT = 1024 * 1024,
    PACKET_HANDLE_LIMIT = 4096,
};

struct bytes {
    const char *data;
    size_t size;
};

enum request_kind {
    REQUEST_INIT,
    REQUEST_LIMITS,
    REQUEST_PING,
    REQUEST_OPEN,
    REQUEST_CREATE,
    REQUEST_REOPEN, /* For writing, a file that has been created. */
    REQUEST_READ,
    REQUEST_WRITE,
    REQUEST_FSYNC,
    REQUEST_CLOSE,
    REQUEST_OPENDIR,
    REQUEST_READDIR,
    REQUEST_LSTAT,
    REQUEST_STATVFS,
    REQUEST_REMOVE,
    REQUEST_RENAME,
    REQUEST_POSIX_RENAME,
    REQUEST_MKDIR,
    REQUEST_RMDIR,
};

struct request {
    enum request_kind kind;
    struct bytes object; /* A path or a handle. */
    struct bytes to;     /* Renames */
    uint64_t offset;     /* Reads and writes, as is `size`. */
    uint32_t size;
};

enum reply_type {
    REPLY_NONE = 0,
    REPLY_VERSION = 2,
    REPLY_STATUS = 101,
    REPLY_HANDLE = 102,
    REPLY_DATA = 103,
    REPLY_NAMES = 104,
    REPLY_ATTRIBUTES = 105,
    REPLY_EXTENDED = 201,
};

enum {
    STATUS_OK = 0,
    STATUS_EOF = 1,
    STATUS_UNSUPPORTED = 8,
};

struct attributes {
    bool has_size;
    uint64_t size;
    uint32_t type; /* The S_IFMT bits; 0 when the server gave none. */
    uint32_t modified;
};

/* What a server says of itself; a limit of 0 is none. */
struct offer {
    bool openssh; /* Its greeting is that of OpenSSH's own SFTP server. */
    bool posix_rename;
    bool fsync;
    bool limits;
    bool errs_at_end; /* It has answered a read past the end of a file with an error. */
    uint64_t read_size;
    uint64_t write_size;
    uint64_t fast_write_size; /* For a link that has proved fast. */
    uint64_t handles;
};

struct reply {
    enum reply_type type;
    uint32_t id; /* REPLY_VERSION: the version. */
    uint32_t status;
    struct bytes bytes; /* The status's words, the handle, the data, or the names still packed. */
    uint32_t count;     /* Of names. */
    struct attributes attributes;
    struct offer offer;
    uint64_t file_system; /* Its id, in answer to REQUEST_STATVFS. */
};

struct bytes packet_text(const char *text);

/* Appends a big-endian number of `size` bytes, or a string behind its length. */
void packet_put_number(struct buffer *out, uint64_t number, size_t size);
void packet_put_string(struct buffer *out, struct bytes string);

/* Appends a request. A write's `size` bytes of data are the caller's to append. */
void packet_encode(struct buffer *out, uint32_t id, const struct request *request);

/* The size of the packet that `stream` starts with, once all of it is there, and 0 until then.
 * False for one past PACKET_LIMIT. */
bool packet_measure(struct bytes stream, size_t *size);

/* How many more bytes the packet that `stream` starts with needs; 0 also while that is unknown. */
size_t packet_missing(struct bytes stream);

/* Parses one whole packet, and checks every name in it. False if it is malformed. */
bool packet_parse(struct bytes packet, struct reply *reply);

/* Takes the next name off a parsed REPLY_NAMES. It is as the server sent it: trust nothing. */
bool packet_next_name(struct reply *reply, struct bytes *name, struct attributes *attributes);

/* Whether a request of this kind can get this reply. */
bool packet_answers(const struct reply *reply, enum request_kind kind);

/* Sets the error that a status other than STATUS_OK stands for, and returns false. */
bool packet_refusal(const struct reply *reply, enum request_kind kind, const char *path,
                    struct error *err);

#endif
