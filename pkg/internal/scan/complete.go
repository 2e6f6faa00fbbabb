package scan

import (
	"context"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/filter"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// conclude decides whether a result is complete: whether all that the user's question needs was looked at.
// Every command and format goes by it. Rules only say what they could not see.
func (r *Runner) conclude(ctx context.Context, result *Result, asked Filter) error {
	if !r.Strict {
		result.excuseNodesWithAFinding(asked.FailOn)
	}
	if change := r.Settings.Change; change != nil && asked.OnlyTouched {
		touchedNodes, touchesData := reachOf(change).nodesThatMatter(result.First)
		if !r.Strict {
			result.excuseKubelets(r.Named, func(name string) bool { return touchesData || touchedNodes[name] })
		}
		// PVs and other nodes bear on a change to what has data.
		if !touchesData {
			result.excuseOtherNamespaces(change)
		}
	}
	result.demandThatRulesRan(r.Named)
	if asked.Namespace != "" && len(result.Findings) == 0 {
		doubt, err := r.doubtNamespace(ctx, result.First, asked.Namespace)
		if err != nil {
			return err
		}
		if doubt != nil {
			result.addToEveryRule(*doubt)
		}
	}
	result.Complete = !slices.ContainsFunc(result.Coverage, func(c api.Coverage) bool { return c.Status == check.Incomplete })
	result.Notices = sortedNotices(result.Notices)
	return nil
}

// withGaps makes a rule incomplete, if there are any.
func withGaps(coverage api.Coverage, gaps []state.Gap) api.Coverage {
	if len(gaps) == 0 {
		return coverage
	}
	return api.Coverage{Rule: coverage.Rule, Status: check.Incomplete, Reason: gaps[0].String(), Gaps: api.Texts(gaps), Causes: gaps}
}

// excuse removes the gaps that do not bear on the user's question.
func (r *Result) excuse(excused func(rule string, gap state.Gap) bool) {
	for i, coverage := range r.Coverage {
		left := filter.Keep(coverage.Causes, func(gap state.Gap) bool { return !excused(coverage.Rule, gap) })
		if len(left) < len(coverage.Causes) {
			r.Coverage[i] = withGaps(r.withoutGaps[coverage.Rule], left)
		}
	}
}

// excuseNodesWithAFinding spares the user a second alarm for a node that a new warning already names.
// For a user who lets warnings pass it takes a critical finding, because the node may hide one.
func (r *Result) excuseNodesWithAFinding(failOn check.Severity) {
	least := check.Warning
	if failOn == check.Critical {
		least = check.Critical
	}
	reported := map[string]bool{}
	for _, f := range r.Findings {
		for _, name := range f.Nodes {
			reported[name] = reported[name] || f.Severity.AtLeast(least) && f.Baseline != api.Existing
		}
	}
	r.excuse(func(_ string, gap state.Gap) bool { return gap.HidesANode() && reported[gap.Node] })
}

// excuseKubelets lets a gate pass without what its change does not need. What a change brings about is forecast from
// the API alone, so a pipeline needs no permission that is as good as root. A rule that the user has named is not excused.
func (r *Result) excuseKubelets(named []string, nodeMatters func(name string) bool) {
	r.excuse(func(rule string, gap state.Gap) bool {
		onlyOfTheCluster := len(r.rules[rule].Origins) == 0
		if onlyOfTheCluster && slices.Contains(named, rule) {
			return false
		}
		notAsked := gap.BehindAProxy()
		elsewhere := gap.Node != "" && gap.Cause != state.CauseUnusedEvidence && !nodeMatters(gap.Node)
		if notAsked || elsewhere {
			r.Notices = append(r.Notices, gap.Text)
		}
		return notAsked || elsewhere
	})
}

// excuseOtherNamespaces lets a user with permissions in one namespace gate its manifests. If the pods and PVCs
// there were read, what was forbidden to the rules on the cluster as it is becomes a notice.
func (r *Result) excuseOtherNamespaces(change *check.Change) {
	pods, _ := r.First.Read(source.WholeList(state.Pods.Kind))
	claims, _ := r.First.Read(source.WholeList(state.Claims.Kind))
	if len(change.Drain) > 0 || pods.Outcome != state.Partial {
		return
	}
	for ref := range namedBy(change) {
		readable := pods.Covers(ref.Namespace) && claims.Covers(ref.Namespace)
		if !readable && !state.Namespaces.Is(ref) {
			return
		}
	}
	for i, coverage := range r.Coverage {
		if coverage.Status == check.Incomplete && onlyForbidden(coverage.Causes) && r.rules[coverage.Rule].Judges(check.FromCluster) {
			r.Coverage[i] = api.Coverage{Rule: coverage.Rule, Status: check.Skipped, Reason: coverage.Reason, Gaps: []string{}}
		}
	}
	r.Notices = append(r.Notices, "nodes, PVs and other namespaces were not checked, because only namespace "+strings.Join(pods.Namespaces, ", ")+" could be read")
}

func onlyForbidden(gaps []state.Gap) bool {
	return !slices.ContainsFunc(gaps, func(gap state.Gap) bool { return gap.Cause != state.CauseForbidden })
}

// demandThatRulesRan keeps rules that all stood aside from reading as an all-clear: those of one name in --rules, or all of them.
// A rule that does not apply has given its answer, which is that the cluster lacks its system.
func (r *Result) demandThatRulesRan(named []string) {
	groups := [][]int{r.positionsOf(func(*check.Rule) bool { return true })}
	for _, name := range named {
		groups = append(groups, r.positionsOf(func(rule *check.Rule) bool { return rule.ID == name || rule.Plugin() == name }))
	}
	var idle []int
	for _, group := range groups {
		if !slices.ContainsFunc(group, func(i int) bool { return r.Coverage[i].Status != check.Skipped }) {
			idle = append(idle, group...)
		}
	}
	slices.Sort(idle)
	for _, i := range slices.Compact(idle) {
		r.Coverage[i] = withGaps(r.Coverage[i], []state.Gap{{Text: r.Coverage[i].Reason}})
	}
}

func (r *Result) positionsOf(matches func(*check.Rule) bool) []int {
	var positions []int
	for i, coverage := range r.Coverage {
		if matches(r.rules[coverage.Rule]) {
			positions = append(positions, i)
		}
	}
	return positions
}

func (r *Result) addToEveryRule(gap state.Gap) {
	for i, coverage := range r.Coverage {
		r.Coverage[i] = withGaps(coverage, append(slices.Clip(coverage.Causes), gap))
	}
}

// sortedNotices puts first what leaves out the most, because a headline has room for one.
func sortedNotices(notices []string) []string {
	slices.Sort(notices)
	notices = slices.Compact(notices)
	return append(filter.Keep(notices, aboutKubelets), filter.Keep(notices, func(notice string) bool { return !aboutKubelets(notice) })...)
}

func aboutKubelets(notice string) bool { return strings.HasPrefix(notice, node.DuplicatesUnchecked) }
