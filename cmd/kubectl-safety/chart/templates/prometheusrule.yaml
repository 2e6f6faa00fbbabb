{{- if .Values.prometheusRule.enabled }}
{{- $paths := list "files/alerts.yaml" }}
{{- if .Values.prometheusRule.kubeletAlerts }}
{{- $paths = append $paths "files/kubelet-alerts.yaml" }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "kubectl-safety.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "kubectl-safety.labelsWith" (list . .Values.prometheusRule.labels) | nindent 4 }}
spec:
  groups:
    {{- range $paths }}
    {{- $text := include "kubectl-safety.file" (list $ .) }}
    {{- /* Some alerts have a command that shows the monitor's log. */}}
    {{- $rules := replace "--namespace kubectl-safety" (print "--namespace " $.Release.Namespace) $text | fromYaml }}
    {{- $rules.groups | required (printf "%s has no groups." .) | toYaml | nindent 4 }}
    {{- end }}
{{- end }}
