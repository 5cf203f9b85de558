#ifndef SUPPORT_ENGINES_H
#define SUPPORT_ENGINES_H

/* Runs a story on either engine. With STORE=postgres in the environment, each job file that
 * put_file() writes without a `state` gets a database for its folder. tests/run.sh does so for the
 * stories in tests/main-stories.txt. */

#include <stdbool.h>

bool engine_is_postgres(void);
/* The text of a job file in `folder`, for the engine in use. */
const char *engine_job_text(const char *folder, const char *text);

#endif
