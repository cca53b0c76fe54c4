# A Prometheus rule file, which the chart also turns into a PrometheusRule. The chart adds its release's labels to each
# metric, so none here may have a selector, and `prometheusRule.thresholds` replaces the number before "# threshold".
#
# A gauge keeps its last value when a testbed is switched off, so alerts on gauges ask for a slot in the last minute.
groups:
  - name: hetric
    rules:
      - alert: HetricDelayHigh
        expr: |
          rate(hetric_uplink_packet_delay_seconds_total[5m]) / rate(hetric_uplink_packets_total[5m])
            > 0.25 # threshold
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Packets in {{ $labels.network }}/{{ $labels.cell }} wait {{ $value | humanizeDuration }} on average.
          description: The cell is near its capacity, or its grants are not being applied.

      - alert: HetricDrops
        expr: |
          rate(hetric_uplink_dropped_bytes_total[5m])
            / (rate(hetric_uplink_dropped_bytes_total[5m]) + rate(hetric_uplink_delivered_bytes_total[5m]))
            > 0.01 # threshold
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Full buffers in {{ $labels.network }}/{{ $labels.cell }} drop {{ $value | humanizePercentage }} of the bytes.
          description: More is offered than the cell carries.

      - alert: HetricDeadlinesMissed
        expr: |
          rate(hetric_uplink_deadline_misses_total[5m]) / rate(hetric_uplink_deadline_frames_total[5m])
            > 0.01 # threshold
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: In {{ $labels.network }}/{{ $labels.cell }}, {{ $value | humanizePercentage }} of frames miss their deadline.
          description: The cell is overloaded, or a deadline is too short for it. `hetric status --flows` shows whose they are.

      - alert: HetricPaddingHigh
        expr: |
          rate(hetric_uplink_padding_blocks_total[5m]) / rate(hetric_uplink_blocks_total[5m])
            > 0.2 # threshold
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Padding takes {{ $value | humanizePercentage }} of the blocks of {{ $labels.network }}/{{ $labels.cell }}.
          description: Grants are larger than the data. Check max_padding, and that the radio reports each block's data.

      - alert: HetricRhythmsLost
        expr: |
          hetric_uplink_rhythms / max_over_time(hetric_uplink_rhythms[1h])
            < 0.5 # threshold
          and hetric_uplink_ues >= max_over_time(hetric_uplink_ues[1h])
          and ignoring (cell) hetric_uplink_idle_seconds < 60
        for: 5m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.network }}/{{ $labels.cell }} follows {{ $value | humanizePercentage }} of the rhythms that it had in the last hour."
          description: Its UEs are still there, but their traffic has stopped or is no longer periodic, so they get no pre-grants.

      - alert: HetricLearnerStalled
        expr: |
          (
            rate(hetric_uplink_learner_updates_total[5m]) == 0
              and sum without (cell) (rate(hetric_uplink_grants_total[5m])) > 0
            or
            rate(hetric_pricing_learner_updates_total[5m]) == 0 and hetric_pricing_idle_seconds < 60
            or
            hetric_uplink_slots_without_samples > 0 and hetric_uplink_idle_seconds < 60
          )
          unless hetric_network_frozen == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Network {{ $labels.network }} is served but learns nothing.
          description: Feedback is missing, too late or impossible. Look at the feedback by disposition.

      - alert: HetricLearnerDiverging
        expr: |
          avg_over_time(hetric_uplink_learner_error[5m])
            > 2 # threshold
          and hetric_uplink_idle_seconds < 60
          unless hetric_network_frozen == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The learner of {{ $labels.network }} errs by {{ $value | humanize }} times the size of its predictions.
          description: Check that the network's bandwidth, slot length and units match the radio's.

      - alert: HetricPriceNotSettling
        expr: |
          increase(hetric_pricing_price_changes_total[10m])
            > 10 # threshold
          unless hetric_pricing_pinned == 1
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: The price of {{ $labels.network }} moved {{ $value | printf "%.0f" }} times in ten minutes.
          description: The stations' channels keep changing, or their reports are noisy. A price can be pinned meanwhile.

      - alert: HetricInputStale
        expr: |
          avg_over_time(hetric_uplink_input_age_seconds[2m])
            > 0.5 # threshold
          and hetric_uplink_idle_seconds < 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Reports from {{ $labels.network }} are {{ $value | humanizeDuration }} old when they are sent.
          description: Grants answer a state that has passed.

      - alert: HetricInputStopped
        expr: |
          hetric_uplink_idle_seconds
            > 120 # threshold
            < 3600 + 120 # threshold
          or hetric_pricing_idle_seconds
            > 120 # threshold
            < 3600 + 120 # threshold
        labels: {severity: info}
        annotations:
          summary: Network {{ $labels.network }} has sent no slot for {{ $value | humanizeDuration }}.
          description: Its radio was switched off or cannot connect. This clears by itself after an hour.

      - alert: HetricFallbackInUse
        expr: |
          clamp_max(
            rate(hetric_uplink_fallback_slots_total[5m])
              / (rate(hetric_uplink_slots_total[5m]) + rate(hetric_uplink_missed_slots_total[5m])),
            1
          )
            > 0.01 # threshold
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The radio of {{ $labels.network }} serves {{ $value | humanizePercentage }} of its slots by its fallback.
          description: Replies miss the deadline. Look at the time to decide, the pod's CPU and the path to the radio.

      - alert: HetricPolicyFaults
        expr: increase(hetric_uplink_policy_faults_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The policy of {{ $labels.network }} failed, and a textbook rule served in its place.
          description: "`hetric status` gives the cause."

      - alert: HetricNetworkStalled
        expr: hetric_network_stalled == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The policy of {{ $labels.network }} hangs, so the network is not served.
          description: Restart the pod, or delete the network or import over it.

      - alert: HetricCheckpointOld
        expr: |
          hetric_network_checkpoint_age_seconds
            > 300 # threshold
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Network {{ $labels.network }} was last saved {{ $value | humanizeDuration }} ago.
          description: A restart would lose what it has learned since. The volume may be full; the log gives the cause.

      - alert: HetricNetworkUnreadable
        expr: hetric_unreadable_networks > 0
        labels: {severity: critical}
        annotations:
          summary: Stored networks could not be loaded and are not served.
          description: "`hetric status` names them."
