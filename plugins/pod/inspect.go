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
	ID: stuck.InspectRule, Severity: check.Warning, Title: "A pod, PVC, node or workload that waits, at any stage",
	Explanation: "`inspect` reports this for its subject at once, whatever holds it up: the scheduler, an image, a missing ConfigMap, a crash or a probe. " +
		"It is info while there is no error and the wait is short, or an image is being pulled. " +
		"`scan` makes no such finding. It counts the pods that have been stuck for 5 minutes and have no other.",
	Silent: "Pods that have succeeded, or are Ready and in no crash loop, and a wait that another finding explains.",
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
		f.Advice = []check.Advice{check.Say("Wait. The kubelet pulls one image at a time by default, so a large one holds up the other pods of its node.")}
	case isUnusedClaim && isSilent && diagnosis.Cause == nil:
		f.Severity, f.Summary = check.Info, "The PVC has no volume yet, and no error. With WaitForFirstConsumer, it gets one when a pod that uses it is scheduled."
		f.Advice = []check.Advice{check.Say("Create that pod, or see why it is not scheduled.")}
	case isStoppingInTime(p.View, w):
		f.Severity, f.Summary = check.Info, fmt.Sprintf("The pod is stopping, and has until %s to do so.", w.Since)
		f.Advice = []check.Advice{check.Say("Wait for its grace period to end.")}
	case isSilent && !diagnosis.Proved && !w.Lasted(p.View):
		f.Severity, f.Summary = check.Info, fmt.Sprintf("It has waited since %s, with no error so far, at the stage %q.", w.Since, w.Stage)
		f.Advice = []check.Advice{check.Say("Wait a little, and inspect it again.")}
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
		Summary: "It is not stuck now, but Kubernetes has warned about it in the last 10 minutes.",
		Advice:  []check.Advice{check.Say("If the warning keeps coming, look into it. If not, it is from a problem that has ended.")},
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
