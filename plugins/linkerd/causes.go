package linkerd

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
)

// The text is that of linkerd-cni, as the issues of linkerd/linkerd2 quote it.
var causes = []stuck.Cause{
	{
		ID: "linkerd.token-rejected", Stages: stuck.At(stuck.Sandbox), Text: `linkerd-cni.*Unauthorized`, Check: cni.Linkerd.Blamed,
		Says: "the token of linkerd-cni on the node has expired, so no new pod can start on the node",
		Fix: []stuck.Step{
			cni.Restart("Restart the linkerd-cni pod on node {node}, which writes a new token:"),
			{Say: "If the new linkerd-cni pod fails with the same error, remove the linkerd-cni entry from the first file in /etc/cni/net.d on the node, or replace the node. Cordon the node first, so that no meshed pod starts without its iptables redirect."},
			{Say: "Upgrade linkerd-cni: older releases do not renew the token."},
		},
	},
}
