/* The plug-in's logic and the C library, between the stand-in gNB and a real `hetric serve`.
 * One UE sends 100 bytes every 20.5 ms. For each line read, "steer" or "observe", it runs 4 s and prints the mean delay in
 * ms of the last 2, and the number of slots that hetric answered. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "stand_in.h"

enum { PERIOD_SLOTS = 41, RUN_SLOTS = 8000 };

int main(void) {
  char description[1024], line[32];
  cell_describe(&sample_cell, description, sizeof description);
  hetric* controller = hetric_open(&(hetric_options){.network = "oai", .description = description}, NULL, 0);
  if (hetric_connect(controller, 600000000) != HETRIC_OK) return puts(hetric_problem(controller)), 1;
  steering* s = start_gnb(controller, CYCLE);
  for (uint64_t served = 0; fgets(line, sizeof line, stdin);) {
    int waited_slots = 0, packets = 0;
    for (int slot = 0; slot < RUN_SLOTS; slot++) {
      const bool born = now % PERIOD_SLOTS == 0, measured = slot >= RUN_SLOTS / 2;
      if (born) arrive(0, 100);
      packets += born && measured;
      waited_slots += ues[0].buffer_bytes && measured;
      step(s, !strcmp(line, "steer\n"));
      /* The clock stands still for the answer, so that a busy machine changes nothing. */
      while ((now + K2) % 10 >= 7 && hetric_poll(controller, now + K2) == HETRIC_PENDING) usleep(50);
    }
    hetric_counts counts;
    hetric_count(controller, &counts);
    printf("%g %ju\n", 0.5 * waited_slots / packets, (uintmax_t)(counts.served - served));
    fflush(stdout);
    served = counts.served;
  }
  free(s);
  hetric_close(controller);
}
