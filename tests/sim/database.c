#include "sim/database.h"

#include "eoio/base/memory.h"
#include "eoio/base/table.h"
#include "sim/receiver.h"
#include "sim/senders.h"

#include <stdlib.h>

enum {
    RUN = 4,
    TIMEOUT = 2 * SECOND,
    LATEST_END = 3 * TIMEOUT,
};

struct load {
    char *name;
    char *key;
    struct buffer bytes;
    bool flagged;
};

struct transaction {
    struct transaction *next;
    struct load loads[RUN];
    size_t count;
    int64_t ends; /* In ticks; TIME_NEVER while its connection lives. */
    bool commits;
};

struct database {
    struct sim *sim;
    struct transaction *open;
    struct table booked; /* Documents, by key. */
};

struct connection {
    struct target target;
    struct database *database;
};

static struct database *database_of(struct target *target)
{
    return ((struct connection *)target)->database;
}

static void finish(struct database *database, struct transaction *transaction)
{
    struct transaction **link = &database->open;
    while (*link != transaction)
        link = &(*link)->next;
    *link = transaction->next;
    for (size_t i = 0; i < transaction->count; i++) {
        struct load *load = &transaction->loads[i];
        if (transaction->commits) {
            table_put(&database->booked, load->key, document_as_sent(database->sim, &load->bytes));
            receiver_book(database->sim, load->name, &load->bytes, load->flagged, NULL);
        }
        free(load->name);
        free(load->key);
        buffer_free(&load->bytes);
    }
    free(transaction);
}

void database_advance(struct database *database, int64_t ticks)
{
    for (struct transaction *at = database->open, *next = NULL; at; at = next) {
        next = at->next;
        if (at->ends <= ticks && at->ends != TIME_NEVER)
            finish(database, at);
    }
}

static bool is_locked(struct database *database, const char *key)
{
    database_advance(database, database->sim->machine.ticks);
    for (const struct transaction *at = database->open; at; at = at->next)
        for (size_t i = 0; i < at->count; i++)
            if (text_equal(at->loads[i].key, key))
                return true;
    return false;
}

static enum mishap call(struct sim *sim)
{
    return sim->target.down ? MISHAP_UNHEARD : machine_call(&sim->machine, SEAM_TARGET);
}

static bool report(struct sim *sim, enum mishap mishap, struct failure *failure)
{
    int kind = mishap == MISHAP_REFUSED ? dice_below(sim->dice, 3) : 0;
    if (kind == 1)
        return error_set(&failure->error, ERROR_FAILED, "SQLSTATE 40001: could not serialize");
    if (kind == 2)
        return error_set(&failure->error, ERROR_REFUSED, "password authentication failed");
    return error_set(&failure->error, ERROR_UNREACHABLE, DATABASE_OUTAGE ": connection lost");
}

/* Inserting a key waits for any other transaction that has. */
static bool reach_key(struct database *database, const char *key, struct failure *failure)
{
    struct sim *sim = database->sim;
    const struct world *world = &sim->machine.world;
    enum mishap mishap = call(sim);
    for (int waited = 0; !mishap && is_locked(database, key); waited += TIMEOUT / 4) {
        if (waited == TIMEOUT || sim->machine.halt)
            mishap = MISHAP_UNHEARD;
        else
            world->sleep(world, TIMEOUT / 4);
    }
    return !mishap || report(sim, mishap, failure);
}

/* Returns false if the file itself is at fault. */
static bool add_load(struct database *database, struct transaction *transaction,
                     struct parcel *parcel)
{
    struct sim *sim = database->sim;
    struct buffer bytes = {0};
    struct sink sink = sink_to_buffer(&bytes);
    struct error *err = &parcel->failure.error;
    bool ok = source_pour(&parcel->body, &sink, err);
    const struct document *document = ok ? document_as_sent(sim, &bytes) : NULL;
    const struct document *earlier = table_get(&database->booked, parcel->key);
    if (ok && earlier && earlier != document)
        machine_fail(&sim->machine, "lost: two documents have one key in the database");
    if (ok && !earlier && document && document->poison && !receiver_has(sim, document))
        ok = dice_one_in(sim->dice, 2)
                 ? error_set(err, ERROR_INVALID, "line 2: a quote is never closed")
                 : error_set(err, ERROR_FAILED, "SQLSTATE 23514: row 1 violates a constraint");
    if (ok && !earlier)
        transaction->loads[transaction->count++] = (struct load){
            text_copy(parcel->name), text_copy(parcel->key), bytes, parcel->duplicate};
    else
        buffer_free(&bytes);
    return ok;
}

static void commit(struct database *database, struct transaction *transaction,
                   struct failure *failure)
{
    struct sim *sim = database->sim;
    enum mishap mishap = call(sim);
    transaction->commits = !mishap || mishap >= MISHAP_UNANSWERED;
    bool lingers = mishap == MISHAP_LATE || (mishap == MISHAP_UNHEARD && dice_one_in(sim->dice, 2));
    transaction->ends = sim->machine.ticks + (lingers ? dice_below(sim->dice, LATEST_END) : 0);
    machine_note(&sim->machine, "  commit of %zu: %s, by %.3f", transaction->count,
                 transaction->commits ? "takes effect" : "fails", (double)transaction->ends / 1000);
    if (mishap) {
        failure->unknown = mishap != MISHAP_REFUSED;
        report(sim, mishap, failure);
    }
}

static void load_run(struct target *target, struct parcel **parcels, size_t count)
{
    struct database *database = database_of(target);
    struct machine *machine = &database->sim->machine;
    struct failure *failure = &parcels[0]->failure;
    struct transaction *transaction = memory_new(1, sizeof *transaction);
    *transaction = (struct transaction){.next = database->open, .ends = TIME_NEVER};
    database->open = transaction;
    bool alive = true;
    size_t sound = 0;
    for (; sound < count; sound++) {
        machine_pause(machine);
        alive = reach_key(database, parcels[sound]->key, failure);
        if (!alive || !add_load(database, transaction, parcels[sound]))
            break;
    }
    if (alive && sound && target_is_open(target, &failure->error)) {
        receiver_check_hours(database->sim, parcels[0]->name);
        machine_pause(machine);
        commit(database, transaction, failure);
    } else {
        transaction->ends = machine->ticks;
    }
    if (sound < count && failure->unknown)
        parcels[sound]->arrival = ARRIVAL_NEVER;
    database_advance(database, machine->ticks);
}

static void publish(struct target *target, struct parcel **parcels, size_t count)
{
    for (size_t first = 0, end = 0; first < count; first = end) {
        for (end = first + 1; end < count && parcels[end - 1]->behind == parcels[end];)
            end++;
        if (end - first > RUN)
            machine_fail(&database_of(target)->sim->machine, "order: a run is too long");
        else
            load_run(target, parcels + first, end - first);
    }
}

static void resolve(struct target *target, struct parcel **parcels, size_t count)
{
    struct database *database = database_of(target);
    for (size_t i = 0; i < count; i++) {
        struct parcel *parcel = parcels[i];
        machine_pause(&database->sim->machine);
        if (!reach_key(database, parcel->key, &parcel->failure))
            parcel->arrival = ARRIVAL_UNASKED;
        else
            parcel->arrival =
                table_get(&database->booked, parcel->key) ? ARRIVAL_PROVEN : ARRIVAL_NEVER;
        machine_note(&database->sim->machine, "  ask for %.20s: %d", parcel->name, parcel->arrival);
    }
}

static struct target *split(struct target *target, bool idle)
{
    (void)idle;
    struct connection *side = memory_new(1, sizeof *side);
    *side = *(struct connection *)target;
    return &side->target;
}

static bool rejoin(struct target *target, struct target *side, struct error *err)
{
    (void)target, (void)err;
    free(side);
    return true;
}

static void hang_up(struct target *target)
{
    free(target);
}

struct target *database_connect(struct database *database)
{
    static const struct target_calls calls = {
        .publish = publish,
        .resolve = resolve,
        .split = split,
        .rejoin = rejoin,
        .free = hang_up,
    };
    const struct target_settings *settings = &database->sim->view->target;
    struct connection *connection = memory_new(1, sizeof *connection);
    *connection = (struct connection){
        .target = {.calls = &calls,
                   .run = RUN,
                   .keeps_keys = true,
                   .lanes = settings->parallel,
                   .heavy = settings->heavy},
        .database = database,
    };
    return &connection->target;
}

struct database *database_new(struct sim *sim)
{
    struct database *database = memory_new(1, sizeof *database);
    database->sim = sim;
    return database;
}

void database_free(struct database *database)
{
    while (database->open) {
        database->open->commits = false;
        finish(database, database->open);
    }
    table_free(&database->booked, NULL);
    free(database);
}
