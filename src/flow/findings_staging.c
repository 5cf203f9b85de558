#include "eoio/flow/findings.h"

#include "eoio/flow/claim.h"
#include "eoio/store/marks.h"
#include "eoio/store/sightings.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    /* A wrong pattern makes a stray of every file, and that must not page anybody 10,000 times. */
    NAMED = 50
};

struct heap {
    int64_t count;
    int64_t since; /* Of the first that is not named. */
};

struct staging_survey {
    struct survey *survey;
    struct heap strays;
    struct heap uploads;
};

static char *subject(const char *name)
{
    struct claim claim;
    if (claim_parse(name, &claim) && !claim.by_word)
        return text_format("%s (now named %s)", claim.rest, name);
    return text_copy(name);
}

static const char *advice(const struct sighting *sighting)
{
    if (sighting->kind == SIGHTING_STUCK)
        return "It will not be taken again. Remove it, or let this login remove files.";
    if (sighting->kind == SIGHTING_STRAY)
        return "Correct or remove it, or add it to [staging] ignore.";
    return "It is taken once its upload is known to be over. Remove it only if that was abandoned.";
}

static void add_sighting(void *context, struct sighting *sighting)
{
    struct staging_survey *all = context;
    bool stuck = sighting->kind == SIGHTING_STUCK;
    bool stray = stuck || sighting->kind == SIGHTING_STRAY;
    if (!stray && sighting->kind != SIGHTING_UNFINISHED)
        return;
    struct heap *heap = stray ? &all->strays : &all->uploads;
    if (heap->count == NAMED)
        heap->since = sighting->first_seen;
    if (heap->count++ >= NAMED)
        return;
    char *name = subject(sighting->name);
    findings_add(all->survey,
                 (struct finding){
                     .kind = stray ? "stray" : "upload",
                     .key = text_format("%s:%s", stray ? "stray" : "staged", sighting->name),
                     .message = text_format("%s %s: %s", name,
                                            stuck ? "is stored, but cannot be removed from staging"
                                                  : "stays in staging",
                                            sighting->detail),
                     .advice = text_copy(advice(sighting)),
                     .since = sighting->first_seen,
                     .standing = stray ? STANDING_NEEDS_PERSON : STANDING_WAITS,
                     .alarming = stray,
                 },
                 false);
    free(name);
}

static void add_heap(struct survey *survey, const struct heap *heap, bool stray)
{
    if (heap->count <= NAMED)
        return;
    int64_t more = heap->count - NAMED;
    findings_add(
        survey,
        (struct finding){
            .kind = stray ? "stray" : "upload",
            .key = text_copy(stray ? "strays" : "uploads"),
            .message = text_format("%" PRId64 " more %s %s in staging.", more,
                                   stray ? "stray" : "unfinished", findings_files(more)),
            .advice = text_format("To see how they parse: eoio check %s", survey->job_word),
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
                     .advice = text_format("Each run tries again. To test it: eoio check %s",
                                           survey->job_word),
                     .since = time,
                     .standing = lasting ? STANDING_NEEDS_PERSON : STANDING_WAITS,
                     .alarming = lasting,
                 },
                 false);
    free(since);
    free(error);
}

void findings_of_staging(struct survey *survey)
{
    struct staging_survey all = {.survey = survey};
    int64_t since = mark_number(survey->store, MARK_STAGING_SINCE);
    if (since)
        add_trouble(survey, since);
    sightings_each(survey->store, add_sighting, &all);
    add_heap(survey, &all.strays, true);
    add_heap(survey, &all.uploads, false);
}
