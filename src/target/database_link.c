#include "eoio/target/database_link.h"

#include "eoio/base/memory.h"
#include "eoio/base/stop.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/time.h>

enum {
    ORDER_BYTES = 4 * 1024 * 1024,
    STOP_GRACE = 2000,
    LEAVING_LIMIT = 1000,
    /* In seconds. A process reads and writes a message without waiting for anything else. */
    MESSAGE_LIMIT = 30,
    REPORTS_AT_ONCE = 8,
};

/* Frees `message`. A process that has not taken it is found out by its silence or its end. */
static void send_message(const struct link *link, struct message *message)
{
    for (size_t done = 0; done < message->bytes.size;) {
        ssize_t sent = send(link->process.socket, message->bytes.data + done,
                            message->bytes.size - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR) {
            shutdown(link->process.socket, SHUT_RDWR);
            break;
        }
        done += sent > 0 ? (size_t)sent : 0;
    }
    buffer_free(&message->bytes);
}

static bool read_process(void *context, void *into, size_t size)
{
    const struct link *link = context;
    for (size_t done = 0; done < size;) {
        ssize_t got = recv(link->process.socket, (char *)into + done, size - done, 0);
        if (got == 0 || (got < 0 && errno != EINTR))
            return false;
        done += got > 0 ? (size_t)got : 0;
    }
    return true;
}

static bool is_readable(const struct link *link, int patience)
{
    return poll(&(struct pollfd){.fd = link->process.socket, .events = POLLIN}, 1, patience) > 0;
}

static bool start_process(struct link *link, struct error *err)
{
    if (!subprocess_start(&link->process, DATABASE_ARGUMENT, err)) {
        err->kind = ERROR_UNREACHABLE;
        return error_wrap(err, "cannot start a process for the database's driver");
    }
    struct timeval limit = {.tv_sec = MESSAGE_LIMIT};
    setsockopt(link->process.socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    setsockopt(link->process.socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    struct message message = {0};
    char *directory = link->settings->directory;
    uint64_t timeout = (uint64_t)link->settings->timeout;
    order_carry_settings(&message, link->settings->database, &directory, &timeout);
    send_message(link, &message);
    return true;
}

static void add_text(struct texts *texts, const char *bytes)
{
    char *text = text_utf8(bytes ? bytes : "");
    texts_add(texts, text);
    free(text);
}

/* A body that cannot be read is left out, and so fails when its turn has come. */
static bool add_body(struct buffer *bodies, const struct source *body)
{
    size_t before = bodies->size;
    struct error later = {0};
    bool added = body->size <= ORDER_BYTES - before &&
                 (!body->size || body->read(body, 0, buffer_extend(bodies, (size_t)body->size),
                                            (size_t)body->size, &later));
    if (later.kind)
        buffer_cut(bodies, before);
    error_clear(&later);
    return added;
}

static void describe_files(const struct link *link, struct order *order)
{
    bool fits = order->kind == ORDER_LOAD;
    for (size_t i = 0; i < link->count; i++) {
        const struct parcel *parcel = link->parcels[i];
        texts_add(&order->keys, parcel->key);
        add_text(&order->names, parcel->name);
        add_text(&order->lanes, parcel->lane);
        texts_add(&order->seqs, parcel->seq);
        buffer_add(&order->sizes, &parcel->body.size, sizeof parcel->body.size);
        fits = fits && add_body(&order->bodies, &parcel->body);
    }
}

static void send_order(const struct link *link, struct order *order)
{
    struct message message = {0};
    order_carry(&message, order);
    order_free(order);
    send_message(link, &message);
}

void link_begin(struct link *link, struct order order, struct parcel **parcels, size_t count)
{
    link->busy = true;
    link->kind = order.kind;
    link->parcels = memory_new(count, sizeof(struct parcel *));
    for (link->count = 0; link->count < count; link->count++)
        link->parcels[link->count] = parcels[link->count];
    link->stopping = 0;
    /* One that rests has nothing to say, so it has ended. */
    if (link->process.pid && is_readable(link, 0))
        subprocess_end(&link->process);
    if (!link->process.pid && !start_process(link, &link->report.error)) {
        link->report.step = STEP_FINISHED;
        return;
    }
    describe_files(link, &order);
    send_order(link, &order);
    link->heard = world_ticks();
}

static bool take_report(struct link *link)
{
    struct message message = {0};
    bool ok = message_receive(&message, read_process, link);
    if (ok)
        order_carry_report(&message, &link->report);
    buffer_free(&message.bytes);
    return ok;
}

static void reply(struct link *link)
{
    struct order_report *report = &link->report;
    struct buffer piece = {0};
    struct error error = {0};
    struct message message = {0};
    if (report->step == STEP_READY) {
        report->step = fence_holds(link->target->fence, &error) ? STEP_COMMITTING : STEP_WORKING;
    } else {
        const struct source *body = &link->parcels[report->file]->body;
        size_t size = (size_t)MIN(body->size - report->offset, ORDER_PIECE);
        if (!body->read(body, report->offset, buffer_extend(&piece, size), size, &error))
            buffer_free(&piece);
        report->step = STEP_WORKING;
    }
    order_carry_reply(&message, &piece, &error);
    buffer_free(&piece);
    error_clear(&error);
    send_message(link, &message);
}

static void tell_of_silence(const struct link *link, struct error *err)
{
    static const char *const steps[] = {
        [STEP_CONNECTING] = "the login",
        [STEP_WORKING] = "a statement",
        [STEP_COMMITTING] = "the commit",
    };
    char *limit = text_duration(link->settings->timeout);
    error_set(err, ERROR_UNREACHABLE, "timed out: the database has not answered %s within %s",
              steps[link->report.step], limit);
    free(limit);
}

static void tell_of_end(int status, struct error *err)
{
    char *end = subprocess_describe_end(status);
    if (subprocess_has_crashed(status))
        error_set(err, ERROR_FAILED, "the database's driver has crashed (%s)", end);
    else
        error_set(err, ERROR_UNREACHABLE, "the process for the database's driver has ended (%s)",
                  end);
    free(end);
}

/* Makes the last report for a process that has not. */
static void cut_off(struct link *link, bool ended)
{
    struct order_report *report = &link->report;
    int status = subprocess_end(&link->process);
    if (link->kind == ORDER_LOAD && report->done == link->count)
        error_clear(&report->error);
    else if (ended)
        tell_of_end(status, &report->error);
    else if (link->stopping)
        error_set(&report->error, ERROR_STOPPED, "eoio is stopping");
    else
        tell_of_silence(link, &report->error);
    report->unknown = report->step == STEP_COMMITTING;
    report->step = STEP_FINISHED;
}

bool link_advance(struct link *link)
{
    struct order_report *report = &link->report;
    for (int i = 0; i < REPORTS_AT_ONCE && report->step != STEP_FINISHED && is_readable(link, 0);
         i++) {
        if (!take_report(link))
            cut_off(link, true);
        else if (report->step == STEP_READING || report->step == STEP_READY)
            reply(link);
        link->heard = world_ticks();
    }
    int64_t now = world_ticks();
    if (!link->stopping && stop_requested())
        link->stopping = now;
    if (report->step != STEP_FINISHED && (now - link->heard >= link->settings->timeout ||
                                          (link->stopping && now - link->stopping >= STOP_GRACE)))
        cut_off(link, false);
    return report->step == STEP_FINISHED;
}

/* After a failure nothing is taken for granted: the next order gets a new connection, and the
 * statements as they are then. */
void link_settle(struct link *link)
{
    enum error_kind failure = link->report.error.kind;
    order_report_free(&link->report);
    free(link->parcels);
    link->parcels = NULL;
    link->busy = false;
    if (failure == ERROR_UNREACHABLE)
        subprocess_end(&link->process);
    else if (failure)
        link_close(link);
}

void link_close(struct link *link)
{
    if (link->process.pid && !link->busy) {
        send_order(link, &(struct order){.kind = ORDER_LEAVE});
        is_readable(link, LEAVING_LIMIT);
    }
    subprocess_end(&link->process);
    order_report_free(&link->report);
    free(link->parcels);
    *link = (struct link){.target = link->target, .settings = link->settings};
}
