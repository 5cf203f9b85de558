#include "eoio/notify/courier.h"

#include "eoio/base/file.h"
#include "eoio/base/memory.h"
#include "eoio/base/table.h"
#include "eoio/fs/fs.h"
#include "eoio/ledger/notices.h"
#include "eoio/store/lease_lock.h"
#include "eoio/store/marks.h"
#include "eoio/store/payloads.h"
#include "eoio/store/queue.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    HEAD_SIZE = 512 /* Holds an acknowledgement's job. */
};

struct load {
    const struct notice *notice;
    struct buffer text;
    struct payload_reader reader; /* Its source serves `text` as well. */
};

/* A payload that is gone, or was damaged, has no copy to make. */
static bool open_load(struct store *store, const struct notice *notice, struct load *load,
                      bool *wanted, struct error *err)
{
    load->notice = notice;
    *wanted = true;
    if (notice->body) {
        load->text = (struct buffer){.data = notice->body, .size = strlen(notice->body)};
        load->reader.source = source_of_buffer(&load->text);
        return true;
    }
    struct entry entry;
    store_view(store);
    *wanted = queue_find_file(store, notice->entry, &entry);
    payload_reader_open(&load->reader, store, entry.payload, entry.size, &entry.sha256);
    entry_free(&entry);
    return store_end(store, err);
}

/* One attempt at a folder. */
struct drop {
    struct fs *fs;
    const char *folder;
    struct store *store;
    int64_t round;
};

static char *temporary_path(const struct drop *drop, const struct notice *notice)
{
    char *name = text_format(".eoio-n%s-%" PRId64 "-%" PRId64 ".tmp", store_id(drop->store),
                             notice->id, drop->round);
    char *path = file_join(drop->folder, name);
    free(name);
    return path;
}

/* Of notices that have no copy to make any more, too. */
static bool remove_temporaries(const struct drop *drop, const struct notices *notices, size_t from,
                               struct error *err)
{
    struct fs_batch batch = {0};
    for (size_t i = from; i < notices->count; i++) {
        fs_batch_add(&batch, FS_REMOVE, temporary_path(drop, &notices->items[i]), NULL);
        fs_batch_add(&batch, FS_STAT, temporary_path(drop, &notices->items[i]), NULL);
    }
    fs_batch_run(&batch, drop->fs);
    /* Some servers refuse every removal, and some say "failure" of a file that is not there. */
    bool vague = false;
    for (size_t i = 0; i < batch.count; i += 2)
        vague |= !request_is_settled(&batch.requests[i]) &&
                 batch.requests[i + 1].error.kind == ERROR_FAILED;
    if (vague)
        fs_batch_settle(&batch, drop->fs, drop->folder, true);
    bool ok = true;
    for (size_t i = 0; ok && i < batch.count; i += 2)
        ok = request_is_settled(&batch.requests[i]) ||
             batch.requests[i + 1].error.kind == ERROR_NOT_FOUND ||
             error_copy(err, &batch.requests[i].error);
    fs_batch_free(&batch);
    return ok;
}

/* Each attempt has names of its own, which no late rename of the one before can publish half
 * written. They are numbered in the store, so that it can first remove what that one left. */
static bool begin_round(struct drop *drop, const struct notices *notices, struct error *err)
{
    enum mark mark = notices->items[0].route == ROUTE_ACK ? MARK_ACK_ROUND : MARK_COPY_ROUND;
    store_view(drop->store);
    drop->round = mark_number(drop->store, mark);
    if (!store_end(drop->store, err) || !remove_temporaries(drop, notices, 0, err) ||
        !drop->fs->calls->sync(drop->fs, drop->folder, err))
        return false;
    store_begin(drop->store);
    mark_set_number(drop->store, mark, ++drop->round);
    return store_end(drop->store, err);
}

/* The final names that need no removal. That of a holder which wakes from a freeze would hit its
 * successor's notice, so under a lease a first attempt removes only what is there. */
static struct table find_free_names(const struct drop *drop, const struct load *loads, size_t count)
{
    struct table names = {0};
    struct fs_batch batch = {0};
    for (size_t i = 0; i < count && store_is_leased(drop->store); i++)
        fs_batch_add(&batch, FS_STAT, file_join(drop->folder, loads[i].notice->name), NULL);
    fs_batch_run(&batch, drop->fs);
    for (size_t i = 0; i < batch.count; i++)
        if (batch.requests[i].error.kind && !loads[i].notice->attempts)
            table_put(&names, loads[i].notice->name, drop->fs);
    fs_batch_free(&batch);
    return names;
}

/* Returns how many of the first are out. */
static size_t publish(const struct drop *drop, const struct load *loads,
                      const struct fs_upload *uploads, size_t count, struct error *err)
{
    const char *folder = drop->folder;
    struct table free_names = find_free_names(drop, loads, count);
    struct fs_batch batch = {0};
    size_t ready = 0;
    for (; ready < count &&
           (!uploads[ready].error.kind || uploads[ready].error.kind == ERROR_INVALID);
         ready++) {
        const char *name = loads[ready].notice->name;
        char *path = text_copy(uploads[ready].path);
        if (uploads[ready].error.kind) {
            fs_batch_add(&batch, FS_STAT, text_copy(path), NULL);
            fs_batch_add(&batch, FS_REMOVE, path, NULL);
        } else {
            fs_batch_add(&batch, table_get(&free_names, name) ? FS_STAT : FS_REMOVE,
                         file_join(folder, name), NULL);
            fs_batch_add(&batch, FS_RENAME, path, file_join(folder, name));
            table_remove(&free_names, name);
        }
    }
    table_free(&free_names, NULL);
    fs_batch_run(&batch, drop->fs);
    size_t done = 0;
    while (done < ready && !batch.requests[2 * done + 1].error.kind)
        done++;
    if (done < count)
        error_copy(err, done < ready ? &batch.requests[2 * done + 1].error : &uploads[done].error);
    fs_batch_free(&batch);
    return done;
}

static size_t drop_all(const struct drop *drop, const struct notices *notices, struct error *err)
{
    struct fs *fs = drop->fs;
    struct load *loads = memory_new(notices->count, sizeof *loads);
    struct fs_upload *uploads = memory_new(notices->count, sizeof *uploads);
    size_t count = 0;
    size_t done = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < notices->count; i++) {
        bool wanted = false;
        ok = open_load(drop->store, &notices->items[i], &loads[count], &wanted, err);
        if (ok && wanted) {
            uploads[count].path = temporary_path(drop, &notices->items[i]);
            uploads[count].source = &loads[count].reader.source;
            count++;
        }
    }
    if (ok) {
        fs->calls->upload(fs, uploads, count);
        size_t out = publish(drop, loads, uploads, count, err);
        done = out == count ? notices->count : (size_t)(loads[out].notice - notices->items);
        remove_temporaries(drop, notices, done, err);
    }
    if (done && !fs->calls->sync(fs, drop->folder, err))
        done = 0;
    for (size_t i = 0; i < count; i++) {
        payload_reader_close(&loads[i].reader);
        error_clear(&uploads[i].error);
        free((char *)uploads[i].path);
    }
    free(uploads);
    free(loads);
    return done;
}

static bool take_head(void *context, const void *bytes, size_t size, struct error *err)
{
    struct buffer *head = context;
    buffer_add(head, bytes, size);
    return head->size < HEAD_SIZE || error_set(err, ERROR_STOPPED, "that is enough");
}

/* What cannot be read is replaced, since some folders may only be written to. */
static bool is_anothers(struct fs *fs, const struct notice *notice, const struct fs_request *found)
{
    if (found->error.kind || found->info.type != FS_FILE)
        return false;
    struct buffer head = {0};
    struct fs_download download = {found->path, found->info.size, .sink = {take_head, &head}};
    fs->calls->download(fs, &download, 1);
    bool clash = head.size && notices_clash(notice->body, head.data);
    error_clear(&download.error);
    buffer_free(&head);
    return clash;
}

/* How many of the first would replace nothing of another job that shares the folder. */
static size_t count_free(struct fs *fs, const char *folder, const struct notices *notices)
{
    /* Other names hold their job's. */
    if (notices->items[0].route != ROUTE_ACK)
        return notices->count;
    struct fs_batch batch = {0};
    for (size_t i = 0; i < notices->count; i++)
        fs_batch_add(&batch, FS_STAT, file_join(folder, notices->items[i].name), NULL);
    fs_batch_run(&batch, fs);
    size_t count = 0;
    while (count < notices->count &&
           !is_anothers(fs, &notices->items[count], &batch.requests[count]))
        count++;
    fs_batch_free(&batch);
    return count;
}

size_t drop_notices(struct fs *fs, const char *folder, struct store *store,
                    const struct notices *notices, struct error *err)
{
    struct drop drop = {fs, folder, store, 0};
    if (!fs->calls->connect(fs, err) || !begin_round(&drop, notices, err))
        return 0;
    struct notices front = {.items = notices->items, .count = count_free(fs, folder, notices)};
    size_t done = front.count ? drop_all(&drop, &front, err) : 0;
    if (done == front.count && done < notices->count)
        error_set(err, ERROR_EXISTS,
                  "%s still holds another job's %s; give each job an [ack] url of its own", folder,
                  notices->items[done].name);
    return done;
}
