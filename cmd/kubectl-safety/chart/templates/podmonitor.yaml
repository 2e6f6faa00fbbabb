{{- if .Values.podMonitor.enabled }}
# This also scrapes a pod that is not Ready, whose metrics then say that it cannot see the cluster.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "kubectl-safety.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "kubectl-safety.labelsWith" (list . .Values.podMonitor.labels) | nindent 4 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "kubectl-safety.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ quote .Values.podMonitor.interval }}
      # The labels namespace and node are those of a finding, not those of this pod.
      honorLabels: true
{{- end }}
