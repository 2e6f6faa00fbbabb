{{- with include "kubectl-safety.files" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "kubectl-safety.name" $ | quote }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "kubectl-safety.labels" $ | nindent 4 }}
data:
  {{- trim . | nindent 2 }}
{{- end }}
