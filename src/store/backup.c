#include "eoio/store/backup.h"

#include "eoio/base/text.h"
#include "eoio/store/handle.h"
#include "eoio/store/home.h"
#include "eoio/store/payload_files.h"
#include "eoio/store/sqlite_db.h"

#include <dirent.h>
#include <errno.h>
#include <sys/file.h>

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

bool backup_write(struct store *store, const char *folder, struct error *err)
{
    if (!is_empty(folder, err) || !home_enter(folder, true, err))
        return false;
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
