#include "eoio/cli/output.h"

#include "eoio/base/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

void output_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    char *shown = text_printable(text);
    puts(shown);
    free(shown);
    free(text);
}

void output_advice(int indent, const char *advice)
{
    char *between = text_format("\n%*s", indent, "");
    char *shown = text_printable_lines(advice, between);
    printf("%*s%s\n", indent, "", shown);
    free(shown);
    free(between);
}

void output_json(const json_t *value)
{
    char *line = json_line(value);
    puts(line);
    free(line);
}

void output_array_add(struct output_array *array, json_t *value)
{
    char *line = json_line(value);
    printf("%s\n%s", array->count++ ? "," : "[", line);
    free(line);
    json_decref(value);
}

void output_array_end(const struct output_array *array)
{
    puts(array->count ? "\n]" : "[]");
}

static bool refuse_write(int number, struct error *err)
{
    /* It is reported once. */
    clearerr(stdout);
    return error_system(err, number, "cannot write to standard output");
}

static bool write_bytes(void *context, const void *bytes, size_t size, struct error *err)
{
    (void)context;
    return fwrite(bytes, 1, size, stdout) == size || refuse_write(errno, err);
}

struct sink output_sink(void)
{
    return (struct sink){write_bytes, NULL};
}

bool output_works(void)
{
    return !ferror(stdout);
}

bool output_flush(struct error *err)
{
    if (fflush(stdout) != 0)
        return refuse_write(errno, err);
    return output_works() || refuse_write(EIO, err);
}
