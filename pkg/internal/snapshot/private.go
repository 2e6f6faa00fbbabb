package snapshot

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/text/secret"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// withoutCredentials returns a record as a snapshot may hold it.
func withoutCredentials(object state.Object) state.Object {
	switch o := object.(type) {
	case *state.Event:
		event := *o
		event.Message = secret.FromEvent(o.Reason, o.Message)
		return &event
	case *state.Attachment:
		attachment := *o
		for _, failure := range []**state.AttachError{&attachment.Status.AttachError, &attachment.Status.DetachError} {
			if *failure != nil {
				*failure = new(**failure)
				(*failure).Message = (*failure).Quote()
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
