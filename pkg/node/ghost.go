package node

import (
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Ghost is a pod that a node has and the API does not.
type Ghost struct {
	// Pod has the full spec if the kubelet still wants the pod, else names only.
	*state.Pod
	Node string
	// Containers are those that run now. There are none in a bare sandbox.
	Containers []state.Container
	// Wanted means that the kubelet believes in the pod and will restart it.
	Wanted bool
	// Blind means that the runtime could not be seen, only the kubelet's wish.
	Blind bool
	// Successor is the API's pod of the same name, if there is one.
	Successor *state.Pod
	// Evidence is nil where the kubelet shows the ghost.
	Evidence *evidence.Node
}

// Ghosts returns the pods on nodes that the API, asked afterwards, does not have.
// Node evidence shows them where a kubelet did not say what it runs.
func Ghosts(v *state.View) []Ghost { return ghosts(v) }

var ghosts = state.Derive(func(v *state.View) []Ghost {
	found := ghostsInEvidence(v)
	proven := map[[2]string]bool{}
	for _, ghost := range found {
		proven[[2]string{ghost.Node, ghost.UID.String()}] = true
	}
	for _, ghost := range ghostsOfKubelets(v) {
		if !proven[[2]string{ghost.Node, ghost.UID.String()}] {
			found = append(found, ghost)
		}
	}
	return found
})

func ghostsOfKubelets(v *state.View) []Ghost {
	answers := Kubelets(v)
	var found []Ghost
	for _, record := range state.Nodes.All(v) {
		for _, pod := range answers.Running[record.Name] {
			if ghost, ok := ghostOfKubelet(v, record.Name, pod); ok {
				ghost.Containers = pod.Spec.Containers
				found = append(found, ghost)
			}
		}
	}
	for _, record := range answers.Blind {
		desired, ok := v.Desired(record.Name)
		if ok && desired.Outcome != state.Complete {
			noteUnread(v, record, desired)
		}
		for _, pod := range desired.Pods {
			if ghost, ok := ghostOfKubelet(v, record.Name, pod); ok && !pod.Finished() {
				ghost.Blind = true
				found = append(found, ghost)
			}
		}
	}
	return found
}

func ghostOfKubelet(v *state.View, name string, pod *state.Pod) (Ghost, bool) {
	if isListed(v, pod) || pod.HasStaticUID() {
		return Ghost{}, false
	}
	desired, ok := v.Desired(name)
	if !ok {
		return Ghost{}, false
	}
	ghost := Ghost{Pod: pod, Node: name}
	for _, wanted := range desired.Pods {
		if wanted.UID == pod.UID {
			ghost.Pod, ghost.Wanted = wanted, true
		}
	}
	if ghost.Static() {
		return Ghost{}, false
	}
	if desired.Outcome != state.Complete && strings.HasSuffix(pod.Name, "-"+name) {
		v.Gap("pod %s may be a static pod, and the kubelet of %s could not be queried to confirm that: %s", pod.Key(), name, desired.Reason)
		return Ghost{}, false
	}
	ghost.Successor, ok = NotInAPI(v, pod)
	return ghost, ok
}

// NotInAPI reports that a fresh read does not find a pod that a node has. It also returns the pod that has its name now, or nil.
func NotInAPI(v *state.View, pod *state.Pod) (successor *state.Pod, gone bool) {
	if isListed(v, pod) {
		return nil, false
	}
	current, presence := state.Pods.Get(v, pod.Namespace, pod.Name)
	if presence == state.Unknown || presence == state.Present && current.RuntimeUID() == pod.UID {
		return nil, false
	}
	return current, true
}

func isListed(v *state.View, pod *state.Pod) bool {
	listed := state.Pods.Find(v, pod.Namespace, pod.Name)
	return listed != nil && listed.RuntimeUID() == pod.UID
}

func ghostsInEvidence(v *state.View) []Ghost {
	var found []Ghost
	for _, proof := range evidence.All(v) {
		if _, answered := Kubelets(v).Running[proof.Name]; answered {
			continue
		}
		sandboxes, _ := evidence.Sandboxes.Of(v, proof)
		for _, sandbox := range sandboxes {
			if ghost, ok := ghostInEvidence(v, proof, sandbox); ok {
				found = append(found, ghost)
			}
		}
	}
	return found
}

func ghostInEvidence(v *state.View, proof *evidence.Node, sandbox evidence.Sandbox) (Ghost, bool) {
	// A dump that is older than the sandbox cannot have its pod.
	if len(sandbox.Containers) == 0 || sandbox.Static || sandbox.Created >= v.Now() {
		return Ghost{}, false
	}
	// The pod that collected the evidence is in it, and was seen to end.
	if strings.HasPrefix(sandbox.Name, evidence.CollectorPrefix) {
		return Ghost{}, false
	}
	pod := podOf(sandbox)
	successor, gone := NotInAPI(v, pod)
	if !gone {
		return Ghost{}, false
	}
	// The pod may simply have been deleted, and stopped, after the evidence was collected.
	replacedBefore := successor != nil && proof.Time.Sub(successor.Created) > evidence.ClockSlack
	if !replacedBefore && !kubeletIdleSince(v, proof) {
		if !v.Waiting() {
			v.AddUnchecked(state.Gap{
				Text: "some pods that were running on " + proof.Name + " when its node evidence was collected have since been deleted", Node: proof.Name,
				Remedy: "collect the node evidence again; if it still shows those pods, they are ghost pods",
			})
		}
		return Ghost{}, false
	}
	ghost := Ghost{Pod: pod, Node: proof.Name, Successor: successor, Evidence: proof}
	for _, name := range sandbox.Containers {
		ghost.Containers = append(ghost.Containers, state.Container{Name: name})
	}
	return ghost, true
}

// kubeletIdleSince reports a kubelet that has not worked since the evidence was collected, and so has stopped nothing.
func kubeletIdleSince(v *state.View, proof *evidence.Node) bool {
	lease := leaseOf(v, proof.Name)
	if lease == nil && !state.NodeLeases.Whole(v) || lease != nil && lease.Spec.RenewTime > proof.Time {
		return false
	}
	read, _ := v.Runtime(proof.Name)
	return read.Outcome == state.Refused || pulse(v, proof.Name) == state.Frozen
}
