#include "eoio/operate/premise.h"

#include "eoio/base/buffer.h"
#include "eoio/ledger/barrier.h"
#include "eoio/ledger/refusal.h"
#include "eoio/operate/decision.h"
#include "eoio/store/journal.h"
#include "eoio/store/marks.h"
#include "eoio/store/queue.h"

#include <inttypes.h>
#include <stdlib.h>

struct facts {
    const struct premise *premise;
    const struct settings *view;
    struct buffer text;
};

struct version premise_of_gap(const struct outlook *outlook)
{
    const struct lane_step *step = &outlook->step;
    if (step->action != LANE_WAIT_GAP)
        return version_of(text_copy("none"));
    return version_of(text_format("%s %s %s", position_key(&step->from).text,
                                  position_key(&step->through).text,
                                  barrier_is_in_gap(outlook) ? outlook->barrier.name : ""));
}

struct version premise_of_hold(const struct lane *lane)
{
    return version_of(text_format(" %" PRId64, lane->held));
}

static struct version version_of_gap(const struct premise *premise, struct store *store,
                                     int64_t now)
{
    struct outlook outlook = {0};
    store_select_target(store, premise->view->target.name);
    char *lane = lane_name_meant(store, premise->lane ? premise->lane : "");
    sequencer_look(&premise->view->order, store, lane, now, 1, &outlook);
    store_select_target(store, NULL);
    struct version version = premise_of_gap(&outlook);
    outlook_free(&outlook);
    free(lane);
    return version;
}

/* Of any target, since a letter's id names that. Free the entry either way. */
static bool find_entry(const struct selection *selection, int64_t id, struct entry *entry)
{
    *entry = (struct entry){0};
    bool found = selection_find_entry(&(struct selection){selection->job, NULL, selection->store},
                                      id, entry);
    store_select_target(selection->store, NULL);
    return found;
}

static bool add_letter(void *context, const struct entry *letter)
{
    struct facts *facts = context;
    if (selection_is_refused(letter) &&
        selection_matches(&facts->premise->filter, facts->view, letter))
        buffer_text(&facts->text, version_of_entry(letter).text);
    return true;
}

static int64_t held_since(struct store *store, const char *typed)
{
    if (!typed)
        return mark_number(store, MARK_HELD);
    struct lane lane;
    char *name = lane_name_meant(store, typed);
    lanes_load(store, name, &lane);
    free(lane.name);
    free(name);
    return lane.held;
}

static void add_target(struct facts *facts, struct store *store)
{
    enum premise_kind kind = facts->premise->kind;
    if (kind == PREMISE_LETTERS)
        queue_each_dead(store, add_letter, facts);
    else if (kind == PREMISE_HOLD)
        buffer_format(&facts->text, " %" PRId64, held_since(store, facts->premise->lane));
    else if (kind == PREMISE_REFUSAL)
        buffer_format(&facts->text, " %" PRId64, refusal_since(store));
    else
        buffer_format(&facts->text, " %" PRId64, journal_total(store, "resend-planned"));
}

struct version premise_version(const struct premise *premise, const struct selection *selection,
                               int64_t now)
{
    if (premise->kind == PREMISE_GAP)
        return version_of_gap(premise, selection->store, now);
    if (premise->kind == PREMISE_LETTER) {
        struct entry entry;
        find_entry(selection, premise->id, &entry);
        struct version version = version_of_entry(&entry);
        entry_free(&entry);
        return version;
    }
    struct facts facts = {.premise = premise};
    while ((facts.view = selection_next(selection, facts.view)))
        add_target(&facts, selection->store);
    return version_of(buffer_take(&facts.text));
}

static char *news_of_letter(const struct selection *selection, int64_t id)
{
    struct entry entry;
    char *news = NULL;
    if (!find_entry(selection, id, &entry))
        news = text_format("entry %" PRId64 " is no dead letter any more", id);
    else if (entry.state != ENTRY_DEAD)
        news = text_format("%s has been decided on, and is now %s", entry.file,
                           entry_state_name(entry.state));
    else
        news = text_format("%s has changed, and is now a dead letter that is %s%s", entry.file,
                           dead_reason_name(entry.reason),
                           entry.parked ? ", and that its lane has passed" : "");
    entry_free(&entry);
    return news;
}

bool premise_holds(const struct premise *premise, const struct selection *selection, int64_t now,
                   struct error *err)
{
    static const char *const changes[] = {
        [PREMISE_LETTERS] = "the dead letters are no longer those that you saw",
        [PREMISE_GAP] = "the gap has changed: a file of it has come, or it has been skipped",
        [PREMISE_HOLD] = "it has been held or released meanwhile",
        [PREMISE_REFUSAL] = "delivery has been resumed or stopped meanwhile",
        [PREMISE_RESENDS] = "further resends have been asked for meanwhile",
    };
    if (text_equal(premise->seen, premise_version(premise, selection, now).text))
        return true;
    char *news = premise->kind == PREMISE_LETTER ? news_of_letter(selection, premise->id)
                                                 : text_copy(changes[premise->kind]);
    error_set(err, ERROR_FAILED, "nothing was decided: %s. Look at it again", news);
    free(news);
    return false;
}
