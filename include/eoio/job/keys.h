#ifndef EOIO_JOB_KEYS_H
#define EOIO_JOB_KEYS_H

/* The one table of what a job file may say. */

#include "eoio/job/value.h"

#include <stdbool.h>
#include <stddef.h>

enum section {
    SECTION_JOB,
    SECTION_STAGING,
    SECTION_SEQUENCE,
    SECTION_TARGET,
    SECTION_RETRY,
    SECTION_CONTENT,
    SECTION_PGP,
    SECTION_DUPLICATES,
    SECTION_ARCHIVE,
    SECTION_EXPECT,
    SECTION_ACK,
    SECTION_DEAD,
    SECTION_ALERT,
    SECTION_COUNT,
};

/* What a section points at, as bits. */
enum place {
    PLACE_NOWHERE = 1,
    PLACE_LOCAL = 2,
    PLACE_SFTP = 4,
    PLACE_HTTP = 8,
    PLACE_COMMAND = 16,
    PLACE_DATABASE = 32,
};

struct key {
    const char *name;     /* One that ends in a dot is a family: "header." takes header.NAME. */
    unsigned sections;    /* Bit n stands for section n. */
    unsigned places;      /* Where it makes sense; 0 for anywhere. */
    const char *fallback; /* The default as a user would write it, or NULL. */
    const char *needs;    /* Keys of its section, joined by " or ", of which one must be there. */
    const char *excludes; /* Likewise, of which none may. */
    enum syntax syntax;
};

const char *keys_section_name(enum section section);
/* Whether there may be further ones, such as [target.NAME]. */
bool keys_section_takes_name(enum section section);
/* Ignores letter case, as keys_find() does. */
bool keys_find_section(const char *name, enum section *section);
/* NULL if none is near, as with keys_nearest(). */
const char *keys_nearest_section(const char *name);

/* The section's key after `key`, its first for NULL, and NULL after its last. */
const struct key *keys_next(enum section section, const struct key *key);
const struct key *keys_find(enum section section, const char *name);
bool keys_is_family(const struct key *key);
/* For an unknown name: the most similar key, with its section if that is another. */
char *keys_nearest(enum section section, const char *name);

#endif
