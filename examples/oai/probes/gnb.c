/* Preloaded into the gNB. It keeps the threads in step, so that results do not depend on the machine's speed, and
 * records each transport block and each packet against the radio's clock. It changes no scheduling decision. */
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <semaphore.h>
#include <stdarg.h>
#include <sys/syscall.h>

#include "F1AP/f1ap_ids.h"
#include "LAYER2/NR_MAC_gNB/mac_proto.h"
#include "LAYER2/nr_pdcp/nr_pdcp_oai_api.h"
#include "LAYER2/nr_rlc/nr_rlc_oai_api.h"
#include "PHY/defs_RU.h"
#include "board.h"
#include "common/ran_context.h"
#include "noise.h"
#include "pdu.h"
#include "wrap.h"

/* On a real radio the scheduler of slot n has heard slot n - 7. */
enum { HEARD_SLOTS_AGO = 7, GTP_PORT = 2152, GTP_DATA = 255, DATA_BEARER = 1 };

static FILE* events;
static bsr_tables tables;
static _Atomic int64_t receiving, received;
static sem_t reception;
static void (*schedule)(module_id_t, int, int, int);
static void (*receive)(NR_UL_IND_t*);
static __typeof__(RC.ru[0]->rfdevice.trx_read_func) read_samples;

void record(const char* format, ...) {
  va_list values;
  va_start(values, format);
  vfprintf(events, format, values);
  va_end(values);
}

static bool is_uplink(int64_t slot) { return is_ul_slot(slot % SLOTS_PER_FRAME, &RC.nrmac[0]->frame_structure); }

static void on_slot(module_id_t module, int carrier, int frame, int slot) {
  const int64_t now = board->slot = unwrapped(frame, slot);
  if (received && is_uplink(now - HEARD_SLOTS_AGO))
    while (received < now - HEARD_SLOTS_AGO) sem_wait(&reception);
  if (slot == 0) fflush(events);
  schedule(module, carrier, frame, slot);
}

static void record_block(const nfapi_nr_rx_data_pdu_t* block, bool decoded) {
  gNB_MAC_INST* mac = RC.nrmac[0];
  pdu_summary summary = {.reported_bytes = -1};
  if (decoded) pdu_read(block->pdu, block->pdu_length, &tables, &summary);
  NR_SCHED_LOCK(&mac->sched_lock);
  const NR_UE_info_t* ue = find_nr_UE(&mac->UE_info, block->rnti);
  if (ue) {
    const NR_sched_pusch_t* grant = &ue->UE_sched_ctrl.ul_harq_processes[block->harq_id].sched_pusch;
    record("block %ld %d %d %d %d %d %u %u %ld\n", receiving, block->rnti, decoded, grant->mcs, grant->rbSize,
           grant->tda_info.nrOfSymbols, grant->tb_size, summary.padding_bytes, summary.reported_bytes);
  }
  NR_SCHED_UNLOCK(&mac->sched_lock);
}

/* PDCP has a thread of its own. Its packets must leave before the clock moves on, or they would be stamped late. */
static void wait_for_pdcp(rnti_t rnti) {
  nr_rlc_statistics_t rlc;
  nr_pdcp_statistics_t pdcp;
  if (!du_exists_f1_ue_data(rnti) || !nr_rlc_get_statistics(rnti, false, DATA_BEARER, &rlc)) return;
  const ue_id_t ue = du_get_f1_ue_data(rnti).secondary_ue;
  for (int tries = 0; tries < 2000; tries++) {
    if (!nr_pdcp_get_statistics(ue, false, DATA_BEARER, &pdcp) || pdcp.rxpdu_pkts >= rlc.rxsdu_pkts) return;
    usleep(50);
  }
}

static void on_uplink(NR_UL_IND_t* heard) {
  receiving = unwrapped(heard->frame, heard->slot);
  const int blocks = heard->rx_ind.number_of_pdus;
  for (int i = 0; i < blocks; i++) record_block(&heard->rx_ind.pdu_list[i], !heard->crc_ind.crc_list[i].tb_crc_status);
  receive(heard);
  for (int i = 0; i < blocks; i++) wait_for_pdcp(heard->rx_ind.pdu_list[i].rnti);
  received = receiving;
  sem_post(&reception);
}

static int on_samples(openair0_device* radio, openair0_timestamp* time, void** samples, int count, int antennas) {
  /* With no UE to hold it back the simulator outruns a slow scheduler, and OAI then runs out of PRACH entries. */
  const RU_proc_t* last = &RC.ru[0]->proc;
  while (unwrapped(last->frame_tx, last->tti_tx) > board->slot + 3) usleep(100);
  const int got = read_samples(radio, time, samples, count, antennas);
  if (board->noise > 0) add_noise(samples[0], 2 * got, board->noise, board->seed);
  return got;
}

/* A packet is delivered when the gNB sends it to the core, inside GTP-U. */
static void record_packet(const uint8_t* gtp) {
  const uint8_t* packet = gtp + 8;
  if (gtp[0] & 7)
    for (packet += 4; packet[-1];) packet += 4 * packet[0];
  struct iphdr ip;
  rig_tag tag = {.frame = -1};
  memcpy(&ip, packet, sizeof ip);
  if (ip.version != 4) return;
  if (ip.protocol == IPPROTO_UDP) memcpy(&tag, packet + sizeof ip + sizeof(struct udphdr), sizeof tag);
  record("packet %ld %d %d %d\n", receiving, ntohl(ip.saddr) & 0xff, tag.frame, ntohs(ip.tot_len));
}

ssize_t sendto(int fd, const void* data, size_t size, int flags, __CONST_SOCKADDR_ARG to, socklen_t to_size) {
  struct sockaddr_in* address;
  memcpy(&address, &to, sizeof address);
  const bool is_gtp = address && address->sin_family == AF_INET && ntohs(address->sin_port) == GTP_PORT;
  if (is_gtp && ((const uint8_t*)data)[1] == GTP_DATA) record_packet(data);
  return syscall(SYS_sendto, fd, data, size, flags, address, to_size);
}

static void* attach(void* unused) {
  while (!(RC.nrmac && RC.ru && RC.ru[0] && RC.ru[0]->rfdevice.trx_read_func)) usleep(50000);
  for (int i = 0; i < 32; i++) tables.short_bytes[i] = get_short_bsr_value(i);
  for (int i = 0; i < 255; i++) tables.long_bytes[i] = get_long_bsr_value(i);
  WRAP(RC.nrmac[0]->if_inst->NR_slot_indication, on_slot, schedule);
  while (!board->slot) usleep(1000);
  WRAP(RC.nrmac[0]->if_inst->NR_UL_indication, on_uplink, receive);
  WRAP(RC.ru[0]->rfdevice.trx_read_func, on_samples, read_samples);
  return NULL;
}

__attribute__((constructor)) static void start(void) {
  events = fopen(getenv("RIG_EVENTS"), "w");
  sem_init(&reception, 0, 0);
  start_probe(attach);
}
