{{/* The start of every object's name. It leaves room for the longest ending, in 63 characters. */}}
{{- define "webhooks.name" -}}
{{- if gt (len .Release.Name) 45 }}
{{- fail "The release's name can have at most 45 characters." }}
{{- end }}
{{- .Release.Name }}
{{- end }}

{{/* The processes that run, as a JSON list. */}}
{{- define "webhooks.processes" -}}
{{- $names := list "web" "dispatcher" "worker" "beat" }}
{{- range list "kafka" "outbox" }}
{{- if (index $.Values .).enabled }}{{ $names = append $names . }}{{ end }}
{{- end }}
{{- toJson $names }}
{{- end }}

{{/* This and the templates below take a list of the root context and a component's name. */}}
{{- define "webhooks.selector" -}}
app.kubernetes.io/name: payment-webhooks
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "webhooks.metadata" -}}
{{- $root := first . -}}
name: {{ include "webhooks.name" $root }}-{{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "webhooks.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
  helm.sh/chart: {{ $root.Chart.Name }}-{{ $root.Chart.Version | replace "+" "_" }}
{{- end }}
