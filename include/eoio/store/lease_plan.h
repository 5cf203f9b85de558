#ifndef EOIO_STORE_LEASE_PLAN_H
#define EOIO_STORE_LEASE_PLAN_H

/* What a view of the board means for one process. */

#include "eoio/base/table.h"
#include "eoio/store/lease_board.h"

/* Of one job. It borrows from the view. */
struct job_plan {
    const struct holder *holder; /* NULL if it is free. */
    const struct holder *heir;   /* Who should hold it; NULL if nobody offers to. */
    const char *fingerprint;     /* Of its holder's job file. */
};

/* A struct job_plan by each job's name. End it with table_free(&plans, free). */
struct table lease_plan(const struct board_view *view);

#endif
