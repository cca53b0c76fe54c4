/* hetric answers a millisecond or more before the grants are made, and a burst's first buffer report often arrives in
 * between. hetric's grant to that UE was a guess at the burst's size, so the report takes its place. The blocks that
 * this needs or frees come from or go to bulk: a UE whose buffer has not been empty for long. No other grant changes. */
#ifndef HETRIC_OAI_RESIZE_H
#define HETRIC_OAI_RESIZE_H

#include "state.h"

typedef struct slot_plan {
  int count;
  ue_state* const* ues;
  const gnb_link* links;
  uint32_t* blocks; /* For each UE. */
  uint32_t spare_blocks, min_blocks;
} slot_plan;

/* hetric was asked in `asked_slot`. A burst heard of before `bulk_slot` that has not ended is bulk. */
void resize_to_new_reports(slot_plan* plan, uint64_t asked_slot, uint64_t bulk_slot);

#endif
