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
	case !asked, answered(read):
		return nil
	case !read.Denied():
		return fmt.Errorf("the kubelet of %s does not answer: %s", name, read.Reason)
	}

	// We may not ask the kubelet, so its Lease has to tell.
	switch watchedPulse(v, name) {
	case state.Beating, leaseUnread:
		return nil
	}
	return fmt.Errorf("the Lease of node %s is not being renewed", name)
}

// CheckLooksOff says what contradicts the user's word that a node is powered off, or returns nil.
func CheckLooksOff(v *state.View, name string) error {
	read, asked := v.Runtime(name)
	switch {
	case !asked:
		return nil
	case answered(read):
		return errors.New("its kubelet answers")
	case read.Outcome == state.Refused:
		return fmt.Errorf("something on it answered, so its containers may be running: %s", read.Reason)
	}
	if read.Cause == state.CauseTunnel {
		v.Notice(fmt.Sprintf("whether %s is off could not be checked: %s", name, read.Reason))
	}
	if leaseMoved(watchedPulse(v, name)) {
		return errLeaseRenewed
	}
	return nil
}

var errLeaseRenewed = errors.New("its Lease is still being renewed")

// Doubt says why a node may hold anything: we cannot see what runs on it.
type Doubt struct {
	Node, Why string
	// MayBeOff means that nothing speaks against its being powered off.
	MayBeOff bool
}

func notOff(name string, signOfLife error) *Doubt {
	return &Doubt{Node: name, Why: fmt.Sprintf("--powered-off is refused: %v", signOfLife)}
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
		return nil
	case read.Outcome == state.Unsupported:
		// Its list of wanted pods serves, together with a Lease that shows it to be up to date.
		if desired, asked := v.Desired(name); asked && desired.Outcome != state.Complete {
			return &Doubt{Node: name, Why: desired.Reason}
		}
		return verifyByLease(v, name)
	case read.Denied():
		return verifyByLease(v, name)
	case read.Outcome == state.Refused:
		return &Doubt{Node: name, Why: read.Reason} // Only a machine that is up refuses a connection.
	}
	record := state.Nodes.Find(v.Quietly(), "", name)
	return &Doubt{Node: name, Why: read.Reason, MayBeOff: record != nil && !record.Ready()}
}

// VerifyDeleted is Verify for one of LatelyDeleted. Of those who say that a machine is off, only the user counts:
// a cloud controller also deletes the Node of a running machine that it cannot find, and a finalizer can be removed by hand.
func VerifyDeleted(v *state.View, name string, saidOff bool) *Doubt {
	hasLease := leaseOf(v, name) != nil
	if saidOff {
		if hasLease && leaseMoved(watchedPulse(v, name)) {
			return notOff(name, errLeaseRenewed)
		}
		return nil
	}
	doubt := &Doubt{Node: name, Why: "its Node was deleted lately, which stops nothing on the machine", MayBeOff: true}
	if sign := strongestSign(v, traceOf(v, name, nil)); sign.Kind != NoSign {
		doubt.Why = "its Node was deleted lately; " + sign.Proof + ", which is no proof that it is off"
	}
	return doubt
}

// verifyByLease trusts a kubelet that is in touch with the API server to have stopped its deleted pods.
func verifyByLease(v *state.View, name string) *Doubt {
	watched := watchedPulse(v, name)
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
