/* What runs when the library is preloaded. One thread of ours attaches to the gNB, and then does all that a slot must
 * not: it prints, and looks for the file that switches steering on. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gnb.h"
#include "identity.h"
#include "oai.h"

#define SAY(format, ...) fprintf(stderr, "[hetric] " format "\n" __VA_OPT__(, ) __VA_ARGS__)
#define STOCK "OAI's own scheduler serves the cell."

enum { TICK_US = 100000, TICKS_PER_SUMMARY = 100, MAX_LEAD_US = 2000 };

static hetric* controller;
static steering* logic;
static atomic_bool steer;

/* The handle belongs to the scheduler's thread, which copies these out when asked. */
static atomic_bool news_wanted;
static hetric_counts counts;
static char problem[512];

static const char* setting(const char* name, const char* otherwise) {
  const char* value = getenv(name);
  return value && *value ? value : otherwise;
}

/* 0 if it is not valid. */
static long lead_us(void) {
  char* rest;
  const long value = strtol(setting("HETRIC_LEAD_US", "1000"), &rest, 10);
  return *rest || value < 0 || value > MAX_LEAD_US ? 0 : value;
}

static void each_slot(int frame, int slot) {
  steering_slot(logic, frame, slot, steer);
  if (!news_wanted) return;
  hetric_count(controller, &counts);
  strncpy(problem, hetric_problem(controller), sizeof problem - 1);
  news_wanted = false;
}

static void tell_news(bool summarise) {
  static hetric_counts told;
  if (counts.connections != told.connections) SAY("connected to hetric");
  if (counts.problems != told.problems && *problem) SAY("%s", problem);
  told.connections = counts.connections;
  told.problems = counts.problems;
  if (!summarise) return;
  const uint64_t missed = counts.fallback - told.fallback, slots = missed + counts.served - told.served;
  if (missed * 100 > slots)
    SAY("%ju of the last %ju uplink slots had no answer in time, and went to OAI's own scheduler", (uintmax_t)missed,
        (uintmax_t)slots);
  told = counts;
}

static void* run(void* unused) {
  (void)unused;
  cell_layout cell;
  bsr_tables tables;
  const char* obstacle = oai_wait_for_cell(&cell, &tables);
  if (obstacle) return SAY("cannot steer this gNB: %s. " STOCK, obstacle), NULL;

  char description[1024], error[256] = "no memory";
  cell_describe(&cell, description, sizeof description);
  const hetric_options options = {.network = setting("HETRIC_NETWORK", "oai"), .description = description,
                                  .max_ues = MAX_UES, .max_in_flight = MAX_K2};
  const int slot_us = 1000 >> cell.numerology;
  controller = hetric_open(&options, error, sizeof error);
  logic = steering_new(controller, &cell, &tables, (int)((lead_us() + slot_us - 1) / slot_us));
  if (!controller || !logic) return SAY("%s. " STOCK, error), NULL;
  SAY("network %s is %s", options.network, description);
  oai_attach(logic, each_slot);

  const char* mode = setting("HETRIC_STEER", "0");
  for (unsigned tick = 0;; tick++) {
    const bool wanted = *mode == '/' ? !access(mode, F_OK) : *mode == '1';
    if (atomic_exchange(&steer, wanted) != wanted || !tick) SAY("%s", wanted ? "steering" : "observing, not steering");
    if (!news_wanted) tell_news(tick % TICKS_PER_SUMMARY == 0);
    news_wanted = true;
    usleep(TICK_US);
  }
}

__attribute__((constructor)) static void start(void) {
  if (!oai_is_here()) return;
  char running[BUILD_ID_CHARS + 1];
  running_build_id(running);
  const char* mode = setting("HETRIC_STEER", "0");
  if (strcmp(running, OAI_BUILD_ID)) {
    SAY("refusing to attach: this plug-in was compiled for " OAI_BUILD "/nr-softmodem with build ID " OAI_BUILD_ID
        ", and this program has build ID %s. Build the plug-in again for it. " STOCK, running);
  } else if (*mode != '/' && strcmp(mode, "0") && strcmp(mode, "1")) {
    SAY("refusing to attach: HETRIC_STEER is '%s', not 0, 1 or the absolute path of a file. " STOCK, mode);
  } else if (!lead_us()) {
    SAY("refusing to attach: HETRIC_LEAD_US is not a whole number from 1 to %d. " STOCK, MAX_LEAD_US);
  } else {
    sigset_t all, before; /* OAI's signals are not for our thread. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, NULL)) SAY("cannot start a thread. " STOCK);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
  }
}
