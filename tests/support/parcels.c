#include "support/parcels.h"

#include "eoio/base/memory.h"
#include "eoio/base/world.h"

#include <string.h>

struct body {
    const char *bytes;
    uint64_t next;
};

static bool read_in_order(const struct source *source, uint64_t offset, void *into, size_t size,
                          struct error *err)
{
    (void)err;
    struct body *body = source->context;
    assert_true(offset == 0 || offset == body->next);
    assert_true(offset + size <= source->size);
    memcpy(into, body->bytes + offset, size);
    body->next = offset + size;
    return true;
}

struct parcel *parcel_of_bytes(const char *name, const void *bytes, size_t size)
{
    static int64_t last_id;
    struct body *body = keep(memory_new(1, sizeof *body));
    body->bytes = bytes;
    struct parcel *parcel = keep(memory_new(1, sizeof *parcel));
    *parcel = (struct parcel){.id = ++last_id, .name = name, .lane = "", .seq = "1"};
    parcel->key = format("key%d", (int)parcel->id);
    parcel->body = (struct source){size, read_in_order, body};
    parcel->sha256 = digest_of(bytes, size);
    return parcel;
}

struct parcel *parcel_of(const char *name, const char *text)
{
    return parcel_of_bytes(name, text, strlen(text));
}

struct parcel *parcel_await(struct target *target, struct parcel *parcel)
{
    for (int64_t start = world_ticks(); parcel->busy; target->calls->await(target, 1000))
        assert_true(world_ticks() - start < 60000);
    keep(parcel->failure.error.text);
    keep(parcel->reply.data);
    return parcel;
}

static struct parcel *call(void (*function)(struct target *, struct parcel **, size_t),
                           struct target *target, struct parcel *parcel)
{
    parcel->failure = (struct failure){0};
    parcel->reply = (struct buffer){0};
    function(target, &parcel, 1);
    return parcel_await(target, parcel);
}

struct parcel *parcel_publish(struct target *target, struct parcel *parcel)
{
    return call(target->calls->publish, target, parcel);
}

struct parcel *parcel_resolve(struct target *target, struct parcel *parcel)
{
    return call(target->calls->resolve, target, parcel);
}

const char *parcel_fate(const struct parcel *parcel)
{
    const struct failure *failure = &parcel->failure;
    if (!failure->error.kind)
        return "confirmed";
    struct error err = {0};
    struct classifier *classifier = classifier_new(NULL, NULL, false, &err);
    struct judgement real = classifier_judge(classifier, failure);
    struct failure words = {.error = {ERROR_FAILED, failure->error.text}};
    struct judgement told = classifier_judge(classifier, &words);
    if (real.dead != told.dead || real.unknown != told.unknown)
        fail_msg("\"%s\" judged the failure, but \"%s\" its text:\n%s", real.rule, told.rule,
                 words.error.text);
    classifier_free(classifier);
    const char *passing = failure->error.kind == ERROR_UNREACHABLE ? "outage" : "retry";
    return format("%s%s", real.dead ? "dead" : passing, real.unknown ? " unknown" : "");
}
