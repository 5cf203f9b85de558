#include "eoio/content/extract.h"

#include "eoio/base/memory.h"
#include "eoio/base/text.h"
#include "eoio/content/document.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdlib.h>
#include <string.h>

enum {
    HEAP_LIMIT_KIB = 16 * 1024,
    MESSAGE_SIZE = 256,
};

struct extract {
    char *regex;
    pcre2_code *code;
    pcre2_match_context *limits;
    uint32_t first, last; /* The groups that make the key. */
};

static void report(struct error *err, enum error_kind kind, int problem)
{
    PCRE2_UCHAR message[MESSAGE_SIZE];
    pcre2_get_error_message(problem, message, sizeof message);
    error_set(err, kind, "%s", (const char *)message);
}

struct extract *extract_new(const char *regex, struct error *err)
{
    int problem = 0;
    PCRE2_SIZE offset = 0;
    pcre2_compile_context *context = memory_must(pcre2_compile_context_create(NULL));
    pcre2_set_newline(context, PCRE2_NEWLINE_ANYCRLF);
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)regex, PCRE2_ZERO_TERMINATED, PCRE2_MULTILINE,
                                     &problem, &offset, context);
    pcre2_compile_context_free(context);
    if (!code) {
        report(err, ERROR_USAGE, problem);
        error_wrap(err, "at offset %zu", offset);
        return NULL;
    }
    struct extract *extract = memory_new(1, sizeof *extract);
    extract->regex = text_copy(regex);
    extract->code = code;
    extract->limits = memory_must(pcre2_match_context_create(NULL));
    pcre2_set_heap_limit(extract->limits, HEAP_LIMIT_KIB);
    pcre2_pattern_info(code, PCRE2_INFO_CAPTURECOUNT, &extract->last);
    extract->first = extract->last > 0;
    int named = pcre2_substring_number_from_name(code, (PCRE2_SPTR) "key");
    if (named > 0)
        extract->first = extract->last = (uint32_t)named;
    return extract;
}

void extract_free(struct extract *extract)
{
    if (!extract)
        return;
    pcre2_match_context_free(extract->limits);
    pcre2_code_free(extract->code);
    free(extract->regex);
    free(extract);
}

/* Where groups are joined, their own slashes are escaped, so that no two lists give one key. */
static void add_group(struct buffer *key, const char *text, bool joined)
{
    for (; *text; text++) {
        if (joined && strchr("/\\", *text))
            buffer_text(key, "\\");
        buffer_add(key, text, 1);
    }
}

static char *join_groups(const struct extract *extract, const char *subject,
                         const PCRE2_SIZE *spans, bool *partial, struct error *err)
{
    struct buffer key = {0};
    bool whole = true;
    for (size_t group = extract->first; group <= extract->last; group++) {
        const PCRE2_SIZE *span = spans + 2 * group;
        size_t size = span[1] > span[0] ? span[1] - span[0] : 0;
        char *text = text_slice(size ? subject + span[0] : "", size);
        whole = whole && strlen(text) == size;
        document_normalise_text(text);
        *partial = *partial || !*text;
        buffer_text(&key, group > extract->first ? "/" : "");
        add_group(&key, text, extract->last > extract->first);
        free(text);
    }
    if (whole && key.size > extract->last - extract->first)
        return buffer_take(&key);
    buffer_free(&key);
    error_set(err, ERROR_INVALID, "%s finds %s", extract->regex,
              whole ? "only blanks" : "NUL bytes");
    return NULL;
}

char *extract_key(struct extract *extract, const struct buffer *bytes, bool *partial,
                  struct error *err)
{
    const char *start = bytes->size ? bytes->data : "";
    size_t mark = text_starts(start, "\xef\xbb\xbf") ? 3 : 0;
    pcre2_match_data *match =
        memory_must(pcre2_match_data_create_from_pattern(extract->code, NULL));
    int result = pcre2_match(extract->code, (PCRE2_SPTR)start + mark, bytes->size - mark, 0, 0,
                             match, extract->limits);
    char *key = NULL;
    if (result > 0) {
        key = join_groups(extract, start + mark, pcre2_get_ovector_pointer(match), partial, err);
    } else if (result == PCRE2_ERROR_NOMATCH) {
        error_set(err, ERROR_INVALID, "%s finds nothing in it%s", extract->regex,
                  strlen(start) < bytes->size ? " (it is UTF-16 or not text)" : "");
    } else {
        report(err, ERROR_INVALID, result);
        error_wrap(err, "%s", extract->regex);
    }
    pcre2_match_data_free(match);
    return key;
}
