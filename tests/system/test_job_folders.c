/* A folder in place of JOB... */

#include "support/job_folder.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *jobs_in_status(const char *folder, int status)
{
    return column(parse_json(assert_exit(eoio("status", folder, "--json"), status).out), "job");
}

static void a_folder_means_its_job_files_and_none_of_the_leftovers(void **state)
{
    (void)state;
    static const char *const leftovers[] = {
        "A.ini~",        "#A.ini#",   ".A.ini.swp",  "A.ini.dpkg-old", "A.ini.dpkg-new",
        "A.ini.rpmsave", "A.ini.bak", ".hidden.ini", "README",         "Desktop.ini"};
    const char *folder = scratch();
    struct filed_job a = filed_job_add(folder, "A");
    struct filed_job upper = filed_job_new(folder, "B");
    upper.file = "B with a space.INI";
    filed_job_write(&upper, NULL);
    struct filed_job linked = filed_job_add(scratch(), "C");
    assert_int_equal(symlink(filed_job_path(&linked), format("%s/C.ini", folder)), 0);
    assert_int_equal(symlink("A.ini", format("%s/alias.ini", folder)), 0);
    assert_int_equal(symlink("user@host.1234", format("%s/.#A.ini", folder)), 0);
    filed_job_add(make_folder(folder, "old.ini"), "OLD");
    for (size_t i = 0; i < sizeof leftovers / sizeof *leftovers; i++)
        put_file(folder, leftovers[i], filed_job_text(&a, "url = elsewhere"));
    filed_job_stage(&a);
    filed_job_stage(&upper);
    filed_job_stage(&linked);

    struct outcome run = eoio("run", format("%s/", folder), filed_job_path(&a), "--json");
    assert_string_equal(column(parse_json(assert_exit(run, 0).out), "job"), "A B C");
    assert_string_equal(column(parse_json(run.out), "delivered"), "1 1 1");
    assert_true(has_file(linked.folder, "C.state"));
    assert_string_equal(jobs_in_status(folder, 0), "A B C");
    assert_exit(eoio("dlq", "list", folder), 0);
}

static void a_folder_without_jobs_is_a_mistake(void **state)
{
    (void)state;
    static const char *const commands[] = {"run", "watch", "status", "serve"};
    const char *folder = scratch();
    put_file(folder, "orders.ini.txt", "");
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
        assert_contains(assert_exit(eoio(commands[i], folder), 2).err, "holds no job file");
    assert_exit(eoio("dlq", "list", folder), 2);
    assert_contains(assert_exit(eoio("retry", folder), 2).err, "name one of its job files");
}

static void wrong_files_are_named_and_stop_no_other(void **state)
{
    (void)state;
    const char *folder = scratch();
    struct filed_job job = filed_job_add(folder, "WELL");
    put_file(folder, "BROKEN.ini", "[job]\nnmae = BROKEN\n");
    assert_int_equal(symlink("nowhere", format("%s/DANGLING.ini", folder)), 0);
    assert_int_equal(mkfifo(format("%s/PIPE.ini", folder), 0600), 0);
    filed_job_stage(&job);

    struct outcome outcomes[] = {eoio("run", folder), eoio("status", folder)};
    for (size_t i = 0; i < 2; i++) {
        assert_contains(assert_exit(outcomes[i], 2).out, "WELL");
        assert_contains(outcomes[i].err, "BROKEN.ini:2");
        assert_contains(outcomes[i].err, "DANGLING.ini");
        assert_contains(outcomes[i].err, "PIPE.ini is not a regular file");
    }
    const char *metrics = scratch();
    struct child watch = eoio_start("watch", folder, "--metrics", format("%s/m", metrics));
    filed_job_prove(&job);
    assert_contains(assert_exit(child_kill(watch, SIGTERM), 0).err,
                    "3 of 4 job files are left out");
    assert_contains(get_file(metrics, "m"),
                    format("eoio_needs_person{name=\"%s/BROKEN.ini\"} 1", folder));
}

static void of_two_files_for_one_job_only_the_known_one_runs(void **state)
{
    (void)state;
    const char *folder = scratch();
    struct filed_job other = filed_job_add(folder, "OTHER");
    struct filed_job job = filed_job_add(folder, "ORDERS");
    const char *copy = put_file(folder, "Copy of ORDERS.ini", filed_job_text(&job, NULL));
    filed_job_stage(&job);
    filed_job_stage(&other);
    assert_contains(assert_exit(eoio("run", folder), 2).err, "has the same name");
    assert_string_equal(listing(job.out), "");
    assert_string_equal(listing(other.out), "1.xml");

    assert_exit(eoio("run", filed_job_path(&job)), 0);
    filed_job_stage(&job);
    assert_contains(assert_exit(eoio("run", folder), 2).err, format("%s: ", copy));
    assert_string_equal(listing(job.out), "1.xml 2.xml");
    assert_contains(assert_exit(eoio("status", folder), 2).err, "has the same name");
}

static void a_copy_under_another_name_takes_neither_files_nor_store(void **state)
{
    (void)state;
    const char *folder = scratch();
    struct filed_job job = filed_job_add(folder, "ORDERS");
    assert_exit(eoio("run", folder), 0);
    struct filed_job thief = filed_job_new(folder, "A_THIEF");
    thief.in = job.in;
    filed_job_write(&thief, NULL);
    struct filed_job lodger = filed_job_new(folder, "A_LODGER");
    lodger.state = "state = ./ORDERS.state";
    filed_job_write(&lodger, NULL);
    filed_job_stage(&job);

    const char *said = assert_exit(eoio("run", folder), 2).err;
    assert_contains(said, "takes the same files from the same staging folder");
    assert_contains(said, "has the same store");
    assert_string_equal(listing(job.out), "1.xml");

    assert_int_equal(unlink(filed_job_path(&lodger)), 0);
    filed_job_write(&job, format("url = %s\n[sequence]\npattern = {seq}.xml", job.out));
    filed_job_write(&thief, format("url = %s\n[sequence]\npattern = {seq}.csv", thief.out));
    assert_exit(eoio("run", folder), 0);
}

static void one_line_shows_the_progress_of_all_jobs(void **state)
{
    (void)state;
    const char *folder = scratch();
    struct filed_job quick = filed_job_add(folder, "QUICK");
    struct filed_job slow = filed_job_new(folder, "SLOW");
    /* The second send lasts until the terminal has shown the first. */
    filed_job_write(&slow, "command = test -e first && until grep -aq '2 delivered.*SLOW is left' "
                           "screen; do sleep 0.05; done; touch first");
    filed_job_stage(&quick);
    filed_job_stage(&slow);
    filed_job_stage(&slow);
    const char *screen = format("%s/screen", folder);
    assert_exit(command("env", "TERM=xterm", "script", "-qefc",
                        format("%s run %s", eoio_path(), folder), screen),
                0);
    assert_contains(get_file(folder, "screen"), "\r\033[K1 of 2 jobs done, 2 delivered");
    assert_contains(get_file(folder, "screen"), "\r\033[KQUICK: 1 received");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_folder_means_its_job_files_and_none_of_the_leftovers),
        cmocka_unit_test(a_folder_without_jobs_is_a_mistake),
        cmocka_unit_test(wrong_files_are_named_and_stop_no_other),
        cmocka_unit_test(of_two_files_for_one_job_only_the_known_one_runs),
        cmocka_unit_test(a_copy_under_another_name_takes_neither_files_nor_store),
        cmocka_unit_test(one_line_shows_the_progress_of_all_jobs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
