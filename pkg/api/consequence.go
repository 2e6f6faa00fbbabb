package api

import "github.com/kubectl-safety/kubectl-safety/pkg/state"

// ConsequenceKind is a kind of consequence.
type ConsequenceKind string

// The kinds, worst first.
const (
	DataErased         ConsequenceKind = "data-erased"
	SecondWriter       ConsequenceKind = "second-writer"
	AddressReissued    ConsequenceKind = "address-reissued"
	NotRecreated       ConsequenceKind = "not-recreated"
	CannotStart        ConsequenceKind = "cannot-start"
	ComesBackChanged   ConsequenceKind = "comes-back-changed"
	LocalDataLost      ConsequenceKind = "local-data-lost"
	UnknownConsequence ConsequenceKind = "unknown"
)

// Consequence is one thing that follows from a change.
type Consequence struct {
	Kind ConsequenceKind `json:"kind"`
	// Objects begins with the object whose change leads to it.
	Objects []state.Ref `json:"objects"`
	Summary string      `json:"summary"`
	// Expected marks what the workload's author has allowed for, such as the loss of an emptyDir.
	Expected bool `json:"-"`
}
