package ruletest

import (
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

func TestACaseFailsOnARepairThatItDidNotAskFor(t *testing.T) {
	eviction := &api.Plan{Repairs: []*api.PlannedRepair{{Steps: []api.Step{{Action: check.Evict, Target: state.Pods.Named("shop", "web")}}}}}
	asked := Case{Steps: []string{"evict Pod shop/web"}}
	for name, c := range map[string]struct {
		of     Case
		plan   *api.Plan
		passes bool
	}{
		"no repair, and none asked for": {Case{}, &api.Plan{}, true},
		"the repair asked for":          {asked, eviction, true},
		"a repair, and none asked for":  {Case{}, eviction, false},
		"none, and one asked for":       {asked, &api.Plan{}, false},
		"another repair":                {Case{Steps: []string{"evict Pod shop/db"}}, eviction, false},
	} {
		if err := c.of.checkPlan(c.plan); (err == nil) != c.passes {
			t.Errorf("%s: %v", name, err)
		}
	}
}
