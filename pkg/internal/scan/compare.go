package scan

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// compare marks each finding as new or existing. It lists the baseline's other findings as resolved or unchecked.
func (r *Result) compare(baseline *Result) {
	earlier := slices.Concat(baseline.Findings, baseline.Unchecked)
	accepted := map[string][]*check.Finding{}
	for i, f := range earlier {
		accepted[f.ID] = append(accepted[f.ID], &earlier[i])
	}
	for i := range r.Findings {
		f := &r.Findings[i]
		f.Baseline = api.New
		if slices.ContainsFunc(accepted[f.ID], func(old *check.Finding) bool { return excuses(old, f) }) {
			f.Baseline = api.Existing
		}
	}
	lacksKubelets := r.lacksKubelets()
	for _, f := range earlier {
		f.Baseline = ""
		switch {
		case r.Saw(&f):
		case r.Namespace != "" && !r.involves(&f, r.Namespace):
		case r.Resolves(&f, baseline) && (!lacksKubelets || !r.TrustsReadiness(&f)):
			r.Resolved = append(r.Resolved, f)
		default:
			r.Unchecked = append(r.Unchecked, f)
		}
	}
}

// Saw reports whether a rule made this finding, even if the finding is ignored or another finding replaces it.
func (r *Result) Saw(f *check.Finding) bool { return r.seen[f.ID] }

// Resolves reports whether a finding of an earlier result is known to be gone. The finding must be missing from this scan,
// and this scan must have read everything that showed the finding to the earlier scan.
func (r *Result) Resolves(f *check.Finding, earlier *Result) bool {
	if r.Saw(f) || !r.ranRuleOf(f) || r.lacksEvidenceFor(f) {
		return false
	}
	if r.losesSightOfAHolder(f, earlier) {
		return false
	}
	if earlier.onlyCarried(f) {
		// The earlier scan could not check the finding either. So every gap of this scan counts, even one that both scans have.
		return !r.seesLessOf(f, &api.Report{}, true)
	}
	return !r.seesLessOf(f, earlier.Report, earlier.Examined["kubelets"] > 0)
}

// TrustsReadiness reports a finding with a pod on a node whose kubelet was not queried. If that pod was force-deleted
// within node.ReadyLag, the node may be unreachable although it is still Ready, and the pod may still be running.
func (r *Result) TrustsReadiness(f *check.Finding) bool {
	return slices.ContainsFunc(f.Holders, func(holder check.Holder) bool { return holder.Pod != "" && r.nodes[holder.Node].Unasked })
}

// lacksKubelets reports that kubelets could not be queried, although the user did not turn those queries off.
func (r *Result) lacksKubelets() bool {
	return slices.ContainsFunc(r.Coverage, func(coverage api.Coverage) bool {
		return slices.ContainsFunc(coverage.Causes, state.Gap.OfKubelets)
	})
}

func (r *Result) ranRuleOf(f *check.Finding) bool {
	coverage, selected := coverageOf(r.Report, f.Rule)
	return selected && coverage.Status != check.Skipped && r.judged[f.Origin]
}

// lacksEvidenceFor reports a finding that rests on the evidence of a node, which this scan was not given.
func (r *Result) lacksEvidenceFor(f *check.Finding) bool {
	node := f.Details[check.EvidenceOf]
	return node != "" && !slices.Contains(r.NodeEvidence, node)
}

// onlyCarried reports a finding that this result took over from its own baseline, and could not check.
func (r *Result) onlyCarried(f *check.Finding) bool {
	return slices.ContainsFunc(r.Unchecked, func(carried check.Finding) bool { return carried.ID == f.ID })
}

// seesLessOf reports a gap, an unreachable node or a notice that may hide the finding, and that the earlier scan did not have.
func (r *Result) seesLessOf(f *check.Finding, earlier *api.Report, neededKubelets bool) bool {
	now, _ := coverageOf(r.Report, f.Rule)
	then, _ := coverageOf(earlier, f.Rule)
	for _, gap := range now.Causes {
		if gap.OfKubelets() && !neededKubelets {
			continue
		}
		if mayHide(gap, f, then.Causes) {
			return true
		}
	}
	for _, name := range f.Nodes {
		status, known := r.nodes[name]
		silentBefore := status.Condition != node.Deleted && slices.Contains(earlier.Uninspected, name)
		if known && status.MayHidePods() && !silentBefore {
			return true
		}
	}
	for _, notice := range r.noticesOf[f.Rule] {
		if aboutKubelets(notice) && !neededKubelets {
			continue
		}
		// Notices can only be compared by their text. If a release rewords one, the finding stays unchecked, which is safe.
		if !slices.Contains(earlier.Notices, notice) {
			return true
		}
	}
	return false
}

func mayHide(gap state.Gap, f *check.Finding, earlierGaps []state.Gap) bool {
	elsewhere := gap.Node != "" && len(f.Nodes) > 0 && !slices.Contains(f.Nodes, gap.Node)
	switch {
	case elsewhere:
		return false
	case gap.Cause == state.CauseForbidden, gap.Cause == state.CauseUnknownVersion, gap.Cause.AtTheNode():
		// Such a gap hides the same objects in every scan. If the earlier scan had it too, it does not hide this finding.
		// The text counts too, because only it says which verb or namespace was forbidden.
		return !slices.Contains(earlierGaps, gap)
	}
	return true
}

// losesSightOfAHolder reports a finding with a pod on a node that cannot show whether the pod has stopped.
// The pod may have been force-deleted, or deleted with its Node, and still be running.
func (r *Result) losesSightOfAHolder(f *check.Finding, earlier *Result) bool {
	var nodes []string
	for _, holder := range f.Holders {
		nodes = append(nodes, holder.Node)
	}
	// A finding does not list a second pod that is only suspected. The signs of that pod, such as events, may expire while it runs.
	if f.Harm == check.RunsTwice {
		nodes = append(nodes, f.Nodes...)
	}
	return slices.ContainsFunc(nodes, func(name string) bool {
		if name == "" {
			return false
		}
		if r.nodes == nil {
			// A user who may never read Nodes sees as much as before.
			return earlier.Examined[state.Nodes.Resource] > 0
		}
		if status, known := r.nodes[name]; known {
			return !status.Accounted()
		}
		// The Node is gone without a trace. The time since the earlier scan is the only limit on how long ago it was deleted.
		return r.Time.Sub(earlier.Time) < node.Remembered && !earlier.onlyCarried(f)
	})
}

func coverageOf(report *api.Report, rule string) (api.Coverage, bool) {
	for _, coverage := range report.Coverage {
		if coverage.Rule == rule {
			return coverage, true
		}
	}
	return api.Coverage{}, false
}
