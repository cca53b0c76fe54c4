/* Reads an uplink MAC PDU (TS 38.321, 6.1.2): how much of it was data, and the buffer report that it carried. */
#ifndef HETRIC_OAI_PDU_H
#define HETRIC_OAI_PDU_H

#include <stdbool.h>
#include <stdint.h>

/* The top of a buffer report's range, in bytes, by index. */
typedef struct bsr_tables {
  uint32_t short_bytes[32];
  uint32_t long_bytes[256];
} bsr_tables;

typedef struct pdu_summary {
  uint32_t data_bytes;    /* The SDUs, with their subheaders. */
  uint32_t padding_bytes; /* With its subheader. */
  int64_t reported_bytes; /* Summed over the logical channel groups. Negative: no report. */
} pdu_summary;

/* False if the PDU is malformed, or holds an element whose length is not known. */
bool pdu_read(const uint8_t* pdu, uint32_t size, const bsr_tables* tables, pdu_summary* summary);

#endif
