{{/* The name of the objects in the release's namespace. */}}
{{- define "kubectl-safety.name" -}}
{{- if eq .Release.Name "kubectl-safety" -}}
kubectl-safety
{{- else -}}
{{ printf "%s-kubectl-safety" .Release.Name | trunc 63 | trimSuffix "-" }}
{{- end -}}
{{- end -}}

{{/* Ends the name of an object outside that namespace. A namespace has no dot, so no two releases share it. */}}
{{- define "kubectl-safety.suffix" -}}
.{{ .Release.Name }}.{{ .Release.Namespace }}
{{- end -}}

{{- define "kubectl-safety.selector" -}}
app.kubernetes.io/name: kubectl-safety
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "kubectl-safety.labels" -}}
{{ include "kubectl-safety.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | replace "+" "_" | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service | quote }}
{{- end -}}

{{/* Takes the root and the user's labels. Those win, because another program selects by them. */}}
{{- define "kubectl-safety.labelsWith" -}}
{{- $ours := include "kubectl-safety.labels" (first .) | fromYaml -}}
{{ mergeOverwrite $ours (last . | default dict) | toYaml }}
{{- end -}}

{{/* YAML reads an unquoted off as false. */}}
{{- define "kubectl-safety.access" -}}
{{ .Values.kubelets.access | default "off" }}
{{- end -}}

{{/* The files that watch reads when it starts, as the data of a ConfigMap. It is empty if there are none. */}}
{{- define "kubectl-safety.files" -}}
{{- with .Values.ignoreFile }}
ignore.yaml: {{ quote . }}
{{- end }}
{{- with .Values.kubelets.ca }}
kubelet-ca.pem: {{ quote . }}
{{- end }}
{{- end -}}

{{/* Takes the root and a path. Files.Get alone would give an empty object for a missing file. */}}
{{- define "kubectl-safety.file" -}}
{{ (first .).Files.Get (last .) | required (printf "The chart lacks %s." (last .)) }}
{{- end -}}
