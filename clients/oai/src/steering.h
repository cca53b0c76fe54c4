/* The plug-in's logic. In each slot it takes hetric's answer if one has come, has the gNB follow it, and asks about the
 * next slot. It never waits, allocates or locks. */
#ifndef HETRIC_OAI_STEERING_H
#define HETRIC_OAI_STEERING_H

#include <hetric.h>
#include <stdbool.h>

#include "cell.h"
#include "pdu.h"

typedef struct steering steering;

/* hetric gets at least `lead_slots` to answer. NULL if there is no memory. Release it with free. */
steering* steering_new(hetric* controller, const cell_layout* cell, const bsr_tables* tables, int lead_slots);

/* Call this in place of the gNB's uplink scheduler. Unless `steer`, hetric only watches. */
void steering_slot(steering* s, int frame, int slot, bool steer);

/* The next two may run on another thread. Call the first for each uplink slot, before the gNB acts on it. */
void steering_hear_slot(steering* s, int frame, int slot);
void steering_hear_block(steering* s, uint16_t rnti, int harq, const uint8_t* pdu, uint32_t size);

#endif
