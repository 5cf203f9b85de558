#ifndef EOIO_TARGET_TARGET_H
#define EOIO_TARGET_TARGET_H

/* Where entries go. Every kind of target answers the same few calls, which only the delivery loop
 * makes; a target commits nothing and decides nothing. One thread uses a target at a time. */

#include "eoio/base/digest.h"
#include "eoio/base/fence.h"
#include "eoio/base/source.h"
#include "eoio/base/text.h"
#include "eoio/base/world.h"
#include "eoio/core/failure.h"
#include "eoio/core/trigger.h"
#include "eoio/fs/fs.h"
#include "eoio/http/settings.h"

enum target_kind {
    TARGET_FOLDER,
    TARGET_HTTP,
    TARGET_COMMAND,
    TARGET_DATABASE,
};

/* Whether a folder's rename is all or nothing. */
enum atomic {
    ATOMIC_AS_KNOWN, /* Of the server. */
    ATOMIC_YES,
    ATOMIC_NO,
};

struct database_settings;
struct log;
struct schedule;

struct target_settings {
    char *name; /* Of [target.NAME], in lower case; NULL for [target]. */
    enum target_kind kind;
    char *label; /* Names the target in messages and records; holds no secret. */
    bool idempotent;
    struct schedule *hours; /* NULL: always. */
    size_t parallel;        /* Unless it is a folder: how many lanes send at once. */

    struct fs_settings folder;
    char *temp_dir;  /* A path like folder.path. NULL: the folder itself. */
    char *marker;    /* Of the trigger file: a suffix, a name with {stem}, or NULL. */
    bool direct;     /* publish = direct */
    bool chain;      /* publish = chain */
    bool subfolders; /* Delivered names hold folders. */
    enum atomic atomic;
    uint64_t heavy;  /* See struct target; 0 for the usual. */
    bool write_only; /* The folder takes files, and tells nothing of what it holds. */

    struct http_settings http;
    struct database_settings *database;

    char *command;
    char *directory; /* Where the command runs: the job file's folder. */
    int64_t timeout; /* The longest that a command or a database may give no sign of life. */
    struct secrets secrets;
};

/* What resolve() found out about a send whose answer never came. */
enum arrival {
    ARRIVAL_UNASKED, /* The target could not be asked now; `failure` says why. */
    ARRIVAL_PENDING, /* The send itself is still going on; `failure` says so. Ask again soon. */
    ARRIVAL_PROVEN,
    ARRIVAL_INFERRED, /* From the witness. */
    ARRIVAL_NEVER,    /* It did not arrive, and no longer can. */
    ARRIVAL_NOT_YET,  /* It is not there, which counts as never once `grace` has passed. */
    ARRIVAL_HARMLESS, /* Nobody knows, but the receiver discards a repeat. */
    ARRIVAL_DOUBT,    /* There is no way to know; `failure` may say why. */
};

/* One entry on its way. The loop owns it, and keeps it in place while it is busy. */
struct parcel {
    int64_t id;
    const char *name; /* To deliver under. It may hold folders. */
    char *trigger;    /* The name of the empty file that follows it, or NULL. */
    const char *lane;
    const char *seq;
    const char *key;          /* The idempotency key. */
    const char *sample_key;   /* For resolve(): a key that was confirmed earlier, or NULL. */
    const char *business_key; /* May be NULL. */
    const char *window;       /* A word that the parcels of one prepare() share, and no others. */
    int64_t retries;          /* Earlier attempts. */
    bool duplicate;
    bool resent;           /* A person has asked for it again, from the archive. */
    struct source body;    /* In resolve() only its size is set. */
    struct digest sha256;  /* Of the body. */
    struct parcel *behind; /* The next of its lane in this batch, or NULL. */
    /* With a trigger. The target moves it on as it learns; once the trigger is owed, a failure and
     * an arrival are the trigger's. */
    enum trigger_step step;

    /* Set by the target, and reset by the loop before each call. */
    bool busy; /* The result is still to come, from await(). */
    struct failure failure;
    enum arrival arrival;
    bool inferred;     /* The file of an owed trigger is known to have arrived by the witness. */
    bool copies_spent; /* With a failure: its lane's copies must be taken back, not published. */
    bool deferred; /* Its run ends before it, and it comes to the next publish() as it is. Never a
                      run's first. */
    struct buffer reply; /* The receiver's answer to a confirmed send, if it gives one. */

    uint64_t mark; /* The target's own; starts as 0. */
};

/* Whether a folder is the job's own staging under another address. */
enum comparison {
    COMPARISON_DUE,
    COMPARISON_UNTOLD, /* Nothing shows either way. */
    COMPARISON_APART,
};

/* The loop keeps it up to date, and the target moves `comparison` on; see ledger/addresses.h. */
struct staging_view {
    const struct fs_settings *folder; /* NULL while it cannot be reached. */
    bool marked;                      /* The owner mark lies there. */
    enum comparison comparison;
    enum comparison noted; /* In the store. */
};

struct target;

/* publish, resolve, check and free are required; the others may be NULL. */
struct target_calls {
    /* `fence` has been set. For a target that asks more of its server than target_is_open() guards.
     */
    void (*heed_fence)(struct target *target);
    /* Files are on their way: connects ahead of them. A failure is left for them to find.
     * Returns whether opening an empty window now would make the first real one quicker. */
    bool (*expect)(struct target *target);
    /* One of them has this size. Never waits. */
    void (*expect_large)(struct target *target, uint64_t size);
    /* Begins a window, ahead of its prepare(). No lane has more than `longest` parcels in it. */
    bool (*open)(struct target *target, const char *window, size_t longest, struct error *err);
    /* Gets parcels ready without showing anything to the receiver. A failure has sent nothing. */
    void (*prepare)(struct target *target, struct parcel **parcels, size_t count);
    /* Sends one run for each of some lanes: one parcel, or up to `run` that come together and in
     * order, each `behind` the one before it. No failure and not busy: a parcel is confirmed. A
     * failure comes with ARRIVAL_DOUBT if asking later would tell no more. ERROR_STOPPED with a
     * known outcome is no attempt.
     *
     * What arrives of a run must be a prefix, whatever fails. Only its first failure counts, and
     * the parcels behind that one have made no attempt. But if that failure is `unknown`, they may
     * have arrived too, and go to resolve() with it, up to the first that has ARRIVAL_NEVER. */
    void (*publish)(struct target *target, struct parcel **parcels, size_t count);
    /* Sets `arrival`, at once or through await(). A lane's parcels come together and in order. */
    void (*resolve)(struct target *target, struct parcel **parcels, size_t count);
    /* Works on busy parcels until one is done or `duration` has passed. */
    void (*await)(struct target *target, int64_t duration);
    /* Makes what was prepared and published so far survive a power cut. */
    bool (*sync)(struct target *target, struct error *err);

    /* A second handle, on which another thread can make one long call while this one goes on. If
     * this one is `idle`, it may give up its connection for that. */
    struct target *(*split)(struct target *target, bool idle);
    /* Frees it. Fails if this one cannot be reached by now. */
    bool (*rejoin)(struct target *target, struct target *side, struct error *err);

    /* The next three remove what prepare() left, and return whether all of it is gone. */
    /* Of parcels that the store does not call prepared, and that need only `id` and `window`. Sets
     * ARRIVAL_NEVER, or ARRIVAL_DOUBT if the receiver may have taken what was left. */
    bool (*take_back)(struct target *target, struct parcel **parcels, size_t count);
    /* Of a window whose parcels are all gone. Sets `taken`, unless NULL, to ERROR_REFUSED if
     * somebody else has removed what open() put there. */
    bool (*retire)(struct target *target, const char *window, struct error *taken);
    /* Of every window whose word starts with `prefix`, when none at all is. */
    bool (*sweep)(struct target *target, const char *prefix);

    /* Lets the receiver drop the keys of what was delivered before this time. */
    bool (*prune)(struct target *target, int64_t before, struct error *err);

    /* Tries what can be tried without delivering, leaves nothing behind, and adds a line to
     * `notes` for each thing learnt. */
    bool (*check)(struct target *target, struct texts *notes, struct error *err);
    /* Nothing will be sent for a while: closes what it can open again. */
    void (*rest)(struct target *target);
    /* Abandons busy parcels without touching them. */
    void (*free)(struct target *target);
};

/* The first member of each implementation. */
struct target {
    const struct target_calls *calls;
    /* prepare() copies the body, and resolve() can tell what became of each copy. Many parcels of
     * a lane may then be prepared at once, and their deliveries committed together. */
    bool staged;
    /* How many parcels of a lane one publish() takes, if more than one. They are committed as
     * prepared together, so resolve() has to tell what became of each. */
    size_t run;
    /* resolve() never gives more than ARRIVAL_HARMLESS. Many parcels of a lane may then be prepared
     * at once, and their deliveries committed together, though each is published alone. */
    bool idempotent;
    /* It stores a key with what it books, and only then. So an entry keeps one key for good,
     * whatever its body, and ARRIVAL_NEVER speaks for earlier attempts too, also with a failure. */
    bool keeps_keys;
    size_t lanes;   /* How many may be on their way at once. */
    uint64_t heavy; /* With split(): more bytes than these would keep other lanes waiting. */
    int64_t grace;  /* See ARRIVAL_NOT_YET. */

    /* Set by the loop, so that both go by one clock. */
    const struct schedule *hours;
    const struct world *clock;
    const struct log *log; /* For what a person should know, though nothing fails. */
    const char *store;     /* Its id, by which a folder is known for the job's own staging. */
    struct staging_view staging;
    struct fence *fence; /* Set by the run, before the loop opens it; NULL without a lease. */
};

/* Does no I/O. Borrows `settings` and `state`, the job's private folder. */
struct target *target_new(const struct target_settings *settings, const char *state);
/* Takes NULL. */
void target_free(struct target *target);

/* For just before a parcel is shown, since getting ready may have taken any time. Outside the
 * target's hours, or behind a fallen fence, fails with ERROR_STOPPED. `err` may be NULL. */
bool target_is_open(const struct target *target, struct error *err);

/* A shell command for each entry. Keeps its spool and lock files in `state`. Borrows both. */
struct target *command_target_new(const struct target_settings *settings, const char *state);

/* Plain HTTP, SOAP and OData. Borrows `settings`. */
struct target *http_target_new(const struct target_settings *settings);

/* A local or SFTP folder. Borrows `settings` and `world`, and takes over `fs`. */
struct target *folder_target_new(const struct target_settings *settings, struct fs *fs,
                                 const struct world *world);
/* Lets it note in the job's private folder that dot files are left alone, to spare later runs a
 * wait, and log in to staging. */
void folder_target_remember(struct target *target, const char *state);

#endif
