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
		Name: "multus", Title: "A pod has the networks that it asked for",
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
	ID: "multus.not-attached", Severity: check.Warning, Title: "A running pod without the networks that it asked for",
	Explanation: "The runtime called the primary CNI before Multus was installed on the node, so the pod has only its first interface. " +
		"After a reboot it keeps its old annotation, which then shows another primary address than its status.",
	Silent: "Pods without a sandbox, clusters where Multus is not installed, a default entry without addresses, a primary user-defined network, and plugins that make no interface.",
	Advice: "Run `kubectl safety repair`, which re-creates the pod once Multus works on its node.",
	Repair: cni.RecreateRepair + " Only if every definition that it asks for exists.",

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
			f := cni.PodFinding(pod, "The pod is running without the networks that it asked for.", "pods there lack networks that they asked for.")
			if why := bypassed(pod); why != "" {
				f.Evidence = []string{"It asks for " + text.Count(len(requests), "network") + ", and " + why + "."}
				offer(p, &f, pod, requests)
				p.Report(f)
			} else if lacking := unreported(p.View, pod); lacking != "" {
				f.Summary, f.Evidence = "The pod lacks network "+lacking+".", []string{"Multus has reported on this sandbox, without " + lacking + "."}
				f.Advice = []check.Advice{check.Say("This is no race: the request was edited after the pod started. Put it into the pod's template.")}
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
	return fmt.Sprintf("its annotation is of an earlier sandbox: it shows %s, and the pod has %s", stale, pod.IPs()[0])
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
				return fmt.Errorf("definition %s does not exist, so a new pod would not start", request.Key())
			}
		}
		return nil
	}
	recreation := cni.Recreation{
		Series: "multus", Daemon: &daemon,
		Before: func(v *state.View, current *state.Pod) error {
			if bypassed(current) == "" {
				return fmt.Errorf("pod %s has got its networks meanwhile", current.Key())
			}
			return cmp.Or(serves(v, current.Spec.NodeName), defined(v))
		},
		Sound: func(_ *state.View, replacement *state.Pod) error {
			if len(replacement.IPs()) == 0 {
				return cni.ErrNotStarted
			}
			if why := bypassed(replacement); why != "" {
				return check.Fatal("%s, so Multus is not working there", why)
			}
			return nil
		},
	}
	if recreation.Offer(p, f, pod); f.Plan != nil {
		f.Plan = func(p *check.Pass) *check.Repair {
			if err := defined(p.View); err != nil {
				return check.Blocked(err.Error(), "create it, then run repair again")
			}
			if err := serves(p.View, pod.Spec.NodeName); err != nil {
				return check.Blocked(err.Error(), "restart that daemon, then run repair again")
			}
			return recreation.Repair(p, pod)
		}
	}
}
