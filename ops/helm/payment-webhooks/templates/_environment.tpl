{{/* A container's `env`. It takes a list of the root context and a component's name. */}}
{{- define "webhooks.environment" -}}
{{- $root := first . }}
{{- $values := $root.Values }}

{{- /* A pod that lacks one of these must not start, or it would keep events in files of its own. */}}
{{- $secrets := dict }}
{{- range list "DATABASE_URL" "REDIS_URL" }}
{{- $_ := set $secrets . (dict "name" $values.existingSecret "key" .) }}
{{- end }}
{{- if eq (last .) "outbox" }}
{{- $name := $values.outbox.existingSecret | default $values.existingSecret }}
{{- $_ := set $secrets "WEBHOOKS_OUTBOX_URLS" (dict "name" $name "key" "WEBHOOKS_OUTBOX_URLS") }}
{{- end }}
{{- range $name, $reference := mergeOverwrite $secrets $values.secretKeys }}
- name: {{ quote $name }}
  valueFrom: {secretKeyRef: {{ toJson $reference }}}
{{- end }}

{{- $web := printf "%s-web" (include "webhooks.name" $root) }}
{{- $inNamespace := printf "%s.%s" $web $root.Release.Namespace }}
{{- $hosts := list (urlParse $values.settings.WEBHOOKS_PUBLIC_URL).hostname "localhost" "127.0.0.1" }}
{{- $hosts = concat $hosts (list $web $inNamespace (printf "%s.svc" $inNamespace)) }}
{{- $hosts = append $hosts (printf "%s.svc.%s" $inNamespace $values.clusterDomain) }}
{{- /*
A dispatcher would count its node's cores, and start more processes than its memory allows. The data
folder cannot be made, so an empty DATABASE_URL or REDIS_URL is an error and does not mean SQLite.
*/}}
{{- $defaults := dict "ALLOWED_HOSTS" $hosts "WEBHOOKS_DISPATCHERS" 1 "WEBHOOKS_DATA_DIR" "/app/var" }}
{{- $secretNames := "^(DATABASE_URL|REDIS_URL|EMAIL_URL|WEBHOOKS_OUTBOX_URLS)$|(SECRET|SECRET_KEY|SECRET_ID|PASSWORD|TOKEN|_KEYS)$" }}
{{- if hasKey $values.settings "PORT" }}{{ fail "Set `port`, and not settings.PORT." }}{{ end }}
{{- range $name, $value := mergeOverwrite $defaults $values.settings (dict "PORT" $values.port) }}
{{- $text := kindIs "slice" $value | ternary (join "," $value) (kindIs "string" $value | ternary $value (toJson $value)) }}
{{- if or (regexMatch $secretNames $name) (regexMatch "://[^/]*:[^/]*@" $text) }}
{{- fail (printf "settings.%s would be readable in every manifest. Put it in the Secret." $name) }}
{{- end }}
{{- if not (hasKey $secrets $name) }}
- name: {{ quote $name }}
  {{- /* Kubernetes expands $(NAME), and reads $$ as $. */}}
  value: {{ replace "$" "$$" $text | quote }}
{{- end }}
{{- end }}
{{- end }}
