/* What the delivery loop makes of a target that takes runs, and of one that is idempotent. */

#include "eoio/base/memory.h"
#include "eoio/content/examiner_process.h"
#include "eoio/job/job.h"
#include "eoio/run/run.h"
#include "support/story.h"

#include <stdlib.h>
#include <string.h>

enum {
    LANES = 3,
    MOST_FILES = 600,
};

/* Books the files of the lanes a, b and c in memory. */
struct book {
    struct target target;
    int booked[LANES][MOST_FILES + 1];
    int last[LANES];
    int overtakings;
    size_t longest_run;
    size_t most_prepared;
    int bad;       /* The number that it refuses for good. */
    uint64_t seed; /* Unless 0, it has mishaps. */
};

static int number_in(const struct parcel *parcel)
{
    return (int)strtol(parcel->seq, NULL, 10);
}

static int *count_of(struct book *book, const struct parcel *parcel)
{
    return &book->booked[*parcel->lane - 'a'][number_in(parcel)];
}

static void enter(struct book *book, const struct parcel *parcel)
{
    int *last = &book->last[*parcel->lane - 'a'];
    ++*count_of(book, parcel);
    book->overtakings += number_in(parcel) < *last;
    *last = number_in(parcel);
}

static bool happens(struct book *book, uint64_t one_in)
{
    return book->seed && !random_below(&book->seed, one_in);
}

static void fail_with(struct parcel *parcel, enum error_kind kind, int status, bool unknown)
{
    parcel->failure = (struct failure){FAILURE_HTTP, status, .unknown = unknown};
    error_set(&parcel->failure.error, kind, "it failed");
}

static void take_run(struct book *book, struct parcel **run, size_t count)
{
    size_t i = 0;
    for (; i < count && number_in(run[i]) != book->bad && !happens(book, 6); i++)
        enter(book, run[i]);
    if (happens(book, 4))
        fail_with(run[0], ERROR_UNREACHABLE, 0, true);
    else if (i < count && number_in(run[i]) == book->bad)
        fail_with(run[i], ERROR_FAILED, 400, false);
    else if (i < count && i && happens(book, 2))
        run[i]->deferred = true;
    else if (i < count)
        fail_with(run[i], ERROR_UNREACHABLE, 0, false);
}

static void publish(struct target *target, struct parcel **parcels, size_t count)
{
    struct book *book = (struct book *)target;
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && parcels[end - 1]->behind == parcels[end])
            end++;
        size_t prepared = 0;
        for (const struct parcel *parcel = parcels[first]; parcel; parcel = parcel->behind)
            prepared++;
        book->most_prepared = prepared > book->most_prepared ? prepared : book->most_prepared;
        book->longest_run = end - first > book->longest_run ? end - first : book->longest_run;
        take_run(book, parcels + first, end - first);
    }
}

static void resolve(struct target *target, struct parcel **parcels, size_t count)
{
    for (size_t i = 0; i < count; i++)
        parcels[i]->arrival =
            *count_of((struct book *)target, parcels[i]) ? ARRIVAL_PROVEN : ARRIVAL_NEVER;
}

static void keep_book(struct target *target)
{
    (void)target;
}

static struct book *book_new(size_t run)
{
    static const struct target_calls calls = {
        .publish = publish, .resolve = resolve, .free = keep_book};
    struct book *book = keep(memory_new(1, sizeof *book));
    book->target = (struct target){&calls, .run = run, .idempotent = !run, .lanes = LANES};
    return book;
}

static struct story staged(int lanes, int files, const char *lines)
{
    struct story story = story_new(NULL, format("command = false\n%s", lines));
    for (int i = 0; i < lanes * files; i++)
        story_stage(&story, format("%c_%d.xml", 'a' + i % lanes, 1 + i / lanes));
    return story;
}

static struct tally deliver(const struct story *story, struct book *book)
{
    struct error err = {0};
    struct log log = {0};
    struct settings *job = job_load(story->job, &err);
    assert_ok(job, &err);
    struct run_parts parts = run_parts_new(job, &log);
    struct run_result result;
    target_free(parts.targets[0]);
    parts.targets[0] = &book->target;
    assert_ok(run_batch(job, &parts, 600000, &result, &err), &err);
    free(result.targets);
    run_parts_free(&parts);
    job_free(job);
    return result.tally;
}

static void assert_booked_once_in_order(const struct book *book, int lanes, int files)
{
    for (int i = 0; i < lanes * files; i++)
        assert_int_equal(book->booked[i % lanes][1 + i / lanes], 1);
    assert_int_equal(book->overtakings, 0);
}

static void a_bad_file_fails_alone_and_those_behind_it_have_made_no_attempt(void **state)
{
    (void)state;
    struct story story = staged(1, 9, "");
    struct book *book = book_new(8);
    book->bad = 4;
    assert_int_equal(deliver(&story, book).delivered, 3);
    assert_int_equal(book->longest_run, 8);
    assert_string_equal(story_letters(&story, "file"), "a_4.xml");
    book->bad = 0;
    story_decide(&story, "retry", story_letters(&story, "id"));
    deliver(&story, book);
    assert_booked_once_in_order(book, 1, 9);
    assert_string_equal(column(audit_records(story.job, "delivered"), "attempt"),
                        "1 1 1 3 1 1 1 1 1");
}

static void runs_that_are_cut_fail_or_lose_their_answers_deliver_each_file_once(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 4; seed++) {
        struct story story = staged(LANES, 30, "[retry]\nretries = 1000\nmax_backoff = 2ms");
        struct book *book = book_new(4 * seed);
        book->seed = seed;
        assert_int_equal(deliver(&story, book).delivered, LANES * 30);
        assert_booked_once_in_order(book, LANES, 30);
        assert_exit(eoio("audit", "verify", story.job), 0);
    }
}

static void a_business_duplicate_inside_a_run_is_left_out(void **state)
{
    (void)state;
    struct story story = staged(1, 6, "[duplicates]\nkey = /order");
    put_file(story.staging, "a_4.xml", "<order>a_2.xml</order>");
    struct book *book = book_new(8);
    struct tally tally = deliver(&story, book);
    assert_int_equal(tally.delivered, 5);
    assert_int_equal(tally.duplicates, 1);
    assert_int_equal(book->booked[0][4], 0);
    assert_int_equal(book->overtakings, 0);
}

static void an_idempotent_target_gets_one_file_at_a_time_of_many_that_are_prepared(void **state)
{
    (void)state;
    struct story story = staged(1, MOST_FILES, "");
    struct book *book = book_new(0);
    assert_int_equal(deliver(&story, book).delivered, MOST_FILES);
    assert_booked_once_in_order(book, 1, MOST_FILES);
    assert_int_equal(book->longest_run, 1);
    assert_in_range(book->most_prepared, 16, 256);
}

/* An examiner starts the program that it is part of. */
int main(int argc, char **argv)
{
    if (argc == 2 && text_equal(argv[1], EXAMINER_ARGUMENT))
        examiner_process_run();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bad_file_fails_alone_and_those_behind_it_have_made_no_attempt),
        cmocka_unit_test(runs_that_are_cut_fail_or_lose_their_answers_deliver_each_file_once),
        cmocka_unit_test(a_business_duplicate_inside_a_run_is_left_out),
        cmocka_unit_test(an_idempotent_target_gets_one_file_at_a_time_of_many_that_are_prepared),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
