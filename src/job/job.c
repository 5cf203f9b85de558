#include "eoio/job/job.h"

#include "eoio/base/file.h"
#include "eoio/base/memory.h"
#include "eoio/core/moment.h"
#include "eoio/job/calendar.h"
#include "eoio/job/contents.h"
#include "eoio/job/endpoints.h"
#include "eoio/job/location.h"
#include "eoio/job/overlap.h"
#include "eoio/job/state.h"
#include "eoio/job/value.h"
#include "eoio/target/database.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    NAME_LIMIT = 100,
    TARGETS_LIMIT = 32,
    RETRIES_LIMIT = 1000000,
    SHELVE_FROM = 256,
    BESIDE_FROM = 8 * 1024 * 1024,
};

static const uint64_t entries_limit = UINT64_C(1000000000000);

/* The name becomes part of file names, and of commands that people paste. */
static bool is_safe_name(const char *name)
{
    char *printable = text_printable(name);
    bool safe = text_equal(printable, name) && strlen(name) <= NAME_LIMIT && !strchr(".-", *name);
    free(printable);
    for (const unsigned char *at = (const unsigned char *)name; *at; at++)
        safe = safe && (*at >= 0x80 || isalnum(*at) || strchr("_-.", *at));
    return safe;
}

static void read_job(struct page page, struct settings *job)
{
    job->name = text_copy(page_required(page, "name", "by convention, SENDER_RECEIVER_INTERFACE"));
    if (job->name && !is_safe_name(job->name))
        page_fail(page, "name",
                  "\"%s\" is not safe as a file name; use up to %d letters, digits, _, - and ., "
                  "with no - or . first",
                  job->name, NAME_LIMIT);
    job->max_entries = page_count(page, "max_entries", 1, entries_limit);
    job->max_bytes = page_size(page, "max_bytes", INT64_MAX);
}

static void read_ready(struct page page, struct staging_settings *staging)
{
    static const char hint[] = "say how a finished upload is known: \"rename\", "
                               "\"marker .done\", \"marker {stem}.ok\" or \"settle 60s\"";
    const char *text = page_required(page, "ready", hint);
    if (!text)
        return;
    const char *marker = value_after(text, "marker");
    const char *settle = value_after(text, "settle");
    struct error err = {0};
    if (marker && *marker) {
        staging->ready = READY_MARKER;
        staging->marker = endpoints_read_marker(page, "ready", marker);
    } else if (settle && *settle) {
        staging->ready = READY_SETTLE;
        moment_duration(settle, &staging->settle, &err);
    } else if (!text_equal(value_after(text, "rename"), "")) {
        page_fail(page, "ready", "\"%s\" is not understood; %s", text, hint);
    }
    page_blame(page, "ready", &err);
    page_fold(page, "ready", marker ? strlen("marker") : SIZE_MAX);
}

static void read_complete(struct page page, struct staging_settings *staging)
{
    const char *text = page_text(page, "complete");
    const char *trailer = value_after(text, "trailer");
    struct error err = {0};
    staging->complete.any = text_equal(value_after(text, "any"), "");
    staging->complete.not_empty = staging->ready == READY_SETTLE;
    if (trailer && *trailer)
        staging->complete.trailer = complete_trailer_new(trailer, &err);
    else if (!staging->complete.any && !text_equal(value_after(text, "auto"), ""))
        page_fail(page, "complete", "\"%s\" is none of \"auto\", \"any\" and \"trailer REGEX\"",
                  text);
    page_blame(page, "complete", &err);
    page_fold(page, "complete", strlen("trailer"));
}

static void read_staging(struct page page, struct staging_settings *staging)
{
    page_required(page, "url", "give the folder that senders upload to");
    endpoints_read_folder(page, "url", &staging->folder);
    read_ready(page, staging);
    if (page_unquoted(page, "ignore"))
        value_list(page_text(page, "ignore"), &staging->ignore);
    staging->interval = page_duration(page, "interval", 1);
    if (page_text(page, "poll_within"))
        staging->poll_within = page_duration(page, "poll_within", 1);
    read_complete(page, staging);
    staging->linger = page_duration(page, "linger", 0);
    staging->owner_mark = page_choice(page, "owner_mark", "no|yes");
    staging->shelve_from = staging->owner_mark ? SHELVE_FROM : 0;
    staging->beside_from = BESIDE_FROM;
}

static void read_gaps(struct page page, struct order_rules *order)
{
    const char *text = page_text(page, "gaps");
    const char *skip = value_after(text, "skip");
    struct error err = {0};
    if (skip && *skip) {
        order->gaps = GAPS_SKIP;
        moment_duration(skip, &order->skip_after, &err);
    } else if (text_equal(value_after(text, "ignore"), "")) {
        order->gaps = GAPS_IGNORE;
    } else if (!text_equal(value_after(text, "wait"), "")) {
        page_fail(page, "gaps", "\"%s\" is none of \"wait\", \"skip 1h\" and \"ignore\"", text);
    }
    page_blame(page, "gaps", &err);
}

static void read_first(struct page page, struct order_rules *order)
{
    const char *text = page_text(page, "first");
    order->first = number_of(1);
    order->first_lowest = text_equal(value_after(text, "lowest"), "");
    if (!order->first_lowest && !number_parse(text, strlen(text), &order->first))
        page_fail(page, "first", "\"%s\" is neither \"lowest\" nor a number of up to %d digits",
                  text, NUMBER_DIGITS);
    if (!position_fits(order, order->first))
        page_fail(page, "first", "%s lies outside wrap = %s", text, page_text(page, "wrap"));
}

static void read_pattern(struct page page, struct settings *job)
{
    const char *key = page_find(page, "regex") ? "regex" : "pattern";
    unsigned options = (page_find(page, "seq_from") ? PATTERN_SEQ_FROM : 0U) |
                       (page_find(page, "lane_from") ? PATTERN_LANE_FROM : 0U) |
                       (job->packing.unpack.count ? PATTERN_UNPACK : 0U);
    struct error err = {0};
    job->pattern =
        pattern_new_with(page_unquoted(page, "pattern"), page_text(page, "regex"), options, &err);
    page_blame(page, key, &err);
    if (job->pattern && pattern_repeats_content(job->pattern, PATTERN_SEQ_FROM))
        page_fail(page, "seq_from",
                  "cannot go with a %s that gives the number too; write a wildcard there, or leave "
                  "this out",
                  key);
    if (job->pattern && pattern_repeats_content(job->pattern, PATTERN_LANE_FROM))
        page_fail(page, "lane_from",
                  "cannot go with a %s that gives the lane too; write a wildcard there, or leave "
                  "this out",
                  key);
}

static void read_sequence(struct page page, struct settings *job)
{
    read_pattern(page, job);
    struct error err = {0};
    if (page_text(page, "wrap"))
        value_wrap(page_text(page, "wrap"), &job->order, &err);
    page_blame(page, "wrap", &err);
    if (job->order.wrap && job->pattern && pattern_has_periods(job->pattern))
        page_fail(page, "wrap", "cannot go with {period}, at which the counter restarts anyway");
    read_first(page, &job->order);
    read_gaps(page, &job->order);
    page_fold(page, "first", SIZE_MAX);
    page_fold(page, "gaps", SIZE_MAX);
    page_fold(page, "wrap", SIZE_MAX);
    job->order.pass_dead = page_choice(page, "on_dead", "block|continue");
}

static void read_retry(struct page page, struct settings *job)
{
    struct retry_rules *retry = &job->retry;
    retry->retries = (int64_t)page_count(page, "retries", 0, RETRIES_LIMIT);
    retry->backoff = page_duration(page, "backoff", 0);
    retry->max_backoff = page_duration(page, "max_backoff", 0);
    if (retry->backoff > retry->max_backoff && !page_find(page, "max_backoff"))
        retry->max_backoff = retry->backoff;
    if (retry->backoff > retry->max_backoff && page_find(page, "backoff"))
        page_fail(page, "backoff", "is longer than max_backoff");
    retry->outage_dead = page_choice(page, "outage", "wait|dead");

    struct error err = {0};
    char *path = page_path(page, "rules");
    char *rules = path ? file_read_text(path, &err) : NULL;
    bool default_dead = page_choice(page, "default", "retry|dead");
    if (!err.kind)
        job->classifier = classifier_new(rules, path, default_dead, &err);
    page_blame(page, "rules", &err);
    free(rules);
    free(path);
}

static void add_secret(struct secrets *secrets, const struct secret *secret)
{
    secrets->items = memory_grow(secrets->items, secrets->count, sizeof(struct secret *));
    secrets->items[secrets->count++] = secret;
}

static void add_folder_secrets(struct secrets *secrets, const struct fs_settings *folder)
{
    add_secret(secrets, &folder->ssh.password);
    add_secret(secrets, &folder->ssh.passphrase);
}

static void add_access_secrets(struct secrets *secrets, const struct http_access *access)
{
    add_secret(secrets, &access->password);
    add_secret(secrets, &access->token);
    add_secret(secrets, &access->client_secret);
}

/* Only this file, which made the views, may change them. */
static struct settings *next_view(const struct settings *view)
{
    return (struct settings *)view->next;
}

static void list_secrets(struct settings *job)
{
    struct secrets all = {0};
    add_folder_secrets(&all, &job->staging.folder);
    add_folder_secrets(&all, &job->ack);
    add_folder_secrets(&all, &job->dead_copy);
    add_access_secrets(&all, &job->alert.webhook);
    add_secret(&all, &job->alert.smtp_password);
    add_secret(&all, &job->pgp_passphrase);
    add_secret(&all, &job->state_password);
    for (const struct settings *view = job; view; view = view->next) {
        add_folder_secrets(&all, &view->target.folder);
        add_access_secrets(&all, &view->target.http.access);
        if (view->target.database)
            add_secret(&all, &view->target.database->password);
    }
    for (struct settings *view = job; view; view = next_view(view))
        view->secrets = view->target.secrets = view->alert.secrets = all;
}

static void read_target(struct page page, struct settings *view)
{
    endpoints_read_target(page, view, &view->target);
    view->target.hours = calendar_read_hours(page, view);
    contents_read_target(page, view);
}

/* Each further view borrows all that it does not read for itself, so the rest is read first. */
static void read_targets(struct form *form, struct settings *job)
{
    struct page page = page_of(form, SECTION_TARGET);
    struct page further = page;
    if (!page_heading(page)->line && page_turn(&further))
        form_fail(form, page_heading(further)->line,
                  "[%s] is a further target, but there is no [target]; call the main one that",
                  page_heading(further)->title);
    read_target(page, job);
    for (struct settings *last = job; page_turn(&page) && !form->error.kind;) {
        struct settings *view = memory_new(1, sizeof *view);
        *view = *job;
        view->main = job;
        view->next = NULL;
        view->target = (struct target_settings){0};
        read_target(page, view);
        last->next = view;
        last = view;
        if (settings_target_count(job) > TARGETS_LIMIT)
            form_fail(form, page_heading(page)->line, "a job has at most %d targets",
                      TARGETS_LIMIT);
    }
}

static void read_archive(struct page page, struct settings *job)
{
    if (page_heading(page)->line && !page_find(page, "keep"))
        page_fail(page, "keep",
                  "is missing; say for how long delivered files are kept, such as 90d");
    job->archive = page_says_none(page, "keep") ? 0 : page_duration(page, "keep", 0);
}

static void read_all(struct form *form, struct settings *job)
{
    read_job(page_of(form, SECTION_JOB), job);
    read_staging(page_of(form, SECTION_STAGING), &job->staging);
    state_read(page_of(form, SECTION_JOB), job);
    contents_read(form, job);
    read_sequence(page_of(form, SECTION_SEQUENCE), job);
    read_retry(page_of(form, SECTION_RETRY), job);
    calendar_read(form, job);
    read_archive(page_of(form, SECTION_ARCHIVE), job);
    endpoints_read_folder(page_of(form, SECTION_ACK), "url", &job->ack);
    endpoints_read_folder(page_of(form, SECTION_DEAD), "copy_to", &job->dead_copy);
    endpoints_read_alert(page_of(form, SECTION_ALERT), &job->alert);
    read_targets(form, job);
    list_secrets(job);
    if (!form->error.kind) {
        contents_check_keys(form, job);
        overlap_refuse(form, job);
    }
    struct digest fingerprint = form_fingerprint(form);
    for (struct settings *view = job; view; view = next_view(view))
        view->fingerprint = fingerprint;
}

struct settings *job_load(const char *path, struct error *err)
{
    struct settings *job = memory_new(1, sizeof *job);
    job->path = text_copy(path);
    job->file = realpath(path, NULL);
    struct form *form = job->form = memory_new(1, sizeof *form);
    *form = form_read(job->path);
    if (!form->error.kind)
        read_all(form, job);
    if (!form->error.kind)
        return job;
    error_copy(err, &form->error);
    job_free(job);
    return NULL;
}

void job_free(struct settings *job)
{
    if (!job)
        return;
    form_free(job->form);
    free(job->form);
    free(job->path);
    free(job->file);
    free(job->name);
    state_free(job);
    endpoints_free_folder(&job->staging.folder);
    free(job->staging.marker);
    complete_trailer_free(job->staging.complete.trailer);
    texts_free(&job->staging.ignore);
    pattern_free(job->pattern);
    if (job->classifier)
        classifier_free(job->classifier);
    contents_free(job);
    calendar_free(job);
    endpoints_free_folder(&job->ack);
    endpoints_free_folder(&job->dead_copy);
    endpoints_free_alert(&job->alert);
    free(job->secrets.items);
    for (struct settings *view = job, *next; view; view = next) {
        next = next_view(view);
        endpoints_free_target(&view->target);
        contents_free_target(view);
        free(view);
    }
}
