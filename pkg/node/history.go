package node

import (
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// history is what kubelets have said of starting containers, and of stopping them for good.
type history struct {
	// startsOn and stopsOn are by node, and stopsIn by namespace.
	startsOn, stopsOn, stopsIn map[string][]*state.Event
	// stopped is by the pod's UID.
	stopped map[string]bool
}

var podHistory = state.Derive(func(v *state.View) history {
	h := history{
		startsOn: map[string][]*state.Event{}, stopsOn: map[string][]*state.Event{}, stopsIn: map[string][]*state.Event{},
		stopped: map[string]bool{},
	}
	lastStart := map[string]state.Time{}
	starts, _ := state.Events.Select(v, state.WithReason("Started"))
	for _, start := range starts {
		if start.About.Kind == state.Pods.Name {
			h.startsOn[start.Host()] = append(h.startsOn[start.Host()], start)
			lastStart[start.About.UID] = max(lastStart[start.About.UID], start.Last())
		}
	}
	stops, _ := state.Events.Select(v, state.WithReason("Killing"))
	for _, stop := range stops {
		// A kubelet also kills a container that it starts again, as after a failed probe.
		if strings.Contains(stop.Message, "will be restarted") || stop.Last() < lastStart[stop.About.UID] {
			continue
		}
		h.stopsOn[stop.Host()] = append(h.stopsOn[stop.Host()], stop)
		h.stopsIn[stop.About.Namespace] = append(h.stopsIn[stop.About.Namespace], stop)
		h.stopped[stop.About.UID] = true
	}
	return h
})
