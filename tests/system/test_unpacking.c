/* Packed files on their way in, with GnuPG and gzip as the sender. */

#include "support/feed.h"
#include "support/keys.h"

#include "eoio/base/digest.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static struct test_key ours, bank, forger;

static int make_keys(void **state)
{
    (void)state;
    ours = key_new("ours");
    bank = key_new("bank");
    forger = key_new("forger");
    return 0;
}

static void copy(const char *from, const char *folder, const char *name)
{
    assert_exit(command("cp", from, format("%s/%s", folder, name)), 0);
}

static struct feed bank_feed(const char *sections)
{
    struct feed feed = feed_new(format("[content]\nunpack = pgp\n[pgp]\nsecret_key = ours.key\n"
                                       "sender_key = bank.key\n%s",
                                       sections));
    copy(ours.secret_file, feed.folder, "ours.key");
    copy(bank.public_file, feed.folder, "bank.key");
    return feed;
}

static void send_signed(struct feed feed, int number, const struct test_key *signer)
{
    put_pgp(feed.in, format("pay_%d.txt.pgp", number), format("%.4s %d", signer->name, number),
            &ours, signer);
}

static void decide(struct feed feed, const char *verb, int status)
{
    assert_exit(eoio("dlq", verb, feed.job, feed_letter_id(feed, 0), "--reason", "seen"), status);
}

static void stage_gzip(struct feed feed, const char *name, const char *writer)
{
    assert_exit(command("sh", "-c",
                        format("{ %s; } | gzip -1 > \"$0\" && mv \"$0\" \"$1\"", writer),
                        format("%s/packed", feed.folder), format("%s/%s", feed.in, name)),
                0);
}

static void plain_file_enters_and_its_record_tells_what_was_staged(void **state)
{
    (void)state;
    struct feed feed = bank_feed("");
    send_signed(feed, 2, &bank);
    const char *staged = put_pgp(feed.in, "pay_1.txt.pgp", "one", &ours, &bank);
    const char *hash = format("%.64s", command("sha256sum", staged).out);
    feed_run(feed, 0);
    assert_arrived(feed, "pay_1.txt pay_2.txt");
    assert_string_equal(receiver_texts(feed.receiver), "one bank 2");
    json_t *received = audit_records(feed.job, "received");
    assert_string_equal(column(received, "staged_file"), "pay_1.txt.pgp pay_2.txt.pgp");
    assert_contains(column(received, "staged_sha256"), hash);
    assert_contains(column(received, "sha256"), digest_of("one", 3).hex);
    assert_contains(column(received, "signer"), bank.fingerprint);
}

static void same_text_encrypted_anew_is_a_duplicate_and_another_a_conflict(void **state)
{
    (void)state;
    struct feed feed = bank_feed("");
    for (int round = 0; round < 2; round++) {
        send_signed(feed, 1, &bank);
        send_signed(feed, 3, &bank);
        feed_run(feed, 75);
    }
    assert_string_equal(column(audit_records(feed.job, "duplicate"), "seq"), "1 3");
    put_pgp(feed.in, "pay_1.txt.pgp", "other", &ours, &bank);
    feed_run(feed, 1);
    assert_string_equal(column(feed_letters(feed), "reason"), "conflict");
    assert_arrived(feed, "pay_1.txt");
}

static void forged_file_reaches_no_target_and_a_good_one_corrects_it(void **state)
{
    (void)state;
    struct feed feed = bank_feed("[sequence]\ngaps = ignore\n[target.lake]\nurl = lake");
    struct receiver *lake = receiver_start(make_folder(feed.folder, "lake"));
    send_signed(feed, 1, &bank);
    send_signed(feed, 2, &forger);
    send_signed(feed, 3, &bank);
    assert_contains(feed_run(feed, 1).err, "pay_2.txt.pgp is dead letter");
    assert_string_equal(column(feed_letters(feed), "reason"), "invalid");
    decide(feed, "confirm", 1);
    decide(feed, "retry", 0);
    feed_run(feed, 1);
    assert_arrived(feed, "pay_1.txt");
    assert_string_equal(receiver_names(lake), "pay_1.txt");

    send_signed(feed, 2, &bank);
    feed_run(feed, 0);
    assert_string_equal(receiver_texts(feed.receiver), "bank 1 bank 2 bank 3");
    assert_string_equal(receiver_texts(lake), "bank 1 bank 2 bank 3");
}

static void forged_file_displaces_no_good_one_and_uses_up_no_number(void **state)
{
    (void)state;
    struct feed feed = bank_feed("[sequence]\non_dead = continue");
    send_signed(feed, 2, &bank);
    feed_run(feed, 75);
    send_signed(feed, 1, &forger);
    send_signed(feed, 2, &forger);
    feed_run(feed, 1);
    decide(feed, "discard", 0);
    assert_contains(feed_run(feed, 1).err, "waiting for number 1");
    send_signed(feed, 1, &bank);
    feed_run(feed, 1);
    assert_string_equal(receiver_texts(feed.receiver), "bank 1 bank 2");
    assert_string_equal(column(feed_letters(feed), "file"), "pay_2.txt.pgp");
}

static void replacement_must_be_signed_too(void **state)
{
    (void)state;
    struct feed feed = bank_feed("");
    const char *corrections[] = {put_file(feed.folder, "plain", "bare"),
                                 put_pgp(feed.folder, "signed", "mended", &ours, &bank)};
    send_signed(feed, 1, &forger);
    for (size_t i = 0; i < 2; i++) {
        feed_run(feed, 1);
        assert_exit(eoio("dlq", "replace", feed.job, feed_letter_id(feed, 0), corrections[i],
                         "--reason", "by mail"),
                    0);
    }
    feed_run(feed, 0);
    assert_arrived(feed, "pay_1.txt");
    assert_string_equal(receiver_texts(feed.receiver), "mended");
}

/* A lane's key is looked for only when it has a file. */
static struct feed keyless_feed(const char *sequence)
{
    struct feed feed = bank_feed(format("[sequence]\npattern = {lane}_{seq}.*\n%s", sequence));
    feed_edit(feed, "ours.key", "{lane}.key");
    return feed;
}

static void missing_key_is_the_jobs_trouble_and_files_go_on_once_it_is_there(void **state)
{
    (void)state;
    struct feed feed = keyless_feed("[alert]\ncommand = cat >> alerts");
    feed_edit(feed, "ready = rename", "ready = rename\ninterval = 50ms");
    send_signed(feed, 1, &bank);
    put_pgp(feed.in, "ours_1.pgp", "neighbour", &ours, &bank);
    assert_contains(feed_run(feed, 1).err, "pay.key");
    assert_contains(get_file(feed.folder, "alerts"), "pay.key");
    assert_int_equal(json_array_size(feed_letters(feed)), 0);
    assert_string_equal(listing(feed.in), "");

    struct child watch = eoio_start("watch", feed.job);
    put_pgp(feed.in, "ours_2.pgp", "again", &ours, &bank);
    wait_until(receiver_count(feed.receiver) == 2);
    copy(ours.secret_file, feed.folder, "pay.key");
    wait_until(receiver_count(feed.receiver) == 3);
    wait_until(eoio("status", feed.job).status == 0);
    child_kill(watch, SIGTERM);
    assert_string_equal(receiver_texts(feed.receiver), "neighbour again bank 1");
}

static void our_expired_key_makes_no_letter(void **state)
{
    (void)state;
    struct feed feed = bank_feed("");
    struct test_key old = key_planned("old", (struct key_plan){.days = 30});
    put_pgp(feed.in, "pay_1.pgp", "in time", &old, &bank);
    assert_exit(gpg("--quick-set-expire", old.fingerprint, "seconds=1"), 0);
    key_export(&old);
    copy(old.secret_file, feed.folder, "ours.key");
    wait_until(strstr(eoio("check", feed.job).out, "expired on"));
    assert_contains(feed_run(feed, 1).err, "expired on");
    assert_int_equal(json_array_size(feed_letters(feed)), 0);
}

static void zip_made_anew_is_a_duplicate_and_one_of_two_files_a_letter(void **state)
{
    (void)state;
    struct feed feed = feed_new("[content]\nunpack = zip\n[sequence]\nseq_from = regex \\d+");
    assert_exit(command("sh", "-ec",
                        "cd \"$0\"; echo 1 >a; echo 1 >b; zip -q in/first.zip a;"
                        " zip -q0 in/second.zip b; zip -q in/third.zip a b",
                        feed.folder),
                0);
    assert_contains(feed_run(feed, 1).err, "the zip holds several files");
    assert_arrived(feed, "first");
    assert_string_equal(column(audit_records(feed.job, "duplicate"), "file"), "second");
    assert_string_equal(column(feed_letters(feed), "file"), "third.zip");
}

static void lane_without_a_key_fills_the_store_and_holds_no_other(void **state)
{
    (void)state;
    struct feed feed = keyless_feed("");
    feed_edit(feed, "name = FEED", "name = FEED\nmax_entries = 1");
    send_signed(feed, 1, &bank);
    feed_run(feed, 1);
    send_signed(feed, 2, &bank);
    put_pgp(feed.in, "ours_1.pgp", "neighbour", &ours, &bank);
    feed_run(feed, 1);
    assert_arrived(feed, "ours_1");
    assert_string_equal(listing(feed.in), "pay_2.txt.pgp");
}

static void unsorted_files_come_back_from_a_backup_in_doubt(void **state)
{
    (void)state;
    struct feed feed = keyless_feed("");
    const char *backup = format("%s/backup", feed.folder);
    send_signed(feed, 1, &bank);
    feed_run(feed, 1);
    assert_exit(eoio("backup", feed.job, backup), 0);
    copy(ours.secret_file, feed.folder, "pay.key");
    feed_run(feed, 0);
    assert_exit(eoio("restore", feed.job, backup, "--reason", "disk lost"), 0);
    eoio("run", feed.job, "--wait", "0s");
    assert_exit(eoio("takeover", feed.job, "--reason", "restored"), 0);
    feed_run(feed, 1);
    assert_string_equal(column(feed_letters(feed), "reason"), "in-doubt");
    assert_arrived(feed, "pay_1.txt");
}

static void job_that_stops_unpacking_still_drains_what_waits(void **state)
{
    (void)state;
    struct feed feed = keyless_feed("");
    send_signed(feed, 1, &bank);
    feed_run(feed, 1);
    feed_edit(feed, "unpack = pgp\n[pgp]\nsecret_key = {lane}.key\nsender_key = bank.key\n", "");
    put_file(feed.in, "pay_2.txt", "plain");
    feed_run(feed, 0);
    assert_arrived(feed, "pay_1.txt.pgp pay_2.txt");
}

static void complete_and_the_number_are_read_from_the_plain_text(void **state)
{
    (void)state;
    struct feed feed = feed_new("[content]\nunpack = gzip\n[sequence]\nseq_from = regex ^HDR (.+)");
    feed_edit(feed, "ready = rename", "ready = rename\ncomplete = trailer ^END");
    stage_gzip(feed, "b.csv.gz", "echo HDR 1; echo END");
    stage_gzip(feed, "a.csv.gz", "echo HDR 2");
    put_file(feed.in, "c.csv.gz", "not packed");
    feed_run(feed, 1);
    assert_arrived(feed, "b.csv");
    assert_contains(column(feed_letters(feed), "reason"), "incomplete");
    assert_contains(column(feed_letters(feed), "reason"), "invalid");
    stage_gzip(feed, "a.csv.gz", "echo HDR 2; echo END");
    feed_run(feed, 1);
    assert_arrived(feed, "b.csv a.csv");
    assert_string_equal(column(feed_letters(feed), "file"), "c.csv.gz");
}

static void file_without_room_for_its_plain_text_waits_and_no_guess_passes_it(void **state)
{
    (void)state;
    struct feed feed = feed_new("[content]\nunpack = gzip\n[sequence]\ngaps = ignore");
    stage_gzip(feed, "a_1.gz", "echo one");
    stage_gzip(feed, "a_3.gz", "seq 2000000");
    stage_gzip(feed, "a_5.gz", "echo five");
    for (int round = 0; round < 2; round++) {
        struct outcome outcome =
            command("prlimit", "--fsize=14000000", eoio_path(), "run", feed.job, "--wait", "0s");
        assert_contains(assert_exit(outcome, 1).err, "a_3.gz: the store's disk is too full");
    }
    assert_arrived(feed, "a_1");
    feed_run(feed, 0);
    assert_arrived(feed, "a_1 a_3 a_5");
    assert_int_equal(receiver_file(feed.receiver, 1).size, 14888896);
}

static void kills_at_any_moment_lose_and_double_nothing(void **state)
{
    (void)state;
    struct feed feed = feed_new("[content]\nunpack = gzip\n[sequence]\nseq_from = regex \\A(\\d+)");
    const char *names = "";
    uint64_t seed = 5;
    for (int number = 1; number <= 24; number++) {
        stage_gzip(feed, format("f%d.gz", number), format("seq %d 30000", number));
        names = format("%s%sf%d", names, *names ? " " : "", number);
        if (number % 2)
            continue;
        struct child run = eoio_start("run", feed.job, "--wait", "0s");
        wait_until(!has_file(feed.in, format("f%d.gz", number)));
        usleep((useconds_t)random_below(&seed, 150000));
        child_kill(run, SIGKILL);
    }
    assert_exit(eoio("run", feed.job), 0);
    feed_run(feed, 0);
    assert_arrived(feed, names);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_file_enters_and_its_record_tells_what_was_staged),
        cmocka_unit_test(same_text_encrypted_anew_is_a_duplicate_and_another_a_conflict),
        cmocka_unit_test(forged_file_reaches_no_target_and_a_good_one_corrects_it),
        cmocka_unit_test(forged_file_displaces_no_good_one_and_uses_up_no_number),
        cmocka_unit_test(replacement_must_be_signed_too),
        cmocka_unit_test(missing_key_is_the_jobs_trouble_and_files_go_on_once_it_is_there),
        cmocka_unit_test(our_expired_key_makes_no_letter),
        cmocka_unit_test(zip_made_anew_is_a_duplicate_and_one_of_two_files_a_letter),
        cmocka_unit_test(lane_without_a_key_fills_the_store_and_holds_no_other),
        cmocka_unit_test(unsorted_files_come_back_from_a_backup_in_doubt),
        cmocka_unit_test(job_that_stops_unpacking_still_drains_what_waits),
        cmocka_unit_test(complete_and_the_number_are_read_from_the_plain_text),
        cmocka_unit_test(file_without_room_for_its_plain_text_waits_and_no_guess_passes_it),
        cmocka_unit_test(kills_at_any_moment_lose_and_double_nothing),
    };
    return cmocka_run_group_tests(tests, make_keys, NULL);
}
