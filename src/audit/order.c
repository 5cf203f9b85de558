#include "eoio/audit/order.h"

#include "eoio/audit/track.h"
#include "eoio/audit/trail.h"
#include "eoio/base/memory.h"
#include "eoio/base/table.h"
#include "eoio/core/record.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct lane_check {
    char *name;
    struct track track;
    int64_t request; /* Of its last resend, ... */
    int64_t resent;  /* ... and that one's id. */
};

/* An entry that the log has not seen leave. */
struct held {
    struct lane_check *lane; /* NULL while it is only announced, as a replacement. */
    struct position position;
    uint64_t print;  /* Of its name, size and hash. */
    bool decided;    /* A person, or its sender's correction, has sent it on. */
    bool dropped;    /* It may use up its number, but not be delivered. */
    bool waits;      /* It is counted as waiting. */
    bool early;      /* `first` has changed since it came. */
    int64_t request; /* Of a resend; otherwise 0. */
    bool unclear;    /* An attempt may have arrived, ... */
    bool risked;     /* ... and a person had it sent again, ... */
    bool confirmed;  /* ... or says that it has. */
    int64_t id;
};

enum membership {
    MEMBER,
    JOINING, /* Until it first does something of its own. */
    GONE,
};

struct order_check {
    struct verdict *verdict;
    struct sieve *archived;
    bool is_main;
    enum membership membership;
    bool has_rules;
    struct order_rules rules;
    struct table lanes;
    int64_t lane_count;
    struct table entries; /* By id. */
};

/* What a record is about. */
struct subject {
    const json_t *record;
    struct lane_check *lane;
    struct track *track;
    struct position position;
    struct number_text id;
    struct held *held;
};

struct order_check *order_check_new(struct verdict *verdict, struct sieve *archived,
                                    const struct order_check *main)
{
    struct order_check *check = memory_new(1, sizeof *check);
    *check = (struct order_check){verdict, archived, .is_main = !main};
    if (main) {
        check->has_rules = main->has_rules;
        check->rules = main->rules;
    }
    return check;
}

static void free_lane(void *lane)
{
    free(((struct lane_check *)lane)->name);
    free(lane);
}

void order_check_free(struct order_check *check)
{
    table_free(&check->lanes, free_lane);
    table_free(&check->entries, free);
    free(check);
}

static const char *text_in(const json_t *record, const char *key)
{
    const char *text = json_get_text(record, key);
    return text ? text : "";
}

static uint64_t facts_of(const json_t *record)
{
    char *facts = text_format("%s %" PRId64 " %s", text_in(record, "sha256"),
                              json_get_number(record, "size"), text_in(record, "file"));
    uint64_t print = trail_text_key(facts);
    free(facts);
    return print;
}

/* Of a delivery, whose entry the record has in `field`. */
static uint64_t delivery_print(const json_t *record, const char *field)
{
    struct position position = {0};
    record_get_position(record, &position);
    char *facts =
        text_format("%s %s %s/%s", trail_id_key(record, field).digits, position_key(&position).text,
                    record_target(record), text_in(record, "lane"));
    uint64_t print = trail_text_key(facts) ^ facts_of(record);
    free(facts);
    return print;
}

static uint64_t timed_print(const json_t *delivered)
{
    return delivery_print(delivered, "entry") ^ trail_text_key(text_in(delivered, "time"));
}

static bool by_person(const json_t *record)
{
    return *text_in(record, "user") != '\0';
}

static bool refuse(struct error *err, const char *why)
{
    return error_set(err, ERROR_INVALID, "%s", why);
}

static struct held *hold(struct order_check *check, const char *id)
{
    struct held *held = table_get(&check->entries, id);
    if (!held) {
        held = memory_new(1, sizeof *held);
        held->id = strtoll(id, NULL, 10);
        table_put(&check->entries, id, held);
    }
    return held;
}

static void begin_wait(struct order_check *check, struct held *held, const struct subject *it)
{
    held->lane = it->lane;
    held->position = it->position;
    held->print = facts_of(it->record);
    held->waits = true;
    check->verdict->waiting++;
}

static void end_wait(struct order_check *check, struct held *held)
{
    check->verdict->waiting -= held->waits;
    held->waits = false;
}

static void let_go(struct order_check *check, const struct subject *it)
{
    end_wait(check, it->held);
    table_remove(&check->entries, it->id.digits);
    free(it->held);
}

static bool check_same(const struct subject *it, struct error *err)
{
    if (it->held->lane != it->lane || position_compare(&it->held->position, &it->position) != 0)
        return refuse(err, "it was received under another lane or number");
    return it->held->print == facts_of(it->record) ||
           refuse(err, "it was received with another name or other bytes");
}

static bool on_received(struct order_check *check, const struct subject *it, struct error *err)
{
    if (it->held)
        return refuse(err, "its entry id is in use");
    struct held *held = hold(check, it->id.digits);
    begin_wait(check, held, it);
    check->verdict->received++;
    return true;
}

static bool check_exception(const struct order_check *check, const struct subject *it,
                            struct error *err)
{
    if (!track_is_behind(it->track, &check->rules, &it->position) && !it->held->early)
        return refuse(err, "it is marked as out of order, but its lane had not passed it");
    return it->held->decided || refuse(err, "it went out of order without anybody's decision");
}

/* A file may have been on its way when `first` was raised past it. And in earlier releases, a
 * person's word on one below `first` began its lane. */
static bool take_turn(const struct order_check *check, const struct subject *it, struct error *err)
{
    struct order_rules rules = check->rules;
    rules.first_lowest |=
        (it->held->early || it->held->decided) && number_compare(it->position.seq, rules.first) < 0;
    return track_move(it->track, &rules, &it->position, &it->position, err);
}

static void count_doubts(struct verdict *verdict, const struct held *held)
{
    verdict->confirmed += held->confirmed;
    verdict->unclear += held->unclear && !held->confirmed && !held->risked;
}

static bool on_delivered(struct order_check *check, const struct subject *it, struct error *err)
{
    bool exception = json_get_flag(it->record, "out_of_order");
    if (json_get_flag(it->record, "archived")) {
        sieve_add(check->archived, delivery_print(it->record, "entry"));
        sieve_add(check->archived, timed_print(it->record));
    }
    bool ok = exception ? check_exception(check, it, err) : take_turn(check, it, err);
    ok = ok && check_same(it, err) && (!it->held->dropped || refuse(err, "it had been discarded"));
    ok = ok && (!it->held->request || refuse(err, "a resend passes for a first delivery"));
    check->verdict->delivered++;
    check->verdict->out_of_order += exception;
    check->verdict->ignored_gaps |= check->rules.gaps == GAPS_IGNORE;
    check->verdict->inferred += json_get_flag(it->record, "inferred");
    count_doubts(check->verdict, it->held);
    let_go(check, it);
    return ok;
}

static bool is_pruned(const struct order_check *check, const char *time)
{
    char *latest = text_time(check->verdict->pruned_latest);
    bool pruned = check->verdict->pruned_latest && strcmp(time, latest) <= 0;
    free(latest);
    return pruned;
}

static bool on_resend_planned(struct order_check *check, const struct subject *it,
                              struct error *err)
{
    if (it->held)
        return refuse(err, "its entry id is in use");
    struct held *held = hold(check, it->id.digits);
    begin_wait(check, held, it);
    held->request = MAX(json_get_number(it->record, "request"), 1);
    if (!by_person(it->record))
        return refuse(err, "the decision names no user");
    return (track_is_behind(it->track, &check->rules, &it->position) &&
            (sieve_has(check->archived, delivery_print(it->record, "original_entry")) ||
             is_pruned(check, text_in(it->record, "original_time")))) ||
           refuse(err, "no such file was delivered to this target and archived");
}

static bool on_resent(struct order_check *check, const struct subject *it, struct error *err)
{
    if (!it->held || !it->held->request)
        return refuse(err, "nobody asked for this resend, or it has gone out already");
    struct lane_check *lane = it->lane;
    int64_t id = json_get_number(it->record, "entry");
    bool overtaken = lane->request == it->held->request && id < lane->resent;
    bool ok = check_same(it, err) && (!it->held->dropped || refuse(err, "it had been discarded")) &&
              (!overtaken || it->held->decided ||
               refuse(err, "a later file of the same resend went before it"));
    if (!overtaken) {
        lane->request = it->held->request;
        lane->resent = id;
    }
    check->verdict->resent++;
    check->verdict->resent_out_of_order += overtaken;
    count_doubts(check->verdict, it->held);
    let_go(check, it);
    return ok;
}

static bool on_passed(struct order_check *check, const struct subject *it, struct error *err)
{
    const char *reason = text_in(it->record, "reason");
    bool ok = take_turn(check, it, err) && check_same(it, err);
    if (text_equal(reason, "dead")) {
        it->held->decided = false;
        return ok && (check->rules.pass_dead ||
                      refuse(err, "the lane passed a dead letter under on_dead = block"));
    }
    ok = ok && (it->held->dropped || text_equal(reason, "duplicate") ||
                refuse(err, "it used up its number unsent, and nobody had discarded it"));
    let_go(check, it);
    return ok;
}

static bool on_duplicate(struct order_check *check, const struct subject *it, struct error *err)
{
    (void)err;
    check->verdict->duplicates++;
    /* Behind its lane, no `passed` follows. One that is flagged is still to be sent. */
    if (it->held && text_equal(text_in(it->record, "kind"), "business") &&
        !json_get_flag(it->record, "duplicate"))
        end_wait(check, it->held);
    return true;
}

static bool on_replaced(struct order_check *check, const struct subject *it, struct error *err)
{
    (void)err;
    bool decided =
        by_person(it->record) || track_is_behind(it->track, &check->rules, &it->position);
    bool risked = it->held->unclear;
    let_go(check, it);
    struct held *heir = hold(check, trail_id_key(it->record, "by").digits);
    heir->decided |= decided;
    heir->risked |= risked;
    return true;
}

static bool on_decision(struct order_check *check, const struct subject *it, struct error *err)
{
    const char *event = text_in(it->record, "event");
    it->held->decided = by_person(it->record);
    /* It may arrive twice from here on, even if it is never logged as delivered. */
    bool risks = it->held->unclear && !it->held->risked && text_equal(event, "requeued");
    it->held->risked |= risks;
    check->verdict->risked += risks;
    it->held->confirmed = text_equal(event, "confirmed");
    if (text_equal(event, "discarded")) {
        check->verdict->discarded++;
        count_doubts(check->verdict, it->held);
        it->held->dropped = true;
        end_wait(check, it->held);
    }
    if (text_equal(event, "adopted"))
        it->held->position = it->position;
    /* A target that joins takes over what a person has discarded for the main one. */
    bool ok = it->held->decided || (check->membership == JOINING && it->held->dropped) ||
              refuse(err, "the decision names no user");
    if (it->held->dropped && it->held->request)
        let_go(check, it);
    return ok;
}

static bool on_skipped(struct order_check *check, const struct subject *it, struct error *err)
{
    struct position through;
    check->verdict->skips++;
    if (!record_get_through(it->record, &through))
        return refuse(err, "it does not say where the range ends");
    if (!track_move(it->track, &check->rules, &it->position, &through, err))
        return false;
    return by_person(it->record) || check->rules.gaps == GAPS_SKIP ||
           refuse(err, "neither a person nor gaps = skip allowed it");
}

static bool on_reset(struct order_check *check, const struct subject *it, struct error *err)
{
    check->verdict->resets++;
    return track_reset(it->track, &it->position, err) &&
           (by_person(it->record) || refuse(err, "the decision names no user"));
}

static bool on_restated(struct order_check *check, const struct subject *it, struct error *err)
{
    (void)check;
    if (it->held) {
        bool kept = number_compare(it->held->position.seq, it->position.seq) == 0;
        it->held->position = it->position;
        return kept || refuse(err, "it was received under another number");
    }
    bool same = it->track->started && number_compare(it->track->next.seq, it->position.seq) == 0;
    return track_reset(it->track, &it->position, err) &&
           (same || refuse(err, "the lane was at another number"));
}

static bool on_lane_given(struct order_check *check, const struct subject *it, struct error *err)
{
    bool back = track_has_passed(it->track, &it->position);
    *it->track = (struct track){true, it->position, it->position.cycle};
    if (check->membership != JOINING)
        return refuse(err, "the target is not joining, so its lane cannot be given a place");
    return !back || refuse(err, "the target had passed that number before");
}

static const struct step {
    const char *event;
    bool needs_entry;
    bool of_joining; /* It may be a part of that. */
    bool (*take)(struct order_check *check, const struct subject *it, struct error *err);
} steps[] = {
    {"received", false, true, on_received},
    {"delivered", true, false, on_delivered},
    {"duplicate", false, false, on_duplicate},
    {"passed", true, false, on_passed},
    {"replaced", true, false, on_replaced},
    {"requeued", true, false, on_decision},
    {"confirmed", true, false, on_decision},
    {"discarded", true, true, on_decision},
    {"adopted", true, false, on_decision},
    {"skipped", false, false, on_skipped},
    {"reset", false, false, on_reset},
    {"restated", false, false, on_restated},
    {"resend-planned", false, false, on_resend_planned},
    {"resent", false, false, on_resent},
    {"target_added", false, true, on_lane_given},
};

static struct lane_check *lane_of(struct order_check *check, const char *name)
{
    struct lane_check *lane = table_get(&check->lanes, name);
    if (!lane) {
        lane = memory_new(1, sizeof *lane);
        lane->name = text_copy(name);
        table_put(&check->lanes, name, lane);
        check->lane_count++;
        check->verdict->lanes = MAX(check->verdict->lanes, check->lane_count);
    }
    return lane;
}

static bool take_step(struct order_check *check, const struct step *step, const json_t *record,
                      struct error *err)
{
    struct subject it = {.record = record, .id = trail_id_key(record, "entry")};
    if (!check->has_rules)
        return refuse(err, "no config record before it gives the rules");
    if (check->membership == GONE)
        return refuse(err, "the target had left the job");
    if (!record_get_position(record, &it.position))
        return refuse(err, "it has no valid position");
    if (!step->of_joining)
        check->membership = MEMBER;
    it.lane = lane_of(check, text_in(record, "lane"));
    it.track = &it.lane->track;
    it.held = table_get(&check->entries, it.id.digits);
    if (it.held && !it.held->lane)
        it.held = NULL;
    if (step->needs_entry && !it.held)
        return refuse(err, "it was never received, or was delivered or settled already");
    return step->take(check, &it, err);
}

static bool join(struct order_check *check, struct error *err)
{
    bool member = check->is_main || (check->membership != GONE && check->lane_count);
    check->membership = JOINING;
    return !member || refuse(err, "the target had joined already");
}

static void stop_counting(void *check, void *held)
{
    end_wait(check, held);
}

static bool leave(struct order_check *check, struct error *err)
{
    if (check->is_main)
        return refuse(err, "the main target cannot leave");
    int64_t waiting = check->verdict->waiting;
    table_each(&check->entries, stop_counting, check);
    table_free(&check->entries, free);
    check->membership = GONE;
    return waiting == check->verdict->waiting ||
           refuse(err, "files still waited for the target, and nobody had discarded them");
}

static void note_early(void *context, void *held)
{
    (void)context;
    ((struct held *)held)->early = true;
}

static bool take_config(struct order_check *check, const json_t *record, struct error *err)
{
    struct order_rules former = check->rules;
    text_replace(&check->verdict->job, json_get_text(record, "job"));
    check->has_rules = record_get_rules(record, &check->rules);
    if (former.first_lowest != check->rules.first_lowest ||
        number_compare(former.first, check->rules.first) != 0)
        table_each(&check->entries, note_early, NULL);
    return check->has_rules || refuse(err, "its ordering rules cannot be read");
}

static void note_trouble(struct order_check *check, const json_t *record)
{
    struct held *held = table_get(&check->entries, trail_id_key(record, "entry").digits);
    if (held)
        held->unclear |= text_equal(text_in(record, "event"), "unconfirmed") ||
                         text_equal(text_in(record, "reason"), dead_reason_name(DEAD_IN_DOUBT));
}

static void count_lane(void *counts, void *lane)
{
    ((struct order_counts *)counts)->lanes += ((struct lane_check *)lane)->track.started;
}

static void count_entry(void *counts, void *held)
{
    ((struct order_counts *)counts)->waiting += ((struct held *)held)->waits;
}

bool order_check_has_left(const struct order_check *check)
{
    return check && check->membership == GONE;
}

struct order_counts order_check_counts(const struct order_check *check)
{
    struct order_counts counts = {0};
    if (check) {
        table_each(&check->lanes, count_lane, &counts);
        table_each(&check->entries, count_entry, &counts);
    }
    return counts;
}

bool order_check_has_lane(const struct order_check *check, const char *lane,
                          const struct position *next, struct order_counts *found)
{
    struct lane_check *known = check ? table_get(&check->lanes, lane) : NULL;
    if (!known || !known->track.started || position_compare(&known->track.next, next) != 0)
        return false;
    count_lane(found, known);
    return true;
}

bool order_check_has_entry(const struct order_check *check, const json_t *received,
                           struct order_counts *found)
{
    struct subject it = {.record = received, .id = trail_id_key(received, "entry")};
    it.held = check ? table_get(&check->entries, it.id.digits) : NULL;
    if (!it.held || !record_get_position(received, &it.position))
        return false;
    struct error differs = {0};
    it.lane = table_get(&check->lanes, text_in(received, "lane"));
    bool same = check_same(&it, &differs);
    error_clear(&differs);
    if (same)
        count_entry(found, it.held);
    return same;
}

bool order_check_has_archived(const struct order_check *check, const json_t *delivered)
{
    return check && (sieve_has(check->archived, timed_print(delivered)) ||
                     is_pruned(check, text_in(delivered, "time")));
}

struct saving {
    const char *target;
    json_t *checkpoint;
};

/* The flags of an entry, as a checkpoint names them. */
static const struct {
    const char *key;
    size_t offset;
} flags[] = {
    {"decided", offsetof(struct held, decided)}, {"dropped", offsetof(struct held, dropped)},
    {"waits", offsetof(struct held, waits)},     {"unclear", offsetof(struct held, unclear)},
    {"risked", offsetof(struct held, risked)},   {"confirmed", offsetof(struct held, confirmed)},
    {"early", offsetof(struct held, early)},
};

static bool *flag_of(struct held *held, size_t i)
{
    return (bool *)((char *)held + flags[i].offset);
}

static void save_lane(void *context, void *value)
{
    const struct saving *saving = context;
    const struct lane_check *lane = value;
    json_t *line = record_checkpoint(saving->checkpoint, "lane", saving->target);
    record_put_place(line, lane->name, &lane->track.next);
    json_put_flag(line, "started", lane->track.started);
    json_put_number(line, "last_cycle", lane->track.cycle);
    json_put_number(line, "request", lane->request);
    json_put_number(line, "entry", lane->resent);
}

static void save_entry(void *context, void *value)
{
    const struct saving *saving = context;
    struct held *held = value;
    json_t *line = record_checkpoint(saving->checkpoint, "entry", saving->target);
    json_put_number(line, "entry", held->id);
    if (held->lane)
        record_put_place(line, held->lane->name, &held->position);
    json_put_text(line, "print", number_text(number_of(held->print)).digits);
    json_put_number(line, "request", held->request);
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (*flag_of(held, i))
            json_put_flag(line, flags[i].key, true);
}

void order_check_save(const struct order_check *check, const char *target, json_t *checkpoint)
{
    struct saving saving = {target, checkpoint};
    json_t *line = record_checkpoint(checkpoint, "target", target);
    if (check->has_rules)
        record_put_rules(line, &check->rules);
    json_put_flag(line, "joining", check->membership == JOINING);
    json_put_flag(line, "gone", check->membership == GONE);
    table_each(&check->lanes, save_lane, &saving);
    table_each(&check->entries, save_entry, &saving);
}

static void restore_entry(struct order_check *check, const json_t *line)
{
    struct held *held = hold(check, trail_id_key(line, "entry").digits);
    if (record_get_position(line, &held->position))
        held->lane = lane_of(check, text_in(line, "lane"));
    held->print = strtoull(text_in(line, "print"), NULL, 10);
    held->request = json_get_number(line, "request");
    end_wait(check, held);
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        *flag_of(held, i) = json_get_flag(line, flags[i].key);
    check->verdict->waiting += held->waits;
    check->verdict->risked += held->waits && held->risked;
}

static void restore(struct order_check *check, const json_t *line)
{
    if (record_is_checkpoint(line, "target")) {
        check->has_rules = record_get_rules(line, &check->rules);
        check->membership = json_get_flag(line, "gone")      ? GONE
                            : json_get_flag(line, "joining") ? JOINING
                                                             : MEMBER;
    } else if (record_is_checkpoint(line, "lane")) {
        struct lane_check *lane = lane_of(check, text_in(line, "lane"));
        track_restore(&lane->track, line);
        lane->request = json_get_number(line, "request");
        lane->resent = json_get_number(line, "entry");
    } else if (record_is_checkpoint(line, "entry")) {
        restore_entry(check, line);
    }
}

bool order_check_record(struct order_check *check, const json_t *record, struct error *err)
{
    const char *event = text_in(record, "event");
    if (record_is_checkpoint(record, NULL)) {
        restore(check, record);
        return true;
    }
    if (text_equal(event, "unconfirmed") || text_equal(event, "dead"))
        note_trouble(check, record);
    if (text_equal(event, "config"))
        return take_config(check, record, err);
    if (text_equal(event, "target_added") && !json_object_get(record, "seq"))
        return join(check, err);
    if (text_equal(event, "target_removed"))
        return leave(check, err);
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        if (text_equal(event, steps[i].event))
            return take_step(check, &steps[i], record, err);
    }
    return true;
}
