#include "support/feed.h"

#include "eoio/base/buffer.h"
#include "eoio/base/text.h"
#include "support/examining.h"

#include <stdlib.h>
#include <string.h>

static struct feed feed_of(const char *text)
{
    struct feed feed = {.folder = scratch()};
    feed.in = make_folder(feed.folder, "in");
    feed.acks = make_folder(feed.folder, "acks");
    feed.receiver = receiver_start(make_folder(feed.folder, "out"));
    feed.job = put_file(feed.folder, "job.ini", text);
    return feed;
}

struct feed feed_new(const char *sections)
{
    return feed_of(format("[job]\nname = FEED\n[staging]\nurl = in\nready = rename\n"
                          "[target]\nurl = out\n%s\n",
                          sections));
}

struct feed feed_shipped(const char *name)
{
    char *rest = keep(text_copy(get_file("jobs", format("%s.ini", name))));
    const char *text = "";
    const char *folder = NULL;
    for (const char *line = strsep(&rest, "\n"); line; line = strsep(&rest, "\n")) {
        if (*line == '[')
            folder = text_equal(line, "[staging]") ? "in"
                     : text_equal(line, "[ack]")   ? "acks"
                                                   : "out";
        if (text_starts(line, "url "))
            line = format("url = %s", folder);
        if (strstr(line, "../sample-data"))
            line = replaced(line, "..", keep(realpath(".", NULL)));
        if (!strstr(line, "id_ed25519"))
            text = format("%s%s\n", text, line);
    }
    assert_lacks(text, "sftp://");
    return feed_of(text);
}

void feed_edit(struct feed feed, const char *old, const char *with)
{
    put_file(feed.folder, "job.ini", replaced(get_file(feed.folder, "job.ini"), old, with));
}

void feed_keep_in(struct feed feed, const char *state)
{
    const char *text = get_file(feed.folder, "job.ini");
    const char *rest = strstr(text, "name = ");
    put_file(feed.folder, "job.ini", format("[job]\nstate = %s\n%s", state, rest));
}

const char *feed_numbers(int first, int last)
{
    struct buffer names = {0};
    for (int number = first; number <= last; number++)
        buffer_format(&names, "%s%d.txt", number > first ? " " : "", number);
    return keep(buffer_take(&names));
}

void feed_stage_numbers(struct feed feed, int first, int last)
{
    feed_stage(feed, feed_numbers(first, last));
}

void feed_stage(struct feed feed, const char *names)
{
    put_named_files(feed.in, names, "", "");
}

struct outcome feed_run(struct feed feed, int status)
{
    struct outcome outcome = assert_exit(eoio("run", feed.job, "--wait", "0s"), status);
    assert_exit(eoio("audit", "verify", feed.job), 0);
    return outcome;
}

void assert_arrived(struct feed feed, const char *names)
{
    assert_string_equal(receiver_names(feed.receiver), names);
}

json_t *feed_letters(struct feed feed)
{
    return dead_letters(feed.job);
}

const char *feed_letter_id(struct feed feed, size_t index)
{
    return dead_letter_id(feed.job, index);
}
