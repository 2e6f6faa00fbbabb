package scan

import (
	"regexp"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// excuses reports that a finding of the baseline covers a current finding with the same ID. An ID names only a rule and a
// subject, such as an IP. So the current finding must also be no more severe, and must involve no new participant.
func excuses(accepted, f *check.Finding) bool {
	if !accepted.Severity.AtLeast(f.Severity) {
		return false
	}
	known := participantsOf(accepted)
	return !slices.ContainsFunc(participantsOf(f), func(p participant) bool { return !slices.Contains(known, p) })
}

// participant is a pod, a node or another object that a finding is about. It is compared by name, so that a restart changes nothing.
type participant struct{ kind, name, uid string }

func participantsOf(f *check.Finding) []participant {
	var all []participant
	for _, holder := range f.Holders {
		switch {
		case holder.Pod == "":
			all = append(all, participant{kind: state.Nodes.Name, name: holder.Node})
		case holder.State == check.GhostState:
			// A ghost never restarts under a new UID, so another UID is another ghost.
			all = append(all, participant{kind: state.Pods.Name, name: holder.Pod, uid: holder.UID})
		default:
			all = append(all, participant{kind: state.Pods.Name, name: holder.Pod})
		}
	}
	if len(all) > 0 {
		return all
	}
	for _, object := range f.Objects {
		name := object.Key()
		// A pod that exists is only a symptom of its workload or node, and the next rollout renames it, so its suffix is ignored.
		// A pod that is gone is itself the problem, as with a leaked IP, so its whole name counts.
		if state.Pods.Is(object) && object.UID != "" {
			name = generatedSuffix.ReplaceAllString(name, "")
		}
		all = append(all, participant{kind: object.Kind, name: name})
	}
	return all
}

// generatedSuffix is what controllers append to a workload's name: a hash or a time, and then five letters or an ordinal.
var generatedSuffix = regexp.MustCompile(`(-[bcdfghjklmnpqrstvwxz2456789]{6,10}|-\d{8,})?(-[bcdfghjklmnpqrstvwxz2456789]{5}|-\d+)$`)
