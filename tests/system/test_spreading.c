/* One large file over several channels. */

#include "eoio/base/memory.h"
#include "eoio/base/text.h"
#include "eoio/fs/sftp.h"
#include "eoio/sftp/pool.h"
#include "support/fs_calls.h"
#include "support/route.h"
#include "support/sftp_faults.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SIZE = SFTP_SPREAD_SIZE + 12345
};

/* A long link is what makes several channels worth their while. */
#define FAR "slow 15\n"

static const enum ssh_carrier carriers[] = {SSH_LIBSSH2, SSH_OPENSSH};
static struct sshd *sshd;
static struct buffer bytes;

struct link {
    struct fs_settings *settings;
    struct pool *pools;
    struct fs *fs;
};

static struct link link_with(enum ssh_carrier carrier, size_t connections)
{
    struct link link = {.settings = sshd_settings(sshd, "/")};
    link.settings->ssh.carrier = carrier;
    link.settings->ssh.connections = connections;
    pool_enrol(&link.pools, &link.settings->ssh, &world_real);
    link.fs = fs_new(link.settings);
    assert_done(try_connect(link.fs));
    return link;
}

static struct link link_to(enum ssh_carrier carrier, const char *rules)
{
    sftp_faults(sshd, rules);
    return link_with(carrier, 0);
}

static void link_free(struct link link)
{
    fs_free(link.fs);
    pools_free(link.pools);
}

struct reading {
    uint64_t offset;
    bool damaged;
};

static bool read_in_order(const struct source *source, uint64_t offset, void *into, size_t size,
                          struct error *err)
{
    struct reading *reading = source->context;
    assert_int_equal(offset, reading->offset);
    reading->offset += size;
    memcpy(into, bytes.data + offset, size);
    return !reading->damaged || reading->offset < source->size ||
           error_set(err, ERROR_STORE, "damaged");
}

static bool is_whole(const char *path)
{
    return command("cmp", "-s", path, format("%s/original", sshd->folder)).status == 0;
}

/* Whatever happens, a file of the full size is the right one. */
static enum error_kind upload(struct link link, bool hidden, bool damaged)
{
    const char *folder = scratch();
    struct source large = {SIZE, read_in_order, &(struct reading){.damaged = damaged}};
    struct source small = source_of_buffer(&(struct buffer){bytes.data, 1, 1});
    struct fs_upload uploads[] = {
        {.path = format("%s/large", folder), .source = &large, .hidden = hidden},
        {.path = format("%s/next", folder), .source = &small, .hidden = hidden, .follows = true},
    };
    link.fs->calls->upload(link.fs, uploads, COUNT_OF(uploads));
    enum error_kind kind = uploads[0].error.kind;
    struct stat info;
    if (!kind || (stat(uploads[0].path, &info) == 0 && info.st_size == SIZE))
        assert_true(is_whole(uploads[0].path));
    if (!kind && !uploads[1].error.kind)
        assert_not_older(folder, "next", "large");
    unlink(uploads[0].path);
    error_clear(&uploads[0].error);
    error_clear(&uploads[1].error);
    return kind;
}

static enum error_kind download(struct link link, uint64_t size, bool claimed)
{
    const char *path = format("%s/large", scratch());
    assert_int_equal(linkat(AT_FDCWD, format("%s/original", sshd->folder), AT_FDCWD, path, 0), 0);
    struct buffer got = {0};
    struct fs_download item = {path, size, sink_to_buffer(&got), .claimed = claimed};
    link.fs->calls->download(link.fs, &item, 1);
    enum error_kind kind = item.error.kind;
    assert_same_bytes(&got, &(struct buffer){bytes.data, kind ? got.size : bytes.size, 0});
    buffer_free(&got);
    error_clear(&item.error);
    return kind;
}

/* Further channels come while the bytes move, so the first file may be through before them. */
static void upload_until_spread(struct link link)
{
    do
        assert_int_equal(upload(link, true, false), ERROR_NONE);
    while (sftp_faults_channels(sshd, "write") < 3);
}

static void an_upload_goes_over_several_channels_and_is_synced_at_its_end(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(carriers); i++) {
        struct link link = link_to(carriers[i], FAR);
        upload_until_spread(link);
        assert_lacks(strrchr(sftp_faults_requests(sshd), 'f'), "write");
        assert_int_equal(upload(link, true, true), ERROR_STORE);
        assert_int_equal(sftp_faults_count(sshd, "open"), sftp_faults_count(sshd, "close"));
        link_free(link);
    }
}

static void channels_open_ahead_of_an_upload_that_is_expected(void **state)
{
    (void)state;
    struct link link = link_to(SSH_LIBSSH2, FAR);
    fs_expect_large(link.fs, FS_UPLOAD, SIZE);
    while (sftp_faults_channels(sshd, "init") < 3)
        assert_done(try_request(link.fs, FS_STAT, "/", NULL));
    assert_done(try_connect(link.fs));
    assert_int_equal(sftp_faults_channels(sshd, "stat"), 1);
    assert_int_equal(upload(link, true, false), ERROR_NONE);
    link_free(link);
}

static void a_file_in_sight_is_written_from_start_to_end(void **state)
{
    (void)state;
    struct link link = link_to(SSH_LIBSSH2, FAR);
    upload_until_spread(link);
    size_t before = sftp_faults_count(sshd, "open");
    assert_int_equal(upload(link, false, false), ERROR_NONE);
    assert_int_equal(sftp_faults_count(sshd, "open"), before + 2);
    link_free(link);
}

static void a_gateway_gets_one_handle_for_a_file(void **state)
{
    (void)state;
    const char *const gateways[] = {FAR "mounted", FAR "hide hardlink@openssh.com"};
    for (size_t i = 0; i < COUNT_OF(gateways); i++) {
        struct link link = link_to(SSH_LIBSSH2, gateways[i]);
        for (int round = 0; round < 2; round++)
            assert_int_equal(upload(link, true, false), ERROR_NONE);
        assert_int_equal(sftp_faults_count(sshd, "open"), 4);
        link_free(link);
    }
}

static void an_account_with_a_limit_gets_one_channel(void **state)
{
    (void)state;
    sftp_faults(sshd, FAR);
    struct link link = link_with(SSH_OPENSSH, 2);
    assert_int_equal(upload(link, true, false), ERROR_NONE);
    assert_int_equal(download(link, SIZE, true), ERROR_NONE);
    assert_int_equal(sftp_faults_channels(sshd, "open"), 1);
    link_free(link);
}

static void channels_that_the_server_refuses_are_done_without(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(carriers); i++) {
        sftp_faults(sshd, FAR);
        const char *config = get_file(sshd->folder, "config");
        put_file(sshd->folder, "config", format("MaxSessions 2\n%s", config));
        struct link link = link_with(carriers[i], 0);
        do
            assert_int_equal(upload(link, true, false), ERROR_NONE);
        while (sftp_faults_channels(sshd, "write") < 2);
        assert_int_equal(download(link, SIZE, true), ERROR_NONE);
        assert_int_equal(sftp_faults_channels(sshd, "open"), 2);
        link_free(link);
    }
}

static void a_server_that_hangs_up_on_a_second_channel_fails_no_file(void **state)
{
    (void)state;
    for (size_t i = 0; i < 3; i++) {
        struct link link = link_to(carriers[i > 0], FAR "one-channel");
        assert_int_equal(i < 2 ? upload(link, true, false) : download(link, SIZE, true),
                         ERROR_NONE);
        assert_true(pool_is_narrow(link.pools));
        link_free(link);
    }
}

static void a_download_goes_over_several_channels_only_if_it_is_claimed(void **state)
{
    (void)state;
    struct link link = link_to(SSH_OPENSSH, FAR);
    do
        assert_int_equal(download(link, SIZE, true), ERROR_NONE);
    while (sftp_faults_channels(sshd, "read") < 2);
    size_t before = sftp_faults_count(sshd, "open");
    assert_int_equal(download(link, SIZE, false), ERROR_NONE);
    assert_int_equal(sftp_faults_count(sshd, "open"), before + 1);
    assert_int_equal(sftp_faults_count(sshd, "close"), before + 1);
    link_free(link);
}

static void mailboxes_and_wrong_sizes_do_a_spread_download_no_harm(void **state)
{
    (void)state;
    const char *const servers[] = {FAR "mailbox open", FAR "mailbox close", FAR "past-end 4"};
    const uint64_t sizes[][2] = {
        {SIZE, SIZE + 1}, {SIZE - 1000, 3 * (uint64_t)SIZE}, {SIZE, SIZE - 1000}};
    for (size_t i = 0; i < COUNT_OF(servers); i++) {
        struct link link = link_to(SSH_OPENSSH, servers[i]);
        for (size_t j = 0; j < COUNT_OF(*sizes); j++)
            assert_int_equal(download(link, sizes[i][j], true), ERROR_NONE);
        link_free(link);
    }
}

/* upload() and download() check what is left. */
static void a_fault_at_any_point_is_reported_and_leaves_no_hole(void **state)
{
    (void)state;
    const char *const faults[] = {"end", "cut-before", "cut-after", "cut-late", "fail"};
    uint64_t seed = 17;
    for (size_t i = 0; i < 2 * COUNT_OF(faults); i++) {
        bool reads = i % 2;
        const char *rule = format(FAR "%s %s %ju large", faults[i / 2], reads ? "read" : "write",
                                  (uintmax_t)(1 + random_below(&seed, reads ? 8 : 16)));
        struct link link = link_to(carriers[i % 4 > 0], rule);
        enum error_kind kind = ERROR_NONE;
        while (!sftp_faults_struck(sshd))
            kind = reads ? download(link, SIZE, true) : upload(link, true, false);
        if (text_equal(faults[i / 2], "fail"))
            assert_true(kind == ERROR_FAILED || (reads && kind == ERROR_NONE));
        else
            assert_int_equal(kind, ERROR_UNREACHABLE);
        link_free(link);
    }
}

static void a_job_delivers_a_large_file_once_although_a_channel_ends(void **state)
{
    (void)state;
    sftp_faults(sshd, FAR "end write 9 .eoio-*");
    struct route *route = route_new(sshd_start(), sshd);
    put_bytes(route->staging, route_name(1), bytes.data, bytes.size);
    route_run_to_end(route);
    assert_true(sftp_faults_struck(sshd));
    assert_string_equal(listing(route->target), route_name(1));
    assert_true(is_whole(format("%s/%s", route->target, route_name(1))));
    assert_int_equal(json_array_size(audit_records(route->job, "delivered")), 1);
}

int main(void)
{
    sshd = sshd_start();
    bytes = random_bytes(1, SIZE);
    put_bytes(sshd->folder, "original", bytes.data, bytes.size);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_upload_goes_over_several_channels_and_is_synced_at_its_end),
        cmocka_unit_test(channels_open_ahead_of_an_upload_that_is_expected),
        cmocka_unit_test(a_file_in_sight_is_written_from_start_to_end),
        cmocka_unit_test(a_gateway_gets_one_handle_for_a_file),
        cmocka_unit_test(an_account_with_a_limit_gets_one_channel),
        cmocka_unit_test(channels_that_the_server_refuses_are_done_without),
        cmocka_unit_test(a_server_that_hangs_up_on_a_second_channel_fails_no_file),
        cmocka_unit_test(a_download_goes_over_several_channels_only_if_it_is_claimed),
        cmocka_unit_test(mailboxes_and_wrong_sizes_do_a_spread_download_no_harm),
        cmocka_unit_test(a_fault_at_any_point_is_reported_and_leaves_no_hole),
        cmocka_unit_test(a_job_delivers_a_large_file_once_although_a_channel_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
