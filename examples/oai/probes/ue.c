/* Preloaded into a UE. It hands the UE's stack its packets on the radio's clock, as the tunnel's reader would. */
#include <arpa/inet.h>
#include <netinet/ip.h>
#include <netinet/udp.h>

#include "LAYER2/NR_MAC_UE/mac_proto.h"
#include "LAYER2/nr_rlc/nr_rlc_oai_api.h"
#include "SDAP/nr_sdap/nr_sdap_entity.h"
#include "board.h"
#include "executables/softmodem-common.h"
#include "wrap.h"

enum { DATA_BEARER = 1, DATA_CHANNEL = 4, MTU = 1400, BULK_BACKLOG_BYTES = 100000, DISCARD_PORT = 9 };

static int (*transmit)(nr_uplink_indication_t*);
static FILE* births; /* Lines of "microseconds bytes". */
static bool is_bulk;
static in_addr_t source, destination;

static int backlog_bytes(void) { return nr_mac_rlc_status_ind(0, 1, DATA_CHANNEL).bytes_in_buffer; }

static void send_packet(nr_sdap_entity_t* session, int frame, int size) {
  struct {
    struct iphdr ip;
    struct udphdr udp;
    rig_tag tag;
    char rest[MTU];
  } packet = {
      .ip = {.version = 4, .ihl = 5, .tot_len = htons(size), .ttl = 64, .protocol = IPPROTO_UDP, .saddr = source,
             .daddr = destination},
      .udp = {.source = htons(DISCARD_PORT), .dest = htons(DISCARD_PORT), .len = htons(size - sizeof(struct iphdr))},
      .tag = {frame},
  };
  protocol_ctxt_t context = {.rntiMaybeUEid = session->ue_id};
  session->tx_entity(session, &context, SRB_FLAG_NO, DATA_BEARER, 0, SDU_CONFIRM_NO, size,
                     (unsigned char*)&packet, PDCP_TRANSMISSION_MODE_DATA, NULL, NULL, session->qfi,
                     SDAP_HDR_UL_DATA_PDU);
}

/* Sends each frame born by `until_us`, in packets of equal size. Those born before this UE attached are lost. */
static int send_frames(nr_sdap_entity_t* session, int64_t until_us) {
  static int64_t born_us, attached_us = INT64_MIN;
  static int frame = -1, size;
  if (attached_us == INT64_MIN) attached_us = until_us;
  int sent = 0;
  while (frame < 0 || born_us <= until_us) {
    if (frame >= 0 && born_us >= attached_us) {
      const int packets = (size + MTU - 1) / MTU;
      for (int i = 0; i < packets; i++) send_packet(session, frame, (size + i) / packets);
      sent += size;
    }
    frame++;
    if (fscanf(births, "%ld %d", &born_us, &size) != 2) born_us = INT64_MAX;
  }
  return sent;
}

/* OAI's UE notices new data only after the slot's PUCCH is made, and so misses its first chance to ask for a grant.
 * TS 38.321 has it ask at once. Leaving that fault in would add 4 ms to stock's delay and flatter hetric. */
static void request_grant(void) {
  NR_UE_MAC_INST_t* mac = get_mac_inst(0);
  pthread_mutex_lock(&mac->if_mutex);
  for (int i = 0; i < NR_MAX_SR_ID; i++)
    if (mac->scheduling_info.sr_info[i].active_SR_ID) mac->scheduling_info.sr_info[i].pending = true;
  pthread_mutex_unlock(&mac->if_mutex);
}

static void feed(nr_sdap_entity_t* session, int64_t slot) {
  const int before = backlog_bytes();
  /* A block carries what came at least a slot before it. */
  int sent = send_frames(session, (slot - 1 - board->start_slot) * SLOT_US);
  for (; is_bulk && slot >= board->start_slot && before + sent < BULK_BACKLOG_BYTES; sent += MTU)
    send_packet(session, -1, MTU);
  if (!sent) return;
  /* Another thread takes packets from PDCP to RLC. */
  const int expected = is_bulk ? before + 1 : before + sent;
  for (int tries = 0; tries < 2000 && backlog_bytes() < expected; tries++) usleep(50);
  if (!before) request_grant();
}

static int on_uplink_slot(nr_uplink_indication_t* now) {
  nr_sdap_entity_t* session = nr_sdap_get_entity(0, get_softmodem_params()->default_pdu_session_id);
  if (board->start_slot && session && session->qfi > 0 && get_mac_inst(0)->state == UE_CONNECTED)
    feed(session, unwrapped(now->frame, now->slot));
  return transmit(now);
}

static void* attach(void* unused) {
  while (!(get_mac_inst(0) && get_mac_inst(0)->if_module && get_mac_inst(0)->if_module->ul_indication)) usleep(50000);
  WRAP(get_mac_inst(0)->if_module->ul_indication, on_uplink_slot, transmit);
  return NULL;
}

__attribute__((constructor)) static void start(void) {
  births = fopen(getenv("RIG_BIRTHS"), "r");
  is_bulk = getenv("RIG_BULK");
  source = inet_addr(getenv("RIG_ADDRESS"));
  destination = inet_addr(getenv("RIG_SINK"));
  start_probe(attach);
}
