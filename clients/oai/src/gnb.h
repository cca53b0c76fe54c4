/* What the steering needs of a gNB. oai.c has the only code that knows OAI's structs; the tests have a stand-in.
 * All of these are called from inside the gNB's scheduler. */
#ifndef HETRIC_OAI_GNB_H
#define HETRIC_OAI_GNB_H

#include <stdbool.h>
#include <stdint.h>

enum { MAX_UES = 256, HARQ_PROCESSES = 32 };

typedef struct gnb_ue {
  uint16_t rnti;
  bool requesting; /* The gNB has heard a scheduling request and made no grant since. */
} gnb_ue;

/* What a UE could be granted in one slot. */
typedef struct gnb_link {
  float block_bytes;
  uint32_t max_blocks;   /* 0: no limit. */
  uint32_t resend_bytes; /* The size of a block that waits to be sent again, which goes first. */
  uint32_t five_qi;
} gnb_link;

typedef enum request_order { REQUEST_ANSWER, REQUEST_HOLD, REQUEST_FORGET } request_order;

typedef struct gnb_order {
  uint32_t bytes; /* The size of the transport block. 0: no grant. */
  request_order request;
} gnb_order;

/* A grant for new data. */
typedef struct gnb_grant {
  uint16_t rnti;
  uint8_t harq;
  uint32_t blocks, bytes;
} gnb_grant;

/* Lists the UEs that can be granted, and returns their number. The next two calls keep this order. */
int gnb_list(gnb_ue ues[MAX_UES]);

/* Describes each UE's link in `slot`, when granted `k2` slots before, and returns the slot's free blocks. */
uint32_t gnb_offer(uint64_t slot, int k2, gnb_link links[MAX_UES]);

/* Runs the gNB's own scheduler, which serves the smallest order first. With NULL it decides by itself. */
void gnb_schedule(const gnb_order* orders);

/* Lists what has been granted for `slot`, and returns the number of grants. */
int gnb_granted(uint64_t slot, gnb_grant grants[MAX_UES]);

#endif
