# Admission policies of kubectl safety, for Kubernetes 1.30 and later.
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
    - name: erasable-and-bound
      expression: object.spec.persistentVolumeReclaimPolicy != 'Retain' && object.spec.?claimRef.?uid.orValue('') != ''
  variables:
    # A provisioner also creates volumes with a claim's UID. Unlike kubectl and Helm it names no
    # field manager, and unlike an importer it has no right to create claims, or is named for its job.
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
        This PersistentVolume names its claim by UID. Unless that claim exists here, its reclaim policy erases the disk at once.
        Pass it through `kubectl safety sanitize`, or annotate it with kubectl-safety.github.io/allow-import=true.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubectl-safety-volume-import
spec:
  policyName: kubectl-safety-volume-import
  validationActions: [Warn, Audit]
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
    # An export that is applied over an unbound volume is an import too. A binder names no
    # field manager, and either has no right to create claims, or is named for its job.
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
        This changes the claim that the PersistentVolume is bound to, which releases it, and under Delete erases the disk.
        Pass an export through `kubectl safety sanitize`, or annotate the volume with kubectl-safety.github.io/allow-rebind=true.
    - expression: >-
        !(variables.phase in ['Released', 'Failed'] && variables.erases && oldObject.spec.persistentVolumeReclaimPolicy == 'Retain') ||
        object.metadata.?annotations[?'kubectl-safety.github.io/allow-erase'].orValue('') == 'true'
      message: >-
        This PersistentVolume is Released, so that reclaim policy erases its disk at once.
        If you mean to, annotate it with kubectl-safety.github.io/allow-erase=true.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubectl-safety-volume-edit
spec:
  policyName: kubectl-safety-volume-edit
  validationActions: [Warn, Audit]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kubectl-safety-force-delete
spec:
  # A policy that cannot be evaluated must not stop the cluster.
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [DELETE]}
    objectSelector:
      matchExpressions: [{key: statefulset.kubernetes.io/pod-name, operator: Exists}]
  matchConditions:
    - name: forced-while-running
      expression: request.options.?gracePeriodSeconds.orValue(-1) == 0 && oldObject.?status.?phase.orValue('') == 'Running'
    # A kubelet knows that the pod has stopped, and the pod garbage collector that its node is gone or fenced.
    # The others ask for the pod's own grace period, and would retry for ever.
    - name: not-kubernetes-itself
      expression: >-
        !('system:nodes' in request.userInfo.?groups.orValue([])) &&
        !request.userInfo.username.matches('^system:(kube-controller-manager|kube-scheduler|serviceaccount:kube-system:(pod-garbage-collector|generic-garbage-collector|namespace-controller|node-controller|statefulset-controller))$')
  validations:
    - expression: oldObject.metadata.?annotations[?'kubectl-safety.github.io/allow-force-delete'].orValue('') == 'true'
      message: >-
        A force delete starts this StatefulSet pod's successor while the pod may still run. If its node is dead, power it off and run
        `kubectl safety repair --powered-off NODE --fence`. Or annotate the pod with kubectl-safety.github.io/allow-force-delete=true.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubectl-safety-force-delete
spec:
  policyName: kubectl-safety-force-delete
  validationActions: [Warn, Audit]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kubectl-safety-force-evict
spec:
  # A policy that cannot be evaluated must not stop the cluster.
  failurePolicy: Ignore
  # An Eviction does not show its pod, so the namespace's StatefulSet pods are the parameters.
  paramKind: {apiVersion: v1, kind: Pod}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE]}
  matchConditions:
    - name: this-pod
      expression: params.metadata.name == request.name
    - name: forced-while-running
      expression: >-
        object.?deleteOptions.?gracePeriodSeconds.orValue(params.spec.terminationGracePeriodSeconds) == 0 &&
        params.?status.?phase.orValue('') == 'Running'
  validations:
    - expression: params.metadata.?annotations[?'kubectl-safety.github.io/allow-force-delete'].orValue('') == 'true'
      message: >-
        An eviction with a grace period of 0 starts this StatefulSet pod's successor while the pod may still run.
        Give it a grace period, or annotate the pod with kubectl-safety.github.io/allow-force-delete=true.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubectl-safety-force-evict
spec:
  policyName: kubectl-safety-force-evict
  validationActions: [Warn, Audit]
  paramRef:
    selector:
      matchExpressions: [{key: statefulset.kubernetes.io/pod-name, operator: Exists}]
    parameterNotFoundAction: Allow
