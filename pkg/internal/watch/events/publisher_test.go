package events

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// bench runs a publisher on a clock of its own.
type bench struct {
	*Publisher
	now    time.Time
	logged []string
	// refusal is what every write returns.
	refusal error
}

func newBench(namespace string) *bench {
	b := &bench{now: time.Now()}
	rules := []*check.Rule{{ID: "twice", Title: "One IP on two pods"}, {ID: "leak"}, {ID: "stuck"}, {ID: "duplicate"}}
	b.Publisher = NewPublisher(rules, namespace, func(line string) { b.logged = append(b.logged, line) })
	return b
}

// pass lets time pass, and returns what was sent.
func (b *bench) pass(d time.Duration) []note {
	var sent []note
	write := func(e entry) error {
		sent = append(sent, e.note)
		return b.refusal
	}
	for end := b.now.Add(d); b.now.Before(end); {
		if !b.writeNext(b.now, write) {
			b.now = b.now.Add(time.Second)
		}
	}
	return sent
}

// finding takes pods as namespace/name.
func finding(rule string, severity check.Severity, pods ...string) check.Finding {
	f := check.Finding{ID: check.FindingID(rule, pods[0]), Rule: rule, Subject: pods[len(pods)-1], Severity: severity, Summary: "It involves " + strings.Join(pods, " and ") + "."}
	for _, pod := range pods {
		namespace, name, _ := strings.Cut(pod, "/")
		f.Objects = append(f.Objects, state.Ref{Kind: "Pod", Namespace: namespace, Name: name, UID: pod})
	}
	return f
}

func flood(from, count int) []check.Finding {
	findings := make([]check.Finding, count)
	for i := range findings {
		findings[i] = finding("leak", check.Warning, fmt.Sprint("shop/web-", from+i))
	}
	return findings
}

func TestTenThousandFindingsGiveFewEventsAndHideNoOtherRule(t *testing.T) {
	b := newBench("")
	open := append(flood(0, 10_000), finding("stuck", check.Warning, "shop/cache"), finding("duplicate", check.Critical, "shop/db-0"))
	b.Update(open, nil)
	sent := b.pass(2 * time.Hour)
	names := map[string]bool{}
	for _, n := range sent {
		names[n.name] = true
	}
	if len(names) != maxNotes || len(sent) > 6*maxNotes {
		t.Errorf("%d Events were written %d times", len(names), len(sent))
	}
	if sent[0].about.Name != "db-0" || !slices.ContainsFunc(sent[:3], func(n note) bool { return n.about.Name == "cache" }) {
		t.Errorf("the first are %+v", sent[:3])
	}
}

func TestFindingsThatComeAndGoAreWrittenSlowlyAndACriticalOneFirst(t *testing.T) {
	b := newBench("")
	written := 0
	for minute := range 60 {
		b.Update(flood(1000*minute, 1000), nil)
		written += len(b.pass(time.Minute))
	}
	if most := maxNotes + int(time.Hour/writePause); written > most {
		t.Errorf("%d were written in an hour, want at most %d", written, most)
	}
	b.Update(append(flood(0, 1000), finding("duplicate", check.Critical, "shop/db-0")), nil)
	if sent := b.pass(2 * writePause); sent[0].about.Name != "db-0" {
		t.Errorf("%+v", sent)
	}
}

func TestAnEventIsRenewedUntilItsFindingResolves(t *testing.T) {
	b := newBench("")
	f := finding("duplicate", check.Critical, "shop/db-0")
	b.Update([]check.Finding{f}, nil)
	b.pass(time.Second)
	b.Update([]check.Finding{f}, nil)
	if sent := b.pass(50 * time.Minute); len(sent) != 2 {
		t.Errorf("it was renewed %d times", len(sent))
	}
	b.Update(nil, []api.Event{{Event: api.Resolved, Finding: f}})
	if sent := b.pass(time.Hour); len(sent) != 1 || sent[0].reason != state.ResolvedReason || !strings.HasSuffix(sent[0].message, "on shop/db-0 is resolved.") {
		t.Errorf("%+v", sent)
	}

	// A finding that a worse one replaces is no good news.
	b.Update([]check.Finding{f}, nil)
	b.pass(time.Second)
	b.Update(nil, []api.Event{{Event: api.Resolved, Finding: f, Replaced: true}})
	if sent := b.pass(time.Hour); len(sent) > 0 {
		t.Errorf("%+v", sent)
	}
}

func TestAnEventKeepsToItsNamespace(t *testing.T) {
	b := newBench("shop")
	b.Update([]check.Finding{finding("twice", check.Critical, "shop/web", "bank/ledger")}, nil)
	sent := b.pass(time.Minute)
	if len(sent) != 1 || sent[0].namespace() != "shop" {
		t.Fatalf("%+v", sent)
	}
	if message := sent[0].message; strings.Contains(message, "ledger") || !strings.Contains(message, "One IP on two pods.") {
		t.Error(message)
	}
}

func TestARefusalIsLoggedOnceAndTriedAgain(t *testing.T) {
	b := newBench("")
	b.refusal = &kube.Error{Code: http.StatusForbidden}
	b.Update(flood(0, 3), nil)
	b.pass(5 * time.Minute)
	if len(b.logged) != 1 || !strings.Contains(b.logged[0], "rbac --events") {
		t.Errorf("%q", b.logged)
	}
	b.refusal = nil
	if sent := b.pass(5 * time.Minute); len(sent) != 3 {
		t.Errorf("%+v", sent)
	}
}
