#include "eoio/deliver/duplicates.h"

#include "eoio/base/memory.h"
#include "eoio/base/table.h"
#include "eoio/store/queue.h"

#include <stdlib.h>

enum ruling {
    RULING_SEND,
    RULING_GONE,
    RULING_PASS_OVER, /* It is gone when its turn comes. */
    RULING_LATER,     /* When it is the head, or its twin is settled. */
    RULING_ASK,
};

/* One entry that may repeat another. */
struct candidate {
    const struct key_schemes *schemes;
    struct ledger *ledger;
    struct send *send;
    const struct content_result *content;
    bool head;
    enum dead_reason reason; /* These two go with RULING_ASK. */
    char *question;
};

static const char later_twin[] = "a later file of its lane has its business key";

/* Takes over the question. */
static enum ruling ask(struct candidate *candidate, enum dead_reason reason, char *question)
{
    candidate->reason = reason;
    candidate->question = question;
    return RULING_ASK;
}

/* Where an earlier delivery matters: in the entry's lane, or in any for NULL. */
static const char *lane_searched(const struct candidate *candidate)
{
    return candidate->ledger->job->key_scope == SCOPE_LANE ? candidate->send->entry.lane : NULL;
}

/* The delivery that the file repeats as a whole. `known_key` is one of its keys that went out. */
static bool find_original(const struct candidate *candidate, const char *known_key,
                          struct receipt *original)
{
    const struct settings *job = candidate->ledger->job;
    const struct entry *entry = &candidate->send->entry;
    const struct content_result *content = candidate->content;
    struct store *store = candidate->ledger->store;
    struct key_search search = {
        entry->scheme, entry->business_key,
        .lane = job->key_scope == SCOPE_JOB ? NULL : entry->lane, .whole = true,
        .after = job->flag_duplicates ? 0 : candidate->schemes->last_unsure};
    /* Two orders without their numbers have one key, and neither may be dropped for that. */
    if ((!content->key_is_partial || job->flag_duplicates) &&
        receipts_find_key(store, &search, original))
        return true;
    search = (struct key_search){entry->scheme, known_key, lane_searched(candidate),
                                 .sha256 = &entry->sha256};
    return receipts_find_key(store, &search, original);
}

/* Those of a file's keys that were delivered. */
struct overlap {
    size_t count;
    const char *key;         /* The first, ... */
    struct receipt original; /* ... and its delivery. */
};

static struct overlap find_overlap(const struct candidate *candidate)
{
    const struct send *send = candidate->send;
    struct key_search search = {send->entry.scheme, .lane = lane_searched(candidate)};
    struct overlap overlap = {0};
    for (size_t i = 0; i < candidate->content->keys.count; i++) {
        struct receipt original;
        search.key = candidate->content->keys.items[i];
        if (!receipts_find_key(candidate->ledger->store, &search, &original))
            continue;
        if (overlap.count++)
            receipt_free(&original);
        else
            overlap = (struct overlap){1, search.key, original};
    }
    /* Release 0.1.0 knew such a file by this key, which need not be that of any order in it. */
    search.key = candidate->content->unsplit_key;
    if (!overlap.count && search.key &&
        receipts_find_key(candidate->ledger->store, &search, &overlap.original)) {
        overlap.count = overlap.original.entry <= candidate->schemes->last_unsure;
        overlap.key = search.key;
    }
    return overlap;
}

static char *overlap_question(const struct candidate *candidate, const struct overlap *overlap)
{
    const char *file = overlap->original.file;
    size_t count = candidate->content->keys.count;
    if (count > 1)
        return text_format(
            "%zu of its %zu business keys went out before, such as %s in %s. Replace it with a "
            "file of the new orders, retry it to send all, or discard it. If it is one order, "
            "make the key in [duplicates] match only once",
            overlap->count, count, overlap->key, file);
    if (candidate->content->key_is_partial)
        return text_format(
            "a part of its business key is missing, and the rest (%s) is that of %s. "
            "Retry it if it is new, or discard it",
            overlap->key, file);
    if (overlap->original.entry <= candidate->schemes->last_unsure)
        return text_format("its business key (%s) is that of %s, which went out before the upgrade "
                           "from 0.1.0. If that file held several orders, its key may join parts "
                           "of two. Retry it if it is new, or discard it",
                           overlap->key, file);
    return text_format("its business key (%s) went out before, as one of several in %s. "
                       "Retry it if it is new, or discard it",
                       overlap->key, file);
}

/* The former key may have been given up for being too coarse, or the new one may be too fine. */
static char *former_question(const struct candidate *candidate)
{
    const struct texts *keys = &candidate->send->work->inspection->former_keys;
    const int64_t *former = candidate->schemes->formers;
    for (size_t i = 0; i < keys->count; former += !keys->items[i++]) {
        struct key_search search = {*former, keys->items[i], .lane = lane_searched(candidate)};
        struct receipt original;
        if (!search.key || !receipts_find_key(candidate->ledger->store, &search, &original))
            continue;
        char *question =
            text_format("it is new by the present business key, but repeats %s by a former one "
                        "(%s). Retry it if it is new, or discard it",
                        original.file, search.key);
        receipt_free(&original);
        return question;
    }
    return NULL;
}

/* A retry alone does not answer this: the next file would ask again, and a run that began before
 * `scope = job` was written would send a duplicate. */
static char *scope_question(const struct candidate *candidate)
{
    const struct send *send = candidate->send;
    char *question = NULL;
    for (size_t i = 0; i < candidate->content->keys.count && !question; i++) {
        struct key_search anywhere = {send->entry.scheme, .key = candidate->content->keys.items[i]};
        struct key_search at_home = {anywhere.scheme, anywhere.key, .lane = send->entry.lane};
        struct receipt original;
        if (!receipts_find_key(candidate->ledger->store, &at_home, &original) &&
            receipts_find_key(candidate->ledger->store, &anywhere, &original))
            question = text_format(
                "another lane delivered its business key (%s) on other bytes, as %s. Under "
                "[duplicates], write \"scope = lane\" if each lane numbers its own orders, or "
                "\"scope = job\" if a key means one order in all lanes",
                anywhere.key, original.file);
        receipt_free(&original);
    }
    return question;
}

/* The file repeats no delivery as a whole. Only a person knows what a lesser likeness means, and is
 * asked once. */
static enum ruling rule_on_likeness(struct candidate *candidate, const struct overlap *overlap)
{
    struct entry *entry = &candidate->send->entry;
    struct store *store = candidate->ledger->store;
    enum key_scope scope = candidate->ledger->job->key_scope;
    enum twin twin = entry->maybe_sent ? TWIN_NONE : queue_twin(store, entry, scope != SCOPE_LANE);
    if (twin == TWIN_AHEAD)
        return RULING_LATER;
    if (twin == TWIN_BEHIND)
        return ask(candidate, DEAD_INVALID,
                   text_format("%s (%s), and may have arrived. Retry it once that one is settled, "
                               "or discard it",
                               later_twin, entry->business_key));
    char *question = overlap->count && scope == SCOPE_UNSET ? scope_question(candidate) : NULL;
    if (question)
        return ask(candidate, DEAD_CONFLICT, question);
    /* To retry after that twin was settled says nothing about what else is in the file. */
    if (entry->error && text_starts(entry->error, later_twin))
        entry->vetted = false;
    if (entry->vetted)
        return RULING_SEND;
    question = overlap->count ? overlap_question(candidate, overlap) : former_question(candidate);
    return question ? ask(candidate, DEAD_INVALID, question) : RULING_SEND;
}

/* Takes over the receipt. */
static enum ruling pass_over(struct send *send, struct receipt *original)
{
    if (send->entry.maybe_sent)
        return RULING_LATER;
    send->entry.original = original->entry;
    send->original = *original;
    *original = (struct receipt){0};
    return RULING_PASS_OVER;
}

static enum ruling rule_on_duplicate(struct candidate *candidate, struct receipt *original)
{
    struct entry *entry = &candidate->send->entry;
    bool flag = candidate->ledger->job->flag_duplicates;
    if (flag ? !entry->flagged : candidate->head) {
        entry->flagged = flag;
        ledger_business_duplicate(candidate->ledger, entry, original);
    }
    if (flag)
        return RULING_SEND;
    return candidate->head ? RULING_GONE : pass_over(candidate->send, original);
}

static enum ruling rule(struct candidate *candidate)
{
    struct ledger *ledger = candidate->ledger;
    struct entry *entry = &candidate->send->entry;
    const struct texts *keys = &candidate->content->keys;
    if (!text_equal(entry->business_key, keys->items[0]))
        receipts_note_orders(ledger->store, entry, keys, ledger->now);
    struct overlap overlap = find_overlap(candidate);
    struct receipt original = {0};
    bool repeats = overlap.count && find_original(candidate, overlap.key, &original);
    entry->flagged = entry->flagged && repeats;
    enum ruling ruling =
        repeats ? rule_on_duplicate(candidate, &original) : rule_on_likeness(candidate, &overlap);
    receipt_free(&original);
    receipt_free(&overlap.original);
    if (ruling == RULING_ASK && candidate->head) {
        entry->vetted = entry->vetted || candidate->reason == DEAD_INVALID;
        ledger_kill(ledger, entry, candidate->reason, candidate->question);
    }
    free(candidate->question);
    return ruling;
}

/* All that is judged in one transaction. */
struct key_check {
    const struct key_schemes *schemes;
    struct ledger *ledger;
    struct table known; /* Keys that the store has met. */
    struct table taken; /* By key: the send that has it in a window which is not yet committed. */
    bool staged; /* Any other target hears of a flag, or cannot tell where a lost run ended. */
    bool twin_in_window;
};

/* With `scope = lane`, other lanes may have the same keys. */
static char *taken_key(const struct key_check *check, const struct send *send, const char *key)
{
    bool own = check->ledger->job->key_scope == SCOPE_LANE;
    return text_format("%s/%s", own ? send->entry.lane : "", key);
}

static const struct texts *keys_of(const struct send *send)
{
    return &send->work->inspection->content.keys;
}

static void take_keys(struct key_check *check, struct send *send)
{
    for (size_t i = 0; i < keys_of(send)->count; i++) {
        char *key = taken_key(check, send, keys_of(send)->items[i]);
        table_put(&check->taken, key, send);
        free(key);
    }
}

static const struct send *find_window_twin(const struct key_check *check, const struct send *send)
{
    const struct send *twin = NULL;
    for (size_t i = 0; i < keys_of(send)->count && !twin; i++) {
        char *key = taken_key(check, send, keys_of(send)->items[i]);
        twin = table_get(&check->taken, key);
        free(key);
    }
    return twin;
}

/* A twin that goes before it in its own turn has been delivered by the time that it is next. */
static enum ruling rule_on_window_twin(const struct key_check *check,
                                       const struct candidate *candidate, const struct entry *twin)
{
    struct send *send = candidate->send;
    if (!check->staged || !text_equal(twin->lane, send->entry.lane) ||
        !text_equal(twin->business_key, send->entry.business_key))
        return RULING_LATER;
    send->flag_on_arrival = candidate->ledger->job->flag_duplicates;
    if (send->flag_on_arrival)
        return RULING_SEND;
    if (candidate->content->key_is_partial || twin->id <= candidate->schemes->last_unsure)
        return RULING_LATER;
    struct receipt original = {twin->id, text_copy(twin->file), .fate = FATE_DELIVERED};
    enum ruling ruling = pass_over(send, &original);
    receipt_free(&original);
    return ruling;
}

/* Most files are one order that the store has never met, and need no query of their own. */
static bool is_plainly_new(const struct key_check *check, const struct candidate *candidate)
{
    const struct entry *entry = &candidate->send->entry;
    const struct texts *keys = &candidate->content->keys;
    return keys->count == 1 && text_equal(keys->items[0], entry->business_key) &&
           !table_get(&check->known, entry->business_key) && !candidate->content->unsplit_key &&
           !check->schemes->former_texts.count && !entry->flagged && !entry->error;
}

static void judge(struct key_check *check, struct turn *turn)
{
    for (size_t i = turn->next; i < turn->count && !send_has_failed(&turn->sends[i]); i++) {
        struct send *send = &turn->sends[i];
        struct candidate candidate = {check->schemes, check->ledger, send,
                                      &send->work->inspection->content, .head = i == turn->next};
        send->entry.scheme = check->schemes->present;
        /* A resend repeats its key on purpose. */
        if (send->entry.resent)
            continue;
        const struct send *twin = find_window_twin(check, send);
        enum ruling ruling = twin ? rule_on_window_twin(check, &candidate, &twin->entry)
                             : is_plainly_new(check, &candidate) ? RULING_SEND
                                                                 : rule(&candidate);
        send_label(send);
        if (ruling == RULING_SEND) {
            take_keys(check, send);
        } else if (ruling == RULING_GONE) {
            turn->recorded = turn->next = i + 1;
        } else if (ruling != RULING_PASS_OVER) {
            turn_cut(turn, i);
            if (ruling == RULING_LATER && candidate.head)
                turn->rest = WAKE_ON_TWIN;
            check->twin_in_window |= twin && candidate.head;
        }
    }
    turn_cut(turn, turn->count);
}

static void find_known_keys(struct key_check *check, const struct turns *turns)
{
    struct texts keys = {0};
    for (size_t t = 0; t < turns->count; t++)
        for (size_t i = turns->items[t]->next; i < turns->items[t]->count; i++)
            texts_add(&keys, turns->items[t]->sends[i].entry.business_key);
    struct texts known = receipts_known_keys(check->ledger->store, check->schemes->present, &keys);
    for (size_t i = 0; i < known.count; i++)
        table_put(&check->known, known.items[i], check);
    texts_free(&known);
    texts_free(&keys);
}

bool duplicates_judge(const struct key_schemes *schemes, struct ledger *ledger,
                      const struct turns *new_ones, const struct turns *all, bool staged)
{
    struct key_check check = {schemes, .ledger = ledger, .staged = staged};
    if (!schemes->present || !new_ones->count)
        return false;
    for (size_t t = 0; t < all->count; t++) {
        struct turn *turn = all->items[t];
        for (size_t i = turn->next; turn->stage == STAGE_PREPARING && i < turn->count; i++)
            if (!turn->sends[i].entry.original && !turn->sends[i].entry.resent)
                take_keys(&check, &turn->sends[i]);
    }
    find_known_keys(&check, new_ones);
    for (size_t t = 0; t < new_ones->count; t++)
        judge(&check, new_ones->items[t]);
    table_free(&check.known, NULL);
    table_free(&check.taken, NULL);
    return check.twin_in_window;
}
