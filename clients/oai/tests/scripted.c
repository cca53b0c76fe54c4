/* The plug-in's logic, between the stand-in gNB and a controller that says what each test tells it to. */
#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "stand_in.h"

enum { T = CYCLE + 1000, SLOTS = CYCLE }; /* The plug-in numbers the first cycle's slots from CYCLE. */

/* The controller's side of each slot, by the slot's distance from T. */
static struct {
  hetric_status status;
  uint32_t wanted[UES];
  bool asked, told;
  uint64_t asked_in;
  uint32_t count, free_blocks, backlog[UES], age[UES], applied[UES], room[UES];
  bool requesting[UES];
  float block_bytes;
  hetric_reception received[UES];
} at[SLOTS];

hetric_status hetric_submit(hetric* h, const hetric_report* report) {
  (void)h;
  __typeof__(*at)* slot = &at[report->slot - T];
  assert(!slot->asked && report->slot >= now + 1 + K2);
  slot->asked_in = now - T;
  slot->asked = true;
  slot->count = report->ues.count;
  slot->free_blocks = *report->free_blocks;
  slot->block_bytes = *report->ues.block_bytes;
  for (uint32_t i = 0; i < report->ues.count; i++) {
    const uint64_t ue = report->ues.ue_id[i] % 100;
    slot->backlog[ue] = report->ues.backlog_bytes[i];
    slot->age[ue] = report->ues.backlog_age_slots[i];
    slot->requesting[ue] = report->ues.scheduling_request[i];
  }
  return HETRIC_OK;
}

hetric_status hetric_take(hetric* h, uint64_t slot, uint32_t wait_us, hetric_grants* grants) {
  (void)h;
  assert(wait_us == 0);
  static uint64_t ids[UES];
  static uint32_t blocks[UES];
  *grants = (hetric_grants){.ue_id = ids, .resource_blocks = blocks};
  for (int ue = 0; ue < UES && at[slot - T].status == HETRIC_OK; ue++)
    if ((blocks[grants->count] = at[slot - T].wanted[ue])) ids[grants->count++] = (uint64_t)(100 + ue);
  return at[slot - T].status;
}

hetric_status hetric_applied(hetric* h, uint64_t slot, const hetric_grants* applied) {
  (void)h;
  at[slot - T].told = true;
  for (uint32_t i = 0; i < applied->count; i++) {
    at[slot - T].applied[applied->ue_id[i] % 100] = applied->resource_blocks[i];
    at[slot - T].room[applied->ue_id[i] % 100] = applied->expected_bytes[i];
  }
  return HETRIC_OK;
}

hetric_status hetric_receive(hetric* h, const hetric_reception* blocks, uint32_t count) {
  (void)h;
  assert(count == 1);
  at[blocks->slot - T].received[blocks->ue_id % 100] = *blocks;
  return HETRIC_OK;
}

static steering* s;

static void begin(void) {
  free(s);
  memset(at, 0, sizeof at);
  s = start_gnb(NULL, T);
}

static void run_to(uint64_t slot, bool steer) {
  while (now < T + slot) step(s, steer);
}

static void a_pre_grant_is_made_and_its_block_reported(void) {
  at[18].wanted[1] = 6;
  run_to(24, true);
  arrive(1, 100);
  run_to(30, true);
  assert(blocks_granted(1, T + 18) == 6 && !blocks_granted(0, T + 18) && !at[18].told);
  const hetric_reception got = at[18].received[1];
  assert(got.size_bytes == 6 * BLOCK_BYTES - 8 && got.data_bytes == 103 && got.reported_bytes == 0);
  assert(!at[16].asked && !at[20].asked);
}

static void it_asks_as_soon_as_there_is_no_more_to_hear(void) {
  run_to(30, true);
  /* Slot 9 is heard in 16, 17 in 24 and 18 in 25. The grants for 27, 28 and 29 are due in 24, 25 and 26. */
  assert(at[27].asked_in == 16 && at[28].asked_in == 24 && at[29].asked_in == 25);
}

static void a_special_slot_is_described_as_a_whole_one(void) {
  at[17].wanted[0] = 46;
  run_to(20, true);
  assert(fabsf(at[17].block_bytes - BLOCK_BYTES) < 0.01f && blocks_granted(0, T + 17) == 46);
}

static void without_an_answer_the_gnb_serves_and_hetric_is_told(void) {
  for (hetric_status status = HETRIC_LATE; status <= HETRIC_INVALID; status++) {
    begin();
    at[17].status = status;
    arrive(0, 100);
    run_to(20, true);
    assert(blocks_granted(0, T + 17) == 5 && at[17].applied[0] == 5 && at[17].room[0] == 54 - 8);
  }
}

static void an_observer_changes_nothing(void) {
  at[18].wanted[1] = 50;
  arrive(0, 100);
  run_to(20, false);
  assert(blocks_granted(0, T + 17) == 5 && !blocks_granted(1, T + 18));
  assert(at[18].told && !at[18].applied[1] && at[18].requesting[0] && !at[19].requesting[0]);
}

static void a_request_is_left_to_hetric_until_it_is_overdue(void) {
  arrive(0, 100);
  run_to(54, true);
  assert(!at[17].requesting[0] && at[18].requesting[0] && at[49].requesting[0]);
  for (uint64_t slot = 17; slot < 57; slot++) assert(!blocks_granted(0, T + slot));
  run_to(60, true);
  assert(blocks_granted(0, T + 57) == 5 && at[57].applied[0] == 5 && !at[58].requesting[0]);
}

static void a_request_that_a_later_grant_covers_is_dropped(void) {
  at[9].wanted[0] = 5;
  arrive(0, 100);
  run_to(80, true);
  assert(at[9].received[0].data_bytes == 103 && !ues[0].requesting);
  for (int slot = 10; slot < 80; slot++) assert(!at[slot].requesting[0] && !at[slot].applied[0]);
}

static void a_resent_block_keeps_its_first_slot_and_its_stale_report_is_not_the_backlog(void) {
  at[8].wanted[0] = at[9].wanted[0] = 10;
  arrive(0, 2000);
  ues[0].lose_blocks = 1;
  run_to(20, true);
  steering_hear_block(s, 100, ues[0].lost.harq, ues[0].lost.pdu, ues[0].lost.size);
  run_to(30, true);
  assert(at[8].received[0].reported_bytes == 1600 && at[8].received[0].data_bytes == 492);
  assert(at[27].backlog[0] == 1100 && at[27].age[0] == 27 - 10);
}

static void a_retransmission_takes_its_blocks_first_if_it_fits(void) {
  ues[2].resend_bytes = 30 * BLOCK_BYTES;
  run_to(10, true);
  assert(at[7].free_blocks == BLOCKS && at[8].free_blocks == BLOCKS - 30);
}

static void a_ue_that_returns_starts_afresh(void) {
  at[8].wanted[1] = 5;
  at[28].wanted[1] = 5;
  arrive(1, 2000);
  run_to(20, true);
  ues[1] = (stand_in_ue){0};
  run_to(30, true);
  ues[1].rnti = 101;
  run_to(40, true);
  assert(at[19].backlog[1] == 1800 && at[28].count == 2 && at[28].told && at[38].count == 3 && !at[38].backlog[1]);
}

static void a_report_that_hetric_could_not_see_replaces_its_guess_at_the_cost_of_bulk_alone(void) {
  for (uint32_t guess = 0; guess <= 80; guess += 80) {
    begin();
    arrive(2, 1000000);
    at[8].wanted[2] = at[309].wanted[1] = 5;
    at[319].wanted[0] = 6;
    at[319].wanted[1] = guess;
    at[319].wanted[2] = 94 - guess;
    run_to(315, true);
    arrive(1, 245 + 1450);
    run_to(320, true);
    /* Slot 309 carried 245 bytes and reported 1500, which with the overhead is 31 blocks. */
    assert(blocks_granted(0, T + 319) == 6 && at[319].applied[1] == 31 && at[319].applied[2] == 63);
  }
}

static void slots_go_on_counting_when_frame_numbers_wrap(void) {
  at[SLOTS - 12].wanted[2] = 7;
  run_to(SLOTS - 10, true);
  assert(blocks_granted(2, T + SLOTS - 12) == 7);
}

static void any_bytes_are_read_or_refused(void) {
  bsr_tables tables = {.short_bytes = {[5] = 38}, .long_bytes = {[3] = 12, [9] = 17}};
  pdu_summary got;
  /* A 2-byte SDU on channel 4, a power report, a long report for groups 0 and 1, and padding. */
  const uint8_t whole[] = {4, 2, 0xaa, 0xbb, 57, 1, 2, 62, 3, 0x03, 3, 9, 63, 0, 0};
  assert(pdu_read(whole, sizeof whole, &tables, &got));
  assert(got.data_bytes == 4 && got.reported_bytes == 29 && got.padding_bytes == 3);
  assert(pdu_read((const uint8_t[]){61, 1 << 5 | 5}, 2, &tables, &got) && got.reported_bytes == 38);
  assert(pdu_read(whole, 4, &tables, &got) && got.reported_bytes < 0 && !pdu_read(whole, 3, &tables, &got));
  srand(1);
  for (int round = 0; round < 50000; round++) {
    const uint32_t size = 1 + (uint32_t)rand() % 40;
    uint8_t* pdu = malloc(size);
    for (uint32_t i = 0; i < size; i++)
      pdu[i] = (uint8_t)(rand() % 2 ? rand() % 6 : rand() % 2 ? 52 + rand() % 12 : rand());
    if (pdu_read(pdu, size, &tables, &got)) assert(got.data_bytes + got.padding_bytes <= size);
    steering_hear_block(s, 100, rand() % 300 - 10, pdu, size);
    free(pdu);
  }
  run_to(10, true);
}

int main(void) {
  void (*tests[])(void) = {
      a_pre_grant_is_made_and_its_block_reported,
      it_asks_as_soon_as_there_is_no_more_to_hear,
      a_special_slot_is_described_as_a_whole_one,
      without_an_answer_the_gnb_serves_and_hetric_is_told,
      an_observer_changes_nothing,
      a_request_is_left_to_hetric_until_it_is_overdue,
      a_request_that_a_later_grant_covers_is_dropped,
      a_resent_block_keeps_its_first_slot_and_its_stale_report_is_not_the_backlog,
      a_retransmission_takes_its_blocks_first_if_it_fits,
      a_ue_that_returns_starts_afresh,
      a_report_that_hetric_could_not_see_replaces_its_guess_at_the_cost_of_bulk_alone,
      slots_go_on_counting_when_frame_numbers_wrap,
      any_bytes_are_read_or_refused,
  };
  for (size_t i = 0; i < sizeof tests / sizeof *tests; i++) begin(), tests[i]();
  free(s);
}
