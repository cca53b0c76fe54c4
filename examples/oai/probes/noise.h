#ifndef RIG_NOISE_H
#define RIG_NOISE_H

#include <stdint.h>

/* Adds Gaussian noise to one slot's samples. Its power changes from slot to slot, so that some blocks fail. */
void add_noise(int16_t* values, int count, double amplitude, long seed);

#endif
