#include "eoio/ledger/archiving.h"

#include "eoio/base/memory.h"
#include "eoio/core/record.h"
#include "eoio/core/trigger.h"
#include "eoio/store/journal.h"
#include "eoio/store/marks.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    HOUR = 3600 * 1000,
    DAY = 24 * HOUR,
    LEAP = 26 * HOUR, /* More than lies between two daily runs. */
    LOOK_BACK = 1000, /* Records, for each name that is taken. */
};

/* The last time that was believed. */
static int64_t last_seen(struct ledger *ledger)
{
    if (!mark_number(ledger->store, MARK_ARCHIVE_SEEN))
        mark_set_number(ledger->store, MARK_ARCHIVE_SEEN, ledger->now);
    return mark_number(ledger->store, MARK_ARCHIVE_SEEN);
}

/* Of a cut file that a person confirms, the receiver has got other bytes than the store has. */
bool archiving_takes(const struct ledger *ledger, const struct entry *entry)
{
    return ledger->job->archive && !entry->resent && !(entry->user && entry->held_back);
}

void archiving_keep(struct ledger *ledger, const struct entry *entry)
{
    int64_t seen = last_seen(ledger);
    archive_add(ledger->store, entry, ledger->now, MAX(ledger->now, seen) + ledger->job->archive);
}

static void pause_expiry(struct ledger *ledger, int64_t seen)
{
    mark_set_number(ledger->store, MARK_ARCHIVE_PAUSE, ledger->now + DAY);
    int64_t end = archive_first_end(ledger->store);
    if (!end || end > ledger->now)
        return;
    char *then = text_time(seen);
    log_say(ledger->log, LOG_WARNING,
            "the job last ran at %s. In case the clock is wrong, what has expired from the archive "
            "since then stays for one more day",
            then);
    free(then);
}

/* A long pause looks the same as a leap. */
static int64_t believed_time(struct ledger *ledger)
{
    int64_t now = ledger->now;
    int64_t seen = last_seen(ledger);
    int64_t pause = mark_number(ledger->store, MARK_ARCHIVE_PAUSE);
    if (llabs(now - seen) <= LEAP || (pause && now >= pause && (pause > seen) == (now > seen))) {
        mark_set_number(ledger->store, MARK_ARCHIVE_SEEN, now);
        mark_set_number(ledger->store, MARK_ARCHIVE_PAUSE, 0);
        return now;
    }
    if (!pause || now >= pause || now < pause - DAY)
        pause_expiry(ledger, seen);
    return MIN(now, seen);
}

void archiving_expire(struct ledger *ledger)
{
    int64_t keep = ledger->job->archive;
    if (!keep && !mark_number(ledger->store, MARK_ARCHIVE_SEEN))
        return;
    archive_expire(ledger->store, believed_time(ledger), keep);
    if (!keep && !archive_first_end(ledger->store))
        mark_set_number(ledger->store, MARK_ARCHIVE_SEEN, 0);
}

void archiving_resend(struct ledger *ledger, const struct archived *files, size_t count,
                      int64_t first, const struct decider *decider)
{
    for (size_t i = 0; i < count; i++) {
        struct entry entry = {
            .id = first + (int64_t)i,
            .payload = files[i].payload,
            .file = files[i].file,
            .lane = files[i].lane,
            .position = files[i].position,
            .size = files[i].size,
            .sha256 = files[i].sha256,
            .received = ledger->now,
            .state = ENTRY_QUEUED,
            .out_of_order = true,
            .resent = ledger->now,
            .flagged = files[i].flagged,
            .changed = ledger->now,
            .why = (char *)decider->reason,
        };
        queue_save(ledger->store, &entry);
        json_t *record = record_of_entry("resend-planned", &entry);
        json_put_number(record, "original_entry", files[i].entry);
        json_put_time(record, "original_time", files[i].delivered);
        json_put_number(record, "request", first);
        if (!i && count > 1)
            json_put_number(record, "files", (int64_t)count);
        ledger_record(ledger, record, decider);
    }
}

/* The newest record of a file that was sent under a name. */
struct namesake {
    const char *name;
    char *quoted; /* As a line has it, so that few have to be parsed. */
    json_t *record;
};

static bool find_namesake(void *context, int64_t n, const char *line)
{
    (void)n;
    struct namesake *search = context;
    json_t *record = strstr(line, search->quoted) ? json_loads(line, 0, NULL) : NULL;
    const char *sent = json_get_text(record, "sent_file");
    bool found = text_equal(search->name, sent ? sent : json_get_text(record, "file"));
    json_decref(found ? search->record : record);
    if (found)
        search->record = record;
    return !found;
}

/* Whether the last file that went under its name was another one: of another lane, period or
 * cycle, another version, or any other where all files get one name. */
static bool follows_namesake(struct ledger *ledger, const struct entry *entry)
{
    static const char *const events[] = {"delivered", "resent"};
    json_t *name = json_bytes(entry->sent_name ? entry->sent_name : entry->file);
    struct namesake last = {json_string_value(name), .quoted = json_line(name)};
    /* Its own lane first, whose last file may lie far behind those of the others. */
    for (size_t i = 0; i < 2 * COUNT_OF(events); i++)
        journal_each(ledger->store,
                     &(struct journal_filter){.lane = i < COUNT_OF(events) ? entry->lane : NULL,
                                              .target = settings_target_name(ledger->job),
                                              .event = events[i % COUNT_OF(events)],
                                              .after = json_get_number(last.record, "n"),
                                              .newest_first = true,
                                              .limit = LOOK_BACK},
                     find_namesake, &last);
    const char *lane = json_get_text(last.record, "lane");
    char *own = text_utf8(entry->lane);
    struct position position;
    bool follows =
        record_get_position(last.record, &position) &&
        (position_compare(&position, &entry->position) != 0 || !text_equal(lane ? lane : "", own) ||
         !text_equal(json_get_text(last.record, "sha256"), entry->sha256.hex));
    free(own);
    free(last.quoted);
    json_decref(last.record);
    json_decref(name);
    return follows;
}

/* Where files share one name, each waits for the receiver to take the one before. */
bool archiving_meets_itself(struct ledger *ledger, const struct entry *entry)
{
    return entry->resent && !entry->maybe_sent && !trigger_is_owed(entry) &&
           !follows_namesake(ledger, entry);
}

void archiving_park(struct ledger *ledger, struct entry *entry)
{
    char *error = text_format("it was not sent again, since %s. If the receiver will use the file "
                              "that is there, discard this; or else have that removed, and retry",
                              entry->error);
    ledger_kill(ledger, entry, DEAD_REJECTED, error);
    entry->parked = true;
    queue_save(ledger->store, entry);
    free(error);
}

bool archiving_follows_parked(struct ledger *ledger, const struct entry *entry)
{
    struct entry before = {0};
    bool follows = entry->resent && queue_find(ledger->store, entry->id - 1, &before) &&
                   before.resent && before.parked;
    entry_free(&before);
    return follows;
}
