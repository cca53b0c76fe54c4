{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "hetric.metadata" (list . (include "hetric.fullname" .) .Values.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "hetric.controllerSelector" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
      {{- with include "hetric.metricsKey" . }}
      {{- $secret := include "hetric.secretName" $ }}
      scheme: https
      tlsConfig:
        # One certificate names every shard.
        serverName: {{ include "hetric.serverName" (list $ (include "hetric.fullname" $)) | quote }}
        ca: {secret: {name: {{ quote $secret }}, key: ca.crt}}
      authorization:
        credentials: {name: {{ quote $secret }}, key: {{ quote . }}}
      {{- end }}
{{- end }}
