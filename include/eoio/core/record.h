#ifndef EOIO_CORE_RECORD_H
#define EOIO_CORE_RECORD_H

/* Audit records. docs/audit.md has their events and fields.
 *
 * A lane moves only by `delivered` without out_of_order, `passed`, `skipped`, `reset`, `restated`
 * and `target_added`, each for the record's own target.
 * `lane` is absent for the lane without a name, `period` without periods, and flags when false. */

#include "eoio/base/json.h"
#include "eoio/core/entry.h"

json_t *record_new(const char *event);
json_t *record_of_entry(const char *event, const struct entry *entry);

/* For the record by which a file enters. */
void record_put_origin(json_t *record, const struct entry *entry);

/* As users call it: "main" where the record names none. */
const char *record_target(const json_t *record);

/* An unsorted entry has only what its name gave. */
bool record_has_number(const struct entry *entry);
void record_put_entry_place(json_t *record, const struct entry *entry);
void record_put_place(json_t *record, const char *lane, const struct position *position);
bool record_get_position(const json_t *record, struct position *position);

/* The end of a skipped range, which lies in the period of its start. */
void record_put_through(json_t *record, const struct position *through);
bool record_get_through(const json_t *record, struct position *through);

void record_put_rules(json_t *record, const struct order_rules *rules);
bool record_get_rules(const json_t *record, struct order_rules *rules);

/* The exported line, without its newline. `previous` is the line before, or NULL for the first. */
char *record_line(const json_t *record, int64_t n, int64_t time, const char *previous);
/* 0 if it cannot be read. */
int64_t record_time(const json_t *record);

/* A checkpoint stands in for pruned records: lines that say where the log stood after them. This
 * appends one about `target` to an array, which owns it. */
json_t *record_checkpoint(json_t *checkpoint, const char *kind, const char *target);
/* A NULL `kind` is any. */
bool record_is_checkpoint(const json_t *line, const char *kind);

#endif
