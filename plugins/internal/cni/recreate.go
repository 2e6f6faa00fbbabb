package cni

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/attach"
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
	_, detached := steps.DetachmentOf(pod)
	switch {
	case detached:
		f.Plan = func(*check.Pass) *check.Repair {
			return check.Blocked("an earlier repair started to replace this pod", "run repair again after the pod has been put back under its controller")
		}
	case pod.Mirror():
		f.Advice = append(f.Advice, check.Say("This is a static pod. To re-create it, move its manifest out of the node's static pod directory, and then move it back."))
	case pod.Finished():
		f.Advice = append(f.Advice, check.Say("The pod has failed and will not restart. Run it again once the CNI plugin on the node works."))
	case pod.Controller() == nil:
		f.Advice = append(f.Advice, check.Say("Restarting a container does not help, and no controller would re-create this pod. Save its manifest, delete the pod, and create it again:"),
			p.Kubectl("get", "pod", pod.Name, "--namespace", pod.Namespace, "--output", "yaml"))
	default:
		f.Plan = func(p *check.Pass) *check.Repair { return r.Repair(p, pod) }
	}
}

// Repair replaces a pod once its node's daemon works.
func (r Recreation) Repair(p *check.Pass, pod *state.Pod) *check.Repair {
	node := pod.Spec.NodeName
	repair := &check.Repair{Title: "Re-create pod " + pod.Key(), Series: r.Series}
	repair.NeedsApproval = r.InDoubt
	if r.ControlPlane {
		repair.Order = orderControlPlane
	}
	if r.Daemon != nil && r.Daemon.mayBeDisguised(p.View, node) {
		// We cannot see whether it works, so the eviction is the test, and a person must choose it.
		r.Daemon, repair.NeedsApproval = nil, true
		r.Risk = strings.TrimSpace(r.Risk + " The CNI DaemonSet pod on the node is not recognised, so the new pod may be broken too.")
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

	step := steps.Evict(pod, "The CNI plugins run again only for a new pod sandbox.", func(v *state.View, current *state.Pod) (bool, error) {
		return true, r.veto(v, current)
	})
	if r.Risk != "" {
		step.Risk += " " + r.Risk
	}
	step.Replacement = check.Replacement{Sound: r.Sound, Exclusive: exclusiveNetwork(p.View, pod)}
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

// exclusiveNetwork names a secondary network on which a second pod would get this one's IP or device, or returns "".
func exclusiveNetwork(v *state.View, pod *state.Pod) string {
	requests, _ := attach.Requests(pod.Annotations, pod.Namespace)
	for _, request := range requests {
		definition, _ := attach.Definitions.Get(v, request.Namespace, request.Name)
		if definition == nil {
			continue
		}
		switch config := definition.Spec.Config; {
		case config.IPAM != nil && (config.IPAM.Type == "static" || len(config.IPAM.Static) > 0):
			return "the static IP of network " + request.Key()
		case config.Type == "host-device":
			return "the device of network " + request.Key()
		}
	}
	return ""
}

// ErrNotStarted is the reason to wait for a replacement that has not got far enough to be judged.
var ErrNotStarted = errors.New("has not started yet")

// Restart evicts a node's daemon, and waits for the next to settle.
func (d Daemon) Restart(series string, pod *state.Pod) *check.Repair {
	step := steps.Evict(pod, "The new DaemonSet pod writes the node's CNI configuration again.", nil)
	step.Risk = "Pods that start on the node during the restart are not configured by this CNI plugin."
	step.Replacement.OfBrokenDaemon = true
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
		Recreation{Series: series, Risk: "The replacement pod may get a different IP.", Before: stillNeeded, Sound: hasStarted}.Offer(p, f, pod)
	}
}

func hasStarted(_ *state.View, replacement *state.Pod) error {
	if !replacement.Live() {
		return ErrNotStarted
	}
	return nil
}
