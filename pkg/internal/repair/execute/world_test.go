package execute

import (
	"errors"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/guard"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/journal"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/plan"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/scan"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// A ticket is repaired by writing each of its wanted marks. No patch is harmless to repeat, so the marks show every write that landed.
type ticket struct {
	state.Meta `json:"metadata"`
	Spec       struct {
		Wanted []string `json:"wanted"`
		Marks  []string `json:"marks"`
		// Locked tickets are written under the Lease.
		Locked bool `json:"locked"`
		// Withdrawn makes Prepare refuse, and Stuck keeps Done from ever being true.
		Withdrawn bool `json:"withdrawn"`
		Stuck     bool `json:"stuck"`
	} `json:"spec"`
}

var tickets = state.Define[ticket](state.Kind{Group: "example.test", Version: "v1", Name: "Ticket", Resource: "tickets", Namespaced: true})

func newTicket(name string) fx.Object {
	return fx.New("example.test/v1", "Ticket", "default/"+name).With("spec: {wanted: [first], marks: []}")
}

func newLease() fx.Object { return fx.New("coordination.k8s.io/v1", "Lease", "kube-system/allocator") }

// The first mark ends the finding, so only the journal can tell that a second is owed.
var unmarked = &check.Rule{
	ID: "test.unmarked", Severity: check.Warning, Inputs: check.Inputs{Requires: tickets.Kind},
	Check: func(p *check.Pass) {
		for _, t := range tickets.All(p.View) {
			if len(t.Spec.Marks) == 0 {
				plan := func(*check.Pass) *check.Repair { return markAll(t) }
				p.Report(check.Finding{Subject: t.Name, Objects: []state.Ref{tickets.Ref(t)}, Plan: plan})
			}
		}
	},
	Resume: func(p *check.Pass, f check.Finding) *check.Repair {
		if t, presence := tickets.Get(p.View, "default", f.Subject); presence == state.Present {
			return markAll(t)
		}
		return nil
	},
}

func markAll(t *ticket) *check.Repair {
	repair := &check.Repair{Title: "Mark " + t.Name, Group: "all"}
	for _, mark := range t.Spec.Wanted {
		step := markStep(t, mark)
		if t.Spec.Locked {
			step.Locks = []state.Ref{state.NodeLeases.Named("kube-system", "allocator")}
		}
		repair.Steps = append(repair.Steps, step)
	}
	return repair
}

func markStep(planned *ticket, mark string) check.Step {
	return check.Step{
		Action: check.Patch, Target: tickets.Ref(planned), Item: mark,
		Prepare: func(v *state.View) (*check.Write, error) {
			t, presence := tickets.Get(v, planned.Namespace, planned.Name)
			switch {
			case presence != state.Present:
				return nil, check.ErrUnknown
			case slices.Contains(t.Spec.Marks, mark):
				return nil, nil
			case t.Spec.Withdrawn:
				return nil, errors.New("the ticket has been withdrawn")
			}
			return &check.Write{Version: t.ResourceVersion, Patch: []check.PatchOp{{Op: "add", Path: "/spec/marks/-", Value: check.JSON(mark)}}}, nil
		},
		Done: func(*state.View) error {
			if planned.Spec.Stuck {
				return errors.New("it is stuck")
			}
			return nil
		},
	}
}

var sick = &check.Rule{
	ID: "test.sick", Severity: check.Warning,
	Check: func(p *check.Pass) {
		for _, pod := range state.Pods.Where(p.View, func(pod *state.Pod) bool { return pod.Labels().Has("sick") }) {
			p.Report(check.Finding{Subject: pod.Key(), Objects: []state.Ref{state.Pods.Ref(pod)}, Plan: func(*check.Pass) *check.Repair {
				return &check.Repair{Title: "Evict", Steps: []check.Step{steps.Evict(pod, "it is sick", nil)}}
			}})
		}
	},
}

const verifyTimeout = 5 * time.Minute

// world is a server, and a user with a journal.
type world struct {
	*server
	journal string
}

// inWorld runs a test on a clock that jumps ahead whenever all is waiting.
func inWorld(t *testing.T, objects []fx.Object, test func(*world)) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	journal := filepath.Join(t.TempDir(), "journal.jsonl")
	synctest.Test(t, func(t *testing.T) {
		s := &server{t: t, schema: catalog.Schema(), objects: map[string]fx.Object{}}
		guard.Reads().AddTo(s.schema)
		for _, object := range append(objects, fx.Node("node-1"), fx.Pod("bystander", "node-1")) {
			s.put(object)
		}
		test(&world{server: s, journal: journal})
	})
}

var catalog = check.Catalog{{Name: "test", Rules: []*check.Rule{unmarked, sick}}}

func (w *world) plan() (*plan.Session, *plan.Plan) {
	w.t.Helper()
	session := &plan.Session{
		Runner:  &scan.Runner{Source: w.server, Schema: w.schema, Rules: catalog.Rules()},
		Catalog: catalog, Config: &rest.Config{Host: "http://127.0.0.1", Transport: w.server},
		VerifyTimeout: verifyTimeout, JournalPath: w.journal, Progress: func(string) {}, Log: func(string) {},
	}
	result, err := scan.Run(w.t.Context(), session.Runner, scan.Filter{})
	if err != nil {
		w.t.Fatal(err)
	}
	p, err := session.Plan(w.t.Context(), result)
	if err != nil {
		w.t.Fatal(err)
	}
	return session, p
}

// repair plans and applies. It expects one repair, with this outcome and a note that has these words.
func (w *world) repair(want api.Outcome, note string) {
	w.t.Helper()
	session, p := w.plan()
	w.apply(session, p, want, note)
}

func (w *world) apply(session *plan.Session, p *plan.Plan, want api.Outcome, note string) {
	w.t.Helper()
	if err := Apply(w.t.Context(), session, p, false); err != nil {
		w.t.Fatal(err)
	}
	if len(p.Repairs) != 1 || p.Repairs[0].Outcome != want || !strings.Contains(strings.Join(p.Repairs[0].Notes, " "), note) {
		w.t.Errorf("want one repair that is %s, with %q: %s, blocked %s", want, note, fx.JSON(p.Repairs), fx.JSON(p.Blocked))
	}
}

// hasMarks judges by the stored object.
func (w *world) hasMarks(t fx.Object, want ...string) {
	w.t.Helper()
	if got := fx.JSON(w.get(t).Field("spec", "marks")); got != fx.JSON(append([]string{}, want...)) {
		w.t.Errorf("%s has the marks %s, want %q", t.Name(), got, want)
	}
}

// onWrite lets a function handle the writes other than to Leases, which it gets with their number, from 1.
func (w *world) onWrite(handle func(n int, pass func() *http.Response) (*http.Response, error)) *atomic.Int32 {
	var count atomic.Int32
	w.intercept = func(c call, pass func() *http.Response) (*http.Response, error) {
		if c.isLease() {
			return pass(), nil
		}
		return handle(int(count.Add(1)), pass)
	}
	return &count
}

// results returns what the journal says of each write.
func (w *world) results() []api.WriteResult {
	entries, err := journal.Read(w.journal)
	if err != nil {
		w.t.Fatal(err)
	}
	var results []api.WriteResult
	for _, entry := range entries {
		if entry.Event == api.ResultEvent {
			results = append(results, entry.Result)
		}
	}
	return results
}
