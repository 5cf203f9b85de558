#ifndef EOIO_CORE_SQLSTATE_H
#define EOIO_CORE_SQLSTATE_H

/* What a database's error means, by its SQLSTATE and the database's own code. Such an error reads
 *
 *     row 3 (line 4): SQLSTATE 23000 (MariaDB 1062): Duplicate entry '7' for key 'PRIMARY'
 *
 * The place in front and the code may be missing. Only the codes are judged, since the words may
 * quote a file. A failed login is the exception: some drivers give every such failure one code. */

#include <stdbool.h>

enum sql_verdict {
    SQL_VERDICT_OPEN, /* No rule knows it. */
    SQL_VERDICT_OUTAGE,
    SQL_VERDICT_RETRY,
    SQL_VERDICT_DEAD,   /* The file is at fault. */
    SQL_VERDICT_MISFIT, /* The statements are, so any file may get this answer. */
    SQL_VERDICT_REFUSAL,
};

struct sql_judgement {
    enum sql_verdict verdict;
    const char *rule; /* For people. NULL while the verdict is open. */
    char state[6];
};

/* Such a text, without a place. A `code` of 0 is left out. The caller frees it. */
char *sqlstate_text(const char *state, const char *database, long code, const char *words);
/* Returns whether `text` is one. It may be NULL. */
bool sqlstate_judge(const char *text, struct sql_judgement *judgement);

#endif
