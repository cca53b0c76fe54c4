#include "pdu.h"

/* TS 38.321, table 6.2.1-2. */
enum {
  LCID_CCCH_64 = 0,
  LCID_LAST_CHANNEL = 32,
  LCID_CCCH_48_REDCAP = 35,
  LCID_CCCH_48 = 52,
  LCID_BIT_RATE_QUERY = 53,
  LCID_LONG_MULTIPLE_PHR = 54,
  LCID_GRANT_CONFIRMATION = 55,
  LCID_MULTIPLE_PHR = 56,
  LCID_PHR = 57,
  LCID_C_RNTI = 58,
  LCID_SHORT_TRUNCATED_BSR = 59,
  LCID_LONG_TRUNCATED_BSR = 60,
  LCID_SHORT_BSR = 61,
  LCID_LONG_BSR = 62,
  LCID_PADDING = 63,
};
enum { IN_SUBHEADER = -1, UNKNOWN = -2 };

static bool is_channel(int lcid) { return lcid != LCID_CCCH_64 && lcid <= LCID_LAST_CHANNEL; }

static int length_of(int lcid) {
  switch (lcid) {
    case LCID_CCCH_64: return 8;
    case LCID_CCCH_48_REDCAP:
    case LCID_CCCH_48: return 6;
    case LCID_BIT_RATE_QUERY:
    case LCID_PHR:
    case LCID_C_RNTI: return 2;
    case LCID_SHORT_TRUNCATED_BSR:
    case LCID_SHORT_BSR: return 1;
    case LCID_GRANT_CONFIRMATION: return 0;
    case LCID_LONG_MULTIPLE_PHR:
    case LCID_MULTIPLE_PHR:
    case LCID_LONG_TRUNCATED_BSR:
    case LCID_LONG_BSR: return IN_SUBHEADER;
    default: return is_channel(lcid) ? IN_SUBHEADER : UNKNOWN;
  }
}

/* A bitmap of groups, then an index for each that was reported. */
static int64_t long_report(const uint8_t* body, uint32_t length, const bsr_tables* tables) {
  int64_t total = 0;
  for (uint32_t at = 1; at < length && at <= 8; at++) total += tables->long_bytes[body[at]];
  return total;
}

bool pdu_read(const uint8_t* pdu, uint32_t size, const bsr_tables* tables, pdu_summary* summary) {
  *summary = (pdu_summary){.reported_bytes = -1};
  for (uint32_t at = 0; at < size;) {
    const int lcid = pdu[at] & 0x3f;
    const uint32_t left = size - at;
    if (lcid == LCID_PADDING) {
      summary->padding_bytes = left;
      break;
    }
    const int fixed = length_of(lcid);
    if (fixed == UNKNOWN) return false;
    uint32_t header = 1, length = (uint32_t)fixed;
    if (fixed == IN_SUBHEADER) {
      header = pdu[at] & 0x40 ? 3 : 2;
      if (header > left) return false;
      length = header == 3 ? (uint32_t)pdu[at + 1] << 8 | pdu[at + 2] : pdu[at + 1];
    }
    if (header + length > left) return false;

    const uint8_t* body = pdu + at + header;
    if (is_channel(lcid)) summary->data_bytes += header + length;
    if (lcid == LCID_SHORT_BSR || lcid == LCID_SHORT_TRUNCATED_BSR)
      summary->reported_bytes = tables->short_bytes[body[0] & 0x1f];
    /* A long report that was cut before its first index says only that there is data, not how much. */
    if (lcid == LCID_LONG_BSR || (lcid == LCID_LONG_TRUNCATED_BSR && length > 1))
      summary->reported_bytes = long_report(body, length, tables);
    at += header + length;
  }
  return true;
}
