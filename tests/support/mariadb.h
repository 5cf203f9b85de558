#ifndef SUPPORT_MARIADB_H
#define SUPPORT_MARIADB_H

/* One private MariaDB server on loopback for the whole program, whose commits are durable. It
 * starts at the first call, and ends with the program. */

#include "support/testing.h"

/* Stays ours while the server is down. */
int mariadb_port(void);
/* Makes a user without a password, and a database that is all theirs. Both have the name that is
 * returned. */
const char *mariadb_database(void);

/* Runs statements, which may be several, as the administrator. Returns the rows, with | between
 * columns, and no newline after the last. */
const char *mariadb_sql(const char *database, const char *sql);
/* The same beside the test, say to hold a lock. */
struct child mariadb_sql_start(const char *database, const char *sql);

void mariadb_kill(void);
/* After that: on the same port, and ready on return. */
void mariadb_resume(void);

#endif
