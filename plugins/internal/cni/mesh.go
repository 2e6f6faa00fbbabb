package cni

import (
	"fmt"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
)

// selfRepair is how long a mesh's own controller gets: a crash loop's longest back-off, and a minute.
const selfRepair = 6 * time.Minute

// Mesh is a sidecar mesh whose redirect is written by a CNI plugin, and tested by an init container.
type Mesh struct {
	Name   string
	Daemon Daemon
	// Proxy and Validator are container names; Failure is the validator's exit code for "no redirect".
	Proxy, Validator string
	Failure          int32

	// Excuse says why a validator's failure is not the race, or returns "". A
	// transient excuse, such as a signal, is not worth a finding. It may be nil, and so may Controller.
	Excuse func(v *state.View, pod *state.Pod) (why string, transient bool)
	// Controller names the mesh's own repair controller if it looks after a pod, or returns "".
	Controller func(v *state.View, pod, daemon *state.Pod) string
	// ControlPlane reports one of the mesh's own pods.
	ControlPlane func(*state.Pod) bool
	// Injector says why a new pod would come back without its proxy, or returns nil.
	Injector func(*state.View, *state.Pod) error
	// Redirected judges a replacement that has no validator.
	Redirected func(*state.View, *state.Pod) error
}

func (m *Mesh) excuse(v *state.View, pod *state.Pod) (why string, transient bool) {
	if m.Excuse == nil {
		return "", false
	}
	return m.Excuse(v, pod)
}

// Verdict returns the validator's deciding run, or nil. The current state
// outranks the last, which a pod that has since passed keeps for ever.
func (m *Mesh) Verdict(pod *state.Pod) *state.Termination {
	status := pod.ContainerStatus(m.Validator)
	switch {
	case status == nil:
		return nil
	case status.State.Terminated != nil:
		return status.State.Terminated
	case status.Last.Terminated != nil && status.Last.Terminated.ExitCode != 0:
		return status.Last.Terminated
	}
	return nil
}

// Passed reports a validator that exited 0.
func (m *Mesh) Passed(pod *state.Pod) bool {
	verdict := m.Verdict(pod)
	return verdict != nil && verdict.ExitCode == 0
}

// Failed reports a validator that exited with the code for "no redirect".
func (m *Mesh) Failed(pod *state.Pod) bool {
	verdict := m.Verdict(pod)
	return verdict != nil && verdict.ExitCode == m.Failure
}

// ReportFailures reports each of the mesh's pods whose validator fails.
func (m *Mesh) ReportFailures(p *check.Pass, pods []*state.Pod) {
	for _, pod := range pods {
		if !m.Failed(pod) || !Judged(p.View, pod) {
			continue
		}
		excuse, transient := m.excuse(p.View, pod)
		if transient {
			continue
		}
		f := PodFinding(pod, fmt.Sprintf("The pod cannot start, because its sandbox on %s has no %s redirect.", pod.Spec.NodeName, m.Name),
			fmt.Sprintf("pods on the node cannot start, because they have no %s redirect.", m.Name))
		f.Evidence = []string{fmt.Sprintf("Container %s exited with code %d at %s, and has restarted %d times.",
			m.Validator, m.Failure, m.Verdict(pod).FinishedAt, pod.ContainerStatus(m.Validator).Restarts)}
		f.Explains(stuck.InspectRule, pod.Key())
		if excuse != "" {
			f.Summary, f.Fold = "The pod's validation container can never succeed: "+excuse+".", check.Fold{Subject: "namespace " + pod.Namespace, Summary: "pods have a validation container that can never succeed."}
			f.Details, f.Advice = map[string]string{"cause": "configuration"}, []check.Advice{check.Say("Correct the configuration. A new pod would fail in the same way.")}
		} else {
			m.Offer(p, &f, pod)
		}
		p.Report(f)
	}
}

// Offer gives the finding on a pod without a redirect its repair.
func (m *Mesh) Offer(p *check.Pass, f *check.Finding, pod *state.Pod) {
	recreation := Recreation{Series: m.Name, Daemon: &m.Daemon, ControlPlane: m.ControlPlane(pod), Before: m.before, Sound: m.Sound}
	if recreation.Offer(p, f, pod); f.Plan == nil {
		return
	}
	f.Plan = func(p *check.Pass) *check.Repair {
		daemon := m.Daemon.On(p.View, pod.Spec.NodeName)
		if started := m.Daemon.Started(daemon); m.Controller != nil && started != 0 && m.Failed(pod) && p.Now().Sub(max(started, pod.Created)) < selfRepair {
			if controller := m.Controller(p.View, pod, daemon); controller != "" {
				return check.Blocked(controller+" is enabled, and should fix this pod by itself", fmt.Sprintf("wait %s, then run repair again", selfRepair))
			}
		}
		return recreation.Repair(p, pod)
	}
}

func (m *Mesh) before(v *state.View, pod *state.Pod) error {
	if m.Passed(pod) && RedirectOf(v.Quietly(), pod).Answer != check.Missing {
		return fmt.Errorf("the validation of pod %s has now passed", pod.Key())
	}
	if err := m.Serves(v, pod.Spec.NodeName); err != nil || m.ControlPlane(pod) {
		return err
	}
	return m.Injector(v, pod)
}

// Serves says why a new pod on a node would get no redirect, or returns nil.
func (m *Mesh) Serves(v *state.View, node string) error {
	if pods, _ := state.Pods.Select(v, state.OnNode(node)); len(m.Unserved(v, pods)) > 0 {
		return fmt.Errorf("the CNI DaemonSet is the cause: %s on %s does not configure new pods, so it must be restarted first", m.Daemon.Name, node)
	}
	return nil
}

// Sound judges a replacement: it has its proxy, and its redirect.
func (m *Mesh) Sound(v *state.View, pod *state.Pod) error {
	switch {
	case pod.Spec.Container(m.Proxy) == nil:
		return check.Fatal("has no proxy, so the injector is not working")
	case m.Failed(pod):
		return check.Fatal("fails validation too, so %s is not working on that node", m.Daemon.Name)
	case m.Passed(pod):
		return nil
	case pod.Spec.Container(m.Validator) != nil || m.Redirected == nil && !pod.Ready():
		return ErrNotStarted
	case m.Redirected == nil:
		return nil
	}
	return m.Redirected(v, pod)
}

// Unserved returns, of one node's pods, those that fail although they were made
// long after the daemon started. It returns none if a later validator passed.
func (m *Mesh) Unserved(v *state.View, pods []*state.Pod) []*state.Pod {
	var lastPass state.Time
	for _, pod := range pods {
		if m.Passed(pod) {
			lastPass = max(lastPass, m.Verdict(pod).StartedAt)
		}
	}
	var unserved []*state.Pod
	for _, pod := range m.Daemon.NewerPods(pods) {
		if m.Failed(pod) && pod.Created > lastPass {
			if excuse, _ := m.excuse(v, pod); excuse == "" {
				unserved = append(unserved, pod)
			}
		}
	}
	return unserved
}
