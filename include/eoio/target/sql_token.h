#ifndef EOIO_TARGET_SQL_TOKEN_H
#define EOIO_TARGET_SQL_TOKEN_H

/* SQL text in pieces, cut where its database would cut it. */

#include <stdbool.h>
#include <stddef.h>

enum sql_token_kind {
    SQL_TOKEN_END,
    SQL_TOKEN_BLANK, /* Also a comment. */
    SQL_TOKEN_HINT,  /* A comment that the database reads. */
    SQL_TOKEN_WORD,
    SQL_TOKEN_QUOTED,    /* A string or a name. */
    SQL_TOKEN_PARAMETER, /* With its colon. */
    SQL_TOKEN_SIGN,
    SQL_TOKEN_UNCLOSED, /* A quote or comment, and all the rest. */
};

struct sql_token {
    enum sql_token_kind kind;
    const char *start;
    size_t size;
};

/* The one that starts `offset` bytes into `text`. `syntax` is a set of enum sql_syntax. */
struct sql_token sql_token_at(const char *text, size_t offset, unsigned syntax);
/* Whether it is one of these words or signs, which spaces part, in any letter case. */
bool sql_token_is(const struct sql_token *token, const char *words);

#endif
