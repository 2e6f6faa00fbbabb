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
	ID: "volume.drain-loses-data", Severity: check.Critical, Title: "A drain that would delete the data of a PV",
	Explanation: "A deleted PVC remains only until its last pod is removed, even if that pod is Completed. With reclaim policy Delete, evicting that pod deletes the data. " +
		"The data is also lost if the evicted pod owns a PVC, or if its Job then fails and deletes other pods that do. " +
		"A generic ephemeral volume is deleted with its pod by design, so that finding is only a warning.",
	Silent: "The rule does not report PVs with reclaim policy Retain, PVCs that a pod on another node still uses, DaemonSet and static pods, or the ephemeral " +
		"volumes of finished pods.",
	Advice: "Set the reclaim policy of the PV to Retain before the drain. `kubectl safety repair` does that for a deleted PVC that is still in use.",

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
		Summary: fmt.Sprintf("The PVC is deleted together with pod %s. Evicting that pod deletes the data.", pod.Name),
	}
	explainPolicy(p, &f, pv, "drain")
	if deleted.Ephemeral {
		f.Severity = check.Warning
	} else if claim.Terminating() {
		f.Summary = fmt.Sprintf("The PVC is Terminating. Evicting pod %s deletes the data.", pod.Name)
		f.Evidence = append(f.Evidence, fmt.Sprintf("The PVC was deleted at %s.", claim.Deleted()))
	}
	p.Report(f)
}

// reportDrainWriters reports the double mounts that a drain would bring about.
func reportDrainWriters(p *check.Pass) {
	outcome := forecast.OfPreflight(p, check.FromDrain)
	for _, c := range outcome.Of(api.SecondWriter) {
		f := check.Finding{
			Subject: c.Objects[0].Key(), Origin: check.FromDrain, Severity: check.Warning, Objects: c.Objects, Summary: text.Sentence(c.Summary),
			Evidence: []string{"The pod's controller does not wait for a Terminating pod to stop, and Kubernetes enforces ReadWriteOnce only when it attaches a volume."},
			Advice:   []check.Advice{check.Say("Scale the workload to 0 and wait until the pod is gone. Then drain the node, and scale the workload up again.")},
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
