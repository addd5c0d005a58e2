{{- /* The jobs that keep an upgrade in order. `processes/kubernetes/hooks.py` has their steps. */}}
{{- $steps := dict "release" "pre-install,pre-upgrade,pre-rollback" "resume" "post-install,post-upgrade,post-rollback" }}
{{- range $step, $events := $steps }}
{{- $this := list $ $step }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "webhooks.metadata" $this | nindent 2 }}
  annotations:
    helm.sh/hook: {{ $events }}
    # It stays until the next one, so that its log can be read.
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  backoffLimit: 2
  podFailurePolicy:
    rules:
      # It has refused, and would do so again.
      - {action: FailJob, onExitCodes: {operator: In, values: [3]}}
  template:
    metadata:
      {{- include "webhooks.podMetadata" $this | nindent 6 }}
    spec:
      {{- include "webhooks.podSpec" $this | nindent 6 }}
      serviceAccountName: {{ include "webhooks.name" $ }}-hooks
      restartPolicy: Never
      terminationGracePeriodSeconds: 1
      containers:
        - {{- include "webhooks.container" $this | nindent 10 }}
          command: [python, manage.py, helm_hook, {{ $step }}]
          args:
            - --release={{ $.Release.Name }}
            - --dispatchers={{ $.Values.dispatcher.replicas }}
          resources: {{ toJson $.Values.hooks.resources }}
{{- end }}
