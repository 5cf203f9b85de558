#include "eoio/job/overlap.h"

#include "eoio/base/memory.h"
#include "eoio/content/naming.h"
#include "eoio/core/marker.h"
#include "eoio/job/contents.h"
#include "eoio/job/location.h"
#include "eoio/pickup/staged_name.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* What a target would write for one file of the job. */
struct trial {
    struct page page;
    const struct settings *view;
    char *folders; /* Of both names, below the target's own. */
    char *file;
    char *trigger; /* May be NULL. */
};

/* A name such as the pattern takes. Of a regex, not even the extension is known. */
static char *sample_name(struct form *form)
{
    const char *pattern = page_text(page_of(form, SECTION_SEQUENCE), "pattern");
    const char *at = pattern ? pattern : "name_1.extension";
    struct buffer name = {0};
    for (; *at; at++) {
        buffer_add(&name, strchr("{*", *at) ? "1" : at, 1);
        if (*at == '{' && strchr(at, '}'))
            at = strchr(at, '}');
    }
    return buffer_take(&name);
}

static struct trial try_names(struct page page, const struct settings *view, const char *staged)
{
    struct error err = {0};
    char *plain = packing_unpacked_name(&view->packing, staged);
    struct content_facts facts = {.file = plain, .lane = "1", .period = "1", .seq = "1"};
    char *named = view->content.name ? naming_apply(view->content.name, &facts, "key", &err) : NULL;
    char *path = packing_packed_name(&view->packing, named ? named : basename(plain));
    const char *file = basename(path);
    struct trial trial = {page, view, text_slice(path, (size_t)(file - path)), text_copy(file),
                          view->target.marker ? marker_name(view->target.marker, file) : NULL};
    free(path);
    free(named);
    free(plain);
    error_clear(&err);
    return trial;
}

/* Whether files in `folders` of `folder` are picked up; if so, whether as a partner's. */
static bool is_polled(const struct settings *job, const struct fs_settings *folder,
                      const char *folders, bool *of_partner)
{
    char *way = location_below(&job->staging.folder, folder, folders);
    char *listed = way ? text_format("%s/", way) : NULL;
    bool top = text_equal(way, "") || (!*folders && location_same(folder, &job->staging.folder));
    *of_partner = !top && way && staged_name_is_polled(job, listed);
    free(listed);
    free(way);
    return top || *of_partner;
}

static void keep_from_staging(struct page page, const char *key, const struct fs_settings *folder,
                              const char *folders, const struct settings *job)
{
    bool of_partner = false;
    if (!is_polled(job, folder, folders, &of_partner))
        return;
    if (!of_partner)
        page_fail(page, key, "%s the staging folder, from which eoio would take its own files",
                  *folders ? "leads into" : "is");
    else
        page_fail(
            page, key,
            "%s a partner's folder by the pattern %s, so eoio could take its own files; choose "
            "a folder outside staging, or name it in [staging] ignore",
            *folders ? "leads into" : "is", pattern_text(job->pattern));
}

static bool writes_in(const struct trial *trial, const struct fs_settings *folder)
{
    char *way = location_below(folder, &trial->view->target.folder, trial->folders);
    bool inside = text_equal(way, "");
    free(way);
    return inside || location_same(folder, &trial->view->target.folder);
}

/* For a folder of eoio's own files. */
static void keep_apart(struct page page, const char *key, const struct fs_settings *folder,
                       const struct trial *trials, size_t count)
{
    keep_from_staging(page, key, folder, "", trials->view);
    for (size_t i = 0; i < count; i++)
        if (writes_in(&trials[i], folder))
            page_fail(page, key,
                      "is the %s folder, whose receiver would take these files for deliveries",
                      page_heading(trials[i].page)->title);
}

static bool is_same_name(const char *a, const char *b)
{
    return a && b && strcasecmp(a, b) == 0;
}

static void check_target(const struct trial *trial)
{
    const struct target_settings *target = &trial->view->target;
    struct fs_settings temp = target->folder;
    temp.path = target->temp_dir;
    keep_from_staging(trial->page, "url", &target->folder, "", trial->view);
    keep_from_staging(trial->page, "temp_dir", &temp, "", trial->view);
    struct page naming = contents_source(trial->page, "name");
    bool named = page_find(naming, "name");
    if (*trial->folders)
        keep_from_staging(named ? naming : trial->page, named ? "name" : "url", &target->folder,
                          trial->folders, trial->view);
    if (is_same_name(trial->trigger, trial->file))
        page_fail(trial->page, "marker",
                  "would give the trigger of %s the file's own name; choose another ending",
                  trial->file);
}

static bool share_folder(const struct trial *a, const struct trial *b)
{
    struct fs_settings folder = b->view->target.folder;
    folder.path = text_format("%s/%s", folder.path, b->folders);
    char *way = location_below(&folder, &a->view->target.folder, a->folders);
    bool shared = text_equal(way, "");
    free(way);
    free(folder.path);
    return shared;
}

static const char *shared_name(const struct trial *a, const struct trial *b)
{
    if (is_same_name(a->file, b->file) || is_same_name(a->file, b->trigger))
        return a->file;
    return is_same_name(a->trigger, b->file) || is_same_name(a->trigger, b->trigger) ? a->trigger
                                                                                     : NULL;
}

static bool says_all_of(struct page page, struct page other)
{
    for (const struct answer *at = page_next(other, "", NULL); at; at = page_next(other, "", at))
        if (!page_find(page, at->name) || !text_equal(page_text(page, at->name), at->value))
            return false;
    return true;
}

static void check_pair(const struct trial *trial, const struct trial *earlier)
{
    const struct heading *other = page_heading(earlier->page);
    bool folders =
        trial->view->target.kind == TARGET_FOLDER && earlier->view->target.kind == TARGET_FOLDER;
    const char *name = folders ? shared_name(trial, earlier) : NULL;
    if (name && share_folder(trial, earlier))
        page_fail(trial->page, "url",
                  "would get the same names as [%s] on line %d, such as %s, in the same folder; "
                  "give one of them another folder or name",
                  other->title, other->line, name);
    const struct target_settings *target = &trial->view->target;
    const char *key = target->database ? "odbc" : target->command ? "command" : "url";
    if (says_all_of(trial->page, earlier->page) && says_all_of(earlier->page, trial->page))
        page_fail(trial->page, key,
                  "repeats [%s] on line %d, whose receiver would get each file twice", other->title,
                  other->line);
}

static void check_staged_marker(struct form *form, const struct settings *job, const char *staged)
{
    char *marker = job->staging.marker ? marker_name(job->staging.marker, staged) : NULL;
    if (is_same_name(marker, staged))
        page_fail(page_of(form, SECTION_STAGING), "ready",
                  "would take a file such as %s for its own marker; choose another ending", staged);
    free(marker);
}

static void check_staged_name(struct form *form, const char *staged)
{
    struct page page = page_of(form, SECTION_SEQUENCE);
    char *stem = NULL;
    if (staged_name_role(&(struct staging_settings){0}, staged, &stem) != NAME_FILE)
        page_fail(page, "pattern",
                  "fits only names such as %s, which eoio passes over as hidden or still being "
                  "uploaded; let the sender rename each file when it is whole",
                  staged);
    free(stem);
}

void overlap_refuse(struct form *form, const struct settings *job)
{
    char *staged = sample_name(form);
    size_t count = settings_target_count(job);
    struct trial *trials = memory_new(count, sizeof *trials);
    struct page page = page_of(form, SECTION_TARGET);
    const struct settings *view = job;
    for (size_t i = 0; i < count; i++, view = view->next, page_turn(&page)) {
        trials[i] = try_names(page, view, staged);
        check_target(&trials[i]);
        for (size_t earlier = 0; earlier < i; earlier++)
            check_pair(&trials[i], &trials[earlier]);
    }
    if (!job->scratch)
        keep_apart(page_of(form, SECTION_JOB), "state", &(struct fs_settings){.path = job->state},
                   trials, count);
    keep_apart(page_of(form, SECTION_ACK), "url", &job->ack, trials, count);
    keep_apart(page_of(form, SECTION_DEAD), "copy_to", &job->dead_copy, trials, count);
    check_staged_marker(form, job, staged);
    check_staged_name(form, staged);
    for (size_t i = 0; i < count; i++) {
        free(trials[i].folders);
        free(trials[i].file);
        free(trials[i].trigger);
    }
    free(trials);
    free(staged);
}

bool overlap_check_file(const struct settings *job, const char *path, struct error *err)
{
    char *place = text_format("%.*s.", (int)(basename(path) - path), path);
    struct fs_settings folder = {.path = realpath(place, NULL)};
    bool of_partner = false;
    const char *taker = is_polled(job, &folder, "", &of_partner) ? "eoio"
                        : location_same(&folder, &job->ack)      ? "a sender"
                                                                 : NULL;
    for (const struct settings *view = job; view && !taker; view = view->next)
        taker = location_same(&folder, &view->target.folder) ? "the receiver" : NULL;
    free(folder.path);
    free(place);
    return !taker ||
           error_set(err, ERROR_USAGE,
                     "%s is in a folder from which %s takes files; choose another", path, taker);
}
