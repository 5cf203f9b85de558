#include "eoio/base/memory.h"
#include "eoio/cli/call.h"
#include "eoio/cli/input.h"
#include "eoio/cli/output.h"
#include "eoio/job/template.h"
#include "eoio/sftp/host_key.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static const char *const about_ready =
    "SFTP cannot tell when an upload has ended. How do this job's senders show it?";

static char *ask_ready(void)
{
    struct buffer question = {0};
    buffer_format(&question, "%s\n", about_ready);
    for (size_t i = 0; i < READY_CHOICES; i++)
        buffer_format(&question, "  %zu  %-17s %s\n", i + 1, ready_choices[i].rule,
                      ready_choices[i].meaning);
    buffer_text(&question, "Type a number, or a rule such as settle 5m: ");
    char *answer = input_ask(question.data);
    size_t choice = (size_t)(answer[0] - '1');
    if (choice < READY_CHOICES && !answer[1])
        text_replace(&answer, ready_choices[choice].rule);
    buffer_free(&question);
    return answer;
}

/* A wrong rule delivers half a file, so none is assumed. NULL once the call has been refused. */
static char *choose_ready(struct call *call)
{
    char *rule = text_copy(call_option(call, "ready"));
    if (!rule && isatty(STDIN_FILENO))
        rule = ask_ready();
    if (rule && *rule)
        return rule;
    free(rule);
    struct buffer advice = {0};
    buffer_format(&advice, "%s Add one of:", about_ready);
    for (size_t i = 0; i < READY_CHOICES; i++) {
        char *word = text_shell_word(ready_choices[i].rule);
        buffer_format(&advice, "\n--ready %-19s %s", word, ready_choices[i].meaning);
        free(word);
    }
    log_advise(&call->log, LOG_ERROR, "nothing was written, as --ready is missing", advice.data);
    call_raise(call, EXIT_USAGE);
    buffer_free(&advice);
    return NULL;
}

static bool init(struct call *call, struct error *err)
{
    const char *path = call->count ? call->arguments[0] : "job.ini";
    /* Nobody is asked about a file that will not be written. */
    bool taken = access(path, F_OK) == 0;
    char *ready = taken ? NULL : choose_ready(call);
    if (!taken && !ready)
        return true;
    struct template template = {
        .name = call_option(call, "name"),
        .state = call_option(call, "state"),
        .staging = call_option(call, "staging"),
        .target = call_option(call, "target"),
        .key = call_option(call, "key"),
        .known_hosts = call_option(call, "known-hosts"),
        .ready = ready,
        .pattern = call_option(call, "pattern"),
    };
    bool written = template_write(path, &template, err);
    free(ready);
    if (!written)
        return false;
    char *word = text_shell_word(path);
    output_line("Wrote %s. %s:", word,
                template.staging && template.target ? "Next"
                                                    : "Put your url and key lines in, then");
    output_line("  eoio trust %s    to record the servers' host keys", word);
    output_line("  eoio check %s    to try logins, permissions and names", word);
    output_line("  eoio run %s      to deliver", word);
    free(word);
    return true;
}

/* Some tools print a fingerprint without its prefix, or with base64's padding. */
static bool names_key(const char *typed, const char *fingerprint)
{
    static const char prefix[] = "SHA256:";
    const char *hash = fingerprint + strlen(prefix);
    typed += strncasecmp(typed, prefix, strlen(prefix)) == 0 ? strlen(prefix) : 0;
    return text_starts(typed, hash) &&
           (text_equal(typed + strlen(hash), "") || text_equal(typed + strlen(hash), "="));
}

static bool ask_person(const struct host_key *key, struct error *err)
{
    char *answer = input_ask(
        "  Compare it with what the server's administrator says (there: ssh-keygen -lf KEY.pub).\n"
        "  Trust this key? Type yes or no, or paste the fingerprint: ");
    answer[strcspn(answer, " \t")] = '\0';
    bool trusted = strcasecmp(answer, "yes") == 0 || names_key(answer, key->fingerprint);
    free(answer);
    return trusted || error_set(err, ERROR_REFUSED, "the key of %s was not recorded", key->name);
}

static bool is_vouched_for(const struct host_key *key, const struct texts *fingerprints,
                           struct error *err)
{
    for (size_t i = 0; i < fingerprints->count; i++)
        if (names_key(fingerprints->items[i], key->fingerprint))
            return true;
    if (fingerprints->count)
        return error_set(err, ERROR_REFUSED,
                         "the key of %s matches no --fingerprint, and was not recorded", key->name);
    if (isatty(STDIN_FILENO))
        return ask_person(key, err);
    return error_set(
        err, ERROR_REFUSED,
        "the key of %s was not recorded, as there is no terminal to ask on; get its "
        "fingerprint from the server's administrator, and add --fingerprint SHA256:...",
        key->name);
}

static bool settle(const struct host_key *key, const struct texts *fingerprints, struct error *err)
{
    if (key->standing != HOST_KEY_UNKNOWN) {
        if (!host_key_check(key, err))
            return false;
        output_line("  already trusted");
        return true;
    }
    if (!is_vouched_for(key, fingerprints, err) || !host_key_record(key, err))
        return false;
    output_line("  recorded in %s", key->file);
    return true;
}

static void trust_server(struct call *call, const char *part, const struct fs_settings *folder,
                         const struct texts *fingerprints, struct texts *seen)
{
    if (!folder->remote)
        return;
    struct error err = {0};
    struct host_key key = {0};
    bool ok = host_key_fetch(&folder->ssh, &key, &err);
    if (ok) {
        output_line("%s: %s has the %s key %s", part, key.name, key.type, key.fingerprint);
        texts_add(seen, key.fingerprint);
    }
    if (!ok || !settle(&key, fingerprints, &err)) {
        error_wrap(&err, "%s", part);
        call_report(call, &err);
    }
    host_key_free(&key);
}

/* Whoever names a key expects it to be in use, even if known_hosts already trusts another. */
static void report_unseen(struct call *call, const char *fingerprint, const struct texts *seen)
{
    struct error err = {0};
    for (size_t i = 0; i < seen->count; i++)
        if (names_key(fingerprint, seen->items[i]))
            return;
    error_set(&err, ERROR_REFUSED, "no server of this job showed the key %s", fingerprint);
    call_report(call, &err);
}

/* Shows the host key of each server of the open job, and records an unknown one once the person at
 * the terminal, or one of `fingerprints`, has vouched for it. Each trouble is reported. */
static void trust_servers(struct call *call, const struct texts *fingerprints)
{
    const struct settings *job = call->job;
    struct texts seen = {0};
    trust_server(call, "staging", &job->staging.folder, fingerprints, &seen);
    for (const struct settings *view = job; view; view = view->next) {
        char *section = settings_target_section(view);
        trust_server(call, section, &view->target.folder, fingerprints, &seen);
        free(section);
    }
    trust_server(call, "ack", &job->ack, fingerprints, &seen);
    trust_server(call, "dead", &job->dead_copy, fingerprints, &seen);
    for (size_t i = 0; i < fingerprints->count && call->status == EXIT_CLEAR; i++)
        report_unseen(call, fingerprints->items[i], &seen);
    if (!seen.count && call->status == EXIT_CLEAR)
        output_line("%s: this job uses no SSH server, so there is nothing to trust",
                    call->job->name);
    texts_free(&seen);
}

static bool trust(struct call *call, struct error *err)
{
    if (!call_open(call, call->arguments[0], OPEN_JOB, err))
        return false;
    trust_servers(call, &call->repeated);
    return true;
}

const struct command setup_commands[] = {
    {.name = "init",
     .arguments = "[JOB]",
     .summary = "Write a commented job file",
     .details = "JOB is job.ini unless given, and is never overwritten. What the options leave\n"
                "open gets an example. Without --ready it asks on a terminal, and otherwise fails.",
     .options = {{"name", "NAME", "The job's name (default: the file's, in capitals)"},
                 {"state", "URL", "Where the store is: a folder, or postgresql://user@host/db"},
                 {"staging", "URL", "Where files come from: sftp://user@host/path, or a folder"},
                 {"target", "URL", "Where they go: the same, or https://..."},
                 {"key", "FILE", "The private SSH key for both"},
                 {"known-hosts", "FILE", "Where host keys are kept (default ~/.ssh/known_hosts)"},
                 {"ready", "RULE", "How an upload ends: 'rename', 'marker .done' or 'settle 60s'"},
                 {"pattern", "PATTERN", "Where names hold their number: 'order_{seq}.xml'"}},
     .run = init},
    {.name = "trust",
     .arguments = "JOB",
     .summary = "Show the servers' host keys, and record them once confirmed",
     .details = "It asks on a terminal. A key that has changed is never replaced.",
     .options = {{"fingerprint", "SHA256:...", "Accept this key without asking; once a server"}},
     .run = trust},
    {0},
};
