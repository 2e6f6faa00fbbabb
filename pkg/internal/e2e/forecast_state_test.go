package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// One change applies manifests, drains two nodes and fences a third. kubectl, the controller manager and the scheduler are real.
func TestTheForecastStateIsWhatTheControllersLeave(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testcluster.Borrow(t, testcluster.Options{Controllers: true}))
	kubelets := map[string]*testcluster.Kubelet{}
	for _, name := range []string{"open", "drained-1", "drained-2", "fenced"} {
		kubelets[name] = w.Simulate(fx.Node(name))
	}
	all := scenes()
	old, manifests := w.stage(all)
	w.Simulate(fx.Node("spare"))
	w.awaitUntaintedNodes()
	kubelets["fenced"].Die()

	var before, foretold map[string][]string
	w.readLive(func(v *state.View) {
		options := dump.ManifestOptions{Paths: []string{"-"}, Stdin: strings.NewReader(manifests), Schema: state.NewSchema()}
		proposed, _, err := dump.ReadManifests(options)
		must(t, err)
		outcome := forecast.Of(v, forecast.Change{Apply: proposed.State, Drain: []string{"drained-1", "drained-2"}, Fence: []string{"fenced"}})
		before = inventory(v, old)
		foretold = inventory(v.Through(outcome.State), old)
	})
	for _, s := range all {
		if slices.Equal(before[s.namespace], foretold[s.namespace]) != s.unchanged {
			t.Errorf("%s: it has %q, and would have %q", s.namespace, before[s.namespace], foretold[s.namespace])
		}
	}

	w.endPodsBySignal(kubelets["drained-1"])
	w.Patch(kubelets["fenced"].Node, "spec: {taints: [{key: node.kubernetes.io/out-of-service, value: nodeshutdown, effect: NoExecute}]}")
	w.admin.shell(0, "kubectl cordon drained-1 drained-2")
	w.admin.piping(manifests).shell(0, "kubectl apply -f -")
	w.admin.shell(0, "kubectl drain drained-1 drained-2 --force --ignore-daemonsets --timeout=2m")

	w.awaitAgreement(func() []string {
		var happened map[string][]string
		w.readLive(func(v *state.View) { happened = inventory(v, old) })
		var wrong []string
		for _, s := range all {
			if want, got := foretold[s.namespace], happened[s.namespace]; !slices.Equal(want, got) {
				wrong = append(wrong, fmt.Sprintf("%s\n  foretold %q\n  happened %q", s.namespace, want, got))
			}
		}
		return wrong
	})
}

// stage creates the scenes, and returns the UIDs of their pods once those run, and all their manifests.
func (w *world) stage(all []scene) (pods map[string]bool, manifests string) {
	w.awaitUntaintedNodes()
	wanted := 0
	var proposed []fx.Object
	for _, s := range all {
		w.Create(fx.New("v1", "Namespace", s.namespace))
		for _, object := range s.objects {
			w.Create(object)
		}
		wanted += s.pods
		proposed = append(proposed, s.manifests...)
	}
	var running []fx.Object
	w.Await("every pod to run", func() bool {
		running = w.List("v1", "Pod", "status.phase=Running")
		return len(running) == wanted
	})
	pods = map[string]bool{}
	for _, pod := range running {
		pods[pod.UID()] = true
		if strings.HasPrefix(pod.Namespace(), "job-") {
			storage := sceneName(pod.Namespace()).storage("of-"+pod.Name(), "Delete")
			w.Create(storage[0])
			w.Create(storage[1].OwnedBy(pod))
		}
	}
	w.Await("every PVC to be Bound", func() bool {
		isBound := func(object fx.Object) bool { return object.Text("status", "phase") == "Bound" }
		storage := slices.Concat(w.List("v1", "PersistentVolumeClaim"), w.List("v1", "PersistentVolume"))
		return len(slices.DeleteFunc(storage, isBound)) == 0
	})
	return pods, manifest(proposed...)
}

// endPodsBySignal takes a simulated kubelet's place, because that one lets a deleted pod succeed.
func (w *world) endPodsBySignal(kubelet *testcluster.Kubelet) {
	kubelet.Become(testcluster.Stopped)
	w.Every(300*time.Millisecond, func() {
		for _, pod := range w.List("v1", "Pod", "spec.nodeName="+kubelet.Node.Name()) {
			if pod.Field("metadata", "deletionTimestamp") == nil {
				continue
			}
			failed := pod.With("status: {phase: Failed, conditions: null, containerStatuses: [{name: app, state: {running: null, terminated: {exitCode: 143}}}]}")
			if w.SetStatus(pod, failed) == nil {
				_ = w.ForceDelete(pod) // The next round tries again.
			}
		}
	})
}

// inventory describes each namespace's pods, PVCs and PVs. A new pod is known by its image and its node, because its name is random.
func inventory(v *state.View, old map[string]bool) map[string][]string {
	found := map[string][]string{}
	add := func(namespace, format string, args ...any) {
		found[namespace] = append(found[namespace], fmt.Sprintf(format, args...))
	}
	for pod := range state.Pods.Each(v) {
		if old[pod.UID.String()] {
			add(pod.Namespace, "pod %s", pod.Name)
		} else {
			add(pod.Namespace, "a new pod of %s, %s on %q", pod.Spec.Containers[0].Image, pod.Status.Phase(), pod.Spec.NodeName)
		}
	}
	for claim := range state.Claims.Each(v) {
		add(claim.Namespace, "PVC %s", claim.Name)
	}
	for volume := range state.Volumes.Each(v) {
		// No provisioner runs here, so a PV that one would erase stays behind.
		if erased := volume.Destructive() && volume.Status.Phase != "Bound"; !erased && volume.Spec.ClaimRef != nil {
			add(volume.Spec.ClaimRef.Namespace, "PV %s, %s under %s", volume.Name, volume.Status.Phase, volume.Spec.ReclaimPolicy)
		}
	}
	for _, lines := range found {
		slices.Sort(lines)
	}
	return found
}
