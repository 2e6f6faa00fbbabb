---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kubectl-safety-statefulset-delete
spec:
  # A policy that cannot be evaluated must not stop the cluster.
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: [apps], apiVersions: [v1], resources: [statefulsets], operations: [DELETE]}
  matchConditions:
    {{- template "exemptions" .In "request.namespace"}}
    - name: deletes-its-pvcs
      expression: oldObject.spec.?persistentVolumeClaimRetentionPolicy.?whenDeleted.orValue('') == 'Delete'
    - name: cascades
      expression: request.options.?propagationPolicy.orValue('') != 'Orphan' && !request.options.?orphanDependents.orValue(false)
  validations:
    - expression: >-
        {{template "pvcs-may-go" "oldObject"}}
      messageExpression: >-
        'Deleting StatefulSet ' + oldObject.metadata.name + ' deletes its PVCs, because it has whenDeleted: Delete. ' +
        'The data of each PV whose reclaim policy is not Retain is lost. To keep the data, delete with --cascade=orphan, or first set whenDeleted: Retain. ' +
        'To delete the data, annotate the PVCs with {{allowErase}}=true.'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubectl-safety-statefulset-delete
spec:
  policyName: kubectl-safety-statefulset-delete
  # A StatefulSet does not show whether its PVs are Retain, so this never denies. The policy on PVCs does.
  validationActions: [Warn, Audit]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kubectl-safety-statefulset-edit
spec:
  # A policy that cannot be evaluated must not stop the cluster.
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: [apps], apiVersions: [v1], resources: [statefulsets], operations: [UPDATE]}
  matchConditions:
    {{- template "exemptions" .In "request.namespace"}}
    - name: deletes-its-pvcs
      expression: object.spec.?persistentVolumeClaimRetentionPolicy.?whenScaled.orValue('') == 'Delete'
  variables:
    - name: oldStart
      expression: oldObject.spec.?ordinals.?start.orValue(0)
    - name: newStart
      expression: object.spec.?ordinals.?start.orValue(0)
    - name: removesPods
      expression: >-
        oldObject.spec.replicas > 0 && (variables.newStart > variables.oldStart ||
        variables.newStart + object.spec.replicas < variables.oldStart + oldObject.spec.replicas)
  validations:
    - expression: >-
        !variables.removesPods ||
        {{template "pvcs-may-go" "object"}}
      messageExpression: >-
        {{template "scale-down-message"}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubectl-safety-statefulset-edit
spec:
  policyName: kubectl-safety-statefulset-edit
  validationActions: [Warn, Audit]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kubectl-safety-statefulset-scale
spec:
  # A policy that cannot be evaluated must not stop the cluster.
  failurePolicy: Ignore
  # A Scale does not show the retention policy, so the namespace's StatefulSets are the parameters.
  paramKind: {apiVersion: apps/v1, kind: StatefulSet}
  matchConstraints:
    resourceRules:
      - {apiGroups: [apps], apiVersions: [v1], resources: [statefulsets/scale], operations: [UPDATE]}
  matchConditions:
    {{- template "exemptions" .In "request.namespace"}}
    - name: this-statefulset
      expression: params.metadata.name == request.name
    - name: deletes-its-pvcs
      expression: params.spec.?persistentVolumeClaimRetentionPolicy.?whenScaled.orValue('') == 'Delete'
    - name: removes-pods
      expression: object.?spec.?replicas.orValue(0) < oldObject.?spec.?replicas.orValue(0)
  validations:
    - expression: >-
        {{template "pvcs-may-go" "params"}}
      messageExpression: >-
        {{template "scale-down-message"}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubectl-safety-statefulset-scale
spec:
  policyName: kubectl-safety-statefulset-scale
  validationActions: [Warn, Audit]
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
{{/* PVCs inherit the annotations of their template. This also holds for a StatefulSet without templates. */ -}}
{{define "pvcs-may-go" -}}
        {{.}}.spec.?volumeClaimTemplates.orValue([]).all(pvc, {{annotated "pvc"}}) ||
        {{annotated "namespaceObject"}}
{{- end -}}

{{define "scale-down-message" -}}
        'Scaling down StatefulSet ' + request.name + ' deletes the PVCs of the removed pods, because it has whenScaled: Delete. ' +
        'The data of each PV whose reclaim policy is not Retain is lost. To keep the data, first set whenScaled: Retain. ' +
        'To delete the data, annotate the PVCs with {{allowErase}}=true.'
{{- end -}}
