#include "eoio/operate/selection.h"

#include "eoio/base/buffer.h"
#include "eoio/ledger/notices.h"
#include "eoio/store/queue.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

bool selection_choose(const struct settings *job, const char *typed, const struct settings **only,
                      struct error *err)
{
    const struct settings *named = typed ? settings_of_target(job, typed) : NULL;
    *only = job->next ? named : NULL;
    if (named || !typed)
        return true;
    struct buffer names = {0};
    for (const struct settings *view = job; view; view = view->next)
        buffer_format(&names, "%s%s",
                      view == job  ? ""
                      : view->next ? ", "
                                   : " and ",
                      settings_target_name(view));
    error_set(err, ERROR_USAGE, "this job has no target '%s'; its %s %s", typed,
              job->next ? "targets are" : "only target is", names.data);
    buffer_free(&names);
    return false;
}

const char *selection_shown_name(const struct settings *view)
{
    return settings_main(view)->next ? settings_target_name(view) : NULL;
}

const struct settings *selection_next(const struct selection *selection,
                                      const struct settings *view)
{
    if (selection->only)
        view = view ? NULL : selection->only;
    else
        view = view ? view->next : selection->job;
    if (selection->store)
        store_select_target(selection->store, view ? view->target.name : NULL);
    return view;
}

const struct settings *selection_find_entry(const struct selection *selection, int64_t id,
                                            struct entry *entry)
{
    const struct settings *view = selection_next(selection, NULL);
    while (view && !queue_find(selection->store, id, entry))
        view = selection_next(selection, view);
    return view;
}

json_t *selection_describe_letter(const struct settings *view, const struct entry *letter)
{
    json_t *description = notices_describe(letter);
    json_put_text(description, "target", letter->unsorted ? NULL : selection_shown_name(view));
    json_put_text(description, "version", version_of_entry(letter).text);
    return description;
}

bool selection_matches(const struct letter_filter *filter, const struct settings *view,
                       const struct entry *letter)
{
    if (filter->reason && filter->reason != letter->reason)
        return false;
    if (!filter->text)
        return true;
    const char *target = selection_shown_name(view);
    char *facts = text_format("%" PRId64 " %s %s %s %s %s", letter->id, letter->file, letter->lane,
                              target ? target : "", dead_reason_name(letter->reason),
                              letter->error ? letter->error : "");
    char *shown = text_utf8(facts);
    char *folded = pattern_fold(shown);
    char *words = pattern_fold(filter->text);
    bool matches = true;
    for (char *rest = words; matches && rest;)
        matches = strstr(folded, strsep(&rest, " ")) != NULL;
    free(words);
    free(folded);
    free(shown);
    free(facts);
    return matches;
}

bool selection_is_refused(const struct entry *letter)
{
    return letter->reason == DEAD_REJECTED || letter->reason == DEAD_EXHAUSTED;
}
