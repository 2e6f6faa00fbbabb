package kubevirt

import (
	"testing"
	"time"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
	"github.com/kubectl-safety/kubectl-safety/plugins/drain"
)

func TestDrain(t *testing.T) {
	movable := vm.With("status: {nodeName: node-1, conditions: [{type: LiveMigratable, status: 'True'}]}")
	stuck := vm.With("status: {nodeName: node-1, conditions: [{type: LiveMigratable, status: 'False', reason: DisksNotLiveMigratable}]}")
	under := func(strategy evictionStrategy, vm fx.Object) fx.Object {
		return vm.With("spec: {evictionStrategy: %s}", strategy)
	}
	everywhere := fx.New("kubevirt.io/v1", "KubeVirt", "kubevirt/kubevirt").With("spec: {configuration: {evictionStrategy: LiveMigrate}}")
	pod := source.Label(createdByLabel, vm.UID())
	budget := fx.SpentBudget("kubevirt-disruption-budget-x", createdByLabel+": "+vm.UID()).OwnedBy(vm)
	usersBudget := fx.SpentBudget("mine", roleLabel+": virt-launcher")
	hotplug := fx.Pod("hp-volume-x", "node-1").Label(roleLabel, "hotplug-disk").OwnedBy(pod).With("spec: {nodeSelector: {kubernetes.io/hostname: node-1}}")
	want := func(severity, rule string) []string {
		return []string{severity + " drain." + rule + " default/virt-launcher-vm-a"}
	}
	blocked, stops := want("warning", "blocked"), want("info?", "not-recreated")

	cases := map[string]rt.Case{
		"it cannot migrate":      {Objects: with(under(liveMigrate, stuck), pod), Want: blocked, Says: "DisksNotLiveMigratable"},
		"nor up to 1.5":          {Objects: with(under(liveMigrate, stuck), pod, budget), Want: blocked, Says: "must live-migrate"},
		"by the cluster's rule":  {Objects: with(stuck, everywhere, pod), Want: blocked},
		"it has not said":        {Objects: with(under(liveMigrate, vm), pod), Want: want("warning?", "blocked")},
		"it has nowhere to go":   {Objects: with(under(liveMigrate, movable), pod, fx.Node("node-2").With("spec: {unschedulable: true}")), Want: want("warning", "cannot-move"), Says: "would not finish"},
		"another is to move it":  {Objects: with(under(external, movable), pod, budget), Want: append(want("warning?", "blocked"), stops...)},
		"a user's budget stands": {Objects: with(under("None", movable), pod, usersBudget), Want: append(blocked, stops...)},

		"it migrates":               {Objects: with(under(liveMigrate, movable), pod.Mounting("emptyDir: {}"))},
		"also up to 1.5":            {Objects: with(under(liveMigrate, movable), pod, budget)},
		"if possible":               {Objects: with(under(liveMigrateIfPossible, movable), pod, budget)},
		"as the cluster's all do":   {Objects: with(movable, everywhere, pod)},
		"past a user's budget":      {Objects: with(under(liveMigrate, movable), pod, usersBudget)},
		"with its hotplug pod":      {Objects: with(under(liveMigrate, movable), pod, hotplug)},
		"it has finished":           {Objects: with(under(liveMigrate, stuck), pod.Finished(time.Hour))},
		"it stops if it must":       {Objects: with(under(liveMigrateIfPossible, stuck), pod), Want: stops},
		"its own strategy counts":   {Objects: with(under("None", stuck), everywhere, pod), Want: stops},
		"the cluster's is not read": {Objects: with(under(liveMigrate, movable), pod), Forbidden: installations.Kind},

		"forbidden VMs":      {Objects: with(under(liveMigrate, stuck), pod, budget), Forbidden: instances.Kind, Want: stops, Gap: "forbidden", Incomplete: true},
		"forbidden settings": {Objects: with(stuck, everywhere, pod), Forbidden: installations.Kind, Want: stops, Gap: "forbidden", Incomplete: true},
	}
	for name, c := range cases {
		c.Drain = []string{"node-1"}
		cases[name] = c
	}
	rt.Run(t, drain.Plugin(), cases)
}
