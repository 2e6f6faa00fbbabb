package e2e

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// A ReplicaSet that gets a pod back removes one of its own choosing. These tests are about what that one holds.

func (a *app) write(pod fx.Object) {
	_ = a.TryPatch(pod, fmt.Sprintf(`{"metadata": {"labels": {%q: "app"}}}`, testcluster.WrittenLabel))
}

func (a *app) turnUnready(pod fx.Object) { _ = a.SetStatus(pod, a.Get(pod).Readiness("False", 0)) }

func (a *app) newPods() []fx.Object {
	return slices.DeleteFunc(a.readyPods(), func(pod fx.Object) bool { return slices.Contains(uidsOf(a.first), pod.UID()) })
}

// attachedFirstPod returns one of the first pods that its ReplicaSet still has.
func (a *app) attachedFirstPod() fx.Object {
	return a.first[slices.IndexFunc(a.first, func(pod fx.Object) bool { return isControlled(a.Get(pod)) })]
}

func (a *app) wantAlive(pods ...fx.Object) {
	a.t.Helper()
	for _, pod := range pods {
		if !slices.Contains(uidsOf(a.pods()), pod.UID()) {
			a.t.Errorf("pod %s has been removed", pod.Name())
		}
	}
}

func TestPuttingAPodBackErasesNoFiles(t *testing.T) {
	t.Parallel()
	for name, choose := range map[string]func(*app) fx.Object{
		"the new pod": func(a *app) fx.Object { return a.newPods()[0] },
		"another replica that is not Ready": func(a *app) fx.Object {
			other := a.attachedFirstPod()
			a.turnUnready(other)
			return other
		},
		"the old pod, which is not Ready": func(a *app) fx.Object {
			old := a.first[slices.IndexFunc(a.first, func(pod fx.Object) bool { return !isControlled(a.Get(pod)) })]
			a.turnUnready(old)
			return old
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := controlled(t)
			a := w.startUnmanaged(fx.Workload("Deployment", "web", 2, webPod).With("spec: {minReadySeconds: 300}"))
			var holder fx.Object
			var once sync.Once
			hasWritten := func(r *http.Request) bool {
				if r.Method != http.MethodGet || len(a.newPods()) == 0 {
					return false
				}
				once.Do(func() {
					holder = choose(a)
					a.write(holder)
				})
				return true
			}
			w.signalAt(os.Interrupt, hasWritten, false, "repair", "--yes").exits(4).says("was not put back", holder.Name())

			next := w.run(1, "repair", "--yes", "--rules=replacement").says("pod default/" + holder.Name() + " would lose")
			a.wantAlive(append(a.first, holder)...)

			w.shell(0, next.commands("kubectl safety repair")[0])
			w.Await("that pod to go", func() bool { return len(a.pods()) == 2 && !slices.Contains(uidsOf(a.pods()), holder.UID()) })
		})
	}
}

func TestANewPodThatNeverServedIsTakenBackWithItsFiles(t *testing.T) {
	w := controlled(t)
	a := w.startUnmanaged(deployment(webPod))
	a.startAs(func(pod fx.Object) fx.Object {
		a.write(pod)
		return a.managed(pod).Readiness("False", 0).With("status: {startTime: %q}", fx.Ago(0))
	})
	w.run(4, "repair", "--yes", "--verify-timeout=3s").says("was put back")
	a.wantFirstPods()
}

func TestAPodIsPutBackAlthoughTheAPIServerStalls(t *testing.T) {
	const stall = 35 * time.Second
	w := controlled(t)
	a := w.startUnmanaged(deployment(webPod))
	a.startAs(func(pod fx.Object) fx.Object { return a.managed(pod).Readiness("False", 0) })
	var podPatches atomic.Int32
	recovered := make(chan struct{})
	w.Front.Intercept(func(out http.ResponseWriter, r *http.Request, next http.Handler) {
		// The first patch detaches the pod, and the second begins to put it back.
		if patchOfAPod(r) && podPatches.Add(1) == 2 {
			time.AfterFunc(stall, func() { close(recovered) })
		}
		if podPatches.Load() >= 2 {
			<-recovered
		}
		next.ServeHTTP(out, r)
	})
	w.run(4, "repair", "--yes", "--verify-timeout=3s").says("was put back")
	a.wantFirstPods()
}

func TestAReplacementThatFailsAfterItsTrialKeepsTheOtherReplicas(t *testing.T) {
	w := controlled(t)
	a := w.startUnmanaged(fx.Workload("Deployment", "web", 3, webPod))
	a.startAs(func(pod fx.Object) fx.Object {
		for _, earlier := range a.newPods() {
			a.turnUnready(earlier)
		}
		return a.managed(pod)
	})
	firstLeft := func() int {
		return len(slices.DeleteFunc(a.pods(), func(pod fx.Object) bool { return !slices.Contains(uidsOf(a.first), pod.UID()) }))
	}
	w.run(4, "repair", "--yes", "--verify-timeout=3s").says("is no longer Ready")
	if firstLeft() != 2 {
		t.Fatalf("%d of the first pods are left, want 2", firstLeft())
	}

	// Nor does a later run go on while a replica is not Ready.
	w.try("repair", "--yes", "--rules=replacement")
	w.Await("the ReplicaSet to have all its pods", func() bool {
		pods := a.pods()
		return len(pods) == 3 && !slices.ContainsFunc(pods, func(pod fx.Object) bool { return !isControlled(pod) })
	})
	a.turnUnready(a.newPods()[0])
	w.run(1, "repair", "--yes").says("--accept replicas-unavailable")
	if firstLeft() != 2 {
		t.Errorf("%d of the first pods are left, want 2", firstLeft())
	}
}
