package state

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Statuses yields the status of init containers, then of the others.
func (p *Pod) Statuses() iter.Seq[*ContainerStatus] {
	return func(yield func(*ContainerStatus) bool) {
		for status := range p.Status.timeless().statuses() {
			if !yield(new(status.withTimes(p.Status.time))) {
				return
			}
		}
	}
}

// ContainerStatus finds a container's status in either list, or returns nil.
func (p *Pod) ContainerStatus(name string) *ContainerStatus {
	for status := range p.Status.timeless().statuses() {
		if status.Name == name {
			return new(status.withTimes(p.Status.time))
		}
	}
	return nil
}

// Restarts is the sum over the pod's ordinary containers.
func (p *Pod) Restarts() int32 {
	var restarts int32
	for _, status := range p.Status.timeless().Containers {
		restarts += status.Restarts
	}
	return restarts
}

// Finished reports a terminal phase. It is no proof that the containers have stopped.
func (p *Pod) Finished() bool { return p.Status.timeless().finished() }

// Running reports whether some container was running when the kubelet last reported.
func (p *Pod) Running() bool {
	if p.Finished() {
		return false
	}
	for status := range p.Status.timeless().statuses() {
		if status.State.Running != nil {
			return true
		}
	}
	return false
}

// Restarting reports a pod in a crash loop, between two runs of a container. It keeps its address and its mounts.
func (p *Pod) Restarting() bool {
	if p.Finished() || p.Running() || p.SandboxLost() != 0 {
		return false
	}
	for status := range p.Status.timeless().statuses() {
		backingOff := status.State.Waiting != nil && status.State.Waiting.Reason == "CrashLoopBackOff"
		if backingOff || status.State.Terminated != nil && status.Restarts > 0 {
			return true
		}
	}
	return false
}

// Live reports a pod that holds its address and its mounts: one that runs, or is in a crash loop.
func (p *Pod) Live() bool { return p.Running() || p.Restarting() }

// AtWork reports a pod that runs, or whose application is between two restarts. One that an init container holds up is not.
func (p *Pod) AtWork() bool { return p.Running() || p.Status.Phase() == "Running" && p.Restarting() }

// SandboxLost is since when the kubelet has said that the pod has no sandbox, or 0.
// Its status may still show the address of the last one.
func (p *Pod) SandboxLost() Time {
	conditions := p.Status.timeless().Conditions
	if i := slices.IndexFunc(conditions, Condition.noSandbox); i >= 0 {
		return p.Status.time(conditions[i].Since)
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
	for status := range p.Status.timeless().statuses() {
		if ended := status.State.Terminated; ended != nil {
			latest = max(latest, p.Status.time(ended.FinishedAt))
		}
	}
	for _, condition := range p.Status.timeless().Conditions {
		latest = max(latest, p.Status.time(condition.Since))
	}
	return latest
}

// Started is the earliest start in any container's current state: the sandbox
// existed by then. It is zero if nothing has started.
func (p *Pod) Started() Time {
	var earliest Time
	for status := range p.Status.timeless().statuses() {
		var started Time
		if status.State.Running != nil {
			started = p.Status.time(status.State.Running.StartedAt)
		} else if status.State.Terminated != nil {
			started = p.Status.time(status.State.Terminated.StartedAt)
		}
		if started != 0 && (earliest == 0 || started < earliest) {
			earliest = started
		}
	}
	return earliest
}

// Ready reports the Ready condition.
func (p *Pod) Ready() bool { return p.Status.timeless().ready() }

// ReadySince is since when the pod has been Ready without a restart of a container, or 0 if it is not Ready.
func (p *Pod) ReadySince() Time {
	if !p.Ready() {
		return 0
	}
	since := max(p.Condition(corev1.PodReady).Since, p.Created)
	for _, status := range p.Status.timeless().Containers {
		if running := status.State.Running; running != nil {
			since = max(since, p.Status.time(running.StartedAt))
		}
	}
	return since
}

// IPs returns the addresses in the pod's status.
func (p *Pod) IPs() []string {
	// This much is inlined, so a caller that only loops over them makes no garbage.
	return p.Status.appendIPs(make([]string, 0, 2))
}

// Condition returns one of the pod's conditions, or an empty one. A pod that is Ready or finished keeps few.
func (p *Pod) Condition(name corev1.PodConditionType) Condition {
	return findCondition(p.Status.timeless().Conditions, string(name)).withTimes(p.Status.time)
}
