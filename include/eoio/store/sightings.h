#ifndef EOIO_STORE_SIGHTINGS_H
#define EOIO_STORE_SIGHTINGS_H

/* What the poller remembers of staging from one poll to the next. */

#include "eoio/core/position.h"
#include "eoio/store/store.h"

/* Stored as these numbers. */
enum sighting_kind {
    SIGHTING_UNFINISHED = 0, /* Its upload is not known to be complete. */
    SIGHTING_STRAY = 1,      /* It cannot be taken until a person acts. */
    SIGHTING_TEMPORARY = 2, /* An upload under a temporary name, which only holds higher numbers. */
    SIGHTING_NO_ROOM = 3,   /* The first of its lane that was left for lack of room. */
    SIGHTING_TAKEN = 4,     /* Stored, and still there on purpose or for the moment. */
    SIGHTING_STUCK = 5,     /* Stored, but it cannot be removed. */
};

/* Owns its strings. */
struct sighting {
    char *name; /* As staging lists it. */
    enum sighting_kind kind;
    uint64_t size;
    int64_t modified;
    int64_t first_seen;
    int64_t changed; /* When we first saw this size and time; or when it was taken. */
    char *detail;    /* The cause, for people. */
    char *lane;      /* With `position`, for a file that is still to come. Otherwise NULL. */
    struct position position;
};

void sighting_free(struct sighting *sighting);

void sightings_save(struct store *store, const struct sighting *sighting);
void sightings_remove(struct store *store, const char *name);

/* Oldest first. The visitor may keep a sighting by moving it out and zeroing it. */
void sightings_each(struct store *store, void (*visit)(void *context, struct sighting *sighting),
                    void *context);

/* The lowest position still to come in a lane, from `floor` on unless that is NULL. */
bool sightings_lowest(struct store *store, const char *lane, const struct position *floor,
                      struct sighting *sighting);

/* Names too long to be part of a claim's name are kept here, under a word that stands for them. */
void sightings_keep_name(struct store *store, const char *word, const char *name, int64_t now);
char *sightings_kept_name(struct store *store, const char *word);
void sightings_expire_names(struct store *store, int64_t time);

#endif
