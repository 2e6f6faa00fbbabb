package whereabouts

import (
	"fmt"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var unreadable = &check.Rule{
	ID: "whereabouts.unreadable", Severity: check.Info, Title: "A pool, allocation, reservation or annotation that cannot be parsed",
	Explanation: "The record's range, key or podref is malformed, or the record comes from a Whereabouts release that did not record the pod. The record cannot be checked, so it is never repaired.",
	Silent:      "The rule does not report allocations without an ifname, reservations without a container id, or empty pools.",
	Advice:      "Check by hand whether the IP is in use. If new allocations have no podref, update the Whereabouts CRDs.",

	Inputs: inputs,
	Check: func(p *check.Pass) {
		report := func(subject string, object state.Ref, problem error) {
			p.Report(check.Finding{
				Subject: subject, Objects: []state.Ref{object}, Summary: fmt.Sprintf("A record that Whereabouts uses cannot be parsed, because %v.", problem),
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
