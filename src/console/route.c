#include "eoio/console/route.h"

#include "eoio/base/file.h"
#include "eoio/base/memory.h"
#include "eoio/core/moment.h"
#include "eoio/job/job.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void close_job(struct exchange *exchange)
{
    store_close(exchange->store);
    if (exchange->job)
        job_free(exchange->job);
    exchange->store = NULL;
    exchange->job = NULL;
    exchange->only = NULL;
}

void exchange_free(struct exchange *exchange)
{
    close_job(exchange);
    json_decref(exchange->query);
    buffer_free(&exchange->upload);
    buffer_free(&exchange->answer);
    if (exchange->spool >= 0)
        close(exchange->spool);
    *exchange = (struct exchange){.spool = -1};
}

const char *exchange_text(const struct exchange *exchange, const char *name)
{
    const char *text = json_get_text(exchange->query, name);
    return text && *text ? text : NULL;
}

bool exchange_number(const struct exchange *exchange, const char *name, int64_t *number,
                     struct error *err)
{
    const char *text = exchange_text(exchange, name);
    struct number parsed;
    if (!text)
        return true;
    if (!number_parse(text, strlen(text), &parsed) || parsed.high)
        return error_set(err, ERROR_USAGE, "%s must be a whole number, not \"%s\"", name, text);
    *number = (int64_t)parsed.low;
    return true;
}

bool exchange_seq(const struct exchange *exchange, const char *name, struct number *seq,
                  struct error *err)
{
    const char *text = exchange_text(exchange, name);
    return !text || number_parse(text, strlen(text), seq) ||
           error_set(err, ERROR_USAGE, "%s must be a sequence number", name);
}

bool exchange_time(const struct exchange *exchange, const char *name, int64_t *time,
                   struct error *err)
{
    const char *text = exchange_text(exchange, name);
    return !text || moment_parse(text, exchange->now, time, err) || error_wrap(err, "%s", name);
}

bool exchange_open(struct exchange *exchange, const char *name, struct error *err)
{
    const struct console *console = exchange->console;
    size_t index = 0;
    close_job(exchange);
    while (index < console->names.count && !text_equal(name, console->names.items[index]))
        index++;
    if (index == console->names.count)
        return error_set(err, ERROR_NOT_FOUND, "no job named \"%s\" is served", name ? name : "");
    exchange->job = job_load(console->paths.items[index], err);
    if (!exchange->job)
        return false;
    if (text_equal(exchange->job->path, name))
        return error_set(err, ERROR_FAILED,
                         "%s was left out when the console last read its jobs; eoio status on its "
                         "folder says why. Once it is mended, reload the console",
                         name);
    if (!text_equal(exchange->job->name, name))
        return error_set(err, ERROR_FAILED, "%s now names the job %s; reload the console",
                         exchange->job->path, exchange->job->name);
    exchange->store = store_open(settings_location(exchange->job), name, err);
    if (exchange->store || err->kind == ERROR_NOT_FOUND) {
        error_clear(err);
        return true;
    }
    return false;
}

struct selection exchange_selection(const struct exchange *exchange)
{
    return (struct selection){exchange->job, exchange->only, exchange->store};
}

bool exchange_answer_text(struct exchange *exchange, const char *type, char *text)
{
    if (!text)
        return false;
    exchange->type = type;
    buffer_text(&exchange->answer, text);
    free(text);
    return true;
}

bool exchange_answer_json(struct exchange *exchange, json_t *value)
{
    char *text = value ? json_line(value) : NULL;
    json_decref(value);
    return exchange_answer_text(exchange, "application/json", text);
}

bool exchange_answer_spool(struct exchange *exchange, struct sink *sink, struct error *err)
{
    const char *folder = getenv("TMPDIR");
    char *path = file_join(folder && *folder ? folder : P_tmpdir, "eoio-XXXXXX");
    exchange->spool = mkostemp(path, O_CLOEXEC);
    bool ok = (exchange->spool >= 0 && unlink(path) == 0) ||
              error_system(err, errno, "cannot make the temporary file %s", path);
    free(path);
    exchange->type = "application/octet-stream";
    *sink = sink_to_descriptor(&exchange->spool);
    return ok;
}

const struct route *route_find(const char *path)
{
    static const struct route *const tables[] = {page_routes,    status_routes, letter_routes,
                                                 archive_routes, audit_routes,  decision_routes};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const struct route *route = tables[i]; route->path; route++) {
            if (text_equal(path, route->path))
                return route;
        }
    }
    return NULL;
}

bool route_answer(const struct route *route, struct exchange *exchange, struct error *err)
{
    if (route->text)
        return exchange_answer_text(exchange, route->type, text_copy(route->text));
    if (route->need != NEEDS_NOTHING &&
        (!exchange_open(exchange, exchange_text(exchange, "job"), err) ||
         !selection_choose(exchange->job, exchange_text(exchange, "target"), &exchange->only, err)))
        return false;
    if (route->need == NEEDS_STORE && !exchange->store)
        return error_set(err, ERROR_NOT_FOUND, "%s has not run yet", exchange->job->name);
    return route->answer(exchange, err);
}
