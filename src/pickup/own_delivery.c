#include "eoio/pickup/own_delivery.h"

#include "eoio/ledger/addresses.h"
#include "eoio/store/journal.h"
#include "eoio/store/queue.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    SKEW = 10 * 60 * 1000, /* Between the server's clock and this one. */
    RECORDS = 16,          /* Some senders give every file one name. */
};

struct search {
    struct store *store;
    const struct staged *file;
    const char *target; /* Its label. */
    int64_t entries[RECORDS];
    size_t count;
    bool delivered;
    bool ahead;     /* Its lane has not passed its number, so no delivery of it can be pruned. */
    int64_t newest; /* The latest record with its name. */
};

bool own_delivery_is_possible(struct store *store, const struct settings *job)
{
    while (job && addresses_are_apart(store, job))
        job = job->next;
    return job != NULL;
}

static void add_entry(struct search *search, int64_t entry)
{
    for (size_t i = 0; i < search->count; i++)
        if (search->entries[i] == entry)
            return;
    if (entry && search->count < RECORDS)
        search->entries[search->count++] = entry;
}

static bool note_entry(void *context, int64_t n, const char *line)
{
    struct search *search = context;
    json_t *record = json_loads(line, 0, NULL);
    search->newest = MAX(search->newest, n);
    add_entry(search, json_get_number(record, "entry"));
    json_decref(record);
    return true;
}

/* The number finds what was sent under another name. Returns false if the lane has not come so far.
 */
static bool find_by_place(struct search *search, const struct ledger *ledger)
{
    const struct staged *file = search->file;
    struct position position = staged_position(file);
    struct lane lane;
    lanes_load(search->store, file->lane, &lane);
    lane_place(ledger->rules, &lane, &position);
    bool reached = lane.has_highest && position_compare(&position, &lane.highest) <= 0;
    search->ahead = !lane.started || position_compare(&position, &lane.next) >= 0;
    free(lane.name);
    if (!reached)
        return false;
    add_entry(search, journal_passer(search->store, file->lane, &position));
    struct entries entries = queue_at(search->store, file->lane, &position);
    for (size_t i = 0; i < entries.count; i++)
        add_entry(search, entries.items[i].id);
    entries_free(&entries);
    return true;
}

/* The log has the size only of bytes that were sent as they came. */
static bool match_delivery(void *context, int64_t n, const char *line)
{
    (void)n;
    struct search *search = context;
    json_t *record = json_loads(line, 0, NULL);
    const char *sent = json_get_text(record, "sent_file");
    char *name = text_utf8(search->file->name);
    search->delivered |= text_equal(json_get_text(record, "target"), search->target) &&
                         text_equal(sent ? sent : json_get_text(record, "file"), name) &&
                         (json_get_text(record, "sent_sha256") ||
                          json_get_number(record, "size") == (int64_t)search->file->size);
    free(name);
    json_decref(record);
    return true;
}

static bool may_be_on_its_way(const struct search *search, int64_t id)
{
    struct entry entry;
    bool may = queue_find(search->store, id, &entry) &&
               (entry.state <= ENTRY_PREPARED || entry.maybe_sent) &&
               text_equal(entry.sent_name ? entry.sent_name : entry.file, search->file->name) &&
               entry.sent_size == search->file->size;
    entry_free(&entry);
    return may;
}

static bool note_any(void *found, int64_t n, const char *line)
{
    (void)n, (void)line;
    *(bool *)found = true;
    return false;
}

/* A server that gives no times leaves only name and size to go by. */
static bool is_copy_of(struct search *search, int64_t entry)
{
    int64_t written = search->file->written;
    struct journal_filter before = {.entry = entry, .until = written ? written + SKEW : 0};
    struct journal_filter after = {.entry = entry, .since = written ? written - SKEW : 0};
    bool was_stored = false;
    journal_each(search->store, &before, note_any, &was_stored);
    if (was_stored)
        journal_each(search->store, &after, match_delivery, search);
    return was_stored && (search->delivered || may_be_on_its_way(search, entry));
}

static bool is_own(const struct ledger *ledger, const struct staged *file)
{
    struct search search = {ledger->store, file, .target = ledger->job->target.label};
    if (pattern_gives_place(ledger->job->pattern) && !find_by_place(&search, ledger))
        return false;
    journal_each(
        ledger->store,
        &(struct journal_filter){.file = file->name, .newest_first = true, .limit = RECORDS},
        note_entry, &search);
    for (size_t i = 0; i < search.count; i++)
        if (is_copy_of(&search, search.entries[i]))
            return true;
    /* Of a time whose records were pruned, nothing shows that it is not. */
    struct pruned pruned = search.ahead ? (struct pruned){0} : journal_pruned(ledger->store);
    return pruned.records && search.newest <= pruned.records && file->written &&
           file->written < pruned.latest + SKEW;
}

char *own_delivery_cause(struct ledger *ledger, const struct staged *file)
{
    const struct settings *job = ledger->job;
    const struct settings *view = job;
    for (; view; view = view->next) {
        if (job->next && addresses_are_apart(ledger->store, view))
            continue;
        ledger_select(ledger, view);
        if (is_own(ledger, file))
            break;
    }
    ledger_select(ledger, job);
    if (!view)
        return NULL;
    return text_format("it looks like this job's own delivery to %s, which may be the staging "
                       "folder under another address. If so, leave it to the receiver, and give "
                       "the target another folder",
                       view->target.label);
}
