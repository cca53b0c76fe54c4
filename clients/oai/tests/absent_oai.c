/* Takes the place of oai.c, to test what the preloaded library does before it touches OAI. */
#include <stdlib.h>

#include "oai.h"

bool oai_is_here(void) { return getenv("PRETEND_TO_BE_OAI"); }

const char* oai_wait_for_cell(cell_layout* cell, bsr_tables* tables) {
  (void)cell, (void)tables;
  return "there is no cell";
}

void oai_attach(steering* s, void (*each_slot)(int frame, int slot)) { (void)s, (void)each_slot, abort(); }
