/* People's decisions, through the same calls as on the command line. */

#include "eoio/base/memory.h"
#include "eoio/console/route.h"
#include "eoio/operate/decide.h"
#include "eoio/operate/examine.h"
#include "eoio/operate/letters.h"
#include "eoio/operate/resend.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef bool decision(const struct desk *desk, const struct exchange *exchange, json_t *answer,
                      struct error *err);

static bool read_id(const struct exchange *exchange, int64_t *id, struct error *err)
{
    return exchange_text(exchange, "id") ? exchange_number(exchange, "id", id, err)
                                         : error_set(err, ERROR_USAGE, "id is missing");
}

static bool settle(const struct desk *desk, const struct exchange *exchange, json_t *answer,
                   struct error *err)
{
    static const char *const verbs[] = {
        [LETTER_RETRY] = "retry", [LETTER_CONFIRM] = "confirm", [LETTER_DISCARD] = "discard"};
    enum letter_verb verb = LETTER_RETRY;
    while (verb < LETTER_DISCARD && !text_equal(exchange_text(exchange, "action"), verbs[verb]))
        verb++;
    size_t count = 1;
    bool ok = desk->premise->kind == PREMISE_LETTERS
                  ? letters_decide_all(desk, verb, &count, err)
                  : letters_decide(desk, verb, desk->premise->id, err);
    json_put_number(answer, "count", (int64_t)count);
    return ok;
}

static bool replace(const struct desk *desk, const struct exchange *exchange, json_t *answer,
                    struct error *err)
{
    struct source correction = source_of_buffer(&exchange->upload);
    int64_t id = desk->premise->id;
    int64_t new_id = 0;
    bool ok = examine_correction(desk->job, desk->store, id, &correction, err) &&
              letters_replace(desk, id, &correction, &new_id, err);
    json_put_number(answer, "id", new_id);
    return ok;
}

static bool read_seq(const struct exchange *exchange, const char *name, struct number *seq,
                     struct error *err)
{
    return exchange_text(exchange, name)
               ? exchange_seq(exchange, name, seq, err)
               : error_set(err, ERROR_USAGE, "%s must be a sequence number", name);
}

static bool skip(const struct desk *desk, const struct exchange *exchange, json_t *answer,
                 struct error *err)
{
    (void)answer;
    struct number from = {0};
    struct number through = {0};
    return read_seq(exchange, "from", &from, err) && read_seq(exchange, "through", &through, err) &&
           decide_skip_in(desk, exchange_text(exchange, "lane"), exchange_text(exchange, "period"),
                          from, through, err);
}

static bool hold(const struct desk *desk, const struct exchange *exchange, json_t *answer,
                 struct error *err)
{
    (void)answer;
    bool held = text_equal(exchange_text(exchange, "action"), "hold");
    return decide_hold(desk, exchange_text(exchange, "lane"), held, err);
}

static bool resume(const struct desk *desk, const struct exchange *exchange, json_t *answer,
                   struct error *err)
{
    (void)answer;
    struct resumed resumed;
    return resume_delivery(desk, exchange_text(exchange, "lane"), &resumed, err);
}

static bool cancel(const struct desk *desk, const struct exchange *exchange, json_t *answer,
                   struct error *err)
{
    struct cancelled cancelled = {0};
    bool ok = resend_cancel(desk, exchange_text(exchange, "lane"), &cancelled, err);
    char *note = text_format("%" PRId64 " called off. %" PRId64 " may have arrived already.",
                             cancelled.count, cancelled.left);
    json_put_text(answer, "note", cancelled.left || !cancelled.count ? note : NULL);
    free(note);
    return ok;
}

static const struct action {
    const char *name;
    decision *carry_out;
    enum premise_kind premise;
} actions[] = {
    {"retry", settle, PREMISE_LETTER},   {"confirm", settle, PREMISE_LETTER},
    {"discard", settle, PREMISE_LETTER}, {"replace", replace, PREMISE_LETTER},
    {"skip", skip, PREMISE_GAP},         {"hold", hold, PREMISE_HOLD},
    {"release", hold, PREMISE_HOLD},     {"resume", resume, PREMISE_REFUSAL},
    {"cancel", cancel, PREMISE_RESENDS}, {"resend", archive_routes_resend, PREMISE_RESENDS},
};

static const struct action *action_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(actions); i++) {
        if (text_equal(name, actions[i].name))
            return &actions[i];
    }
    return NULL;
}

/* A skip for all targets was still decided on the gap of one, which is `seen_at`. */
static bool read_premise(const struct exchange *exchange, const struct action *action,
                         struct premise *premise, struct error *err)
{
    const struct settings *view = exchange->only;
    *premise = (struct premise){action->premise, exchange_text(exchange, "seen"),
                                .lane = exchange_text(exchange, "lane")};
    if (!view && !selection_choose(exchange->job, exchange_text(exchange, "seen_at"), &view, err))
        return false;
    premise->view = view ? view : exchange->job;
    if (action->carry_out == settle && text_equal(exchange_text(exchange, "id"), "all"))
        premise->kind = PREMISE_LETTERS;
    if (premise->kind == PREMISE_LETTER && !read_id(exchange, &premise->id, err))
        return false;
    return letter_routes_filter(exchange, &premise->filter, err) &&
           (premise->seen || error_set(err, ERROR_USAGE,
                                       "a decision needs `seen`, the version that it was made on. "
                                       "Load the page again"));
}

static bool is_blank(const char *text)
{
    return !text || !text[strspn(text, " \t\r\n")];
}

static bool decide(struct exchange *exchange, struct error *err)
{
    const struct action *action = action_named(exchange_text(exchange, "action"));
    const char *name = exchange_text(exchange, "user");
    const char *reason = exchange_text(exchange, "reason");
    if (!action)
        return error_set(err, ERROR_USAGE,
                         "action must be retry, confirm, discard, replace, skip, hold, release, "
                         "resume, resend or cancel");
    if (is_blank(name) || is_blank(reason))
        return error_set(err, ERROR_USAGE, "a decision needs your name and a reason");
    /* A resend names its plan, which covers each of its files. */
    bool planned = action->carry_out == archive_routes_resend;
    struct premise premise;
    if (!planned && !read_premise(exchange, action, &premise, err))
        return false;

    /* The suffix tells a name that was typed from a login that the system vouches for. */
    char *user = text_format("%s (console)", name);
    struct log log = *exchange->console->log;
    log.job = exchange->job->name;
    struct desk desk = {exchange->job,  exchange->store,          &world_real, &log, {user, reason},
                        exchange->only, planned ? NULL : &premise};
    json_t *answer = memory_must(json_object());
    bool ok = action->carry_out(&desk, exchange, answer, err);
    free(user);
    return exchange_answer_json(exchange, answer) && ok;
}

const struct route decision_routes[] = {
    {"/api/decide", ROLE_OPERATOR, NEEDS_STORE, .answer = decide},
    {0},
};
