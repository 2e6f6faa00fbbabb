package whereabouts

import (
	"fmt"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var unreadable = &check.Rule{
	ID: "whereabouts.unreadable", Severity: check.Info, Title: "A pool, entry, reservation or annotation that cannot be understood",
	Explanation: "Its range, key or podref is malformed, or it comes from a release that recorded no pod. Nothing can be proved about it, so it is never repaired.",
	Silent:      "Entries without an ifname, reservations without a container id, and empty pools.",
	Advice:      "Find out by hand whether the address is in use. If new entries lack a podref, update the CRDs.",

	Inputs: inputs,
	Check: func(p *check.Pass) {
		report := func(subject string, object state.Ref, problem error) {
			p.Report(check.Finding{
				Subject: subject, Objects: []state.Ref{object}, Summary: fmt.Sprintf("The record cannot be read: %v.", problem),
				Evidence: []string{fmt.Sprintf("%s: %v.", object, problem)},
			})
		}
		for _, pool := range listPools(p.View) {
			if pool.problem != nil {
				report(pool.Key(), pools.Ref(pool.ipPool), pool.problem)
				continue
			}
			for a := range pool.model.Allocations {
				if problem := pool.unreadable[a.Index]; problem != nil {
					report(a.Subject(), pools.Ref(pool.ipPool), problem)
				} else if pod := a.ListedPod(p.View); pod != nil {
					if _, err := address.Interfaces(pod); err != nil {
						report(pod.Key(), state.Pods.Ref(pod), err)
					}
				}
			}
		}
		for _, reserved := range reservations.All(p.View) {
			if _, err := parsePodRef(reserved.Spec.PodRef); err != nil {
				report(reserved.Key(), reservations.Ref(reserved), err)
			}
		}
	},
}
