/* Plays both a careless caller and a server that sends anything at all. Build it with the sanitizers.
 * Usage: fuzz SOCKET_PATH SEED STEPS
 *
 * It includes the private header only to skip the pause before a reconnection. */
#define _GNU_SOURCE
#undef NDEBUG
#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../src/handle.h"

enum { UES = 40, CELLS = 3 };

static uint64_t state;
static int listener, server = -1;
static uint8_t heard[1 << 20];
static size_t heard_size;

static uint32_t below(uint32_t limit) {
  state = state * 6364136223846793005u + 1442695040888963407u;
  return (uint32_t)((state >> 33) % limit);
}

/* Linked with --wrap, these count every allocation that the library makes. */
static uint64_t allocations;
void* __real_malloc(size_t size);
void* __wrap_malloc(size_t size) { return allocations++, __real_malloc(size); }

static void hang_up(void) {
  if (server >= 0) close(server);
  server = -1;
  heard_size = 0;
}

static void say(uint16_t kind, const void* body, size_t size) {
  static uint8_t frame[16384];
  memcpy(frame, &(frame_head){(uint32_t)size, kind, WIRE_VERSION}, sizeof(frame_head));
  memcpy(frame + sizeof(frame_head), body, size);
  size += sizeof(frame_head);
  uint32_t harm = below(40);
  if (harm == 0) frame[below((uint32_t)size)] = (uint8_t)below(256);
  if (harm == 1) frame[below(size < 32 ? (uint32_t)size : 32)] ^= (uint8_t)(1 << below(8));
  if (harm == 2) size = below((uint32_t)size);
  for (size_t i = 0; harm == 3 && i < size; i++) frame[i] = (uint8_t)below(256);
  for (int copies = 1 + (harm == 4); copies; copies--) send(server, frame, size, MSG_NOSIGNAL);
}

static void answer(const frame_head* head, const uint8_t* request) {
  static const char* const reasons[] = {"STALE_SLOT: no", "LEASE_FENCED: no", "NETWORK_CHANGED", "", "\x1b[2J\n"};
  static uint8_t body[8192];
  memset(body, 'x', sizeof body);
  assert(head->version == WIRE_VERSION && (head->kind == WIRE_OPEN || head->kind == WIRE_SLOT));
  if (!below(20)) {
    const char* reason = reasons[below(5)];
    memcpy(body + 4, reason, strlen(reason));
    say(WIRE_ERROR, body, below(4) ? 4 + strlen(reason) : below(5000));
  } else if (head->kind == WIRE_OPEN) {
    say(WIRE_END, body, 0);
  } else {
    slot_head asked;
    memcpy(&asked, request, sizeof asked);
    uint32_t rows = below(UES + 2), ranked = below(UES + 2);
    memcpy(body, &(pair_head){asked.slot, {rows, 0x1f}, {ranked, 1}}, sizeof(pair_head));
    say(WIRE_GRANTS, body, sizeof(pair_head) + (21 * rows + 7) / 8 * 8 + (4 * ranked + 7) / 8 * 8);
  }
}

static void play_server(void) {
  int newer = accept4(listener, NULL, NULL, SOCK_NONBLOCK);
  if (newer >= 0) hang_up(), server = newer;
  if (!below(300)) hang_up();
  if (server < 0) return;
  ssize_t size = recv(server, heard + heard_size, below(4) ? sizeof heard - heard_size : 1, 0);
  if (size > 0) heard_size += (size_t)size;
  frame_head head;
  while (heard_size >= sizeof head && (memcpy(&head, heard, sizeof head), heard_size - sizeof head >= head.size)) {
    answer(&head, heard + sizeof head);
    heard_size -= sizeof head + head.size;
    memmove(heard, heard + sizeof head + head.size, heard_size);
  }
}

static const uint64_t zeros[5000];
static const void* column(void) { return below(30) ? zeros : NULL; }

/* Mostly within the limit, often just at it, and sometimes past it. */
static uint32_t size_for(uint32_t limit) { return below(4) ? below(limit + 1) : limit + !below(10); }

static hetric_grants any_grants(void) {
  return (hetric_grants){size_for(UES), column(), column(), column(), column(), column(), 0, NULL};
}

static hetric_report any_report(uint64_t slot) {
  return (hetric_report){
      slot,
      {size_for(UES), column(), column(), column(), column(), column(), column(), column(), column(), column(),
       column(), column(), column(), column()},
      {size_for(8 * UES), column(), column(), column(), column(), column(), column()},
      size_for(CELLS), column(), column(), size_for(UES * (CELLS - 1)), column(), 0};
}

static void take(hetric* h, uint64_t slot) {
  hetric_grants g;
  hetric_status status = hetric_take(h, slot, 0, &g);
  assert(status != HETRIC_PENDING && g.count <= UES && g.priority_count <= UES && (status == HETRIC_OK || !g.count));
  volatile double sum = 0;
  for (uint32_t i = 0; i < g.count; i++) {
    sum += (double)g.ue_id[i] + g.resource_blocks[i] + g.expected_bytes[i] + g.power_dbm[i] + g.joint_detection[i];
  }
  for (uint32_t i = 0; i < g.priority_count; i++) sum += g.priorities[i];
}

static void play_caller(hetric* h, uint64_t* slot, uint64_t* submitted, bool gives_outcomes) {
  static const hetric_reception blocks[5000];
  hetric_grants applied = any_grants();
  hetric_report report = any_report(*slot + below(3));
  *submitted += report.slot > *slot;
  *slot = report.slot;
  hetric_submit(h, &report);
  if (!below(3)) hetric_poll(h, *slot - below(4));
  if (below(8)) take(h, *slot - 1 - below(6));
  hetric_receive(h, blocks, below(50) ? below(9) : below(5000));
  for (uint32_t count = below(200) ? below(2) : 300; count; count--) hetric_applied(h, *slot - below(9), &applied);
  if (!gives_outcomes) return;
  hetric_outcome outcome = {*slot - below(9), size_for(UES), column(), column(), column(), column(), column(), NULL};
  outcome.applied = below(2) ? &applied : NULL;
  hetric_feedback(h, &outcome);
}

int main(int argc, char** argv) {
  assert(argc == 4);
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  snprintf(address.sun_path, sizeof address.sun_path, "%s", argv[1]);
  listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
  assert(!bind(listener, (struct sockaddr*)&address, sizeof address) && !listen(listener, 8));
  state = strtoull(argv[2], NULL, 10);

  hetric_counts total = {0};
  for (uint32_t round = 0; round < 8; round++) {
    hetric_options options = {"fuzz", "uplink: {}", argv[1], UES, CELLS, 1 + below(20), below(2)};
    hetric* h = hetric_open(&options, NULL, 0);
    uint64_t slot = 1000, submitted = 1, allocated = allocations;
    hetric_submit(h, &(hetric_report){.slot = slot});
    for (long step = atol(argv[3]) / 8, frozen = 0; step > 0; step--) {
      if (!below(10)) h->retry_at_us = h->shut_out = 0;
      if (!below(2000)) frozen = below(1500);
      if (frozen) frozen--;
      else play_server();
      play_caller(h, &slot, &submitted, round % 2);
      for (const char* at = hetric_problem(h); *at; at++) assert((unsigned char)*at >= ' ');
    }
    take(h, slot);
    hetric_counts counts;
    hetric_count(h, &counts);
    assert(counts.served + counts.fallback == submitted);
    assert(allocations == allocated && allocated);
    total.served += counts.served, total.refused += counts.refused, total.late += counts.late;
    total.connections += counts.connections;
    hetric_close(h);
  }
  printf("{\"served\": %" PRIu64 ", \"refused\": %" PRIu64 ", \"late\": %" PRIu64 ", \"connections\": %" PRIu64 "}\n",
         total.served, total.refused, total.late, total.connections);
}
