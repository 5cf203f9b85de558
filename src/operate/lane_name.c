#include "eoio/operate/lane_name.h"

#include "eoio/base/buffer.h"
#include "eoio/core/pattern.h"
#include "eoio/store/lanes.h"

#include <stdlib.h>
#include <string.h>

static bool exists(struct store *store, const char *name)
{
    struct lane lane;
    bool found = lanes_load(store, name, &lane);
    free(lane.name);
    return found;
}

/* Undoes text_utf8(). */
static char *with_stray_bytes(const char *text)
{
    struct buffer out = {0};
    for (; *text; text++) {
        char byte = *text;
        if (text_starts(text, "\\x") && strspn(text + 2, "0123456789abcdef") >= 2 &&
            text[2] >= '8') {
            byte = (char)strtol((char[]){text[2], text[3], '\0'}, NULL, 16);
            text += 3;
        }
        buffer_add(&out, &byte, 1);
    }
    return buffer_take(&out);
}

char *lane_name_meant(struct store *store, const char *typed)
{
    char *name = pattern_fold(typed);
    char *bytes = with_stray_bytes(typed);
    char *other = pattern_fold(bytes);
    if (!exists(store, name) && exists(store, other))
        text_replace(&name, other);
    free(other);
    free(bytes);
    return name;
}
