/* OAI's side of gnb.h and oai.h.
 *
 * OAI's MAC is linked into the executable, so its functions cannot be replaced, but it reaches its uplink scheduler
 * through a pointer. An order is carried out by showing that scheduler a buffer of the ordered size, so OAI keeps
 * HARQ, PDCCH, the MCS and power control, and can never be made to grant what it could not have granted by itself. */
#include "oai.h"

#include <math.h>
#include <unistd.h>

#include "common/ran_context.h"
#include "gnb.h"
#include "nfapi/oai_integration/vendor_ext.h"
#include "versions.h"
#include "wrap.h"

#pragma weak RC
#pragma weak get_NTN_Koffset
#pragma weak get_best_ul_tda
#pragma weak get_long_bsr_value
#pragma weak get_num_ul_tda
#pragma weak get_short_bsr_value
#pragma weak get_ul_dmrs_params
#pragma weak is_dl_slot
#pragma weak is_ul_slot
#pragma weak nfapi_getmode
#pragma weak nr_compute_tbs
#pragma weak nr_get_Qm_ul
#pragma weak nr_get_code_rate_ul
#pragma weak ul_buffer_index

enum { FIRST_DATA_CHANNEL = 4, POLL_US = 20000 };

static gNB_MAC_INST* mac;
static oai_cell* cell;
static steering* listener;
static void (*_Atomic on_slot)(int frame, int slot);
static _Atomic bool scheduling;
static nr_pp_impl_ul stock_scheduler;
static void (*stock_receiver)(NR_UL_IND_t*);

/* Valid during one call of the scheduler. */
static post_process_pusch_t* current;
static NR_UE_info_t* listed[MAX_UES];
static int listed_count;

static int band_blocks(void) {
  return COMMON->uplinkConfigCommon->frequencyInfoUL->scs_SpecificCarrierList.list.array[0]->carrierBandwidth;
}

static int frame_of(uint64_t slot) { return slot / cell->frame_structure.numb_slots_frame % 1024; }
static int slot_of(uint64_t slot) { return slot % cell->frame_structure.numb_slots_frame; }

int gnb_list(gnb_ue ues[MAX_UES]) {
  listed_count = 0;
  for (NR_UE_info_t** ue = mac->UE_info.connected_ue_list; *ue && listed_count < MAX_UES; ue++) {
    if (!IS_ACTIVE(*ue)) continue;
    ues[listed_count] = (gnb_ue){.rnti = (*ue)->rnti, .requesting = (*ue)->UE_sched_ctrl.REQUESTS};
    listed[listed_count++] = *ue;
  }
  return listed_count;
}

/* 5QI 6, 8 and 9 are what a core gives a session by default, so they say nothing about its traffic. */
static uint32_t five_qi_of(const NR_UE_sched_ctrl_t* control) {
  const nr_lc_config_t* channels = (const nr_lc_config_t*)control->lc_config.data;
  for (size_t i = 0; i < control->lc_config.size; i++) {
    const uint32_t five_qi = channels[i].qos_config[0].fiveQI;
    if (channels[i].lcid >= FIRST_DATA_CHANNEL && five_qi && five_qi != 6 && five_qi != 8 && five_qi != 9) return five_qi;
  }
  return 0;
}

static gnb_link link_of(const NR_UE_info_t* ue, const NR_tda_info_t* tda) {
  const NR_UE_sched_ctrl_t* control = &ue->UE_sched_ctrl;
  const NR_UE_UL_BWP_t* bwp = &ue->current_UL_BWP;
  const int top_mcs = min(cell->ul_bler.max_mcs, bwp->mcs_table == 0 || bwp->mcs_table == 2 ? 28 : 27);
  const int mcs = min(max(control->ul_bler_stats.mcs, cell->ul_bler.min_mcs), top_mcs);
  const int layers = bwp->dci_format == NR_UL_DCI_FORMAT_0_1 ? control->srs_feedback.ul_ri + 1 : 1;
  const NR_pusch_dmrs_t dmrs = DMRS(bwp, tda, layers);
  const uint32_t bits = nr_compute_tbs(nr_get_Qm_ul(mcs, bwp->mcs_table), nr_get_code_rate_ul(mcs, bwp->mcs_table),
                                       bwp->BWPSize, tda->nrOfSymbols, dmrs.N_PRB_DMRS * dmrs.num_dmrs_symb, 0, 0, layers);
  gnb_link link = {.block_bytes = bits / 8.0f / bwp->BWPSize, .max_blocks = bwp->BWPSize, .five_qi = five_qi_of(control)};
  if (control->pcmax || control->ph) { /* The headroom is in dB above the power of one block at 15 kHz. */
    const float affordable = powf(10, (control->ph + 0.5f) / 10) / (1 << bwp->scs);
    link.max_blocks = fmaxf(cell->min_grant_prb, fminf(affordable, bwp->BWPSize));
  }
  if (control->retrans_ul_harq.head >= 0)
    link.resend_bytes = control->ul_harq_processes[control->retrans_ul_harq.head].sched_pusch.tb_size;
  return link;
}

uint32_t gnb_offer(uint64_t slot, int k2, gnb_link links[MAX_UES]) {
  const NR_tda_info_t* tda;
  const int choices = get_num_ul_tda(mac, CELL_ARGUMENT(cell) slot_of(slot), k2, &tda);
  int first = 0, free_blocks = band_blocks();
  tda = get_best_ul_tda(cell, 0, tda, choices, frame_of(slot), slot_of(slot), &first, &free_blocks);
  for (int i = 0; i < listed_count; i++) links[i] = link_of(listed[i], tda);
  return free_blocks;
}

void gnb_schedule(const gnb_order* orders) {
  struct {
    int buffer, requests;
    float throughput;
    uint64_t grants;
  } kept[MAX_UES];
  const int count = orders ? listed_count : 0;
  for (int i = 0; i < count; i++) {
    NR_UE_sched_ctrl_t* control = &listed[i]->UE_sched_ctrl;
    kept[i].buffer = control->estimated_ul_buffer;
    kept[i].requests = control->REQUESTS;
    kept[i].throughput = listed[i]->ul_thr_ue;
    kept[i].grants = listed[i]->mac_stats.ul.rounds[0];
    control->estimated_ul_buffer = control->sched_ul_bytes + orders[i].bytes;
    if (orders[i].request != REQUEST_ANSWER) control->REQUESTS = 0;
    listed[i]->ul_thr_ue = 1e4f * (orders[i].bytes + 1); /* OAI serves the lowest throughput first. */
  }
  stock_scheduler(mac, CELL_ARGUMENT(cell) current);
  for (int i = 0; i < count; i++) {
    NR_UE_sched_ctrl_t* control = &listed[i]->UE_sched_ctrl;
    const bool granted = listed[i]->mac_stats.ul.rounds[0] != kept[i].grants;
    control->estimated_ul_buffer = kept[i].buffer;
    if (orders[i].request == REQUEST_HOLD && !granted) control->REQUESTS = kept[i].requests;
    listed[i]->ul_thr_ue = kept[i].throughput;
  }
}

int gnb_granted(uint64_t slot, gnb_grant grants[MAX_UES]) {
  const int index =
      ul_buffer_index(frame_of(slot), slot_of(slot), cell->frame_structure.numb_slots_frame, cell->UL_tti_req_ahead_size);
  const nfapi_nr_ul_tti_request_t* request = &UPLINK_REQUESTS[index];
  int count = 0;
  for (int i = 0; i < request->n_pdus && count < MAX_UES; i++) {
    const nfapi_nr_pusch_pdu_t* pdu = &request->pdus_list[i].pusch_pdu;
    if (request->pdus_list[i].pdu_type == NFAPI_NR_UL_CONFIG_PUSCH_PDU_TYPE && pdu->pusch_data.new_data_indicator)
      grants[count++] = (gnb_grant){pdu->rnti, pdu->pusch_data.harq_process_id, pdu->rb_size, pdu->pusch_data.tb_size};
  }
  return count;
}

static void schedule(gNB_MAC_INST* gnb, CELL_PARAMETER post_process_pusch_t* pusch) {
  scheduling = true;
  if (!on_slot || !IS_FIRST_CELL) return stock_scheduler(gnb, CELL_ARGUMENT(scheduled) pusch);
  current = pusch;
  on_slot(pusch->frame, pusch->slot);
}

static void receive(NR_UL_IND_t* heard) {
  steering_hear_slot(listener, heard->frame, heard->slot);
  for (int i = 0; i < heard->rx_ind.number_of_pdus && i < heard->crc_ind.number_crcs; i++) {
    const nfapi_nr_rx_data_pdu_t* block = &heard->rx_ind.pdu_list[i];
    if (!heard->crc_ind.crc_list[i].tb_crc_status && block->pdu)
      steering_hear_block(listener, block->rnti, block->harq_id, block->pdu, block->pdu_length);
  }
  stock_receiver(heard);
}

/* The latest downlink slot from which a grant reaches this one. */
static uplink_slot reach(int slot) {
  const frame_structure_t* frame = &cell->frame_structure;
  const int slots = frame->numb_slots_frame;
  const NR_tda_info_t* tda;
  for (int k2 = cell->radio_config.minRXTXTIME; k2 <= MAX_K2 && is_ul_slot(slot, frame); k2++)
    if (is_dl_slot((slot + MAX_K2 * slots - k2) % slots, frame) && get_num_ul_tda(mac, CELL_ARGUMENT(cell) slot, k2, &tda))
      return (uplink_slot){.symbols = tda->nrOfSymbols, .k2 = k2};
  return (uplink_slot){0};
}

bool oai_is_here(void) { return &RC != NULL; }

const char* oai_wait_for_cell(cell_layout* layout, bsr_tables* tables) {
  while (!(RC.nrmac && RC.gNB && RC.nrmac[0] && RC.nrmac[0]->if_inst)) usleep(POLL_US);
  mac = RC.nrmac[0];
  cell = FIRST_CELL;
  WRAP(mac->pre_processor_ul, schedule, stock_scheduler);
  while (!scheduling) usleep(POLL_US);
  if (NFAPI_MODE != NFAPI_MONOLITHIC) return "its PHY runs in another process, over nFAPI";
  if (get_NTN_Koffset(COMMON)) return "it is a satellite cell";

  const frame_structure_t* frame = &cell->frame_structure;
  *layout = (cell_layout){.numerology = __builtin_ctz(frame->numb_slots_frame / 10),
                          .blocks = band_blocks(),
                          .min_grant_blocks = cell->min_grant_prb,
                          .max_grants = max(1, MAX_GRANTS(band_blocks())),
                          .hearing_slots = mac->if_inst->sl_ahead + 1,
                          .period_slots = frame->numb_slots_period};
  if (layout->period_slots < 1 || layout->period_slots > frame->numb_slots_frame)
    return "its TDD period is longer than a frame";
  pthread_mutex_lock(&mac->sched_lock);
  for (int slot = 0; slot < layout->period_slots; slot++) layout->slots[slot] = reach(slot);
  pthread_mutex_unlock(&mac->sched_lock);

  for (int i = 0; i < 32; i++) tables->short_bytes[i] = get_short_bsr_value(i);
  for (int i = 0; i < 256; i++) tables->long_bytes[i] = get_long_bsr_value(min(i, 254));
  return NULL;
}

void oai_attach(steering* s, void (*each_slot)(int frame, int slot)) {
  listener = s;
  WRAP(mac->if_inst->NR_UL_indication, receive, stock_receiver);
  on_slot = each_slot;
}
