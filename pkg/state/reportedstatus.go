package state

import (
	"iter"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/text/secret"
)

// ReportedStatus is a pod's status in the API's own shape. A record holds it packed, as a PodStatus.
type ReportedStatus struct {
	Phase string `json:"phase,omitempty"`
	// Reason and Message are set for a pod that its kubelet evicted, or did not admit.
	Reason         string            `json:"reason,omitempty"`
	Message        string            `json:"message,omitempty"`
	PodIP          string            `json:"podIP,omitempty"`
	PodIPs         []PodIP           `json:"podIPs,omitempty"`
	Conditions     []Condition       `json:"conditions,omitempty"`
	InitContainers []ContainerStatus `json:"initContainerStatuses,omitempty"`
	Containers     []ContainerStatus `json:"containerStatuses,omitempty"`
	Ephemeral      []ContainerStatus `json:"ephemeralContainerStatuses,omitempty"`
}

// PodIP is one address of a pod.
type PodIP struct {
	IP string `json:"ip,omitempty"`
}

// Condition is a pod or node condition.
type Condition struct {
	Type   string `json:"type,omitempty"`
	Status string `json:"status,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Message may hold a credential. To show it, use Quote.
	Message string `json:"message,omitempty"`
	Since   Time   `json:"lastTransitionTime,omitempty"`
}

// Quote is the message without credentials, for a report.
func (c Condition) Quote() string { return secret.FromProse(c.Message) }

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
	Running    *Run         `json:"running,omitempty"`
	Waiting    *Waiting     `json:"waiting,omitempty"`
	Terminated *Termination `json:"terminated,omitempty"`
}

// WithoutCredentials returns a copy whose messages may be shown.
func (s ContainerState) WithoutCredentials() ContainerState {
	if s.Waiting != nil {
		s.Waiting = &Waiting{Reason: s.Waiting.Reason, Message: secret.FromProse(s.Waiting.Message)}
	}
	if s.Terminated != nil {
		s.Terminated = new(*s.Terminated)
		s.Terminated.Message = secret.FromProse(s.Terminated.Message)
	}
	return s
}

// Waiting is why a container does not run.
type Waiting struct {
	Reason string `json:"reason,omitempty"`
	// Message may hold a credential.
	Message string `json:"message,omitempty"`
}

// Run is a run of a container that has not ended.
type Run struct {
	StartedAt Time `json:"startedAt,omitempty"`
}

// Termination is how one run of a container ended.
type Termination struct {
	ExitCode int32  `json:"exitCode"`
	Reason   string `json:"reason,omitempty"`
	// Message is kept for a failure. It may be whatever the container printed.
	Message    string `json:"message,omitempty"`
	StartedAt  Time   `json:"startedAt,omitempty"`
	FinishedAt Time   `json:"finishedAt,omitempty"`
}

// HasRun reports a container that runs, or has run in this pod before.
func (s *ContainerStatus) HasRun() bool {
	return s.State.Running != nil || s.State.Terminated != nil || s.Last.Terminated != nil || s.Restarts > 0
}

func readyCondition(conditions []Condition) Condition { return findCondition(conditions, "Ready") }

func findCondition(conditions []Condition, name string) Condition {
	for _, condition := range conditions {
		if condition.Type == name {
			return condition
		}
	}
	return Condition{}
}

func (r *ReportedStatus) statuses() iter.Seq[*ContainerStatus] {
	return both(r.InitContainers, r.Containers)
}

func (r *ReportedStatus) finished() bool { return r.Phase == "Succeeded" || r.Phase == "Failed" }

func (r *ReportedStatus) ready() bool { return readyCondition(r.Conditions).Status == "True" }

// prune drops what explains nothing, or must not be kept.
func (r *ReportedStatus) prune() {
	if len(r.PodIPs) == 1 && r.PodIPs[0].IP == r.PodIP {
		r.PodIPs = nil
	}
	// Nearly all pods are one or the other, and their conditions explain nothing.
	if r.ready() || r.finished() {
		r.Conditions = keep(r.Conditions, func(c Condition) bool {
			lacksSandbox := c.noSandbox() && !r.finished()
			return c.Type == "Ready" || c.Type == "DisruptionTarget" || lacksSandbox
		})
	}
	for status := range r.statuses() {
		if waiting := status.State.Waiting; waiting != nil && waiting.Reason == "PostStartHookError" {
			waiting.Message = "" // Older kubelets quote the hook's command and its output.
		}
		for _, ended := range [2]*Termination{status.State.Terminated, status.Last.Terminated} {
			if ended != nil && ended.ExitCode == 0 {
				ended.Message = "" // Some systems pass kilobytes of results there.
			}
		}
	}
}
