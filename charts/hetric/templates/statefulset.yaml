{{- $security := .Values.security }}
{{- $tokens := include "hetric.tokenKeys" . | fromJsonArray }}
{{- $health := dict "port" "metrics" "path" "/healthz" "scheme" (include "hetric.metricsKey" . | empty | ternary "HTTP" "HTTPS") }}
{{- range $name, $shard := include "hetric.shards" . | fromJson }}
{{- $selector := include "hetric.shardSelector" (list $ $name) | fromYaml }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "hetric.metadata" (list $ (print .service ".networks") $selector) | nindent 2 }}
{{- $files := deepCopy .files }}
{{- $stations := list }}
{{- range $station, $networks := $security.stations }}
{{- $stations = append $stations (dict "token_file" (printf "/etc/hetric/secret/station-token-%s" $station) "networks" $networks) }}
{{- end }}
{{- if $stations }}
{{- $_ := set $files "stations.yaml" (dict "stations" $stations | toYaml) }}
{{- end }}
data: {{- toYaml $files | nindent 2 }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "hetric.metadata" (list $ .service $selector) | nindent 2 }}
spec:
  # A second replica would be a second learner, each seeing half of the slots. Add a shard instead.
  replicas: 1
  serviceName: {{ quote .service }}
  # Under OrderedReady, a pod that never became ready is not replaced by a rollback.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (dict) $selector $.Values.podLabels | toYaml | nindent 8 }}
      annotations:
        # The server reads its networks and tokens once. This restarts the shards whose files changed, and only those.
        checksum/files: {{ list .files $.Values.security | toJson | sha256sum | quote }}
        {{- with $.Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "hetric.pod" $ | nindent 6 }}
      enableServiceLinks: false
      {{- with .nodeSelector | default $.Values.nodeSelector }}
      nodeSelector: {{ toJson . }}
      {{- end }}
      {{- with $.Values.affinity }}
      affinity: {{ toJson . }}
      {{- end }}
      {{- with $.Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      containers:
        - name: controller
          {{- include "hetric.container" $ | nindent 10 }}
          args:
            - serve
            # Every address, of IPv4 and IPv6.
            - "--listen=[::]:50051"
            - "--metrics-listen=[::]:9464"
            # A folder of its own, because the volume's root belongs to another user.
            - --state-dir=/var/lib/hetric/state
            - --checkpoint-s={{ $.Values.server.checkpointSeconds }}
            - --max-learner-mib={{ int $.Values.server.maxLearnerMib }}
            - --log-level={{ $.Values.server.logLevel }}
            {{- range $file, $_ := .files }}
            - --config=/etc/hetric/networks/{{ $file }}
            {{- end }}
            {{- if $.Values.security.enabled }}
            - --tls-cert=/etc/hetric/secret/tls.crt
            - --tls-key=/etc/hetric/secret/tls.key
            - --admin-token-file=/etc/hetric/secret/admin-token
            - --station-token-file=/etc/hetric/secret/station-token
            {{- if $stations }}
            - --stations=/etc/hetric/networks/stations.yaml
            {{- end }}
            {{- if $security.openMetrics }}
            - --insecure-metrics
            {{- else if ne (include "hetric.metricsKey" $) "station-token" }}
            - --metrics-token-file=/etc/hetric/secret/{{ include "hetric.metricsKey" $ }}
            {{- end }}
            {{- else }}
            - --insecure
            {{- end }}
            {{- range $.Values.server.extraArgs }}
            - {{ toJson . }}
            {{- end }}
          env: {{- include "hetric.env" (list $ .service "127.0.0.1:50051") | nindent 12 }}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: metrics, containerPort: 9464}
          # The kubelet's gRPC probe has no TLS in most of the releases that this chart runs on, and an exec probe
          # would start Python beside the slots every few seconds. The gRPC port opens last, so it marks the start.
          # After that, /healthz shows that the interpreter is answering.
          startupProbe:
            tcpSocket: {port: grpc}
            periodSeconds: 1
            failureThreshold: 300
          readinessProbe:
            httpGet: {{ toJson $health }}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {{ toJson $health }}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{ .resources | default $.Values.resources | toJson }}
          volumeMounts:
            {{- include "hetric.mounts" $ | nindent 12 }}
            - {name: networks, mountPath: /etc/hetric/networks, readOnly: true}
            - {name: state, mountPath: /var/lib/hetric}
      volumes:
        {{- include "hetric.volumes" (concat (list $ "ca.crt" "tls.crt" "tls.key") $tokens) | nindent 8 }}
        - name: networks
          configMap: {name: {{ .service }}.networks}
  {{- if not $.Values.persistence.enabled }}
        - name: state
          emptyDir: {}
  {{- else }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        {{- if kindIs "string" $.Values.persistence.storageClass }}
        storageClassName: {{ quote $.Values.persistence.storageClass }}
        {{- end }}
        resources:
          requests: {storage: {{ $.Values.persistence.size }}}
  {{- end }}
{{- end }}
