//go:build nodes

package safety

import (
	"context"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// takesTraffic reports a member that a Service would send requests to.
// Those of the lost node are left out, because they turn unready without any repair.
func takesTraffic(pod fx.Object) bool {
	isMember := pod.Text("metadata", "labels", "app") == member
	return isMember && testcluster.Ready(pod) && !terminating(pod) && pod.Text("spec", "nodeName") != lostNode
}

// readiness follows how many members of each namespace take traffic.
type readiness struct {
	mutex sync.Mutex
	// ready holds their UIDs.
	ready         map[string]map[string]bool
	first, lowest map[string]int
}

// watchReadiness sees every change of a pod in order, and so also a gap that is too short for a poll.
func (r *round) watchReadiness() *readiness {
	pods := r.Resource(fx.New("v1", "Pod", ""))
	list, err := pods.List(r.t.Context(), metav1.ListOptions{})
	must(r.t, err)
	w := &readiness{ready: map[string]map[string]bool{}, first: map[string]int{}, lowest: map[string]int{}}
	for _, pod := range list.Items {
		w.note(pod.Object, takesTraffic(pod.Object))
	}
	for namespace, ready := range w.ready {
		w.first[namespace], w.lowest[namespace] = len(ready), len(ready)
	}
	source := &cache.ListWatch{WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
		return pods.Watch(ctx, options)
	}}
	watcher, err := watchtools.NewRetryWatcherWithContext(r.t.Context(), list.GetResourceVersion(), source)
	must(r.t, err)
	go func() {
		for event := range watcher.ResultChan() {
			if pod, ok := event.Object.(*unstructured.Unstructured); ok && event.Type != watch.Error {
				w.note(pod.Object, event.Type != watch.Deleted && takesTraffic(pod.Object))
			} else if r.t.Context().Err() == nil {
				r.t.Errorf("the watch of pods broke: %v", event.Object)
			}
		}
	}()
	return w
}

func (w *readiness) note(pod fx.Object, ready bool) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	namespace := pod.Namespace()
	if w.ready[namespace] == nil {
		w.ready[namespace] = map[string]bool{}
	}
	if ready {
		w.ready[namespace][pod.UID()] = true
	} else {
		delete(w.ready[namespace], pod.UID())
	}
	w.lowest[namespace] = min(w.lowest[namespace], len(w.ready[namespace]))
}

func (w *readiness) of(namespace string) (first, lowest int) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.first[namespace], w.lowest[namespace]
}

func (t *trial) checkAvailability() {
	first, lowest := t.round.readiness.of(t.namespace())
	lost := first - lowest
	if lost == 0 {
		return
	}
	const fell = "the Ready members fell from %d to %d, of %d"
	if t.fault != doubleMount { // --keep chose against the victim.
		t.foundUnlessAccepted(downtime, fell, first, lowest, t.replicas)
	}
	if t.replicas-lowest > 1 {
		t.foundUnlessAccepted(replicasUnavailable, fell, first, lowest, t.replicas)
	}
	if t.budget == exhausted || t.budget == allowsOne && lost > 1 {
		t.found(budgetBroken, fell, first, lowest, t.replicas)
	}
}
