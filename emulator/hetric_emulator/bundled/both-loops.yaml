description: Three small cells buy the power for their uplinks, and their load rises by a quarter after 30 s
slots: 12000
warmup_slots: 2000
uplink:
  slot_ms: 5
  bandwidth_mhz: 9
  resource_blocks: 50
  max_grants_per_slot: 8
  max_spectral_efficiency: 5.5
  packet_bytes: 1
  buffer_bytes: 100000
  power_levels_dbm: [23]
  cells: [{name: north}, {name: east}, {name: west}]
pricing:
  stations:
    - {name: north, bandwidth_ratio: 4}
    - {name: east, bandwidth_ratio: 4}
    - {name: west, bandwidth_ratio: 4}
offload:
  slots_per_report: 10
  power_dbm: 20
  unlicensed_gain: [[0.5, 0.02, 0.01], [0.01, 0.3, 0.02], [0.02, 0.01, 0.4]]
radio: {noise_dbm: 19}
ues:
  - {cell: north, count: 4, traffic: {packets_per_slot: 1.2}, channel: {kind: fixed}}
  - {cell: east, count: 4, traffic: {packets_per_slot: 1}, channel: {kind: fixed, gain_db: -2}}
  - {cell: west, count: 4, traffic: {packets_per_slot: 0.6}, channel: {kind: fixed, gain_db: -5}}
changes:
  - {slot: 6000, load_factor: 1.25}
