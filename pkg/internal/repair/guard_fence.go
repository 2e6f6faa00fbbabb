package repair

import (
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// fence guards the out-of-service taint. Kubernetes takes it as proof that the
// machine is off; on one that is only cut off, it makes two writers.
func (g *guards) fence(v *state.View, node string) check.Verdict {
	var asks []check.Ask
	if !g.poweredOff(node) {
		asks = append(asks, askPoweredOff(node))
	} else if sign := signOfLife(v, node); sign != "" {
		return refusedPoweredOff(node, sign)
	}
	if !g.attest.Fence {
		asks = append(asks, check.Ask{Flag: flagFence, Question: "May powered-off nodes be tainted out of service, which removes all their pods?"})
	}
	// Without kubelets, a machine whose kubelet has stopped looks just like one that is off.
	read, _ := v.Runtime(node)
	if read.Denied() && !slices.Contains(g.attest.Uninspected, node) {
		asks = append(asks, check.Ask{
			Flag: flagUninspected, Value: node,
			Question: fmt.Sprintf("The kubelet of %s may not be asked, so nothing checks your word that it is off. Fence it all the same?", node),
		})
		if g.poweredOff(node) {
			return check.Refuse(
				fmt.Sprintf("whether %s is off could not be checked: %s", node, read.Reason),
				"run with the role of `kubectl safety rbac --kubelets`; or look at the machine once more, and then say so", asks...)
		}
	}
	if len(asks) > 0 {
		if read.Outcome == state.Refused {
			return check.Refuse(
				fmt.Sprintf("the machine of %s is up, though its kubelet does not work, so its containers may be running", node),
				"restart its kubelet; or power the machine off, and then say so", asks...)
		}
		return check.Refuse(
			fmt.Sprintf("the API cannot tell whether %s is powered off or only cut off and still writing", node),
			"power the machine off, see that it is off, and then say so", asks...)
	}
	return check.Allow()
}

// unfence guards the removal of the taint: what ran before the fence must be gone.
func (g *guards) unfence(v *state.View, name string) check.Verdict {
	node, presence := state.Nodes.Get(v, "", name)
	if presence == state.Unknown {
		return check.Undecided()
	}
	if presence == state.Absent {
		return check.Allow()
	}
	if why := notLive(v, name); why != "" {
		return check.Refuse(why, "wait until the node is Ready, then run repair again")
	}
	if !node.Ready() {
		return check.Refuse("node "+name+" is not Ready", "wait until it is, then run repair again")
	}
	if verdict := stillHeld(v, &check.Release{Node: name}); !verdict.Allowed() {
		return verdict
	}
	for _, other := range state.Nodes.All(v) {
		for _, attached := range other.Status.VolumesAttached {
			if other.Name != name && slices.Contains(node.Status.VolumesInUse, attached.Name) && !attachedTo(node, attached.Name) {
				return check.Refuse(
					fmt.Sprintf("%s still has %s in use, which is now attached to %s", name, attached.Name, other.Name),
					"reboot "+name+", then run repair again")
			}
		}
	}
	if node.RebootedSinceFence() || slices.Contains(g.attest.Rebooted, name) {
		return check.Allow()
	}
	return check.Refuse(
		fmt.Sprintf("nothing proves that %s has been rebooted since it was fenced, so it may still have old mounts", name),
		"reboot it, and then say so",
		check.Ask{Flag: flagRebooted, Value: name, Question: fmt.Sprintf("Has %s been rebooted since it was fenced?", name)})
}

func attachedTo(node *state.Node, disk string) bool {
	for _, attached := range node.Status.VolumesAttached {
		if attached.Name == disk {
			return true
		}
	}
	return false
}
