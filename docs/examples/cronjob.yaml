# Scans every 15 minutes, and pushes the counts to a Prometheus Pushgateway.
# Set the first image, PUSHGATEWAY and CLUSTER. The ClusterRoles are those that `kubectl safety rbac`
# and `kubectl safety rbac --kubelet-access direct` print; see ../monitoring.md.
apiVersion: v1
kind: Namespace
metadata:
  name: kubectl-safety
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: scan
  namespace: kubectl-safety
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubectl-safety-scan
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kubectl-safety
subjects:
  - kind: ServiceAccount
    name: scan
    namespace: kubectl-safety
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubectl-safety-scan-kubelets
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kubectl-safety-kubelets-direct
subjects:
  - kind: ServiceAccount
    name: scan
    namespace: kubectl-safety
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: scan
  namespace: kubectl-safety
spec:
  schedule: "*/15 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 720
      template:
        spec:
          serviceAccountName: scan
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            seccompProfile: {type: RuntimeDefault}
          initContainers:
            - name: scan
              image: kubectl-safety:dev
              # The alerts report the findings, so the Job fails only if the scan could not run.
              args: [scan, -o, wide, --kubelet-access=direct, --fail-on=never, --allow-incomplete, --timeout=10m, --report=prometheus=/out/metrics]
              resources:
                requests: {cpu: 100m, memory: 160Mi}
                limits: {memory: 1Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: out, mountPath: /out}
          containers:
            - name: push
              image: busybox:1.37
              command: [busybox, wget, -q, -O-, --post-file=/out/metrics, $(PUSHGATEWAY)/metrics/job/kubectl-safety/cluster/$(CLUSTER)]
              env:
                - {name: PUSHGATEWAY, value: "http://pushgateway.monitoring:9091"}
                - {name: CLUSTER, value: my-cluster}
              resources:
                requests: {cpu: 10m, memory: 16Mi}
                limits: {memory: 64Mi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: out, mountPath: /out, readOnly: true}
          volumes:
            - name: out
              emptyDir: {}
