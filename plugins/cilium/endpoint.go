package cilium

import (
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var staleEndpoint = &check.Rule{
	ID: "cilium.stale-endpoint", Severity: check.Warning, Title: "A CiliumEndpoint whose pod is gone",
	Explanation: "Other nodes take an address's policy identity from its endpoint. It is critical if a live pod has that address, because the old pod's policy may then apply to it.",
	Silent:      "Endpoints that are no pod's or are under 10 minutes old, a pod that ended in the last 10 minutes, and a pod that still runs on its node.",
	Advice:      "Delete the CiliumEndpoint, and see why cilium-operator has not.",

	TwoLooks: true,
	Inputs:   node.Inputs().With(check.Inputs{Requires: endpoints.Kind, Lists: []*state.Kind{state.Pods.Kind}}),
	Check: func(p *check.Pass) {
		for _, e := range endpoints.All(p.View) {
			ofPod := slices.ContainsFunc(e.Owners(), func(owner state.OwnerRef) bool { return owner.Kind == state.Pods.Name && owner.Name == e.Name })
			if !ofPod || e.Terminating() || p.Now().Sub(e.Created) < address.HeldAfter {
				continue
			}
			pod := state.Pods.Find(p.View, e.Namespace, e.Name)
			ended := pod != nil && pod.Finished() && address.DueSince(p.View, pod) != 0
			if ended || state.Pods.Gone(p.View, e.Namespace, e.Name) && !isGhost(p.Quietly(), e.Key()) {
				p.Report(staleFinding(p, e))
			}
		}
	},
}

func isGhost(v *state.View, key string) bool {
	return slices.ContainsFunc(node.Ghosts(v), func(ghost node.Ghost) bool { return ghost.Key() == key })
}

func staleFinding(p *check.Pass, e *endpoint) check.Finding {
	f := check.Finding{
		Subject: e.Key(), Objects: []state.Ref{endpoints.Ref(e), state.Pods.Named(e.Namespace, e.Name)}, Details: map[string]string{},
		Summary:  "The endpoint's pod is gone, and other nodes still take its address for that pod's.",
		Fold:     check.Fold{Subject: "namespace " + e.Namespace, Summary: "endpoints have outlived their pods."},
		Evidence: []string{fmt.Sprintf("The endpoint was made at %s, and no pod of its name is running.", e.Created)},
		Advice:   []check.Advice{check.Say("Delete it, and see why cilium-operator has not:"), p.Kubectl("delete", "ciliumendpoint", e.Name, "--namespace", e.Namespace)},
	}
	for _, pair := range e.Status.Networking.Addressing {
		for _, text := range []string{pair.IPv6, pair.IPv4} {
			ip, ok := address.Parse(text)
			if !ok || f.Severity == check.Critical {
				continue
			}
			f.Details["ip"] = ip.String()
			if use, found := address.Live(p.View).On(ip).First(func(use address.Use) bool { return use.InStatus() && use.Active(p.View) }); found {
				pod := use.Pod
				f.Severity, f.Objects = check.Critical, append(f.Objects, state.Pods.Ref(pod))
				f.Summary = fmt.Sprintf("The endpoint's pod is gone, and pod %s has its address %s, so the wrong policy may apply to that pod.", pod.Key(), ip)
			}
		}
	}
	return f
}
