package volume

import (
	"fmt"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/disk"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

var drainLosesData = &check.Rule{
	ID: "volume.drain-loses-data", Severity: check.Critical, Title: "A drain that would erase a volume",
	Explanation: "A claim that has been deleted lasts only until its last pod goes, even a Completed one. Under Delete, evicting that pod erases the data. " +
		"So does evicting a pod that owns a claim, or whose Job then fails and deletes its other pods. A generic ephemeral volume goes with its pod by design, which is a warning.",
	Silent: "Volumes under Retain, claims that a pod on another node still holds, DaemonSet and static pods, and the ephemeral volumes of finished pods.",
	Advice: "Set Retain on the volume before the drain; `kubectl safety repair` does that for a deleted claim in use.",

	Origins: []check.Origin{check.FromDrain}, Supersedes: []string{terminatingInUse.ID}, Inputs: forecast.Inputs(),
	Check: func(p *check.Pass) {
		outcome := forecast.OfPreflight(p, check.FromDrain)
		noteDoubts(p, outcome)
		for _, deleted := range outcome.Deleted {
			// A pod that has done its work has no use for a claim of its own.
			spent := !deleted.Claim.Terminating() && (deleted.With.Finished() || deleted.With.Terminating())
			if pv := deleted.Erases; pv != nil && !deleted.Decided() && !spent {
				reportErasedByDrain(p, deleted, pv)
			}
		}
	},
}

func reportErasedByDrain(p *check.Pass, deleted forecast.Deletion, pv *state.Volume) {
	claim, pod := deleted.Claim, deleted.With
	f := check.Finding{
		Subject: claim.Key(), Origin: check.FromDrain, Nodes: []string{pod.Spec.NodeName},
		Objects: []state.Ref{state.Claims.Ref(claim), state.Volumes.Ref(pv), state.Pods.Ref(pod)},
		Holders: []check.Holder{{Pod: pod.Key(), UID: pod.UID.String(), Node: pod.Spec.NodeName, State: "would be evicted"}},
		Summary: fmt.Sprintf("The claim goes with pod %s. Evicting that pod deletes its data.", pod.Name),
	}
	explainPolicy(p, &f, pv, "drain")
	if deleted.Ephemeral {
		f.Severity = check.Warning
	} else if claim.Terminating() {
		f.Summary = fmt.Sprintf("The claim is Terminating. Evicting pod %s deletes its data.", pod.Name)
		f.Evidence = append(f.Evidence, fmt.Sprintf("The claim was deleted at %s.", claim.Deleted()))
	}
	p.Report(f)
}

// reportDrainWriters reports the double mounts that a drain would bring about.
func reportDrainWriters(p *check.Pass) {
	outcome := forecast.OfPreflight(p, check.FromDrain)
	for _, c := range outcome.Of(api.SecondWriter) {
		f := check.Finding{
			Subject: c.Objects[0].Key(), Origin: check.FromDrain, Severity: check.Warning, Objects: c.Objects, Summary: text.Sentence(c.Summary),
			Evidence: []string{"Its controller does not wait for a Terminating pod, and Kubernetes enforces ReadWriteOnce only when it attaches a volume."},
			Advice:   []check.Advice{check.Say("Scale its workload to 0, wait until the pod is gone, drain, and scale it back.")},
		}
		if last := c.Objects[len(c.Objects)-1]; state.Volumes.Is(last) {
			source := disk.All(p.View).Volume(last.Name)
			if f.Subject = source.Name; source.Class(p.View) == disk.Block {
				f.Severity = check.Critical
			}
		}
		p.Report(f)
	}
}
