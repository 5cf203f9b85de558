#ifndef EOIO_CLI_PROGRESS_LINE_H
#define EOIO_CLI_PROGRESS_LINE_H

/* The one line on a terminal that tells how far a `run` has got, however many jobs it has. */

#include "eoio/cli/job_run.h"

struct progress_line {
    const struct log *log;
    int64_t began; /* These two in ticks. */
    int64_t shown;

    /* Sums since it was last shown. */
    size_t jobs;
    size_t ended;
    int64_t delivered;
    bool polling;
    const char *at_work; /* The name of one that is. */
};

struct progress_line progress_line_new(const struct log *log);
/* Add each job, and then show it. */
void progress_line_add(struct progress_line *line, const struct job_run *run);
void progress_line_show(struct progress_line *line);

#endif
