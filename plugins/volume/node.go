package volume

import (
	"fmt"
	"slices"
	"strings"

	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var impairedNode = &check.Rule{
	ID: "volume.impaired-node", Severity: check.Warning, Title: "A node on which a volume is stuck attaching",
	Explanation: "The AWS provider sets the NodeWithImpairedVolumes taint when an EBS volume is stuck attaching. Nothing removes the taint automatically.",
	Silent:      "The rule does not report nodes without that taint.",
	Advice:      "Drain the node, reboot it, and then remove the taint.",

	Inputs: check.Inputs{Lists: []*state.Kind{state.Nodes.Kind}},
	Check: func(p *check.Pass) {
		for _, node := range state.Nodes.All(p.View) {
			if node.Tainted("NodeWithImpairedVolumes") {
				p.Report(nodeFinding(node, "A volume is stuck attaching to the node.", "The node has the taint NodeWithImpairedVolumes."))
			}
		}
	},
}

// defects gives the first fixed patch of each minor release that has one. Older minors are all affected.
var defects = []struct {
	what  string
	fixed map[uint]uint
}{
	{"a container can reach the host's files through subPath (CVE-2021-25741)", map[uint]uint{19: 15, 20: 11, 21: 5, 22: 2}},
	{"cleaning up a subPath can wipe a local volume", map[uint]uint{11: 7, 12: 5, 13: 2}},
	{"a container can reach the host's files through subPath (CVE-2017-1002101)", map[uint]uint{7: 14, 8: 9, 9: 4}},
	{"cleaning up an orphaned pod can wipe its mounted volumes", map[uint]uint{7: 0}},
}

var oldKubelet = &check.Rule{
	ID: "volume.old-kubelet", Severity: check.Warning, Title: "A kubelet with a known defect that exposes or wipes volumes",
	Explanation: "Releases before v1.19.15, v1.20.11, v1.21.5 and v1.22.2 let a container escape through subPath, and older releases can wipe volumes. " +
		"The finding is critical if a pod on the node uses subPath on a data volume. For a vendor's build, which may include the fixes, the finding is only suspected.",
	Silent: "The rule does not report fixed releases (with any vendor suffix), versions that cannot be parsed, or virtual nodes.",
	Advice: "Upgrade the node.",

	Inputs: check.Inputs{Lists: []*state.Kind{state.Nodes.Kind, state.Pods.Kind}},
	Check: func(p *check.Pass) {
		for _, node := range state.Nodes.All(p.View) {
			version := node.Status.Info.KubeletVersion
			evidence := defectsOf(version)
			if len(evidence) == 0 || node.Virtual() {
				continue
			}
			f := nodeFinding(node, "The node's kubelet, "+version+", has defects that expose or wipe volumes.", evidence...)
			f.Fold = check.Fold{Subject: "old kubelets", Summary: "nodes run a kubelet with defects that expose or wipe volumes."}
			if strings.ContainsAny(version, "-+") {
				f.Confidence = check.Suspected
			}
			if i := slices.IndexFunc(p.PodsOn(node.Name), usesSubPath); i >= 0 {
				f.Severity, f.Evidence = check.Critical, append(f.Evidence, "Pod "+p.PodsOn(node.Name)[i].Key()+" uses subPath on this node.")
			}
			p.Report(f)
		}
	},
}

// defectsOf ignores a suffix: "-eks-49a6c0" is no pre-release.
func defectsOf(version string) []string {
	v, err := utilversion.ParseGeneric(version)
	if err != nil || v.Major() != 1 || len(v.Components()) < 3 {
		return nil
	}
	var found []string
	for _, defect := range defects {
		patch, backported := defect.fixed[v.Minor()]
		affected := v.Patch() < patch
		for minor := range defect.fixed {
			affected = affected || !backported && v.Minor() < minor
		}
		if affected {
			found = append(found, fmt.Sprintf("In %s, %s.", version, defect.what))
		}
	}
	return found
}

func usesSubPath(pod *state.Pod) bool {
	for container := range pod.Spec.AllContainers() {
		if slices.ContainsFunc(container.Mounts, func(mount state.Mount) bool { return mount.SubPath != "" || mount.SubPathExpr != "" }) {
			return !pod.Finished()
		}
	}
	return false
}

var emptyDirIO = &check.Rule{
	ID: "volume.emptydir-io", Severity: check.Info, Title: "An emptyDir volume without a size limit on a node with stateful pods",
	Explanation: "An emptyDir volume on disk shares the node's disk space and I/O with every other pod on the node. The API cannot show whether that causes a problem.",
	Silent:      "The rule does not report an emptyDir with medium: Memory or a sizeLimit, or a node where no pod uses a PVC.",
	Advice:      "Set a sizeLimit, which limits disk space but not I/O. Or use medium: Memory, or give the pod a dedicated volume.",

	OptIn: true, Inputs: check.Inputs{Lists: []*state.Kind{state.Pods.Kind}},
	Check: func(p *check.Pass) {
		stateful := map[string]bool{}
		for pod := range state.Pods.Each(p.View) {
			if pod.Running() && slices.ContainsFunc(pod.Spec.Volumes, func(volume state.PodVolume) bool { return volume.Claim != nil }) {
				stateful[pod.Spec.NodeName] = true
			}
		}
		for pod := range state.Pods.Each(p.View) {
			for _, volume := range pod.Spec.Volumes {
				if dir := volume.EmptyDir; dir != nil && dir.Medium == "" && dir.SizeLimit == nil && pod.Running() && stateful[pod.Spec.NodeName] {
					p.Report(check.Finding{
						Subject: pod.Key(), Objects: []state.Ref{state.Pods.Ref(pod)}, Nodes: []string{pod.Spec.NodeName},
						Summary: "The pod's emptyDir volume can use up disk space and I/O that the stateful pods on its node need.", Evidence: []string{"Volume " + volume.Name + " is on disk, and has no sizeLimit."},
					})
				}
			}
		}
	},
}
