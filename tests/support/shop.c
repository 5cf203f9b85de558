#include "support/shop.h"

#include "eoio/base/buffer.h"
#include "support/mariadb.h"

#include <sqlite3.h>
#include <string.h>

void shop_rewrite(const struct shop *shop, const char *statements, const char *lines)
{
    put_file(shop->story.folder, "load.sql", statements);
    story_rewrite(&shop->story, format("odbc = %s\nsql = load.sql\n%s", shop->odbc, lines));
}

void shop_create(const struct shop *shop, const char *table, const char *columns)
{
    const char *role = shop->kind == SHOP_POSTGRESQL ? format("SET ROLE %s; ", shop->name) : "";
    shop_sql(shop, format("%sCREATE TABLE %s (%s)", role, table, columns));
}

static struct shop open_shop(struct shop shop, const char *statements, const char *lines)
{
    static const char *const counters[] = {"SERIAL", "SERIAL", "INTEGER PRIMARY KEY"};
    shop.story = story_new(NULL, "command = true\n");
    if (shop.kind == SHOP_SQLITE) {
        shop.name = format("%s/shop.db", shop.story.folder);
        shop.odbc = "Driver=SQLite3;Database=shop.db";
    } else {
        shop.name = shop.postgres ? postgres_database(shop.postgres) : mariadb_database();
        shop.relay = relay_start(shop.postgres ? shop.postgres->port : mariadb_port());
        shop.odbc = format("Driver=%s Unicode;Server=127.0.0.1;Port=%d;Database=%s;UID=%s",
                           shop.postgres ? "PostgreSQL" : "MariaDB", relay_port(shop.relay),
                           shop.name, shop.name);
    }
    shop_create(&shop, "payments",
                format("n %s, file VARCHAR(40), id VARCHAR(20) NOT NULL, "
                       "amount DECIMAL(12, 2) CHECK (amount >= 0), note VARCHAR(30)",
                       counters[shop.kind]));
    shop_rewrite(&shop, statements, lines);
    return shop;
}

struct shop shop_new(enum shop_kind kind, const char *statements, const char *lines)
{
    struct shop shop = {kind, .postgres = kind == SHOP_POSTGRESQL ? postgres_shared() : NULL};
    return open_shop(shop, statements, lines);
}

struct shop shop_on(const struct postgres *server, const char *statements, const char *lines)
{
    return open_shop((struct shop){SHOP_POSTGRESQL, .postgres = server}, statements, lines);
}

static int add_row(void *context, int count, char **values, char **names)
{
    (void)names;
    struct buffer *rows = context;
    for (int i = 0; i < count; i++)
        buffer_format(rows, "%s%s", i ? "|" : rows->size ? "\n" : "", values[i] ? values[i] : "");
    return 0;
}

static const char *sqlite_sql(const char *path, const char *sql)
{
    sqlite3 *connection = NULL;
    struct buffer rows = {0};
    sqlite3_open(path, &connection);
    sqlite3_busy_timeout(connection, 60000);
    if (sqlite3_exec(connection, sql, add_row, &rows, NULL) != SQLITE_OK)
        fail_msg("%s: %s", sql, sqlite3_errmsg(connection));
    sqlite3_close(connection);
    return keep(buffer_take(&rows));
}

const char *shop_sql(const struct shop *shop, const char *sql)
{
    char *rows = keep(strdup(shop->postgres ? postgres_sql(shop->postgres, shop->name, sql)
                             : shop->kind == SHOP_MARIADB ? mariadb_sql(shop->name, sql)
                                                          : sqlite_sql(shop->name, sql)));
    for (char *end = rows; (end = strchr(end, '\n'));)
        *end = ' ';
    return rows;
}

void shop_stage(const struct shop *shop, const char *lane, int first, int last)
{
    for (int n = first; n <= last; n++)
        put_file(shop->story.staging, format("%s_%d.xml", lane, n),
                 format("id,amount,note\n%d.1,10.50,first\n%d.2,7,second\n", n, n));
}

const char *shop_ids(const struct shop *shop)
{
    return shop_sql(shop, "SELECT id FROM payments ORDER BY n");
}

const char *shop_ids_of(int first, int last)
{
    struct buffer ids = {0};
    for (int n = first; n <= last; n++)
        buffer_format(&ids, "%s%d.1 %d.2", ids.size ? " " : "", n, n);
    return keep(buffer_take(&ids));
}

void shop_assert_all_once(const struct shop *shop, int files)
{
    assert_string_equal(shop_ids(shop), shop_ids_of(1, files));
    assert_int_equal(json_array_size(audit_records(shop->story.job, "delivered")), files);
    assert_int_equal(json_array_size(audit_records(shop->story.job, "dead")), 0);
}

struct child shop_stall_at(const struct shop *shop, const char *request)
{
    relay_trap(shop->relay, .request = request, .fault = RELAY_STALL);
    struct child run = eoio_start("run", shop->story.job);
    wait_until(relay_has_struck(shop->relay));
    return run;
}
