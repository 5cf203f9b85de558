/* A replica that is promoted while a job is at work. The owner mark advances only once a second, so
 * by itself it cannot tell whether the replica has the last commits. */

#include "support/leased.h"
#include "support/relay.h"

#include "eoio/base/json.h"

#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

static const char *mark_of(const struct leased *leased)
{
    glob_t found;
    const char *mark = "";
    if (glob(format("%s/.eoio-owner-*", leased->in), 0, NULL, &found) == 0)
        mark = format("%s", found.gl_pathv[0]);
    globfree(&found);
    return mark;
}

static bool has_last_word(const struct leased *leased)
{
    const char *nonce = strrchr(mark_of(leased), '-');
    return nonce && strchr(nonce, 'v');
}

static struct leased busy_job(struct site site, const char *name)
{
    struct leased leased =
        leased_new(site, name,
                   "command = touch begun && while test -d in -a ! -e go; do sleep 0.05; done\n"
                   "idempotent = yes\ntimeout = 1h");
    leased_stage(&leased, 2);
    return leased;
}

static struct outcome run_on(const char *host, const struct leased *leased,
                             const struct postgres *server)
{
    const char *job = leased_copy(leased, server->port, "");
    struct outcome outcome = {0};
    wait_until((outcome = child_finish(eoio_on(host, "run", job))).status != 75);
    return outcome;
}

static void only_a_replica_with_all_commits_goes_on(void **state)
{
    (void)state;
    const struct postgres *primary = postgres_start("");
    struct site site = site_new(primary);
    const struct postgres *replica = postgres_replica(primary);
    const char *host = scratch();
    struct leased whole = busy_job(site, "WHOLE");
    struct leased behind = busy_job(site, "BEHIND");
    struct leased silent = busy_job(site, "SILENT");
    struct leased quiet = leased_new(site, "QUIET", "url = out");
    leased_stage(&quiet, 1);
    struct child survivor = eoio_on(host, "watch", whole.job, behind.job);
    struct child victim = eoio_on(host, "watch", silent.job, quiet.job);
    leased_await_all(&quiet);
    wait_until(has_file(whole.folder, "begun") && has_file(behind.folder, "begun") &&
               has_file(silent.folder, "begun"));
    wait_until(strcmp(postgres_sql(primary, site.database,
                                   "SELECT count(*) FROM eoio.all_marks"
                                   " WHERE name = 'owner_open' AND value = 1"),
                      "3") == 0);

    child_kill(victim, SIGKILL);
    postgres_catch_up(replica);
    postgres_stop(primary);
    put_file(whole.folder, "go", "");
    put_file(behind.folder, "go", "");
    put_file(silent.folder, "go", "");
    wait_until(has_last_word(&whole) && has_last_word(&behind));
    child_kill(survivor, SIGKILL);
    /* As if its holder had seen commits that have not reached the replica. */
    assert_int_equal(rename(mark_of(&behind), format("%s0", mark_of(&behind))), 0);
    postgres_promote(replica);

    assert_contains(assert_exit(run_on(host, &whole, replica), 0).out, "nothing is left");
    leased_stage(&quiet, 1);
    assert_exit(run_on(host, &quiet, replica), 0);
    assert_string_equal(receiver_names(quiet.receiver), "1.xml 2.xml");
    assert_contains(assert_exit(run_on(host, &behind, replica), 1).err, "a newer one has worked");
    assert_contains(assert_exit(run_on(host, &silent, replica), 1).err,
                    "may lack its last commits");

    const char *job = leased_copy(&silent, replica->port, "");
    assert_exit(eoio("takeover", job, "--reason", "the old primary is gone"), 0);
    assert_string_equal(column(dead_letters(job), "reason"), "in-doubt in-doubt");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_replica_with_all_commits_goes_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
