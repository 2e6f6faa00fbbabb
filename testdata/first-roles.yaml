# Read-only: scan, preflight, inspect and snapshot. It reads no Secret.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubectl-safety
rules:
- apiGroups:
  - ""
  resources:
  - events
  - namespaces
  - nodes
  - persistentvolumeclaims
  - persistentvolumes
  - pods
  verbs:
  - get
  - list
- apiGroups:
  - ""
  resourceNames:
  - cilium-config
  - istio-cni-config
  - linkerd-cni-config
  resources:
  - configmaps
  verbs:
  - get
- apiGroups:
  - acn.azure.com
  resources:
  - nodenetworkconfigs
  verbs:
  - get
  - list
- apiGroups:
  - apps
  resources:
  - daemonsets
  - statefulsets
  verbs:
  - get
  - list
- apiGroups:
  - cilium.io
  resources:
  - ciliumendpoints
  verbs:
  - get
  - list
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
  - list
- apiGroups:
  - k8s.cni.cncf.io
  resources:
  - network-attachment-definitions
  verbs:
  - get
  - list
- apiGroups:
  - storage.k8s.io
  resources:
  - csidrivers
  - volumeattachments
  verbs:
  - get
  - list
- apiGroups:
  - whereabouts.cni.cncf.io
  resources:
  - ippools
  - nodeslicepools
  - overlappingrangeipreservations
  verbs:
  - get
  - list
---
# Bind this besides the read-only role, to prove duplicate and ghost pods.
# CAUTION: get on nodes/proxy also lets its holder run commands in any container.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubectl-safety-kubelets
rules:
- apiGroups:
  - ""
  resources:
  - nodes/proxy
  - pods/log
  - pods/proxy
  verbs:
  - get
- apiGroups:
  - discovery.k8s.io
  resources:
  - endpointslices
  verbs:
  - list
---
# Repair and undo. Without the --kubelets role, guards rely on node Leases.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubectl-safety-repair
rules:
- apiGroups:
  - ""
  resources:
  - pods/eviction
  verbs:
  - create
- apiGroups:
  - ""
  resources:
  - events
  - namespaces
  - persistentvolumeclaims
  - pods
  - replicationcontrollers
  verbs:
  - get
  - list
- apiGroups:
  - ""
  resources:
  - nodes
  - persistentvolumes
  verbs:
  - get
  - list
  - patch
- apiGroups:
  - ""
  resourceNames:
  - cilium-config
  - istio-cni-config
  - linkerd-cni-config
  resources:
  - configmaps
  verbs:
  - get
- apiGroups:
  - acn.azure.com
  resources:
  - nodenetworkconfigs
  verbs:
  - delete
  - get
  - list
- apiGroups:
  - apps
  resources:
  - daemonsets
  - deployments
  - replicasets
  - statefulsets
  verbs:
  - get
  - list
- apiGroups:
  - batch
  resources:
  - cronjobs
  - jobs
  verbs:
  - get
  - list
- apiGroups:
  - cilium.io
  resources:
  - ciliumendpoints
  verbs:
  - get
  - list
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
  - get
  - list
  - patch
- apiGroups:
  - k8s.cni.cncf.io
  resources:
  - network-attachment-definitions
  verbs:
  - get
  - list
- apiGroups:
  - storage.k8s.io
  resources:
  - volumeattachments
  verbs:
  - delete
  - get
  - list
- apiGroups:
  - storage.k8s.io
  resources:
  - csidrivers
  verbs:
  - get
  - list
- apiGroups:
  - whereabouts.cni.cncf.io
  resources:
  - overlappingrangeipreservations
  verbs:
  - create
  - delete
  - get
  - list
- apiGroups:
  - whereabouts.cni.cncf.io
  resources:
  - nodeslicepools
  verbs:
  - get
  - list
- apiGroups:
  - whereabouts.cni.cncf.io
  resources:
  - ippools
  verbs:
  - get
  - list
  - patch
