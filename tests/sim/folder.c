#include "sim/folder.h"

#include "eoio/base/memory.h"
#include "eoio/base/text.h"

#include <stdlib.h>
#include <string.h>

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool path_is_in(const char *path, const char *directory)
{
    return text_starts(path, directory) && path_name(path) == path + strlen(directory) + 1;
}

bool path_is_hidden(const char *path)
{
    return path_name(path)[0] == '.';
}

bool path_is_in_dot_folder(const char *path)
{
    const char *dot = strstr(path, "/.");
    return dot && strchr(dot + 1, '/');
}

static size_t index_of(const struct folder *folder, const char *path)
{
    size_t i = 0;
    while (i < folder->count && strcmp(folder->links[i].path, path) != 0)
        i++;
    return i;
}

struct node *folder_find(const struct folder *folder, const char *path)
{
    size_t i = index_of(folder, path);
    return i < folder->count ? folder->links[i].node : NULL;
}

static int64_t clock_of(const struct folder *folder)
{
    return INT64_C(1700000000000) + *folder->ticks;
}

struct node *folder_new_node(struct folder *folder)
{
    struct node *node = memory_new(1, sizeof *node);
    node->older = folder->nodes;
    node->modified = ++folder->changes;
    node->written = clock_of(folder);
    buffer_text(&node->bytes, "");
    return folder->nodes = node;
}

void folder_append(struct folder *folder, struct node *node, const void *bytes, size_t size)
{
    buffer_add(&node->bytes, bytes, size);
    node->modified = ++folder->changes;
    node->written = clock_of(folder);
}

static void set_name(struct folder *folder, const char *path, struct node *node)
{
    char *kept = node ? text_copy(path) : NULL;
    folder->written = clock_of(folder);
    size_t i = index_of(folder, path);
    if (i < folder->count) {
        free(folder->links[i].path);
        memmove(&folder->links[i], &folder->links[i + 1],
                (--folder->count - i) * sizeof *folder->links);
    }
    if (node) {
        folder->links = memory_grow(folder->links, folder->count, sizeof *folder->links);
        folder->links[folder->count++] = (struct link){kept, node};
    }
}

void folder_link(struct folder *folder, const char *path, struct node *node)
{
    folder->undos = memory_grow(folder->undos, folder->undo_count, sizeof *folder->undos);
    folder->undos[folder->undo_count++] =
        (struct undo){.link = {text_copy(path), folder_find(folder, path)}};
    set_name(folder, path, node);
}

void folder_relink(struct folder *folder, const char *from, const char *to)
{
    folder_link(folder, to, folder_find(folder, from));
    folder_link(folder, from, NULL);
    folder->undos[folder->undo_count - 1].goes_with_earlier = true;
}

void folder_put(struct folder *folder, const char *path, struct node *node)
{
    set_name(folder, path, node);
    folder_harden(folder, NULL);
}

void folder_harden(struct folder *folder, const char *directory)
{
    size_t synced = folder->undo_count;
    while (synced && directory && !path_is_in(folder->undos[synced - 1].link.path, directory))
        synced--;
    if (synced < folder->undo_count && folder->undos[synced].goes_with_earlier)
        synced++;
    if (!synced)
        return;
    for (size_t i = 0; i < synced; i++)
        free(folder->undos[i].link.path);
    folder->undo_count -= synced;
    memmove(folder->undos, folder->undos + synced, folder->undo_count * sizeof *folder->undos);
}

void folder_lose_power(struct folder *folder, struct dice *dice)
{
    size_t kept = (size_t)dice_below(dice, (int)folder->undo_count + 1);
    if (kept < folder->undo_count && folder->undos[kept].goes_with_earlier)
        kept--;
    while (folder->undo_count > kept) {
        struct link *link = &folder->undos[--folder->undo_count].link;
        set_name(folder, link->path, link->node);
        free(link->path);
    }
    folder_harden(folder, NULL);
}

void folder_free(struct folder *folder)
{
    folder_harden(folder, NULL);
    for (size_t i = 0; i < folder->count; i++)
        free(folder->links[i].path);
    while (folder->nodes) {
        struct node *node = folder->nodes;
        folder->nodes = node->older;
        buffer_free(&node->bytes);
        free(node);
    }
    free(folder->links);
    free(folder->undos);
}
