#include "eoio/job/roster.h"

#include "eoio/base/file.h"
#include "eoio/base/memory.h"
#include "eoio/base/table.h"
#include "eoio/job/job.h"

#include <dirent.h>
#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    CALM = 100, /* Files that stand still this long are taken to be saved. */
    MOST_LOOKS = 20,
};

static void add_entry(struct roster *roster, const char *path, bool named)
{
    roster->entries = memory_grow(roster->entries, roster->count, sizeof *roster->entries);
    roster->entries[roster->count++] = (struct roster_entry){text_copy(path), .named = named};
}

static int is_job_name(const struct dirent *entry)
{
    const char *name = entry->d_name;
    return *name != '.' && text_ends(name, ".ini") && strcasecmp(name, "desktop.ini") != 0;
}

static void add_unread(struct roster *roster, const char *folder, int number)
{
    struct error err = {0};
    char *prefix = file_join(folder, "");
    texts_add(&roster->unread, prefix);
    error_system(&err, number, "cannot read %s", folder);
    texts_add(&roster->remarks, err.text);
    error_clear(&err);
    free(prefix);
}

static void add_folder(struct roster *roster, const char *folder)
{
    struct dirent **names = NULL;
    size_t before = roster->count;
    int count = scandir(folder, &names, is_job_name, alphasort);
    if (count < 0)
        add_unread(roster, folder, errno);
    for (int i = 0; i < count; free(names[i++])) {
        char *path = file_join(folder, names[i]->d_name);
        if (!file_is_folder(path))
            add_entry(roster, path, false);
        free(path);
    }
    free(names);
    char *remark = text_format("%s holds no job file; their names end in .ini", folder);
    if (count >= 0 && roster->count == before)
        texts_add(&roster->remarks, remark);
    free(remark);
}

/* One that has gone together with its folder may only lie on a disk that is away. */
static bool is_removed(const char *path)
{
    struct stat info;
    char *copy = text_copy(path);
    bool removed = lstat(path, &info) != 0 && errno == ENOENT && file_is_folder(dirname(copy));
    free(copy);
    return removed;
}

/* Of an argument that is missing, nothing tells whether it was a folder. */
static struct roster list(char *const *arguments, size_t count, bool again)
{
    struct roster roster = {0};
    for (size_t i = 0; i < count; i++) {
        const char *path = arguments[i];
        if (file_is_folder(path))
            add_folder(&roster, path);
        else if (again && access(path, F_OK) != 0)
            add_unread(&roster, path, errno);
        else
            add_entry(&roster, path, true);
    }
    return roster;
}

/* Opening a pipe would wait for ever. */
static void load(struct roster_entry *entry)
{
    struct stat info;
    entry->readable = entry->named || stat(entry->path, &info) != 0 || S_ISREG(info.st_mode);
    if (!entry->readable)
        error_set(&entry->error, ERROR_USAGE, "%s is not a regular file", entry->path);
    else
        entry->job = job_load(entry->path, &entry->error);
}

static void free_entry(struct roster_entry *entry)
{
    free(entry->path);
    job_free(entry->job);
    error_clear(&entry->error);
}

static void load_each_once(struct roster *roster)
{
    struct table seen = {0};
    size_t kept = 0;
    for (size_t i = 0; i < roster->count; i++) {
        struct roster_entry entry = roster->entries[i];
        char *real = realpath(entry.path, NULL);
        const struct roster_entry *first = table_get(&seen, real ? real : entry.path);
        if (first && !(first->named && entry.named)) {
            free_entry(&entry);
        } else {
            load(&entry);
            roster->entries[kept] = entry;
            table_put(&seen, real ? real : entry.path, &roster->entries[kept++]);
        }
        free(real);
    }
    roster->count = kept;
    table_free(&seen, NULL);
}

struct roster roster_read(char *const *arguments, size_t count)
{
    struct roster roster = list(arguments, count, false);
    load_each_once(&roster);
    return roster;
}

static struct digest look_at(const struct roster *roster)
{
    struct buffer all = {0};
    for (size_t i = 0; i < roster->count; i++) {
        struct stat info = {0};
        stat(roster->entries[i].path, &info);
        buffer_text(&all, roster->entries[i].path);
        buffer_add(&all, &info.st_size, sizeof info.st_size);
        buffer_add(&all, &info.st_ctim, sizeof info.st_ctim);
    }
    struct digest digest = digest_of(all.data, all.size);
    buffer_free(&all);
    return digest;
}

/* Some editors take a file away for a moment to save it. */
struct roster roster_reread(char *const *arguments, size_t count)
{
    struct roster roster = list(arguments, count, true);
    struct digest before = {0};
    struct digest now = look_at(&roster);
    for (int look = 0; look < MOST_LOOKS && !digest_equal(&before, &now); look++) {
        roster_free(&roster);
        world_real.sleep(&world_real, CALM);
        roster = list(arguments, count, true);
        before = now;
        now = look_at(&roster);
    }
    load_each_once(&roster);
    return roster;
}

void roster_tell_remarks(const struct roster *roster, const struct log *log)
{
    for (size_t i = 0; i < roster->remarks.count; i++)
        log_advise(log, LOG_ERROR, roster->remarks.items[i], NULL);
}

void roster_free(struct roster *roster)
{
    for (size_t i = 0; i < roster->count; i++)
        free_entry(&roster->entries[i]);
    free(roster->entries);
    texts_free(&roster->unread);
    texts_free(&roster->remarks);
}

bool roster_is_blind_to(const struct roster *roster, const char *path)
{
    bool blind = false;
    char *itself = file_join(path, "");
    for (size_t i = 0; i < roster->unread.count; i++)
        blind |= text_equal(itself, roster->unread.items[i])
                     ? !is_removed(path)
                     : text_starts(path, roster->unread.items[i]);
    free(itself);
    return blind;
}

bool roster_may_serve(const struct roster *roster)
{
    bool any = false;
    for (size_t i = 0; i < roster->count; i++) {
        if (roster->entries[i].named && roster->entries[i].error.kind)
            return false;
        any |= !roster->entries[i].error.kind;
    }
    return any && !roster->unread.count;
}

/* What no two jobs may have alike. */
enum claim {
    CLAIM_NAME,
    CLAIM_STORE,
    CLAIM_FILES,
    CLAIM_COUNT,
};

/* The caller frees it. Jobs share a staging folder by their patterns, and a database by their
 * names.
 */
static char *claim_of(const struct settings *job, enum claim claim)
{
    if (claim == CLAIM_NAME || (claim == CLAIM_STORE && location_is_url(job->state)))
        return text_copy(job->name);
    if (claim == CLAIM_STORE)
        return text_copy(job->state);
    struct buffer files = {0};
    const char *pattern = pattern_text(job->pattern);
    buffer_format(&files, "%s\n%s", job->staging.folder.url, pattern ? pattern : "");
    for (size_t i = 0; i < job->staging.ignore.count; i++)
        buffer_format(&files, "\n%s", job->staging.ignore.items[i]);
    return buffer_take(&files);
}

static bool have_alike(const struct settings *a, const struct settings *b, enum claim claim)
{
    char *claims[] = {claim_of(a, claim), claim_of(b, claim)};
    bool alike = text_equal(claims[0], claims[1]);
    free(claims[0]);
    free(claims[1]);
    return alike;
}

bool roster_are_rivals(const struct settings *a, const struct settings *b)
{
    return text_equal(a->name, b->name) ||
           (text_equal(a->state, b->state) && have_alike(a, b, CLAIM_STORE)) ||
           (text_equal(a->staging.folder.url, b->staging.folder.url) &&
            have_alike(a, b, CLAIM_FILES));
}

/* An entry, and the settings with which it would work. */
struct claimant {
    struct roster_entry *entry;
    const struct settings *job;
};

static int right_of(const struct claimant *claimant, enum claim claim)
{
    const struct settings *former = claimant->entry->former;
    if (former && have_alike(former, claimant->job, claim))
        return 2;
    return job_is_on_record(claimant->job);
}

static void refuse(const struct claimant *loser, const struct claimant *rival, enum claim claim)
{
    static const char *const causes[] = {
        [CLAIM_NAME] = "has the same name, so this job is given twice. Remove one of them, or give "
                       "it its own [job] name",
        [CLAIM_STORE] = "has the same store. Give each job its own [job] state",
        [CLAIM_FILES] = "takes the same files from the same staging folder. For a further "
                        "receiver, add a [target.NAME] to one job",
    };
    if (!loser->entry->error.kind)
        error_set(&loser->entry->error, ERROR_USAGE, "%s: %s %s", loser->entry->path,
                  rival->entry->path, causes[claim]);
}

/* Returns the one that keeps the claim against further ones. */
static struct claimant *contest(struct roster *roster, struct claimant *first,
                                struct claimant *second, enum claim claim)
{
    bool named = first->entry->named && second->entry->named;
    if (named && claim != CLAIM_NAME)
        return first;
    roster->given_twice |= named;
    int lead = right_of(first, claim) - right_of(second, claim);
    if (lead >= 0)
        refuse(second, first, claim);
    if (lead <= 0)
        refuse(first, second, claim);
    return lead < 0 ? second : first;
}

void roster_refuse_rivals(struct roster *roster)
{
    struct claimant *claimants = memory_new(roster->count, sizeof *claimants);
    for (enum claim claim = 0; claim < CLAIM_COUNT; claim++) {
        struct table holders = {0};
        for (size_t i = 0; i < roster->count; i++) {
            struct roster_entry *entry = &roster->entries[i];
            claimants[i] = (struct claimant){entry, entry->error.kind ? entry->former : entry->job};
            if (!claimants[i].job)
                continue;
            char *key = claim_of(claimants[i].job, claim);
            struct claimant *holder = table_get(&holders, key);
            table_put(&holders, key,
                      holder ? contest(roster, holder, &claimants[i], claim) : &claimants[i]);
            free(key);
        }
        table_free(&holders, NULL);
    }
    free(claimants);
}
