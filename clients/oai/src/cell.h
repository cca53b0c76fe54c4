/* What stays the same in a running cell, and its description for hetric. */
#ifndef HETRIC_OAI_CELL_H
#define HETRIC_OAI_CELL_H

#include <stddef.h>
#include <stdint.h>

enum {
  MAX_PERIOD_SLOTS = 160,
  MAX_K2 = 32,
  /* What each grant loses to a subheader, a buffer report and a power report. */
  OVERHEAD_BYTES = 8,
};

typedef struct uplink_slot {
  uint8_t symbols; /* Of PUSCH. 0: the slot has none, or no grant can reach it. */
  uint8_t k2;      /* How many slots earlier its last grants are sent. */
} uplink_slot;

typedef struct cell_layout {
  int numerology;
  int blocks, min_grant_blocks, max_grants;
  int hearing_slots; /* The scheduler of slot n has heard slot n less this. */
  int period_slots;
  uplink_slot slots[MAX_PERIOD_SLOTS];
} cell_layout;

static inline int cell_slots_per_frame(const cell_layout* cell) { return 10 << cell->numerology; }

static inline uplink_slot cell_slot(const cell_layout* cell, uint64_t slot) {
  return cell->slots[slot % (uint64_t)cell->period_slots];
}

/* What a block carries in this slot, as a share of what it carries in a whole uplink slot. */
float cell_share(const cell_layout* cell, uint64_t slot);

int cell_request_period_slots(const cell_layout* cell);

/* The `uplink` section of a network's file. */
void cell_describe(const cell_layout* cell, char* text, size_t size);

#endif
