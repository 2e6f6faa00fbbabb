package check

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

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
func reporting(id string, severity Severity, first, second []Finding) *Rule {
	return &Rule{ID: id, Severity: severity, TwoLooks: true, Check: func(p *Pass) {
		for _, f := range map[state.Time][]Finding{1: first, 2: second}[p.Now()] {
			p.Report(f)
		}
	}}
}

func always(id string, severity Severity, findings ...Finding) *Rule {
	return reporting(id, severity, findings, findings)
}

func superseding(rule *Rule, ids ...string) *Rule {
	rule.Supersedes = ids
	return rule
}

// about is a finding on pods, given as namespace/uid.
func about(subject string, pods ...string) Finding {
	f := Finding{Subject: subject}
	for _, pod := range pods {
		namespace, uid, _ := strings.Cut(pod, "/")
		f.Objects = append(f.Objects, state.Ref{APIVersion: "v1", Kind: "Pod", Namespace: namespace, Name: uid, UID: uid})
	}
	return f
}

func scan(t *testing.T, source *looks, rules ...*Rule) *Scan {
	t.Helper()
	done, err := (&Runner{Source: source, Schema: state.NewSchema(), Rules: rules}).Scan(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return done
}

func shows(t *testing.T, report *Report, want ...string) {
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
	witnessed := func(f Finding, witness string) Finding {
		f.Witness = witness
		return f
	}
	pair := about("disk", "a/1", "a/2")
	for name, c := range map[string]struct {
		first, second []Finding
		lasts         bool
	}{
		"unchanged":           {[]Finding{pair}, []Finding{pair}, true},
		"a third joins":       {[]Finding{pair}, []Finding{about("disk", "a/1", "a/2", "a/3")}, true},
		"one is replaced":     {[]Finding{pair}, []Finding{about("disk", "a/1", "a/3")}, true},
		"seen twice at first": {[]Finding{pair, about("disk", "a/9")}, []Finding{pair}, true},
		"gone":                {[]Finding{pair}, nil, false},
		"only namesakes":      {[]Finding{pair}, []Finding{about("disk", "a/3", "a/4")}, false},
		"another witness":     {[]Finding{witnessed(pair, "x")}, []Finding{witnessed(pair, "y")}, false},
		"another subject":     {[]Finding{pair}, []Finding{about("other", "a/1", "a/2")}, false},
	} {
		report := scan(t, &looks{}, reporting("p.r", Warning, c.first, c.second)).Report
		if lasts := len(report.Findings) > 0; lasts != c.lasts {
			t.Errorf("%s: lasts = %v", name, lasts)
		}
	}
}

func TestAHazardThatGrowsBetweenTheLooksIsReported(t *testing.T) {
	f := []Finding{about("x", "a/1")}
	shows(t, scan(t, &looks{}, reporting("p.small", Warning, f, nil), superseding(reporting("p.grown", Critical, nil, f), "p.small")).Report, "critical p.grown")
	shows(t, scan(t, &looks{}, reporting("p.small", Warning, f, nil), reporting("p.unrelated", Critical, nil, f)).Report)
}

func TestOneLookOnlySuspects(t *testing.T) {
	if f := scan(t, &looks{single: true}, always("p.r", Warning, about("x"))).Report.Findings[0]; f.Confidence != Suspected {
		t.Errorf("%+v", f)
	}
}

func TestOfTwoFindingsWithOneIDTheWorstCounts(t *testing.T) {
	severe := about("x")
	severe.Severity = Critical
	shows(t, scan(t, &looks{}, always("p.r", Info, about("x"), severe, about("x"))).Report, "critical p.r")
}

func TestAFindingTakesTheSeverityOfThoseItReplaces(t *testing.T) {
	rules := []*Rule{
		superseding(always("p.top", Info, about("x", "a/1")), "p.middle"),
		superseding(always("p.middle", Warning, about("x", "a/1")), "p.low"),
		always("p.low", Critical, about("x", "a/1")),
	}
	report := scan(t, &looks{}, rules...).Report
	shows(t, report, "critical p.top")

	report.Ignore(IgnoreList{{Rule: "p.low"}})
	shows(t, report, "warning p.top")
}

func TestFindingsThatCoverEachOtherLeaveOne(t *testing.T) {
	shows(t, scan(t, &looks{}, superseding(always("p.a", Warning, about("x")), "p.b"), superseding(always("p.b", Critical, about("x")), "p.a")).Report, "critical p.b")
}

func TestFiltersComeBeforeTheMerge(t *testing.T) {
	cause := about("pool", "batch/1")
	cause.Covers = []string{FindingID("p.starved", "web")}
	rules := []*Rule{always("p.leak", Critical, cause), always("p.starved", Warning, about("web", "shop/2"))}
	shows(t, scan(t, &looks{}, rules...).Report, "critical p.leak")

	byNamespace := scan(t, &looks{}, rules...).Report
	byNamespace.KeepNamespace("shop")
	shows(t, byNamespace, "warning p.starved")

	byFile := scan(t, &looks{}, rules...).Report
	byFile.Ignore(IgnoreList{{Rule: "p.leak"}})
	shows(t, byFile, "warning p.starved")
	if byNamespace.Elsewhere != 1 || len(byFile.Suppressed) != 1 {
		t.Errorf("%d elsewhere, %d suppressed", byNamespace.Elsewhere, len(byFile.Suppressed))
	}

	byChange := scan(t, &looks{}, rules...)
	proposed := state.New(0)
	proposed.Apply(state.Answer{
		Need: state.Need{Verb: state.List, Kind: state.Pods.Kind}, Objects: []state.Object{&state.Pod{Meta: state.Meta{Namespace: "shop", Name: "2"}}},
	})
	byChange.KeepTouched(&Change{Proposed: proposed})
	shows(t, byChange.Report, "warning p.starved")
}

func TestAFailedReadIsATypedGapUnlessEarlierRolesLackIt(t *testing.T) {
	forbidden := state.Read{Outcome: state.Forbidden, Cause: state.CauseForbidden, Reason: "forbidden"}
	for _, optional := range []bool{false, true} {
		kind := state.Define[state.Namespace](state.Kind{Group: "example.test", Resource: "things", Optional: optional})
		rule := &Rule{ID: "p.r", Inputs: Inputs{Requires: kind.Kind}, Check: func(p *Pass) { kind.All(p.View) }}
		report := scan(t, &looks{reads: map[*state.Kind]state.Read{kind.Kind: forbidden}}, rule).Report

		coverage := report.Coverage[0]
		if optional && (!report.Complete || coverage.Status != Skipped || len(report.Notices) != 1) {
			t.Errorf("an optional kind: %+v", report)
		}
		want := []state.Gap{{Text: "forbidden", Cause: state.CauseForbidden, Resource: "things.example.test"}}
		if !optional && (report.Complete || !slices.Equal(coverage.Causes, want)) {
			t.Errorf("a required kind: %+v", report)
		}
	}
}

func TestRulesThatAllStoodAsideSayWhy(t *testing.T) {
	skipped := &Rule{ID: "a.skipped", Check: func(p *Pass) { p.Skip("only a node can tell") }}
	if got := scan(t, &looks{}, skipped).Report.Notices; !slices.Equal(got, []string{"no rule ran: only a node can tell"}) {
		t.Error(got)
	}
	if got := scan(t, &looks{}, skipped, always("a.ran", Warning)).Report.Notices; len(got) > 0 {
		t.Error(got)
	}
}
