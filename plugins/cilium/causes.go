package cilium

import (
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/sandbox"
)

// The texts are those of cilium-cni and the agent, as the issues of cilium/cilium quote them.
var causes = []stuck.Cause{
	{
		ID: "cilium.agent-unreachable", Stages: cni.AddOrDel, Vague: true, Check: cni.Cilium.Blamed,
		Text: `(?i)unable to connect to Cilium (daemon|agent)|cilium\.sock: connect`,
		Says: "the Cilium agent is not running on the node",
		Fix: []stuck.Step{
			cni.Inspect, cni.ReadLog,
			{Say: "If you have removed Cilium, move 05-cilium.conflist out of /etc/cni/net.d on the node. Rename the files in that directory that end in .cilium_bak back to their original names."},
		},
	},
	{
		ID: "cilium.agent-overloaded", Stages: cni.AddOrDel, Check: cni.Cilium.Blamed,
		Text: `EndpointI[dD]TooManyRequests|Cilium API client timeout exceeded|(?i:unable to create endpoint).*(\b429\b|context deadline exceeded)|did not synchronously regenerate`,
		Says: "the Cilium agent on the node is overloaded or hangs, and does not create endpoints in time",
		Fix: []stuck.Step{
			{Say: "If many pods start on node {node} at once, the agent rate-limits them. Start fewer pods at a time, give the agent more CPU, or raise endpoint-create in api-rate-limit of ConfigMap cilium-config."},
			cni.Restart("If only a few pods are waiting, the agent is hanging. Upgrade Cilium if this happens repeatedly. For now, restart the agent's pod. Running pods keep their network:"),
		},
	},
	{
		ID: "cilium.cloud-has-no-ip", Stages: stuck.At(stuck.Sandbox), Text: sandbox.CiliumFull.String(), Check: fromTheCloud,
		Says: "Cilium's operator gets no more IPs for the node from the cloud provider",
		Fix: []stuck.Step{
			{Say: "Usually the subnet is full, the instance has reached its limit of interfaces and IPs, or the operator is missing a cloud permission. The operator's log shows which cause applies:", Run: "kubectl logs deployment/cilium-operator --namespace {daemonNamespace} --tail 200"},
			{Say: "If the subnet is full, add a subnet. If the instance has reached its limit, lower the kubelet's maxPods to fit the limit, or use larger instances or prefix delegation."},
		},
	},
	{
		ID: "cilium.range-full", Stages: stuck.At(stuck.Sandbox), Text: sandbox.CiliumFull.String(), Check: fromARange,
		Says: "Cilium has no free IP for the node",
		Fix: []stuck.Step{
			{Say: "Compare the size of the ranges in the node's CiliumNode with the number of pods on the node:", Run: "kubectl get ciliumnode {node} --output yaml"},
			cni.Restart("If there are far fewer pods than IPs, IPs have leaked in the agent's memory. Restart the agent's pod, which frees the leaked IPs:"),
			{Say: "If the pods do fill the range, lower the kubelet's maxPods to fit it, or give new nodes a larger range. If the node has no range, the log of cilium-operator says why."},
		},
	},
	{
		ID: "cilium.pool-unavailable", Stages: stuck.At(stuck.Sandbox), Text: sandbox.CiliumPoolFull.String(),
		Says: "Cilium's operator assigns the node no range from the pod's IP pool",
		Fix: []stuck.Step{
			{Say: "The pool that the error names is full, does not exist, or has no range for that IP family. The operator's error is in the status of the CiliumNode:", Run: "kubectl get ciliumnode {node} --output yaml"},
			{Say: "Create the pool, or add a CIDR to it. Do not remove a CIDR that pods use:", Run: "kubectl get ciliumpodippools --output yaml"},
		},
	},
	{
		ID: "cilium.no-pod-cidr", Stages: cni.DaemonDown, Check: lacksPodCIDR,
		Says: "the Cilium agent is waiting for a pod range, and none has been assigned to the node",
		Fix: append([]stuck.Step{
			{Say: "If ipam is set to cluster-pool, check that cilium-operator is running and that its pool has free ranges. If ipam is set to kubernetes, the range is the node's podCIDR."},
		}, cni.AllocatePodCIDRs...),
	},
	{
		ID: "cilium.config-cannot-reach-api", Stages: cni.DaemonDown, Check: configFails,
		Says: "the Cilium agent's init container cannot reach the API server",
		Fix: []stuck.Step{
			{Say: "Without kube-proxy, the IP of the Service `kubernetes` does not work until Cilium runs. Set the Helm values k8sServiceHost and k8sServicePort to the API server's own address and port."},
			{Say: "If those values are set, check that node {node} can reach that address. The log shows the error:", Run: "kubectl logs {daemon} --namespace {daemonNamespace} --container config"},
		},
	},
}

// usesTheCloud reports the modes in which the operator fetches single IPs for a node.
func usesTheCloud(c *stuck.Case) bool {
	pod := agent.AnyPod(c.View)
	if pod == nil {
		return false
	}
	settings, _ := configBeside(c.View, pod)
	return settings.ipam() == "eni" || settings.ipam() == "azure" || settings.ipam() == "alibabacloud"
}

func fromTheCloud(c *stuck.Case) stuck.Proof {
	if !usesTheCloud(c) && !strings.Contains(c.Error.Text, "IPs currently available") {
		return stuck.RuledOut
	}
	cni.NoteIPsInUse(c)
	return stuck.Likely
}

func fromARange(c *stuck.Case) stuck.Proof {
	if usesTheCloud(c) || strings.Contains(c.Error.Text, "IPs currently available") {
		return stuck.RuledOut
	}
	return cni.RangeFull(c)
}

func lacksPodCIDR(c *stuck.Case) stuck.Proof {
	if !cni.Cilium.Failing(c) || failingContainer(c).Name != agent.Container {
		return stuck.RuledOut
	}
	settings, _ := configBeside(c.View, cni.DaemonIn(c))
	if settings.ipam() == "kubernetes" && !cni.HasPodCIDR(c) {
		c.Note("Cilium's ipam is kubernetes, and node %s has no spec.podCIDR.", c.Node)
		return stuck.Likely // An annotation of the node can stand in for it.
	}
	// An agent also logs this for a moment when its node is new.
	if cni.LogHas(c, `required IPv[46] (PodCIDR not available|pod CIDR not present)`) {
		return stuck.Likely
	}
	return stuck.RuledOut
}

// configFails goes by the container, which does nothing but read the API.
func configFails(c *stuck.Case) stuck.Proof {
	if !cni.Cilium.Failing(c) || failingContainer(c).Name != "config" {
		return stuck.RuledOut
	}
	if cni.LogHas(c, `Unable to contact k8s api-server`) {
		return stuck.Proved
	}
	return stuck.Likely
}

func failingContainer(c *stuck.Case) *state.ContainerStatus {
	return cni.FailingContainer(cni.DaemonIn(c))
}
