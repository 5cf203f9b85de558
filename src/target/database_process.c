/* The process that holds one connection, and carries out a database target's orders. */

#include "eoio/base/file.h"
#include "eoio/base/memory.h"
#include "eoio/base/subprocess.h"
#include "eoio/core/sqlstate.h"
#include "eoio/target/database_order.h"
#include "eoio/target/key_table.h"
#include "eoio/target/loader.h"

#include <errno.h>
#include <locale.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    PULSE_INTERVAL = 20,
    /* A connection that has rested this long may have been closed meanwhile. */
    STALE_AFTER = 100,
};

struct process {
    struct database_settings settings;
    char *directory; /* The job file's, in which drivers look for files. */
    struct odbc odbc;
    struct key_table keys;
    struct loader *loader;
    bool spoiled;     /* A rollback has failed, so the driver may be wrong about its transaction. */
    int64_t reported; /* Ticks. */

    struct order order;
    struct order_report report;
    bool *there; /* For each file, whether its key is known to be in the table. */

    size_t file;    /* The one whose body is being read, ... */
    uint64_t start; /* ... and where it would start among the order's bodies. */
    struct buffer piece;
    uint64_t piece_offset;
};

/* A driver may wait for ever, and what it holds in the database must not outlast eoio. */
static void *await_parents_end(void *unused)
{
    (void)unused;
    struct pollfd parent = {.fd = STDIN_FILENO, .events = POLLRDHUP};
    while (poll(&parent, 1, -1) <= 0)
        continue;
    _exit(0);
}

static void report(struct process *process, enum order_step step)
{
    struct message message = {0};
    process->report.step = step;
    order_carry_report(&message, &process->report);
    subprocess_write(message.bytes.data, message.bytes.size);
    buffer_free(&message.bytes);
    process->reported = world_ticks();
}

static void pulse(void *context)
{
    struct process *process = context;
    if (process->order.kind != ORDER_LEAVE && world_ticks() - process->reported >= PULSE_INTERVAL)
        report(process, process->report.step);
}

static uint64_t size_of(const struct process *process, size_t file)
{
    uint64_t size = 0;
    memcpy(&size, process->order.sizes.data + file * sizeof size, sizeof size);
    return size;
}

static bool await_reply(struct process *process, enum order_step step, struct error *err)
{
    struct message message = {0};
    report(process, step);
    process->report.step = STEP_WORKING;
    buffer_free(&process->piece);
    error_clear(err);
    message_receive(&message, subprocess_read, NULL);
    order_carry_reply(&message, &process->piece, err);
    buffer_free(&message.bytes);
    return !err->kind;
}

static bool fetch_piece(struct process *process, uint64_t offset, struct error *err)
{
    process->report.file = process->file;
    process->report.offset = process->piece_offset = offset;
    return await_reply(process, STEP_READING, err);
}

static bool read_body(const struct source *source, uint64_t offset, void *into, size_t size,
                      struct error *err)
{
    struct process *process = source->context;
    const struct buffer *bodies = &process->order.bodies;
    if (process->start + source->size <= bodies->size) {
        if (size)
            memcpy(into, bodies->data + process->start + offset, size);
        return true;
    }
    for (size_t done = 0, part = 0; done < size; done += part, offset += part) {
        bool held =
            offset >= process->piece_offset && offset < process->piece_offset + process->piece.size;
        if (!held && !fetch_piece(process, offset, err))
            return false;
        size_t skipped = (size_t)(offset - process->piece_offset);
        part = MIN(size - done, process->piece.size - skipped);
        memcpy((char *)into + done, process->piece.data + skipped, part);
    }
    return true;
}

static void disconnect(struct process *process)
{
    loader_free(process->loader);
    process->loader = NULL;
    process->spoiled = false;
    key_table_close(&process->keys);
    odbc_close(&process->odbc);
}

/* Paths of the job's own are relative to where eoio was started, and a driver's to the job file. */
static bool log_in(struct process *process, struct error *err)
{
    char *password = NULL;
    bool ok = secret_read(&process->settings.password, &password, err) &&
              (!process->directory || chdir(process->directory) == 0 ||
               error_system(err, errno, "cannot enter %s", process->directory));
    if (!ok)
        err->kind = ERROR_UNREACHABLE;
    ok = ok && odbc_connect(&process->odbc, process->settings.odbc, password,
                            process->order.kind == ORDER_CHECK, err);
    secret_forget(password);
    return ok;
}

static bool get_ready(struct process *process, struct error *err)
{
    bool stale = process->odbc.connected && world_ticks() - process->reported >= STALE_AFTER;
    if (process->spoiled || (stale && !key_table_answers(&process->keys)))
        disconnect(process);
    if (!process->odbc.connected &&
        !(log_in(process, err) && key_table_open(&process->keys, NULL, err)))
        return false;
    report(process, STEP_WORKING);
    return true;
}

static bool get_loader(struct process *process, struct error *err)
{
    if (!process->loader)
        process->loader = loader_new(&process->odbc, &process->settings, err);
    return process->loader;
}

static bool add_files(struct process *process, size_t first, size_t count, struct error *err)
{
    const struct order *order = &process->order;
    char *key = NULL;
    process->start = 0;
    for (size_t i = 0; i < first + count; process->start += size_of(process, i++)) {
        if (i < first || process->there[i])
            continue;
        struct loaded_file file = {order->names.items[i],
                                   order->lanes.items[i],
                                   order->seqs.items[i],
                                   order->keys.items[i],
                                   {size_of(process, i), read_body, process}};
        key = file.key;
        process->file = i;
        buffer_free(&process->piece);
        if (!loader_add(process->loader, &file, err))
            return false;
    }
    return loader_flush(process->loader, err) &&
           (!key || key_table_holds(&process->keys, key, err));
}

/* A database that names a fault of the rows, or a conflict, has rolled back. */
static bool commit(struct process *process, struct error *err)
{
    struct sql_judgement judgement;
    if (!await_reply(process, STEP_READY, err))
        return false;
    process->report.step = STEP_COMMITTING;
    if (odbc_commit(&process->odbc, err))
        return true;
    sqlstate_judge(err->text, &judgement);
    process->report.unknown = err->kind != ERROR_FAILED || judgement.verdict == SQL_VERDICT_OPEN;
    process->report.absent = !process->report.unknown;
    return error_wrap(err, "at the commit");
}

/* One transaction, for so many of the next files. */
static bool transact(struct process *process, size_t count, uint64_t singly, struct error *err)
{
    struct order_report *state = &process->report;
    size_t first = (size_t)state->done;
    error_clear(err);
    loader_restart(process->loader, singly);
    state->absent = key_table_claim(&process->keys, process->order.keys.items + first, count,
                                    (int64_t)process->order.time, loader_calls(process->loader),
                                    process->there + first, err);
    if (state->absent && add_files(process, first, count, err) && commit(process, err)) {
        state->done += count;
        report(process, STEP_WORKING);
        return true;
    }
    state->absent &= !process->there[first];
    struct error undoing = {0};
    if (err->kind != ERROR_UNREACHABLE && !odbc_rollback(&process->odbc, &undoing)) {
        process->spoiled = true;
        if (undoing.kind == ERROR_REFUSED) {
            error_wrap(&undoing, "%s", err->text);
            error_copy(err, &undoing);
        }
    }
    error_clear(&undoing);
    return false;
}

/* PostgreSQL lets no one statement change a row twice, though each set of values by itself may. */
static bool needs_single_rows(const struct error *err)
{
    struct sql_judgement judgement;
    return sqlstate_judge(err->text, &judgement) && text_equal(judgement.state, "21000");
}

/* What fails is tried again in halves, until one file is left, and then row by row. So those before
 * a bad file arrive, and the error names its row, with no savepoint to slow the good ones. */
static bool load(struct process *process, struct error *err)
{
    struct order_report *state = &process->report;
    size_t total = process->order.keys.count;
    size_t most = process->order.wary ? 1 : total;
    size_t growth = 2;
    uint64_t singly = UINT64_MAX;
    while (state->done < total) {
        size_t count = MIN(most, total - (size_t)state->done);
        if (transact(process, count, singly, err)) {
            most = MIN(most * growth, total);
            singly = UINT64_MAX;
            continue;
        }
        uint64_t first = 0;
        bool bulk = loader_failed_in_bulk(process->loader, &first);
        if (state->unknown || (err->kind != ERROR_FAILED && err->kind != ERROR_INVALID) ||
            (count == 1 && (!bulk || first >= singly)))
            return false;
        bool apart = bulk && needs_single_rows(err);
        state->absent = false;
        if (!get_ready(process, err) || !get_loader(process, err))
            return false;
        if (apart) {
            loader_stop_gathering(process->loader);
        } else if (count > 1) {
            most = count / 2;
            growth = 1;
        } else {
            singly = first;
        }
    }
    return true;
}

static bool ask(struct process *process, struct error *err)
{
    const struct order *order = &process->order;
    if (!key_table_claim(&process->keys, order->keys.items, order->keys.count, (int64_t)order->time,
                         false, process->there, err) ||
        !odbc_rollback(&process->odbc, err))
        return false;
    buffer_add(&process->report.there, process->there, order->keys.count * sizeof *process->there);
    return true;
}

static bool check(struct process *process, struct error *err)
{
    struct texts *notes = &process->report.notes;
    if (!log_in(process, err))
        return false;
    report(process, STEP_WORKING);
    char *system = odbc_info(&process->odbc, SQL_DBMS_NAME);
    char *version = odbc_info(&process->odbc, SQL_DBMS_VER);
    char *note = text_format("connected to %s %s", system, version);
    texts_add(notes, note);
    free(note);
    free(version);
    free(system);
    /* An administrator should hear of the table even if a statement is wrong too. */
    struct error table = {0};
    bool ok = key_table_open(&process->keys, notes, &table);
    bool fits = get_loader(process, err) && loader_check(process->loader, notes, err);
    if (!ok && fits)
        error_copy(err, &table);
    else if (!ok)
        error_wrap(err, "%s Also", table.text);
    error_clear(&table);
    return ok && fits;
}

static bool carry_out(struct process *process, struct error *err)
{
    enum order_kind kind = process->order.kind;
    if (kind == ORDER_CHECK)
        return check(process, err);
    if (!get_ready(process, err))
        return false;
    if (kind == ORDER_PRUNE)
        return key_table_prune(&process->keys, (int64_t)process->order.time, err);
    return kind == ORDER_ASK ? ask(process, err) : get_loader(process, err) && load(process, err);
}

static bool serve_order(struct process *process)
{
    struct message message = {0};
    message_receive(&message, subprocess_read, NULL);
    order_carry(&message, &process->order);
    buffer_free(&message.bytes);
    if (process->order.kind == ORDER_LEAVE)
        return false;
    process->there = memory_new(process->order.keys.count, sizeof *process->there);
    if (carry_out(process, &process->report.error))
        error_clear(&process->report.error);
    report(process, STEP_FINISHED);
    free(process->there);
    buffer_free(&process->piece);
    order_report_free(&process->report);
    order_free(&process->order);
    return true;
}

/* Drivers take the encoding of text from the locale, or from variables of their own. */
static void speak_utf8(void)
{
    setenv("LC_ALL", "C.UTF-8", true);
    setenv("PGCLIENTENCODING", "UTF8", true);
    setenv("NLS_LANG", ".AL32UTF8", false);
    setlocale(LC_CTYPE, "");
}

static void make_absolute(char **path)
{
    char *here = *path ? getcwd(NULL, 0) : NULL;
    char *absolute = here ? file_join(here, *path) : NULL;
    if (absolute)
        text_replace(path, absolute);
    free(absolute);
    free(here);
}

void database_process_run(void)
{
    subprocess_begin("eoio-database");
    speak_utf8();
    pthread_t guard;
    if (pthread_create(&guard, NULL, await_parents_end, NULL) != 0)
        _exit(0);
    struct process process = {0};
    struct message message = {0};
    uint64_t timeout = 0;
    message_receive(&message, subprocess_read, NULL);
    order_carry_settings(&message, &process.settings, &process.directory, &timeout);
    buffer_free(&message.bytes);
    make_absolute(&process.directory);
    make_absolute(&process.settings.sql);
    make_absolute(&process.settings.password.file);
    process.odbc = (struct odbc){(int64_t)timeout, pulse, .context = &process};
    process.keys =
        (struct key_table){&process.odbc, process.settings.table, .owner = process.settings.owner};
    while (serve_order(&process))
        continue;
    disconnect(&process);
    _exit(0);
}
