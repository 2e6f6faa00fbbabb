package scan

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// looks is a source whose only content is which look it is at.
type looks struct {
	second, single bool
	// reads overrides the answer for a kind.
	reads map[*state.Kind]state.Read
}

func (*looks) Cluster() state.Cluster { return state.Cluster{} }

func (l *looks) Now() state.Time {
	if l.second {
		return 2
	}
	return 1
}

func (l *looks) Settle(context.Context, time.Duration) (bool, error) {
	l.second = !l.single
	return l.second, nil
}

func (l *looks) Fetch(_ context.Context, needs []state.Need) ([]state.Answer, error) {
	var answers []state.Answer
	for _, need := range needs {
		read, overridden := l.reads[need.Kind]
		if !overridden {
			read.Outcome = state.Complete
		}
		answers = append(answers, state.Answer{Need: need, Read: read})
	}
	return answers, nil
}

// reporting is a rule that reports the given findings in the first look, and in the second.
func reporting(id string, severity check.Severity, first, second []check.Finding) *check.Rule {
	return &check.Rule{ID: id, Severity: severity, TwoLooks: true, Check: func(p *check.Pass) {
		for _, f := range map[state.Time][]check.Finding{1: first, 2: second}[p.Now()] {
			p.Report(f)
		}
	}}
}

func always(id string, severity check.Severity, findings ...check.Finding) *check.Rule {
	return reporting(id, severity, findings, findings)
}

func superseding(rule *check.Rule, ids ...string) *check.Rule {
	rule.Supersedes = ids
	return rule
}

// about is a finding on pods, given as namespace/uid.
func about(subject string, pods ...string) check.Finding {
	f := check.Finding{Subject: subject}
	for _, pod := range pods {
		namespace, uid, _ := strings.Cut(pod, "/")
		f.Objects = append(f.Objects, state.Ref{APIVersion: "v1", Kind: "Pod", Namespace: namespace, Name: uid, UID: uid})
	}
	return f
}

func scan(t *testing.T, source *looks, rules ...*check.Rule) *Result {
	t.Helper()
	done, err := Run(t.Context(), &Runner{Source: source, Schema: state.NewSchema(), Rules: rules}, Filter{})
	if err != nil {
		t.Fatal(err)
	}
	return done
}

func shows(t *testing.T, report *Result, want ...string) {
	t.Helper()
	var got []string
	for _, f := range report.Findings {
		got = append(got, fmt.Sprint(f.Severity, " ", f.Rule))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheSecondLook(t *testing.T) {
	witnessed := func(f check.Finding, witness string) check.Finding {
		f.Fingerprint = witness
		return f
	}
	pair := about("disk", "a/1", "a/2")
	for name, c := range map[string]struct {
		first, second []check.Finding
		lasts         bool
	}{
		"unchanged":           {[]check.Finding{pair}, []check.Finding{pair}, true},
		"a third joins":       {[]check.Finding{pair}, []check.Finding{about("disk", "a/1", "a/2", "a/3")}, true},
		"one is replaced":     {[]check.Finding{pair}, []check.Finding{about("disk", "a/1", "a/3")}, true},
		"seen twice at first": {[]check.Finding{pair, about("disk", "a/9")}, []check.Finding{pair}, true},
		"gone":                {[]check.Finding{pair}, nil, false},
		"only namesakes":      {[]check.Finding{pair}, []check.Finding{about("disk", "a/3", "a/4")}, false},
		"another witness":     {[]check.Finding{witnessed(pair, "x")}, []check.Finding{witnessed(pair, "y")}, false},
		"another subject":     {[]check.Finding{pair}, []check.Finding{about("other", "a/1", "a/2")}, false},
	} {
		report := scan(t, &looks{}, reporting("p.r", check.Warning, c.first, c.second))
		if lasts := len(report.Findings) > 0; lasts != c.lasts {
			t.Errorf("%s: lasts = %v", name, lasts)
		}
	}
}

func TestAHazardThatGrowsBetweenTheLooksIsReported(t *testing.T) {
	f := []check.Finding{about("x", "a/1")}
	shows(t, scan(t, &looks{}, reporting("p.small", check.Warning, f, nil), superseding(reporting("p.grown", check.Critical, nil, f), "p.small")), "critical p.grown")
	shows(t, scan(t, &looks{}, reporting("p.small", check.Warning, f, nil), reporting("p.unrelated", check.Critical, nil, f)))
}

func TestOneLookOnlySuspects(t *testing.T) {
	if f := scan(t, &looks{single: true}, always("p.r", check.Warning, about("x"))).Findings[0]; f.Confidence != check.Suspected {
		t.Errorf("%+v", f)
	}
}

func TestOfTwoFindingsWithOneIDTheWorstCounts(t *testing.T) {
	severe := about("x")
	severe.Severity = check.Critical
	shows(t, scan(t, &looks{}, always("p.r", check.Info, about("x"), severe, about("x"))), "critical p.r")
}

func TestAFindingTakesTheSeverityOfThoseItReplaces(t *testing.T) {
	rules := []*check.Rule{
		superseding(always("p.top", check.Info, about("x", "a/1")), "p.middle"),
		superseding(always("p.middle", check.Warning, about("x", "a/1")), "p.low"),
		always("p.low", check.Critical, about("x", "a/1")),
	}
	report := scan(t, &looks{}, rules...)
	shows(t, report, "critical p.top")

	report.ignore(IgnoreList{{Rule: "p.low"}})
	shows(t, report, "warning p.top")
}

func TestFindingsThatCoverEachOtherLeaveOne(t *testing.T) {
	shows(t, scan(t, &looks{}, superseding(always("p.a", check.Warning, about("x")), "p.b"), superseding(always("p.b", check.Critical, about("x")), "p.a")), "critical p.b")
}

func TestFiltersComeBeforeTheMerge(t *testing.T) {
	cause := about("pool", "batch/1")
	cause.Explains("p.starved", "web")
	rules := []*check.Rule{always("p.leak", check.Critical, cause), always("p.starved", check.Warning, about("web", "shop/2"))}
	shows(t, scan(t, &looks{}, rules...), "critical p.leak")

	byNamespace := scan(t, &looks{}, rules...)
	byNamespace.keepNamespace("shop")
	shows(t, byNamespace, "warning p.starved")

	byFile := scan(t, &looks{}, rules...)
	byFile.ignore(IgnoreList{{Rule: "p.leak"}})
	shows(t, byFile, "warning p.starved")
	if byNamespace.Elsewhere != 1 || len(byFile.Suppressed) != 1 {
		t.Errorf("%d elsewhere, %d suppressed", byNamespace.Elsewhere, len(byFile.Suppressed))
	}

	byChange := scan(t, &looks{}, rules...)
	proposed := state.New(0)
	proposed.Apply(state.Answer{
		Need: state.Need{Verb: state.List, Kind: state.Pods.Kind}, Objects: []state.Object{state.PodNamed("shop", "2", state.UID{})},
	})
	byChange.keepTouched(&check.Change{Proposed: check.NewManifests(proposed, nil)})
	shows(t, byChange, "warning p.starved")
}

func TestAFailedReadIsAGapUnlessItIsNewerThanTheSnapshot(t *testing.T) {
	kind := state.Define[state.Namespace](state.Kind{Group: "example.test", Resource: "things"})
	rule := &check.Rule{ID: "p.r", Inputs: check.Inputs{Requires: kind.Kind}, Check: func(p *check.Pass) { kind.All(p.View) }}
	failing := func(cause state.Cause) *Result {
		return scan(t, &looks{reads: map[*state.Kind]state.Read{kind.Kind: {Outcome: state.NotAsked, Cause: cause, Reason: "why"}}}, rule, always("p.other", check.Warning))
	}
	for _, cause := range []state.Cause{state.CauseForbidden, state.CauseNotInFiles} {
		want := []state.Gap{{Text: "why", Cause: cause, Resource: "things.example.test"}}
		if r := failing(cause); r.Complete || !slices.Equal(r.Coverage[0].Causes, want) {
			t.Errorf("%s: %+v", cause, r.Report)
		}
	}
	if r := failing(state.CauseOlderSnapshot); !r.Complete || r.Coverage[0].Status != check.Skipped || !slices.Equal(r.Notices, []string{"why"}) {
		t.Errorf("an older snapshot: %+v", r.Report)
	}
}

func TestAReadingThatIsForbiddenIsAGap(t *testing.T) {
	gauges := check.DefineReading(check.Reading{Verb: "gauges"}, io.ReadAll)
	rule := &check.Rule{ID: "p.r", Check: func(p *check.Pass) { gauges.Get(p.View, "node-1") }}
	forbidden := state.Read{Outcome: state.Forbidden, Cause: state.CauseForbidden, Reason: "forbidden"}
	if r := scan(t, &looks{reads: map[*state.Kind]state.Read{nil: forbidden}}, rule); r.Complete {
		t.Errorf("%+v", r.Report)
	}
}

func TestANamespaceKeepsFindingsOnObjectsOfAnyKind(t *testing.T) {
	pools := state.Define[state.Namespace](state.Kind{Group: "example.test", Version: "v1", Name: "Pool", Namespaced: true, ServesAllNamespaces: true})
	for name, c := range map[string]struct {
		object state.Ref
		kept   bool
	}{
		"a pod":                       {state.Pods.Named("shop", "web"), true},
		"a budget":                    {state.Budgets.Named("shop", "web"), true},
		"a custom resource":           {state.Ref{APIVersion: "example.test/v1", Kind: "Ticket", Namespace: "shop"}, true},
		"one of another namespace":    {state.Ref{APIVersion: "example.test/v1", Kind: "Ticket", Namespace: "batch"}, false},
		"a pool that is stored there": {pools.Named("shop", "lan"), false},
	} {
		result := scan(t, &looks{}, always("p.r", check.Warning, check.Finding{Subject: "x", Objects: []state.Ref{c.object}}))
		result.schema.Kinds = append(result.schema.Kinds, pools.Kind)
		result.keepNamespace("shop")
		if kept := len(result.Findings) == 1; kept != c.kept || kept == (result.Elsewhere == 1) {
			t.Errorf("%s: kept = %v, with %d elsewhere", name, kept, result.Elsewhere)
		}
	}
}

func TestFindingsThatShareACauseAllTakeItsWorstSymptom(t *testing.T) {
	full := check.Cause{Key: "pool", Symptoms: []check.Symptom{{Rule: "p.starved", Subject: "web"}}}
	leaks := always("p.leak", check.Warning, check.Finding{Subject: "a", Cause: full}, check.Finding{Subject: "b", Cause: full}, check.Finding{Subject: "c"})
	shows(t, scan(t, &looks{}, leaks, always("p.starved", check.Critical, about("web"))), "critical p.leak", "critical p.leak", "warning p.leak")
}
