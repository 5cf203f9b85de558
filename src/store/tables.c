#include "eoio/store/tables.h"

#include "eoio/base/digest.h"
#include "eoio/base/memory.h"
#include "eoio/base/text.h"

#include <string.h>

enum {
    LONGEST_WORD = 2600
};

/* files, places      Name, size and hash; lane and position. An output is `made_from` a file.
 * deliveries         One file's state for one target. A second target or a resend is one more row.
 * holds              Why a file stays without a delivery: it is unsorted, set aside or archived.
 * unsorted, archive  What is known of a file with such a hold.
 * bodies             A delivery's mapped bytes, for as long as they may have arrived.
 * schemes, orders    Each expression that has made business keys; the orders in a file's key.
 * staged, shapes     What the poller remembers of staging; the feed's own shapes.
 * long_names         Names too long for a claim's.
 * arrivals           When each lane last had a file.
 * outbox, raised     Alerts, acknowledgements and copies not out yet; alerts that have not cleared.
 * journal, pruned    The audit log; a short hash of each delivery whose records were pruned.
 *
 * A handle sees one target's rows of a table with that column; see store_select_target(). */
const struct table_shape tables[] = {
    {"targets", "id, name", "it", "id"},
    {"files", "id, name, size, sha256, made_from, recipe", "ititit", "id"},
    {"places", "file, lane, position", "itt", "file"},
    {"holds", "file, kind, since", "iii", "file, kind"},
    {"unsorted",
     "file, ids, since, has_lane, has_number, lane, position, lack, doubtful, vanished, letter,"
     " slow, trouble, troubled, due, room, came",
     "iiiiitttiiiitiiii", "file"},
    {"archive", "file, target, delivery, lane, position, time, until, resent, flagged", "iiittiiii",
     "file, target"},
    {"deliveries",
     "id, file, target, lane, position, received, state, reason, parked, out_of_order,"
     " maybe_sent, vetted, inferred, vanished, held_back, changed, attempts, failures, outages,"
     " reprocessed, troubled, due, fault, retry_after, error, window_word, sent_name, sent_size,"
     " sent_sha256, scheme, business_key, fields, flagged, original, renewals, user, why, output,"
     " step, resent, unsorted",
     "iiittiiiiiiiiiiiiiiiiiiitttitittiiittiiii", "id"},
    {"bodies", "delivery, bytes", "ib", "delivery"},
    {"copies", "target, window_word, delivery", "iti", "target, window_word, delivery"},
    {"marks", "target, name, value, text", "itit", "target, name"},
    {"lanes", "target, name, next, highest, held, awaits_twin, revision", "itttiii",
     "target, name"},
    {"skips", "target, lane, first, last, user, reason", "ittttt", NULL},
    {"totals", "target, event, count, latest", "itii", "target, event"},
    {"shapes", "shape, example", "tt", "shape"},
    {"arrivals", "lane, time", "ti", "lane"},
    {"staged",
     "name, kind, size, modified, first_seen, changed, detail, lane, position, sha256, doubtful",
     "tiiiiitttti", "name"},
    {"orders", "scheme, file_key, order_key, time", "itti", "scheme, file_key, order_key"},
    {"receipts",
     "entry, file, time, fate, reference, lane, position, sha256, scheme, business_key, target,"
     " payload",
     "itiittttitii", "entry"},
    {"schemes", "id, text", "it", "id"},
    {"long_names", "word, name, time", "tti", "word"},
    {"outbox", "id, route, name, body, entry, created, attempts, due, error", "iittiiiit", "id"},
    {"raised", "key, alert, n", "tti", "key"},
    {"pruned", "bytes, entry, name, lane, place, time, fate", "iiiiiii", "bytes, entry"},
    {"journal", "n, time, event, lane, file, entry, line, target", "iitttiti", "n"},
};

const size_t table_count = COUNT_OF(tables);

const struct table_shape *tables_find(const char *name)
{
    for (size_t i = 0; i < table_count; i++)
        if (text_equal(tables[i].name, name))
            return &tables[i];
    return NULL;
}

char *tables_search_word(const char *name)
{
    char *word = name ? text_utf8(name) : NULL;
    if (word && strlen(word) > LONGEST_WORD)
        text_replace(&word, digest_of(word, strlen(word)).hex);
    return word;
}
