package disk

import (
	"cmp"
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Disk is one piece of storage, however many ways it is named.
type Disk struct {
	Sources []*Source
	index   *Index
}

// Inputs is what this package may read, apart from kubelets.
func Inputs() check.Inputs {
	return check.Inputs{
		Lists:    []*state.Kind{state.Pods.Kind, state.Nodes.Kind, state.Volumes.Kind, state.Claims.Kind},
		OnDemand: []*state.Kind{state.CSIDrivers.Kind, state.Attachments.Kind},
	}
}

// Name is the same whichever source was listed first. A path on no particular node is known by its PV.
func (d *Disk) Name() string {
	first := slices.MinFunc(d.Sources, func(a, b *Source) int { return cmp.Compare(a.Name, b.Name) })
	if first.Roams() {
		return d.Volumes()[0].Name
	}
	return first.Name
}

// Roams reports a directory that is on whichever node a pod runs on.
func (s *Source) Roams() bool { return s.class == NodeDirectory && s.Node == "" }

// Exclusive reports that some source promises the disk to one node.
func (d *Disk) Exclusive() bool { return slices.ContainsFunc(d.Sources, (*Source).Exclusive) }

// Volumes returns the PVs that name the disk.
func (d *Disk) Volumes() []*state.Volume {
	var volumes []*state.Volume
	for _, source := range d.Sources {
		if source.Volume != nil {
			volumes = append(volumes, source.Volume)
		}
	}
	return volumes
}

// Claims returns those that the disk's volumes are bound to.
func (d *Disk) Claims() []state.Ref {
	var refs []state.Ref
	for _, pv := range d.Volumes() {
		if claim := pv.Spec.ClaimRef; claim != nil {
			refs = append(refs, state.Claims.Named(claim.Namespace, claim.Name))
		}
	}
	return refs
}

// Uses returns those of every source. The slice may be shared.
func (d *Disk) Uses() []Use {
	if len(d.Sources) == 1 {
		return d.Sources[0].Uses
	}
	var uses []Use
	for _, source := range d.Sources {
		uses = append(uses, source.Uses...)
	}
	return uses
}

// UnmountReported is far longer than a node takes to unmount a finished pod's disk and say so.
const UnmountReported = 2 * time.Minute

// ExplainedOn reports a pod that accounts for the disk in a node's volumesInUse. One that never got the disk does too.
func (d *Disk) ExplainedOn(v *state.View, node *state.Node) bool {
	reported := v.Now()
	if !node.Ready() {
		reported = node.ReadyCondition().Since
	}
	return slices.ContainsFunc(d.Uses(), func(use Use) bool {
		unmounted := use.Pod.Finished() && reported.Sub(use.Pod.Ended()) > UnmountReported
		return use.Pod.Spec.NodeName == node.Name && !unmounted
	})
}

// HasAttachName reports whether a name in a node's status stands for the disk.
func (d *Disk) HasAttachName(name string) bool {
	return name != "" && slices.ContainsFunc(d.Sources, func(source *Source) bool { return source.AttachName == name })
}

// Use is a pod's volume that leads to a disk.
type Use struct {
	Pod    *state.Pod
	Volume *state.PodVolume
	// Claim is nil for an inline volume.
	Claim  *state.Claim
	Source *Source
}

// Mounted reports that some container mounts the volume. The kubelet mounts no other.
func (u Use) Mounted() bool { return u.anyMount(func(state.Mount) bool { return true }) }

// Writes reports that some container of the pod can write through this use.
func (u Use) Writes() bool {
	if u.Source.ReadOnly || u.Volume.Claim != nil && u.Volume.Claim.ReadOnly {
		return false
	}
	return u.anyMount(func(mount state.Mount) bool { return !mount.ReadOnly })
}

func (u Use) anyMount(matches func(state.Mount) bool) bool {
	ours := func(mount state.Mount) bool { return mount.Name == u.Volume.Name && matches(mount) }
	for container := range u.Pod.Spec.AllContainers() {
		if slices.ContainsFunc(container.Mounts, ours) || slices.ContainsFunc(container.Devices.All(), ours) {
			return true
		}
	}
	return false
}
