#include "eoio/target/database.h"

#include "eoio/base/memory.h"
#include "eoio/target/connection_string.h"
#include "eoio/target/database_link.h"
#include "eoio/target/sql_dialect.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    LONGEST_RUN = 1024,
    LOOK_INTERVAL = 50,
};

struct database_target {
    struct target target;
    const struct target_settings *settings;
    struct link *links;
    size_t count;
    bool wary; /* See struct order. */
};

static struct link *idle_link(struct database_target *database)
{
    struct link *found = NULL;
    for (struct link *link = database->links; link && link < database->links + database->count;
         link++)
        if (!link->busy && (!found || (link->process.pid && !found->process.pid)))
            found = link;
    if (found)
        return found;
    database->links = memory_grow(database->links, database->count, sizeof *database->links);
    database->links[database->count] =
        (struct link){.target = &database->target, .settings = database->settings};
    return &database->links[database->count++];
}

/* Each lane's parcels get a connection to themselves. */
static void begin_lanes(struct target *target, enum order_kind kind, struct parcel **parcels,
                        size_t count)
{
    struct database_target *database = (struct database_target *)target;
    struct order order = {kind, (uint64_t)target->clock->now(target->clock),
                          .wary = database->wary};
    for (size_t first = 0, end = 0; first < count; first = end) {
        bool open = kind == ORDER_ASK || target_is_open(target, &parcels[first]->failure.error);
        for (; end < count && text_equal(parcels[end]->lane, parcels[first]->lane); end++) {
            parcels[end]->failure.source = FAILURE_DATABASE;
            parcels[end]->busy = open;
        }
        if (open)
            link_begin(idle_link(database), order, parcels + first, end - first);
    }
}

static void database_publish(struct target *target, struct parcel **parcels, size_t count)
{
    begin_lanes(target, ORDER_LOAD, parcels, count);
}

static void database_resolve(struct target *target, struct parcel **parcels, size_t count)
{
    begin_lanes(target, ORDER_ASK, parcels, count);
}

static void take_load(struct database_target *database, const struct link *link)
{
    const struct order_report *report = &link->report;
    if (link->count > 1)
        database->wary = report->error.kind == ERROR_UNREACHABLE;
    if (!report->error.kind)
        return;
    struct parcel *failed = link->parcels[report->done];
    error_copy(&failed->failure.error, &report->error);
    failed->failure.unknown = report->unknown;
    if (report->absent)
        failed->arrival = ARRIVAL_NEVER;
}

static void take_answer(const struct link *link)
{
    const struct order_report *report = &link->report;
    for (size_t i = 0; i < link->count; i++) {
        if (report->error.kind)
            error_copy(&link->parcels[i]->failure.error, &report->error);
        else
            link->parcels[i]->arrival = report->there.data[i] ? ARRIVAL_PROVEN : ARRIVAL_NEVER;
    }
}

static void finish(struct database_target *database, struct link *link)
{
    if (link->kind == ORDER_LOAD)
        take_load(database, link);
    else
        take_answer(link);
    for (size_t i = 0; i < link->count; i++)
        link->parcels[i]->busy = false;
    link_settle(link);
}

static void database_await(struct target *target, int64_t duration)
{
    struct database_target *database = (struct database_target *)target;
    struct pollfd *sockets = memory_new(database->count, sizeof *sockets);
    for (int64_t end = world_ticks() + duration;;) {
        bool finished = false;
        nfds_t busy = 0;
        for (size_t i = 0; i < database->count; i++) {
            struct link *link = &database->links[i];
            if (link->busy && link_advance(link)) {
                finish(database, link);
                finished = true;
            } else if (link->busy) {
                sockets[busy++] = (struct pollfd){.fd = link->process.socket, .events = POLLIN};
            }
        }
        int64_t rest = end - world_ticks();
        if (finished || !busy || rest <= 0)
            break;
        poll(sockets, busy, (int)MIN(rest, LOOK_INTERVAL));
    }
    free(sockets);
}

/* Waits for an order that concerns no parcel, and keeps no connection for it. */
static bool carry_out(struct target *target, struct order order, struct texts *notes,
                      struct error *err)
{
    struct link *link = idle_link((struct database_target *)target);
    bool kept = link->process.pid;
    link_begin(link, order, NULL, 0);
    while (!link_advance(link))
        poll(&(struct pollfd){.fd = link->process.socket, .events = POLLIN}, 1, LOOK_INTERVAL);
    for (size_t i = 0; notes && i < link->report.notes.count; i++)
        texts_add(notes, link->report.notes.items[i]);
    bool ok = !link->report.error.kind || error_copy(err, &link->report.error);
    link_settle(link);
    if (!kept)
        link_close(link);
    return ok;
}

static bool database_prune(struct target *target, int64_t before, struct error *err)
{
    return carry_out(target, (struct order){.kind = ORDER_PRUNE, .time = (uint64_t)before}, NULL,
                     err);
}

static bool database_check(struct target *target, struct texts *notes, struct error *err)
{
    return carry_out(target, (struct order){.kind = ORDER_CHECK}, notes, err);
}

static void database_rest(struct target *target)
{
    struct database_target *database = (struct database_target *)target;
    for (size_t i = 0; i < database->count; i++)
        link_close(&database->links[i]);
}

static void database_free(struct target *target)
{
    database_rest(target);
    free(((struct database_target *)target)->links);
    free(target);
}

static const struct target_calls database_calls = {
    .publish = database_publish,
    .resolve = database_resolve,
    .await = database_await,
    .prune = database_prune,
    .check = database_check,
    .rest = database_rest,
    .free = database_free,
};

struct target *database_target_new(const struct target_settings *settings)
{
    char *driver = connection_string_get(settings->database->odbc, "Driver");
    bool alone = driver && sql_dialect_named(driver)->has_one_writer;
    free(driver);
    struct database_target *database = memory_new(1, sizeof *database);
    database->target = (struct target){.calls = &database_calls,
                                       .run = LONGEST_RUN,
                                       .keeps_keys = true,
                                       .lanes = alone ? 1 : settings->parallel};
    database->settings = settings;
    return &database->target;
}
