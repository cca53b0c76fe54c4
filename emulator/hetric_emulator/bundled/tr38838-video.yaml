description: "3GPP TR 38.838's uplink video: 10 Mb/s at 60 frames a second, due in 30 ms, in a 100 MHz cell"
nr: {bsr: standard, link: mcs}
uplink: {tdd_pattern: DDDSU, resource_blocks: 273, max_grants_per_slot: 16, request_period_ms: 5}
faults: {block_error_rate: 0}
ues:
  - count: 4
    name: video
    traffic: {kind: video, period_ms: 16.666667, packet_bytes: 20833, jitter_ms: 2, max_jitter_ms: 4}
    deadline_ms: 30
