#include "eoio/operate/decision.h"

#include "eoio/base/buffer.h"
#include "eoio/core/pattern.h"
#include "eoio/ledger/config.h"
#include "eoio/ledger/targets.h"
#include "eoio/store/lanes.h"

#include <stdlib.h>
#include <string.h>

bool decision_begin(struct decision *decision, const struct desk *desk)
{
    *decision = (struct decision){
        .ledger = {.job = desk->job,
                   .rules = &decision->rules,
                   .store = desk->store,
                   .world = desk->world,
                   .log = desk->log},
        .decider = &desk->decider,
        .selection = {desk->job, desk->only, desk->store},
    };
    ledger_begin(&decision->ledger);
    ledger_select(&decision->ledger, desk->job);
    if (!config_rules(desk->store, &decision->rules)) {
        /* With nothing in force, there is no change to refuse. */
        struct error none = {0};
        config_adopt(&decision->ledger, &none);
        error_clear(&none);
        decision->rules = desk->job->order;
    } else if (desk->job->next && !store_is_running(desk->store)) {
        targets_add_new(&decision->ledger, &decision->refusal);
    }
    return !desk->premise || premise_holds(desk->premise, &decision->selection,
                                           decision->ledger.now, &decision->refusal);
}

bool decision_next_target(struct decision *decision)
{
    const struct selection *selection = &decision->selection;
    decision->turn = selection_next(selection, decision->turn);
    while (decision->turn && decision->turn->main && !targets_is_member(selection->store)) {
        if (selection->only && !decision->refusal.kind)
            error_set(&decision->refusal, ERROR_FAILED,
                      "the run that is at work began before the target %s was added. Restart it, "
                      "and then repeat this",
                      settings_target_name(decision->turn));
        decision->turn = selection_next(selection, decision->turn);
    }
    ledger_select(&decision->ledger, decision->turn ? decision->turn : decision->selection.job);
    return decision->turn != NULL;
}

bool decision_blame_target(const struct decision *decision, struct error *err)
{
    const char *name = selection_shown_name(decision->ledger.job);
    return name && error_wrap(err, "target %s", name);
}

bool decision_end(struct decision *decision, bool ok, struct error *err)
{
    ledger_select(&decision->ledger, decision->selection.job);
    if (decision->refusal.kind)
        ok = error_copy(err, &decision->refusal);
    error_clear(&decision->refusal);
    return ok ? ledger_end(&decision->ledger, err) : ledger_abandon(&decision->ledger, err);
}

static bool exists(struct store *store, const char *name)
{
    struct lane lane;
    bool found = lanes_load(store, name, &lane);
    free(lane.name);
    return found;
}

bool decision_find_lane(struct decision *decision, const char *typed, struct lane *lane,
                        struct error *err)
{
    struct ledger *ledger = &decision->ledger;
    bool has_lanes = settings_have_lanes(ledger->job);
    /* The main target has been there for every file. */
    store_select_target(ledger->store, NULL);
    char *name = lane_name_meant(ledger->store, typed ? typed : "");
    bool known = exists(ledger->store, name);
    store_select_target(ledger->store, ledger->job->target.name);
    lanes_load(ledger->store, name, lane);
    free(name);
    if (has_lanes && !*lane->name)
        return error_set(err, ERROR_USAGE, "this job has lanes: name one with --lane");
    if (!has_lanes && *lane->name)
        return error_set(err, ERROR_USAGE, "this job's pattern has no {lane}");
    return known || !has_lanes ||
           error_set(err, ERROR_NOT_FOUND, "no file of a lane %s has been received", lane->name);
}

/* Undoes text_utf8(). */
static char *with_stray_bytes(const char *text)
{
    struct buffer out = {0};
    for (; *text; text++) {
        char byte = *text;
        if (text_starts(text, "\\x") && strspn(text + 2, "0123456789abcdef") >= 2 &&
            text[2] >= '8') {
            byte = (char)strtol((char[]){text[2], text[3], '\0'}, NULL, 16);
            text += 3;
        }
        buffer_add(&out, &byte, 1);
    }
    return buffer_take(&out);
}

char *lane_name_meant(struct store *store, const char *typed)
{
    char *name = pattern_fold(typed);
    char *bytes = with_stray_bytes(typed);
    char *other = pattern_fold(bytes);
    if (!exists(store, name) && exists(store, other))
        text_replace(&name, other);
    free(other);
    free(bytes);
    return name;
}
