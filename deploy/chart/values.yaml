# See docs/deployment.md. `image`, `url` and `config.servers` must be set.

# Built from deploy/Dockerfile, with its tag or digest.
image: ""
imagePullSecrets: []
replicas: 2

# The public address. The ingress serves this host alone.
url: ""
# More addresses for MCP clients, such as http://handleguard.NAMESPACE.svc:8787.
otherUrls: []

# An existing Secret with HANDLEGUARD_KEYS and STORE_URL. Its other keys can be used in `config`, as ${NAME}.
secret: handleguard
# handleguard.yaml, without listen, url, otherUrls, store, hop, drain and metrics. Helm reads a bare `off` as false.
config: {}
# Files beside it, such as a lock file: --set-file 'files.handleguard\.lock=handleguard.lock'
files: {}
# More environment variables, such as OTEL_EXPORTER_OTLP_ENDPOINT.
env: {}

# "[::]" in an IPv6 cluster.
listen: 0.0.0.0
ports:
  http: 8787
  hop: 8788
  metrics: 9464

# How long running calls get when a pod stops. The grace period follows from it.
drainSeconds: 20
# An existing ReadWriteMany claim for the files of stdio servers' users. Without one, they end with the pod.
usersClaim: ""

resources:
  requests: { cpu: 250m, memory: 256Mi }
  limits: { memory: 1Gi }
podAnnotations: {}

ingress:
  enabled: false
  className: ""
  # The Secret with the host's certificate.
  tlsSecret: ""
  # For ingress-nginx. Another controller must be told the same.
  annotations:
    nginx.ingress.kubernetes.io/proxy-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "600"
    nginx.ingress.kubernetes.io/proxy-body-size: 128m
    # Without non_idempotent, with which a write could run twice.
    nginx.ingress.kubernetes.io/proxy-next-upstream: error timeout

# Lets only the replicas reach each other's hop port.
networkPolicy: true
