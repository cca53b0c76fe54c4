{{/* At most 40 characters, which leaves room for a shard's name within the 52 that a StatefulSet's may have. */}}
{{- define "hetric.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-hetric" .Release.Name) (contains "hetric" .Release.Name) -}}
{{- if or (gt (len $name) 40) (not (regexMatch "^[a-z][a-z0-9-]*$" $name)) -}}
{{- $name = printf "hetric-%s-%s" (.Release.Name | replace "." "-" | trunc 26) (sha256sum .Release.Name | trunc 6) -}}
{{- end -}}
{{- .Values.fullnameOverride | default $name -}}
{{- end -}}

{{- define "hetric.secretName" -}}
{{- .Values.security.existingSecret | default (include "hetric.fullname" .) -}}
{{- end -}}

{{/* The Secret's key whose token reads the metrics. Empty if they need none. */}}
{{- define "hetric.metricsKey" -}}
{{- with .Values.security -}}
{{- if and .enabled (not .openMetrics) -}}
{{- .metricsTokenKey | default (.existingSecret | empty | ternary "metrics-token" "station-token") -}}
{{- end -}}
{{- end -}}
{{- end -}}

{{/* The Secret's keys that hold tokens, as JSON. */}}
{{- define "hetric.tokenKeys" -}}
{{- $keys := list "admin-token" "station-token" (include "hetric.metricsKey" .) -}}
{{- range $station, $_ := .Values.security.stations -}}
{{- $keys = append $keys (print "station-token-" $station) -}}
{{- end -}}
{{- $keys | compact | uniq | toJson -}}
{{- end -}}

{{/* The name that clients expect in a shard's certificate. Takes the root and the shard's Service. */}}
{{- define "hetric.serverName" -}}
{{- $root := first . -}}
{{- $root.Values.security.serverName | default (printf "%s.%s.svc" (last .) $root.Release.Namespace) -}}
{{- end -}}

{{- define "hetric.selector" -}}
app.kubernetes.io/name: hetric
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "hetric.controllerSelector" -}}
{{ include "hetric.selector" . }}
app.kubernetes.io/component: controller
{{- end -}}

{{/* Takes the root and a shard's name. */}}
{{- define "hetric.shardSelector" -}}
{{ include "hetric.controllerSelector" (first .) }}
hetric/shard: {{ last . | quote }}
{{- end -}}

{{/* Takes the root, an object's name, and its own labels. */}}
{{- define "hetric.metadata" -}}
{{- $root := first . -}}
{{- $labels := include "hetric.selector" $root | fromYaml -}}
{{- $_ := set $labels "app.kubernetes.io/version" $root.Chart.AppVersion -}}
{{- $_ := set $labels "app.kubernetes.io/managed-by" $root.Release.Service -}}
name: {{ index . 1 | quote }}
namespace: {{ $root.Release.Namespace | quote }}
labels: {{- merge $labels (last . | default dict) | toYaml | nindent 2 }}
{{- end -}}
