apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "kubectl-safety.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "kubectl-safety.labels" . | nindent 4 }}
