#ifndef EOIO_SUPPORT_JOB_FOLDER_H
#define EOIO_SUPPORT_JOB_FOLDER_H

/* Jobs whose files share a folder. Each takes files named SEQ.xml from a local folder elsewhere. */

#include "support/testing.h"

struct filed_job {
    const char *folder; /* Of the job file. */
    const char *name;
    const char *file;  /* NAME.ini, unless it is changed. */
    const char *state; /* Further lines of [job]. */
    const char *in;
    const char *out;
    int staged;
};

/* Writes nothing yet. */
struct filed_job filed_job_new(const char *folder, const char *name);
/* `lines` follow "[target]", and may open further sections. NULL delivers to `out`. */
const char *filed_job_text(const struct filed_job *job, const char *lines);
void filed_job_write(const struct filed_job *job, const char *lines);
/* Both, delivering to `out`. */
struct filed_job filed_job_add(const char *folder, const char *name);
const char *filed_job_path(const struct filed_job *job);

/* Stages the next number, and returns its name. */
const char *filed_job_stage(struct filed_job *job);
/* Stages one more, and waits until it is in `out`. */
void filed_job_prove(struct filed_job *job);

/* How often a process has said these words. */
size_t times_said(struct child child, const char *words);
/* Sends SIGHUP, and returns what the process says from then until it has reloaded. */
const char *reload(struct child child);

#endif
