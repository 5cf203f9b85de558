#ifndef EOIO_STORE_LEASE_TABLES_H
#define EOIO_STORE_LEASE_TABLES_H

/* The board of leases in PostgreSQL's tables `holders` and `leases`. */

#include "eoio/store/lease_board.h"
#include "eoio/store/store.h"

/* Does no I/O, and borrows the location. It has a connection of its own. */
struct lease_board *lease_tables_board(struct location location);

/* A process that would go on with a job. */
struct standby {
    struct holder process;
    bool differs; /* Its job file is not the holder's. */
};

/* The living processes of one job. None has `jobs`. */
struct job_holders {
    struct holder holder; /* Its id is NULL if there is none. */
    char *fingerprint;    /* Of the holder's job file. */
    int64_t polled;       /* See struct lease_offer. */
    struct standby *standbys;
    size_t standby_count;
};

/* Of a shared store, in a transaction or outside. */
struct job_holders lease_tables_holders(struct store *store);
void job_holders_free(struct job_holders *holders);

#endif
