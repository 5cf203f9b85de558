#include "eoio/operate/status.h"

#include "eoio/base/buffer.h"
#include "eoio/base/memory.h"
#include "eoio/base/text.h"
#include "eoio/core/moment.h"

#include <inttypes.h>
#include <stdlib.h>

/* A job, or one of its several targets. */
struct subject {
    struct buffer *out;
    const struct metric *metric;
    const json_t *status;
    const json_t *figures; /* Within `status`, or that itself. */
    const char *target;    /* NULL for the job. */
};

enum reach {
    OF_JOB,
    OF_TARGET, /* In a job with several, there is a sample for each and none for the job. */
};

struct metric {
    const char *name; /* One that ends in _total is a counter. */
    const char *help;
    enum reach reach;
    const char *part; /* The value is figures[part][key], or figures[key] without a part. */
    const char *key;
    void (*add)(const struct subject *subject);
};

static void add_label(struct buffer *out, const char *name, const char *value)
{
    buffer_format(out, "%s%s=\"", out->data[out->size - 1] == '{' ? "" : ",", name);
    for (const char *at = value; *at; at++) {
        if (*at == '\\' || *at == '"' || *at == '\n')
            buffer_text(out, "\\");
        buffer_add(out, *at == '\n' ? "n" : at, 1);
    }
    buffer_text(out, "\"");
}

/* Prometheus keeps the label `job` for itself. `labels` is NULL, or names and values in turn with a
 * NULL name after the last. One with a NULL value is left out. */
static void add_sample(const struct subject *subject, const char *const *labels, int64_t value)
{
    struct buffer *out = subject->out;
    buffer_format(out, "eoio_%s{", subject->metric->name);
    add_label(out, "name", json_get_text(subject->status, "job"));
    if (subject->target)
        add_label(out, "target", subject->target);
    for (; labels && *labels; labels += 2)
        if (labels[1])
            add_label(out, labels[0], labels[1]);
    buffer_format(out, "} %" PRId64 "\n", value);
}

static int64_t seconds_of(const char *text)
{
    struct error err = {0};
    int64_t time = 0;
    moment_parse(text, 0, &time, &err);
    error_clear(&err);
    return time / 1000;
}

/* A number, flag or time, if there is one. */
static void add_if_any(const struct subject *subject, const char *const *labels,
                       const json_t *value)
{
    if (json_is_string(value))
        add_sample(subject, labels, seconds_of(json_string_value(value)));
    else if (value)
        add_sample(subject, labels, json_is_true(value) ? 1 : json_integer_value(value));
}

static void add_value(const struct subject *subject)
{
    const char *part = subject->metric->part;
    const json_t *parent = part ? json_object_get(subject->figures, part) : subject->figures;
    add_if_any(subject, NULL, json_object_get(parent, subject->metric->key));
}

static void add_readable(const struct subject *subject)
{
    add_sample(subject, NULL, !json_get_text(subject->status, "error"));
}

static void add_attention(const struct subject *subject)
{
    add_sample(subject, NULL, text_equal(json_get_text(subject->figures, "standing"), "attention"));
}

static void add_polls_stopped(const struct subject *subject)
{
    const char *polling = json_get_text(subject->status, "polling");
    if (polling)
        add_sample(subject, NULL, !text_equal(polling, "active"));
}

static void add_attention_of_target(const struct subject *subject)
{
    if (subject->target)
        add_attention(subject);
}

static bool belongs_to(const json_t *item, const struct subject *subject)
{
    return text_equal(json_get_text(item, "target"), subject->target);
}

static void add_lanes_in(const struct subject *subject, const json_t *lanes, const char *state)
{
    int64_t count = 0;
    for (size_t i = 0; i < json_array_size(lanes); i++) {
        const json_t *lane = json_array_get(lanes, i);
        count += belongs_to(lane, subject) && text_equal(json_get_text(lane, "state"), state);
    }
    add_sample(subject, (const char *[]){"state", state, NULL}, count);
}

/* By state and not by lane, so that ten thousand lanes make no more series than one. */
static void add_lanes(const struct subject *subject)
{
    static const char *const states[] = {"idle", "ready", "sending", "gap",    "retry",
                                         "dead", "hold",  "upload",  "refused"};
    const json_t *lanes = json_object_get(subject->status, "lanes");
    for (size_t i = 0; lanes && i < COUNT_OF(states); i++)
        add_lanes_in(subject, lanes, states[i]);
    if (json_object_get(subject->figures, "hours"))
        add_lanes_in(subject, lanes, "closed");
}

static void add_oldest_of(const struct subject *subject)
{
    const json_t *findings = json_object_get(subject->status, "findings");
    json_t *oldest = json_object();
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        const char *kind = json_get_text(finding, "kind");
        const char *since = json_get_text(finding, "since");
        int64_t known = json_get_number(oldest, kind);
        if (belongs_to(finding, subject) && since && (!known || seconds_of(since) < known))
            json_put_number(oldest, kind, seconds_of(since));
    }
    for (void *at = json_object_iter(oldest); at; at = json_object_iter_next(oldest, at))
        add_if_any(subject, (const char *[]){"kind", json_object_iter_key(at), NULL},
                   json_object_iter_value(at));
    json_decref(oldest);
}

static void add_for_targets(const struct subject *job, void (*add)(const struct subject *))
{
    const json_t *targets = json_object_get(job->status, "targets");
    for (size_t i = 0; i < json_array_size(targets); i++) {
        struct subject subject = *job;
        subject.figures = json_array_get(targets, i);
        subject.target = json_get_text(subject.figures, "target");
        add(&subject);
    }
}

/* A wait is either the whole job's or one target's. */
static void add_oldest(const struct subject *subject)
{
    add_oldest_of(subject);
    add_for_targets(subject, add_oldest_of);
}

static void add_expectations(const struct subject *subject)
{
    const json_t *all = json_object_get(subject->status, "expectations");
    for (size_t i = 0; i < json_array_size(all); i++) {
        const json_t *one = json_array_get(all, i);
        const char *labels[] = {"expect", json_get_text(one, "name"), "lane",
                                json_get_text(one, "lane"), NULL};
        add_if_any(subject, labels, json_object_get(one, subject->metric->key));
    }
}

static void add_holder(const struct subject *subject)
{
    const json_t *holder = json_object_get(subject->status, "holder");
    char *pid = text_format("%" PRId64, json_get_number(holder, "pid"));
    const char *labels[] = {"host", json_get_text(holder, "host"), "pid", pid, NULL};
    if (holder)
        add_sample(subject, labels, 1);
    free(pid);
}

/* With a `key`, only those that have this flag. */
static void add_standbys(const struct subject *subject)
{
    const json_t *all = json_object_get(subject->status, "standby");
    const char *key = subject->metric->key;
    int64_t count = 0;
    for (size_t i = 0; i < json_array_size(all); i++)
        count += !key || json_get_flag(json_array_get(all, i), key);
    if (all)
        add_sample(subject, NULL, count);
}

static const struct metric metrics[] = {
    {"store_readable", "Whether the job's store could be read.", OF_JOB, .add = add_readable},
    {"polls_stopped", "Whether staging is no longer polled, or never was.", OF_JOB,
     .add = add_polls_stopped},
    {"poll_within_seconds", "The longest time that may pass without a poll.", OF_JOB, NULL,
     "poll_within", add_value},
    {"needs_person", "Whether something will not go on without a person.", OF_JOB,
     .add = add_attention},
    {"target_needs_person", "The same, of each of several targets.", OF_TARGET,
     .add = add_attention_of_target},
    {"running", "Whether a run or watch is at work.", OF_JOB, NULL, "running", add_value},
    {"holder", "The process that holds a job in a shared database.", OF_JOB, .add = add_holder},
    {"standbys", "Other processes that would go on with it.", OF_JOB, .add = add_standbys},
    {"standbys_differing", "Those whose job file is not the holder's.", OF_JOB, NULL, "differs",
     add_standbys},
    {"last_handover_timestamp_seconds", "When it last passed to another process.", OF_JOB,
     "handover", "at", add_value},
    {"handovers_total", "Times that it did.", OF_JOB, NULL, "handovers_total", add_value},
    {"held", "Whether delivery of all lanes is held.", OF_TARGET, NULL, "held", add_value},
    {"refused", "Whether delivery is stopped by a refused login.", OF_TARGET, NULL, "refused",
     add_value},
    {"queue_entries", "Stored files, without dead letters.", OF_TARGET, "queue", "entries",
     add_value},
    {"dead_letters", "Entries in the dead-letter queue.", OF_TARGET, "dlq", "entries", add_value},
    {"stored_bytes", "Size of all entries.", OF_JOB, "queue", "bytes", add_value},
    {"stored_files", "Files that any of several targets waits for.", OF_JOB, "queue", "files",
     add_value},
    {"limit_entries", "The job's max_entries.", OF_JOB, "queue", "max_entries", add_value},
    {"limit_bytes", "The job's max_bytes.", OF_JOB, "queue", "max_bytes", add_value},
    {"lanes", "Lanes by what they are doing.", OF_TARGET, .add = add_lanes},
    {"waiting_since_timestamp_seconds", "When the oldest wait of each kind began.", OF_JOB,
     .add = add_oldest},
    {"last_poll_timestamp_seconds", "When the last complete poll began.", OF_JOB, NULL, "last_poll",
     add_value},
    {"last_delivery_timestamp_seconds", "When the last file was delivered.", OF_TARGET, NULL,
     "last_delivery", add_value},
    {"received_total", "Files stored.", OF_JOB, NULL, "received_total", add_value},
    {"delivered_total", "Files delivered.", OF_TARGET, NULL, "delivered_total", add_value},
    {"duplicates_total", "Duplicates recognised.", OF_TARGET, NULL, "duplicates_total", add_value},
    {"retries_total", "Failed attempts that were to be repeated.", OF_TARGET, NULL, "retries_total",
     add_value},
    {"dead_total", "Times that an entry became a dead letter.", OF_TARGET, NULL, "dead_total",
     add_value},
    {"hours_open", "Whether the target's delivery hours are open.", OF_TARGET, "hours", "open",
     add_value},
    {"hours_opens_timestamp_seconds", "When closed hours open next.", OF_TARGET, "hours", "opens",
     add_value},
    {"expected_missing", "Whether an expected file is overdue.", OF_JOB, NULL, "missed",
     add_expectations},
    {"expected_last_arrival_timestamp_seconds", "When an expected file last came.", OF_JOB, NULL,
     "last_arrival", add_expectations},
    {"expected_due_timestamp_seconds", "By when the next must come, or had to.", OF_JOB, NULL,
     "due", add_expectations},
    {"archive_files", "Files in the archive.", OF_JOB, "archive", "files", add_value},
    {"archive_bytes", "Size of the archive.", OF_JOB, "archive", "bytes", add_value},
    {"archive_oldest_timestamp_seconds", "When the oldest of them was delivered.", OF_JOB,
     "archive", "oldest", add_value},
    {"resends", "Resends that are on their way.", OF_TARGET, NULL, "resends", add_value},
    {"resent_total", "Files sent again from the archive.", OF_TARGET, NULL, "resent_total",
     add_value},
    {"unsorted_files", "Stored files that have no place yet.", OF_JOB, "unsorted", "files",
     add_value},
    {"unsorted_bytes", "Size of the files without a place.", OF_JOB, "unsorted", "bytes",
     add_value},
};

char *metrics_text(const json_t *statuses)
{
    struct buffer out = {0};
    for (const struct metric *metric = metrics; metric < metrics + COUNT_OF(metrics); metric++) {
        size_t before = out.size;
        buffer_format(&out, "# HELP eoio_%s %s\n# TYPE eoio_%s %s\n", metric->name, metric->help,
                      metric->name, text_ends(metric->name, "_total") ? "counter" : "gauge");
        size_t headed = out.size;
        for (size_t i = 0; i < json_array_size(statuses); i++) {
            const json_t *status = json_array_get(statuses, i);
            struct subject job = {&out, metric, status, status, NULL};
            if (metric->reach == OF_TARGET && json_object_get(status, "targets"))
                add_for_targets(&job, metric->add);
            else
                metric->add(&job);
        }
        if (out.size == headed)
            buffer_cut(&out, before);
    }
    return buffer_take(&out);
}
