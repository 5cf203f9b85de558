#include "eoio/content/reach.h"

#include "eoio/base/buffer.h"
#include "eoio/base/memory.h"
#include "eoio/content/operands.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Where a path has got to. */
struct spot {
    enum {
        INSIDE, /* Something that is there in full: a row, an attribute or a valued landmark. */
        ABOVE,  /* Perhaps an ancestor of a row. */
        AT_LANDMARK,
    } level;
    size_t depth;    /* INSIDE: at least this far. */
    size_t landmark; /* AT_LANDMARK: its index. */
};

struct step {
    char *axis;
    char *name; /* The local name of the elements that it finds; NULL for any. */
    bool finds_elements;
};

struct walk {
    struct reach *reach;
    const char *at;
    int predicates; /* That enclose `at`. */
    enum reach_scope scope;
    bool counts; /* The innermost predicate asks for a position. */
    bool looks;  /* Something has asked for more than a start tag. */
    struct buffer loose;
    const char *copied; /* Into `loose`. */
};

static const char blanks[] = " \t\r\n";

static bool read_expression(struct walk *walk, struct spot context, bool valued);

static bool is_among(const char *word, size_t size, const char *words)
{
    char *spaced = text_format(" %.*s ", (int)size, word);
    bool found = strstr(words, spaced) != NULL;
    free(spaced);
    return found;
}

static const char *after_blanks(const char *at)
{
    return at + strspn(at, blanks);
}

static bool take(struct walk *walk, const char *mark)
{
    walk->at = after_blanks(walk->at);
    bool there = text_starts(walk->at, mark);
    walk->at += there ? strlen(mark) : 0;
    return there;
}

static bool starts_name(const char *at)
{
    return isalpha((unsigned char)*at) || (unsigned char)*at >= 0x80 || *at == '_';
}

static bool starts_call(const char *at)
{
    size_t size = starts_name(at) ? operands_token_size(at) : 0;
    return size && *after_blanks(at + size) == '(' &&
           !is_among(at, size, " node text comment processing-instruction ");
}

const struct landmark *reach_find(const struct reach *reach, const char *name)
{
    for (size_t i = 0; i < reach->count; i++)
        if (strcmp(reach->landmarks[i].name, name) == 0)
            return &reach->landmarks[i];
    return NULL;
}

static struct spot add_landmark(struct reach *reach, const char *name, bool ahead, bool anywhere)
{
    const struct landmark *known = reach_find(reach, name);
    size_t index = known ? (size_t)(known - reach->landmarks) : reach->count;
    if (!known) {
        reach->landmarks = memory_grow(reach->landmarks, reach->count, sizeof *reach->landmarks);
        reach->landmarks[reach->count++] = (struct landmark){.name = text_copy(name)};
    }
    reach->landmarks[index].ahead |= ahead;
    reach->landmarks[index].anywhere |= anywhere;
    return (struct spot){AT_LANDMARK, .landmark = index};
}

static void need_value(struct walk *walk, struct spot spot)
{
    walk->reach->whole |= spot.level == ABOVE;
    if (spot.level == AT_LANDMARK)
        walk->reach->landmarks[spot.landmark].valued = true;
}

/* Of the predicate [local-name() = 'NAME'], by which people avoid namespaces. */
static char *name_in_predicate(const char *at)
{
    struct walk peek = {.at = at};
    if (!take(&peek, "[") || !take(&peek, "local-name") || !take(&peek, "("))
        return NULL;
    take(&peek, ".");
    if (!take(&peek, ")") || !take(&peek, "=") || !(take(&peek, "'") || take(&peek, "\"")))
        return NULL;
    const char *name = peek.at;
    size_t size = operands_token_size(name - 1) - 2;
    peek.at += size + 1;
    return take(&peek, "]") ? text_slice(name, size) : NULL;
}

static void read_name(struct walk *walk, struct step *step, size_t size)
{
    const char *colon = memchr(walk->at, ':', size);
    const char *local = colon ? colon + 1 : walk->at;
    step->name = text_slice(local, size - (size_t)(local - walk->at));
    if (step->finds_elements) {
        buffer_add(&walk->loose, walk->copied, (size_t)(walk->at - walk->copied));
        buffer_format(&walk->loose, "*[local-name() = '%s']", step->name);
        walk->copied = walk->at + size;
    }
    walk->at += size;
}

static void read_node_test(struct walk *walk, struct step *step)
{
    walk->at = after_blanks(walk->at);
    size_t size = *walk->at ? operands_token_size(walk->at) : 0;
    step->finds_elements = !is_among(step->axis, strlen(step->axis), " attribute namespace ");
    if (*after_blanks(walk->at + size) == '(') {
        step->finds_elements = false;
        walk->at = after_blanks(after_blanks(walk->at + size) + 1);
        walk->at += *walk->at == ')' ? 0 : operands_token_size(walk->at);
        take(walk, ")");
    } else if (size && (*walk->at == '*' || walk->at[size - 1] == ':')) {
        walk->at += size + (*walk->at != '*');
        step->name = name_in_predicate(walk->at);
    } else {
        read_name(walk, step, size);
    }
}

static struct step read_step(struct walk *walk)
{
    if (take(walk, ".."))
        return (struct step){.axis = text_copy("parent")};
    if (take(walk, "."))
        return (struct step){.axis = text_copy("self")};
    struct step step = {.axis = text_copy(take(walk, "@") ? "attribute" : "child")};
    size_t size = starts_name(walk->at) ? operands_token_size(walk->at) : 0;
    if (text_starts(after_blanks(walk->at + size), "::")) {
        free(step.axis);
        step.axis = text_slice(walk->at, size);
        walk->at = after_blanks(walk->at + size) + strlen("::");
    }
    read_node_test(walk, &step);
    return step;
}

static void step_free(struct step *step)
{
    free(step->axis);
    free(step->name);
}

static bool goes(const struct step *step, const char *axes)
{
    return is_among(step->axis, strlen(step->axis), axes);
}

static struct spot go_down(struct walk *walk, struct spot from, const struct step *step, bool deep)
{
    bool or_self = goes(step, " descendant-or-self ");
    if (from.level == INSIDE)
        return (struct spot){INSIDE, .depth = from.depth + !or_self};
    if (step->name && !or_self)
        return add_landmark(walk->reach, step->name, true, deep);
    need_value(walk, from);
    return (struct spot){.level = INSIDE};
}

/* `deep`: after a "//". */
static struct spot go(struct walk *walk, struct spot from, const struct step *step, bool deep)
{
    static const struct spot inside = {.level = INSIDE};
    bool within = from.level == INSIDE && from.depth;
    walk->looks |= !goes(step, " attribute ");
    if (goes(step, " child descendant descendant-or-self "))
        return go_down(walk, from, step, deep || !goes(step, " child "));
    if (deep)
        need_value(walk, from);
    if (goes(step, " self "))
        return from;
    if (goes(step, " attribute namespace "))
        return inside;
    if (goes(step, " parent ") && within)
        return (struct spot){INSIDE, .depth = from.depth - 1};
    if (goes(step, " parent ancestor ancestor-or-self "))
        return (struct spot){.level = ABOVE};
    if (goes(step, " preceding-sibling following-sibling ") && within)
        return from;
    if (goes(step, " preceding-sibling ") && step->name)
        return add_landmark(walk->reach, step->name, false, false);
    walk->reach->whole = true;
    return inside;
}

/* From behind its "[". Returns whether it picks by position. */
static bool read_predicate(struct walk *walk, struct spot context)
{
    bool outer = walk->counts;
    walk->counts = false;
    walk->predicates++;
    bool by_position = read_expression(walk, context, true);
    by_position |= walk->counts;
    take(walk, "]");
    walk->predicates--;
    walk->counts = outer;
    return by_position;
}

static void depend_on(struct walk *walk, enum reach_scope scope)
{
    if (!walk->predicates)
        walk->scope = MAX(walk->scope, scope);
}

/* Predicates and further steps. */
static struct spot read_rest(struct walk *walk, struct spot spot)
{
    for (;;) {
        while (take(walk, "["))
            read_predicate(walk, spot);
        bool deep = take(walk, "//");
        if (!deep && !take(walk, "/"))
            return spot;
        struct step step = read_step(walk);
        spot = go(walk, spot, &step, deep);
        step_free(&step);
    }
}

static struct spot read_path(struct walk *walk, struct spot spot)
{
    if (*walk->at == '/') {
        const char *next = after_blanks(walk->at + 1);
        spot = (struct spot){.level = ABOVE};
        if (!starts_name(next) && (!*next || !strchr("/*@.", *next)))
            walk->at = next;
    } else {
        struct step step = read_step(walk);
        depend_on(walk, goes(&step, " parent ancestor ") ? REACH_PARENT : REACH_ROW);
        spot = go(walk, spot, &step, false);
        step_free(&step);
    }
    return read_rest(walk, spot);
}

/* Returns whether it gives a number. */
static bool read_call(struct walk *walk, struct spot context)
{
    const char *name = walk->at;
    size_t size = operands_token_size(name);
    walk->at += size;
    take(walk, "(");
    bool bare = take(walk, ")");
    if (!bare) {
        do
            read_expression(walk, context,
                            !is_among(name, size, " count name local-name namespace-uri "));
        while (take(walk, ","));
        take(walk, ")");
    }
    if (bare && is_among(name, size, " string normalize-space string-length number ")) {
        need_value(walk, context);
        walk->looks = true;
    }
    if (bare || is_among(name, size, " lang "))
        depend_on(walk, REACH_ROW);
    walk->counts |= is_among(name, size, " position last ");
    walk->reach->whole |= is_among(name, size, walk->predicates ? " id " : " id last ");
    return is_among(name, size,
                    " position last count sum number string-length floor ceiling round ");
}

/* Returns whether it gives a number. */
static bool read_operand(struct walk *walk, struct spot context, bool valued)
{
    const char *at = walk->at = after_blanks(walk->at);
    bool number = isdigit((unsigned char)at[*at == '.']);
    if (number || *at == '\'' || *at == '"') {
        walk->at += operands_token_size(at);
    } else if (take(walk, "(")) {
        number = read_expression(walk, context, true);
        take(walk, ")");
    } else if (starts_call(at)) {
        number = read_call(walk, context);
    } else {
        struct spot end = read_path(walk, context);
        if (valued)
            need_value(walk, end);
    }
    need_value(walk, read_rest(walk, (struct spot){.level = INSIDE}));
    return number;
}

/* Up to a comma or a closing bracket. Returns whether it gives a number. */
static bool read_expression(struct walk *walk, struct spot context, bool valued)
{
    bool number = false;
    bool logical = false;
    for (;;) {
        while (take(walk, "-"))
            number = true;
        number |= read_operand(walk, context, valued);
        const char *at = walk->at = after_blanks(walk->at);
        if (strchr(",)]", *at))
            return number && !logical;
        if (take(walk, "and") || take(walk, "or") || take(walk, "!=") || take(walk, "<=") ||
            take(walk, ">=") || take(walk, "=") || take(walk, "<") || take(walk, ">")) {
            logical = true;
        } else if (!take(walk, "|")) {
            number = true;
            walk->at += !take(walk, "div") && !take(walk, "mod");
        }
    }
}

static enum reach_scope read_column(struct reach *reach, const char *expression, char **loose)
{
    struct walk walk = {reach, expression, .copied = expression};
    read_expression(&walk, (struct spot){.level = INSIDE}, true);
    buffer_text(&walk.loose, walk.copied);
    *loose = buffer_take(&walk.loose);
    return walk.scope;
}

enum reach_scope reach_add_column(struct reach *reach, const char *expression)
{
    char *loose = NULL;
    enum reach_scope scope = read_column(reach, expression, &loose);
    free(loose);
    return scope;
}

char *reach_loosen(const char *expression)
{
    struct reach reach = {0};
    char *loose = NULL;
    read_column(&reach, expression, &loose);
    reach_free(&reach);
    return loose;
}

/* Whether another step follows the predicates that are next. */
static bool goes_on(const struct walk *walk)
{
    struct reach reach = {0};
    struct walk peek = {&reach, walk->at, .copied = walk->at};
    while (take(&peek, "["))
        read_predicate(&peek, (struct spot){.level = INSIDE});
    buffer_free(&peek.loose);
    reach_free(&reach);
    return take(&peek, "/");
}

/* Adds it to `candidates`, but for the predicates that need more than a start tag. Returns whether
 * it is a plain step down to elements. */
static bool read_row_step(struct walk *walk, struct buffer *candidates)
{
    const char *start = walk->at = after_blanks(walk->at);
    if (*start != '*' && (!starts_name(start) || starts_call(start)))
        return false;
    struct step step = read_step(walk);
    bool plain = step.finds_elements && goes(&step, " child descendant ");
    step_free(&step);
    buffer_add(candidates, start, (size_t)(walk->at - start));
    struct spot spot = {.level = goes_on(walk) ? ABOVE : INSIDE};
    for (start = walk->at; take(walk, "["); start = walk->at) {
        walk->looks = false;
        walk->reach->whole |= read_predicate(walk, spot);
        if (!walk->looks)
            buffer_add(candidates, start, (size_t)(walk->at - start));
    }
    return plain;
}

struct reach_rows reach_add_rows(struct reach *reach, const char *expression)
{
    struct walk walk = {reach, expression, .copied = expression};
    struct buffer candidates = {0};
    char *root = NULL;
    bool plain = true;
    bool single = true;
    for (bool first = true; plain && *after_blanks(walk.at); first = false) {
        bool further = take(&walk, "|");
        bool deep = take(&walk, "//");
        bool joined = take(&walk, "/") || deep || further || first;
        buffer_format(&candidates, "%s%s", further ? "|" : "", deep ? "//" : "/");
        plain = joined && read_row_step(&walk, &candidates);
        single = single && !further;
        if (first && !deep)
            root = text_copy(candidates.data);
    }
    reach->whole |= !plain;
    if (!plain || !single)
        text_replace(&root, NULL);
    struct reach_rows made = {plain ? buffer_take(&candidates) : text_copy(expression), root};
    buffer_free(&candidates);
    buffer_free(&walk.loose);
    return made;
}

void reach_free(struct reach *reach)
{
    for (size_t i = 0; i < reach->count; i++)
        free(reach->landmarks[i].name);
    free(reach->landmarks);
}
