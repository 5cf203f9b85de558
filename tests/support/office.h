#ifndef EOIO_SUPPORT_OFFICE_H
#define EOIO_SUPPORT_OFFICE_H

/* A job between two local folders, for tests of the commands around it. */

#include "support/testing.h"

struct office {
    const char *name;
    const char *folder; /* Holds the rest, and NAME.state. */
    const char *job;
    const char *in;
    const char *out;
};

/* Any part may be NULL. */
struct office_plan {
    const char *name;
    const char *staging; /* Lines in place of the local `url`. */
    const char *target;  /* Likewise. */
    const char *more;    /* Further sections. */
};

struct office office_open(struct office_plan plan);
#define office(...) office_open((struct office_plan){__VA_ARGS__})

/* Stages a file for each word, with its name as its contents. */
void office_stage(const struct office *office, const char *names);
bool office_has_store(const struct office *office);
/* The job's object from `status --json`. */
json_t *office_status(const struct office *office);

#endif
