/* SIGHUP for `watch` and `serve`. */

#include "support/console.h"
#include "support/job_folder.h"
#include "support/leased.h"
#include "support/sshd.h"
#include "support/web.h"

#include "eoio/base/buffer.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static size_t starts(struct child watch, const struct filed_job *job)
{
    return times_said(watch, format(" %s: watching", job->name));
}

static void new_jobs_start_changed_ones_restart_and_removed_ones_stop(void **state)
{
    (void)state;
    const char *folder = scratch();
    const char *metrics = scratch();
    struct filed_job same = filed_job_add(folder, "SAME");
    struct filed_job changed = filed_job_add(folder, "CHANGED");
    struct filed_job removed = filed_job_add(folder, "REMOVED");
    struct child watch = eoio_start("watch", folder, "--metrics", format("%s/m", metrics));
    filed_job_prove(&changed);
    filed_job_prove(&removed);

    struct filed_job added = filed_job_add(folder, "ADDED");
    filed_job_write(&same, format("# Only a comment is new.\r\nurl=%s", same.out));
    changed.out = scratch();
    filed_job_write(&changed, NULL);
    assert_int_equal(rename(filed_job_path(&removed), format("%s/removed.off", folder)), 0);
    assert_contains(reload(watch), "1 new, 1 changed, 1 removed, 1 unchanged, 0 wrong");
    wait_until(has_said(watch, "REMOVED: stopped") && starts(watch, &changed) == 2);
    filed_job_stage(&removed);
    filed_job_prove(&added);
    filed_job_prove(&changed);
    filed_job_prove(&same);
    assert_exit(eoio("run", format("%s/removed.off", folder)), 0);
    assert_string_equal(listing(removed.out), "1.xml 2.xml");
    assert_exit(child_kill(watch, SIGTERM), 0);
    assert_int_equal(starts(watch, &same), 1);
    assert_contains(get_file(metrics, "m"), "eoio_delivered_total{name=\"ADDED\"} 1");
    assert_lacks(get_file(metrics, "m"), "REMOVED");
}

static void a_watch_outlasts_its_last_job_and_grows_past_its_gate(void **state)
{
    (void)state;
    const char *folder = scratch();
    struct filed_job jobs[20] = {filed_job_add(folder, "FIRST")};
    struct child watch = eoio_start("watch", folder);
    filed_job_prove(&jobs[0]);
    assert_int_equal(unlink(filed_job_path(&jobs[0])), 0);
    assert_contains(reload(watch), "holds no job file");
    wait_until(has_said(watch, "FIRST: stopped"));
    for (int i = 0; i < 20; i++)
        jobs[i] = filed_job_add(folder, format("J%d", i));
    assert_contains(reload(watch), "20 new");
    filed_job_prove(&jobs[19]);
    jobs[19].file = "renamed.ini";
    assert_int_equal(rename(format("%s/J19.ini", folder), filed_job_path(&jobs[19])), 0);
    assert_contains(reload(watch), "1 new, 0 changed, 1 removed, 19 unchanged");
    wait_until(starts(watch, &jobs[19]) == 2);
    filed_job_prove(&jobs[19]);
    assert_lacks(assert_exit(child_kill(watch, SIGTERM), 0).err, "trying again");
}

static void expect_left_alone(struct child watch, struct filed_job *job, const char *why)
{
    const char *said = reload(watch);
    assert_contains(said, why);
    assert_contains(said, "goes on with its former settings");
    filed_job_prove(job);
    assert_int_equal(starts(watch, job), 1);
}

static void a_wrong_or_half_saved_file_leaves_its_job_alone(void **state)
{
    (void)state;
    const char *folder = make_folder(scratch(), "jobs");
    struct filed_job job = filed_job_new(folder, "ORDERS");
    job.state = format("state = %s/state", scratch());
    filed_job_write(&job, NULL);
    const char *text = filed_job_text(&job, NULL);
    struct child watch = eoio_start("watch", folder);
    filed_job_prove(&job);

    filed_job_write(&job, "ulr = out");
    expect_left_alone(watch, &job, "did you mean url");
    put_file(folder, job.file, "");
    expect_left_alone(watch, &job, "name: is missing");
    filed_job_write(&job, "url = out\n[content]\nschema = missing.xsd");
    expect_left_alone(watch, &job, "missing.xsd");
    put_bytes(folder, job.file, text, strlen(text) - 2);
    expect_left_alone(watch, &job, "breaks off within a line");

    FILE *editor = fopen(filed_job_path(&job), "we");
    assert_true(fputs(filed_job_text(&job, "url = elsewhere"), editor) >= 0 && fflush(editor) == 0);
    expect_left_alone(watch, &job, "still open for writing");
    assert_int_equal(fclose(editor), 0);

    filed_job_write(&job, NULL);
    assert_int_equal(rename(folder, format("%s.away", folder)), 0);
    expect_left_alone(watch, &job, "cannot be reached");
    assert_int_equal(rename(format("%s.away", folder), folder), 0);

    put_file(folder, "A copy.ini", text);
    assert_contains(reload(watch), "0 changed, 0 removed, 1 unchanged, 1 wrong");
    assert_exit(child_kill(watch, SIGTERM), 0);
    assert_int_equal(starts(watch, &job), 1);
}

static void a_change_that_the_store_refuses_brings_the_former_settings_back(void **state)
{
    (void)state;
    struct filed_job job = filed_job_add(scratch(), "ORDERS");
    put_file(job.in, "9.xml", "<waits/>");
    struct child watch = eoio_start("watch", filed_job_path(&job));
    filed_job_prove(&job);
    filed_job_write(&job, format("url = %s\n[sequence]\nwrap = 99", job.out));
    for (size_t tries = 1; tries <= 2; tries++) {
        reload(watch);
        wait_until(times_said(watch, "goes on with its former settings") == tries);
        filed_job_prove(&job);
    }
    assert_contains(assert_exit(child_kill(watch, SIGTERM), 0).err, "cannot change while");
}

static void put_stylesheet(const char *folder, const char *name, const char *body)
{
    put_file(folder, name,
             format("<stylesheet version='1.0' xmlns='http://www.w3.org/1999/XSL/Transform'>%s"
                    "</stylesheet>",
                    body));
}

static void the_files_that_a_job_names_count_too(void **state)
{
    (void)state;
    const char *folder = scratch();
    struct filed_job job = filed_job_new(folder, "ORDERS");
    put_stylesheet(folder, "main.xsl", "<import href='part.xsl'/><output method='text'/>");
    put_stylesheet(folder, "part.xsl", "<template match='/'>old</template>");
    put_file(folder, "holidays.txt", "2031-12-25\n");
    put_file(folder, "own.rules", "# None yet.\n");
    job.state = "holidays = holidays.txt";
    filed_job_write(&job, format("url = %s\n[content]\ntransform = main.xsl\n[retry]\n"
                                 "rules = own.rules\n[expect]\nby = daily 10:00 UTC",
                                 job.out));
    struct child watch = eoio_start("watch", folder);
    filed_job_prove(&job);
    assert_contains(reload(watch), "1 unchanged");
    put_file(folder, "part.xsl", "<stylesheet");
    expect_left_alone(watch, &job, "part.xsl");
    assert_string_equal(get_file(job.out, "2.xml"), "old");

    put_stylesheet(folder, "part.xsl", "<template match='/'>new</template>");
    assert_contains(reload(watch), "1 changed");
    filed_job_prove(&job);
    assert_string_equal(get_file(job.out, "3.xml"), "new");
    put_file(folder, "holidays.txt", "2031-12-26\n");
    assert_contains(reload(watch), "1 changed");
    put_file(folder, "own.rules", "# Still none.\n");
    assert_contains(reload(watch), "1 changed");
    assert_exit(child_kill(watch, SIGTERM), 0);
}

static void a_send_in_hand_is_finished_and_holds_up_no_other_job(void **state)
{
    (void)state;
    const char *folder = scratch();
    struct web *web = web_http();
    web_script(web, "1.xml", "hold 200");
    struct filed_job slow = filed_job_new(folder, "SLOW");
    struct filed_job quick = filed_job_add(folder, "QUICK");
    filed_job_write(&slow, format("url = %s/old", web->url));
    filed_job_stage(&slow);
    filed_job_stage(&slow);
    struct child watch = eoio_start("watch", folder);
    wait_until(web_count(web, "/old") == 1);

    filed_job_write(&slow, format("url = %s/never", web->url));
    reload(watch);
    filed_job_write(&slow, format("url = %s/new", web->url));
    filed_job_write(&quick, format("url = %s\n[retry]\nretries = 9", quick.out));
    assert_contains(reload(watch), "2 changed");
    wait_until(starts(watch, &quick) == 2);
    assert_int_equal(starts(watch, &slow), 1);
    web_release(web);
    wait_until(web_count(web, "/new") == 1);
    assert_exit(child_kill(watch, SIGTERM), 0);
    assert_string_equal(column(web_requests(web, "/"), "path"), "/old /new");
    assert_string_equal(column(audit_records(filed_job_path(&slow), "delivered"), "seq"), "1 2");
}

static void a_job_on_a_silent_server_stops_and_one_that_stood_still_starts(void **state)
{
    (void)state;
    const char *folder = scratch();
    struct sshd *server = sshd_start();
    assert_int_equal(kill(server->pid, SIGSTOP), 0);
    struct filed_job hung = filed_job_new(folder, "HUNG");
    const char *local = hung.in;
    hung.in = format("%s\ntimeout = 1h", sshd_lines(server, local) + strlen("url = "));
    filed_job_write(&hung, NULL);
    struct filed_job still = filed_job_add(folder, "STILL");
    const char *obstacle = put_file(folder, "STILL.state", "");
    struct child watch = eoio_start("watch", folder);
    wait_until(has_said(watch, "STILL: this job stands still"));

    assert_int_equal(unlink(obstacle), 0);
    hung.in = local;
    filed_job_write(&hung, NULL);
    reload(watch);
    filed_job_prove(&still);
    filed_job_prove(&hung);
    assert_exit(child_kill(watch, SIGTERM), 0);
    assert_int_equal(kill(server->pid, SIGCONT), 0);
}

static void a_connection_outlasts_the_job_that_opened_it(void **state)
{
    (void)state;
    const char *folder = scratch();
    struct sshd *server = sshd_start();
    struct filed_job jobs[] = {filed_job_new(folder, "FIRST"), filed_job_new(folder, "SECOND")};
    const char *locals[] = {jobs[0].in, jobs[1].in};
    struct child watch = {0};
    for (int i = 0; i < 2; i++) {
        jobs[i].in =
            format("%s\nconnections = 1", sshd_lines(server, locals[i]) + strlen("url = "));
        filed_job_write(&jobs[i], NULL);
        jobs[i].in = locals[i];
        if (i)
            reload(watch);
        else
            watch = eoio_start("watch", folder);
        filed_job_prove(&jobs[i]);
    }
    assert_int_equal(unlink(filed_job_path(&jobs[0])), 0);
    reload(watch);
    wait_until(has_said(watch, "FIRST: stopped"));
    filed_job_prove(&jobs[1]);
    assert_exit(child_kill(watch, SIGTERM), 0);
    const char *login = strstr(get_file(server->folder, "log"), "Accepted publickey");
    assert_non_null(login);
    assert_lacks(login + 1, "Accepted publickey");
}

/* Each round changes, removes, breaks or renames a job, and signals without waiting. */
static void weather_a_storm(const char *state, size_t hosts)
{
    const char *folder = scratch();
    uint64_t seed = 18;
    struct filed_job jobs[] = {filed_job_new(folder, "FOLDER"), filed_job_new(folder, "COMMAND")};
    const char *targets[] = {format("url = %s", jobs[0].out),
                             format("command = echo $(cat) >>%s/books", jobs[1].out)};
    struct receiver *receiver = receiver_start(jobs[0].out);
    struct child watches[2];
    for (size_t i = 0; i < 2; i++) {
        jobs[i].state = state;
        filed_job_write(&jobs[i], targets[i]);
    }
    for (size_t i = 0; i < hosts; i++) {
        watches[i] = eoio_on(scratch(), "watch", folder);
        wait_until(starts(watches[i], &jobs[0]));
    }
    for (int round = 0; round < 12; round++) {
        for (size_t i = 0; i < 2; i++) {
            for (int files = 0; files < 5; files++)
                filed_job_stage(&jobs[i]);
            uint64_t choice = random_below(&seed, 6);
            filed_job_write(&jobs[i],
                            format("%s\n[retry]\nretries = %d", targets[i], choice ? round : -1));
            if (choice == 1)
                assert_int_equal(unlink(filed_job_path(&jobs[i])), 0);
        }
        for (int burst = 0; burst < 50; burst++)
            assert_int_equal(kill(watches[random_below(&seed, hosts)].pid, SIGHUP), 0);
        reload(watches[0]);
    }
    struct buffer names = {0};
    struct buffer books = {0};
    for (int number = 1; number <= jobs[0].staged; number++) {
        buffer_format(&names, "%s%d.xml", number > 1 ? " " : "", number);
        buffer_format(&books, "<order>%d</order>\n", number);
    }
    for (size_t i = 0; i < 2; i++)
        filed_job_write(&jobs[i], targets[i]);
    for (size_t i = 0; i < hosts; i++)
        reload(watches[i]);
    wait_until(receiver_count(receiver) >= (size_t)jobs[0].staged &&
               has_file(jobs[1].out, "books") &&
               strlen(get_file(jobs[1].out, "books")) >= books.size);
    for (size_t i = 0; i < hosts; i++)
        assert_exit(child_kill(watches[i], SIGTERM), 0);
    assert_string_equal(receiver_names(receiver), keep(buffer_take(&names)));
    assert_string_equal(get_file(jobs[1].out, "books"), keep(buffer_take(&books)));
    assert_exit(eoio("status", folder), 0);
    for (size_t i = 0; i < 2; i++)
        assert_exit(eoio("audit", "verify", filed_job_path(&jobs[i])), 0);
}

static void a_storm_of_reloads_loses_and_doubles_nothing(void **state)
{
    (void)state;
    weather_a_storm("", 1);
}

static const char *shared_state(void)
{
    struct site site = site_new(postgres_shared());
    return format("state = %s", postgres_url(site.server->port, site.database));
}

static void nor_does_one_on_two_hosts(void **state)
{
    (void)state;
    weather_a_storm(shared_state(), 2);
}

static void leases_follow_a_reload(void **state)
{
    (void)state;
    const char *folder = scratch();
    struct filed_job kept = filed_job_new(folder, "KEPT");
    struct filed_job added = filed_job_new(folder, "ADDED");
    kept.state = added.state = shared_state();
    filed_job_write(&kept, NULL);
    struct child watch = eoio_start("watch", folder);
    filed_job_prove(&kept);
    filed_job_write(&added, NULL);
    reload(watch);
    filed_job_prove(&added);

    const char *away = format("%s/added.off", folder);
    assert_int_equal(rename(filed_job_path(&added), away), 0);
    reload(watch);
    wait_until(has_said(watch, "ADDED: stopped"));
    filed_job_stage(&added);
    wait_until(eoio("run", away).status == 0);
    assert_string_equal(listing(added.out), "1.xml 2.xml");
    filed_job_prove(&kept);
    assert_exit(child_kill(watch, SIGTERM), 0);
    assert_int_equal(times_said(watch, "KEPT: holding this job"), 1);
}

/* More than the gate lets in at once, so they put off what can wait. */
static void a_crowd_that_starts_at_once_still_tidies_up(void **state)
{
    (void)state;
    const char *folder = scratch();
    const char *shared = shared_state();
    struct filed_job jobs[56];
    const size_t count = sizeof jobs / sizeof *jobs;
    for (size_t i = 0; i < count; i++) {
        jobs[i] = filed_job_new(folder, format("J%zu", i));
        put_file(folder, jobs[i].file,
                 format("[job]\nname = %s\n%s\n[staging]\nurl = %s\nready = rename\ninterval = 1h\n"
                        "[target]\nurl = %s\n",
                        jobs[i].name, shared, jobs[i].in, jobs[i].out));
        filed_job_stage(&jobs[i]);
        put_file(jobs[i].in, "3.xml", "<early/>");
    }
    struct child watch = eoio_start("watch", folder);
    for (size_t i = 0; i < count; i++)
        wait_until(!strcmp(listing(jobs[i].out), "1.xml"));
    wait_until(times_said(watch, "waiting for number 2") == count);
    assert_exit(child_kill(watch, SIGTERM), 0);
}

static const char *metrics_of(struct served served)
{
    return assert_exit(command("curl", "-fsS", "--noproxy", "*", "--oauth2-bearer",
                               served.auditor_token, format("%s/metrics", served.url)),
                       0)
        .out;
}

static void serve_follows_its_folder(void **state)
{
    (void)state;
    const char *folder = scratch();
    struct filed_job broken = filed_job_add(folder, "BROKEN");
    struct filed_job removed = filed_job_add(folder, "REMOVED");
    struct served served = serve(folder);
    assert_contains(metrics_of(served), "REMOVED");

    filed_job_add(folder, "ADDED");
    filed_job_write(&broken, "ulr = out");
    put_file(folder, "NEVER.ini", "right");
    assert_int_equal(unlink(filed_job_path(&removed)), 0);
    assert_contains(reload(served.child), "1 served, 2 wrong");
    const char *metrics = metrics_of(served);
    assert_contains(metrics, "{name=\"ADDED\"}");
    assert_contains(metrics, "eoio_needs_person{name=\"BROKEN\"} 1");
    assert_contains(metrics, format("eoio_needs_person{name=\"%s/NEVER.ini\"} 1", folder));
    assert_lacks(metrics, "REMOVED");
    served_stop(served);
}

static void no_edit_strands_a_store_and_a_removal_says_what_is_left(void **state)
{
    (void)state;
    const char *folder = scratch();
    struct filed_job job = filed_job_add(folder, "ORDERS");
    put_file(job.in, "9.xml", "<waits/>");
    struct child watch = eoio_start("watch", folder);
    filed_job_prove(&job);
    struct filed_job edited = job;
    edited.name = "ORDRES";
    filed_job_write(&edited, NULL);
    expect_left_alone(watch, &job, "leave behind the files that ORDERS still holds");
    edited = job;
    edited.state = "state = elsewhere";
    filed_job_write(&edited, NULL);
    expect_left_alone(watch, &job, "there is no store in");

    assert_int_equal(unlink(filed_job_path(&job)), 0);
    reload(watch);
    wait_until(has_said(watch, "ORDERS: stopped with 1 undelivered"));
    assert_exit(child_kill(watch, SIGTERM), 0);
    assert_string_equal(listing(folder), "ORDERS.state");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(new_jobs_start_changed_ones_restart_and_removed_ones_stop),
        cmocka_unit_test(a_watch_outlasts_its_last_job_and_grows_past_its_gate),
        cmocka_unit_test(a_wrong_or_half_saved_file_leaves_its_job_alone),
        cmocka_unit_test(a_change_that_the_store_refuses_brings_the_former_settings_back),
        cmocka_unit_test(the_files_that_a_job_names_count_too),
        cmocka_unit_test(a_send_in_hand_is_finished_and_holds_up_no_other_job),
        cmocka_unit_test(a_job_on_a_silent_server_stops_and_one_that_stood_still_starts),
        cmocka_unit_test(a_connection_outlasts_the_job_that_opened_it),
        cmocka_unit_test(a_storm_of_reloads_loses_and_doubles_nothing),
        cmocka_unit_test(nor_does_one_on_two_hosts),
        cmocka_unit_test(leases_follow_a_reload),
        cmocka_unit_test(a_crowd_that_starts_at_once_still_tidies_up),
        cmocka_unit_test(serve_follows_its_folder),
        cmocka_unit_test(no_edit_strands_a_store_and_a_removal_says_what_is_left),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
