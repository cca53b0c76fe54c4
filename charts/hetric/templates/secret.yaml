{{- if and .Values.security.enabled (not .Values.security.existingSecret) }}
{{- $name := include "hetric.fullname" . }}
{{- $dnsNames := concat (list "localhost") .Values.security.dnsNames }}
{{- range include "hetric.shards" . | fromJson }}
{{- $qualified := printf "%s.%s" .service $.Release.Namespace }}
{{- $dnsNames = concat $dnsNames (list .service $qualified (print $qualified ".svc") (print $qualified ".svc.cluster.local")) }}
{{- end }}
{{- $dnsNames = append $dnsNames .Values.security.serverName | compact | uniq }}
{{- $addresses := concat (list "127.0.0.1" "::1") .Values.security.ipAddresses | uniq }}
{{- $covered := concat $dnsNames $addresses | sortAlpha | join "," }}

{{- /* An upgrade keeps what is there. New names get a new certificate from the same authority, which clients trust. */}}
{{- $present := lookup "v1" "Secret" .Release.Namespace $name }}
{{- $data := $present.data | default dict }}
{{- $reissue := ne $covered (dig "metadata" "annotations" "hetric/certificate-names" "" $present) }}
{{- if not (hasKey $data "ca.key") }}
{{- $authority := genCA (print $name " authority") 3650 }}
{{- $_ := set $data "ca.crt" (b64enc $authority.Cert) }}
{{- $_ := set $data "ca.key" (b64enc $authority.Key) }}
{{- $reissue = true }}
{{- end }}
{{- if $reissue }}
{{- $certificate := genSignedCert $name $addresses $dnsNames 3650 (buildCustomCert (get $data "ca.crt") (get $data "ca.key")) }}
{{- $_ := set $data "tls.crt" (b64enc $certificate.Cert) }}
{{- $_ := set $data "tls.key" (b64enc $certificate.Key) }}
{{- end }}
{{- range include "hetric.tokenKeys" . | fromJsonArray }}
{{- $_ := set $data . (get $data . | default (randAlphaNum 40 | b64enc)) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "hetric.metadata" (list . $name nil) | nindent 2 }}
  annotations:
    # It outlives the release as the volumes do, so that radios can still connect after a reinstall.
    helm.sh/resource-policy: keep
    hetric/certificate-names: {{ quote $covered }}
data: {{- toYaml $data | nindent 2 }}
{{- end }}
