package address

import (
	"fmt"
	"strconv"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// Room completes a rule that finds a pool which cannot hold the replacements of drained pods.
func (a *Allocator) Room(rule check.Rule) *check.Rule {
	rule.Inputs = rule.Inputs.With(forecast.PreflightInputs())
	return a.complete(rule, func(p *check.Pass, l *Ledger) {
		// Any other replacement asks for its IP once the old pod has given one back.
		early := map[string]bool{}
		for _, r := range forecast.OfPreflight(p, check.FromDrain).Replacements {
			early[r.Of.UID.String()] = r.Overlaps && len(r.Nodes) > 0
		}
		for _, pool := range l.Pools {
			if pool.Range.IsValid() && !pool.PerNode {
				judgeRoom(p, pool, early)
			}
		}
	})
}

func judgeRoom(p *check.Pass, pool *Pool, early map[string]bool) {
	f := check.Finding{Subject: pool.Object.Key(), Origin: check.FromDrain, Objects: []state.Ref{pool.Object}}
	var moving []*state.Pod
	for allocation := range pool.Allocations {
		pod := allocation.ListedPod(p.View)
		if pod == nil || !early[pod.UID.String()] {
			continue
		}
		moving = append(moving, pod)
		f.Objects, f.Nodes = append(f.Objects, state.Pods.Ref(pod)), append(f.Nodes, pod.Spec.NodeName)
	}
	if len(moving) == 0 {
		return
	}
	free := 0
	for range pool.Records.Free(p.View, moving[0]) {
		if free++; free == len(moving) {
			return
		}
	}
	f.Summary = fmt.Sprintf("Pool %s has %s, but the drain needs %d at the same time.", f.Subject, text.Count(free, "free IP"), len(moving))
	f.Evidence = []string{fmt.Sprintf("The pool allocates IPs from %s, and has %s.", pool.Range, text.Count(pool.Entries.Len(), "allocation"))}
	f.Details = map[string]string{"free": strconv.Itoa(free), "needed": strconv.Itoa(len(moving))}
	p.Report(f)
}
