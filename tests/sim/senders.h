#ifndef EOIO_SIM_SENDERS_H
#define EOIO_SIM_SENDERS_H

/* Senders that shuffle, dawdle, resend and correct, and otherwise do what `ready` says. */

#include "sim/sim.h"

struct document *document_new(struct sim *sim, struct slot *slot, const char *name);
/* NULL if nobody wrote those bytes. */
struct document *document_of_bytes(const struct sim *sim, const struct buffer *bytes);
struct document *document_of_hash(const struct sim *sim, const char *sha256);
bool document_is_staged(const struct sim *sim, const struct document *document);

/* Writes the first half. */
void senders_begin_upload(struct sim *sim, struct document *document);
void senders_act(struct sim *sim);
/* Notes which uploads have stalled. Call on both sides of a jump, and before judging. */
void senders_watch_clock(struct sim *sim);
void senders_finish_uploads(struct sim *sim);
/* Sends all that they still mean to, as far as they may yet. True once nothing is left. */
bool senders_send_rest(struct sim *sim);

#endif
