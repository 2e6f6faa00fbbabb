// Package calico finds leaked and doubled addresses in the blocks of Calico's
// IPAM, and frees the leaks by the compare-and-swap that Calico itself uses.
package calico

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
)

// Plugin returns the calico rules.
func Plugin() check.Plugin {
	return check.Plugin{
		Name: "calico", Title: "Leaked and conflicting IPs in Calico IPAM",
		Words: []string{
			"calico", "calico-node", "calico-kube-controllers", "calico/node", "calico-ipam", "canal", "projectcalico.org",
			"k8s-pod-network", "host:", "virtual:", "vmi", "vmi-name", "confirmed", "pendingDeletion", "all",
			"ipip-tunnel-addr", "vxlan-tunnel-addr", "wireguard-tunnel-addr", windowsHandle,
			nodeNetworkLabel, nodeMovingLabel, migrationName,
			string(phaseMigrating), string(phaseConflicts), string(phaseConverged), string(phaseComplete), string(phaseFailed),
		},
		Rules:       []*check.Rule{orphan, unrecorded, mismatch, wrongNode, blockCorrupt, blockDeleted, staleAffinity, locked, noRoom},
		Annotations: []string{sandboxKey, addressesKey, noIPAMKey, fixedIPsKey}, Trace: trace,
		Provides: []state.Provision{
			allocator.Provide(), address.IgnoresPodCIDR.Provide(func(v *state.View) bool { return len(survey(v).pools) > 0 }),
			check.Vetoes.Provide(vetoWrite), stuck.Causes.Provide(causes...), cni.Pools.Provide(podPools),
			address.NodeSupplies.Provide(nodeSupplies), address.RangeSupplies.Provide(blockSupplies),
		},
		Reads: inputs.With(cni.CauseReads()),
	}
}

// The annotations that Calico's CNI plugin writes on a pod, or obeys.
const (
	sandboxKey   = address.SandboxAnnotation
	addressesKey = "cni.projectcalico.org/podIPs"
	noIPAMKey    = "cni.projectcalico.org/ipAddrsNoIpam"
	fixedIPsKey  = "cni.projectcalico.org/ipAddrs"
)

var (
	inputs = check.Inputs{
		Lists:    []*state.Kind{oldGroup.blocks.Kind, oldGroup.pools.Kind, state.Pods.Kind},
		OnDemand: slices.Concat(oldGroup.kinds(), newGroup.kinds(), []*state.Kind{migrations.Kind, state.Nodes.Kind, state.Events.Kind}),
	}
	agent = cni.Calico.Daemon
)

// applies says why the rules do not, and returns the kind of the blocks if they do.
func applies(p *check.Pass) *state.Kind {
	switch found := survey(p.View); {
	case found.withheld != "":
		p.Skip(found.withheld)
	case found.leftOver:
		p.NotApplicable("no node gets its IPs from Calico, and the existing IPAMBlocks are left over")
	case found.group == nil:
		p.NotApplicable("the cluster has no Calico IPAM blocks")
	default:
		return found.group.blocks.Kind
	}
	return nil
}

func trace(v *state.View, subject check.Subject) []check.Branch {
	if !subject.IP.IsValid() && !state.Pods.Is(subject.Object) {
		return nil
	}
	return allocator.Trace(v, subject)
}
