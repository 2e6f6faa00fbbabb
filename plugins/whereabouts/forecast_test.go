package whereabouts

import (
	"testing"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestAnEvictionMustNotReissueALiveAddress(t *testing.T) {
	// The range starts where the node's configuration says, which no object shows.
	lower, higher := fx.Pod("lower", "node-1").IP("10.1.0.3"), fx.Pod("higher", "node-1").IP("10.1.0.9")
	set := fx.Workload("StatefulSet", "db", 1, app)
	member := fx.Pod("db-0", "node-2").IP("10.1.0.5").OwnedBy(set)
	objects := rt.Objects{leaky, set, member, fx.Pod("app", "node-2").IP("10.1.0.5")}
	want := []string{"critical whereabouts.duplicate" + key5}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"the next is in use":  {Objects: append(objects[:4:4], lower), Want: want, Blocked: "would be assigned IP 10.1.0.3"},
		"a free one is first": {Objects: append(objects[:4:4], higher), Want: want, Steps: []string{"evict Pod default/db-0"}},
	})
}

func TestAPoolThatMayBeAnotherClustersNeedsAName(t *testing.T) {
	shared := leaky.With("spec: {allocations: {'6': {id: a, podref: elsewhere/web}}}")
	both := []string{leaked[0], "warning whereabouts.orphan kube-system/10.1.0.0-24/6"}
	here := fx.New("v1", "Namespace", "default")
	rt.Run(t, Plugin(), map[string]rt.Case{
		"a foreign namespace": {Objects: rt.Objects{shared, here}, Unattended: true, Want: both, Blocked: "may belong to another cluster"},
		"all are here":        {Objects: rt.Objects{shared, here, fx.New("v1", "Namespace", "elsewhere")}, Unattended: true, Want: both, Steps: []string{holdLease, patchPool}},
	})
}
