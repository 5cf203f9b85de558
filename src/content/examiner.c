#include "eoio/content/examiner.h"

#include "eoio/base/memory.h"
#include "eoio/base/stop.h"
#include "eoio/base/subprocess.h"
#include "eoio/content/examiner_process.h"
#include "eoio/content/message.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum {
    /* Waiting is counted in slices and not by a clock, which would go on while eoio is frozen. */
    SLICE = 50,
    SILENCE_LIMIT = 60 * 1000,
};

struct examiner_rules {
    const struct content_settings *settings;
    struct snapshot snapshot;
    bool key_may_span_orders;
};

struct examiner {
    const struct examiner_rules *rules;
    struct content *naming; /* For rules that read no payload, and so need no process. */
    struct subprocess process;
    bool used; /* The process has answered for a payload. */
};

/* One question to the process, and its answer. */
struct talk {
    struct examiner *examiner;
    const atomic_bool *cancel;
    struct error *err; /* Stays empty where the process has ended. */
};

struct examiner_rules *examiner_rules_new(const struct content_settings *settings,
                                          struct error *err)
{
    struct examiner_rules *rules = memory_new(1, sizeof *rules);
    rules->settings = settings;
    snapshot_use(&rules->snapshot);
    struct content *content = content_new(settings, err);
    snapshot_use(NULL);
    if (!content) {
        examiner_rules_free(rules);
        return NULL;
    }
    rules->key_may_span_orders = content_key_may_span_orders(content);
    content_free(content);
    return rules;
}

void examiner_rules_free(struct examiner_rules *rules)
{
    if (rules)
        snapshot_free(&rules->snapshot);
    free(rules);
}

bool examiner_key_may_span_orders(const struct examiner_rules *rules)
{
    return rules->key_may_span_orders;
}

struct examiner *examiner_new(const struct examiner_rules *rules)
{
    struct examiner *examiner = memory_new(1, sizeof *examiner);
    examiner->rules = rules;
    return examiner;
}

static int end_process(struct examiner *examiner)
{
    examiner->used = false;
    return subprocess_end(&examiner->process);
}

void examiner_free(struct examiner *examiner)
{
    if (!examiner)
        return;
    end_process(examiner);
    content_free(examiner->naming);
    free(examiner);
}

static bool may_go_on(const struct talk *talk)
{
    return !(stop_requested() || (talk->cancel && atomic_load(talk->cancel))) ||
           error_set(talk->err, ERROR_STOPPED, "the content rules were interrupted");
}

static bool await(const struct talk *talk, short event)
{
    struct pollfd wanted = {.fd = talk->examiner->process.socket, .events = event};
    for (int waited = 0; waited < SILENCE_LIMIT; waited += SLICE) {
        if (!may_go_on(talk))
            return false;
        if (poll(&wanted, 1, SLICE) > 0)
            return true;
    }
    return error_set(talk->err, ERROR_BUSY,
                     "the process for the content rules stood still for a minute; see whether a "
                     "file that they read lies on a disk that hangs");
}

static bool write_process(void *context, const void *bytes, size_t size, struct error *err)
{
    (void)err;
    const struct talk *talk = context;
    for (size_t done = 0; done < size;) {
        ssize_t sent = send(talk->examiner->process.socket, (const char *)bytes + done, size - done,
                            MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent >= 0)
            done += (size_t)sent;
        else if (errno != EAGAIN || !await(talk, POLLOUT))
            return false;
    }
    return may_go_on(talk);
}

static bool read_process(void *context, void *into, size_t size)
{
    const struct talk *talk = context;
    for (size_t done = 0; done < size;) {
        ssize_t got =
            recv(talk->examiner->process.socket, (char *)into + done, size - done, MSG_DONTWAIT);
        if (got > 0)
            done += (size_t)got;
        else if (got == 0 || errno != EAGAIN || !await(talk, POLLIN))
            return false;
    }
    return true;
}

/* Frees `question`. `payload` may be NULL. Returns whether there was an answer, which may be the
 * error `verdict`. */
static bool ask(struct talk *talk, struct message *question, const struct source *payload,
                struct content_result *result, struct error *verdict)
{
    struct sink sink = {write_process, talk};
    struct message answer = {0};
    uint64_t size = 0;
    bool ok = write_process(talk, question->bytes.data, question->bytes.size, talk->err) &&
              (!payload || source_pour(payload, &sink, talk->err)) &&
              message_receive(&answer, read_process, talk);
    if (ok)
        message_answer(&answer, result, &size, verdict);
    ok = ok && !answer.broken && size <= talk->examiner->rules->settings->memory &&
         (!size || read_process(talk, buffer_extend(&result->output, (size_t)size), (size_t)size));
    buffer_free(&answer.bytes);
    buffer_free(&question->bytes);
    return ok;
}

static bool give_rules(struct talk *talk)
{
    struct content_settings settings = *talk->examiner->rules->settings;
    struct snapshot snapshot = talk->examiner->rules->snapshot;
    struct message rules = {0};
    struct content_result none = {0};
    message_rules(&rules, &settings, &snapshot);
    if (ask(talk, &rules, NULL, &none, talk->err) && !talk->err->kind)
        return true;
    char *end = subprocess_describe_end(end_process(talk->examiner));
    if (!talk->err->kind)
        error_set(talk->err, ERROR_BUSY, "it ended with %s", end);
    free(end);
    return false;
}

static bool start_process(struct talk *talk)
{
    if (subprocess_start(&talk->examiner->process, EXAMINER_ARGUMENT, talk->err) &&
        give_rules(talk))
        return true;
    if (may_go_on(talk)) {
        talk->err->kind = ERROR_BUSY;
        error_wrap(talk->err, "cannot start a process for the content rules");
    }
    return false;
}

static bool is_limit(int status)
{
    return WIFEXITED(status) && (WEXITSTATUS(status) == EXAMINER_OUT_OF_TIME ||
                                 WEXITSTATUS(status) == EXAMINER_OUT_OF_MEMORY);
}

static void explain_end(const struct content_settings *settings, int status, struct error *err)
{
    char *words = NULL;
    if (is_limit(status) && WEXITSTATUS(status) == EXAMINER_OUT_OF_TIME) {
        words = text_duration((int64_t)settings->timeout);
        error_set(err, ERROR_INVALID, "it takes longer than the %s that [content] timeout allows",
                  words);
    } else if (is_limit(status)) {
        words = text_size(settings->memory);
        error_set(err, ERROR_INVALID, "it needs more than the %s that [content] memory allows",
                  words);
    } else if (WIFEXITED(status) && WEXITSTATUS(status) == EXAMINER_REFUSED_MEMORY) {
        words = text_size(settings->memory);
        error_set(err, ERROR_BUSY,
                  "the system refused the content rules memory within the %s that [content] memory "
                  "allows; raise the system's limit, such as that of ulimit, or lower this one",
                  words);
    } else if (subprocess_has_crashed(status)) {
        words = subprocess_describe_end(status);
        error_set(err, ERROR_INVALID, "the content rules crashed on it (%s)", words);
    } else {
        words = subprocess_describe_end(status);
        error_set(err, ERROR_BUSY,
                  "the process for the content rules was killed (%s); if the system ran out of "
                  "memory, lower [content] memory",
                  words);
    }
    free(words);
}

/* Fails without an error where a new process should try: one that has served other payloads may
 * have been harmed by those, or killed while it was idle. */
static bool examine_in_process(struct talk *talk, const struct examination *examination,
                               struct content_result *result)
{
    struct examiner *examiner = talk->examiner;
    const struct content_settings *settings = examiner->rules->settings;
    const struct content_facts *facts = &examination->facts;
    const struct source *payload = examination->payload;
    if (!examiner->process.pid && !start_process(talk))
        return false;
    struct message question = {0};
    message_request(&question,
                    &(struct message_request){(char *)examination->scheme, (char *)facts->file,
                                              (char *)facts->lane, (char *)facts->period,
                                              (char *)facts->seq, payload->size});
    bool used = examiner->used;
    if (ask(talk, &question, payload->size <= settings->max_size ? payload : NULL, result,
            talk->err)) {
        examiner->used = true;
        return !talk->err->kind;
    }
    content_result_free(result);
    int status = end_process(examiner);
    if (!talk->err->kind && may_go_on(talk) && (!used || is_limit(status)))
        explain_end(settings, status, talk->err);
    return false;
}

bool examiner_examine(struct examiner *examiner, const struct examination *examination,
                      struct content_result *result, struct error *err)
{
    const struct content_settings *settings = examiner->rules->settings;
    if (!examination->scheme && !content_reads_payloads(settings)) {
        if (!examiner->naming)
            examiner->naming = content_new(settings, err);
        return examiner->naming && content_examine(examiner->naming, &examination->facts,
                                                   examination->payload, result, err);
    }
    struct error error = {0};
    struct talk talk = {examiner, examination->cancel, &error};
    bool ok = false;
    while (!ok && !error.kind)
        ok = may_go_on(&talk) && examine_in_process(&talk, examination, result);
    if (!ok)
        error_copy(err, &error);
    error_clear(&error);
    return ok;
}
