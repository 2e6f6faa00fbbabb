package e2e

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// These tests kill a run while it replaces a pod, and judge what the next run makes of that.

func TestAKilledReplacementIsReversedWhateverHappensMeanwhile(t *testing.T) {
	t.Parallel()
	rollOut := func(a *app) {
		a.Patch(a.workload, "spec: {template: {metadata: {labels: {version: '2'}}}}")
		a.Await("the rollout", func() bool { return strings.Count(fx.JSON(a.readyPods()), `"version":"2"`) == 2 && len(a.pods()) == 3 })
	}
	for name, c := range map[string]struct {
		at        func(*http.Request) bool
		after     bool
		meanwhile func(*app)
		// replicas are wanted in the end.
		replicas int
	}{
		"before the label goes": {at: patchOfAPod, replicas: 2},
		"after the label went":  {at: patchOfAPod, after: true, replicas: 2},
		"before the eviction":   {at: anEviction, replicas: 2},
		"after the eviction":    {at: anEviction, after: true, replicas: 2},
		"a rollout":             {at: anEviction, meanwhile: rollOut, replicas: 2},
		"a rollout that keeps no history": {at: anEviction, replicas: 2, meanwhile: func(a *app) {
			a.Patch(a.workload, "spec: {revisionHistoryLimit: 0}")
			rollOut(a)
			a.Await("the old ReplicaSet to go", func() bool { return len(a.List("apps/v1", "ReplicaSet")) == 1 })
		}},
		"a scale to 0":  {at: anEviction, meanwhile: func(a *app) { a.Patch(a.workload, "spec: {replicas: 0}") }},
		"a scale to 3":  {at: anEviction, meanwhile: func(a *app) { a.Patch(a.workload, "spec: {replicas: 3}") }, replicas: 3},
		"it is deleted": {at: anEviction, meanwhile: func(a *app) { a.Delete(a.workload); a.awaitPods(0) }},
	} {
		t.Run(name, func(t *testing.T) {
			w := controlled(t)
			a := w.startUnmanaged(fx.Workload("Deployment", "web", 2, webPod))
			w.signalAt(os.Kill, c.at, c.after, "repair", "--yes")
			if c.meanwhile != nil {
				c.meanwhile(a)
			}
			// The next run may be on another machine, and for other rules.
			next := newUser(t)
			next.kubeconfig = w.kubeconfig
			next.try("repair", "--yes", "--rules=volume")
			a.awaitPods(c.replicas)

			next.run(0, "repair", "--yes")
			if left := uidsOf(a.awaitPods(c.replicas)); slices.ContainsFunc(uidsOf(a.first), func(uid string) bool { return slices.Contains(left, uid) }) {
				t.Errorf("a first pod is among %q", left)
			}
		})
	}
}

func TestTheSameCommandFinishesAKilledReplacement(t *testing.T) {
	w := controlled(t)
	a := w.startUnmanaged(fx.Workload("Deployment", "web", 1, webPod))
	only := "--only=" + w.expect(unmanagedRule + " default/" + a.first[0].Name()).Findings[0].ID
	w.signalAt(os.Kill, anEviction, false, "repair", "--yes", only)
	w.Front.Advance(time.Minute)
	w.run(1, "scan").says("replacement.unfinished", "was interrupted")
	w.Front.Advance(-time.Minute)
	w.run(1, "repair", "--yes", only).says("repaired Return pod")
	a.wantFirstPods()
}

// killBeforeTheEviction leaves one of two pods detached. It deletes the run's Lease, which the next run would wait out.
func (w *world) killBeforeTheEviction() *app {
	a := w.startUnmanaged(fx.Workload("Deployment", "web", 2, webPod))
	w.signalAt(os.Kill, anEviction, false, "repair", "--yes")
	for _, lease := range w.List("coordination.k8s.io/v1", "Lease", "metadata.namespace=default") {
		w.Delete(lease)
	}
	return a
}

// scaleUpBefore holds up a request until a third replica runs beside the detached pod.
func (a *app) scaleUpBefore(matches func(*http.Request) bool) {
	awaitTheNextSecond()
	a.before(matches, func() {
		a.Patch(a.workload, "spec: {replicas: 3}")
		a.Await("the new replica", func() bool { return strings.Count(fx.JSON(a.pods()), `"phase":"Running"`) == 4 })
	})
}

// theRecheck matches the first request after the plan, which asks who the user is.
func theRecheck(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/selfsubjectreviews") }

func TestThePodIsPutBackThoughAScaleOvertakesThePlan(t *testing.T) {
	t.Parallel()
	notReady := func(pod fx.Object) fx.Object { return pod.RunningFor(0).Readiness("False", 0) }
	for name, c := range map[string]struct {
		at    func(*http.Request) bool
		start func(fx.Object) fx.Object
	}{
		"before the recheck":                   {at: theRecheck},
		"after the recheck":                    {at: takingALease},
		"after it, with a pod that is unready": {at: takingALease, start: notReady},
	} {
		t.Run(name, func(t *testing.T) {
			a := controlled(t).killBeforeTheEviction()
			if c.start != nil {
				a.startAs(c.start)
			}
			a.scaleUpBefore(c.at)
			a.run(0, "repair", "--yes", "--rules=volume").says("repaired Return pod")
			left := uidsOf(a.awaitPods(3))
			if slices.ContainsFunc(uidsOf(a.first), func(uid string) bool { return !slices.Contains(left, uid) }) {
				t.Errorf("the pods are %q, and the first were %q", left, uidsOf(a.first))
			}
		})
	}
}

func TestAPodThatIsLeftDetachedIsNoAllClear(t *testing.T) {
	a := controlled(t).killBeforeTheEviction()
	a.run(1, "repair", "--dry-run", "--rules=volume").says("Return pod")

	// A saved plan permits only the pod that it names to go.
	a.run(1, "repair", "--save=plan.json", "--rules=volume")
	a.scaleUpBefore(theRecheck)
	a.run(1, "repair", "--yes", "--plan=plan.json", "--rules=volume").says("dropped Return pod", "is not finished").neverSays("No problems found")
	if pods := a.readyPods(); len(pods) != 4 {
		t.Errorf("%d of 4 pods are left", len(pods))
	}
}
