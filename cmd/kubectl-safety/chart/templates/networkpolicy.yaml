{{- if .Values.networkPolicy.enabled }}
{{- $ports := .Values.networkPolicy.apiServerPorts }}
{{- if eq (include "kubectl-safety.access" .) "direct" }}
{{- $ports = concat $ports .Values.networkPolicy.kubeletPorts }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "kubectl-safety.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "kubectl-safety.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "kubectl-safety.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - {protocol: TCP, port: 9090}
      {{- with .Values.networkPolicy.scrapers }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
  egress:
    # No selector matches nodes or API servers, so this names only ports.
    - ports:
        {{- range $ports }}
        - {protocol: TCP, port: {{ int . }}}
        {{- end }}
    # Some platforms give pods the API server's DNS name in place of its IP.
    - ports:
        - {protocol: UDP, port: 53}
        - {protocol: TCP, port: 53}
{{- end }}
