package node

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Records holds functions that report whether one of a plugin's records, such as an IP's, names a node.
var Records = state.NewSlot[func(v *state.View, name string) bool]()

// LeftATrace reports a node that has no Node, but that the API still knows of.
func LeftATrace(v *state.View, name string) bool {
	attachedThere := func(attachment *state.Attachment) bool { return attachment.Spec.NodeName == name }
	return slices.Contains(LatelyDeleted(v), name) ||
		len(v.PodsOn(name)) > 0 ||
		slices.ContainsFunc(state.Attachments.All(v), attachedThere) ||
		slices.ContainsFunc(Records.All(v), func(names func(*state.View, string) bool) bool { return names(v, name) })
}
