package node

import (
	"errors"
	"fmt"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// These are the stricter tests that a write needs. They trust no taint and no event, and watch a Lease
// where they may not ask the kubelet. A read that is pending or has failed passes, and leaves its mark on the view.

// CheckAlive says why a node cannot be trusted to stop a pod, or returns nil.
func CheckAlive(v *state.View, name string) error {
	record, presence := state.Nodes.Get(v, "", name)
	switch {
	case presence == state.Unknown:
		return nil
	case presence == state.Absent:
		return fmt.Errorf("node %s no longer exists", name)
	case !Reports(record):
		return fmt.Errorf("node %s is not Ready", name)
	}

	read, asked := v.Runtime(name)
	switch {
	case !asked, read.Outcome == state.Complete:
		return nil
	case !answered(read) && !read.Denied():
		return fmt.Errorf("the kubelet of %s does not answer: %s", name, read.Reason)
	case !record.Ready():
		// Only its list of running pods would show that its runtime works.
		return fmt.Errorf("node %s is not Ready, and its runtime could not be checked: %s", name, read.Reason)
	case answered(read):
		return nil
	}

	// We may not ask the kubelet, so its Lease has to tell.
	switch watchedPulse(v, name) {
	case state.Beating, leaseUnread:
		return nil
	}
	return fmt.Errorf("the Lease of node %s is not being renewed", name)
}

// ErrUnclear is a kubelet's silence that a machine which is up could cause too.
var ErrUnclear = errors.New("whether it accepts connections could not be checked")

// CheckLooksOff says what contradicts the user's word that a node is powered off, or returns nil.
// It returns ErrUnclear if nothing does, and no connection to it has failed either.
func CheckLooksOff(v *state.View, name string) error {
	read, asked := v.Runtime(name)
	read = clarified(v, name, read)
	switch {
	case !asked:
		return nil
	case answered(read):
		return errors.New("its kubelet answers")
	case read.MachineUp():
		return fmt.Errorf("something on the machine answered, so its containers may be running: %s", read.Reason)
	case leaseMoved(watchedPulse(v, name)):
		return errLeaseRenewed
	case read.Cause == state.CauseTunnel, read.Cause == state.CauseUnclear:
		return fmt.Errorf("%w: %s", ErrUnclear, read.Reason)
	}
	return nil
}

// clarified asks a kubelet again, with more patience, if its silence was unclear. That can take over a minute.
func clarified(v *state.View, name string, read state.Read) state.Read {
	if read.Cause != state.CauseUnclear {
		return read
	}
	if again, asked := v.Ask(state.Need{Verb: state.KubeletPort, Name: name}); asked && (!again.Denied() || again.MachineUp()) {
		return again
	}
	return read
}

var errLeaseRenewed = errors.New("its Lease is still being renewed")

// Doubt says why a node may hold anything: we cannot see what runs on it.
type Doubt struct {
	Node, Why string
	// MayBeOff means that nothing speaks against its being powered off.
	MayBeOff bool
	// Unstopped means that it has a sandbox which it failed to stop.
	Unstopped bool
}

func notOff(name string, why error) *Doubt {
	return &Doubt{Node: name, Why: fmt.Sprintf("--powered-off is refused: %v", why)}
}

// Verify returns nil for a node of which we know what it runs, or that it runs nothing.
// SaidOff is the user's word that its machine is powered off.
func Verify(v *state.View, name string, saidOff bool) *Doubt {
	read, asked := v.Runtime(name)
	switch {
	case !asked, read.Outcome == state.Complete:
		return nil
	case saidOff:
		if err := CheckLooksOff(v, name); err != nil {
			return notOff(name, err)
		}
		if proof := SeemsOn(v, name); proof != "" {
			return notOff(name, errors.New(proof))
		}
		return nil
	case read.Outcome == state.Unsupported:
		// Its list of wanted pods serves, together with a Lease that shows it to be up to date.
		if desired, asked := v.Desired(name); asked && desired.Outcome != state.Complete {
			return &Doubt{Node: name, Why: desired.Reason}
		}
		return verifyByLease(v, name)
	case read.Denied():
		doubt := verifyByLease(v, name)
		if doubt != nil && read.MachineUp() {
			doubt.MayBeOff = false
		}
		return doubt
	case read.Outcome == state.Refused:
		return &Doubt{Node: name, Why: read.Reason} // Only a machine that is up refuses a connection.
	}
	record := state.Nodes.Find(v.Quietly(), "", name)
	return &Doubt{Node: name, Why: read.Reason, MayBeOff: record != nil && !record.Ready()}
}

// VerifyDeleted is Verify for a node whose Node is gone, however long ago. A sign that its machine is off is not enough:
// a cloud controller also deletes the Node of a running machine that it cannot find, and a finalizer can be removed by hand.
func VerifyDeleted(v *state.View, name string, saidOff bool) *Doubt {
	hasLease := leaseOf(v, name) != nil
	sign := strongestSign(v, traceOf(v, name, nil))
	switch {
	case saidOff && hasLease && leaseMoved(watchedPulse(v, name)):
		return notOff(name, errLeaseRenewed)
	case saidOff, sign.Kind == MachineGone && !hasLease:
		return nil
	case sign.Kind != NoSign:
		return &Doubt{Node: name, Why: "its Node was deleted; " + sign.Proof + ", which does not prove that the machine is powered off", MayBeOff: true}
	}
	return &Doubt{Node: name, Why: "its Node was deleted, which stops nothing on the machine", MayBeOff: true}
}

// verifyByLease trusts a kubelet that is in touch with the API server to have stopped its deleted pods.
// One that is not Ready renews its Lease too, as when its runtime is down and it can stop nothing.
func verifyByLease(v *state.View, name string) *Doubt {
	watched := watchedPulse(v, name)
	if record := state.Nodes.Find(v, "", name); leaseMoved(watched) && record != nil && !record.Ready() {
		return &Doubt{Node: name, Why: "it is not Ready, so its kubelet may be unable to stop deleted pods"}
	}
	if leaseMoved(watched) && justCameBack(v, name) {
		return &Doubt{Node: name, Why: fmt.Sprintf("it has just come back, and its kubelet may need %.0f s to stop deleted pods", catchUp.Seconds())}
	}
	switch watched {
	case state.Beating, leaseUnread:
		return nil
	}
	return &Doubt{Node: name, Why: "its Lease is not being renewed", MayBeOff: watched == state.Frozen}
}

// catchUp is how long a kubelet that is back may take to hear of a deletion. Its Lease
// moves at once, but its watch of pods is retried after a backoff of up to a minute.
const catchUp = 90 * time.Second

// justCameBack leaves out a node that has only just joined, which has missed nothing.
func justCameBack(v *state.View, name string) bool {
	record := state.Nodes.Find(v.Quietly(), "", name)
	if record == nil {
		return false
	}
	readySince := record.ReadyCondition().Since
	justJoined := readySince.Sub(record.Created) <= state.LeaseWatch
	return !justJoined && v.Now().Sub(readySince).Abs() < catchUp
}
