#include "support/office.h"

#include "eoio/base/buffer.h"
#include "eoio/base/text.h"

#include <pty.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

struct office office_open(struct office_plan plan)
{
    struct office office = {.name = plan.name ? plan.name : "ORDERS", .folder = scratch()};
    office.in = make_folder(office.folder, "in");
    office.out = make_folder(office.folder, "out");
    office.job =
        put_file(office.folder, "job.ini",
                 format("[job]\nname = %s\n[staging]\n%s\nready = rename\ninterval = 100ms\n"
                        "[target]\n%s\n[retry]\nbackoff = 10ms\nmax_backoff = 100ms\n%s\n",
                        office.name, plan.staging ? plan.staging : "url = in",
                        plan.target ? plan.target : "url = out", plan.more ? plan.more : ""));
    return office;
}

void office_stage(const struct office *office, const char *names)
{
    put_named_files(office->in, names, "", "");
}

bool office_has_store(const struct office *office)
{
    return has_file(office->folder, format("%s.state", office->name));
}

json_t *office_status(const struct office *office)
{
    return json_array_get(parse_json(eoio("status", office->job, "--json").out), 0);
}

struct outcome office_terminal(const char *typed, const char *const *argv)
{
    int terminal = -1;
    pid_t pid = forkpty(&terminal, NULL, NULL, NULL);
    assert_true(pid >= 0);
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        setenv("TERM", "xterm", 1);
        execv(argv[0], (char *const *)argv);
        _exit(127);
    }
    assert_int_equal(write(terminal, typed, strlen(typed)), strlen(typed));
    struct buffer screen = {0};
    char piece[4096];
    for (ssize_t got = 0; (got = read(terminal, piece, sizeof piece)) > 0;)
        buffer_add(&screen, piece, (size_t)got);
    int status = 0;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    close(terminal);
    struct outcome outcome = {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
                              keep(buffer_take(&screen)), ""};
    assert_lacks(outcome.out, "Sanitizer:");
    return outcome;
}
