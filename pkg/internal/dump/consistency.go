package dump

import (
	"fmt"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// hiddenValue is what the troubleshoot collector leaves of a value that it redacts.
const hiddenValue = "***HIDDEN***"

// lacksIdentity reports an object that redaction has made look like others, or like nothing.
// A pod or a Node is still of use without its addresses, whose rules say that they cannot tell.
func lacksIdentity(object state.Object) bool {
	meta := object.Metadata()
	compared := meta.Key() + meta.UID.String()
	switch o := object.(type) {
	case *state.Pod:
		compared += o.Spec.NodeName + string(check.JSON(o.Spec.Volumes))
	case *state.Node, *state.Event, *state.Workload, *state.ConfigMap, *state.Namespace, *state.Lease:
	default:
		var parts map[string]json.RawMessage
		_ = json.Unmarshal(check.JSON(object), &parts) // It has just been encoded.
		compared += string(parts["spec"]) + string(parts["status"])
	}
	return strings.Contains(compared, hiddenValue)
}

// checkConsistency looks for signs that something was not read.
func (l *loader) checkConsistency() {
	l.checkPods()
	if !l.options.NoKubelets {
		for need := range l.kubelets {
			// Rules go from Nodes to answers, so they would pass this one over.
			if extent := l.extent(state.Nodes.Kind); extent.seen && l.objects[state.Nodes.Kind][need.Name] == nil {
				extent.lacks = max(extent.lacks, "the dump has a kubelet's response for "+need.Name+", but no such Node (the file may be misnamed, or the Node may have been deleted)")
			}
		}
	}
	if !l.options.AssumeComplete {
		return
	}
	var volumes, nodes []string
	for _, object := range l.objects[state.Claims.Kind] {
		if claim, ok := object.(*state.Claim); ok && claim.Status.Phase == "Bound" && claim.Spec.VolumeName != "" {
			volumes = append(volumes, claim.Spec.VolumeName)
		}
	}
	for _, object := range l.objects[state.Pods.Kind] {
		if pod, ok := object.(*state.Pod); ok && pod.Spec.NodeName != "" && !pod.Finished() {
			nodes = append(nodes, pod.Spec.NodeName)
		}
	}
	if missing := l.checkReferences(state.Volumes.Kind, volumes, "Bound PVC"); len(missing) > 0 {
		l.account.Notices = append(l.account.Notices, "some Bound PVCs were not fully checked, because their PVs are missing from the dump: "+text.Some(missing, 2))
	}
	// Where only some Nodes are missing, they may have been deleted, and identity.no-node says so.
	l.checkReferences(state.Nodes.Kind, nodes, "pod")
}

// checkReferences makes a gap if no name leads to an object. Otherwise it returns those that do not.
func (l *loader) checkReferences(kind *state.Kind, names []string, referrer string) []string {
	slices.Sort(names)
	names = slices.Compact(names)
	missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return l.objects[kind][name] != nil })
	if len(missing) == 0 || len(missing) < len(names) {
		return missing
	}
	l.extent(kind).lacks = fmt.Sprintf("no %s has its %s in the dump (such as %s), so the %s were not read", referrer, kind.Name, missing[0], kind)
	return nil
}

// checkPods notices manifests, and exports that have been tidied.
func (l *loader) checkPods() {
	bare := 0
	for key, object := range l.objects[state.Pods.Kind] {
		pod, _ := object.(*state.Pod)
		if pod.UID.IsZero() || pod.Status.Phase() == "" {
			bare++
		}
		if pod.UID.IsZero() && len(l.kubelets) > 0 {
			delete(l.objects[state.Pods.Kind], key) // Its own containers would pass for a ghost.
		}
	}
	if bare > 0 {
		l.extent(state.Pods.Kind).lacks = "the dump has " + text.Count(bare, "pod") + " without a status or a UID, as in a manifest"
	}
}
