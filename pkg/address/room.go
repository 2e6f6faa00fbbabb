package address

import (
	"fmt"
	"strconv"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// Room completes a rule that finds a pool which cannot hold the replacements of drained pods.
func (a *Allocator) Room(rule check.Rule) *check.Rule {
	return a.complete(rule, func(p *check.Pass, l *Ledger) {
		for _, pool := range l.Pools {
			if pool.Range.IsValid() && !pool.PerNode {
				judgeRoom(p, pool)
			}
		}
	})
}

func judgeRoom(p *check.Pass, pool *Pool) {
	f := check.Finding{Subject: pool.Object.Key(), Origin: check.FromDrain, Objects: []state.Ref{pool.Object}}
	var moving []*state.Pod
	for _, allocation := range pool.Allocations {
		pod := allocation.ListedPod(p.View)
		if pod == nil || !p.Drains(pod) || pod.Finished() || pod.Controller() == nil || pod.ControlledBy("StatefulSet") {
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
	f.Summary = fmt.Sprintf("The pool has %s, and the drain needs %d at once.", text.Count(free, "free address"), len(moving))
	f.Evidence = []string{fmt.Sprintf("It hands out addresses from %s, and has %s.", pool.Range, text.Count(len(pool.Allocations), "allocation"))}
	f.Details = map[string]string{"free": strconv.Itoa(free), "needed": strconv.Itoa(len(moving))}
	p.Report(f)
}
