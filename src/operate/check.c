#include "eoio/operate/check.h"

#include "eoio/base/json.h"
#include "eoio/core/marker.h"
#include "eoio/findings/survey.h"
#include "eoio/notify/channel.h"
#include "eoio/pickup/owner.h"
#include "eoio/store/journal.h"
#include "eoio/store/marks.h"
#include "eoio/target/folder.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

void check_say(struct checker *checker, const char *part, enum remark_kind kind, const char *format,
               ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    checker->problems += kind == REMARK_PROBLEM;
    checker->remark(checker->context, part, kind, text);
    free(text);
}

bool check_fail(struct checker *checker, const char *part, struct error *err)
{
    check_say(checker, part, REMARK_PROBLEM, "%s", err->text);
    error_clear(err);
    return false;
}

static bool may_write(const char *folder, struct error *err)
{
    char *copy = text_copy(folder);
    const char *at = copy;
    while (eaccess(at, F_OK) != 0 && errno == ENOENT && !text_equal(at, "."))
        at = dirname(copy);
    bool ok = eaccess(at, W_OK | X_OK) == 0 ||
              error_system(err, errno, "the store in %s needs write access to %s", folder, at);
    free(copy);
    return ok;
}

/* What the store says about staged names. */
struct history {
    char *store; /* Its id, or NULL. */
    int64_t delivered;
    bool took_over;
};

static struct history check_state(struct checker *checker)
{
    const struct settings *job = checker->job;
    struct error err = {0};
    struct history history = {0};
    struct store *store = store_open(settings_location(job), job->name, &err);
    bool ok = err.kind == ERROR_NOT_FOUND;
    if (store) {
        store_view(store);
        history = (struct history){text_copy(store_id(store)), journal_total(store, "delivered"),
                                   journal_total(store, "takeover") > 0};
        ok = store_end(store, &err);
    }
    if (!ok || !may_write(settings_local_folder(job), &err))
        check_fail(checker, "job", &err);
    else
        check_say(checker, "job", REMARK_FINE, "%s %s",
                  store ? "the store is in" : "the first run will create the store in", job->state);
    store_close(store);
    error_clear(&err);
    return history;
}

/* Frees the notes, and makes a problem of `err` if it holds one. */
static void tell(struct checker *checker, const char *part, struct texts *notes, struct error *err)
{
    for (size_t i = 0; i < notes->count; i++)
        check_say(checker, part, REMARK_FINE, "%s", notes->items[i]);
    if (err->kind)
        check_fail(checker, part, err);
    texts_free(notes);
}

static void check_owner(struct checker *checker, struct fs *fs)
{
    const struct settings *job = checker->job;
    struct error err = {0};
    struct owner_view view = {0};
    struct store *store = store_open(settings_location(job), job->name, &err);
    char *lost = store ? mark_text(store, MARK_OWNER_LOST) : NULL;
    char *weakness = store || !job->staging.owner_mark ? survey_owner_weakness(job, store) : NULL;
    char *word = text_shell_word(job->path);
    if (job->staging.owner_mark && !owner_look(job, store, fs, &view, &err))
        check_fail(checker, "staging", &err);
    else if (lost || view.objection)
        check_say(checker, "staging", REMARK_PROBLEM,
                  "%s. If this store is to go on: eoio takeover %s --reason \"...\"",
                  lost ? lost : view.objection, word);
    else if (weakness)
        check_say(checker, "staging", REMARK_NOTE, "%s", weakness);
    else if (view.current)
        check_say(checker, "staging", REMARK_FINE, "the owner mark is this store's");
    free(word);
    free(weakness);
    free(lost);
    owner_view_free(&view);
    store_close(store);
    error_clear(&err);
}

/* A run does without whatever staging refuses, so none of it is a problem. */
static void try_staging(struct checker *checker, struct fs *fs)
{
    struct texts notes = {0};
    struct error err = {0};
    if (!folder_check(fs, checker->job->staging.folder.path, RENAMING_OPTIONAL, &notes, &err) &&
        err.kind != ERROR_UNREACHABLE) {
        check_say(checker, "staging", REMARK_NOTE,
                  "%s. Without an owner mark, a second store for this job, or a copy or backup of "
                  "this one, is not noticed. A file that cannot be removed is reported",
                  err.text);
        error_clear(&err);
    }
    tell(checker, "staging", &notes, &err);
}

static void check_staging(struct checker *checker, const struct history *history)
{
    const struct staging_settings *staging = &checker->job->staging;
    struct fs *fs = fs_new(&staging->folder);
    struct error err = {0};
    if (!fs->calls->connect(fs, &err)) {
        check_fail(checker, "staging", &err);
    } else if (check_names(checker, fs, history->store, history->took_over, !history->delivered)) {
        check_owner(checker, fs);
        if (staging->owner_mark)
            try_staging(checker, fs);
    }
    fs_free(fs);
}

static void check_hours(struct checker *checker, const char *part, const struct schedule *hours)
{
    int64_t now = world_real.now(&world_real);
    int64_t opens = schedule_opens(hours, now);
    int64_t change = opens > now ? opens : schedule_closes(hours, now);
    char *when = change == TIME_NEVER ? NULL : schedule_time_text(hours, change);
    check_say(checker, part, REMARK_FINE, "its hours are %s: %s%s", schedule_text(hours),
              opens > now ? "closed now, so files wait until "
              : when      ? "open until "
                          : "always open",
              when ? when : "");
    free(when);
}

static void describe_trigger(struct checker *checker, const char *part, const char *marker)
{
    char *trigger = marker_name(marker, "NAME.EXT");
    check_say(checker, part, REMARK_FINE, "each file NAME.EXT is followed by the trigger %s",
              trigger);
    free(trigger);
}

static void check_target(struct checker *checker, const struct settings *view, const char *store)
{
    const struct target_settings *settings = &view->target;
    char *part = settings_target_section(view);
    struct target *target = target_new(settings, settings_local_folder(view));
    target->store = store;
    struct texts notes = {0};
    struct error err = {0};
    if (target->calls->check(target, &notes, &err)) {
        error_clear(&err);
        if (settings->kind == TARGET_FOLDER)
            check_say(checker, part, REMARK_FINE, "reached %s", settings->label);
    }
    bool works = !err.kind;
    tell(checker, part, &notes, &err);
    if (works && settings->subfolders && !folder_check_subfolders(target, &err))
        check_say(checker, part, REMARK_NOTE,
                  "%s. A file whose folder is not there will be rejected, so have each made first",
                  err.text);
    error_clear(&err);
    if (settings->marker)
        describe_trigger(checker, part, settings->marker);
    if (settings->hours)
        check_hours(checker, part, settings->hours);
    target_free(target);
    free(part);
}

static void check_keys(struct checker *checker)
{
    struct texts notes = {0};
    struct texts warnings = {0};
    struct error err = {0};
    packing_check(settings_keyed_packing(checker->job), world_real.now(&world_real), &notes,
                  &warnings, &err);
    tell(checker, "pgp", &notes, &err);
    for (size_t i = 0; i < warnings.count; i++)
        check_say(checker, "pgp", REMARK_NOTE, "%s", warnings.items[i]);
    texts_free(&warnings);
}

static void check_archive(struct checker *checker)
{
    const struct settings *job = checker->job;
    if (!job->archive)
        return;
    char *keep = text_duration(job->archive);
    check_say(checker, "archive", REMARK_FINE,
              "delivered files stay in the store for %s%s, and eoio resend sends them again", keep,
              job->packing.unpack.count ? ", unpacked" : "");
    free(keep);
}

static char *expected_from(const struct expectation *expected)
{
    struct buffer words = {0};
    for (size_t i = 0; i < expected->lanes.count; i++)
        buffer_format(&words, "%s%s",
                      i                           ? ", "
                      : expected->lanes.count > 1 ? " in each of the lanes "
                                                  : " in the lane ",
                      expected->lanes.items[i]);
    if (expected->all_lanes)
        buffer_format(&words, "%s in every known lane", words.size ? ", and" : "");
    return buffer_take(&words);
}

static void check_expectation(struct checker *checker, const struct expectation *expected)
{
    char *part = expected->name ? text_format("expect.%s", expected->name) : text_copy("expect");
    char *lanes = expected_from(expected);
    if (expected->by) {
        int64_t due = schedule_next(expected->by, world_real.now(&world_real));
        char *when = schedule_time_text(expected->by, due);
        check_say(checker, part, REMARK_FINE, "a file is due%s by %s; next by %s", lanes,
                  schedule_text(expected->by), when);
        free(when);
    }
    if (expected->silence) {
        char *silence = text_duration(expected->silence);
        check_say(checker, part, REMARK_FINE, "a file is due%s at least every %s", lanes, silence);
        free(silence);
    }
    free(lanes);
    free(part);
}

static void check_calendar(struct checker *checker)
{
    const struct settings *job = checker->job;
    for (size_t i = 0; i < job->expectation_count; i++)
        check_expectation(checker, &job->expectations[i]);
    if (!job->holidays_file)
        return;
    if (holidays_are_past(&job->holidays, world_real.now(&world_real)))
        check_say(checker, "job", REMARK_NOTE,
                  "%s has no holiday that is still to come; add the next ones", job->holidays_file);
    else
        check_say(checker, "job", REMARK_FINE, "schedules pass over the %zu holiday%s in %s",
                  job->holidays.count, job->holidays.count == 1 ? "" : "s", job->holidays_file);
}

static void check_outlet(struct checker *checker, const char *part,
                         const struct fs_settings *folder)
{
    if (!folder->url)
        return;
    struct fs *fs = fs_new(folder);
    struct texts notes = {0};
    struct error err = {0};
    folder_check(fs, folder->path, RENAMING_NEEDED, &notes, &err);
    tell(checker, part, &notes, &err);
    fs_free(fs);
}

void check_job(struct checker *checker, const struct settings *only)
{
    struct history history = check_state(checker);
    check_staging(checker, &history);
    for (const struct settings *view = only ? only : settings_main(checker->job); view;
         view = only ? NULL : view->next)
        check_target(checker, view, history.store);
    check_outlet(checker, "ack", &checker->job->ack);
    check_outlet(checker, "dead", &checker->job->dead_copy);
    check_keys(checker);
    check_archive(checker);
    check_calendar(checker);
    free(history.store);
}

static char *compose_test_alert(const struct settings *job)
{
    int64_t now = world_real.now(&world_real);
    char *id = text_format("test-%" PRId64, now);
    json_t *alert = json_object();
    json_put_text(alert, "id", id);
    json_put_time(alert, "time", now);
    json_put_text(alert, "job", job->name);
    json_put_text(alert, "kind", "test");
    json_put_text(alert, "state", "raised");
    json_put_text(alert, "message", "this is a test from 'eoio check'; nothing is wrong");
    char *line = json_line(alert);
    json_decref(alert);
    free(id);
    return line;
}

void check_alerts(struct checker *checker)
{
    const struct alert_settings *settings = &checker->job->alert;
    char *alert = compose_test_alert(checker->job);
    bool any = false;
    for (enum channel channel = 0; channel < CHANNEL_COUNT; channel++) {
        struct error err = {0};
        if (!channel_is_set(settings, channel))
            continue;
        any = true;
        if (channel_send(settings, channel, alert, &err))
            check_say(checker, "alert", REMARK_FINE, "sent a test by %s", channel_name(channel));
        else
            check_fail(checker, "alert", &err);
    }
    if (!any)
        check_say(checker, "alert", REMARK_PROBLEM, "the job has no command, webhook or smtp");
    free(alert);
}
