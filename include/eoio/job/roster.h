#ifndef EOIO_JOB_ROSTER_H
#define EOIO_JOB_ROSTER_H

/* The job files that the arguments JOB... stand for. A folder stands for each *.ini in it, in any
 * letter case and in the order of the names, but for hidden ones and Windows' desktop.ini. */

#include "eoio/base/log.h"
#include "eoio/ledger/settings.h"

struct roster_entry {
    char *path;
    bool named;           /* By an argument of its own. */
    bool readable;        /* It is no pipe or device. */
    struct settings *job; /* NULL if it is wrong. A caller may take it, and leave NULL. */
    /* The caller's, for a reload: what is at work under this path, and stays if the file is wrong.
     */
    const struct settings *former;
    struct error error;
};

struct roster {
    struct roster_entry *entries;
    size_t count;
    struct texts unread;  /* Arguments that cannot be read, each with a last slash. */
    struct texts remarks; /* Why, and which folders hold no job file. */
    bool given_twice;     /* Two arguments name one job. */
};

/* Lists and loads them. A file that a folder brings a second time, as by a link, counts once. */
struct roster roster_read(char *const *arguments, size_t count);
/* The same for a reload. It waits a moment for files that are being saved, and leaves out a named
 * file that is gone. */
struct roster roster_reread(char *const *arguments, size_t count);
void roster_tell_remarks(const struct roster *roster, const struct log *log);
void roster_free(struct roster *roster);

/* Gives an error to each file that is right by itself, but has another's name or store, or would
 * take another's files from staging. The one that is at work stays, or else the one that its store
 * knows. Otherwise neither does, since either may be a copy that was never meant to run. */
void roster_refuse_rivals(struct roster *roster);
/* Whether a service may start with these. One that looks healthy must not be missing what was given
 * by name, but a wrong file in a folder stops no other. */
bool roster_may_serve(const struct roster *roster);
/* Whether two jobs are such. */
bool roster_are_rivals(const struct settings *a, const struct settings *b);
/* Whether `path` may be missing only because its folder cannot be read, or its link leads nowhere.
 */
bool roster_is_blind_to(const struct roster *roster, const char *path);

#endif
