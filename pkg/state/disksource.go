package state

import (
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"
)

// PodVolume is a volume of a pod that can hold data.
type PodVolume struct {
	Name      string          `json:"name,omitempty"`
	Claim     *ClaimSource    `json:"persistentVolumeClaim,omitempty"`
	Ephemeral *struct{}       `json:"ephemeral,omitempty"`
	EmptyDir  *EmptyDirSource `json:"emptyDir,omitempty"`
	DiskSource
}

// DiskSource says where the bytes of a PV or an inline volume are. At most one
// field is set. Credentials are left out.
type DiskSource struct {
	CSI *CSISource `json:"csi,omitempty"`
	// NotCSI is nil for most volumes, which so do not pay for its fields. Read it through InTree.
	NotCSI *InTreeSource `json:",embed"` //nolint:staticcheck // Our JSON library knows the option.
}

// InTree returns the sources that are built into Kubernetes. None is set for a CSI volume.
func (s DiskSource) InTree() InTreeSource { return ptr.Deref(s.NotCSI, InTreeSource{}) }

// InTreeSource has at most one field set.
type InTreeSource struct {
	ISCSI     *ISCSISource                             `json:"iscsi,omitempty"`
	RBD       *RBDSource                               `json:"rbd,omitempty"`
	Cinder    *CinderSource                            `json:"cinder,omitempty"`
	HostPath  *PathSource                              `json:"hostPath,omitempty"`
	Local     *PathSource                              `json:"local,omitempty"`
	FC        *corev1.FCVolumeSource                   `json:"fc,omitempty"`
	NFS       *corev1.NFSVolumeSource                  `json:"nfs,omitempty"`
	EBS       *corev1.AWSElasticBlockStoreVolumeSource `json:"awsElasticBlockStore,omitempty"`
	GCE       *corev1.GCEPersistentDiskVolumeSource    `json:"gcePersistentDisk,omitempty"`
	AzureDisk *corev1.AzureDiskVolumeSource            `json:"azureDisk,omitempty"`
	VSphere   *corev1.VsphereVirtualDiskVolumeSource   `json:"vsphereVolume,omitempty"`
	Portworx  *corev1.PortworxVolumeSource             `json:"portworxVolume,omitempty"`
	AzureFile *AzureFileSource                         `json:"azureFile,omitempty"`
	CephFS    *CephFSSource                            `json:"cephfs,omitempty"`
	Glusterfs *GlusterSource                           `json:"glusterfs,omitempty"`
	Flex      *FlexSource                              `json:"flexVolume,omitempty"`
}

// ClaimSource is the PVC that a pod names.
type ClaimSource struct {
	Name     string `json:"claimName,omitempty"`
	ReadOnly bool   `json:"readOnly,omitempty"`
}

// EmptyDirSource is scratch space that goes with its pod.
type EmptyDirSource struct {
	Medium    string             `json:"medium,omitempty"`
	SizeLimit *resource.Quantity `json:"sizeLimit,omitempty"`
}

// CSISource is a volume of a CSI driver.
type CSISource struct {
	Driver string `json:"driver,omitempty"`
	// Handle may hold a credential, as in redis://:password@host. To name a disk, use disk.Source.Name.
	Handle   string `json:"volumeHandle,omitempty"`
	FSType   string `json:"fsType,omitempty"`
	ReadOnly bool   `json:"readOnly,omitempty"`
	// Attributes has only those that the Schema keeps for this driver.
	Attributes Tags `json:"volumeAttributes,omitzero"`
}

// ISCSISource is an in-tree iSCSI LUN.
type ISCSISource struct {
	TargetPortal string   `json:"targetPortal,omitempty"`
	Portals      []string `json:"portals,omitempty"`
	IQN          string   `json:"iqn,omitempty"`
	Lun          int32    `json:"lun,omitempty"`
	ReadOnly     bool     `json:"readOnly,omitempty"`
	FSType       string   `json:"fsType,omitempty"`
}

// RBDSource is an in-tree Ceph block device.
type RBDSource struct {
	Monitors []string `json:"monitors,omitempty"`
	Pool     string   `json:"pool,omitempty"`
	Image    string   `json:"image,omitempty"`
	ReadOnly bool     `json:"readOnly,omitempty"`
	FSType   string   `json:"fsType,omitempty"`
}

// CinderSource is an in-tree OpenStack volume.
type CinderSource struct {
	VolumeID string `json:"volumeID,omitempty"`
	FSType   string `json:"fsType,omitempty"`
	ReadOnly bool   `json:"readOnly,omitempty"`
}

// PathSource is a directory or device on a node.
type PathSource struct {
	Path string `json:"path,omitempty"`
	// Type is that of a hostPath, such as Directory or Socket.
	Type string `json:"type,omitempty"`
}

// AzureFileSource is an in-tree Azure file share.
type AzureFileSource struct {
	Share    string `json:"shareName,omitempty"`
	ReadOnly bool   `json:"readOnly,omitempty"`
}

// CephFSSource is an in-tree CephFS folder.
type CephFSSource struct {
	Path     string `json:"path,omitempty"`
	ReadOnly bool   `json:"readOnly,omitempty"`
}

// GlusterSource is an in-tree GlusterFS volume.
type GlusterSource struct {
	Path     string `json:"path,omitempty"`
	ReadOnly bool   `json:"readOnly,omitempty"`
}

// FlexSource is a FlexVolume.
type FlexSource struct {
	Driver   string `json:"driver,omitempty"`
	FSType   string `json:"fsType,omitempty"`
	ReadOnly bool   `json:"readOnly,omitempty"`
}

// DriverAttributes names the volumeAttributes that are read of some CSI drivers.
type DriverAttributes struct {
	Drivers *regexp.Regexp
	Keys    []string
}

func (s *DiskSource) keepAttributes(schema *Schema) {
	csi := s.CSI
	if csi == nil {
		return
	}
	csi.Attributes = csi.Attributes.Only(func(key string) bool {
		return schema.VolumeAttributes[key] || slices.ContainsFunc(schema.DriverAttributes, func(read DriverAttributes) bool {
			return slices.Contains(read.Keys, key) && read.Drivers.MatchString(csi.Driver)
		})
	})
}

func (s *DiskSource) dropAttributes() {
	if s.CSI != nil {
		s.CSI.Attributes = Tags{}
	}
}
