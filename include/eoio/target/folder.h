#ifndef EOIO_TARGET_FOLDER_H
#define EOIO_TARGET_FOLDER_H

/* The inside of a folder target. For a window W and an entry N, the temporary folder holds:
 *
 *   .eoio-W-0.tmp    the witness: made first and removed last, so that it tells whether somebody
 *                    takes or clears away dot files
 *   .eoio-W-N.tmp    the prepared file, which a rename publishes
 *   .eoio-W-Nb.tmp   the same file once taken back, where no late request can publish it
 *   .eoio-W-0a.tmp   a trial file, which is renamed to .eoio-W-0b.tmp
 *   .eoio-W-0c.tmp   the chain folder, which is fenced as .eoio-W-0cb.tmp; see folder_chain.h
 *
 * With a marker, a "t" after the number makes it the trigger's. Theirs is a second witness, which
 * is empty like them, so that a clean-up of empty files does not make one pass for sent. The
 * folders in a name exist only in the final folder. */

#include "eoio/base/table.h"
#include "eoio/base/world.h"
#include "eoio/fs/fs.h"
#include "eoio/target/folder_chain.h"
#include "eoio/target/target.h"

/* What this run knows of the rename to a final name, if that has not confirmed its parcel. */
struct publishing {
    enum error_kind answer;
    bool harmless;  /* If the file is still there, it was not shown. */
    bool was_there; /* It was seen just before. If it is gone, it has moved despite the answer. */
};

struct folder {
    struct target target;
    const struct target_settings *settings;
    struct fs *fs;
    const struct world *world;
    const char *temporary; /* The folder of the dot files. */
    struct fs *spare;      /* For the next side, or NULL. */
    bool spare_has_served; /* A side has left it ready for large files. */
    bool is_side;          /* It was split off, and only uploads. */
    bool lent;             /* A side has its connection, and it has made no other. */
    bool down;             /* The last attempt to connect failed. */
    uint64_t round;        /* Counts calls, to date the knowledge that a name is free. */
    bool rehearsed;        /* A witness has been through all that a file goes through. */
    bool suspect;          /* No witness has passed since a dot file vanished. */
    char *passes;          /* A local file with a byte for each probation passed, or NULL. */
    struct fs *(*new_fs)(const struct fs_settings *settings); /* For staging, or NULL. */
    bool has_published;
    int doubtful_renames; /* Before that. */
    /* By temporary path, each `struct publishing` that was not acknowledged. */
    struct table unacknowledged;
    struct table contested; /* The final paths that a rename without an answer may yet take. */

    bool vague; /* The server answers "failure" about a name that is not there. */
    /* By folder that was listed in this window, a table of all that may lie under a final name. */
    struct table listings;
    struct table presumed; /* Under write_only, the folders that were made in this window. */
    struct table unsynced; /* The paths of folders below the final one that have changed. */
    struct chains chains;
};

/* A parcel's mark is 0 until its upload may have left a file, then MARK_PLACED or a later round. */
enum {
    MARK_PLACED = 1
};

#define FOLDER_MAY_HAVE_COPIED                                                                     \
    "its rename may have copied it, and the receiver may have taken the copy (where renames are "  \
    "all or nothing, set atomic = yes)"

/* A parcel stands for its file, and once its trigger is owed for that. This gives such a one for
 * any parcel, without a result. */
struct parcel folder_trigger_of(const struct parcel *parcel);
bool folder_is_trigger(const struct parcel *parcel);
bool folder_has_failed(const struct parcel *parcel);

/* The caller frees these paths. */
char *folder_witness(const struct folder *folder, const char *window);
char *folder_empty_witness(const struct folder *folder, const char *window);
char *folder_trial(const struct folder *folder, const char *window, bool renamed);
char *folder_first_name(const struct folder *folder, const struct parcel *parcel);
char *folder_second_name(const struct folder *folder, const struct parcel *parcel);
/* The same, of a file that has its first name in any folder. */
char *folder_second_of(const struct folder *folder, const char *path);
char *folder_final_name(const struct folder *folder, const struct parcel *parcel);

bool folder_reach(struct folder *folder, struct error *err);
/* The same; on failure, every parcel fails. */
bool folder_connect(struct folder *folder, struct parcel **parcels, size_t count);
void folder_fail(struct parcel *parcel, const struct error *error);

/* By the job's word, or else by what the present connection has shown. */
bool folder_is_atomic(const struct folder *folder);
/* rclone looks for a file that it has renamed, and answers "no such file" if the receiver was
 * quicker. Where that may be, a look just before tells it from a file that had vanished. */
bool folder_is_wary(const struct folder *folder);
/* Whether a rename that ended in this kind of error, and left its old name, showed nothing. */
bool folder_rename_did_nothing(const struct folder *folder, enum error_kind kind);

/* Whether a name is on a folder target, also on a server that answers "failure" for a missing file.
 * There a listing decides, since the same answer may be a real failure. */

/* Runs the requests. An FS_STAT of a name that is not there ends as ERROR_NOT_FOUND, or, if the
 * server tells that of no name, as ERROR_REFUSED with advice. */
void folder_look(struct folder *folder, struct fs_batch *batch);
/* Runs removals. One of a name that is not there ends as ERROR_NOT_FOUND, however it was refused.
 */
void folder_remove(struct folder *folder, struct fs_batch *batch);

/* One listing of the final names serves until they are forgotten, so each that eoio may create has
 * to be announced. */
void folder_expect_name(struct folder *folder, const char *path);
void folder_forget_names(struct folder *folder);

/* A path in `directory` that no file has. The caller frees it. */
char *folder_absent_path(const char *directory);

/* The way to a final name. A rename may replace what is there, and follows a link that stands for a
 * folder. So each name is looked at just before it is given, and so is each folder in it. */

/* Fails each parcel whose name is not known to be free, or whose trigger's is not. Makes the
 * folders that they lack. */
void folder_claim_names(struct folder *folder, struct parcel **parcels, size_t count);

/* The same looks, riding along with other requests. Start as {0}. */
struct name_check {
    struct fs_batch batch;
    struct table looks; /* These two have places in the batch, by path. */
    struct table makings;
};

void folder_ask_names(const struct folder *folder, struct name_check *check,
                      const struct parcel *parcel);
/* Once it has run: spares the parcel a look of its own in this round, if all is well. */
void folder_note_names(const struct folder *folder, const struct name_check *check,
                       struct parcel *parcel);
void name_check_free(struct name_check *check);

/* Gives parcels their final names. */
typedef void folder_deed(struct folder *folder, struct parcel **parcels, size_t count);
/* Does that for files whose names are claimed, and then for the triggers of those that have
 * arrived. It begins again where a folder has gone meanwhile. */
void folder_show(struct folder *folder, struct parcel **parcels, size_t count, folder_deed *deed);

/* For a deed, at the last moment: outside the hours, fails all but triggers. */
void folder_mind_hours(const struct folder *folder, struct parcel **parcels, size_t count);

/* The folders in its name may have changed. */
void folder_note_change(struct folder *folder, const struct parcel *parcel);
/* Takes over what a side has noted. */
void folder_adopt_changes(struct folder *folder, struct folder *side);
bool folder_sync_names(struct target *target, struct error *err);

/* A deed, by renames. */
void folder_move_in(struct folder *folder, struct parcel **parcels, size_t count);

/* A window's witness meets whatever would befall the window's files, and before they do: a server
 * that forbids renames or looks, and a receiver that takes dot files. It is older than they are,
 * named like them and not empty, so while it stands nobody is taking them. */

/* Until one has passed, a trial file is renamed beside it, and both are left for a probation: none
 * in a folder that has passed several, and a long one in a suspect folder. If they vanish from any
 * other, it gets that second chance. Fails with ERROR_REFUSED and advice where the job or the
 * target has to change. */
bool folder_place_witness(struct folder *folder, const char *window, struct error *err);

/* Adds the removal of the witness, and then of what lies beside it. */
void folder_drop_witness(const struct folder *folder, const char *window, struct fs_batch *batch);

/* Whether a witness of this size says that its window has a chain folder. */
bool folder_witness_tells_of_chains(uint64_t size);
/* Fails with ERROR_NOT_FOUND if it is gone. */
bool folder_find_witness(struct folder *folder, const char *window, struct error *err);
/* Whether the next witness is left for a moment, as in the first runs on a target. */
bool folder_is_on_probation(const struct folder *folder);
/* The probation under publish = direct, which places no witness. */
bool folder_try_direct(struct folder *folder, struct error *err);

/* One folder can have two addresses, and pickup would then take each delivery for a duplicate. The
 * store's owner mark or a claim in the target gives that away, or else the witness of `window`,
 * unless that is NULL, in staging. Fails then with ERROR_REFUSED. It looks only if a comparison is
 * due, or `again`. */
bool folder_is_not_staging(struct folder *folder, const char *window, bool again,
                           enum comparison *found, struct error *err);

/* For when `path` has vanished: sets ERROR_REFUSED with advice. Removes the witness of `window`,
 * unless that is NULL, so that no later run takes a missing file of it for delivered. */
bool folder_lose_trust(struct folder *folder, const char *window, const char *path,
                       struct error *err);

/* Reading and clearing what a folder target has left behind: these are its calls of the same
 * names. */

void folder_resolve(struct target *target, struct parcel **parcels, size_t count);
void folder_resolve_direct(struct target *target, struct parcel **parcels, size_t count);
bool folder_take_back(struct target *target, struct parcel **parcels, size_t count);
bool folder_retire(struct target *target, const char *window, struct error *taken);
bool folder_sweep(struct target *target, const char *prefix);

/* What `eoio check` tries in a folder. It shows nothing there but dot names. */

/* What follows if a folder forbids renames. */
enum renaming {
    RENAMING_NEEDED,
    RENAMING_OPTIONAL, /* Staging does without by itself. */
};

/* Logs in, then creates a dot file in `folder`, renames it and removes it. */
bool folder_check(struct fs *fs, const char *folder, enum renaming renaming, struct texts *notes,
                  struct error *err);

/* A folder target's check(): takes a witness through the steps of a delivery. */
bool folder_check_target(struct target *target, struct texts *notes, struct error *err);
/* After that: fails if no folder can be made there. A drop box is not tried. */
bool folder_check_subfolders(struct target *target, struct error *err);

#endif
