#ifndef EOIO_SUPPORT_FEED_H
#define EOIO_SUPPORT_FEED_H

/* A job between local folders, for stories with the real program. */

#include "support/receiver.h"

struct feed {
    const char *folder; /* Holds the job file, and the folders "in", "out" and "acks". */
    const char *in;
    const char *acks;
    const char *job;
    struct receiver *receiver; /* On "out". */
};

/* A job with "ready = rename" whose file goes on with `sections`. */
struct feed feed_new(const char *sections);
/* jobs/NAME.ini, with only its servers replaced by the folders. */
struct feed feed_shipped(const char *name);
/* Sets its `state`, which further lines of [job] may follow. */
void feed_keep_in(struct feed feed, const char *state);
/* Replaces the first `old` in the job file. */
void feed_edit(struct feed feed, const char *old, const char *with);

/* Stages the files of a list that spaces divide, each with its name as its text. */
void feed_stage(struct feed feed, const char *names);
/* The same for FIRST.txt to LAST.txt, and those names. */
void feed_stage_numbers(struct feed feed, int first, int last);
const char *feed_numbers(int first, int last);
/* One run that does not sleep. The audit log must verify afterwards. */
struct outcome feed_run(struct feed feed, int status);
/* All that has arrived so far, in order. */
void assert_arrived(struct feed feed, const char *names);

json_t *feed_letters(struct feed feed);
const char *feed_letter_id(struct feed feed, size_t index);

#endif
