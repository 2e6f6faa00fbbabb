image:
  # A released chart names the released image. From a checkout, build one with `make image`.
  repository: kubectl-safety
  # The default is the chart's appVersion. To pin a digest, write TAG@sha256:DIGEST.
  tag: ""
  pullPolicy: IfNotPresent
  # The names of Secrets in the release's namespace.
  pullSecrets: []

# The label `cluster` of every metric, and so of every alert. Set it if you have more than one cluster.
clusterName: ""

# How to query kubelets. Only a kubelet can show a duplicate pod, or one that was deleted and still runs.
kubelets:
  # direct: Query each kubelet at its own IP, with get on nodes/pods and nodes/metrics. This does not allow exec.
  # proxy:  Query through the API server, with get on nodes/proxy, pods/log and pods/proxy.
  #         CAUTION: nodes/proxy can run commands in any container, so it is equivalent to root on every node.
  # off:    Do not query kubelets. Duplicate and ghost pods are not checked.
  access: direct
  # For direct access: the CAs that sign the kubelets' certificates, as PEM, in place of the cluster's CA.
  # Use --set-file kubelets.ca=FILE.
  ca: ""
  # For direct access: do not verify the kubelets' certificates.
  # CAUTION: whoever can answer at a node's IP then gets the service account's token.
  insecureTLS: false

# Put an Event on the objects of each finding. This grants create and patch on Events.
events: true

# Without these permissions, a rule is incomplete whenever it needs a log or proxy metrics.
rbac:
  # Lets rules quote the log of a failing CNI or CSI plugin.
  # CAUTION: the service account may then read the log of any container.
  podLogs: false
  # Lets rules read the metrics of a mesh proxy.
  # CAUTION: the service account may then send a GET to any port of any pod.
  podProxy: false

# The text of an ignore file, which hides findings for a stated reason. Use --set-file ignoreFile=FILE.
ignoreFile: ""

# More flags of `kubectl safety watch`, such as --skip=istio or --kubelet-interval=30s.
extraArgs: []

# Save a snapshot whenever a finding opens. Each pod has its own emptyDir, which is deleted with the pod.
# `kubectl drain` then needs --delete-emptydir-data.
recordings:
  enabled: false
  # Beyond this many MiB, the oldest recordings are deleted.
  limitMiB: 500

# A PodMonitor for Prometheus Operator. Without it, the pods have prometheus.io annotations.
podMonitor:
  enabled: false
  # These must match the podMonitorSelector of your Prometheus. kube-prometheus-stack selects `release: ITS-RELEASE-NAME`.
  labels: {}
  # A longer interval delays the alerts.
  interval: 15s

# The alerts, as a PrometheusRule for Prometheus Operator. Enable it in only one release for each Prometheus.
prometheusRule:
  enabled: false
  # These must match the ruleSelector of your Prometheus. kube-prometheus-stack selects `release: ITS-RELEASE-NAME`.
  labels: {}
  # Also find duplicate pods in the kubelet metrics that Prometheus scrapes already.
  kubeletAlerts: true

# The Grafana dashboard, as a ConfigMap for Grafana's sidecar.
dashboard:
  enabled: false
  # These must match the label that the sidecar selects. To remove the default, set it to null.
  labels:
    grafana_dashboard: "1"
  # For example, the annotation that names a Grafana folder.
  annotations: {}
  # Set this if the sidecar searches only its own namespace. The default is the release's namespace.
  namespace: ""

# A NetworkPolicy that allows only scrapes, DNS, and connections to the ports below.
networkPolicy:
  enabled: false
  # Who may read the metrics, as the `from` of an ingress rule. An empty list allows everyone.
  scrapers: []
  # Include the port behind the Service, which `kubectl get endpointslice kubernetes -n default` shows.
  apiServerPorts: [443, 6443, 8443]
  # These are allowed only for direct access.
  kubeletPorts: [10250]

# The ValidatingAdmissionPolicies of `kubectl safety policy`. They need Kubernetes 1.30, and apply to the whole cluster.
policies:
  enabled: false
  # warn or deny. To stop denying for a while, set warn and leave them enabled.
  action: warn
  # Requests by these users, or for these namespaces, are always allowed. A * matches any text.
  exemptUsers: []
  exemptNamespaces: []

# Each replica watches the whole cluster, so that monitoring continues when one replica's node fails.
replicas: 2

# How long a pod stays on a node that is not ready or unreachable. Kubernetes' default is 300.
tolerationSeconds: 10

# `watch` takes under 200 MB at 150,000 pods. At that size, raise the request if you use Calico or have few pods per workload.
resources:
  requests:
    cpu: 100m
    memory: 192Mi
  limits:
    memory: 1Gi

# On OpenShift, which assigns the IDs, set runAsUser and runAsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault

podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
affinity: {}
# These are added to the two tolerations that tolerationSeconds sets.
tolerations: []
