#include "support/leased.h"

#include "eoio/base/buffer.h"
#include "eoio/base/json.h"

#include <string.h>
#include <unistd.h>

struct site site_new(const struct postgres *server)
{
    return (struct site){server, postgres_database(server)};
}

const char *leased_copy(const struct leased *leased, int port, const char *more)
{
    static int copies;
    return put_file(leased->folder, format("job-%d.ini", ++copies),
                    format("[job]\nname = %s\nstate = %s\n[staging]\nurl = in\nready = rename\n"
                           "interval = 100ms\n[retry]\nbackoff = 10ms\nmax_backoff = 100ms\n"
                           "[target]\n%s\n%s\n",
                           leased->name, postgres_url(port, leased->site.database), leased->lines,
                           more));
}

struct leased leased_new(struct site site, const char *name, const char *lines)
{
    struct leased leased = {site, name, scratch(), .lines = lines};
    leased.in = make_folder(leased.folder, "in");
    leased.receiver = receiver_start(make_folder(leased.folder, "out"));
    make_folder(leased.folder, "acks");
    leased.job = leased_copy(&leased, site.server->port, "");
    return leased;
}

void leased_stage(struct leased *leased, int count)
{
    while (count-- > 0) {
        const char *name = format("%d.xml", ++leased->staged);
        put_file(leased->in, name, name);
    }
}

const char *leased_names(const struct leased *leased, const char *marker)
{
    struct buffer names = {0};
    for (int i = 1; i <= leased->staged; i++) {
        buffer_format(&names, "%s%d.xml", i > 1 ? " " : "", i);
        if (marker)
            buffer_format(&names, " %d.xml%s", i, marker);
    }
    return keep(buffer_take(&names));
}

json_t *leased_status(const struct leased *leased)
{
    return json_array_get(parse_json(eoio("status", leased->job, "--json").out), 0);
}

pid_t leased_holder(const struct leased *leased)
{
    const json_t *holder = json_object_get(leased_status(leased), "holder");
    return json_get_number(holder, "epoch") ? (pid_t)json_get_number(holder, "pid") : 0;
}

void leased_await_holder(const struct leased *leased, struct child watch)
{
    wait_until(has_said(watch, format("%s: holding this job", leased->name)));
    wait_until(leased_holder(leased) == watch.pid);
}

/* Asking without a pause would take the time that the holder needs. */
static bool has_delivered_all(const struct leased *leased)
{
    bool all = json_get_number(leased_status(leased), "delivered_total") >= leased->staged;
    if (!all)
        usleep(200000);
    return all;
}

void leased_await_all(const struct leased *leased)
{
    wait_until(has_delivered_all(leased));
    assert_string_equal(column(audit_records(leased->job, "delivered"), "file"),
                        leased_names(leased, NULL));
    assert_exit(eoio("audit", "verify", leased->job), 0);
}

bool has_said(struct child child, const char *words)
{
    return strstr(get_file(child.folder, "err"), words) != NULL;
}
