#include "eoio/job/template.h"

#include "eoio/base/file.h"
#include "eoio/base/memory.h"
#include "eoio/job/job.h"
#include "eoio/job/location.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char opening[] =
    "# An eoio job: one staging folder, its queue and target. Every key: man 5 eoio-job.\n"
    "# Paths start at this file's folder. Comments stand on lines of their own.\n"
    "\n[job]\n"
    "# By convention SENDER_RECEIVER_INTERFACE. The queue is kept in the folder NAME.state.\n";

static const char about_staging[] =
    "\n[staging]\n"
    "# Where senders put their files: sftp://user@host:port/path, or a local folder.\n"
    "# eoio removes each file from there once it is safely stored.\n";

const struct ready_choice ready_choices[READY_CHOICES] = {
    {"rename", "They upload as *.tmp, *.part or a dot file, then rename."},
    {"marker .done", "They add NAME.done after each file."},
    {"settle 60s", "They write in place. A file waits until it has stood still that long."},
    {"marker {stem}.ok", "They add a.ok after a.xml: the marker replaces the extension."},
};

static const char about_pattern[] =
    "\n[sequence]\n"
    "# Where a name holds its number; by default, in the last digits before the extension.\n"
    "# {lane} gives each partner a sequence of its own, and * stands for any text.\n";

static const char about_order[] =
    "# The first number to expect, or 'lowest' to start with what is there.\n"
    "first = 1\n"
    "# A missing number holds up those after it. Otherwise: 'skip 1h', or 'ignore' for "
    "timestamps.\n"
    "gaps = wait\n";

static const char about_target[] =
    "\n[target]\n"
    "# Where the files go: sftp://user@host:port/path, a local folder, or an https:// URL.\n";

static const char closing[] = "\n[alert]\n"
                              "# Who hears of a dead letter, an outage or a long wait.\n"
                              "# command = logger -t eoio\n"
                              "# webhook = https://tickets.example.com/hooks/eoio\n";

static void add_key(struct buffer *text, const char *key, const char *value, const char *example)
{
    buffer_format(text, "%s%s = %s\n", value ? "" : "# ", key, value ? value : example);
}

/* What was typed starts at the current folder, but the job file's paths start at its own. */
static void add_place(struct buffer *text, const char *key, const char *value, const char *example,
                      const char *base)
{
    bool moves = base && value && *value != '~' && !strstr(value, "://");
    char *place = moves ? file_join(base, value) : text_copy(value);
    add_key(text, key, place, example);
    free(place);
}

static void add_server(struct buffer *text, const struct template *template, const char *url,
                       const char *base)
{
    add_place(text, "url", url, NULL, base);
    if (!location_has_scheme(url, "sftp"))
        return;
    buffer_text(text,
                "# The login: a private key or a password_file. With neither, the SSH agent.\n");
    add_place(text, "key", template->key, "~/.ssh/id_ed25519", base);
    add_place(text, "known_hosts", template->known_hosts, "~/.ssh/known_hosts", base);
}

static char *name_after(const char *path)
{
    const char *file = basename(path);
    const char *dot = strrchr(file, '.');
    char *name = text_slice(file, dot && dot > file ? (size_t)(dot - file) : strlen(file));
    for (char *at = name; *at; at++)
        *at = isalnum((unsigned char)*at) ? (char)toupper((unsigned char)*at) : '_';
    return name;
}

static const char *or_else(const char *value, const char *fallback)
{
    return value ? value : fallback;
}

static char *compose(const char *path, const struct template *template)
{
    char *base = strchr(path, '/') ? get_current_dir_name() : NULL;
    char *name = name_after(path);
    struct buffer text = {0};
    buffer_text(&text, opening);
    add_key(&text, "name", or_else(template->name, name), NULL);
    buffer_text(&text,
                "# Another folder, or a database through which several hosts share the job.\n");
    add_place(&text, "state", template->state, "postgresql://eoio@db.example.com/eoio", base);
    buffer_text(&text, about_staging);
    add_server(&text, template, or_else(template->staging, "sftp://eoio@files.example.com/inbound"),
               base);
    buffer_text(&text, "# How senders show that an upload has ended, which SFTP cannot tell:\n");
    for (size_t i = 0; i < READY_CHOICES; i++)
        buffer_format(&text, "#   %-17s %s\n", ready_choices[i].rule, ready_choices[i].meaning);
    add_key(&text, "ready", template->ready, ready_choices[0].rule);
    buffer_text(&text, about_pattern);
    add_key(&text, "pattern", template->pattern, "{lane}_order_{seq}.xml");
    buffer_text(&text, about_order);
    buffer_text(&text, about_target);
    add_server(&text, template, or_else(template->target, "sftp://eoio@erp.example.com/orders"),
               base);
    buffer_text(&text, closing);
    free(name);
    free(base);
    return buffer_take(&text);
}

static bool refuse_line_breaks(const struct template *template, struct error *err)
{
    const char *const values[] = {template->name,        template->staging, template->target,
                                  template->key,         template->ready,   template->pattern,
                                  template->known_hosts, template->state};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        if (values[i] && strpbrk(values[i], "\r\n"))
            return error_set(err, ERROR_USAGE, "a value in a job file cannot hold a line break");
    return true;
}

static bool prove(const char *path, struct error *err)
{
    struct settings *job = job_load(path, err);
    if (!job)
        return error_wrap(err, "nothing was written, as the job would be wrong");
    job_free(job);
    return true;
}

bool template_write(const char *path, const struct template *template, struct error *err)
{
    if (!refuse_line_breaks(template, err))
        return false;
    FILE *file = fopen(path, "wxe");
    if (!file && errno == EEXIST)
        return error_set(err, ERROR_EXISTS, "%s is there already, and is left as it is", path);
    if (!file)
        return error_system(err, errno, "cannot create %s", path);
    char *text = compose(path, template);
    bool written = fputs(text, file) >= 0;
    bool ok = fclose(file) == 0 && written ? prove(path, err)
                                           : error_system(err, errno, "cannot write %s", path);
    if (!ok)
        unlink(path);
    free(text);
    return ok;
}
