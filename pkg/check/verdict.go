package check

import "github.com/kubectl-safety/kubectl-safety/pkg/state"

// Verdict is a guard's answer on one step. The zero value is Undecided, so that
// a guard which forgets to answer allows nothing.
type Verdict struct {
	allowed bool
	block   *Block
}

// Allow says that the guard has nothing against the step.
func Allow() Verdict { return Verdict{allowed: true} }

// Refuse blocks the step. The remedy says what the user can do about it.
func Refuse(reason, remedy string, flags ...RequiredFlag) Verdict {
	return Verdict{block: &Block{Reason: reason, Remedy: remedy, Flags: flags}}
}

// Undecided says that a read which the guard needs is pending or has failed.
func Undecided() Verdict { return Verdict{} }

// Allowed reports that the step may be taken.
func (v Verdict) Allowed() bool { return v.allowed }

// Block returns why the step is refused, or nil if it is allowed or undecided.
func (v Verdict) Block() *Block { return v.block }

// Veto is a plugin's guard. It is asked about every step of every repair, of any
// plugin, at planning and again just before the write. It cannot overrule another guard's refusal.
type Veto func(*state.View, *Step) Verdict

// Vetoes holds the plugins' guards.
var Vetoes = state.NewSlot[Veto]()

// RemovesPod reports a step that evicts or deletes its target pod.
func (s *Step) RemovesPod() bool {
	return s.Action == Evict || s.Action == Delete && state.Pods.Is(s.Target)
}
