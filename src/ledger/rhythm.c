#include "eoio/ledger/rhythm.h"

#include "eoio/core/moment.h"
#include "eoio/store/marks.h"

#include <sys/param.h>

enum {
    MINUTE = 60 * 1000,
    HOUR = 60 * MINUTE,
    RUNS_TO_LEARN = 4,
    /* Long enough for one weekend's pause to be remembered until the next. */
    MEMORY = 8 * MOMENT_DAY,
    /* A shared store hears late of a resting job's polls, and a slow poll is reported late. */
    WATCH_SLACK = 20 * 1000,
};

void rhythm_note_run(struct ledger *ledger, bool watching)
{
    struct store *store = ledger->store;
    int64_t runs = mark_number(store, MARK_RUNS);
    int64_t pause = ledger->now - mark_number(store, MARK_RUN_AT);
    int64_t age = ledger->now - mark_number(store, MARK_PAUSE_AT);
    /* One that is nearly as long counts as its return. */
    int64_t longest = age < 0 || age > MEMORY ? 0 : mark_number(store, MARK_PAUSE);
    if (!watching && runs && pause >= longest - longest / 8) {
        mark_set_number(store, MARK_PAUSE, MAX(pause, longest));
        mark_set_number(store, MARK_PAUSE_AT, ledger->now);
    }
    mark_set_number(store, MARK_RUN_AT, ledger->now);
    mark_set_number(store, MARK_RUNS, watching ? 0 : MIN(runs + 1, RUNS_TO_LEARN));
    mark_set_number(store, MARK_WATCH_INTERVAL, watching ? ledger->job->staging.interval : 0);
}

struct rhythm rhythm_of(const struct settings *job, struct store *store)
{
    int64_t interval = mark_number(store, MARK_WATCH_INTERVAL);
    int64_t pause = mark_number(store, MARK_PAUSE);
    struct rhythm rhythm = {.began = mark_number(store, MARK_RUN_AT), .watched = interval != 0};
    if (job->staging.poll_within) {
        rhythm.source = RHYTHM_STATED;
        rhythm.within = job->staging.poll_within;
    } else if (rhythm.watched) {
        rhythm.source = RHYTHM_WATCHED;
        rhythm.within = 3 * interval + WATCH_SLACK;
    } else {
        if (mark_number(store, MARK_RUNS) == RUNS_TO_LEARN)
            rhythm.source = RHYTHM_LEARNED;
        else
            pause = MAX(pause, MOMENT_DAY);
        /* One run may be left out, or the clocks be put back an hour. */
        rhythm.within = pause + MIN(pause, HOUR) + MINUTE;
    }
    return rhythm;
}
