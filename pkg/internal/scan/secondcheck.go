package scan

import (
	"context"
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/filter"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// checkAgain waits, checks the findings that may be transient again, and keeps those that are still found.
// It returns the state of the second check, or nil if there was none.
func (r *Runner) checkAgain(ctx context.Context, first *state.State, runs []*RuleRun) (*state.State, error) {
	candidates := filter.Keep(runs, r.mayBeTransient(first.Now))
	if len(candidates) == 0 {
		return nil, nil
	}
	possible, err := r.Source.Settle(ctx, r.waitFor(candidates, first))
	if err != nil {
		return nil, err
	}
	if !possible {
		for _, run := range candidates {
			r.markSeenOnce(run, first.Now)
		}
		return nil, nil
	}

	repeated := filter.Keep(runs, func(run *RuleRun) bool { return run.needsRepeating(candidates) })
	var rules []*check.Rule
	var lasted [][]check.Finding
	for _, run := range repeated {
		rules = append(rules, run.Rule)
		lasted = append(lasted, filter.Keep(run.Findings, func(f check.Finding) bool { return r.hasLasted(&f, first.Now) }))
	}
	first.ForgetDerived() // This frees memory for the second check.
	seen, involved := sightingsOf(repeated)
	second := first.Fork(r.Source.Now(), func(need state.Need) bool { return need.Verb == state.RunningPods && !involved[need.Name] })
	second.Follow(first)
	again, err := r.RunRules(ctx, second, rules)
	if err != nil {
		return nil, err
	}
	for i, run := range repeated {
		kept := slices.DeleteFunc(again[i].Findings, func(f check.Finding) bool { return !seen.confirm(&f, run.Rule) })
		kept = withMissing(kept, lasted[i])
		for _, gap := range again[i].View.Incomplete() {
			run.View.AddUnchecked(gap)
		}
		if len(run.Findings) > 0 {
			run.noteLostKubelets(kept, first, second)
			run.Usage, run.NodeUsage = again[i].Usage, again[i].NodeUsage
		}
		run.Findings = kept
	}
	return second, nil
}

// waitFor returns the wait before the second check. If a pod may just have stopped, the wait is longer than the kubelet
// caches its answer, whatever --settle says. Otherwise one stale answer, read twice, would confirm a ghost pod.
func (r *Runner) waitFor(candidates []*RuleRun, first *state.State) time.Duration {
	view := first.View()
	for _, run := range candidates {
		for i := range run.Findings {
			for _, name := range run.Findings[i].Nodes {
				if node.RunsEndedPod(view, name) {
					return max(r.Settle, state.RuntimeLag)
				}
			}
		}
	}
	return r.Settle
}

// hasLasted reports a finding that is older than the wait, by its own timestamps, and so needs no second check.
func (r *Runner) hasLasted(f *check.Finding, now state.Time) bool {
	return f.Since != 0 && now.Sub(f.Since) > r.Settle
}

// mayBeTransient returns the test for a run with a finding that needs the second check.
func (r *Runner) mayBeTransient(now state.Time) func(*RuleRun) bool {
	return func(run *RuleRun) bool {
		return run.Rule.TwoLooks && slices.ContainsFunc(run.Findings, func(f check.Finding) bool { return !r.hasLasted(&f, now) })
	}
}

// dropTransient removes the findings that would need the second check, and that no one has asked about.
func (r *Runner) dropTransient(runs []*RuleRun, now state.Time, concerns func(*check.Finding) bool) {
	for _, run := range runs {
		if run.Rule.TwoLooks {
			run.Findings = slices.DeleteFunc(run.Findings, func(f check.Finding) bool { return !r.hasLasted(&f, now) && !concerns(&f) })
		}
	}
}

// withMissing adds the findings that needed no second check, and that are missing from the second check.
// They must be reported whether or not another finding needed a second check.
func withMissing(kept, lasted []check.Finding) []check.Finding {
	has := map[string]bool{}
	for i := range kept {
		has[kept[i].ID] = true
	}
	return append(kept, filter.Keep(lasted, func(f check.Finding) bool { return !has[f.ID] })...)
}

// needsRepeating reports a rule that must run in the second check. That includes a rule that found nothing,
// if it supersedes a candidate's rule, because the problem may have become worse during the wait.
func (run *RuleRun) needsRepeating(candidates []*RuleRun) bool {
	return run.Rule.TwoLooks && slices.ContainsFunc(candidates, func(candidate *RuleRun) bool {
		return candidate == run || slices.Contains(run.Rule.Supersedes, candidate.Rule.ID)
	})
}

// sightings are the findings of the first check, by ID.
type sightings map[string][]check.Finding

// sightingsOf also returns the nodes that the findings are on.
func sightingsOf(runs []*RuleRun) (sightings, map[string]bool) {
	seen := sightings{}
	nodes := map[string]bool{}
	for _, run := range runs {
		for i := range run.Findings {
			f := &run.Findings[i]
			f.Plan = nil // The second check makes a new plan, and this one would keep much of the first state in memory.
			seen[f.ID] = append(seen[f.ID], *f)
			for _, node := range f.Nodes {
				nodes[node] = true
			}
		}
	}
	return seen, nodes
}

// confirm reports whether the first check saw the problem too, whatever has changed around it.
func (seen sightings) confirm(f *check.Finding, rule *check.Rule) bool {
	for _, earlier := range seen[f.ID] {
		if earlier.Proof() == f.Proof() || shareAHolder(&earlier, f) {
			return true
		}
		if f.Fingerprint == "" && shareAnObject(&earlier, f) {
			return true
		}
	}
	for _, weaker := range rule.Supersedes {
		for _, earlier := range seen[check.FindingID(weaker, f.Subject)] {
			if shareAnObject(&earlier, f) {
				return true
			}
		}
	}
	return false
}

func shareAnObject(f, other *check.Finding) bool {
	uids := map[string]bool{}
	for _, object := range f.Objects {
		uids[object.UID] = object.UID != ""
	}
	return slices.ContainsFunc(other.Objects, func(object state.Ref) bool { return uids[object.UID] })
}

func shareAHolder(f, other *check.Finding) bool {
	uids := map[string]bool{}
	for _, holder := range f.Holders {
		uids[holder.UID] = holder.UID != ""
	}
	return slices.ContainsFunc(other.Holders, func(holder check.Holder) bool { return uids[holder.UID] })
}

func (r *Runner) markSeenOnce(run *RuleRun, now state.Time) {
	for i := range run.Findings {
		if f := &run.Findings[i]; f.Origin == check.FromCluster && !r.hasLasted(f, now) {
			f.Confidence = check.Suspected
			f.Evidence = append(f.Evidence, "A dump shows only one moment, so this may have been transient.")
		}
	}
}

// noteLostKubelets keeps a finding from counting as gone only because its kubelet stopped answering.
func (run *RuleRun) noteLostKubelets(kept []check.Finding, first, second *state.State) {
	lasting := map[string]bool{}
	for _, f := range kept {
		lasting[f.ID] = true
	}
	for _, f := range run.Findings {
		if lasting[f.ID] {
			continue
		}
		for _, node := range f.Nodes {
			need := state.Need{Verb: state.RunningPods, Name: node}
			before, _ := first.Read(need)
			if after, asked := second.Read(need); asked && before.Outcome == state.Complete && after.Outcome != state.Complete {
				run.View.Gap("the finding on %s was seen once, and then the kubelet of %s stopped answering", f.Subject, node)
			}
		}
	}
}
