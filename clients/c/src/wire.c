#include "wire.h"

#include <string.h>

_Static_assert(sizeof(frame_head) == 8 && sizeof(slot_head) == 72 && sizeof(pair_head) == 24, "heads are not padded");

/* The bytes of one row, with every column present. */
enum { UE_ROW = 53, BUFFER_ROW = 28, RECEPTION_ROW = 36, OUTCOME_ROW = 24, GRANT_ROW = 21, CELL_ROW = 12 };

typedef struct {
  const void* values;
  size_t width;
} column;

#define COLUMN(pointer) {pointer, sizeof *(pointer)}
#define PUT_TABLE(at, head, rows, ...) \
  put_table(at, head, rows, (column[]){__VA_ARGS__}, sizeof((column[]){__VA_ARGS__}) / sizeof(column))

static size_t padded(size_t size) { return (size + 7) & ~(size_t)7; }

static uint8_t* pad(uint8_t* at) {
  while ((uintptr_t)at % 8) *at++ = 0;
  return at;
}

/* A table with no first column is absent. */
static uint8_t* put_table(uint8_t* at, table_head* head, uint32_t rows, const column* columns, size_t count) {
  *head = (table_head){0};
  if (!columns[0].values || !rows) return at;
  head->rows = rows;
  for (size_t i = 0; i < count; i++) {
    if (!columns[i].values) continue;
    head->present |= 1u << i;
    memcpy(at, columns[i].values, rows * columns[i].width);
    for (uint32_t row = 0; columns[i].width == 1 && row < rows; row++) at[row] = at[row] != 0;
    at += rows * columns[i].width;
  }
  return pad(at);
}

size_t hetric_wire_report_bytes(uint32_t ues, uint32_t cells, uint32_t receptions) {
  size_t per_ue = UE_ROW + WIRE_MAX_GROUPS * BUFFER_ROW + (cells - 1) * sizeof(float);
  size_t rows = ues * per_ue + (size_t)cells * CELL_ROW + (size_t)receptions * RECEPTION_ROW;
  return sizeof(frame_head) + sizeof(slot_head) + padded(rows) + 6 * 8;
}

size_t hetric_wire_outcome_bytes(uint32_t rows, uint32_t applied_rows) {
  return sizeof(pair_head) + padded((size_t)rows * OUTCOME_ROW) + padded((size_t)applied_rows * GRANT_ROW);
}

size_t hetric_wire_grants_bytes(uint32_t ues) {
  return sizeof(pair_head) + padded((size_t)ues * GRANT_ROW) + padded(ues * sizeof(float));
}

uint8_t* hetric_wire_put_report(uint8_t* at, const hetric_report* report, slot_head* head) {
  const hetric_ues* u = &report->ues;
  const hetric_buffers* b = &report->buffers;
  head->slot = report->slot;
  head->input_age_ms = report->input_age_ms;
  at = PUT_TABLE(at, &head->ues, u->count, COLUMN(u->ue_id), COLUMN(u->backlog_bytes), COLUMN(u->cell),
                 COLUMN(u->snr_db), COLUMN(u->backlog_age_slots), COLUMN(u->weight), COLUMN(u->snr_age_slots),
                 COLUMN(u->deadline_ms), COLUMN(u->block_bytes), COLUMN(u->guaranteed_kbps), COLUMN(u->five_qi),
                 COLUMN(u->max_blocks), COLUMN(u->scheduling_request));
  at = PUT_TABLE(at, &head->cross, report->cross_count, COLUMN(report->cross_inr_db));
  at = PUT_TABLE(at, &head->backhaul, report->cell_count, COLUMN(report->backhaul_backlog_bytes));
  at = PUT_TABLE(at, &head->free_blocks, report->cell_count, COLUMN(report->free_blocks));
  return PUT_TABLE(at, &head->buffers, b->count, COLUMN(b->ue_id), COLUMN(b->group), COLUMN(b->backlog_bytes),
                   COLUMN(b->deadline_ms), COLUMN(b->guaranteed_kbps), COLUMN(b->five_qi));
}

uint8_t* hetric_wire_put_receptions(uint8_t* at, reception_run run, table_head* head) {
  *head = (table_head){run.count, 0x3f};
#define PUT_FIELD(field)                                                                        \
  for (uint32_t i = 0; i < run.count; i++, at += sizeof run.ring->field) {                      \
    memcpy(at, &run.ring[(run.first + i) & (run.size - 1)].field, sizeof run.ring->field);      \
  }
  PUT_FIELD(ue_id)
  PUT_FIELD(slot)
  PUT_FIELD(reported_bytes)
  PUT_FIELD(size_bytes)
  PUT_FIELD(data_bytes)
  PUT_FIELD(group)
#undef PUT_FIELD
  return pad(at);
}

uint8_t* hetric_wire_put_outcome(uint8_t* start, const hetric_outcome* o) {
  pair_head head = {.slot = o->slot};
  uint8_t* at = PUT_TABLE(start + sizeof head, &head.first, o->count, COLUMN(o->ue_id), COLUMN(o->delivered_bytes),
                          COLUMN(o->delay_ms), COLUMN(o->packets), COLUMN(o->dropped_bytes));
  const hetric_grants* g = o->applied;
  if (g) {
    at = PUT_TABLE(at, &head.second, g->count, COLUMN(g->ue_id), COLUMN(g->resource_blocks), COLUMN(g->expected_bytes),
                   COLUMN(g->power_dbm), COLUMN(g->joint_detection));
    head.second.present |= 1; /* That nothing was granted is news too. */
  }
  memcpy(start, &head, sizeof head);
  return at;
}

bool hetric_wire_get_grants(const uint8_t* body, size_t size, uint64_t* slot, hetric_grants* grants) {
  pair_head head;
  if (size < sizeof head) return false;
  memcpy(&head, body, sizeof head);
  size_t rows = head.first.rows, ranked = head.second.rows;
  if (head.first.present != 0x1f || head.second.present != 1 || rows > WIRE_MAX_UES || ranked > WIRE_MAX_UES) {
    return false;
  }
  if (size != sizeof head + padded(rows * GRANT_ROW) + padded(ranked * sizeof(float))) return false;
  const uint8_t* at = body + sizeof head;
  *slot = head.slot;
  *grants = (hetric_grants){
      .count = head.first.rows,
      .ue_id = (const void*)at,
      .resource_blocks = (const void*)(at + 8 * rows),
      .expected_bytes = (const void*)(at + 12 * rows),
      .power_dbm = (const void*)(at + 16 * rows),
      .joint_detection = at + 20 * rows,
      .priority_count = head.second.rows,
      .priorities = (const void*)(at + padded(rows * GRANT_ROW)),
  };
  return true;
}
