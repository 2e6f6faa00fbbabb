package volume

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/disk"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
)

var mountInputs = inputs.With(check.Inputs{OnDemand: []*state.Kind{state.Events.Kind, state.CSIDrivers.Kind}})

func mounting(pod *state.Pod) bool {
	return pod.Spec.NodeName != "" && pod.Status.Phase() == "Pending" && pod.Started() == 0 && !pod.Terminating()
}

// recentEvents returns a pod's events of one reason from the last half hour.
func recentEvents(v *state.View, pod *state.Pod, reason string) []*state.Event {
	isOld := func(event *state.Event) bool { return v.Now().Sub(event.Last()) >= 30*time.Minute }
	return slices.DeleteFunc(slices.Clone(stuck.Events(v, &pod.Meta, reason)), isOld)
}

var badFilesystem = regexp.MustCompile(`already contains unknown data|could not format "|wrong fs type, bad option, bad superblock|'fsck' found errors on device`)

var unmountable = &check.Rule{
	ID: "volume.unmountable", Severity: check.Warning, Title: "A disk whose filesystem cannot be mounted",
	Explanation: "A damaged disk that is full of data causes this error. The same error comes from a new encrypted disk whose random bytes look like a partition table, " +
		"and from a healthy clone on the same node as its original. Waiting fixes none of these, so the rule reports the error immediately, with the cause if it is known.",
	Silent: "The rule does not report other mount errors, events of an earlier pod, or pods that have since started.",
	Advice: "Take a snapshot of the disk before you do anything else. Do not format the disk: nothing in the API can prove that it is empty.",

	Supersedes: []string{notMounted.ID}, Inputs: mountInputs.With(stuck.Inputs()),
	Check: func(p *check.Pass) {
		isBad := func(event *state.Event) bool { return badFilesystem.MatchString(event.Message) }
		for pod := range state.Pods.Each(p.View) {
			if !mounting(pod) || len(pod.Spec.Volumes) == 0 || !slices.ContainsFunc(recentEvents(p.View, pod, "FailedMount"), isBad) {
				continue
			}
			if w := stuck.Of(p.View, pod); w != nil && w.Stage == stuck.Mount {
				p.Report(stuck.Diagnose(p.View, w).Finding(p.Settings))
			}
		}
	},
}

var largeVolume = resource.MustParse("100Gi")

var fsGroupWalk = &check.Rule{
	ID: "volume.fsgroup-walk", Severity: check.Info, Title: "A large volume whose file ownership is changed on every mount",
	Explanation: "When fsGroup is set, the kubelet changes the group of every file before the pod starts, which can take hours. " +
		"The finding is a warning while a pod is waiting for that.",
	Silent: "The rule does not report pods with fsGroupChangePolicy: OnRootMismatch, volumes under 100Gi, raw block devices or read-only mounts. " +
		"It also skips volumes whose ownership the kubelet never changes, such as NFS and hostPath.",
	Advice: "Set fsGroupChangePolicy: OnRootMismatch in the pod's securityContext. This change restarts the pods.",

	Inputs: mountInputs,
	Check: func(p *check.Pass) {
		for _, d := range disk.All(p.View).Disks {
			for _, u := range d.Uses() {
				security := u.Pod.Spec.SecurityContext
				if security == nil || security.FSGroup == nil || security.FSGroupChangePolicy == "OnRootMismatch" || u.Claim == nil || u.Pod.Finished() || !u.Mounted() || !walked(p.View, u) {
					continue
				}
				size := u.Source.Volume.Spec.Capacity.Storage
				f := check.Finding{
					Subject: u.Claim.Key(), Objects: []state.Ref{state.Claims.Ref(u.Claim), state.Pods.Ref(u.Pod)}, Nodes: []string{u.Pod.Spec.NodeName},
					Summary:  "The kubelet changes the group of every file in the volume each time the volume is mounted.",
					Evidence: []string{fmt.Sprintf("Pod %s has fsGroup %d, and the capacity of the PV is %s.", u.Pod.Name, *security.FSGroup, size)},
				}
				if mounting(u.Pod) && len(recentEvents(p.View, u.Pod, "VolumePermissionChangeInProgress")) > 0 {
					explainsTheWait(&f, u.Pod)
					f.Severity, f.Summary = check.Warning, "Pod "+u.Pod.Name+" is waiting while the kubelet changes the group of every file in the volume."
				} else if size == nil || size.Cmp(largeVolume) < 0 {
					continue
				}
				p.Report(f)
			}
		}
	},
}

func walked(v *state.View, u disk.Use) bool {
	source, spec := u.Source, &u.Source.Volume.Spec
	switch {
	case source.Raw, source.ReadOnly, u.Volume.Claim != nil && u.Volume.Claim.ReadOnly, spec.InTree().NFS != nil, spec.InTree().HostPath != nil:
		return false
	case source.Driver == "":
		return true
	}
	if driver := state.CSIDrivers.Find(v, "", source.Driver); driver != nil && (driver.Spec.FSGroupPolicy == "None" || driver.Spec.FSGroupPolicy == "File") {
		return driver.Spec.FSGroupPolicy == "File"
	}
	return source.FSType != "" && (slices.Contains(spec.AccessModes, readWriteOnce) || slices.Contains(spec.AccessModes, readWriteOncePod))
}
