/* Read by clang-tidy before each file. It looks at one file at a time, so it has to be told that
 * these calls return false, or it would follow every failure as if it had succeeded. */

#include "eoio/base/error.h"

static inline bool always_false(bool result)
{
    (void)result;
    return false;
}

#define error_set(...) always_false(error_set(__VA_ARGS__))
#define error_system(...) always_false(error_system(__VA_ARGS__))
#define error_wrap(...) always_false(error_wrap(__VA_ARGS__))
#define error_copy(...) always_false(error_copy(__VA_ARGS__))
