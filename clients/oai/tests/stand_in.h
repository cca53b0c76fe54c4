/* A small gNB and its UEs, behind gnb.h, with the timing of OAI's sample cell: DDDDDDDSUU, K2 of 3, a scheduling request
 * in each S slot, and a scheduler that has heard the air up to 7 slots before. */
#ifndef STAND_IN_H
#define STAND_IN_H

#include "gnb.h"
#include "steering.h"

enum { UES = 3, BLOCKS = 100, BLOCK_BYTES = 50, K2 = 3, HEARD_SLOTS_AGO = 7, CYCLE = 20480 };

typedef struct stand_in_ue {
  uint16_t rnti; /* 0: not attached. */
  uint32_t buffer_bytes;
  bool must_request;
  int lose_blocks; /* So many of its next blocks are kept in `lost`, and not decoded. */
  struct {
    int harq;
    uint32_t size;
    uint8_t pdu[BLOCKS * BLOCK_BYTES];
  } lost;
  /* What the gNB knows. */
  bool requesting;
  uint32_t estimate_bytes, resend_bytes;
  int next_harq;
} stand_in_ue;

extern stand_in_ue ues[UES];
extern uint64_t now;
extern const cell_layout sample_cell;

steering* start_gnb(hetric* controller, uint64_t first_slot);

void arrive(int ue, uint32_t bytes);

/* The air of slot `now` - 7, then the scheduler of slot `now`. */
void step(steering* s, bool steer);

uint32_t blocks_granted(int ue, uint64_t slot);

#endif
