/* A toy base station: three UEs, 1 ms slots, and grants asked for two slots ahead. Usage: cell [SLOTS] */
#include <hetric.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { UES = 3, BLOCKS = 50, BLOCK_BYTES = 40, AHEAD = 2 };

static const uint64_t ue_id[UES] = {0x4601, 0x4602, 0x4603};
static const float block_bytes[UES] = {BLOCK_BYTES, BLOCK_BYTES, BLOCK_BYTES};
static uint32_t backlog_bytes[UES];

/* The UE sends at once, and the block is always decoded. */
static void transmit(hetric* h, uint64_t slot, uint64_t id, uint32_t blocks) {
  uint32_t* backlog = &backlog_bytes[id - ue_id[0]];
  uint32_t size = blocks * BLOCK_BYTES, data = size < *backlog ? size : *backlog;
  *backlog -= data;
  hetric_reception block = {.slot = slot, .ue_id = id, .size_bytes = size, .data_bytes = data};
  block.reported_bytes = *backlog;
  hetric_receive(h, &block, 1);
}

static void serve(hetric* h, uint64_t slot) {
  hetric_grants grants;
  if (hetric_take(h, slot, 0, &grants) == HETRIC_OK) {
    for (uint32_t i = 0; i < grants.count; i++) transmit(h, slot, grants.ue_id[i], grants.resource_blocks[i]);
    return;
  }
  /* Our own scheduler is a round robin. */
  uint32_t blocks = BLOCKS, bytes = BLOCKS * BLOCK_BYTES;
  hetric_grants own = {.count = 1, .ue_id = &ue_id[slot % UES], .resource_blocks = &blocks, .expected_bytes = &bytes};
  hetric_applied(h, slot, &own);
  transmit(h, slot, *own.ue_id, blocks);
}

int main(int argc, char** argv) {
  uint64_t slots = argc > 1 ? strtoull(argv[1], NULL, 10) : 2000;
  char error[200];
  hetric_options options = {
      .network = "toy",
      .description = "uplink: {slot_ms: 1, resource_blocks: 50, packet_bytes: 1, request_period_ms: 5}",
  };
  hetric* h = hetric_open(&options, error, sizeof error);
  if (!h) return fprintf(stderr, "%s\n", error), 1;

  hetric_counts counts = {0};
  for (uint64_t now = 0; now < slots + AHEAD; now++) {
    if (now >= AHEAD) serve(h, now - AHEAD);
    if (now % 10 < UES) backlog_bytes[now % 10] += 1500;
    hetric_ues ues = {.count = UES, .ue_id = ue_id, .backlog_bytes = backlog_bytes, .block_bytes = block_bytes};
    if (now < slots) hetric_submit(h, &(hetric_report){.slot = now, .ues = ues});

    uint64_t logged = counts.problems;
    hetric_count(h, &counts);
    if (counts.problems != logged) fprintf(stderr, "%s\n", hetric_problem(h));
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
  }
  printf("hetric served %" PRIu64 " slots, and the round robin %" PRIu64 "\n", counts.served, counts.fallback);
  hetric_close(h);
}
