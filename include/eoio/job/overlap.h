#ifndef EOIO_JOB_OVERLAP_H
#define EOIO_JOB_OVERLAP_H

/* Folders and names that would get in each other's way. */

#include "eoio/job/form.h"
#include "eoio/ledger/settings.h"

/* For a job that was read without a mistake. Notes the first overlap in the form. */
void overlap_refuse(struct form *form, const struct settings *job);

/* For a local file that a command is to write: fails if eoio or a receiver would take it away. */
bool overlap_check_file(const struct settings *job, const char *path, struct error *err);

#endif
