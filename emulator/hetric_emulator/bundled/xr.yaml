description: A 100 MHz 5G cell with 10 headsets that send 60 frames a second, and 2 uploads
nr: {}
uplink: {tdd_pattern: DDDSU, resource_blocks: 273}
ues:
  - count: 10
    name: xr
    traffic: {kind: video, period_ms: 16.666667, packet_bytes: 6000, jitter_ms: 2, max_jitter_ms: 4}
    deadline_ms: 30
  - {count: 2, name: bulk, traffic: {kind: full}}
