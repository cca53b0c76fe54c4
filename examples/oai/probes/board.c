#include "board.h"

#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

volatile rig_board* board;

/* OAI gives its threads real-time priority, which would freeze a small machine, and pins gigabytes that it never uses. */
int pthread_attr_setinheritsched(pthread_attr_t* attributes, int inherit) { return 0; }
int mlockall(int flags) { return 0; }

void start_probe(void* (*attach)(void*)) {
  unsetenv("LD_PRELOAD"); /* OAI starts other programs. */
  const int file = open(getenv("RIG_BOARD"), O_RDWR);
  board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (board == MAP_FAILED) err(1, "RIG_BOARD");
  close(file);
  pthread_t thread;
  pthread_create(&thread, NULL, attach, NULL);
}

int64_t unwrapped(int frame, int slot) {
  const int64_t now = board->slot;
  const int64_t ahead = (frame * SLOTS_PER_FRAME + slot - now % SLOTS_PER_CYCLE + SLOTS_PER_CYCLE) % SLOTS_PER_CYCLE;
  return now + (ahead < SLOTS_PER_CYCLE / 2 || now == 0 ? ahead : ahead - SLOTS_PER_CYCLE);
}
