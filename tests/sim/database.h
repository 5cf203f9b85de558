#ifndef SIM_DATABASE_H
#define SIM_DATABASE_H

/* A database as a target: one transaction for each run of a lane, with each file's key under a
 * unique index. A commit may be lost, go unanswered, or come long after its sender has given up. */

#include "sim/sim.h"

/* The words of each of its outages, and of a command's. */
#define DATABASE_OUTAGE "SQLSTATE 08006"
#define COMMAND_OUTAGE "exit status 75"

struct database *database_new(struct sim *sim);
void database_free(struct database *database);

/* A connection, for the caller to free. */
struct target *database_connect(struct database *database);

/* Ends the transactions of dead connections that are due by `ticks`. */
void database_advance(struct database *database, int64_t ticks);

#endif
