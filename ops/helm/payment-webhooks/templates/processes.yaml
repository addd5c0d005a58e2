{{- range $name := include "webhooks.processes" . | fromJsonArray }}
{{- $process := index $.Values $name }}
{{- $this := list $ $name }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "webhooks.metadata" $this | nindent 2 }}
spec:
  {{- if eq $name "dispatcher" }}
  # The hooks set `replicas`. If it were here, an upgrade would start the dispatchers too early.
  {{- else }}
  replicas: {{ $process.replicas }}
  {{- end }}
  # A process that fails just after its start must not replace one that works.
  minReadySeconds: 3
  strategy:
    # In two steps however many pods there are, since sending may be waiting for it.
    rollingUpdate: {maxSurge: 50%, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "webhooks.selector" $this | nindent 6 }}
  template:
    metadata:
      {{- include "webhooks.podMetadata" $this | nindent 6 }}
    spec:
      {{- include "webhooks.podSpec" $this | nindent 6 }}
      automountServiceAccountToken: false
      # Each process stops within 9 s of SIGTERM, and `web` first waits for 5 s.
      terminationGracePeriodSeconds: 20
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "webhooks.selector" $this | nindent 14 }}
        {{- end }}
      containers:
        - {{- include "webhooks.container" $this | nindent 10 }}
          command: [python, manage.py, start, {{ $name }}{{ if ne $name "web" }}, --healthz{{ end }}]
          resources: {{ toJson $process.resources }}
          ports:
            - {name: http, containerPort: {{ $.Values.port }}}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          {{- if eq $name "web" }}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 10
          lifecycle:
            # It goes on serving until the proxies have heard that it is leaving.
            preStop:
              exec: {command: [sleep, "5"]}
          {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "webhooks.metadata" $this | nindent 2 }}
spec:
  maxUnavailable: 1
  # While the database is away no `web` is ready, which must not keep a node from being drained.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "webhooks.selector" $this | nindent 6 }}
{{- end }}
