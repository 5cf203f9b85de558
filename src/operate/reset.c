#include "eoio/operate/decision.h"

#include "eoio/base/memory.h"
#include "eoio/core/record.h"
#include "eoio/ledger/sequencer.h"
#include "eoio/store/journal.h"
#include "eoio/store/marks.h"
#include "eoio/store/queue.h"
#include "eoio/store/receipts.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool empty_lane(struct ledger *ledger, const char *lane, bool force, struct error *err)
{
    int64_t depth = queue_lane_depth(ledger->store, lane);
    struct entries waiting = queue_front(ledger->store, lane, force ? (size_t)depth : 0);
    for (struct entry *entry = waiting.items; entry < waiting.items + waiting.count; entry++) {
        /* A resend stays behind its lane. */
        depth -= entry->resent != 0;
        if (entry->resent || entry->state != ENTRY_QUEUED || entry->maybe_sent)
            continue;
        entry->out_of_order = false;
        ledger_kill(ledger, entry, DEAD_LATE, "its lane was reset while it waited");
        depth--;
    }
    if (waiting.count)
        mark_raise(ledger->store, MARK_GENERATION);
    entries_free(&waiting);
    return !depth ||
           error_set(
               err, ERROR_FAILED,
               "only an empty lane can begin again, and this one still holds %" PRId64 "%s", depth,
               force ? " that may have arrived or need a decision. See eoio status"
                     : ". See eoio status; --force makes late letters of files that only wait");
}

static int by_position(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;
    int order = position_compare(&a->position, &b->position);
    return order ? order : (a->id > b->id) - (a->id < b->id);
}

static bool is_orphan(const struct entry *letter, const struct lane *lane)
{
    return (letter->reason == DEAD_CONFLICT || letter->reason == DEAD_LATE) &&
           text_equal(letter->lane, lane->name);
}

/* The lane's conflict and late letters from its next place on, in turn and placed in its cycle. */
static struct entries orphans_of(const struct ledger *ledger, const struct lane *lane)
{
    const struct order_rules *rules = ledger->rules;
    struct entries letters = queue_dead(ledger->store);
    for (struct entry *letter = letters.items; letter < letters.items + letters.count; letter++)
        letter->position.cycle =
            lane->next.cycle +
            (rules->wrap && number_compare(letter->position.seq, lane->next.seq) < 0);
    if (letters.count)
        qsort(letters.items, letters.count, sizeof *letters.items, by_position);
    struct position last = lane->next;
    size_t kept = 0;
    for (size_t i = 0; i < letters.count; i++) {
        struct entry letter = letters.items[i];
        /* Under a wrap, what lies more than half a cycle on lies behind. */
        if (is_orphan(&letter, lane) && position_compare(&letter.position, &last) >= 0 &&
            (!rules->wrap ||
             position_cycle(rules, &last, letter.position.seq) == letter.position.cycle)) {
            last = letter.position;
            letters.items[kept++] = letter;
        } else {
            entry_free(&letter);
        }
    }
    letters.count = kept;
    return letters;
}

struct search {
    const struct entry *letter;
    bool found;
};

static bool find_delivery(void *context, int64_t n, const char *line)
{
    (void)n;
    struct search *search = context;
    json_t *record = json_loads(line, 0, NULL);
    search->found = text_equal(json_get_text(record, "sha256"), search->letter->sha256.hex);
    json_decref(record);
    return !search->found;
}

/* Receipts expire, and the log does not. */
static bool was_delivered(const struct ledger *ledger, const struct entry *letter)
{
    struct search search = {.letter = letter};
    journal_each(ledger->store,
                 &(struct journal_filter){.target = settings_target_name(ledger->job),
                                          .event = "delivered",
                                          .file = letter->file},
                 find_delivery, &search);
    return search.found || receipts_recall_pruned(ledger->store, letter, SAME_NAME, NULL);
}

static void adopt(struct decision *decision, struct lane *lane, struct entry *letter)
{
    struct ledger *ledger = &decision->ledger;
    bool twin = lane->has_highest && position_compare(&lane->highest, &letter->position) == 0;
    const char *why = twin                            ? "an earlier letter has its number"
                      : letter->held_back             ? letter->error
                      : was_delivered(ledger, letter) ? "it has been delivered before"
                                                      : NULL;
    if (why) {
        log_say(ledger->log, LOG_WARNING, "%s stays dead letter %" PRId64 ": %s", letter->file,
                letter->id, why);
        return;
    }
    entry_move(letter, ENTRY_QUEUED, ledger->now);
    letter->out_of_order = false;
    text_replace(&letter->error, NULL);
    lane_note(lane, &letter->position);
    queue_move(ledger->store, letter);
    ledger_record(ledger, record_of_entry("adopted", letter), decision->decider);
}

/* A sender that counts anew comes to a number that is used up, and so none of its files is late. */
static bool counts_anew(struct store *store, const char *lane, const struct position *former,
                        const struct entries *orphans)
{
    for (size_t i = 0; i < orphans->count; i++)
        if (orphans->items[i].reason == DEAD_LATE)
            return false;
    struct receipt receipt;
    bool used = receipts_find(store, lane, former, NULL, &receipt);
    receipt_free(&receipt);
    return used;
}

struct shift {
    int64_t from; /* The first cycle to move. */
    int64_t by;
};

static bool shift_receipt(void *context, struct position *position)
{
    const struct shift *shift = context;
    bool moves = position->cycle >= shift->from;
    position->cycle += shift->by;
    return moves;
}

static void warn_of_earlier_period(const struct ledger *ledger, const struct lane *lane)
{
    struct entries letters = queue_dead(ledger->store);
    for (struct entry *letter = letters.items; letter < letters.items + letters.count; letter++) {
        if (is_orphan(letter, lane) && !text_equal(letter->position.period, lane->next.period)) {
            log_say(ledger->log, LOG_WARNING,
                    "the lane stays in period %s. To bring it back for %s, repeat this with "
                    "--period %s",
                    lane->next.period, letter->file, letter->position.period);
            break;
        }
    }
    entries_free(&letters);
}

bool reset_lane(struct decision *decision, struct lane *lane, struct position next,
                const struct reset *request, struct error *err)
{
    struct ledger *ledger = &decision->ledger;
    const struct order_rules *rules = ledger->rules;
    if (!empty_lane(ledger, lane->name, request->force, err))
        return false;
    struct position stood = lane_expected(rules, lane, NULL);
    struct position last = lane->started ? position_previous(rules, &stood) : stood;
    struct position former = next;
    former.cycle = rules->wrap ? position_cycle(rules, &last, next.seq) : stood.cycle;

    sequencer_begin_cycle(ledger, lane, next, "reset", decision->decider);
    struct entries orphans = orphans_of(ledger, lane);
    /* Where the numbering goes on, a file that has gone out must still be known if it comes again.
     */
    struct shift shift = {former.cycle - (rules->wrap != 0), lane->next.cycle - former.cycle};
    if (*next.period || !counts_anew(ledger->store, lane->name, &former, &orphans))
        lanes_move_receipts(ledger->store, lane->name, shift_receipt, &shift);
    for (size_t i = 0; request->adopt && i < orphans.count; i++)
        adopt(decision, lane, &orphans.items[i]);
    lanes_save(ledger->store, lane);
    if (orphans.count && !request->adopt)
        log_say(
            ledger->log, LOG_WARNING,
            "conflict or late letters with such numbers stay in the dead-letter queue (%zu). If "
            "they are the new cycle's first files, repeat this with --adopt",
            orphans.count);
    entries_free(&orphans);
    if (*next.period && !request->period)
        warn_of_earlier_period(ledger, lane);
    return true;
}
