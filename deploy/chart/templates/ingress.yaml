{{- if .Values.ingress.enabled }}
{{- $host := (urlParse .Values.url).hostname | lower | quote }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- include "handleguard.metadata" . | nindent 2 }}
  annotations: {{ toJson .Values.ingress.annotations }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .Values.ingress.tlsSecret }}
  tls:
    - { hosts: [{{ $host }}], secretName: {{ quote . }} }
  {{- end }}
  rules:
    - host: {{ $host }}
      http:
        paths:
          # The whole host, since the metadata is under /.well-known.
          - path: /
            pathType: Prefix
            backend:
              service: { name: {{ .Release.Name | quote }}, port: { name: http } }
{{- end }}
