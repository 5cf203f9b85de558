#include "eoio/audit/key.h"

#include "eoio/base/digest.h"

#include <stdlib.h>
#include <string.h>

struct number_text key_of_id(const json_t *record, const char *field)
{
    return number_text(number_of((uint64_t)json_get_number(record, field)));
}

uint64_t key_of_text(const char *text)
{
    struct digest digest = digest_of(text, strlen(text));
    digest.hex[2 * sizeof(uint64_t)] = '\0';
    return strtoull(digest.hex, NULL, 16);
}
