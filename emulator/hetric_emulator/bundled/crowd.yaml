description: A 5G cell with 40 control loops and 2 uploads
nr: {}
uplink: {tdd_pattern: DDDSU}
ues:
  - {count: 40, name: control, traffic: {kind: periodic, period_ms: 20, packet_bytes: 100}, deadline_ms: 10}
  - {count: 2, name: bulk, traffic: {kind: full}}
