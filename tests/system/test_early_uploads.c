/* A large file is uploaded while it is still being read. */

#include "support/sftp_faults.h"

#include "eoio/base/memory.h"
#include "support/examining.h"
#include "support/fs_calls.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

enum {
    LARGE = 12 * 1024 * 1024
};

static struct sshd *staging;

static int start(void **state)
{
    (void)state;
    staging = sshd_start();
    return 0;
}

struct job {
    const char *folder;
    const char *in;
    const char *out;
    const char *path;
    const char *original;
};

static struct job job_new(const char *target_lines)
{
    const char *folder = scratch();
    struct job job = {folder, make_folder(folder, "in"), .out = make_folder(folder, "out")};
    job.path = put_file(folder, "job.ini",
                        format("[job]\nname = BIG\n[staging]\n%sready = rename\nlinger = 0s\n"
                               "[target]\nurl = out\n%s\n",
                               sshd_lines(staging, job.in), target_lines));
    char *bytes = keep(memory_new(LARGE, 1));
    uint64_t seed = 1;
    for (size_t at = 0; at < LARGE; at += 999)
        bytes[at] = (char)random_below(&seed, 256);
    job.original = put_bytes(folder, "original", bytes, LARGE);
    put_bytes(job.in, "f1", bytes, LARGE);
    return job;
}

/* Staging lets the download end only once much of the file lies on the target. That copy is then
 * kept as "early" in the job's folder, and `script` runs there. */
static void once_it_is_on_its_way(struct job job, const char *script)
{
    sftp_faults(staging, "meanwhile close 1 *f1");
    put_file(staging->folder, "meanwhile",
             format("cd %s || exit\n"
                    "until copy=$(find out -name '.*' -size +4M) && [ \"$copy\" ]; do\n"
                    "    [ -d out ] || exit\n"
                    "    sleep 0.02\n"
                    "done\n"
                    "ln \"$copy\" early\n%s\n",
                    job.folder, script));
}

static struct stat facts_of(const char *folder, const char *name)
{
    struct stat facts;
    assert_int_equal(stat(format("%s/%s", folder, name), &facts), 0);
    return facts;
}

static void assert_delivered(struct job job, const char *names)
{
    assert_string_equal(listing(job.out), names);
    assert_exit(command("cmp", job.original, format("%s/f1", job.out)), 0);
    assert_int_equal(json_array_size(audit_records(job.path, "delivered")), 1);
    assert_exit(eoio("audit", "verify", job.path), 0);
}

static void the_early_copy_is_the_one_that_is_published(void **state)
{
    (void)state;
    for (int marker = 0; marker < 2; marker++) {
        struct job job = job_new(marker ? "marker = .ok" : "");
        once_it_is_on_its_way(job, "");
        assert_exit(eoio("run", job.path), 0);
        assert_delivered(job, marker ? "f1 f1.ok" : "f1");
        assert_int_equal(facts_of(job.out, "f1").st_ino, facts_of(job.folder, "early").st_ino);
    }
}

static void a_file_that_is_listed_with_a_wrong_size_arrives_whole(void **state)
{
    (void)state;
    for (int error = -100; error <= 100; error += 200) {
        struct job job = job_new("");
        once_it_is_on_its_way(job, "");
        sftp_faults(staging, format("meanwhile close 1 *f1\nsize %d", LARGE + error));
        assert_exit(eoio("run", job.path), 0);
        assert_delivered(job, "f1");
        assert_int_not_equal(facts_of(job.out, "f1").st_ino, facts_of(job.folder, "early").st_ino);
    }
}

static void a_kill_before_the_key_leaves_a_part_that_is_taken_back(void **state)
{
    (void)state;
    struct job job = job_new("");
    once_it_is_on_its_way(job, "until [ -e killed ] || [ ! -d out ]; do sleep 0.02; done");
    struct child run = eoio_start("run", job.path);
    wait_until(has_file(job.folder, "early"));
    child_kill(run, SIGKILL);
    put_file(job.folder, "killed", "");
    assert_exit(eoio("run", job.path), 0);
    assert_delivered(job, "f1");
    assert_true(facts_of(job.folder, "early").st_size < LARGE);
}

static void a_receiver_that_takes_the_early_copy_stops_delivery(void **state)
{
    (void)state;
    struct job job = job_new("");
    once_it_is_on_its_way(job, "rm out/.eoio*");
    assert_exit(eoio("run", job.path), 1);
    assert_false(has_file(job.out, "f1"));
    assert_string_equal(column(dead_letters(job.path), "reason"), "in-doubt");
}

/* Number 1 comes, and is delivered, after the last write of number 2 and before its close. */
static void an_early_copy_that_is_older_than_the_file_before_it_is_not_published(void **state)
{
    (void)state;
    struct sshd *target = sshd_start();
    struct job job = job_new("");
    assert_int_equal(rename(format("%s/f1", job.in), format("%s/f2", job.in)), 0);
    const char *lines = replaced(get_file(job.folder, "job.ini"), "url = out\n",
                                 format("%s[sequence]\nfirst = 1\n", sshd_lines(target, job.out)));
    put_file(job.folder, "job.ini", replaced(lines, "linger", "interval = 100ms\nlinger"));
    once_it_is_on_its_way(job, "");
    sftp_faults(staging, "meanwhile close 1 *f2");
    sftp_faults(target, "meanwhile close 1 .eoio-*-1.tmp");
    put_file(target->folder, "meanwhile",
             format("cd %s && echo 1 >f1 && mv f1 in || exit\n"
                    "until [ -e out/f1 ] || [ ! -d out ]; do sleep 0.02; done\n",
                    job.folder));
    struct child watch = eoio_start("watch", job.path);
    wait_until(has_file(job.out, "f2"));
    child_kill(watch, SIGTERM);
    assert_not_older(job.out, "f2", "f1");
}

static void no_byte_leaves_ahead_of_a_check_or_for_a_repeat(void **state)
{
    (void)state;
    struct job checked = job_new("");
    struct job repeated = job_new("");
    sftp_faults(staging, "");
    assert_exit(eoio("run", repeated.path), 0);
    assert_exit(command("cp", "-p", repeated.original, format("%s/f1", repeated.in)), 0);
    const struct job jobs[] = {checked, repeated};
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        put_file(
            jobs[i].folder, "job.ini",
            replaced(get_file(jobs[i].folder, "job.ini"), "url = out\n",
                     format("%s%s", sshd_lines(staging, jobs[i].out),
                            i ? ""
                              : format("[content]\nschema = %s\n",
                                       (char *)keep(realpath("sample-data/order.xsd", NULL))))));
        sftp_faults(staging, "");
        assert_exit(eoio("run", jobs[i].path), !i);
        assert_in_range(sftp_faults_count(staging, "write"), 0, 4);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_early_copy_is_the_one_that_is_published),
        cmocka_unit_test(a_file_that_is_listed_with_a_wrong_size_arrives_whole),
        cmocka_unit_test(a_kill_before_the_key_leaves_a_part_that_is_taken_back),
        cmocka_unit_test(a_receiver_that_takes_the_early_copy_stops_delivery),
        cmocka_unit_test(an_early_copy_that_is_older_than_the_file_before_it_is_not_published),
        cmocka_unit_test(no_byte_leaves_ahead_of_a_check_or_for_a_repeat),
    };
    return cmocka_run_group_tests(tests, start, NULL);
}
