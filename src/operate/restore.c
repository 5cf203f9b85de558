#include "eoio/operate/decide.h"

#include "eoio/base/file.h"
#include "eoio/core/record.h"
#include "eoio/ledger/targets.h"
#include "eoio/pickup/owner.h"
#include "eoio/store/backup.h"
#include "eoio/store/copy.h"
#include "eoio/store/home.h"
#include "eoio/store/marks.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static bool copy_backup(const struct settings *job, const char *from, const char *to,
                        struct error *err)
{
    struct store *backup = store_open_backup(location_of(from), job->name, err);
    bool ok = backup && backup_write(backup, to, err);
    store_close(backup);
    return ok;
}

/* A person's hold from before the backup gives way to a new one, since its release would not be
 * meant for files that have gone out meanwhile. */
static void hold_target(struct ledger *ledger, const char *user)
{
    struct store *store = ledger->store;
    if (!targets_is_held_by_restore(store))
        mark_set_number(store, MARK_FORMER_HOLD, mark_number(store, MARK_HELD));
    mark_set_number(store, MARK_HELD, ledger->now);
    mark_set_number(store, MARK_RESTORE_HOLD, ledger->now);
    ledger_record(ledger, record_new("held"), &(struct decider){user, "restored from a backup"});
}

/* A target that joins later takes over the main one's hold. */
static bool hold_copy(const struct desk *desk, struct store *copy, struct error *err)
{
    const struct settings *job = desk->job;
    struct ledger ledger = {job, &job->order, copy, desk->world, .log = desk->log};
    ledger_begin(&ledger);
    ledger_record(&ledger, record_new("restored"), &desk->decider);
    mark_set_text(copy, MARK_PLACE, "a backup");
    /* A copy's own commits prove nothing of those that its original has made since. */
    mark_set_number(copy, MARK_MOVED_VERSION, 1);
    owner_inherit(copy, store_id(copy));
    for (const struct settings *view = job; view; view = view->next) {
        ledger_select(&ledger, view);
        if (view == job || targets_is_member(copy))
            hold_target(&ledger, desk->decider.user);
    }
    ledger_select(&ledger, job);
    return ledger_end(&ledger, err);
}

static bool move(const char *from, const char *to, struct error *err)
{
    if (rename(from, to) != 0)
        return error_system(err, errno, "cannot rename %s to %s", from, to);
    char *copy = text_copy(to);
    bool ok = home_sync(dirname(copy), err);
    free(copy);
    return ok;
}

/* The copy is whole and held before it takes the state folder's name. Where there is a folder
 * already, the two change names in one step, so that no run can find none and begin a new store. */
static bool install(const char *copy, const char *state, const char *former, const struct log *log,
                    struct error *err)
{
    if (access(state, F_OK) != 0)
        return move(copy, state, err);
    if (renameat2(AT_FDCWD, copy, AT_FDCWD, state, RENAME_EXCHANGE) != 0)
        return error_system(err, errno, "cannot put %s in the place of %s", copy, state);
    if (!move(copy, former, err))
        return false;
    log_say(log, LOG_INFO, "the former state folder is now %s", former);
    return true;
}

static bool restore_to_folder(const struct desk *desk, const char *folder, struct error *err)
{
    const struct settings *job = desk->job;
    int lock = -1;
    if (access(job->state, F_OK) == 0) {
        if (!home_enter(job->state, false, err) || (lock = home_lock(job->state, err)) < 0)
            return false;
    }
    /* Where the state folder is a link, the store belongs at its end, on that disk. */
    char *resolved = realpath(job->state, NULL);
    const char *state = resolved ? resolved : job->state;
    int64_t now = world_real.now(&world_real);
    char *copy = text_format("%s.restoring-%" PRId64, state, now);
    char *former = text_format("%s.former-%" PRId64, state, now);
    struct store *store =
        copy_backup(job, folder, copy, err) ? store_open(location_of(copy), job->name, err) : NULL;
    bool ok = store && hold_copy(desk, store, err);
    store_close(store);
    ok = ok && install(copy, state, former, desk->log, err);
    if (lock >= 0)
        close(lock);
    free(former);
    free(copy);
    free(resolved);
    return ok;
}

/* A backup of an earlier release stays as it is, and a copy of it is migrated. */
static bool load_backup(const struct settings *job, const char *folder, struct store *to,
                        struct error *err)
{
    char *migrated = file_join(folder, "migrated");
    struct store *backup = store_open_backup(location_of(folder), job->name, err);
    bool ok = backup && (store_lock_run(backup, err) || error_wrap(err, "%s", folder));
    if (ok && store_awaits_migration(backup)) {
        backup_remove(migrated);
        struct store *present = backup_write(backup, migrated, err)
                                    ? store_open(location_of(migrated), job->name, err)
                                    : NULL;
        ok = present && copy_store(present, to, err);
        store_close(present);
        backup_remove(migrated);
    } else if (ok) {
        ok = copy_store(backup, to, err);
    }
    store_close(backup);
    free(migrated);
    return ok;
}

/* Its holder may only have been frozen, so the epoch must not go back. */
static bool keep_former(const struct desk *desk, struct store *former, struct store *copy,
                        const char *folder, struct error *err)
{
    store_view(former);
    int64_t epoch = mark_number(former, MARK_EPOCH);
    if (!store_end(former, err))
        return false;
    store_begin(copy);
    if (mark_number(copy, MARK_EPOCH) < epoch)
        mark_set_number(copy, MARK_EPOCH, epoch);
    char *kept = text_format("%s/former-%" PRId64, folder, desk->world->now(desk->world));
    bool ok = store_end(copy, err) && backup_write(former, kept, err);
    if (ok)
        log_say(desk->log, LOG_INFO, "the former store is kept as the backup %s", kept);
    free(kept);
    return ok;
}

/* The copy is whole and held, under a name that no job can have, before one commit makes it the
 * job's. The next restore clears away one that a kill has left. */
static bool replace_in_database(const struct desk *desk, const char *folder, struct store *former,
                                struct error *err)
{
    const struct settings *job = desk->job;
    char *name = text_format("%s~restoring", job->name);
    bool created = false;
    struct store *lock = store_create(settings_location(job), name, desk->world, &created, err);
    bool ours = lock && store_lock_run(lock, err);
    bool ok = ours && load_backup(job, folder, lock, err);
    struct error unheard = {0};
    struct store *copy =
        ours ? store_open(settings_location(job), name, ok ? err : &unheard) : NULL;
    ok = ok && copy && hold_copy(desk, copy, err) &&
         (!former || keep_former(desk, former, copy, folder, err)) &&
         copy_install(copy, job->name, former, err);
    if (!ok && copy)
        copy_discard(copy, &unheard);
    error_clear(&unheard);
    store_close(copy);
    store_close(lock);
    free(name);
    return ok;
}

static bool restore_to_database(const struct desk *desk, const char *folder, struct error *err)
{
    struct store *former = store_open(settings_location(desk->job), desk->job->name, err);
    if (err->kind == ERROR_NOT_FOUND)
        error_clear(err);
    bool ok = !err->kind && (!former || store_lock_run(former, err)) &&
              replace_in_database(desk, folder, former, err);
    store_close(former);
    return ok;
}

bool restore_store(const struct settings *job, const char *folder, const struct log *log,
                   const struct decider *decider, struct error *err)
{
    struct desk desk = {.job = job, .world = &world_real, .log = log, .decider = *decider};
    return (location_is_url(job->state) ? restore_to_database : restore_to_folder)(&desk, folder,
                                                                                   err);
}
