{{- if .Values.networkPolicy }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "handleguard.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "handleguard.labels" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: {{ int .Values.ports.http }} }, { port: {{ int .Values.ports.metrics }} }]
    - ports: [{ port: {{ int .Values.ports.hop }} }]
      from:
        - podSelector:
            matchLabels: {{- include "handleguard.labels" . | nindent 14 }}
{{- end }}
