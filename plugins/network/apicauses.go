package network

import (
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
)

// These are the errors of Go's HTTP client and of the API server, which any plugin that reads the API passes on.
// The texts are as the issues of projectcalico/calico, k8snetworkplumbingwg/multus-cni and linkerd/linkerd2 quote them.
const noConnection = `dial tcp \S+:6?443: (i/o timeout|connect: (connection refused|no route to host|network is unreachable))`

var reachTheAPI = []stuck.Step{
	{Say: "The CNI plugin reaches the API server through the IP of the Service `kubernetes`, which kube-proxy provides. Check that kube-proxy runs on node {node}:", Run: "kubectl get pods --namespace kube-system --field-selector spec.nodeName={node}"},
	{Say: "If kube-proxy runs, check that firewalls and security groups let the node reach the API server's own IP, and that this IP is correct:", Run: "kubectl get endpointslices kubernetes --namespace default"},
	{Say: "In a cluster without kube-proxy, give the CNI plugin the API server's own IP. For Cilium, set k8sServiceHost and k8sServicePort. For Calico, use the ConfigMap kubernetes-services-endpoint."},
}

var apiCauses = []stuck.Cause{
	{
		ID: "network.api-unreachable", Stages: cni.AddOrDel, Check: apiUnreachable,
		Text: noConnection + `|https://\S+:6?443/api\S+ (context deadline exceeded|net/http: TLS handshake timeout|(unexpected )?EOF)`,
		Says: "{system} cannot reach the API server from the node",
		Fix: slices.Concat(reachTheAPI, []stuck.Step{
			{Say: "If the container runtime uses an HTTP proxy, add the Service CIDR to its NO_PROXY, and restart the runtime."},
		}),
	},
	{
		ID: "network.daemon-cannot-reach-api", Stages: cni.DaemonDown, Check: daemonCannotReachAPI,
		Says: "the network plugin's pod cannot reach the API server",
		Fix:  reachTheAPI,
	},
	{
		ID: "network.api-certificate", Stages: cni.AddOrDel, Check: ofAPlugin,
		Text: `x509: (certificate (signed by unknown authority|is valid for|has expired)|cannot validate certificate)`,
		Says: "{system} does not trust the certificate that it gets from the API server",
		Fix: []stuck.Step{
			cni.Restart("If the error says \"unknown authority\", the plugin's kubeconfig in /etc/cni/net.d is usually left over from an earlier cluster or CA. Restart the plugin's pod, which writes the kubeconfig again:"),
			{Say: "If the node has been reset and now uses another CNI plugin, move the old plugin's files out of /etc/cni/net.d. `kubeadm reset` does not remove them."},
			{Say: "If the container runtime uses an HTTP proxy, add the Service CIDR to its NO_PROXY, and restart the runtime."},
			{Say: "If the error says \"is valid for\", add the IP of the Service `kubernetes` to the API server's certificate. If it says \"has expired\", check the node's clock, and then the certificate's dates."},
		},
	},
	{
		ID: "network.api-behind-proxy", Stages: cni.AddOrDel, Check: ofAPlugin,
		Text: `proxyconnect tcp|Get \W*https://\S+:6?443/api\S+ (Forbidden|Service Unavailable|Bad Gateway|Gateway Time-?out|Proxy Authentication Required)`,
		Says: "{system} sends its requests for the API server to an HTTP proxy",
		Fix: []stuck.Step{
			{Say: "A CNI plugin inherits the proxy settings of the container runtime. On node {node}, show those settings:", Run: "systemctl show containerd --property Environment"},
			{Say: "Add the Service CIDR, the pod CIDR and the API server's address to NO_PROXY of the container runtime, and restart the runtime."},
		},
	},
	{
		ID: "network.api-forbidden", Stages: cni.AddOrDel, Check: ofAPlugin,
		Text: `is forbidden: User \W*(?P<user>system:serviceaccount:[\w:.-]+)\W* cannot (?P<verb>\w+) resource \W*(?P<resource>[\w/.-]+)`,
		Says: "{system} does not have permission to {verb} {resource}",
		Fix: []stuck.Step{
			{Say: "The ClusterRole or ClusterRoleBinding of {user} is missing, or belongs to another version of the plugin. Apply the whole manifest or chart of the running version, and not only its image."},
			cni.Restart("If the plugin has been upgraded or has moved to another namespace, the node may still have the token of the plugin's old ServiceAccount. Restart the plugin's pod, which writes a new token:"),
		},
	},
}

// ofAPlugin rules out the same words from the runtime, as when it pulls the pause image.
func ofAPlugin(c *stuck.Case) stuck.Proof {
	agent := cni.NamedIn(c.View, c.Error.Text)
	if agent == nil {
		return stuck.RuledOut
	}
	c.Set("system", agent.System)
	return agent.Blamed(c)
}

func apiUnreachable(c *stuck.Case) stuck.Proof {
	if strings.Contains(c.Error.Text, "proxyconnect") {
		return stuck.RuledOut
	}
	noteKubeProxy(c)
	return ofAPlugin(c)
}

// daemonCannotReachAPI is only likely, because a daemon also logs a connection that fails once.
func daemonCannotReachAPI(c *stuck.Case) stuck.Proof {
	if !cni.LogHas(c, noConnection) {
		return stuck.RuledOut
	}
	noteKubeProxy(c)
	return stuck.Likely
}

func noteKubeProxy(c *stuck.Case) {
	for _, pod := range c.PodsOn(c.Node) {
		if strings.HasPrefix(pod.Name, "kube-proxy-") && !pod.Ready() {
			c.Note("Pod %s on the same node is not Ready.", pod.Key())
		}
	}
}
