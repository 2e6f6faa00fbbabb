package istio

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
)

// The texts are those of istio/istio (cni/pkg/plugin, cni/pkg/nodeagent), and of its issues.
var causes = []stuck.Cause{
	{
		ID: "istio.token-rejected", Stages: stuck.At(stuck.Sandbox), Text: `istio-cni.*Unauthorized`, Check: cni.Istio.Blamed,
		Says: "the token of istio-cni on the node has expired",
		Fix:  []stuck.Step{cni.Restart("Restart the istio-cni-node pod on node {node}, which writes a new token:"), unchain},
	},
	{
		ID: "istio.kubeconfig-missing", Stages: stuck.At(stuck.Sandbox), Text: `istio-cni-kubeconfig: no such file`, Check: cni.Istio.Blamed,
		Says: "the node still calls istio-cni, whose kubeconfig is missing, for example after a power loss",
		Fix:  []stuck.Step{{Say: "The istio-cni-node pod writes that file when it starts, so find out why that pod does not run on node {node}."}, unchain},
	},
	{
		ID: "istio.no-ztunnel", Stages: stuck.At(stuck.Sandbox), Text: `no ztunnel connection`, Check: noZtunnel,
		Says: "the pod is in the ambient mesh, and ztunnel on the node is not connected to istio-cni",
		Fix: []stuck.Step{
			{Say: "Get the ztunnel pod on node {node} Ready. It needs istiod, and must tolerate the node's taints:", Run: "kubectl get pods --all-namespaces --selector app=ztunnel --output wide"},
			{Say: "If the ztunnel pod is Ready, restart it. On k3s, MicroK8s and GKE, also check that Istio was installed with the value global.platform."},
		},
	},
	{
		ID: "istio.agent-unreachable", Stages: stuck.At(stuck.Sandbox), Vague: true, Check: cni.Istio.Blamed,
		Text: `failed to contact node Istio CNI agent`,
		Says: "the istio-cni agent on the node does not run, or cannot add the pod to the mesh",
		Fix:  []stuck.Step{cni.ReadLog, {Say: "Get that pod Ready. The kubelet then tries again by itself."}},
	},
	{
		ID: "istio.init-cannot-set-rules", Stages: stuck.At(stuck.Init), Text: `^Error: container istio-init exited`,
		Says: "the istio-init container cannot set the pod's iptables rules: a kernel module is missing on the node, or the container may not use NET_ADMIN and NET_RAW",
		Fix: []stuck.Step{
			{Say: "The log of istio-init shows which of these is the cause:", Run: "kubectl logs {pod} --namespace {namespace} --container istio-init"},
			{Say: "If istio-init cannot initialize the table nat, as on RHEL and related systems, load these modules on {node}, now and at every boot:", Run: "modprobe -a iptable_nat iptable_mangle iptable_filter xt_REDIRECT xt_owner xt_conntrack"},
			{Say: "If permission is denied, allow those capabilities, or install istio-cni so that pods do not need them."},
		},
	},
	{
		ID: "istio.gateway-not-injected", Stages: stuck.At(stuck.Images), Text: `\bauto\b`, Check: hasPlaceholderImage,
		Says: "Istio's injector did not replace the placeholder image \"auto\" when the pod was created",
		Fix: []stuck.Step{
			{Say: "Check that istiod is Ready, that namespace {namespace} is not labelled istio-injection=disabled, and that the pod's labels select an installed revision."},
			{Say: "Then delete the pod, because the injector sees only new pods:", Run: "kubectl delete pod {pod} --namespace {namespace}"},
		},
	},
}

var unchain = stuck.Step{
	Say: "If the istio-cni-node pod itself fails with this error, cordon the node, and remove the istio-cni entry from the first file in /etc/cni/net.d on the node. " +
		"The pod puts the entry back when it starts. Upgrade Istio, so that this does not happen again.",
}

func noZtunnel(c *stuck.Case) stuck.Proof {
	switch pod := ztunnel.On(c.View, c.Node); {
	case pod == nil:
		c.Note("No ztunnel pod was found on node %s.", c.Node)
	case !pod.Ready():
		c.Note("Pod %s is not Ready.", pod.Key())
	}
	return stuck.Proved
}

func hasPlaceholderImage(c *stuck.Case) stuck.Proof {
	if proxy := c.Pod.Spec.Container(mesh.Proxy); proxy == nil || proxy.Image != "auto" {
		return stuck.RuledOut
	}
	return stuck.Proved
}
