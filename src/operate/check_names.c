#include "eoio/operate/check_folder.h"

#include "eoio/base/file.h"
#include "eoio/base/memory.h"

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

struct census {
    struct checker *checker;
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

static void count_fitting(struct census *census, struct staged staged)
{
    if (!census->fitting || number_compare(staged.position.seq, census->lowest) < 0)
        census->lowest = staged.position.seq;
    size_t at = census->fitting < SHOWN ? census->fitting : SHOWN;
    for (; at > 0 && goes_before(&staged, &census->first[at - 1]); at--)
        census->first[at] = census->first[at - 1];
    census->first[at] = staged;
    forget(&census->first[SHOWN]);
    census->fitting++;
}

static bool count_name(void *context, const char *name, const struct fs_info *info,
                       struct error *err)
{
    struct census *census = context;
    const struct settings *job = census->checker->job;
    struct staged staged = {.size = info->size};
    if (info->type == FS_FOLDER || name[0] == '.') {
        census->ignored++;
    } else if (pattern_match(job->pattern, name, &staged.lane, &staged.position, err)) {
        staged.name = text_copy(name);
        count_fitting(census, staged);
    } else if (census->strays++ < SHOWN) {
        check_say(census->checker, "sequence", REMARK_PROBLEM, "%s would stay in staging: %s", name,
                  err->text);
    }
    error_clear(err);
    return true;
}

static void show_fitting(const struct census *census)
{
    for (size_t i = 0; i < SHOWN && i < census->fitting; i++) {
        const struct staged *staged = &census->first[i];
        char *number = position_text(&staged->position);
        check_say(census->checker, "sequence", REMARK_FINE, "%s is number %s%s%s", staged->name,
                  number, *staged->lane ? " in lane " : "", staged->lane);
        free(number);
    }
    if (census->fitting > SHOWN)
        check_say(census->checker, "sequence", REMARK_FINE, "and %zu more that fit",
                  census->fitting - SHOWN);
}

/* The usual surprise of a new job on a feed that has been counting for years. */
static void warn_of_late_start(const struct census *census)
{
    const struct order_rules *rules = &census->checker->job->order;
    if (!census->fitting || rules->first_lowest || rules->gaps == GAPS_IGNORE ||
        number_compare(census->lowest, rules->first) <= 0)
        return;
    check_say(census->checker, "sequence", REMARK_NOTE,
              "the job will wait for number %s, but the lowest one staged is %s; to start there, "
              "set first = lowest",
              number_text(rules->first).digits, number_text(census->lowest).digits);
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

static void report(struct census *census, struct fs *fs, bool fresh)
{
    struct checker *checker = census->checker;
    if (census->strays > SHOWN)
        check_say(checker, "sequence", REMARK_PROBLEM, "and %zu more that would stay",
                  census->strays - SHOWN);
    show_fitting(census);
    if (fresh)
        warn_of_late_start(census);
    check_say(checker, "staging", REMARK_FINE, "listed %s: %zu to take, %zu passed over",
              checker->job->staging.folder.url, census->fitting, census->ignored);
    for (size_t i = 0; i < SHOWN && i < census->fitting; i++)
        try_reading(checker, fs, &census->first[i]);
}

bool check_folder_names(struct checker *checker, struct fs *fs, bool fresh)
{
    struct census census = {.checker = checker};
    struct error err = {0};
    bool ok = fs->calls->list(fs, checker->job->staging.folder.path, count_name, &census, &err) ||
              check_fail(checker, "staging", &err);
    if (ok)
        report(&census, fs, fresh);
    for (size_t i = 0; i < COUNT_OF(census.first); i++)
        forget(&census.first[i]);
    return ok;
}
