#ifndef EOIO_AUDIT_PLOT_H
#define EOIO_AUDIT_PLOT_H

/* Arrival order against delivery order, in fixed memory: beyond PLOT_POINTS deliveries, an even
 * sample is drawn. Deliveries out of order are sampled apart, so that a few are all shown. */

#include "eoio/base/buffer.h"
#include "eoio/base/json.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    PLOT_POINTS = 2000
};

struct plot_series {
    struct plot_point {
        int64_t arrival;
        int64_t delivery;
    } points[PLOT_POINTS];
    size_t count;
    int64_t seen;
    unsigned halvings; /* One point is kept in 2 to this power. */
};

/* Start as {0}. */
struct plot {
    struct plot_series in_order;
    struct plot_series out_of_order;
    struct plot_point low;
    struct plot_point high;
};

/* Each file's place in the order of arrival, until it has left. Start as {0}. */
struct ranks {
    json_t *waiting; /* By entry. */
    int64_t received;
    int64_t delivered;
};

/* Takes every record of one target. True for a delivery, whose point it gives. */
bool ranks_take(struct ranks *ranks, const json_t *record, struct plot_point *point);
void ranks_free(struct ranks *ranks);

void plot_add(struct plot *plot, struct plot_point point, bool out_of_order);
/* An HTML figure; nothing without points. */
void plot_draw(const struct plot *plot, struct buffer *out);

#endif
