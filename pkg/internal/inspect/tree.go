package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// tracer builds a tree from lists alone, which every snapshot has.
type tracer struct {
	*state.View
	catalog check.Catalog
	// missing means that the subject is an object, and was not found.
	missing bool
}

func (t *tracer) root(subject check.Subject) check.Branch {
	var root check.Branch
	switch ref := subject.Object; {
	case subject.IP.IsValid():
		root = check.Branch{Text: "IP " + subject.IP.String(), IP: subject.IP, Branches: t.ask(subject)}
		if whole := state.Pods.Whole(t.View); len(root.Branches) == 0 && whole {
			root.Text += ": no pod, IP pool or node has this IP"
		}
		return root
	case state.Pods.Is(ref):
		root = t.pod(ref)
	case state.Claims.Is(ref):
		root = t.claim(ref, nil, true)
	case state.Volumes.Is(ref):
		root = t.volume(ref.Name, true)
	case state.Nodes.Is(ref):
		root = t.node(ref.Name)
		root.Branches = slices.Concat(t.conditionsOfNode(ref.Name), t.onNode(ref.Name))
	default:
		root = t.workload(ref)
	}
	t.missing = root.Object.UID == ""
	if !state.Volumes.Is(subject.Object) {
		root.Branches = append(root.Branches, t.ask(subject)...)
	}
	return root
}

// ask collects what the plugins know, and follows the addresses among it.
func (t *tracer) ask(subject check.Subject) []check.Branch {
	var branches []check.Branch
	for _, plugin := range t.catalog {
		if plugin.Trace != nil {
			branches = append(branches, plugin.Trace(t.View, subject)...)
		}
	}
	if subject.IP.IsValid() {
		return branches
	}
	var merged []check.Branch
	for _, b := range branches {
		if b.IP.IsValid() && slices.ContainsFunc(merged, func(other check.Branch) bool { return other.IP == b.IP }) {
			continue
		}
		if b.IP.IsValid() {
			b.Branches = slices.DeleteFunc(t.ask(check.Subject{IP: b.IP}), func(other check.Branch) bool {
				return other.Object != nil && nameOnly(*other.Object) == subject.Object
			})
		}
		merged = append(merged, b)
	}
	return merged
}

// absent words an object that is not listed, which proves its absence only if the list is whole.
func absent[T state.Object](v *state.View, kind state.Of[T], namespace, name string) check.Branch {
	if kind.Whole(v) {
		return check.About(kind.Named(namespace, name), "not found in the API server")
	}
	return check.About(kind.Named(namespace, name), "not found, but some objects of this kind could not be read")
}

func facts(meta *state.Meta, words ...string) string {
	if meta.Terminating() {
		words = append(words, "TERMINATING", when(len(meta.Finalizers()) > 0, "finalizers "+strings.Join(meta.Finalizers(), " ")))
	}
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), ", ")
}

func when(condition bool, word string) string {
	if condition {
		return word
	}
	return ""
}

func podLine(pod *state.Pod) check.Branch {
	return check.About(state.Pods.Ref(pod), "%s", facts(&pod.Meta, pod.Status.Phase(), pod.Status.Reason(), when(pod.Ready(), "Ready"), when(pod.Spec.NodeName != "", "on "+pod.Spec.NodeName)))
}

func ghostLine(ghost node.Ghost) check.Branch {
	return check.About(state.Pods.Ref(ghost.Pod), "GHOST on %s, uid %.8s, which no longer exists in the API server", ghost.Node, ghost.UID)
}

func (t *tracer) pod(ref state.Ref) check.Branch {
	var b check.Branch
	if pod := state.Pods.Find(t.View, ref.Namespace, ref.Name); pod == nil {
		b = absent(t.View, state.Pods, ref.Namespace, ref.Name)
	} else {
		b = podLine(pod)
		b.Text += fmt.Sprintf(", uid %.8s", pod.UID)
		b.Branches = slices.Concat(statusOf(pod), t.around(pod))
	}
	for _, ghost := range node.Ghosts(t.View) {
		if ghost.Key() == ref.Key() {
			line := ghostLine(ghost)
			line.Branches = []check.Branch{t.node(ghost.Node)}
			b.Branches = append(b.Branches, line)
		}
	}
	return b
}

func (t *tracer) workload(ref state.Ref) check.Branch {
	var b check.Branch
	switch workload, presence := t.Workload(ref); presence {
	case state.Present:
		ref.UID = workload.UID.String()
		wanted := ""
		if replicas := workload.Spec.Replicas; replicas != nil {
			wanted = "wants " + text.Count(int(*replicas), "pod")
		}
		if state.DaemonSets.Is(ref) {
			wanted = fmt.Sprintf("wants %s, %d up to date", text.Count(int(workload.Status.Desired), "pod"), workload.Status.Updated)
		}
		b = check.About(ref, "%s", cmp.Or(facts(&workload.Meta, wanted, when(workload.Spec.Paused, "PAUSED"), when(workload.Spec.Suspend, "SUSPENDED")), "exists"))
		b.Branches = conditionLines(workload.Status.Conditions)
	case state.Absent:
		b = check.About(ref, "not found in the API server")
	default:
		b = check.About(ref, "could not be read")
	}
	for _, pod := range t.PodsOwnedBy(ref) {
		line := podLine(pod)
		if !pod.Ready() && pod.Status.Phase() != "Succeeded" {
			line.Branches = containerLines(pod)
		}
		b.Branches = append(b.Branches, line)
	}
	return b
}

func (t *tracer) around(pod *state.Pod) []check.Branch {
	var branches []check.Branch
	if owner := pod.Controller(); owner != nil {
		branches = append(branches, check.About(state.Ref{APIVersion: owner.APIVersion, Kind: owner.Kind, Namespace: pod.Namespace, Name: owner.Name, UID: owner.UID.String()}, "the pod's controller"))
	}
	if pod.Spec.NodeName != "" {
		host := t.node(pod.Spec.NodeName)
		if runs, known := node.Runs(t.View, pod); known {
			host.Text += "; its kubelet " + cmp.Or(when(runs, "runs this pod"), "runs no container of this pod")
		}
		branches = append(branches, host)
	}
	for name := range pod.ClaimNames() {
		branches = append(branches, t.claim(state.Claims.Named(pod.Namespace, name), pod, true))
	}
	return branches
}

// claim lists its users but for one, which is the branch's parent.
func (t *tracer) claim(ref state.Ref, parent *state.Pod, withVolume bool) check.Branch {
	claim := state.Claims.Find(t.View, ref.Namespace, ref.Name)
	var b check.Branch
	if claim == nil {
		b = absent(t.View, state.Claims, ref.Namespace, ref.Name)
	} else {
		class := ptr.Deref(claim.Spec.StorageClass, "")
		b = check.About(state.Claims.Ref(claim), "%s", facts(&claim.Meta, claim.Status.Phase, strings.Join(claim.Spec.AccessModes, "+"), when(class != "", "StorageClass "+class)))
		b.Branches = conditionLines(claim.Status.Conditions)
		if withVolume && claim.Spec.VolumeName != "" {
			b.Branches = append(b.Branches, t.volume(claim.Spec.VolumeName, false))
		}
	}
	for _, pod := range t.PodsUsing(ref.Namespace, ref.Name) {
		if pod != parent {
			b.Branches = append(b.Branches, podLine(pod))
		}
	}
	for _, ghost := range node.Ghosts(t.View) {
		if ghost.Namespace == ref.Namespace && slices.ContainsFunc(ghost.Spec.Volumes, func(v state.PodVolume) bool { return ghost.ClaimName(&v) == ref.Name }) {
			b.Branches = append(b.Branches, ghostLine(ghost))
		}
	}
	return b
}

func (t *tracer) volume(name string, withClaim bool) check.Branch {
	pv := state.Volumes.Find(t.View, "", name)
	var b check.Branch
	if pv == nil {
		b = absent(t.View, state.Volumes, "", name)
	} else {
		b = check.About(state.Volumes.Ref(pv), "%s", facts(&pv.Meta, pv.Status.Phase, "reclaim policy "+cmp.Or(pv.Spec.ReclaimPolicy, "Retain")))
	}
	b.Branches = t.ask(check.Subject{Object: state.Volumes.Named("", name)})
	for _, va := range state.Attachments.All(t.View) {
		if va.Spec.Source.VolumeName == name {
			b.Branches = append(b.Branches, attachmentLine(va))
		}
	}
	if pv != nil && withClaim && pv.Spec.ClaimRef != nil {
		b.Branches = append(b.Branches, t.claim(state.Claims.Named(pv.Spec.ClaimRef.Namespace, pv.Spec.ClaimRef.Name), nil, false))
	}
	return b
}

func attachmentLine(va *state.Attachment) check.Branch {
	ref := state.Attachments.Ref(va)
	status := fmt.Sprintf("%s to %s", cmp.Or(when(va.Status.Attached, "attached"), "not yet attached"), va.Spec.NodeName)
	// Its own name is a long hash that tells people nothing.
	return check.Branch{Object: &ref, Text: fmt.Sprintf("VolumeAttachment of %s: %s", cmp.Or(va.Spec.Source.VolumeName, "an inline volume"), facts(&va.Meta, status))}
}

func (t *tracer) node(name string) check.Branch {
	record := state.Nodes.Find(t.View, "", name)
	if record == nil {
		return absent(t.View, state.Nodes, "", name)
	}
	silent := slices.Contains(node.Kubelets(t.View).Silent, record)
	return check.About(state.Nodes.Ref(record), "%s", facts(&record.Meta, cmp.Or(when(record.Ready(), "Ready"), "NOT READY"),
		when(record.Spec.Unschedulable, "cordoned"), when(record.Fenced(), "FENCED"), when(silent, "its kubelet does not answer")))
}

func (t *tracer) onNode(name string) []check.Branch {
	var branches []check.Branch
	for _, ghost := range node.Ghosts(t.View) {
		if ghost.Node == name {
			branches = append(branches, ghostLine(ghost))
		}
	}
	for _, va := range state.Attachments.All(t.View) {
		if va.Spec.NodeName == name {
			branches = append(branches, attachmentLine(va))
		}
	}
	for _, pod := range t.PodsOn(name) {
		line := podLine(pod)
		line.Text = strings.Replace(line.Text, ", on "+name, "", 1)
		branches = append(branches, line)
	}
	return branches
}
