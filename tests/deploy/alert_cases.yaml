# For `promtool test rules`. Each case lists all that fires, so a network that it does not list must stay quiet.
rule_files: [../../charts/hetric/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: delay
    interval: 1m
    input_series:
      - {series: 'hetric_uplink_packet_delay_seconds_total{network="slow",cell="a"}', values: 0+300x40}
      - {series: 'hetric_uplink_packets_total{network="slow",cell="a"}', values: 0+1000x40}
      - {series: 'hetric_uplink_packet_delay_seconds_total{network="quick",cell="a"}', values: 0+200x40}
      - {series: 'hetric_uplink_packets_total{network="quick",cell="a"}', values: 0+1000x40}
      - {series: 'hetric_uplink_packet_delay_seconds_total{network="no-traffic",cell="a"}', values: 900+0x40}
      - {series: 'hetric_uplink_packets_total{network="no-traffic",cell="a"}', values: 1+0x40}
    promql_expr_test:
      - expr: &firing sum by (alertname, network) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="HetricDelayHigh",network="slow"}', value: 1}
    alert_rule_test:
      - alertname: HetricDelayHigh
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, network: slow, cell: a}
            exp_annotations:
              summary: Packets in slow/a wait 300ms on average.
              description: The cell is near its capacity, or its grants are not being applied.

  - name: drops
    interval: 1m
    input_series:
      - {series: 'hetric_uplink_dropped_bytes_total{network="full",cell="a"}', values: 0+20x40}
      - {series: 'hetric_uplink_delivered_bytes_total{network="full",cell="a"}', values: 0+980x40}
      - {series: 'hetric_uplink_dropped_bytes_total{network="blocked",cell="a"}', values: 0+20x40}
      - {series: 'hetric_uplink_delivered_bytes_total{network="blocked",cell="a"}', values: 0+0x40}
      - {series: 'hetric_uplink_dropped_bytes_total{network="few",cell="a"}', values: 0+5x40}
      - {series: 'hetric_uplink_delivered_bytes_total{network="few",cell="a"}', values: 0+995x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="HetricDrops",network="full"}', value: 1}
          - {labels: '{alertname="HetricDrops",network="blocked"}', value: 1}

  - name: a stalled learner
    interval: 1m
    input_series:
      - {series: 'hetric_uplink_learner_updates_total{network="deaf"}', values: 7+0x40}
      - {series: 'hetric_uplink_grants_total{network="deaf",cell="a"}', values: 0+100x40}
      - {series: 'hetric_uplink_learner_updates_total{network="learning"}', values: 0+100x40}
      - {series: 'hetric_uplink_grants_total{network="learning",cell="a"}', values: 0+100x40}
      - {series: 'hetric_uplink_learner_updates_total{network="no-traffic"}', values: 7+0x40}
      - {series: 'hetric_uplink_grants_total{network="no-traffic",cell="a"}', values: 7+0x40}
      - {series: 'hetric_uplink_learner_updates_total{network="frozen"}', values: 7+0x40}
      - {series: 'hetric_uplink_grants_total{network="frozen",cell="a"}', values: 0+100x40}
      - {series: 'hetric_network_frozen{network="frozen"}', values: 1+0x40}
      - {series: 'hetric_pricing_learner_updates_total{network="deaf-market"}', values: 7+0x40}
      - {series: 'hetric_pricing_idle_seconds{network="deaf-market"}', values: 0+0x40}
      - {series: 'hetric_pricing_learner_updates_total{network="off"}', values: 7+0x40}
      - {series: 'hetric_pricing_idle_seconds{network="off"}', values: 4000+60x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="HetricLearnerStalled",network="deaf"}', value: 1}
          - {labels: '{alertname="HetricLearnerStalled",network="deaf-market"}', value: 1}

  - name: a diverging learner
    interval: 1m
    input_series:
      - {series: 'hetric_uplink_learner_error{network="diverging"}', values: 1+1x40}
      - {series: 'hetric_uplink_idle_seconds{network="diverging"}', values: 0+0x40}
      - {series: 'hetric_uplink_learner_error{network="converging"}', values: 9 5 3 1 0.5+0x36}
      - {series: 'hetric_uplink_idle_seconds{network="converging"}', values: 0+0x40}
      - {series: 'hetric_uplink_learner_error{network="off"}', values: 9+0x40}
      - {series: 'hetric_uplink_idle_seconds{network="off"}', values: 4000+60x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 11m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="HetricLearnerDiverging",network="diverging"}', value: 1}

  - name: a restless price
    interval: 1m
    input_series:
      - {series: 'hetric_pricing_price_changes_total{network="restless"}', values: 0+2x40}
      - {series: 'hetric_pricing_price_changes_total{network="settled"}', values: 0+20x4 80+0x35}
      - {series: 'hetric_pricing_price_changes_total{network="pinned"}', values: 0+2x40}
      - {series: 'hetric_pricing_pinned{network="pinned"}', values: 1+0x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples: []
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="HetricPriceNotSettling",network="restless"}', value: 1}

  - name: stale input
    interval: 1m
    input_series:
      - {series: 'hetric_uplink_input_age_seconds{network="stale"}', values: 0.8+0x40}
      - {series: 'hetric_uplink_idle_seconds{network="stale"}', values: 0+0x40}
      - {series: 'hetric_uplink_input_age_seconds{network="fresh"}', values: 0.02+0x40}
      - {series: 'hetric_uplink_idle_seconds{network="fresh"}', values: 0+0x40}
      - {series: 'hetric_uplink_input_age_seconds{network="off"}', values: 0.8+0x40}
      - {series: 'hetric_uplink_idle_seconds{network="off"}', values: 4000+60x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="HetricInputStale",network="stale"}', value: 1}

  - name: input that stops
    interval: 1m
    input_series:
      - {series: 'hetric_uplink_idle_seconds{network="silent"}', values: 0+60x70}
      - {series: 'hetric_uplink_idle_seconds{network="silent-market"}', values: 0+0x70}
      - {series: 'hetric_pricing_idle_seconds{network="silent-market"}', values: 0+60x70}
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples: []
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="HetricInputStopped",network="silent"}', value: 1}
          - {labels: '{alertname="HetricInputStopped",network="silent-market"}', value: 1}
      - expr: *firing
        eval_time: 62m
        exp_samples: []

  - name: the fallback
    interval: 1m
    input_series:
      - {series: 'hetric_uplink_fallback_slots_total{network="late"}', values: 0+60x40}
      - {series: 'hetric_uplink_slots_total{network="late"}', values: 0+2940x40}
      - {series: 'hetric_uplink_missed_slots_total{network="late"}', values: 0+60x40}
      - {series: 'hetric_uplink_fallback_slots_total{network="seldom"}', values: 0+3x40}
      - {series: 'hetric_uplink_slots_total{network="seldom"}', values: 0+3000x40}
      - {series: 'hetric_uplink_missed_slots_total{network="seldom"}', values: 0+0x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="HetricFallbackInUse",network="late"}', value: 1}

  - name: a policy's fault
    interval: 1m
    input_series:
      - {series: 'hetric_uplink_policy_faults_total{network="faulty"}', values: 0+0x4 1+0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="HetricPolicyFaults",network="faulty"}', value: 1}
      - expr: *firing
        eval_time: 15m
        exp_samples: []

  - name: the store
    interval: 1m
    input_series:
      - {series: 'hetric_network_checkpoint_age_seconds{network="unsaved"}', values: 0+60x40}
      - {series: 'hetric_network_checkpoint_age_seconds{network="saved"}', values: 9+0x40}
      - {series: hetric_unreadable_networks, values: 0+0x5 1+0x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples: []
      - expr: *firing
        eval_time: 8m
        exp_samples:
          - {labels: '{alertname="HetricCheckpointOld",network="unsaved"}', value: 1}
          - {labels: '{alertname="HetricNetworkUnreadable"}', value: 1}

  - name: deadlines and padding
    interval: 1m
    input_series:
      - {series: 'hetric_uplink_deadline_misses_total{network="late",cell="a"}', values: 0+20x40}
      - {series: 'hetric_uplink_deadline_frames_total{network="late",cell="a"}', values: 0+1000x40}
      - {series: 'hetric_uplink_deadline_misses_total{network="prompt",cell="a"}', values: 0+5x40}
      - {series: 'hetric_uplink_deadline_frames_total{network="prompt",cell="a"}', values: 0+1000x40}
      - {series: 'hetric_uplink_deadline_misses_total{network="no-deadlines",cell="a"}', values: 0+0x40}
      - {series: 'hetric_uplink_deadline_frames_total{network="no-deadlines",cell="a"}', values: 0+0x40}
      - {series: 'hetric_uplink_padding_blocks_total{network="wasteful",cell="a"}', values: 0+300x40}
      - {series: 'hetric_uplink_blocks_total{network="wasteful",cell="a"}', values: 0+1000x40}
      - {series: 'hetric_uplink_padding_blocks_total{network="thrifty",cell="a"}', values: 0+100x40}
      - {series: 'hetric_uplink_blocks_total{network="thrifty",cell="a"}', values: 0+1000x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="HetricDeadlinesMissed",network="late"}', value: 1}
          - {labels: '{alertname="HetricPaddingHigh",network="wasteful"}', value: 1}

  - name: lost rhythms
    interval: 1m
    input_series:
      - {series: 'hetric_uplink_rhythms{network="lost",cell="a"}', values: 8 8 3+0x38}
      - {series: 'hetric_uplink_ues{network="lost",cell="a"}', values: 8+0x40}
      - {series: 'hetric_uplink_idle_seconds{network="lost"}', values: 0+0x40}
      - {series: 'hetric_uplink_rhythms{network="kept",cell="a"}', values: 8 8 6+0x38}
      - {series: 'hetric_uplink_ues{network="kept",cell="a"}', values: 8+0x40}
      - {series: 'hetric_uplink_idle_seconds{network="kept"}', values: 0+0x40}
      - {series: 'hetric_uplink_rhythms{network="emptied",cell="a"}', values: 8 8 3+0x38}
      - {series: 'hetric_uplink_ues{network="emptied",cell="a"}', values: 8 8 3+0x38}
      - {series: 'hetric_uplink_idle_seconds{network="emptied"}', values: 0+0x40}
      - {series: 'hetric_uplink_rhythms{network="never-any",cell="a"}', values: 0+0x40}
      - {series: 'hetric_uplink_ues{network="never-any",cell="a"}', values: 8+0x40}
      - {series: 'hetric_uplink_idle_seconds{network="never-any"}', values: 0+0x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="HetricRhythmsLost",network="lost"}', value: 1}

  - name: no samples, and a policy that hangs
    interval: 1m
    input_series:
      - {series: 'hetric_uplink_slots_without_samples{network="unfed"}', values: 100+100x40}
      - {series: 'hetric_uplink_idle_seconds{network="unfed"}', values: 0+0x40}
      - {series: 'hetric_uplink_slots_without_samples{network="fed"}', values: 0+0x40}
      - {series: 'hetric_uplink_idle_seconds{network="fed"}', values: 0+0x40}
      - {series: 'hetric_uplink_slots_without_samples{network="off"}', values: 100+0x40}
      - {series: 'hetric_uplink_idle_seconds{network="off"}', values: 4000+60x40}
      - {series: 'hetric_network_stalled{network="hung"}', values: 1+0x40}
      - {series: 'hetric_network_stalled{network="fed"}', values: 0+0x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="HetricLearnerStalled",network="unfed"}', value: 1}
          - {labels: '{alertname="HetricNetworkStalled",network="hung"}', value: 1}
