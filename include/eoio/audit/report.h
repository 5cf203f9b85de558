#ifndef EOIO_AUDIT_REPORT_H
#define EOIO_AUDIT_REPORT_H

/* One printable HTML page that loads nothing and runs nothing. That of a lane is made from its
 * extract alone, and lists each delivery. */

#include "eoio/audit/extract.h"
#include "eoio/audit/search.h"

enum {
    REPORT_ROWS = 5000
};

struct report_scope {
    struct verification verification;
    /* Its times, event and text narrow the lists, and its times the plot. The verdict always covers
     * the whole log. */
    struct search search;
    /* The most in one list, which says how many it left out. Below 0: REPORT_ROWS, but all of a
     * lane's deliveries. */
    int64_t rows;
};

/* The caller frees it. *sound tells the verdict. Fails as verification_run() does. */
char *report_html(const struct report_scope *scope, bool *sound, struct error *err);

#endif
