#include "support/testing.h"

#include "eoio/base/buffer.h"
#include "eoio/base/file.h"
#include "eoio/base/json.h"
#include "eoio/base/memory.h"
#include "eoio/base/text.h"
#include "support/engines.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

struct kept {
    void *pointer;
    void (*release)(void *);
};

static struct kept *kept;
static size_t kept_count;
static pthread_mutex_t kept_lock = PTHREAD_MUTEX_INITIALIZER;

static void release_all(void)
{
    while (kept_count--)
        kept[kept_count].release(kept[kept_count].pointer);
    free(kept);
}

static void *keep_with(void *pointer, void (*release)(void *))
{
    pthread_mutex_lock(&kept_lock);
    if (!kept)
        atexit(release_all);
    kept = memory_grow(kept, kept_count, sizeof *kept);
    kept[kept_count++] = (struct kept){pointer, release};
    pthread_mutex_unlock(&kept_lock);
    return pointer;
}

void *keep(void *pointer)
{
    return keep_with(pointer, free);
}

const char *format(const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    char *text = text_vformat(pattern, arguments);
    va_end(arguments);
    return keep(text);
}

static void fail_at(const char *file, int line, const char *message)
{
    /* cmocka's own printing cuts a message at 1 KiB. */
    fprintf(stderr, "ERROR: %s\n", message);
    _fail(file, line);
}

void assert_contains_at(const char *file, int line, const char *text, const char *part)
{
    if (!text || !strstr(text, part))
        fail_at(file, line, format("expected \"%s\" in:\n%s", part, text ? text : "(nothing)"));
}

void assert_lacks_at(const char *file, int line, const char *text, const char *part)
{
    if (strstr(text, part))
        fail_at(file, line, format("did not expect \"%s\" in:\n%s", part, text));
}

void assert_ok_at(const char *file, int line, bool ok, const struct error *err)
{
    if (!ok)
        fail_at(file, line, err->text ? err->text : "failed without a word");
}

uint64_t random_below(uint64_t *seed, uint64_t bound)
{
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (*seed >> 24) % bound;
}

static int remove_one(const char *path, const struct stat *info, int type, struct FTW *walk)
{
    (void)info, (void)type, (void)walk;
    remove(path);
    return 0;
}

static void remove_tree(void *path)
{
    nftw(path, remove_one, 16, FTW_DEPTH | FTW_PHYS);
    free(path);
}

static const char *scratch_in(const char *parent)
{
    char *path = text_format("%s/eoio-test-XXXXXX", parent);
    assert_non_null(mkdtemp(path));
    return keep_with(path, remove_tree);
}

const char *scratch(void)
{
    const char *parent = getenv("TMPDIR");
    return scratch_in(parent ? parent : "/tmp");
}

const char *memory_folder(void)
{
    struct statvfs room;
    bool ample = access("/dev/shm", W_OK) == 0 && statvfs("/dev/shm", &room) == 0 &&
                 (uint64_t)room.f_bavail * room.f_frsize >= UINT64_C(4) << 30;
    return ample ? "/dev/shm" : "/tmp";
}

const char *scratch_in_memory(void)
{
    return scratch_in(memory_folder());
}

const char *make_folder(const char *folder, const char *name)
{
    const char *path = format("%s/%s", folder, name);
    assert_int_equal(mkdir(path, 0777), 0);
    return path;
}

const char *put_bytes(const char *folder, const char *name, const void *bytes, size_t size)
{
    const char *temporary = format("%s/.upload", folder);
    const char *path = format("%s/%s", folder, name);
    FILE *file = fopen(temporary, "wbe");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
    struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}};
    clock_gettime(CLOCK_REALTIME, &times[1]);
    times[1].tv_sec -= (time_t)2 * 60 * 60;
    assert_int_equal(utimensat(AT_FDCWD, temporary, times, 0), 0);
    assert_int_equal(rename(temporary, path), 0);
    return path;
}

const char *put_file(const char *folder, const char *name, const char *text)
{
    if (text_ends(name, ".ini"))
        text = engine_job_text(folder, text);
    return put_bytes(folder, name, text, strlen(text));
}

void put_named_files(const char *folder, const char *names, const char *before, const char *after)
{
    char *rest = keep(text_copy(names));
    for (const char *name = strsep(&rest, " "); name; name = strsep(&rest, " "))
        put_file(folder, name, format("%s%s%s", before, name, after));
}

const char *get_file(const char *folder, const char *name)
{
    struct buffer bytes = {0};
    struct error err = {0};
    assert_ok(file_read(format("%s/%s", folder, name), SIZE_MAX, &bytes, &err), &err);
    return keep(memory_must(realloc(bytes.data, bytes.size + 1)));
}

bool has_file(const char *folder, const char *name)
{
    struct stat info;
    return lstat(format("%s/%s", folder, name), &info) == 0;
}

const char *listing(const char *folder)
{
    struct dirent **names = NULL;
    int count = scandir(folder, &names, NULL, alphasort);
    assert_true(count >= 0);
    struct buffer out = {0};
    for (int i = 0; i < count; i++) {
        const char *name = names[i]->d_name;
        if (!text_equal(name, ".") && !text_equal(name, "..") && !text_starts(name, ".eoio-owner"))
            buffer_format(&out, "%s%s", out.size ? " " : "", name);
        free(names[i]);
    }
    free(names);
    return keep(buffer_take(&out));
}

int reserve_port(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int yes = 1;
    int holder = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(holder, (struct sockaddr *)&address, size), 0);
    assert_int_equal(setsockopt(holder, SOL_SOCKET, SO_REUSEPORT, &yes, sizeof yes), 0);
    assert_int_equal(setsockopt(holder, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes), 0);
    assert_int_equal(getsockname(holder, (struct sockaddr *)&address, &size), 0);
    return ntohs(address.sin_port);
}

/* fork() would copy the page tables of a sanitized program, and posix_spawn() cannot tie the child
 * to its parent's life. */
static pid_t spawn(const char *const *argv, const char *out, const char *err)
{
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    pid_t pid = vfork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
        dup2(open(out, O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
        dup2(open(err, O_WRONLY | O_CLOEXEC), STDERR_FILENO);
        execvp(argv[0], (char *const *)argv);
        perror(argv[0]);
        _exit(127);
    }
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    return pid;
}

struct child child_start(const char *const *argv)
{
    struct child child = {.folder = scratch_in_memory()};
    const char *out = put_file(child.folder, "out", "");
    const char *err = put_file(child.folder, "err", "");
    child.pid = spawn(argv, out, err);
    assert_true(child.pid >= 0);
    return child;
}

struct outcome child_finish(struct child child)
{
    int status = 0;
    assert_int_equal(waitpid(child.pid, &status, 0), child.pid);
    struct outcome outcome = {
        .status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
        .out = get_file(child.folder, "out"),
        .err = get_file(child.folder, "err"),
    };
    assert_lacks(outcome.err, "Sanitizer:");
    assert_lacks(outcome.err, "runtime error:");
    return outcome;
}

struct outcome child_kill(struct child child, int signal)
{
    kill(child.pid, signal);
    return child_finish(child);
}

const char *eoio_path(void)
{
    const char *path = getenv("EOIO");
    return path ? path : "build/san/eoio";
}

struct outcome assert_exit_at(const char *file, int line, struct outcome outcome, int status)
{
    if (outcome.status != status)
        fail_at(
            file, line,
            format("exit %d, expected %d\n%s%s", outcome.status, status, outcome.err, outcome.out));
    return outcome;
}

static void release_json(void *value)
{
    json_decref(value);
}

json_t *parse_json(const char *text)
{
    json_error_t problem;
    json_t *value = json_loads(text, 0, &problem);
    if (!value)
        fail_msg("%s in:\n%s", problem.text, text);
    return keep_with(value, release_json);
}

json_t *parse_json_lines(const char *text)
{
    char *rest = keep(text_copy(text));
    json_t *values = parse_json("[]");
    for (char *line = strsep(&rest, "\n"); rest; line = strsep(&rest, "\n"))
        json_array_append(values, parse_json(line));
    return values;
}

json_t *audit_records(const char *job, const char *event)
{
    const json_t *all = parse_json_lines(assert_exit(eoio("audit", "export", job), 0).out);
    json_t *records = parse_json("[]");
    for (size_t i = 0; i < json_array_size(all); i++) {
        json_t *record = json_array_get(all, i);
        if (!event || text_equal(json_get_text(record, "event"), event))
            json_array_append(records, record);
    }
    return records;
}

json_t *dead_letters(const char *job)
{
    return parse_json(assert_exit(eoio("dlq", "list", job, "--json"), 0).out);
}

const char *dead_letter_id(const char *job, size_t index)
{
    const json_t *id = json_object_get(json_array_get(dead_letters(job), index), "id");
    assert_true(json_is_integer(id));
    return format("%lld", (long long)json_integer_value(id));
}

const char *column(const json_t *array, const char *key)
{
    struct buffer out = {0};
    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t *value = json_object_get(json_array_get(array, i), key);
        const char *text = value ? json_string_value(value) : "-";
        buffer_format(&out, "%s%s", i ? " " : "", text ? text : (char *)keep(json_line(value)));
    }
    return keep(buffer_take(&out));
}

int64_t waiting_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* A condition that starts a program would take the processor from what it waits for. So the pause
 * grows with the wait, up to three times what a look takes. */
void wait_a_moment(const char *file, int line, struct waiting *waiting, const char *condition)
{
    if (waiting->paused > 60000)
        fail_at(file, line, format("gave up waiting for %s", condition));
    int64_t look = waiting_clock() - waiting->looked_at;
    int64_t pause = MAX(10, MIN(MIN(3 * look, 20 + 2 * waiting->paused), 400));
    usleep((useconds_t)pause * 1000);
    waiting->paused += pause;
    waiting->looked_at = waiting_clock();
}

int run_stories(const struct CMUnitTest *tests, size_t count, CMFixtureFunction set_up,
                CMFixtureFunction tear_down)
{
    const char *wanted = getenv("STORIES");
    if (!wanted || !*wanted)
        return _cmocka_run_group_tests("tests", tests, count, set_up, tear_down);
    char *rest = keep(text_copy(wanted));
    struct CMUnitTest *chosen = keep(memory_new(strlen(wanted), sizeof *chosen));
    size_t found = 0;
    for (const char *name = strsep(&rest, " "); name; name = strsep(&rest, " ")) {
        size_t at = 0;
        while (at < count && !text_equal(tests[at].name, name))
            at++;
        if (at == count) {
            fprintf(stderr, "ERROR: there is no story %s\n", name);
            return 1;
        }
        chosen[found++] = tests[at];
    }
    return _cmocka_run_group_tests("tests", chosen, found, set_up, tear_down);
}
