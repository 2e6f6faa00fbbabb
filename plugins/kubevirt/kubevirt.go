// Package kubevirt knows that a virtual machine's pods are one holder and what a drain does to them, and finds
// a VM that runs twice or whose disk something else writes to.
package kubevirt

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/holder"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/veto"
)

// Plugin returns the kubevirt rules.
func Plugin() check.Plugin {
	return check.Plugin{
		Name: "kubevirt", Title: "Virtual machines that run twice or share a disk",
		Words: []string{"kubevirt.io", "virt-launcher", "hotplug-disk", "compute", hostModel, string(liveMigrate), string(liveMigrateIfPossible), string(external)},
		Rules: []*check.Rule{duplicate, sharedDisk}, Annotations: []string{domainKey},
		Provides: []state.Provision{
			holder.Groupings.Provide(holder.Grouping{Of: machineOf, Outlives: guestAdvice}),
			veto.OnRemoval(neverEvict),
			forecast.Operators.Provide(operator),
		},
		Reads: check.Inputs{OnDemand: append([]*state.Kind{state.Pods.Kind}, operator.Kinds...)},
	}
}

const (
	roleLabel = "kubevirt.io"
	domainKey = "kubevirt.io/domain"
	// createdByLabel holds the UID of the VirtualMachineInstance, which a restart changes.
	createdByLabel = "kubevirt.io/created-by"
	// migrationLabel is on a migration's target pod, and stays there afterwards.
	migrationLabel = "kubevirt.io/migrationJobUID"
)

func isLauncher(pod *state.Pod) bool {
	return pod.Labels().Get(roleLabel) == "virt-launcher" || pod.ControlledBy(instances.Name)
}

func isHotplug(pod *state.Pod) bool { return pod.Labels().Get(roleLabel) == "hotplug-disk" }

// machineOf names the VM of a launcher, or of the launcher that owns a hotplug pod.
func machineOf(v *state.View, pod *state.Pod) (state.Ref, bool) {
	if isHotplug(pod) && pod.ControlledBy(state.Pods.Name) {
		pod = cmp.Or(state.Pods.Find(v, pod.Namespace, pod.Controller().Name), pod)
	}
	if !isLauncher(pod) {
		return state.Ref{}, false
	}
	name := pod.Annotations.Get(domainKey)
	if pod.ControlledBy(instances.Name) {
		name = pod.Controller().Name
	}
	return instances.Named(pod.Namespace, name), name != ""
}

// neverEvict holds whatever the eviction strategy: with one the VM stops, and with
// the others the API answers 429 and starts a migration all the same.
func neverEvict(pod *state.Pod) check.Verdict {
	if !isLauncher(pod) && !isHotplug(pod) {
		return check.Allow()
	}
	return check.Refuse(
		fmt.Sprintf("pod %s belongs to a virtual machine, and an eviction would stop or migrate the VM even if the API server refuses the eviction", pod.Key()),
		"migrate or restart the VM yourself, with `virtctl migrate` or `virtctl restart`")
}

// guestAdvice is nil unless the pod ran a virtual machine. A guest can keep its IP after its pod is gone.
func guestAdvice(settings check.Settings, namespace, pod string) []check.Advice {
	if !strings.HasPrefix(pod, "virt-launcher-") {
		return nil
	}
	return []check.Advice{
		check.Say("A KubeVirt guest can keep its IP after a migration has removed the pod. Before you release the IP manually, check that no VirtualMachineInstance has it:"),
		settings.Kubectl("get", "virtualmachineinstances", "--namespace", namespace, "--output", "wide"),
	}
}

// launchers holds them by VM, in any phase: a kubelet may still run one that the API calls Failed.
var launchers = state.Derive(func(v *state.View) map[state.Ref][]*state.Pod {
	byMachine := map[state.Ref][]*state.Pod{}
	for pod := range state.Pods.Each(v) {
		if !isLauncher(pod) {
			continue
		}
		if machine, ok := machineOf(v, pod); ok {
			byMachine[machine] = append(byMachine[machine], pod)
		}
	}
	return byMachine
})

// inUse marks the rule not applicable if there is no VM, so that other clusters pay for no read.
func inUse(p *check.Pass) bool {
	if len(launchers(p.View)) == 0 {
		p.NotApplicable("no pod runs a virtual machine")
	}
	return len(launchers(p.View)) > 0
}

// withheld reports a kind that has not been read yet, or may not be. The latter leaves a gap.
func withheld(p *check.Pass, kinds ...*state.Kind) bool {
	for _, kind := range kinds {
		read, ok := p.Ask(state.Need{Verb: state.List, Kind: kind})
		if ok && read.Denied() {
			p.Unread(kind, read)
		}
		if !ok || read.Denied() {
			return true
		}
	}
	return false
}
