#ifndef EOIO_RUN_GATE_H
#define EOIO_RUN_GATE_H

/* Lets the jobs of a process work a few at a time, so that hundreds which start together, or get a
 * file together, do not all hold their stores open. A job is inside while it has more open than its
 * run lock. When those inside have got nothing done for a moment, they are taken to be waiting for
 * their servers, and more are let in. So they are when nobody has come out for two seconds. While
 * jobs queue for a database, both take ten seconds. Otherwise only the limit on open files makes a
 * job wait for slow ones.
 *
 * Any thread may use it. NULL is a gate that lets everybody in. */

#include "eoio/base/task.h"

#include <stddef.h>
#include <stdint.h>

struct gate;

/* How many open files `jobs` need if all of them work at once. */
uint64_t gate_descriptors(size_t jobs);
/* How many of `jobs` can work at once with that many open files. At least one. */
size_t gate_capacity(size_t jobs, uint64_t descriptors);

/* Fits `gate` to so many jobs, and returns it. For NULL it makes one, unless they are so few that
 * they need none. They are `leased` if all their stores are in databases. */
struct gate *gate_fit(struct gate *gate, size_t jobs, size_t capacity, bool leased);
void gate_free(struct gate *gate);

/* Waits for the caller's turn, and returns a ticket for leaving. */
uint64_t gate_enter(struct gate *gate);
/* Whether anybody is waiting for a turn. */
bool gate_has_queue(const struct gate *gate);
/* Around the opening of a store on this machine, which may take long, but waits for no server. */
void gate_note_opening(struct gate *gate, bool opening);
/* Says that the caller has got something done. */
void gate_stir(struct gate *gate, uint64_t ticket);
void gate_leave(struct gate *gate, uint64_t ticket);

/* For a job that is outside: sleeps on `bell` as bell_wait() does, and wakes within a second of
 * `is_wanted` turning true. One thread asks that for all jobs, which costs much less than if each
 * woke to look. The gate must not be NULL. */
void gate_sleep(struct gate *gate, struct bell *bell, int64_t duration, bool (*is_wanted)(void *),
                void *context);

#endif
