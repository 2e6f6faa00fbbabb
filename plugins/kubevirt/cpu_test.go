package kubevirt

import (
	"testing"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
	"github.com/kubectl-safety/kubectl-safety/plugins/drain"
)

func TestAMigrationNeedsAFittingCPU(t *testing.T) {
	node := func(name, model string, more ...string) fx.Object {
		labelled := fx.Node(name)
		for _, key := range append(more, hostModelPrefix+model, supportedModelPrefix+model) {
			labelled = labelled.Label(key, "true")
		}
		return labelled
	}
	running := func(model string, more ...fx.Object) rt.Objects {
		movable := vm.With("spec: {evictionStrategy: LiveMigrate, domain: {cpu: {model: %s}}}", model).
			With("status: {nodeName: node-1, conditions: [{type: LiveMigratable, status: 'True'}]}")
		return append(with(movable, source), more...)
	}
	icelake, skylake := node("node-1", "Icelake"), node("node-2", "Skylake")
	withFeature := node("node-1", "Icelake", requiredFeaturePrefix+"pdcm")
	intel := node("node-1", "Icelake", vendorPrefix+"Intel")
	stuck := []string{"warning drain.cannot-move default/virt-launcher-vm-a"}

	cases := map[string]rt.Case{
		"an older model":       {Objects: running(hostModel, icelake, skylake), Want: stuck, Says: "node-2 does not have the label " + supportedModelPrefix + "Icelake"},
		"a missing feature":    {Objects: running(hostModel, withFeature, node("node-2", "Icelake")), Want: stuck, Says: "pdcm"},
		"another vendor":       {Objects: running("Nehalem", intel, node("node-2", "EPYC", vendorPrefix+"AMD")), Want: stuck},
		"its like is cordoned": {Objects: running(hostModel, icelake, skylake, node("node-3", "Icelake").With("spec: {unschedulable: true}")), Want: stuck},

		"a newer model":                {Objects: running(hostModel, icelake, node("node-2", "Sapphire", supportedModelPrefix+"Icelake"))},
		"a third node fits":            {Objects: running(hostModel, icelake, skylake, node("node-3", "Icelake"))},
		"the feature is there":         {Objects: running(hostModel, withFeature, node("node-2", "Icelake", featurePrefix+"pdcm"))},
		"a named model":                {Objects: running("Nehalem", intel, node("node-2", "Skylake", vendorPrefix+"Intel"))},
		"it came from an older node":   {Objects: running(hostModel, icelake, skylake, source.With("spec: {nodeSelector: {%sSkylake: 'true'}}", supportedModelPrefix))},
		"its node has no labels":       {Objects: running(hostModel, skylake)},
		"the other node has no labels": {Objects: running(hostModel, intel)},
	}
	for name, c := range cases {
		c.Drain = []string{"node-1"}
		cases[name] = c
	}
	rt.Run(t, drain.Plugin(), cases)
}
