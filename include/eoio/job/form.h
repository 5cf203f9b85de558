#ifndef EOIO_JOB_FORM_H
#define EOIO_JOB_FORM_H

/* A job file's lines, checked against the table of keys, and read back by type. The form keeps the
 * first mistake, with file and line; after one, calls give harmless values. So a caller reads all
 * it wants and looks at `error` once. */

#include "eoio/base/digest.h"
#include "eoio/base/secret.h"
#include "eoio/base/text.h"
#include "eoio/job/keys.h"

struct heading {
    enum section section;
    char *name;  /* Of [target.NAME] and the like, in lower case; else NULL. */
    char *title; /* What stands between the brackets. */
    int line;    /* 0 for a section that the file lacks. */
};

struct answer {
    size_t heading; /* Its index in the form. */
    const struct key *key;
    char *name; /* The key's name; in a family, followed by the member. */
    char *value;
    int line;
    bool left_out; /* Of the fingerprint. */
};

struct form {
    const char *path;
    char *folder; /* The real one that holds the file. */
    char *text;   /* As it was read. */
    struct answer *answers;
    size_t count;
    struct heading *headings; /* One for each section in turn, and then those with names. */
    size_t heading_count;
    struct error error;
};

/* One section of a form. */
struct page {
    struct form *form;
    size_t heading;
};

/* Borrows `path`. */
struct form form_read(const char *path);
void form_free(struct form *form);
struct digest form_fingerprint(const struct form *form);

/* Notes a mistake at a line, or in the file as a whole for 0. */
void form_fail(struct form *form, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The section without a name, whether or not the file has it. */
struct page page_of(struct form *form, enum section section);
/* Turns to the next of its kind, such as from [target] to [target.NAME]. False after the last. */
bool page_turn(struct page *page);
const struct heading *page_heading(struct page page);

/* What the file itself says for a key, or NULL. */
struct answer *page_find(struct page page, const char *name);
/* A family's member after `answer`, its first for NULL, and NULL after its last. */
const struct answer *page_next(struct page page, const char *family, const struct answer *answer);

/* Notes a mistake in a key. */
void page_fail(struct page page, const char *name, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* The same with what `err` holds, if anything, which it clears. */
void page_blame(struct page page, const char *name, struct error *err);
/* Says that a value's first `size` bytes are keywords, whose case the fingerprint ignores. */
void page_fold(struct page page, const char *name, size_t size);
/* Says that the fingerprint ignores a key altogether. */
void page_leave_out(struct page page, const char *name);
/* Refuses the keys that make no sense where the section points. */
void page_points_at(struct page page, enum place place);

/* These give the table's default for an absent key, or else NULL or 0. */
const char *page_text(struct page page, const char *name);
const char *page_required(struct page page, const char *name, const char *hint);
char *page_path(struct page page, const char *name);
int64_t page_duration(struct page page, const char *name, int64_t least);
uint64_t page_size(struct page page, const char *name, uint64_t most);
uint64_t page_count(struct page page, const char *name, uint64_t least, uint64_t most);
/* For a value that would work with quotes as part of it, though not as it was meant. */
const char *page_unquoted(struct page page, const char *name);
/* Whether the value is "none". */
bool page_says_none(struct page page, const char *name);
/* Which of `words`, joined by "|", it is. */
unsigned page_choice(struct page page, const char *name, const char *words);
/* From STEM_file and STEM_env. */
struct secret page_secret(struct page page, const char *stem);
/* Adds "MEMBER=value" for each member of a family. */
void page_family(struct page page, const char *family, struct texts *pairs);

#endif
