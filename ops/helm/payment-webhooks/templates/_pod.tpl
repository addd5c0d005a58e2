{{/* What the processes' pods and the jobs' pods share. Each takes the root context and a name. */}}

{{- define "webhooks.podMetadata" -}}
{{- $values := (first .).Values -}}
labels:
  {{- merge (include "webhooks.selector" . | fromYaml) $values.podLabels | toYaml | nindent 2 }}
{{- with $values.podAnnotations }}
annotations: {{ toJson . }}
{{- end }}
{{- end }}

{{- define "webhooks.podSpec" -}}
{{- $values := (first .).Values -}}
# Otherwise a Service called `kafka` or `vault` would add variables that look like our settings.
enableServiceLinks: false
securityContext: {{ toJson $values.podSecurityContext }}
{{- with $values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $field := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with index $values $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
volumes:
  - {name: tmp, emptyDir: {}}
  {{- range $values.volumes }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{- define "webhooks.container" -}}
{{- $values := (first .).Values -}}
name: {{ last . }}
image: {{ printf "%s:%s" $values.image.repository $values.image.tag | quote }}
imagePullPolicy: {{ $values.image.pullPolicy }}
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
terminationMessagePolicy: FallbackToLogsOnError
volumeMounts:
  - {name: tmp, mountPath: /tmp}
  {{- range $values.volumeMounts }}
  - {{ toJson . }}
  {{- end }}
envFrom:
  - secretRef: {name: {{ quote $values.existingSecret }}}
env:
  {{- include "webhooks.environment" . | trim | nindent 2 }}
{{- end }}
