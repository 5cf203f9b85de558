#ifndef EOIO_FINDINGS_FINDINGS_H
#define EOIO_FINDINGS_FINDINGS_H

/* What the parts of a survey share. */

#include "eoio/base/table.h"
#include "eoio/findings/survey.h"

enum {
    /* A wrong pattern makes a stray of every file, and that must not page anybody 10,000 times. */
    FINDINGS_NAMED = 50
};

struct survey {
    const struct settings *job; /* As the target that is being surveyed sees it. */
    struct store *store;
    int64_t now;
    char *job_word; /* The job file, quoted for a command. */
    finding_visitor *visit;
    void *context;
    enum standing standing;
    bool running;

    const char *target;  /* See struct finding. */
    char *target_option; /* " --target NAME" or "". */
    bool comparing;      /* Nothing is reported: it only finds out ... */
    struct table alike;  /* ... which gaps and holds all targets share. */
};

/* Reports a finding, and frees its key, message and advice. One that WAITS becomes overdue after
 * the job's `waiting`, unless it is `patient`. */
void findings_add(struct survey *survey, struct finding finding, bool patient);
/* The same for a wait that cannot end outside the target's hours, which therefore do not count. */
void findings_add_in_hours(struct survey *survey, struct finding finding, bool patient);
/* The same for a step that goes on and on. `culprit` leads the words "is slow". */
void findings_add_slow(struct survey *survey, struct finding finding, const char *culprit);

/* The survey's `target_option`, or "" if all targets share the finding with this key. */
const char *findings_target_option(const struct survey *survey, const char *key);
/* "09:12 UTC" for today, and with the date otherwise. The caller frees it. */
char *findings_since(const struct survey *survey, int64_t time);
/* "file" or "files". */
const char *findings_files(int64_t count);

/* Lanes that wait for one cause, which is reported once. */
struct waiters {
    int64_t files;
    int64_t lanes;
    int64_t since;
    bool spent;
    char *example; /* Of the error. */
};

/* A target's lanes, by what they wait for. */
struct target_waiters {
    struct waiters refused;
    struct waiters outage;
    struct waiters held;
    struct waiters queued;
    struct waiters closed;
    struct table keys; /* By the error of one of the job's keys: a struct waiters. */
};

/* These are of one target. The second frees what `waiters` holds. */
void findings_of_lanes(struct survey *survey);
void findings_of_target(struct survey *survey, struct target_waiters *waiters);
void findings_of_letters(struct survey *survey);
void findings_of_new_target(struct survey *survey);

/* These are of the job as a whole. */
void findings_of_gone_targets(struct survey *survey);
void findings_of_staging(struct survey *survey);
void findings_of_expectations(struct survey *survey);

/* Adds an option to a command in advice, unless its value is empty. */
void findings_add_option(struct buffer *advice, const char *option, const char *value);

#endif
