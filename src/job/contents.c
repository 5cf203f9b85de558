#include "eoio/job/contents.h"

#include "eoio/base/memory.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* libxml2 counts a document's bytes in an int. */
    PARSE_LIMIT = 1 << 30,
};

static const char *const kind_words[] = {
    [TARGET_FOLDER] = "a target folder",
    [TARGET_HTTP] = "an HTTP URL",
    [TARGET_COMMAND] = "a command",
    [TARGET_DATABASE] = "a database",
};

void contents_try(struct page page, const char *name, struct content_settings part)
{
    if (!page_find(page, name))
        return;
    struct error err = {0};
    content_free(content_new(&part, &err));
    page_blame(page, name, &err);
}

/* Tries each member of a family, which `list`, a part of `all`, gains one by one. */
static void read_members(struct page page, const char *family, struct texts *list,
                         const struct content_settings *all)
{
    struct texts pairs = {0};
    page_family(page, family, &pairs);
    const struct answer *answer = NULL;
    for (size_t i = 0; i < pairs.count; i++) {
        answer = page_next(page, family, answer);
        texts_add(list, pairs.items[i]);
        contents_try(
            page, answer->name,
            (struct content_settings){.namespaces = all->namespaces, .fields = all->fields});
    }
    texts_free(&pairs);
}

static char *read_source(struct page page, const char *name)
{
    const char *text = page_unquoted(page, name);
    const char *regex = text ? value_after(text, "regex") : NULL;
    if (!regex)
        return text_copy(text);
    if (!*regex)
        page_fail(page, name, "needs an expression after the word regex");
    page_fold(page, name, strlen("regex"));
    return text_format("regex %s", regex);
}

static void read_queries(struct form *form, struct content_settings *content)
{
    struct page sequence = page_of(form, SECTION_SEQUENCE);
    struct page duplicates = page_of(form, SECTION_DUPLICATES);
    struct page ack = page_of(form, SECTION_ACK);
    content->seq_from = read_source(sequence, "seq_from");
    content->lane_from = read_source(sequence, "lane_from");
    content->key = text_copy(page_unquoted(duplicates, "key"));
    content->key_regex = text_copy(page_text(duplicates, "regex"));
    content->reference = text_copy(page_text(ack, "reference"));
    read_members(page_of(form, SECTION_CONTENT), "namespace.", &content->namespaces, content);
    read_members(sequence, "namespace.", &content->namespaces, content);
    read_members(duplicates, "namespace.", &content->namespaces, content);
    read_members(duplicates, "field.", &content->fields, content);

    struct texts known = content->namespaces;
    contents_try(sequence, "seq_from",
                 (struct content_settings){.seq_from = content->seq_from, .namespaces = known});
    contents_try(sequence, "lane_from",
                 (struct content_settings){.lane_from = content->lane_from, .namespaces = known});
    contents_try(duplicates, "key",
                 (struct content_settings){.key = content->key, .namespaces = known});
    contents_try(duplicates, "regex", (struct content_settings){.key_regex = content->key_regex});
    contents_try(ack, "reference",
                 (struct content_settings){.reference = content->reference, .namespaces = known});
}

static struct packing_steps read_steps(struct page page, const char *name)
{
    struct packing_steps steps = {0};
    struct error err = {0};
    if (page_text(page, name))
        value_steps(page_text(page, name), &steps, &err);
    page_blame(page, name, &err);
    page_fold(page, name, SIZE_MAX);
    return steps;
}

static char *read_key_path(struct page page, const char *name)
{
    const char *text = page_text(page, name);
    for (const char *at = text ? strchr(text, '{') : NULL; at; at = strchr(at + 1, '{'))
        if (!text_starts(at, "{lane}"))
            page_fail(page, name, "a path may hold {lane}, in lower case, and no other {...}");
    return page_path(page, name);
}

static void read_packing(struct form *form, struct packing_settings *packing)
{
    struct page page = page_of(form, SECTION_PGP);
    packing->unpack = read_steps(page_of(form, SECTION_CONTENT), "unpack");
    packing->secret_key = read_key_path(page, "secret_key");
    packing->passphrase_file = read_key_path(page, "passphrase_file");
    packing->sender_key = read_key_path(page, "sender_key");
    packing->recipient_key = read_key_path(page, "recipient_key");
    packing->armor = page_choice(page, "armor", "no|yes");
}

void contents_read(struct form *form, struct settings *job)
{
    struct page page = page_of(form, SECTION_CONTENT);
    struct page duplicates = page_of(form, SECTION_DUPLICATES);
    struct content_settings *content = &job->content;
    content->schema = page_path(page, "schema");
    content->check = page_path(page, "check");
    content->max_size = page_size(page, "max_size", PARSE_LIMIT);
    content->timeout = (uint64_t)page_duration(page, "timeout", 1);
    content->memory = page_size(page, "memory", INT64_MAX);
    read_queries(form, content);
    read_packing(form, &job->packing);
    job->pgp_passphrase.file = job->packing.passphrase_file;
    job->flag_duplicates = page_choice(duplicates, "action", "skip|flag");
    job->key_scope =
        page_find(duplicates, "scope") ? page_choice(duplicates, "scope", "job|lane") : SCOPE_UNSET;
    job->retention = page_duration(duplicates, "retention", 0);
}

struct page contents_source(struct page page, const char *key)
{
    return page_find(page, key) ? page : page_of(page.form, SECTION_CONTENT);
}

/* Where a folder tells files apart, their names alone would meet on the target. */
static bool needs_staged_folders(const struct settings *view)
{
    if (view->target.kind != TARGET_FOLDER || !view->pattern || !pattern_depth(view->pattern))
        return false;
    const char *text = pattern_text(view->pattern);
    const char *part = strchr(text, '{');
    return part && strchr(part, '/');
}

static void read_name(struct page target, struct settings *view)
{
    struct page page = contents_source(target, "name");
    struct content_settings *content = &view->content;
    content->name = page_says_none(page, "name") ? NULL : text_copy(page_unquoted(page, "name"));
    if (!content->name && needs_staged_folders(view))
        content->name = text_copy("{path}");
    bool has_folders =
        content->name && (strchr(content->name, '/') || strcasestr(content->name, "{path}"));
    view->target.subfolders = has_folders;
    if (has_folders && view->target.kind != TARGET_FOLDER)
        page_fail(page, "name",
                  "holds a folder, but [%s] is %s; give it a name without / and {path}",
                  page_heading(target)->title, kind_words[view->target.kind]);
    contents_try(page, "name",
                 (struct content_settings){.name = content->name,
                                           .key = content->key,
                                           .key_regex = content->key_regex,
                                           .namespaces = content->namespaces});
}

/* OData takes other bytes as a media resource, which has a type of its own. */
static bool takes_only_documents(const struct http_settings *http)
{
    return http->protocol != HTTP_PLAIN && !(http->protocol == HTTP_ODATA && http->content_type);
}

void contents_read_target(struct page page, struct settings *view)
{
    struct page mapping = contents_source(page, "transform");
    view->content.transform =
        page_says_none(mapping, "transform") ? NULL : page_path(mapping, "transform");
    view->packing.pack = read_steps(contents_source(page, "pack"), "pack");
    if (view->packing.pack.count && takes_only_documents(&view->target.http))
        page_fail(contents_source(page, "pack"), "pack",
                  "cannot go with the protocol of [%s], whose body is a document; give that target "
                  "pack = none",
                  page_heading(page)->title);
    if (view->packing.pack.count && page_find(page, "rows"))
        page_fail(contents_source(page, "pack"), "pack",
                  "cannot go with the rows of [%s], which are read from plain text; give that "
                  "target pack = none",
                  page_heading(page)->title);
    read_name(page, view);
    if (view->main)
        view->content.reference = NULL;
    if (view->content.reference && (view->target.kind == TARGET_FOLDER || view->target.database))
        page_fail(page_of(page.form, SECTION_ACK), "reference",
                  "has no meaning for %s, which gives no reply", kind_words[view->target.kind]);
}

static bool has_pgp(const struct packing_steps *steps)
{
    return packing_has_step(steps, PACKING_PGP);
}

/* Else a file that was meant to be encrypted could leave as plain text. */
static void refuse_overruled(struct form *form, const char *key)
{
    struct page target = page_of(form, SECTION_TARGET);
    struct page content = page_of(form, SECTION_CONTENT);
    bool used = !page_find(content, key);
    do
        used = used || !page_find(target, key);
    while (page_turn(&target));
    if (!used)
        page_fail(content, key, "has no effect, as every target has its own %s", key);
}

static void check_lane_in_paths(struct page page, const struct settings *job, bool opens)
{
    static const char *const keys[] = {"secret_key", "passphrase_file", "sender_key",
                                       "recipient_key"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const char *path = page_text(page, keys[i]);
        if (!path || !strstr(path, "{lane}"))
            continue;
        if (!pattern_has_lanes(job->pattern))
            page_fail(page, keys[i],
                      "holds {lane}, but the job has no lanes; give [sequence] pattern a {lane}");
        else if (opens && job->content.lane_from && !text_equal(keys[i], "recipient_key"))
            page_fail(page, keys[i],
                      "holds {lane}, which lane_from can read only once this key has opened the "
                      "file; take the lane from the file's name or folder instead");
    }
}

static void refuse_sealing(struct page target, const struct settings *view)
{
    for (; view; view = view->next, page_turn(&target))
        if (has_pgp(&view->packing.pack))
            page_fail(contents_source(target, "pack"), "pack",
                      "pgp needs [pgp] recipient_key to encrypt, secret_key to sign, or both");
}

void contents_check_keys(struct form *form, const struct settings *job)
{
    const struct packing_settings *packing = &job->packing;
    struct page page = page_of(form, SECTION_PGP);
    bool opens = has_pgp(&packing->unpack);
    bool seals = has_pgp(&settings_keyed_packing(job)->pack);
    if (!packing->recipient_key && !packing->secret_key)
        refuse_sealing(page_of(form, SECTION_TARGET), job);
    if (opens && !packing->secret_key && !packing->sender_key)
        page_fail(page_of(form, SECTION_CONTENT), "unpack",
                  "pgp needs [pgp] secret_key to decrypt, sender_key to verify, or both");
    if (page_heading(page)->line && !opens && !seals)
        form_fail(form, page_heading(page)->line,
                  "[pgp] has no effect; add unpack = pgp or pack = pgp to [content]");
    if (packing->sender_key && !opens)
        page_fail(page, "sender_key",
                  "has no effect without [content] unpack = pgp, so no signature would be checked");
    if (packing->recipient_key && !seals)
        page_fail(page, "recipient_key",
                  "has no effect without pack = pgp, so files would leave as plain text");
    if (packing->armor && !seals)
        page_fail(page, "armor",
                  "has no effect without pack = pgp; armoured files are read without it");
    check_lane_in_paths(page, job, opens);
    refuse_overruled(form, "pack");
    refuse_overruled(form, "transform");
    refuse_overruled(form, "name");
}

void contents_free(struct settings *job)
{
    struct content_settings *content = &job->content;
    free(content->schema);
    free(content->check);
    free(content->seq_from);
    free(content->lane_from);
    free(content->key);
    free(content->key_regex);
    free(content->reference);
    texts_free(&content->namespaces);
    texts_free(&content->fields);
    free(job->packing.secret_key);
    free(job->packing.passphrase_file);
    free(job->packing.sender_key);
    free(job->packing.recipient_key);
}

void contents_free_target(struct settings *view)
{
    free(view->content.transform);
    free(view->content.name);
}
