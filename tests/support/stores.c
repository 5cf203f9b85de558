#include "support/stores.h"

#include "eoio/store/payloads.h"
#include "support/engines.h"
#include "support/postgres.h"

#include <sqlite3.h>
#include <string.h>

enum {
    MIB = 1024 * 1024
};

const char *stores_place(void)
{
    if (!engine_is_postgres())
        return scratch();
    const struct postgres *server = postgres_shared();
    return postgres_url(server->port, postgres_database(server));
}

struct store *stores_open(const char *place)
{
    struct error err = {0};
    bool created = false;
    struct store *store = store_create(location_of(place), "JOB", &world_real, &created, &err);
    assert_ok(store != NULL, &err);
    return store;
}

void stores_tamper(const char *place, const char *file, const char *sql)
{
    if (location_is_url(place)) {
        postgres_sql(postgres_shared(), strrchr(place, '/') + 1,
                     format("SET search_path = eoio; SET eoio.job = 1; %s", sql));
        return;
    }
    sqlite3 *db = NULL;
    assert_int_equal(sqlite3_open(format("%s/%s", place, file), &db), SQLITE_OK);
    assert_int_equal(sqlite3_exec(db, sql, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(db);
}

void stores_commit(struct store *store)
{
    struct error err = {0};
    assert_ok(store_end(store, &err), &err);
}

void assert_failure(bool ok, struct error *err, enum error_kind kind, const char *words)
{
    assert_false(ok);
    assert_contains(err->text, words);
    assert_int_equal(err->kind, kind);
    error_clear(err);
}

int64_t stores_write_payload(struct store *store, const char *bytes, size_t size)
{
    struct payload_writer *writer = payload_writer_new(store);
    struct error err = {0};
    int64_t id = 0;
    assert_ok(payload_writer_reserve(writer, 1, &id, &err), &err);
    assert_ok(payload_writer_add(writer, id, 0, "", 0, &err), &err);
    for (size_t at = 0; at < size; at += MIB / 2)
        assert_ok(payload_writer_add(writer, id, at, bytes + at,
                                     size - at < MIB / 2 ? size - at : MIB / 2, &err),
                  &err);
    assert_ok(payload_writer_flush(writer, &err), &err);
    payload_writer_free(writer);
    return id;
}

bool stores_read_back(struct store *store, int64_t id, const char *bytes, size_t size,
                      struct error *err)
{
    struct payload_reader reader;
    struct digest digest = digest_of(bytes, size);
    payload_reader_open(&reader, store, id, size, &digest);
    bool ok = source_pour(&reader.source, NULL, err);
    payload_reader_close(&reader);
    return ok;
}
