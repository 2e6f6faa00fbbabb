package identity

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/disk"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/ruleid"
)

var stranded = &check.Rule{
	ID: "identity.stranded", Severity: check.Warning, Title: "A stateful pod on a node that is not Ready",
	Explanation: "Kubernetes evicts the pod when its toleration expires, by default after 5 minutes, and then waits for the kubelet to confirm that the pod has stopped. " +
		"Until then, a StatefulSet creates no replacement, and a ReadWriteOnce disk does not move. " +
		"The API cannot show whether the machine is powered off, or unreachable and still writing.",
	Silent: "The rule does not report stateless, finished, DaemonSet or mirror pods, or a pod that a working kubelet is already stopping.",
	Advice: "Bring the node back, or power off the machine and fence the node (add the out-of-service taint). Never force-delete the pod.",
	Repair: steps.FenceDescription,

	TwoLooks: true, Inputs: terminatingInputs, Writes: steps.FenceRights(),
	Check: func(p *check.Pass) {
		for _, node := range state.Nodes.All(p.View) {
			if status := node.ReadyCondition().Status; status == "" || node.Ready() || node.Virtual() {
				continue
			}
			for _, pod := range p.PodsOn(node.Name) {
				if waitsForItsNode(pod) && stateful(p.View, pod) {
					reportStranded(p, pod, node)
				}
			}
		}
	},
}

func waitsForItsNode(pod *state.Pod) bool {
	if pod.Mirror() || pod.ControlledBy("DaemonSet") {
		return false
	}
	if pod.Terminating() {
		return !heldByFinalizers(pod)
	}
	return !pod.Finished()
}

func stateful(v *state.View, pod *state.Pod) bool {
	if pod.ControlledBy("StatefulSet") {
		return true
	}
	return len(pod.Spec.Volumes) > 0 && slices.ContainsFunc(disk.All(v).UsesOf(v, pod), func(use disk.Use) bool { return use.Source.Exclusive() })
}

func reportStranded(p *check.Pass, pod *state.Pod, record *state.Node) {
	f := check.Finding{
		Subject: pod.Key(), Objects: []state.Ref{state.Pods.Ref(pod), state.Nodes.Ref(record)}, Nodes: []string{record.Name},
		Fold:     check.Fold{Subject: "node " + record.Name, Summary: "stateful pods are on this node, which is not Ready."},
		Evidence: []string{fmt.Sprintf("Node %s has not been Ready since %s.", record.Name, record.ReadyCondition().Since)},
	}
	f.Explains(ruleid.NodeNotReady, record.Name)
	f.Explains(stuck.InspectRule, pod.Key())
	switch {
	case node.StoppedReporting(p.View, record):
		f.Summary = fmt.Sprintf("Node %s has stopped reporting. %s. The pod will not be replaced until the node is back or fenced.", record.Name, whatComesNext(pod, record))
		f.Fold.Summary = "stateful pods are on this node, which has stopped reporting. Kubernetes will not replace them until the node is back or fenced."
		f.Evidence = append(f.Evidence, "The node's Lease is not being renewed.")
		if !record.Fenced() { // A fence is about to remove the pod.
			f.Harm = check.DeadNode
			if silent := node.SilentSince(record); silent != 0 {
				f.Since = max(silent, pod.Created)
			}
		}
		offerFence(p, &f, pod, record)
	case record.ReadyCondition().Status == "False" && pod.Running() && !pod.Terminating():
		diagnosis := stuck.Diagnose(p.View, stuck.OfNode(record))
		f.Summary = fmt.Sprintf("Node %s is not Ready%s %s.", record.Name, diagnosis.Because(), whatComesNext(pod, record))
		diagnosis.Explain(p.Settings, &f)
		f.Advice = slices.Insert(f.Advice, 0, check.Say("The kubelet is running, so do not fence the node (do not add the out-of-service taint)."))
	default:
		return
	}
	p.Report(f)
}

// whatComesNext follows the taint controller, which evicts a pod once its toleration has run out.
func whatComesNext(pod *state.Pod, node *state.Node) string {
	if pod.Terminating() {
		return "Kubernetes will leave the pod Terminating"
	}
	key, since := corev1.TaintNodeUnreachable, node.ReadyCondition().Since
	if node.ReadyCondition().Status == "False" {
		key = corev1.TaintNodeNotReady
	}
	for _, taint := range node.Spec.Taints {
		if taint.Key == key && taint.Effect == string(corev1.TaintEffectNoExecute) {
			since = cmp.Or(taint.Added, since)
		}
	}
	wait, evicted := forecast.EvictedAfter(pod, key)
	if !evicted {
		return "Kubernetes will never evict the pod, because the pod tolerates the node's taint"
	}
	return fmt.Sprintf("Kubernetes will evict the pod at about %s", since.Add(wait))
}

func offerFence(p *check.Pass, f *check.Finding, pod *state.Pod, record *state.Node) {
	if !forecast.RemovedByFence(pod) {
		f.Advice = []check.Advice{
			check.Say("The pod tolerates the out-of-service taint, so fencing the node would not remove the pod. First delete the pod, without --force:"),
			p.Kubectl("delete", "pod", pod.Name, "--namespace", pod.Namespace, "--wait=false"),
		}
		steps.OfferFence(p, f, record, nil)
		return
	}
	steps.OfferFence(p, f, record, func(p *check.Pass) *check.Repair {
		return steps.Fence(p, record, check.Step{
			Action: check.Wait, Target: state.Nodes.Ref(record), Why: "until the node's stateful pods are gone",
			Done: func(v *state.View) error { return steps.PodGone(v, pod) },
		})
	})
}
