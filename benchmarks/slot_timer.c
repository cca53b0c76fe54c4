/* Plays prepared slots through the C library, for slot_loop.py. */
#include <hetric.h>
#include <time.h>

typedef struct {
  hetric_report report;
  const hetric_reception* blocks;
  const hetric_outcome* outcomes;
  uint32_t block_count, outcome_count;
} step;

static int64_t now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* Each time runs from before the library is told anything about the slot. Returns how many slots got grants. */
int time_slots(hetric* h, const step* steps, int count, int64_t pace_ns, double* submit_us, double* round_trip_us) {
  int64_t tick_ns = now_ns();
  for (int i = 0; i < count; i++) {
    const step* s = &steps[i];
    hetric_grants grants;
    int64_t started_ns = now_ns();
    if (s->blocks) hetric_receive(h, s->blocks, s->block_count);
    for (uint32_t k = 0; k < s->outcome_count; k++) hetric_feedback(h, &s->outcomes[k]);
    hetric_submit(h, &s->report);
    submit_us[i] = (now_ns() - started_ns) / 1e3;
    if (hetric_take(h, s->report.slot, 60000000, &grants) != HETRIC_OK) return i;
    round_trip_us[i] = (now_ns() - started_ns) / 1e3;
    /* After a slow reply, wait for the next slot boundary: a burst to catch up would be timed with no idle gap. */
    while (tick_ns < now_ns()) tick_ns += pace_ns;
    struct timespec tick = {tick_ns / 1000000000, tick_ns % 1000000000};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &tick, NULL);
  }
  return count;
}
