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
	ID: "cilium.stale-endpoint", Severity: check.Warning, Title: "A CiliumEndpoint whose pod no longer runs",
	Explanation: "Other nodes look up the policy identity of an IP in its CiliumEndpoint. The finding is critical if a running pod has that IP, because the old pod's network policy may then apply to the running pod.",
	Silent:      "The rule does not report a CiliumEndpoint that does not belong to a pod or is less than 10 minutes old. It also skips a pod that finished in the last 10 minutes, and a pod that is still running on its node.",
	Advice:      "Delete the CiliumEndpoint, and find out why cilium-operator has not deleted it.",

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
		Summary:  "The pod of CiliumEndpoint " + e.Key() + " no longer runs, but other nodes still treat the IP as belonging to that pod.",
		Fold:     check.Fold{Subject: "namespace " + e.Namespace, Summary: "CiliumEndpoints belong to pods that no longer run."},
		Evidence: []string{fmt.Sprintf("The CiliumEndpoint was created at %s, and no pod of the same name is running.", e.Created)},
		Advice:   []check.Advice{check.Say("Delete the CiliumEndpoint, and find out why cilium-operator has not deleted it:"), p.Kubectl("delete", "ciliumendpoint", e.Name, "--namespace", e.Namespace)},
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
				f.Summary = fmt.Sprintf("The pod of this CiliumEndpoint no longer runs, and pod %s now has its IP %s, so the wrong network policy may apply to the running pod.", pod.Key(), ip)
			}
		}
	}
	return f
}
