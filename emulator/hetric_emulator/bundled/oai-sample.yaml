description: OpenAirInterface's band 78 sample cell at MCS 20, with small packets, video frames and an upload
nr: {preset: oai, min_mcs: 20, max_mcs: 20}
# Jitter that is cut well inside its deviation is uniform.
ues:
  - name: packets
    traffic: {kind: periodic, period_ms: 20.1, packet_bytes: 100, jitter_ms: 1000, max_jitter_ms: 2}
    channel: {kind: slow, min_snr_db: 30, max_snr_db: 30}
    deadline_ms: 20
  - name: frames
    traffic: {kind: periodic, period_ms: 33.3, packet_bytes: 15000, jitter_ms: 1000, max_jitter_ms: 2}
    channel: {kind: slow, min_snr_db: 30, max_snr_db: 30}
    deadline_ms: 30
  - name: bulk
    traffic: {kind: full}
    channel: {kind: slow, min_snr_db: 30, max_snr_db: 30}
