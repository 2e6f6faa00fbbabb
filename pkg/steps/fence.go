package steps

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// FenceInputs is what node.StoppedReporting, OfferFence and Fence read, besides what the guards do.
func FenceInputs() check.Inputs {
	return check.Inputs{OnDemand: []*state.Kind{state.Nodes.Kind, state.NodeLeases.Kind, state.Events.Kind, state.Pods.Kind, state.Claims.Kind, state.Volumes.Kind}}
}

// FenceRights is what Fence needs.
func FenceRights() []check.Right {
	return []check.Right{{Kind: state.Nodes.Kind, Verbs: []string{"patch"}}, {Kind: state.Volumes.Kind, Verbs: []string{"patch"}}}
}

// FenceDescription is the fence, for a rule's Repair text.
const FenceDescription = "With `--powered-off NODE --fence`, the repair adds the out-of-service taint, which removes the node's pods and detaches its disks. " +
	"PVs whose data would be deleted are first set to reclaim policy Retain. The repair is refused if the node shows any sign of running. " +
	"It is not offered if another operator is fencing the node."

// OfferFence completes a finding that a fence would end. It adds what is known of the machine, the advice, and the plan, which may be nil.
// Where another operator is fencing the node, it says so and offers nothing.
func OfferFence(p *check.Pass, f *check.Finding, record *state.Node, plan func(*check.Pass) *check.Repair) {
	f.Evidence = append(f.Evidence, node.Known(p.View, record.Name)...)
	fencer := node.FencerOf(p.View, record)
	if fencer == nil {
		f.Advice, f.Plan = append(f.Advice, fenceAdvice(p, record)...), plan
		return
	}
	atWork := " " + fencer.Name + " is fencing the node."
	f.Summary += atWork
	if f.Fold.Summary != "" {
		f.Fold.Summary += atWork
	}
	f.Advice = fencer.Advice(p.Settings, record.Name)
}

func fenceAdvice(p *check.Pass, record *state.Node) []check.Advice {
	name := record.Name
	fence := p.Safety("repair", "--powered-off", name, "--fence")
	if p.SaidOff(name) {
		return []check.Advice{check.Say("You have confirmed that " + name + " is powered off. " +
			"Fence the node (add the out-of-service taint), so that its pods and disks can move:"), fence}
	}
	if proof := node.SeemsOff(p.View, record); proof != "" {
		return []check.Advice{
			check.Say("Node " + name + " seems to be powered off: " + proof + ". Do not force-delete its pods."),
			check.Say("Start the machine again. Or check in its console that it is powered off and will stay off, and then fence the node (add the out-of-service taint):"),
			fence,
		}
	}
	return []check.Advice{
		check.Say("If " + name + " can be brought back, do that. Do not force-delete its pods: if the node is unreachable but still running, they keep running."),
		check.Say("Otherwise power off the machine, verify that it is off, and then fence the node (add the out-of-service taint):"),
		fence,
	}
}

// Fence fences a node, and then takes the given steps. All findings on one node share it.
func Fence(p *check.Pass, node *state.Node, then ...check.Step) *check.Repair {
	repair := &check.Repair{Title: "Fence node " + node.Name, Group: "fence/" + node.Name, NodeWide: true}
	outcome := forecast.Of(p.View, forecast.Change{Fence: []string{node.Name}})
	for _, danger := range outcome.Endangered {
		repair.Steps = append(repair.Steps, Retain(danger.Volume, "Removing pod "+danger.With.Key()+" would otherwise delete the data of the PV."))
	}
	doomed := slices.Grow([]state.Ref(nil), len(outcome.Removed)+len(outcome.Collected))
	for _, pod := range slices.Concat(outcome.Removed, outcome.Collected) {
		doomed = append(doomed, state.Pods.Ref(pod))
	}
	repair.Steps = append(repair.Steps, check.Step{
		Action: check.Patch, Target: state.Nodes.Ref(node), Effect: check.Fences(), Affects: doomed,
		Why:     "The out-of-service taint lets the node's pods and disks move to other nodes.",
		Risk:    "If the machine is not powered off, two copies of a pod write to one disk. PodDisruptionBudgets are ignored, and bare pods are lost.",
		Prepare: func(v *state.View) (*check.Write, error) { return taint(v, node, doomed) },
	})
	repair.Steps = append(repair.Steps, then...)
	return repair
}

func taint(v *state.View, planned *state.Node, doomed []state.Ref) (*check.Write, error) {
	node, presence := state.Nodes.Get(v, "", planned.Name)
	pods, whole := state.Pods.Select(v, state.OnNode(planned.Name))
	switch {
	case presence == state.Unknown, !whole:
		return nil, check.ErrUnknown
	case presence == state.Absent, node.UID != planned.UID:
		return nil, errors.New("the node has been replaced")
	case slices.ContainsFunc(node.Spec.Taints, func(t state.Taint) bool {
		return t.Key == corev1.TaintNodeOutOfService && t.Effect == string(corev1.TaintEffectNoExecute)
	}):
		return nil, nil
	case node.Ready():
		return nil, fmt.Errorf("node %s is Ready again", node.Name)
	}
	for _, pod := range pods {
		if forecast.RemovedByFence(pod) && !slices.Contains(doomed, state.Pods.Ref(pod)) {
			return nil, fmt.Errorf("fencing the node would now also remove pod %s", pod.Key())
		}
	}
	// The API keeps whole seconds.
	fence := forecast.FenceTaint()
	fence.Added = v.Now() - v.Now()%1e6
	write := &check.Write{Version: node.ResourceVersion, Replaces: check.JSON(node.Spec.Taints), Patch: []check.PatchOp{
		{Op: "add", Path: "/spec/taints", Value: check.JSON(append(slices.Clone(node.Spec.Taints), fence))},
	}}
	if record, ok := node.BootRecord(fence); ok && node.Labels().Len() > 0 {
		write.Patch = append(write.Patch, check.PatchOp{Op: "add", Path: check.Pointer("metadata", "labels", state.FencedBoot), Value: check.JSON(record)})
	}
	return write, nil
}
