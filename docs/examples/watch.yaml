# Watches the cluster, serves metrics, and keeps a snapshot of each finding.
# Set the image and --cluster-label. The ClusterRoles are those that
# `kubectl safety rbac --watch --kubelets` prints.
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
  name: watch
  namespace: kubectl-safety
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubectl-safety-watch
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubectl-safety-watch}
subjects:
  - {kind: ServiceAccount, name: watch, namespace: kubectl-safety}
---
# CAUTION: this role also lets its holder run commands in any container.
# Without this binding, duplicate and ghost pods are not checked.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubectl-safety-watch-kubelets
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubectl-safety-kubelets}
subjects:
  - {kind: ServiceAccount, name: watch, namespace: kubectl-safety}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: watch
  namespace: kubectl-safety
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: kubectl-safety}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kubectl-safety}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9090"}
    spec:
      serviceAccountName: watch
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: watch
          image: kubectl-safety:dev
          args: [watch, -o, wide, "--listen=:9090", --cluster-label=my-cluster, --record=/recordings, --record-limit=500Mi]
          ports:
            - {name: metrics, containerPort: 9090}
          # It reconnects by itself, and a restart would forget the open findings, so there is no liveness probe.
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
          resources:
            requests: {cpu: 200m, memory: 192Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: recordings, mountPath: /recordings}
        # The image above has no tar, which `kubectl cp` needs.
        - name: recordings
          image: busybox:1.37
          command: [sh, -c, "trap exit TERM; while :; do sleep 3600 & wait; done"]
          resources:
            requests: {cpu: 1m, memory: 8Mi}
            limits: {memory: 32Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: recordings, mountPath: /recordings, readOnly: true}
      volumes:
        # To keep recordings when the pod moves, use a claim.
        - name: recordings
          emptyDir: {sizeLimit: 1Gi}
