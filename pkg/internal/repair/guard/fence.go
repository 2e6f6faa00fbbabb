package guard

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/text/secret"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// mayFence guards the out-of-service taint. Kubernetes treats the taint as proof that the machine is powered off.
// If the node is only unreachable, its disks get a second writer.
func (g *Guards) mayFence(v *state.View, name string) check.Verdict {
	if verdict := hasNoOtherFencer(v, name); !verdict.Allowed() {
		return verdict
	}
	saidOff := g.attest.poweredOff(name)
	// If the kubelet may not be queried, a machine whose kubelet has stopped looks the same as one that is powered off.
	read, _ := v.Runtime(name)
	unclear := read.Denied() && !read.MachineUp()
	if unclear && g.FromFiles {
		v.Unread(nil, read)
		unclear = false
	}
	if saidOff {
		switch err := node.CheckLooksOff(v, name); {
		case errors.Is(err, node.ErrUnclear):
			unclear = true
		case err != nil:
			return check.Refuse(
				fmt.Sprintf("%s %s is refused: %v", FlagPoweredOff, name, err),
				"power the machine off, or get its kubelet running again; then run repair again")
		}
	}

	// A report that the machine is on may be outdated, for example if the operator that wrote it ran on the dead node.
	// So the user can overrule the report.
	if proof := node.SeemsOn(v, name); saidOff && proof != "" && !g.attest.acceptsByName(name) {
		return check.Refuse(
			fmt.Sprintf("%s %s is refused: %s", FlagPoweredOff, name, proof),
			"check that you have powered off the right machine, and run repair again in a minute; confirm the power-off only if that report is outdated",
			check.RequiredFlag{Flag: FlagUninspected, Value: name, Question: fmt.Sprintf("Have you checked again, and is %s powered off in spite of that report?", name)})
	}

	unchecked := unclear && !g.attest.acceptsByName(name)
	missing := g.missingFenceFlags(v, name, unchecked)
	switch {
	case len(missing) == 0:
		return check.Allow()
	case saidOff && unchecked:
		remedy := askKubeletOr(v, name, read, "check again that the machine is powered off, and then confirm it with this command")
		return check.Refuse(fmt.Sprintf("it could not be checked whether %s is powered off: %s", name, read.Reason), remedy, missing...)
	case read.MachineUp():
		return check.Refuse(
			fmt.Sprintf("the machine of %s is up although its kubelet does not work, so its containers may be running", name),
			"restart the kubelet; or power the machine off, and then confirm it with this command", missing...)
	}
	return check.Refuse(
		fmt.Sprintf("the API server does not show whether %s is powered off, or only unreachable and still writing to its disks", name),
		"power the machine off, check that it is off, and then confirm it with this command", missing...)
}

// warnOfPower warns in the plan that the machine is reported to be on, although the user has overruled that report.
func warnOfPower(v *state.View, step *check.Step) []string {
	if step.Effect.Kind() != check.FenceEffect {
		return nil
	}
	if proof := node.SeemsOn(v, step.Target.Name); proof != "" {
		return []string{proof + ". If that is true, two pods can write to the same disk after the fence"}
	}
	return nil
}

// hasNoOtherFencer refuses a node that another operator is fencing. That operator may have started after the scan.
func hasNoOtherFencer(v *state.View, name string) check.Verdict {
	record, presence := state.Nodes.Get(v, "", name)
	if presence == state.Unknown {
		return check.Undecided()
	}
	if fencer := node.FencerOf(v, record); fencer != nil {
		return check.Refuse(
			fmt.Sprintf("%s is fencing %s, and sets and removes the out-of-service taint by itself", fencer.Name, name),
			"wait for that operator to finish; `kubectl safety scan` says how to take over")
	}
	return check.Allow()
}

func (g *Guards) missingFenceFlags(v *state.View, node string, unchecked bool) []check.RequiredFlag {
	var missing []check.RequiredFlag
	if !g.attest.poweredOff(node) {
		missing = append(missing, poweredOffFlag(v, node))
	}
	if !g.attest.Fence {
		missing = append(missing, check.RequiredFlag{
			Flag: FlagFence, Question: "Add the out-of-service taint to the powered-off nodes, which deletes all their pods?",
			// This flag needs no question of its own, because the user then confirms a plan that shows the fence and its pods.
			ImpliedBy: powerOffQuestion(node),
		})
	}
	if unchecked {
		missing = append(missing, check.RequiredFlag{
			Flag: FlagUninspected, Value: node,
			Question: fmt.Sprintf("It is not known whether the kubelet of %s accepts connections, so the power-off cannot be verified. Fence the node anyway?", node),
		})
	}
	return missing
}

// mayUnfence guards the removal of the taint: what ran before the fence must be gone.
func (g *Guards) mayUnfence(v *state.View, name string) check.Verdict {
	record, presence := state.Nodes.Get(v, "", name)
	switch presence {
	case state.Unknown:
		return check.Undecided()
	case state.Absent:
		return check.Allow()
	}
	if verdict := hasNoOtherFencer(v, name); !verdict.Allowed() {
		return verdict
	}
	if err := node.CheckAlive(v, name); err != nil {
		return check.Refuse(err.Error(), "wait until the node is Ready, then run repair again")
	}
	if !record.Ready() {
		return check.Refuse("node "+name+" is not Ready", "wait until the node is Ready, then run repair again")
	}
	return allOf(runsNoUser(v, name, nil), usesNoMovedDisk(v, record), g.wasRebooted(record))
}

func usesNoMovedDisk(v *state.View, node *state.Node) check.Verdict {
	for _, other := range state.Nodes.All(v) {
		if other.Name == node.Name {
			continue
		}
		for _, disk := range other.Status.VolumesAttached {
			if slices.Contains(node.Status.VolumesInUse, disk.Name) && !attachedTo(node, disk.Name) {
				return check.Refuse(
					fmt.Sprintf("node %s still has volume %s in use, which is now attached to %s", node.Name, secret.FromHandle(disk.Name), other.Name),
					"reboot "+node.Name+", then run repair again")
			}
		}
	}
	return check.Allow()
}

func attachedTo(node *state.Node, disk string) bool {
	for _, attached := range node.Status.VolumesAttached {
		if attached.Name == disk {
			return true
		}
	}
	return false
}

func (g *Guards) wasRebooted(node *state.Node) check.Verdict {
	if node.RebootedSinceFence() || slices.Contains(g.attest.Rebooted, node.Name) {
		return check.Allow()
	}
	return check.Refuse(
		fmt.Sprintf("the boot ID of %s does not show a reboot since the node was fenced, so it may still have old mounts", node.Name),
		"reboot the node, and then confirm it with this command",
		check.RequiredFlag{Flag: FlagRebooted, Value: node.Name, Question: fmt.Sprintf("Has %s been rebooted since it was fenced?", node.Name)})
}
