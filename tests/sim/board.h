#ifndef SIM_BOARD_H
#define SIM_BOARD_H

/* The board of leases, in memory and by the machine's ticks. A call may fail before or after it has
 * taken effect, and none gets through from a process that is killed or cut off. */

#include "eoio/store/lease_board.h"
#include "sim/machine.h"

struct board;

/* For one job. */
struct board *board_new(struct machine *machine, const char *job);
void board_free(struct board *board);

/* A process's way to it, which its keeper frees. */
struct lease_board *board_connect(struct board *board);

bool board_is_held(const struct board *board);
/* How often the job has gone to another after its holder was expelled. */
long board_failovers(const struct board *board);

#endif
