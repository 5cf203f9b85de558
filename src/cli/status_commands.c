#include "eoio/cli/call.h"
#include "eoio/cli/output.h"
#include "eoio/cli/queue_listing.h"
#include "eoio/cli/status_page.h"
#include "eoio/operate/status.h"

#include <stdlib.h>

static void show_status(struct call *call, struct output_array *array)
{
    int64_t now = world_real.now(&world_real);
    enum standing standing = STANDING_CLEAR;
    json_t *status = status_of_job(call->job, now, &standing);
    call_raise_standing(call, standing);
    const char *error = json_get_text(status, "error");
    if (error) {
        fflush(stdout);
        log_advise(&call->log, LOG_ERROR, error, NULL);
    }
    if (call_flag(call, "json")) {
        output_array_add(array, status);
        return;
    }
    if (!error) {
        if (array->count++)
            putchar('\n');
        status_page_print(call->job, status, now, call_flag(call, "all"));
    }
    json_decref(status);
}

static bool status(struct call *call, struct error *err)
{
    struct output_array array = {0};
    for (size_t i = 0; i < call->count; i++) {
        if (call_open(call, call->arguments[i], OPEN_JOB, err))
            show_status(call, &array);
        else
            call_report(call, err);
    }
    if (call_flag(call, "json"))
        output_array_end(&array);
    return true;
}

static bool queue(struct call *call, struct error *err)
{
    bool json = call_flag(call, "json");
    bool xml = call_flag(call, "xml");
    if (json && xml)
        return error_set(err, ERROR_USAGE, "give --json or --xml, not both");
    if (!call_open(call, call->arguments[0], OPEN_IF_THERE, err))
        return false;
    const char *typed = call_option(call, "lane");
    char *lane = typed ? pattern_fold(typed) : NULL;
    bool ok = queue_listing_print(call, lane, json ? AS_JSON : xml ? AS_XML : AS_TABLE, err);
    free(lane);
    return ok;
}

const struct command status_commands[] = {
    {.name = "status",
     .arguments = "JOB...",
     .summary = "Show what each lane waits for, since when, and what to do",
     .details = "It reads the store only, and is safe beside a run.\n\n"
                "Exit status: 0 nothing is left, 75 something waits and may go on by itself,\n"
                "1 a person is needed, 2 the call or a job file is wrong.",
     .options = {{"all", NULL, "List every lane and finding, however many there are"},
                 {"json", NULL, "Print an array with one object a job"}},
     .run = status},
    {.name = "queue",
     .arguments = "JOB",
     .summary = "List the stored files, in order",
     .options = {{"lane", "LANE", "Only those of this lane"},
                 {"json", NULL, "Print an array"},
                 {"xml", NULL, "Print an XML document"}},
     .run = queue},
    {0},
};
