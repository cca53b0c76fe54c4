/* The radio's clock and the rig's switches, in a file that the rig and every OAI process map. See Board in cell.py. */
#ifndef RIG_BOARD_H
#define RIG_BOARD_H

#include <stdint.h>

enum { SLOT_US = 500, SLOTS_PER_FRAME = 20, SLOTS_PER_CYCLE = 1024 * SLOTS_PER_FRAME };

typedef struct rig_board {
  int64_t slot;       /* The one that the gNB is scheduling. It never wraps. */
  int64_t start_slot; /* When traffic starts. 0: not yet. */
  int64_t answered;   /* Slots that hetric has answered. */
  int64_t seed;
  double noise; /* The mean amplitude added to the uplink's samples. */
} rig_board;

/* The start of the UDP payload of each packet that the rig makes. */
typedef struct rig_tag {
  int32_t frame; /* Its position in the UE's list of births. -1: bulk. */
} rig_tag;

extern volatile rig_board* board;

/* Maps the board, and runs `attach` on a thread of its own. */
void start_probe(void* (*attach)(void*));

/* The slot nearest to now that has this frame and slot number. */
int64_t unwrapped(int frame, int slot);

/* Appends a line to the gNB's events. */
void record(const char* format, ...) __attribute__((format(printf, 1, 2)));

#endif
