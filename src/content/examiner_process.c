#include "eoio/content/examiner_process.h"

#include "eoio/base/memory.h"
#include "eoio/base/subprocess.h"
#include "eoio/base/table.h"
#include "eoio/content/message.h"

#include <errno.h>
#include <fcntl.h>
#include <libxml/xmlmemory.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum {
    LOOK_INTERVAL = 10,
    LOOKS_TO_A_BEAT = 100,
    /* Past this much, freed memory goes back to the system. */
    SPARE_MEMORY = 8 << 20,
    STATUS_SIZE = 64 * 1024,
};

struct usage {
    uint64_t time; /* On the processor, so neither a busy nor a sleeping machine adds to it. */
    uint64_t memory;
};

/* A thread that ends the process from the side. A limit on allocations would have the libraries go
 * on without what they were refused, and some then give a shortened result as if it were whole. */
struct guard {
    clockid_t clock; /* Of the thread that works. */
    int status;      /* /proc/self/status */
    pthread_mutex_t lock;
    pthread_cond_t started;
    bool on_duty; /* Only then may it send, and only otherwise may the thread that works. */
    struct usage limit;
};

struct process {
    struct content_settings settings;
    struct content *content;
    struct table schemes; /* Earlier ones, compiled. */
    struct guard guard;
    uint64_t lean;   /* Its memory when it last gave back what it could. */
    uint64_t unread; /* Of the present payload. */
};

static uint64_t status_bytes(const char *status, const char *label)
{
    const char *line = strstr(status, label);
    return line ? strtoull(line + strlen(label), NULL, 10) * 1024 : 0;
}

static struct usage measure(const struct guard *guard)
{
    struct timespec time = {0};
    clock_gettime(guard->clock, &time);
    char status[STATUS_SIZE];
    ssize_t size = pread(guard->status, status, sizeof status - 1, 0);
    status[size > 0 ? size : 0] = '\0';
    return (struct usage){(uint64_t)time.tv_sec * 1000 + (uint64_t)time.tv_nsec / 1000000,
                          status_bytes(status, "\nVmRSS:") + status_bytes(status, "\nVmSwap:")};
}

static struct usage enforce(const struct guard *guard)
{
    struct usage usage = measure(guard);
    if (usage.memory > guard->limit.memory)
        _exit(EXAMINER_OUT_OF_MEMORY);
    if (usage.time > guard->limit.time)
        _exit(EXAMINER_OUT_OF_TIME);
    return usage;
}

/* The socket closes when the parent ends, in whatever way, and not when one of its threads does. */
static void *keep_guard(void *argument)
{
    static const uint64_t beat = 0;
    struct guard *guard = argument;
    struct pollfd parent = {.fd = STDIN_FILENO, .events = POLLRDHUP};
    uint64_t told = 0;
    for (unsigned looks = 1; poll(&parent, 1, LOOK_INTERVAL) <= 0; looks++) {
        pthread_mutex_lock(&guard->lock);
        while (!guard->on_duty)
            pthread_cond_wait(&guard->started, &guard->lock);
        uint64_t time = enforce(guard).time;
        if (looks % LOOKS_TO_A_BEAT == 0 && time != told) {
            send(STDIN_FILENO, &beat, sizeof beat, MSG_DONTWAIT);
            told = time;
        }
        pthread_mutex_unlock(&guard->lock);
    }
    _exit(EXAMINER_DISMISSED);
}

static void guard_begin(struct guard *guard, struct usage limit)
{
    pthread_mutex_lock(&guard->lock);
    guard->limit = limit;
    guard->on_duty = true;
    pthread_cond_signal(&guard->started);
    pthread_mutex_unlock(&guard->lock);
}

static struct usage guard_end(struct guard *guard)
{
    pthread_mutex_lock(&guard->lock);
    struct usage usage = enforce(guard);
    guard->on_duty = false;
    pthread_mutex_unlock(&guard->lock);
    return usage;
}

static bool guard_start(struct guard *guard, struct error *err)
{
    guard->status = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
    if (guard->status < 0)
        return error_system(err, errno, "cannot read /proc/self/status");
    pthread_t thread;
    pthread_getcpuclockid(pthread_self(), &guard->clock);
    int number = pthread_create(&thread, NULL, keep_guard, guard);
    return !number || error_system(err, number, "cannot start a thread");
}

/* [content] memory, for the allocators below, which take no argument of ours. */
static uint64_t most_memory = UINT64_MAX;

/* The system may have a limit of its own, such as that of ulimit. Here too the libraries must not
 * go on without. */
static void *granted(void *memory, size_t size)
{
    if (!memory && size > most_memory)
        _exit(EXAMINER_OUT_OF_MEMORY);
    return size ? memory_must(memory) : memory;
}

static void *allocate(size_t size)
{
    return granted(malloc(size), size);
}

static void *reallocate(void *memory, size_t size)
{
    return granted(realloc(memory, size), size);
}

static char *duplicate(const char *text)
{
    return granted(strdup(text), 1);
}

static bool read_payload(const struct source *source, uint64_t offset, void *into, size_t size,
                         struct error *err)
{
    (void)offset;
    (void)err;
    struct process *process = source->context;
    process->unread -= size;
    return subprocess_read(NULL, into, size);
}

/* Frees all three. */
static void send_answer(struct message *message, struct content_result *result, struct error *error)
{
    subprocess_write(message->bytes.data, message->bytes.size);
    subprocess_write(result->output.data, result->output.size);
    buffer_free(&message->bytes);
    content_result_free(result);
    error_clear(error);
}

/* Ends the guard's duty, which covers the making of the answer. Returns the usage by then. */
static struct usage conclude(struct process *process, struct content_result *result,
                             struct error *error)
{
    struct message message = {0};
    uint64_t output_size = result->output.size;
    message_answer(&message, result, &output_size, error);
    struct usage usage = guard_end(&process->guard);
    send_answer(&message, result, error);
    return usage;
}

static void take_rules(struct process *process)
{
    struct message message = {0};
    struct snapshot snapshot = {.closed = true};
    struct error error = {0};
    message_receive(&message, subprocess_read, NULL);
    message_rules(&message, &process->settings, &snapshot);
    buffer_free(&message.bytes);
    most_memory = process->settings.memory;
    guard_begin(&process->guard, (struct usage){UINT64_MAX, UINT64_MAX});
    snapshot_use(&snapshot);
    if (guard_start(&process->guard, &error))
        process->content = content_new(&process->settings, &error);
    snapshot_use(NULL);
    snapshot_free(&snapshot);
    conclude(process, &(struct content_result){0}, &error);
}

static struct content *content_for(struct process *process, const char *scheme, struct error *err)
{
    struct content *content = scheme ? table_get(&process->schemes, scheme) : process->content;
    if (!content && (content = content_of_scheme(scheme, process->settings.max_size, err)))
        table_put(&process->schemes, scheme, content);
    return content;
}

static void examine(struct process *process, const struct message_request *request)
{
    const struct content_settings *settings = &process->settings;
    struct content_facts facts = {request->file, request->lane, request->period, request->seq};
    struct source payload = {request->size, read_payload, process};
    struct content_result result = {0};
    struct error error = {0};
    process->unread = request->size <= settings->max_size ? request->size : 0;

    struct usage before = measure(&process->guard);
    guard_begin(&process->guard,
                (struct usage){before.time + settings->timeout, before.memory + settings->memory});
    struct content *content = content_for(process, request->scheme, &error);
    if (content)
        content_examine(content, &facts, &payload, &result, &error);
    payload.size = process->unread;
    source_pour(&payload, NULL, &error);
    if (result.output.size > settings->memory)
        _exit(EXAMINER_OUT_OF_MEMORY);
    if (conclude(process, &result, &error).memory > process->lean + SPARE_MEMORY) {
        malloc_trim(0);
        process->lean = measure(&process->guard).memory;
    }
}

static void serve_request(struct process *process)
{
    struct message message = {0};
    struct message_request request = {0};
    message_receive(&message, subprocess_read, NULL);
    message_request(&message, &request);
    buffer_free(&message.bytes);
    examine(process, &request);
    free(request.scheme);
    free(request.file);
    free(request.lane);
    free(request.period);
    free(request.seq);
}

/* When the system runs out of memory, it is to end this process and not one that delivers. */
static void volunteer(void)
{
    static const char first[] = "1000";
    int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (score < 0)
        return;
    struct error ignored = {0};
    struct sink sink = sink_to_descriptor(&score);
    sink.write(sink.context, first, strlen(first), &ignored);
    error_clear(&ignored);
    close(score);
}

void examiner_process_run(void)
{
    subprocess_begin("eoio-examiner");
    volunteer();
    memory_exit_when_out(EXAMINER_REFUSED_MEMORY);
    xmlMemSetup(free, allocate, reallocate, duplicate);
    struct process process = {
        .guard = {.lock = PTHREAD_MUTEX_INITIALIZER, .started = PTHREAD_COND_INITIALIZER}};
    take_rules(&process);
    while (process.content)
        serve_request(&process);
    _exit(EXAMINER_DISMISSED);
}
