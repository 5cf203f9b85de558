#include "eoio/operate/check_names.h"

#include "eoio/base/file.h"
#include "eoio/base/memory.h"
#include "eoio/flow/claim.h"
#include "eoio/flow/staged_name.h"

#include <stdlib.h>
#include <string.h>

enum {
    SHOWN = 8
};

struct staged {
    char *name;
    char *lane;
    struct position position;
    uint64_t size;
};

struct roll {
    struct checker *checker;
    const char *store;
    struct staged first[SHOWN + 1]; /* In order of delivery. */
    size_t fitting;
    size_t strays;
    size_t ignored;
    struct number lowest;
};

static bool goes_before(const struct staged *a, const struct staged *b)
{
    int lanes = strcmp(a->lane, b->lane);
    return lanes ? lanes < 0 : position_compare(&a->position, &b->position) < 0;
}

static void forget(struct staged *staged)
{
    free(staged->name);
    free(staged->lane);
    *staged = (struct staged){0};
}

static void count_fitting(struct roll *roll, struct staged staged)
{
    if (!roll->fitting || number_compare(staged.position.seq, roll->lowest) < 0)
        roll->lowest = staged.position.seq;
    size_t at = roll->fitting < SHOWN ? roll->fitting : SHOWN;
    for (; at > 0 && goes_before(&staged, &roll->first[at - 1]); at--)
        roll->first[at] = roll->first[at - 1];
    roll->first[at] = staged;
    forget(&roll->first[SHOWN]);
    roll->fitting++;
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

static bool count_name(void *context, const char *name, const struct fs_info *info,
                       struct error *err)
{
    struct roll *roll = context;
    const struct settings *job = roll->checker->job;
    struct staged staged = {.size = info->size};
    struct claim claim;
    if (claim_parse(name, &claim) && !claim.marker && !text_equal(claim.store, roll->store) &&
        is_a_file_name(job, claim.rest)) {
        count_stray(roll, name, "another store has claimed it");
    } else if (info->type == FS_FOLDER || !is_a_file_name(job, name)) {
        roll->ignored++;
    } else if (info->type != FS_FILE) {
        count_stray(roll, name, "it is a link or a special file");
    } else if (staged_name_parse(job, name, &staged.lane, &staged.position, err)) {
        staged.name = text_copy(name);
        count_fitting(roll, staged);
    } else {
        count_stray(roll, name, err->text);
    }
    error_clear(err);
    return true;
}

static void show_fitting(const struct roll *roll)
{
    for (size_t i = 0; i < SHOWN && i < roll->fitting; i++) {
        const struct staged *staged = &roll->first[i];
        char *number = position_text(&staged->position);
        check_say(roll->checker, "sequence", REMARK_FINE, "%s is number %s%s%s", staged->name,
                  number, *staged->lane ? " in lane " : "", staged->lane);
        free(number);
    }
    if (roll->fitting > SHOWN)
        check_say(roll->checker, "sequence", REMARK_FINE, "and %zu more that fit",
                  roll->fitting - SHOWN);
}

/* The usual surprise of a new job on a feed that has been counting for years. */
static void warn_of_late_start(const struct roll *roll)
{
    const struct order_rules *rules = &roll->checker->job->order;
    if (!roll->fitting || rules->first_lowest || rules->gaps == GAPS_IGNORE ||
        number_compare(roll->lowest, rules->first) <= 0)
        return;
    check_say(roll->checker, "sequence", REMARK_NOTE,
              "the job will wait for number %s, but the lowest one staged is %s; to start there, "
              "set first = lowest",
              number_text(rules->first).digits, number_text(roll->lowest).digits);
}

static void try_reading(struct checker *checker, struct fs *fs, const struct staged *staged)
{
    struct buffer bytes = {0};
    char *path = file_join(checker->job->staging.folder.path, staged->name);
    struct fs_download download = {path, staged->size ? 1 : 0, sink_to_buffer(&bytes), {0}};
    fs->calls->download(fs, &download, 1);
    /* A run may just have taken it. */
    if (download.error.kind && download.error.kind != ERROR_NOT_FOUND)
        check_say(checker, "staging", REMARK_PROBLEM, "cannot read %s: %s", staged->name,
                  download.error.text);
    error_clear(&download.error);
    buffer_free(&bytes);
    free(path);
}

static void report(struct roll *roll, struct fs *fs, bool fresh)
{
    struct checker *checker = roll->checker;
    if (roll->strays > SHOWN)
        check_say(checker, "sequence", REMARK_PROBLEM, "and %zu more that would stay",
                  roll->strays - SHOWN);
    show_fitting(roll);
    if (fresh)
        warn_of_late_start(roll);
    check_say(checker, "staging", REMARK_FINE, "listed %s: %zu to take, %zu passed over",
              checker->job->staging.folder.url, roll->fitting, roll->ignored);
    for (size_t i = 0; i < SHOWN && i < roll->fitting; i++)
        try_reading(checker, fs, &roll->first[i]);
}

bool check_names(struct checker *checker, struct fs *fs, const char *store, bool fresh)
{
    struct roll roll = {.checker = checker, .store = store};
    struct error err = {0};
    bool ok = fs->calls->list(fs, checker->job->staging.folder.path, count_name, &roll, &err) ||
              check_fail(checker, "staging", &err);
    if (ok)
        report(&roll, fs, fresh);
    for (size_t i = 0; i < COUNT_OF(roll.first); i++)
        forget(&roll.first[i]);
    return ok;
}
