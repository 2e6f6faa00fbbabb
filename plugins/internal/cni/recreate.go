package cni

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
)

// The order of repairs in a series: causes first.
const (
	orderDaemon = iota - 2
	orderControlPlane
)

// Recreation gives a pod a new sandbox, the only time that CNI plugins run.
// Recreations of one series run one by one, so the first is the canary, and
// they stop at the first replacement that fails.
type Recreation struct {
	Series string
	// Daemon is nil where no node daemon is involved.
	Daemon *Daemon
	// ControlPlane pods go first, because the others need them to come back sound.
	ControlPlane bool
	// InDoubt means that a new pod may be no better, so that --yes alone does not cover it.
	InDoubt bool
	Risk    string
	// Before may veto the eviction just before it is sent.
	Before func(*state.View, *state.Pod) error
	// Sound judges the replacement: nil, a reason to wait, or check.Fatal.
	Sound func(*state.View, *state.Pod) error
}

// Offer gives a finding its repair, or advice where nothing would re-create the pod.
func (r Recreation) Offer(p *check.Pass, f *check.Finding, pod *state.Pod) {
	switch {
	case pod.Mirror():
		f.Advice = append(f.Advice, check.Say("It is a static pod: move its manifest out of the node's static pod folder, and back."))
	case pod.Finished():
		f.Advice = append(f.Advice, check.Say("It has failed for good. Run it again once the node's plugin works."))
	case pod.Controller() == nil:
		f.Advice = append(f.Advice, check.Say("Restarting a container does not help, and nothing would re-create this pod. Save it, delete it, and create it again:"),
			p.Kubectl("get", "pod", pod.Name, "--namespace", pod.Namespace, "--output", "yaml"))
	default:
		f.Plan = func(p *check.Pass) *check.Repair { return r.Repair(p, pod) }
	}
}

// Repair evicts a pod once its node's daemon works, and waits for a sound replacement.
func (r Recreation) Repair(p *check.Pass, pod *state.Pod) *check.Repair {
	node := pod.Spec.NodeName
	repair := &check.Repair{Title: "Re-create pod " + pod.Key(), Series: r.Series}
	repair.NeedsApproval = r.InDoubt || !steps.SurelyReplaced(pod) && pod.AtWork()
	if r.ControlPlane {
		repair.Order = orderControlPlane
	}
	if r.Daemon != nil && r.Daemon.mayBeDisguised(p.View, node) {
		// We cannot see whether it works, so the eviction is the test, and a person must choose it.
		r.Daemon, repair.NeedsApproval = nil, true
		r.Risk = strings.TrimPrefix(r.Risk+"; ", "; ") + "the node's CNI daemon is not recognised, so the new pod may be broken too"
	}
	if r.Daemon != nil {
		if blocked := r.Daemon.obstacle(p.View, node); blocked != nil {
			return blocked
		}
		repair.Steps = append(repair.Steps, check.Step{
			Action: check.Wait, Target: state.Nodes.Named("", node), Why: fmt.Sprintf("until %s has run on %s for %s", r.Daemon.Name, node, settled),
			Done: func(v *state.View) error { return r.Daemon.working(v, node) }, Patience: settled,
		})
	}

	// What exists now cannot be the replacement, even if it is new and sound.
	known := map[string]bool{}
	for _, sibling := range siblings(p.View, pod) {
		known[sibling.UID] = true
	}
	step := steps.Evict(pod, "only a new sandbox runs the CNI plugins again", func(v *state.View, current *state.Pod) (bool, error) {
		return true, r.veto(v, current)
	})
	if r.Risk != "" {
		step.Risk += "; " + r.Risk
	}
	step.Done = func(v *state.View) error {
		if err := steps.PodGone(v, pod); err != nil {
			return err
		}
		return r.replaced(v, pod, known)
	}
	repair.Steps = append(repair.Steps, step)
	return repair
}

func (r Recreation) veto(v *state.View, pod *state.Pod) error {
	if r.Daemon != nil {
		if err := cmp.Or(r.Daemon.working(v, pod.Spec.NodeName), r.Daemon.Chained(v, pod.Spec.NodeName)); err != nil {
			return err
		}
	}
	if r.Before != nil {
		return r.Before(v, pod)
	}
	return nil
}

func (r Recreation) replaced(v *state.View, pod *state.Pod, known map[string]bool) error {
	waiting := fmt.Errorf("pod %s has no replacement yet", pod.Key())
	for _, sibling := range siblings(v, pod) {
		if known[sibling.UID] || sibling.Terminating() {
			continue
		}
		err := r.Sound(v, sibling)
		if err == nil && pod.Ready() && !sibling.Ready() {
			err = errors.New("is not Ready yet") // Or the next eviction would take a second member away.
		}
		if err == nil {
			return nil
		}
		waiting = fmt.Errorf("its replacement %s on %s %w", sibling.Name, sibling.Spec.NodeName, err)
		if check.IsFatal(err) {
			break
		}
	}
	return waiting
}

// siblings are the pods of one controller that could replace a pod.
func siblings(v *state.View, pod *state.Pod) []*state.Pod {
	scope := state.Scope{Namespace: pod.Namespace}
	switch {
	case pod.Controller() == nil:
		return nil
	case pod.ControlledBy("StatefulSet"):
		if current, presence := state.Pods.Get(v, pod.Namespace, pod.Name); presence == state.Present {
			return []*state.Pod{current}
		}
		return nil
	case pod.ControlledBy("DaemonSet"):
		scope = state.OnNode(pod.Spec.NodeName)
	}
	var found []*state.Pod
	pods, _ := state.Pods.Select(v, scope)
	for _, other := range pods {
		if owner := other.Controller(); owner != nil && owner.UID == pod.Controller().UID {
			found = append(found, other)
		}
	}
	return found
}

// ErrNotStarted is the reason to wait for a replacement that has not got far enough to be judged.
var ErrNotStarted = errors.New("has not started yet")

// Restart evicts a node's daemon, and waits for the next to settle.
func (d Daemon) Restart(series string, pod *state.Pod) *check.Repair {
	step := steps.Evict(pod, "a new installer writes the node's CNI configuration again", nil)
	step.Risk = "pods that start on the node meanwhile come up without the plugin"
	step.Patience += settled
	step.Done = func(v *state.View) error {
		if err := steps.PodGone(v, pod); err != nil {
			return err
		}
		return d.working(v, pod.Spec.NodeName)
	}
	return &check.Repair{
		Title: fmt.Sprintf("Restart %s on %s", d.Name, pod.Spec.NodeName), Series: series, Order: orderDaemon, NodeWide: true, Steps: []check.Step{step},
	}
}

// Readdress is address.Allocator's Recreate: any replacement that has started has an address of its own.
func Readdress(series string) func(*check.Pass, *check.Finding, *state.Pod, func(*state.View, *state.Pod) error) {
	return func(p *check.Pass, f *check.Finding, pod *state.Pod, stillNeeded func(*state.View, *state.Pod) error) {
		Recreation{Series: series, Risk: "its replacement may get another address", Before: stillNeeded, Sound: hasStarted}.Offer(p, f, pod)
	}
}

func hasStarted(_ *state.View, replacement *state.Pod) error {
	if !replacement.Live() {
		return ErrNotStarted
	}
	return nil
}
