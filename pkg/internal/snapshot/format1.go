package snapshot

import (
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// upgradeFormatOne adds what a snapshot of format 1 did not record.
func (s *Reader) upgradeFormatOne() {
	for _, look := range s.looks {
		for _, answer := range look.answers {
			answer.Cause = causeInFormatOne(answer.Read)
			for _, pod := range answer.Pods {
				forgetFilesystems(pod)
			}
			for _, object := range answer.Objects {
				forgetFilesystems(object)
			}
		}
	}
}

// causeInFormatOne reads the prose of the release that wrote the format, which no longer changes.
func causeInFormatOne(read state.Read) state.Cause {
	switch {
	case read.Outcome == state.Forbidden, read.Outcome == state.Partial:
		return state.CauseForbidden
	case strings.Contains(read.Reason, "HTTP 403"):
		return state.CauseRejected
	case strings.Contains(read.Reason, "error trying to reach service") && strings.Contains(read.Reason, "connection refused"):
		return state.CauseConnectionRefused
	}
	return ""
}

// forgetFilesystems keeps an fsType that format 1 dropped from being taken for an unset one, which means ext4.
// It writes through parts that records share, which is harmless because every record gets the same.
func forgetFilesystems(object state.Object) {
	forget := func(source *state.DiskSource) {
		const unrecorded = "unrecorded"
		if source.InTree().ISCSI != nil {
			source.InTree().ISCSI.FSType = unrecorded
		}
		if source.InTree().RBD != nil {
			source.InTree().RBD.FSType = unrecorded
		}
	}
	switch record := object.(type) {
	case *state.Volume:
		forget(&record.Spec.DiskSource)
	case *state.Pod:
		for i := range record.Spec.Volumes {
			forget(&record.Spec.Volumes[i].DiskSource)
		}
	}
}
