---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kubectl-safety-volume-import
spec:
  # A policy that cannot be evaluated must not stop the cluster.
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [persistentvolumes], operations: [CREATE]}
  matchConditions:
    {{- template "exemptions" .In "object.spec.?claimRef.?namespace.orValue('')"}}
    - name: erasable-and-bound
      expression: object.spec.persistentVolumeReclaimPolicy != 'Retain' && object.spec.?claimRef.?uid.orValue('') != ''
  variables:
    # A provisioner also creates PVs with a PVC's UID. Unlike kubectl and Helm it names no
    # field manager, and unlike an importer it has no permission to create PVCs, or is named for its job.
    - name: byProvisioner
      expression: >-
        object.metadata.?annotations[?'pv.kubernetes.io/provisioned-by'].hasValue() &&
        request.options.?fieldManager.orValue('') == '' &&
        (object.metadata.?managedFields.orValue([]).all(entry, entry.manager.matches('provision|csi|kube-controller-manager')) ||
        !authorizer.group('').resource('persistentvolumeclaims').namespace(object.spec.claimRef.namespace).check('create').allowed())
  validations:
    - expression: >-
        variables.byProvisioner ||
        object.metadata.?annotations[?'kubectl-safety.github.io/allow-import'].orValue('') == 'true'
      message: >-
        This PV refers to its PVC by UID. Unless that PVC exists in this cluster, the reclaim policy deletes the data at once.
        Pass the PV through `kubectl safety sanitize`, or annotate it with kubectl-safety.github.io/allow-import=true.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubectl-safety-volume-import
spec:
  policyName: kubectl-safety-volume-import
  validationActions: [{{.Action}}, Audit]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kubectl-safety-volume-edit
spec:
  # A policy that cannot be evaluated must not stop the cluster.
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [persistentvolumes], operations: [UPDATE]}
  matchConditions:
    {{- template "exemptions" .In "oldObject.spec.?claimRef.?namespace.orValue(object.spec.?claimRef.?namespace.orValue(''))"}}
    - name: not-the-binder
      expression: >-
        !(request.userInfo.username in ['system:kube-controller-manager', 'system:kube-scheduler',
        'system:serviceaccount:kube-system:persistent-volume-binder'])
  variables:
    - name: oldUID
      expression: oldObject.spec.?claimRef.?uid.orValue('')
    - name: newUID
      expression: object.spec.?claimRef.?uid.orValue('')
    - name: phase
      expression: oldObject.?status.?phase.orValue('')
    - name: erases
      expression: object.spec.persistentVolumeReclaimPolicy != 'Retain'
    - name: leavesItsClaim
      expression: >-
        variables.phase == 'Bound' && variables.oldUID != '' && (variables.newUID != variables.oldUID ||
        object.spec.?claimRef.?name != oldObject.spec.?claimRef.?name ||
        object.spec.?claimRef.?namespace != oldObject.spec.?claimRef.?namespace)
    # An export that is applied over an unbound PV is an import too. A binder names no
    # field manager, and either has no permission to create PVCs, or is named for its job.
    - name: getsAUID
      expression: >-
        variables.erases && variables.newUID != '' && variables.newUID != variables.oldUID &&
        (request.options.?fieldManager.orValue('') != '' ||
        !object.metadata.?managedFields.orValue([]).exists(entry, entry.manager.matches('scheduler|kube-controller-manager') && !has(entry.subresource)) &&
        authorizer.group('').resource('persistentvolumeclaims').namespace(object.spec.claimRef.namespace).check('create').allowed())
  validations:
    - expression: >-
        !(variables.leavesItsClaim || variables.getsAUID) ||
        object.metadata.?annotations[?'kubectl-safety.github.io/allow-rebind'].orValue('') == 'true'
      message: >-
        This changes the PVC that the PV is bound to, so the PV becomes Released. If its reclaim policy is Delete, that deletes the data.
        Pass an export through `kubectl safety sanitize`, or annotate the PV with kubectl-safety.github.io/allow-rebind=true.
    - expression: >-
        !(variables.phase in ['Released', 'Failed'] && variables.erases && oldObject.spec.persistentVolumeReclaimPolicy == 'Retain') ||
        object.metadata.?annotations[?'{{allowErase}}'].orValue('') == 'true'
      message: >-
        This PV is Released, so that reclaim policy deletes its data at once.
        To delete the data, annotate the PV with {{allowErase}}=true.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubectl-safety-volume-edit
spec:
  policyName: kubectl-safety-volume-edit
  validationActions: [{{.Action}}, Audit]
