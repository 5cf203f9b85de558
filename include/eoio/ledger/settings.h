#ifndef EOIO_LEDGER_SETTINGS_H
#define EOIO_LEDGER_SETTINGS_H

/* All that a job says, as the parts below need it. Whoever filled it owns it; all others borrow. */

#include "eoio/content/content.h"
#include "eoio/core/classifier.h"
#include "eoio/core/complete.h"
#include "eoio/core/pattern.h"
#include "eoio/core/retry.h"
#include "eoio/core/schedule.h"
#include "eoio/packing/packing.h"
#include "eoio/store/location.h"
#include "eoio/target/target.h"

enum readiness {
    READY_RENAME,
    READY_MARKER,
    READY_SETTLE,
};

struct staging_settings {
    struct fs_settings folder;
    enum readiness ready;
    char *marker;        /* Under READY_MARKER: a suffix, or a name with {stem}. */
    int64_t settle;      /* Under READY_SETTLE. */
    struct texts ignore; /* The job's own globs. */
    int64_t interval;
    int64_t poll_within; /* 0 if it is not set. */
    struct complete_rule complete;
    int64_t linger;
    size_t shelve_from;   /* So many lingering claims move out of the listing's way; 0 for never. */
    uint64_t beside_from; /* A file of this size is read beside the polls; 0 for none ever. */
    bool owner_mark;
};

enum channel {
    CHANNEL_COMMAND,
    CHANNEL_WEBHOOK,
    CHANNEL_MAIL,
    CHANNEL_COUNT,
};

struct alert_settings {
    char *command;
    char *directory; /* Where the command runs: the job file's folder. */
    struct secrets secrets;
    /* Its ca_file and timeout serve every channel. The URL itself may be a secret. */
    struct http_access webhook;
    char *smtp; /* smtp:// or smtps:// */
    char *from;
    struct texts to;
    char *smtp_user;
    struct secret smtp_password;
    int64_t waiting; /* Whatever has waited this long needs a person. */
};

bool channel_is_set(const struct alert_settings *settings, enum channel channel);

/* Among which files a business key names one order. */
enum key_scope {
    SCOPE_JOB,
    SCOPE_LANE,
    SCOPE_UNSET, /* Where it matters, a person is asked to say. */
};

struct form;

/* What must come, and when. */
struct expectation {
    char *name;          /* NULL for [expect]. */
    struct schedule *by; /* May be NULL. */
    int64_t within;      /* A file counts only this long before a time of `by`; 0 for no limit. */
    int64_t silence;     /* 0 for no limit. */
    bool all_lanes;
    struct texts lanes; /* Folded. With none, and without `all_lanes`: the job as a whole. */
};

/* The job as one of its targets sees it. That of [target] is the job itself. Those of further
 * targets differ from it only in `target`, `content` and `packing`. */
struct settings {
    const struct settings *main; /* NULL in the job itself. */
    const struct settings *next; /* That of the next target, or NULL. */

    char *path;        /* The job file as the user named it, for advice. */
    char *file;        /* The same, resolved. */
    struct form *form; /* Its lines, for src/job alone. NULL in settings that were not read. */
    char *name;
    char *state; /* A folder, or a postgresql:// URL without a password. */
    struct secret state_password;
    char *scratch;        /* Only beside such a URL; see settings_local_folder(). */
    uint64_t max_entries; /* 0: no limit. */
    uint64_t max_bytes;
    /* Of every key and value, and so unchanged by comments, layout and the order of lines. */
    struct digest fingerprint;

    struct staging_settings staging;
    struct pattern *pattern;
    struct order_rules order;
    struct target_settings target;
    struct retry_rules retry;
    struct classifier *classifier;
    struct content_settings content;
    struct packing_settings packing;
    struct secret pgp_passphrase; /* Borrows that of `packing`, for `secrets`. */
    bool flag_duplicates;         /* action = flag */
    enum key_scope key_scope;
    int64_t retention;
    int64_t archive;     /* How long a delivered payload is kept; 0 for not at all. */
    char *holidays_file; /* May be NULL. Each schedule knows its dates already. */
    struct holidays holidays;
    struct expectation *expectations;
    size_t expectation_count;
    struct fs_settings ack;
    struct fs_settings dead_copy;
    struct alert_settings alert;
    struct secrets secrets; /* All of the above, to be kept out of what commands say. */
};

/* The job itself, from any target's view of it. */
const struct settings *settings_main(const struct settings *view);
size_t settings_target_count(const struct settings *view);
/* As users call it: "main" for [target]. */
const char *settings_target_name(const struct settings *view);
/* "target" or "target.NAME". The caller frees it. */
char *settings_target_section(const struct settings *view);
/* By that name, in any letter case. NULL if there is none. */
const struct settings *settings_of_target(const struct settings *view, const char *name);

struct location settings_location(const struct settings *job);
/* For what only this host needs: the state folder, or else one for scratch files. */
const char *settings_local_folder(const struct settings *job);

/* That of a target which uses the most keys, and so stands for all. */
const struct packing_settings *settings_keyed_packing(const struct settings *job);
/* From names or from contents. */
bool settings_have_lanes(const struct settings *job);
/* Whether the target is told an idempotency key. */
bool settings_take_keys(const struct settings *job);
/* Whether the target's keys tell which files a former owner has left to be sent. */
bool settings_keys_settle_takeover(const struct settings *job);

#endif
