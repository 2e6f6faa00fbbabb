package state

import (
	"reflect"
	"slices"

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
	AccessModes []string `json:"accessModes,omitempty" wire:"shared"`
	Capacity    struct {
		Storage *resource.Quantity `json:"storage,omitempty" wire:"shared"`
	} `json:"capacity,omitzero"`
	ClaimRef *struct {
		Namespace string `json:"namespace,omitempty"`
		Name      string `json:"name,omitempty" wire:"unique"`
		UID       string `json:"uid,omitempty" wire:"unique"`
	} `json:"claimRef,omitempty"`
	ReclaimPolicy string `json:"persistentVolumeReclaimPolicy,omitempty"`
	VolumeMode    string `json:"volumeMode,omitempty"`
	NodeAffinity  *struct {
		Required *corev1.NodeSelector `json:"required,omitempty"`
	} `json:"nodeAffinity,omitempty" wire:"shared"`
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
	Meta `json:"metadata"`
	Spec struct {
		AccessModes []string `json:"accessModes,omitempty" wire:"shared"`
		VolumeName  string   `json:"volumeName,omitempty" wire:"unique"`
	} `json:"spec"`
	Status struct {
		Phase string `json:"phase,omitempty"`
	} `json:"status,omitzero"`
}

// Attachment is a VolumeAttachment.
type Attachment struct {
	Meta `json:"metadata"`
	Spec struct {
		Attacher string `json:"attacher,omitempty"`
		NodeName string `json:"nodeName,omitempty"`
		Source   struct {
			VolumeName string      `json:"persistentVolumeName,omitempty" wire:"unique"`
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

// DoomedClaims returns, from fresh reads, the claims that go when a pod goes:
// those that are Terminating, and those that it owns, such as generic ephemeral volumes.
//
// Deprecated: it sees only the claims that the pod mounts. Use forecast.Of.
func (v *View) DoomedClaims(pod *Pod) []*Claim {
	var doomed []*Claim
	for i := range pod.Spec.Volumes {
		volume := &pod.Spec.Volumes[i]
		name := pod.ClaimName(volume)
		if name == "" {
			continue
		}
		claim, presence := Claims.Get(v, pod.Namespace, name)
		if presence == Present && (claim.Terminating() || volume.Ephemeral != nil ||
			slices.ContainsFunc(claim.Owners, func(owner OwnerRef) bool { return owner.UID == pod.UID })) {
			doomed = append(doomed, claim)
		}
	}
	return doomed
}

// EndangeredVolumes returns the volumes whose data is erased when a pod goes.
//
// Deprecated: it sees only the claims that the pod mounts. Use forecast.Of.
func (v *View) EndangeredVolumes(pod *Pod) []*Volume {
	var endangered []*Volume
	for _, claim := range v.DoomedClaims(pod) {
		if claim.Spec.VolumeName == "" {
			continue
		}
		if volume, presence := Volumes.Get(v, "", claim.Spec.VolumeName); presence == Present && volume.Destructive() {
			endangered = append(endangered, volume)
		}
	}
	// A volume that has lost its claim may last only for as long as it is attached.
	for i := range pod.Spec.Volumes {
		name := pod.ClaimName(&pod.Spec.Volumes[i])
		if name == "" {
			continue
		}
		claim, presence := Claims.Get(v, pod.Namespace, name)
		if presence == Unknown || presence == Present && claim.Status.Phase != "Lost" {
			continue
		}
		for _, volume := range Volumes.All(v) {
			if ref := volume.Spec.ClaimRef; ref != nil && ref.Namespace == pod.Namespace && ref.Name == name &&
				Volumes.Confirm(v, volume) && volume.Destructive() && !slices.Contains(endangered, volume) {
				endangered = append(endangered, volume)
			}
		}
	}
	return endangered
}
