package node

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Answers is what the kubelets say they run.
type Answers struct {
	// Running holds the answer of each node that gave one.
	Running map[string][]*state.Pod
	// Blind are the nodes with debug handlers off, which tell only what they want to run.
	Blind []*state.Node
	// Silent are the nodes that were asked in vain.
	Silent []*state.Node
	// Denied says why no kubelet could be asked, if none could.
	Denied string
}

// Kubelets asks every node. What that leaves unseen makes the caller's rule incomplete.
func Kubelets(v *state.View) *Answers { return kubelets(v) }

var kubelets = state.Derive(func(v *state.View) *Answers {
	all := &Answers{Running: map[string][]*state.Pod{}}
	var denial state.Read
	for _, record := range state.Nodes.All(v) {
		if record.Virtual() {
			continue
		}
		read, ok := v.Runtime(record.Name)
		switch {
		case !ok, read.Outcome == state.NotServed: // The latter was deleted since it was listed.
		case read.Outcome == state.Complete:
			all.Running[record.Name] = read.Pods
		case read.Outcome == state.Unsupported:
			all.Blind = append(all.Blind, record)
			noteBlind(v, record, read)
		case read.Denied():
			denial = read
			noteDenied(v, record, read)
		default:
			all.Silent = append(all.Silent, record)
			noteSilent(v, record, read)
		}
	}
	if len(all.Running)+len(all.Blind)+len(all.Silent) == 0 {
		all.Denied = denial.Reason
	}
	// Whoever may not ask any kubelet has been told so, and loses nothing more by a deleted Node.
	if all.Denied == "" || len(evidence.All(v.Quietly())) > 0 && !denial.Declined() {
		noteDeleted(v)
	}
	return all
})

// Runs reports whether a pod has running containers according to its kubelet,
// and whether the kubelet has said. Its answer says nothing of a pod that started just before it, or since.
func Runs(v *state.View, pod *state.Pod) (runs, known bool) {
	running, known := Kubelets(v).Running[pod.Spec.NodeName]
	uid := pod.RuntimeUID()
	for _, candidate := range running {
		if candidate.UID == uid && len(candidate.Spec.Containers) > 0 {
			return true, true
		}
	}
	return false, known && !startedSinceAnswer(v, pod)
}

func startedSinceAnswer(v *state.View, pod *state.Pod) bool {
	started := pod.Started()
	return pod.Running() && v.KubeletAsked(pod.Spec.NodeName).Sub(started) < state.RuntimeLag && started.Sub(v.Now()) < state.RuntimeLag
}

// RunsEndedPod reports that a kubelet's answer has containers of a pod that has finished, or that neither it nor the API has.
// That is so for a few seconds after any pod ends, because the answer comes from a cache.
func RunsEndedPod(v *state.View, name string) bool {
	for _, pod := range Kubelets(v).Running[name] {
		if len(pod.Spec.Containers) == 0 {
			continue
		}
		if isListed(v, pod) && state.Pods.Find(v, pod.Namespace, pod.Name).Finished() {
			return true
		}
		if ghost, ok := ghostOfKubelet(v, name, pod); ok && !ghost.Wanted {
			return true
		}
	}
	return false
}

// HoldsResources reports a pod that runs, or is in a crash loop: its volumes stay mounted between restarts.
// LastKnown means that its node cannot say whether that is still so. A kubelet's word outranks the API's.
func HoldsResources(v *state.View, pod *state.Pod) (holds, lastKnown bool) {
	runs, known := Runs(v, pod)
	// A kubelet that has heard of a deletion restarts nothing.
	restarts := pod.Restarting() && !pod.Terminating()
	switch {
	case known:
		isItsSandbox := func(sandbox *state.Pod) bool { return sandbox.UID == pod.RuntimeUID() }
		return runs || restarts && slices.ContainsFunc(Kubelets(v).Running[pod.Spec.NodeName], isItsSandbox), false
	case Healthy(v, pod.Spec.NodeName):
		return pod.Running() || restarts, false
	}
	return pod.Live(), true
}

// Pods returns what a node is seen to have, whatever the API says. Where its kubelet does
// not say, node evidence of any age can show a pod, but never shows that there is none.
func Pods(v *state.View, name string) []*state.Pod {
	read, _ := v.Runtime(name)
	switch read.Outcome {
	case state.Complete:
		return read.Pods
	case state.Unsupported:
		read, _ = v.Desired(name)
	}
	return slices.Concat(read.Pods, podsInEvidence(v.Quietly(), name))
}

func podsInEvidence(v *state.View, name string) []*state.Pod {
	proof := evidence.Of(v, name)
	if proof == nil {
		return nil
	}
	var pods []*state.Pod
	sandboxes, _ := evidence.Sandboxes.Of(v, proof)
	for _, sandbox := range sandboxes {
		if sandbox.Ready {
			pods = append(pods, podOf(sandbox))
		}
	}
	return pods
}

func podOf(sandbox evidence.Sandbox) *state.Pod {
	return state.PodNamed(sandbox.Namespace, sandbox.Name, state.UIDOf(sandbox.UID))
}
