package kubevirt

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/disk"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var inputs = disk.UserInputs().With(check.Inputs{OnDemand: []*state.Kind{instances.Kind, migrations.Kind}})

var duplicate = &check.Rule{
	ID: "kubevirt.duplicate", Severity: check.Critical, Title: "One virtual machine that runs twice",
	Explanation: "Launcher pods have generated names, so a VM that runs twice never appears as a duplicate pod. " +
		"Both copies write to the same disks, which are often ReadWriteMany. The finding is suspected if one copy is on a node that cannot confirm that the " +
		"copy is still running.",
	Silent: "The rule does not report a live migration or the 5 minutes after it, launcher pods whose guest has stopped, or hotplug pods.",
	Advice: "Find the copy whose node is not the status.nodeName of the VirtualMachineInstance. Stop that copy on its node, or power off that node. " +
		"Then check the guest's filesystems.",

	TwoLooks: true, Inputs: inputs,
	Check: func(p *check.Pass) {
		if !inUse(p) {
			return
		}
		for machine, copies := range runningCopies(p.View) {
			if len(copies) > 1 && !inMigration(p, machine, copies) {
				p.Report(duplicateFinding(machine, copies))
			}
		}
	},
}

// launcher is one running copy of a VM.
type launcher struct {
	*state.Pod
	node string
	// state is "running", "last known" or "ghost".
	state string
}

const lastKnown = "last known"

func runningCopies(v *state.View) map[state.Ref][]launcher {
	copies := map[state.Ref][]launcher{}
	for machine, pods := range launchers(v) {
		for _, pod := range pods {
			one := launcher{Pod: pod, node: pod.Spec.NodeName, state: "running"}
			runs, known := node.Runs(v, pod)
			if !known && !node.Healthy(v, one.node) {
				one.state = lastKnown
			}
			if (runs || !known && pod.Running()) && !guestEnded(pod) {
				copies[machine] = append(copies[machine], one)
			}
		}
	}
	for _, ghost := range node.Ghosts(v) {
		if machine, ok := machineOf(v, ghost.Pod); ok && isLauncher(ghost.Pod) && len(ghost.Containers) > 0 {
			copies[machine] = append(copies[machine], launcher{Pod: ghost.Pod, node: ghost.Node, state: check.GhostState})
		}
	}
	return copies
}

// guestEnded reports a launcher whose guest is over for good, though a sidecar may keep the pod running.
// For a pod that has finished, only its kubelet decides.
func guestEnded(pod *state.Pod) bool {
	status := pod.ContainerStatus("compute")
	return status != nil && status.State.Terminated != nil && !pod.Finished()
}

func instanceUID(pod *state.Pod) string {
	if pod.ControlledBy(instances.Name) {
		return pod.Controller().UID.String()
	}
	return pod.Labels().Get(createdByLabel)
}

// inMigration also holds where that cannot be ruled out.
func inMigration(p *check.Pass, machine state.Ref, copies []launcher) bool {
	// A migration has two pods of one instance, and its target is labelled.
	restarted := slices.ContainsFunc(copies, func(one launcher) bool { return instanceUID(one.Pod) != instanceUID(copies[0].Pod) })
	hasTarget := slices.ContainsFunc(copies, func(one launcher) bool { return one.Labels().Has(migrationLabel) })
	if len(copies) > 2 || restarted || !hasTarget {
		return false
	}
	if withheld(p, instances.Kind, migrations.Kind) {
		return true
	}
	vm := instances.Find(p.View, machine.Namespace, machine.Name)
	if vm == nil || !migrations.Whole(p.View) {
		p.Unchecked("virtual machines with two pods were not checked for a migration, because their VirtualMachineInstances or migrations are not available")
		return true
	}
	return vm.migrating(p.View) || slices.ContainsFunc(copies, func(one launcher) bool { return vm.abandoned(p.View, one.Pod) })
}

func duplicateFinding(machine state.Ref, copies []launcher) check.Finding {
	f := check.Finding{Subject: machine.Key(), Harm: check.RunsTwice}
	certain := 0
	for _, one := range copies {
		f.Objects, f.Nodes = append(f.Objects, state.Pods.Ref(one.Pod)), append(f.Nodes, one.node)
		f.Holders = append(f.Holders, check.Holder{Pod: one.Key(), UID: one.UID.String(), Node: one.node, State: one.state})
		f.Evidence = append(f.Evidence, fmt.Sprintf("Pod %s on %s runs the virtual machine, with instance UID %s.", one.Key(), one.node, instanceUID(one.Pod)))
		if one.state != lastKnown {
			certain++
		}
	}
	if certain < 2 {
		f.Confidence = check.Suspected
	}
	f.Summary = fmt.Sprintf("This virtual machine runs %d times, on %s, and is not migrating.", len(copies), strings.Join(f.Nodes, " and "))
	return f
}
