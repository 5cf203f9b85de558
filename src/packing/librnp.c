#include "eoio/packing/librnp.h"

#include "eoio/base/library.h"
#include "eoio/base/memory.h"
#include "eoio/base/text.h"

#include <gcrypt.h>
#include <pthread.h>
#include <string.h>

#define LIBRNP_SYMBOL(name) {"rnp_" #name, offsetof(struct librnp, name)},

static const struct library_call symbols[] = {LIBRNP_CALLS(LIBRNP_SYMBOL)};

/* Written once. */
static struct librnp calls;
static char *obstacle;

/* librnp, as Debian builds it, tells stderr of each fault that it meets, in lines that start with
 * "[function() file:line] ". Neither a call nor RNP_LOG_CONSOLE turns that off, so those lines
 * are dropped on their way. The log has taken the real stream before, and goes past this. */
static ssize_t filter(void *real, const char *bytes, size_t size)
{
    static _Thread_local bool dropping;
    dropping |= size && *bytes == '[' && memmem(bytes, size, "() ", 3);
    if (!dropping)
        return (ssize_t)fwrite(bytes, 1, size, real);
    dropping = !size || bytes[size - 1] != '\n';
    return (ssize_t)size;
}

static void load(void)
{
    FILE *filtered =
        memory_must(fopencookie(stderr, "w", (cookie_io_functions_t){.write = filter}));
    setbuf(filtered, NULL);
    stderr = filtered;
    gcry_check_version(NULL); /* That starts libgcrypt, which no key is used without. */
    obstacle = library_load("librnp.so.0", NULL, symbols, COUNT_OF(symbols), &calls);
}

const struct librnp *librnp_load(struct error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (!obstacle)
        return &calls;
    error_set(err, ERROR_USAGE, "PGP needs librnp. Install it, and start anew: %s", obstacle);
    return NULL;
}

static bool give(void *context, void *into, size_t room, size_t *got)
{
    struct inlet *inlet = context;
    bool ok = inlet_want(inlet, 1, &inlet->failure);
    *got = inlet_take(inlet, into, room);
    return ok;
}

rnp_input_t librnp_input(const struct librnp *rnp, struct inlet *inlet)
{
    rnp_input_t input = NULL;
    rnp->input_from_callback(&input, give, NULL, inlet);
    return memory_must(input);
}

rnp_input_t librnp_input_of(const struct librnp *rnp, const void *bytes, size_t size)
{
    rnp_input_t input = NULL;
    rnp->input_from_memory(&input, bytes, size, false);
    return memory_must(input);
}

static bool take(void *outlet, const void *bytes, size_t size)
{
    return outlet_write(outlet, bytes, size);
}

rnp_output_t librnp_output(const struct librnp *rnp, struct outlet *outlet)
{
    rnp_output_t output = NULL;
    rnp->output_to_callback(&output, take, NULL, outlet);
    return memory_must(output);
}

char *librnp_text(const struct librnp *rnp, char *text)
{
    char *copy = text_copy(text);
    rnp->buffer_destroy(text);
    return copy;
}
