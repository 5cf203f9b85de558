#include "eoio/cli/screen.h"

#include "eoio/base/text.h"
#include "eoio/cli/output.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    PENDING_LIMIT = 4096
};

static void show_pending(struct screen *screen)
{
    char *bytes = buffer_take(&screen->pending);
    char *shown = text_printable(bytes);
    screen->escaped |= !text_equal(shown, bytes);
    fputs(shown, stdout);
    free(shown);
    free(bytes);
}

static void show_byte(struct screen *screen, char byte)
{
    struct buffer *pending = &screen->pending;
    screen->within_line = byte != '\n';
    if (byte == '\n' && pending->size && pending->data[pending->size - 1] == '\r')
        buffer_cut(pending, pending->size - 1);
    if (byte == '\n' || byte == '\t') {
        show_pending(screen);
        putchar(byte);
    } else if (byte == '\0') {
        show_pending(screen);
        fputs("\\x00", stdout);
        screen->escaped = true;
    } else {
        /* A long line is cut between two characters, if it has any. */
        bool continues = ((unsigned char)byte & 0xc0) == 0x80;
        if (pending->size >= PENDING_LIMIT + (continues ? 4U : 0U))
            show_pending(screen);
        buffer_add(pending, &byte, 1);
    }
}

static bool show(void *context, const void *bytes, size_t size, struct error *err)
{
    (void)err;
    for (size_t i = 0; i < size; i++)
        show_byte(context, ((const char *)bytes)[i]);
    return true;
}

struct sink screen_sink(struct screen *screen)
{
    return isatty(STDOUT_FILENO) ? (struct sink){show, screen} : output_sink();
}

void screen_end(struct screen *screen, const struct log *log)
{
    if (screen->within_line)
        show_byte(screen, '\n');
    if (screen->escaped)
        log_say(log, LOG_INFO, "some bytes are shown as \\xNN; a file or pipe gets the exact ones");
}
