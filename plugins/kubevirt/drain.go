package kubevirt

import (
	"fmt"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// operator follows KubeVirt's webhook on evictions, in pod-eviction-admitter.go.
var operator = forecast.Operator{
	Group: instances.Group, Answer: answerEviction, Fate: fateOf, MissingLabel: missingCPULabel,
	Kinds: []*state.Kind{instances.Kind, installations.Kind},
}

// evictionStrategy says what becomes of a VM whose pod is evicted. With any value but these, the VM stops.
type evictionStrategy string

const (
	liveMigrate           evictionStrategy = "LiveMigrate"
	liveMigrateIfPossible evictionStrategy = "LiveMigrateIfPossible"
	external              evictionStrategy = "External"
)

func answerEviction(e forecast.Eviction) forecast.Response {
	if !isLauncher(e.Pod) {
		return forecast.Response{}
	}
	var response forecast.Response
	for _, budget := range e.Budgets {
		// Up to 1.5, KubeVirt keeps a budget for as long as a VM must not be stopped.
		if budget.ControlledBy(instances.Name) || selectsOneInstance(budget) {
			response.Managed = append(response.Managed, budget)
		}
	}
	vm := instanceOf(e.View, e.Pod)
	if vm == nil {
		return response
	}
	switch strategy := vm.strategy(e.View); {
	case vm.migratesUnder(strategy):
		// The webhook starts the migration before any budget is asked, and the pod then ends by itself.
		response.Managed = e.Budgets
	case strategy == liveMigrate:
		response.Refusal = cannotMigrate(e, vm)
	case strategy == external:
		response.Refusal = &forecast.Refusal{
			Summary:   fmt.Sprintf("Virtual machine %s has the eviction strategy External, so the drain waits until another controller moves or stops it.", vm.Key()),
			Advice:    []check.Advice{check.Say("Check that the controller that manages this VM is running, or migrate or stop the VM yourself.")},
			Objects:   []state.Ref{instances.Ref(vm)},
			Suspected: true,
		}
	}
	return response
}

func selectsOneInstance(budget *state.Budget) bool {
	return budget.Spec.Selector != nil && budget.Spec.Selector.MatchLabels[createdByLabel] != ""
}

func cannotMigrate(e forecast.Eviction, vm *instance) *forecast.Refusal {
	refusal := &forecast.Refusal{
		Summary: fmt.Sprintf("Virtual machine %s must live-migrate but cannot, so KubeVirt refuses to evict its pod.", vm.Key()),
		Advice: []check.Advice{
			check.Say("Check the VM's LiveMigratable condition to find out why it cannot migrate:"),
			e.Kubectl("describe", "virtualmachineinstance", vm.Name, "--namespace", vm.Namespace),
			check.Say("Stop the VM before you drain. If drains are allowed to stop the VM, set its evictionStrategy to LiveMigrateIfPossible, and restart it."),
		},
		Objects: []state.Ref{instances.Ref(vm)},
	}
	if condition := vm.migratable(); condition.Status == "" {
		refusal.Suspected = true
		refusal.Evidence = []string{"The VM has no LiveMigratable condition. If the VM is still starting, the condition may appear later."}
	} else {
		refusal.Evidence = []string{fmt.Sprintf("The VM's eviction strategy is LiveMigrate, and its condition LiveMigratable is %s, with the reason %q.", condition.Status, condition.Reason)}
	}
	return refusal
}

func fateOf(v *state.View, pod *state.Pod) forecast.Fate {
	if isHotplug(pod) {
		return forecast.NotMissed // KubeVirt makes another beside the VM's next pod.
	}
	vm := instanceOf(v, pod)
	if vm == nil {
		return forecast.UpToItsController
	}
	if home := vm.Status.NodeName; home != "" && home != pod.Spec.NodeName {
		return forecast.NotMissed // The pod is the target of a migration, or the source of one that is over.
	}
	switch strategy := vm.strategy(v); {
	case vm.migratesUnder(strategy):
		return forecast.Migrates
	case strategy == liveMigrate:
		return forecast.NotMissed // It never leaves, and the refusal says so.
	}
	return forecast.UpToItsController
}

// instanceOf returns the VM that a launcher still runs, or nil.
func instanceOf(v *state.View, pod *state.Pod) *instance {
	if !isLauncher(pod) || pod.Finished() || pod.Terminating() {
		return nil
	}
	machine, named := machineOf(v, pod)
	if !named {
		return nil
	}
	vm, _ := instances.Get(v, machine.Namespace, machine.Name)
	if vm == nil || vm.Terminating() {
		return nil
	}
	return vm
}

// strategy is the VM's own, or else the cluster's.
func (vm *instance) strategy(v *state.View) evictionStrategy {
	if vm.Spec.EvictionStrategy != "" {
		return vm.Spec.EvictionStrategy
	}
	// A cluster has one installation.
	if all := installations.All(v); len(all) > 0 {
		return all[0].Spec.Configuration.EvictionStrategy
	}
	installations.Whole(v) // If the list may lack it, that is a gap.
	return ""
}

func (vm *instance) migratesUnder(strategy evictionStrategy) bool {
	wantsTo := strategy == liveMigrate || strategy == liveMigrateIfPossible
	return wantsTo && vm.migratable().Status == "True"
}

// migratable returns the condition LiveMigratable, or an empty one.
func (vm *instance) migratable() condition {
	for _, c := range vm.Status.Conditions {
		if c.Type == "LiveMigratable" {
			return c
		}
	}
	return condition{}
}
