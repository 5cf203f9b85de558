#include "sim/operator.h"

#include "eoio/core/trigger.h"
#include "eoio/ledger/refusal.h"
#include "eoio/ledger/sequencer.h"
#include "eoio/operate/decide.h"
#include "eoio/operate/letters.h"
#include "eoio/operate/resend.h"
#include "eoio/store/marks.h"
#include "eoio/store/queue.h"
#include "eoio/store/staging.h"
#include "sim/auditor.h"
#include "sim/companion.h"
#include "sim/receiver.h"
#include "sim/senders.h"

#include <stdlib.h>
#include <string.h>

/* All that the operator sees, at one moment. */
struct screen {
    struct desk desk;
    struct entries letters;
    struct outlook lanes[FEED_LIMIT];
    bool job_held;
    bool refused;
};

static const char *typed_lane(const struct sim *sim, const struct feed *feed)
{
    return sim->plan.feeds > 1 ? feed->lane : NULL;
}

static bool open_screen(struct sim *sim, struct screen *screen)
{
    struct store *store = sim_console(sim);
    *screen = (struct screen){.desk = sim_desk(sim)};
    if (!store)
        return false;
    struct error err = {0};
    sim->machine.observing = true;
    store_view(store);
    store_select_target(store, sim->view->target.name);
    screen->letters = queue_dead(store);
    screen->job_held = mark_number(store, MARK_HELD);
    screen->refused = refusal_since(store);
    for (int i = 0; i < sim->plan.feeds; i++)
        sequencer_look(&sim->job.order, store, sim->plan.feeds > 1 ? sim->feeds[i].lane : "",
                       machine_now(&sim->machine), 1, &screen->lanes[i]);
    store_select_target(store, NULL);
    if (!store_end(store, &err))
        machine_fail(&sim->machine, "store: the operator cannot read it: %s", err.text);
    sim->machine.observing = false;
    error_clear(&err);
    return true;
}

static void close_screen(const struct sim *sim, struct screen *screen)
{
    entries_free(&screen->letters);
    for (int i = 0; i < sim->plan.feeds; i++)
        outlook_free(&screen->lanes[i]);
}

static bool report(struct sim *sim, bool ok, struct error *err)
{
    if (!ok)
        machine_note(&sim->machine, "the operator is told: %s", err->text);
    error_clear(err);
    sim->moment++;
    return ok;
}

static bool is_passed(const struct entry *letter)
{
    return letter->parked || letter->out_of_order || letter->reason == DEAD_CONFLICT ||
           letter->reason == DEAD_LATE;
}

static void replace(struct sim *sim, const struct desk *desk, const struct entry *letter,
                    struct document *old)
{
    struct document *document =
        document_new(sim, old->slot, old->bytes.size ? old->name : letter->file);
    struct source source = source_of_buffer(&document->bytes);
    struct error err = {0};
    int64_t id = 0;
    machine_note(&sim->machine, "the operator replaces document %d by %d", old->id, document->id);
    old->waived = true;
    document->released = is_passed(letter);
    document->owed += report(sim, letters_replace(desk, letter->id, &source, &id, &err), &err);
}

static enum letter_verb choose(struct sim *sim, const struct entry *letter,
                               const struct document *document)
{
    if (!letter->size)
        return LETTER_DISCARD;
    struct arrival_of *arrival = receiver_arrival(sim, document, letter->resent);
    if (arrival && trigger_is_owed(letter))
        return arrival->triggered ? LETTER_CONFIRM : LETTER_RETRY;
    if (arrival && !letter->maybe_sent && letter->reason != DEAD_IN_DOUBT)
        return LETTER_DISCARD;
    /* Where eoio cannot know whether it has sent the trigger, a person sees to that. */
    if (arrival && letter->step != TRIGGER_UNSENT)
        arrival->triggered = true;
    if (arrival)
        return sim->plan.receiver == RECEIVER_IDEMPOTENT && !sim->rolled_back &&
                       dice_one_in(sim->dice, 2)
                   ? LETTER_RETRY
                   : LETTER_CONFIRM;
    return dice_one_in(sim->dice, 3) ? LETTER_DISCARD : LETTER_RETRY;
}

void operator_decide_unsorted(struct sim *sim, const struct desk *desk, const struct entry *letter)
{
    bool retry = !sim->calm && dice_one_in(sim->dice, 2);
    struct error err = {0};
    machine_note(&sim->machine, "the operator %s the unsorted %.20s",
                 retry ? "retries" : "discards", letter->file);
    /* Its number stays open, which under gaps = ignore holds nothing. */
    for (int i = 0; !retry && i < sim->document_count; i++) {
        struct slot *slot = sim->documents[i]->slot;
        slot->skip_asked |=
            slot->logged_vanished && text_equal(sim->documents[i]->name, letter->file);
    }
    report(sim, letters_decide(desk, retry ? LETTER_RETRY : LETTER_DISCARD, letter->id, &err),
           &err);
}

static void decide(struct sim *sim, const struct desk *desk, const struct entry *letter)
{
    static const char *const verbs[] = {"retries", "confirms", "discards"};
    if (letter->unsorted) {
        operator_decide_unsorted(sim, desk, letter);
        return;
    }
    struct document *document = sim_document(sim, letter);
    if (!document)
        return;
    if (letter->maybe_sent || letter->reason == DEAD_IN_DOUBT) {
        if (sim_has_sleeper(sim))
            return;
        sim_catch_up(sim);
        folder_harden(&sim->target.folder, NULL);
    }
    if (!receiver_has(sim, document) && dice_one_in(sim->dice, 5) &&
        sim->document_count < DOCUMENT_LIMIT / 2) {
        replace(sim, desk, letter, document);
        return;
    }
    enum letter_verb verb = choose(sim, letter, document);
    machine_note(&sim->machine, "the operator %s document %d (%s)", verbs[verb], document->id,
                 dead_reason_name(letter->reason));
    document->slot->thrown_away |= verb == LETTER_DISCARD && letter->parked;
    document->waived |= verb == LETTER_DISCARD;
    document->waved_on |= verb == LETTER_RETRY;
    document->vouched |= verb == LETTER_RETRY && strstr(letter->error, "went out before");
    document->released |= verb == LETTER_RETRY && is_passed(letter) && !letter->resent;
    document->poison &= !sim->calm && dice_one_in(sim->dice, 2);
    struct error err = {0};
    report(sim, letters_decide(desk, verb, letter->id, &err), &err);
}

static void retry_all(struct sim *sim, const struct screen *screen)
{
    machine_note(&sim->machine, "the operator retries all");
    for (size_t i = 0; i < screen->letters.count; i++) {
        const struct entry *letter = &screen->letters.items[i];
        struct document *document = letter->unsorted ? NULL : sim_document(sim, letter);
        if (document && letter->reason <= DEAD_EXHAUSTED && !letter->resent)
            document->released |= is_passed(letter);
    }
    struct error err = {0};
    size_t count = 0;
    struct desk desk = screen->desk;
    desk.only = sim->view;
    report(sim, letters_decide_all(&desk, LETTER_RETRY, &count, &err), &err);
}

static void skip(struct sim *sim, const struct desk *desk, struct slot *slot)
{
    struct number seq = plan_position(&sim->plan, slot->ordinal).seq;
    struct error err = {0};
    machine_note(&sim->machine, "the operator skips %s of %s", number_text(seq).digits,
                 slot->feed->lane);
    slot->skip_asked = true;
    /* A skip in a later period also gives up on the earlier ones, whatever is in staging. */
    if (!slot->ready || sim->plan.period_files)
        slot->ready = sim->plan.period_files ? -1 : ++sim->moment;
    const char *lane = typed_lane(sim, slot->feed);
    bool done = decide_skip(desk, lane, seq, seq, &err);
    if (!done && strstr(err.text, "--target")) {
        struct desk narrow = *desk;
        narrow.only = sim->view;
        error_clear(&err);
        done = decide_skip(&narrow, lane, seq, seq, &err);
    }
    report(sim, done, &err);
}

static void skip_gap(struct sim *sim, const struct screen *screen, int lane)
{
    const struct lane_step *step = &screen->lanes[lane].step;
    struct slot *slot = step->action == LANE_WAIT_GAP ? sim_slot(sim, lane, &step->from) : NULL;
    if (slot && (slot->withheld || slot->thrown_away || !sim->calm || sim->rolled_back))
        skip(sim, &screen->desk, slot);
}

/* Ahead of its lane, a bare number is clear only where numbers never repeat. */
static void skip_ahead(struct sim *sim, const struct screen *screen, int lane)
{
    const struct plan *plan = &sim->plan;
    if (!plan->wrap && !plan->period_files && !plan->restart_at)
        skip(sim, &screen->desk, &sim->feeds[lane].slots[dice_below(sim->dice, plan->files)]);
}

/* A NULL `feed` is the whole job. */
static void hold(struct sim *sim, const struct desk *desk, struct feed *feed, bool held)
{
    struct error err = {0};
    machine_note(&sim->machine, "the operator %s %s", held ? "holds" : "releases",
                 feed ? feed->lane : "the job");
    bool ok = report(sim, decide_hold(desk, feed ? feed->lane : NULL, held, &err), &err);
    for (struct feed *each = sim->feeds; each < sim->feeds + sim->plan.feeds; each++) {
        if ((feed && each != feed) || (held && !ok))
            continue;
        each->held = held;
        each->arrived_while_held = 0;
    }
}

static void resume(struct sim *sim, const struct desk *desk, const char *lane)
{
    struct error err = {0};
    struct resumed resumed;
    machine_note(&sim->machine, "the operator resumes %s", lane ? lane : "all");
    report(sim, resume_delivery(desk, lane, &resumed, &err), &err);
}

/* Whatever its sender has yet to stage, or stages again, must fare as if nobody had done this. */
static void forget(struct sim *sim, const struct desk *desk, const struct feed *feed)
{
    struct error err = {0};
    machine_note(&sim->machine, "the operator forgets %s", feed->lane);
    report(sim, decide_forget_lane(desk, feed->lane, &(bool){false}, &err), &err);
}

/* Once for a number, so that any further arrival is a fault. */
static void resend(struct sim *sim, const struct desk *desk, struct slot *slot)
{
    if (slot->resend_asked || sim->plan.rollback)
        return;
    struct position position = plan_position(&sim->plan, slot->ordinal);
    struct archive_filter filter = {.lane = typed_lane(sim, slot->feed),
                                    .period = *position.period ? position.period : NULL,
                                    .cycle = position.cycle,
                                    .numbered = true,
                                    .from = position.seq,
                                    .through = position.seq};
    struct resend request;
    struct error err = {0};
    bool ok = resend_plan(&request, &sim->job, sim->view, desk->store, &filter, &err) &&
              resend_is_possible(&request, false, &err);
    machine_note(&sim->machine, "the operator resends file %d of %s", slot->ordinal + 1,
                 slot->feed->lane);
    slot->resend_asked = ok;
    report(sim, ok && resend_queue(desk, &request, false, &err), &err);
    resend_free(&request);
}

static void resend_some(struct sim *sim, const struct desk *desk)
{
    if (sim->arrival_count)
        resend(sim, desk, sim->arrivals[dice_below(sim->dice, sim->arrival_count)].document->slot);
}

static bool has_run_dry(const struct sim *sim, const struct feed *feed)
{
    for (int i = 0; i < sim->plan.restart_at; i++)
        if (!feed->slots[i].document && !feed->slots[i].withheld)
            return false;
    for (int i = 0; i < sim->document_count; i++) {
        const struct document *document = sim->documents[i];
        if (document->slot->feed == feed &&
            (document->logged.open || document_is_awaited(sim, document)))
            return false;
    }
    return true;
}

/* The sender has to know whether it took effect, so this one command never meets a fault. */
static void reset(struct sim *sim, const struct desk *desk, struct feed *feed)
{
    if (!sim->plan.restart_at || feed->restarted || sim->running || !has_run_dry(sim, feed))
        return;
    struct error err = {0};
    machine_note(&sim->machine, "the operator resets %s", feed->lane);
    sim->machine.observing = true;
    struct reset request = {.lane = typed_lane(sim, feed), .next = number_of(1)};
    feed->restarted = report(sim, decide_reset(desk, &request, &(struct position){0}, &err), &err);
    sim->machine.observing = false;
}

static void switch_hold(struct sim *sim, const struct screen *screen, int lane)
{
    if (screen->job_held || screen->lanes[lane].lane.held)
        hold(sim, &screen->desk, screen->job_held ? NULL : &sim->feeds[lane], false);
    else if (sim->plan.feeds > 1 && dice_one_in(sim->dice, 2))
        hold(sim, &screen->desk, &sim->feeds[lane], true);
    else
        hold(sim, &screen->desk, NULL, true);
}

/* A copy that is put back has records again whose file is there already. */
static void prune(struct sim *sim, const struct desk *desk)
{
    if (sim->plan.rollback)
        return;
    struct error err = {0};
    int64_t age = dice_one_in(sim->dice, 2) ? -1 : dice_below(sim->dice, 5000);
    machine_note(&sim->machine, "the operator prunes the log");
    bool ok = auditor_prune(sim->auditor, desk, machine_now(&sim->machine) - age, &err);
    if (err.kind == ERROR_INVALID && !sim->machine.halt)
        machine_fail(&sim->machine, "record: %s", err.text);
    report(sim, ok, &err);
}

void operator_act(struct sim *sim)
{
    struct screen screen;
    if (!open_screen(sim, &screen))
        return;
    int lane = dice_below(sim->dice, sim->plan.feeds);
    int whim = dice_below(sim->dice, 12);
    int letters = (int)screen.letters.count;
    if (sim->plan.companion && dice_one_in(sim->dice, 4))
        companion_answer(sim);
    else if (sim->plan.archive && dice_one_in(sim->dice, 2))
        resend_some(sim, &screen.desk);
    else if (whim == 10 || (whim == 9 && !letters && !screen.refused))
        prune(sim, &screen.desk);
    else if (whim == 11 || (screen.refused && whim > 5))
        resume(sim, &screen.desk, lane % 2 ? typed_lane(sim, &sim->feeds[lane]) : NULL);
    else if (letters && whim == 0)
        retry_all(sim, &screen);
    else if (letters && whim < 10)
        decide(sim, &screen.desk, &screen.letters.items[dice_below(sim->dice, letters)]);
    else if (whim < 2)
        skip_gap(sim, &screen, lane);
    else if (whim < 3)
        skip_ahead(sim, &screen, lane);
    else if (whim < 6 || screen.job_held)
        switch_hold(sim, &screen, lane);
    else if (whim > 7 && sim->plan.feeds > 1)
        forget(sim, &screen.desk, &sim->feeds[lane]);
    else
        reset(sim, &screen.desk, &sim->feeds[lane]);
    close_screen(sim, &screen);
}

/* A server that died inside a rename has left a stored file under the old name. */
static void remove_halves(struct sim *sim)
{
    struct folder *folder = &sim->staging.folder;
    for (size_t i = folder->count; i-- > 0;) {
        const struct link *link = &folder->links[i];
        if (link->node->linked && !strstr(link->path, "/.") && sim->plan.ready == READY_MARKER &&
            link->node->document->logged.received)
            folder_put(folder, link->path, NULL);
    }
}

/* Where the target cannot be compared with staging, a sender's resend may look like a delivery. */
static void accept_resends(struct sim *sim, const struct desk *desk)
{
    const struct folder *folder = &sim->staging.folder;
    for (size_t i = 0; i < folder->count; i++) {
        const char *name = folder->links[i].path + strlen(STAGING_FOLDER "/");
        struct staging_note note = {0};
        struct error err = {0};
        store_view(desk->store);
        bool held = staging_find(desk->store, name, &note) && note.detail &&
                    strstr(note.detail, "own delivery");
        if (store_end(desk->store, &err) && held) {
            machine_note(&sim->machine, "the operator accepts %.30s", name);
            report(sim, accept_file(desk, name, &(bool){false}, &err), &err);
        }
        error_clear(&err);
        staging_note_free(&note);
    }
}

void operator_answer(struct sim *sim)
{
    struct screen screen;
    if (!open_screen(sim, &screen))
        return;
    if (dice_one_in(sim->dice, 6))
        prune(sim, &screen.desk);
    remove_halves(sim);
    accept_resends(sim, &screen.desk);
    if (sim->plan.archive && dice_one_in(sim->dice, 2))
        resend_some(sim, &screen.desk);
    if (screen.refused)
        resume(sim, &screen.desk, NULL);
    if (screen.job_held)
        hold(sim, &screen.desk, NULL, false);
    for (int i = 0; i < sim->plan.feeds; i++) {
        if (screen.lanes[i].lane.held)
            hold(sim, &screen.desk, &sim->feeds[i], false);
        skip_gap(sim, &screen, i);
        reset(sim, &screen.desk, &sim->feeds[i]);
    }
    for (size_t i = 0; i < screen.letters.count; i++)
        decide(sim, &screen.desk, &screen.letters.items[i]);
    close_screen(sim, &screen);
    companion_answer(sim);
}

void operator_take_over(struct sim *sim)
{
    struct screen screen;
    if (!open_screen(sim, &screen))
        return;
    struct takeover result;
    struct error err = {0};
    char *lost = mark_text(screen.desk.store, MARK_OWNER_LOST);
    if (lost) {
        machine_note(&sim->machine, "the operator takes over");
        report(sim, takeover_staging(&screen.desk, &sim->staging.line.fs, &result, &err), &err);
    }
    free(lost);
    close_screen(sim, &screen);
    sim_close_console(sim);
}
