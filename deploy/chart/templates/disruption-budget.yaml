apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "handleguard.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  # While the store is away no pod is ready, and that must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "handleguard.labels" . | nindent 6 }}
