description: A 5G cell with 12 control loops, 4 cameras, 4 senders of random events and 2 uploads
nr: {}
ues:
  - {count: 12, name: control, traffic: {kind: periodic, period_ms: 10, packet_bytes: 100}, deadline_ms: 10}
  - {count: 4, name: camera, traffic: {kind: video, packet_bytes: 8000}, deadline_ms: 30}
  - {count: 4, name: events, traffic: {kind: poisson, mean_gap_ms: 100, packet_bytes: 300}, deadline_ms: 20}
  - {count: 2, name: bulk, traffic: {kind: full}}
