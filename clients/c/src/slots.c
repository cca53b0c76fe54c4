/* The slot path. Each submitted slot gets a ticket, and is settled once: as served, or as a fallback. */
#include <string.h>

#include "handle.h"

static const hetric_grants NOTHING;

static hetric_status invalid(hetric* h, const char* fault) {
  hetric_complain(h, "INVALID_ARGUMENT: ", fault, NULL);
  return HETRIC_INVALID;
}

static ticket* ticket_at(hetric* h, uint64_t count) { return &h->tickets[count % REMEMBERED_TICKETS]; }

static ticket* ticket_of(hetric* h, uint64_t slot) {
  for (uint64_t count = h->submitted; count > 0 && h->submitted - count < REMEMBERED_TICKETS; count--) {
    ticket* t = ticket_at(h, count - 1);
    if (t->slot <= slot) return t->slot == slot ? t : NULL;
  }
  return NULL;
}

/* NULL if the slot was not sent, or was sent so long ago that a later one has its place. */
static flight* flight_of(hetric* h, const ticket* t) {
  bool held = t->status == HETRIC_PENDING && h->sent - t->flight <= h->max_in_flight;
  return held ? &h->flights[t->flight % h->max_in_flight] : NULL;
}

static hetric_status status_of(hetric* h, const ticket* t) {
  const flight* f = flight_of(h, t);
  return f ? f->status : t->status == HETRIC_PENDING ? HETRIC_LATE : t->status;
}

static void settle_next(hetric* h, bool served) {
  ticket* t = ticket_at(h, h->settled++);
  if (served) {
    h->counts.served++;
    return;
  }
  hetric_status status = status_of(h, t);
  bool refused = status == HETRIC_REFUSED || status == HETRIC_INVALID;
  ++*(refused ? &h->counts.refused : status == HETRIC_UNAVAILABLE ? &h->counts.unavailable : &h->counts.late);
  h->unsent_fallbacks++;
  t->fell_back = true;
}

static void queue_feedback(hetric* h, const hetric_outcome* outcome) {
  uint32_t dropped = hetric_feedback_add(&h->feedback, outcome);
  h->counts.lost_feedback += dropped;
  h->unsent_losses += dropped;
}

/* Otherwise the controller would believe that grants which came too late are in flight. */
static void report_fallbacks(hetric* h) {
  for (; h->reviewed < h->settled; h->reviewed++) {
    const ticket* t = ticket_at(h, h->reviewed);
    if (t->fell_back && !t->reported && t->status == HETRIC_PENDING && !h->gives_outcomes) {
      queue_feedback(h, &(hetric_outcome){.slot = t->slot, .applied = &NOTHING});
    }
  }
}

static void lose_receptions(hetric* h, uint32_t count) {
  h->counts.lost_receptions += count;
  h->unsent_losses += count;
}

static const char* fault_of(const hetric* h, const hetric_report* r) {
  const hetric_buffers* b = &r->buffers;
  if (r->ues.count > h->max_ues) return "ues.count: more than max_ues";
  if (r->ues.count && !(r->ues.ue_id && r->ues.backlog_bytes)) return "ues: ue_id and backlog_bytes are required";
  if (b->count > WIRE_MAX_GROUPS * h->max_ues) return "buffers.count: more than 8 for each of max_ues";
  if (b->count && !(b->ue_id && b->group && b->backlog_bytes)) {
    return "buffers: ue_id, group and backlog_bytes are required";
  }
  if (r->cell_count > h->max_cells) return "cell_count: more than max_cells";
  if (!r->cell_count && (r->free_blocks || r->backhaul_backlog_bytes)) return "cell_count: is 0, but a column is set";
  if (r->cross_count > h->max_ues * (h->max_cells - 1)) return "cross_count: more than max_ues and max_cells allow";
  if (r->cross_count && !r->cross_inr_db) return "cross_inr_db: is NULL, but cross_count is not 0";
  return NULL;
}

static void send_slot(hetric* h, const hetric_report* report) {
  slot_head head = {.fallback_slots = h->unsent_fallbacks, .feedback = (uint16_t)h->feedback.count};
  head.lost = h->unsent_losses < UINT16_MAX ? (uint16_t)h->unsent_losses : UINT16_MAX;
  h->unsent_fallbacks = h->unsent_losses = 0;
  uint8_t* at = hetric_wire_put_report(h->out + sizeof(frame_head) + sizeof head, report, &head);
  at = hetric_receptions_put(&h->receptions, at, &head.received);
  at = hetric_feedback_put(&h->feedback, at);
  size_t size = (size_t)(at - h->out);
  memcpy(h->out, &(frame_head){(uint32_t)(size - sizeof(frame_head)), WIRE_SLOT, WIRE_VERSION}, sizeof(frame_head));
  memcpy(h->out + sizeof(frame_head), &head, sizeof head);

  flight* f = &h->flights[h->sent++ % h->max_in_flight];
  *f = (flight){.slot = report->slot,
                .status = HETRIC_PENDING,
                .body = f->body,
                .fallback_slots = head.fallback_slots,
                .receptions = head.received.rows,
                .feedback = head.feedback};
  hetric_connection_send(&h->link, h->out, size);
}

static hetric_status obstacle(hetric* h, const hetric_report* report) {
  const char* fault = fault_of(h, report);
  if (fault) return invalid(h, fault);
  if (!h->leased) return h->unleased_status;
  return h->link.unsent_size || h->sent - h->answered == h->max_in_flight ? HETRIC_LATE : HETRIC_OK;
}

hetric_status hetric_submit(hetric* h, const hetric_report* report) {
  if (h->submitted && report->slot <= ticket_at(h, h->submitted - 1)->slot) {
    return invalid(h, "slot: must be later than the last one submitted");
  }
  hetric_advance(h);
  if (h->submitted - h->settled == REMEMBERED_TICKETS) settle_next(h, false);
  report_fallbacks(h);
  lose_receptions(h, atomic_exchange(&h->receptions.turned_away, 0));

  hetric_status status = obstacle(h, report);
  *ticket_at(h, h->submitted++) =
      (ticket){.slot = report->slot, .flight = h->sent, .status = status == HETRIC_OK ? HETRIC_PENDING : status};
  if (status == HETRIC_OK) {
    send_slot(h, report);
  } else {
    lose_receptions(h, hetric_receptions_trim(&h->receptions));
  }
  return status;
}

static ticket* unsettled_ticket_of(hetric* h, uint64_t slot) {
  bool open = h->settled < h->submitted && slot >= ticket_at(h, h->settled)->slot;
  return open ? ticket_of(h, slot) : NULL;
}

static hetric_status await(hetric* h, const ticket* t, uint32_t wait_us) {
  uint64_t deadline_us = wait_us ? hetric_now_us() + wait_us : 0;
  for (bool looked = false; status_of(h, t) == HETRIC_PENDING; looked = true) {
    if (looked) {
      uint64_t now_us = hetric_now_us();
      if (now_us >= deadline_us) break;
      hetric_connection_wait(&h->link, deadline_us - now_us);
    }
    hetric_advance(h);
  }
  return status_of(h, t);
}

static const char NOT_OPEN[] = "slot: was not submitted, or it or a later one was taken";

hetric_status hetric_poll(hetric* h, uint64_t slot) {
  const ticket* t = unsettled_ticket_of(h, slot);
  return t ? await(h, t, 0) : invalid(h, NOT_OPEN);
}

hetric_status hetric_take(hetric* h, uint64_t slot, uint32_t wait_us, hetric_grants* grants) {
  *grants = NOTHING;
  const ticket* t = unsettled_ticket_of(h, slot);
  if (!t) return invalid(h, NOT_OPEN);
  hetric_status status = await(h, t, wait_us);
  while (ticket_at(h, h->settled) != t) settle_next(h, false);
  settle_next(h, status == HETRIC_OK);
  if (status == HETRIC_OK) *grants = flight_of(h, t)->grants;
  return status == HETRIC_PENDING ? HETRIC_LATE : status;
}

hetric_status hetric_receive(hetric* h, const hetric_reception* blocks, uint32_t count) {
  if (count && !blocks) return HETRIC_INVALID; /* The problem's text belongs to the other thread. */
  return hetric_receptions_add(&h->receptions, blocks, count) ? HETRIC_OK : HETRIC_FULL;
}

static hetric_status report(hetric* h, hetric_outcome outcome) {
  const hetric_grants* applied = outcome.applied;
  if (outcome.count > h->max_ues || (applied && applied->count > h->max_ues)) {
    return invalid(h, "feedback: has more entries than max_ues");
  }
  if (outcome.count && !(outcome.ue_id && outcome.delivered_bytes)) {
    return invalid(h, "feedback: ue_id and delivered_bytes are required");
  }
  if (applied && applied->count && !applied->ue_id) return invalid(h, "applied: ue_id is required");
  ticket* t = ticket_of(h, outcome.slot);
  if (t) t->reported = true;
  if (t && t->fell_back && !applied) outcome.applied = &NOTHING;
  queue_feedback(h, &outcome);
  return HETRIC_OK;
}

hetric_status hetric_applied(hetric* h, uint64_t slot, const hetric_grants* applied) {
  return report(h, (hetric_outcome){.slot = slot, .applied = applied ? applied : &NOTHING});
}

hetric_status hetric_feedback(hetric* h, const hetric_outcome* outcome) {
  h->gives_outcomes = true;
  return report(h, *outcome);
}
