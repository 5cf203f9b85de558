#include "eoio/ledger/handover.h"

#include "eoio/base/memory.h"
#include "eoio/core/record.h"
#include "eoio/store/journal.h"
#include "eoio/store/marks.h"

#include <stdlib.h>

static json_t *load(struct store *store, enum mark mark)
{
    char *text = mark_text(store, mark);
    json_t *value = text ? json_loads(text, 0, NULL) : NULL;
    free(text);
    return value;
}

static void save(struct store *store, enum mark mark, const json_t *value)
{
    char *text = json_line(value);
    mark_set_text(store, mark, text);
    free(text);
}

json_t *handover_last_holder(struct store *store)
{
    return load(store, MARK_HOLDER);
}

json_t *handover_last(struct store *store)
{
    return load(store, MARK_HANDOVER);
}

static void put_words(json_t *object, const char *key, const json_t *holder)
{
    char *words = holder_words(json_get_text(holder, "command"), json_get_text(holder, "host"),
                               json_get_number(holder, "pid"));
    json_put_text(object, key, words);
    free(words);
}

static bool is_batch(const json_t *holder)
{
    return text_equal(json_get_text(holder, "command"), "run");
}

/* One batch after another is cron's everyday, and would fill the log. */
static void record(struct ledger *ledger, const json_t *former, const json_t *holder)
{
    const char *ended = json_get_text(former, "ended");
    json_t *handover = memory_must(json_object());
    put_words(handover, "from", former);
    put_words(handover, "to", holder);
    json_put_text(handover, "reason", ended ? ended : "lost");
    if (!text_equal(json_get_text(handover, "from"), json_get_text(handover, "to")) &&
        !(ended && is_batch(former) && is_batch(holder))) {
        json_t *record = record_new("handover");
        json_object_update(record, handover);
        json_put_number(record, "epoch", json_get_number(holder, "epoch"));
        journal_append(ledger->store, record, ledger->now);
        json_put_time(handover, "at", ledger->now);
        save(ledger->store, MARK_HANDOVER, handover);
    }
    json_decref(handover);
}

void handover_begin(struct ledger *ledger, struct lease *lease, const char *place)
{
    const struct holder *self = lease_self(lease);
    struct fence *fence = lease_fence(lease);
    json_t *former = handover_last_holder(ledger->store);
    json_t *holder = memory_must(json_object());
    fence->epoch = mark_number(ledger->store, MARK_EPOCH);
    fence->seized = former && !json_get_text(former, "ended") &&
                    !text_equal(json_get_text(former, "place"), place);
    json_put_text(holder, "command", self->command);
    json_put_text(holder, "host", self->host);
    json_put_number(holder, "pid", self->pid);
    json_put_time(holder, "since", ledger->now);
    json_put_number(holder, "epoch", fence->epoch);
    json_put_text(holder, "place", place);
    save(ledger->store, MARK_HOLDER, holder);
    if (json_get_text(former, "command") && json_get_text(former, "host"))
        record(ledger, former, holder);
    json_decref(holder);
    json_decref(former);
}

void handover_end(struct ledger *ledger, const char *reason)
{
    json_t *holder = handover_last_holder(ledger->store);
    if (!holder)
        return;
    json_put_text(holder, "ended", reason);
    save(ledger->store, MARK_HOLDER, holder);
    json_decref(holder);
}
