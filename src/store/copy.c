#include "eoio/store/copy.h"

#include "eoio/store/handle.h"
#include "eoio/store/payloads.h"
#include "eoio/store/tables.h"

enum {
    BATCH_ROWS = 8192,
    BATCH_BYTES = 2 * 1024 * 1024,
};

static bool has_failed(const struct store *from, const struct error *err)
{
    return store_failed(from) || err->kind;
}

static void delete_rows(struct store *store)
{
    struct db *db = &store->keys;
    for (size_t i = table_count; i-- > 0;)
        db_run(db, db_keep(db, text_format("DELETE FROM %s", tables[i].name)), "");
    if (store_is_shared(store))
        db_run(db, "DELETE FROM chunks", "");
}

struct pouring {
    struct payload_writer *writer;
    int64_t id;
    uint64_t offset;
};

static bool pour(void *context, const void *bytes, size_t size, struct error *err)
{
    struct pouring *pouring = context;
    pouring->offset += size;
    return payload_writer_add(pouring->writer, pouring->id, pouring->offset - size, bytes, size,
                              err);
}

/* Ids that were given out and never used may still stand in names on a server. */
static void reserve_ids(struct store *from, struct payload_writer *writer, struct error *err)
{
    int64_t next = store_is_shared(from)
                       ? db_number(&from->keys, "SELECT next_id FROM counters", "")
                       : db_number(&from->payloads, "SELECT next_id FROM identity", "");
    int64_t first = 0;
    if (db_report(&from->payloads, err) && next > 1)
        payload_writer_reserve(writer, (size_t)next - 1, &first, err);
}

static void copy_payloads(struct store *from, struct store *to, struct error *err)
{
    struct payload_writer *writer = payload_writer_new(to);
    reserve_ids(from, writer, err);
    struct query *query =
        db_walk(&from->keys, "SELECT id, size, sha256 FROM files ORDER BY id", "");
    while (!err->kind && db_row(&from->keys, query)) {
        struct row row = {&from->keys, query, 0};
        struct pouring pouring = {writer, row_number(&row), 0};
        uint64_t size = (uint64_t)row_number(&row);
        struct digest sha256 = row_digest(&row);
        struct payload_reader reader;
        payload_reader_open(&reader, from, pouring.id, size, &sha256);
        if (!source_pour(&reader.source, &(struct sink){pour, &pouring}, err) &&
            err->kind == ERROR_INVALID)
            error_clear(err);
        payload_reader_close(&reader);
    }
    db_done(query);
    if (!has_failed(from, err))
        payload_writer_flush(writer, err);
    payload_writer_free(writer);
}

static void add_row(struct rows *rows, const char *types, struct query *query)
{
    size_t count = rows->count;
    for (int i = 0; types[i]; i++) {
        if (types[i] == 'i')
            rows_add(rows, "i", query_number(query, i));
        else
            rows_add(rows, "t", query_text(query, i));
    }
    rows->types = types;
    rows->count = count + 1;
}

static void insert_rows(struct db *db, const struct table_shape *table, struct rows *rows,
                        struct error *err)
{
    struct buffer sql = {0};
    buffer_format(&sql, "INSERT INTO %s (%s) SELECT c0", table->name, table->columns);
    for (size_t i = 1; table->types[i]; i++)
        buffer_format(&sql, ", c%zu", i);
    buffer_text(&sql, " FROM batch(?)");
    db_begin(db);
    db_run(db, db_keep(db, buffer_take(&sql)), "r", rows);
    db_end(db, true, err);
    rows_free(rows);
}

static void copy_table(struct db *from, struct db *to, const struct table_shape *table,
                       struct error *err)
{
    struct rows rows = {0};
    struct query *query = db_walk(
        from, db_keep(from, text_format("SELECT %s FROM %s", table->columns, table->name)), "");
    while (!err->kind && db_row(from, query)) {
        add_row(&rows, table->types, query);
        if (rows.count == BATCH_ROWS || rows.texts.size >= BATCH_BYTES)
            insert_rows(to, table, &rows, err);
    }
    db_done(query);
    if (rows.count)
        insert_rows(to, table, &rows, err);
}

/* Each may be as large as a file, so they go one at a time. */
static void copy_bodies(struct db *from, struct db *to, struct error *err)
{
    struct query *ids = db_walk(from, "SELECT delivery FROM bodies", "");
    while (!err->kind && db_row(from, ids)) {
        int64_t id = query_number(ids, 0);
        struct query *body = db_query(from, "SELECT bytes FROM bodies WHERE delivery = ?", "i", id);
        if (!db_row(from, body))
            continue;
        size_t size = 0;
        const void *bytes = query_bytes(body, 0, &size);
        db_begin(to);
        db_run(to, "INSERT INTO bodies (delivery, bytes) VALUES (?, ?)", "ib", id, bytes, size);
        db_end(to, true, err);
        db_done(body);
    }
    db_done(ids);
}

static bool set_id(struct db *db, const char *sql, const char *id, struct error *err)
{
    db_begin(db);
    db_run(db, sql, "t", id);
    return db_end(db, true, err);
}

static bool take_id(struct store *to, const char *id, struct error *err)
{
    if (store_is_shared(to))
        return set_id(&to->keys, "UPDATE jobs SET store = ? WHERE id = this_job()", id, err);
    return set_id(&to->payloads, "UPDATE identity SET store = ?", id, err) &&
           set_id(&to->keys, "UPDATE identity SET store = ?", id, err);
}

bool copy_store(struct store *from, struct store *to, struct error *err)
{
    db_begin(&to->keys);
    delete_rows(to);
    if (!db_end(&to->keys, true, err))
        return false;
    store_view(from);
    copy_payloads(from, to, err);
    for (const struct table_shape *table = tables;
         table < tables + table_count && !has_failed(from, err); table++) {
        if (text_equal(table->name, "bodies"))
            copy_bodies(&from->keys, &to->keys, err);
        else
            copy_table(&from->keys, &to->keys, table, err);
    }
    return store_end(from, err) && !err->kind && take_id(to, store_id(from), err);
}

static void delete_job(struct store *store)
{
    delete_rows(store);
    db_run(&store->keys, "DELETE FROM counters", "");
    db_run(&store->keys, "DELETE FROM jobs WHERE id = this_job()", "");
}

bool copy_install(struct store *copy, const char *job, struct store *former, struct error *err)
{
    struct db *db = former ? &former->keys : &copy->keys;
    db_begin(db);
    if (former)
        delete_job(former);
    else if (db_number(db, "SELECT 1 FROM jobs WHERE name = ?", "t", job))
        error_set(&db->failure, ERROR_BUSY,
                  "%s has begun a new store meanwhile. Stop the job on every host, and repeat this",
                  job);
    if (!db_number(db, "UPDATE jobs SET name = ? WHERE name = ? RETURNING 1", "tt", job,
                   copy->job) &&
        !db->failure.kind)
        error_set(&db->failure, ERROR_BUSY, "another restore of %s was at work", job);
    return db_end(db, true, err);
}

/* The commit of copy_install() may be on its way still, if its answer was lost. */
bool copy_discard(struct store *copy, struct error *err)
{
    struct db *db = &copy->keys;
    db_begin(db);
    if (db_number(db, "SELECT 1 FROM jobs WHERE name = ? FOR UPDATE", "t", copy->job))
        delete_job(copy);
    return db_end(db, true, err);
}
