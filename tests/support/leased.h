#ifndef SUPPORT_LEASED_H
#define SUPPORT_LEASED_H

/* Jobs whose stores are in one database, and the processes that hold them. Each takes files named
 * SEQ.xml from a local folder. */

#include "support/postgres.h"
#include "support/receiver.h"

struct site {
    const struct postgres *server;
    const char *database;
};

struct leased {
    struct site site;
    const char *name;
    const char *folder; /* Holds "in", "out" and "acks". */
    const char *in;
    const char *lines;
    const char *job;           /* Reaches the database directly. */
    struct receiver *receiver; /* Of "out". */
    int staged;
};

/* A new database on this server. */
struct site site_new(const struct postgres *server);
/* `lines` follow "[target]", and may open further sections. Commands run in `folder`. */
struct leased leased_new(struct site site, const char *name, const char *lines);
/* Another file for the job, which reaches the database at this port and ends in `more`. */
const char *leased_copy(const struct leased *leased, int port, const char *more);

/* Stages the next `count` numbers, each with its name as its contents. */
void leased_stage(struct leased *leased, int count);
/* "1.xml 2.xml ..." for all that were staged. With a `marker`, each is followed by its trigger. */
const char *leased_names(const struct leased *leased, const char *marker);

json_t *leased_status(const struct leased *leased);
/* The holder's pid, or 0 until one has raised the epoch. */
pid_t leased_holder(const struct leased *leased);
void leased_await_holder(const struct leased *leased, struct child watch);
/* Waits until all that was staged is on record as delivered. Asserts that each file is so once, in
 * a sound log. */
void leased_await_all(const struct leased *leased);

/* Starts eoio as on a host of its own, whose scratch files are in the folder `host`. */
#define eoio_on(host, ...)                                                                         \
    child_start((const char *[]){"env", format("TMPDIR=%s", host), eoio_path(), __VA_ARGS__, NULL})
bool has_said(struct child child, const char *words);

#endif
