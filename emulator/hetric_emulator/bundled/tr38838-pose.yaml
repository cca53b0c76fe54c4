description: "3GPP TR 38.838's pose and control traffic: 100 bytes every 4 ms, due in 10 ms, in a 100 MHz cell"
nr: {bsr: standard, link: mcs}
uplink: {tdd_pattern: DDDSU, resource_blocks: 273, max_grants_per_slot: 16, request_period_ms: 5}
faults: {block_error_rate: 0}
ues:
  - {count: 10, name: pose, traffic: {kind: periodic, period_ms: 4, packet_bytes: 100}, deadline_ms: 10}
