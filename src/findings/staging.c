#include "eoio/findings/findings.h"

#include "eoio/base/table.h"
#include "eoio/core/claim.h"
#include "eoio/ledger/room.h"
#include "eoio/store/marks.h"
#include "eoio/store/queue.h"
#include "eoio/store/staging.h"

#include <inttypes.h>
#include <stdlib.h>

struct heap {
    int64_t count;
    int64_t since; /* Of the first that is not named. */
};

struct staging_survey {
    struct survey *survey;
    struct heap strays;
    struct heap uploads;
    struct heap cramped;
    struct heap folders;
    struct table taken;    /* The own names of the files that a run is picking up, ... */
    uint64_t coming;       /* ... their sizes, ... */
    char *in_hand;         /* ... the one that it has been at for longest, ... */
    int64_t in_hand_since; /* ... and since when. */
};

static char *subject(const char *name)
{
    struct claim claim;
    if (!claim_parse(name, &claim) || claim.by_word)
        return text_copy(name);
    char *own = claim_subject(&claim);
    char *both = text_format("%s (now named %s)", own, name);
    free(own);
    return both;
}

static const char *advice(const struct staging_note *note)
{
    if (note->kind == STAGED_STUCK)
        return "It will not be taken again. Remove it, or let this login remove files.";
    if (note->kind == STAGED_STRAY)
        return "Correct or remove it, or add it to [staging] ignore.";
    if (note->kind == STAGED_CLAIMING)
        return "The next poll finds out what has become of it.";
    return "It is taken once its upload is known to be over. Remove it only if that was abandoned.";
}

static bool is_in_hand(const struct staging_note *note)
{
    return note->kind == STAGED_CLAIMING && text_equal(note->detail, STAGED_IN_HAND);
}

static void see_in_hand(void *context, struct staging_note *note)
{
    struct staging_survey *all = context;
    struct claim claim;
    if (!is_in_hand(note))
        return;
    if (claim_parse(note->name, &claim)) {
        char *own = claim_subject(&claim);
        table_put(&all->taken, own, all);
        free(own);
    }
    all->coming += note->size;
    if (!all->in_hand) {
        all->in_hand = subject(note->name);
        all->in_hand_since = note->first_seen;
    }
}

/* Counts a note in, and returns whether it is among those that are named. */
static bool is_named(struct heap *heap, const struct staging_note *note)
{
    if (heap->count == FINDINGS_NAMED)
        heap->since = note->first_seen;
    return heap->count++ < FINDINGS_NAMED;
}

/* Deliveries may yet make room for it. If they cannot, only a person can. */
static void add_cramped(struct staging_survey *all, const struct staging_note *note)
{
    struct survey *survey = all->survey;
    if (!is_named(&all->cramped, note))
        return;
    uint64_t needed = room_noted(note);
    /* A file that may be the lowest keeps the stored ones from going. */
    bool bars = note->unplaced && survey->job->order.gaps == GAPS_IGNORE;
    uint64_t stored = bars ? 0 : (uint64_t)queue_stored(survey->store).bytes + all->coming;
    /* Only the process that met a database's full disk has a figure for its room. */
    uint64_t room = store_is_shared(survey->store) ? 0 : room_left(survey->job, survey->store);
    bool lasting = needed > stored && needed - stored > room;
    char *name = subject(note->name);
    findings_add(
        survey,
        (struct finding){
            .kind = "room",
            .key = text_format("room:%s", note->name),
            .message = text_format("%s stays in staging: %s.", name, note->detail),
            .advice = text_format("Nothing is lost, and it is taken once there is room. "
                                  "Make room on the disk of %s%s.",
                                  survey->job->state,
                                  store_is_shared(survey->store)
                                      ? ""
                                      : ", or raise the limit on a file's size (ulimit -f) "
                                        "if there is one"),
            .since = note->first_seen,
            .standing = lasting ? STANDING_NEEDS_PERSON : STANDING_WAITS,
            .alarming = lasting,
        },
        false);
    free(name);
}

static void add_folder(struct staging_survey *all, const struct staging_note *note)
{
    if (is_named(&all->folders, note))
        findings_add(
            all->survey,
            (struct finding){
                .kind = "folder",
                .key = text_format("folder:%s", note->name),
                .message = text_format("the folder %s is not polled: %s", note->name, note->detail),
                .advice =
                    text_copy("Its lane passes no missing number meanwhile. Other folders go on."),
                .since = note->first_seen,
                .standing = STANDING_NEEDS_PERSON,
                .alarming = true,
            },
            false);
}

static void add_note(void *context, struct staging_note *note)
{
    struct staging_survey *all = context;
    bool in_hand = is_in_hand(note);
    /* What was noted before a pickup began is forgotten only after it. */
    if ((in_hand && all->survey->running) ||
        (!staging_note_is_stored(note) && table_get(&all->taken, note->name)))
        return;
    if (room_noted(note))
        add_cramped(all, note);
    if (note->kind == STAGED_UNLISTED)
        add_folder(all, note);
    bool stuck = note->kind == STAGED_STUCK;
    bool stray = stuck || note->kind == STAGED_STRAY;
    bool cut_off = note->kind == STAGED_CLAIMING;
    if (!stray && !cut_off && note->kind != STAGED_UNFINISHED)
        return;
    if (!is_named(stray ? &all->strays : &all->uploads, note))
        return;
    char *name = subject(note->name);
    findings_add(all->survey,
                 (struct finding){
                     .kind = stray ? "stray" : "upload",
                     .key = text_format("%s:%s", stray ? "stray" : "staged", note->name),
                     .message = text_format("%s %s: %s", name,
                                            stuck ? "is stored, but cannot be removed from staging"
                                                  : "stays in staging",
                                            in_hand ? "its pickup was cut off" : note->detail),
                     .advice = text_copy(advice(note)),
                     .since = note->first_seen,
                     .standing = stray ? STANDING_NEEDS_PERSON : STANDING_WAITS,
                     .alarming = stray,
                 },
                 false);
    free(name);
}

static void add_heap(struct survey *survey, const struct heap *heap, const char *kind,
                     const char *key, const char *adjective)
{
    if (heap->count <= FINDINGS_NAMED)
        return;
    int64_t more = heap->count - FINDINGS_NAMED;
    bool folder = text_equal(kind, "folder");
    bool stray = folder || text_equal(kind, "stray");
    const char *folders = more == 1 ? "folder" : "folders";
    findings_add(survey,
                 (struct finding){
                     .kind = kind,
                     .key = text_copy(key),
                     .message = text_format("%" PRId64 " more %s %s in staging.", more, adjective,
                                            folder ? folders : findings_files(more)),
                     .advice = text_format("To see %s: eoio check %s",
                                           folder ? "why" : "how they parse", survey->job_word),
                     .since = heap->since,
                     .standing = stray ? STANDING_NEEDS_PERSON : STANDING_WAITS,
                     .alarming = stray,
                 },
                 false);
}

static void add_trouble(struct survey *survey, int64_t time)
{
    bool lasting = mark_number(survey->store, MARK_STAGING_KIND);
    char *error = mark_text(survey->store, MARK_STAGING_ERROR);
    char *since = findings_since(survey, time);
    findings_add(survey,
                 (struct finding){
                     .kind = "staging",
                     .key = text_copy("staging"),
                     .message = text_format("cannot poll staging since %s: %s", since, error),
                     .advice = text_format("eoio tries again by itself. To test it: eoio check %s",
                                           survey->job_word),
                     .since = time,
                     .standing = lasting ? STANDING_NEEDS_PERSON : STANDING_WAITS,
                     .alarming = lasting,
                 },
                 false);
    free(since);
    free(error);
}

static void add_slow_poll(const struct staging_survey *all)
{
    struct survey *survey = all->survey;
    char *lost = mark_text(survey->store, MARK_OWNER_LOST);
    bool reading = all->in_hand && !lost && !mark_number(survey->store, MARK_STAGING_SINCE);
    free(lost);
    bool file = reading && survey->now - all->in_hand_since >= survey_slow_after(survey->job);
    int64_t time = file ? all->in_hand_since : mark_number(survey->store, MARK_SLOW_POLL_SINCE);
    if (!time)
        return;
    char *since = findings_since(survey, time);
    findings_add_slow(
        survey,
        (struct finding){
            .key = text_copy("slow:staging"),
            .message = file ? text_format("%s has been coming in since %s.", all->in_hand, since)
                            : text_format("a poll of staging has been going on since %s.", since),
            .since = time},
        "If no size explains that, the server");
    free(since);
}

static void add_in_place(struct survey *survey)
{
    const int64_t day = INT64_C(24) * 60 * 60 * 1000;
    int64_t time = mark_number(survey->store, MARK_IN_PLACE_AT);
    if (!time || survey->now - time >= day || survey->job->staging.ready == READY_SETTLE)
        return;
    char *file = mark_text(survey->store, MARK_IN_PLACE);
    findings_add(
        survey,
        (struct finding){
            .kind = "in-place",
            .key = text_copy("in-place"),
            .message = text_format("this job's senders write in place: %s went on growing when "
                                   "[staging] ready called it finished.",
                                   file),
            .advice = text_copy("Have them upload as `ready` says, or set ready = settle 60s. A "
                                "part of such a file may have been delivered."),
            .since = time,
            .alarming = true,
        },
        true);
    free(file);
}

char *survey_owner_weakness(const struct settings *job, struct store *store)
{
    if (!job->staging.owner_mark)
        return text_copy("the owner mark is turned off, so neither a second store for this job nor "
                         "a copy or backup of this one would be noticed.");
    return mark_text(store, MARK_OWNER_FAULT);
}

static void add_owner(struct survey *survey)
{
    struct finding finding = {.kind = "owner"};
    char *lost = mark_text(survey->store, MARK_OWNER_LOST);
    char *gap = lost ? NULL : survey_owner_weakness(survey->job, survey->store);
    int64_t down = mark_number(survey->store, MARK_STAGING_SINCE);
    if (lost) {
        finding.key = text_copy("owner:lost");
        finding.message = text_format("nothing is picked up or delivered: %s.", lost);
        finding.advice =
            text_format("If this store is to go on, stop the other copy. All that is unsent here "
                        "is then in doubt: eoio takeover %s --reason \"...\"",
                        survey->job_word);
        finding.since = mark_number(survey->store, MARK_OWNER_LOST_AT);
        finding.standing = STANDING_NEEDS_PERSON;
        finding.alarming = true;
    } else if (down && survey->job->staging.owner_mark && store_has_moved(survey->store)) {
        finding.key = text_copy("owner:unread");
        finding.message = text_copy("this store was copied or restored, and delivers nothing until "
                                    "it has read its owner mark in staging.");
        finding.since = down;
        finding.standing = STANDING_WAITS;
    } else if (gap) {
        finding.key = text_copy("owner:unprotected");
        finding.message = text_copy(gap);
        finding.routine = true;
    }
    if (finding.key)
        findings_add(survey, finding, false);
    free(gap);
    free(lost);
}

void findings_of_staging(struct survey *survey)
{
    struct staging_survey all = {.survey = survey};
    int64_t since = mark_number(survey->store, MARK_STAGING_SINCE);
    add_owner(survey);
    if (since)
        add_trouble(survey, since);
    add_in_place(survey);
    if (survey->running)
        staging_each(survey->store, see_in_hand, &all);
    staging_each(survey->store, add_note, &all);
    add_heap(survey, &all.strays, "stray", "strays", "stray");
    add_heap(survey, &all.uploads, "upload", "uploads", "unfinished");
    add_heap(survey, &all.folders, "folder", "folders", "unpolled");
    add_heap(survey, &all.cramped, "room", "room", "oversized");
    if (survey->running)
        add_slow_poll(&all);
    table_free(&all.taken, NULL);
    free(all.in_hand);
}
