package pod

import "github.com/kubectl-safety/kubectl-safety/pkg/stuck"

// A ConfigMap or a Secret may be a volume, or a source of environment variables.
var mountOrConfiguration = stuck.At(stuck.Mount, stuck.Configuration)

// The texts are those of pkg/kubelet and pkg/volume in Kubernetes.
var configurationCauses = []stuck.Cause{
	{
		ID: "config.root-ca-missing", Stages: stuck.At(stuck.Mount), Certain: true,
		Text: `configmap "kube-root-ca.crt" not found`,
		Says: "namespace {namespace} does not have the ConfigMap kube-root-ca.crt, which kube-controller-manager creates",
		Fix:  []stuck.Step{{Say: "Check that kube-controller-manager is running. Read its log to find out what prevents it from creating the ConfigMap, such as a webhook or a quota."}},
	},
	{
		ID: "config.configmap-missing", Stages: mountOrConfiguration, Check: checkNoDriver, OnlyCounted: true,
		Text: `configmaps? "(?P<name>[^"]+)" not found`,
		Says: "ConfigMap {name} does not exist in namespace {namespace}",
		Fix:  []stuck.Step{{Say: "Create the ConfigMap in that namespace, or correct its name in the pod. The pod then starts by itself within about 2 minutes:", Run: "kubectl get configmaps --namespace {namespace}"}},
	},
	{
		ID: "config.secret-missing", Stages: mountOrConfiguration, Check: checkNoDriver, OnlyCounted: true,
		Text: `secrets? "(?P<name>[^"]+)" not found`,
		Says: "Secret {name} does not exist in namespace {namespace}",
		Fix: []stuck.Step{{
			Say: "Create the Secret in that namespace, or correct its name in the pod. If a Job or a controller such as cert-manager should create the Secret, find out why it has not. The pod starts by itself when the Secret exists:",
			Run: "kubectl get secrets --namespace {namespace}",
		}},
	},
	{
		ID: "config.key-missing", Stages: mountOrConfiguration, Certain: true, OnlyCounted: true,
		Text: `couldn't find key \S+ in (ConfigMap|Secret)|references non-existent (config|secret) key`,
		Says: "a ConfigMap or a Secret does not have a key that the pod refers to",
		Fix:  []stuck.Step{{Say: "Add the key that the error names, or correct the key's name in the pod."}},
	},
	{
		ID: "config.runs-as-root", Stages: stuck.At(stuck.Configuration), Certain: true, OnlyCounted: true,
		Text: `container has runAsNonRoot and image|runAsUser breaks non-root policy`,
		Says: "the container has runAsNonRoot, but would run as root or as a non-numeric user",
		Fix:  []stuck.Step{{Say: "Set securityContext.runAsUser to a number other than 0, or build the image with a numeric USER."}},
	},
	{
		ID: "config.subpath-failed", Stages: stuck.At(stuck.Configuration),
		Text: `failed to (prepare|create) subPath`,
		Says: "the kubelet cannot prepare a subPath of a volume: the mount is stale or read-only, or the ConfigMap changed and the container then restarted",
		Fix:  []stuck.Step{{Say: "Re-create the pod to mount the volume again. The underlying error is in the kubelet's log on {node}:", Run: "journalctl -u kubelet --since -30min --grep {pod}"}},
	},
	{
		ID: "config.kubelet-cannot-read", Stages: mountOrConfiguration,
		Text: `failed to sync (configmap|secret) cache|services have not yet been read at least once`,
		Says: "the kubelet of {node} cannot read from the API server in time",
		Fix:  []stuck.Step{{Say: "Check the API server's load, and the connection from {node} to the API server. If pods fail only on this node, restart its kubelet."}, readKubeletLog},
	},
	{
		ID: "config.object-not-registered", Stages: mountOrConfiguration,
		Text: `object "[^"]*"/"[^"]*" not registered`,
		Says: "the kubelet of {node} has lost track of the pod's ConfigMaps and Secrets, which can happen after a kubelet restart",
		Fix:  []stuck.Step{{Say: "Re-create the pod. If more pods on {node} have this error, restart the node's kubelet, and upgrade the kubelet."}},
	},
	{
		ID: "config.token-refused", Stages: stuck.At(stuck.Mount),
		Text: `failed to fetch token`,
		Says: "the API server does not give the kubelet a token for the pod's ServiceAccount",
		Fix:  []stuck.Step{{Say: "If the error says not found, create the ServiceAccount again, and re-create the pod. Otherwise check the connection from {node} to the API server, and that the kubelet has permission to request the token."}},
	},
}

// checkNoDriver leaves to the storage causes a Secret that a volume's driver needs.
func checkNoDriver(c *stuck.Case) stuck.Proof {
	if c.Claim != nil || c.Inline != nil {
		return stuck.RuledOut
	}
	return stuck.Proved
}
