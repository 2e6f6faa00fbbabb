package api

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// ConsequenceKind is a kind of consequence.
type ConsequenceKind string

// The kinds of consequence.
const (
	DataErased          ConsequenceKind = "data-erased"
	SecondWriter        ConsequenceKind = "second-writer"
	AddressReissued     ConsequenceKind = "address-reissued"
	NotRecreated        ConsequenceKind = "not-recreated"
	CannotStart         ConsequenceKind = "cannot-start"
	Preempts            ConsequenceKind = "preempts"
	LastBackend         ConsequenceKind = "last-backend"
	ReplicasUnavailable ConsequenceKind = "replicas-unavailable"
	ComesBackChanged    ConsequenceKind = "comes-back-changed"
	LocalDataLost       ConsequenceKind = "local-data-lost"
	UnverifiedIP        ConsequenceKind = "unverified-ip"
	UnknownConsequence  ConsequenceKind = "unknown"
	Downtime            ConsequenceKind = "downtime"
)

// ConsequenceKinds returns every kind, worst first.
func ConsequenceKinds() []ConsequenceKind {
	return []ConsequenceKind{
		DataErased, SecondWriter, AddressReissued, NotRecreated, CannotStart, Preempts, LastBackend,
		ReplicasUnavailable, ComesBackChanged, LocalDataLost, UnverifiedIP, UnknownConsequence, Downtime,
	}
}

// SortWorstFirst keeps the order within each kind.
func SortWorstFirst(consequences []Consequence) {
	kinds := ConsequenceKinds()
	slices.SortStableFunc(consequences, func(a, b Consequence) int { return slices.Index(kinds, a.Kind) - slices.Index(kinds, b.Kind) })
}

// Consequence is one thing that follows from a change.
type Consequence struct {
	Kind ConsequenceKind `json:"kind"`
	// Objects begins with the object whose change leads to it.
	Objects []state.Ref `json:"objects"`
	// Item tells apart the consequences of one kind on the same objects, so that consent to one does not cover another.
	// It is a name, such as "volume/cache" or an IP, and stays the same from check to check.
	Item    string `json:"item,omitempty"`
	Summary string `json:"summary"`
	// Expected marks what the workload's author has allowed for, such as the loss of an emptyDir.
	Expected bool `json:"-"`
}

// VolumeItem is the Item of a consequence for one of a pod's volumes.
func VolumeItem(name string) string { return "volume/" + name }
