/* Plays prepared slots through the C library, for c_lane.py. */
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

static void tell(hetric* h, const step* s) {
  if (s->blocks) hetric_receive(h, s->blocks, s->block_count);
  for (uint32_t k = 0; k < s->outcome_count; k++) hetric_feedback(h, &s->outcomes[k]);
  hetric_submit(h, &s->report);
}

/* After a slow reply, wait for the next slot boundary: a burst to catch up would be timed with no idle gap. */
static void await_tick(int64_t* tick_ns, int64_t pace_ns) {
  while (*tick_ns < now_ns()) *tick_ns += pace_ns;
  struct timespec tick = {*tick_ns / 1000000000, *tick_ns % 1000000000};
  clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &tick, NULL);
}

/* Each time runs from before the library is told anything about the slot. Returns how many slots got grants. */
int time_slots(hetric* h, const step* steps, int count, int64_t pace_ns, double* submit_us, double* round_trip_us) {
  int64_t tick_ns = now_ns();
  for (int i = 0; i < count; i++) {
    const step* s = &steps[i];
    hetric_grants grants;
    int64_t started_ns = now_ns();
    tell(h, s);
    submit_us[i] = (now_ns() - started_ns) / 1e3;
    if (hetric_take(h, s->report.slot, 60000000, &grants) != HETRIC_OK) return i;
    round_trip_us[i] = (now_ns() - started_ns) / 1e3;
    await_tick(&tick_ns, pace_ns);
  }
  return count;
}

/* Base stations in step, as GPS keeps them: all ask at the same moment. Each time runs from that moment. */
int time_together(hetric** all, int stations, const step* steps, int count, int64_t pace_ns, double* round_trip_us) {
  int64_t tick_ns = now_ns();
  for (int i = 0; i < count; i++) {
    hetric_grants grants;
    int64_t started_ns = now_ns();
    for (int k = 0; k < stations; k++) tell(all[k], &steps[i]);
    for (int k = 0; k < stations; k++) {
      if (hetric_take(all[k], steps[i].report.slot, 60000000, &grants) != HETRIC_OK) return i;
      *round_trip_us++ = (now_ns() - started_ns) / 1e3;
    }
    await_tick(&tick_ns, pace_ns);
  }
  return count;
}
