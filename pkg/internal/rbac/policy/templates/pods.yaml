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
    {{- template "exemptions" .In "request.namespace"}}
    - name: forced-while-running
      expression: request.options.?gracePeriodSeconds.orValue(-1) == 0 && oldObject.?status.?phase.orValue('') == 'Running'
    # A kubelet knows that the pod has stopped, and the pod garbage collector that its node is gone or fenced.
    # The others ask for the pod's own grace period, and would retry for ever.
    - name: not-kubernetes-itself
      expression: >-
        !('system:nodes' in request.userInfo.?groups.orValue([])) &&
        !request.userInfo.username.matches('^system:(kube-controller-manager|kube-scheduler|serviceaccount:kube-system:(pod-garbage-collector|generic-garbage-collector|namespace-controller|node-controller|statefulset-controller))$')
    {{- if .Failovers}}
    # These operators force-delete the pods of a lost node, so that those start elsewhere.
    # They can be installed in any namespace, so only the name of the service account counts.
    - name: not-a-failover
      expression: >-
        !request.userInfo.username.matches({{.Failovers}})
    {{- end}}
  validations:
    - expression: oldObject.metadata.?annotations[?'kubectl-safety.github.io/allow-force-delete'].orValue('') == 'true'
      message: >-
        A force delete starts the replacement of this StatefulSet pod while the pod may still be running. If its node is down, power it off and run
        `kubectl safety repair --powered-off NODE --fence`. Or annotate the pod with kubectl-safety.github.io/allow-force-delete=true.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubectl-safety-force-delete
spec:
  policyName: kubectl-safety-force-delete
  validationActions: [{{.Action}}, Audit]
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
    {{- template "exemptions" .In "request.namespace"}}
    - name: this-pod
      expression: params.metadata.name == request.name
    - name: forced-while-running
      expression: >-
        object.?deleteOptions.?gracePeriodSeconds.orValue(params.spec.terminationGracePeriodSeconds) == 0 &&
        params.?status.?phase.orValue('') == 'Running'
  validations:
    - expression: params.metadata.?annotations[?'kubectl-safety.github.io/allow-force-delete'].orValue('') == 'true'
      message: >-
        An eviction with a grace period of 0 starts the replacement of this StatefulSet pod while the pod may still be running.
        Give the eviction a grace period, or annotate the pod with kubectl-safety.github.io/allow-force-delete=true.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubectl-safety-force-evict
spec:
  policyName: kubectl-safety-force-evict
  validationActions: [{{.Action}}, Audit]
  paramRef:
    selector:
      matchExpressions: [{key: statefulset.kubernetes.io/pod-name, operator: Exists}]
    parameterNotFoundAction: Allow
