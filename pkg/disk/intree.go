package disk

import (
	"cmp"
	"fmt"
	"net"
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// defaultFSType is what the kubelet mounts an in-tree block device as.
const defaultFSType = "ext4"

// describeInTree covers the sources that Kubernetes mounts by itself, and returns nil for others.
// One without a name is known only by its PV.
func describeInTree(spec *state.VolumeSpec) *Source {
	switch in := spec.InTree(); {
	case in.ISCSI != nil:
		target := in.ISCSI
		identity := ISCSI(target.IQN, strconv.Itoa(int(target.Lun)), append([]string{target.TargetPortal}, target.Portals...))
		s := device("iscsi", identity, target.FSType, target.ReadOnly)
		s.AttachName = fmt.Sprintf("kubernetes.io/iscsi/%s:%s:%d", target.TargetPortal, target.IQN, target.Lun)
		return s
	case in.RBD != nil:
		image := cmp.Or(in.RBD.Pool, "rbd") + ":" + in.RBD.Image
		s := device("rbd", reachedAt("rbd:"+image, in.RBD.Monitors, "6789"), in.RBD.FSType, in.RBD.ReadOnly)
		s.AttachName = "kubernetes.io/rbd/" + image
		return s
	case in.FC != nil:
		return fibreChannel(in.FC)
	case in.NFS != nil:
		name := "nfs:" + strings.ToLower(in.NFS.Server) + ":" + path.Clean(in.NFS.Path)
		return &Source{Name: name, Type: "nfs", ReadOnly: in.NFS.ReadOnly, identity: Identity{Aliases: []string{name}}, class: SharedFilesystem}
	case in.AzureFile != nil:
		return &Source{Type: "azureFile", ReadOnly: in.AzureFile.ReadOnly, class: SharedFilesystem}
	case in.CephFS != nil:
		return &Source{Type: "cephfs", ReadOnly: in.CephFS.ReadOnly, class: SharedFilesystem}
	case in.Glusterfs != nil:
		return &Source{Type: "glusterfs", ReadOnly: in.Glusterfs.ReadOnly, class: SharedFilesystem}
	case in.Flex != nil:
		return &Source{Type: "flexVolume " + in.Flex.Driver, FSType: in.Flex.FSType, ReadOnly: in.Flex.ReadOnly}
	case in.Local != nil:
		return directory("local", in.Local.Path, spec.Node())
	case in.HostPath != nil:
		return directory("hostPath", in.HostPath.Path, spec.Node())
	}
	return nil
}

func device(kind string, identity Identity, fsType string, readOnly bool) *Source {
	s := &Source{Name: kind + ":~", Type: kind, FSType: cmp.Or(fsType, defaultFSType), ReadOnly: readOnly, identity: identity, class: Block}
	if len(identity.Aliases) > 0 {
		s.Name = slices.Min(identity.Aliases)
	}
	return s
}

func directory(kind, folder, node string) *Source {
	s := &Source{Name: "path:" + path.Clean(folder), Type: kind, class: NodeDirectory}
	if node != "" {
		s.Name += "@" + node
		s.identity.Aliases = []string{s.Name}
	}
	return s
}

// ISCSI is the identity of a LUN, whichever driver reaches it.
func ISCSI(iqn, lun string, portals []string) Identity {
	return reachedAt("iscsi:"+iqn+":"+lun, portals, "3260")
}

// reachedAt makes a name an identity: two arrays can have one default IQN, and two Ceph clusters one image name.
func reachedAt(name string, servers []string, defaultPort string) Identity {
	var identity Identity
	for _, server := range servers {
		if _, _, err := net.SplitHostPort(server); err != nil {
			server = net.JoinHostPort(strings.Trim(server, "[]"), defaultPort)
		}
		identity.Aliases = append(identity.Aliases, strings.ToLower(name+"@"+server))
	}
	return identity
}

func fibreChannel(fc *corev1.FCVolumeSource) *Source {
	var identity Identity
	attachName := fmt.Sprintf("kubernetes.io/fc/%v", fc.WWIDs)
	for _, wwid := range fc.WWIDs {
		identity.Aliases = append(identity.Aliases, "fc:"+strings.ToLower(wwid))
	}
	if fc.Lun != nil && len(fc.TargetWWNs) > 0 {
		attachName = fmt.Sprintf("kubernetes.io/fc/%v:%d", fc.TargetWWNs, *fc.Lun)
		for _, wwn := range fc.TargetWWNs {
			identity.Aliases = append(identity.Aliases, fmt.Sprintf("fc:%s:%d", strings.ToLower(wwn), *fc.Lun))
		}
	}
	s := device("fc", identity, fc.FSType, fc.ReadOnly)
	s.AttachName = attachName
	return s
}
