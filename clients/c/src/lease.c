/* Connects, gains the lease, and matches each answer to its slot. */
#include <errno.h>
#include <string.h>

#include "handle.h"

enum { RETRY_US = 100000, RETRY_REFUSED_US = 500000 };

static flight* oldest_unanswered(hetric* h) { return &h->flights[h->answered % h->max_in_flight]; }

static void fail_flight(hetric* h, hetric_status status) {
  flight* f = oldest_unanswered(h);
  f->status = status;
  h->counts.lost_receptions += f->receptions;
  h->counts.lost_feedback += f->feedback;
  h->unsent_losses += f->receptions + f->feedback;
  /* A refused slot changed nothing. One that was not answered may have been counted, so its count is not repeated. */
  if (status == HETRIC_REFUSED) h->unsent_fallbacks += f->fallback_slots;
  h->answered++;
}

static void disconnect(hetric* h, hetric_status status) {
  hetric_connection_close(&h->link);
  while (h->answered < h->sent) fail_flight(h, HETRIC_UNAVAILABLE);
  h->leased = false;
  h->unleased_status = status;
  h->retry_at_us = hetric_now_us() + (status == HETRIC_REFUSED ? RETRY_REFUSED_US : RETRY_US);
}

static const char* path_of(const hetric* h) { return h->link.places[h->link.place_count - 1].address.sun_path; }

/* strerror may allocate and lock, to load a translation. */
static const char* advice_for(int error) {
  switch (error) {
    case ENOENT:
    case ECONNREFUSED:
      return "nothing listens there; start `hetric serve`, or set HETRIC_SOCKET";
    case EACCES:
      return "only the server's own user and root may enter";
    case EPERM:
      return "another user is listening there";
    default:
      return "the connection failed";
  }
}

static void start_connecting(hetric* h) {
  int error = hetric_connection_open(&h->link);
  if (!error) {
    hetric_connection_send(&h->link, h->open_frame, h->open_size);
    return;
  }
  hetric_complain(h, "UNAVAILABLE: cannot reach a controller at ", path_of(h), ": ", advice_for(error), NULL);
  disconnect(h, HETRIC_UNAVAILABLE);
}

static bool starts_with(const char* text, const char* start) { return !strncmp(text, start, strlen(start)); }

static void take_error(hetric* h, const uint8_t* body, size_t size) {
  char text[sizeof h->problem];
  size_t length = size - sizeof(uint32_t) < sizeof text ? size - sizeof(uint32_t) : sizeof text - 1;
  memcpy(text, body + sizeof(uint32_t), length);
  text[length] = '\0';
  hetric_complain(h, text, NULL);
  if (h->answered < h->sent) fail_flight(h, HETRIC_REFUSED);
  /* A writer that was taken over must not come back by itself. Reports name cells by position, which has moved. */
  h->shut_out = starts_with(text, "LEASE_FENCED") || (starts_with(text, "NETWORK_CHANGED") && h->max_cells > 1);
  if (!h->leased || starts_with(text, "LEASE_") || starts_with(text, "NETWORK_")) disconnect(h, HETRIC_REFUSED);
}

static bool take_grants(hetric* h, const uint8_t* body, size_t size) {
  if (h->answered == h->sent || size > hetric_wire_grants_bytes(h->max_ues)) return false;
  flight* f = oldest_unanswered(h);
  uint64_t slot;
  memcpy(f->body, body, size);
  if (!hetric_wire_get_grants(f->body, size, &slot, &f->grants) || slot != f->slot) return false;
  if (f->grants.count > h->max_ues || f->grants.priority_count > h->max_ues) return false;
  f->status = HETRIC_OK;
  h->answered++;
  return true;
}

static void gain_lease(hetric* h) {
  h->leased = true;
  h->problem[0] = '\0';
  h->counts.connections++;
  /* Two writers that both took over at every connection would do so for ever. */
  memset(h->open_frame + sizeof(frame_head), 0, sizeof(uint32_t));
}

/* False if the frame makes no sense here. */
static bool take_frame(hetric* h, const frame_head* head) {
  const uint8_t* body = h->link.in + sizeof *head;
  if (head->kind == WIRE_GRANTS) return take_grants(h, body, head->size);
  if (head->kind == WIRE_ERROR && head->size >= sizeof(uint32_t)) {
    take_error(h, body, head->size);
    return true;
  }
  if (head->kind != WIRE_END || h->leased || h->link.unsent_size) return false;
  gain_lease(h);
  return true;
}

void hetric_advance(hetric* h) {
  if (h->link.fd < 0 && !h->shut_out && hetric_now_us() >= h->retry_at_us) start_connecting(h);
  /* Only what is owed is read, so that no server can keep the caller here. */
  while (h->link.fd >= 0 && (!h->leased || h->answered < h->sent)) {
    frame_head head;
    arrival found = hetric_connection_peek(&h->link, &head);
    if (found == NO_FRAME) return;
    if (found == FRAME && take_frame(h, &head)) {
      if (h->link.fd >= 0) hetric_connection_drop(&h->link, &head);
      continue;
    }
    const char* cause = found == ENDED ? " has ended" : " does not carry version 1 of hetric's local transport";
    hetric_complain(h, "UNAVAILABLE: the connection to ", path_of(h), cause, NULL);
    disconnect(h, HETRIC_UNAVAILABLE);
  }
}

hetric_status hetric_connect(hetric* h, uint32_t wait_us) {
  uint64_t deadline_us = hetric_now_us() + wait_us;
  for (;;) {
    hetric_advance(h);
    if (h->leased) return HETRIC_OK;
    uint64_t now_us = hetric_now_us();
    bool resting = h->link.fd < 0;
    if (now_us >= deadline_us || (resting && h->unleased_status == HETRIC_REFUSED)) return h->unleased_status;
    uint64_t until_us = resting && h->retry_at_us < deadline_us ? h->retry_at_us : deadline_us;
    hetric_connection_wait(&h->link, until_us > now_us ? until_us - now_us : 0);
  }
}
