/* Every call of the store, in a seeded order, gives the same answers on both engines. */

#include "eoio/base/memory.h"
#include "eoio/core/record.h"
#include "eoio/store/archive.h"
#include "eoio/store/arrivals.h"
#include "eoio/store/copies.h"
#include "eoio/store/handle.h"
#include "eoio/store/journal.h"
#include "eoio/store/lanes.h"
#include "eoio/store/outbox.h"
#include "eoio/store/outputs.h"
#include "eoio/store/receipts.h"
#include "eoio/store/tables.h"
#include "eoio/store/unsorted.h"
#include "support/postgres.h"
#include "support/stores.h"

#include <stdlib.h>
#include <string.h>

enum {
    ROUNDS = 60
};

/* No encoding holds them all, and no language sorts them as bytes do. */
static char *const names[] = {"a", "B", "\xff\xfe", "\xc3\xa9", "a'\\x00?", ""};

struct player {
    struct store *store;
    uint64_t seed;
    int64_t now; /* Each use is another, so that no order is left to chance. */
    struct buffer heard;
};

static int64_t roll(struct player *player, uint64_t sides)
{
    return (int64_t)random_below(&player->seed, sides);
}

static char *any_name(struct player *player)
{
    return names[roll(player, COUNT_OF(names))];
}

static struct position any_place(struct player *player)
{
    return (struct position){.cycle = 1, .seq = number_of((uint64_t)roll(player, 12))};
}

static int64_t any_time(struct player *player)
{
    return roll(player, (uint64_t)player->now + 1);
}

static void hear_number(struct player *player, const char *what, int64_t number)
{
    buffer_format(&player->heard, "%s %jd\n", what, (intmax_t)number);
}

static void hear_text(struct player *player, const char *what, char *text)
{
    buffer_format(&player->heard, "%s %s\n", what, text ? text : "(none)");
    free(text);
}

static void hear_texts(struct player *player, const char *what, struct texts texts)
{
    for (size_t i = 0; i < texts.count; i++)
        hear_text(player, what, text_copy(texts.items[i]));
    texts_free(&texts);
}

static bool hear_entry(void *player, const struct entry *entry)
{
    hear_text(player, "entry",
              text_format("%jd %s %s %d %jd", (intmax_t)entry->id, entry->file, entry->lane,
                          entry->state, (intmax_t)entry->kept_size));
    return true;
}

static void hear_entries(struct player *player, struct entries entries)
{
    for (size_t i = 0; i < entries.count; i++)
        hear_entry(player, &entries.items[i]);
    entries_free(&entries);
}

static void hear_note(void *player, struct staging_note *note)
{
    hear_text(player, "note", text_copy(note->name));
}

static bool hear_record(void *player, int64_t n, const char *line)
{
    hear_number(player, line, n);
    return true;
}

static bool hear_archived(void *player, const struct archived *file)
{
    hear_number(player, file->file, file->until + file->resent + file->on_its_way);
    return true;
}

static void hear_pair(void *player, const char *name, int64_t number)
{
    hear_number(player, name, number);
}

static void hear_receipt(struct player *player, bool found, struct receipt *receipt)
{
    hear_number(player, "receipt", found ? receipt->entry : -1);
    receipt_free(receipt);
}

static void hear_unsorted(struct player *player, bool found, struct unsorted *file)
{
    hear_number(player, "unsorted", found ? file->id : -1);
    unsorted_free(file);
}

static void hear_unsorteds(struct player *player, struct unsorteds files)
{
    for (size_t i = 0; i < files.count; i++)
        hear_number(player, "unsorteds", files.items[i].id);
    unsorteds_free(&files);
}

static struct entry any_entry(struct player *player)
{
    struct entry entry = {.id = ++player->now, .received = player->now, .scheme = 1};
    entry.file = any_name(player);
    entry.lane = any_name(player);
    entry.position = any_place(player);
    entry.size = (uint64_t)roll(player, UINT64_C(1) << 40);
    entry.sha256 = digest_of(entry.file, strlen(entry.file));
    entry.state = (enum entry_state)roll(player, 3);
    entry.parked = !roll(player, 5);
    entry.maybe_sent = !roll(player, 3);
    entry.window = roll(player, 2) ? "w" : NULL;
    entry.business_key = roll(player, 2) ? any_name(player) : NULL;
    entry.user = any_name(player);
    return entry;
}

static void record(struct player *player, const char *event, const struct entry *entry)
{
    json_t *line = record_new(event);
    json_put_text(line, "lane", entry->lane);
    json_put_text(line, "file", entry->file);
    json_put_text(line, "sha256", entry->sha256.hex);
    json_put_number(line, "entry", entry->id);
    journal_append(player->store, line, ++player->now);
}

static void admit(struct player *player)
{
    struct store *store = player->store;
    struct entry entry = any_entry(player);
    struct lane lane = {.name = entry.lane, .held = roll(player, 2)};
    lanes_save(store, &lane);
    queue_save(store, &entry);
    record(player, "received", &entry);
    arrivals_note(store, entry.lane, any_time(player));
    copies_add(store, "w", entry.id);
    if (entry.business_key)
        receipts_note_orders(store, &entry, &(struct texts){(char **)names, 2}, player->now);
}

static void move_on(struct player *player)
{
    struct store *store = player->store;
    struct entries front = queue_front(store, any_name(player), 2);
    for (struct entry *entry = front.items; entry < front.items + front.count; entry++) {
        if (roll(player, 2)) {
            queue_keep_body(store, entry, &(struct buffer){"\0body", 5, 0});
            outputs_keep(store, entry, &(struct output){++player->now, 7, .sha256 = entry->sha256});
            entry->state = ENTRY_PREPARED;
            entry->position = any_place(player);
            queue_move(store, entry);
            struct buffer body = queue_body(store, entry);
            hear_number(player, "body", (int64_t)(body.size + outputs_find(store, entry).size));
            buffer_free(&body);
            continue;
        }
        receipts_add(store, entry, FATE_DELIVERED, NULL, ++player->now);
        archive_add(store, entry, player->now, player->now + 300);
        queue_hold(store, entry, HOLD_ASIDE, player->now);
        record(player, "delivered", entry);
        copies_remove(store, "w", entry->id);
        queue_remove(store, entry);
    }
    entries_free(&front);
}

static void stage(struct player *player)
{
    struct staging_note note = {.first_seen = ++player->now, .changed = player->now};
    note.name = text_format("%s/.eoio-%d", any_name(player), (int)roll(player, 4));
    note.kind = (enum staging_kind)roll(player, 9);
    note.lane = roll(player, 8) ? any_name(player) : STAGED_ANY_LANE;
    note.position = (struct position){.cycle = 1, .seq = number_of((uint64_t)player->now)};
    note.unplaced = !roll(player, 6);
    if (roll(player, 4))
        staging_save(player->store, &note);
    else
        staging_remove(player->store, note.name);
    staging_keep_name(player->store, any_name(player), note.name, player->now);
    free(note.name);
}

static void leave_unsorted(struct player *player)
{
    static const enum dead_reason letters[] = {DEAD_NONE, DEAD_NONE, DEAD_INVALID, DEAD_INCOMPLETE};
    struct entry entry = any_entry(player);
    struct unsorted file = {entry.id,
                            1,
                            entry.file,
                            entry.size,
                            entry.sha256,
                            player->now,
                            player->now,
                            .lane = entry.lane,
                            .position = entry.position};
    file.has_lane = roll(player, 6);
    file.has_number = roll(player, 6);
    file.letter = letters[roll(player, COUNT_OF(letters))];
    file.trouble = roll(player, 3) ? NULL : "trouble";
    file.due = any_time(player);
    unsorted_add(player->store, &file);
    if (!roll(player, 3))
        unsorted_remove(player->store, file.id);
}

static void notify(struct player *player)
{
    struct store *store = player->store;
    enum route route = (enum route)roll(player, ROUTE_COUNT);
    outbox_add(store, &(struct notice){.route = route, .name = any_name(player)});
    struct notices front = outbox_front(store, route, 2);
    text_replace(&front.items->error, "refused");
    outbox_defer(store, front.items);
    hear_number(player, "notice", front.items->id);
    if (roll(player, 2))
        outbox_remove(store, front.items->id);
    notices_free(&front);
    outbox_raise(store, any_name(player), "alert");
    hear_text(player, "cleared", outbox_clear(store, any_name(player)));
}

static bool next_cycle(void *context, struct position *position)
{
    (void)context;
    return position->cycle++;
}

static bool claim(void *context, const struct archived *file)
{
    *(struct archived *)context = *file;
    return false;
}

static void decide(struct player *player)
{
    struct store *store = player->store;
    struct skip skip = {
        any_place(player), {.cycle = 1, .seq = number_of((uint64_t)++player->now)}, "me", "why"};
    struct archived first = {0};
    lanes_plan_skip(store, any_name(player), &skip);
    lanes_forget_skips(store, any_name(player), &skip.through);
    lanes_move_receipts(store, any_name(player), next_cycle, NULL);
    lanes_add_shape(store, any_name(player), "example");
    hear_number(player, "scheme", receipts_scheme(store, any_name(player)));
    mark_set_text(store, MARK_CONFIG, roll(player, 2) ? any_name(player) : NULL);
    mark_set_number(store, MARK_RELANED, journal_length(store));
    archive_each(store, &(struct archive_filter){0}, claim, &first);
    hear_number(player, "claimed", archive_claim(store, &first, 1, player->now));
    if (store->target_name)
        lanes_copy_skips(store);
}

static void expire(struct player *player)
{
    struct store *store = player->store;
    int64_t time = any_time(player) / 2;
    receipts_expire(store, time);
    hear_number(player, "expired", archive_expire(store, player->now, 400));
    hear_number(player, "removed", archive_remove_before(store, time));
    staging_expire_names(store, time);
    unsorted_hurry(store, player->now - 5);
    hear_number(player, "doubted", unsorted_doubt_all(store));
    arrivals_limit(store, player->now - 9);
    if (roll(player, 2))
        arrivals_forget(store);
    arrivals_recall(store, time);
}

static void ask_queue(struct player *player, const struct entry *like)
{
    struct store *store = player->store;
    struct entry entry;
    bool found = false;
    queue_expect(store, like, 1);
    hear_number(player, "free", queue_take_free_place(store, like));
    hear_number(player, "found", queue_find(store, any_time(player), &entry));
    entry_free(&entry);
    hear_number(player, "file", queue_find_file(store, any_time(player), &entry));
    entry_free(&entry);
    hear_text(player, "target", queue_target_of(store, any_time(player), &found));
    hear_entries(player, queue_prepared(store, like->lane, 100));
    hear_entries(player, queue_at(store, like->lane, &like->position));
    hear_entries(player, queue_dead(store));
    queue_each(store, roll(player, 2) ? like->lane : NULL, hear_entry, player);
    struct queue_depth depth = queue_depth(store);
    hear_number(player, "depth", depth.entries + depth.dead + depth.bytes);
    hear_number(player, "stored", queue_stored(store).bytes);
    hear_number(player, "before", queue_has_before(store, like->lane, &like->position));
    hear_number(player, "lane depth", queue_lane_depth(store, like->lane));
    hear_number(player, "last id", queue_last_id(store));
    hear_number(player, "prepared", queue_has_prepared(store));
    hear_number(player, "overtaking", queue_overtaking(store, like->lane, &like->position));
    hear_number(player, "twin", queue_twin(store, like, roll(player, 2)));
    hear_texts(player, "window", copies_windows(store));
    copies_each_unprepared(store, hear_pair, player);
    struct entries front = queue_front(store, like->lane, 3);
    if (front.count)
        archive_yield_to_trigger(store, &front);
    hear_entries(player, front);
}

static void ask_lanes(struct player *player, const struct entry *like)
{
    struct store *store = player->store;
    struct lane_facts facts[COUNT_OF(names)];
    struct entries fronts[COUNT_OF(names)];
    struct skip skip;
    lanes_look(store, (const char *const *)names, COUNT_OF(names), 2, facts, fronts);
    for (struct lane_facts *fact = facts; fact < facts + COUNT_OF(names); fact++) {
        hear_number(player, "lane",
                    fact->oldest * 8 + fact->has_prepared * 4 + fact->has_skips * 2 +
                        fact->lane.held);
        hear_text(player, "name", fact->lane.name);
        hear_entries(player, fronts[fact - facts]);
        hear_note(player, &fact->barrier);
        staging_note_free(&fact->barrier);
    }
    hear_texts(player, "changed", lanes_changed(store, lanes_revision(store) - 2));
    hear_texts(player, "all", lanes_all(store));
    hear_texts(player, "active", lanes_active(store));
    hear_texts(player, "shape", lanes_shapes(store));
    hear_number(player, "skip", lanes_find_skip(store, like->lane, &like->position, &skip));
    hear_text(player, "by", skip.user);
    hear_text(player, "for", skip.reason);
    hear_texts(player, "further", store_further_targets(store));
    hear_text(player, "mark", mark_text(store, MARK_CONFIG));
    hear_number(player, "arrival", arrivals_latest(store));
    arrivals_each(store, hear_pair, player);
}

static void ask_past(struct player *player, const struct entry *like)
{
    struct store *store = player->store;
    struct receipt receipt;
    int64_t scheme = 0;
    hear_receipt(player, receipts_find(store, like->lane, &like->position, NULL, &receipt),
                 &receipt);
    hear_receipt(player, receipts_recall(store, like, &receipt), &receipt);
    hear_receipt(player, receipts_recall_same(store, like, &receipt), &receipt);
    hear_receipt(player, receipts_recall_delivery(store, any_time(player), &receipt), &receipt);
    hear_number(player, "other lane", receipts_recall_other_lane(store, like));
    hear_texts(player, "key",
               receipts_known_keys(store, 1, &(struct texts){(char **)names, COUNT_OF(names)}));
    struct key_search search = {1, like->file, .whole = roll(player, 2)};
    hear_receipt(player, receipts_find_key(store, &search, &receipt), &receipt);
    hear_text(player, "scheme", receipts_next_scheme(store, &scheme));
    struct journal_filter filter = {.newest_first = like->parked, .limit = 300};
    filter.lane = roll(player, 2) ? like->lane : NULL;
    filter.file = roll(player, 3) ? NULL : like->file;
    filter.event = roll(player, 2) ? "delivered" : NULL;
    filter.target = roll(player, 2) ? "main" : NULL;
    filter.entry = roll(player, 5) ? 0 : any_time(player);
    journal_each(store, &filter, hear_record, player);
    hear_number(player, "count", journal_count(store, "received", 5, any_time(player)));
    hear_number(player, "total", journal_total(store, "received"));
    hear_number(player, "latest", journal_latest(store, "received"));
    archive_each(store, &(struct archive_filter){.lane = filter.lane, .file = filter.file},
                 hear_archived, player);
    struct archive_totals totals = archive_totals(store);
    hear_number(player, "archive", totals.files + totals.bytes + totals.oldest);
    hear_number(player, "first end", archive_first_end(store) + archive_resends(store));
}

static void ask_staging(struct player *player, const struct entry *like)
{
    struct store *store = player->store;
    struct staging_note note;
    struct unsorted file;
    hear_number(player, "staged", staging_find(store, "a/.eoio-1", &note));
    staging_note_free(&note);
    staging_each(store, hear_note, player);
    staging_each_shelved(store, any_time(player), 1, hear_note, player);
    staging_each_lingering(store, like->file, 3, hear_note, player);
    hear_number(player, "shelved", staging_have_shelved(store, "a/"));
    hear_text(player, "kept", staging_kept_name(store, like->file));
    hear_unsorted(player, unsorted_find(store, any_time(player), &file), &file);
    hear_unsorteds(
        player, unsorted_due(store, player->now, &(struct texts){(char **)names, like->parked}, 5));
    hear_number(player, "due", unsorted_next_due(store, any_time(player)));
    hear_unsorteds(player, unsorted_letters_at(store, like, 1));
    hear_unsorteds(player,
                   unsorted_letters_named(
                       store, &(struct unsorteds){&(struct unsorted){.file = like->file}, 1}));
    hear_unsorted(player, unsorted_first_waiting(store, like->lane, like->position, &file), &file);
    hear_unsorted(player, unsorted_first_letter(store, like->lane, &like->position, true, &file),
                  &file);
    hear_unsorted(player, unsorted_find_unplaced(store, like->lane, &file), &file);
    hear_number(player, "unplaced", unsorted_unplaced_since(store));
    struct unsorted_depth depth = unsorted_depth(store);
    hear_number(player, "waiting", depth.files + depth.bytes + depth.since + depth.came);
    hear_text(player, "trouble", depth.trouble);
    hear_number(player, "routes", outbox_routes(store) + outbox_depth(store, ROUTE_ACK));
    hear_number(player, "raised", outbox_is_raised(store, like->file));
    hear_texts(player, "raised", outbox_raised(store));
}

/* Of this transaction and, with PostgreSQL 15 and later, some before it. */
static int64_t whole_scans(struct store *store)
{
    return store_is_shared(store)
               ? db_number(&store->keys,
                           "SELECT CAST(sum(seq_scan) AS bigint) FROM pg_stat_xact_user_tables"
                           " WHERE relname LIKE 'all%'",
                           "")
               : 0;
}

static const char *play_round(struct player *player)
{
    static void (*const changes[])(struct player *) = {
        admit, admit, admit, admit, move_on, stage, stage, leave_unsorted, notify, decide};
    struct store *store = player->store;
    store_begin(store);
    int64_t scans = whole_scans(store);
    store_select_target(store, roll(player, 4) ? NULL : "second");
    for (int i = 0; i < 12; i++)
        changes[roll(player, COUNT_OF(changes))](player);
    if (!roll(player, 8))
        expire(player);
    struct entry like = any_entry(player);
    ask_queue(player, &like);
    ask_lanes(player, &like);
    ask_past(player, &like);
    ask_staging(player, &like);
    hear_number(player, "scans of all jobs' rows", whole_scans(store) - scans);
    stores_commit(store);
    hear_number(player, "doomed", (int64_t)store->doomed_count);
    return keep(buffer_take(&player->heard));
}

static void hear_tables(struct player *player)
{
    struct db *db = &player->store->keys;
    store_view(player->store);
    for (const struct table_shape *table = tables; table < tables + table_count; table++) {
        const char *order = table->key ? table->key : table->columns;
        struct query *query = db_walk(db,
                                      db_keep(db, text_format("SELECT %s FROM %s ORDER BY %s",
                                                              table->columns, table->name, order)),
                                      "");
        while (db_row(db, query))
            for (int i = 0; table->types[i]; i++)
                table->types[i] == 'i'
                    ? hear_number(player, table->name, query_number(query, i))
                    : hear_text(player, table->name, text_copy(query_text(query, i)));
    }
    stores_commit(player->store);
}

static void assert_same(const char *sqlite, const char *postgres)
{
    size_t same = 0;
    while (sqlite[same] && sqlite[same] == postgres[same])
        same++;
    size_t from = same > 60 ? same - 60 : 0;
    assert_string_equal(format("%.160s", postgres + from), format("%.160s", sqlite + from));
}

static void both_engines_answer_alike_whatever_the_encoding_and_the_neighbour(void **state)
{
    (void)state;
    const struct postgres *server = postgres_shared();
    postgres_sql(server, "postgres",
                 "CREATE ROLE odd LOGIN; CREATE DATABASE odd OWNER odd TEMPLATE template0 ENCODING "
                 "'EUC_JP'");
    const char *url = postgres_url(server->port, "odd");
    struct error err = {0};
    bool created = false;
    struct player players[] = {
        {stores_open(scratch()), .seed = 1},
        {stores_open(url), .seed = 1},
        {store_create(location_of(url), "OTHER", &world_real, &created, &err), .seed = 2},
    };
    assert_ok(players[2].store, &err);
    for (int round = 0; round < ROUNDS; round++) {
        assert_same(play_round(&players[0]), play_round(&players[1]));
        if (round % 6 == 0)
            play_round(&players[2]);
    }
    hear_tables(&players[0]);
    hear_tables(&players[1]);
    assert_same(players[0].heard.data, players[1].heard.data);
    for (size_t i = 0; i < COUNT_OF(players); i++) {
        buffer_free(&players[i].heard);
        store_close(players[i].store);
    }
}

static void the_list_of_tables_is_that_of_sqlite(void **state)
{
    (void)state;
    struct store *store = stores_open(scratch());
    struct db *db = &store->keys;
    store_view(store);
    assert_int_equal(db_number(db,
                               "SELECT count(*) FROM sqlite_schema WHERE type = 'table'"
                               " AND name NOT IN ('identity', 'sqlite_sequence')",
                               ""),
                     table_count);
    for (const struct table_shape *table = tables; table < tables + table_count; table++)
        assert_string_equal(
            keep(db_text(db,
                         "SELECT group_concat(name, ', ') || ' ' ||"
                         " group_concat(iif(type = '', 'i', lower(substr(type, 1, 1))), '')"
                         " FROM pragma_table_info(?)",
                         "t", table->name)),
            format("%s %s", table->columns, table->types));
    stores_commit(store);
    store_close(store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_engines_answer_alike_whatever_the_encoding_and_the_neighbour),
        cmocka_unit_test(the_list_of_tables_is_that_of_sqlite),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
