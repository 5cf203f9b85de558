#include "support/mariadb.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct {
    const char *folder;
    int port;
    struct child process;
    int databases;
} server;

#define OPTIONS                                                                                    \
    "--no-defaults", format("--datadir=%s/data", server.folder),                                   \
        format("--tmpdir=%s", server.folder), "--innodb-log-file-size=4M",                         \
        "--innodb-buffer-pool-size=16M", "--skip-name-resolve"

static const char *as_user(void)
{
    return geteuid() ? "--skip-performance-schema" : "--user=root";
}

static struct child start_client(const char *database, const char *sql)
{
    return child_start((const char *[]){
        "mariadb", "--no-defaults", format("--socket=%s/socket", server.folder), "--user=root",
        "--default-character-set=utf8mb4", "--batch", "--raw", "--skip-column-names",
        "--unbuffered", "--delimiter=//", "--execute", sql, database, NULL});
}

void mariadb_resume(void)
{
    server.process = child_start((const char *[]){
        "/usr/sbin/mariadbd", OPTIONS, as_user(), "--bind-address=127.0.0.1",
        format("--port=%d", server.port), format("--socket=%s/socket", server.folder),
        "--character-set-server=utf8mb4", "--sql-mode=", "--max-allowed-packet=8M", NULL});
    wait_until(strstr(get_file(server.process.folder, "err"), "ready for connections"));
}

void mariadb_kill(void)
{
    child_kill(server.process, SIGKILL);
    server.process.pid = 0;
}

static void end_server(void)
{
    if (server.process.pid)
        kill(server.process.pid, SIGKILL);
}

int mariadb_port(void)
{
    if (server.port)
        return server.port;
    server.folder = scratch_in_memory();
    server.port = reserve_port();
    assert_exit(command("mariadb-install-db", OPTIONS, as_user(), "--skip-test-db",
                        "--auth-root-authentication-method=normal", "--debug-no-sync"),
                0);
    mariadb_resume();
    atexit(end_server);
    /* The administrator comes in only through the socket in the server's own folder. */
    mariadb_sql("mysql", "DELETE FROM global_priv WHERE host <> 'localhost'; FLUSH PRIVILEGES");
    return server.port;
}

const char *mariadb_database(void)
{
    const char *name = format("shop%d", ++server.databases);
    mariadb_sql(
        "mysql",
        format("CREATE DATABASE %1$s; CREATE USER %1$s; GRANT ALL ON %1$s.* TO %1$s", name));
    return name;
}

struct child mariadb_sql_start(const char *database, const char *sql)
{
    mariadb_port();
    return start_client(database, sql);
}

const char *mariadb_sql(const char *database, const char *sql)
{
    char *rows = keep(strdup(assert_exit(child_finish(mariadb_sql_start(database, sql)), 0).out));
    for (char *tab = rows; (tab = strchr(tab, '\t'));)
        *tab = '|';
    if (*rows)
        rows[strlen(rows) - 1] = '\0';
    return rows;
}
