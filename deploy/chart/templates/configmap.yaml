{{- $own := include "handleguard.settings" .Values }}
{{- range append (keys (fromYaml $own)) "otherUrls" }}
  {{- if hasKey $.Values.config . }}
    {{- fail (printf "config.%s is set by the chart. Remove it, and see values.yaml." .) }}
  {{- end }}
{{- end }}
{{- if hasKey .Values.files "handleguard.yaml" }}
  {{- fail "files must not hold handleguard.yaml. Put its keys under config." }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "handleguard.metadata" . | nindent 2 }}
data:
  handleguard.yaml: |
    {{- $own | nindent 4 }}
    {{- toYaml .Values.config | nindent 4 }}
  {{- range $name, $text := .Values.files }}
  {{ toJson $name }}: {{ toJson $text }}
  {{- end }}
