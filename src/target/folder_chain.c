#include "eoio/target/folder.h"

#include "eoio/base/file.h"
#include "eoio/base/memory.h"
#include "eoio/core/pattern.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_BREAKS = 3
};

void chain_add(struct fs_batch *batch, const char *root, struct chain_link *links, size_t count,
               bool wary)
{
    for (struct chain_link *link = links; link < links + count; link++) {
        if (link > links) {
            char *before = file_join(link[-1].folder, link[-1].name);
            link->gate = batch->count;
            fs_batch_add(batch, FS_RENAME, link->folder, text_copy(before));
            link->folder = file_join(root, link[-1].name);
            fs_batch_add(batch, FS_RENAME, before, text_copy(link->folder));
        }
        if (wary)
            fs_batch_add(batch, FS_STAT, file_join(link->folder, link->name), NULL);
        link->showing = batch->count;
        fs_batch_add(batch, FS_RENAME, file_join(link->folder, link->name), text_copy(link->final));
    }
}

void chain_links_free(struct chain_link *links, size_t count)
{
    for (struct chain_link *link = links; link < links + count; link++) {
        free(link->name);
        free(link->folder);
        free(link->final);
    }
    free(links);
}

/* What one lane sends in a flight. */
struct run {
    struct parcel **parcels;
    size_t offered;
    size_t count;
    struct chain_folder *home;

    struct chain_link *links; /* Each file's, and then its trigger's. */
    struct parcel **owners;   /* Of each link. */
    size_t *loads;            /* For each link, its place in the batch that loads it. */
    size_t link_count;
    size_t sent;          /* How many links are in the chain, ... */
    struct error setback; /* ... and why the rest are not. */
};

struct flight {
    struct folder *folder;
    struct run *runs;
    size_t count;
    bool wary;
    struct error broken; /* Why a chain has, by no fault of a file's. */
};

/* Names are looked at before the flight, so none may come twice in it, in any letter case. */
static bool is_new(struct table *names, const char *name)
{
    if (!name)
        return true;
    char *folded = pattern_fold(name);
    bool new = !table_get(names, folded);
    table_put(names, folded, names);
    free(folded);
    return new;
}

static void plan_run(const struct folder *folder, struct run *run, struct table *names)
{
    const struct parcel *head = run->parcels[0];
    run->home = folder_chain_of(folder, head->window);
    bool fit = run->home && !run->home->broken && folder->chains.trusted && folder->has_published &&
               target_is_open(&folder->target, NULL);
    for (; fit && run->count < run->offered; run->count++) {
        const struct parcel *parcel = run->parcels[run->count];
        if (!text_equal(parcel->window, head->window) || folder_is_trigger(parcel) ||
            !is_new(names, parcel->name) || !is_new(names, parcel->trigger))
            break;
    }
    if (run->count < CHAIN_SHORTEST)
        run->count = 1;
}

static struct flight plan(struct folder *folder, struct parcel **parcels, size_t count)
{
    struct flight flight = {folder, memory_new(count, sizeof *flight.runs),
                            .wary = folder_is_wary(folder)};
    for (size_t i = 0; i < count; i++) {
        if (!i || parcels[i - 1]->behind != parcels[i])
            flight.runs[flight.count++].parcels = parcels + i;
        flight.runs[flight.count - 1].offered++;
    }
    struct table names = {0};
    for (size_t i = 0; i < flight.count; i++)
        plan_run(folder, &flight.runs[i], &names);
    table_free(&names, NULL);
    return flight;
}

/* An obstacle counts only at the head of a lane. Further back, the run ends before it. */
static void cut_at_obstacle(struct run *run)
{
    size_t clear = 0;
    while (clear < run->count && !folder_has_failed(run->parcels[clear]))
        clear++;
    for (size_t i = 1; i < run->count; i++)
        error_clear(&run->parcels[i]->failure.error);
    run->count = clear < CHAIN_SHORTEST ? 1 : clear;
    if (run->count < run->offered)
        run->parcels[run->count]->deferred = true;
}

/* Claims the names, the heads' first, and sends those that go alone. Leaves the other runs. */
static void send_singles(struct flight *flight, size_t parcel_count)
{
    struct parcel **chosen = memory_new(parcel_count, sizeof(struct parcel *));
    size_t count = 0;
    for (size_t i = 0; i < flight->count; i++)
        chosen[count++] = flight->runs[i].parcels[0];
    for (struct run *run = flight->runs; run < flight->runs + flight->count; run++)
        for (size_t i = 1; i < run->count; i++)
            chosen[count++] = run->parcels[i];
    folder_claim_names(flight->folder, chosen, count);

    size_t singles = 0;
    size_t chained = 0;
    for (struct run *run = flight->runs; run < flight->runs + flight->count; run++) {
        cut_at_obstacle(run);
        if (run->count == 1)
            chosen[singles++] = run->parcels[0];
        else
            flight->runs[chained++] = *run;
    }
    flight->count = chained;
    folder_show(flight->folder, chosen, singles, folder_move_in);
    free(chosen);
}

/* A folder that an earlier flight has emptied serves again. */
static char *waiting_folder(struct folder *folder, struct run *run, struct fs_batch *batch)
{
    struct chain_folder *home = run->home;
    if (home->spare.count)
        return home->spare.items[--home->spare.count];
    char *root = folder_chain_path(folder, run->parcels[0]->window, false);
    char *path = text_format("%s/.eoio-%zu", root, ++home->made);
    fs_batch_add(batch, FS_MAKE_FOLDER, text_copy(path), NULL);
    free(root);
    return path;
}

/* `part` is the file or the trigger of `owner`. */
static void add_load(struct folder *folder, struct run *run, struct parcel *owner,
                     const struct parcel *part, struct fs_batch *batch)
{
    char *first = folder_first_name(folder, part);
    struct chain_link *link = &run->links[run->link_count];
    *link = (struct chain_link){text_copy(basename(first)), waiting_folder(folder, run, batch),
                                .final = folder_final_name(folder, part)};
    run->owners[run->link_count] = owner;
    run->loads[run->link_count++] = batch->count;
    fs_batch_add(batch, FS_RENAME, first, file_join(link->folder, link->name));
}

static void add_loads(struct folder *folder, struct run *run, struct fs_batch *batch)
{
    run->links = memory_new(2 * run->count, sizeof *run->links);
    run->owners = memory_new(2 * run->count, sizeof(struct parcel *));
    run->loads = memory_new(2 * run->count, sizeof *run->loads);
    for (size_t i = 0; i < run->count; i++) {
        struct parcel trigger = folder_trigger_of(run->parcels[i]);
        add_load(folder, run, run->parcels[i], run->parcels[i], batch);
        if (trigger.trigger)
            add_load(folder, run, run->parcels[i], &trigger, batch);
    }
}

/* An empty folder would open the gate of the next, so a chain ends before a link that is not known
 * to be loaded. A file goes only with its trigger. */
static void judge_loads(struct flight *flight, struct run *run, const struct name_check *check)
{
    const struct folder *folder = flight->folder;
    const struct fs_batch *batch = &check->batch;
    const struct error *last = &batch->requests[batch->count - 1].error;
    if (last->kind == ERROR_UNREACHABLE)
        error_copy(&run->setback, last);
    else
        target_is_open(&folder->target, &run->setback);
    for (size_t i = 0; i < run->link_count && !run->setback.kind; i++) {
        struct parcel *owner = run->owners[i];
        const struct error *refusal = &batch->requests[run->loads[i]].error;
        folder_note_names(folder, check, owner);
        if (refusal->kind)
            error_set(&run->setback, ERROR_STOPPED, "%s", refusal->text);
        else if (owner->mark != folder->round)
            error_set(&run->setback, ERROR_STOPPED, "the way to %s is no longer free", owner->name);
        else if (i + 1 == run->link_count || run->owners[i + 1] != owner)
            run->sent = i + 1;
        if (run->setback.kind)
            error_copy(&flight->broken, &run->setback);
    }
}

/* A rename replaces what is in its way, so the names are looked at once more behind the loads. */
static void load(struct flight *flight)
{
    struct folder *folder = flight->folder;
    struct run *end = flight->runs + flight->count;
    struct name_check check = {0};
    for (struct run *run = flight->runs; run < end; run++)
        add_loads(folder, run, &check.batch);
    folder->round++;
    for (struct run *run = flight->runs; run < end; run++)
        for (size_t i = 0; i < run->count; i++)
            folder_ask_names(folder, &check, run->parcels[i]);
    folder_look(folder, &check.batch);
    for (struct run *run = flight->runs; run < end; run++)
        judge_loads(flight, run, &check);
    name_check_free(&check);
}

/* The answer to the request that kept a link's gate shut, or NULL. */
static const struct error *shut_gate(const struct run *run, size_t index,
                                     const struct fs_batch *batch)
{
    for (size_t i = 0; index && i < 2; i++)
        if (batch->requests[run->links[index].gate + i].error.kind)
            return &batch->requests[run->links[index].gate + i].error;
    return NULL;
}

static void note_unconfirmed(const struct flight *flight, struct run *run, size_t index,
                             const struct fs_batch *batch)
{
    struct folder *folder = flight->folder;
    const struct chain_link *link = &run->links[index];
    struct publishing *publishing = memory_new(1, sizeof *publishing);
    *publishing = (struct publishing){ERROR_STOPPED, .harmless = true};
    if (index < run->sent) {
        const struct fs_request *showing = &batch->requests[link->showing];
        enum error_kind kind = showing->error.kind;
        publishing->answer = kind;
        publishing->harmless =
            kind != ERROR_UNREACHABLE &&
            (shut_gate(run, index, batch) || folder_rename_did_nothing(folder, kind));
        publishing->was_there = flight->wary && !showing[-1].error.kind &&
                                (kind == ERROR_NOT_FOUND || kind == ERROR_FAILED);
    }
    if (publishing->answer == ERROR_UNREACHABLE)
        table_put(&folder->contested, link->final, folder);
    char *first = file_join(folder->temporary, link->name);
    table_put(&run->home->unconfirmed, first, publishing);
    free(first);
}

/* What is the file's own failure counts as an attempt. After any other it simply goes again. */
static void fail_link(struct flight *flight, struct run *run, size_t index,
                      const struct fs_batch *batch)
{
    struct parcel *parcel = run->owners[index];
    if (index && run->owners[index - 1] == parcel)
        parcel->step = TRIGGER_OWED;
    parcel->failure.unknown = parcel->copies_spent = true;
    if (index == run->sent) {
        folder_fail(parcel, &run->setback);
        return;
    }
    const struct fs_request *showing = &batch->requests[run->links[index].showing];
    const struct error *gate = shut_gate(run, index, batch);
    folder_fail(parcel, &showing->error);
    if (showing->error.kind == ERROR_UNREACHABLE ||
        (!gate && showing->error.kind != ERROR_NOT_FOUND))
        return;
    parcel->failure.error.kind = ERROR_STOPPED;
    error_copy(&flight->broken, gate ? gate : &showing->error);
}

static void judge_chain(struct flight *flight, struct run *run, const struct fs_batch *batch)
{
    size_t shown = 0;
    while (shown < run->sent && !batch->requests[run->links[shown].showing].error.kind)
        shown++;
    if (shown == run->link_count) {
        for (size_t i = 0; i < shown; i++) {
            run->home->broken |= shut_gate(run, i, batch) != NULL;
            texts_add(&run->home->spare, run->links[i].folder);
        }
        return;
    }
    run->home->broken = true;
    fail_link(flight, run, shown, batch);
    for (size_t i = shown; i < run->link_count; i++)
        note_unconfirmed(flight, run, i, batch);
}

/* For each file that the next flight may take, asks about its names, or notes the answers. */
static void look_ahead(const struct flight *flight, struct name_check *check, bool answered)
{
    for (const struct run *run = flight->runs; run < flight->runs + flight->count; run++) {
        struct parcel *parcel = run->setback.kind ? NULL : run->parcels[run->count - 1]->behind;
        for (size_t i = 0; parcel && i < CHAIN_LONGEST; i++, parcel = parcel->behind)
            if (answered)
                folder_note_names(flight->folder, check, parcel);
            else
                folder_ask_names(flight->folder, check, parcel);
    }
}

static void show(struct flight *flight)
{
    struct folder *folder = flight->folder;
    struct run *end = flight->runs + flight->count;
    struct name_check check = {0};
    for (struct run *run = flight->runs; run < end; run++) {
        char *root = folder_chain_path(folder, run->parcels[0]->window, false);
        chain_add(&check.batch, root, run->links, run->sent, flight->wary);
        free(root);
        for (size_t i = 0; i < run->sent; i++) {
            folder_expect_name(folder, run->links[i].final);
            folder_note_change(folder, run->owners[i]);
        }
    }
    folder->round++;
    look_ahead(flight, &check, false);
    fs_batch_run(&check.batch, folder->fs);
    look_ahead(flight, &check, true);
    for (struct run *run = flight->runs; run < end; run++)
        judge_chain(flight, run, &check.batch);
    name_check_free(&check);
}

/* Each break costs the uploads of a window. */
static void count_break(const struct flight *flight)
{
    struct chains *chains = &flight->folder->chains;
    chains->breaks = flight->broken.kind ? chains->breaks + 1 : 0;
    if (chains->breaks < MOST_BREAKS)
        return;
    char *objection = text_format("chains keep breaking: %s", flight->broken.text);
    folder_distrust_chains(flight->folder, objection);
    free(objection);
}

void folder_publish_chains(struct folder *folder, struct parcel **parcels, size_t count)
{
    struct flight flight = plan(folder, parcels, count);
    send_singles(&flight, count);
    if (flight.count) {
        load(&flight);
        show(&flight);
        count_break(&flight);
    }
    for (struct run *run = flight.runs; run < flight.runs + flight.count; run++) {
        chain_links_free(run->links, run->link_count);
        free(run->owners);
        free(run->loads);
        error_clear(&run->setback);
    }
    error_clear(&flight.broken);
    free(flight.runs);
}
