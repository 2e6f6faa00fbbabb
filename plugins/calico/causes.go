package calico

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/sandbox"
)

// The texts are those of projectcalico/calico (cni-plugin/pkg, libcalico-go/lib/ipam, libcalico-go/lib/errors, node/pkg/health, node/pkg/lifecycle).
var causes = []stuck.Cause{
	{
		ID: "calico.token-rejected", Stages: cni.AddOrDel, Text: `connection is unauthorized: Unauthorized|ClusterInformation.*provide credentials`, Check: tokenRejected,
		Says: "the token of Calico's CNI plugin on the node has expired",
		Fix: []stuck.Step{
			cni.Restart("Restart the calico-node pod on node {node}. The new pod writes a new token to /etc/cni/net.d/calico-kubeconfig. Running pods keep their IPs:"),
			{Say: "If the error comes back, check the clocks of the node and the control plane. Also upgrade Calico with its whole manifest, so that calico-node is able to renew the token."},
			{Say: "If you have removed Calico, move its files out of /etc/cni/net.d on the node."},
		},
	},
	{
		ID: "calico.node-not-started", Stages: cni.AddOrDel, Vague: true, Check: cni.Calico.Blamed,
		Text: `/var/lib/calico/nodename`,
		Says: "calico-node has not started on the node, and so has not written /var/lib/calico/nodename",
		Fix: []stuck.Step{
			cni.ReadLog,
			cni.Restart("If calico-node is Ready, the file was deleted or its directory is not mounted from the host. Restart the calico-node pod, which writes the file again:"),
			{Say: "If you have removed Calico, move its files out of /etc/cni/net.d on the node."},
		},
	},
	{
		ID: "calico.pool-full", Stages: stuck.At(stuck.Sandbox), Text: sandbox.CalicoFull.String(), Certain: true,
		Says: "Calico has no free IP for the node",
		Fix: []stuck.Step{
			{Say: "Free the IPs that have leaked:", Run: "kubectl safety repair"},
			{Say: "If no IP has leaked, add an IPPool. If the error mentions a block limit, raise maxBlocksPerHost in Calico's IPAM configuration."},
		},
	},
	{
		ID: "calico.no-pool", Stages: stuck.At(stuck.Sandbox), Certain: true,
		Text: `no configured Calico pools|cannot find a qualified ippool|the given pool \(\S+\) does not exist, or is not enabled`,
		Says: "no enabled Calico IPPool matches the pod and its node",
		Fix: []stuck.Step{
			{Say: "Check that an IPPool of each IP family is enabled, and that its nodeSelector matches node {node}. Where Calico uses its v3 CRDs, read ippools.projectcalico.org instead:", Run: "kubectl get ippools.crd.projectcalico.org --output yaml"},
			{Say: "If the pod or namespace {namespace} has the annotation cni.projectcalico.org/ipv4pools or ipv6pools, the annotation must name an enabled IPPool."},
		},
	},
	{
		ID: "calico.ip-taken", Stages: stuck.At(stuck.Sandbox), Text: `Address already assigned in block`, Certain: true,
		Says: "the pod requests a fixed IP that Calico has already allocated",
		Fix: []stuck.Step{
			{Say: "Only one pod at a time can have the IP in the annotation cni.projectcalico.org/ipAddrs. Give the pod's Deployment one replica and the strategy Recreate."},
			{Say: "If no other pod has the IP, the IP has leaked. Free it:", Run: "kubectl safety repair"},
		},
	},
	{
		ID: "calico.route-exists", Stages: stuck.At(stuck.Sandbox), Text: `error adding host side routes.*already exists for an interface other than`,
		Says: "Calico has assigned the pod an IP that another interface on the node still has",
		Fix: []stuck.Step{
			{Say: "Check whether a running pod has an IP that Calico records as free:", Run: "kubectl safety scan --rules calico"},
			{Say: "If no pod has such an IP, the route is left over from a pod sandbox that was not cleaned up. Drain node {node}, and reboot it."},
		},
	},
	{
		ID: "calico.datastore-not-ready", Stages: cni.AddOrDel, Check: ifMigration(false),
		Text: notReady + `|resource does not exist: ClusterInformation`,
		Says: "Calico's datastore is locked, or has not been set up",
		Fix: []stuck.Step{
			{Say: "Check whether the datastore is locked, and whether the lock is safe to remove:", Run: "kubectl safety scan --rules calico.locked"},
			{Say: "If there is no ClusterInformation named default, calico-node has never started. If you have removed Calico, move its files out of /etc/cni/net.d on the node."},
		},
	},
	{
		ID: "calico.datastore-migrating", Stages: cni.AddOrDel, Text: notReady, Check: ifMigration(true),
		Says: "Calico's migration to its v3 CRDs has locked the API group that the node reads",
		Fix: []stuck.Step{
			{Say: "Do not remove the lock. It prevents nodes from allocating IPs from outdated records. Check the progress of the migration:", Run: "kubectl describe datastoremigrations.migration.projectcalico.org"},
			{Say: "Once the migration reaches phase Converged, the calico-node pod on node {node} must run with CALICO_API_GROUP=projectcalico.org/v3. Set that variable in the calico-node DaemonSet unless the operator has set it, and let the rollout finish."},
		},
	},
	{
		ID: "calico.no-pod-cidr", Stages: stuck.At(stuck.Sandbox), Text: `no podCidr for node`, Certain: true,
		Says: "Calico is configured to use the node's podCIDR, and the node has no podCIDR",
		Fix:  cni.AllocatePodCIDRs,
	},
	{
		ID: "calico.node-ip-conflict", Stages: cni.DaemonDown, Check: cni.Calico.Logged(`is already using the IPv[46] address [\da-f.:]+`),
		Says: "calico-node does not start: another node already has the node IP that calico-node detected",
		Fix: []stuck.Step{
			chooseInterface,
			{Say: "If the other node in the log no longer exists, and this node has taken over its IP, delete the Node object of the other node."},
		},
	},
	{
		ID: "calico.node-ip-not-found", Stages: cni.DaemonDown, Check: cni.Calico.Logged(`Couldn't autodetect an IPv[46] address`),
		Says: "calico-node does not start: it cannot detect the node's IP",
		Fix:  []stuck.Step{chooseInterface},
	},
	{
		ID: "calico.bgp-not-established", Stages: stuck.At(stuck.Readiness, stuck.Running), Text: `BGP not established with`, Check: ifStillFailing(stuck.Proved),
		Says: "calico-node has no BGP session with other nodes",
		Fix: []stuck.Step{
			{Say: "If the IPs in the error are not the IPs that the nodes use to reach each other, Calico has detected the wrong interface, such as a Docker bridge or a VPN. Compare them with the nodes' IPs:", Run: "kubectl get nodes --output wide"},
			chooseInterface,
			{Say: "If the IPs are correct, allow TCP port 179 between all nodes, and check that calico-node runs on the nodes with those IPs."},
		},
	},
	{
		ID: "calico.felix-not-ready", Stages: stuck.At(stuck.Readiness, stuck.Running), Text: `[Ff]elix is not (ready|live)`, Check: ifStillFailing(stuck.Likely),
		Says: "Calico's Felix cannot reach Typha, or cannot program the node",
		Fix: []stuck.Step{
			{Say: "Read the log of calico-node:", Run: "kubectl logs {pod} --namespace {namespace} --container calico-node --tail 200"},
			{Say: "If Felix cannot connect to Typha, check that the calico-typha pods are running, and allow TCP port 5473 between the nodes."},
			{Say: "If ipset or iptables fails, upgrade Calico to a version that supports the node's kernel, or configure Calico with the iptables backend that the node uses."},
		},
	},
	{
		ID: "calico.marked-down", Stages: stuck.At(stuck.Node), Text: `CalicoIsDown`, Check: cni.UnlessDaemonIsDown,
		Says: "calico-node marked the node's network as unavailable when it stopped, and that condition has not been cleared",
		Fix: []stuck.Step{
			cni.Restart("Restart the calico-node pod on node {node}, which clears the condition when it starts:"),
			{Say: "If you have replaced Calico with another plugin, remove the NetworkUnavailable condition from the node's status with `kubectl edit node --subresource status`."},
		},
	},
}

var chooseInterface = stuck.Step{
	Say: "Tell Calico which IP to use: set IP_AUTODETECTION_METHOD of calico-node to kubernetes-internal-ip, or to interface=NAME. If you use the operator, set nodeAddressAutodetectionV4 in the Installation instead.",
}

// tokenRejected needs no other sign of Calico, because only Calico has these words.
func tokenRejected(c *stuck.Case) stuck.Proof {
	if cni.Calico.Removed(c.View, c.Node) {
		return stuck.RuledOut
	}
	return stuck.Likely
}

// ifStillFailing rules out a probe that failed only while calico-node was starting.
func ifStillFailing(proof stuck.Proof) func(*stuck.Case) stuck.Proof {
	return func(c *stuck.Case) stuck.Proof {
		for _, other := range c.Errors {
			if other.Last.Sub(c.Error.Last) > stuck.After {
				return stuck.RuledOut
			}
		}
		return proof
	}
}
