/* Spreading, the fence, and keepers on one database. */

#include "support/postgres.h"

#include "eoio/base/memory.h"
#include "eoio/core/spread.h"
#include "eoio/fs/fenced.h"
#include "eoio/store/lease_lock.h"
#include "eoio/store/lease_tables.h"
#include "eoio/store/marks.h"
#include "eoio/target/target.h"

#include <stdlib.h>
#include <string.h>

enum {
    JOBS = 40,
    PROCESSES = 5,
};

static const struct log silent = {0};

static void roll_jobs(uint64_t *seed, struct spread_job *jobs, const char *files[JOBS][PROCESSES])
{
    static const char *const choices[] = {"old", "old", "old", "new", NULL, NULL};
    size_t kinds = 1 + random_below(seed, COUNT_OF(choices));
    for (size_t j = 0; j < JOBS; j++) {
        for (size_t p = 0; p < PROCESSES; p++)
            files[j][p] = choices[random_below(seed, kinds)];
        size_t holder = random_below(seed, 2);
        bool held = files[j][holder] && random_below(seed, 3);
        jobs[j] = (struct spread_job){held ? holder : SPREAD_NOBODY,
                                      held ? files[j][holder] : "old", files[j]};
    }
}

static void assert_placed(const struct spread_job *before, const struct spread_job *after,
                          const size_t *loads)
{
    for (size_t p = 0; p < PROCESSES; p++) {
        if (!after->files[p])
            continue;
        assert_true(after->holder < PROCESSES);
        const char *file = after->files[after->holder];
        assert_non_null(file);
        if (text_equal(after->files[p], before->file))
            assert_string_equal(file, before->file);
        if (text_equal(after->files[p], file))
            assert_true(loads[after->holder] <= loads[p] + 1);
    }
}

static void jobs_spread_evenly_keep_their_file_and_then_stay(void **state)
{
    (void)state;
    for (uint64_t round = 0, seed = 1; round < 300; round++) {
        const char *files[JOBS][PROCESSES];
        struct spread_job before[JOBS];
        struct spread_job after[JOBS];
        struct spread_job again[JOBS];
        size_t loads[PROCESSES] = {0};
        roll_jobs(&seed, before, files);
        for (size_t j = 0; j < JOBS; j++)
            after[j] = before[j];
        spread_jobs(after, JOBS, PROCESSES);
        for (size_t j = 0; j < JOBS; j++) {
            again[j] = after[j];
            if (after[j].holder != SPREAD_NOBODY)
                loads[after[j].holder]++;
        }
        spread_jobs(again, JOBS, PROCESSES);
        for (size_t j = 0; j < JOBS; j++) {
            assert_placed(&before[j], &after[j], loads);
            assert_int_equal(again[j].holder, after[j].holder);
        }
    }
}

static void a_newcomer_gets_its_share_and_no_other_job_moves(void **state)
{
    (void)state;
    const char *files[] = {"same", "same", "same"};
    struct spread_job jobs[12];
    for (size_t j = 0; j < COUNT_OF(jobs); j++)
        jobs[j] = (struct spread_job){j < 8, "same", files};
    spread_jobs(jobs, COUNT_OF(jobs), COUNT_OF(files));
    size_t moved = 0;
    for (size_t j = 0; j < COUNT_OF(jobs); j++)
        moved += jobs[j].holder != (j < 8);
    assert_int_equal(moved, 4);
}

static void a_fence_falls_by_either_clock_and_stays_down(void **state)
{
    (void)state;
    struct fence late = {&world_real, .until_ticks = 0, .until_time = TIME_NEVER};
    struct fence suspended = {&world_real, .until_ticks = TIME_NEVER, .until_time = 0};
    assert_true(fence_holds(NULL, NULL));
    assert_false(fence_holds(&late, NULL));
    assert_false(fence_holds(&suspended, NULL));
    late.until_ticks = TIME_NEVER;
    assert_false(fence_holds(&late, NULL));
}

static void nothing_is_asked_behind_a_fallen_fence(void **state)
{
    (void)state;
    const char *folder = scratch();
    struct fence fence = {&world_real, TIME_NEVER, .until_time = TIME_NEVER};
    struct fs *first = fs_fenced(fs_local_new(), &fence);
    struct fs *fs = first->calls->another(first);
    struct fs_request removals[] = {{FS_REMOVE, .path = put_file(folder, "a", "")},
                                    {FS_REMOVE, .path = put_file(folder, "b", "")}};
    struct buffer nothing = {0};
    struct source source = source_of_buffer(&nothing);
    struct fs_upload upload = {format("%s/c", folder), .source = &source};
    fs->calls->request(fs, &removals[0], 1);
    fence.until_ticks = 0;
    fs->calls->request(fs, &removals[1], 1);
    fs->calls->upload(fs, &upload, 1);
    assert_string_equal(listing(folder), "b");
    assert_int_equal(removals[1].error.kind, ERROR_UNREACHABLE);
    assert_int_equal(upload.error.kind, ERROR_UNREACHABLE);
    assert_false(upload.touched);
    error_clear(&removals[1].error);
    error_clear(&upload.error);
    fs_free(fs);
    fs_free(first);
}

static bool read_after_freeze(const struct source *source, uint64_t offset, void *bytes,
                              size_t size, struct error *err)
{
    (void)offset, (void)err;
    ((struct fence *)source->context)->until_ticks = 0;
    memset(bytes, 'x', size);
    return true;
}

static void uploads_that_outlast_the_fence_leave_no_temporary_file(void **state)
{
    (void)state;
    const char *folder = scratch();
    struct fence fence = {&world_real, TIME_NEVER, .until_time = TIME_NEVER};
    struct fs *fs = fs_fenced(fs_local_new(), &fence);
    struct source source = {.size = 1, .read = read_after_freeze, .context = &fence};
    struct fs_upload uploads[] = {{format("%s/.eoio-1.tmp", folder), .source = &source},
                                  {format("%s/final", folder), .source = &source}};
    fs->calls->upload(fs, uploads, COUNT_OF(uploads));
    assert_string_equal(listing(folder), "final");
    assert_int_equal(uploads[0].error.kind, ERROR_UNREACHABLE);
    assert_int_equal(uploads[1].error.kind, ERROR_NONE);
    error_clear(&uploads[0].error);
    fs_free(fs);
}

static void a_late_sweep_spares_the_successors_names(void **state)
{
    (void)state;
    const char *folder = scratch();
    struct target_settings settings = {.folder = {(char *)folder, (char *)folder}};
    struct fence fence = {&world_real, TIME_NEVER, TIME_NEVER, .epoch = 9};
    struct target *target = folder_target_new(&settings, fs_local_new(), &world_real);
    target->fence = &fence;
    target->calls->heed_fence(target);
    put_named_files(folder,
                    ".eoio-store-e12345678901-1.tmp .eoio-store-ep8-aa-1.tmp "
                    ".eoio-store-ep9-bb-1.tmp .eoio-store-ep10-cc-1.tmp",
                    "", "");
    assert_true(target->calls->sweep(target, "store"));
    assert_string_equal(listing(folder), ".eoio-store-ep10-cc-1.tmp");
    target_free(target);
}

struct database {
    const char *name;
    struct location location;
};

static struct store *create_store(const struct database *database)
{
    struct error err = {0};
    bool created = false;
    struct store *store = store_create(database->location, "JOB", &world_real, &created, &err);
    assert_ok(store != NULL, &err);
    return store;
}

static struct database database_new(void)
{
    const char *name = postgres_database(postgres_shared());
    struct database database = {name, location_of(postgres_url(postgres_shared()->port, name))};
    store_close(create_store(&database));
    return database;
}

static const char *sql(const struct database *database, const char *statement)
{
    return postgres_sql(postgres_shared(), database->name, statement);
}

static struct keeper *keeper_of(const struct database *database)
{
    return keeper_new(lease_tables_board(database->location), holder_of_process("run"), &world_real,
                      &silent);
}

static struct lease *offer(struct keeper *keeper, const char *job)
{
    return keeper_offer(keeper, (struct lease_offer){job, "file", .log = &silent});
}

static bool write_to(struct store *store)
{
    struct error err = {0};
    store_begin(store);
    mark_raise(store, MARK_POLLS);
    bool ok = store_end(store, &err);
    if (!ok)
        assert_contains(err.text, "another run has taken this job over");
    error_clear(&err);
    return ok;
}

static void an_expelled_holder_can_neither_commit_nor_raise_the_epoch(void **state)
{
    (void)state;
    struct error err = {0};
    struct database database = database_new();
    struct keeper *keepers[] = {keeper_of(&database), keeper_of(&database)};
    struct lease *former = offer(keepers[0], "JOB");
    struct lease *successor = offer(keepers[1], "JOB");
    struct store *stores[] = {create_store(&database), create_store(&database),
                              create_store(&database)};
    assert_ok(lease_try(former, &err), &err);
    store_hold(stores[0], former);
    assert_true(write_to(stores[0]));
    assert_false(lease_try(successor, &err));
    assert_int_equal(err.kind, ERROR_BUSY);
    error_clear(&err);

    sql(&database, "DELETE FROM eoio.holders");
    wait_until(lease_try(successor, &err));
    error_clear(&err);
    store_hold(stores[1], successor);
    assert_true(write_to(stores[1]));
    store_hold(stores[2], former);
    assert_false(write_to(stores[2]));
    assert_false(write_to(stores[0]));
    assert_true(write_to(stores[1]));
    wait_until(lease_was_taken(former));
    assert_false(fence_holds(lease_fence(former), NULL));
    for (size_t i = 0; i < COUNT_OF(stores); i++)
        store_close(stores[i]);
    keeper_free(keepers[0]);
    keeper_free(keepers[1]);
    assert_string_equal(sql(&database, "SELECT count(*) FROM eoio.holders"), "0");
}

static void try_lease(void *lease)
{
    struct error err = {0};
    lease_try(lease, &err);
    error_clear(&err);
}

static void renewing_many_leases_writes_one_row(void **state)
{
    (void)state;
    static const char versions[] = "SELECT sum(xmin::text::bigint) FROM eoio.leases";
    static const char expiry[] = "SELECT expires FROM eoio.holders";
    struct database database = database_new();
    struct keeper *keeper = keeper_of(&database);
    struct lease *leases[100];
    void *threads[COUNT_OF(leases)];
    for (size_t i = 0; i < COUNT_OF(leases); i++)
        leases[i] = offer(keeper, format("JOB%zu", i));
    for (size_t i = 0; i < COUNT_OF(leases); i++)
        threads[i] = world_real.spawn(&world_real, try_lease, leases[i]);
    for (size_t i = 0; i < COUNT_OF(leases); i++)
        world_real.join(&world_real, threads[i]);
    assert_string_equal(sql(&database, "SELECT count(holder) FROM eoio.leases"), "100");

    const char *rows = sql(&database, versions);
    const char *expires = sql(&database, expiry);
    int64_t until = lease_fence(leases[99])->until_ticks;
    wait_until(!text_equal(sql(&database, expiry), expires));
    wait_until(lease_fence(leases[99])->until_ticks > until);
    assert_string_equal(sql(&database, versions), rows);
    keeper_free(keeper);
}

static void only_an_expired_holder_of_another_host_is_expelled(void **state)
{
    (void)state;
    static const struct {
        const char *offset;
        bool expelled;
    } cases[] = {{"-1", true}, {"3600000", true}, {"11900", false}};
    struct database database = database_new();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err = {0};
        struct keeper *keeper = keeper_of(&database);
        struct lease *lease = offer(keeper, format("JOB%zu", i));
        sql(&database, format("INSERT INTO eoio.holders (id, host, pid, machine, command, jobs,"
                              " expires) VALUES ('h%zu', 'far', 2000000000, 'far', 'watch', '',"
                              " extract(epoch FROM now()) * 1000 + %s);"
                              " INSERT INTO eoio.leases (job, holder) VALUES ('JOB%zu', 'h%zu')",
                              i, cases[i].offset, i, i));
        assert_int_equal(lease_try(lease, &err), cases[i].expelled);
        error_clear(&err);
        keeper_free(keeper);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(jobs_spread_evenly_keep_their_file_and_then_stay),
        cmocka_unit_test(a_newcomer_gets_its_share_and_no_other_job_moves),
        cmocka_unit_test(a_fence_falls_by_either_clock_and_stays_down),
        cmocka_unit_test(nothing_is_asked_behind_a_fallen_fence),
        cmocka_unit_test(uploads_that_outlast_the_fence_leave_no_temporary_file),
        cmocka_unit_test(a_late_sweep_spares_the_successors_names),
        cmocka_unit_test(an_expelled_holder_can_neither_commit_nor_raise_the_epoch),
        cmocka_unit_test(renewing_many_leases_writes_one_row),
        cmocka_unit_test(only_an_expired_holder_of_another_host_is_expelled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
