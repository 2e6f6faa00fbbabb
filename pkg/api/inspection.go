package api

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Inspection is what `inspect` prints.
type Inspection struct {
	Report
	Tree     check.Branch `json:"tree"`
	Timeline []Moment     `json:"timeline"`
	// EventsSince is the time of the oldest event that there was to read, if any.
	EventsSince state.Time `json:"eventsSince,omitempty"`
	// Gaps are what the tree or the timeline may lack.
	Gaps []string `json:"gaps"`
	// Causes are the Gaps, for programs.
	Causes []state.Gap `json:"causes,omitempty"`
}

// Moment is one entry of a timeline.
type Moment struct {
	Time   state.Time `json:"time"`
	Object state.Ref  `json:"object"`
	Text   string     `json:"text"`
}
