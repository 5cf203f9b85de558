#include "eoio/pickup/owner.h"

#include "eoio/base/memory.h"
#include "eoio/core/claim.h"
#include "eoio/core/record.h"
#include "eoio/fs/fs.h"
#include "eoio/pickup/pickup.h"
#include "eoio/store/journal.h"
#include "eoio/store/lease_lock.h"
#include "eoio/store/marks.h"
#include "eoio/store/queue.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    INTERVAL = 1000,
    /* A send waits no longer than this for a poller that is kept waiting by the server. */
    PATIENCE = 2000,
    TRIES = 3,
    NAMES_KEPT = 16,
    REFUSED_REST = 10 * 60 * 1000,
    /* A mailbox hands whatever is written to a partner, who must not get one at each run. */
    UNKEPT_REST = 24 * 60 * 60 * 1000,
};

static const char unproven[] = "this store was copied or restored, and staging keeps no owner mark "
                               "that could show it to be the newest";

static const char cut_short[] = "the database was replaced by a replica or a copy while this job "
                                "was at work, and may lack its last commits";

struct mark_name {
    char store[CLAIM_ID_SIZE + 1];
    int64_t count;
};

/* Takes a path that starts with OWNER_MARK. A NULL `job` is any. */
static bool parse(const char *path, const char *job, struct mark_name *mark)
{
    const size_t lead = sizeof OWNER_MARK;
    const char *nonce = strrchr(path, '-');
    const char *count = nonce ? memrchr(path, '-', (size_t)(nonce - path)) : NULL;
    if (!count || (size_t)(count - path) <= lead + CLAIM_ID_SIZE + 1)
        return false;
    const char *store = count - CLAIM_ID_SIZE;
    char *end = NULL;
    *mark = (struct mark_name){.count = strtoll(count + 1, &end, 10)};
    memcpy(mark->store, store, CLAIM_ID_SIZE);
    size_t size = (size_t)(store - 1 - path) - lead;
    return end == nonce && mark->count > 0 && mark->count < INT64_MAX && store[-1] == '-' &&
           (!job || (strlen(job) == size && strncmp(path + lead, job, size) == 0));
}

static int64_t count_of(const char *path)
{
    struct mark_name mark;
    return path && parse(path, NULL, &mark) ? mark.count : 0;
}

/* Where the last word starts in a mark's name, or NULL. */
static const char *last_word(const char *path)
{
    return strchr(strrchr(path, '-'), 'v');
}

static bool has_last_word(const struct texts *marks)
{
    bool any = false;
    for (size_t i = 0; i < marks->count; i++)
        any |= last_word(marks->items[i]) != NULL;
    return any;
}

static char *without_last_word(const char *path)
{
    return last_word(path) ? text_slice(path, (size_t)(last_word(path) - path)) : text_copy(path);
}

static bool is_in_folder(const char *path)
{
    return text_starts(path, OWNER_MARK "/");
}

/* The last name that was seen comes first, and then those that were asked for since. */
static struct texts load_names(struct store *store)
{
    struct texts names = {0};
    char *text = store ? mark_text(store, MARK_OWNER_NAMES) : NULL;
    char *rest = NULL;
    for (char *name = text ? strtok_r(text, "\n", &rest) : NULL; name;
         name = strtok_r(NULL, "\n", &rest))
        texts_add(&names, name);
    free(text);
    return names;
}

static bool has_name(const struct texts *names, const char *name)
{
    for (size_t i = 0; i < names->count; i++)
        if (text_equal(names->items[i], name))
            return true;
    return false;
}

static bool knows(const struct texts *names, int64_t version, const char *path)
{
    char *plain = without_last_word(path);
    bool known = has_name(names, path) || (last_word(path) && has_name(names, plain) &&
                                           strtoll(last_word(path) + 1, NULL, 10) <= version);
    free(plain);
    return known;
}

struct gathering {
    const char *job;
    const char *lead;
    struct texts *marks;
};

static bool gather(void *context, const char *name, const struct fs_info *info, struct error *err)
{
    (void)err;
    const struct gathering *gathering = context;
    struct mark_name mark;
    char *path = text_format("%s%s", gathering->lead, name);
    if (!strchr(name, '/') && (!info || info->type == FS_FILE) && text_starts(path, OWNER_MARK) &&
        parse(path, gathering->job, &mark))
        texts_add(gathering->marks, path);
    free(path);
    return true;
}

/* A folder of marks that cannot be listed is taken for none, unless the store has used one. */
static bool find_marks(const struct settings *job, struct fs *fs, const struct texts *listed,
                       bool uses_folder, struct texts *marks, struct error *err)
{
    struct gathering gathering = {job->name, "", marks};
    for (size_t i = 0; listed && i < listed->count; i++)
        gather(&gathering, listed->items[i], NULL, err);
    if (!listed && !fs->calls->list(fs, job->staging.folder.path, gather, &gathering, err))
        return false;
    if (marks->count && !uses_folder)
        return true;
    char *folder = staging_path(job, OWNER_MARK);
    struct error error = {0};
    gathering.lead = OWNER_MARK "/";
    fs->calls->list(fs, folder, gather, &gathering, &error);
    bool ok = error.kind != ERROR_UNREACHABLE &&
              (!error.kind || error.kind == ERROR_NOT_FOUND || !uses_folder);
    if (!ok)
        error_copy(err, &error);
    error_clear(&error);
    free(folder);
    return ok;
}

static void judge(const char *store, const struct texts *names, int64_t version,
                  struct owner_view *view)
{
    for (size_t i = 0; i < view->marks.count; i++) {
        const char *path = view->marks.items[i];
        struct mark_name mark;
        parse(path, NULL, &mark);
        bool ours = text_equal(mark.store, store);
        bool earlier = ours && names->count && mark.count < count_of(names->items[0]);
        bool known = earlier || knows(names, version, path);
        if (known && mark.count > count_of(view->current))
            text_replace(&view->current, path);
        if (known || view->objection)
            continue;
        view->objection =
            ours ? text_format("this store is a copy, snapshot or backup, and a newer one has "
                               "worked since (the owner mark in staging is %s)",
                               path)
                 : text_format("another store works for this job on this staging folder (its "
                               "owner mark is %s)",
                               path);
    }
}

static bool look(const struct settings *job, struct store *store, struct fs *fs,
                 const struct texts *listed, struct owner_view *view, struct error *err)
{
    *view = (struct owner_view){0};
    if (store)
        store_view(store);
    struct texts names = load_names(store);
    bool ok = (!store || store_end(store, err)) &&
              find_marks(job, fs, listed, names.count && is_in_folder(names.items[names.count - 1]),
                         &view->marks, err);
    int64_t version = -1;
    if (ok && store && has_last_word(&view->marks)) {
        store_view(store);
        version = store_proven_version(store);
        ok = store_end(store, err);
    }
    if (ok)
        judge(store ? store_id(store) : NULL, &names, version, view);
    texts_free(&names);
    return ok;
}

bool owner_look(const struct settings *job, struct store *store, struct fs *fs,
                struct owner_view *view, struct error *err)
{
    return look(job, store, fs, NULL, view, err);
}

void owner_view_free(struct owner_view *view)
{
    texts_free(&view->marks);
    free(view->current);
    free(view->objection);
    *view = (struct owner_view){0};
}

void owner_inherit(struct store *store, const char *former)
{
    mark_set_text(store, MARK_INHERIT, former);
}

static void settle_in(struct store *store)
{
    store_settle_in(store);
    mark_set_number(store, MARK_MOVED_VERSION, 0);
}

void owner_seize(struct store *store, const struct owner_view *view)
{
    struct buffer names = {0};
    struct mark_name former = {0};
    for (size_t i = 0; i < view->marks.count; i++) {
        struct mark_name mark;
        parse(view->marks.items[i], NULL, &mark);
        if (!former.count || !text_equal(mark.store, store_id(store)))
            former = mark;
        buffer_format(&names, "%s\n", view->marks.items[i]);
    }
    if (names.size)
        mark_set_text(store, MARK_OWNER_NAMES, names.data);
    owner_inherit(store, former.count ? former.store : store_id(store));
    mark_set_text(store, MARK_OWNER_LOST, NULL);
    mark_set_number(store, MARK_OWNER_REST, 0);
    mark_set_number(store, MARK_OWNER_OPEN, 0);
    settle_in(store);
    buffer_free(&names);
}

static int64_t ticks(const struct owner *owner)
{
    return owner->ledger->world->ticks(owner->ledger->world);
}

bool owner_open(struct owner *owner, struct ledger *ledger, struct fs *fs, struct error *err)
{
    *owner = (struct owner){ledger, fs, .asked = TIME_NEVER};
    owner->advanced = ticks(owner) - PATIENCE;
    store_view(ledger->store);
    char *lost = mark_text(ledger->store, MARK_OWNER_LOST);
    owner->moved = store_has_moved(ledger->store);
    owner->exposed = store_is_shared(ledger->store) && !store_is_mirrored(ledger->store);
    owner->open = mark_number(ledger->store, MARK_OWNER_OPEN);
    if (lost)
        owner->ownership = OWNERSHIP_LOST;
    else if (!ledger->job->staging.owner_mark)
        owner->ownership = OWNERSHIP_ASSUMED;
    free(lost);
    return store_end(ledger->store, err);
}

void owner_close(struct owner *owner)
{
    free(owner->current);
}

/* A store that has moved may be an old copy. That does no harm only if it holds nothing, and no
 * file that a newer one has delivered can be lingering in staging. */
static bool needs_proof(const struct owner *owner)
{
    struct store *store = owner->ledger->store;
    bool lingers =
        owner->ledger->job->staging.linger && mark_number(store, MARK_READING) != READING_CONSUMES;
    return owner->moved && (lingers || queue_stored(store).entries);
}

static bool lose(struct owner *owner, const char *objection, struct error *err)
{
    struct ledger *ledger = owner->ledger;
    owner->ownership = OWNERSHIP_LOST;
    ledger_begin(ledger);
    mark_set_text(ledger->store, MARK_OWNER_LOST, objection);
    mark_set_number(ledger->store, MARK_OWNER_LOST_AT, ledger->now);
    json_t *record = record_new("owner-mark");
    json_put_text(record, "error", objection);
    ledger_record(ledger, record, &(struct decider){NULL, "lost"});
    return ledger_end(ledger, err) && error_set(err, ERROR_STOPPED, "%s", objection);
}

/* Commits the mark's next name, for the caller to free. */
static char *plan(struct owner *owner, bool in_folder, struct error *err)
{
    struct ledger *ledger = owner->ledger;
    struct buffer kept = {0};
    ledger_begin(ledger);
    struct texts names = load_names(ledger->store);
    int64_t count = count_of(owner->current);
    if (owner->current)
        buffer_format(&kept, "%s\n", owner->current);
    for (size_t i = 0; i < names.count; i++) {
        int64_t other = count_of(names.items[i]);
        bool recent = i + NAMES_KEPT >= names.count || (i == 0 && !owner->current);
        if (other >= count_of(owner->current) && recent &&
            !text_equal(names.items[i], owner->current))
            buffer_format(&kept, "%s\n", names.items[i]);
        count = other > count ? other : count;
    }
    char *next = text_format(OWNER_MARK "%c%s-%s-%" PRId64 "-%08" PRIx64, in_folder ? '/' : '-',
                             ledger->job->name, store_id(ledger->store), count + 1,
                             ledger->world->random(ledger->world) >> 32);
    buffer_text(&kept, next);
    mark_set_text(ledger->store, MARK_OWNER_NAMES, kept.data);
    mark_set_number(ledger->store, MARK_OWNER_OPEN, owner->exposed);
    owner->open = owner->exposed;
    if (!owner->current)
        mark_set_number(ledger->store, MARK_OWNER_WRITTEN, ledger->now);
    buffer_free(&kept);
    texts_free(&names);
    if (ledger_end(ledger, err))
        return next;
    free(next);
    return NULL;
}

/* Returns whether it was done; if not, `why` is set. */
static bool request(struct owner *owner, enum fs_verb verb, const char *name, const char *to,
                    struct error *why)
{
    const struct settings *job = owner->ledger->job;
    struct fs_batch batch = {0};
    fs_batch_add(&batch, verb, staging_path(job, name), to ? staging_path(job, to) : NULL);
    fs_batch_run(&batch, owner->fs);
    bool done = !batch.requests->error.kind || error_copy(why, &batch.requests->error);
    fs_batch_free(&batch);
    return done;
}

static void tidy(struct owner *owner, enum fs_verb verb, const char *name)
{
    struct error ignored = {0};
    request(owner, verb, name, NULL, &ignored);
    error_clear(&ignored);
}

static bool sync_mark(struct owner *owner, const char *name, struct error *why)
{
    const struct settings *job = owner->ledger->job;
    char *folder =
        is_in_folder(name) ? staging_path(job, OWNER_MARK) : text_copy(job->staging.folder.path);
    bool ok = owner->fs->calls->sync(owner->fs, folder, why);
    free(folder);
    return ok;
}

static bool create(struct owner *owner, const char *name, struct error *why)
{
    struct buffer text = {0};
    buffer_text(&text, "eoio keeps this file, to notice a second copy of its job.\n");
    struct source source = source_of_buffer(&text);
    struct fs_upload upload = {.path = staging_path(owner->ledger->job, name), .source = &source};
    if (is_in_folder(name))
        tidy(owner, FS_MAKE_FOLDER, OWNER_MARK);
    owner->fs->calls->upload(owner->fs, &upload, 1);
    bool ok = !upload.error.kind || error_copy(why, &upload.error);
    error_clear(&upload.error);
    free((char *)upload.path);
    buffer_free(&text);
    return ok && sync_mark(owner, name, why);
}

/* Notes that the store is current as of `journal` records, or why that cannot be shown. */
static bool conclude(struct owner *owner, int64_t journal, const char *fault, struct error *err)
{
    struct store *store = owner->ledger->store;
    store_begin(store);
    if (!fault)
        mark_set_number(store, MARK_OWNER_JOURNAL, journal);
    mark_set_text(store, MARK_OWNER_FAULT, fault);
    settle_in(store);
    owner->moved = false;
    owner->rest = fault ? ticks(owner) + REFUSED_REST : 0;
    owner->advanced = ticks(owner);
    owner->ownership = fault ? OWNERSHIP_ASSUMED : OWNERSHIP_OURS;
    return store_end(store, err);
}

static bool give_up(struct owner *owner, const struct error *why, struct error *err)
{
    char *fault =
        owner->current
            ? text_format("the owner mark cannot be advanced, so a copy or backup of this "
                          "store would not be noticed: %s",
                          why->text)
            : text_format("the owner mark cannot be written, so neither a second store "
                          "for this job nor a copy or backup of this one would be "
                          "noticed: %s",
                          why->text);
    bool ok = conclude(owner, 0, fault, err);
    free(fault);
    return ok;
}

/* Makes the newest of the store's marks the current one, and removes the rest. A mark that has just
 * been `written` gives way to another's. */
static bool see(struct owner *owner, const struct texts *listed, const char *written,
                struct error *err)
{
    struct owner_view view;
    bool ok = look(owner->ledger->job, owner->ledger->store, owner->fs, listed, &view, err);
    if (ok && view.objection && written)
        tidy(owner, FS_REMOVE, written);
    ok = ok && (!view.objection || lose(owner, view.objection, err));
    for (size_t i = 0; ok && ticks(owner) >= owner->rest && i < view.marks.count; i++)
        if (!text_equal(view.marks.items[i], view.current))
            tidy(owner, FS_REMOVE, view.marks.items[i]);
    if (ok)
        text_replace(&owner->current, view.current);
    owner_view_free(&view);
    return ok;
}

enum attempt {
    ATTEMPT_DONE,
    ATTEMPT_REFUSED,
    ATTEMPT_UNKEPT, /* It was written, and is not to be seen. */
    ATTEMPT_FAILED, /* `err` is set. */
};

/* Whatever the answer, the listing says where the mark is. */
static enum attempt attempt(struct owner *owner, bool in_folder, struct error *why,
                            struct error *err)
{
    bool writing = !owner->current;
    char *next = plan(owner, in_folder, err);
    if (!next)
        return ATTEMPT_FAILED;
    bool done = writing ? create(owner, next, why)
                        : request(owner, FS_RENAME, owner->current, next, why) &&
                              sync_mark(owner, next, why);
    enum attempt result = ATTEMPT_DONE;
    if (done && !writing) {
        text_replace(&owner->current, next);
    } else if (!done && why->kind == ERROR_UNREACHABLE) {
        result = ATTEMPT_FAILED;
        error_copy(err, why);
    } else if (!see(owner, NULL, writing ? next : NULL, err)) {
        result = ATTEMPT_FAILED;
    } else if (!done || !owner->current) {
        result = done ? ATTEMPT_UNKEPT : ATTEMPT_REFUSED;
    }
    if (result == ATTEMPT_UNKEPT) {
        tidy(owner, FS_REMOVE, next);
        error_set(why, ERROR_FAILED, "the server does not keep it");
    }
    free(next);
    return result;
}

static bool rest_for_a_day(struct owner *owner, struct error *err)
{
    tidy(owner, FS_REMOVE_FOLDER, OWNER_MARK);
    ledger_begin(owner->ledger);
    mark_set_number(owner->ledger->store, MARK_OWNER_REST, owner->ledger->now + UNKEPT_REST);
    return ledger_end(owner->ledger, err);
}

static bool advance(struct owner *owner, struct error *err)
{
    struct store *store = owner->ledger->store;
    struct error why = {0};
    owner->asked = TIME_NEVER;
    store_view(store);
    int64_t journal = journal_length(store);
    bool suspect = needs_proof(owner);
    enum attempt result = store_end(store, err) ? ATTEMPT_REFUSED : ATTEMPT_FAILED;
    bool hidden = false;
    for (int refusals = 0; result == ATTEMPT_REFUSED && refusals < TRIES;) {
        result = attempt(owner, owner->current ? is_in_folder(owner->current) : hidden, &why, err);
        refusals += result == ATTEMPT_REFUSED;
        if (result == ATTEMPT_UNKEPT && !hidden) {
            hidden = true;
            result = ATTEMPT_REFUSED;
        }
    }
    bool ok = result != ATTEMPT_FAILED;
    if (result == ATTEMPT_DONE)
        ok = conclude(owner, journal, NULL, err);
    else if (ok && suspect)
        ok = lose(owner, unproven, err);
    else if (ok)
        ok = (!hidden || rest_for_a_day(owner, err)) && give_up(owner, &why, err);
    error_clear(&why);
    return ok;
}

struct history {
    bool had_mark;
    bool resting;
    bool suspect;
    bool behind; /* Something has happened since the mark was last advanced. */
};

static bool recall(struct owner *owner, struct history *history, struct error *err)
{
    struct ledger *ledger = owner->ledger;
    struct store *store = ledger->store;
    store_view(store);
    char *fault = mark_text(store, MARK_OWNER_FAULT);
    int64_t advanced_at = mark_number(store, MARK_OWNER_JOURNAL);
    int64_t rest = mark_number(store, MARK_OWNER_REST) - ledger->world->now(ledger->world);
    *history = (struct history){
        .had_mark = advanced_at && !fault,
        .resting =
            ticks(owner) < owner->rest || (!owner->current && rest > 0 && rest <= UNKEPT_REST),
        .suspect = needs_proof(owner),
        .behind = advanced_at != journal_length(store),
    };
    free(fault);
    return store_end(store, err);
}

static bool record_rewriting(struct ledger *ledger, struct error *err)
{
    ledger_begin(ledger);
    ledger_record(ledger, record_new("owner-mark"), &(struct decider){NULL, "gone"});
    log_say(ledger->log, LOG_WARNING, "the owner mark was gone from staging, and is written again");
    return ledger_end(ledger, err);
}

/* A listing can miss a name that is being changed, so it takes two to call the mark gone. */
static bool find(struct owner *owner, const struct texts *listed, struct history *history,
                 struct error *err)
{
    if (!see(owner, listed, NULL, err) || !recall(owner, history, err))
        return false;
    return owner->current || !history->had_mark || see(owner, NULL, NULL, err);
}

bool owner_check(struct owner *owner, const struct texts *listed, struct error *err)
{
    struct history history;
    if (!owner->ledger->job->staging.owner_mark)
        return true;
    if (!find(owner, listed, &history, err))
        return false;
    bool gone = !owner->current && history.had_mark;
    if (!owner->current && history.suspect)
        return lose(owner, unproven, err);
    if (owner->current && owner->moved && owner->open && !last_word(owner->current))
        return lose(owner, cut_short, err);
    if (history.resting) {
        owner->ownership = OWNERSHIP_ASSUMED;
        return true;
    }
    if (gone && !record_rewriting(owner->ledger, err))
        return false;
    bool was_ours = owner->ownership == OWNERSHIP_OURS;
    owner->ownership = owner->current ? OWNERSHIP_OURS : owner->ownership;
    if (!owner->current || owner->moved || (history.behind && !was_ours))
        return advance(owner, err);
    if (history.behind)
        owner_ask(owner);
    return owner_keep(owner, false, err);
}

/* By then a send would wait for an advance, as a claim does. */
static bool has_fallen_quiet(const struct owner *owner)
{
    return owner->open && owner->asked == TIME_NEVER && ticks(owner) - owner->advanced >= PATIENCE;
}

void owner_note_quiet(const struct owner *owner, struct store *store)
{
    if (!owner->moved)
        mark_set_number(store, MARK_OWNER_OPEN, 0);
}

bool owner_keep(struct owner *owner, bool ending, struct error *err)
{
    struct store *store = owner->ledger->store;
    if (owner->ownership != OWNERSHIP_OURS || (!ending && !owner_is_due(owner)))
        return true;
    if (owner->asked != TIME_NEVER)
        return owner->fs->calls->connect(owner->fs, err) && advance(owner, err);
    if (!has_fallen_quiet(owner))
        return true;
    store_begin(store);
    owner_note_quiet(owner, store);
    owner->open = !store_end(store, err);
    return !owner->open;
}

/* If it fails, a store that has moved asks for a takeover. */
void owner_leave_word(struct owner *owner, struct fs *fs, int64_t version)
{
    if (!owner->open || !owner->current || owner->moved || last_word(owner->current))
        return;
    struct error ignored = {0};
    char *name = text_format("%sv%" PRId64, owner->current, version);
    owner->fs = fs;
    if (fs->calls->connect(fs, &ignored) &&
        request(owner, FS_RENAME, owner->current, name, &ignored))
        sync_mark(owner, name, &ignored);
    error_clear(&ignored);
    free(name);
}

/* A gateway may date its files by another clock than its folders, which the age of the mark shows.
 * The earlier of the two counts. */
bool owner_read_clock(struct owner *owner, const char *folder, struct fs_batch *batch,
                      int64_t *clock, struct error *err)
{
    const struct ledger *ledger = owner->ledger;
    store_view(ledger->store);
    int64_t written = mark_number(ledger->store, MARK_OWNER_WRITTEN);
    if (!store_end(ledger->store, err))
        return false;
    int64_t ages[] = {0, ledger->world->now(ledger->world) - written};
    size_t first = batch->count;
    fs_batch_add(batch, FS_STAT, staging_path(ledger->job, *folder ? folder : "."), NULL);
    if (owner->current && written)
        fs_batch_add(batch, FS_STAT, staging_path(ledger->job, owner->current), NULL);
    bool ok = fs_batch_ask(batch, owner->fs, err);
    for (size_t i = 0; first + i < batch->count && i < COUNT_OF(ages); i++) {
        const struct fs_request *stat = &batch->requests[first + i];
        int64_t time = stat->error.kind ? 0 : stat->info.written + ages[i];
        *clock = i == 0 || time < *clock ? time : *clock;
    }
    return ok;
}

void owner_note_trouble(struct owner *owner, const struct error *trouble)
{
    enum ownership before = owner->ownership;
    if (!trouble->kind || before == OWNERSHIP_LOST || before == OWNERSHIP_ASSUMED ||
        (trouble->kind == ERROR_STOPPED && before == OWNERSHIP_OURS))
        return;
    bool ours = trouble->kind == ERROR_STORE || trouble->kind == ERROR_STOPPED;
    bool unread = before != OWNERSHIP_OURS && (owner->moved || ours);
    owner->ownership = unread ? OWNERSHIP_UNKNOWN : OWNERSHIP_ASSUMED;
}

void owner_ask(struct owner *owner)
{
    int64_t never = TIME_NEVER;
    atomic_compare_exchange_strong(&owner->asked, &never, ticks(owner));
}

bool owner_is_due(const struct owner *owner)
{
    return owner->ownership == OWNERSHIP_OURS &&
           ((owner->asked != TIME_NEVER && ticks(owner) - owner->advanced >= INTERVAL) ||
            has_fallen_quiet(owner));
}

bool owner_may_act(const struct owner *owner)
{
    enum ownership ownership = owner->ownership;
    return ownership == OWNERSHIP_OURS || ownership == OWNERSHIP_ASSUMED;
}

bool owner_may_send(const struct owner *owner)
{
    if (owner->ownership != OWNERSHIP_OURS)
        return owner_may_act(owner);
    int64_t now = ticks(owner);
    int64_t asked = owner->asked;
    asked = asked == TIME_NEVER ? now : asked;
    return asked - owner->advanced < PATIENCE || now - asked >= PATIENCE;
}
