package forecast

import (
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Operator is a plugin's knowledge of what its system does when a node is drained.
// Only a drain uses it. A repair cordons no node, so every PodDisruptionBudget applies to a repair's evictions.
type Operator struct {
	// Group is the API group of the kinds that own its budgets.
	Group string
	// Answer says what the operator does about an eviction. It returns the zero value for the pods of others.
	Answer func(Eviction) Response
	// Fate says what becomes of an evicted pod. It may be nil.
	Fate func(*state.View, *state.Pod) Fate
	// MissingLabel returns a label that a node lacks and would need for a pod to migrate there, or "". It may be nil.
	MissingLabel func(*state.View, *state.Pod, *state.Node) string
	// Outage says which data other pods lose the use of when a pod is evicted, or returns nil. It may be nil.
	Outage func(Eviction) *Outage
	// Kinds are those that it reads, so that a snapshot can hold them.
	Kinds []*state.Kind
}

// Operators holds those of the plugins.
var Operators = state.NewSlot[Operator]()

// Eviction is a drain's request to remove one pod.
type Eviction struct {
	*check.Pass
	Pod *state.Pod
	// Budgets are those that would refuse it before the cordon.
	Budgets []*state.Budget
}

// InService reports a node that is Ready and takes pods, also during the drain.
func (e Eviction) InService(name string) bool {
	node := state.Nodes.Find(e.View, "", name)
	if node == nil || slices.Contains(e.Draining(), name) {
		return false
	}
	return node.Ready() && !node.Spec.Unschedulable
}

// Response is what an operator does about an eviction.
type Response struct {
	// Managed are the PDBs that the operator relaxes for the eviction, unless there is a Refusal.
	Managed []*state.Budget
	// Refusal is nil if the operator lets the pod go, sooner or later.
	Refusal *Refusal
}

// Refusal is why an operator keeps a pod on its node.
type Refusal struct {
	// Summary is a sentence about the pod.
	Summary  string
	Evidence []string
	Advice   []check.Advice
	// Objects are those to look at, besides the pod and its budgets.
	Objects []state.Ref
	// Suspected means that something which was not read may yet let the pod go.
	Suspected bool
}

// Outage is data that stays on a drained node, while pods elsewhere need it.
type Outage struct {
	// Summary is a sentence about the evicted pod, which serves that data.
	Summary  string
	Evidence []string
	Advice   []check.Advice
	// Objects are those to look at, besides the pod.
	Objects []state.Ref
}

// Fate is what becomes of a drained pod.
type Fate int

// The fates.
const (
	// UpToItsController is the zero value, and that of every pod which no plugin knows.
	UpToItsController Fate = iota
	// NotMissed is for a pod that serves only its node, or another pod there.
	NotMissed
	// Migrates is for a pod that hands its memory and its volumes over to its replacement.
	Migrates
)

// fateOf treats the pod like any other if an operator's objects could not be read.
// That read leaves a gap, because a migration may have fewer nodes to choose from.
func (s *simulation) fateOf(pod *state.Pod) Fate {
	if !s.drains(pod) {
		return UpToItsController
	}
	for _, operator := range Operators.All(s.View) {
		if operator.Fate == nil {
			continue
		}
		if fate := operator.Fate(s.View, pod); fate != UpToItsController {
			return fate
		}
	}
	return UpToItsController
}

// migrationTargets returns the nodes to which a pod can migrate, and why one of the other nodes does not fit.
func (s *simulation) migrationTargets(pod *state.Pod, nodes []string) (targets []string, objection string) {
	for _, operator := range Operators.All(s.View) {
		if operator.MissingLabel == nil {
			continue
		}
		nodes = keep(nodes, func(name string) bool {
			label := operator.MissingLabel(s.View, pod, state.Nodes.Find(s.View, "", name))
			if label != "" && objection == "" {
				objection = fmt.Sprintf("node %s does not have the label %s, and no other node can run the pod", name, label)
			}
			return label == ""
		})
	}
	return nodes, objection
}

func (s *simulation) drains(pod *state.Pod) bool {
	return slices.Contains(s.change.Drain, pod.Spec.NodeName)
}
