#include "support/postgres.h"

#include "eoio/base/json.h"
#include "eoio/base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static struct {
    pid_t pid;
    pid_t caller;
    FILE *line;
} keeper;

static void dismiss_keeper(void)
{
    if (getpid() != keeper.caller)
        return;
    shutdown(fileno(keeper.line), SHUT_WR);
    waitpid(keeper.pid, NULL, 0);
}

/* It outlives a test program that crashes, for as long as it takes to clear up. */
static void start_keeper(void)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    keeper.caller = getpid();
    keeper.pid = fork();
    assert_true(keeper.pid >= 0);
    if (keeper.pid == 0) {
        setsid();
        dup2(ends[1], STDIN_FILENO);
        dup2(ends[1], STDOUT_FILENO);
        closefrom(STDERR_FILENO + 1);
        execl("/usr/bin/python3", "/usr/bin/python3", "-BS", "tests/support/postgres.py",
              memory_folder(), NULL);
        _exit(127);
    }
    close(ends[1]);
    /* A job in PostgreSQL has its scratch files there, and otherwise in /var/tmp. */
    setenv("TMPDIR", scratch(), 0);
    keeper.line = fdopen(ends[0], "r");
    atexit(dismiss_keeper);
}

/* Either argument may be NULL. */
static const json_t *call(const struct postgres *server, const char *method, const char *first,
                          const char *second)
{
    if (!keeper.line)
        start_keeper();
    json_t *request = json_pack("[i s s* s*]", server ? server->port : 0, method, first, second);
    assert_non_null(request);
    dprintf(fileno(keeper.line), "%s\n", (char *)keep(json_line(request)));
    json_decref(request);
    char *line = NULL;
    size_t room = 0;
    assert_true(getline(&line, &room, keeper.line) > 0);
    const json_t *answer = parse_json(keep(line));
    const char *problem = json_string_value(json_object_get(answer, "error"));
    assert_ok(!problem, &(struct error){.text = (char *)problem});
    return answer;
}

static const struct postgres *server_of(const json_t *answer)
{
    struct postgres *server = keep(memory_new(1, sizeof *server));
    server->port = (int)json_integer_value(json_object_get(answer, "port"));
    server->folder = json_get_text(answer, "folder");
    server->psql = json_get_text(answer, "psql");
    return server;
}

const struct postgres *postgres_start(const char *settings)
{
    return server_of(call(NULL, "start", settings, NULL));
}

const struct postgres *postgres_shared(void)
{
    static const struct postgres *server;
    if (!server)
        server = postgres_start("");
    return server;
}

const char *postgres_database(const struct postgres *server)
{
    static int count;
    const char *name = format("test%d", ++count);
    call(server, "database", name, NULL);
    return name;
}

const char *postgres_url(int port, const char *name)
{
    return format("postgresql://%s@127.0.0.1:%d/%s", name, port, name);
}

void postgres_password(const struct postgres *server, const char *role, const char *password)
{
    postgres_sql(server, "postgres",
                 format("ALTER ROLE %s PASSWORD $word$%s$word$; GRANT with_password TO %s", role,
                        password, role));
}

const char *postgres_sql(const struct postgres *server, const char *database, const char *sql)
{
    return json_get_text(call(server, "sql", sql, database), "value");
}

struct child postgres_sql_start(const struct postgres *server, const char *database,
                                const char *sql)
{
    return child_start((const char *[]){"env", "-i", server->psql, "-XAtq", "-vON_ERROR_STOP=1",
                                        "-h", server->folder, "-p", format("%d", server->port),
                                        "-U", "postgres", "-d", database, "-f",
                                        put_file(scratch(), "statements", sql), NULL});
}

void postgres_stop(const struct postgres *server)
{
    call(server, "stop", NULL, NULL);
}

void postgres_kill(const struct postgres *server)
{
    call(server, "kill", NULL, NULL);
}

void postgres_resume(const struct postgres *server)
{
    call(server, "resume", NULL, NULL);
}

void postgres_freeze(const struct postgres *server)
{
    call(server, "freeze", NULL, NULL);
}

void postgres_thaw(const struct postgres *server)
{
    call(server, "thaw", NULL, NULL);
}

const struct postgres *postgres_replica(const struct postgres *primary)
{
    return server_of(call(primary, "replica", "", NULL));
}

void postgres_catch_up(const struct postgres *replica)
{
    call(replica, "catch_up", NULL, NULL);
}

void postgres_promote(const struct postgres *replica)
{
    call(replica, "promote", NULL, NULL);
}

void postgres_use_tls(const struct postgres *server, const char *certificate)
{
    call(server, "use_tls", certificate, NULL);
}

void postgres_add_small_disk(const struct postgres *server)
{
    call(server, "add_small_disk", NULL, NULL);
}

int postgres_add_pgbouncer(const struct postgres *server, const char *mode, const char *role)
{
    return (int)json_integer_value(
        json_object_get(call(server, "add_pgbouncer", mode, role), "value"));
}
