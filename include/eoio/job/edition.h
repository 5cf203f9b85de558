#ifndef EOIO_JOB_EDITION_H
#define EOIO_JOB_EDITION_H

/* A job as its files stood at one time, which is what a reload compares. Its files are the job file
 * and those that a run reads once: rules, holidays, statements, schemas and stylesheets, with all
 * that those include. Keys, certificates and secrets are read at each use, and need no restart. */

#include "eoio/ledger/settings.h"

#include <stdatomic.h>

struct edition {
    struct settings *job;
    struct texts files;
    struct digest contents; /* Of those. */
    atomic_int users;
};

/* Verifies `job`, and that it may use its store. Takes it over unless that fails. */
struct edition *edition_new(struct settings *job, struct error *err);
/* Any thread may call these two. Both take NULL. */
struct edition *edition_share(struct edition *edition);
void edition_free(struct edition *edition);

/* Whether `job`, just loaded, would work as the edition does. Comments and layout do not count. */
bool edition_is_current(const struct edition *edition, const struct settings *job);
/* ERROR_USAGE if a file that reads well seems to be half saved all the same. `former` may be NULL.
 */
bool edition_check_saved(const struct edition *former, const struct settings *job,
                         struct error *err);

#endif
