# docs/kubernetes.md is the guide.

# Required: an image that you have built from the Dockerfile. Give every build a tag of its own.
image:
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Required: the name of a Secret whose keys are settings, such as DATABASE_URL, REDIS_URL,
# SECRET_KEY, WEBHOOKS_ENCRYPTION_KEYS and EMAIL_URL.
existingSecret: ""
# Settings from other Secrets, as in `DATABASE_URL: {name: postgres-app, key: uri}`.
secretKeys: {}

# The settings that are not secret. WEBHOOKS_PUBLIC_URL is required.
settings:
  WEBHOOKS_PUBLIC_URL: ""

# Every process listens on this port: `web` for everything, and the others for their probes.
port: 8000
service:
  type: ClusterIP
  port: 80
  annotations: {}
clusterDomain: cluster.local

# Each request lets one pod do its part of 1,500 events a second, as docs/performance.md measures
# it. CPU has no limit, because throttling would add to every event's latency.
web:
  replicas: 2
  resources:
    requests: {cpu: 600m, memory: 256Mi}
    limits: {memory: 1Gi}
dispatcher:
  replicas: 2
  resources:
    requests: {cpu: 600m, memory: 640Mi}
    limits: {memory: 1Gi}
worker:
  replicas: 2
  resources:
    requests: {cpu: 500m, memory: 256Mi}
    limits: {memory: 1Gi}
beat:
  replicas: 1
  resources:
    requests: {cpu: 20m, memory: 128Mi}
    limits: {memory: 256Mi}
kafka:
  enabled: false
  replicas: 2
  resources:
    requests: {cpu: 500m, memory: 256Mi}
    limits: {memory: 1Gi}
outbox:
  enabled: false
  # The name of a Secret with WEBHOOKS_OUTBOX_URLS, which only the readers are given. By default
  # that key is expected in the main one.
  existingSecret: ""
  replicas: 2
  resources:
    requests: {cpu: 500m, memory: 256Mi}
    limits: {memory: 1Gi}
# The two jobs that run before and after each install, upgrade and rollback.
hooks:
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}

# These apply to every pod, the jobs' included.
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
# For files that settings name, such as WEBHOOKS_CA_BUNDLE.
volumes: []
volumeMounts: []
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
