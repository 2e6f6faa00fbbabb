package disk

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	csitranslation "k8s.io/csi-translation-lib"
	"k8s.io/klog/v2"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/text/secret"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Source is one way in which a disk is named: a PV, or a pod's inline volume.
type Source struct {
	// Name is for people, and the subject of findings. It is the PV's name if the handle holds a credential.
	Name string
	// AttachName is the disk in a node's status; empty if it is never attached. Print it only through QuoteAttachName.
	AttachName string
	// Driver is the CSI driver, also of a migrated in-tree volume; else empty.
	Driver string
	// Type is the driver, or the kind of in-tree source.
	Type   string
	FSType string
	// Modes are the access modes by which Kubernetes attaches it. Most inline volumes have none.
	Modes []string
	// Node is the one node that its affinity allows, or "".
	Node string
	// Volume is nil for an inline volume, and for one that is Unread.
	Volume *state.Volume
	// Uses are those of listed pods, in any phase.
	Uses []Use

	ReadOnly bool
	// Raw is volumeMode: Block.
	Raw bool
	// Fences means that a detach cuts a node off from the disk.
	Fences bool
	// Unread means that only the volume's claim could be read.
	Unread bool

	class, likely Class
	// onlyBlock is a driver that we know to serve no file shares.
	onlyBlock bool
	// hidesClass is an in-tree volume, which lacks the attributes by which its driver marks a share.
	hidesClass bool
	identity   Identity
	// parent joins sources while an Index is built, and disk is the result.
	parent *Source
	disk   *Disk
}

// Exclusive is the attach/detach controller's own test, in which only the PV's modes count.
func (s *Source) Exclusive() bool { return state.Exclusive(s.Modes) }

// ManyWriters reports ReadWriteMany.
func (s *Source) ManyWriters() bool { return slices.Contains(s.Modes, string(corev1.ReadWriteMany)) }

// QuoteAttachName is a name in a node's status without the credentials that its handle may hold.
func QuoteAttachName(name string) string { return secret.FromHandle(name) }

// Describe says what a PV says about its disk.
func Describe(v *state.View, pv *state.Volume) *Source {
	s := describeSpec(v, &pv.Spec, pv.Labels())
	if s == nil {
		s = &Source{Name: pv.Name, Type: "unrecognised volume source", Modes: pv.Spec.AccessModes} // A disk of its own.
	}
	s.Name, s.Volume = cmp.Or(s.Name, pv.Name), pv
	return s
}

// DescribeInline describes a disk that a pod names itself, or returns nil.
// Kubernetes treats the migrated ones as ReadWriteOnce, and lets the others attach anywhere.
func DescribeInline(v *state.View, volume *state.PodVolume) *Source {
	if volume.NotCSI == nil {
		return nil
	}
	in := volume.InTree()
	if in.ISCSI != nil || in.FC != nil || in.RBD != nil {
		return describeSpec(v, &state.VolumeSpec{DiskSource: volume.DiskSource}, state.Tags{})
	}
	mode := corev1.ReadWriteOnce
	if in.GCE != nil && in.GCE.ReadOnly || in.Portworx != nil && in.Portworx.ReadOnly {
		mode = corev1.ReadOnlyMany
	}
	return describeMigrated(v, &state.VolumeSpec{DiskSource: volume.DiskSource, AccessModes: []string{string(mode)}}, state.Tags{})
}

func describeSpec(v *state.View, spec *state.VolumeSpec, labels state.Tags) *Source {
	var s *Source
	if csi := spec.CSI; csi != nil && csi.Handle != "" {
		s = describeCSI(v, spec, csi.Driver, csi.Handle, spec.AccessModes)
		s.FSType, s.ReadOnly = csi.FSType, s.ReadOnly || csi.ReadOnly
		// A masked handle could name two disks alike, and a hash of it would let a password be guessed.
		if secret.InHandle(csi.Handle) {
			s.Name = ""
		}
	} else if s = describeInTree(spec); s != nil {
		s.Modes = spec.AccessModes
	} else if s = describeMigrated(v, spec, labels); s == nil {
		return nil
	}
	s.FSType = strings.ToLower(s.FSType)
	s.Node, s.Raw = spec.Node(), spec.VolumeMode == string(corev1.PersistentVolumeBlock)
	return s
}

func describeCSI(v *state.View, spec *state.VolumeSpec, driver, handle string, modes []string) *Source {
	traits := traitsOf(v, driver)
	s := &Source{
		Name: driver + ":" + handle, AttachName: "kubernetes.io/csi/" + driver + "^" + handle,
		Driver: driver, Type: driver, Modes: modes, Fences: traits.Fences, class: traits.Class, likely: traits.Likely,
		onlyBlock: traits.Class == Block && !traits.SharesManyNodeVolumes,
		// The kubelet asks the driver for a reader's mount, whatever the pod says.
		ReadOnly: slices.Equal(modes, []string{string(corev1.ReadOnlyMany)}),
	}
	var attributes state.Tags
	if spec.CSI != nil { // An in-tree source that has been migrated to CSI has none.
		attributes = spec.CSI.Attributes
	}
	if traits.shares(s, attributes) {
		s.class = SharedFilesystem
	} else {
		s.hidesClass = spec.CSI == nil && len(traits.SharedIf) > 0
	}
	if identity, ok := traits.identify(handle, attributes); ok {
		s.identity = identity
		return s
	}
	alias := s.Name
	if node := spec.Node(); node != "" && cmp.Or(s.class, s.likely) != SharedFilesystem {
		s.Name += "@" + node
	}
	// Node-local drivers reuse handles from node to node. A disk whose driver fences is never local.
	if !traits.Fences {
		alias = s.Name
	}
	s.identity.Aliases = []string{alias}
	for _, attribute := range attributes.All() {
		if slices.Contains(traits.Attributes, attribute.Key) && attribute.Value != "" {
			s.identity.Qualifiers = s.identity.Qualifiers.With(strings.ToLower(attribute.Key), strings.TrimSuffix(attribute.Value, "/"))
		}
	}
	return s
}

// describeMigrated names an in-tree cloud disk as its CSI driver does, which is also how nodes and attachments do.
func describeMigrated(v *state.View, spec *state.VolumeSpec, labels state.Tags) *Source {
	in := spec.InTree()
	upstream := &corev1.PersistentVolume{}
	upstream.Spec.PersistentVolumeSource = corev1.PersistentVolumeSource{
		AWSElasticBlockStore: in.EBS, GCEPersistentDisk: in.GCE, AzureDisk: in.AzureDisk, VsphereVolume: in.VSphere, PortworxVolume: in.Portworx,
	}
	if cinder := in.Cinder; cinder != nil {
		upstream.Spec.Cinder = &corev1.CinderPersistentVolumeSource{VolumeID: cinder.VolumeID, FSType: cinder.FSType, ReadOnly: cinder.ReadOnly}
	}
	if upstream.Spec.PersistentVolumeSource == (corev1.PersistentVolumeSource{}) {
		return nil
	}
	upstream.Labels = map[string]string{}
	for _, label := range labels.All() {
		upstream.Labels[label.Key] = label.Value
	}
	for _, mode := range spec.AccessModes {
		upstream.Spec.AccessModes = append(upstream.Spec.AccessModes, corev1.PersistentVolumeAccessMode(mode))
	}
	translated, err := csitranslation.New().TranslateInTreePVToCSI(klog.Logger{}, upstream)
	if err != nil {
		return nil
	}
	var modes []string
	for _, mode := range translated.Spec.AccessModes {
		modes = append(modes, string(mode))
	}
	csi := translated.Spec.CSI
	s := describeCSI(v, &state.VolumeSpec{}, csi.Driver, csi.VolumeHandle, modes)
	s.FSType, s.ReadOnly = csi.FSType, s.ReadOnly || csi.ReadOnly
	return s
}
