#ifndef EOIO_OPERATE_LETTERS_H
#define EOIO_OPERATE_LETTERS_H

/* People's decisions on dead letters, on the terms of decide.h. A letter's id names its target. */

#include "eoio/operate/decide.h"

enum letter_verb {
    LETTER_RETRY,
    LETTER_CONFIRM,
    LETTER_DISCARD,
};

/* While its whole target is held, LETTER_CONFIRM also takes a queued entry. */
bool letters_decide(const struct desk *desk, enum letter_verb verb, int64_t id, struct error *err);
/* For a person who names no version: the letter's present one, or "" if it is no letter. It fails
 * for one that is in doubt after a retry, since what they have seen may be from before that. */
bool letters_presume(const struct desk *desk, int64_t id, struct version *version,
                     struct error *err);
/* On every rejected and exhausted one, within the filter of the desk's premise. Only a retry covers
 * several targets: what one receiver has said holds for no other, so there the other verbs are
 * ERROR_USAGE. */
bool letters_decide_all(const struct desk *desk, enum letter_verb verb, size_t *count,
                        struct error *err);
/* On a lane's letters in doubt, in order, up to the number `through`. It stays within the period
 * and cycle of the first, but for a wrap. `lane` is as for decide_skip(). It is ERROR_USAGE if
 * several targets have such letters. `seen` may be NULL; where letters_presume() would fail for one
 * of them, it must be the version of them all, which the error names. */
bool letters_decide_through(const struct desk *desk, enum letter_verb verb, const char *lane,
                            struct number through, const char *seen, size_t *count,
                            struct error *err);
/* Queues `correction` under the letter's name and number, as the entry *new_id. Other targets
 * keep the file that they have, and the log names those where it is a letter too. */
bool letters_replace(const struct desk *desk, int64_t id, const struct source *correction,
                     int64_t *new_id, struct error *err);

/* Pours out the payload of a stored or set-aside entry. */
bool letters_export(const struct settings *job, struct store *store, int64_t id,
                    const struct sink *sink, struct error *err);

#endif
