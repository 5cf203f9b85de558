#ifndef EOIO_CORE_RECOVERY_H
#define EOIO_CORE_RECOVERY_H

/* What the remains in a target folder say about a prepared entry after a crash or a lost reply. */

#include <stdbool.h>

/* Gathered after trying to rename the temporary file to its second name. */
struct evidence {
    bool first_name;    /* The temporary file is still there: it could not be taken back. */
    bool second_name;   /* It is there under its second name. */
    bool witness;       /* Looked for last. */
    bool earlier_waits; /* An earlier file of the lane is still there, under either name. */
    bool atomic_rename; /* Otherwise a server that died may have left both names. */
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
