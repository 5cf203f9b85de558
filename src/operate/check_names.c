#include "eoio/operate/check.h"

#include "eoio/base/file.h"
#include "eoio/base/memory.h"
#include "eoio/core/claim.h"
#include "eoio/pickup/screening.h"
#include "eoio/pickup/staged_name.h"
#include "eoio/pickup/tree.h"

#include <stdlib.h>
#include <string.h>

enum {
    SHOWN = 8,
    /* Staging may be the top of a large tree. */
    SUBFOLDERS = 50,
};

struct fitting {
    char *name;
    char *lane;
    struct position position;
};

struct roll {
    struct checker *checker;
    const char *store;
    bool inherits;
    struct fitting *files;
    size_t count;
    size_t strays;
    size_t ignored;
    struct texts folders; /* That are not polled, as paths within staging. */
    size_t polled;        /* Those that files are taken from. */
    size_t unlisted;
    struct table lanes; /* The first folder that names each. */
};

static int by_turn(const void *left, const void *right)
{
    const struct fitting *a = left;
    const struct fitting *b = right;
    int order = strcmp(a->lane, b->lane);
    if (!order)
        order = position_compare(&a->position, &b->position);
    return order ? order : strcmp(a->name, b->name);
}

static void forget(struct fitting *file)
{
    free(file->name);
    free(file->lane);
}

static void count_stray(struct roll *roll, const char *name, const char *cause)
{
    if (roll->strays++ < SHOWN)
        check_say(roll->checker, "sequence", REMARK_PROBLEM, "%s would stay in staging: %s", name,
                  cause);
}

static bool is_a_file_name(const struct settings *job, const char *name)
{
    char *stem = NULL;
    enum name_role role = staged_name_role(&job->staging, name, &stem);
    free(stem);
    return role == NAME_FILE;
}

/* `parent` is NULL for staging itself. */
static void add_folder(struct roll *roll, const char *parent, const char *name)
{
    if (roll->folders.count == SUBFOLDERS || !is_a_file_name(roll->checker->job, name))
        return;
    char *path = parent ? file_join(parent, name) : text_copy(name);
    texts_add(&roll->folders, path);
    free(path);
}

static bool count_name(void *context, const char *name, const struct fs_info *info,
                       struct error *err)
{
    struct roll *roll = context;
    const struct settings *job = roll->checker->job;
    struct fitting file = {0};
    struct claim claim;
    if (info->type == FS_FOLDER)
        add_folder(roll, NULL, name);
    if (info->type == FS_MISNAMED) {
        count_stray(roll, name, STAGED_NAME_UNUSABLE);
    } else if (claim_parse(name, &claim) && !text_equal(claim.store, roll->store) &&
               staged_name_is_claimed(job, &claim) && !roll->inherits) {
        count_stray(roll, name, "another store has claimed it");
    } else if (claim_parse(name, &claim) && claim.moved && text_equal(claim.store, roll->store)) {
        count_stray(roll, name, "it was claimed in another folder");
    } else if (info->type == FS_FOLDER || !is_a_file_name(job, name)) {
        roll->ignored++;
    } else if (info->type != FS_FILE) {
        count_stray(roll, name, "it is a link or a special file");
    } else if (staged_name_parse(job, name, &file.lane, &file.position, err)) {
        file.name = text_copy(name);
        roll->files = memory_grow(roll->files, roll->count, sizeof *roll->files);
        roll->files[roll->count++] = file;
    } else {
        count_stray(roll, name, err->text);
    }
    error_clear(err);
    return true;
}

static size_t depth_of(const char *folder)
{
    size_t depth = 0;
    for (; *folder; folder++)
        depth += *folder == '/';
    return depth;
}

/* Folders that differ only in their letter case may be meant for two partners. */
static void note_twins(struct roll *roll, const char *folder)
{
    char *lane = NULL;
    char *folded = pattern_fold(folder);
    const char *twin = table_get(&roll->lanes, folded);
    pattern_leads_through(roll->checker->job->pattern, folder, &lane);
    if (twin && lane)
        check_say(roll->checker, "sequence", REMARK_NOTE,
                  "the folders %s and %s are one lane, %s, and share its numbers; if they are two "
                  "partners', rename one",
                  twin, folder, lane);
    else if (!twin)
        table_put(&roll->lanes, folded, text_copy(folder));
    free(folded);
    free(lane);
}

static void count_folder(void *context, const char *folder, const char *trouble)
{
    struct roll *roll = context;
    if (trouble && roll->unlisted++ < SHOWN)
        check_say(roll->checker, "staging", REMARK_PROBLEM, "the folder %s would not be polled: %s",
                  folder, trouble);
    if (trouble || depth_of(folder) < pattern_depth(roll->checker->job->pattern))
        return;
    roll->polled++;
    note_twins(roll, folder);
}

/* A store that cannot be read has been reported already. */
static void screen(struct roll *roll)
{
    const struct settings *job = roll->checker->job;
    struct error err = {0};
    struct store *store = store_open(settings_location(job), job->name, &err);
    if (store)
        store_view(store);
    struct screening *screening = screening_new(job, store, world_real.now(&world_real));
    for (size_t i = 0; i < roll->count; i++)
        screening_see(screening, roll->files[i].name, roll->files[i].lane,
                      &roll->files[i].position);
    size_t kept = 0;
    for (size_t i = 0; i < roll->count; i++) {
        struct fitting file = roll->files[i];
        char *objection = screening_objection(screening, file.name, file.lane, &file.position);
        if (objection) {
            count_stray(roll, file.name, objection);
            forget(&file);
        } else {
            roll->files[kept++] = file;
        }
        free(objection);
    }
    roll->count = kept;
    screening_free(screening);
    if (store)
        store_end(store, &err);
    store_close(store);
    error_clear(&err);
}

static void show_place(struct checker *checker, const struct fitting *file)
{
    const struct pattern *pattern = checker->job->pattern;
    char *number = position_text(&file->position);
    const char *in_lane = *file->lane ? " in lane " : "";
    if (pattern_gives_seq(pattern))
        check_say(checker, "sequence", REMARK_FINE, "%s is number %s%s%s%s", file->name, number,
                  in_lane, file->lane,
                  pattern_gives_lane(pattern) ? "" : "; its content gives the lane");
    else
        check_say(checker, "sequence", REMARK_FINE,
                  "%s would be taken%s%s; its content gives the %s", file->name, in_lane,
                  file->lane, pattern_gives_lane(pattern) ? "number" : "lane and the number");
    free(number);
}

static void show_fitting(const struct roll *roll)
{
    for (size_t i = 0; i < SHOWN && i < roll->count; i++)
        show_place(roll->checker, &roll->files[i]);
    if (roll->count > SHOWN)
        check_say(roll->checker, "sequence", REMARK_FINE, "and %zu more that fit",
                  roll->count - SHOWN);
}

/* The usual surprise of a new job on a feed that has been counting for years. */
static void warn_of_late_start(const struct roll *roll)
{
    const struct order_rules *rules = &roll->checker->job->order;
    if (!roll->count || rules->first_lowest || rules->gaps == GAPS_IGNORE ||
        !pattern_gives_seq(roll->checker->job->pattern))
        return;
    struct number lowest = roll->files[0].position.seq;
    for (size_t i = 1; i < roll->count; i++)
        if (number_compare(roll->files[i].position.seq, lowest) < 0)
            lowest = roll->files[i].position.seq;
    if (number_compare(lowest, rules->first) > 0)
        check_say(roll->checker, "sequence", REMARK_NOTE,
                  "the job will wait for number %s, but the lowest one staged is %s; to start "
                  "there, set first = lowest",
                  number_text(rules->first).digits, number_text(lowest).digits);
}

struct subfolder {
    struct roll *roll;
    const char *path;
    size_t fitting;
    char *example;
};

static bool count_below(void *context, const char *name, const struct fs_info *info,
                        struct error *err)
{
    struct subfolder *folder = context;
    const struct settings *job = folder->roll->checker->job;
    struct fitting file = {0};
    if (info->type == FS_FOLDER)
        add_folder(folder->roll, folder->path, name);
    if (info->type == FS_FILE && is_a_file_name(job, name) &&
        staged_name_parse(job, name, &file.lane, &file.position, err) &&
        (!folder->fitting++ || strcmp(name, folder->example) < 0))
        text_replace(&folder->example, name);
    forget(&file);
    error_clear(err);
    return true;
}

static bool is_outlet(const struct settings *job, const char *path)
{
    return text_equal(path, job->target.folder.path) || text_equal(path, job->ack.path) ||
           text_equal(path, job->dead_copy.path);
}

/* Listing one may add more. One that cannot be listed is none of the job's business. */
static void look_below(struct roll *roll, struct fs *fs)
{
    const struct settings *job = roll->checker->job;
    for (size_t i = 0; i < roll->folders.count; i++) {
        struct subfolder folder = {.roll = roll, .path = roll->folders.items[i]};
        struct error err = {0};
        char *path = file_join(job->staging.folder.path, folder.path);
        if (!is_outlet(job, path) && fs->calls->list(fs, path, count_below, &folder, &err) &&
            folder.fitting)
            check_say(roll->checker, "staging", REMARK_NOTE,
                      "the subfolder %s holds %zu %s, such as %s, but subfolders are not polled; "
                      "if senders put their files there, [staging] url has to name it, or "
                      "[sequence] pattern, as in {lane}/order_{seq}.xml",
                      folder.path, folder.fitting,
                      folder.fitting == 1 ? "file that fits" : "files that fit", folder.example);
        error_clear(&err);
        free(folder.example);
        free(path);
    }
}

static void report_folders(const struct roll *roll)
{
    const struct pattern *pattern = roll->checker->job->pattern;
    if (roll->unlisted > SHOWN)
        check_say(roll->checker, "staging", REMARK_PROBLEM,
                  "and %zu more folders that would not be polled", roll->unlisted - SHOWN);
    if (roll->polled)
        check_say(roll->checker, "staging", REMARK_FINE, "%zu %s the pattern", roll->polled,
                  roll->polled == 1 ? "folder fits" : "folders fit");
    else
        check_say(roll->checker, "staging", REMARK_NOTE, "no folder fits the pattern %s yet%s%s",
                  pattern_text(pattern), roll->folders.count ? "; one that does not is " : "",
                  roll->folders.count ? roll->folders.items[roll->folders.count - 1] : "");
}

static void report(struct roll *roll, struct fs *fs, bool fresh)
{
    struct checker *checker = roll->checker;
    if (roll->count) {
        qsort(roll->files, roll->count, sizeof *roll->files, by_turn);
        screen(roll);
    }
    if (roll->strays > SHOWN)
        check_say(checker, "sequence", REMARK_PROBLEM, "and %zu more that would stay",
                  roll->strays - SHOWN);
    show_fitting(roll);
    if (fresh)
        warn_of_late_start(roll);
    check_say(checker, "staging", REMARK_FINE, "listed %s: %zu to take, %zu passed over",
              checker->job->staging.folder.url, roll->count, roll->ignored);
    if (pattern_depth(checker->job->pattern))
        report_folders(roll);
    else
        look_below(roll, fs);
}

bool check_names(struct checker *checker, struct fs *fs, const char *store, bool inherits,
                 bool fresh)
{
    struct roll roll = {.checker = checker, .store = store, .inherits = inherits};
    struct error err = {0};
    bool ok = tree_walk(checker->job, fs, &(struct tree_visitor){count_name, count_folder, &roll},
                        &err) ||
              check_fail(checker, "staging", &err);
    if (ok)
        report(&roll, fs, fresh);
    for (size_t i = 0; i < roll.count; i++)
        forget(&roll.files[i]);
    free(roll.files);
    texts_free(&roll.folders);
    table_free(&roll.lanes, free);
    return ok;
}
