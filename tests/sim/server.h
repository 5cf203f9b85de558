#ifndef EOIO_SIM_SERVER_H
#define EOIO_SIM_SERVER_H

/* A simulated folder as eoio's `struct fs`, with all that fs.h allows to go wrong. */

#include "eoio/base/text.h"
#include "eoio/fs/fs.h"
#include "sim/folder.h"
#include "sim/machine.h"

struct traits {
    bool local;          /* No connection to lose, but names that a power cut undoes. */
    bool no_rename;      /* A mailbox server. */
    bool links;          /* It renames by link and unlink, and may die in between. */
    bool replaces;       /* A rename replaces the file in its way, and so does a create. */
    bool copies;         /* It renames by copy and delete, and may fail or die in between. */
    bool vague;          /* It says "failure" for "no such file". */
    bool always_removes; /* A removal may fail, but is never denied. */
    bool blind;          /* It denies every stat and listing. */
    /* The rest are for staging. */
    bool consumes; /* A file goes when it is closed after reading, ... */
    bool at_open;  /* ... or as soon as it is opened. */
    bool hides;    /* Listings leave dot files out. */
    bool misleads; /* With `no_rename`, it says "no such file". */
    bool no_stat;  /* It denies every stat, but lists. */
    bool sizeless; /* Every size is 0. */
    bool timeless; /* And so is every time. */
    bool slow;     /* A claimed file may stall halfway, so that its upload can begin. */
};

/* Luck that a test has chosen for the first call of a kind whose path ends in a certain way. */
struct ambush {
    const char *call; /* stat, rename, remove, list, download, upload or sync; NULL once sprung. */
    const char *ending;
    enum mishap mishap;
    enum halt halt;
    int spared; /* So many such calls pass first. */
};

struct order;

/* One connection. */
struct line {
    struct fs fs;
    struct server *server;
    bool connected;
};

struct server {
    struct line line; /* Freeing its fs only hangs up. */
    struct folder folder;
    struct machine *machine;
    enum seam seam;
    struct traits traits;
    bool down;
    bool full;
    const char *shut;     /* A folder in which all is denied, or NULL, ... */
    bool moved;           /* ... or which is not there at all. */
    const char *unlisted; /* A path that listings miss, or NULL. */
    struct ambush ambushes[2];

    /* Told before eoio makes `path` lead to `node`, or to nothing, and after it has written. */
    void (*watch)(void *context, const char *path, struct node *node);
    void *context;

    bool still;           /* See is_unguarded(). */
    struct texts folders; /* Those below the top ones. */
    struct order *late;   /* What dead connections have asked for, oldest first. */
};

void server_start(struct server *server, struct machine *machine, enum seam seam,
                  struct traits traits);
void server_finish(struct server *server);

/* A further connection, for the caller to free. */
struct fs *server_connect(struct server *server);

/* As somebody else does, who is about to write `path`. */
void server_make_parents(struct server *server, const char *path);

/* With all that is in them. */
void server_remove_dot_folders(struct server *server);

/* Runs the oldest request of a dead connection. False if there is none. */
bool server_catch_up(struct server *server);

#endif
