#include "support/office.h"

struct office office_open(struct office_plan plan)
{
    struct office office = {.name = plan.name ? plan.name : "ORDERS", .folder = scratch()};
    office.in = make_folder(office.folder, "in");
    office.out = make_folder(office.folder, "out");
    office.job =
        put_file(office.folder, "job.ini",
                 format("[job]\nname = %s\n[staging]\n%s\nready = rename\ninterval = 100ms\n"
                        "[target]\n%s\n[retry]\nbackoff = 10ms\nmax_backoff = 100ms\n%s\n",
                        office.name, plan.staging ? plan.staging : "url = in",
                        plan.target ? plan.target : "url = out", plan.more ? plan.more : ""));
    return office;
}

void office_stage(const struct office *office, const char *names)
{
    put_named_files(office->in, names, "", "");
}

bool office_has_store(const struct office *office)
{
    return has_file(office->folder, format("%s.state", office->name));
}

json_t *office_status(const struct office *office)
{
    return json_array_get(parse_json(eoio("status", office->job, "--json").out), 0);
}
