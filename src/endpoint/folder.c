#include "eoio/endpoint/folder.h"

#include "eoio/base/file.h"

#include <inttypes.h>
#include <stdlib.h>

static char *dot_name(const struct folder *folder, const char *window, int64_t id, const char *tag)
{
    char *name = text_format(".eoio-%s-%" PRId64 "%s.tmp", window, id, tag);
    char *path = file_join(folder->temporary, name);
    free(name);
    return path;
}

char *folder_witness(const struct folder *folder, const char *window)
{
    return dot_name(folder, window, 0, "");
}

char *folder_first_name(const struct folder *folder, const struct parcel *parcel)
{
    return dot_name(folder, parcel->window, parcel->id, "");
}

char *folder_second_name(const struct folder *folder, const struct parcel *parcel)
{
    return dot_name(folder, parcel->window, parcel->id, "b");
}

char *folder_final_name(const struct folder *folder, const struct parcel *parcel)
{
    return file_join(folder->settings->folder.path, parcel->name);
}

void folder_fail(struct parcel *parcel, const struct error *error)
{
    parcel->failure.source = FAILURE_FOLDER;
    error_copy(&parcel->failure.error, error);
}

bool folder_connect(struct folder *folder, struct parcel **parcels, size_t count)
{
    struct error error = {0};
    folder->round++;
    folder->down = !folder->fs->calls->connect(folder->fs, &error);
    for (size_t i = 0; folder->down && i < count; i++)
        folder_fail(parcels[i], &error);
    error_clear(&error);
    return !folder->down;
}
