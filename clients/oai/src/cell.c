#include "cell.h"

#include <stdio.h>

enum { WHOLE_SLOT_SYMBOLS = 13, WINDOW_SLOTS = 128 };

/* OAI's usual DMRS takes half of one, two or three symbols, by the length of the PUSCH. */
static float data_symbols(int symbols) { return (float)symbols - 0.5f * (symbols < 5 ? 1 : symbols < 8 ? 2 : 3); }

float cell_share(const cell_layout* cell, uint64_t slot) {
  const int symbols = cell_slot(cell, slot).symbols;
  if (symbols >= WHOLE_SLOT_SYMBOLS) return 1;
  return symbols ? data_symbols(symbols) / data_symbols(WHOLE_SLOT_SYMBOLS) : 0;
}

/* OAI takes the shortest period that the numerology allows and that reaches the first uplink slot. */
int cell_request_period_slots(const cell_layout* cell) {
  int first = 0, period = cell->numerology < 2 ? 10 : 5 << cell->numerology;
  while (first < cell->period_slots && !cell->slots[first].symbols) first++;
  while (period <= first) period *= 2;
  return period;
}

void cell_describe(const cell_layout* cell, char* text, size_t size) {
  char pattern[MAX_PERIOD_SLOTS + 1] = "";
  float special_share = 0;
  for (int slot = 0; slot < cell->period_slots; slot++) {
    const float share = cell_share(cell, (uint64_t)slot);
    pattern[slot] = share == 1 ? 'U' : share > 0 ? 'S' : 'D';
    if (pattern[slot] == 'S') special_share = share;
  }
  const double slot_ms = 1.0 / (1 << cell->numerology);
  snprintf(text, size,
           "uplink: {slot_ms: %g, tdd_pattern: %s, special_slot_share: %.4f, request_period_ms: %g, "
           "bandwidth_mhz: %g, resource_blocks: %d, min_grant_blocks: %d, max_grants_per_slot: %d, "
           "overhead_bytes: %d, feedback_window_slots: %d, packet_bytes: 1, power_limited: false, "
           "power_levels_dbm: [23]}",
           slot_ms, pattern, special_share, cell_request_period_slots(cell) * slot_ms, cell->blocks * 0.18 / slot_ms,
           cell->blocks, cell->min_grant_blocks, cell->max_grants, OVERHEAD_BYTES, WINDOW_SLOTS);
}
