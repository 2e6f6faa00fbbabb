package scan

import (
	"slices"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

func verdictOf(t *testing.T, runner Runner, filter Filter) api.Verdict {
	t.Helper()
	runner.Source, runner.Schema = &looks{}, state.NewSchema()
	result, err := Run(t.Context(), &runner, filter)
	if err != nil {
		t.Fatal(err)
	}
	verdict := Gate{FailOn: check.Critical}.Verdict(result.Report)
	if result.Complete == (verdict == api.Incomplete) {
		t.Errorf("complete is %v beside %s", result.Complete, verdict)
	}
	return verdict
}

func TestARuleThatWasAskedForMustRun(t *testing.T) {
	skipped := &check.Rule{ID: "a.skipped", Check: func(p *check.Pass) { p.Skip("only a node can tell") }}
	absent := &check.Rule{ID: "c.absent", Check: func(p *check.Pass) { p.NotApplicable("it is not installed") }}
	sibling, other := always("a.ran", check.Warning), always("b.ran", check.Warning)
	for name, test := range map[string]struct {
		rules []*check.Rule
		named []string
		want  api.Verdict
	}{
		"it is the only rule":        {[]*check.Rule{skipped}, nil, api.Incomplete},
		"it is named":                {[]*check.Rule{skipped, other}, []string{"a.skipped", "b"}, api.Incomplete},
		"it is all of its plugin":    {[]*check.Rule{skipped, other}, []string{"a", "b"}, api.Incomplete},
		"another of its plugin ran":  {[]*check.Rule{skipped, sibling}, []string{"a"}, api.Pass},
		"it is one of the defaults":  {[]*check.Rule{skipped, other}, nil, api.Pass},
		"the cluster lacks a system": {[]*check.Rule{absent}, []string{"c.absent"}, api.Pass},
	} {
		if got := verdictOf(t, Runner{Rules: test.rules, Named: test.named}, Filter{}); got != test.want {
			t.Errorf("%s: %s", name, got)
		}
	}
}

// unable is a rule that could not check something.
func unable(gap state.Gap, findings ...check.Finding) []*check.Rule {
	return []*check.Rule{{ID: "a.r", Severity: check.Warning, Check: func(p *check.Pass) {
		p.AddUnchecked(gap)
		for _, f := range findings {
			p.Report(f)
		}
	}}}
}

func TestAGateDoesWithoutTheKubeletsThatItsChangeDoesNotNeed(t *testing.T) {
	forbidden := state.Gap{Text: "forbidden", Cause: state.CauseForbidden, Resource: state.KubeletResource}
	unseen := state.Gap{Text: "unseen", Cause: state.CauseNodeUnseen, Node: "node-1"}
	old := state.Gap{Text: "old", Cause: state.CauseUnusedEvidence, Node: "node-1"}
	drain := func(node string) check.Settings {
		return check.Settings{Change: &check.Change{Proposed: check.NoManifests(), Drain: []string{node}}}
	}
	touched := Filter{OnlyTouched: true}
	for name, test := range map[string]struct {
		runner Runner
		filter Filter
		want   api.Verdict
	}{
		"a change":               {Runner{Rules: unable(forbidden), Settings: drain("node-2")}, touched, api.Pass},
		"no change":              {Runner{Rules: unable(forbidden)}, touched, api.Incomplete},
		"--include-existing":     {Runner{Rules: unable(forbidden), Settings: drain("node-2")}, Filter{}, api.Incomplete},
		"--kubelets=require":     {Runner{Rules: unable(forbidden), Settings: drain("node-2"), Strict: true}, touched, api.Incomplete},
		"its rule is named":      {Runner{Rules: unable(forbidden), Settings: drain("node-2"), Named: []string{"a.r"}}, touched, api.Incomplete},
		"another node is unseen": {Runner{Rules: unable(unseen), Settings: drain("node-2")}, touched, api.Pass},
		"the drained one is":     {Runner{Rules: unable(unseen), Settings: drain("node-1")}, touched, api.Incomplete},
		"evidence was given":     {Runner{Rules: unable(old), Settings: drain("node-2")}, touched, api.Incomplete},
	} {
		if got := verdictOf(t, test.runner, test.filter); got != test.want {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestOnlyANewWarningStandsForAnUnseenNode(t *testing.T) {
	unseen := state.Gap{Text: "unseen", Cause: state.CauseNodeUnseen, Node: "node-1"}
	warning := check.Finding{ID: check.FindingID("a.r", "x"), Subject: "x", Severity: check.Warning, Nodes: []string{"node-1"}}
	info, elsewhere := warning, warning
	info.Severity, elsewhere.Nodes = check.Info, []string{"node-2"}
	baseline := &Result{Report: &api.Report{Findings: []check.Finding{warning}}}
	for name, test := range map[string]struct {
		finding check.Finding
		filter  Filter
		want    api.Verdict
	}{
		"a warning":       {warning, Filter{}, api.Pass},
		"warnings pass":   {warning, Filter{FailOn: check.Critical}, api.Incomplete},
		"only info":       {info, Filter{}, api.Incomplete},
		"on another node": {elsewhere, Filter{}, api.Incomplete},
		"ignored":         {warning, Filter{Ignored: IgnoreList{{Rule: "a"}}}, api.Incomplete},
		"in the baseline": {warning, Filter{Baseline: baseline}, api.Incomplete},
	} {
		if got := verdictOf(t, Runner{Rules: unable(unseen, test.finding)}, test.filter); got != test.want {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestWhatLeavesOutMostIsTheFirstNotice(t *testing.T) {
	const kubelets = "duplicate pods were not checked, because of a flag"
	if got := sortedNotices([]string{"b", kubelets, "a", "b"}); !slices.Equal(got, []string{kubelets, "a", "b"}) {
		t.Error(got)
	}
}
