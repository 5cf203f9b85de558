#ifndef EOIO_JOB_TEMPLATE_H
#define EOIO_JOB_TEMPLATE_H

/* A newcomer's first job file. */

#include "eoio/base/error.h"

enum {
    READY_CHOICES = 4
};

/* The ways in which senders show that an upload has ended. */
extern const struct ready_choice {
    const char *rule;
    const char *meaning;
} ready_choices[READY_CHOICES];

/* Values as the job file takes them. NULL leaves an example or the default; `ready` has none. */
struct template
{
    const char *name;
    const char *state;
    const char *staging;
    const char *target;
    const char *key;
    const char *known_hosts;
    const char *ready;
    const char *pattern;
};

/* Never replaces a file, and leaves none behind that job_load() would refuse. */
bool template_write(const char *path, const struct template *template, struct error *err);

#endif
