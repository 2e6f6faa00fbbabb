# Admission policies of kubectl safety, for Kubernetes 1.30 and later.
{{template "claims.yaml" . -}}
{{template "statefulsets.yaml" . -}}
{{template "pods.yaml" . -}}
{{template "volumes.yaml" . -}}

{{define "exemptions"}}
{{- with .Users}}
    - name: user-is-not-exempt
      expression: >-
        !request.userInfo.username.matches({{.}})
{{- end}}
{{- with .Namespaces}}
    - name: namespace-is-not-exempt
      expression: >-
        !{{$.Namespace}}.matches({{.}})
{{- end}}
{{- end -}}
