#include "eoio/pickup/folders.h"

#include "eoio/pickup/screening.h"
#include "eoio/pickup/staged_name.h"
#include "eoio/pickup/tree.h"

#include <inttypes.h>
#include <stdlib.h>

#define DOUBLE_OF "it has the name, size and time of "

/* What a file keeps when its folder is renamed. */
static char *looks_of(const char *name, uint64_t size, int64_t modified)
{
    return text_format("%s/%" PRIu64 "/%" PRId64, staged_name_last(name), size, modified);
}

static char *note_name(const char *home)
{
    return text_format("%s.", home);
}

void folders_open(struct folders *folders, struct poll *poll, bool taken_over)
{
    *folders = (struct folders){poll, .taken_over = taken_over};
    const struct staging_note *note = NULL;
    for (size_t i = 0; (note = poll_at(poll, i)); i++) {
        if (note->kind == STAGED_GIVEN_UP)
            table_put(&folders->given_up, note->name, folders);
        if (staging_note_is_folder(note) && note->doubtful)
            table_put(&folders->doubted, note->name, folders);
        if (pattern_depth(poll->ledger->job->pattern) && staging_note_is_stored(note) &&
            staged_name_last(note->name)[0] != '.') {
            char *looks = looks_of(note->name, note->size, note->modified);
            table_put(&folders->in_place, looks, note->name);
            free(looks);
        }
    }
}

void folders_see(struct folders *folders, const char *folder, const char *trouble)
{
    if (!trouble) {
        table_put(&folders->listed, folder, folders);
    } else if (!table_get(&folders->poll->unlisted, folder)) {
        table_put(&folders->poll->unlisted, folder, text_copy(trouble));
        texts_add(&folders->names, folder);
    }
}

bool folders_inherit(const struct folders *folders, const char *name)
{
    return folders->taken_over || staged_name_is_within(&folders->doubted, name);
}

bool folders_inherit_any(const struct folders *folders)
{
    const struct staging_note *note = NULL;
    for (size_t i = 0; folders->doubted.root && (note = poll_at(folders->poll, i)); i++)
        if (staging_note_is_folder(note) && note->doubtful &&
            !poll_has_unlisted(folders->poll, note->name))
            return true;
    return folders->taken_over;
}

static void miss(struct folders *folders, const char *folder)
{
    const struct settings *job = folders->poll->ledger->job;
    char *path = text_shell_word(job->path);
    char *dashless = text_format("%s%s", *folder == '-' ? "./" : "", folder);
    char *word = text_shell_word(dashless);
    char *trouble = text_format(FOLDERS_GONE ", or has been renamed. Bring it back, or if it is "
                                             "gone for good: eoio accept %s %s --reason \"...\"",
                                path, word);
    folders_see(folders, folder, trouble);
    free(trouble);
    free(word);
    free(dashless);
    free(path);
}

/* For the folders that the notes of one kind depend on. */
static void find_missing(struct folders *folders, enum staging_kind kind)
{
    const struct staging_note *note = NULL;
    for (size_t i = 0; (note = poll_at(folders->poll, i)); i++) {
        if (note->kind != kind || (kind == STAGED_UNLISTED && !note->doubtful))
            continue;
        char *folder = staged_name_folder(note->name);
        if (*folder && !table_get(&folders->listed, folder) &&
            !poll_has_unlisted(folders->poll, folder) &&
            !staged_name_is_within(&folders->given_up, folder) &&
            staged_name_is_polled(folders->poll->ledger->job, folder))
            miss(folders, folder);
        free(folder);
    }
}

/* The file's home, unless files have been taken from that. */
static char *new_home(const struct poll *poll, const char *name)
{
    char *home = staged_name_home(poll->ledger->job, name);
    char *noted = home ? note_name(home) : NULL;
    if (noted && poll_recall(poll, noted))
        text_replace(&home, NULL);
    free(noted);
    return home;
}

/* As a new partner's first file does, and no file of a folder that was in use. */
static bool begins_a_count(const struct settings *job, const char *name)
{
    char *lane = NULL;
    struct position position;
    struct error unfit = {0};
    bool begins = pattern_gives_seq(job->pattern) && !pattern_has_periods(job->pattern) &&
                  staged_name_parse(job, name, &lane, &position, &unfit) &&
                  number_compare(position.seq, job->order.first) == 0;
    error_clear(&unfit);
    free(lane);
    return begins;
}

static const char *first_gone(const struct folders *folders)
{
    for (size_t i = 0; i < folders->names.count; i++)
        if (text_starts(table_get(&folders->poll->unlisted, folders->names.items[i]), FOLDERS_GONE))
            return folders->names.items[i];
    return NULL;
}

/* In another lane, a partner's files would overtake its earlier ones, and be missed in its own. */
static void suspect_new_homes(struct folders *folders, const struct stageds *files)
{
    const char *gone = first_gone(folders);
    if (!gone)
        return;
    char *trouble = text_format("it is new, and may be %s under another name. It is polled once "
                                "that is back, or is accepted as gone.",
                                gone);
    struct table counting = {0};
    struct texts homes = {0};
    for (const struct staged *file = files->items; file < files->items + files->count; file++) {
        char *home = new_home(folders->poll, file->name);
        if (home && begins_a_count(folders->poll->ledger->job, file->name))
            table_put(&counting, home, folders);
        else if (home)
            texts_add(&homes, home);
        free(home);
    }
    for (size_t i = 0; i < homes.count; i++)
        if (!table_get(&counting, homes.items[i]))
            folders_see(folders, homes.items[i], trouble);
    texts_free(&homes);
    table_free(&counting, NULL);
    free(trouble);
}

/* Its own note keeps the suspicion, since that of the stored file will go. */
static char *suspect_double(const struct folders *folders, const struct staged *file)
{
    const struct staging_note *before = poll_recall(folders->poll, file->name);
    if (before && before->detail && text_starts(before->detail, DOUBLE_OF) &&
        staged_is_like(file, before))
        return text_copy(before->detail);
    char *home = folders->in_place.root ? new_home(folders->poll, file->name) : NULL;
    if (!home)
        return NULL;
    char *looks = looks_of(file->name, file->size, file->modified);
    const char *stored = table_get(&folders->in_place, looks);
    char *cause = stored ? text_format(DOUBLE_OF "%s, which has been taken, so its folder may be "
                                                 "that one renamed or copied. If so, remove it",
                                       stored)
                         : NULL;
    char *advice = cause ? screening_advice(folders->poll->ledger->job, file->name, cause) : NULL;
    free(cause);
    free(looks);
    free(home);
    return advice;
}

bool folders_leave_double(struct folders *folders, const struct staged *file)
{
    char *advice = file->original ? NULL : suspect_double(folders, file);
    bool left = advice && !screening_is_accepted(folders->poll->ledger->store, file->name);
    if (left)
        poll_leave(folders->poll, file, STAGED_STRAY, advice);
    free(advice);
    return left;
}

static void keep_notes(struct folders *folders)
{
    const struct staging_note *note = NULL;
    for (size_t i = 0; (note = poll_at(folders->poll, i)); i++) {
        char *home = note->kind == STAGED_HOME ? staged_name_folder(note->name) : NULL;
        bool outdated = note->kind == STAGED_UNLISTED && !note->doubtful;
        if ((home && table_get(&folders->listed, home)) ||
            (!outdated && poll_has_unlisted(folders->poll, note->name)))
            poll_keep(folders->poll, note->name);
        free(home);
    }
}

static void note_unlisted(struct folders *folders, char *folder)
{
    struct poll *poll = folders->poll;
    const struct staging_note *before = poll_recall(poll, folder);
    char *lane = NULL;
    pattern_leads_through(poll->ledger->job->pattern, folder, &lane);
    struct staging_note note = {folder,
                                STAGED_UNLISTED,
                                .first_seen = before ? before->first_seen : poll->now,
                                .changed = poll->now,
                                .detail = table_get(&folders->poll->unlisted, folder),
                                .lane = lane ? lane : (char *)STAGED_ANY_LANE,
                                .doubtful = folders_inherit(folders, folder),
                                .unplaced = true};
    if (before && before->kind == note.kind && before->doubtful == note.doubtful &&
        text_equal(before->detail, note.detail) && text_equal(before->lane, note.lane))
        poll_keep(poll, folder);
    else
        poll_write(poll, &note);
    free(lane);
}

bool folders_conclude(struct folders *folders, const struct stageds *files, struct error *err)
{
    struct ledger *ledger = folders->poll->ledger;
    if (!pattern_depth(ledger->job->pattern))
        return true;
    find_missing(folders, STAGED_HOME);
    find_missing(folders, STAGED_UNLISTED);
    find_missing(folders, STAGED_CLAIMING);
    suspect_new_homes(folders, files);
    keep_notes(folders);
    if (!folders->names.count)
        return true;
    ledger_begin(ledger);
    for (size_t i = 0; i < folders->names.count; i++)
        note_unlisted(folders, folders->names.items[i]);
    return ledger_end(ledger, err);
}

void folders_free(struct folders *folders)
{
    table_free(&folders->listed, NULL);
    table_free(&folders->doubted, NULL);
    table_free(&folders->given_up, NULL);
    table_free(&folders->in_place, NULL);
    texts_free(&folders->names);
}

void folders_remember(struct ledger *ledger, const char *name)
{
    char *home = staged_name_home(ledger->job, name);
    if (!home)
        return;
    struct staging_note note = {note_name(home), STAGED_HOME, .first_seen = ledger->now,
                                .changed = ledger->now};
    staging_save(ledger->store, &note);
    staging_note_free(&note);
    free(home);
}

bool folders_forget_emptied(struct poll *poll, struct fs *fs, const struct texts *names,
                            const struct texts *staying, struct error *err)
{
    const struct settings *job = poll->ledger->job;
    struct fs_batch batch = {0};
    struct table asked = {0};
    struct texts homes = {0};
    for (size_t i = 0; i < staying->count; i++) {
        char *home = staged_name_home(job, staying->items[i]);
        if (home)
            table_put(&asked, home, poll);
        free(home);
    }
    for (size_t i = 0; i < names->count; i++) {
        char *home = staged_name_home(job, names->items[i]);
        if (home && !table_get(&asked, home)) {
            table_put(&asked, home, poll);
            texts_add(&homes, home);
            fs_batch_add(&batch, FS_STAT, tree_path(job, home), NULL);
        }
        free(home);
    }
    bool ok = fs_batch_ask(&batch, fs, err);
    if (ok && homes.count) {
        ledger_begin(poll->ledger);
        for (size_t i = 0; i < homes.count; i++) {
            char *name = note_name(homes.items[i]);
            if (batch.requests[i].error.kind == ERROR_NOT_FOUND)
                poll_forget(poll, name);
            free(name);
        }
        ok = ledger_end(poll->ledger, err);
    }
    texts_free(&homes);
    table_free(&asked, NULL);
    fs_batch_free(&batch);
    return ok;
}
