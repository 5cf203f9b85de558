#include "eoio/target/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* A window's word names its run, so a former holder that wakes touches nothing of a later one's. */
struct spool spool_of(const char *folder, const struct parcel *parcel, bool fenced)
{
    if (!fenced)
        return (struct spool){text_format("%s/command-%" PRId64 ".in", folder, parcel->id), NULL};
    char *fifo = text_format("%s/command-%" PRId64 "-%s", folder, parcel->id, parcel->window);
    return (struct spool){text_format("%s.in", fifo), fifo};
}

void spool_free(struct spool *spool)
{
    free(spool->input);
    free(spool->fifo);
}

static bool say_running(const char *path, struct error *err)
{
    char *word = text_shell_word(path);
    error_set(err, ERROR_BUSY, "an earlier command is still running (fuser -v %s shows it)", word);
    free(word);
    return false;
}

static bool remove_file(const char *path, struct error *err)
{
    return unlink(path) == 0 || errno == ENOENT ||
           error_system(err, errno, "cannot remove %s", path);
}

static bool clear_lock(const char *path, struct error *err)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return errno == ENOENT || error_system(err, errno, "cannot open %s", path);
    bool ended = flock(descriptor, LOCK_EX | LOCK_NB) == 0;
    close(descriptor);
    return ended ? remove_file(path, err) : say_running(path, err);
}

static bool clear_unread_fifo(const char *path, struct error *err)
{
    int descriptor = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor >= 0) {
        close(descriptor);
        return say_running(path, err);
    }
    if (errno == ENXIO)
        return remove_file(path, err);
    return errno == ENOENT || error_system(err, errno, "cannot open %s", path);
}

/* The rename comes first, so that no command can start between the look and the removal. */
static bool clear_fifo(const char *path, struct error *err)
{
    char *second = text_format("%s.old", path);
    bool ok = rename(path, second) == 0 || errno == ENOENT ||
              error_system(err, errno, "cannot rename %s", path);
    ok = ok && clear_unread_fifo(second, err);
    free(second);
    return ok;
}

bool spool_clear(const struct spool *spool, struct error *err)
{
    if (!spool->fifo)
        return clear_lock(spool->input, err);
    return clear_fifo(spool->fifo, err) && remove_file(spool->input, err);
}

static bool write_input(const char *path, const struct source *body, struct error *err)
{
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return error_system(err, errno, "cannot create %s", path);
    struct sink sink = sink_to_descriptor(&descriptor);
    bool ok = source_pour(body, &sink, err) || error_wrap(err, "%s", path);
    if (close(descriptor) != 0 && ok)
        return error_system(err, errno, "cannot write %s", path);
    return ok;
}

/* Under a fence another host may be the one to go on, so no payload stays behind here. */
static bool make_sign(const struct spool *spool, int input, struct error *err)
{
    if (!spool->fifo)
        return flock(input, LOCK_EX | LOCK_NB) == 0 ||
               error_system(err, errno, "cannot lock %s", spool->input);
    return remove_file(spool->input, err) &&
           (mkfifo(spool->fifo, 0600) == 0 ||
            error_system(err, errno, "cannot create %s", spool->fifo));
}

int spool_fill(const struct spool *spool, const struct source *body, struct error *err)
{
    if (!write_input(spool->input, body, err))
        return -1;
    int input = open(spool->input, O_RDONLY | O_CLOEXEC);
    if (input < 0) {
        error_system(err, errno, "cannot open %s", spool->input);
    } else if (!make_sign(spool, input, err)) {
        close(input);
        input = -1;
    }
    return input;
}

void spool_remove(const struct spool *spool)
{
    unlink(spool->input);
    if (spool->fifo)
        unlink(spool->fifo);
}
