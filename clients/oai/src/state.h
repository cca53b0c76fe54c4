/* What the plug-in remembers. Slots count from the second cycle of frame numbers, so that 0 can mean never. */
#ifndef HETRIC_OAI_STATE_H
#define HETRIC_OAI_STATE_H

#include <stdbool.h>
#include <stdint.h>

#include "gnb.h"

typedef struct ue_state {
  uint16_t rnti; /* 0: this entry is free. */
  uint64_t listed_slot, granted_slot;
  uint64_t request_slot; /* Of a request that no grant covers. */
  bool request_is_news;  /* hetric has not been told of it. */
  uint64_t report_slot;
  uint32_t reported_bytes;
  uint64_t burst_heard_slot; /* When the gNB last learned that its empty buffer had filled. */
  struct {
    uint64_t slot; /* Of the block's first transmission. 0 once it is decoded. */
    uint32_t room_bytes;
  } sent[HARQ_PROCESSES];
} ue_state;

#endif
