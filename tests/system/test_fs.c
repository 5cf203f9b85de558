/* What fs.h promises, held against local folders and every server, over both carriers. */

#include "eoio/base/memory.h"
#include "eoio/base/text.h"
#include "support/fs_calls.h"
#include "support/sftp_faults.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static int connect_to(void **state, struct fs_settings *settings)
{
    *state = fs_new(settings);
    assert_done(try_connect(*state));
    return 0;
}

static int on_local(void **state)
{
    return connect_to(state, keep(memory_new(1, sizeof(struct fs_settings))));
}

static int on_openssh(void **state)
{
    return connect_to(state, sshd_settings(sshd_start(), "/"));
}

static int through_ssh(void **state)
{
    struct fs_settings *settings = sshd_settings(sshd_start(), "/");
    settings->ssh.carrier = SSH_OPENSSH;
    return connect_to(state, settings);
}

static int on_proftpd(void **state)
{
    return connect_to(state, sshd_settings(sshd_start_proftpd(), "/"));
}

static int on_asyncssh(void **state)
{
    return connect_to(state, sshd_settings(sshd_start_asyncssh(), "/"));
}

static int disconnect(void **state)
{
    fs_free(*state);
    return 0;
}

/* Every seventh file is empty, and the first is `largest` bytes long. */
static void pass_files(struct fs *fs, size_t count, size_t largest)
{
    const char *folder = scratch();
    struct buffer *sent = keep(memory_new(count, sizeof *sent));
    struct buffer *got = keep(memory_new(count, sizeof *got));
    struct source *sources = keep(memory_new(count, sizeof *sources));
    struct fs_upload *uploads = keep(memory_new(count, sizeof *uploads));
    struct fs_download *downloads = keep(memory_new(count, sizeof *downloads));
    for (size_t i = 0; i < count; i++) {
        sent[i] = random_bytes(i, i == 0 ? largest : i % 7 * 700);
        sources[i] = source_of_buffer(&sent[i]);
        uploads[i] = (struct fs_upload){
            .path = format("%s/%zu", folder, i), .source = &sources[i], .follows = i % 90 > 0};
        downloads[i] = (struct fs_download){
            .path = uploads[i].path, .size = sent[i].size, .sink = sink_to_buffer(&got[i])};
    }
    fs->calls->upload(fs, uploads, count);
    fs->calls->download(fs, downloads, count);
    for (size_t i = 0; i < count; i++) {
        assert_done(uploads[i].error);
        assert_true(uploads[i].touched);
        assert_done(downloads[i].error);
        assert_same_bytes(&got[i], &sent[i]);
        buffer_free(&got[i]);
        if (uploads[i].follows)
            assert_not_older(folder, format("%zu", i), format("%zu", i - 1));
    }
}

static void many_files_come_back_as_they_went_and_are_dated_in_order(void **state)
{
    pass_files(*state, 200, 3000001);
}

static void uploads_are_synced(void **state)
{
    const struct fs *fs = *state;
    assert_true(fs->calls->features(fs) & FS_FSYNC);
}

static void a_download_ends_at_the_end_of_the_file_whatever_its_size(void **state)
{
    const char *path = put_file(scratch(), "a", "0123456789");
    struct buffer got;
    assert_done(try_download(*state, path, 4, &got));
    assert_string_equal(got.data, "0123456789");
    assert_done(try_download(*state, path, UINT64_C(1) << 40, &got));
    assert_string_equal(got.data, "0123456789");
}

static void an_upload_never_touches_an_existing_file(void **state)
{
    struct fs *fs = *state;
    const char *folder = scratch();
    struct buffer bytes = random_bytes(1, 10);
    struct source source = source_of_buffer(&bytes);
    struct fs_upload uploads[] = {{.path = format("%s/a", folder), .source = &source},
                                  {.path = put_file(folder, "b", "theirs"), .source = &source},
                                  {.path = format("%s/c", folder), .source = &source}};
    fs->calls->upload(fs, uploads, COUNT_OF(uploads));
    assert_done(uploads[0].error);
    assert_done(uploads[2].error);
    assert_contains(keep(uploads[1].error.text), "create");
    assert_false(uploads[1].touched);
    assert_string_equal(get_file(folder, "b"), "theirs");
}

static bool read_damaged(const struct source *source, uint64_t offset, void *into, size_t size,
                         struct error *err)
{
    memset(into, 'x', size);
    return offset + size < source->size || error_set(err, ERROR_INVALID, "damaged");
}

static bool write_nowhere(void *context, const void *bytes, size_t size, struct error *err)
{
    (void)context, (void)bytes, (void)size;
    return error_set(err, ERROR_STORE, "full");
}

static void errors_of_sources_and_sinks_keep_their_kind(void **state)
{
    struct fs *fs = *state;
    struct source source = {.size = 1000000, .read = read_damaged};
    struct fs_upload upload = {.path = format("%s/a", scratch()), .source = &source};
    fs->calls->upload(fs, &upload, 1);
    assert_error(upload.error, ERROR_INVALID, "damaged");
    assert_true(upload.touched);
    struct fs_download download = {
        .path = upload.path, .size = source.size, .sink = {.write = write_nowhere}};
    fs->calls->download(fs, &download, 1);
    assert_error(download.error, ERROR_STORE, "full");
    assert_done(try_request(fs, FS_REMOVE, upload.path, NULL));
    error_clear(&upload.error);
    error_clear(&download.error);
}

static void requests_run_in_order_past_a_failure(void **state)
{
    struct fs *fs = *state;
    const char *folder = scratch();
    const char *a = put_file(folder, "a", "12345");
    const char *b = format("%s/b", folder);
    struct fs_request requests[] = {{.verb = FS_STAT, .path = b},
                                    {.verb = FS_RENAME, .path = a, .to = b},
                                    {.verb = FS_STAT, .path = b},
                                    {.verb = FS_REMOVE, .path = a},
                                    {.verb = FS_REMOVE, .path = b}};
    fs->calls->request(fs, requests, COUNT_OF(requests));
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        assert_int_equal(requests[i].error.kind, i % 3 == 0 ? ERROR_NOT_FOUND : ERROR_NONE);
        error_clear(&requests[i].error);
    }
    assert_int_equal(requests[2].info.size, 5);
    assert_string_equal(listing(folder), "");
}

static void a_listing_shows_names_as_bytes_and_follows_no_link(void **state)
{
    const char *folder = scratch();
    const char *file = put_file(folder, "a * b\n", "123");
    put_file(folder, ".dot", "");
    put_file(folder, "\xff\xfe", "1");
    make_folder(folder, "folder");
    assert_int_equal(symlink(file, format("%s/link", folder)), 0);
    assert_int_equal(mkfifo(format("%s/pipe", folder), 0600), 0);
    const char *names = NULL;
    assert_done(try_list(*state, folder, &names));
    assert_string_equal(names, ".dot:0 a * b\n:3 folder/ link@ pipe@ \xff\xfe:1");
}

static void a_missing_folder_is_named(void **state)
{
    const char *folder = format("%s/gone", scratch());
    assert_error(try_list(*state, folder, NULL), ERROR_NOT_FOUND, "no such folder");
    assert_error(try_upload(*state, format("%s/a", folder), &(struct buffer){0}), ERROR_NOT_FOUND,
                 "no such folder");
}

static void local_files_are_safe_from_links_pipes_and_renames(void **state)
{
    on_local(state);
    const char *folder = scratch();
    const char *a = put_file(folder, "a", "secret");
    const char *link = format("%s/link", folder);
    const char *pipe = format("%s/pipe", folder);
    assert_int_equal(symlink(a, link) | mkfifo(pipe, 0600), 0);
    struct buffer got;
    assert_error(try_download(*state, link, 6, &got), ERROR_FAILED, link);
    assert_error(try_download(*state, pipe, 6, &got), ERROR_FAILED, "not a plain file");
    assert_error(try_upload(*state, link, &got), ERROR_EXISTS, link);
    assert_error(try_request(*state, FS_RENAME, put_file(folder, "b", ""), a), ERROR_EXISTS, a);
    assert_string_equal(get_file(folder, "a"), "secret");
    fs_free(*state);
}

static void pass_files_on(const struct sshd *sshd, size_t largest)
{
    void *fs = NULL;
    connect_to(&fs, sshd_settings(sshd, "/"));
    pass_files(fs, 150, largest);
    fs_free(fs);
}

static void a_server_may_allow_one_channel(void **state)
{
    (void)state;
    struct sshd *sshd = sshd_start();
    sshd_configure(sshd, "MaxSessions 1");
    pass_files_on(sshd, 1);
    assert_contains(get_file(sshd->folder, "log"), "no more sessions");
}

static void a_server_may_hang_up_on_a_second_channel(void **state)
{
    (void)state;
    struct sshd *sshd = sshd_start();
    const char *script = put_file(sshd->folder, "once",
                                  "mkdir \"$0.$PPID\" && exec /usr/lib/openssh/sftp-server\n"
                                  "mkdir \"$0.$PPID/cut\" || exec cat >/dev/null\n"
                                  "echo cut >>\"$0.log\"; kill -9 $PPID\n");
    sshd_configure(sshd, format("Subsystem sftp exec /bin/sh %s", script));
    pass_files_on(sshd, 1);
    assert_string_equal(get_file(sshd->folder, "once.log"), "cut\n");
}

static void a_server_may_limit_handles_without_saying_so(void **state)
{
    (void)state;
    struct sshd *sshd = sshd_start();
    sftp_faults(sshd, "handles 1");
    pass_files_on(sshd, 1000000);
}

static void a_file_that_is_refused_holds_up_only_those_that_follow_it(void **state)
{
    struct sshd *sshd = sshd_start();
    sftp_faults(sshd, "refuse open 3 [38]");
    connect_to(state, sshd_settings(sshd, "/"));
    struct fs *fs = *state;
    const char *folder = scratch();
    struct buffer bytes = random_bytes(1, 10);
    struct source source = source_of_buffer(&bytes);
    struct fs_upload uploads[150];
    for (size_t i = 0; i < COUNT_OF(uploads); i++)
        uploads[i] = (struct fs_upload){.path = format("%s/%zu", folder, i),
                                        .source = &source,
                                        .follows = i && i != 8 && i != 9};
    fs->calls->upload(fs, uploads, 9);
    for (size_t i = 0; i < 9; i++) {
        assert_int_equal(uploads[i].error.kind, i < 3        ? ERROR_NONE
                                                : i % 5 == 3 ? ERROR_DENIED
                                                             : ERROR_BUSY);
        error_clear(&uploads[i].error);
    }
    fs->calls->upload(fs, uploads + 9, COUNT_OF(uploads) - 9);
    for (size_t i = 9; i < COUNT_OF(uploads); i++)
        assert_done(uploads[i].error);
    fs_free(fs);
}

static void a_server_may_change_keys_in_mid_transfer(void **state)
{
    (void)state;
    struct sshd *sshd = sshd_start();
    sshd_configure(sshd, "RekeyLimit 500K");
    pass_files_on(sshd, 5000000);
}

static void a_tiny_send_buffer_blocks_nothing(void **state)
{
    int (*const carriers[])(void **) = {on_openssh, through_ssh};
    for (size_t i = 0; i < COUNT_OF(carriers); i++) {
        carriers[i](state);
        int shrunk = 0;
        for (int descriptor = 3; descriptor < 100; descriptor++)
            shrunk += setsockopt(descriptor, SOL_SOCKET, SO_SNDBUF, &(int){1}, sizeof(int)) == 0;
        assert_true(shrunk > 0);
        pass_files(*state, 20, 200000);
        fs_free(*state);
    }
}

static void only_connect_mends_a_lost_connection(void **state)
{
    struct sshd *sshd = sshd_start();
    for (enum ssh_carrier carrier = SSH_LIBSSH2; carrier <= SSH_OPENSSH; carrier++) {
        sftp_faults(sshd, "cut-after open 1");
        struct fs_settings *settings = sshd_settings(sshd, "/");
        settings->ssh.carrier = carrier;
        connect_to(state, settings);
        struct fs *fs = *state;
        struct source empty = {0};
        struct fs_upload upload = {.path = format("%s/a", scratch()), .source = &empty};
        fs->calls->upload(fs, &upload, 1);
        assert_error(upload.error, ERROR_UNREACHABLE, "connection lost");
        assert_true(upload.touched);
        assert_error(try_request(fs, FS_STAT, upload.path, NULL), ERROR_UNREACHABLE, "lost");
        assert_error(try_list(fs, "/", NULL), ERROR_UNREACHABLE, "lost");
        assert_done(try_connect(fs));
        assert_done(try_request(fs, FS_STAT, upload.path, NULL));
        error_clear(&upload.error);
        fs_free(fs);
    }
}

static void a_connection_dropped_while_idle_is_replaced(void **state)
{
    struct sshd *sshd = sshd_start();
    const char *script = put_file(sshd->folder, "tell",
                                  "echo $PPID >\"$0.pid\"; exec /usr/lib/openssh/sftp-server\n");
    sshd_configure(sshd, format("Subsystem sftp exec /bin/sh %s", script));
    connect_to(state, sshd_settings(sshd, "/"));
    pid_t session = (pid_t)strtol(get_file(sshd->folder, "tell.pid"), NULL, 10);
    assert_done(try_connect(*state));
    assert_int_equal(strtol(get_file(sshd->folder, "tell.pid"), NULL, 10), session);

    assert_done(try_request(*state, FS_STAT, "/", NULL));
    assert_int_equal(kill(session, SIGKILL), 0);
    wait_until(kill(session, 0) != 0);
    assert_done(try_connect(*state));
    assert_done(try_request(*state, FS_STAT, "/", NULL));
    fs_free(*state);
}

int main(void)
{
    const struct CMUnitTest everywhere[] = {
        cmocka_unit_test(many_files_come_back_as_they_went_and_are_dated_in_order),
        cmocka_unit_test(uploads_are_synced),
        cmocka_unit_test(a_download_ends_at_the_end_of_the_file_whatever_its_size),
        cmocka_unit_test(an_upload_never_touches_an_existing_file),
        cmocka_unit_test(errors_of_sources_and_sinks_keep_their_kind),
        cmocka_unit_test(requests_run_in_order_past_a_failure),
        cmocka_unit_test(a_listing_shows_names_as_bytes_and_follows_no_link),
        cmocka_unit_test(a_missing_folder_is_named),
    };
    const struct CMUnitTest particular[] = {
        cmocka_unit_test(local_files_are_safe_from_links_pipes_and_renames),
        cmocka_unit_test(a_server_may_allow_one_channel),
        cmocka_unit_test(a_server_may_hang_up_on_a_second_channel),
        cmocka_unit_test(a_server_may_limit_handles_without_saying_so),
        cmocka_unit_test(a_file_that_is_refused_holds_up_only_those_that_follow_it),
        cmocka_unit_test(a_server_may_change_keys_in_mid_transfer),
        cmocka_unit_test(a_tiny_send_buffer_blocks_nothing),
        cmocka_unit_test(only_connect_mends_a_lost_connection),
        cmocka_unit_test(a_connection_dropped_while_idle_is_replaced),
    };
    int failed = cmocka_run_group_tests_name("local", everywhere, on_local, disconnect);
    failed += cmocka_run_group_tests_name("OpenSSH", everywhere, on_openssh, disconnect);
    failed += cmocka_run_group_tests_name("ssh", everywhere, through_ssh, disconnect);
    failed += cmocka_run_group_tests_name("ProFTPD", everywhere, on_proftpd, disconnect);
    failed += cmocka_run_group_tests_name("asyncssh", everywhere, on_asyncssh, disconnect);
    return failed + cmocka_run_group_tests(particular, NULL, NULL);
}
