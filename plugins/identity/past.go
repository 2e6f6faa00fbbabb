package identity

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// unprovenSlack is the least overlap that counts where only the nodes' own clocks show it.
const unprovenSlack = time.Minute

var pastDuplicate = &check.Rule{
	ID: "identity.past-duplicate", Severity: check.Warning, Title: "Two pods with the same name that ran at the same time, according to events",
	Explanation: "A kubelet started or stopped a container of a pod after the replacement of that pod had started. " +
		"The overlap may be over, but both pods could write during that time. The API keeps events for about an hour, and then this finding disappears.",
	Silent: "The rule does not report static pods, or overlaps of up to 10 seconds. It also skips an overlap that only the nodes' clocks show, if the API server " +
		"received the events in the normal order.",
	Advice: "Check the application's data for writes by two pods. Then find the cause: a force delete, or a kubelet that read from a stale API server.",

	Inputs: check.Inputs{OnDemand: []*state.Kind{state.Pods.Kind, state.Events.Kind}},
	Check: func(p *check.Pass) {
		for _, copies := range copiesByName(p.View, lifeEvents(p.View)) {
			reportOverlap(p, copies)
		}
	},
}

// lifeEvents returns the events that prove a container to be alive. Started events are
// many, so they are read only if some name has had two pods, or the pods are not all known.
func lifeEvents(v *state.View) []*state.Event {
	stops, _ := state.Events.Select(v, state.WithReason("Killing"))
	reused := len(stops) > 0 && !state.Pods.Whole(v.Quietly())
	for _, copies := range copiesByName(v.Quietly(), stops) {
		reused = reused || len(copies) > 1
	}
	if !reused {
		return stops
	}
	starts, _ := state.Events.Select(v, state.WithReason("Started"))
	return slices.Concat(stops, starts)
}

// moment is one time by two clocks. Either may be unknown.
type moment struct {
	node, server state.Time
	// version orders what the API server stored within one second.
	version uint64
}

func firstMoment(e *state.Event) moment {
	version, _ := strconv.ParseUint(e.ResourceVersion.String(), 10, 64)
	return moment{node: cmp.Or(e.FirstTimestamp, e.EventTime, e.Last()), server: e.Created, version: version}
}

// lastMoment moves the server's time on by as much as the node's has, because a repeat only patches the event.
func lastMoment(e *state.Event) moment {
	at := firstMoment(e)
	if at.server != 0 {
		at.server += e.Last() - at.node
	}
	at.node = e.Last()
	return at
}

// overlapSince says how sure it is that m came well after an earlier moment, or returns "".
func (m moment) overlapSince(start moment) check.Confidence {
	byNodes, byServer := m.node.Sub(start.node), m.server.Sub(start.server)
	serverKnown := m.server != 0 && start.server != 0
	switch {
	case byNodes <= clockSlack:
		return ""
	case serverKnown && byServer > clockSlack:
		return check.Confirmed
	case serverKnown && (byServer < 0 || byServer == 0 && m.version <= start.version), byNodes <= unprovenSlack:
		return ""
	}
	return check.Suspected
}

// podCopy is one of the pods that have had a name.
type podCopy struct {
	ref  state.Ref
	node string
	// current is the pod that the API has now.
	current bool
	// started is when its first container started, and last the latest sign of life.
	started moment
	last    *state.Event
}

func copiesByName(v *state.View, events []*state.Event) map[string][]*podCopy {
	byName := map[string][]*podCopy{}
	copyOf := func(ref state.Ref, node string) *podCopy {
		copies := byName[ref.Key()]
		if i := slices.IndexFunc(copies, func(c *podCopy) bool { return c.ref.UID == ref.UID }); i >= 0 {
			return copies[i]
		}
		ref.APIVersion = state.Pods.APIVersion()
		byName[ref.Key()] = append(copies, &podCopy{ref: ref, node: node})
		return byName[ref.Key()][len(copies)]
	}
	for _, event := range events {
		if event.About.Kind != state.Pods.Name || event.About.UID == "" {
			continue
		}
		c := copyOf(event.About, event.Host())
		if c.last == nil || event.Last() > c.last.Last() {
			c.last = event
		}
		if at := firstMoment(event); event.Reason == "Started" && (c.started.node == 0 || at.node < c.started.node) {
			c.started = at
		}
	}
	for name, copies := range byName {
		pod := state.Pods.Find(v, copies[0].ref.Namespace, copies[0].ref.Name)
		if pod == nil {
			continue
		}
		if pod.Mirror() {
			// A kubelet never runs two static pods of one name, and a reverted manifest has its old UID again.
			delete(byName, name)
			continue
		}
		c := copyOf(state.Pods.Ref(pod), pod.Spec.NodeName)
		if c.current = true; c.started.node == 0 && pod.Started() != 0 {
			// Its event has been lost. It started no earlier than it was created.
			c.started = moment{node: max(pod.Started(), pod.Created), server: pod.Created}
		}
	}
	return byName
}

// precedes reports that c had the name before the other did.
func (c *podCopy) precedes(other *podCopy) bool {
	if c.current || other.current {
		return other.current && !c.current
	}
	return c.started.node != 0 && c.started.node < other.started.node && c.started.server <= other.started.server
}

func reportOverlap(p *check.Pass, copies []*podCopy) {
	for _, old := range copies {
		for _, successor := range copies {
			if old.last == nil || successor.started.node == 0 || !old.precedes(successor) {
				continue
			}
			if confidence := lastMoment(old.last).overlapSince(successor.started); confidence != "" {
				p.Report(overlapFinding(old, successor, confidence))
			}
		}
	}
}

func overlapFinding(old, successor *podCopy, confidence check.Confidence) check.Finding {
	overlap := old.last.Last().Sub(successor.started.node).Round(time.Second)
	clocks := "The API server's clock confirms the overlap."
	if confidence == check.Suspected {
		clocks = "Only the nodes' clocks show the overlap, and those clocks may differ."
	}
	return check.Finding{
		Subject: old.ref.Key(), Confidence: confidence, Objects: []state.Ref{old.ref, successor.ref}, Nodes: []string{old.node, successor.node},
		Details: map[string]string{"strayNode": old.node, "strayUID": old.ref.UID, "node": successor.node, "uid": successor.ref.UID},
		Summary: fmt.Sprintf("An earlier copy of the pod was still running on %s %s after the pod had started on %s.", old.node, overlap, successor.node),
		Fold:    check.Fold{Subject: "node " + old.node, Summary: "pods were still running on this node after their replacements had started."},
		Evidence: []string{
			fmt.Sprintf("The pod with UID %s started on %s at %s.", successor.ref.UID, successor.node, successor.started.node),
			fmt.Sprintf("Node %s reported %s for the earlier pod, with UID %s, at %s. %s", old.node, old.last.Reason, old.ref.UID, old.last.Last(), clocks),
		},
	}
}
