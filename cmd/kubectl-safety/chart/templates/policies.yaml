{{- /* Turns names in which * matches anything into the inside of a regular expression, escaped for a CEL string. */}}
{{- define "kubectl-safety.anyOf" -}}
{{- $alternatives := list }}
{{- range . }}
{{- $alternatives = append $alternatives (regexQuoteMeta . | replace "\\*" ".*") }}
{{- end }}
{{- join "|" $alternatives | quote | trimPrefix "\"" | trimSuffix "\"" }}
{{- end }}

{{- if .Values.policies.enabled }}
{{- if semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version }}
{{- fail "policies.enabled needs Kubernetes 1.30 or later." }}
{{- end }}
{{- $suffix := include "kubectl-safety.suffix" . }}
{{- /* files/policies.yaml denies, and has a placeholder in each of these conditions. */}}
{{- $exempt := dict "user-is-not-exempt" .Values.policies.exemptUsers "namespace-is-not-exempt" .Values.policies.exemptNamespaces }}

{{- range include "kubectl-safety.file" (list . "files/policies.yaml") | splitList "\n---\n" }}
{{- $object := fromYaml . }}
{{- if $object.kind }}
{{- $spec := $object.spec }}

{{- if eq $object.kind "ValidatingAdmissionPolicyBinding" }}
  {{- $_ := set $spec "policyName" (print $spec.policyName $suffix) }}
  {{- if eq $.Values.policies.action "warn" }}
    {{- $_ := set $spec "validationActions" (list "Warn" "Audit") }}
  {{- end }}
{{- else }}
  {{- $conditions := list }}
  {{- range $spec.matchConditions }}
    {{- if not (hasKey $exempt .name) }}
      {{- $conditions = append $conditions . }}
    {{- else if get $exempt .name }}
      {{- $expression := replace "placeholder" (include "kubectl-safety.anyOf" (get $exempt .name)) .expression }}
      {{- $conditions = append $conditions (dict "name" .name "expression" $expression) }}
    {{- end }}
  {{- end }}
  {{- $_ := unset $spec "matchConditions" }}
  {{- with $conditions }}
    {{- $_ := set $spec "matchConditions" . }}
  {{- end }}
{{- end }}
---
apiVersion: {{ $object.apiVersion }}
kind: {{ $object.kind }}
metadata:
  name: {{ print $object.metadata.name $suffix | quote }}
  labels:
    {{- include "kubectl-safety.labels" $ | nindent 4 }}
spec:
  {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
