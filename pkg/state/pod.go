package state

import (
	"iter"
	"reflect"
	"slices"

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

// PodSpec keeps only volumes that hold data, and their mounts.
type PodSpec struct {
	NodeName      string `json:"nodeName,omitempty"`
	HostNetwork   bool   `json:"hostNetwork,omitempty"`
	RestartPolicy string `json:"restartPolicy,omitempty"`
	GraceSeconds  *int64 `json:"terminationGracePeriodSeconds,omitempty" wire:"shared"`
	// AutomountToken is also true when the pod was seen to have the token volume.
	AutomountToken  *bool                `json:"automountServiceAccountToken,omitempty"`
	InitContainers  []Container          `json:"initContainers,omitempty" wire:"pruned"`
	Containers      []Container          `json:"containers,omitempty" wire:"pruned"`
	Ephemeral       []EphemeralContainer `json:"ephemeralContainers,omitempty"`
	Volumes         []PodVolume          `json:"volumes,omitempty"`
	SecurityContext *PodSecurityContext  `json:"securityContext,omitempty" wire:"shared"`
	Tolerations     []Toleration         `json:"tolerations,omitempty" wire:"shared"`
	NodeSelector    Tags                 `json:"nodeSelector,omitempty" wire:"shared"`
	Affinity        *Affinity            `json:"affinity,omitempty" wire:"shared"`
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
	Name           string          `json:"name,omitempty"`
	Image          string          `json:"image,omitempty"`
	Args           []string        `json:"args,omitempty" wire:"shared"`
	Ports          []ContainerPort `json:"ports,omitempty" wire:"shared"`
	Mounts         []Mount         `json:"volumeMounts,omitempty"`
	Devices        []Mount         `json:"volumeDevices,omitempty"`
	ReadinessProbe *Probe          `json:"readinessProbe,omitempty" wire:"shared"`
	LivenessProbe  *Probe          `json:"livenessProbe,omitempty" wire:"shared"`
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
	Name        string `json:"name,omitempty" wire:"unique"`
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

// PodStatus is the last status that the kubelet reported.
type PodStatus struct {
	Phase          string            `json:"phase,omitempty"`
	PodIP          string            `json:"podIP,omitempty" wire:"unique"`
	PodIPs         []PodIP           `json:"podIPs,omitempty"`
	Conditions     []Condition       `json:"conditions,omitempty" wire:"pruned"`
	InitContainers []ContainerStatus `json:"initContainerStatuses,omitempty" wire:"pruned"`
	Containers     []ContainerStatus `json:"containerStatuses,omitempty" wire:"pruned"`
	Ephemeral      []ContainerStatus `json:"ephemeralContainerStatuses,omitempty"`
}

// PodIP is one address of a pod.
type PodIP struct {
	IP string `json:"ip,omitempty" wire:"unique"`
}

// Condition is a pod or node condition.
type Condition struct {
	Type   string `json:"type,omitempty"`
	Status string `json:"status,omitempty"`
	Reason string `json:"reason,omitempty"`
	Since  Time   `json:"lastTransitionTime,omitempty"`
}

// ContainerStatus is the state of one container.
type ContainerStatus struct {
	Name     string         `json:"name,omitempty"`
	Ready    bool           `json:"ready,omitempty"`
	Restarts int32          `json:"restartCount,omitempty"`
	State    ContainerState `json:"state,omitzero"`
	Last     ContainerState `json:"lastState,omitzero"`
}

// ContainerState has at most one field set.
type ContainerState struct {
	Running *struct {
		StartedAt Time `json:"startedAt,omitempty"`
	} `json:"running,omitempty"`
	Waiting *struct {
		Reason string `json:"reason,omitempty"`
	} `json:"waiting,omitempty"`
	Terminated *Termination `json:"terminated,omitempty"`
}

// Termination is how one run of a container ended.
type Termination struct {
	ExitCode   int32 `json:"exitCode"`
	StartedAt  Time  `json:"startedAt,omitempty"`
	FinishedAt Time  `json:"finishedAt,omitempty"`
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

// Statuses yields the status of init containers, then of the others.
func (p *Pod) Statuses() iter.Seq[*ContainerStatus] {
	return both(p.Status.InitContainers, p.Status.Containers)
}

// ContainerStatus finds a container's status in either list, or returns nil.
func (p *Pod) ContainerStatus(name string) *ContainerStatus {
	for status := range p.Statuses() {
		if status.Name == name {
			return status
		}
	}
	return nil
}

// Finished reports a terminal phase. It is no proof that the containers have stopped.
func (p *Pod) Finished() bool { return p.Status.Phase == "Succeeded" || p.Status.Phase == "Failed" }

// Running reports whether some container was running when the kubelet last reported.
func (p *Pod) Running() bool {
	if p.Finished() {
		return false
	}
	for status := range p.Statuses() {
		if status.State.Running != nil {
			return true
		}
	}
	return false
}

// Restarting reports a pod in a crash loop, between two runs of a container. It keeps its address and its mounts.
func (p *Pod) Restarting() bool {
	if p.Finished() || p.Terminating() || p.Running() || p.SandboxLost() != 0 {
		return false
	}
	for status := range p.Statuses() {
		backingOff := status.State.Waiting != nil && status.State.Waiting.Reason == "CrashLoopBackOff"
		if backingOff || status.State.Terminated != nil && status.Restarts > 0 {
			return true
		}
	}
	return false
}

// SandboxLost is since when the kubelet has said that the pod has no sandbox, or 0.
// Its status may still show the address of the last one.
func (p *Pod) SandboxLost() Time {
	if i := slices.IndexFunc(p.Status.Conditions, Condition.noSandbox); i >= 0 {
		return p.Status.Conditions[i].Since
	}
	return 0
}

func (c Condition) noSandbox() bool {
	return c.Type == string(corev1.PodReadyToStartContainers) && c.Status == "False"
}

// Ended is the latest time in the status of a pod that has finished, or 0 if it has not.
func (p *Pod) Ended() Time {
	if !p.Finished() {
		return 0
	}
	latest := p.Created
	for status := range p.Statuses() {
		if ended := status.State.Terminated; ended != nil {
			latest = max(latest, ended.FinishedAt)
		}
	}
	for _, condition := range p.Status.Conditions {
		latest = max(latest, condition.Since)
	}
	return latest
}

// Started is the earliest start in any container's current state: the sandbox
// existed by then. It is zero if nothing has started.
func (p *Pod) Started() Time {
	var earliest Time
	for status := range p.Statuses() {
		var started Time
		if status.State.Running != nil {
			started = status.State.Running.StartedAt
		} else if status.State.Terminated != nil {
			started = status.State.Terminated.StartedAt
		}
		if started != 0 && (earliest == 0 || started < earliest) {
			earliest = started
		}
	}
	return earliest
}

// Ready reports the Ready condition.
func (p *Pod) Ready() bool { return readyCondition(p.Status.Conditions).Status == "True" }

// IPs returns the addresses in the pod's status.
func (p *Pod) IPs() []string {
	var ips []string
	for _, entry := range p.Status.PodIPs {
		ips = append(ips, entry.IP)
	}
	if p.Status.PodIP != "" && !slices.Contains(ips, p.Status.PodIP) {
		ips = append(ips, p.Status.PodIP)
	}
	return ips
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
func (p *Pod) RuntimeUID() string {
	if uid := p.Annotations.Get(mirrorAnnotation); uid != "" {
		return uid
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

func readyCondition(conditions []Condition) Condition {
	for _, condition := range conditions {
		if condition.Type == "Ready" {
			return condition
		}
	}
	return Condition{}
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
