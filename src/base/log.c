#include "eoio/base/log.h"

#include "eoio/base/buffer.h"
#include "eoio/base/json.h"
#include "eoio/base/text.h"
#include "eoio/base/world.h"

#include <stdlib.h>

static const char erase_line[] = "\r\033[K";

static void add_owned(struct buffer *line, const char *before, char *text, const char *after)
{
    buffer_format(line, "%s%s%s", before, text, after);
    free(text);
}

static void add_json(struct buffer *line, const struct log *log, enum log_level level,
                     const char *message, const char *advice)
{
    static const char *const levels[] = {"detail", "info", "warning", "error"};
    json_t *object = json_object();
    json_put_time(object, "time", world_real.now(&world_real));
    json_put_text(object, "level", levels[level]);
    json_put_text(object, "job", log->job);
    json_put_text(object, "message", message);
    json_put_text(object, "advice", advice);
    add_owned(line, "", json_line(object), "\n");
    json_decref(object);
}

static void add_plain(struct buffer *line, const struct log *log, const char *message,
                      const char *advice)
{
    if (log->progress)
        buffer_text(line, erase_line);
    if (log->times)
        add_owned(line, "", text_time(world_real.now(&world_real)), " ");
    add_owned(line, "", text_printable(log->job ? log->job : "eoio"), ": ");
    add_owned(line, "", text_printable(message), "\n");
    if (advice)
        add_owned(line, "  ", text_printable_lines(advice, "\n  "), "\n");
}

static bool is_shown(const struct log *log, enum log_level level)
{
    return log->out && (level != LOG_DETAIL || log->verbose);
}

void log_advise(const struct log *log, enum log_level level, const char *message,
                const char *advice)
{
    if (!is_shown(log, level))
        return;
    struct buffer line = {0};
    if (log->json)
        add_json(&line, log, level, message, advice);
    else
        add_plain(&line, log, message, advice);
    fwrite(line.data, 1, line.size, log->out);
    fflush(log->out);
    buffer_free(&line);
}

void log_say(const struct log *log, enum log_level level, const char *format, ...)
{
    if (!is_shown(log, level))
        return;
    va_list arguments;
    va_start(arguments, format);
    char *message = text_vformat(format, arguments);
    va_end(arguments);
    log_advise(log, level, message, NULL);
    free(message);
}

void log_progress(const struct log *log, const char *format, ...)
{
    if (!log->out || !log->progress)
        return;
    va_list arguments;
    va_start(arguments, format);
    char *message = text_vformat(format, arguments);
    va_end(arguments);
    char *shown = text_printable(message);
    fprintf(log->out, "%s%s", erase_line, shown);
    fflush(log->out);
    free(shown);
    free(message);
}
