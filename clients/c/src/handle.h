/* The state behind a handle. handle.c makes it, lease.c keeps it connected, and slots.c is the slot path. */
#ifndef HETRIC_HANDLE_H
#define HETRIC_HANDLE_H

#include "connection.h"
#include "outbox.h"

#pragma GCC visibility push(hidden)

enum { REMEMBERED_TICKETS = 1024 };

/* A slot that was sent. */
typedef struct {
  uint64_t slot;
  hetric_status status; /* HETRIC_PENDING until it is answered. */
  hetric_grants grants; /* Points into `body`. */
  uint8_t* body;
  uint64_t fallback_slots; /* These three went with it. */
  uint32_t receptions, feedback;
} flight;

/* A slot that was submitted. */
typedef struct {
  uint64_t slot;
  uint64_t flight;      /* Its number among those that were sent. */
  hetric_status status; /* Why it was not sent, or HETRIC_PENDING. */
  bool fell_back, reported;
} ticket;

struct hetric {
  uint32_t max_ues, max_cells, max_in_flight;

  connection link;
  bool leased, shut_out;
  hetric_status unleased_status;
  uint64_t retry_at_us;
  uint8_t* open_frame;
  size_t open_size;

  /* Two rings, each indexed by counts that only rise. */
  flight* flights;
  uint64_t sent, answered;
  ticket tickets[REMEMBERED_TICKETS];
  uint64_t submitted, settled, reviewed; /* `reviewed` tickets have had their fallback reported, if they needed it. */

  uint8_t* out;
  reception_queue receptions;
  feedback_queue feedback;
  bool gives_outcomes;
  uint64_t unsent_fallbacks, unsent_losses;

  hetric_counts counts;
  char problem[1024];
};

uint64_t hetric_now_us(void);

/* Sets the problem to its parts, up to a NULL. */
void hetric_complain(hetric* h, const char* part, ...) __attribute__((sentinel));

/* Does what can be done without waiting: connects if it is time to, sends, and reads answers. */
void hetric_advance(hetric* h);

#pragma GCC visibility pop

#endif
