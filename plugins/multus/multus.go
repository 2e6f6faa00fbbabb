// Package multus finds pods that came up without the secondary networks they asked for, and definitions of networks that clash.
package multus

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/attach"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
)

// Plugin returns the multus rules.
func Plugin() check.Plugin {
	return check.Plugin{
		Name: "multus", Title: "Missing or overlapping Multus networks",
		Words:       []string{"multus", "kube-multus", "multus-ds", "multus-cni", "multus-daemon", "cncf.io"},
		Rules:       []*check.Rule{notAttached, daemonIneffective, definitionMissing, rangeOverlap},
		Annotations: append(attach.Annotations(), attach.ResourceKey),
		Provides:    []state.Provision{cni.NodeEvidence, attach.KeepOnlyNames, stuck.Causes.Provide(causes...), stuck.Causes.Provide(sriovCauses...)},
	}
}

var (
	daemon = cni.Multus.Daemon
	inputs = cni.Inputs().With(check.Inputs{Requires: attach.Definitions.Kind})
)

var notAttached = &check.Rule{
	ID: "multus.not-attached", Severity: check.Warning, Title: "A running pod without the networks that it requested",
	Explanation: "The container runtime called the primary CNI plugin before Multus was installed on the node, so the pod has only its primary interface. " +
		"After a node reboot, the pod keeps its old network-status annotation, whose primary IP then differs from the IP in the pod's status.",
	Silent: "The rule does not report pods without a sandbox, or clusters where Multus is not installed. It also skips an annotation whose default network has no IPs, a primary user-defined network, and plugins that create no interface.",
	Advice: "Run `kubectl safety repair`, which re-creates the pod once Multus works on its node.",
	Repair: cni.RecreateRepair + " The pod is re-created only if every NetworkAttachmentDefinition that it requests exists.",

	TwoLooks: true, Inputs: inputs, Writes: steps.EvictRights(),
	Check: func(p *check.Pass) {
		recognised := daemon.Recognised(p.View)
		if !recognised && !state.Pods.Any(p.View, address.HasInterfaces) {
			if state.Pods.Whole(p.View) {
				p.NotApplicable("Multus is not running")
			}
			return
		}
		for pod := range state.Pods.Each(p.View) {
			requests := allRequests(p.View, pod)
			if len(requests) == 0 || len(pod.IPs()) == 0 || pod.Finished() || !cni.Judged(p.View, pod) {
				continue
			}
			f := cni.PodFinding(pod, "The pod is running without the networks that it requested.", "pods on this node are running without networks that they requested.")
			if why := bypassed(pod); why != "" {
				f.Evidence = []string{"The pod requests " + text.Count(len(requests), "network") + ", but " + why + "."}
				offer(p, &f, pod, requests)
				p.Report(f)
			} else if lacking := unreported(p.View, pod); lacking != "" {
				f.Summary, f.Evidence = "The pod is not attached to network "+lacking+".", []string{"The network status that Multus wrote for this pod sandbox does not include " + lacking + "."}
				f.Advice = []check.Advice{check.Say("The networks annotation was edited after the pod started, so this is not a startup race. Add the network to the pod template.")}
				p.Report(f)
			}
		}
	},
}

// allRequests includes the network that a pod has chosen as its default.
func allRequests(v *state.View, pod *state.Pod) []attach.Request {
	requests, _ := attach.Requests(pod.Annotations, pod.Namespace)
	if chosen, ok := attach.ChosenDefault(v, pod.Annotations); ok {
		requests = append(requests, chosen)
	}
	return requests
}

// bypassed says how it shows that Multus never saw a pod's present sandbox, or returns "".
func bypassed(pod *state.Pod) string {
	if !address.HasInterfaces(pod) {
		return "has no network-status annotation"
	}
	stale, outdated := address.EarlierIP(pod)
	if !outdated {
		return ""
	}
	return fmt.Sprintf("has an annotation from an earlier sandbox: the annotation shows %s, and the pod has %s", stale, pod.IPs()[0])
}

// unreported judges only networks that manage addresses, since others may make no interface.
func unreported(v *state.View, pod *state.Pod) string {
	requests, _ := attach.Requests(pod.Annotations, pod.Namespace)
	networks, err := address.Interfaces(pod)
	for _, request := range requests {
		definition := attach.Definitions.Find(v, request.Namespace, request.Name)
		if err == nil && definition != nil && definition.Spec.Config.IPAM != nil && definition.Spec.Config.IPAM.Type != "" &&
			!slices.ContainsFunc(networks, func(one address.InterfaceStatus) bool {
				return one.Network == request.Key() || one.Network == request.Name
			}) {
			return request.Key()
		}
	}
	return ""
}

func offer(p *check.Pass, f *check.Finding, pod *state.Pod, requests []attach.Request) {
	defined := func(v *state.View) error {
		for _, request := range requests {
			if _, presence := attach.Definitions.Get(v, request.Namespace, request.Name); presence == state.Absent {
				return fmt.Errorf("the NetworkAttachmentDefinition %s does not exist, so a new pod would not start", request.Key())
			}
		}
		return nil
	}
	recreation := cni.Recreation{
		Series: "multus", Daemon: &daemon,
		Before: func(v *state.View, current *state.Pod) error {
			if bypassed(current) == "" {
				return fmt.Errorf("pod %s now has its networks", current.Key())
			}
			return cmp.Or(serves(v, current.Spec.NodeName), defined(v))
		},
		Sound: func(_ *state.View, replacement *state.Pod) error {
			if len(replacement.IPs()) == 0 {
				return cni.ErrNotStarted
			}
			if why := bypassed(replacement); why != "" {
				return check.Fatal("%s, so Multus is not working on that node", why)
			}
			return nil
		},
	}
	if recreation.Offer(p, f, pod); f.Plan != nil {
		f.Plan = func(p *check.Pass) *check.Repair {
			if err := defined(p.View); err != nil {
				return check.Blocked(err.Error(), "create the NetworkAttachmentDefinition, then run repair again")
			}
			if err := serves(p.View, pod.Spec.NodeName); err != nil {
				return check.Blocked(err.Error(), "restart the Multus pod on that node, then run repair again")
			}
			return recreation.Repair(p, pod)
		}
	}
}
