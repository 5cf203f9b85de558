#include "eoio/deliver/turn.h"

#include "eoio/base/memory.h"
#include "eoio/base/stop.h"
#include "eoio/store/marks.h"
#include "eoio/store/queue.h"

#include <stdlib.h>

enum {
    LARGEST_KEPT_BODY = 64 * 1024 * 1024
};

void send_label(struct send *send)
{
    const struct entry *entry = &send->entry;
    struct parcel *parcel = &send->parcel;
    parcel->name = entry->sent_name ? entry->sent_name : entry->file;
    parcel->business_key = entry->business_key;
    parcel->window = entry->window;
    parcel->duplicate = entry->flagged;
    parcel->resent = entry->resent != 0;
    parcel->sha256 = entry->sent_sha256;
    parcel->body.size = entry->sent_size;
}

static void make_key(const struct settings *job, struct send *send)
{
    struct entry entry = send->entry;
    if (send->key_is_fixed)
        entry.renewals = 0;
    send->key = entry_idempotency_key(&entry, job->name, job->target.name);
}

static bool key_binds_body(const struct settings *job, const struct send *send)
{
    return settings_take_keys(job) && !send->key_is_fixed;
}

static void load(struct ledger *ledger, const struct target *target, struct send *send,
                 struct entry *entry)
{
    send->key_is_fixed = target->keeps_keys;
    send->entry = *entry;
    *entry = (struct entry){0};
    entry = &send->entry;
    if (entry->state == ENTRY_PREPARED)
        send->sample_key = mark_text(ledger->store, MARK_SAMPLE_KEY);
    if (settings_take_keys(ledger->job))
        make_key(ledger->job, send);
    send->seq = number_text(entry->position.seq);
    payload_reader_open(&send->reader, ledger->store, entry->payload, entry->size, &entry->sha256);
    send->parcel = (struct parcel){
        .id = entry->id,
        .lane = entry->lane,
        .seq = send->seq.digits,
        .key = send->key.hex,
        .sample_key = send->sample_key,
        .retries = entry->attempts,
    };
    send_label(send);
}

struct turn *turn_new(struct ledger *ledger, const struct target *target, const char *lane,
                      struct entries *entries, size_t count)
{
    struct turn *turn = memory_new(1, sizeof *turn);
    *turn =
        (struct turn){lane,
                      entries->items->state == ENTRY_PREPARED ? STAGE_RESOLVING : STAGE_EXAMINING,
                      memory_new(count, sizeof *turn->sends),
                      .count = count,
                      .loaded = count,
                      .began = ledger->world->ticks(ledger->world),
                      .since = ledger->now,
                      .fresh = true};
    for (size_t i = 0; i < count; i++)
        load(ledger, target, &turn->sends[i], &entries->items[i]);
    turn_cut(turn, count);
    return turn;
}

void turn_free(struct turn *turn)
{
    for (struct send *send = turn->sends; send < turn->sends + turn->loaded; send++) {
        entry_free(&send->entry);
        error_clear(&send->parcel.failure.error);
        buffer_free(&send->parcel.reply);
        payload_reader_close(&send->reader);
        receipt_free(&send->original);
        buffer_free(&send->former_body);
        free(send->sample_key);
        free(send->parcel.trigger);
    }
    free(turn->sends);
    free(turn);
}

void turns_add(struct turns *turns, struct turn *turn)
{
    turns->items = memory_grow(turns->items, turns->count, sizeof(struct turn *));
    turns->items[turns->count++] = turn;
}

void turn_cut(struct turn *turn, size_t count)
{
    struct parcel *behind = NULL;
    if (count < turn->count)
        turn->count = count;
    for (size_t i = turn->count; i-- > turn->next;) {
        turn->sends[i].parcel.behind = behind;
        if (!turn->sends[i].entry.original)
            behind = &turn->sends[i].parcel;
    }
}

void turn_launch(struct turn *turn, size_t most, struct parcels *parcels)
{
    turn->launched = true;
    for (size_t i = turn->next; i < turn->count && most; i++) {
        if (turn->sends[i].entry.original)
            continue;
        parcels_add(parcels, &turn->sends[i]);
        turn->called = i + 1;
        most--;
    }
}

void turn_advance(struct turn *turn)
{
    for (size_t i = turn->next; i < turn->called; i++)
        if (turn->sends[i].parcel.deferred)
            turn->called = i;
    while (turn->next < turn->count &&
           (turn->sends[turn->next].entry.original ||
            (turn->next < turn->called && !send_has_failed(&turn->sends[turn->next]))))
        turn->next++;
    turn->launched = turn->next < turn->called;
    turn->ended = turn->launched || turn->next == turn->count;
}

size_t turn_unsent(const struct turn *turn)
{
    if (!turn->launched)
        return turn->next;
    size_t unsent = turn->next + 1;
    if (turn->sends[turn->next].parcel.failure.unknown)
        while (unsent < turn->called && turn->sends[unsent].parcel.arrival != ARRIVAL_NEVER)
            unsent++;
    return unsent;
}

bool turn_is_committed(const struct turn *turn)
{
    return turn->stage == STAGE_SENDING || turn->stage == STAGE_RESOLVING;
}

bool turn_is_busy(const struct turn *turn)
{
    if (turn->aside || !turn->launched)
        return turn->aside;
    for (size_t i = turn->next; i < turn->called; i++)
        if (turn->sends[i].parcel.busy)
            return true;
    return false;
}

uint64_t send_bytes(const struct send *send)
{
    const struct inspection *inspection = send->work->inspection;
    if (send->work->window || !inspection->done)
        return 0;
    return inspection->sent_size;
}

uint64_t turn_bytes(const struct turn *turn)
{
    uint64_t bytes = 0;
    for (size_t i = turn->next; i < turn->count; i++)
        bytes += send_bytes(&turn->sends[i]);
    return bytes;
}

static bool read_until_stopped(const struct source *source, uint64_t offset, void *into,
                               size_t size, struct error *err)
{
    const struct send *send = source->context;
    const struct source *stored = &send->reader.source;
    return stop_requested() || atomic_load(send->cancel)
               ? error_set(err, ERROR_STOPPED, "stopped")
               : stored->read(stored, offset, into, size, err);
}

/* The mapping gives other bytes than the key has stood for. */
static void go_back(struct ledger *ledger, struct send *send)
{
    const struct entry *entry = &send->entry;
    const struct buffer *body = &send->former_body;
    send->former_body = queue_body(ledger->store, entry);
    struct digest found = entry->kept_size ? digest_of(body->data, body->size) : entry->sha256;
    send->parcel.body = entry->kept_size ? source_of_buffer(body) : send->reader.source;
    send->lost = !digest_equal(&found, &entry->sent_sha256);
    if (send->lost)
        error_set(&send->parcel.failure.error, ERROR_FAILED,
                  "an earlier attempt may have arrived, and the mapping now gives other bytes, "
                  "which the receiver would not know as a repeat");
}

/* A letter gives up its packed bytes, and its work may have outlived that. */
static void check_output(const struct entry *entry, struct inspection *inspection)
{
    const struct packed *packed = &inspection->packed;
    if (!inspection->error.kind && packed->output.id && !packed->fresh &&
        packed->output.id != entry->output)
        error_set(&inspection->error, ERROR_STOPPED, "it has to be packed anew");
}

static void take_body(struct ledger *ledger, struct send *send, const atomic_bool *cancel)
{
    struct entry *entry = &send->entry;
    const struct inspection *inspection = send->work->inspection;
    const struct output *output = &inspection->packed.output;
    if (output->id)
        payload_reader_open(&send->reader, ledger->store, output->id, output->size,
                            &output->sha256);
    send->reader.last = output->id || settings_target_count(ledger->job) == 1;
    entry->sent_size = inspection->sent_size;
    entry->sent_sha256 = inspection->sent_sha256;
    send->cancel = cancel;
    if (inspection->content.mapped)
        send->parcel.body = source_of_buffer(&inspection->content.output);
    else if (inspection->proven.size)
        send->parcel.body = source_of_buffer(&inspection->proven);
    else if (cancel)
        send->parcel.body = (struct source){entry->sent_size, read_until_stopped, send};
    else
        send->parcel.body = send->reader.source;
}

void send_fill(struct ledger *ledger, struct send *send, const atomic_bool *cancel)
{
    struct entry *entry = &send->entry;
    struct inspection *inspection = send->work->inspection;
    const struct content_result *result = &inspection->content;
    check_output(entry, inspection);
    if (inspection->error.kind) {
        error_copy(&send->parcel.failure.error, &inspection->error);
        return;
    }
    if (entry->fault == FAULT_KEY) {
        entry->fault = FAULT_NONE;
        entry->troubled = 0;
    }
    bool changed = key_binds_body(ledger->job, send) && entry->attempts &&
                   entry->sent_sha256.hex[0] &&
                   !digest_equal(&entry->sent_sha256, &inspection->sent_sha256);
    bool bound = changed && (entry->maybe_sent || entry->kept_size);
    /* Bytes from before the job packed keep their name. */
    if (!bound || !inspection->packed.output.id)
        text_replace(&entry->sent_name, result->name);
    text_replace(&entry->business_key, result->key);
    text_replace(&entry->fields, result->fields);
    if (bound) {
        go_back(ledger, send);
    } else {
        entry->renewals += changed;
        if (changed)
            make_key(ledger->job, send);
        take_body(ledger, send, cancel);
    }
    send_label(send);
}

bool send_has_failed(const struct send *send)
{
    return send->parcel.failure.error.kind != ERROR_NONE;
}

void send_keep_body(struct ledger *ledger, struct send *send)
{
    struct inspection *inspection = send->work->inspection;
    const struct content_result *result = &inspection->content;
    if (!digest_equal(&send->entry.sent_sha256, &inspection->sent_sha256))
        return;
    packed_keep(&inspection->packed, ledger->store, &send->entry);
    send->keeps_body = key_binds_body(ledger->job, send) && result->mapped &&
                       !send->entry.kept_size && result->output.size &&
                       result->output.size <= LARGEST_KEPT_BODY;
    if (send->keeps_body)
        queue_keep_body(ledger->store, &send->entry, &result->output);
}

void parcels_add(struct parcels *parcels, struct send *send)
{
    struct parcel *parcel = &send->parcel;
    error_clear(&parcel->failure.error);
    parcel->failure = (struct failure){0};
    parcel->arrival = ARRIVAL_UNASKED;
    parcel->deferred = parcel->copies_spent = false;
    buffer_free(&parcel->reply);
    parcels->items = memory_grow(parcels->items, parcels->count, sizeof(struct parcel *));
    parcels->items[parcels->count++] = parcel;
}
