/* Finding the running gNB and hooking into it. */
#ifndef HETRIC_OAI_OAI_H
#define HETRIC_OAI_OAI_H

#include <stdbool.h>

#include "steering.h"

/* Whether this process is one of OAI's. The other calls are safe only in the build that oai.c was compiled for. */
bool oai_is_here(void);

/* Waits until the gNB schedules slots, and reads its cell. Returns NULL, or why it cannot be steered. */
const char* oai_wait_for_cell(cell_layout* cell, bsr_tables* tables);

/* From now on, `each_slot` runs in place of the uplink scheduler, and `s` hears what the gNB receives. */
void oai_attach(steering* s, void (*each_slot)(int frame, int slot));

#endif
