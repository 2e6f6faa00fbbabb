// Package node says whether a node is alive, what runs there, and which of its pods the API does not have.
// Rules, guards, baselines and `watch` all ask it, so that they cannot disagree.
//
// Containers outlive their kubelet, and deleting a Node stops nothing on its machine.
// So a node that cannot be asked may run anything, until something shows that it does not.
package node

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Inputs is what Of, Kubelets and Ghosts may read.
func Inputs() check.Inputs {
	kinds := []*state.Kind{state.Namespaces.Kind, state.Events.Kind, state.Claims.Kind}
	kinds = append(kinds, state.KindsOfWorkloads()...)
	return evidence.Inputs().With(check.Inputs{
		OnDemand: kinds,
		Verbs:    []state.Verb{state.RunningPods, state.DesiredPods, state.KubeletPort, state.DeletedNodes},
	})
}

// Condition is what is known of a node's machine.
type Condition int

// Unknown is the zero value, so that forgetting to ask proves nothing.
const (
	Unknown Condition = iota
	// Reporting is a kubelet that answers us, or, where we may not ask, reports to the API server.
	Reporting
	// Unreachable is a machine that may be off, or only cut off.
	Unreachable
	// MachineUp is a machine that answers while its kubelet does not work.
	MachineUp
	// Deleted is a machine whose Node is gone, and that may still run.
	Deleted
	// Off is a machine that someone who can know says is off. That is enough for a report, and not for a write.
	Off
)

// Status is a node's condition, and how we know.
type Status struct {
	Name      string
	Condition Condition
	// Proof is a clause, such as "its kubelet does not answer (no route to host)".
	Proof string
	// Unasked marks a node that is Reporting only by its Ready condition, which outlasts a kubelet by up to ReadyLag.
	Unasked bool
	// Alive marks a machine that shows life, so that nobody's word can make it Off.
	Alive bool
	// Retired means that the node was taken out of service in order, and that nothing shows a pod left behind.
	Retired bool
}

// ReadyLag is how long a node stays Ready after its kubelet has fallen silent.
const ReadyLag = time.Minute

// MayHidePods reports a node that cannot be asked, and on which pods may run.
func (s Status) MayHidePods() bool { return !s.Accounted() && !s.Retired }

// Accounted reports a node that tells what it runs, or that runs nothing. Only then is a pod that was there known to have stopped.
func (s Status) Accounted() bool { return s.Condition == Reporting || s.Condition == Off }

// Of judges a node, which need not exist any more.
func Of(v *state.View, name string) Status {
	if record := state.Nodes.Find(v, "", name); record != nil {
		return ofListed(v, record)
	}
	if state.Nodes.Gone(v, "", name) {
		return ofDeleted(v, name)
	}
	return Status{Name: name, Proof: "its Node could not be read"}
}

func ofListed(v *state.View, record *state.Node) Status {
	status := Status{Name: record.Name}
	read, asked := state.Read{}, false
	if !record.Virtual() {
		read, asked = v.Runtime(record.Name)
	}
	if v.SaidOff(record.Name) {
		read = clarified(v, record.Name, read)
	}
	switch {
	case answered(read):
		return Status{Name: record.Name, Condition: Reporting, Proof: "its kubelet answers"}
	case read.Outcome == state.Refused:
		status.Condition, status.Proof = MachineUp, read.Reason
	case asked && !read.Denied():
		status.Condition, status.Proof = Unreachable, "its kubelet does not answer ("+read.Reason+")"
	case Reports(record):
		return Status{Name: record.Name, Condition: Reporting, Proof: "its kubelet reports to the API server", Unasked: true}
	case read.MachineUp():
		status.Condition, status.Proof = MachineUp, "it accepts connections, but its kubelet has stopped reporting"
	default:
		status.Condition, status.Proof = Unreachable, "its kubelet has stopped reporting"
	}

	trace := traceOf(v, record.Name, record)
	sign := strongestSign(v, trace)
	status.Alive = status.Condition == MachineUp || RenewsLease(v.Quietly(), record.Name)
	if !status.Alive && !record.Ready() {
		if proof := whoSaysOff(v, record, sign); proof != "" {
			return Status{Name: record.Name, Condition: Off, Proof: proof}
		}
	}
	// A ghost's runbook cordons its node and stops its kubelet, so on a machine that is up a cordon says nothing.
	if status.Condition == MachineUp && sign.Kind != Retiring {
		return status
	}
	if proof := retirement(v, trace, sign); proof != "" {
		status.Retired, status.Proof = true, proof
	}
	return status
}

func whoSaysOff(v *state.View, record *state.Node, sign Sign) string {
	switch {
	case v.SaidOff(record.Name):
		return saidOff
	case sign.Kind >= MachineOff:
		return sign.Proof
	case record.Fenced():
		return "it has the taint " + corev1.TaintNodeOutOfService + ", which means that someone has confirmed that it is powered off"
	}
	return ""
}

const saidOff = "you have confirmed that it is powered off"

// answered is also true of a kubelet that says that it does not list its running pods.
func answered(read state.Read) bool {
	return read.Outcome == state.Complete || read.Outcome == state.Unsupported
}
