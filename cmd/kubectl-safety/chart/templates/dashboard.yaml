{{- if .Values.dashboard.enabled }}
{{- $name := print "kubectl-safety-dashboard" (include "kubectl-safety.suffix" .) }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ quote $name }}
  namespace: {{ .Values.dashboard.namespace | default .Release.Namespace | quote }}
  labels:
    {{- include "kubectl-safety.labelsWith" (list . .Values.dashboard.labels) | nindent 4 }}
  {{- with .Values.dashboard.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  # The sidecar writes the keys of all ConfigMaps into one folder.
  kubectl-safety.json: {{ include "kubectl-safety.file" (list . "files/dashboard.json") | quote }}
{{- end }}
