#include "eoio/store/lease_lock.h"

#include "eoio/store/handle.h"
#include "eoio/store/home.h"
#include "eoio/store/lease_tables.h"

#include <unistd.h>

void store_hold(struct store *store, struct lease *lease)
{
    store->lease = lease;
    store->claiming = true;
}

bool store_is_leased(const struct store *store)
{
    return store->lease != NULL;
}

static bool lease_alone(struct store *store, struct error *err)
{
    static const struct log silent = {0};
    struct keeper *keeper = keeper_new(lease_tables_board(store_location(store)),
                                       holder_of_process("takeover"), &world_real, &silent);
    struct lease *lease =
        keeper_offer(keeper, (struct lease_offer){store->job, "", .log = &silent});
    if (!lease_try(lease, err)) {
        keeper_free(keeper);
        return false;
    }
    store->keeper = keeper;
    store_hold(store, lease);
    return true;
}

bool store_lock_run(struct store *store, struct error *err)
{
    if (store_is_shared(store))
        return lease_alone(store, err);
    store->run_lock = home_lock(store->folder, err);
    store->claiming = store->run_lock >= 0;
    return store->claiming;
}

bool store_is_running(struct store *store)
{
    if (store->lease || !store_is_shared(store))
        return store->lease || home_is_locked(store->folder);
    struct job_holders holders = lease_tables_holders(store);
    bool running = holders.holder.id != NULL;
    job_holders_free(&holders);
    return running;
}

bool store_is_mirrored(struct store *store)
{
    return db_number(&store->keys,
                     "SELECT length(current_setting('synchronous_standby_names'))::bigint", "");
}

int64_t store_proven_version(struct store *store)
{
    int64_t noted = mark_number(store, MARK_MOVED_VERSION);
    if (noted || !store_is_shared(store))
        return noted - 1;
    return (int64_t)db_version(&store->keys);
}

/* Commits after a move must not pass for those that it has lost. */
static void note_move(struct store *store)
{
    if (!mark_number(store, MARK_MOVED_VERSION) && store_has_moved(store))
        mark_set_number(store, MARK_MOVED_VERSION, (int64_t)db_version(&store->keys) + 1);
}

void lease_lock_check(struct store *store)
{
    bool ours = store->claiming ? !store->lease || lease_confirm(store->lease, store)
                                : !store->epoch || mark_number(store, MARK_EPOCH) == store->epoch;
    if (!ours && !store_failed(store))
        error_set(&store->keys.failure, ERROR_STORE, "%s: another run has taken this job over%s",
                  store->folder, store->lease ? "" : ". Was run.lock removed?");
    if (store_is_shared(store) && (store->claiming || !store->epoch))
        note_move(store);
    if (store->claiming)
        store->epoch = mark_raise(store, MARK_EPOCH);
}

void lease_lock_committed(struct store *store)
{
    if (store->lease)
        lease_note_commit(store->lease, (int64_t)db_version(&store->keys));
    store->claiming = false;
}

void lease_lock_close(struct store *store)
{
    if (store->run_lock >= 0)
        close(store->run_lock);
    keeper_free(store->keeper);
}
