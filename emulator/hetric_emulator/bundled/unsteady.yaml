description: A 5G cell with talk spurts, control loops that restart, cameras with key frames, and an upload
nr: {}
ues:
  - {count: 8, name: voice, traffic: {kind: voice}, deadline_ms: 20}
  - {count: 4, name: control, traffic: {kind: periodic, period_ms: 10, packet_bytes: 100, restart_ms: 3000}, deadline_ms: 10}
  - {count: 3, name: camera, traffic: {kind: video, packet_bytes: 8000, key_frame_every: 30}, deadline_ms: 30}
  - {count: 1, name: bulk, traffic: {kind: full}}
