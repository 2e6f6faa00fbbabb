package disk

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Placement is where a disk is attached, by the attacher's word and by the controller's.
type Placement struct {
	Attachments []*state.Attachment
	// ListedBy are the nodes that have it in volumesAttached.
	ListedBy []string
}

// Placements returns those of the disks that are attached somewhere. The map is shared.
func Placements(v *state.View) map[*Disk]*Placement { return placements(v) }

var placements = state.Derive(func(v *state.View) map[*Disk]*Placement {
	index := All(v)
	found := map[*Disk]*Placement{}
	of := func(d *Disk) *Placement {
		if found[d] == nil {
			found[d] = &Placement{}
		}
		return found[d]
	}
	for _, attachment := range state.Attachments.All(v) {
		source := index.Volume(attachment.Spec.Source.VolumeName)
		if inline := attachment.Spec.Source.Inline; inline != nil {
			source = describeSpec(v, inline, state.Tags{})
		}
		if source != nil && inEffect(attachment) {
			at := of(index.DiskOf(source))
			at.Attachments = append(at.Attachments, attachment)
		}
	}
	for _, node := range state.Nodes.All(v) {
		for _, attached := range node.Status.VolumesAttached {
			if d := Named(v, attached.Name); d != nil {
				of(d).ListedBy = append(of(d).ListedBy, node.Name)
			}
		}
	}
	delete(found, nil)
	return found
})

// inEffect leaves out an attachment that its attacher has let go of, whatever its status says.
func inEffect(attachment *state.Attachment) bool {
	return attachment.Status.Attached && (!attachment.Terminating() || len(attachment.Finalizers()) > 0)
}

// AttachedNodes are those with a VolumeAttachment, sorted.
func (at *Placement) AttachedNodes() []string {
	var nodes []string
	for _, attachment := range at.Attachments {
		nodes = append(nodes, attachment.Spec.NodeName)
	}
	return distinct(nodes)
}

// OnSeveralNodes reports that the attacher names more than one node, or that the controller does.
func (at *Placement) OnSeveralNodes() bool {
	return len(at.AttachedNodes()) > 1 || len(distinct(slices.Clone(at.ListedBy))) > 1
}

// distinct sorts in place.
func distinct(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}

// Nodes are all where the disk is attached, by either word, sorted.
func (at *Placement) Nodes() []string {
	return distinct(append(at.AttachedNodes(), at.ListedBy...))
}

// Named returns the disk that a name in a node's status stands for, or nil if it could be several.
func Named(v *state.View, attachName string) *Disk {
	sources := byAttachName(v).all(attachName)
	if len(sources) == 0 || slices.ContainsFunc(sources, func(other *Source) bool { return other.disk != sources[0].disk }) {
		return nil
	}
	return sources[0].disk
}

// byAttachName groups the sources by what Kubernetes takes for one volume.
var byAttachName = state.Derive(func(v *state.View) lookup[*Source] {
	var attachable []*Source
	for _, d := range All(v).Disks {
		for _, source := range d.Sources {
			if source.AttachName != "" {
				attachable = append(attachable, source)
			}
		}
	}
	return newLookup(attachable, func(source *Source) string { return source.AttachName })
})

// NodesHaving returns the nodes with a name in volumesInUse or volumesAttached, some perhaps twice.
func NodesHaving(v *state.View, attachName string) []string { return nodesByAttachName(v)[attachName] }

var nodesByAttachName = state.Derive(func(v *state.View) map[string][]string {
	nodes := map[string][]string{}
	for _, node := range state.Nodes.All(v) {
		for _, name := range node.Status.VolumesInUse {
			nodes[name] = append(nodes[name], node.Name)
		}
		for _, attached := range node.Status.VolumesAttached {
			nodes[attached.Name] = append(nodes[attached.Name], node.Name)
		}
	}
	return nodes
})

var attachmentsByVolume = state.Derive(func(v *state.View) map[string][]*state.Attachment {
	byVolume := map[string][]*state.Attachment{}
	for _, attachment := range state.Attachments.All(v) {
		name := attachment.Spec.Source.VolumeName
		byVolume[name] = append(byVolume[name], attachment)
	}
	return byVolume
})

// Restraint is what keeps a source to one node.
type Restraint int

// Kubernetes enforces ReadWriteOnce only when it attaches. The first three say why it does not.
const (
	// NeverAttached is a kind of volume that has no attach step.
	NeverAttached Restraint = iota
	// AttachSkipped is a CSIDriver with attachRequired: false.
	AttachSkipped
	// ManyNodeMode is a PV with a many-node mode, or an inline volume without modes.
	ManyNodeMode
	ByAttach
	ByAffinity
)

// Holds reports that a second node cannot get the disk through this source.
func (r Restraint) Holds() bool { return r == ByAttach || r == ByAffinity }

// Restraint says what keeps the source to one node. Without a CSIDriver object, a driver attaches.
func (s *Source) Restraint(v *state.View) Restraint {
	switch {
	case s.Node != "":
		return ByAffinity
	case s.AttachName == "":
		return NeverAttached
	case !s.Exclusive():
		return ManyNodeMode
	case s.Driver != "" && SkipsAttach(state.CSIDrivers.Find(v, "", s.Driver)):
		return AttachSkipped
	}
	return ByAttach
}

// SkipsAttach reports attachRequired: false. The driver may be nil.
func SkipsAttach(driver *state.CSIDriver) bool {
	return driver != nil && driver.Spec.AttachRequired != nil && !*driver.Spec.AttachRequired
}
