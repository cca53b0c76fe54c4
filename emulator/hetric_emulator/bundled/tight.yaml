description: A 5G cell with two uplink slots in ten and 4 grants in each, for 6 control loops, 2 cameras and an upload
nr: {}
uplink: {tdd_pattern: DDDDDDDSUU, max_grants_per_slot: 4, request_period_ms: 5}
ues:
  - {count: 6, name: control, traffic: {kind: periodic, period_ms: 10, packet_bytes: 100}, deadline_ms: 10}
  - {count: 2, name: camera, traffic: {kind: video, packet_bytes: 8000}, deadline_ms: 30}
  - {count: 1, name: bulk, traffic: {kind: full}}
