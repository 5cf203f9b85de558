#ifndef EOIO_BASE_TEXT_H
#define EOIO_BASE_TEXT_H

/* Strings. Every `char *` returned here is the caller's to free. */

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* NULL stays NULL. */
char *text_copy(const char *text);
char *text_slice(const char *text, size_t size);
char *text_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
char *text_vformat(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

/* Frees *slot and puts a copy of `text` there. */
void text_replace(char **slot, const char *text);

/* Either may be NULL. */
bool text_equal(const char *a, const char *b);
bool text_starts(const char *text, const char *prefix);
/* Ignores ASCII letter case. */
bool text_ends(const char *text, const char *suffix);

/* Valid UTF-8, for JSON, XML and HTML encoders: each stray byte becomes \xNN. */
char *text_utf8(const char *bytes);
/* One line that is safe on a terminal: control and direction characters are escaped as well. */
char *text_printable(const char *bytes);
/* The same for each line of a text whose line breaks are eoio's own, with `between` for each. */
char *text_printable_lines(const char *text, const char *between);
/* The lines that are not empty, without their indentation, joined by " | ". Escapes nothing. */
char *text_one_line(const char *lines);
/* One word, on one line, for a shell command that a person will paste. */
char *text_shell_word(const char *bytes);

/* "2026-12-31T09:12:00.250Z" from milliseconds since 1970. */
char *text_time(int64_t time);
/* "250ms", "45s", "3h 12m". */
char *text_duration(int64_t milliseconds);
/* "512 B", "4.0 KiB". */
char *text_size(uint64_t bytes);

/* A list of owned strings. Start as {0}. */
struct texts {
    char **items;
    size_t count;
};

void texts_add(struct texts *texts, const char *text);
void texts_free(struct texts *texts);

#endif
