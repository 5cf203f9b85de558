#include "eoio/store/row.h"

#include <stdio.h>

static const char *borrow(struct row *row)
{
    return (const char *)sqlite3_column_text(row->query, row->column++);
}

int64_t row_number(struct row *row)
{
    return sqlite3_column_int64(row->query, row->column++);
}

unsigned row_choice(struct row *row, unsigned highest)
{
    uint64_t value = (uint64_t)row_number(row);
    if (value <= highest)
        return (unsigned)value;
    db_damaged(row->db, "a value is out of range");
    return 0;
}

char *row_text(struct row *row)
{
    return text_copy(borrow(row));
}

char *row_name(struct row *row)
{
    const char *name = borrow(row);
    return text_copy(name ? name : "");
}

struct digest row_digest(struct row *row)
{
    struct digest digest = {0};
    const char *hex = borrow(row);
    snprintf(digest.hex, sizeof digest.hex, "%s", hex ? hex : "");
    return digest;
}

bool row_position(struct row *row, struct position *position)
{
    const char *key = borrow(row);
    *position = (struct position){0};
    if (key && !position_from_key(key, position))
        db_damaged(row->db, "a position cannot be read");
    return key != NULL;
}

struct texts row_names(struct db *db, sqlite3_stmt *query)
{
    struct texts names = {0};
    while (db_row(db, query)) {
        const char *name = (const char *)sqlite3_column_text(query, 0);
        texts_add(&names, name ? name : "");
    }
    return names;
}
