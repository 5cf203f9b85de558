/* A folder target on each real server, with a fault at every single request of a flight. */

#include "eoio/base/memory.h"
#include "eoio/target/folder.h"
#include "support/parcels.h"
#include "support/sshd.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    FILES = 3,
    ROUND_TRIP = 20,
};

enum blow {
    BLOW_REFUSAL, /* The one request is not carried out, and all others are. */
    BLOW_CUT,     /* It and those behind it never reach the server. */
    BLOW_SILENCE, /* They are carried out, and no answer comes. */
    BLOW_EARLY,   /* They are carried out when recovery has begun, ... */
    BLOW_LATE,    /* ... or once it has set up its fence. */
    BLOW_KINDS,
};

/* Between the target and the server. */
static struct link {
    struct fs fs;
    struct fs *server;
    const char *folder; /* The target's, on this machine. */
    size_t countdown;   /* To the request that is struck; 0 for none. */
    enum blow blow;
    bool down;
    bool lax; /* No rename fails. */
    struct fs_batch delayed;
    int batches_to_wait;
    int64_t ticks;
} way;

static void lose(struct fs_request *requests, size_t count)
{
    for (size_t i = 0; i < count; i++)
        error_set(&requests[i].error, ERROR_UNREACHABLE, "connection lost");
}

static void pass_on(struct fs_request *requests, size_t count)
{
    if (count)
        way.server->calls->request(way.server, requests, count);
}

static void strike(struct fs_request *requests, size_t count)
{
    if (way.blow == BLOW_REFUSAL) {
        error_set(&requests->error, ERROR_DENIED, "refused");
        pass_on(requests + 1, count - 1);
        return;
    }
    if (way.blow == BLOW_SILENCE)
        pass_on(requests, count);
    for (size_t i = 0; i < count && way.blow >= BLOW_EARLY; i++)
        fs_batch_add(&way.delayed, requests[i].verb, text_copy(requests[i].path),
                     text_copy(requests[i].to));
    way.batches_to_wait = way.blow == BLOW_EARLY ? 1 : 2;
    way.down = true;
    lose(requests, count);
}

static void catch_up(void)
{
    fs_batch_run(&way.delayed, way.server);
    fs_batch_free(&way.delayed);
}

static void request(struct fs *fs, struct fs_request *requests, size_t count)
{
    (void)fs;
    way.ticks += ROUND_TRIP;
    if (way.down) {
        lose(requests, count);
        return;
    }
    if (way.delayed.count && !way.batches_to_wait--)
        catch_up();
    size_t sound = way.countdown && way.countdown <= count ? way.countdown - 1 : count;
    way.countdown = way.countdown > count ? way.countdown - count : 0;
    pass_on(requests, sound);
    for (size_t i = 0; way.lax && i < sound; i++)
        if (requests[i].verb == FS_RENAME)
            error_clear(&requests[i].error);
    if (sound < count)
        strike(requests + sound, count - sound);
}

static bool connect_to(struct fs *fs, struct error *err)
{
    (void)fs;
    way.down = false;
    return way.server->calls->connect(way.server, err);
}

static unsigned features(const struct fs *fs)
{
    (void)fs;
    return way.server->calls->features(way.server);
}

static bool list(struct fs *fs, const char *folder, fs_visitor *visit, void *context,
                 struct error *err)
{
    (void)fs;
    return way.server->calls->list(way.server, folder, visit, context, err);
}

static void upload(struct fs *fs, struct fs_upload *uploads, size_t count)
{
    (void)fs;
    way.server->calls->upload(way.server, uploads, count);
}

static void download(struct fs *fs, struct fs_download *downloads, size_t count)
{
    (void)fs;
    way.server->calls->download(way.server, downloads, count);
}

static bool sync_names(struct fs *fs, const char *folder, struct error *err)
{
    (void)fs;
    return way.server->calls->sync(way.server, folder, err);
}

static void keep_open(struct fs *fs)
{
    (void)fs;
}

static int64_t ticks(const struct world *world)
{
    (void)world;
    return way.ticks;
}

static void skip_sleep(const struct world *world, int64_t duration)
{
    (void)world, (void)duration;
}

static struct target *target_for(const struct target_settings *settings)
{
    static struct world world;
    world = world_real;
    world.ticks = ticks;
    world.sleep = skip_sleep;
    return folder_target_new(settings, &way.fs, &world);
}

/* The server's paths start at `root`. */
static struct target_settings *reach(const struct sshd *sshd, const char *root)
{
    static const struct fs_calls calls = {.connect = connect_to,
                                          .features = features,
                                          .list = list,
                                          .request = request,
                                          .download = download,
                                          .upload = upload,
                                          .sync = sync_names,
                                          .free = keep_open};
    const char *folder = *root ? make_folder(root, "out") : scratch();
    struct target_settings *settings = keep(memory_new(1, sizeof *settings));
    *settings = (struct target_settings){.label = "the target",
                                         .folder = *sshd_settings(sshd, folder + strlen(root)),
                                         .chain = true,
                                         .atomic = ATOMIC_YES};
    way = (struct link){{&calls}, fs_new(&settings->folder), .folder = folder};
    return settings;
}

struct window {
    const char *word;
    struct parcel *parcels[FILES];
    size_t count;
};

static struct window prepare(struct target *target, size_t count, bool triggers)
{
    static int windows;
    struct window window = {format("w-%d", ++windows), .count = count};
    for (size_t i = count; i-- > 0;) {
        const char *name = format("%d_%zu", windows, i);
        struct parcel *parcel = window.parcels[i] = parcel_of(name, name);
        parcel->window = window.word;
        parcel->behind = i + 1 < count ? window.parcels[i + 1] : NULL;
        parcel->trigger = triggers ? (char *)format("%s.go", name) : NULL;
        parcel->step = triggers ? TRIGGER_PAIRED : TRIGGER_NONE;
    }
    struct error err = {0};
    assert_ok(target->calls->open(target, window.word, count, &err), &err);
    target->calls->prepare(target, window.parcels, count);
    for (size_t i = 0; i < count; i++)
        assert_ok(!folder_has_failed(window.parcels[i]), &window.parcels[i]->failure.error);
    return window;
}

static void forget_results(struct window *window)
{
    for (size_t i = 0; i < window->count; i++) {
        error_clear(&window->parcels[i]->failure.error);
        window->parcels[i]->failure = (struct failure){0};
        window->parcels[i]->arrival = ARRIVAL_UNASKED;
    }
}

static void say_arrived(struct buffer *names, const struct parcel *parcel, bool whole)
{
    if (whole || parcel->step == TRIGGER_OWED)
        buffer_format(names, "%s%s", names->size ? " " : "", parcel->name);
    if (whole && parcel->trigger)
        buffer_format(names, " %s", parcel->trigger);
}

/* As the loop does. Returns the names that it would hold for delivered. */
static const char *settle(struct target *target, struct window *window, bool crashed)
{
    struct buffer names = {0};
    buffer_text(&names, "");
    struct parcel **parcels = window->parcels;
    size_t done = 0;
    while (!crashed && done < window->count && !parcels[done]->deferred &&
           !folder_has_failed(parcels[done]))
        say_arrived(&names, parcels[done++], true);
    bool unknown = crashed || (done < window->count && parcels[done]->failure.unknown);
    for (size_t i = 0; crashed && i < window->count; i++)
        parcels[i]->step = parcels[i]->trigger ? TRIGGER_PAIRED : TRIGGER_NONE;
    forget_results(window);
    if (unknown)
        target->calls->resolve(target, parcels + done, window->count - done);
    for (size_t i = done; unknown && i < window->count; i++) {
        assert_ok(!folder_has_failed(parcels[i]), &parcels[i]->failure.error);
        say_arrived(&names, parcels[i], parcels[i]->arrival != ARRIVAL_NEVER);
    }
    catch_up();
    assert_true(target->calls->take_back(target, parcels, window->count));
    assert_true(target->calls->retire(target, window->word, NULL));
    forget_results(window);
    return keep(buffer_take(&names));
}

static const char *all_names(const struct window *window)
{
    struct buffer names = {0};
    for (size_t i = 0; i < window->count; i++)
        say_arrived(&names, window->parcels[i], true);
    return keep(buffer_take(&names));
}

static void take_files(const char *folder, const struct window *window)
{
    for (size_t i = 0; i < window->count; i++) {
        const char *name = window->parcels[i]->name;
        if (has_file(folder, name))
            assert_string_equal(get_file(folder, name), name);
        unlink(format("%s/%s", folder, name));
        unlink(format("%s/%s.go", folder, name));
    }
}

/* Returns whether the fault struck. What has arrived is a prefix, and just what eoio thinks. */
static bool fly(struct target *target, const struct target_settings *settings, size_t count,
                size_t at, enum blow blow)
{
    struct window window = prepare(target, count, settings->marker);
    way.blow = blow;
    way.countdown = at;
    target->calls->publish(target, window.parcels, count);
    bool struck = at && !way.countdown;
    way.countdown = 0;
    assert_true(struck || !window.parcels[count - 1]->deferred);
    ((struct folder *)target)->chains.breaks = 0;

    /* The next run may no longer ask for chains. */
    struct target_settings plain = *settings;
    plain.chain = false;
    bool crashed = struck && blow != BLOW_REFUSAL && (at / 4 + blow) % 2;
    struct target *judge = crashed ? target_for(&plain) : target;
    const char *believed = settle(judge, &window, crashed);
    if (crashed)
        target_free(judge);
    const char *found = listing(way.folder);
    if (!text_equal(found, believed) || !text_starts(all_names(&window), found))
        fail_msg("blow %d at %zu: found \"%s\", believed \"%s\"", blow, at, found, believed);
    if (!struck)
        assert_string_equal(found, all_names(&window));
    take_files(way.folder, &window);
    return struck;
}

/* Unless `thorough`, the ways of losing the connection take turns. */
static void strike_everywhere(struct target_settings *settings, char *marker, bool thorough)
{
    settings->marker = marker;
    struct target *target = target_for(settings);
    fly(target, settings, 1, 0, BLOW_CUT);
    const struct chains *chains = &((struct folder *)target)->chains;
    if (!chains->trusted)
        fail_msg("%s", chains->objection);
    size_t at = 1;
    for (bool struck = true; struck; at++)
        for (int blow = 0; blow < BLOW_KINDS && struck; blow++)
            if (thorough || blow == BLOW_REFUSAL || blow == BLOW_CUT + (int)at % (BLOW_KINDS - 1))
                struck = fly(target, settings, FILES, at, (enum blow)blow);
    assert_true(at > 6 * FILES);
    target_free(target);
    fs_free(way.server);
}

static void openssh_shows_a_known_prefix(void **state)
{
    (void)state;
    strike_everywhere(reach(sshd_start(), ""), NULL, true);
}

static void openssh_shows_a_known_prefix_of_files_and_triggers(void **state)
{
    (void)state;
    strike_everywhere(reach(sshd_start(), ""), ".go", false);
}

static void proftpd_shows_a_known_prefix(void **state)
{
    (void)state;
    strike_everywhere(reach(sshd_start_proftpd(), ""), NULL, false);
}

static void asyncssh_shows_a_known_prefix(void **state)
{
    (void)state;
    strike_everywhere(reach(sshd_start_asyncssh(), ""), NULL, false);
}

static void rclone_shows_a_known_prefix(void **state)
{
    (void)state;
    const char *root = scratch();
    strike_everywhere(reach(sshd_start_rclone_in(root), root), NULL, false);
}

static void a_server_on_which_a_broken_chain_goes_on_is_not_trusted(void **state)
{
    (void)state;
    struct target_settings *settings = reach(sshd_start(), "");
    way.lax = true;
    struct target *target = target_for(settings);
    struct texts notes = {0};
    struct error err = {0};
    assert_ok(target->calls->check(target, &notes, &err), &err);
    assert_contains(notes.items[notes.count - 1], "a rename that depends on a failed one succeeds");
    assert_string_equal(listing(way.folder), "");
    texts_free(&notes);
    target_free(target);
    fs_free(way.server);
}

static void check_recommends_chains_on_a_slow_link(void **state)
{
    (void)state;
    struct target_settings *settings = reach(sshd_start(), "");
    settings->chain = false;
    struct target *target = target_for(settings);
    struct texts notes = {0};
    struct error err = {0};
    assert_ok(target->calls->check(target, &notes, &err), &err);
    assert_contains(notes.items[notes.count - 1], "20 ms, which holds a lane to 50 files a second");
    assert_contains(notes.items[notes.count - 1], "publish = chain");
    assert_string_equal(listing(way.folder), "");
    texts_free(&notes);
    target_free(target);
    fs_free(way.server);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(openssh_shows_a_known_prefix),
        cmocka_unit_test(openssh_shows_a_known_prefix_of_files_and_triggers),
        cmocka_unit_test(proftpd_shows_a_known_prefix),
        cmocka_unit_test(asyncssh_shows_a_known_prefix),
        cmocka_unit_test(rclone_shows_a_known_prefix),
        cmocka_unit_test(a_server_on_which_a_broken_chain_goes_on_is_not_trusted),
        cmocka_unit_test(check_recommends_chains_on_a_slow_link),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
