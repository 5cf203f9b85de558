#include "eoio/operate/check_folder.h"

#include "eoio/base/file.h"
#include "eoio/base/world.h"

#include <inttypes.h>
#include <stdlib.h>

bool check_folder_reach(struct checker *checker, const char *part, struct fs *fs,
                        const struct fs_settings *folder)
{
    struct error err = {0};
    if (!fs->calls->connect(fs, &err))
        return check_fail(checker, part, &err);
    unsigned features = fs->calls->features(fs);
    if (folder->remote)
        check_say(checker, part, REMARK_FINE, "logged in to %s; atomic rename: %s, fsync: %s",
                  folder->url, features & FS_ATOMIC_RENAME ? "yes" : "no",
                  features & FS_FSYNC ? "yes" : "no");
    return true;
}

static bool ask(struct fs *fs, enum fs_verb verb, const char *path, const char *to,
                struct error *err)
{
    struct fs_request request = {.verb = verb, .path = path, .to = to};
    fs->calls->request(fs, &request, 1);
    error_clear(err);
    *err = request.error;
    return err->kind == ERROR_NONE;
}

static bool create(struct fs *fs, const char *path, struct error *err)
{
    struct buffer bytes = {0};
    buffer_text(&bytes, "eoio check\n");
    struct source source = source_of_buffer(&bytes);
    struct fs_upload upload = {.path = path, .source = &source};
    fs->calls->upload(fs, &upload, 1);
    buffer_free(&bytes);
    if (upload.error.kind && upload.touched)
        ask(fs, FS_REMOVE, path, NULL, err);
    error_clear(err);
    *err = upload.error;
    return err->kind == ERROR_NONE;
}

static void rename_and_remove(struct checker *checker, const char *part, struct fs *fs,
                              const char *first, bool needs_rename)
{
    struct error err = {0};
    char *second = text_format("%s-renamed", first);
    bool renamed = ask(fs, FS_RENAME, first, second, &err);
    if (!renamed && needs_rename)
        check_say(checker, part, REMARK_PROBLEM, "cannot rename a file: %s", err.text);
    else if (!renamed)
        check_say(checker, part, REMARK_NOTE,
                  "cannot rename a file, so eoio will go by size and time instead: %s", err.text);
    const char *last = renamed ? second : first;
    if (ask(fs, FS_REMOVE, last, NULL, &err))
        check_say(checker, part, REMARK_FINE, "can create%s and remove a file",
                  renamed ? ", rename" : "");
    else
        check_say(checker, part, REMARK_PROBLEM,
                  "cannot remove files, so the test file %s is left behind: %s", last, err.text);
    error_clear(&err);
    free(second);
}

void check_folder_rights(struct checker *checker, const char *part, struct fs *fs,
                         const struct fs_settings *folder, bool needs_rename)
{
    struct error err = {0};
    char *name = text_format(".check-by-eoio-%016" PRIx64, world_real.random(&world_real));
    char *path = file_join(folder->path, name);
    if (create(fs, path, &err))
        rename_and_remove(checker, part, fs, path, needs_rename);
    else
        check_say(checker, part, REMARK_PROBLEM,
                  "cannot create a test file in %s, to try renaming and removing it: %s",
                  folder->url, err.text);
    error_clear(&err);
    free(path);
    free(name);
}
