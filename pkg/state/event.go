package state

import (
	"cmp"
	"reflect"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/text/secret"
)

// Events is the core Event kind. Events are many, so rules read them with Select.
var Events = Define[Event](Kind{Version: "v1", Name: "Event", Resource: "events", Namespaced: true, Upstream: reflect.TypeFor[corev1.Event]()})

// Event is lossy evidence that the API keeps for about an hour.
type Event struct {
	Meta    `json:"metadata"`
	About   Ref    `json:"involvedObject"`
	Type    string `json:"type,omitempty"`
	Count   int32  `json:"count,omitempty"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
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

// The reasons of the Events that `watch --events` writes. They repeat our findings, and so are no evidence.
const (
	FindingReason  = "SafetyFinding"
	ResolvedReason = "SafetyResolved"
)

// First is when the event was first seen.
func (e *Event) First() Time {
	return cmp.Or(e.FirstTimestamp, e.EventTime, e.Created, e.LastTimestamp)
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
