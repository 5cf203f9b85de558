#include "eoio/ledger/intake.h"

#include "eoio/base/memory.h"
#include "eoio/ledger/expectations.h"
#include "eoio/ledger/unsorted_letters.h"
#include "eoio/store/journal.h"
#include "eoio/store/marks.h"
#include "eoio/store/payloads.h"
#include "eoio/store/queue.h"

#include <stdlib.h>
#include <string.h>

static const char vanished_lack[] = "it vanished from staging while it was being picked up, and "
                                    "none of it is stored. Have it sent again";

/* What the store knows of a new file's number. */
struct history {
    bool passed;
    enum overtaking overtaking;
    struct receipt earlier; /* Of a file that is gone, with the same bytes if there is one. */
    struct entries twins;
    const struct entry *same;    /* A twin with the same bytes. */
    struct entry *replaceable;   /* One whose place other bytes may take. */
    const struct entry *waiting; /* One that its lane has not passed. */
};

/* The same bytes again are then the cure, not a duplicate. */
static bool has_lost_its_payload(struct store *store, const struct entry *twin)
{
    if (twin->reason != DEAD_INVALID)
        return false;
    struct payload_reader reader;
    struct error error = {0};
    payload_reader_open(&reader, store, twin->payload, twin->size, &twin->sha256);
    bool sound = source_pour(&reader.source, NULL, &error);
    payload_reader_close(&reader);
    error_clear(&error);
    return !sound;
}

static bool has_same_bytes(const struct receipt *receipt, const struct entry *entry)
{
    return receipt->file && digest_equal(&receipt->sha256, &entry->sha256);
}

/* Receipts last for `retention`, and the audit log for good. */
static void find_earlier(struct store *store, const struct entry *entry, struct history *history)
{
    struct receipt *earlier = &history->earlier;
    if (receipts_find(store, entry->lane, &entry->position, &entry->sha256, earlier) ||
        !history->passed)
        return;
    if (!receipts_recall(store, entry, earlier))
        receipts_find(store, entry->lane, &entry->position, NULL, earlier);
}

static void look_back(struct store *store, const struct entry *entry, struct history *history)
{
    find_earlier(store, entry, history);
    history->overtaking = queue_overtaking(store, entry->lane, &entry->position);
    history->twins = queue_at(store, entry->lane, &entry->position);
    for (size_t i = history->twins.count; i-- > 0;) {
        struct entry *twin = &history->twins.items[i];
        if (digest_equal(&twin->sha256, &entry->sha256) && !has_lost_its_payload(store, twin))
            history->same = twin;
        if (entry_is_correctable(twin) || (twin->state == ENTRY_DROPPED && !twin->maybe_sent))
            history->replaceable = twin;
        if (!twin->parked)
            history->waiting = twin;
    }
}

static bool drop_resend(struct ledger *ledger, const struct entry *entry,
                        const struct history *history)
{
    const struct entry *same = history->same;
    if (same) {
        struct receipt original = {.entry = same->id, .file = same->file, .time = same->received};
        ledger_resend(ledger, entry, &original, entry_state_name(same->state));
        return true;
    }
    const struct receipt *original = &history->earlier;
    /* Bytes that never went out are welcome again where their number is open to them. */
    bool open = history->replaceable || (!history->passed && !history->twins.count);
    bool repeat = has_same_bytes(original, entry) && (original->fate <= FATE_DUPLICATE || !open);
    if (repeat)
        ledger_resend(ledger, entry, original, NULL);
    return repeat;
}

static void correct(struct ledger *ledger, struct entry *entry, struct entry *old)
{
    entry->out_of_order = old->parked || old->out_of_order;
    ledger_receive(ledger, entry);
    if (old->state == ENTRY_DROPPED)
        ledger_drop(ledger, old, FATE_DISCARDED);
    else
        ledger_replace(ledger, old, entry->id,
                       &(struct decider){NULL, "a corrected file was staged"});
}

static void conflict(struct ledger *ledger, struct entry *entry, const struct history *history,
                     const char *earlier)
{
    char *error = text_format("this number came before with other bytes, as %s", earlier);
    ledger_kill(ledger, entry, DEAD_CONFLICT, error);
    free(error);
    if (history->passed || !history->waiting) {
        entry->parked = true;
        queue_save(ledger->store, entry);
    } else if (history->waiting->state == ENTRY_PREPARED) {
        mark_raise(ledger->store, MARK_GENERATION);
    }
}

/* Of pruned deliveries, only the same bytes are recognised. */
static void late(struct ledger *ledger, struct entry *entry)
{
    ledger_kill(ledger, entry, DEAD_LATE,
                journal_pruned(ledger->store).records
                    ? "its lane has passed this number. If another file went under it, the pruned "
                      "part of the audit log tells"
                    : "its lane has passed this number");
}

static void enter(struct ledger *ledger, struct entry *entry, const struct history *history)
{
    ledger_receive(ledger, entry);
    if (history->twins.count)
        conflict(ledger, entry, history, history->twins.items[0].file);
    else if (history->passed && history->earlier.file)
        conflict(ledger, entry, history, history->earlier.file);
    else if (history->passed || history->overtaking == OVERTAKEN)
        late(ledger, entry);
}

/* A former owner that may have sent a later file has had this one too, or has given it up. */
static void hold_back(struct ledger *ledger, struct entry *entry, const struct history *history,
                      struct misgivings misgivings)
{
    const char *doubt = NULL;
    if (misgivings.doubtful)
        doubt = "it was in staging at the takeover, and the former owner may have delivered it";
    else if (history->overtaking == OVERTAKEN_BY_FORMER && !history->passed)
        doubt = "the former owner may have delivered a later file, and so this one too";
    if (!doubt && history->replaceable && history->replaceable->maybe_sent)
        doubt = "the former owner may have had the whole file, and delivered it";
    const char *lack = misgivings.vanished ? vanished_lack : misgivings.lack;
    /* A database knows it by its key, unless the former owner had counted other cycles. */
    if (doubt && !lack && entry->state != ENTRY_DEAD && !ledger->rules->wrap &&
        settings_keys_settle_takeover(ledger->job)) {
        doubt = NULL;
        entry->maybe_sent = true;
        queue_save(ledger->store, entry);
    }
    if (!doubt && entry->state != ENTRY_DEAD && receipts_recall_other_lane(ledger->store, entry))
        doubt = "a file with this name and these bytes was delivered in another lane, before "
                "pattern or lane_from was changed";
    if (!doubt && !lack)
        return;
    char *why =
        doubt && lack ? text_format("%s; and %s", doubt, lack) : text_copy(doubt ? doubt : lack);
    if (entry->state == ENTRY_DEAD) {
        char *error = text_format("%s; and %s", entry->error, why);
        text_replace(&entry->error, error);
        entry->held_back = true;
        queue_save(ledger->store, entry);
        free(error);
    } else {
        entry->maybe_sent = doubt;
        ledger_kill(ledger, entry, lack ? DEAD_INCOMPLETE : DEAD_IN_DOUBT, why);
    }
    free(why);
}

/* A resend from over half a cycle ago falls ahead of its lane. Its bytes show what it is, unless it
 * is the very next to come: a feed may well repeat them from cycle to cycle. */
static void place(struct ledger *ledger, const struct lane *lane, struct entry *entry)
{
    const struct order_rules *rules = ledger->rules;
    lane_place(rules, lane, &entry->position);
    struct position after = position_next(rules, &lane->highest);
    if (!rules->wrap || !lane->started || position_compare(&entry->position, &lane->next) <= 0 ||
        (lane->has_highest && position_compare(&entry->position, &after) <= 0))
        return;
    struct receipt receipt;
    entry->position.cycle--;
    if (!receipts_find(ledger->store, entry->lane, &entry->position, &entry->sha256, &receipt))
        receipts_recall(ledger->store, entry, &receipt);
    entry->position.cycle += !has_same_bytes(&receipt, entry);
    receipt_free(&receipt);
}

static bool is_at(const struct unsorted *letter, const struct entry *entry)
{
    return text_equal(entry->lane, letter->lane) &&
           position_compare(&entry->position, &letter->position) == 0;
}

/* A former owner may have had the good file for a letter that could not be sorted. */
static void inherit_doubts(struct ledger *ledger, const struct entry *entries, size_t count,
                           bool *doubts)
{
    struct unsorteds letters = unsorted_letters_at(ledger->store, entries, count);
    for (size_t i = 0; i < letters.count; i++)
        for (size_t k = 0; letters.items[i].doubtful && k < count; k++)
            doubts[k] |= is_at(&letters.items[i], &entries[k]);
    unsorteds_free(&letters);
}

/* Reads what the store knows of the batch in one go. */
static void expect(struct ledger *ledger, const struct newcomer *files, size_t count, bool *doubts)
{
    struct entry *entries = memory_new(count, sizeof *entries);
    const char **names = memory_new(count, sizeof *names);
    for (size_t i = 0; i < count; i++) {
        entries[i] = files[i].entry;
        names[i] = entries[i].lane;
    }
    lanes_expect(ledger->store, names, count);
    for (size_t i = 0; i < count; i++) {
        struct lane lane;
        lanes_load(ledger->store, names[i], &lane);
        lane_place(ledger->rules, &lane, &entries[i].position);
        free(lane.name);
    }
    if (!ledger->job->main)
        inherit_doubts(ledger, entries, count, doubts);
    queue_expect(ledger->store, entries, count);
    free(names);
    free(entries);
}

/* Returns whether the payload is needed. A target that joined later has no memory of a `repeat` of
 * what the main target had before. */
static bool take(struct ledger *ledger, struct entry *entry, struct misgivings misgivings,
                 bool repeat)
{
    struct lane lane;
    lanes_load(ledger->store, entry->lane, &lane);
    place(ledger, &lane, entry);
    lane_note(&lane, &entry->position);
    lanes_save(ledger->store, &lane);
    entry->state = ENTRY_QUEUED;
    entry->vanished = misgivings.vanished;
    entry->received = entry->changed = ledger->now;

    struct history history = {.passed = lane.started &&
                                        position_compare(&entry->position, &lane.next) < 0};
    if (!queue_take_free_place(ledger->store, entry) || history.passed)
        look_back(ledger->store, entry, &history);
    bool forgotten = repeat && history.passed && !history.earlier.file && !history.twins.count;
    bool needed = !forgotten && !drop_resend(ledger, entry, &history);
    if (needed && history.replaceable)
        correct(ledger, entry, history.replaceable);
    else if (needed)
        enter(ledger, entry, &history);
    if (needed)
        hold_back(ledger, entry, &history, misgivings);
    receipt_free(&history.earlier);
    entries_free(&history.twins);
    free(lane.name);
    return needed;
}

/* How a file has fared with the targets so far. */
struct fare {
    int64_t users;
    bool repeat;
    struct position position; /* At the main target. */
};

/* The first delivery of a file has its id, and brings it into the store. */
static void take_for_target(struct ledger *ledger, const struct newcomer *file, struct fare *fare)
{
    struct entry entry = file->entry;
    entry.id += fare->users;
    if (fare->users)
        entry.payload = file->entry.id;
    entry.file = text_copy(entry.file);
    entry.lane = text_copy(entry.lane);
    bool needed = take(ledger, &entry, file->misgivings, fare->repeat);
    if (needed && file->entry.payload && !fare->users)
        queue_add_place(ledger->store, &entry);
    if (!ledger->job->main)
        *fare = (struct fare){.repeat = !needed, .position = entry.position};
    fare->users += needed;
    entry_free(&entry);
}

/* A file corrects those that came before it with its number, and could not be sorted. */
static void correct_unsorted(struct ledger *ledger, const struct newcomer *files,
                             const struct fare *fares, size_t count)
{
    if (!mark_number(ledger->store, MARK_UNSORTED))
        return;
    struct entry *entries = memory_new(count, sizeof *entries);
    size_t entered = 0;
    for (size_t i = 0; i < count; i++) {
        entries[entered] = files[i].entry;
        entries[entered].position = fares[i].position;
        entered += fares[i].users > 0;
    }
    struct unsorteds letters = unsorted_letters_at(ledger->store, entries, entered);
    for (size_t i = 0; i < letters.count; i++) {
        const struct unsorted *letter = &letters.items[i];
        for (const struct entry *entry = entries; entry < entries + entered; entry++)
            if (is_at(letter, entry) &&
                (entry->origin ? entry->origin->entry : entry->id) > letter->id)
                unsorted_letter_correct(ledger, letter->id, entry->id);
    }
    unsorteds_free(&letters);
    free(entries);
}

void intake_enter(struct ledger *ledger, const struct newcomer *files, size_t count)
{
    if (!count)
        return;
    const struct settings *job = ledger->job;
    struct fare *fares = memory_new(count, sizeof *fares);
    bool *doubts = memory_new(count, sizeof *doubts);
    for (const struct settings *view = job; view; view = view->next) {
        ledger_select(ledger, view);
        expect(ledger, files, count, doubts);
        for (size_t i = 0; i < count; i++) {
            struct newcomer file = files[i];
            file.misgivings.doubtful |= doubts[i];
            take_for_target(ledger, &file, &fares[i]);
        }
    }
    free(doubts);
    ledger_select(ledger, job);
    correct_unsorted(ledger, files, fares, count);
    for (size_t i = 0; i < count; i++) {
        if (fares[i].users)
            expectations_note_file(ledger, files[i].entry.lane, files[i].came);
        else if (!files[i].entry.payload)
            payloads_discard(ledger->store, files[i].entry.id, files[i].entry.size);
    }
    free(fares);
}

bool intake_needs_sorting(const struct settings *job)
{
    return job->packing.unpack.count || !pattern_gives_place(job->pattern);
}

static void store_unsorted(struct ledger *ledger, const struct newcomer *newcomer)
{
    const struct entry *entry = &newcomer->entry;
    const struct misgivings *misgivings = &newcomer->misgivings;
    struct unsorted file = {
        .id = entry->id,
        .ids = (int64_t)settings_target_count(ledger->job),
        .file = entry->file,
        .size = entry->size,
        .sha256 = entry->sha256,
        .since = ledger->now,
        .came = newcomer->came ? newcomer->came : ledger->now,
        .has_lane = !ledger->job->content.lane_from,
        .has_number = !ledger->job->content.seq_from,
        .lane = entry->lane,
        .position = entry->position,
        .lack = (char *)(misgivings->vanished ? vanished_lack : misgivings->lack),
        .doubtful = misgivings->doubtful,
        .vanished = misgivings->vanished,
    };
    file.position.cycle = 0;
    unsorted_store(ledger, &file);
}

void intake_take(struct ledger *ledger, const struct newcomer *files, size_t count)
{
    if (!intake_needs_sorting(ledger->job)) {
        intake_enter(ledger, files, count);
        return;
    }
    for (size_t i = 0; i < count; i++)
        store_unsorted(ledger, &files[i]);
}
