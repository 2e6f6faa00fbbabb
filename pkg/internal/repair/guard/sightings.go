package guard

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// sighting is a pod that a node has, whatever the API says.
type sighting struct {
	node string
	pod  *state.Pod
}

// sightingsByName indexes the pods of all nodes by namespace/name.
var sightingsByName = state.Derive(func(v *state.View) map[string][]sighting {
	sightings := map[string][]sighting{}
	for _, record := range state.Nodes.All(v) {
		if record.Virtual() {
			continue
		}
		for _, pod := range node.Pods(v, record.Name) {
			sightings[pod.Key()] = append(sightings[pod.Key()], sighting{node: record.Name, pod: pod})
		}
	}
	return sightings
})
