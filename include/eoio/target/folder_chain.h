#ifndef EOIO_TARGET_FOLDER_CHAIN_H
#define EOIO_TARGET_FOLDER_CHAIN_H

/* publish = chain: the renames of many files of a lane in one round trip.
 *
 * Files are prepared as for plain renames. A window that may chain them has a chain folder C, with
 * a second witness inside. A flight first loads each file k into a folder of its own there. Once
 * that is acknowledged it sends, for each k and without waiting:
 *
 *   the gate      rename  folder of k     ->  place of k-1      fails while file k-1 lies there
 *                 rename  place of k-1    ->  C/name of k-1     keeps the paths short
 *   the showing   rename  C/name of k-1/name of k  ->  final name
 *
 * 1. No folder can replace a file, and no path leads through a file or a missing folder. So after
 *    one request that fails or is left out, no later file is shown.
 * 2. Wherever a file lies in C, it has its temporary name.
 * 3. A file only moves on: from its first name into C, and from there to its final or its second
 *    name. So looking in that order never misses it.
 * 4. Renaming C fences every request that is still on its way. Its files then get their second
 *    names, and are judged like any other.
 * 5. The first witness says by its size that there is a second. Without both, nothing is inferred.
 */

#include "eoio/base/table.h"
#include "eoio/target/target.h"

enum {
    CHAIN_SHORTEST = 3, /* A flight takes two round trips. */
    CHAIN_LONGEST = 256,
};

/* Of one window. */
struct chain_folder {
    struct texts spare; /* Empty folders in it. */
    size_t made;
    bool broken; /* It takes no more flights. */
    bool fenced;
    /* By first name, the `struct publishing` of each file that a broken flight leaves unconfirmed.
     */
    struct table unconfirmed;
};

/* Start as {0}. */
struct chains {
    struct table folders; /* By window. */
    bool trusted;         /* The server has passed the probe. */
    char *objection;      /* Or why it has not, ... */
    int64_t objected;     /* ... and the ticks of that. */
    int breaks;           /* Of flights in a row, by no fault of a file's. */
    bool cut_off;         /* The latest probe has lost its connection. */
    bool littered;        /* A chain folder is left that only a sweep finds. */
};

struct folder;

/* A file in a chain. It owns its strings. */
struct chain_link {
    char *name;
    char *folder; /* In which it waits. */
    char *final;
    size_t gate; /* These two are places in the batch. A chain's first link has no gate. */
    size_t showing;
};

/* Adds the requests of a chain in `root`, and sets each link's `folder` to where they take it. With
 * `wary`, a look at each file comes just before its showing. */
void chain_add(struct fs_batch *batch, const char *root, struct chain_link *links, size_t count,
               bool wary);
void chain_links_free(struct chain_link *links, size_t count);

/* A folder target's publish(), for runs. */
void folder_publish_chains(struct folder *folder, struct parcel **parcels, size_t count);

/* The probe, in folder_probe.c. */

/* Tries a chain that must fail, unless the verdict is known. Fails only if the connection does. */
bool folder_probe(struct folder *folder, const char *window, struct error *err);
/* Ends chaining for a while, with a note. */
void folder_distrust_chains(struct folder *folder, const char *objection);
/* For check(): says whether chains work, or would pay on a link with this round trip. */
bool folder_check_chains(struct folder *folder, const char *window, int64_t round_trip,
                         struct texts *notes, struct error *err);

/* Chain folders, in folder_fence.c. The caller frees the paths. */

char *folder_chain_path(const struct folder *folder, const char *window, bool fenced);
char *folder_chain_witness(const struct folder *folder, const char *window, bool fenced);
/* NULL if the window has none, as far as this run knows. */
struct chain_folder *folder_chain_of(const struct folder *folder, const char *window);

/* Makes one, ahead of the witnesses, if a lane with `longest` files can use it. */
bool folder_open_chains(struct folder *folder, const char *window, size_t longest,
                        struct error *err);
/* Fences the window's chain folder, if there is one, and gives the files in it their second names.
 */
bool folder_fence(struct folder *folder, const char *window, struct error *err);
/* Adds the removal of a window's chain folder, and forgets that. */
void folder_drop_chains(struct folder *folder, const char *window, struct fs_batch *batch);
/* Removes one with all that is eoio's in it, and counts those files. */
bool folder_clear_chains(struct folder *folder, const char *root, size_t *files, struct error *err);
void chains_free(struct chains *chains);

#endif
