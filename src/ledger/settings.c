#include "eoio/ledger/settings.h"

#include <strings.h>

bool channel_is_set(const struct alert_settings *settings, enum channel channel)
{
    const char *const addresses[CHANNEL_COUNT] = {
        [CHANNEL_COMMAND] = settings->command,
        [CHANNEL_WEBHOOK] = settings->webhook.url,
        [CHANNEL_MAIL] = settings->smtp,
    };
    return addresses[channel] != NULL;
}

bool settings_take_keys(const struct settings *job)
{
    return job->target.kind != TARGET_FOLDER;
}

/* A file that was passed over for its twin in another lane has no key there either. Within one
 * lane, the same file goes first again. */
bool settings_keys_settle_takeover(const struct settings *job)
{
    bool skips_across_lanes = (job->content.key || job->content.key_regex) &&
                              !job->flag_duplicates && job->key_scope != SCOPE_LANE &&
                              settings_have_lanes(job);
    return job->target.kind == TARGET_DATABASE && !skips_across_lanes;
}

const struct settings *settings_main(const struct settings *view)
{
    return view->main ? view->main : view;
}

size_t settings_target_count(const struct settings *view)
{
    size_t count = 1;
    for (view = settings_main(view); view->next; view = view->next)
        count++;
    return count;
}

const char *settings_target_name(const struct settings *view)
{
    return view->target.name ? view->target.name : "main";
}

const struct settings *settings_of_target(const struct settings *view, const char *name)
{
    view = settings_main(view);
    while (view && strcasecmp(name, settings_target_name(view)) != 0)
        view = view->next;
    return view;
}

char *settings_target_section(const struct settings *view)
{
    return view->target.name ? text_format("target.%s", view->target.name) : text_copy("target");
}

struct location settings_location(const struct settings *job)
{
    return (struct location){job->state, job->state_password};
}

const char *settings_local_folder(const struct settings *job)
{
    return job->scratch ? job->scratch : job->state;
}

bool settings_have_lanes(const struct settings *job)
{
    return pattern_has_lanes(job->pattern);
}

const struct packing_settings *settings_keyed_packing(const struct settings *job)
{
    for (const struct settings *view = settings_main(job); view; view = view->next)
        if (packing_has_step(&view->packing.pack, PACKING_PGP))
            return &view->packing;
    return &job->packing;
}
