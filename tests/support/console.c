#include "support/console.h"

#include "eoio/base/memory.h"
#include "eoio/base/text.h"

#include <signal.h>
#include <string.h>

struct scene scene_new(const char *name)
{
    static const char *const good[] = {"acme_1.xml", "acme_4.xml", "acme_5.xml", "acme_7.xml",
                                       "bolt_2.xml"};
    const char *folder = scratch();
    struct scene scene = {.staging = make_folder(folder, "in"),
                          .target = make_folder(folder, "out")};
    scene.job = put_file(
        folder, "job.ini",
        format("[job]\nname = %s\n[staging]\nurl = in\nready = rename\n"
               "[sequence]\npattern = {lane}_{seq}.xml\n[retry]\ndefault = dead\nbackoff = 1ms\n"
               "[target]\ncommand = cd '%s' && cat >.$EOIO_KEY && if grep -q BAD .$EOIO_KEY; then "
               "rm .$EOIO_KEY; echo '<b>no such material</b>' >&2; exit 1; "
               "else mv .$EOIO_KEY \"$EOIO_FILE\"; fi\n",
               name, scene.target));
    for (size_t i = 0; i < COUNT_OF(good); i++)
        put_file(scene.staging, good[i], good[i]);
    put_file(scene.staging, "bolt_1.xml", SCENE_BAD_PAYLOAD);
    assert_exit(eoio("run", scene.job), 1);
    return scene;
}

/* What follows `mark` on the line that starts with `label`. */
static char *announced(const char *out, const char *label, const char *mark)
{
    const char *line = strstr(out, label);
    const char *at = line ? strstr(line, mark) : NULL;
    return at ? keep(text_slice(at + strlen(mark), strcspn(at, "\n") - strlen(mark))) : NULL;
}

struct served served_await(struct child child)
{
    wait_until(text_ends(get_file(child.folder, "out"), "\n") || *get_file(child.folder, "err"));
    assert_string_equal(get_file(child.folder, "err"), "");
    const char *out = get_file(child.folder, "out");
    char *url = announced(out, "Console:", ":   ");
    url[strlen(url) - 1] = '\0';
    return (struct served){child, url, announced(out, "Operators:", "#token="),
                           announced(out, "Read-only:", "#token=")};
}

struct outcome served_stop(struct served served)
{
    struct outcome outcome = assert_exit(child_kill(served.child, SIGTERM), 0);
    if (served.operator_token)
        assert_lacks(outcome.err, served.operator_token);
    if (served.auditor_token)
        assert_lacks(outcome.err, served.auditor_token);
    return outcome;
}
