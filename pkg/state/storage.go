package state

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/text/secret"
)

// The kinds that describe storage.
var (
	Volumes = Define[Volume](Kind{
		Version: "v1", Name: "PersistentVolume", Resource: "persistentvolumes", Upstream: reflect.TypeFor[corev1.PersistentVolume](),
	})
	Claims = Define[Claim](Kind{
		Version: "v1", Name: "PersistentVolumeClaim", Resource: "persistentvolumeclaims", Namespaced: true,
		Upstream: reflect.TypeFor[corev1.PersistentVolumeClaim](),
	})
	Attachments = Define[Attachment](Kind{
		Group: "storage.k8s.io", Version: "v1", Name: "VolumeAttachment", Resource: "volumeattachments",
		Upstream: reflect.TypeFor[storagev1.VolumeAttachment](),
	})
	CSIDrivers = Define[CSIDriver](Kind{
		Group: "storage.k8s.io", Version: "v1", Name: "CSIDriver", Resource: "csidrivers", Upstream: reflect.TypeFor[storagev1.CSIDriver](),
	})
)

// AllowErase is the annotation by which a user says that an object's data may go. Its value is "true".
const AllowErase = "kubectl-safety.github.io/allow-erase"

// AllowsErase reports that annotation.
func (m *Meta) AllowsErase() bool { return m.Annotations.Get(AllowErase) == "true" }

// Volume is a PersistentVolume.
type Volume struct {
	Meta   `json:"metadata"`
	Spec   VolumeSpec `json:"spec"`
	Status struct {
		Phase string `json:"phase,omitempty"`
	} `json:"status,omitzero"`
}

// VolumeSpec is the spec of a PersistentVolume.
type VolumeSpec struct {
	DiskSource
	AccessModes []string `json:"accessModes,omitempty"`
	Capacity    struct {
		Storage *resource.Quantity `json:"storage,omitempty"`
	} `json:"capacity,omitzero"`
	ClaimRef      *ClaimRef `json:"claimRef,omitempty"`
	ReclaimPolicy string    `json:"persistentVolumeReclaimPolicy,omitempty"`
	VolumeMode    string    `json:"volumeMode,omitempty"`
	StorageClass  string    `json:"storageClassName,omitempty"`
	// MountOptions keeps only "ro", because others may hold a password.
	MountOptions []string `json:"mountOptions,omitempty"`
	NodeAffinity *struct {
		Required *corev1.NodeSelector `json:"required,omitempty"`
	} `json:"nodeAffinity,omitempty"`
}

// prune drops what the schema does not keep.
func (spec *VolumeSpec) prune(schema *Schema) {
	spec.keepAttributes(schema)
	hasReadOnly := func(options string) bool { return slices.Contains(strings.Split(options, ","), "ro") }
	readOnly := slices.ContainsFunc(spec.MountOptions, hasReadOnly)
	if spec.MountOptions = nil; readOnly {
		spec.MountOptions = []string{"ro"}
	}
}

// ClaimRef is the PVC that a PV is bound to. Without a UID, the PV is only reserved for that name.
type ClaimRef struct {
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	UID       UID    `json:"uid,omitzero"`
}

// Destructive reports whether releasing the volume erases its data.
func (v *Volume) Destructive() bool {
	return v.Spec.ReclaimPolicy != "Retain" && v.Spec.ReclaimPolicy != ""
}

// Exclusive reports whether a PV with these access modes may attach to only one node.
func Exclusive(modes []string) bool {
	return len(modes) > 0 && !slices.Contains(modes, string(corev1.ReadWriteMany)) && !slices.Contains(modes, string(corev1.ReadOnlyMany))
}

// Claim is a PersistentVolumeClaim.
type Claim struct {
	Meta   `json:"metadata"`
	Spec   ClaimSpec `json:"spec"`
	Status struct {
		Phase string `json:"phase,omitempty"`
		// Conditions are those that hold, such as of a resize.
		Conditions []Condition `json:"conditions,omitempty"`
	} `json:"status,omitzero"`
}

const (
	provisionerAnnotation    = "volume.kubernetes.io/storage-provisioner"
	oldProvisionerAnnotation = "volume.beta.kubernetes.io/storage-provisioner"
)

// Provisioner is the driver that has been asked for the PVC's volume, or "".
func (c *Claim) Provisioner() string {
	return cmp.Or(c.Annotations.Get(provisionerAnnotation), c.Annotations.Get(oldProvisionerAnnotation))
}

// ClaimSpec is what a PVC, or a StatefulSet's template for one, asks for.
type ClaimSpec struct {
	AccessModes  []string `json:"accessModes,omitempty"`
	VolumeName   string   `json:"volumeName,omitempty"`
	StorageClass *string  `json:"storageClassName,omitempty"`
	VolumeMode   string   `json:"volumeMode,omitempty"`
	Resources    struct {
		Requests struct {
			Storage *resource.Quantity `json:"storage,omitempty"`
		} `json:"requests,omitzero"`
	} `json:"resources,omitzero"`
	DataSource    *DataSource `json:"dataSource,omitempty"`
	DataSourceRef *DataSource `json:"dataSourceRef,omitempty"`
}

// DataSource is the PVC, snapshot or backup that a new PVC is filled from.
type DataSource struct {
	Kind string `json:"kind,omitempty"`
	Name string `json:"name,omitempty"`
}

// Attachment is a VolumeAttachment.
type Attachment struct {
	Meta `json:"metadata"`
	Spec struct {
		Attacher string `json:"attacher,omitempty"`
		NodeName string `json:"nodeName,omitempty"`
		Source   struct {
			VolumeName string      `json:"persistentVolumeName,omitempty"`
			Inline     *VolumeSpec `json:"inlineVolumeSpec,omitempty"`
		} `json:"source"`
	} `json:"spec"`
	Status struct {
		Attached    bool         `json:"attached,omitempty"`
		AttachError *AttachError `json:"attachError,omitempty"`
		DetachError *AttachError `json:"detachError,omitempty"`
	} `json:"status,omitzero"`
}

// AttachError is the attacher's latest failure.
type AttachError struct {
	Message string `json:"message,omitempty"`
}

// Quote is the message without credentials, for a report.
func (e *AttachError) Quote() string { return secret.FromProse(e.Message) }

// CSIDriver says how Kubernetes treats a driver's volumes.
type CSIDriver struct {
	Meta `json:"metadata"`
	Spec struct {
		AttachRequired *bool  `json:"attachRequired,omitempty"`
		FSGroupPolicy  string `json:"fsGroupPolicy,omitempty"`
	} `json:"spec,omitzero"`
}
