/* The local transport's frames. docs/c.md has the format, and controller/hetric/wire is its twin in Python. */
#ifndef HETRIC_WIRE_H
#define HETRIC_WIRE_H

#include <stdbool.h>

#include "hetric.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "hetric's local transport is little-endian"
#endif

#pragma GCC visibility push(hidden)

enum { WIRE_VERSION = 1 };
enum { WIRE_OPEN = 1, WIRE_SLOT = 3, WIRE_GRANTS = 4, WIRE_END = 7, WIRE_ERROR = 8 };
enum { WIRE_MAX_UES = 4096, WIRE_MAX_CELLS = 256, WIRE_MAX_GROUPS = 8, WIRE_MAX_FEEDBACK = 256 };
enum { WIRE_MAX_NAME = 512, WIRE_MAX_DESCRIPTION = 512 * 1024, WIRE_MAX_ERROR = 4096 };

typedef struct {
  uint32_t size; /* Of the body that follows. */
  uint16_t kind, version;
} frame_head;

typedef struct {
  uint32_t rows, present;
} table_head;

typedef struct {
  uint64_t slot, fallback_slots;
  float input_age_ms;
  uint16_t feedback, lost;
  table_head ues, cross, backhaul, free_blocks, buffers, received;
} slot_head;

/* Before an outcome and what was applied, or before grants and priorities. */
typedef struct {
  uint64_t slot;
  table_head first, second;
} pair_head;

/* Receptions in a ring whose size is a power of two. */
typedef struct {
  const hetric_reception* ring;
  uint32_t size, first, count;
} reception_run;

/* The most that each part can take. Writers rely on these, and check nothing. */
size_t hetric_wire_report_bytes(uint32_t ues, uint32_t cells, uint32_t receptions);
size_t hetric_wire_outcome_bytes(uint32_t rows, uint32_t applied_rows);
size_t hetric_wire_grants_bytes(uint32_t ues);

/* Each writes at `at`, which is a multiple of 8, and returns where it stopped. */
uint8_t* hetric_wire_put_report(uint8_t* at, const hetric_report* report, slot_head* head);
uint8_t* hetric_wire_put_receptions(uint8_t* at, reception_run run, table_head* head);
uint8_t* hetric_wire_put_outcome(uint8_t* at, const hetric_outcome* outcome);

/* Points `grants` into `body`, which is aligned to 8. False unless it is exactly a GRANTS frame's body. */
bool hetric_wire_get_grants(const uint8_t* body, size_t size, uint64_t* slot, hetric_grants* grants);

#pragma GCC visibility pop

#endif
