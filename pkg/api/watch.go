package api

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// EventType says what happened to a finding.
type EventType string

// The types.
const (
	Opened   EventType = "opened"
	Changed  EventType = "changed"
	Resolved EventType = "resolved"
)

// Event is one line of the output of `watch`.
type Event struct {
	Event   EventType     `json:"event"`
	Time    state.Time    `json:"time"`
	Finding check.Finding `json:"finding"`
	// Replaced means that the fault goes on, and another finding now stands for this one.
	Replaced bool `json:"replaced,omitempty"`
	// Recording is the snapshot that was saved.
	Recording string `json:"recording,omitempty"`
}
