#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "identity.h"

#include <link.h>
#include <stdio.h>
#include <string.h>

static size_t aligned(size_t size, size_t to) { return (size + to - 1) / to * to; }

static int read_notes(struct dl_phdr_info* program, size_t size, void* text) {
  (void)size;
  for (const ElfW(Phdr)* segment = program->dlpi_phdr; segment < program->dlpi_phdr + program->dlpi_phnum; segment++) {
    if (segment->p_type != PT_NOTE) continue;
    const size_t step = segment->p_align == 8 ? 8 : 4;
    const unsigned char* at = (const unsigned char*)(program->dlpi_addr + segment->p_vaddr);
    for (const unsigned char* end = at + segment->p_memsz; at < end;) {
      const ElfW(Nhdr)* note = (const ElfW(Nhdr)*)at;
      const unsigned char* value = at + aligned(sizeof *note + note->n_namesz, step);
      if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 && !memcmp(note + 1, "GNU", 4))
        for (size_t i = 0; i < note->n_descsz && 2 * i < BUILD_ID_CHARS; i++)
          snprintf((char*)text + 2 * i, 3, "%02x", value[i]);
      at = value + aligned(note->n_descsz, step);
    }
  }
  return 1; /* The first object is the program. */
}

void running_build_id(char text[BUILD_ID_CHARS + 1]) {
  strcpy(text, "none");
  dl_iterate_phdr(read_notes, text);
}
