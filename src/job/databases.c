#include "eoio/job/databases.h"

#include "eoio/base/memory.h"
#include "eoio/job/contents.h"
#include "eoio/target/connection_string.h"
#include "eoio/target/database.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    /* Each is a process and a connection. */
    USUAL_PARALLEL = 4,
    /* With a driver's copies, this stays within the memory that eoio may take. */
    USUAL_PAYLOAD = 16 << 20,
};

static bool is_among(const char *word, const char *words)
{
    char *spaced = text_format(" %s ", word);
    bool found = strcasestr(words, spaced);
    free(spaced);
    return found;
}

struct connection {
    struct buffer string;
    struct buffer label;
    bool has_driver;
};

static void add_attribute(struct page page, struct connection *connection, const char *name,
                          const char *value)
{
    if (is_among(name, " pwd password passwd "))
        page_fail(page, "odbc",
                  "holds a password; keep that in a file or a variable, and name it with "
                  "password_file or password_env");
    if (strstr(*value == '{' ? strrchr(value, '}') : value, " #"))
        page_fail(page, "odbc",
                  "a comment needs a line of its own. If the # is part of a value, put that in {}");
    connection->has_driver |= is_among(name, " driver dsn filedsn ");
    buffer_format(&connection->string, "%s%s=%s", connection->string.size ? ";" : "", name, value);
    if (is_among(name, " driver dsn filedsn server servername servernode host hostname socket port "
                       "database databasename db dbq "))
        buffer_format(&connection->label, "%s%s=%s", connection->label.size ? ";" : "odbc:", name,
                      value);
}

/* Blanks around names and values go, since some drivers would take them as part of those. */
static void read_connection(struct page page, struct target_settings *target)
{
    struct connection connection = {0};
    const char *at = page_unquoted(page, "odbc");
    struct error err = {0};
    for (char *name, *value; connection_string_next(&at, &name, &value, &err);) {
        add_attribute(page, &connection, name, value);
        free(value);
        free(name);
    }
    page_blame(page, "odbc", &err);
    if (!connection.has_driver)
        page_fail(page, "odbc", "needs Driver=NAME or DSN=NAME; odbcinst -q -d lists the drivers");
    target->database->odbc = buffer_take(&connection.string);
    target->label = buffer_take(&connection.label);
}

static size_t identifier_size(const char *text)
{
    size_t size = 0;
    while (isalpha((unsigned char)text[size]) || text[size] == '_' ||
           (size && isdigit((unsigned char)text[size])))
        size++;
    return size;
}

/* The name is the one thing that eoio splices into a statement. */
static char *read_table(struct page page)
{
    const char *name = page_text(page, "table");
    const char *last = name;
    while (identifier_size(last) && last[identifier_size(last)] == '.')
        last += identifier_size(last) + 1;
    if (!*last || last[identifier_size(last)])
        page_fail(page, "table",
                  "\"%s\" is not a name of letters, digits and _, such as eoio_deliveries or "
                  "orders.eoio_deliveries",
                  name);
    return text_copy(name);
}

static void check_column(struct page page, const char *key, bool csv)
{
    const char *name = key + strlen("column.");
    if (name[identifier_size(name)])
        page_fail(page, key, "a parameter's name has letters, digits and _, with no digit first");
    if (is_among(name, " payload file lane seq key "))
        page_fail(page, key, "eoio gives :%s itself; choose another name", name);
    struct error err = {0};
    value_without_comment(page_find(page, key)->value, csv ? SYNTAX_TEXT : SYNTAX_XPATH, &err);
    page_blame(page, key, &err);
    if (csv)
        page_unquoted(page, key);
}

static void refuse_unless(struct page page, const char *name, bool fits, const char *rows)
{
    if (!fits && page_find(page, name))
        page_fail(page, name, "has no meaning where rows is %s", rows);
}

/* Compiles the settings as far as they are read, so that a mistake gets the line of `name`. */
static void try_rows(struct page page, const char *name, struct row_settings rows)
{
    struct error err = {0};
    if (!page.form->error.kind)
        row_reader_free(row_reader_new(&rows, &err));
    page_blame(page, name, &err);
}

static void read_namespaces(struct page page, const struct settings *job, struct row_settings *rows)
{
    for (size_t i = 0; i < job->content.namespaces.count; i++)
        texts_add(&rows->namespaces, job->content.namespaces.items[i]);
    struct texts known = rows->namespaces;
    page_family(page, "namespace.", &rows->namespaces);
    known.items = rows->namespaces.items;
    for (const struct answer *at = NULL; (at = page_next(page, "namespace.", at));) {
        known.count++;
        refuse_unless(page, at->name, rows->path, "csv");
        contents_try(page, at->name, (struct content_settings){.namespaces = known});
    }
}

static void read_columns(struct page page, struct row_settings *rows)
{
    if (!page_next(page, "column.", NULL))
        page_fail(page, "rows", "needs a column.NAME = %s for each value of a row",
                  rows->path ? "XPATH" : "HEADING");
    for (const struct answer *at = NULL; (at = page_next(page, "column.", at));)
        check_column(page, at->name, !rows->path);
    page_family(page, "column.", &rows->columns);
    struct row_settings one = *rows;
    one.columns.count = 1;
    for (const struct answer *at = NULL; rows->path && (at = page_next(page, "column.", at));) {
        try_rows(page, at->name, one);
        one.columns.items++;
    }
}

static struct row_settings *read_rows(struct page page, const struct settings *job)
{
    const char *text = page_unquoted(page, "rows");
    if (!text)
        return NULL;
    struct row_settings *rows = memory_new(1, sizeof *rows);
    bool csv = strcasecmp(text, "csv") == 0;
    page_fold(page, "rows", csv ? SIZE_MAX : 0);
    rows->path = csv ? NULL : text_copy(text);
    rows->allow_empty = page_choice(page, "allow_empty", "no|yes");
    refuse_unless(page, "separator", csv, "an XPath");
    refuse_unless(page, "encoding", csv, "an XPath");
    refuse_unless(page, "totals", csv, "an XPath");
    rows->totals = page_choice(page, "totals", "invalid|skip|load");
    rows->separator = "\0,;\t|"[page_choice(page, "separator", "auto|comma|semicolon|tab|bar")];
    page_fold(page, "encoding", SIZE_MAX);
    rows->encoding = text_copy(page_text(page, "encoding"));
    read_namespaces(page, job, rows);
    try_rows(page, csv ? "encoding" : "rows", *rows);
    read_columns(page, rows);
    return rows;
}

void databases_read_target(struct page page, const struct settings *job,
                           struct target_settings *target)
{
    struct database_settings *database = target->database = memory_new(1, sizeof *database);
    page_points_at(page, PLACE_DATABASE);
    read_connection(page, target);
    database->password = page_secret(page, "password");
    page_required(page, "sql", "name the file of the statements that load a file or a row");
    database->sql = page_path(page, "sql");
    database->table = read_table(page);
    database->rows = read_rows(page, job);
    database->owner = text_format("%s%s%s", job->name ? job->name : "", target->name ? "/" : "",
                                  target->name ? target->name : "");
    bool sized = page_find(page_of(page.form, SECTION_CONTENT), "max_size");
    database->max_size = sized ? job->content.max_size : USUAL_PAYLOAD;
    if (!page_find(page, "parallel"))
        target->parallel = USUAL_PARALLEL;
}

void databases_free_target(struct database_settings *database)
{
    if (!database)
        return;
    struct row_settings *rows = database->rows;
    if (rows) {
        free(rows->path);
        free(rows->encoding);
        texts_free(&rows->columns);
        texts_free(&rows->namespaces);
        free(rows);
    }
    free(database->odbc);
    secret_free(&database->password);
    free(database->sql);
    free(database->table);
    free(database->owner);
    free(database);
}
