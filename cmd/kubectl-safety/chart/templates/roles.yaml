{{- $access := include "kubectl-safety.access" . }}
{{- $granted := dict
  "watch" true
  "events" .Values.events
  "kubelets-direct" (eq $access "direct")
  "kubelets" (eq $access "proxy")
  "pod-logs" .Values.rbac.podLogs
  "pod-proxy" .Values.rbac.podProxy
}}
{{- range $file, $isGranted := $granted }}
{{- if $isGranted }}
{{- $role := include "kubectl-safety.file" (list $ (printf "files/roles/%s.yaml" $file)) | fromYaml }}
{{- $name := print $role.metadata.name (include "kubectl-safety.suffix" $) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "kubectl-safety.labels" $ | nindent 4 }}
rules:
  {{- toYaml $role.rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "kubectl-safety.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ quote $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "kubectl-safety.name" $ | quote }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- end }}
