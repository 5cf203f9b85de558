#include "eoio/target/loader.h"

#include "eoio/base/file.h"
#include "eoio/base/memory.h"
#include "eoio/core/sqlstate.h"
#include "eoio/target/connection_string.h"
#include "eoio/target/engines.h"
#include "eoio/target/sql_dates.h"

#include <inttypes.h>
#include <libxml/xmlstring.h>
#include <stdlib.h>
#include <string.h>

enum {
    PACKET_MARGIN = 4096, /* For all that goes to MariaDB with a payload. */
    RECENT_ROWS = 2048,   /* More than a query gathers. */
};

/* How a statement takes a parameter. It is asked only where that matters. */
enum taking {
    TAKES_UNKNOWN,
    TAKES_TEXT,
    TAKES_BYTES,
    TAKES_DATE,
};

struct step {
    const struct statement *statement;
    struct sql_query *query;
    struct sql_value *values;
    enum taking *takings;
};

struct place {
    uint64_t number; /* 0 for a file as a whole. */
    uint64_t line;
};

struct loader {
    struct odbc *odbc;
    const struct database_settings *settings;
    struct statements statements;
    struct step *steps;
    struct row_reader *rows;
    uint64_t packet; /* The most that the database takes in one statement. */

    struct sql_value facts[PARAMETER_COLUMN]; /* Of the present file. */
    uint64_t added;                           /* Rows, in this transaction. */
    uint64_t singly;
    struct place recent[RECENT_ROWS];
};

static bool read_statements(const struct database_settings *settings,
                            const struct sql_dialect *dialect, struct statements *statements,
                            struct error *err)
{
    char *text = file_read_text(settings->sql, err);
    const struct texts none = {0};
    bool ok =
        text &&
        (xmlCheckUTF8((const xmlChar *)text) ||
         error_set(err, ERROR_USAGE, "%s is not UTF-8; save it in that encoding", settings->sql)) &&
        statements_parse(statements, text, settings->sql,
                         settings->rows ? &settings->rows->columns : &none, dialect, err);
    free(text);
    if (!ok)
        err->kind = ERROR_USAGE;
    return ok;
}

/* Unless the connection string names a known driver, only what every database refuses is wrong. */
bool database_verify(const struct database_settings *settings, struct error *err)
{
    char *driver = connection_string_get(settings->odbc, "Driver");
    const struct sql_dialect *named = sql_dialect_named(driver ? driver : "");
    bool known = *named->clues;
    bool ok = false;
    free(driver);
    for (size_t i = sql_dialect_count; !ok && i-- > 0;) {
        struct statements statements = {0};
        ok = (!known || named == &sql_dialects[i]) &&
             read_statements(settings, &sql_dialects[i], &statements, err);
        statements_free(&statements);
    }
    if (ok)
        error_clear(err);
    return ok;
}

static bool study_engines(struct loader *loader, struct error *err)
{
    struct odbc *odbc = loader->odbc;
    struct texts packet = {0};
    bool ok = odbc_run(odbc, "SELECT @@max_allowed_packet", &packet, err);
    if (packet.count)
        loader->packet = strtoull(packet.items[0], NULL, 10);
    texts_free(&packet);
    for (size_t i = 0; ok && i < loader->statements.count; i++)
        ok = engines_check(odbc, loader->statements.items[i].sql, err);
    return ok && odbc_rollback(odbc, err);
}

struct loader *loader_new(struct odbc *odbc, const struct database_settings *settings,
                          struct error *err)
{
    struct loader *loader = memory_new(1, sizeof *loader);
    loader->odbc = odbc;
    loader->settings = settings;
    loader->packet = UINT64_MAX;
    bool ok = read_statements(settings, odbc->dialect, &loader->statements, err);
    size_t count = loader->statements.count;
    loader->steps = memory_new(count, sizeof *loader->steps);
    /* Several statements take turns, row by row, since each may build on the one before. */
    for (size_t i = 0; i < count; i++) {
        const struct statement *statement = &loader->statements.items[i];
        loader->steps[i] = (struct step){statement, sql_query_new(odbc, statement, count == 1),
                                         memory_new(statement->count, sizeof(struct sql_value)),
                                         memory_new(statement->count, sizeof(enum taking))};
    }
    if (ok && settings->rows)
        ok = (loader->rows = row_reader_new(settings->rows, err));
    if (ok && (!odbc->dialect->is_mariadb || study_engines(loader, err)))
        return loader;
    if (err->kind != ERROR_REFUSED)
        err->kind = ERROR_UNREACHABLE;
    loader_free(loader);
    return NULL;
}

void loader_free(struct loader *loader)
{
    if (!loader)
        return;
    for (size_t i = 0; i < loader->statements.count; i++) {
        sql_query_free(loader->steps[i].query);
        free(loader->steps[i].values);
        free(loader->steps[i].takings);
    }
    free(loader->steps);
    statements_free(&loader->statements);
    row_reader_free(loader->rows);
    free(loader);
}

bool loader_calls(const struct loader *loader)
{
    for (size_t i = 0; i < loader->statements.count; i++)
        if (loader->statements.items[i].calls)
            return true;
    return false;
}

/* SQLite's driver prepares nothing, and PostgreSQL looks at rights only later. There the NULLs that
 * stand in for values may be a fault of their own. */
static bool explain(struct loader *loader, const struct step *step, struct error *err)
{
    char *sql = text_format("EXPLAIN %s", step->statement->sql);
    struct sql_judgement judgement;
    bool ok = sql_query_once(loader->odbc, sql, step->values, step->statement->count, NULL, err) ||
              (loader->odbc->dialect->syntax & SYNTAX_POSTGRESQL && err->kind == ERROR_FAILED &&
               sqlstate_judge(err->text, &judgement) && !text_equal(judgement.state, "42501"));
    if (ok)
        error_clear(err);
    free(sql);
    return ok;
}

static void add_note(struct texts *notes, char *note)
{
    texts_add(notes, note);
    free(note);
}

bool loader_check(struct loader *loader, struct texts *notes, struct error *err)
{
    struct odbc *odbc = loader->odbc;
    const struct database_settings *settings = loader->settings;
    size_t prepared = 0;
    for (bool creates = false; !creates && prepared < loader->statements.count; prepared++) {
        const struct step *step = &loader->steps[prepared];
        if (!odbc_begin(odbc, false, err) || !sql_query_prepare(step->query, err) ||
            (odbc->dialect->explains && !explain(loader, step, err)) || !odbc_rollback(odbc, err))
            return error_wrap(err, "%s:%zu", settings->sql, step->statement->line);
        creates = step->statement->creates;
    }
    add_note(notes, text_format("prepared %zu statement%s of %s; none was run%s", prepared,
                                prepared == 1 ? "" : "s", settings->sql,
                                prepared < loader->statements.count
                                    ? ". The others need what the last of these creates"
                                    : ""));
    for (size_t i = 0; settings->rows && i < settings->rows->columns.count; i++) {
        const char *column = settings->rows->columns.items[i];
        if (!statements_use(&loader->statements, PARAMETER_COLUMN + i))
            add_note(notes,
                     text_format("no statement uses :%.*s", (int)strcspn(column, "="), column));
    }
    return true;
}

void loader_restart(struct loader *loader, uint64_t singly)
{
    for (size_t i = 0; i < loader->statements.count; i++)
        sql_query_restart(loader->steps[i].query, NULL);
    loader->added = 0;
    loader->singly = singly;
}

/* Of a step that has just failed, or refused its values. */
static bool name_place(const struct loader *loader, const struct step *step, struct error *err)
{
    struct sql_query_progress progress = sql_query_progress(step->query);
    const struct place *place =
        &loader->recent[(progress.suspects ? progress.done : loader->added - 1) % RECENT_ROWS];
    struct buffer where = {0};
    if (place->number && progress.suspects <= 1)
        buffer_format(&where, "row %" PRIu64 " (line %" PRIu64 ")", place->number, place->line);
    if (loader->statements.count > 1)
        buffer_format(&where, "%sstatement %td", where.size ? ", " : "", step - loader->steps + 1);
    if (where.size)
        error_wrap(err, "%s", where.data);
    buffer_free(&where);
    return false;
}

/* A driver would end a text at its first NUL, and say nothing. */
static bool fit_payload(struct loader *loader, struct step *step, size_t parameter,
                        struct error *err)
{
    enum taking *taking = &step->takings[parameter];
    struct sql_value *value = &step->values[parameter];
    SQLSMALLINT type = 0;
    if (loader->odbc->dialect->binds_either)
        return true;
    if (*taking == TAKES_UNKNOWN) {
        if (!sql_query_type_of(loader->odbc, step->statement, parameter, &type, err))
            return false;
        bool bytes = type == SQL_BINARY || type == SQL_VARBINARY || type == SQL_LONGVARBINARY;
        *taking = bytes ? TAKES_BYTES : TAKES_TEXT;
    }
    value->binary |= *taking == TAKES_BYTES;
    return !value->binary || *taking == TAKES_BYTES ||
           error_set(err, ERROR_INVALID,
                     "the statement takes :payload as text, and the file is not UTF-8 or holds a "
                     "NUL. A binary column, such as a bytea, takes any file");
}

static bool leaves_no_guess(struct loader *loader, struct step *step, size_t parameter,
                            struct error *err)
{
    enum taking *taking = &step->takings[parameter];
    const struct sql_value *value = &step->values[parameter];
    size_t number = step->statement->parameters[parameter];
    bool date = false;
    if (number < PARAMETER_COLUMN || *taking == TAKES_TEXT || !sql_dates_is_unclear(value))
        return true;
    if (*taking == TAKES_UNKNOWN) {
        if (!sql_dates_is_taken(loader->odbc, step->statement, step->values, parameter, &date, err))
            return false;
        *taking = date ? TAKES_DATE : TAKES_TEXT;
    }
    const char *column = loader->settings->rows->columns.items[number - PARAMETER_COLUMN];
    int size = (int)strcspn(column, "=");
    bool mariadb = loader->odbc->dialect->is_mariadb;
    return *taking != TAKES_DATE ||
           error_set(err, ERROR_INVALID,
                     "the database would guess the order of day, month and year in %.20s. Give it "
                     "in the statement, as in %s(:%.*s, '%s')",
                     value->bytes, mariadb ? "STR_TO_DATE" : "to_date", size, column,
                     mariadb ? "%d.%m.%Y" : "DD.MM.YYYY");
}

static bool run_step(struct loader *loader, struct step *step, const struct cell *cells,
                     struct error *err)
{
    const struct statement *statement = step->statement;
    uint64_t size = PACKET_MARGIN;
    for (size_t i = 0; i < statement->count; i++) {
        size_t parameter = statement->parameters[i];
        if (parameter < PARAMETER_COLUMN)
            step->values[i] = loader->facts[parameter];
        else
            step->values[i] = (struct sql_value){cells[parameter - PARAMETER_COLUMN].text,
                                                 cells[parameter - PARAMETER_COLUMN].size, false};
        size += step->values[i].size;
        if (parameter == PARAMETER_PAYLOAD && !fit_payload(loader, step, i, err))
            return false;
    }
    /* The server would only hang up, which looks like an outage. */
    if (size > loader->packet)
        return error_set(
            err, ERROR_INVALID,
            "its values are too large for the database's max_allowed_packet of %" PRIu64
            " bytes. Raise that",
            loader->packet);
    for (size_t i = 0; i < statement->count; i++)
        if (!leaves_no_guess(loader, step, i, err))
            return false;
    return sql_query_add(step->query, step->values, err) &&
           (loader->added < loader->singly || sql_query_flush(step->query, err));
}

static bool add_row(void *context, const struct row *row, struct error *err)
{
    struct loader *loader = context;
    loader->recent[loader->added++ % RECENT_ROWS] = (struct place){row->number, row->line};
    for (struct step *step = loader->steps; step < loader->steps + loader->statements.count; step++)
        if (!run_step(loader, step, row->cells, err))
            return name_place(loader, step, err);
    return true;
}

static bool read_payload(struct loader *loader, const struct source *body, struct buffer *payload,
                         struct error *err)
{
    if (body->size > loader->settings->max_size) {
        char *limit = text_size(loader->settings->max_size);
        error_set(err, ERROR_INVALID,
                  "it is larger than the %s allowed for :payload, which a driver holds in memory "
                  "up to four times. Set [content] max_size, or load it by rows",
                  limit);
        free(limit);
        return false;
    }
    size_t size = (size_t)body->size;
    char *bytes = buffer_extend(payload, size);
    if (size && !body->read(body, 0, bytes, size, err))
        return false;
    loader->facts[PARAMETER_PAYLOAD] = (struct sql_value){
        bytes, size, strlen(bytes) < size || !xmlCheckUTF8((const xmlChar *)bytes)};
    return true;
}

bool loader_add(struct loader *loader, const struct loaded_file *file, struct error *err)
{
    loader->facts[PARAMETER_FILE] = sql_value_of(file->name);
    loader->facts[PARAMETER_LANE] = sql_value_of(file->lane);
    loader->facts[PARAMETER_SEQ] = sql_value_of(file->seq);
    loader->facts[PARAMETER_KEY] = sql_value_of(file->key);
    struct buffer payload = {0};
    bool whole = statements_use(&loader->statements, PARAMETER_PAYLOAD);
    bool ok = !whole || read_payload(loader, &file->body, &payload, err);
    struct source body = whole ? source_of_buffer(&payload) : file->body;
    const struct cell none = {0};
    ok = ok && (loader->rows ? row_reader_each(loader->rows, &body, add_row, loader, err)
                             : add_row(loader, &(struct row){.cells = &none}, err));
    buffer_free(&payload);
    return ok;
}

bool loader_flush(struct loader *loader, struct error *err)
{
    return sql_query_flush(loader->steps->query, err) || name_place(loader, loader->steps, err);
}

bool loader_failed_in_bulk(const struct loader *loader, uint64_t *first)
{
    struct sql_query_progress progress = sql_query_progress(loader->steps->query);
    *first = progress.done;
    return progress.suspects > 1;
}

void loader_stop_gathering(struct loader *loader)
{
    sql_query_stop_gathering(loader->steps->query);
}
