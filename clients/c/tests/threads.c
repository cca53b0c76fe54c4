/* One thread queues receptions while another submits slots. Build it with the thread sanitizer.
 * Usage: threads SOCKET_PATH BLOCKS. It prints how many were lost; the server must have heard the rest, in order. */
#include <hetric.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

static uint64_t blocks;
static atomic_bool done;

static void* receive(void* h) {
  for (uint64_t number = 0; number < blocks; number++) {
    hetric_receive(h, &(hetric_reception){.slot = number, .ue_id = 3 * number}, 1);
    if (number % 512 == 0) sched_yield();
  }
  done = 1;
  return NULL;
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  blocks = strtoull(argv[2], NULL, 10);
  hetric* h = hetric_open(&(hetric_options){.network = "threads", .socket_path = argv[1]}, NULL, 0);
  pthread_t receiver;
  if (hetric_connect(h, 60000000) != HETRIC_OK || pthread_create(&receiver, NULL, receive, h)) return 1;
  hetric_counts counts;
  for (uint64_t slot = 0, last = 0; !last; slot++) {
    hetric_grants grants;
    last = done;
    hetric_submit(h, &(hetric_report){.slot = slot});
    if (hetric_take(h, slot, 60000000, &grants) != HETRIC_OK) return 1;
    hetric_count(h, &counts);
  }
  pthread_join(receiver, NULL);
  printf("%" PRIu64 "\n", counts.lost_receptions);
  hetric_close(h);
}
