/* HTTP, commands and removals, for a holder that has lost its lease and for its successor. */

#include "eoio/fs/fenced.h"
#include "eoio/target/shell.h"
#include "eoio/target/spool.h"
#include "eoio/target/warden.h"
#include "support/parcels.h"
#include "support/web.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static struct parcel *order(void)
{
    struct parcel *parcel = parcel_of("order_1.xml", "<order/>");
    parcel->window = "store-ep1-word";
    return parcel;
}

static void nothing_leaves_once_the_fence_has_fallen_while_connecting(void **state)
{
    (void)state;
    struct web *web = web_http();
    struct fence fence = {&world_real, .until_ticks = TIME_NEVER, .until_time = TIME_NEVER};
    struct target_settings settings = {.kind = TARGET_HTTP, .parallel = 1};
    settings.http.access = (struct http_access){.url = (char *)web->url, .timeout = 60000};
    struct target *target = http_target_new(&settings);
    struct parcel *parcel = order();
    target->fence = &fence;
    target->calls->publish(target, &parcel, 1);
    fence.fallen = true;
    assert_int_equal(parcel_await(target, parcel)->failure.error.kind, ERROR_STOPPED);
    assert_false(parcel->failure.unknown);
    assert_int_equal(web_count(web, ""), 0);
    target_free(target);
    web_stop(web);
}

static struct target_settings command_settings(const char *command)
{
    return (struct target_settings){.kind = TARGET_COMMAND,
                                    .idempotent = true,
                                    .parallel = 1,
                                    .command = (char *)command,
                                    .directory = (char *)scratch(),
                                    .timeout = 600000};
}

/* The program closes all but its standard descriptors, as ssh does. */
static void a_successor_waits_for_the_command_and_not_for_a_frozen_holder(void **state)
{
    (void)state;
    struct fence fence = {&world_real, .until_ticks = TIME_NEVER, .until_time = TIME_NEVER};
    struct target_settings settings = command_settings(
        "bash -c 'exec 63<&-; cat >got; until [ -e released -o ! -e got ]; do sleep 0.05; done'");
    const char *folder = scratch();
    struct target *frozen = command_target_new(&settings, folder);
    struct target *successor = command_target_new(&settings, folder);
    frozen->fence = successor->fence = &fence;
    struct parcel *sent = order();
    struct parcel found = *sent;
    frozen->calls->publish(frozen, &sent, 1);
    wait_until(has_file(settings.directory, "got"));
    assert_int_equal(parcel_resolve(successor, &found)->arrival, ARRIVAL_PENDING);
    put_file(settings.directory, "released", "");
    wait_until(parcel_resolve(successor, &found)->arrival == ARRIVAL_HARMLESS);
    assert_string_equal(get_file(settings.directory, "got"), "<order/>");
    assert_string_equal(listing(folder), "");
    target_free(frozen);
    target_free(successor);
}

static void a_command_whose_spool_a_successor_has_cleared_cannot_start(void **state)
{
    (void)state;
    struct error err = {0};
    struct parcel *parcel = order();
    struct spool spool = spool_of(scratch(), parcel, true);
    struct shell_call call = {"true", .input = spool_fill(&spool, &parcel->body, &err),
                              .held = spool.fifo};
    assert_ok(call.input >= 0 && spool_clear(&spool, &err), &err);
    assert_null(shell_start(&call, &err));
    assert_contains(keep(err.text), "cannot start the command");
    close(call.input);
    spool_free(&spool);
}

static void a_command_is_killed_when_its_fence_falls(void **state)
{
    (void)state;
    struct fence fence = {&world_real, .until_ticks = TIME_NEVER, .until_time = TIME_NEVER};
    struct target_settings settings = command_settings("touch begun; sleep 600");
    struct target *target = command_target_new(&settings, scratch());
    struct parcel *parcel = order();
    target->fence = &fence;
    target->calls->publish(target, &parcel, 1);
    wait_until(has_file(settings.directory, "begun"));
    fence.until_ticks = world_ticks();
    assert_int_equal(parcel_await(target, parcel)->failure.error.kind, ERROR_STOPPED);
    assert_true(parcel->failure.unknown);
    target_free(target);
}

static void only_a_command_that_is_in_doubt_may_run_on_elsewhere(void **state)
{
    (void)state;
    struct fence fence = {&world_real, .seized = true};
    struct target_settings settings = command_settings("true");
    struct target *target = command_target_new(&settings, scratch());
    target->fence = &fence;
    assert_int_equal(parcel_resolve(target, order())->arrival, ARRIVAL_HARMLESS);
    settings.idempotent = false;
    const struct parcel *parcel = parcel_resolve(target, order());
    assert_int_equal(parcel->arrival, ARRIVAL_DOUBT);
    assert_contains(parcel->failure.error.text, "may still be running");
    target_free(target);
}

static void freeze_at_request(struct fs *fs, struct fs_request *requests, size_t count)
{
    (void)fs, (void)requests, (void)count;
    raise(SIGSTOP);
}

static void answer_slowly(struct fs *fs, struct fs_request *requests, size_t count)
{
    (void)fs, (void)requests, (void)count;
    usleep(300000);
}

static pid_t start_removing(const char *path, const struct fs_calls *server, int64_t term)
{
    pid_t pid = fork();
    if (pid)
        return pid;
    struct fence fence = {&world_real, world_ticks() + term, .until_time = TIME_NEVER};
    struct fs *fs = fs_fenced(&(struct fs){server}, &fence);
    fs->calls->request(fs, &(struct fs_request){FS_REMOVE, .path = path}, 1);
    _exit(0);
}

static int end_of(pid_t pid)
{
    int status = 0;
    wait_until(waitpid(pid, &status, WNOHANG) == pid);
    return status;
}

static void a_holder_that_freezes_at_a_removal_by_name_never_wakes(void **state)
{
    (void)state;
    const struct fs_calls freezing = {.request = freeze_at_request};
    const struct fs_calls slow = {.request = answer_slowly};
    pid_t at_claim = start_removing("in/.eoio-claim", &freezing, 2000);
    pid_t at_name = start_removing("in/orders.xml", &freezing, 2000);
    assert_int_equal(end_of(start_removing("in/orders.xml", &slow, 60000)), 0);
    int status = end_of(at_name);
    int stopped = 0;
    assert_int_equal(waitpid(at_claim, &stopped, WUNTRACED), at_claim);
    kill(at_claim, SIGCONT);
    assert_int_equal(status, SIGKILL);
    assert_int_equal(end_of(at_claim), 0);
}

int main(int argc, char **argv)
{
    if (argc == 2 && text_equal(argv[1], WARDEN_ARGUMENT))
        warden_process_run();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_leaves_once_the_fence_has_fallen_while_connecting),
        cmocka_unit_test(a_successor_waits_for_the_command_and_not_for_a_frozen_holder),
        cmocka_unit_test(a_command_whose_spool_a_successor_has_cleared_cannot_start),
        cmocka_unit_test(a_command_is_killed_when_its_fence_falls),
        cmocka_unit_test(only_a_command_that_is_in_doubt_may_run_on_elsewhere),
        cmocka_unit_test(a_holder_that_freezes_at_a_removal_by_name_never_wakes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
