{{- /*
What the two jobs may do. These are hooks too, since `release` runs before anything else is applied.
They are made anew before it, and then stay for `resume`.
*/}}
{{- $name := include "webhooks.name" . }}
{{- define "webhooks.accessMetadata" -}}
{{ include "webhooks.metadata" (list . "hooks") }}
annotations:
  helm.sh/hook: pre-install,pre-upgrade,pre-rollback
  helm.sh/hook-weight: "-1"
  helm.sh/hook-delete-policy: before-hook-creation
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "webhooks.accessMetadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "webhooks.accessMetadata" . | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [apps], resources: [deployments], verbs: [list]}
  - apiGroups: [apps]
    resources: [deployments/scale]
    resourceNames: [{{ $name }}-dispatcher]
    verbs: [patch]
  - {apiGroups: [batch], resources: [jobs], resourceNames: [{{ $name }}-resume], verbs: [delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "webhooks.accessMetadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-hooks}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}-hooks, namespace: {{ quote .Release.Namespace }}}
