#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "handle.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MIN_RECEPTIONS = 4096, MAX_IN_FLIGHT = 256, MIN_FEEDBACK_BYTES = 128 * 1024 };

static const char* fault_of(const hetric_options* o) {
  if (!o || !o->network || !*o->network) return "network: a name is required";
  if (strlen(o->network) > WIRE_MAX_NAME) return "network: the name is too long";
  if (o->description && strlen(o->description) > WIRE_MAX_DESCRIPTION) return "description: the limit is 512 KiB";
  if (o->max_ues > WIRE_MAX_UES) return "max_ues: the limit is 4096";
  if (o->max_cells > WIRE_MAX_CELLS) return "max_cells: the limit is 256";
  if (o->max_in_flight > MAX_IN_FLIGHT) return "max_in_flight: the limit is 256";
  return NULL;
}

/* Every page is touched now, so that the slot path meets no page fault. */
static void* resident(size_t size) {
  void* memory = malloc(size);
  if (memory) explicit_bzero(memory, size);
  return memory;
}

static size_t larger(size_t a, size_t b) { return a > b ? a : b; }

static bool allocate(hetric* h) {
  size_t grants_bytes = hetric_wire_grants_bytes(h->max_ues);
  h->receptions.size = MIN_RECEPTIONS;
  while (h->receptions.size < 2 * WIRE_MAX_GROUPS * h->max_ues) h->receptions.size *= 2;
  h->feedback.capacity = larger(MIN_FEEDBACK_BYTES, 4 * hetric_wire_outcome_bytes(h->max_ues, h->max_ues));
  h->link.in_capacity = sizeof(frame_head) + larger(grants_bytes, WIRE_MAX_ERROR);

  h->receptions.ring = resident(h->receptions.size * sizeof(hetric_reception));
  h->feedback.bytes = resident(h->feedback.capacity);
  h->link.in = resident(h->link.in_capacity);
  h->out = resident(hetric_wire_report_bytes(h->max_ues, h->max_cells, h->receptions.size) + h->feedback.capacity);
  h->flights = resident(h->max_in_flight * sizeof(flight));
  for (uint32_t i = 0; h->flights && i < h->max_in_flight; i++) {
    if (!(h->flights[i].body = resident(grants_bytes))) return false;
  }
  return h->receptions.ring && h->feedback.bytes && h->link.in && h->out && h->flights;
}

static bool prepare_open_frame(hetric* h, const hetric_options* o) {
  const char* description = o->description ? o->description : "";
  uint32_t fields[2] = {o->take_over != 0, (uint32_t)strlen(o->network)};
  size_t description_size = strlen(description);
  frame_head head = {(uint32_t)(sizeof fields + fields[1] + description_size), WIRE_OPEN, WIRE_VERSION};
  h->open_size = sizeof head + head.size;
  uint8_t* at = h->open_frame = resident(h->open_size);
  if (!at) return false;
  at = mempcpy(at, &head, sizeof head);
  at = mempcpy(at, fields, sizeof fields);
  at = mempcpy(at, o->network, fields[1]);
  memcpy(at, description, description_size);
  return true;
}

static const char* set_up(hetric* h, const hetric_options* o) {
  h->max_ues = o->max_ues ? o->max_ues : 256;
  h->max_cells = o->max_cells ? o->max_cells : 1;
  h->max_in_flight = o->max_in_flight ? o->max_in_flight : 16;
  h->unleased_status = HETRIC_UNAVAILABLE;
  if (!hetric_connection_aim(&h->link, o->socket_path)) return "socket_path: the limit is 107 bytes";
  return allocate(h) && prepare_open_frame(h, o) ? NULL : "out of memory";
}

hetric* hetric_open(const hetric_options* options, char* error, size_t error_size) {
  const char* fault = fault_of(options);
  hetric* h = fault ? NULL : resident(sizeof *h);
  if (!fault) fault = h ? set_up(h, options) : "out of memory";
  if (error && error_size) snprintf(error, error_size, "%s", fault ? fault : "");
  if (fault) {
    hetric_close(h);
    return NULL;
  }
  hetric_advance(h);
  return h;
}

void hetric_close(hetric* h) {
  if (!h) return;
  hetric_connection_close(&h->link);
  for (uint32_t i = 0; h->flights && i < h->max_in_flight; i++) free(h->flights[i].body);
  free(h->flights);
  free(h->out);
  free(h->link.in);
  free(h->feedback.bytes);
  free(h->receptions.ring);
  free(h->open_frame);
  free(h);
}

uint64_t hetric_now_us(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

void hetric_complain(hetric* h, const char* part, ...) {
  size_t at = 0;
  bool changed = false;
  va_list parts;
  va_start(parts, part);
  for (; part; part = va_arg(parts, const char*)) {
    for (; *part && at < sizeof h->problem - 1; part++, at++) {
      char shown = (unsigned char)*part < ' ' || *part == 0x7f ? '?' : *part; /* It goes into a terminal or a log. */
      changed |= h->problem[at] != shown;
      h->problem[at] = shown;
    }
  }
  va_end(parts);
  h->counts.problems += changed || h->problem[at];
  h->problem[at] = '\0';
}

void hetric_count(const hetric* h, hetric_counts* counts) {
  *counts = h->counts;
  counts->fallback = counts->late + counts->unavailable + counts->refused;
  counts->lost_receptions += h->receptions.turned_away;
}

const char* hetric_problem(const hetric* h) { return h->problem; }

const char* hetric_status_name(hetric_status status) {
  static const char* const names[] = {"ok", "pending", "late", "unavailable", "refused", "invalid", "full"};
  return (size_t)status < sizeof names / sizeof *names ? names[status] : "unknown";
}
