#include "outbox.h"

#include <string.h>

bool hetric_receptions_add(reception_queue* q, const hetric_reception* blocks, uint32_t count) {
  uint32_t written = q->written;
  q->used = true;
  if (count > q->size - (written - q->read)) {
    q->turned_away += count;
    return false;
  }
  for (uint32_t i = 0; i < count; i++) q->ring[(written + i) & (q->size - 1)] = blocks[i];
  q->written = written + count;
  return true;
}

uint8_t* hetric_receptions_put(reception_queue* q, uint8_t* at, table_head* head) {
  if (!q->used) return at;
  uint32_t read = q->read, written = q->written;
  at = hetric_wire_put_receptions(at, (reception_run){q->ring, q->size, read, written - read}, head);
  q->read = written;
  return at;
}

static bool continues_block(const reception_queue* q, uint32_t at) {
  const hetric_reception *before = &q->ring[(at - 1) & (q->size - 1)], *part = &q->ring[at & (q->size - 1)];
  return before->ue_id == part->ue_id && before->slot == part->slot;
}

uint32_t hetric_receptions_trim(reception_queue* q) {
  uint32_t read = q->read, written = q->written;
  if (written - read <= q->size / 2) return 0;
  uint32_t kept_from = written - q->size / 2;
  while (kept_from != written && continues_block(q, kept_from)) kept_from++;
  q->read = kept_from;
  return kept_from - read;
}

static uint32_t drop_older_half(feedback_queue* q) {
  uint32_t dropped = (q->count + 1) / 2;
  size_t size = 0;
  for (uint32_t i = 0; i < dropped; i++) size += q->sizes[i];
  q->count -= dropped;
  q->size -= size;
  memmove(q->bytes, q->bytes + size, q->size);
  memmove(q->sizes, q->sizes + dropped, q->count * sizeof *q->sizes);
  return dropped;
}

uint32_t hetric_feedback_add(feedback_queue* q, const hetric_outcome* outcome) {
  size_t most = hetric_wire_outcome_bytes(outcome->count, outcome->applied ? outcome->applied->count : 0);
  uint32_t dropped = 0;
  while (q->count == WIRE_MAX_FEEDBACK || most > q->capacity - q->size) dropped += drop_older_half(q);
  uint8_t* start = q->bytes + q->size;
  q->sizes[q->count] = (uint32_t)(hetric_wire_put_outcome(start, outcome) - start);
  q->size += q->sizes[q->count++];
  return dropped;
}

uint8_t* hetric_feedback_put(feedback_queue* q, uint8_t* at) {
  memcpy(at, q->bytes, q->size);
  at += q->size;
  q->size = q->count = 0;
  return at;
}
