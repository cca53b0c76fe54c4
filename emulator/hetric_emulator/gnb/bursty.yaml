name: gnb
description: Two near UEs and two far ones with unequal bursty traffic, near the capacity of a 20 MHz TDD cell
warmup_slots: 0
# 110 elements give a lone UE the rates that it has on a running gNB, whose control channels take some blocks.
nr: {preset: srsran, bsr: always-short, link: shannon, max_element_bits: 7.41, block_elements: 110}
uplink: {power_levels_dbm: [20], buffer_bytes: 3000000}
radio: {noise_dbm: 20, coherence_ms: 100}
# Dealt to two slices in turn, the near UEs share one and the far UEs the other.
ues:
  - channel: {kind: rayleigh, gain_db: 25}
    traffic: {kind: bursty, packets_per_slot: 0.205, on_ms: 100, off_ms: 300}
  - channel: {kind: rayleigh, gain_db: 10}
    traffic: {kind: bursty, packets_per_slot: 0.102, on_ms: 100, off_ms: 300}
  - channel: {kind: rayleigh, gain_db: 20}
    traffic: {kind: bursty, packets_per_slot: 0.137, on_ms: 50, off_ms: 200}
  - channel: {kind: rayleigh, gain_db: 6}
    traffic: {kind: bursty, packets_per_slot: 0.068, on_ms: 50, off_ms: 200}
