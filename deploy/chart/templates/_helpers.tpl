{{- define "handleguard.labels" -}}
app.kubernetes.io/name: handleguard
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "handleguard.metadata" -}}
name: {{ .Release.Name | quote }}
labels: {{- include "handleguard.labels" . | nindent 2 }}
{{- end }}

{{/* The keys of handleguard.yaml that must agree with the pod. */}}
{{- define "handleguard.settings" -}}
listen: {{ printf "%s:%d" .listen (int .ports.http) | quote }}
metrics: {{ printf "%s:%d" .listen (int .ports.metrics) | quote }}
url: {{ .url | quote }}
{{- with .otherUrls }}
otherUrls: {{ toJson . }}
{{- end }}
store: ${STORE_URL}
hop:
  host: ${POD_IP}
  port: {{ int .ports.hop }}
drain: {{ int .drainSeconds }}s
{{- end }}
