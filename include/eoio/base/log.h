#ifndef EOIO_BASE_LOG_H
#define EOIO_BASE_LOG_H

/* Messages for people, one write a message, safe from any thread. Whatever bytes the text holds,
 * they reach a terminal as text. */

#include <stdbool.h>
#include <stdio.h>

enum log_level {
    LOG_DETAIL, /* One line a file; shown only when `verbose`. */
    LOG_INFO,
    LOG_WARNING,
    LOG_ERROR,
};

struct log {
    FILE *out;       /* NULL says nothing. */
    const char *job; /* Leads each line; may be NULL. */
    bool json;       /* One object a line: time, level, job, message, and advice if any. */
    bool times;      /* Text lines start with the time. */
    bool verbose;
    bool progress; /* `out` is a terminal on which a progress line may be redrawn. */
};

void log_say(const struct log *log, enum log_level level, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* A message, with what to do about it below. `advice` may be NULL. Its line breaks are kept, so
 * users' text enters it only through text_shell_word(). */
void log_advise(const struct log *log, enum log_level level, const char *message,
                const char *advice);

/* Redraws the progress line, which the next message replaces. */
void log_progress(const struct log *log, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
