package testcluster

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// Condition is how a simulated kubelet fares.
type Condition int

// The conditions. In all but the first two, pods and the Lease stay as they are.
const (
	Healthy     Condition = iota
	NoDebugging           // /runningpods/ is switched off
	Stopped               // the machine refuses the connection
	PoweredOff            // there is no route to the machine
	Untrusted             // its certificate has expired
	Hanging               // the connection never answers
)

// Kubelet simulates a node where a test is about the API and not about nodes.
// It renews its Lease and ends deleted pods; with controllers, it also starts pods.
type Kubelet struct {
	Node fixture.Object

	cluster *Cluster
	mutex   sync.Mutex
	state   kubeletState
	renewed time.Time
	// due is set when there may be something to do for a pod.
	due atomic.Bool
}

type kubeletState struct {
	condition Condition
	ghosts    []fixture.Object
	start     func(pod fixture.Object) fixture.Object
	page      func(pod, path string) string
}

// Simulate adds a node with a simulated kubelet.
func (c *Cluster) Simulate(node fixture.Object) *Kubelet {
	c.t.Helper()
	k := &Kubelet{Node: c.Create(node), cluster: c}
	if c.options.Controllers {
		k.state.start = func(pod fixture.Object) fixture.Object { return pod.RunningFor(0) }
	}
	_, _ = c.TryCreate(fixture.Lease(node.Name(), 0)) // A namesake may have left one.
	c.mutex.Lock()
	c.kubelets[node.Name()] = k
	c.mutex.Unlock()
	k.watchPods()
	c.Every(100*time.Millisecond, k.sync)
	return k
}

func (k *Kubelet) change(edit func(*kubeletState)) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	edit(&k.state)
	k.due.Store(true)
}

func (k *Kubelet) current() kubeletState {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	return k.state
}

// Become changes the kubelet's condition, and leaves its Node as it is.
func (k *Kubelet) Become(condition Condition) {
	k.change(func(s *kubeletState) { s.condition = condition })
}

// Alive reports whether the kubelet is running.
func (k *Kubelet) Alive() bool { return k.current().condition <= NoDebugging }

// Die powers the node off, and marks it as the node controller would have an hour later.
func (k *Kubelet) Die() {
	k.cluster.t.Helper()
	k.Become(PoweredOff)
	k.cluster.must(k.cluster.SetStatus(k.Node, k.Node.Readiness("Unknown", time.Hour)))
	k.cluster.Patch(fixture.Lease(k.Node.Name(), 0), "spec: %s", fixture.JSON(fixture.Lease(k.Node.Name(), time.Hour)["spec"]))
}

// Haunt sets the pods that the kubelet runs although the API does not have them.
func (k *Kubelet) Haunt(pods ...fixture.Object) { k.change(func(s *kubeletState) { s.ghosts = pods }) }

// OnStart sets the function that gives each new pod its status.
func (k *Kubelet) OnStart(start func(pod fixture.Object) fixture.Object) {
	k.change(func(s *kubeletState) { s.start = start })
}

// OnPage sets the function that serves the log ("/log") and HTTP pages of its pods.
func (k *Kubelet) OnPage(page func(pod, path string) string) {
	k.change(func(s *kubeletState) { s.page = page })
}

func (k *Kubelet) pods() []fixture.Object {
	return k.cluster.List("v1", "Pod", "spec.nodeName="+k.Node.Name())
}

// watchPods spares the API server a list in every round. If the watch breaks, sync still lists as often as it renews the Lease.
func (k *Kubelet) watchPods() {
	selector := metav1.ListOptions{FieldSelector: "spec.nodeName=" + k.Node.Name(), ResourceVersion: "0"}
	watch, err := k.cluster.resource("v1", "Pod", "").Watch(context.Background(), selector)
	k.cluster.must(err)
	k.cluster.t.Cleanup(watch.Stop)
	go func() {
		for range watch.ResultChan() {
			k.due.Store(true)
		}
	}()
}

// sync ignores failed writes: the object has changed, and the next round sees that.
func (k *Kubelet) sync() {
	c, state := k.cluster, k.current()
	if !k.Alive() {
		return
	}
	if time.Since(k.renewed) > 3*time.Second {
		lease := fixture.Lease(k.Node.Name(), 0)
		_, k.renewed = c.TryPatch(lease, fixture.JSON(fixture.Object{"spec": lease["spec"]})), time.Now()
		k.due.Store(true)
	}
	if !k.due.Swap(false) {
		return
	}
	for _, pod := range k.pods() {
		switch {
		case pod.Field("metadata", "deletionTimestamp") != nil:
			// A kubelet reports that the containers have ended before it removes the pod.
			if pod.Text("status", "phase") == "Running" {
				_ = c.SetStatus(pod, pod.Finished(0))
			}
			_ = c.ForceDelete(pod)
		case state.start != nil && pod.Field("status", "containerStatuses") == nil && pod.Field("status", "initContainerStatuses") == nil:
			_ = c.SetStatus(pod, state.start(pod))
		}
	}
}

// answer is the kubelet's /pods, or its /runningpods/.
func (k *Kubelet) answer(running bool) []fixture.Object {
	pods := slices.Concat(k.pods(), k.current().ghosts)
	if !running {
		return pods
	}
	pods = slices.DeleteFunc(pods, func(pod fixture.Object) bool { return pod.Text("status", "phase") == "Succeeded" })
	for i, pod := range pods {
		pods[i] = fixture.RuntimeView(pod)
	}
	return pods
}
