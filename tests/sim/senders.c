#include "sim/senders.h"

#include "eoio/base/memory.h"
#include "eoio/core/marker.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum {
    LONGEST_NAME = 250, /* With room for a sender's suffix. */
    SPARE_DOCUMENTS = 2 * FEED_LIMIT * SLOT_LIMIT,
};

enum {
    GZIP_WINDOW = 16 + MAX_WBITS
};

static struct buffer gzipped(const struct buffer *plain)
{
    struct buffer packed = {0};
    z_stream stream = {.next_in = (Bytef *)plain->data, .avail_in = (uInt)plain->size};
    if (deflateInit2(&stream, 1, Z_DEFLATED, GZIP_WINDOW, 1, Z_DEFAULT_STRATEGY) != Z_OK)
        abort();
    stream.avail_out = (uInt)deflateBound(&stream, plain->size);
    stream.next_out = (Bytef *)buffer_extend(&packed, stream.avail_out);
    deflate(&stream, Z_FINISH);
    buffer_cut(&packed, stream.total_out);
    deflateEnd(&stream);
    return packed;
}

/* Empty unless it is one whole gzip file. */
static struct buffer gunzipped(const struct buffer *packed)
{
    struct buffer plain = {0};
    z_stream stream = {.next_in = (Bytef *)packed->data, .avail_in = (uInt)packed->size};
    int result = inflateInit2(&stream, GZIP_WINDOW);
    while (result == Z_OK) {
        stream.avail_out = 4096;
        stream.next_out = (Bytef *)buffer_extend(&plain, stream.avail_out);
        result = inflate(&stream, Z_NO_FLUSH);
    }
    buffer_cut(&plain, result == Z_STREAM_END && !stream.avail_in ? stream.total_out : 0);
    inflateEnd(&stream);
    return plain;
}

static struct document *add_document(struct sim *sim, struct slot *slot, const char *name,
                                     struct buffer bytes)
{
    if (sim->document_count == DOCUMENT_LIMIT)
        abort();
    struct document *document = memory_new(1, sizeof *document);
    *document = (struct document){
        .id = sim->document_count + 1,
        .slot = slot,
        .name = text_copy(name),
        .bytes = bytes,
        .sha256 = digest_of(bytes.data, bytes.size),
    };
    document->staged_sha256 = document->sha256;
    buffer_add(&document->staged, bytes.data, bytes.size);
    return sim->documents[sim->document_count++] = document;
}

static int roll_key(struct sim *sim)
{
    int own = sim->document_count + 1;
    if (sim->calm || !sim->plan.keys || !dice_one_in(sim->dice, 3))
        return own;
    return dice_one_in(sim->dice, 3) ? 0 : 1 + dice_below(sim->dice, own);
}

struct document *document_new(struct sim *sim, struct slot *slot, const char *name)
{
    int key = roll_key(sim);
    int other_key = 0;
    if (key && sim->plan.batches && !sim->calm && dice_one_in(sim->dice, 2))
        other_key = 1 + dice_below(sim->dice, sim->document_count + 3);
    other_key = other_key == key ? 0 : other_key;
    int padding = sim->plan.large_files && dice_one_in(sim->dice, 3) ? 1500000 : 16;
    struct buffer bytes = {0};
    buffer_format(&bytes, "<order id='%03d'", sim->document_count + 1);
    if (sim->plan.seq_inside || sim->plan.lane_inside)
        buffer_format(&bytes, " lane='%s' seq='%s'", slot->feed->lane,
                      number_text(plan_position(&sim->plan, slot->ordinal).seq).digits);
    buffer_text(&bytes, ">");
    if (key)
        buffer_format(&bytes, "<key>%d</key>", key);
    if (other_key)
        buffer_format(&bytes, "<key>%d</key>", other_key);
    size_t size = (size_t)dice_below(sim->dice, padding);
    char *text = buffer_extend(&bytes, size + 16);
    for (size_t i = 0; i < size + 16; i++)
        text[i] = (char)('a' + (i / 251 + i) % 26);
    buffer_text(&bytes, "</order>");
    struct document *document = add_document(sim, slot, name, bytes);
    if (sim->plan.gzipped) {
        buffer_free(&document->staged);
        document->staged = gzipped(&bytes);
        document->staged_sha256 = digest_of(document->staged.data, document->staged.size);
    }
    document->key = key;
    document->other_key = other_key;
    document->poison = !sim->calm && dice_one_in(sim->dice, 10);
    return document;
}

struct document *document_of_bytes(const struct sim *sim, const struct buffer *bytes)
{
    for (int i = 0; i < sim->document_count; i++) {
        const struct buffer *own = &sim->documents[i]->bytes;
        if (own->size == bytes->size && memcmp(own->data, bytes->data, own->size) == 0)
            return sim->documents[i];
    }
    return NULL;
}

struct document *document_as_sent(const struct sim *sim, const struct buffer *bytes)
{
    if (!sim->plan.packs)
        return document_of_bytes(sim, bytes);
    struct buffer plain = gunzipped(bytes);
    struct document *document = plain.size ? document_of_bytes(sim, &plain) : NULL;
    buffer_free(&plain);
    return document;
}

struct document *document_of_hash(const struct sim *sim, const char *sha256)
{
    for (int i = 0; i < sim->document_count; i++)
        if (text_equal(sim->documents[i]->sha256.hex, sha256) ||
            text_equal(sim->documents[i]->staged_sha256.hex, sha256))
            return sim->documents[i];
    return NULL;
}

struct document *document_of_entry(struct sim *sim, const char *sha256, struct slot *slot)
{
    if (!slot || !text_equal(sha256, digest_of("", 0).hex))
        return document_of_hash(sim, sha256);
    for (int i = 0; i < sim->document_count; i++)
        if (sim->documents[i]->slot == slot && !sim->documents[i]->bytes.size)
            return sim->documents[i];
    struct buffer nothing = {0};
    buffer_text(&nothing, "");
    struct document *document = add_document(sim, slot, slot->feed->lane, nothing);
    document->fragment = document->stalled = true;
    return document;
}

bool document_was_consumed(const struct sim *sim, const struct document *document)
{
    for (const struct node *node = sim->staging.folder.nodes; node; node = node->older)
        if (node->document == document && node->consumed)
            return true;
    return false;
}

bool document_is_staged(const struct sim *sim, const struct document *document)
{
    const struct folder *folder = &sim->staging.folder;
    for (size_t i = 0; i < folder->count; i++)
        if (folder->links[i].node->document == document && folder->links[i].node->bytes.size)
            return true;
    return false;
}

static struct document *write_document(struct sim *sim, struct slot *slot)
{
    struct position position = plan_position(&sim->plan, slot->ordinal);
    struct buffer name = {0};
    if (sim->plan.partner_folders)
        buffer_format(&name, "%s/in/", slot->feed->lane);
    buffer_format(&name, "%s_%s%s%s%s.xml", slot->feed->lane, position.period,
                  position.period[0] ? "_" : "", dice_one_in(sim->dice, 8) ? "00" : "",
                  number_text(position.seq).digits);
    if (sim->plan.gzipped)
        buffer_text(&name, ".gz");
    while (sim->plan.long_names && name.size < LONGEST_NAME)
        buffer_text(&name, name.size < LONGEST_NAME - 4 ? "x" : ".xml");
    struct document *document = document_new(sim, slot, name.data);
    buffer_free(&name);
    return document;
}

/* `rule` is "" for the file itself, and otherwise as for a marker. */
static char *staged_path(const struct document *document, const char *rule)
{
    char *name = *rule ? marker_name(rule, document->name) : text_copy(document->name);
    char *path = text_format(STAGING_FOLDER "/%s", name);
    free(name);
    return path;
}

static bool is_there(const struct sim *sim, const struct document *document, const char *rule)
{
    char *path = staged_path(document, rule);
    bool there = folder_find(&sim->staging.folder, path);
    free(path);
    return there;
}

/* A sender who replaces a file that still has its name has taken the old one back. */
static void put(struct sim *sim, const struct document *document, const char *rule,
                struct node *node)
{
    char *path = staged_path(document, rule);
    const struct node *old = folder_find(&sim->staging.folder, path);
    if (old && old->complete)
        old->document->owed--;
    folder_put(&sim->staging.folder, path, node);
    free(path);
    sim->moment++;
}

static struct upload *upload_of(struct sim *sim, const struct feed *feed)
{
    return &sim->uploads[feed - sim->feeds];
}

static struct document *fragment_in(struct sim *sim, const struct node *node)
{
    struct document *fragment = document_of_bytes(sim, &node->bytes);
    if (fragment)
        return fragment;
    struct buffer bytes = {0};
    buffer_add(&bytes, node->bytes.data, node->bytes.size);
    fragment = add_document(sim, node->document->slot, node->document->name, bytes);
    fragment->fragment = true;
    return fragment;
}

void senders_watch_clock(struct sim *sim)
{
    int64_t now = machine_now(&sim->machine);
    for (struct upload *upload = sim->uploads; upload < sim->uploads + FEED_LIMIT; upload++) {
        if (!upload->node || !upload->fragment)
            continue;
        upload->began = now < upload->began ? now : upload->began;
        upload->fragment->stalled |= now - upload->began >= SETTLE || sim->plan.careless;
        if (upload->fragment->stalled && !upload->fragment->slot->ready)
            upload->fragment->slot->ready = ++sim->moment;
    }
}

static bool renames(const struct sim *sim)
{
    return sim->plan.ready == READY_RENAME && !sim->plan.careless;
}

void senders_begin_upload(struct sim *sim, struct document *document)
{
    struct folder *folder = &sim->staging.folder;
    /* Written in place, it would make a marker that is still there tell a lie. */
    if (sim->plan.ready == READY_MARKER &&
        (is_there(sim, document, "") || is_there(sim, document, plan_marker(&sim->plan))))
        return;
    machine_note(&sim->machine, "a sender begins %.20s (document %d, key %d)", document->name,
                 document->id, document->key);
    char *path = staged_path(document, "");
    server_make_parents(&sim->staging, path);
    free(path);
    struct node *node = folder_new_node(folder);
    node->document = document->slot->document = document;
    folder_append(folder, node, document->staged.data, document->staged.size / 2);
    put(sim, document, renames(sim) ? ".part" : "", node);
    *upload_of(sim, document->slot->feed) = (struct upload){
        .node = node,
        .fragment =
            sim->plan.ready == READY_SETTLE || sim->plan.careless ? fragment_in(sim, node) : NULL,
        .began = machine_now(&sim->machine),
    };
    senders_watch_clock(sim);
}

static void finish_upload(struct sim *sim, struct upload *upload)
{
    struct folder *folder = &sim->staging.folder;
    struct node *node = upload->node;
    struct document *document = node->document;
    senders_watch_clock(sim);
    machine_note(&sim->machine, "a sender finishes %.20s", document->name);
    folder_append(folder, node, document->staged.data + node->bytes.size,
                  document->staged.size - node->bytes.size);
    if (renames(sim)) {
        put(sim, document, ".part", NULL);
        put(sim, document, "", node);
    } else if (sim->plan.ready == READY_MARKER) {
        struct node *marker = folder_new_node(folder);
        marker->document = document;
        put(sim, document, plan_marker(&sim->plan), marker);
    }
    node->described = false;
    node->complete = true;
    document->uploads++;
    document->owed++;
    sim->moment++;
    if (!document->slot->ready)
        document->slot->ready = sim->moment;
    upload->node = NULL;
}

bool document_is_awaited(const struct sim *sim, const struct document *document)
{
    return document_is_staged(sim, document) ||
           (plan_sorts(&sim->plan) && document->sorted < document->uploads) ||
           (document_was_consumed(sim, document) && !document->logged.received &&
            !document->slot->logged_vanished && document == document->slot->document);
}

bool slot_is_outstanding(const struct sim *sim, const struct slot *slot)
{
    for (int i = 0; i < sim->document_count; i++)
        if (sim->documents[i]->slot == slot && document_is_awaited(sim, sim->documents[i]))
            return true;
    return !slot->document;
}

/* Numbers that wrap say which cycle is meant only while all in play lie within half a cycle. */
static bool is_within_half_a_cycle(const struct sim *sim, const struct slot *slot)
{
    int half = sim->plan.wrap / 2;
    for (int i = 0; i < sim->plan.files; i++) {
        const struct slot *other = &slot->feed->slots[i];
        if (i + half <= slot->ordinal && slot_is_outstanding(sim, other))
            return false;
        if (i - half >= slot->ordinal && other->document)
            return false;
    }
    return true;
}

static bool may_send(struct sim *sim, const struct slot *slot)
{
    const struct plan *plan = &sim->plan;
    if (sim->rolled_back || slot->withheld || upload_of(sim, slot->feed)->node)
        return false;
    if (plan->restart_at && (slot->ordinal >= plan->restart_at) != slot->feed->restarted)
        return false;
    return !plan->wrap || is_within_half_a_cycle(sim, slot);
}

/* Mostly one that was never sent, and of those mostly the first. */
static struct slot *roll_slot(struct sim *sim, struct feed *feed)
{
    int ordinal = dice_one_in(sim->dice, 2) ? 0 : dice_below(sim->dice, sim->plan.files);
    if (dice_one_in(sim->dice, 5))
        return &feed->slots[dice_below(sim->dice, sim->plan.files)];
    while (ordinal < sim->plan.files - 1 &&
           (feed->slots[ordinal].document || feed->slots[ordinal].withheld))
        ordinal++;
    return &feed->slots[ordinal];
}

void senders_act(struct sim *sim)
{
    struct feed *feed = &sim->feeds[dice_below(sim->dice, sim->plan.feeds)];
    struct upload *upload = upload_of(sim, feed);
    struct slot *slot = roll_slot(sim, feed);
    if (may_send(sim, slot) && sim->document_count < SPARE_DOCUMENTS) {
        bool resend = slot->document && dice_one_in(sim->dice, 2);
        senders_begin_upload(sim, resend ? slot->document : write_document(sim, slot));
    }
    if (upload->node && !dice_one_in(sim->dice, 4))
        finish_upload(sim, upload);
}

void senders_finish_uploads(struct sim *sim)
{
    for (int i = 0; i < sim->plan.feeds; i++)
        if (sim->uploads[i].node)
            finish_upload(sim, &sim->uploads[i]);
}

bool senders_send_rest(struct sim *sim)
{
    bool done = true;
    senders_finish_uploads(sim);
    for (int i = 0; i < sim->plan.feeds * sim->plan.files; i++) {
        struct slot *slot = &sim->feeds[i % sim->plan.feeds].slots[i / sim->plan.feeds];
        if (!slot->document && may_send(sim, slot))
            senders_begin_upload(sim, write_document(sim, slot));
        senders_finish_uploads(sim);
        done = done && (slot->document || slot->withheld);
    }
    return done;
}
