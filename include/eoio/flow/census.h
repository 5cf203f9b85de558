#ifndef EOIO_FLOW_CENSUS_H
#define EOIO_FLOW_CENSUS_H

/* One listing of staging, sorted into what can be taken, what can be removed and what is left. */

#include "eoio/base/table.h"
#include "eoio/flow/ledger.h"
#include "eoio/store/sightings.h"

/* Small, since there may be hundreds of thousands. */
struct staged {
    char *name;       /* As listed: its own, or a claim's. */
    char *original;   /* For a claim. Otherwise NULL. */
    char *marker;     /* The listed name of its marker, or of the claim on that. */
    const char *lane; /* These two are shared within a census. */
    const char *period;
    struct number seq;
    uint64_t size;
    int64_t modified;
    uint64_t rank; /* For sorting. */
};

struct stageds {
    struct staged *items;
    size_t count;
};

struct census {
    struct ledger *ledger;
    int64_t now;
    struct stageds ready;  /* To take. */
    struct stageds spent;  /* Stored already: to remove. */
    struct texts orphans;  /* Claims on markers whose files are gone: to remove. */
    int64_t settles_at;    /* When the next unfinished file may have settled, or TIME_NEVER. */
    bool unsteady;         /* A file changed under our hands. */
    struct table words;    /* Lane and period names. */
    struct table known;    /* By name: what was seen before, and what is seen now. */
    struct known **sights; /* The same, as a list. */
    size_t sight_count;
};

/* Loads what earlier polls saw. Call census_free() either way. */
bool census_open(struct census *census, struct ledger *ledger, struct error *err);
void census_free(struct census *census);

/* What was last noted under this name, or NULL. */
const struct sighting *census_recall(const struct census *census, const char *name);
/* Notes that a file stays in staging, and why. Without a lane it holds up no other. */
const struct sighting *census_leave(struct census *census, const struct staged *file,
                                    enum sighting_kind kind, const char *detail);
/* Notes that a stored file is still there. */
void census_keep(struct census *census, const char *name);
/* Inside a transaction: writes at once that a file is stored, as TAKEN or STUCK. */
void census_stored(struct census *census, const struct staged *file, enum sighting_kind kind,
                   const char *detail);
/* Inside a transaction: writes what was noted, and forgets all that was not. */
void census_save(struct census *census);

/* Without its cycle. */
struct position staged_position(const struct staged *file);
void staged_free(struct staged *file);
/* Moves `file` in. */
void stageds_add(struct stageds *files, struct staged *file);
void stageds_free(struct stageds *files);

#endif
