#include "eoio/cli/call.h"

#include "eoio/base/memory.h"
#include "eoio/base/nearest.h"
#include "eoio/core/moment.h"
#include "eoio/job/job.h"
#include "eoio/job/roster.h"
#include "eoio/run/commons.h"
#include "eoio/sftp/pool.h"

#include <getopt.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    FOUND_ARGUMENT = 1, /* What getopt_long() gives for a word that is no option. */
    FOUND_OPTION = 256, /* Plus its index. */
};

static bool is_choice(const char *choices, const char *value)
{
    char *all = text_format("|%s|", choices);
    char *one = text_format("|%s|", value);
    bool found = !strchr(value, '|') && strstr(all, one);
    free(all);
    free(one);
    return found;
}

static bool take_option(struct call *call, size_t index, const char *value, struct error *err)
{
    const struct command_option *option = &call->command->options[index];
    if (option->value && text_ends(option->value, "..."))
        texts_add(&call->repeated, value);
    else if (option->value && call->values[index])
        return error_set(err, ERROR_USAGE, "--%s is given twice", option->name);
    if (option->value && strchr(option->value, '|') && !is_choice(option->value, value))
        return error_set(err, ERROR_USAGE, "--%s takes one of %s, not '%s'", option->name,
                         option->value, value);
    call->values[index] = option->value ? value : "";
    return true;
}

static bool refuse_option(const struct command *command, int found, const char *word,
                          struct error *err)
{
    if (found == ':')
        return error_set(err, ERROR_USAGE, "%s needs a value", word);
    if (optopt >= FOUND_OPTION)
        return error_set(err, ERROR_USAGE, "--%s takes no value",
                         command->options[optopt - FOUND_OPTION].name);
    const char *start = word + strspn(word, "-");
    char *name = text_slice(start, strcspn(start, "="));
    struct nearest nearest = {.typed = name};
    nearest_offer(&nearest, "help");
    for (size_t i = 0; i < command_option_count(command); i++)
        nearest_offer(&nearest, command->options[i].name);
    if (nearest_suggestion(&nearest))
        error_set(err, ERROR_USAGE, "%s has no option %s; the nearest is --%s", command->name, word,
                  nearest.word);
    else
        error_set(err, ERROR_USAGE, "%s has no option %s", command->name, word);
    free(name);
    return false;
}

static bool check_arguments(const struct call *call, struct error *err)
{
    const char *word = call->command->arguments;
    size_t most = 0;
    for (; *word; most++) {
        size_t size = strcspn(word, " ");
        if (most >= call->count && *word != '[')
            return error_set(err, ERROR_USAGE, "%s needs %.*s", call->command->name,
                             (int)strcspn(word, " ."), word);
        word += size + strspn(word + size, " ");
    }
    if (call->count > most && !strstr(call->command->arguments, "..."))
        return error_set(err, ERROR_USAGE,
                         "'%s' is one argument too many; text with spaces needs quotes",
                         call->arguments[most]);
    return true;
}

static bool check_required(const struct call *call, struct error *err)
{
    const char *name = call->command->required;
    const char *value = name ? call_option(call, name) : NULL;
    if (name && !(value && value[strspn(value, " \t\r\n")]))
        return error_set(err, ERROR_USAGE, "%s needs --%s, which must not be empty",
                         call->command->name, name);
    return true;
}

bool call_parse(struct call *call, int argc, char **argv, struct error *err)
{
    const struct command *command = call->command;
    struct option options[OPTION_LIMIT + 2] = {{"help", no_argument, NULL, 'h'}};
    for (size_t i = 0; i < command_option_count(command); i++)
        options[i + 1] = (struct option){
            .name = command->options[i].name,
            .has_arg = command->options[i].value ? required_argument : no_argument,
            .val = FOUND_OPTION + (int)i,
        };

    call->arguments = memory_new((size_t)argc, sizeof *call->arguments);
    /* The leading dash lets options follow arguments even under POSIXLY_CORRECT. */
    for (int at = 1, found = 0; (found = getopt_long(argc, argv, "-:h", options, NULL)) != -1;
         at = optind) {
        if (found == FOUND_ARGUMENT)
            call->arguments[call->count++] = optarg;
        else if (found == 'h')
            call->help = true;
        else if (found < FOUND_OPTION)
            return refuse_option(command, found, argv[at], err);
        else if (!take_option(call, (size_t)(found - FOUND_OPTION), optarg, err))
            return false;
    }
    while (optind < argc)
        call->arguments[call->count++] = argv[optind++];
    return call->help || (check_arguments(call, err) && check_required(call, err));
}

const char *call_option(const struct call *call, const char *name)
{
    for (size_t i = 0; i < command_option_count(call->command); i++)
        if (text_equal(call->command->options[i].name, name))
            return call->values[i];
    return NULL;
}

bool call_flag(const struct call *call, const char *name)
{
    return call_option(call, name) != NULL;
}

bool call_time(const struct call *call, const char *name, int64_t *time, struct error *err)
{
    const char *typed = call_option(call, name);
    return !typed || moment_parse(typed, world_real.now(&world_real), time, err) ||
           error_wrap(err, "--%s", name);
}

bool call_id(const struct call *call, size_t index, int64_t *id, struct error *err)
{
    const char *typed = call->arguments[index];
    struct number number = {0};
    if (!number_parse(typed, strlen(typed), &number) || number.high || !number.low)
        return error_set(err, ERROR_USAGE, "'%s' is not an id; 'eoio dlq list' shows them", typed);
    *id = (int64_t)number.low;
    return true;
}

bool call_range(const char *typed, struct number *from, struct number *through, struct error *err)
{
    const char *dash = strchr(typed, '-');
    const char *last = dash ? dash + 1 : typed;
    if (!number_parse(typed, strcspn(typed, "-"), from) ||
        !number_parse(last, strlen(last), through))
        return error_set(err, ERROR_USAGE, "'%s' is not a number such as 7 or a range such as 7-9",
                         typed);
    return true;
}

static void close_job(struct call *call)
{
    store_close(call->store);
    if (call->job)
        job_free(call->job);
    call->store = NULL;
    call->job = NULL;
    call->only = NULL;
    call->log.job = NULL;
}

static bool create_store(struct call *call, struct error *err)
{
    bool created = false;
    call->store =
        store_create(settings_location(call->job), call->job->name, &world_real, &created, err);
    if (created)
        log_say(&call->log, LOG_INFO, "created a new store in %s", call->job->state);
    return call->store != NULL;
}

static bool open_store(struct call *call, enum opening opening, struct error *err)
{
    if (opening == OPEN_CREATE)
        return create_store(call, err);
    call->store = store_open(settings_location(call->job), call->job->name, err);
    if (call->store || err->kind != ERROR_NOT_FOUND)
        return call->store != NULL;
    error_set(err, ERROR_NOT_FOUND, "this job has never run: there is no store in %s",
              call->job->state);
    if (opening == OPEN_EXISTING)
        return false;
    log_say(&call->log, LOG_INFO, "%s", err->text);
    error_clear(err);
    return true;
}

bool call_open_store(struct call *call, enum opening opening, struct error *err)
{
    if (opening == OPEN_JOB)
        return job_may_use_store(call->job, err);
    bool ok = open_store(call, opening, err) &&
              (!call->store || job_own_store(call->job, call->store, err));
    if (!ok) {
        store_close(call->store);
        call->store = NULL;
    }
    return ok;
}

static const char *typed_target(const struct call *call)
{
    for (size_t i = 0; i < command_option_count(call->command); i++)
        if (call->command->options[i].help == command_target_help)
            return call->values[i];
    return NULL;
}

bool call_load(struct call *call, const char *path, struct error *err)
{
    close_job(call);
    call->job = job_load(path, err);
    if (!call->job)
        return false;
    call->log.job = call->job->name;
    commons_enrol(&call->pools, call->job);
    return selection_choose(call->job, typed_target(call), &call->only, err);
}

bool call_open(struct call *call, const char *path, enum opening opening, struct error *err)
{
    return call_load(call, path, err) && call_open_store(call, opening, err);
}

/* The account comes from the system. SUDO_USER is only a claim, so it never stands alone. */
static char *name_user(void)
{
    const struct passwd *account = getpwuid(getuid());
    char *name = account ? text_copy(account->pw_name) : text_format("uid %u", getuid());
    const char *sudo = getenv("SUDO_USER");
    if (!sudo || !*sudo || text_equal(sudo, name))
        return name;
    char *both = text_format("%s (sudo by %s)", name, sudo);
    free(name);
    return both;
}

struct decider call_decider(struct call *call)
{
    if (!call->user)
        call->user = name_user();
    return (struct decider){call->user, call_option(call, "reason")};
}

struct selection call_selection(const struct call *call)
{
    return (struct selection){call->job, call->only, call->store};
}

char *call_subject(const struct call *call, const char *lane)
{
    return text_format("%s%s%s%s%s", call->job->name, call->only ? ", target " : "",
                       call->only ? settings_target_name(call->only) : "", lane ? ", lane " : "",
                       lane ? lane : "");
}

struct desk call_desk(struct call *call)
{
    return (struct desk){
        .job = call->job,
        .store = call->store,
        .world = &world_real,
        .log = &call->log,
        .decider = call_decider(call),
        .only = call->only,
    };
}

void call_raise(struct call *call, enum exit_status status)
{
    if (call->status == EXIT_CLEAR || status == EXIT_USAGE ||
        (status == EXIT_NEEDS_PERSON && call->status == EXIT_WAITS))
        call->status = status;
}

void call_raise_standing(struct call *call, enum standing standing)
{
    if (standing != STANDING_CLEAR)
        call_raise(call, standing == STANDING_WAITS ? EXIT_WAITS : EXIT_NEEDS_PERSON);
}

void call_report(struct call *call, struct error *err)
{
    /* Where both go to one terminal or file, the error belongs after the results so far. */
    fflush(stdout);
    log_advise(&call->log, LOG_ERROR, err->text, NULL);
    call_raise(call, err->kind == ERROR_USAGE ? EXIT_USAGE : EXIT_NEEDS_PERSON);
    error_clear(err);
}

/* A wrong file stays among them, for the command to report in its place. Rivals are reported here,
 * and stay too: looking at both does no harm. */
void call_expand_folders(struct call *call)
{
    struct roster roster = roster_read(call->arguments, call->count);
    roster_tell_remarks(&roster, &call->log);
    if (roster.remarks.count)
        call_raise(call, EXIT_USAGE);
    roster_refuse_rivals(&roster);
    for (struct roster_entry *at = roster.entries; at < roster.entries + roster.count; at++) {
        if (!at->named && at->error.kind && (at->job || !at->readable))
            call_report(call, &at->error);
        if (at->readable)
            texts_add(&call->files, at->path);
    }
    roster_free(&roster);
    free(call->arguments);
    call->count = call->files.count;
    call->arguments = memory_new(call->count + 1, sizeof *call->arguments);
    for (size_t i = 0; i < call->count; i++)
        call->arguments[i] = call->files.items[i];
}

void call_free(struct call *call)
{
    pools_free(call->pools);
    close_job(call);
    free(call->arguments);
    free(call->user);
    texts_free(&call->repeated);
    texts_free(&call->files);
}
