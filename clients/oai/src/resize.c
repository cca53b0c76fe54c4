#include "resize.h"

#include <math.h>

#include "cell.h"

static uint32_t least(uint32_t a, uint32_t b) { return a < b ? a : b; }

/* For what was last reported and no later grant has room for. */
static uint32_t blocks_needed(const slot_plan* plan, int i) {
  const ue_state* ue = plan->ues[i];
  uint32_t left = ue->reported_bytes;
  for (int harq = 0; harq < HARQ_PROCESSES; harq++)
    if (ue->sent[harq].slot > ue->report_slot) left -= least(left, ue->sent[harq].room_bytes);
  if (!left) return 0;
  const uint32_t blocks = (uint32_t)ceilf((float)(left + OVERHEAD_BYTES) / plan->links[i].block_bytes);
  return blocks > plan->min_blocks ? blocks : plan->min_blocks;
}

void resize_to_new_reports(slot_plan* plan, uint64_t asked_slot, uint64_t bulk_slot) {
  int bulk = -1;
  for (int i = 0; i < plan->count; i++) {
    const bool is_bulk = plan->ues[i]->reported_bytes && plan->ues[i]->burst_heard_slot < bulk_slot;
    if (is_bulk && (bulk < 0 || plan->blocks[i] > plan->blocks[bulk])) bulk = i;
  }
  const uint32_t bulk_had = bulk < 0 ? 0 : plan->blocks[bulk], unused = plan->spare_blocks;
  uint32_t pool = unused + bulk_had;
  for (int i = 0; i < plan->count; i++) {
    if (plan->ues[i]->burst_heard_slot <= asked_slot) continue;
    pool += plan->blocks[i];
    pool -= plan->blocks[i] = pool < plan->min_blocks ? 0 : least(blocks_needed(plan, i), pool);
  }
  if (bulk >= 0 && pool != unused + bulk_had) {
    const uint32_t share =
        pool < unused + bulk_had ? least(pool, bulk_had) : least(pool - unused, blocks_needed(plan, bulk));
    plan->blocks[bulk] = share < plan->min_blocks ? 0 : share;
  }
  plan->spare_blocks = pool - (bulk < 0 ? 0 : plan->blocks[bulk]);
}
