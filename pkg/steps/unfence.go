package steps

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Unfence removes a node's out-of-service taint. The guards first see that nothing from before the fence is left on the node.
func Unfence(node *state.Node) check.Step {
	return check.Step{
		Action: check.Patch, Target: state.Nodes.Ref(node), Effect: check.Unfences(),
		Why: "This removes the out-of-service taint.", Risk: "Pods are scheduled to the node again.",
		Prepare: func(v *state.View) (*check.Write, error) { return removeTaint(v, node) },
	}
}

func removeTaint(v *state.View, planned *state.Node) (*check.Write, error) {
	node, presence := state.Nodes.Get(v, "", planned.Name)
	fences := func(n *state.Node) []state.Taint {
		return slices.DeleteFunc(slices.Clone(n.Spec.Taints), func(t state.Taint) bool { return t.Key != corev1.TaintNodeOutOfService })
	}
	switch {
	case presence == state.Unknown:
		return nil, check.ErrUnknown
	case presence == state.Absent, node.UID != planned.UID, !node.Fenced():
		return nil, nil
	case !slices.Equal(fences(node), fences(planned)):
		return nil, errors.New("the node has been fenced again")
	}
	rest := slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t state.Taint) bool { return t.Key == corev1.TaintNodeOutOfService })
	write := &check.Write{Version: node.ResourceVersion, Replaces: check.JSON(node.Spec.Taints), Patch: []check.PatchOp{
		{Op: "replace", Path: "/spec/taints", Value: check.JSON(rest)},
	}}
	if node.Labels().Has(state.FencedBoot) {
		write.Patch = append(write.Patch, check.PatchOp{Op: "remove", Path: check.Pointer("metadata", "labels", state.FencedBoot)})
	}
	return write, nil
}
