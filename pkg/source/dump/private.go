package dump

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/secret"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// toldInFull are the reasons of the events whose text the timeline needs. Kubernetes
// writes those itself. The text of others, such as a probe's, is whatever a container printed.
var toldInFull = []string{
	"Scheduled", "FailedScheduling", "Started", "Killing", "SandboxChanged", "FailedCreatePodSandBox", "FailedKillPod",
	"Evicted", "TaintManagerEviction", "Preempted", "Preempting", "NodeNotReady", "NodeReady", "Rebooted", "RemovingNode", "DeletingNode",
	"FailedMount", "FailedMapVolume", "FailedAttachVolume", "SuccessfulAttachVolume", "ClaimLost", "ClaimMisbound",
}

// withoutCredentials returns a record as a snapshot may hold it.
func withoutCredentials(object state.Object) state.Object {
	switch o := object.(type) {
	case *state.Event:
		event := *o
		if event.Message = ""; slices.Contains(toldInFull, event.Reason) {
			event.Message = secret.FromProse(o.Message)
		}
		return &event
	case *state.Attachment:
		attachment := *o
		for _, failure := range []**state.AttachError{&attachment.Status.AttachError, &attachment.Status.DetachError} {
			if *failure != nil {
				*failure = new(**failure)
				(*failure).Message = secret.FromProse((*failure).Message)
			}
		}
		return &attachment
	}
	return object
}

func readWithoutCredentials(read state.Read) *state.Read {
	read.Reason, read.Lines = secret.FromProse(read.Reason), slices.Clone(read.Lines)
	for i, line := range read.Lines {
		read.Lines[i] = secret.FromProse(line)
	}
	return &read
}
