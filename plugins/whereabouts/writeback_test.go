package whereabouts

import (
	"slices"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestALostEntryGetsTheIDThatItsDELLooksFor(t *testing.T) {
	want := []string{"critical whereabouts.unrecorded" + key5}
	lost := func(id string, objects ...fx.Object) rt.Case {
		return rt.Case{
			Objects: slices.Concat(rt.Objects{macvlan, empty, app, reserved}, objects), Unattended: true,
			Want: want, Steps: []string{holdLease, patchPool}, Writes: `{"id":"` + id + `","podref":"default/app","ifname":"net1"}`,
		}
	}
	reservedAgo := func(age time.Duration) fx.Object {
		return reserved.With("metadata: {creationTimestamp: %q}, spec: {containerid: reserved}", fx.Ago(age))
	}
	collected := lost(rt.SandboxID(app))
	collected.Evidence = rt.Objects{rt.NodeEvidence("node-1", "sandboxes: [%s]", rt.Sandbox(app))}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"from its reservation":      lost("reserved", reservedAgo(time.Minute)),
		"not from an earlier pod's": lost(unknownSandbox+app.UID(), reservedAgo(1000*time.Hour)),
		"from Calico's annotation":  lost("noted", app.Annotate(address.SandboxAnnotation, "noted")),
		"from node evidence":        collected,
		"from its other entry": lost("sibling",
			fx.Pool("fd00::/64").With("spec: {allocations: {'5': {id: sibling, podref: default/app, ifname: net1}}}"),
			app.Annotate(statusKey, `[{"name":"default/macvlan","interface":"net1","ips":["10.1.0.5","fd00::5"]}]`)),
	})
}

func TestALostEntryAndItsReservation(t *testing.T) {
	want := []string{"critical whereabouts.unrecorded" + key5}
	unchecked := fx.Definition("macvlan", `{"type":"whereabouts","range":"10.1.0.0/24","enable_overlapping_ranges":false}`)
	forGone := rt.Objects{macvlan, empty, app, fx.Reservation("10.1.0.5", "gone")}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"the network keeps none": {Objects: rt.Objects{unchecked, empty, app}, Want: want, Steps: []string{holdLease, patchPool}},
		"for a pod that is gone": {
			Objects: forGone, Want: want, Steps: []string{holdLease, "patch OverlappingRangeIPReservation kube-system/10.1.0.5", patchPool},
		},
		"which may still run":   {Objects: append(forGone[:4:4], fx.Node("node-2").Readiness("Unknown", time.Hour)), Want: want, Blocked: "--powered-off node-2"},
		"for a pod that exists": {Objects: append(forGone[:4:4], fx.PendingPod("gone", "node-2")), Want: want, Blocked: "no controller would re-create"},
	})
}
