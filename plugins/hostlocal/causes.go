package hostlocal

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/sandbox"
)

// The texts are those of containernetworking/plugins (plugins/ipam/host-local).
var causes = []stuck.Cause{
	{
		ID: "hostlocal.range-full", Stages: stuck.At(stuck.Sandbox), Text: sandbox.HostLocalFull.String(), Check: cni.RangeFull,
		Says: "host-local has no free IP in the node's range",
		Fix: []stuck.Step{
			{
				Say: "Compare the size of the node's range with the number of its pods. If there are far fewer pods, IPs have leaked: files in /var/lib/cni/networks name pod sandboxes that no longer exist. On node {node}, find and free the leaked IPs:",
				Run: "kubectl-safety repair --local",
			},
			{Say: replaceInstead},
			{Say: "If the pods do fill the range, lower the kubelet's maxPods to fit it, or use nodes with a larger range."},
		},
	},
	{
		ID: "hostlocal.ip-taken", Stages: stuck.At(stuck.Sandbox), Certain: true,
		Text: `requested IP address (?P<ip>\S+) is not available in range set`,
		Says: "the pod requests the fixed IP {ip}, which host-local has already allocated",
		Fix: []stuck.Step{
			{Say: "Check whether another pod has that IP. If so, give one of the two pods a different IP:", Run: "kubectl safety inspect {ip}"},
			{Say: "If no pod has the IP, the IP has leaked. On node {node}, free it:", Run: "kubectl-safety repair --local"},
			{Say: replaceInstead},
		},
	},
}
