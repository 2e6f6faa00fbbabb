// Package cilium finds pods that got their network before Cilium was there, and faults in its records of nodes and endpoints.
package cilium

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/attach"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
)

// Plugin returns the cilium rules.
func Plugin() check.Plugin {
	return check.Plugin{
		Name: "cilium", Title: "Pods that Cilium does not manage, and other Cilium problems",
		Words: []string{
			"cilium", "cilium-agent", "cilium-cni", "cilium-config", "cilium-operator", "cilium.io", "io.cilium.migration",
			"kube-dns", "operator-status", "never", "always", "none", "portmap", "eni", "azure", "alibabacloud", clusterPoolMode, kubernetesMode,
		},
		Rules: []*check.Rule{unmanaged, staleEndpoint, operatorError, exclusive},
		Provides: []state.Provision{
			address.NodeRanges.Provide(nodeRanges), address.IgnoresPodCIDR.Provide(func(v *state.View) bool { return len(allocatingNodes(v)) > 0 }),
			address.NodeSupplies.Provide(nodeSupplies), address.RangeSupplies.Provide(clusterPools),
			stuck.Causes.Provide(causes...),
		},
		Reads: check.Inputs{OnDemand: []*state.Kind{ciliumNodes.Kind, state.Pods.Kind}, ConfigMaps: []string{configName}}.With(cni.CauseReads()),
		ConfigKeys: []string{
			"cni-chaining-mode", "disable-endpoint-crd", "custom-cni-conf", "enable-policy", "ipam", "cni-exclusive",
			ipv4PoolKey, ipv4MaskKey, ipv6PoolKey, ipv6MaskKey,
		},
		Annotations: attach.Annotations(),
	}
}

type endpoint struct {
	state.Meta `json:"metadata"`
	Status     struct {
		Networking struct {
			Addressing []addressPair `json:"addressing,omitempty"`
		} `json:"networking,omitzero"`
	} `json:"status,omitzero"`
}

var (
	// GKE calls its Cilium anetd.
	signs     = &state.Signs{Words: []string{"cilium", "anetd"}}
	endpoints = state.Define[endpoint](state.Kind{Group: "cilium.io", Version: "v2", Name: "CiliumEndpoint", Resource: "ciliumendpoints", Namespaced: true, Signs: signs})
	agent     = cni.Cilium.Daemon
)

const migrationLabel = "io.cilium.migration/cilium-default"

var unmanaged = &check.Rule{
	ID: "cilium.unmanaged", Severity: check.Critical, Title: "A running pod that Cilium does not manage",
	Explanation: "The pod got its network from another CNI plugin before the Cilium agent was ready, so no network policy applies to the pod. Cilium's operator restarts only kube-dns pods in this state.",
	Silent:      "The rule does not report hostNetwork pods, pods that are less than a minute old, or pods that use another default network. It also skips nodes without a Cilium agent, clusters without CiliumEndpoints, and a migration between CNI plugins.",
	Advice:      "First check that your network policies allow the traffic that the pod needs, because they will apply to the new pod. Then run `kubectl safety repair`.",
	Repair:      cni.RecreateRepair,

	TwoLooks: true, Writes: steps.EvictRights(),
	Inputs: cni.Inputs().With(check.Inputs{Requires: endpoints.Kind, OnDemand: []*state.Kind{attach.Definitions.Kind}, ConfigMaps: []string{configName}}),
	Check: func(p *check.Pass) {
		config, enforcing := readConfig(p)
		if !enforcing {
			return
		}
		migrating := config.mayBeMigrating() && slices.ContainsFunc(state.Nodes.All(p.View), func(node *state.Node) bool { return node.Labels().Has(migrationLabel) })
		for pod := range state.Pods.Each(p.View) {
			if endpoints.Find(p.View, pod.Namespace, pod.Name) != nil || !pod.Running() || p.Now().Sub(pod.Started()) < time.Minute ||
				!cni.Judged(p.View, pod) || agent.On(p.View, pod.Spec.NodeName) == nil {
				continue
			}
			if node := state.Nodes.Find(p.View, "", pod.Spec.NodeName); migrating && (node == nil || !node.Labels().Has(migrationLabel)) {
				continue
			}
			// A static pod's endpoint may have another name than its mirror.
			if !pod.Mirror() && !choseAnotherPlugin(p.View, pod) && endpoints.Gone(p.View, pod.Namespace, pod.Name) {
				p.Report(unmanagedFinding(p, pod))
			}
		}
	},
}

// choseAnotherPlugin reports a pod that has asked Multus for a default network which is not Cilium's.
func choseAnotherPlugin(v *state.View, pod *state.Pod) bool {
	chosen, ok := attach.ChosenDefault(v, pod.Annotations)
	if !ok {
		return false
	}
	definition := attach.Definitions.Find(v, chosen.Namespace, chosen.Name)
	return definition == nil || definition.Spec.Config.Type != "cilium-cni"
}

func unmanagedFinding(p *check.Pass, pod *state.Pod) check.Finding {
	f := cni.PodFinding(pod, "Cilium does not manage this pod, so no network policy applies to the pod.", "pods on this node are not managed by Cilium, so no network policy applies to them.")
	f.Evidence = []string{fmt.Sprintf("The pod has been running since %s on a node with a Cilium agent, but has no CiliumEndpoint.", pod.Started())}
	if pod.Labels().Get("k8s-app") == "kube-dns" {
		f.Advice = []check.Advice{check.Say("Cilium's operator restarts unmanaged kube-dns pods automatically, once every 5 minutes. If the problem persists, check cilium-operator.")}
		return f
	}
	managed := func(v *state.View, pod *state.Pod) bool {
		_, presence := endpoints.Get(v, pod.Namespace, pod.Name)
		return presence == state.Present
	}
	cni.Recreation{
		Series: "cilium", Daemon: &agent, Risk: "Network policy will apply to the new pod.",
		Before: func(v *state.View, current *state.Pod) error {
			if managed(v, current) {
				return fmt.Errorf("pod %s now has a CiliumEndpoint", current.Key())
			}
			return nil
		},
		Sound: func(v *state.View, replacement *state.Pod) error {
			if !replacement.Running() || !managed(v, replacement) {
				return errors.New("has no CiliumEndpoint")
			}
			return nil
		},
	}.Offer(p, &f, pod)
	return f
}
