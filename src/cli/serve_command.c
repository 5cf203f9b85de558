#include "eoio/base/signals.h"
#include "eoio/base/stop.h"
#include "eoio/base/table.h"
#include "eoio/cli/call.h"
#include "eoio/cli/output.h"
#include "eoio/console/guard.h"
#include "eoio/console/server.h"
#include "eoio/job/job.h"
#include "eoio/job/roster.h"

enum {
    STOP_CHECK_INTERVAL = 100
};

/* Names are the console's addresses. A wrong file keeps the one that it had, or else goes by its
 * path, so that it shows among the jobs with its mistake. */
static const char *name_of(const struct roster_entry *entry, const struct console *console)
{
    if (!entry->error.kind)
        return entry->job->name;
    for (size_t i = 0; i < console->paths.count; i++)
        if (text_equal(console->paths.items[i], entry->path))
            return console->names.items[i];
    return entry->path;
}

static void add_job(struct console *console, const char *path, const char *name)
{
    texts_add(&console->paths, path);
    texts_add(&console->names, name);
}

/* Returns how many files are wrong. */
static size_t take_jobs(struct console *console, struct roster *roster)
{
    struct console next = {0};
    struct table taken = {0};
    size_t wrong = 0;
    for (struct roster_entry *at = roster->entries; at < roster->entries + roster->count; at++)
        if (at->job)
            job_may_use_store(at->job, &at->error);
    roster_refuse_rivals(roster);
    for (size_t i = 0; i < roster->count; i++)
        if (!roster->entries[i].error.kind)
            table_put(&taken, roster->entries[i].job->name, roster);
    for (struct roster_entry *at = roster->entries; at < roster->entries + roster->count; at++) {
        const char *name = name_of(at, console);
        wrong += at->error.kind != ERROR_NONE;
        if (at->error.kind)
            log_advise(console->log, LOG_ERROR, at->error.text, NULL);
        if (at->readable)
            add_job(&next, at->path, at->error.kind && table_get(&taken, name) ? at->path : name);
    }
    for (size_t i = 0; i < console->paths.count; i++)
        if (roster_is_blind_to(roster, console->paths.items[i]))
            add_job(&next, console->paths.items[i], console->names.items[i]);
    texts_free(&console->paths);
    texts_free(&console->names);
    console->paths = next.paths;
    console->names = next.names;
    table_free(&taken, NULL);
    return wrong;
}

static void reload(const struct call *call, struct console *console, struct server *server)
{
    struct roster roster = roster_reread(call->arguments, call->count);
    roster_tell_remarks(&roster, console->log);
    size_t wrong = take_jobs(console, &roster);
    server_follow_jobs(server);
    log_say(console->log, wrong ? LOG_WARNING : LOG_INFO, "reloaded: %zu served, %zu wrong",
            roster.count - wrong, wrong);
    roster_free(&roster);
}

/* The only place where a token is ever shown, and only a generated one. After the #, it stays in
 * the browser and out of every proxy's log. */
static bool announce(const struct call *call, const struct console *console, const char *url,
                     struct error *err)
{
    output_line("Console:   %s", url);
    if (!call_option(call, "token-file"))
        output_line("Operators: %s#token=%s", url, console->operator_token);
    if (!call_option(call, "auditor-token-file"))
        output_line("Read-only: %s#token=%s", url, console->auditor_token);
    return output_flush(err);
}

static bool serve_until_stopped(const struct call *call, struct console *console, struct error *err)
{
    if (text_equal(console->operator_token, console->auditor_token))
        return error_set(err, ERROR_USAGE, "the read-only token must differ from the operators'");
    stop_watch_signals();
    struct server *server = server_start(console, err);
    if (!server)
        return false;
    bool ok = announce(call, console, server_url(server), err);
    while (ok && !stop_requested()) {
        world_real.sleep(&world_real, STOP_CHECK_INTERVAL);
        if (signals_take_hangup())
            reload(call, console, server);
    }
    server_stop(server);
    return ok;
}

static bool serve_with_tokens(const struct call *call, struct console *console, struct error *err)
{
    char *operators = guard_token(call_option(call, "token-file"), err);
    char *auditors = operators ? guard_token(call_option(call, "auditor-token-file"), err) : NULL;
    console->operator_token = operators;
    console->auditor_token = auditors;
    bool ok = auditors && serve_until_stopped(call, console, err);
    secret_forget(auditors);
    secret_forget(operators);
    return ok;
}

static bool serve(struct call *call, struct error *err)
{
    const char *listen = call_option(call, "listen");
    struct console console = {.listen = listen ? listen : "127.0.0.1:8270",
                              .hosts = call_option(call, "host"),
                              .certificate = call_option(call, "cert"),
                              .key = call_option(call, "key"),
                              .log = &call->log};
    struct roster roster = roster_read(call->arguments, call->count);
    roster_tell_remarks(&roster, &call->log);
    take_jobs(&console, &roster);
    bool sound = roster_may_serve(&roster);
    roster_free(&roster);
    if (!sound)
        call_raise(call, EXIT_USAGE);
    bool ok = !sound || serve_with_tokens(call, &console, err);
    texts_free(&console.names);
    texts_free(&console.paths);
    return ok;
}

const struct command serve_commands[] = {
    {.name = "serve",
     .arguments = "JOB...",
     .summary = "Serve the web console and /metrics",
     .details = "Both need a token. One that is not given is generated, and printed once.\n"
                "The console delivers nothing itself: keep `run` or `watch` going beside it.\n"
                "A folder stands for every *.ini in it. SIGHUP finds new and removed jobs.",
     .options = {{"listen", "HOST:PORT", "Where to listen; 127.0.0.1:8270 by default"},
                 {"token-file", "FILE", "Holds the operators' token"},
                 {"auditor-token-file", "FILE", "Holds the read-only token"},
                 {"cert", "FILE", "TLS certificate in PEM; required off loopback"},
                 {"key", "FILE", "Its private key"},
                 {"host", "NAME,...", "More host names to answer to, as behind a proxy"}},
     .keeps_folders = true,
     .run = serve},
    {0},
};
