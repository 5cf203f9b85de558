/* simulate COUNT [FIRST]  runs COUNT seeds, and prints each that fails.
 * simulate COUNT FIRST WORD  runs only those of them whose job's description has the word.
 * simulate --trace SEED   tells all that happens under one.
 * simulate --points       strikes every call of every small job. */

#include "sim/points.h"

#include <inttypes.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    FAILURE_LIMIT = 20,
    SECONDS_A_SEED = 120,
};

/* Made beforehand, since a signal handler cannot format. */
static char last_words[80];

static void say_last_words(int number)
{
    if (write(STDERR_FILENO, last_words, strlen(last_words)) < 0)
        _exit(EXIT_FAILURE);
    signal(number, SIG_DFL);
    raise(number);
}

static bool passes(const struct fixtures *fixtures, uint64_t seed, FILE *trace,
                   struct totals *totals)
{
    snprintf(last_words, sizeof last_words, "seed %" PRIu64 ": crashed or hung\n", seed);
    alarm(SECONDS_A_SEED);
    char *failure = story_of_seed(fixtures, seed, trace, totals);
    if (failure)
        printf("seed %" PRIu64 ": %s\n", seed, failure);
    free(failure);
    return !failure;
}

static bool read_number(const char *text, uint64_t *number)
{
    char *end = NULL;
    *number = strtoull(text, &end, 10);
    return text[0] >= '0' && text[0] <= '9' && !*end;
}

/* What one story frees, the next needs again. */
static void make_haste(void)
{
    mallopt(M_MMAP_THRESHOLD, 16 << 20);
    mallopt(M_TRIM_THRESHOLD, 256 << 20);
}

static bool has_word(uint64_t seed, const char *word)
{
    struct plan plan = plan_roll(&(struct dice){seed});
    char *text = plan_text(&plan);
    bool has = strstr(text, word);
    free(text);
    return has;
}

static int run_seeds(const struct fixtures *fixtures, uint64_t first, uint64_t count,
                     const char *word, struct totals *totals)
{
    int failures = 0;
    for (uint64_t i = 0; i < count && failures < FAILURE_LIMIT; i++)
        failures += has_word(first + i, word) && !passes(fixtures, first + i, NULL, totals);
    if (failures)
        puts("To see one again: make simulate SEED=N");
    return failures;
}

static int run_points(const struct fixtures *fixtures, struct totals *totals)
{
    int failures = 0;
    for (const struct small_job *job = small_jobs; job->name; job++) {
        char *failure = points_sweep(fixtures, job, true, totals);
        if (failure)
            puts(failure);
        failures += failure != NULL;
        free(failure);
    }
    return failures;
}

/* Returns -1 for a wrong call. */
static int obey(const struct fixtures *fixtures, int count, char **words, struct totals *totals)
{
    uint64_t seeds = 0;
    uint64_t first = 1;
    if (count == 2 && text_equal(words[1], "--points"))
        return run_points(fixtures, totals);
    if (count < 2 || count > 4 || (count >= 3 && !read_number(words[2], &first)))
        return -1;
    if (text_equal(words[1], "--trace"))
        return !passes(fixtures, first, stdout, totals);
    return read_number(words[1], &seeds)
               ? run_seeds(fixtures, first, seeds, count == 4 ? words[3] : "", totals)
               : -1;
}

int main(int count, char **words)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    signal(SIGABRT, say_last_words);
    signal(SIGSEGV, say_last_words);
    signal(SIGALRM, say_last_words);
    make_haste();

    struct fixtures fixtures = fixtures_new();
    struct totals totals = {0};
    int failures = obey(&fixtures, count, words, &totals);
    fixtures_free(&fixtures);
    if (failures < 0) {
        fputs("usage: simulate COUNT [FIRST [WORD]] | --trace SEED | --points\n", stderr);
        return 2;
    }
    printf("%d of %ld stories failed, in %.0f s of processor time.\n"
           "%ld runs, %ld I/O calls, %ld faults, %ld power cuts, %ld kills, %ld freezes,\n"
           "%ld cut links, %ld failovers, %ld deliveries.\n",
           failures, totals.stories, (double)clock() / CLOCKS_PER_SEC, totals.runs, totals.calls,
           totals.mishaps, totals.power_cuts, totals.kills, totals.freezes, totals.cuts,
           totals.failovers, totals.arrivals);
    return failures > 0;
}
