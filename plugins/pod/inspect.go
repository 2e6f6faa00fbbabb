package pod

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

var anyWait = &check.Rule{
	ID: stuck.InspectRule, Severity: check.Warning, Title: "A pod, PVC, node or workload that is stuck at any stage",
	Explanation: "`inspect` reports this finding immediately for the object that you inspect, whatever the cause is: the scheduler, an image, a missing ConfigMap, a crash or a probe. " +
		"The severity is info while an image is being pulled, or while the wait is short and there is no error. " +
		"`scan` does not report this finding. It only counts the pods that have been stuck for 5 minutes and have no other finding.",
	Silent: "A pod is not reported if it has succeeded, or if it is Ready and not in a crash loop. An object is not reported if another finding explains why it is stuck.",
	Advice: adviceByCause,

	Inputs: stuck.Inputs().With(check.Inputs{OnDemand: state.KindsOfWorkloads()}),
	Check: func(p *check.Pass) {
		if p.Inspected.Name == "" {
			countStuckPods(p)
			return
		}
		waits := waitsOf(p.View, p.Inspected)
		for _, w := range waits {
			p.Report(findingOnAnyWait(p, w))
		}
		if len(waits) == 0 {
			reportWarnings(p)
		}
	},
}

func countStuckPods(p *check.Pass) {
	for _, w := range stuck.Pods(p.Quietly()) {
		isQueued := w.Pod.Condition(corev1.PodScheduled).Reason == corev1.PodReasonSchedulingGated
		onlyServesItsNode := w.Stage == stuck.Node && !isMissed(w.Pod)
		if !isQueued && !isPulling(w) && !onlyServesItsNode {
			p.CountStuck(w.Pod)
		}
	}
}

func isPulling(w *stuck.Wait) bool { return w.Stage == stuck.Images && len(w.Errors) == 0 }

// isStoppingInTime reports a pod that has not reached its deadline, and has had no error in stopping.
func isStoppingInTime(v *state.View, w *stuck.Wait) bool {
	isStopping := w.Pod != nil && w.Pod.Terminating() && !w.Pod.Finished()
	return isStopping && v.Now() < w.Since && !slices.ContainsFunc(w.Errors, isFromAnEvent)
}

func findingOnAnyWait(p *check.Pass, w *stuck.Wait) check.Finding {
	diagnosis := stuck.Diagnose(p.View, w)
	f := diagnosis.Finding(p.Settings)
	isSilent := len(w.Errors) == 0
	isUnusedClaim := w.Stage == stuck.Binding && w.Pod == nil
	switch {
	case isPulling(w):
		f.Severity, f.Summary = check.Info, "The pod is pulling an image, with no error so far."
		f.Advice = []check.Advice{check.Say("Wait. The kubelet pulls one image at a time by default, so a large image delays the other pods on the node.")}
	case isUnusedClaim && isSilent && diagnosis.Cause == nil:
		f.Severity, f.Summary = check.Info, "The PVC is not bound to a PV yet, and has no error. With WaitForFirstConsumer, a PVC is bound when a pod that uses it is scheduled."
		f.Advice = []check.Advice{check.Say("Create a pod that uses the PVC, or find out why the existing pod is not scheduled.")}
	case isStoppingInTime(p.View, w):
		f.Severity, f.Summary = check.Info, fmt.Sprintf("The pod is stopping, and has until %s to do so.", w.Since)
		f.Advice = []check.Advice{check.Say("Wait for the pod's grace period to end.")}
	case isSilent && !diagnosis.Proved && !w.Lasted(p.View):
		f.Severity, f.Summary = check.Info, fmt.Sprintf("%s has waited since %s at the stage %q, with no error so far.", f.Objects[0], w.Since, w.Stage)
		f.Advice = []check.Advice{check.Say("Wait a moment, and then run `inspect` again.")}
	}
	if f.Severity == check.Info {
		delete(f.Details, stuck.CauseKey)
	}
	return f
}

// reportWarnings keeps a subject that Kubernetes complains of from getting an all-clear, although it waits at no stage that we know.
func reportWarnings(p *check.Pass) {
	ref := p.Inspected
	meta := metaOf(p.View, ref)
	if meta == nil {
		return
	}
	ref.UID = meta.UID.String()
	warnings := stuck.Warnings(p.View, ref)
	if len(warnings) == 0 {
		return
	}
	f := check.Finding{
		Subject: ref.Key(), Severity: check.Info, Objects: []state.Ref{ref},
		Summary: fmt.Sprintf("%s is not stuck now, but has had Warning events in the last 10 minutes.", ref),
		Advice:  []check.Advice{check.Say("If the warning repeats, investigate it. Otherwise the problem that caused the warning has ended.")},
	}
	for _, warning := range warnings {
		f.Evidence = append(f.Evidence, fmt.Sprintf("At %s: %s", warning.Last, text.OneLine(warning.String())))
	}
	p.Report(f)
}

// metaOf returns nil if the object is not found.
func metaOf(v *state.View, ref state.Ref) *state.Meta {
	switch {
	case state.Pods.Is(ref):
		return listedMeta(v, state.Pods, ref)
	case state.Claims.Is(ref):
		return listedMeta(v, state.Claims, ref)
	case state.Volumes.Is(ref):
		return listedMeta(v, state.Volumes, ref)
	case state.Nodes.Is(ref):
		return listedMeta(v, state.Nodes, ref)
	}
	if workload, _ := v.Workload(ref); workload != nil {
		return &workload.Meta
	}
	return nil
}

func listedMeta[R any, T interface {
	*R
	state.Object
}](v *state.View, kind state.Of[T], ref state.Ref) *state.Meta {
	if record := kind.Find(v, ref.Namespace, ref.Name); record != nil {
		return record.Metadata()
	}
	return nil
}

func isFromAnEvent(e stuck.Error) bool { return e.Last != 0 }

// waitsOf returns the subject's own wait, and those of the pods that depend on it.
func waitsOf(v *state.View, subject state.Ref) []*stuck.Wait {
	var waits []*stuck.Wait
	switch {
	case state.Pods.Is(subject):
		if pod := state.Pods.Find(v, subject.Namespace, subject.Name); pod != nil {
			waits = append(waits, stuck.Of(v, pod))
		}
	case state.Claims.Is(subject):
		waits = waitsOfClaim(v, subject.Namespace, subject.Name)
	case state.Volumes.Is(subject):
		if pv := state.Volumes.Find(v, "", subject.Name); pv != nil {
			waits = append(waits, stuck.OfDeletion(v, state.Volumes.Ref(pv), &pv.Meta))
			if claim := pv.Spec.ClaimRef; claim != nil {
				waits = append(waits, waitsOfClaim(v, claim.Namespace, claim.Name)...)
			}
		}
	case state.Nodes.Is(subject):
		if record := state.Nodes.Find(v, "", subject.Name); record != nil {
			waits = append(waits, cmp.Or(stuck.OfNode(record), stuck.OfDeletion(v, state.Nodes.Ref(record), &record.Meta)))
		}
		// The node's own wait tells of the pods that it holds up.
		heldByIt := func(w *stuck.Wait) bool { return w.Stage == stuck.Node && len(w.Errors) > 0 }
		waits = append(waits, slices.DeleteFunc(waitsOfPods(v, v.PodsOn(subject.Name)), heldByIt)...)
	default:
		pods := v.PodsOwnedBy(subject)
		waits = append(waitsOfPods(v, pods), stuck.OfWorkload(v, subject))
		if last := lastFailure(pods); last != nil {
			waits = append(waits, stuck.Of(v, last))
		}
	}
	return slices.DeleteFunc(waits, func(w *stuck.Wait) bool { return w == nil })
}

func waitsOfClaim(v *state.View, namespace, name string) []*stuck.Wait {
	waits := waitsOfPods(v, v.PodsUsing(namespace, name))
	claim := state.Claims.Find(v, namespace, name)
	if claim != nil && !slices.ContainsFunc(waits, func(w *stuck.Wait) bool { return w.Stage == stuck.Binding && w.Claim == claim }) {
		waits = append(waits, stuck.OfClaim(v, claim))
	}
	return waits
}

// waitsOfPods leaves out the pods that have failed, which linger long after they were replaced.
func waitsOfPods(v *state.View, pods []*state.Pod) []*stuck.Wait {
	var waits []*stuck.Wait
	for _, pod := range pods {
		if w := stuck.Of(v, pod); w != nil && w.Stage != stuck.Failed {
			waits = append(waits, w)
		}
	}
	return waits
}

// lastFailure returns a workload's newest pod if that has failed, and otherwise nil.
func lastFailure(pods []*state.Pod) *state.Pod {
	var newest *state.Pod
	for _, pod := range pods {
		if newest == nil || pod.Created > newest.Created {
			newest = pod
		}
	}
	if newest == nil || newest.Status.Phase() != string(corev1.PodFailed) || newest.Terminating() {
		return nil
	}
	return newest
}
