---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kubectl-safety-pvc-delete
spec:
  # A policy that cannot be evaluated must not stop the cluster.
  failurePolicy: Ignore
  # A PVC does not show its reclaim policy, so the PVs are the parameters.
  paramKind: {apiVersion: v1, kind: PersistentVolume}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [persistentvolumeclaims], operations: [DELETE]}
  matchConditions:
    {{- template "exemptions" .In "request.namespace"}}
    # Only the UID binds. A PVC that merely names the PV releases nothing.
    - name: erases-this-pv
      expression: >-
        params.spec.?claimRef.?uid.orValue('') == oldObject.metadata.uid &&
        params.spec.persistentVolumeReclaimPolicy != 'Retain'
  variables:
    # The PVC of a generic ephemeral volume is named POD-VOLUME. One that a scale-down hands to its pod is named TEMPLATE-POD.
    - name: ephemeral
      expression: >-
        oldObject.metadata.?ownerReferences.orValue([]).exists(owner, owner.apiVersion == 'v1' && owner.kind == 'Pod' &&
        owner.?controller.orValue(false) && oldObject.metadata.name.startsWith(owner.name + '-'))
    # The deletion of a namespace has been judged as a whole. To refuse now would only leave it Terminating.
    - name: deletedAlready
      expression: has(oldObject.metadata.deletionTimestamp) || namespaceObject.status.phase == 'Terminating'
    - name: allowed
      expression: {{annotated "oldObject"}} || {{annotated "namespaceObject"}}
  validations:
    - expression: variables.ephemeral || variables.deletedAlready || variables.allowed
      messageExpression: >-
        'Deleting PVC ' + oldObject.metadata.name + ' deletes PV ' + params.metadata.name + ', and its data is lost. ' +
        'To keep the data, first run `kubectl patch pv ' + params.metadata.name +
        r""" -p '{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}'`. """ +
        'To delete the data, first run `kubectl annotate pvc ' + oldObject.metadata.name + ' -n ' + request.namespace + ' {{allowErase}}=true`.'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubectl-safety-pvc-delete
spec:
  policyName: kubectl-safety-pvc-delete
  validationActions: [{{.Action}}, Audit]
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kubectl-safety-namespace-delete
spec:
  # A policy that cannot be evaluated must not stop the cluster.
  failurePolicy: Ignore
  paramKind: {apiVersion: v1, kind: PersistentVolume}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [DELETE]}
  matchConditions:
    {{- template "exemptions" .In "oldObject.metadata.name"}}
    - name: erases-this-pv
      expression: >-
        params.spec.?claimRef.?namespace.orValue('') == oldObject.metadata.name &&
        params.?status.?phase.orValue('') == 'Bound' && params.spec.persistentVolumeReclaimPolicy != 'Retain'
  validations:
    - expression: has(oldObject.metadata.deletionTimestamp) || {{annotated "oldObject"}}
      messageExpression: >-
        'Deleting namespace ' + oldObject.metadata.name + ' deletes PVC ' + params.spec.claimRef.name +
        ' and PV ' + params.metadata.name + ', and the data is lost. ' +
        'To keep the data, first run `kubectl patch pv ' + params.metadata.name +
        r""" -p '{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}'`. """ +
        'To delete all data in the namespace, first run `kubectl annotate namespace ' + oldObject.metadata.name + ' {{allowErase}}=true`.'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubectl-safety-namespace-delete
spec:
  policyName: kubectl-safety-namespace-delete
  validationActions: [{{.Action}}, Audit]
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kubectl-safety-pvc-finalizer
spec:
  # A policy that cannot be evaluated must not stop the cluster.
  failurePolicy: Ignore
  # A PVC does not show who uses it, so the pods of its namespace are the parameters.
  paramKind: {apiVersion: v1, kind: Pod}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [persistentvolumeclaims], operations: [UPDATE]}
  matchConditions:
    {{- template "exemptions" .In "request.namespace"}}
    - name: removes-the-finalizer
      expression: >-
        'kubernetes.io/pvc-protection' in oldObject.metadata.?finalizers.orValue([]) &&
        !('kubernetes.io/pvc-protection' in object.metadata.?finalizers.orValue([]))
  variables:
    - name: byItsController
      expression: >-
        request.userInfo.username in ['system:kube-controller-manager', 'system:serviceaccount:kube-system:pvc-protection-controller']
    - name: podMayRun
      expression: params.spec.?nodeName.orValue('') != '' && !(params.?status.?phase.orValue('') in ['Succeeded', 'Failed'])
    - name: podNamesIt
      expression: >-
        params.spec.?volumes.orValue([]).exists(volume, volume.?persistentVolumeClaim.?claimName.orValue('') == oldObject.metadata.name ||
        has(volume.ephemeral) && params.metadata.name + '-' + volume.name == oldObject.metadata.name)
    - name: allowed
      expression: {{annotated "object"}} || {{annotated "namespaceObject"}}
  validations:
    - expression: "!(variables.podNamesIt && variables.podMayRun) || variables.byItsController || variables.allowed"
      messageExpression: >-
        'Pod ' + params.metadata.name + ' uses PVC ' + oldObject.metadata.name + '. ' +
        'Without the finalizer kubernetes.io/pvc-protection, deleting the PVC takes the disk away from the running pod. ' +
        'To keep the data, leave the finalizer: Kubernetes removes it from a deleted PVC once no pod uses the PVC. ' +
        'To remove it anyway, first run `kubectl annotate pvc ' + oldObject.metadata.name + ' -n ' + request.namespace + ' {{allowErase}}=true`.'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubectl-safety-pvc-finalizer
spec:
  policyName: kubectl-safety-pvc-finalizer
  validationActions: [{{.Action}}, Audit]
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
