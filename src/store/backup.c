#include "eoio/store/backup.h"

#include "eoio/base/file.h"
#include "eoio/base/memory.h"
#include "eoio/base/text.h"
#include "eoio/store/copy.h"
#include "eoio/store/handle.h"
#include "eoio/store/home.h"
#include "eoio/store/payload_files.h"
#include "eoio/store/sqlite_db.h"

#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

static bool is_empty(const char *folder, struct error *err)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return errno == ENOENT || error_system(err, errno, "cannot use %s", folder);
    const struct dirent *item = readdir(listing);
    while (item && (text_equal(item->d_name, ".") || text_equal(item->d_name, "..")))
        item = readdir(listing);
    bool empty = item == NULL;
    closedir(listing);
    return empty || error_set(err, ERROR_EXISTS, "%s is not empty; name a new folder", folder);
}

static bool copy(struct db *from, const char *folder, const char *name, struct error *err)
{
    struct db to;
    bool ok = db_open(&to, folder, name, true, err);
    if (ok) {
        db_script(&to, "PRAGMA synchronous = FULL");
        sqlite3_backup *backup = sqlite3_backup_init(to.sqlite, "main", from->sqlite, "main");
        int stepped = backup ? sqlite3_backup_step(backup, -1) : SQLITE_ERROR;
        if (sqlite3_backup_finish(backup) != SQLITE_OK || stepped != SQLITE_DONE)
            db_fail(&to);
        ok = db_report(&to, err);
    }
    db_close(&to);
    return ok;
}

static bool copy_files(struct store *store, const char *folder, struct error *err)
{
    /* The keys are copied as of the moment at which the payloads stop changing. They go last, so
     * that a copy which was cut short is not taken for a store. */
    db_lock(&store->payloads, LOCK_SH);
    store_view(store);
    db_number(&store->keys, "SELECT 1 FROM identity", "");
    bool ok = db_report(&store->payloads, err) &&
              copy(&store->payloads, folder, "payloads.db", err) &&
              payload_files_copy(store->folder, folder, err);
    db_unlock(&store->payloads);
    ok = ok && copy(&store->keys, folder, "keys.db", err);
    return store_end(store, err) && ok && home_sync(folder, err);
}

static int remove_one(const char *path, const struct stat *info, int type, struct FTW *walk)
{
    (void)info, (void)type, (void)walk;
    return remove(path);
}

void backup_remove(const char *folder)
{
    nftw(folder, remove_one, 4, FTW_DEPTH | FTW_PHYS);
}

static bool move_up(const char *inner, const char *folder, const char *name, struct error *err)
{
    char *from = file_join(inner, name);
    char *to = file_join(folder, name);
    bool ok = access(from, F_OK) != 0 ||
              ((rename(from, to) == 0 || error_system(err, errno, "cannot rename %s", from)) &&
               home_sync(folder, err));
    free(to);
    free(from);
    return ok;
}

/* It is a store from its first commit on, so it is filled in a folder within. Its keys come up
 * last. Closing leaves the write-ahead log only if that could not be applied. */
static bool copy_rows(struct store *store, const char *folder, struct error *err)
{
    static const char *const names[] = {"payloads", "payloads.db", "keys.db-wal", "keys.db"};
    char *inner = file_join(folder, "unfinished");
    bool created = false;
    struct store *to = store_create(location_of(inner), store->job, &world_real, &created, err);
    bool ok = to && copy_store(store, to, err);
    store_close(to);
    for (size_t i = 0; ok && i < COUNT_OF(names); i++)
        ok = move_up(inner, folder, names[i], err);
    backup_remove(inner);
    free(inner);
    return ok;
}

bool backup_write(struct store *store, const char *folder, struct error *err)
{
    return is_empty(folder, err) && home_enter(folder, true, err) &&
           (store_is_shared(store) ? copy_rows : copy_files)(store, folder, err);
}
