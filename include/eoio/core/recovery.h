#ifndef EOIO_CORE_RECOVERY_H
#define EOIO_CORE_RECOVERY_H

/* What the remains in a target folder say about a prepared entry after a crash or a lost reply.
 *
 * The final name alone cannot tell, since the receiver may have taken the file. So the temporary
 * file is renamed to a second name. That and the old request, should it still be on its way,
 * compete for one file. If the file is gone while the older witness stands, nobody has cleared it
 * away, so it was delivered.
 *
 * A file that is still there was not delivered only if renames are atomic. A gateway to an object
 * store copies and then deletes, and OpenSSH without posix-rename links and then unlinks. Either
 * can show the file and then fail. */

#include <stdbool.h>

/* Gathered after trying to rename the temporary file to its second name. */
struct evidence {
    bool taken_back;    /* That rename was acknowledged. */
    bool first_name;    /* The temporary file is still there: it could not be taken back. */
    bool second_name;   /* It is there under its second name. */
    bool witness;       /* Looked for last. */
    bool earlier_waits; /* An earlier file of the lane has not left by its rename. */
    bool atomic_rename; /* Otherwise a file that is still there may have been published too. */
    bool refused;       /* The server answered its publishing with an error. */
    bool name_was_free; /* Nothing lay under the final name just before that was asked for. */
    bool final_checked; /* The final name was looked at ... */
    bool final_matches; /* ... and holds the same bytes, ... */
    bool final_unread;  /* ... or as many, which could not be read. */
};

enum conclusion {
    CONCLUDE_CHECK_FINAL, /* Look at the final name, and ask again. */
    CONCLUDE_NOT_DELIVERED,
    CONCLUDE_INFERRED,
    CONCLUDE_PROVEN,
    CONCLUDE_IN_DOUBT,
};

enum conclusion recovery_conclude(const struct evidence *evidence);

#endif
