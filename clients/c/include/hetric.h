/* hetric's C client: uplink grants for a base station, from a `hetric serve` on the same machine.
 *
 *   hetric* h = hetric_open(&(hetric_options){.network = "lab", .description = yaml}, error, sizeof error);
 *   for each transport block decoded:  hetric_receive(h, &block, 1);
 *   for each uplink slot n:            hetric_submit(h, &report);
 *     when its grants are due:         if (hetric_take(h, n, 0, &grants) != HETRIC_OK) use your own scheduler;
 *     if you did anything else:        hetric_applied(h, n, &what_you_granted);
 *
 * Only hetric_open allocates. No call takes a lock, starts a thread, prints or raises a signal, and none waits longer
 * than it is told to. The library connects, keeps the lease and reconnects from inside these calls.
 *
 * Use a handle from one thread at a time. hetric_receive is the exception: one other thread may call it meanwhile.
 * The library copies what it is given. Fields mean what they do in proto/hetric/v1/controller.proto.
 */
#ifndef HETRIC_H
#define HETRIC_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct hetric hetric;

/* From hetric_take, anything but HETRIC_OK means that your own scheduler must serve the slot. */
typedef enum hetric_status {
  HETRIC_OK = 0,
  HETRIC_PENDING = 1,     /* hetric_poll only: the answer may still come. */
  HETRIC_LATE = 2,        /* No answer in time, or the controller still owes max_in_flight earlier ones. */
  HETRIC_UNAVAILABLE = 3, /* No controller, or no lease yet. The library keeps trying. */
  HETRIC_REFUSED = 4,     /* The controller refused this slot, or the network. See hetric_problem. */
  HETRIC_INVALID = 5,     /* A wrong call, such as a missing column or a slot out of order. See hetric_problem. */
  HETRIC_FULL = 6         /* No room to queue this. It is counted as lost. */
} hetric_status;

/* Zero or NULL gives a field its default. Only `network` is required. */
typedef struct hetric_options {
  const char* network;
  /* The text of a network's file, in YAML or JSON, such as "uplink: {slot_ms: 0.5, resource_blocks: 106}".
   * At every connection it creates the network, or sets these keys in it and leaves the others as they are.
   * Default: the network must exist already. */
  const char* description;
  /* Default: $HETRIC_SOCKET, or else the socket of a plain `hetric serve` run by this user or by whoever ran sudo. */
  const char* socket_path;
  uint32_t max_ues;       /* Default 256. At most 4096. */
  uint32_t max_cells;     /* Default 1. At most 256. */
  uint32_t max_in_flight; /* Slots submitted and not yet both answered and taken. Default 16. At most 256. */
  uint32_t take_over;     /* Nonzero replaces another active writer, at the first connection only. */
} hetric_options;

/* Each column has `count` entries, or is NULL to leave it out. */
typedef struct hetric_ues {
  uint32_t count;
  const uint64_t* ue_id;         /* Required. Stable while the UE stays attached. */
  const uint32_t* backlog_bytes; /* Required. */
  const uint32_t* cell;
  const float* snr_db;
  const uint32_t* backlog_age_slots;
  const float* weight;
  const uint32_t* snr_age_slots;
  const uint8_t* scheduling_request;
  const float* deadline_ms;
  const float* block_bytes;
  const float* guaranteed_kbps;
  const uint32_t* five_qi;
  const uint32_t* max_blocks;
} hetric_ues;

/* The buffers of UEs that have several: one entry for each logical channel group. */
typedef struct hetric_buffers {
  uint32_t count;
  const uint64_t* ue_id;         /* Required. */
  const uint32_t* group;         /* Required. From 0 to 7. */
  const uint32_t* backlog_bytes; /* Required. */
  const float* deadline_ms;
  const float* guaranteed_kbps;
  const uint32_t* five_qi;
} hetric_buffers;

typedef struct hetric_report {
  uint64_t slot; /* The slot in which the UEs will send. It rises and never wraps. Gaps are allowed. */
  hetric_ues ues;
  hetric_buffers buffers;
  uint32_t cell_count; /* The entries in each of the next two columns. */
  const uint32_t* free_blocks;
  const uint64_t* backhaul_backlog_bytes;
  uint32_t cross_count;
  const float* cross_inr_db;
  float input_age_ms;
} hetric_report;

/* One entry for each granted UE. The library fills every column. From you it needs only `ue_id`, but give
 * `resource_blocks` and `expected_bytes` too, so that the controller knows what is in flight. */
typedef struct hetric_grants {
  uint32_t count;
  const uint64_t* ue_id;
  const uint32_t* resource_blocks;
  const uint32_t* expected_bytes;
  const float* power_dbm;
  const uint8_t* joint_detection;
  uint32_t priority_count; /* If the network asks for priorities: one for each reported UE, in the report's order. */
  const float* priorities;
} hetric_grants;

/* A decoded transport block, or one logical channel group's part of it. */
typedef struct hetric_reception {
  uint64_t slot; /* Of its first transmission. */
  uint64_t ue_id;
  int64_t reported_bytes; /* The buffer report that it carried. Negative: none. */
  uint32_t size_bytes;    /* The room that it had for data. */
  uint32_t data_bytes;    /* The rest was padding. */
  uint32_t group;         /* 0 for a UE with one buffer. */
} hetric_reception;

/* What left each UE's queue in one slot. A UE that is not listed sent nothing. */
typedef struct hetric_outcome {
  uint64_t slot;
  uint32_t count;
  const uint64_t* ue_id;           /* Required. */
  const uint32_t* delivered_bytes; /* Required. */
  const float* delay_ms;
  const uint32_t* packets;
  const uint32_t* dropped_bytes;
  const hetric_grants* applied; /* NULL if the grants were followed. */
} hetric_outcome;

/* Totals since hetric_open. */
typedef struct hetric_counts {
  uint64_t served;      /* Slots whose grants you took. */
  uint64_t fallback;    /* Slots left to your own scheduler: the sum of the next three. */
  uint64_t late;        /* Those that you never took are among these. */
  uint64_t unavailable;
  uint64_t refused;     /* By the controller or by the library. */
  uint64_t connections; /* Times that the lease was gained. */
  uint64_t lost_receptions; /* Dropped from a full queue, or sent with a slot that was refused or never answered. */
  uint64_t lost_feedback;   /* The same, for hetric_applied and hetric_feedback. */
  uint64_t problems;        /* Rises when hetric_problem changes, so that you can log each one once. */
} hetric_counts;

/* Needs no controller to be running, and does not wait for one. NULL, with the cause in `error`, for wrong options. */
hetric* hetric_open(const hetric_options* options, char* error, size_t error_size);

/* Gives up the lease and frees the handle, without waiting. NULL is allowed. */
void hetric_close(hetric* h);

/* Optional: waits up to `wait_us` for the lease. HETRIC_OK, HETRIC_UNAVAILABLE or HETRIC_REFUSED. */
hetric_status hetric_connect(hetric* h, uint32_t wait_us);

/* Sends a slot's report, with all that was queued by the three calls below, and returns at once. Call it for every
 * uplink slot, whatever it returns. If the slot cannot be sent, what was queued waits for the next. */
hetric_status hetric_submit(hetric* h, const hetric_report* report);

/* What hetric_take would return now, but HETRIC_PENDING while the answer may still come. It decides nothing. */
hetric_status hetric_poll(hetric* h, uint64_t slot);

/* Settles who serves a slot, waiting up to `wait_us` for the answer. With HETRIC_OK, `grants` points into the handle
 * until the next hetric_submit. Otherwise it is empty, and the slot is counted once as a fallback, as is any earlier
 * slot that you did not take. Take slots in order, each once. */
hetric_status hetric_take(hetric* h, uint64_t slot, uint32_t wait_us, hetric_grants* grants);

/* Queues decoded blocks, padding-only ones too. Give all the parts of one block in one call. */
hetric_status hetric_receive(hetric* h, const hetric_reception* blocks, uint32_t count);

/* Queues what was really granted in a slot, if that differs from the controller's grants or there were none. Call it
 * once, before the next hetric_submit; a fallback slot is otherwise reported as one in which nothing was granted. */
hetric_status hetric_applied(hetric* h, uint64_t slot, const hetric_grants* applied);

/* Queues a whole slot's outcome. A simulator calls this in place of hetric_receive and hetric_applied. */
hetric_status hetric_feedback(hetric* h, const hetric_outcome* outcome);

void hetric_count(const hetric* h, hetric_counts* counts);

/* The latest problem, as "REASON: text", or "" if there has been none since the lease was gained. */
const char* hetric_problem(const hetric* h);

/* Such as "late". */
const char* hetric_status_name(hetric_status status);

#ifdef __cplusplus
}
#endif

#endif
