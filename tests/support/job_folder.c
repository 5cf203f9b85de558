#include "support/job_folder.h"

#include <signal.h>
#include <string.h>

struct filed_job filed_job_new(const char *folder, const char *name)
{
    const char *home = scratch();
    return (struct filed_job){folder,
                              name,
                              format("%s.ini", name),
                              "",
                              make_folder(home, "in"),
                              .out = make_folder(home, "out")};
}

const char *filed_job_text(const struct filed_job *job, const char *lines)
{
    return format("[job]\nname = %s\n%s\n[staging]\nurl = %s\nready = rename\ninterval = 50ms\n"
                  "[target]\n%s\n",
                  job->name, job->state, job->in, lines ? lines : format("url = %s", job->out));
}

void filed_job_write(const struct filed_job *job, const char *lines)
{
    put_file(job->folder, job->file, filed_job_text(job, lines));
}

struct filed_job filed_job_add(const char *folder, const char *name)
{
    struct filed_job job = filed_job_new(folder, name);
    filed_job_write(&job, NULL);
    return job;
}

const char *filed_job_path(const struct filed_job *job)
{
    return format("%s/%s", job->folder, job->file);
}

const char *filed_job_stage(struct filed_job *job)
{
    const char *name = format("%d.xml", ++job->staged);
    put_file(job->in, name, format("<order>%d</order>", job->staged));
    return name;
}

void filed_job_prove(struct filed_job *job)
{
    const char *name = filed_job_stage(job);
    wait_until(has_file(job->out, name));
}

size_t times_said(struct child child, const char *words)
{
    size_t count = 0;
    for (const char *at = get_file(child.folder, "err"); (at = strstr(at, words)); at++)
        count++;
    return count;
}

const char *reload(struct child child)
{
    size_t before = strlen(get_file(child.folder, "err"));
    assert_int_equal(kill(child.pid, SIGHUP), 0);
    wait_until(strstr(get_file(child.folder, "err") + before, "reloaded: "));
    return get_file(child.folder, "err") + before;
}
