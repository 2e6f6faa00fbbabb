package disk

import (
	"regexp"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Class says what a second writer does to a disk.
type Class uint8

// Unknown is the zero value, so that what is not recognised is neither safe nor guilty.
const (
	Unknown Class = iota
	// Block is a device. Two nodes that write to it corrupt its filesystem.
	Block
	// SharedFilesystem is coordinated by a server, or by a cluster filesystem.
	SharedFilesystem
	// NodeDirectory is on a node, so another node has other data there.
	NodeDirectory
)

var (
	localFilesystem  = regexp.MustCompile(`^(ext[234]|xfs|btrfs|f2fs|zfs|ntfs|refs|vfat)$`)
	sharedFilesystem = regexp.MustCompile(`^(nfs\d?|cifs|smb\d?|ceph(fs)?|glusterfs|lustre|gpfs|beegfs|wekafs|virtiofs|9p|gfs2|ocfs2|vxfs|fuse(\..+)?)$`)
)

// Class judges by evidence before names. It reads attachments only if nothing else tells.
func (s *Source) Class(v *state.View) Class {
	switch {
	case s.Raw && s.class != NodeDirectory:
		return Block
	case sharedFilesystem.MatchString(s.FSType):
		return SharedFilesystem
	case s.hidesClass:
		return Unknown
	case s.class != Unknown:
		return s.class
	case s.ManyWriters():
		// Many file servers' drivers say ext4 too, and attach, so here neither is evidence.
		return s.likely
	case localFilesystem.MatchString(s.FSType):
		return Block
	case s.likely != Unknown:
		return s.likely
	case s.Exclusive() && s.attaches(v.Quietly()):
		return Block
	}
	return Unknown
}

// attaches reports a CSI volume that is seen to be attached, or whose driver says that it must be.
func (s *Source) attaches(v *state.View) bool {
	if s.Driver == "" {
		return false
	}
	if driver := state.CSIDrivers.Find(v, "", s.Driver); driver != nil && driver.Spec.AttachRequired != nil {
		return *driver.Spec.AttachRequired
	}
	return len(NodesHaving(v, s.AttachName)) > 0 || s.Volume != nil && len(attachmentsByVolume(v)[s.Volume.Name]) > 0
}

// LocalFilesystem reports an fsType that only one kernel at a time can mount. That is a block driver's default too.
func (s *Source) LocalFilesystem() bool {
	return !s.Raw && (localFilesystem.MatchString(s.FSType) || s.FSType == "" && s.onlyBlock)
}

// Class is that of the first source which tells one.
func (d *Disk) Class(v *state.View) Class {
	for _, source := range d.Sources {
		if class := source.Class(v); class != Unknown {
			return class
		}
	}
	return Unknown
}
