#include "support/engines.h"

#include "eoio/base/table.h"
#include "eoio/base/text.h"
#include "support/postgres.h"

#include <stdlib.h>
#include <string.h>

bool engine_is_postgres(void)
{
    return text_equal(getenv("STORE"), "postgres");
}

static const char *url_for(const char *folder)
{
    static struct table urls;
    if (!table_get(&urls, folder)) {
        const struct postgres *server = postgres_shared();
        table_put(&urls, folder, (char *)postgres_url(server->port, postgres_database(server)));
    }
    return table_get(&urls, folder);
}

const char *engine_job_text(const char *folder, const char *text)
{
    const char *section = strstr(text, "[job]\n");
    if (!engine_is_postgres() || !section || strstr(text, "\nstate"))
        return text;
    const char *rest = section + strlen("[job]\n");
    return format("%.*sstate = %s\n%s", (int)(rest - text), text, url_for(folder), rest);
}
