description: A 5G cell with 4 control loops and 2 cameras
nr: {}
ues:
  - {count: 4, name: control, traffic: {kind: periodic, period_ms: 10, packet_bytes: 100}, deadline_ms: 10}
  - {count: 2, name: camera, traffic: {kind: video, packet_bytes: 8000}, deadline_ms: 30}
