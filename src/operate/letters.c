#include "eoio/operate/letters.h"

#include "eoio/base/memory.h"
#include "eoio/core/record.h"
#include "eoio/core/trigger.h"
#include "eoio/ledger/sequencer.h"
#include "eoio/ledger/unsorted_letters.h"
#include "eoio/operate/decision.h"
#include "eoio/store/journal.h"
#include "eoio/store/marks.h"
#include "eoio/store/payloads.h"
#include "eoio/store/queue.h"

#include <inttypes.h>
#include <stdlib.h>

/* Moves the ledger to the letter's target. */
static bool find_letter(struct decision *decision, int64_t id, bool or_queued, struct entry *letter,
                        struct error *err)
{
    struct selection all = {decision->selection.job, NULL, decision->ledger.store};
    const struct settings *view = selection_find_entry(&all, id, letter);
    if (!view)
        return error_set(err, ERROR_NOT_FOUND, "there is no dead letter %" PRId64, id);
    ledger_select(&decision->ledger, view);
    if (decision->selection.only && view != decision->selection.only)
        return error_set(err, ERROR_NOT_FOUND, "entry %" PRId64 " (%s) is one of target %s", id,
                         letter->file, settings_target_name(view));
    /* What is queued in a restored backup may have gone out after the copy. */
    return letter->state == ENTRY_DEAD ||
           (or_queued && letter->state == ENTRY_QUEUED && mark_number(all.store, MARK_HELD)) ||
           error_set(err, ERROR_NOT_FOUND, "entry %" PRId64 " (%s) is %s, not a dead letter", id,
                     letter->file, entry_state_name(letter->state));
}

static bool is_challenger(const struct entry *entry)
{
    return entry->reason == DEAD_CONFLICT || entry->reason == DEAD_LATE;
}

static bool oust(struct decision *decision, struct entry *twin, int64_t by, struct error *err)
{
    if (twin->state == ENTRY_DROPPED)
        ledger_drop(&decision->ledger, twin, FATE_DISCARDED);
    else if (twin->state < ENTRY_DEAD || twin->maybe_sent)
        return error_set(err, ERROR_FAILED,
                         "entry %" PRId64 " (%s) has the same number and may have arrived; "
                         "it has to be settled first",
                         twin->id, twin->file);
    else
        ledger_replace(&decision->ledger, twin, by, decision->decider);
    return true;
}

/* Its lane has passed it, or is to begin above it. */
static bool is_behind(const struct ledger *ledger, const struct entry *letter)
{
    struct lane lane;
    lanes_load(ledger->store, letter->lane, &lane);
    struct position expected = lane_expected(ledger->rules, &lane, &letter->position);
    free(lane.name);
    return position_compare(&letter->position, &expected) < 0;
}

/* Makes the letter the one entry that stands for its number. Other letters that claim the number
 * stay for their own decisions. */
static bool take_place(struct decision *decision, struct entry *letter, int64_t successor,
                       struct error *err)
{
    letter->out_of_order = is_behind(&decision->ledger, letter);
    /* It was called late because a higher number may have gone, which is not yet known. */
    if (letter->parked && !letter->out_of_order &&
        queue_overtaking(decision->ledger.store, letter->lane, &letter->position) == OVERTAKEN)
        return error_set(err, ERROR_FAILED,
                         "a later file of its lane may have arrived; that has to be settled first");

    struct entries twins = queue_at(decision->ledger.store, letter->lane, &letter->position);
    bool ok = true;
    for (size_t i = 0; ok && is_challenger(letter) && i < twins.count; i++)
        if (!is_challenger(&twins.items[i]))
            ok = oust(decision, &twins.items[i], successor, err);
    entries_free(&twins);
    return ok;
}

static bool retry(struct decision *decision, struct entry *letter, struct error *err)
{
    if (letter->vanished)
        return error_set(err, ERROR_FAILED,
                         "nothing of %s is stored. Have it sent again, or replace or discard it",
                         letter->file);
    if (letter->unsorted) {
        unsorted_letter_retry(&decision->ledger, letter, decision->decider);
        return true;
    }
    if (!take_place(decision, letter, letter->id, err))
        return false;
    /* To send a letter in doubt again is to say that it did not arrive. */
    if (letter->reason == DEAD_IN_DOUBT || letter->reason == DEAD_INCOMPLETE)
        letter->maybe_sent = false;
    entry_move(letter, ENTRY_QUEUED, decision->ledger.now);
    letter->tries = (struct tries){0};
    letter->troubled = letter->due = 0;
    trigger_retry(letter);
    queue_save(decision->ledger.store, letter);
    ledger_record(&decision->ledger, record_of_entry("requeued", letter), decision->decider);
    return true;
}

static bool confirm(struct decision *decision, struct entry *letter, struct error *err)
{
    if (letter->unsorted)
        return error_set(err, ERROR_FAILED,
                         "%s was never unpacked or given its place, so it cannot have been sent. "
                         "Retry, replace or discard it",
                         letter->file);
    if (!take_place(decision, letter, letter->id, err))
        return false;
    if (letter->state == ENTRY_DEAD && !letter->attempts && !letter->maybe_sent)
        log_say(decision->ledger.log, LOG_WARNING,
                "eoio has never sent %s, and now never will. It counts as delivered on your word",
                letter->file);
    if (!trigger_confirm(letter, decision->ledger.now))
        entry_move(letter, ENTRY_ARRIVED, decision->ledger.now);
    text_replace(&letter->user, decision->decider->user);
    text_replace(&letter->why, decision->decider->reason);
    queue_save(decision->ledger.store, letter);
    ledger_record(&decision->ledger, record_of_entry("confirmed", letter), decision->decider);
    return true;
}

static bool discard(struct decision *decision, struct entry *letter, struct error *err)
{
    (void)err;
    struct ledger *ledger = &decision->ledger;
    if (letter->unsorted) {
        unsorted_letter_discard(ledger, letter, decision->decider);
        log_say(ledger->log, LOG_INFO,
                "the number of %s stays open. If no good file will come, use eoio skip",
                letter->file);
        return true;
    }
    struct entries twins = queue_at(ledger->store, letter->lane, &letter->position);
    size_t waiting = 0;
    for (size_t i = 0; i < twins.count; i++)
        waiting += !twins.items[i].parked;
    entries_free(&twins);

    ledger_discard(ledger, letter, decision->decider);
    /* The last entry of a number that the lane has yet to pass stays, to use the number up. */
    if (letter->parked || letter->out_of_order || waiting > 1 || is_behind(ledger, letter)) {
        ledger_drop(ledger, letter, FATE_DISCARDED);
    } else {
        entry_move(letter, ENTRY_DROPPED, ledger->now);
        queue_save(ledger->store, letter);
    }
    return true;
}

static bool decide(struct decision *decision, enum letter_verb verb, int64_t id, struct error *err)
{
    static bool (*const verbs[])(struct decision *, struct entry *, struct error *) = {
        [LETTER_RETRY] = retry,
        [LETTER_CONFIRM] = confirm,
        [LETTER_DISCARD] = discard,
    };
    struct entry letter;
    bool ok = find_letter(decision, id, verb == LETTER_CONFIRM, &letter, err) &&
              verbs[verb](decision, &letter, err);
    if (ok && !letter.unsorted)
        sequencer_settle(&decision->ledger, letter.lane);
    entry_free(&letter);
    return ok;
}

bool letters_decide(const struct desk *desk, enum letter_verb verb, int64_t id, struct error *err)
{
    struct decision decision;
    bool ok = decision_begin(&decision, desk) && decide(&decision, verb, id, err);
    return decision_end(&decision, ok, err);
}

static bool ask_for_version(const char *file, const struct version *version, struct error *err)
{
    return error_set(
        err, ERROR_FAILED,
        "nothing was decided: %s has been retried before, and that attempt may have "
        "arrived. Ask the receiver about it. To decide on things as they are now, add --seen %s",
        file, version->text);
}

bool letters_presume(const struct desk *desk, int64_t id, struct version *version,
                     struct error *err)
{
    struct entry letter = {0};
    store_view(desk->store);
    bool dead =
        selection_find_entry(&(struct selection){desk->job, NULL, desk->store}, id, &letter) &&
        letter.state == ENTRY_DEAD;
    store_select_target(desk->store, NULL);
    *version = dead ? version_of_entry(&letter) : (struct version){0};
    bool retried = dead && letter.reason == DEAD_IN_DOUBT && journal_has_retry(desk->store, id);
    bool ok =
        store_end(desk->store, err) && (!retried || ask_for_version(letter.file, version, err));
    entry_free(&letter);
    return ok;
}

/* The letters that one decision takes. */
struct choice {
    const struct order_rules *rules;
    struct letter_filter filter;
    const struct settings *view;
    struct number through;
    struct position end;
    int64_t *ids;
    size_t count;
    size_t earlier; /* So many are of the targets before this one. */
    const struct settings *first;
};

static void add_id(struct choice *choice, int64_t id)
{
    choice->ids = memory_grow(choice->ids, choice->count, sizeof *choice->ids);
    choice->ids[choice->count++] = id;
}

/* After each target's letters have been added. */
static bool check_one_target(struct choice *choice, const struct settings *view, struct error *err)
{
    if (choice->count == choice->earlier)
        return true;
    choice->earlier = choice->count;
    if (choice->first)
        return error_set(err, ERROR_USAGE,
                         "the targets %s and %s both have such letters: name one with --target",
                         settings_target_name(choice->first), settings_target_name(view));
    choice->first = view;
    return true;
}

static bool decide_chosen(struct decision *decision, enum letter_verb verb, struct choice *choice,
                          bool ok, struct error *err)
{
    for (size_t i = 0; ok && i < choice->count; i++)
        ok = decide(decision, verb, choice->ids[i], err);
    free(choice->ids);
    return decision_end(decision, ok, err);
}

static bool add_if_refused(void *context, const struct entry *letter)
{
    struct choice *choice = context;
    if (selection_is_refused(letter) && selection_matches(&choice->filter, choice->view, letter))
        add_id(choice, letter->id);
    return true;
}

bool letters_decide_all(const struct desk *desk, enum letter_verb verb, size_t *count,
                        struct error *err)
{
    struct decision decision;
    struct choice choice = {0};
    if (desk->premise)
        choice.filter = desk->premise->filter;
    bool ok = decision_begin(&decision, desk);
    while (ok && decision_next_target(&decision)) {
        choice.view = decision.turn;
        queue_each_dead(desk->store, add_if_refused, &choice);
        ok = verb == LETTER_RETRY || check_one_target(&choice, decision.turn, err);
    }
    *count = choice.count;
    return decide_chosen(&decision, verb, &choice, ok, err);
}

static bool add_if_in_doubt(void *context, const struct entry *entry)
{
    struct choice *choice = context;
    if (entry->reason != DEAD_IN_DOUBT)
        return true;
    if (choice->count == choice->earlier) {
        choice->end = entry->position;
        choice->end.seq = choice->through;
        if (choice->rules->wrap)
            choice->end.cycle = position_cycle(choice->rules, &entry->position, choice->through);
    }
    if (position_compare(&entry->position, &choice->end) > 0)
        return false;
    add_id(choice, entry->id);
    return true;
}

static bool check_seen(const struct desk *desk, enum letter_verb verb, const struct choice *choice,
                       const char *seen, struct error *err)
{
    struct selection all = {desk->job, NULL, desk->store};
    struct buffer versions = {0};
    char *retried = NULL;
    for (size_t i = 0; i < choice->count; i++) {
        struct entry letter = {0};
        selection_find_entry(&all, choice->ids[i], &letter);
        store_select_target(desk->store, NULL);
        buffer_text(&versions, version_of_entry(&letter).text);
        if (!retried && verb != LETTER_CONFIRM && journal_has_retry(desk->store, letter.id))
            retried = text_copy(letter.file);
        entry_free(&letter);
    }
    struct version version = version_of(buffer_take(&versions));
    bool ok = text_equal(seen, version.text) ||
              (retried ? ask_for_version(retried, &version, err)
                       : !seen || error_set(err, ERROR_FAILED,
                                            "nothing was decided: the letters in doubt are no "
                                            "longer those that you saw"));
    free(retried);
    return ok;
}

bool letters_decide_through(const struct desk *desk, enum letter_verb verb, const char *lane,
                            struct number through, const char *seen, size_t *count,
                            struct error *err)
{
    struct decision decision;
    struct lane found;
    struct choice choice = {&decision.rules, .through = through};
    decision_begin(&decision, desk);
    bool ok = decision_find_lane(&decision, lane, &found, err) &&
              (position_fits(&decision.rules, through) ||
               error_set(err, ERROR_USAGE, "%s is outside the wrap", number_text(through).digits));
    while (ok && decision_next_target(&decision)) {
        queue_each(desk->store, found.name, add_if_in_doubt, &choice);
        ok = check_one_target(&choice, decision.turn, err);
    }
    ok = ok && check_seen(desk, verb, &choice, seen, err);
    *count = choice.count;
    free(found.name);
    return decide_chosen(&decision, verb, &choice, ok, err);
}

struct copying {
    struct payload_writer *writer;
    struct digester *digester;
    struct entry *entry;
};

static bool copy_bytes(void *context, const void *bytes, size_t size, struct error *err)
{
    struct copying *copying = context;
    uint64_t offset = copying->entry->size;
    copying->entry->size += size;
    digester_add(copying->digester, bytes, size);
    return payload_writer_add(copying->writer, copying->entry->id, offset, bytes, size, err);
}

static bool store_payload(struct store *store, const struct source *source, size_t ids,
                          struct entry *entry, struct error *err)
{
    struct copying copying = {payload_writer_new(store), digester_new(), entry};
    bool ok = payload_writer_reserve(copying.writer, ids, &entry->id, err) &&
              source_pour(source, &(struct sink){copy_bytes, &copying}, err) &&
              payload_writer_flush(copying.writer, err);
    entry->sha256 = digester_result(copying.digester);
    digester_free(copying.digester);
    payload_writer_free(copying.writer);
    return ok;
}

static bool replace(struct decision *decision, struct entry *letter,
                    const struct source *correction, int64_t *new_id, struct error *err)
{
    struct ledger *ledger = &decision->ledger;
    if (letter->resent)
        return error_set(
            err, ERROR_FAILED,
            "%s is a resend, and only the archived bytes are sent again. Retry or discard it",
            letter->file);
    if (letter->maybe_sent)
        return error_set(err, ERROR_FAILED,
                         "%s may have arrived, and other bytes would not be known as a repeat. "
                         "Find out, then confirm, retry or discard it",
                         letter->file);
    struct entry entry = {
        .file = letter->file,
        .lane = letter->lane,
        .position = letter->position,
        .received = ledger->now,
        .state = ENTRY_QUEUED,
        .changed = ledger->now,
    };
    size_t ids = letter->unsorted ? settings_target_count(ledger->job) : 1;
    if (!store_payload(ledger->store, correction, ids, &entry, err))
        return false;
    *new_id = entry.id;
    if (letter->unsorted) {
        unsorted_letter_replace(ledger, letter, &entry, decision->decider);
        return true;
    }
    if (!take_place(decision, letter, entry.id, err))
        return false;
    entry.out_of_order = letter->out_of_order;
    ledger_receive(ledger, &entry);
    ledger_replace(ledger, letter, entry.id, decision->decider);
    return true;
}

static struct texts letters_of_same_file(struct decision *decision, const struct entry *letter)
{
    struct selection all = {decision->selection.job, NULL, decision->ledger.store};
    struct texts notes = {0};
    for (const struct settings *view = NULL;
         all.job->next && (view = selection_next(&all, view));) {
        struct entries twins = queue_at(all.store, letter->lane, &letter->position);
        for (const struct entry *twin = twins.items; twin < twins.items + twins.count; twin++) {
            if (twin->payload != letter->payload || twin->state != ENTRY_DEAD)
                continue;
            char *note = text_format("%s is also dead letter %" PRId64 " of target %s", twin->file,
                                     twin->id, settings_target_name(view));
            texts_add(&notes, note);
            free(note);
        }
        entries_free(&twins);
    }
    return notes;
}

bool letters_replace(const struct desk *desk, int64_t id, const struct source *correction,
                     int64_t *new_id, struct error *err)
{
    struct decision decision;
    struct entry letter = {0};
    bool ok = decision_begin(&decision, desk) && find_letter(&decision, id, false, &letter, err) &&
              replace(&decision, &letter, correction, new_id, err);
    struct texts notes = ok ? letters_of_same_file(&decision, &letter) : (struct texts){0};
    entry_free(&letter);
    ok = decision_end(&decision, ok, err) && payloads_stamp(desk->store, err);
    for (size_t i = 0; ok && i < notes.count; i++)
        log_say(desk->log, LOG_INFO, "%s, which needs a decision of its own", notes.items[i]);
    texts_free(&notes);
    return ok;
}

bool letters_export(const struct settings *job, struct store *store, int64_t id,
                    const struct sink *sink, struct error *err)
{
    struct entry entry;
    store_view(store);
    bool found = selection_find_entry(&(struct selection){job, NULL, store}, id, &entry) ||
                 queue_find_file(store, id, &entry);
    struct payload_reader reader;
    payload_reader_open(&reader, store, entry.payload, entry.size, &entry.sha256);
    bool ok = store_end(store, err) &&
              (found || error_set(err, ERROR_NOT_FOUND, "no payload %" PRId64 " is stored", id)) &&
              source_pour(&reader.source, sink, err);
    payload_reader_close(&reader);
    entry_free(&entry);
    return ok;
}
