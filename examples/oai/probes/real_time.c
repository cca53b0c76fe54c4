/* Gives hetric no more time than it would have with a real radio.
 *
 * The plug-in asks in one slot and looks for the answer in a later one, without waiting. A simulated slot lasts far longer
 * than a real one, which would hide a slow answer. So these functions stand between the plug-in and the C library, time
 * each answer on the wall clock, and withhold those that a real slot would not have seen. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <hetric.h>
#include <sched.h>
#include <time.h>
#include <unistd.h>

#include "board.h"

enum { K2 = 3, SCHEDULER_US = 50, POLL_US = 30, REMEMBERED = 64 };

#define REAL(name) \
  static __typeof__(name)* real; \
  if (!real) real = dlsym(RTLD_NEXT, #name)

static int64_t took_us[REMEMBERED], lead_us[REMEMBERED];

static int64_t now_us(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

hetric_status hetric_submit(hetric* h, const hetric_report* report) {
  REAL(hetric_submit);
  /* As in a real gNB, or the time that this thread waits for a core would be charged to hetric. */
  sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
  const int64_t slots = (report->slot - K2 - board->slot) % SLOTS_PER_CYCLE;
  const int64_t lead = lead_us[report->slot % REMEMBERED] = slots * SLOT_US - SCHEDULER_US;
  const int64_t asked_us = now_us();
  const hetric_status status = real(h, report);
  while (hetric_poll(h, report->slot) == HETRIC_PENDING && now_us() - asked_us <= lead) usleep(POLL_US);
  took_us[report->slot % REMEMBERED] = now_us() - asked_us;
  sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0});
  return status;
}

hetric_status hetric_take(hetric* h, uint64_t slot, uint32_t wait_us, hetric_grants* grants) {
  REAL(hetric_take);
  hetric_status status = real(h, slot, wait_us, grants);
  if (status == HETRIC_OK) board->answered++;
  if (status == HETRIC_OK && took_us[slot % REMEMBERED] > lead_us[slot % REMEMBERED]) {
    *grants = (hetric_grants){0};
    status = HETRIC_LATE;
  }
  record("answer %ld %d %ld\n", board->slot, status == HETRIC_OK, took_us[slot % REMEMBERED]);
  return status;
}
