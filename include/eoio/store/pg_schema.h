#ifndef EOIO_STORE_PG_SCHEMA_H
#define EOIO_STORE_PG_SCHEMA_H

/* The schema `eoio`, which all jobs of a database share.
 *
 * Each table of tables.h is all_NAME there, with one more column for the job. Statements see it
 * through views, which show the rows of the job that their transaction has named. `jobs` has each
 * job's name and store id, `counters` its next payload id, and `chunks` its payloads. */

#include "eoio/store/db.h"

/* With a db of no job, outside a transaction: migrates a schema of an earlier format. If there is
 * none, makes it, or else fails with ERROR_NOT_FOUND. Any number of processes may do so at once. */
bool pg_schema_enter(struct db *db, bool create, struct error *err);

/* Keeps a failure if the format is a later one. */
bool pg_schema_is_readable(struct db *db, int64_t format);

/* A table that only keeps 1 MiB of the disk free for the day when that is full. */
#define PG_FILL_BALLAST "INSERT INTO ballast SELECT generate_series(1, 2800)"

#endif
