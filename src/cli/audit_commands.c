#include "eoio/audit/export.h"
#include "eoio/audit/prune.h"
#include "eoio/audit/report.h"
#include "eoio/audit/story.h"
#include "eoio/audit/suspects.h"
#include "eoio/audit/words.h"
#include "eoio/base/file.h"
#include "eoio/base/new_file.h"
#include "eoio/cli/call.h"
#include "eoio/cli/output.h"
#include "eoio/cli/span.h"
#include "eoio/job/overlap.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What a call's options ask for. */
struct request {
    struct search search;
    struct verification verification;
    struct seal seal;
    char *lane;
    char *target;
};

/* The log outlives a target's section of the job file, so any name may be asked for. */
static char *folded(const struct call *call, const char *option)
{
    const char *typed = call_option(call, option);
    return typed ? pattern_fold(typed) : NULL;
}

static bool with_request(struct call *call,
                         bool (*act)(struct call *, struct request *, struct error *),
                         struct error *err)
{
    struct request request = {.lane = folded(call, "lane"), .target = folded(call, "target")};
    struct search *search = &request.search;
    *search = (struct search){.lane = request.lane,
                              .target = request.target,
                              .event = call_option(call, "event"),
                              .text = call_option(call, "text")};
    bool ok = span_read(call, &search->since, &search->until, err) &&
              (!search->event || words_find_event(&search->event, err)) && act(call, &request, err);
    free(request.target);
    free(request.lane);
    return ok;
}

static void tell_pruned(struct call *call, int64_t latest)
{
    char *time = text_time(latest);
    if (latest)
        log_say(&call->log, LOG_INFO, "records up to %s were pruned, and are left out", time);
    free(time);
}

static bool tell_if_pruned(struct call *call, int64_t since, struct error *err)
{
    store_view(call->store);
    int64_t latest = journal_pruned(call->store).latest;
    tell_pruned(call, since <= latest ? latest : 0);
    return store_end(call->store, err);
}

static bool print_export(struct call *call, struct request *request, struct error *err)
{
    if (!call_open(call, call->arguments[0], OPEN_IF_THERE, err))
        return false;
    if (!call->store)
        return true;
    bool csv = text_equal(call_option(call, "format"), "csv");
    bool all = search_is_for_all(&request->search);
    if (!csv && !all)
        log_say(&call->log, LOG_INFO,
                "this is a filtered export; only a whole one can be verified");
    struct sink sink = output_sink();
    /* A whole export says so itself, and cron would mail a word about it every night. */
    return ((all && !csv) || tell_if_pruned(call, request->search.since, err)) &&
           export_write(call->store, &request->search, csv ? EXPORT_CSV : EXPORT_JSONL, &sink, err);
}

static bool export(struct call *call, struct error *err)
{
    return with_request(call, print_export, err);
}

static bool open_seal(struct call *call, struct request *request, struct error *err)
{
    const char *path = call_option(call, "seal");
    const char *key = call_option(call, "public-key");
    if (!path) {
        request->verification.public_key = key;
        return (!key || call->repeated.count ||
                error_set(err, ERROR_USAGE, "--public-key needs --seal")) &&
               seal_check_key(key, false, err);
    }
    if (!seal_read(path, key, &request->seal, err))
        return false;
    if (key)
        log_say(&call->log, LOG_INFO, "the seal was signed by %s", key);
    else if (request->seal.is_signed)
        log_say(&call->log, LOG_WARNING, "the seal's signature is checked only with --public-key");
    request->verification.seal = &request->seal;
    return true;
}

static bool open_verification(struct call *call, struct request *request, struct error *err)
{
    if (!call->repeated.count && !call->count)
        return error_set(err, ERROR_USAGE, "give a JOB or --file LOG");
    if (call->count && !call_open(call, call->arguments[0], OPEN_EXISTING, err))
        return false;
    request->verification = (struct verification){.trail = {call->store, call->repeated},
                                                  .target = request->target,
                                                  .lane = request->lane,
                                                  .key = call_option(call, "key"),
                                                  .now = world_real.now(&world_real)};
    return seal_check_key(request->verification.key, true, err) && open_seal(call, request, err);
}

static void print_verdict(const struct verdict *verdict)
{
    char *summary = verdict_summary(verdict);
    struct texts notes = verdict_notes(verdict);
    for (size_t i = 0; i < verdict->faults.count; i++)
        output_line("%s", verdict->faults.items[i]);
    if (!verdict->fault_count)
        output_line("Verified: %s.", summary);
    else if (verdict->broken)
        output_line("FAILED: %s.", summary);
    else
        output_line("FAILED with %" PRId64 " fault%s: %s.", verdict->fault_count,
                    verdict->fault_count == 1 ? "" : "s", summary);
    for (size_t i = 0; i < notes.count; i++)
        output_line("  %s", notes.items[i]);
    texts_free(&notes);
    free(summary);
}

static void show_verdict(struct call *call, const struct verdict *verdict)
{
    if (call_flag(call, "json")) {
        json_t *value = verdict_json(verdict);
        output_json(value);
        json_decref(value);
    } else {
        print_verdict(verdict);
    }
    if (verdict->fault_count)
        call_raise(call, EXIT_NEEDS_PERSON);
}

static bool print_verification(struct call *call, struct request *request, struct error *err)
{
    if (!open_verification(call, request, err))
        return false;
    struct verifier *verifier = NULL;
    bool ok = verification_run(&request->verification, NULL, NULL, &verifier, err);
    const struct verdict *verdict = verifier_verdict(verifier);
    if (ok && !verdict->fault_count && request->verification.public_key)
        log_say(&call->log, LOG_INFO, "the seal was signed by %s",
                request->verification.public_key);
    else if (ok && verdict->lane && !request->lane && !call_option(call, "public-key"))
        log_say(&call->log, LOG_WARNING, "who made this extract is checked only with --public-key");
    if (ok)
        show_verdict(call, verdict);
    verifier_free(verifier);
    return ok;
}

static bool verify(struct call *call, struct error *err)
{
    return with_request(call, print_verification, err);
}

/* A log that shows disorder is sealed all the same: it is evidence of that disorder. */
static bool print_seal(struct call *call, const struct verdict *verdict, struct error *err)
{
    if (verdict->broken)
        return error_set(err, ERROR_INVALID, "nothing was sealed: %s",
                         verdict->faults.items[verdict->faults.count - 1]);
    if (verdict->fault_count)
        log_say(&call->log, LOG_WARNING, "the log has faults: %s", verdict->faults.items[0]);
    struct seal seal = {
        .records = verdict->records, .head = verdict->head, .of_extract = verdict->lane};
    char *text =
        seal_text(&seal, verdict->job, world_real.now(&world_real), call_option(call, "key"), err);
    if (!text)
        return false;
    fputs(text, stdout);
    free(text);
    return true;
}

static bool seal_log(struct call *call, struct request *request, struct error *err)
{
    if (!open_verification(call, request, err))
        return false;
    struct verifier *verifier = NULL;
    bool ok = verification_run(&request->verification, NULL, NULL, &verifier, err) &&
              print_seal(call, verifier_verdict(verifier), err);
    verifier_free(verifier);
    return ok;
}

static bool seal(struct call *call, struct error *err)
{
    return with_request(call, seal_log, err);
}

static void print_step(const json_t *record)
{
    const char *time = json_get_text(record, "time");
    int64_t id = json_get_number(record, "entry");
    char *entry = id ? text_format("entry %" PRId64, id) : text_copy("staging");
    output_line("%s  %s  %s", time ? time : "", entry, json_get_text(record, "summary"));
    free(entry);
}

static void print_wait(const json_t *arrival)
{
    const json_t *before = json_object_get(arrival, "before");
    const json_t *waited = json_object_get(arrival, "waited");
    if (json_array_size(before))
        output_line("What went before entry %" PRId64 ":", json_get_number(arrival, "entry"));
    for (size_t i = 0; i < json_array_size(before); i++) {
        const json_t *record = json_array_get(before, i);
        const char *file = json_get_text(record, "file");
        output_line("  %s  %s%s%s", json_get_text(record, "time"), file ? file : "",
                    file ? ": " : "", json_get_text(record, "summary"));
    }
    if (json_array_size(waited))
        output_line("Why entry %" PRId64 " waited:", json_get_number(arrival, "entry"));
    for (size_t i = 0; i < json_array_size(waited); i++)
        output_line("  %s", json_string_value(json_array_get(waited, i)));
}

static void print_story(const json_t *records)
{
    for (size_t i = 0; i < json_array_size(records); i++)
        print_step(json_array_get(records, i));
    for (size_t i = 0; i < json_array_size(records); i++)
        print_wait(json_array_get(records, i));
}

/* Releases `list`, which is NULL after a failure. */
static bool show_list(const struct call *call, json_t *list, void (*print)(const json_t *list))
{
    if (!list)
        return false;
    if (call_flag(call, "json"))
        output_json(list);
    else
        print(list);
    json_decref(list);
    return true;
}

static bool trace(struct call *call, struct error *err)
{
    int64_t pruned = 0;
    if (!call_open(call, call->arguments[0], OPEN_EXISTING, err))
        return false;
    json_t *records = story_of_file(call->job, call->store, call->arguments[1],
                                    world_real.now(&world_real), &pruned, err);
    tell_pruned(call, records ? pruned : 0);
    return show_list(call, records, print_story);
}

static void print_suspects(const json_t *groups)
{
    for (size_t i = 0; i < json_array_size(groups); i++) {
        const json_t *group = json_array_get(groups, i);
        const json_t *deliveries = json_object_get(group, "deliveries");
        const char *target = json_get_text(group, "target_name");
        output_line("Same %s%s%s: %s", json_get_text(group, "same"), target ? " for target " : "",
                    target ? target : "", json_get_text(group, "value"));
        for (size_t k = 0; k < json_array_size(deliveries); k++) {
            const json_t *record = json_array_get(deliveries, k);
            const char *key = json_get_text(record, "business_key");
            output_line("  %s  %s%s%s", json_get_text(record, "time"),
                        json_get_text(record, "file"), key ? "  key " : "", key ? key : "");
        }
    }
    if (!json_array_size(groups))
        output_line("No suspected duplicates.");
}

static bool list_suspects(struct call *call, struct request *request, struct error *err)
{
    const struct search *search = &request->search;
    return call_open(call, call->arguments[0], OPEN_EXISTING, err) &&
           tell_if_pruned(call, search->since, err) &&
           show_list(call,
                     suspects_find(call->store, search->since, search->until, search->target, err),
                     print_suspects);
}

static bool duplicates(struct call *call, struct error *err)
{
    return with_request(call, list_suspects, err);
}

static bool read_rows(const struct call *call, int64_t *rows, struct error *err)
{
    const char *typed = call_option(call, "rows");
    struct number number = {0};
    if (typed && (!number_parse(typed, strlen(typed), &number) || number.high))
        return error_set(err, ERROR_USAGE, "--rows takes a whole number, not \"%s\"", typed);
    *rows = typed ? (int64_t)number.low : -1;
    return true;
}

/* An earlier extract is replaced, and no other file. */
static bool open_extract(struct new_file *file, const char *path, struct error *err)
{
    struct seal seal = {0};
    struct error other = {0};
    bool may = access(path, F_OK) != 0 || (seal_read(path, NULL, &seal, &other) && seal.of_extract);
    error_clear(&other);
    return may ? new_file_open(file, path, err)
               : error_set(err, ERROR_EXISTS, "%s exists, and is no extract; name a new file",
                           path);
}

static bool print_report(struct call *call, struct request *request, struct error *err)
{
    const char *path = call_option(call, "extract");
    struct report_scope scope = {.search = request->search};
    if (path && !request->lane)
        return error_set(err, ERROR_USAGE, "--extract needs --lane");
    if (!path && call_option(call, "key"))
        return error_set(err, ERROR_USAGE, "--key signs an extract; name its file with --extract");
    if (!read_rows(call, &scope.rows, err) || !open_verification(call, request, err) ||
        (path && call->count && !overlap_check_file(call->job, path, err)))
        return false;
    struct new_file extract = {0};
    bool sound = false;
    scope.verification = request->verification;
    scope.verification.extract = path ? &extract.sink : NULL;
    char *page =
        !path || open_extract(&extract, path, err) ? report_html(&scope, &sound, err) : NULL;
    bool ok = page && (!path || new_file_publish(&extract, true, err));
    new_file_close(&extract);
    if (ok)
        fputs(page, stdout);
    free(page);
    if (ok && path && !scope.verification.key)
        log_say(&call->log, LOG_WARNING, "without --key, %s is not signed, and proves little",
                path);
    return ok && (sound ||
                  error_set(err, ERROR_INVALID, "the log fails its checks; the report says how"));
}

static bool report(struct call *call, struct error *err)
{
    return with_request(call, print_report, err);
}

static void print_pruned(const struct call *call, const struct prune *prune)
{
    char *time = text_time(prune->before);
    if (prune->seal.records)
        output_line("%s: records %" PRId64 " to %" PRId64 " moved to %s. Keep that file: it is "
                    "their only copy",
                    call->job->name, prune->first, prune->seal.records, prune->path);
    else
        output_line("%s: the log has no records before %s; nothing was pruned, and no file written",
                    call->job->name, time);
    free(time);
}

static bool prune(struct call *call, struct error *err)
{
    struct prune prune = {.key = call_option(call, "key")};
    if (!call_option(call, "before"))
        return error_set(err, ERROR_USAGE, "say what is old with --before, such as --before 365d");
    if (!call_time(call, "before", &prune.before, err) ||
        !call_open(call, call->arguments[0], OPEN_EXISTING, err))
        return false;
    char *here = get_current_dir_name();
    char *path = file_join(here ? here : ".", call_option(call, "to"));
    struct ledger ledger = {call->job, &call->job->order, call->store, &world_real,
                            .log = &call->log};
    struct decider decider = call_decider(call);
    prune.path = path;
    bool ok = (!text_equal(call_option(call, "to"), "-") ||
               error_set(err, ERROR_USAGE, "--to takes the name of a file")) &&
              overlap_check_file(call->job, path, err) && prune_run(&prune, &ledger, &decider, err);
    if (ok)
        print_pruned(call, &prune);
    prune_free(&prune);
    free(path);
    free(here);
    return ok;
}

static const char file_help[] = "An export, extract or pruned file; - is standard input";
static const char lane_help[] = "Only this lane, as its partner may see it";
static const char text_help[] = "Only records with these words";
static const char event_help[] = "Only this event, such as delivered";
static const char target_help[] = "Only this target; main is that of [target]";

const struct command audit_commands[] = {
    {.name = "audit export",
     .arguments = "JOB",
     .summary = "Print the audit log",
     .details = "JSON Lines are the records exactly as they are chained. CSV is for spreadsheets.",
     .options = {{"format", "jsonl|csv", "The format; jsonl by default"},
                 {"since", "TIME", "Only records from this time on"},
                 {"until", "TIME", "Only records before this time"},
                 {"lane", "LANE", "Only this lane"},
                 {"target", "NAME", target_help},
                 {"event", "EVENT", event_help},
                 {"text", "TEXT", text_help}},
     .run = export},
    {.name = "audit verify",
     .arguments = "[JOB]",
     .summary = "Check the log's chain, order and uniqueness",
     .options = {{"file", "LOG...", file_help},
                 {"seal", "FILE", "Also check against this seal"},
                 {"public-key", "FILE", "Require that this Ed25519 key signed the seal"},
                 {"target", "NAME", target_help},
                 {"lane", "LANE", "Check this lane's extract, made anew from the log"},
                 {"json", NULL, "Print the verdict as JSON"}},
     .run = verify},
    {.name = "audit seal",
     .arguments = "[JOB]",
     .summary = "Print a seal of the log so far, to keep elsewhere",
     .options = {{"file", "LOG...", file_help},
                 {"key", "FILE", "Sign the seal with this Ed25519 key"}},
     .run = seal},
    {.name = "audit trace",
     .arguments = "JOB NAME",
     .summary = "Tell one file's story",
     .options = {{"json", NULL, "Print its records as JSON"}},
     .run = trace},
    {.name = "audit duplicates",
     .arguments = "JOB",
     .summary = "List deliveries with equal bytes or equal fields",
     .options = {{"since", "TIME", "Only deliveries from this time on"},
                 {"until", "TIME", "Only deliveries before this time"},
                 {"target", "NAME", target_help},
                 {"json", NULL, "Print them as JSON"}},
     .run = duplicates},
    {.name = "audit report",
     .arguments = "[JOB]",
     .summary = "Print a report on the log as one HTML page",
     .options = {{"file", "LOG...", file_help},
                 {"seal", "FILE", "Also check against this seal"},
                 {"public-key", "FILE", "Require that this Ed25519 key signed the seal"},
                 {"since", "TIME", "Plot and list only from this time on"},
                 {"until", "TIME", "Plot and list only before this time"},
                 {"target", "NAME", target_help},
                 {"lane", "LANE", lane_help},
                 {"extract", "FILE",
                  "With --lane: write its records here, for the partner to verify"},
                 {"key", "FILE", "Sign the extract's seal with this Ed25519 key"},
                 {"event", "EVENT", event_help},
                 {"text", "TEXT", text_help},
                 {"rows", "N", "The most rows in one list; 5000 by default"}},
     .run = report},
    {.name = "audit prune",
     .arguments = "JOB",
     .summary = "Move old records into a sealed file",
     .details = "The rest still verifies, alone and with that file: audit verify JOB --file FILE.",
     .required = "to",
     .options = {{"before", "TIME", "Records before this time go, such as 365d"},
                 {"to", "FILE", "The new file"},
                 {"key", "FILE", "Sign its seal with this Ed25519 key"},
                 {"reason", "TEXT", command_reason_help}},
     .run = prune},
    {0},
};
