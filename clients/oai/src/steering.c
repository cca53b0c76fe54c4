#include "steering.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "resize.h"

enum {
  FRAMES = 1024,
  INBOX = 1024,
  /* Less padding than this is too little for another segment, so it does not show that the buffer was empty. */
  LEAST_PADDING_BYTES = 8,
  /* After this many request periods, the gNB answers a request that hetric has not. */
  PATIENCE = 4,
  /* A buffer that has not been empty for so long holds bulk. */
  BULK_FRAMES = 10,
  ASKED = 2 * MAX_K2,
};

typedef struct heard_block {
  uint16_t rnti;
  uint8_t harq;
  uint32_t size;
  pdu_summary summary;
} heard_block;

struct steering {
  hetric* controller;
  cell_layout cell;
  bsr_tables tables;
  int lead_slots;
  uint64_t now, asked_slot;
  uint64_t asked_in[ASKED]; /* When hetric was asked about each slot to come. */
  bool answering; /* The last slot that was due followed hetric. */

  /* From the receiving thread. */
  _Atomic uint32_t heard_in_cycle, written, read;
  heard_block inbox[INBOX];

  ue_state states[MAX_UES];
  /* This slot's UEs, in the gNB's order. */
  int count;
  gnb_ue ues[MAX_UES];
  ue_state* state_of[MAX_UES];
  gnb_link links[MAX_UES];
  gnb_order orders[MAX_UES];
};

steering* steering_new(hetric* controller, const cell_layout* cell, const bsr_tables* tables, int lead_slots) {
  steering* s = calloc(1, sizeof *s);
  if (!s) return NULL;
  s->controller = controller;
  s->cell = *cell;
  s->tables = *tables;
  s->lead_slots = lead_slots;
  s->now = (uint64_t)(FRAMES * cell_slots_per_frame(cell));
  return s;
}

void steering_hear_slot(steering* s, int frame, int slot) {
  s->heard_in_cycle = (uint32_t)(frame * cell_slots_per_frame(&s->cell) + slot);
}

void steering_hear_block(steering* s, uint16_t rnti, int harq, const uint8_t* pdu, uint32_t size) {
  if (harq < 0 || harq >= HARQ_PROCESSES || s->written - s->read == INBOX) return;
  heard_block* block = &s->inbox[s->written % INBOX];
  *block = (heard_block){.rnti = rnti, .harq = (uint8_t)harq, .size = size};
  if (pdu_read(pdu, size, &s->tables, &block->summary)) s->written++;
}

static uint64_t cycle_slots(const steering* s) { return (uint64_t)(FRAMES * cell_slots_per_frame(&s->cell)); }

static uint64_t last_heard(const steering* s) { return s->now - (s->now - s->heard_in_cycle) % cycle_slots(s); }

static uint32_t room_of(uint32_t bytes) { return bytes > OVERHEAD_BYTES ? bytes - OVERHEAD_BYTES : 0; }

static int index_of(const steering* s, uint64_t rnti) {
  for (int i = 0; i < s->count; i++)
    if (s->ues[i].rnti == rnti) return i;
  return -1;
}

/* Keeps what is known of each UE that the gNB still lists, and forgets the others. */
static void list_ues(steering* s) {
  const int before = s->count;
  ue_state* known[MAX_UES];
  for (int i = 0; i < before; i++) known[i] = s->state_of[i];
  s->count = gnb_list(s->ues);
  for (int i = 0; i < s->count; i++) {
    s->state_of[i] = NULL;
    for (int k = 0; k < before && !s->state_of[i]; k++)
      if (known[(i + k) % before]->rnti == s->ues[i].rnti) s->state_of[i] = known[(i + k) % before];
    if (s->state_of[i]) s->state_of[i]->listed_slot = s->now;
  }
  for (int k = 0; k < before; k++)
    if (known[k]->listed_slot != s->now) known[k]->rnti = 0;
  ue_state* spare = s->states;
  for (int i = 0; i < s->count; i++) {
    if (s->state_of[i]) continue;
    while (spare->rnti) spare++;
    *spare = (ue_state){.rnti = s->ues[i].rnti, .listed_slot = s->now};
    s->state_of[i] = spare;
  }
}

static void pass_on_block(steering* s, const heard_block* block) {
  const int i = index_of(s, block->rnti);
  if (i < 0) return;
  ue_state* ue = s->state_of[i];
  const uint64_t slot = ue->sent[block->harq].slot;
  if (!slot) return;
  ue->sent[block->harq].slot = 0;

  const pdu_summary* pdu = &block->summary;
  const uint32_t room = room_of(block->size);
  const bool full = pdu->data_bytes && (pdu->padding_bytes < LEAST_PADDING_BYTES || pdu->data_bytes > room);
  const hetric_reception reception = {.slot = slot, .ue_id = ue->rnti, .reported_bytes = pdu->reported_bytes,
                                      .size_bytes = room, .data_bytes = full ? room : pdu->data_bytes};
  hetric_receive(s->controller, &reception, 1);
  /* A block that HARQ delayed has an older report than those that overtook it. */
  if (pdu->reported_bytes >= 0 && slot > ue->report_slot) {
    if (pdu->reported_bytes && !ue->reported_bytes) ue->burst_heard_slot = s->now;
    ue->report_slot = slot;
    ue->reported_bytes = (uint32_t)pdu->reported_bytes;
  }
}

/* A UE asks even when a grant for a later slot is on its way. That grant answers it, which OAI does not see. */
static void note_requests(steering* s) {
  const uint64_t heard = last_heard(s);
  const uint64_t patience = (uint64_t)(PATIENCE * cell_request_period_slots(&s->cell));
  for (int i = 0; i < s->count; i++) {
    ue_state* ue = s->state_of[i];
    if (!s->ues[i].requesting) {
      ue->request_slot = 0;
    } else if (!ue->request_slot && ue->granted_slot <= heard) {
      ue->request_slot = heard;
      ue->request_is_news = true;
    }
    const bool overdue = heard - ue->request_slot >= patience;
    s->orders[i] = (gnb_order){.request = !ue->request_slot ? REQUEST_FORGET : overdue ? REQUEST_ANSWER : REQUEST_HOLD};
  }
}

/* Also renews `links`. A retransmission goes first, in the first slot that it fits. */
static uint32_t free_blocks_in(steering* s, uint64_t slot, int k2) {
  uint32_t free_blocks = gnb_offer(slot, k2, s->links);
  for (const gnb_link* link = s->links; link < s->links + s->count; link++) {
    const float resend_blocks = link->resend_bytes ? roundf((float)link->resend_bytes / link->block_bytes) : 0;
    if (resend_blocks <= (float)free_blocks) free_blocks -= (uint32_t)resend_blocks;
  }
  return free_blocks;
}

static void order(steering* s, uint64_t slot, int k2, const hetric_grants* grants, bool is_first) {
  uint32_t blocks[MAX_UES] = {0};
  slot_plan plan = {.count = s->count, .ues = s->state_of, .links = s->links, .blocks = blocks,
                    .spare_blocks = free_blocks_in(s, slot, k2), .min_blocks = (uint32_t)s->cell.min_grant_blocks};
  for (uint32_t g = 0; g < grants->count; g++) {
    const int i = index_of(s, grants->ue_id[g]);
    if (i < 0 || grants->resource_blocks[g] > (uint32_t)s->cell.blocks) continue;
    blocks[i] = grants->resource_blocks[g];
    plan.spare_blocks -= blocks[i] < plan.spare_blocks ? blocks[i] : plan.spare_blocks;
  }
  const uint64_t bulk_slot = s->now - (uint64_t)(BULK_FRAMES * cell_slots_per_frame(&s->cell));
  if (is_first) resize_to_new_reports(&plan, s->asked_in[slot % ASKED], bulk_slot);

  /* OAI turns bytes back into blocks, and may round down by one. So when the slot is full, the largest grant, which OAI
   * serves last, asks for a block more and takes exactly what is left. */
  int largest = 0;
  for (int i = 0; i < s->count; i++)
    if (blocks[i] > blocks[largest]) largest = i;
  if (blocks[largest] && !plan.spare_blocks) blocks[largest]++;
  for (int i = 0; i < s->count; i++) s->orders[i].bytes += (uint32_t)((float)blocks[i] * s->links[i].block_bytes);
}

static bool holds(const hetric_grants* grants, uint64_t ue_id, uint32_t blocks) {
  for (uint32_t g = 0; g < grants->count; g++)
    if (grants->ue_id[g] == ue_id) return grants->resource_blocks[g] == blocks;
  return false;
}

/* Records what the gNB granted, and tells hetric unless that is what it asked for. */
static void settle(steering* s, uint64_t slot, const hetric_grants* followed) {
  gnb_grant granted[MAX_UES];
  uint64_t ids[MAX_UES];
  uint32_t blocks[MAX_UES], room[MAX_UES], count = 0;
  bool same = followed != NULL;
  const int total = gnb_granted(slot, granted);
  for (int g = 0; g < total; g++) {
    const int i = index_of(s, granted[g].rnti);
    if (i < 0 || granted[g].harq >= HARQ_PROCESSES) continue;
    ue_state* ue = s->state_of[i];
    ue->granted_slot = ue->sent[granted[g].harq].slot = slot;
    ue->request_slot = 0;
    same = same && holds(followed, ue->rnti, granted[g].blocks);
    ids[count] = ue->rnti;
    blocks[count] = granted[g].blocks;
    room[count++] = ue->sent[granted[g].harq].room_bytes = room_of(granted[g].bytes);
  }
  if (same && count == followed->count) return;
  hetric_applied(s->controller, slot,
                 &(hetric_grants){.count = count, .ue_id = ids, .resource_blocks = blocks, .expected_bytes = room});
}

static void ask(steering* s, uint64_t slot, int k2) {
  uint64_t ids[MAX_UES];
  uint32_t backlog[MAX_UES], age[MAX_UES], max_blocks[MAX_UES], five_qi[MAX_UES];
  uint8_t requesting[MAX_UES];
  float block_bytes[MAX_UES];
  const uint32_t free_blocks = free_blocks_in(s, slot, k2);
  for (int i = 0; i < s->count; i++) {
    ue_state* ue = s->state_of[i];
    const gnb_link* link = &s->links[i];
    ids[i] = ue->rnti;
    backlog[i] = ue->reported_bytes;
    age[i] = ue->report_slot && ue->report_slot < slot ? (uint32_t)(slot - ue->report_slot - 1) : 0;
    requesting[i] = ue->request_slot || ue->request_is_news;
    ue->request_is_news = false;
    block_bytes[i] = link->block_bytes / cell_share(&s->cell, slot);
    max_blocks[i] = link->max_blocks;
    five_qi[i] = link->five_qi;
  }
  const hetric_ues ues = {.count = (uint32_t)s->count, .ue_id = ids, .backlog_bytes = backlog, .backlog_age_slots = age,
                          .scheduling_request = requesting, .block_bytes = block_bytes, .five_qi = five_qi,
                          .max_blocks = max_blocks};
  hetric_submit(s->controller, &(hetric_report){.slot = slot, .ues = ues, .cell_count = 1, .free_blocks = &free_blocks});
}

static bool is_granted_from(const steering* s, uint64_t slot, int k2) {
  const uplink_slot target = cell_slot(&s->cell, slot + (uint64_t)k2);
  return target.symbols && target.k2 == k2;
}

/* Whether the gNB has heard all that it will have heard when the scheduler runs for `slot`. */
static bool has_heard_all(const steering* s, uint64_t slot) {
  for (uint64_t air = last_heard(s) + 1; air + (uint64_t)s->cell.hearing_slots <= slot; air++)
    if (cell_slot(&s->cell, air).symbols) return false;
  return true;
}

/* Asks `lead_slots` before the grants are due, or earlier if waiting would bring no news. Under TDD that gives the
 * first uplink slots of each period several times as long. */
static void ask_ahead(steering* s) {
  for (uint64_t slot = (s->asked_slot > s->now ? s->asked_slot : s->now) + 1; slot < s->now + ASKED; slot++) {
    const uplink_slot target = cell_slot(&s->cell, slot);
    if (!target.symbols || slot - target.k2 <= s->now) continue;
    const uint64_t last_chance = slot - target.k2 - (uint64_t)s->lead_slots;
    const bool in_sight = slot - s->now < (uint64_t)cell_slots_per_frame(&s->cell) - 2; /* OAI maps a frame's blocks. */
    if (last_chance > s->now && !(in_sight && has_heard_all(s, last_chance))) return;
    s->asked_slot = slot;
    s->asked_in[slot % ASKED] = s->now;
    ask(s, slot, target.k2);
  }
}

void steering_slot(steering* s, int frame, int slot, bool steer) {
  const uint64_t cycle = cycle_slots(s), in_cycle = (uint64_t)(frame * cell_slots_per_frame(&s->cell) + slot);
  s->now += (in_cycle + cycle - s->now % cycle) % cycle;
  list_ues(s);
  for (; s->read != s->written; s->read++) pass_on_block(s, &s->inbox[s->read % INBOX]);
  note_requests(s);

  /* Usually one uplink slot is granted from this one, or none. The last downlink slot may have several. */
  hetric_grants answers[MAX_K2 + 1];
  int due = 0;
  for (int k2 = 1; k2 <= MAX_K2; k2++) {
    if (!is_granted_from(s, s->now, k2)) continue;
    due++;
    const uint64_t target = s->now + (uint64_t)k2;
    steer &= target <= s->asked_slot && hetric_take(s->controller, target, 0, &answers[k2]) == HETRIC_OK;
    if (steer) order(s, target, k2, &answers[k2], due == 1);
  }
  /* With none due, empty orders keep OAI from granting a later slot early. That is safe only while hetric answers. */
  if (due) s->answering = steer;
  gnb_schedule(steer && s->answering ? s->orders : NULL);

  for (int k2 = 1; k2 <= MAX_K2; k2++)
    if (is_granted_from(s, s->now, k2)) settle(s, s->now + (uint64_t)k2, steer ? &answers[k2] : NULL);
  ask_ahead(s);
}
