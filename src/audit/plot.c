#include "eoio/audit/plot.h"

#include "eoio/audit/trail.h"
#include "eoio/base/memory.h"
#include "eoio/core/record.h"

#include <inttypes.h>
#include <sys/param.h>

/* The drawing area within the picture. */
enum {
    LEFT = 84,
    TOP = 12,
    WIDTH = 640,
    HEIGHT = 280,
    MOST_TICKS = 6,
    FEW_POINTS = 200,
};

/* A correction keeps the place of the file that it corrects. */
bool ranks_take(struct ranks *ranks, const json_t *record, struct plot_point *point)
{
    const char *event = json_get_text(record, "event");
    struct number_text id = trail_id_key(record, "entry");
    if (!ranks->waiting)
        ranks->waiting = memory_must(json_object());
    int64_t rank = json_get_number(ranks->waiting, id.digits);
    bool delivered = rank && text_equal(event, "delivered");
    if (text_equal(event, "received") || record_is_checkpoint(record, "entry")) {
        ranks->received++;
        json_put_number(ranks->waiting, id.digits, rank ? rank : ranks->received);
    }
    if (rank && text_equal(event, "replaced"))
        json_put_number(ranks->waiting, trail_id_key(record, "by").digits, rank);
    if (delivered || text_equal(event, "replaced") || text_equal(event, "discarded") ||
        (text_equal(event, "passed") && !text_equal(json_get_text(record, "reason"), "dead")))
        json_object_del(ranks->waiting, id.digits);
    if (delivered)
        *point = (struct plot_point){rank, ++ranks->delivered};
    return delivered;
}

void ranks_free(struct ranks *ranks)
{
    json_decref(ranks->waiting);
}

static void sample(struct plot_series *series, struct plot_point point)
{
    if (series->seen++ % (INT64_C(1) << series->halvings))
        return;
    if (series->count == PLOT_POINTS) {
        series->count /= 2;
        series->halvings++;
        for (size_t i = 0; i < series->count; i++)
            series->points[i] = series->points[2 * i];
    }
    series->points[series->count++] = point;
}

void plot_add(struct plot *plot, struct plot_point point, bool out_of_order)
{
    if (!plot->high.delivery)
        plot->low = point;
    plot->low.arrival = MIN(plot->low.arrival, point.arrival);
    plot->high = (struct plot_point){MAX(plot->high.arrival, point.arrival), point.delivery};
    sample(out_of_order ? &plot->out_of_order : &plot->in_order, point);
}

static double share(int64_t value, int64_t low, int64_t high)
{
    return ((double)(value - low) + 0.5) / (double)(high - low + 1);
}

static double x_of(const struct plot *plot, int64_t arrival)
{
    return LEFT + WIDTH * share(arrival, plot->low.arrival, plot->high.arrival);
}

static double y_of(const struct plot *plot, int64_t delivery)
{
    return TOP + HEIGHT * (1 - share(delivery, plot->low.delivery, plot->high.delivery));
}

/* The first of 1, 2, 5, 10, 20, ... that gives few enough ticks. */
static int64_t tick_step(int64_t span)
{
    int64_t step = 1;
    for (int i = 0; span / step >= MOST_TICKS; i++)
        step = i % 3 == 1 ? step / 2 * 5 : step * 2;
    return step;
}

static void draw_ticks(const struct plot *plot, struct buffer *out)
{
    int64_t step = tick_step(plot->high.arrival - plot->low.arrival);
    for (int64_t at = roundup(plot->low.arrival, step); at <= plot->high.arrival; at += step)
        buffer_format(out,
                      "<path d='M%.1f %dv%d'/><text x='%.1f' y='%d' class='mid'>%" PRId64 "</text>",
                      x_of(plot, at), TOP, HEIGHT, x_of(plot, at), TOP + HEIGHT + 16, at);
    step = tick_step(plot->high.delivery - plot->low.delivery);
    for (int64_t at = roundup(plot->low.delivery, step); at <= plot->high.delivery; at += step)
        buffer_format(out,
                      "<path d='M%d %.1fh%d'/><text x='%d' y='%.1f' class='end'>%" PRId64 "</text>",
                      LEFT, y_of(plot, at), WIDTH, LEFT - 6, y_of(plot, at) + 4, at);
}

static void draw_series(const struct plot *plot, const struct plot_series *series,
                        const char *class, struct buffer *out)
{
    buffer_format(out, "<g class='%s'>", class);
    for (size_t i = 0; i < series->count; i++)
        buffer_format(out, "<circle cx='%.1f' cy='%.1f' r='%s'/>",
                      x_of(plot, series->points[i].arrival), y_of(plot, series->points[i].delivery),
                      series->count > FEW_POINTS ? "1.6" : "3.5");
    buffer_text(out, "</g>\n");
}

static void draw_caption(const struct plot *plot, struct buffer *out)
{
    buffer_text(out, "<figcaption>Each dot is one file. Files that came in order lie on the "
                     "diagonal; those above it waited for others, and those below it came late. "
                     "Lanes that are sent side by side show as short stripes.");
    if (plot->out_of_order.count)
        buffer_text(out, " Rings are deliveries out of order.");
    if (plot->in_order.halvings)
        buffer_format(out, " One delivery in %" PRId64 " is drawn.",
                      INT64_C(1) << plot->in_order.halvings);
    buffer_text(out, "</figcaption>");
}

void plot_draw(const struct plot *plot, struct buffer *out)
{
    if (!plot->high.delivery)
        return;
    buffer_format(out,
                  "<figure><svg viewBox='0 0 %d %d' role='img' "
                  "aria-label='Arrival order against delivery order'>"
                  "<rect x='%d' y='%d' width='%d' height='%d'/>"
                  "<text x='%d' y='%d' class='mid'>Order of arrival</text>"
                  "<text transform='translate(14 %d) rotate(-90)' class='mid'>Order of delivery"
                  "</text>\n",
                  LEFT + WIDTH + 30, TOP + HEIGHT + 42, LEFT, TOP, WIDTH, HEIGHT, LEFT + WIDTH / 2,
                  TOP + HEIGHT + 36, TOP + HEIGHT / 2);
    draw_ticks(plot, out);
    draw_series(plot, &plot->in_order, "dots", out);
    draw_series(plot, &plot->out_of_order, "rings", out);
    buffer_text(out, "</svg>");
    draw_caption(plot, out);
    buffer_text(out, "</figure>\n");
}
