package guard

import (
	"errors"
	"fmt"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// checkKubeletAlive says why a node cannot be trusted to stop a pod, or returns nil.
func checkKubeletAlive(v *state.View, name string) error {
	node, presence := state.Nodes.Get(v, "", name)
	switch {
	case presence == state.Unknown:
		return nil
	case presence == state.Absent:
		return fmt.Errorf("node %s no longer exists", name)
	case !node.Ready() && node.ReadyCondition().Status != "False":
		// Only a live kubelet says False, as it does while its CNI plugin is down.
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
	switch v.WatchedPulse(name) {
	case state.Beating, leaseUnread:
		return nil
	}
	return fmt.Errorf("the Lease of node %s is not being renewed", name)
}

// checkLooksOff says what contradicts the user's --powered-off, or returns nil.
func checkLooksOff(v *state.View, name string) error {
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
	if leaseMoved(v.WatchedPulse(name)) {
		return errLeaseRenewed
	}
	return nil
}

var errLeaseRenewed = errors.New("its Lease is still being renewed")

// leaseUnread is the pulse while the watch of the Leases is pending, or after it has failed.
const leaseUnread state.Pulse = ""

// answered is also true of a kubelet that says that it does not list its running pods.
func answered(read state.Read) bool {
	return read.Outcome == state.Complete || read.Outcome == state.Unsupported
}

// leaseMoved reports a Lease that has been renewed at all, however seldom.
func leaseMoved(pulse state.Pulse) bool { return pulse == state.Beating || pulse == state.Faltering }

// catchUp is how long a kubelet that is back may take to hear of a deletion. Its Lease
// moves at once, but its watch of pods is retried after a backoff of up to a minute.
const catchUp = 90 * time.Second

// justCameBack leaves out a node that has only just joined, which has missed nothing.
func justCameBack(v *state.View, name string) bool {
	node := state.Nodes.Find(v.Quietly(), "", name)
	if node == nil {
		return false
	}
	readySince := node.ReadyCondition().Since
	justJoined := readySince.Sub(node.Created) <= state.LeaseWatch
	return !justJoined && v.Now().Sub(readySince).Abs() < catchUp
}
