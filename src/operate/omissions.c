#include "eoio/operate/omissions.h"

#include "eoio/base/memory.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MOST_LINES = 1000
};

static const char *const causes[] = {
    [OMITTED_ABSENT] = "not in the archive (expired, or never delivered to this target)",
    [OMITTED_ELSEWHEN] = "not delivered in that time, or not in the archive",
    [OMITTED_EXPIRED] = "delivered, but not in the archive",
    [OMITTED_UNDELIVERED] = "not delivered to this target yet",
    [OMITTED_ON_ITS_WAY] = "being resent already; see eoio status",
    [OMITTED_JUST_RESENT] = "resent by a request that is still under way",
};

struct range {
    char *lane;
    struct position from;
    struct position through;
    enum omission why;
};

static void add_line(struct omissions *omissions, char *line)
{
    texts_add(&omissions->lines, line);
    free(line);
}

static void close_range(void *context, void *value)
{
    struct omissions *omissions = context;
    const struct range *range = value;
    if (omissions->lines.count >= MOST_LINES) {
        omissions->unnamed++;
        return;
    }
    char *numbers = position_range_text(&range->from, &range->through);
    add_line(omissions, text_format("%s%s%s: %s", numbers, *range->lane ? " in lane " : "",
                                    range->lane, causes[range->why]));
    free(numbers);
}

void omissions_add(struct omissions *omissions, const char *lane, const struct position *from,
                   const struct position *through, enum omission why)
{
    struct range *range = table_get(&omissions->open, lane);
    if (!range) {
        range = memory_new(1, sizeof *range);
        *range = (struct range){text_copy(lane), *from, *through, why};
        table_put(&omissions->open, lane, range);
        return;
    }
    struct position next = position_next(omissions->rules, &range->through);
    if (why != range->why || position_compare(from, &next) != 0) {
        close_range(omissions, range);
        range->from = *from;
        range->why = why;
    }
    range->through = *through;
}

void omissions_add_pruned(struct omissions *omissions, int64_t latest)
{
    char *time = text_time(latest);
    add_line(omissions, text_format("any files delivered up to %s that have left the archive: "
                                    "their audit records were pruned",
                                    time));
    free(time);
}

static void free_range(void *value)
{
    struct range *range = value;
    free(range->lane);
    free(range);
}

struct texts omissions_finish(struct omissions *omissions)
{
    table_each(&omissions->open, close_range, omissions);
    table_free(&omissions->open, free_range);
    if (omissions->unnamed)
        add_line(omissions,
                 text_format("and %" PRId64 " more numbers or ranges", omissions->unnamed));
    return omissions->lines;
}
