/* OAI's own channel model does this too, but at several times the cost, and its UEs cannot attach while it is on. */
#include "noise.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

enum { TABLE = 1 << 20 };
static const double DEVIATION_DB = 2;

static double gaussian(unsigned short* state) {
  return sqrt(-2 * log(1 - erand48(state))) * cos(2 * M_PI * erand48(state));
}

void add_noise(int16_t* values, int count, double amplitude, long seed) {
  static float table[TABLE];
  static unsigned short state[3];
  static bool ready;
  if (!ready) {
    state[2] = seed;
    for (int i = 0; i < TABLE; i++) table[i] = gaussian(state);
    ready = true;
  }
  const float scale = amplitude * pow(10, DEVIATION_DB * gaussian(state) / 20);
  const float* noise = table + nrand48(state) % (TABLE - count);
  for (int i = 0; i < count; i++) values[i] += (int16_t)(scale * noise[i]);
}
