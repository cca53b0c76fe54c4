#include "stand_in.h"

#include <math.h>
#include <string.h>

enum { REMEMBERED = 40, MIN_BLOCKS = 5, REPORT_STEP_BYTES = 100 };

stand_in_ue ues[UES];
uint64_t now;
const cell_layout sample_cell = {.numerology = 1, .blocks = BLOCKS, .min_grant_blocks = MIN_BLOCKS, .max_grants = 4,
                                 .hearing_slots = HEARD_SLOTS_AGO, .period_slots = 10,
                                 .slots = {[7] = {3, K2}, [8] = {13, K2}, [9] = {13, K2}}};

static gnb_grant grants[REMEMBERED][UES];
static uint64_t first;

static float block_bytes(uint64_t slot) { return slot % 10 == 7 ? BLOCK_BYTES * 30.0f / 138 : BLOCK_BYTES; }

steering* start_gnb(hetric* controller, uint64_t first_slot) {
  memset(ues, 0, sizeof ues);
  memset(grants, 0, sizeof grants);
  for (int i = 0; i < UES; i++) ues[i].rnti = (uint16_t)(100 + i);
  now = first = first_slot;
  bsr_tables tables = {0};
  for (uint32_t i = 0; i < 32; i++) tables.short_bytes[i] = i * REPORT_STEP_BYTES;
  return steering_new(controller, &sample_cell, &tables, 1);
}

void arrive(int ue, uint32_t bytes) {
  ues[ue].must_request |= !ues[ue].buffer_bytes;
  ues[ue].buffer_bytes += bytes;
}

uint32_t blocks_granted(int ue, uint64_t slot) { return grants[slot % REMEMBERED][ue].blocks; }

int gnb_list(gnb_ue listed[MAX_UES]) {
  int count = 0;
  for (int i = 0; i < UES; i++)
    if (ues[i].rnti) listed[count++] = (gnb_ue){ues[i].rnti, ues[i].requesting};
  return count;
}

uint32_t gnb_offer(uint64_t slot, int k2, gnb_link links[MAX_UES]) {
  (void)k2;
  for (int i = 0; i < UES; i++)
    if (ues[i].rnti) *links++ = (gnb_link){.block_bytes = block_bytes(slot), .resend_bytes = ues[i].resend_bytes};
  return BLOCKS;
}

/* It serves the UEs in order, so tests give the largest grant to the last. */
void gnb_schedule(const gnb_order* orders) {
  const uint64_t slot = now + K2;
  memset(grants[slot % REMEMBERED], 0, sizeof grants[0]);
  uint32_t left = slot % 10 >= 7 ? BLOCKS : 0;
  for (stand_in_ue* ue = ues; ue < ues + UES; ue++) {
    if (!ue->rnti) continue;
    const gnb_order order = orders ? *orders++ : (gnb_order){ue->estimate_bytes, REQUEST_ANSWER};
    if (order.request == REQUEST_FORGET) ue->requesting = false;
    if (left < MIN_BLOCKS || !(order.bytes || (ue->requesting && order.request == REQUEST_ANSWER))) continue;
    const uint32_t blocks = (uint32_t)fminf(fmaxf(ceilf((float)order.bytes / block_bytes(slot)), MIN_BLOCKS), (float)left);
    const uint32_t bytes = (uint32_t)((float)blocks * block_bytes(slot));
    grants[slot % REMEMBERED][ue - ues] = (gnb_grant){ue->rnti, (uint8_t)(ue->next_harq++ % 16), blocks, bytes};
    left -= blocks;
    ue->requesting = false;
    ue->estimate_bytes -= bytes < ue->estimate_bytes ? bytes : ue->estimate_bytes;
  }
}

int gnb_granted(uint64_t slot, gnb_grant granted[MAX_UES]) {
  int count = 0;
  for (int i = 0; i < UES; i++)
    if (blocks_granted(i, slot)) granted[count++] = grants[slot % REMEMBERED][i];
  return count;
}

/* An SDU, a short buffer report, and padding. */
static void send_block(steering* s, stand_in_ue* ue, gnb_grant grant) {
  uint8_t pdu[BLOCKS * BLOCK_BYTES] = {0}, *at = pdu;
  const uint32_t data = ue->buffer_bytes < grant.bytes - 5 ? ue->buffer_bytes : grant.bytes - 5;
  if (data) *at++ = 0x44, *at++ = (uint8_t)(data >> 8), *at++ = (uint8_t)data, at += data;
  ue->buffer_bytes -= data;
  ue->must_request = false;
  const uint32_t index = (uint32_t)fmin(31, ceil((double)ue->buffer_bytes / REPORT_STEP_BYTES));
  *at++ = 61, *at++ = (uint8_t)(1 << 5 | index);
  if (at < pdu + grant.bytes) *at = 63;
  if (ue->lose_blocks) {
    ue->lose_blocks--;
    ue->lost.harq = grant.harq;
    memcpy(ue->lost.pdu, pdu, ue->lost.size = grant.bytes);
    return;
  }
  steering_hear_block(s, ue->rnti, grant.harq, pdu, grant.bytes);
  ue->estimate_bytes = index * REPORT_STEP_BYTES;
}

void step(steering* s, bool steer) {
  const uint64_t air = now - HEARD_SLOTS_AGO;
  if (air % 10 >= 7) steering_hear_slot(s, (int)(air % CYCLE / 20), (int)(air % 20));
  for (int i = 0; i < UES; i++) {
    if (ues[i].rnti && blocks_granted(i, air)) send_block(s, &ues[i], grants[air % REMEMBERED][i]);
    if (air >= first && air % 10 == 7 && ues[i].must_request) ues[i].requesting = true;
  }
  steering_slot(s, (int)(now % CYCLE / 20), (int)(now % 20), steer);
  now++;
}
