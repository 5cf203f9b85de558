/* eoio does the same, whatever the process that started it has left behind. */

#include "support/job_folder.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

/* This program as that process: "PROGRAM LEGACY COMMAND...". */
static void bequeath(const char *legacy)
{
    sigset_t all;
    sigfillset(&all);
    if (!strcmp(legacy, "ignored")) {
        for (int number = 1; number < NSIG; number++)
            signal(number, SIG_IGN);
    } else if (!strcmp(legacy, "pending")) {
        sigprocmask(SIG_SETMASK, &all, NULL);
        raise(SIGALRM);
        raise(SIGPIPE);
        raise(SIGUSR1);
        raise(SIGHUP);
    } else if (!strcmp(legacy, "timers")) {
        /* Blocked, since no program can help one that ends before its first step. */
        struct itimerval often = {{0, 1000}, {0, 1000}};
        sigprocmask(SIG_SETMASK, &all, NULL);
        setitimer(ITIMER_REAL, &often, NULL);
        setitimer(ITIMER_VIRTUAL, &often, NULL);
        setitimer(ITIMER_PROF, &often, NULL);
    } else if (!strcmp(legacy, "umask")) {
        umask(0777);
    } else if (!strcmp(legacy, "closed")) {
        close(STDIN_FILENO);
        close(STDOUT_FILENO);
    }
}

#define heir(legacy, ...)                                                                          \
    child_start((const char *[]){"/proc/self/exe", legacy, eoio_path(), __VA_ARGS__, NULL})

/* The C library keeps two real-time signals to itself, so only the usual 31 count. */
static unsigned long long signals_in(const char *status, const char *field)
{
    assert_contains(status, field);
    return strtoull(strstr(status, field) + strlen(field), NULL, 16) & 0x7fffffff;
}

static void watch_delivers_reloads_and_stops_with_any_legacy(void **state)
{
    (void)state;
    static const char *const legacies[] = {"ignored", "pending", "timers", "umask", "closed"};
    for (size_t i = 0; i < sizeof legacies / sizeof *legacies; i++) {
        struct filed_job job = filed_job_new(scratch(), "ORDERS");
        filed_job_write(&job, "command = cat /proc/self/status >seen; mv seen status");
        filed_job_stage(&job);
        struct child watch = heir(legacies[i], "watch", job.folder);
        wait_until(has_file(job.folder, "status"));
        assert_contains(reload(watch), "1 unchanged");
        assert_exit(child_kill(watch, i % 2 ? SIGTERM : SIGINT), 0);
        assert_int_equal(times_said(watch, "reloaded"), 1);
        assert_string_equal(column(audit_records(filed_job_path(&job), "delivered"), "seq"), "1");
        assert_int_equal(signals_in(get_file(job.folder, "status"), "SigBlk:"), 0);
        assert_int_equal(signals_in(get_file(job.folder, "status"), "SigIgn:"), 0);
        struct stat store;
        assert_int_equal(stat(format("%s/ORDERS.state", job.folder), &store), 0);
        assert_int_equal(store.st_mode & 0777, 0700);
    }
}

static void a_hangup_ends_no_run(void **state)
{
    (void)state;
    struct filed_job job = filed_job_new(scratch(), "ORDERS");
    filed_job_write(&job, "command = touch begun; until test -e go; do sleep 0.05; done");
    filed_job_stage(&job);
    filed_job_stage(&job);
    struct child run = eoio_start("run", job.folder);
    wait_until(has_file(job.folder, "begun"));
    assert_int_equal(kill(run.pid, SIGHUP), 0);
    put_file(job.folder, "go", "");
    assert_contains(assert_exit(child_finish(run), 0).out, "2 delivered");
}

static void a_limit_on_file_size_is_a_failed_write(void **state)
{
    (void)state;
    const char *script = "ulimit -f 0; \"$0\" --help >\"$1/help\" 2>/dev/null";
    assert_exit(command("sh", "-c", script, eoio_path(), scratch()), 1);
}

static void output_that_does_not_block_is_not_lost(void **state)
{
    (void)state;
    int ends[2];
    char piece[4096] = {0};
    size_t filling = 0;
    assert_int_equal(pipe2(ends, O_NONBLOCK), 0);
    while (write(ends[1], piece, sizeof piece) > 0)
        filling += sizeof piece;
    const char *script = format("exec \"$0\" --version >&%d", ends[1]);
    struct child child = child_start((const char *[]){"bash", "-c", script, eoio_path(), NULL});
    wait_until(!(fcntl(ends[1], F_GETFL) & O_NONBLOCK));
    for (; filling; filling -= sizeof piece)
        assert_int_equal(read(ends[0], piece, sizeof piece), sizeof piece);
    assert_exit(child_finish(child), 0);
    assert_true(read(ends[0], piece, sizeof piece) > 0);
    assert_contains(piece, "eoio ");
    close(ends[0]);
    close(ends[1]);
}

int main(int argc, char **argv)
{
    if (argc > 2) {
        bequeath(argv[1]);
        return execv(argv[2], argv + 2);
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(watch_delivers_reloads_and_stops_with_any_legacy),
        cmocka_unit_test(a_hangup_ends_no_run),
        cmocka_unit_test(a_limit_on_file_size_is_a_failed_write),
        cmocka_unit_test(output_that_does_not_block_is_not_lost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
