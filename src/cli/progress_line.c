#include "eoio/cli/progress_line.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    EVERY = 100,
    SECOND = 1000,
    USUAL_WIDTH = 80,
};

struct progress_line progress_line_new(const struct log *log)
{
    return (struct progress_line){log, .began = world_ticks(), .shown = world_ticks()};
}

void progress_line_add(struct progress_line *line, const struct job_run *run)
{
    bool working = task_is_running(&run->task);
    line->jobs++;
    line->ended += !working;
    line->delivered += run->progress.delivered;
    line->polling |= working && run->progress.polling;
    if (working)
        line->at_work = run->job->name;
}

/* A line that wraps cannot be erased. A character takes no more columns than it has bytes. */
static void fit(struct buffer *text, int terminal)
{
    struct winsize size = {0};
    ioctl(terminal, TIOCGWINSZ, &size);
    size_t room = (size.ws_col ? size.ws_col : USUAL_WIDTH) - 1U;
    while (room && room < text->size && (text->data[room] & 0xc0) == 0x80)
        room--;
    if (room < text->size)
        buffer_cut(text, room);
}

static void draw(const struct progress_line *line, int terminal)
{
    struct buffer text = {0};
    int64_t took = line->shown - line->began;
    char *duration = text_duration(took / SECOND * SECOND);
    if (line->jobs == 1)
        buffer_format(&text, "%s: ", line->at_work);
    else
        buffer_format(&text, "%zu of %zu jobs done, ", line->ended, line->jobs);
    buffer_format(&text, "%" PRId64 " delivered", line->delivered);
    if (took >= SECOND)
        buffer_format(&text, " in %s", duration);
    if (line->polling)
        buffer_text(&text, ", polling");
    if (line->jobs > 1 && line->jobs - line->ended == 1)
        buffer_format(&text, "; %s is left", line->at_work);
    fit(&text, terminal);
    log_progress(line->log, "%s", text.data);
    buffer_free(&text);
    free(duration);
}

/* From the background it would erase what the user is typing. */
static bool is_in_background(int terminal)
{
    pid_t foreground = tcgetpgrp(terminal);
    return foreground > 0 && foreground != getpgrp();
}

void progress_line_show(struct progress_line *line)
{
    int terminal = fileno(line->log->out);
    if (line->at_work && world_ticks() - line->shown >= EVERY && !is_in_background(terminal)) {
        line->shown = world_ticks();
        draw(line, terminal);
    }
    *line = (struct progress_line){line->log, line->began, .shown = line->shown};
}
