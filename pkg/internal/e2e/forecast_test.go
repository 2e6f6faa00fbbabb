package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/scan"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

const forecastTrials = 200

// aftermath is what a change did to one namespace, or would do.
type aftermath struct {
	// deleted are the claims and pods that went, besides the pods that the change itself removed.
	deleted                   string
	created, started, changed int
}

// The controller manager, with its garbage collector, and the scheduler are real. The kubelets are simulated.
func TestLongForecastAgreesWithTheControllers(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testcluster.Borrow(t, testcluster.Options{Controllers: true}))
	kubelets := map[string]*testcluster.Kubelet{}
	for _, name := range append([]string{"spare"}, homes...) {
		kubelets[name] = w.Simulate(fx.Node(name))
	}
	w.awaitUntaintedNodes()
	trials := w.startTrials()
	w.Patch(kubelets["cordoned"].Node, "spec: {unschedulable: true}")
	w.Patch(kubelets["tainted"].Node, "spec: {taints: [{key: dedicated, effect: NoSchedule}]}")
	kubelets["fenced"].Die()

	existing := byNamespace(w.List("v1", "PersistentVolumeClaim"), w.List("v1", "Pod"))
	outcome := w.forecastOf(trials)
	w.Patch(kubelets["fenced"].Node, "spec: {taints: [{key: node.kubernetes.io/out-of-service, value: nodeshutdown, effect: NoExecute}]}")
	for _, tr := range trials {
		if tr.home != "fenced" {
			w.evictLast(tr)
		}
	}

	w.awaitAgreement(func() []string { return w.disagreements(trials, outcome, existing) })

	seen := map[api.ConsequenceKind]int{}
	for _, tr := range trials {
		for kind := range kindsFor(tr, outcome) {
			seen[kind]++
		}
	}
	t.Logf("%d changes, with these consequences: %v", len(trials), seen)
	if seen[api.NotRecreated] < 10 || seen[api.CannotStart] < 10 || seen[api.ComesBackChanged] < 10 || seen[api.UnknownConsequence] > len(trials)/5 {
		t.Errorf("the changes prove too little: %v", seen)
	}
}

func (w *world) awaitUntaintedNodes() {
	w.Await("the nodes to lose their first taint", func() bool {
		return !slices.ContainsFunc(w.List("v1", "Node"), func(node fx.Object) bool { return node.Field("spec", "taints") != nil })
	})
}

// awaitAgreement polls for what should happen. What should not has as long as a Job waits before it replaces a pod.
func (w *world) awaitAgreement(compare func() []string) {
	var disagreements []string
	var agreedSince time.Time
	for deadline := time.Now().Add(3 * time.Minute); time.Now().Before(deadline); time.Sleep(2 * time.Second) {
		if disagreements = compare(); len(disagreements) > 0 || agreedSince.IsZero() {
			agreedSince = time.Now()
		} else if time.Since(agreedSince) > 12*time.Second {
			break
		}
	}
	for _, disagreement := range disagreements {
		w.t.Error(disagreement)
	}
}

// readLive runs a function on the cluster until it has all that it asks for.
func (w *world) readLive(run func(*state.View)) {
	schema := state.NewSchema()
	forecast.Inputs().AddTo(schema)
	connected, err := live.Connect(w.t.Context(), live.Options{Config: w.Config, Schema: schema, NoKubelets: true})
	must(w.t, err)
	views, err := source.Resolve(w.t.Context(), connected, (&scan.Runner{Source: connected, Schema: schema}).NewState(), run)
	must(w.t, err)
	if gaps := views[0].Gaps(); len(gaps) > 0 {
		w.t.Fatal(gaps)
	}
}

func byNamespace(lists ...[]fx.Object) map[string][]fx.Object {
	grouped := map[string][]fx.Object{}
	for _, object := range slices.Concat(lists...) {
		grouped[object.Namespace()] = append(grouped[object.Namespace()], object)
	}
	return grouped
}

func (w *world) startTrials() []*trial {
	var trials []*trial
	for seed := range forecastTrials {
		trials = append(trials, drawTrial(seed))
		trials[seed].create(w)
	}
	w.Await("every pod to run", func() bool {
		running := byNamespace(w.List("v1", "Pod", "status.phase=Running"))
		for _, tr := range trials {
			tr.before = running[tr.namespace]
		}
		return !slices.ContainsFunc(trials, func(tr *trial) bool { return len(tr.before) < tr.replicas })
	})
	for _, tr := range trials {
		tr.entangle(w)
	}
	w.Await("the controllers to see the new templates", func() bool {
		sets := slices.Concat(w.List("apps/v1", "StatefulSet"), w.List("apps/v1", "DaemonSet"), w.List("apps/v1", "Deployment"))
		return !slices.ContainsFunc(sets, func(set fx.Object) bool {
			return set.Field("metadata", "generation") != set.Field("status", "observedGeneration")
		})
	})
	return trials
}

// forecastOf forecasts the evictions together with the fence, because all are made at once.
func (w *world) forecastOf(trials []*trial) forecast.Outcome {
	var outcome forecast.Outcome
	w.readLive(func(v *state.View) {
		change := forecast.Change{Fence: []string{"fenced"}}
		for _, tr := range trials {
			if pod := state.Pods.Find(v, tr.namespace, tr.before[len(tr.before)-1].Name()); pod != nil && tr.home != "fenced" {
				change.Evict = append(change.Evict, pod)
			}
		}
		outcome = forecast.Of(v, change)
	})
	return outcome
}

func (w *world) evictLast(tr *trial) {
	pod := tr.before[len(tr.before)-1]
	eviction := fx.New("policy/v1", "Eviction", tr.key(pod.Name())).With("metadata: {uid: null, resourceVersion: null, creationTimestamp: null}")
	_, err := w.Resource(pod).Create(w.t.Context(), &unstructured.Unstructured{Object: eviction}, metav1.CreateOptions{}, "eviction")
	must(w.t, err)
	if tr.kind == "Job" {
		_ = w.SetStatus(pod, pod.With("status: {phase: Failed, conditions: null}")) // As its kubelet would, unless it is gone already.
	}
}

func kindsFor(tr *trial, outcome forecast.Outcome) map[api.ConsequenceKind]int {
	kinds := map[api.ConsequenceKind]int{}
	for _, c := range outcome.Consequences {
		if c.Objects[0].Namespace == tr.namespace {
			kinds[c.Kind]++
		}
	}
	return kinds
}

func (w *world) disagreements(trials []*trial, outcome forecast.Outcome, existing map[string][]fx.Object) []string {
	now := byNamespace(w.List("v1", "PersistentVolumeClaim"), w.List("v1", "Pod"))
	var wrong []string
	for _, tr := range trials {
		want, got := foretold(tr, outcome), observed(existing[tr.namespace], now[tr.namespace], outcome)
		if kindsFor(tr, outcome)[api.UnknownConsequence] > 0 {
			want = aftermath{deleted: want.deleted, created: got.created, started: got.started, changed: got.changed}
		}
		if got != want {
			wrong = append(wrong, fmt.Sprintf("%s\n  foretold %+v\n  happened %+v", tr, want, got))
		}
	}
	return wrong
}

func foretold(tr *trial, outcome forecast.Outcome) aftermath {
	var deleted []string
	for _, d := range outcome.Deleted {
		if d.Claim.Namespace == tr.namespace {
			deleted = append(deleted, d.Claim.Name)
		}
	}
	for _, pod := range outcome.Collected {
		if pod.Namespace == tr.namespace {
			deleted = append(deleted, pod.Name)
		}
	}
	slices.Sort(deleted)
	want := aftermath{deleted: strings.Join(deleted, " "), changed: kindsFor(tr, outcome)[api.ComesBackChanged]}
	for _, r := range outcome.Replacements {
		if r.Of.Namespace == tr.namespace {
			want.created++
			want.started += min(len(r.Nodes), 1)
		}
	}
	return want
}

func observed(before, now []fx.Object, outcome forecast.Outcome) aftermath {
	among := func(objects []fx.Object, object fx.Object) bool {
		return slices.ContainsFunc(objects, func(other fx.Object) bool { return other.UID() == object.UID() })
	}
	// A replacement that got to a claim first keeps it Terminating.
	lasting := slices.DeleteFunc(slices.Clone(now), func(object fx.Object) bool { return object.Field("metadata", "deletionTimestamp") != nil })
	var deleted []string
	for _, object := range before {
		removed := slices.ContainsFunc(outcome.Removed, func(pod *state.Pod) bool { return pod.UID.String() == object.UID() })
		switch {
		case removed && among(now, object):
			deleted = append(deleted, "not yet "+object.Name())
		case !removed && !among(lasting, object):
			deleted = append(deleted, object.Name())
		}
	}
	slices.Sort(deleted)
	got := aftermath{deleted: strings.Join(deleted, " ")}
	for _, pod := range now {
		if among(before, pod) {
			continue
		}
		got.created++
		if pod.Text("status", "phase") == "Running" {
			got.started++
		}
		if pod.Text("metadata", "labels", "version") == "new" {
			got.changed++
		}
	}
	return got
}
