package guard

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// sighting is a pod that a node has, whatever the API says.
type sighting struct {
	node string
	pod  *state.Pod
}

// sightingsByName is by the pod's namespace/name.
var sightingsByName = state.Derive(func(v *state.View) map[string][]sighting {
	sightings := map[string][]sighting{}
	for _, node := range state.Nodes.All(v) {
		if node.Virtual() {
			continue
		}
		for _, pod := range podsSeenOn(v, node.Name) {
			sightings[pod.Key()] = append(sightings[pod.Key()], sighting{node: node.Name, pod: pod})
		}
	}
	return sightings
})

// podsSeenOn returns what a kubelet has. Where the kubelet does not say, node
// evidence of any age can show a pod, but never shows that there is none.
func podsSeenOn(v *state.View, node string) []*state.Pod {
	read, _ := v.Runtime(node)
	switch read.Outcome {
	case state.Complete:
		return read.Pods
	case state.Unsupported:
		read, _ = v.Desired(node)
	}
	return slices.Concat(read.Pods, podsInEvidence(v.Quietly(), node))
}

func podsInEvidence(v *state.View, node string) []*state.Pod {
	proof := evidence.Of(v, node)
	if proof == nil {
		return nil
	}
	var pods []*state.Pod
	sandboxes, _ := evidence.Sandboxes.Of(v, proof)
	for _, sandbox := range sandboxes {
		if sandbox.Ready {
			pods = append(pods, &state.Pod{Meta: state.Meta{Namespace: sandbox.Namespace, Name: sandbox.Name, UID: sandbox.UID}})
		}
	}
	return pods
}
