#include "eoio/findings/survey.h"

#include "eoio/base/memory.h"
#include "eoio/core/schedule.h"
#include "eoio/findings/findings.h"
#include "eoio/store/marks.h"
#include "eoio/store/outbox.h"
#include "eoio/store/queue.h"
#include "eoio/store/unsorted.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    SLOW = 5000
};

/* A gap or hold, among the targets that have it. */
struct alike {
    size_t targets;
    const struct settings *teller; /* The one that it holds up most. */
    int64_t files;
};

static bool is_near(int64_t used, uint64_t limit)
{
    return limit && (uint64_t)used >= limit - limit / 5;
}

static void add_limit(struct survey *survey)
{
    const struct settings *job = survey->job;
    if (!job->max_entries && !job->max_bytes)
        return;
    struct queue_depth depth = queue_stored(survey->store);
    int64_t left = mark_number(survey->store, MARK_LEFT);
    if (!left && !is_near(depth.entries, job->max_entries) && !is_near(depth.bytes, job->max_bytes))
        return;
    char *size = text_size((uint64_t)depth.bytes);
    findings_add(
        survey,
        (struct finding){
            .kind = "limit",
            .key = text_copy("limit"),
            .message = text_format(
                "the store is %s its limit with %" PRId64 " %s (%s); %" PRId64 " left in staging.",
                left ? "at" : "near", depth.entries, findings_files(depth.entries), size, left),
            .advice =
                text_copy("Resolve what holds delivery up, or raise max_entries or max_bytes."),
            .since = mark_number(survey->store, MARK_DRAINED_AT),
            .standing = STANDING_WAITS,
            .alarming = true,
        },
        true);
    free(size);
}

static void add_unsorted(struct survey *survey)
{
    struct unsorted_depth depth = unsorted_depth(survey->store);
    int64_t others = depth.files - depth.troubled_files;
    if (depth.troubled_files) {
        char *since = findings_since(survey, depth.troubled);
        findings_add(
            survey,
            (struct finding){
                .kind = "unsorted",
                .key = text_copy("unsorted:trouble"),
                .message = text_format("%" PRId64 " %s cannot be unpacked or read since %s: %s",
                                       depth.troubled_files, findings_files(depth.troubled_files),
                                       since, depth.trouble),
                .advice = text_format("They are kept, and go on once that is mended. To test the "
                                      "keys: eoio check %s",
                                      survey->job_word),
                .since = depth.troubled,
                .standing = STANDING_NEEDS_PERSON,
                .alarming = true,
            },
            false);
        free(since);
    }
    if (others)
        findings_add(
            survey,
            (struct finding){
                .kind = "unsorted",
                .key = text_copy("unsorted"),
                .message = text_format("%" PRId64 " %s stored, to be unpacked or given a place.",
                                       others, findings_files(others)),
                .advice =
                    survey->running ? NULL : text_format("To go on: eoio run %s", survey->job_word),
                .since = depth.since,
                .standing = STANDING_WAITS,
                .routine = true,
            },
            survey->running);
    free(depth.trouble);
}

char *survey_slow_route(unsigned route)
{
    return text_format("slow-outbox:%u", route);
}

static void add_route(struct survey *survey, enum route route)
{
    static const char *const names[] = {
        [ROUTE_COMMAND] = "alerts by command",
        [ROUTE_WEBHOOK] = "alerts by webhook",
        [ROUTE_MAIL] = "alerts by mail",
        [ROUTE_ACK] = "acknowledgements",
        [ROUTE_DEAD_COPY] = "copies of dead letters",
    };
    struct notices front = outbox_front(survey->store, route, 1);
    const struct notice *first = front.items;
    bool slow = first && survey->running && mark_number(survey->store, MARK_SLOW_NOTICE_SINCE) &&
                mark_number(survey->store, MARK_SLOW_ROUTE) == route;
    if (first)
        findings_add(
            survey,
            (struct finding){
                .kind = "outbox",
                .key = slow && !first->error ? survey_slow_route(route)
                                             : text_format("outbox:%d", (int)route),
                .message = text_format("%s are waiting to go out (%" PRId64 ")%s%s", names[route],
                                       outbox_depth(survey->store, route),
                                       first->error ? ": " : ".", first->error ? first->error : ""),
                .advice =
                    text_format("They are kept, and tried again by: eoio run %s", survey->job_word),
                .since = first->created,
                .standing = STANDING_WAITS,
                .routine = !first->error,
            },
            !first->error && !slow);
    notices_free(&front);
}

int64_t survey_slow_after(const struct settings *job)
{
    return job->alert.waiting < SLOW ? job->alert.waiting : SLOW;
}

static void go_through_targets(struct survey *survey, void (*part)(struct survey *survey))
{
    const struct settings *job = survey->job;
    for (const struct settings *view = job; view; view = view->next) {
        survey->job = view;
        survey->target = job->next ? settings_target_name(view) : NULL;
        char *word = text_shell_word(settings_target_name(view));
        survey->target_option = job->next ? text_format(" --target %s", word) : text_copy("");
        store_select_target(survey->store, view->target.name);
        part(survey);
        free(survey->target_option);
        free(word);
    }
    survey->job = job;
    survey->target = survey->target_option = NULL;
    store_select_target(survey->store, NULL);
}

enum standing survey_take(const struct settings *job, struct store *store, int64_t now,
                          finding_visitor *visit, void *context)
{
    struct survey survey = {settings_main(job),
                            store,
                            now,
                            text_shell_word(job->path),
                            visit,
                            context,
                            .running = store_is_running(store)};
    survey.comparing = survey.job->next != NULL;
    if (survey.comparing)
        go_through_targets(&survey, findings_of_lanes);
    survey.comparing = false;

    findings_of_gone_targets(&survey);
    go_through_targets(&survey, findings_of_new_target);
    go_through_targets(&survey, findings_of_letters);
    findings_of_staging(&survey);
    findings_of_expectations(&survey);
    add_unsorted(&survey);
    go_through_targets(&survey, findings_of_lanes);
    add_limit(&survey);
    unsigned routes = outbox_routes(store);
    for (unsigned route = 0; route < ROUTE_COUNT; route++)
        if (routes & 1U << route)
            add_route(&survey, route);
    store_select_target(store, job->target.name);
    table_free(&survey.alike, free);
    free(survey.job_word);
    return survey.standing;
}

static void compare(struct survey *survey, const struct finding *finding)
{
    if (!text_equal(finding->kind, "gap") && !text_equal(finding->kind, "hold") &&
        !text_equal(finding->kind, "upload"))
        return;
    struct alike *alike = table_get(&survey->alike, finding->key);
    if (!alike) {
        alike = memory_new(1, sizeof *alike);
        table_put(&survey->alike, finding->key, alike);
    }
    if (!alike->targets++ || finding->files > alike->files) {
        alike->teller = survey->job;
        alike->files = finding->files;
    }
}

static const struct alike *shared(const struct survey *survey, const char *key)
{
    const struct alike *alike = survey->target ? table_get(&survey->alike, key) : NULL;
    return alike && alike->targets == settings_target_count(survey->job) ? alike : NULL;
}

const char *findings_target_option(const struct survey *survey, const char *key)
{
    return shared(survey, key) ? "" : survey->target_option;
}

/* The main target's keys have no name, so that its alerts stand when a second target is added. */
static void name_target(const struct survey *survey, struct finding *finding)
{
    const char *name = survey->job->target.name;
    char *key = (char *)finding->key;
    char *message = (char *)finding->message;
    finding->target = survey->target;
    finding->key = name ? text_format("%s/%s", name, key) : text_copy(key);
    finding->message = text_format("target %s: %s", survey->target, message);
    free(message);
    free(key);
}

static void report(struct survey *survey, struct finding *finding, int64_t overdue_at)
{
    bool waits = finding->standing == STANDING_WAITS;
    finding->overdue = waits && survey->now >= overdue_at;
    if (!finding->wake)
        finding->wake = waits ? overdue_at : TIME_NEVER;
    if (finding->overdue)
        finding->standing = STANDING_NEEDS_PERSON;
    if (finding->standing > survey->standing)
        survey->standing = finding->standing;
    if (survey->visit)
        survey->visit(survey->context, finding);
}

static void add(struct survey *survey, struct finding *finding, bool patient,
                const struct schedule *hours)
{
    const struct alike *alike = shared(survey, finding->key);
    if (survey->comparing) {
        compare(survey, finding);
    } else if (!alike || alike->teller == survey->job) {
        /* The letter of a file that could not be sorted stands for all targets. */
        if (survey->target && !alike && !(finding->letter && finding->letter->unsorted))
            name_target(survey, finding);
        report(survey, finding,
               patient ? TIME_NEVER
                       : schedule_outlasts(hours, finding->since, survey->job->alert.waiting));
    }
    free((char *)finding->key);
    free((char *)finding->message);
    free((char *)finding->advice);
}

void findings_add(struct survey *survey, struct finding finding, bool patient)
{
    add(survey, &finding, patient, NULL);
}

void findings_add_in_hours(struct survey *survey, struct finding finding, bool patient)
{
    add(survey, &finding, patient, survey->job->target.hours);
}

void findings_add_slow(struct survey *survey, struct finding finding, const char *culprit)
{
    finding.kind = "slow";
    finding.advice =
        text_format("%s is slow. To test it: eoio check %s", culprit, survey->job_word);
    finding.standing = STANDING_WAITS;
    finding.routine = true;
    findings_add(survey, finding, false);
}

char *findings_since(const struct survey *survey, int64_t time)
{
    const size_t date = sizeof "2026-12-31" - 1;
    char *then = text_time(time);
    char *now = text_time(survey->now);
    bool today = strncmp(then, now, date) == 0;
    char *text = text_format("%.*s%s%.5s UTC", today ? 0 : (int)date, then, today ? "" : " ",
                             then + date + 1);
    free(now);
    free(then);
    return text;
}

const char *findings_files(int64_t count)
{
    return count == 1 ? "file" : "files";
}

void findings_add_option(struct buffer *advice, const char *option, const char *value)
{
    char *word = text_shell_word(value);
    if (*value)
        buffer_format(advice, " %s %s", option, word);
    free(word);
}
