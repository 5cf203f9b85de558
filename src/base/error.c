#include "eoio/base/error.h"

#include "eoio/base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static bool take(struct error *err, enum error_kind kind, char *text)
{
    free(err->text);
    *err = (struct error){kind, text};
    return false;
}

static enum error_kind kind_of(int number)
{
    switch (number) {
    case ENOENT:
        return ERROR_NOT_FOUND;
    case EACCES:
    case EPERM:
    case EROFS:
        return ERROR_DENIED;
    case EEXIST:
        return ERROR_EXISTS;
    case ENOSYS:
    case ENOTSUP:
        return ERROR_UNSUPPORTED;
    default:
        return ERROR_FAILED;
    }
}

bool error_set(struct error *err, enum error_kind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    return take(err, kind, text);
}

bool error_system(struct error *err, int number, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *context = text_vformat(format, arguments);
    va_end(arguments);
    take(err, kind_of(number), text_format("%s: %s", context, strerror(number)));
    free(context);
    return false;
}

bool error_wrap(struct error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *context = text_vformat(format, arguments);
    va_end(arguments);
    take(err, err->kind, text_format("%s: %s", context, err->text ? err->text : "failed"));
    free(context);
    return false;
}

bool error_copy(struct error *err, const struct error *from)
{
    return take(err, from->kind, text_copy(from->text));
}

void error_clear(struct error *err)
{
    take(err, ERROR_NONE, NULL);
}
