#include "eoio/operate/decide.h"

#include "eoio/base/memory.h"
#include "eoio/core/record.h"
#include "eoio/pickup/owner.h"
#include "eoio/store/backup.h"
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

/* A takeover ends these, and none that a person had set. */
static bool note_new_holds(const struct desk *desk, const bool *held, struct error *err)
{
    store_begin(desk->store);
    for (const struct settings *view = desk->job; view; view = view->next) {
        store_select_target(desk->store, view->target.name);
        if (!*held++)
            mark_set_number(desk->store, MARK_RESTORE_HOLD, mark_number(desk->store, MARK_HELD));
    }
    return store_end(desk->store, err);
}

static bool hold_copy(const struct settings *job, const char *folder, const struct log *log,
                      const struct decider *decider, struct error *err)
{
    struct desk desk = {.job = job,
                        .store = store_open(location_of(folder), job->name, err),
                        .world = &world_real,
                        .log = log,
                        .decider = {decider->user, "restored from a backup"}};
    if (!desk.store)
        return false;
    struct ledger ledger = {
        .job = job, .rules = &job->order, .store = desk.store, .world = desk.world, .log = log};
    ledger_begin(&ledger);
    ledger_record(&ledger, record_new("restored"), decider);
    mark_set_text(desk.store, MARK_PLACE, "a backup");
    owner_inherit(desk.store, store_id(desk.store));
    bool *held = memory_new(settings_target_count(job), sizeof *held);
    size_t at = 0;
    for (const struct settings *view = job; view; view = view->next) {
        store_select_target(desk.store, view->target.name);
        held[at++] = mark_number(desk.store, MARK_HELD);
    }
    store_select_target(desk.store, NULL);
    bool ok = ledger_end(&ledger, err) && decide_hold(&desk, NULL, true, err) &&
              note_new_holds(&desk, held, err);
    free(held);
    store_close(desk.store);
    return ok;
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

bool restore_store(const struct settings *job, const char *folder, const struct log *log,
                   const struct decider *decider, struct error *err)
{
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
    bool ok = copy_backup(job, folder, copy, err) && hold_copy(job, copy, log, decider, err) &&
              install(copy, state, former, log, err);
    if (lock >= 0)
        close(lock);
    free(former);
    free(copy);
    free(resolved);
    return ok;
}
