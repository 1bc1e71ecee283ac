{{- /* A service goes on sending to a pod for a moment after it has been told to stop. */}}
{{- $preStopSeconds := 5 }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "handleguard.metadata" . | nindent 2 }}
spec:
  replicas: {{ int .Values.replicas }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: {{- include "handleguard.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "handleguard.labels" . | nindent 8 }}
      annotations:
        checksum/config: {{ include (print .Template.BasePath "/configmap.yaml") . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      terminationGracePeriodSeconds: {{ add $preStopSeconds .Values.drainSeconds 5 }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The pod's first process then reaps the children of stdio servers.
      shareProcessNamespace: true
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "handleguard.labels" . | nindent 14 }}
      containers:
        - name: handleguard
          image: {{ .Values.image | quote }}
          args: [serve, --config, /etc/handleguard/handleguard.yaml]
          envFrom:
            - secretRef: { name: {{ .Values.secret | quote }} }
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: { fieldPath: status.podIP }
            - { name: HANDLEGUARD_HOME, value: /var/lib/handleguard }
            # For the package caches of stdio servers.
            - { name: HOME, value: /home/node }
            {{- range $name, $value := .Values.env }}
            - { name: {{ toJson $name }}, value: {{ toJson $value }} }
            {{- end }}
          ports:
            {{- range $name, $port := .Values.ports }}
            - { name: {{ $name }}, containerPort: {{ int $port }} }
            {{- end }}
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            preStop:
              sleep: { seconds: {{ $preStopSeconds }} }
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/handleguard, readOnly: true }
            - { name: state, mountPath: /var/lib/handleguard }
            {{- if .Values.usersClaim }}
            - { name: users, mountPath: /var/lib/handleguard/users }
            {{- end }}
            - { name: home, mountPath: /home/node }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: config, configMap: { name: {{ .Release.Name | quote }} } }
        - { name: state, emptyDir: {} }
        {{- with .Values.usersClaim }}
        - { name: users, persistentVolumeClaim: { claimName: {{ quote . }} } }
        {{- end }}
        - { name: home, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
