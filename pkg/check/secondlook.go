package check

import (
	"context"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// lookAgain keeps, of what two-look rules found, what still holds after a wait.
func (r *Runner) lookAgain(ctx context.Context, scan *Scan, passes []*Pass) error {
	candidates := slices.DeleteFunc(slices.Clone(passes), func(p *Pass) bool { return !p.rule.TwoLooks || len(p.findings) == 0 })
	if len(candidates) == 0 {
		return nil
	}
	possible, err := r.Source.Settle(ctx, r.Settle)
	if err != nil {
		return err
	}
	if !possible {
		for _, pass := range candidates {
			pass.markSeenOnce()
		}
		return nil
	}

	seen := sightings{}
	involved := map[string]bool{}
	for _, pass := range candidates {
		for i := range pass.findings {
			f := &pass.findings[i]
			f.Plan = nil // The second look's replaces it, and it holds on to much of the first.
			seen[f.ID] = append(seen[f.ID], *f)
			for _, node := range f.Nodes {
				involved[node] = true
			}
		}
	}
	// A hazard may have grown into a worse one meanwhile, which another rule reports.
	repeated := slices.DeleteFunc(slices.Clone(passes), func(p *Pass) bool {
		return !p.rule.TwoLooks || !slices.ContainsFunc(candidates, func(candidate *Pass) bool {
			return candidate == p || slices.Contains(p.rule.Supersedes, candidate.rule.ID)
		})
	})
	var rules []*Rule
	for _, pass := range repeated {
		rules = append(rules, pass.rule)
	}

	first := scan.Looks[0]
	second := first.Fork(r.Source.Now(), func(need state.Need) bool { return need.Verb == state.RunningPods && !involved[need.Name] })
	second.Follow(first)
	again, err := r.Look(ctx, second, rules)
	if err != nil {
		return err
	}
	scan.Looks = append(scan.Looks, second)
	for i, pass := range repeated {
		kept := slices.DeleteFunc(again[i].findings, func(f Finding) bool { return !seen.confirm(&f, pass.rule) })
		if len(pass.findings) > 0 {
			for _, gap := range again[i].TypedGaps() {
				pass.AddGap(gap)
			}
			pass.noteSilencedWitnesses(kept, first, second)
			pass.usage = again[i].usage
		}
		pass.findings = kept
	}
	return nil
}

func (p *Pass) markSeenOnce() {
	for i := range p.findings {
		if f := &p.findings[i]; f.Origin == FromCluster {
			f.Confidence = Suspected
			f.Evidence = append(f.Evidence, "A dump shows one moment, so this may have been a passing state.")
		}
	}
}

// sightings are the findings of the first look, by ID.
type sightings map[string][]Finding

// confirm reports whether the first look saw the hazard too, whatever has changed around it.
func (seen sightings) confirm(f *Finding, rule *Rule) bool {
	for _, earlier := range seen[f.ID] {
		if earlier.Proof() == f.Proof() || earlier.sharesHolder(f) || f.Witness == "" && earlier.sharesObject(f) {
			return true
		}
	}
	for _, lesser := range rule.Supersedes {
		if slices.ContainsFunc(seen[FindingID(lesser, f.Subject)], func(earlier Finding) bool { return earlier.sharesObject(f) }) {
			return true
		}
	}
	return false
}

func (f *Finding) sharesObject(other *Finding) bool {
	uids := map[string]bool{}
	for _, object := range f.Objects {
		uids[object.UID] = object.UID != ""
	}
	return slices.ContainsFunc(other.Objects, func(object state.Ref) bool { return uids[object.UID] })
}

func (f *Finding) sharesHolder(other *Finding) bool {
	uids := map[string]bool{}
	for _, holder := range f.Holders {
		uids[holder.UID] = holder.UID != ""
	}
	return slices.ContainsFunc(other.Holders, func(holder Holder) bool { return uids[holder.UID] })
}

// noteSilencedWitnesses keeps a finding from counting as gone only because its kubelet fell silent.
func (p *Pass) noteSilencedWitnesses(kept []Finding, first, second *state.State) {
	lasting := map[string]bool{}
	for _, f := range kept {
		lasting[f.ID] = true
	}
	for _, f := range p.findings {
		if lasting[f.ID] {
			continue
		}
		for _, node := range f.Nodes {
			need := state.Need{Verb: state.RunningPods, Name: node}
			before, _ := first.Read(need)
			if after, asked := second.Read(need); asked && before.Outcome == state.Complete && after.Outcome != state.Complete {
				p.Gap("%s was seen once, and then the kubelet of %s stopped answering", f.Subject, node)
			}
		}
	}
}
