#include "eoio/operate/resend.h"

#include "eoio/base/memory.h"
#include "eoio/core/record.h"
#include "eoio/ledger/archiving.h"
#include "eoio/operate/decision.h"
#include "eoio/operate/omissions.h"
#include "eoio/store/journal.h"
#include "eoio/store/payloads.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct planning {
    struct resend *resend;
    const struct order_rules *rules;
    struct archive_choice choice;
    struct lane lane; /* If one is chosen. */
    struct omissions omissions;
    struct table entries; /* The ids of the files that were found. */
};

static bool gather(void *context, const struct archived *file)
{
    struct resend *resend = context;
    resend->files = memory_grow(resend->files, resend->count, sizeof *resend->files);
    struct archived *copy = &resend->files[resend->count++];
    *copy = *file;
    copy->file = text_copy(file->file);
    copy->lane = text_copy(file->lane);
    return resend->count <= RESEND_LIMIT;
}

static char *options_for(const struct position *start, bool with_cycle)
{
    struct buffer out = {0};
    char *period = text_shell_word(start->period);
    if (*start->period)
        buffer_format(&out, "--period %s%s", period, with_cycle ? " " : "");
    if (with_cycle)
        buffer_format(&out, "--cycle %" PRId64, start->cycle);
    free(period);
    return buffer_take(&out);
}

/* `first` and `last` are the same if the numbers lie in one period and cycle, but a former one. */
static bool ask_which(const struct position *first, const struct position *last, struct error *err)
{
    bool single = position_compare(first, last) == 0;
    bool with_cycle = !*first->period || first->cycle != last->cycle;
    char *early = options_for(first, with_cycle);
    char *late = options_for(last, with_cycle);
    const char *unit = with_cycle ? "cycle" : "period";
    if (single)
        error_set(err, ERROR_USAGE,
                  "the archive has such numbers only from an earlier %s. If you mean those, add %s",
                  unit, early);
    else
        error_set(err, ERROR_USAGE,
                  "the archive has such numbers from more than one %s. Choose one, from %s (the "
                  "earliest) to %s (the latest), or a time with --since and --until",
                  unit, early, late);
    free(late);
    free(early);
    return false;
}

static struct position last_passed(const struct planning *planning)
{
    struct position next = lane_expected(planning->rules, &planning->lane, NULL);
    return planning->lane.started ? position_previous(planning->rules, &next) : next;
}

static struct position end_of(const struct archive_filter *filter, const struct position *start)
{
    struct position end = *start;
    end.seq = filter->through;
    end.cycle += number_compare(filter->from, filter->through) > 0;
    return end;
}

/* Whether numbers alone can be taken to mean these: they are the lane's latest, or the nearest
 * before a wrap. Yesterday's 7 must not go out for today's. */
static bool are_current(const struct planning *planning, const struct position *start)
{
    struct position last = last_passed(planning);
    struct position end = end_of(&planning->choice.filter, start);
    return text_equal(end.period, last.period) &&
           (end.cycle == last.cycle ||
            (planning->rules->wrap &&
             end.cycle == position_cycle(planning->rules, &last, end.seq)));
}

/* Where numbers begin of which the archive has none. */
static struct position guess_start(const struct planning *planning)
{
    const struct archive_filter *filter = &planning->choice.filter;
    struct position start = last_passed(planning);
    if (filter->cycle || planning->rules->wrap)
        start.cycle =
            filter->cycle ? filter->cycle : position_cycle(planning->rules, &start, filter->from);
    if (filter->period)
        memcpy(start.period, planning->choice.period, sizeof start.period);
    start.seq = filter->from;
    return start;
}

static bool find_start(const struct planning *planning, struct position *start, struct error *err)
{
    const struct archive_filter *filter = &planning->choice.filter;
    const struct resend *resend = planning->resend;
    if (!resend->count) {
        *start = guess_start(planning);
        return true;
    }
    *start = archive_filter_start(filter, &resend->files[0].position);
    struct position last = archive_filter_start(filter, &resend->files[resend->count - 1].position);
    bool placed =
        filter->period || filter->since || filter->until || (filter->cycle && !*start->period);
    return (position_compare(start, &last) == 0 && (placed || are_current(planning, start))) ||
           ask_which(start, &last, err);
}

static void omit_hole(struct planning *planning, struct position from, struct position through)
{
    const char *name = planning->lane.name;
    struct position next = planning->lane.next;
    bool timed = planning->choice.filter.since || planning->choice.filter.until;
    if (position_compare(&from, &through) > 0)
        return;
    if (planning->lane.started && position_compare(&from, &next) < 0) {
        bool passed = position_compare(&through, &next) < 0;
        struct position last = passed ? through : last_passed(planning);
        omissions_add(&planning->omissions, name, &from, &last,
                      timed ? OMITTED_ELSEWHEN : OMITTED_ABSENT);
        if (passed)
            return;
        from = next;
    }
    omissions_add(&planning->omissions, name, &from, &through, OMITTED_UNDELIVERED);
}

static void omit_holes(struct planning *planning, struct position from)
{
    struct position end = end_of(&planning->choice.filter, &from);
    for (size_t i = 0; i < planning->resend->count; i++) {
        const struct position *found = &planning->resend->files[i].position;
        if (position_compare(&from, found) < 0)
            omit_hole(planning, from, position_previous(planning->rules, found));
        from = position_next(planning->rules, found);
    }
    omit_hole(planning, from, end);
}

static struct number_text id_key(int64_t id)
{
    return number_text(number_of((uint64_t)id));
}

static bool omit_if_expired(void *context, int64_t n, const char *line)
{
    (void)n;
    struct planning *planning = context;
    json_t *record = json_loads(line, 0, NULL);
    const char *lane = json_get_text(record, "lane");
    struct position position;
    if (record_get_position(record, &position) &&
        archive_filter_fits(&planning->choice.filter, &position) &&
        !table_get(&planning->entries, id_key(json_get_number(record, "entry")).digits))
        omissions_add(&planning->omissions, lane ? lane : "", &position, &position,
                      OMITTED_EXPIRED);
    json_decref(record);
    return true;
}

/* Where counting does not show what is missing, the audit log does. */
static void omit_expired(struct planning *planning)
{
    const struct archive_filter *filter = &planning->choice.filter;
    const struct resend *resend = planning->resend;
    for (size_t i = 0; i < resend->count; i++)
        table_put(&planning->entries, id_key(resend->files[i].entry).digits, planning);
    journal_each(planning->choice.store,
                 &(struct journal_filter){filter->since, filter->until, filter->lane,
                                          settings_target_name(resend->view), .event = "delivered"},
                 omit_if_expired, planning);
    table_free(&planning->entries, NULL);
    struct pruned pruned = journal_pruned(planning->choice.store);
    if (pruned.records && filter->since <= pruned.latest)
        omissions_add_pruned(&planning->omissions, pruned.latest);
}

/* A request is on its way until its last file has arrived. Else the same command, typed twice,
 * would double those that have. */
static void omit_those_on_their_way(struct planning *planning)
{
    struct resend *resend = planning->resend;
    struct table requests = {0}; /* By their times. */
    for (size_t i = 0; i < resend->count; i++)
        if (resend->files[i].on_its_way)
            table_put(&requests, id_key(resend->files[i].resent).digits, planning);
    size_t kept = 0;
    for (size_t i = 0; i < resend->count; i++) {
        struct archived file = resend->files[i];
        if (!table_get(&requests, id_key(file.resent).digits)) {
            resend->files[kept++] = file;
            resend->bytes += file.size;
            continue;
        }
        omissions_add(&planning->omissions, file.lane, &file.position, &file.position,
                      file.on_its_way ? OMITTED_ON_ITS_WAY : OMITTED_JUST_RESENT);
        free(file.file);
        free(file.lane);
    }
    resend->count = kept;
    table_free(&requests, NULL);
}

static bool choose(struct planning *planning, struct error *err)
{
    struct archive_filter *filter = &planning->choice.filter;
    struct store *store = planning->choice.store;
    if (filter->lane && !lanes_load(store, filter->lane, &planning->lane) && *filter->lane)
        return error_set(err, ERROR_NOT_FOUND, "no file of a lane %s has been received",
                         filter->lane);
    archive_each(store, filter, gather, planning->resend);
    if (planning->resend->count > RESEND_LIMIT)
        return error_set(err, ERROR_USAGE,
                         "that is more than %d files, the most in one resend. Ask for them in "
                         "parts, the earliest first",
                         RESEND_LIMIT);
    struct position start;
    if (filter->numbered && !find_start(planning, &start, err))
        return false;
    if (filter->numbered && planning->rules->gaps != GAPS_IGNORE) {
        omit_holes(planning, start);
    } else {
        if (filter->numbered) {
            filter->cycle = start.cycle;
            filter->period = memcpy(planning->choice.period, start.period, sizeof start.period);
        }
        omit_expired(planning);
    }
    omit_those_on_their_way(planning);
    return true;
}

static bool check_request(const struct settings *job, const struct settings *only,
                          const struct archive_filter *typed, struct error *err)
{
    bool has_lanes = settings_have_lanes(job);
    if (job->next && !only)
        return error_set(err, ERROR_USAGE,
                         "this job has several targets; name the one that needs the files again "
                         "with --target, such as main or %s",
                         job->next->target.name);
    if (!typed->numbered && !typed->since && !typed->until && !typed->period)
        return error_set(err, ERROR_USAGE,
                         "say which files to resend: by numbers, --since and --until, or --period");
    return !has_lanes || typed->lane || !typed->numbered ||
           error_set(err, ERROR_USAGE, "this job has lanes; name one with --lane");
}

bool resend_plan(struct resend *resend, const struct settings *job, const struct settings *only,
                 struct store *store, const struct archive_filter *typed, struct error *err)
{
    *resend = (struct resend){.view = only ? only : job};
    if (!check_request(job, only, typed, err))
        return false;
    struct planning planning = {resend, &job->order, .omissions = {.rules = &job->order}};
    struct archive_filter filter = *typed;
    if (filter.numbered && !filter.lane)
        filter.lane = "";
    store_view(store);
    bool ok = archive_choice_begin(&planning.choice, resend->view, store, &filter, err) &&
              choose(&planning, err);
    resend->omitted = omissions_finish(&planning.omissions);
    archive_choice_end(&planning.choice);
    free(planning.lane.name);
    return store_end(store, err) && ok;
}

bool resend_is_possible(const struct resend *resend, bool partial, struct error *err)
{
    if (!resend->count && !resend->view->archive)
        return error_set(err, ERROR_NOT_FOUND,
                         "nothing is resent: %s has no [archive] keep, so a file is deleted once "
                         "it is delivered",
                         resend->view->path);
    if (!resend->count)
        return error_set(err, ERROR_NOT_FOUND, "nothing is resent: %s",
                         resend->omitted.count ? "none of these files can be"
                                               : "no such file was delivered");
    return partial || !resend->omitted.count ||
           error_set(
               err, ERROR_FAILED,
               "nothing is resent, since not all can be. To send the other %zu, add --partial",
               resend->count);
}

bool resend_queue(const struct desk *desk, const struct resend *resend, bool partial,
                  struct error *err)
{
    int64_t first = 0;
    struct payload_writer *writer = payload_writer_new(desk->store);
    bool ok = resend_is_possible(resend, partial, err) &&
              payload_writer_reserve(writer, resend->count, &first, err);
    payload_writer_free(writer);
    if (!ok)
        return false;
    struct decision decision;
    struct ledger *ledger = &decision.ledger;
    decision_begin(&decision, desk);
    ledger_select(ledger, resend->view);
    ok = archive_claim(desk->store, resend->files, resend->count, ledger->now) ||
         error_set(err, ERROR_FAILED,
                   "nothing is resent: some of these files have just left the archive, or have "
                   "just been asked for by somebody else. See eoio archive list");
    if (ok)
        archiving_resend(ledger, resend->files, resend->count, first, decision.decider);
    return decision_end(&decision, ok, err);
}

void resend_free(struct resend *resend)
{
    for (size_t i = 0; i < resend->count; i++) {
        free(resend->files[i].file);
        free(resend->files[i].lane);
    }
    free(resend->files);
    texts_free(&resend->omitted);
}

struct unsent {
    int64_t *ids;
    size_t count;
    int64_t others;
};

static bool gather_unsent(void *context, const struct entry *entry)
{
    struct unsent *unsent = context;
    if (!entry->resent)
        return true;
    if (entry->state < ENTRY_DEAD || entry->maybe_sent) {
        unsent->others++;
        return true;
    }
    unsent->ids = memory_grow(unsent->ids, unsent->count, sizeof *unsent->ids);
    unsent->ids[unsent->count++] = entry->id;
    return true;
}

static void cancel_for_target(struct decision *decision, const char *typed,
                              struct cancelled *cancelled)
{
    struct ledger *ledger = &decision->ledger;
    struct unsent unsent = {0};
    char *lane = typed ? lane_name_meant(ledger->store, typed) : NULL;
    queue_each(ledger->store, lane, gather_unsent, &unsent);
    for (size_t i = 0; i < unsent.count; i++) {
        struct entry entry;
        if (queue_find(ledger->store, unsent.ids[i], &entry)) {
            ledger_discard(ledger, &entry, decision->decider);
            ledger_drop(ledger, &entry, FATE_DISCARDED);
        }
        entry_free(&entry);
    }
    cancelled->count += (int64_t)unsent.count;
    cancelled->left += unsent.others;
    free(unsent.ids);
    free(lane);
}

bool resend_cancel(const struct desk *desk, const char *lane, struct cancelled *cancelled,
                   struct error *err)
{
    struct decision decision;
    *cancelled = (struct cancelled){0};
    bool ok = decision_begin(&decision, desk);
    while (ok && decision_next_target(&decision))
        cancel_for_target(&decision, lane, cancelled);
    return decision_end(&decision, ok, err);
}
