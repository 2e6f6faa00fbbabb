package identity

import (
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var forceDeleted = &check.Rule{
	ID: "identity.force-deleted", Severity: check.Warning, Title: "A pod that was force-deleted while it was running",
	Explanation: "The pod was removed from the API before its kubelet had stopped it, so its name, volumes and IP could be reused while it was still running. " +
		"A force delete leaves no trace, so only `watch` detects it. The finding is resolved when the kubelet no longer runs the pod, or otherwise after an hour.",
	Silent: "The rule does not report normal deletions, pods that had finished or never started, mirror pods, or pods on fenced or virtual nodes. " +
		"It also skips pods with a grace period of 0 that use no PVC and do not belong to a StatefulSet.",
	Advice: "Make sure that the old containers have stopped. Do not delete pods with --force. To move the pods of a node that is down, use `repair`.",

	Inputs: kubeletInputs.With(check.Inputs{OnDemand: []*state.Kind{state.Volumes.Kind}, Verbs: []state.Verb{state.ForceDeletes}}),
	Check: func(p *check.Pass) {
		read, ok := p.Ask(state.Need{Verb: state.ForceDeletes})
		if ok && read.Outcome != state.Complete {
			p.Skip("only `watch` can detect deletions")
		}
		for _, pod := range slices.Backward(read.Pods) {
			record := state.Nodes.Find(p.View, "", pod.Spec.NodeName)
			nothingRuns := record != nil && (record.Virtual() || node.Fenced(p.Quietly(), record))
			if !nothingRuns && !meantToEndAtOnce(pod) {
				reportForceDelete(p, pod)
			}
		}
	},
}

// meantToEndAtOnce reports a pod such as a CNI agent, whose every deletion is a force delete, and harmless.
func meantToEndAtOnce(pod *state.Pod) bool {
	hasClaim := slices.ContainsFunc(pod.Spec.Volumes, func(volume state.PodVolume) bool { return pod.ClaimName(&volume) != "" })
	return pod.Spec.Grace() == 0 && !hasClaim && !pod.ControlledBy("StatefulSet")
}

// harmOfForceDelete covers the pod that has run for longer than the API keeps events, of which identity.suspected-ghost sees no sign.
func harmOfForceDelete(v *state.View, pod *state.Pod) check.Harm {
	v, name := v.Quietly(), pod.Spec.NodeName
	if node.Reports(state.Nodes.Find(v, "", name)) || !stateful(v, pod) {
		return ""
	}
	// A node that was cordoned and emptied looks retired, but we saw that this pod was not stopped.
	if node.Of(v, name).Accounted() {
		return ""
	}
	return check.RunsTwice
}

func reportForceDelete(p *check.Pass, pod *state.Pod) {
	node := pod.Spec.NodeName
	runtime, _ := p.Runtime(node)
	now := fmt.Sprintf("The kubelet of %s no longer runs the pod.", node)
	if runtime.Outcome != state.Complete {
		now = fmt.Sprintf("The kubelet of %s did not report whether the pod is still running (%s).", node, runtime.Reason)
	} else if slices.ContainsFunc(runtime.Pods, func(running *state.Pod) bool { return running.UID == pod.UID }) {
		now = fmt.Sprintf("The kubelet of %s was still running the pod after the deletion.", node)
	}
	p.Report(check.Finding{
		Subject: pod.Key(), Objects: []state.Ref{state.Pods.Ref(pod)}, Nodes: []string{node}, Details: map[string]string{"uid": pod.UID.String(), "node": node},
		Harm:     harmOfForceDelete(p.View, pod),
		Summary:  fmt.Sprintf("The pod was force-deleted while it was running on %s.", node),
		Fold:     check.Fold{Subject: "node " + node, Summary: "pods were force-deleted while they were running on this node."},
		Evidence: []string{fmt.Sprintf("The pod with UID %s was removed from the API at %s, while its containers were still running.", pod.UID, pod.Deleted()), now},
	})
}
