package state

import (
	"iter"
	"reflect"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Pods is the Pod kind.
var Pods = Define[Pod](Kind{Version: "v1", Name: "Pod", Resource: "pods", Namespaced: true, Upstream: reflect.TypeFor[corev1.Pod]()})

const (
	mirrorAnnotation = "kubernetes.io/config.mirror"
	sourceAnnotation = "kubernetes.io/config.source"
)

// Pod is a pod of the API, or one that a kubelet reports.
type Pod struct {
	Meta   `json:"metadata"`
	Spec   PodSpec   `json:"spec"`
	Status PodStatus `json:"status,omitzero"`
}

// UnmarshalJSONFrom gives a Blueprint also to a pod whose JSON has none of those fields.
func (p *Pod) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	type fields Pod
	defer p.Spec.ensureBlueprint()
	return jsonv2.UnmarshalDecode(in, (*fields)(p))
}

// PodNamed returns a pod of which nothing else is known. A Pod{} would lack its Blueprint.
func PodNamed(namespace, name string, uid UID) *Pod {
	pod := &Pod{Meta: Meta{Namespace: namespace, Name: name, UID: uid}}
	pod.Spec.ensureBlueprint()
	return pod
}

// PodSpec is where a pod runs, and what.
type PodSpec struct {
	NodeName string `json:"nodeName,omitempty"`
	// Blueprint is never nil in a record. To change its fields in a copy of a pod, call Unshare first.
	*Blueprint
}

// Unshare gives the spec a Blueprint of its own, whose fields may be set.
func (s *PodSpec) Unshare() {
	s.ensureBlueprint()
	s.Blueprint = new(*s.Blueprint)
	s.PodPolicy = new(*s.PodPolicy)
}

func (s *PodSpec) ensureBlueprint() {
	if s.Blueprint == nil {
		s.Blueprint = &Blueprint{}
	}
	if s.PodPolicy == nil {
		s.PodPolicy = &PodPolicy{}
	}
}

// Blueprint is the part of a spec that the pods of a workload have in common. It keeps only volumes that hold data, and their mounts.
type Blueprint struct {
	InitContainers []Container `json:"initContainers,omitempty"`
	Containers     []Container `json:"containers,omitempty"`
	Volumes        []PodVolume `json:"volumes,omitempty"`
	// PodPolicy is never nil in a record.
	*PodPolicy
}

// PodPolicy is the part of a spec that many workloads have in common.
type PodPolicy struct {
	SchedulerName string `json:"schedulerName,omitempty"`
	HostNetwork   bool   `json:"hostNetwork,omitempty"`
	Priority      int32  `json:"priority,omitempty"`
	RestartPolicy string `json:"restartPolicy,omitempty"`
	GraceSeconds  *int64 `json:"terminationGracePeriodSeconds,omitempty"`
	// AutomountToken is also true when the pod was seen to have the token volume.
	AutomountToken  *bool                `json:"automountServiceAccountToken,omitempty"`
	Ephemeral       []EphemeralContainer `json:"ephemeralContainers,omitempty"`
	SecurityContext *PodSecurityContext  `json:"securityContext,omitempty"`
	Tolerations     []Toleration         `json:"tolerations,omitempty"`
	NodeSelector    Tags                 `json:"nodeSelector,omitzero"`
	Affinity        *Affinity            `json:"affinity,omitempty"`
}

// Affinity keeps the requirements that can tie pods to one node.
type Affinity struct {
	Node *struct {
		Required *corev1.NodeSelector `json:"requiredDuringSchedulingIgnoredDuringExecution,omitempty"`
	} `json:"nodeAffinity,omitempty"`
	Pod *struct {
		Required []AffinityTerm `json:"requiredDuringSchedulingIgnoredDuringExecution,omitempty"`
	} `json:"podAffinity,omitempty"`
	Anti *AntiAffinity `json:"podAntiAffinity,omitempty"`
}

// AntiAffinity keeps a pod away from others.
type AntiAffinity struct {
	Required []AntiAffinityTerm `json:"requiredDuringSchedulingIgnoredDuringExecution,omitempty"`
}

// AntiAffinityTerm is about the pod's own namespace, unless it names or selects some.
type AntiAffinityTerm struct {
	TopologyKey       string                `json:"topologyKey,omitempty"`
	Selector          *metav1.LabelSelector `json:"labelSelector,omitempty"`
	Namespaces        []string              `json:"namespaces,omitempty"`
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
}

// AffinityTerm asks for a pod to be beside others.
type AffinityTerm struct {
	TopologyKey string                `json:"topologyKey,omitempty"`
	Selector    *metav1.LabelSelector `json:"labelSelector,omitempty"`
}

// PodSecurityContext keeps what decides ownership changes on mount.
type PodSecurityContext struct {
	FSGroup             *int64 `json:"fsGroup,omitempty"`
	FSGroupChangePolicy string `json:"fsGroupChangePolicy,omitempty"`
}

// Toleration is a pod's toleration of a taint.
type Toleration struct {
	Key      string `json:"key,omitempty"`
	Operator string `json:"operator,omitempty"`
	Value    string `json:"value,omitempty"`
	Effect   string `json:"effect,omitempty"`
	Seconds  *int64 `json:"tolerationSeconds,omitempty"`
}

// Container never holds environment values.
type Container struct {
	Name           string               `json:"name,omitempty"`
	Image          string               `json:"image,omitempty"`
	Args           Items[string]        `json:"args,omitzero"`
	Ports          Items[ContainerPort] `json:"ports,omitzero"`
	Mounts         []Mount              `json:"volumeMounts,omitempty"`
	Devices        Items[Mount]         `json:"volumeDevices,omitzero"`
	ReadinessProbe *Probe               `json:"readinessProbe,omitempty"`
	LivenessProbe  *Probe               `json:"livenessProbe,omitempty"`
}

// EphemeralContainer is one that was added to a running pod.
type EphemeralContainer struct {
	Name string `json:"name,omitempty"`
}

// ContainerPort is a declared port.
type ContainerPort struct {
	Name string `json:"name,omitempty"`
	Port int32  `json:"containerPort,omitempty"`
}

// Mount is a container's use of a volume.
type Mount struct {
	Name        string `json:"name,omitempty"`
	Path        string `json:"mountPath,omitempty"`
	ReadOnly    bool   `json:"readOnly,omitempty"`
	SubPath     string `json:"subPath,omitempty"`
	SubPathExpr string `json:"subPathExpr,omitempty"`
}

// Probe is a kubelet health check; only HTTP ones are described.
type Probe struct {
	HTTPGet *struct {
		Host string             `json:"host,omitempty"`
		Port intstr.IntOrString `json:"port"`
	} `json:"httpGet,omitempty"`
	InitialDelaySeconds int32 `json:"initialDelaySeconds,omitempty"`
	PeriodSeconds       int32 `json:"periodSeconds,omitempty"`
}

// AllContainers yields init containers, then the others.
func (s *PodSpec) AllContainers() iter.Seq[*Container] { return both(s.InitContainers, s.Containers) }

// Container finds a container in either list, or returns nil.
func (s *PodSpec) Container(name string) *Container {
	for container := range s.AllContainers() {
		if container.Name == name {
			return container
		}
	}
	return nil
}

// Grace is the termination grace period in seconds, with the API's default.
func (s *PodSpec) Grace() int64 {
	if s.GraceSeconds == nil {
		return corev1.DefaultTerminationGracePeriodSeconds
	}
	return *s.GraceSeconds
}

// Mirror reports whether this is the API's stand-in for a static pod.
func (p *Pod) Mirror() bool { return p.Annotations.Has(mirrorAnnotation) }

// Static reports whether a kubelet runs the pod from a local file or URL.
func (p *Pod) Static() bool {
	source := p.Annotations.Get(sourceAnnotation)
	return source != "" && source != "api"
}

// RuntimeUID is the UID under which the kubelet runs the pod. It differs from
// the API's UID for mirror pods.
func (p *Pod) RuntimeUID() UID {
	if uid := p.Annotations.Get(mirrorAnnotation); uid != "" {
		return UIDOf(uid)
	}
	return p.UID
}

// ClaimName returns the claim behind one of the pod's volumes, or "".
func (p *Pod) ClaimName(volume *PodVolume) string {
	switch {
	case volume.Claim != nil:
		return volume.Claim.Name
	case volume.Ephemeral != nil:
		return p.Name + "-" + volume.Name
	}
	return ""
}

// ClaimNames yields the ClaimName of each of the pod's volumes that has one. Two volumes may name the same PVC.
func (p *Pod) ClaimNames() iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range p.Spec.Volumes {
			if name := p.ClaimName(&p.Spec.Volumes[i]); name != "" && !yield(name) {
				return
			}
		}
	}
}

func both[E any](first, second []E) iter.Seq[*E] {
	return func(yield func(*E) bool) {
		for _, list := range [2][]E{first, second} {
			for i := range list {
				if !yield(&list[i]) {
					return
				}
			}
		}
	}
}
