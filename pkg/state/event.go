package state

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/text/secret"
)

// Events is the core Event kind. Events are many, so rules read them with Select.
var Events = Define[Event](Kind{Version: "v1", Name: "Event", Resource: "events", Namespaced: true, Upstream: reflect.TypeFor[corev1.Event]()})

// Event is lossy evidence that the API keeps for about an hour.
type Event struct {
	Meta    `json:"metadata"`
	About   Ref    `json:"involvedObject"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty" wire:"unique"`
	From    struct {
		Host string `json:"host,omitempty"`
	} `json:"source,omitzero"`
	ReportingInstance string `json:"reportingInstance,omitempty"`
	FirstTimestamp    Time   `json:"firstTimestamp,omitempty"`
	LastTimestamp     Time   `json:"lastTimestamp,omitempty"`
	EventTime         Time   `json:"eventTime,omitempty"`
	Series            *struct {
		LastObserved Time `json:"lastObservedTime,omitempty"`
	} `json:"series,omitempty"`
}

// Last is when the event was last seen.
func (e *Event) Last() Time {
	if e.Series != nil && e.Series.LastObserved != 0 {
		return e.Series.LastObserved
	}
	return cmp.Or(e.LastTimestamp, e.EventTime, e.Created)
}

// Quote is the message without credentials, for a report.
func (e *Event) Quote() string { return secret.FromProse(e.Message) }

// Host is the node whose kubelet sent the event.
func (e *Event) Host() string { return cmp.Or(e.From.Host, e.ReportingInstance) }

// RemovedWithin reports that the node controller saw a Node go a short while ago.
func (v *View) RemovedWithin(node string, d time.Duration) bool {
	events, _ := Events.Select(v.Quietly(), About(node))
	return slices.ContainsFunc(events, func(event *Event) bool { return event.Reason == "RemovingNode" && v.Now().Sub(event.Last()) < d })
}

// departedFor is how long the API keeps an event.
const departedFor = time.Hour

// Departed returns, sorted, the nodes that were deleted lately and whose machines may still run.
func (v *View) Departed() []string { return departed(v) }

var departed = Derive(func(v *View) []string {
	lately := func(t Time) bool { return v.Now().Sub(t) < departedFor }
	nodes := map[string]bool{}
	removals, _ := Events.Select(v, WithReason("RemovingNode"))
	for _, event := range removals {
		nodes[event.About.Name] = nodes[event.About.Name] || lately(event.Last())
	}
	// A cloud controller deletes a Node only once the cloud says that its machine is gone.
	terminated, _ := Events.Select(v, WithReason("DeletingNode"))
	for _, event := range terminated {
		delete(nodes, event.About.Name)
	}
	for _, lease := range NodeLeases.All(v) {
		nodes[lease.Name] = nodes[lease.Name] || lately(lease.Spec.RenewTime)
	}
	for node, pods := range podsByNode(v) {
		nodes[node] = nodes[node] || slices.ContainsFunc(pods, (*Pod).Running)
	}
	maps.DeleteFunc(nodes, func(node string, seen bool) bool { return !seen || node == "" || !Nodes.Gone(v, "", node) })
	return slices.Sorted(maps.Keys(nodes))
})
