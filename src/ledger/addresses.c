#include "eoio/ledger/addresses.h"

#include "eoio/base/memory.h"
#include "eoio/base/table.h"
#include "eoio/ledger/config.h"
#include "eoio/ledger/targets.h"
#include "eoio/store/marks.h"
#include "eoio/store/queue.h"

#include <stdlib.h>
#include <string.h>

/* A digest, since a command or a URL's query may hold a secret. */
static struct digest address_of(const struct target_settings *target)
{
    const char *text = target->command           ? target->command
                       : target->http.access.url ? target->http.access.url
                       : target->label           ? target->label
                                                 : "";
    return digest_of(text, strlen(text));
}

void addresses_note(struct ledger *ledger)
{
    mark_set_text(ledger->store, MARK_ADDRESS, address_of(&ledger->job->target).hex);
}

/* Of the handle's target. Until a run has noted its address, its label has to do. */
static bool has_address(struct store *store, const struct target_settings *target)
{
    char *address = mark_text(store, MARK_ADDRESS);
    json_t *config = address ? NULL : config_in_force(store);
    bool has = config ? text_equal(json_get_text(config, "target"), target->label)
                      : text_equal(address, address_of(target).hex);
    json_decref(config);
    free(address);
    return has;
}

/* Without links, letter case, a usual port or a closing slash. The caller frees it. */
static char *plain_label(const char *label)
{
    static const char *const ports[] = {":22/", ":80/", ":443/"};
    char *real = *label == '/' ? realpath(label, NULL) : NULL;
    if (real)
        return real;
    char *slashed = text_format("%s%s", label, text_ends(label, "/") ? "" : "/");
    char *plain = pattern_fold(slashed);
    for (size_t i = 0; i < COUNT_OF(ports); i++) {
        char *port = strstr(plain, ports[i]);
        char *path = port ? strchr(port, '/') : NULL;
        if (path)
            memmove(port, path, strlen(path) + 1);
    }
    free(slashed);
    return plain;
}

static bool has_same_place(struct store *store, const struct target_settings *target)
{
    json_t *config = config_in_force(store);
    const char *label = json_get_text(config, "target");
    bool same = has_address(store, target);
    if (!same && label && target->label && !target->command) {
        char *theirs = plain_label(label);
        char *ours = plain_label(target->label);
        same = text_equal(theirs, ours);
        free(ours);
        free(theirs);
    }
    json_decref(config);
    return same;
}

/* Of what one target waits for. */
struct backlog {
    struct table lowest; /* By lane: a struct position. */
    struct texts lanes;
    bool doubtful; /* It may have had some of that. */
};

static bool note_entry(void *context, const struct entry *entry)
{
    struct backlog *backlog = context;
    if (entry->unsorted || entry->state == ENTRY_DROPPED)
        return true;
    backlog->doubtful |= entry->state <= ENTRY_PREPARED || entry->maybe_sent;
    /* What lies behind its own lane is sent only on a person's word. */
    if (entry->parked || entry->out_of_order)
        return true;
    struct position *lowest = table_get(&backlog->lowest, entry->lane);
    if (!lowest) {
        lowest = memory_new(1, sizeof *lowest);
        *lowest = entry->position;
        table_put(&backlog->lowest, entry->lane, lowest);
        texts_add(&backlog->lanes, entry->lane);
    } else if (position_compare(&entry->position, lowest) < 0) {
        *lowest = entry->position;
    }
    return true;
}

/* Whether `waiter` has a stored file that it may have had already, or that `other` has passed. */
static bool is_behind(struct store *store, const char *waiter, const char *other)
{
    struct backlog backlog = {0};
    store_select_target(store, waiter);
    queue_each(store, NULL, note_entry, &backlog);
    store_select_target(store, other);
    bool behind = backlog.doubtful;
    for (size_t i = 0; !behind && i < backlog.lanes.count; i++) {
        const char *lane = backlog.lanes.items[i];
        behind = targets_has_passed(store, lane, table_get(&backlog.lowest, lane));
    }
    table_free(&backlog.lowest, free);
    texts_free(&backlog.lanes);
    return behind;
}

static bool refuse(const struct settings *view, const char *other, bool same, struct error *err)
{
    return error_set(err, ERROR_USAGE,
                     "%s: the target %s %s the place of %s while stored files may have reached "
                     "only one of them. Put the job file back first, and %sdeliver or discard what "
                     "eoio status shows",
                     view->path, settings_target_name(view), same ? "cannot take" : "may be taking",
                     other,
                     same ? ""
                          : "if they are different receivers, change one at a time with a run "
                            "in between. Otherwise ");
}

/* `own` and `name` are targets as the store knows them. */
static bool may_follow(struct store *store, const struct settings *view, const char *own,
                       const char *name, struct error *err)
{
    const char *shown = name ? name : "main";
    const struct settings *other = settings_of_target(view, shown);
    store_select_target(store, name);
    bool member = targets_is_member(store);
    bool stays = other && has_address(store, &other->target);
    bool same = has_same_place(store, &view->target);
    bool unsafe = other != view && !stays && (same || member) &&
                  (is_behind(store, own, name) || is_behind(store, name, own));
    return !unsafe || refuse(view, shown, same, err);
}

bool addresses_may_take(struct ledger *ledger, const struct settings *stand_in, struct error *err)
{
    const struct settings *view = ledger->job;
    struct store *store = ledger->store;
    if (has_address(store, &view->target))
        return true;
    struct texts names = store_further_targets(store);
    bool ok = true;
    for (size_t i = 0; ok && i <= names.count; i++)
        ok = may_follow(store, view, stand_in->target.name, i < names.count ? names.items[i] : NULL,
                        err);
    texts_free(&names);
    store_select_target(store, view->target.name);
    return ok;
}

/* The store keeps a line for each finding. The caller frees it. */
static char *line_for(const struct settings *view, enum comparison comparison)
{
    char *pair = text_format("%s\n%s", view->staging.folder.url, view->target.folder.url);
    char *line = text_format("%.16s %s\n", digest_of(pair, strlen(pair)).hex,
                             comparison == COMPARISON_APART ? "apart" : "untold");
    free(pair);
    return line;
}

static enum comparison comparison_of(struct store *store, const struct settings *view)
{
    char *lines = mark_text(store, MARK_COMPARED);
    enum comparison found = COMPARISON_DUE;
    for (int each = COMPARISON_UNTOLD; lines && each <= COMPARISON_APART; each++) {
        char *line = line_for(view, (enum comparison)each);
        found = strstr(lines, line) ? (enum comparison)each : found;
        free(line);
    }
    free(lines);
    return found;
}

bool addresses_are_apart(struct store *store, const struct settings *view)
{
    return view->target.kind != TARGET_FOLDER || comparison_of(store, view) == COMPARISON_APART;
}

static void note_comparison(struct ledger *ledger, enum comparison comparison)
{
    char *lines = mark_text(ledger->store, MARK_COMPARED);
    char *line = line_for(ledger->job, comparison);
    char *more = text_format("%s%s", lines ? lines : "", line);
    mark_set_text(ledger->store, MARK_COMPARED, more);
    free(more);
    free(line);
    free(lines);
}

void addresses_compare(struct ledger *ledger, struct staging_view *staging)
{
    const struct settings *view = ledger->job;
    struct store *store = ledger->store;
    if (view->target.kind != TARGET_FOLDER || staging->noted == COMPARISON_APART)
        return;
    char *fault = mark_text(store, MARK_OWNER_FAULT);
    bool reached = !mark_number(store, MARK_STAGING_SINCE);
    bool marked = view->staging.owner_mark && !fault && reached;
    free(fault);
    staging->noted = comparison_of(store, view);
    /* A mark that turns out not to be in staging was missed in vain. */
    if (staging->comparison > staging->noted && reached && (marked || !staging->marked)) {
        note_comparison(ledger, staging->comparison);
        staging->noted = staging->comparison;
    }
    *staging = (struct staging_view){reached ? &view->staging.folder : NULL, marked, staging->noted,
                                     staging->noted};
}
