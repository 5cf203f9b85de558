#include "sim/service.h"

#include "eoio/base/memory.h"
#include "eoio/base/table.h"
#include "sim/database.h"
#include "sim/receiver.h"
#include "sim/senders.h"

#include <stdlib.h>
#include <sysexits.h>

enum {
    LONGEST_ANSWER = 300
};

struct request {
    struct request *next;
    char *name;
    char *key;
    struct buffer bytes;
    bool flagged;
    int64_t acts; /* In ticks; TIME_NEVER once it has, or if it never will. */

    struct parcel *parcel;       /* While it waits for the answer, ... */
    const struct target *target; /* ... on this. */
    int64_t answers;
    bool probing;
    enum mishap mishap;
    int status; /* 0: no answer. */
};

struct service {
    struct sim *sim;
    struct request *requests;
    struct table booked; /* Documents, by idempotency key. */
};

struct connection {
    struct target target;
    struct service *service;
};

static struct service *service_of(struct target *target)
{
    return ((struct connection *)target)->service;
}

static void act(struct service *service, struct request *request)
{
    struct sim *sim = service->sim;
    struct document *document = document_as_sent(sim, &request->bytes);
    const struct document *earlier = table_get(&service->booked, request->key);
    request->acts = TIME_NEVER;
    if (earlier && earlier != document)
        machine_fail(&sim->machine, "lost: two documents have one idempotency key");
    if (earlier && sim->plan.receiver == RECEIVER_IDEMPOTENT)
        return;
    table_put(&service->booked, request->key, document);
    receiver_book(sim, request->name, &request->bytes, request->flagged, NULL);
}

void service_advance(struct service *service, int64_t ticks)
{
    for (struct request *request = service->requests; request; request = request->next)
        if (request->acts <= ticks && request->acts != TIME_NEVER)
            act(service, request);
}

static void answer(struct service *service, struct request *request)
{
    struct parcel *parcel = request->parcel;
    struct failure *failure = &parcel->failure;
    machine_note(&service->sim->machine, "  %s %.20s: status %d",
                 request->probing ? "probe" : "send", request->name, request->status);
    request->parcel = NULL;
    parcel->busy = false;
    failure->source = FAILURE_HTTP;
    if (request->probing && request->status == 200) {
        parcel->arrival =
            table_get(&service->booked, request->key) ? ARRIVAL_PROVEN : ARRIVAL_NOT_YET;
    } else if (!request->status && request->mishap == MISHAP_REFUSED &&
               service->sim->plan.receiver == RECEIVER_COMMAND) {
        *failure = (struct failure){FAILURE_COMMAND, .code = EX_TEMPFAIL};
        error_set(&failure->error, ERROR_UNREACHABLE, "the database is down: " COMMAND_OUTAGE);
    } else if (!request->status) {
        error_set(&failure->error, ERROR_UNREACHABLE, "no answer");
        failure->unknown = request->mishap != MISHAP_REFUSED;
    } else if (request->status != 200) {
        error_set(&failure->error, request->status == 401 ? ERROR_REFUSED : ERROR_FAILED, "HTTP %d",
                  request->status);
        failure->code = request->status;
        failure->retry_after = request->status == 429 ? 2 * SECOND : 0;
    }
}

static int status_of(struct dice *dice, enum mishap mishap)
{
    static const int refusals[] = {0, 400, 401, 429, 500, 503};
    static const int silences[] = {0, 0, 302, 504};
    if (mishap == MISHAP_REFUSED)
        return refusals[dice_below(dice, COUNT_OF(refusals))];
    return mishap ? silences[dice_below(dice, COUNT_OF(silences))] : 200;
}

static struct request *open_request(struct target *target, struct parcel *parcel)
{
    struct service *service = service_of(target);
    struct sim *sim = service->sim;
    struct request **end = &service->requests;
    while (*end)
        end = &(*end)->next;
    struct request *request = *end = memory_new(1, sizeof *request);
    *request = (struct request){
        .name = text_copy(parcel->name),
        .key = text_copy(parcel->key),
        .flagged = parcel->duplicate,
        .acts = TIME_NEVER,
        .parcel = parcel,
        .target = target,
        .mishap = sim->target.down ? MISHAP_REFUSED : machine_call(&sim->machine, SEAM_TARGET),
    };
    request->status = sim->target.down ? 0 : status_of(sim->dice, request->mishap);
    /* Only a quick receiver gets strides. */
    int haste = sim->plan.receiver == RECEIVER_IDEMPOTENT && !request->mishap ? 16 : 1;
    request->answers = sim->machine.ticks + dice_below(sim->dice, LONGEST_ANSWER) / haste;
    parcel->busy = true;
    return request;
}

static void send_one(struct target *target, struct parcel *parcel)
{
    struct service *service = service_of(target);
    struct sim *sim = service->sim;
    struct buffer bytes = {0};
    struct sink sink = sink_to_buffer(&bytes);
    if (!source_pour(&parcel->body, &sink, &parcel->failure.error) ||
        !fence_holds(target->fence, &parcel->failure.error)) {
        buffer_free(&bytes);
        return;
    }
    receiver_check_hours(sim, parcel->name);
    struct request *request = open_request(target, parcel);
    const struct document *document = document_as_sent(sim, &bytes);
    int longest = sim->plan.receiver == RECEIVER_COMMAND ? 5 * GRACE : GRACE - LONGEST_ANSWER;
    request->bytes = bytes;
    if (document && document->poison && !receiver_has(sim, document))
        request->status = request->mishap ? request->status : 400;
    else if (request->mishap == MISHAP_LATE)
        request->acts = request->answers + dice_below(sim->dice, longest);
    else if (request->mishap == MISHAP_NONE || request->mishap == MISHAP_UNANSWERED)
        request->acts = dice_one_in(sim->dice, 2) ? request->answers : sim->machine.ticks;
    if (request->mishap == MISHAP_REFUSED && dice_one_in(sim->dice, 2))
        answer(service, request);
}

static void publish(struct target *target, struct parcel **parcels, size_t count)
{
    struct service *service = service_of(target);
    machine_pause(&service->sim->machine);
    for (size_t i = 0; i < count; i++)
        send_one(target, parcels[i]);
    service_advance(service, service->sim->machine.ticks);
}

static bool is_going_on(const struct service *service, const char *key)
{
    for (const struct request *request = service->requests; request; request = request->next)
        if (request->acts != TIME_NEVER && text_equal(request->key, key))
            return true;
    return false;
}

static void resolve_one(struct target *target, struct parcel *parcel)
{
    struct service *service = service_of(target);
    enum receiver receiver = service->sim->plan.receiver;
    if (receiver == RECEIVER_PROBED) {
        parcel->arrival = ARRIVAL_UNASKED;
        open_request(target, parcel)->probing = true;
    } else if (receiver == RECEIVER_COMMAND && is_going_on(service, parcel->key)) {
        parcel->arrival = ARRIVAL_PENDING;
        error_set(&parcel->failure.error, ERROR_BUSY, "an earlier command is still running");
    } else {
        parcel->arrival = receiver == RECEIVER_IDEMPOTENT ? ARRIVAL_HARMLESS : ARRIVAL_DOUBT;
    }
}

static void resolve(struct target *target, struct parcel **parcels, size_t count)
{
    struct service *service = service_of(target);
    service_advance(service, service->sim->machine.ticks);
    for (size_t i = 0; i < count; i++)
        resolve_one(target, parcels[i]);
}

static void await(struct target *target, int64_t duration)
{
    struct service *service = service_of(target);
    struct machine *machine = &service->sim->machine;
    for (const struct request *request = service->requests; request; request = request->next)
        if (request->parcel && request->target == target &&
            request->answers - machine->ticks < duration)
            duration = request->answers - machine->ticks;
    machine->world.sleep(&machine->world, duration > 0 ? duration : 0);
    service_advance(service, machine->ticks);
    for (struct request *request = service->requests; request; request = request->next)
        if (request->parcel && request->target == target && request->answers <= machine->ticks)
            answer(service, request);
}

static void abandon(struct target *target)
{
    for (struct request *request = service_of(target)->requests; request; request = request->next)
        if (request->target == target)
            request->parcel = NULL;
    free(target);
}

struct target *service_connect(struct service *service)
{
    static const struct target_calls calls = {
        .publish = publish,
        .resolve = resolve,
        .await = await,
        .free = abandon,
    };
    const struct sim *sim = service->sim;
    struct connection *connection = memory_new(1, sizeof *connection);
    *connection = (struct connection){
        .target = {.calls = &calls,
                   .idempotent = sim->plan.receiver == RECEIVER_IDEMPOTENT,
                   .lanes = sim->view->target.parallel,
                   .grace = sim->plan.receiver == RECEIVER_PROBED ? GRACE : 0},
        .service = service,
    };
    return &connection->target;
}

struct service *service_new(struct sim *sim)
{
    struct service *service = memory_new(1, sizeof *service);
    service->sim = sim;
    return service;
}

void service_free(struct service *service)
{
    while (service->requests) {
        struct request *request = service->requests;
        service->requests = request->next;
        free(request->name);
        free(request->key);
        buffer_free(&request->bytes);
        free(request);
    }
    table_free(&service->booked, NULL);
    free(service);
}
