{{/* What every pod's spec has. With "hetric.container" it meets the restricted Pod Security level. */}}
{{- define "hetric.pod" -}}
automountServiceAccountToken: false
securityContext: {{ toJson .Values.podSecurityContext }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- with .Values.tolerations }}
tolerations: {{ toJson . }}
{{- end }}
{{- end -}}

{{- define "hetric.clientPod" -}}
{{ include "hetric.pod" . }}
{{- with .Values.nodeSelector }}
nodeSelector: {{ toJson . }}
{{- end }}
{{- end -}}

{{- define "hetric.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end -}}

{{/* Takes the root and the keys of the Secret that the pod needs. No pod gets the authority's key. */}}
{{- define "hetric.volumes" -}}
{{- $root := first . -}}
- name: tmp
  emptyDir: {}
{{- if $root.Values.security.enabled }}
- name: secret
  secret:
    secretName: {{ include "hetric.secretName" $root | quote }}
    defaultMode: 288  # 0440
    items:
      {{- range rest . }}
      - {key: {{ . }}, path: {{ . }}}
      {{- end }}
{{- end }}
{{- end -}}

{{- define "hetric.mounts" -}}
- {name: tmp, mountPath: /tmp}
{{- if .Values.security.enabled }}
- {name: secret, mountPath: /etc/hetric/secret, readOnly: true}
{{- end }}
{{- end -}}

{{/* Lets a container's commands reach a shard as its admin. Takes the root, the shard's Service, and its address. */}}
{{- define "hetric.env" -}}
{{- $root := first . -}}
- {name: HETRIC_CONTROLLER, value: {{ last . | quote }}}
{{- if $root.Values.security.enabled }}
- {name: HETRIC_TOKEN_FILE, value: /etc/hetric/secret/admin-token}
- {name: HETRIC_CA_FILE, value: /etc/hetric/secret/ca.crt}
- {name: HETRIC_SERVER_NAME, value: {{ include "hetric.serverName" (initial .) | quote }}}
{{- end }}
{{- range $root.Values.server.extraEnv }}
- {{ toJson . }}
{{- end }}
{{- end -}}

{{/*
A container that calls a shard; its mounts come last, so that more can follow. Takes the root and the shard.
It finds the shard's Service by the variable that the kubelet sets, which needs no cluster DNS. An IPv6 address
needs the brackets, and hetric allows them around an IPv4 one.
*/}}
{{- define "hetric.client" -}}
{{- $root := first . -}}
{{- $shard := last . -}}
{{- $address := $shard.clientAddress | default (printf "[$(%s_SERVICE_HOST)]:50051" ($shard.service | upper | replace "-" "_")) -}}
{{ include "hetric.container" $root }}
resources: {{ toJson $root.Values.clientResources }}
env: {{- include "hetric.env" (list $root $shard.service $address) | nindent 2 }}
volumeMounts: {{- include "hetric.mounts" $root | nindent 2 }}
{{- end -}}

{{/* Quotes a user's text as an argument, in which Kubernetes would otherwise expand $(NAME). */}}
{{- define "hetric.argument" -}}
{{- replace "$" "$$" . | toJson -}}
{{- end -}}
