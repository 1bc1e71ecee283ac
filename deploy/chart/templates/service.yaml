apiVersion: v1
kind: Service
metadata: {{- include "handleguard.metadata" . | nindent 2 }}
spec:
  selector: {{- include "handleguard.labels" . | nindent 4 }}
  ports:
    - { name: http, port: {{ int .Values.ports.http }}, targetPort: http }
