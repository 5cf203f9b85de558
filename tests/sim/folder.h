#ifndef EOIO_SIM_FOLDER_H
#define EOIO_SIM_FOLDER_H

/* The names and files of one server, or of a local file system. eoio reaches them through the fs
 * of server.h; senders, receivers and people use these calls. */

#include "eoio/base/buffer.h"
#include "sim/dice.h"

struct document;

/* Lives as long as its folder, with or without a name. */
struct node {
    struct buffer bytes;
    int64_t modified;
    int64_t written;           /* By the server's clock. */
    struct document *document; /* What a sender is writing or has written here. */
    bool complete;
    bool foreign;   /* Somebody else put it on the target. */
    bool read;      /* By eoio. */
    bool described; /* To eoio, by a listing or a stat. */
    bool unseen;    /* It was read under its own name, in place of the one that eoio looked at. */
    bool consumed;  /* A mailbox has given it up. */
    bool special;   /* A link or a device. */
    int linked;     /* How often a rename that was cut off or late made it seem a new file. */
    bool cut_short; /* Its upload by eoio broke off. */
    bool belated;   /* Made by a request of a connection that was dead by then. */
    struct node *older;
};

struct link {
    char *path;
    struct node *node;
};

/* A name as it was before a change that is not yet synced. */
struct undo {
    struct link link;
    bool goes_with_earlier; /* The second half of a rename. */
};

/* Start as {0}. */
struct folder {
    struct link *links; /* Oldest name first. */
    size_t count;
    struct node *nodes;
    int64_t changes;
    const int64_t *ticks; /* The server's clock runs by these, and never jumps. */
    int64_t written;      /* When a name last changed. */

    struct undo *undos;
    size_t undo_count;
};

void folder_free(struct folder *folder);

struct node *folder_find(const struct folder *folder, const char *path);
struct node *folder_new_node(struct folder *folder);
void folder_append(struct folder *folder, struct node *node, const void *bytes, size_t size);

/* Makes `path` lead to `node`, or removes it for NULL. A power cut may undo this until a sync. */
void folder_link(struct folder *folder, const char *path, struct node *node);
void folder_relink(struct folder *folder, const char *from, const char *to);
/* The same, by someone who syncs. */
void folder_put(struct folder *folder, const char *path, struct node *node);

/* Names reach the disk in the order of their changes, as on a journalling file system. So this
 * keeps all changes up to the last one inside `directory`, or all for NULL, ... */
void folder_harden(struct folder *folder, const char *directory);
/* ... and this undoes some of the latest. */
void folder_lose_power(struct folder *folder, struct dice *dice);

/* What follows the last slash. */
const char *path_name(const char *path);
bool path_is_in(const char *path, const char *directory);
bool path_is_hidden(const char *path);
bool path_is_in_dot_folder(const char *path);

#endif
