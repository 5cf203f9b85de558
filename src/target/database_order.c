#include "eoio/target/database_order.h"

#include "eoio/base/memory.h"

static void carry_rows(struct message *message, struct row_settings *rows)
{
    message_carry_text(message, &rows->path);
    message_carry_texts(message, &rows->columns);
    message_carry_texts(message, &rows->namespaces);
    message_carry_text(message, &rows->encoding);
    char separator = (char)message_number(message, (unsigned char)rows->separator);
    enum totals_rule totals = (enum totals_rule)message_number(message, rows->totals);
    bool allow_empty = message_number(message, rows->allow_empty);
    if (message->offset) {
        rows->separator = separator;
        rows->totals = totals;
        rows->allow_empty = allow_empty;
    }
}

void order_carry_settings(struct message *message, struct database_settings *settings,
                          char **directory, uint64_t *timeout)
{
    message_carry_text(message, &settings->odbc);
    message_carry_text(message, &settings->password.file);
    message_carry_text(message, &settings->password.env);
    message_carry_text(message, &settings->sql);
    message_carry_text(message, &settings->table);
    message_carry_text(message, &settings->owner);
    message_carry_number(message, &settings->max_size);
    message_carry_text(message, directory);
    message_carry_number(message, timeout);
    if (message_number(message, settings->rows != NULL) && !settings->rows)
        settings->rows = memory_new(1, sizeof *settings->rows);
    if (settings->rows)
        carry_rows(message, settings->rows);
}

void order_carry(struct message *message, struct order *order)
{
    order->kind = (enum order_kind)message_number(message, order->kind);
    message_carry_number(message, &order->time);
    order->wary = message_number(message, order->wary);
    message_carry_texts(message, &order->keys);
    message_carry_texts(message, &order->names);
    message_carry_texts(message, &order->lanes);
    message_carry_texts(message, &order->seqs);
    message_carry_bytes(message, &order->sizes);
    message_carry_bytes(message, &order->bodies);
}

void order_carry_report(struct message *message, struct order_report *report)
{
    report->step = (enum order_step)message_number(message, report->step);
    message_carry_number(message, &report->done);
    message_carry_number(message, &report->file);
    message_carry_number(message, &report->offset);
    if (report->step != STEP_FINISHED)
        return;
    message_carry_error(message, &report->error);
    report->unknown = message_number(message, report->unknown);
    report->absent = message_number(message, report->absent);
    message_carry_bytes(message, &report->there);
    message_carry_texts(message, &report->notes);
}

void order_carry_reply(struct message *message, struct buffer *bytes, struct error *error)
{
    message_carry_bytes(message, bytes);
    message_carry_error(message, error);
}

void order_free(struct order *order)
{
    texts_free(&order->keys);
    texts_free(&order->names);
    texts_free(&order->lanes);
    texts_free(&order->seqs);
    buffer_free(&order->sizes);
    buffer_free(&order->bodies);
    *order = (struct order){0};
}

void order_report_free(struct order_report *report)
{
    error_clear(&report->error);
    buffer_free(&report->there);
    texts_free(&report->notes);
    *report = (struct order_report){0};
}
