/* Receptions and feedback that wait for a slot to carry them. When room runs out the oldest go, and are counted. */
#ifndef HETRIC_OUTBOX_H
#define HETRIC_OUTBOX_H

#include <stdatomic.h>

#include "wire.h"

#pragma GCC visibility push(hidden)

/* A ring with one writer and one reader, which may be two threads. */
typedef struct {
  hetric_reception* ring;
  uint32_t size; /* A power of two. */
  _Atomic uint32_t written, read;
  _Atomic uint32_t turned_away; /* Since the reader last asked. */
  atomic_bool used;
} reception_queue;

bool hetric_receptions_add(reception_queue* q, const hetric_reception* blocks, uint32_t count);
/* Empties the ring into a frame. */
uint8_t* hetric_receptions_put(reception_queue* q, uint8_t* at, table_head* head);
/* Makes room while nothing can be sent, which the writer cannot do. Returns how many were dropped. */
uint32_t hetric_receptions_trim(reception_queue* q);

/* Entries as they go on the wire, one after another. */
typedef struct {
  uint8_t* bytes;
  size_t capacity, size;
  uint32_t count;
  uint32_t sizes[WIRE_MAX_FEEDBACK];
} feedback_queue;

/* The capacity must hold at least two of the largest entries. Returns how many older ones were dropped. */
uint32_t hetric_feedback_add(feedback_queue* q, const hetric_outcome* outcome);
uint8_t* hetric_feedback_put(feedback_queue* q, uint8_t* at);

#pragma GCC visibility pop

#endif
