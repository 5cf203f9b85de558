#ifndef EOIO_SUPPORT_TESTING_H
#define EOIO_SUPPORT_TESTING_H

/* What every test needs: cmocka, scratch folders, files, and the program under test. Helpers fail
 * the test themselves, and the strings they return live until the program ends. */

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "eoio/base/error.h"

#include <jansson.h>
#include <sys/types.h>

/* Takes over a malloc'd pointer, and frees it at exit. */
void *keep(void *pointer);
const char *format(const char *pattern, ...) __attribute__((format(printf, 1, 2)));

/* The assertions here are macros, so that a failure names the line that made them. */
#define assert_contains(...) assert_contains_at(__FILE__, __LINE__, __VA_ARGS__)
void assert_contains_at(const char *file, int line, const char *text, const char *part);
#define assert_lacks(...) assert_lacks_at(__FILE__, __LINE__, __VA_ARGS__)
void assert_lacks_at(const char *file, int line, const char *text, const char *part);
/* Fails with the error's text unless `ok`. */
#define assert_ok(...) assert_ok_at(__FILE__, __LINE__, __VA_ARGS__)
void assert_ok_at(const char *file, int line, bool ok, const struct error *err);

/* The next value of a seeded generator, from 0 to `bound` - 1. */
uint64_t random_below(uint64_t *seed, uint64_t bound);

/* A new empty folder, removed at exit. */
const char *scratch(void);
/* For files that are not eoio's, such as a server's: /dev/shm if it has ample room, or else /tmp;
 * and a new folder there. */
const char *memory_folder(void);
const char *scratch_in_memory(void);
/* FOLDER/NAME, created. */
const char *make_folder(const char *folder, const char *name);
/* These write FOLDER/NAME under a dot name, rename it into place, and return its path. It is two
 * hours old, so that no claim on it lingers. */
const char *put_bytes(const char *folder, const char *name, const void *bytes, size_t size);
const char *put_file(const char *folder, const char *name, const char *text);
/* A file for each word of `names`, which holds its name between `before` and `after`. */
void put_named_files(const char *folder, const char *names, const char *before, const char *after);
const char *get_file(const char *folder, const char *name);
bool has_file(const char *folder, const char *name);
/* All names in the folder, dot files too but for an owner mark, sorted by bytes and joined by
 * spaces. */
const char *listing(const char *folder);

/* A port on loopback for a server that sets SO_REUSEADDR. A socket that is bound but never listens
 * keeps other tests off it, also while that server is stopped. */
int reserve_port(void);

struct outcome {
    int status; /* The exit status, or 128 + the signal. */
    const char *out;
    const char *err;
};

struct child {
    pid_t pid;
    const char *folder; /* Holds its output so far, in "out" and "err". */
};

/* Starts a NULL-terminated command, which cannot outlive the test program. */
struct child child_start(const char *const *argv);
/* A sanitizer's report fails the test. */
struct outcome child_finish(struct child child);
struct outcome child_kill(struct child child, int signal);

/* The program under test: $EOIO, or the sanitized build. */
const char *eoio_path(void);
#define eoio_start(...) child_start((const char *[]){eoio_path(), __VA_ARGS__, NULL})
#define eoio(...) child_finish(eoio_start(__VA_ARGS__))
#define command(...) child_finish(child_start((const char *[]){__VA_ARGS__, NULL}))

/* Fails with all the output unless the status is the one expected. */
#define assert_exit(...) assert_exit_at(__FILE__, __LINE__, __VA_ARGS__)
struct outcome assert_exit_at(const char *file, int line, struct outcome outcome, int status);

json_t *parse_json(const char *text);
/* An array of the lines. One without its newline is still being written, and is left out. */
json_t *parse_json_lines(const char *text);
/* The job's audit records of one event, or of all for NULL, as an array. */
json_t *audit_records(const char *job, const char *event);
/* The array from `dlq list --json`, and the id of one in it as an argument. */
json_t *dead_letters(const char *job);
const char *dead_letter_id(const char *job, size_t index);
/* The `key` of each object in `array`, joined by spaces. */
const char *column(const json_t *array, const char *key);

/* Polls `condition` until it holds; a minute without that fails the test. */
#define wait_until(condition)                                                                      \
    for (struct waiting waited = {waiting_clock(), 0}; !(condition);)                              \
    wait_a_moment(__FILE__, __LINE__, &waited, #condition)
struct waiting {
    int64_t looked_at;
    int64_t paused;
};
int64_t waiting_clock(void);
void wait_a_moment(const char *file, int line, struct waiting *waiting, const char *condition);

/* Where the environment has STORIES, a program runs only the tests that it names. */
#undef cmocka_run_group_tests
#define cmocka_run_group_tests(tests, ...)                                                         \
    run_stories(tests, sizeof(tests) / sizeof *(tests), __VA_ARGS__)
int run_stories(const struct CMUnitTest *tests, size_t count, CMFixtureFunction set_up,
                CMFixtureFunction tear_down);

#endif
