#include "eoio/base/table.h"

#include "eoio/base/memory.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

struct pair {
    const char *key;
    void *value;
};

static int compare(const void *a, const void *b)
{
    return strcmp(((const struct pair *)a)->key, ((const struct pair *)b)->key);
}

static struct pair *find(const struct table *table, const char *key)
{
    struct pair **node = tfind(&(struct pair){.key = key}, &table->root, compare);
    return node ? *node : NULL;
}

void *table_get(const struct table *table, const char *key)
{
    const struct pair *pair = find(table, key);
    return pair ? pair->value : NULL;
}

void table_put(struct table *table, const char *key, void *value)
{
    struct pair *pair = find(table, key);
    if (!pair) {
        size_t size = strlen(key) + 1;
        pair = memory_new(1, sizeof *pair + size);
        pair->key = memcpy(pair + 1, key, size);
        memory_must(tsearch(pair, &table->root, compare));
    }
    pair->value = value;
}

void table_remove(struct table *table, const char *key)
{
    struct pair *pair = find(table, key);
    if (pair)
        tdelete(pair, &table->root, compare);
    free(pair);
}

struct walk {
    void (*visit)(void *context, void *value);
    void *context;
};

static void step(const void *node, VISIT order, void *argument)
{
    const struct walk *walk = argument;
    if (order == postorder || order == leaf)
        walk->visit(walk->context, (*(struct pair *const *)node)->value);
}

void table_each(const struct table *table, void (*visit)(void *context, void *value), void *context)
{
    twalk_r(table->root, step, &(struct walk){visit, context});
}

static void release_one(void *release, void *value)
{
    (*(void (**)(void *))release)(value);
}

void table_free(struct table *table, void (*release)(void *value))
{
    struct table whole = *table;
    table->root = NULL;
    if (release)
        table_each(&whole, release_one, &release);
    tdestroy(whole.root, free);
}
