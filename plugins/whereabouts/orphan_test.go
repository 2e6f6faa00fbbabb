package whereabouts

import (
	"testing"
	"time"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

var (
	empty    = fx.Pool("10.1.0.0/24")
	leaky    = empty.Allocating(5, "app")
	reserved = fx.Reservation("10.1.0.5", "app")
	leaked   = []string{"warning whereabouts.orphan kube-system/10.1.0.0-24/5"}
	deadNode = fx.Node("node-1").Readiness("Unknown", time.Hour)
	macvlan  = fx.Definition("macvlan", `{"type":"whereabouts","range":"10.1.0.10-10.1.0.90/24"}`)
)

const (
	holdLease  = "hold Lease kube-system/whereabouts"
	patchPool  = "patch IPPool kube-system/10.1.0.0-24"
	reserve5   = "create OverlappingRangeIPReservation kube-system/10.1.0.5"
	unreserve5 = "delete OverlappingRangeIPReservation kube-system/10.1.0.5"
)

func TestOrphan(t *testing.T) {
	released := []string{"hold Lease kube-system/whereabouts", "patch IPPool kube-system/10.1.0.0-24"}
	waiting := fx.PendingPod("new", "node-1")
	rt.Run(t, Plugin(), map[string]rt.Case{
		"leak":                {Objects: rt.Objects{leaky, reserved}, Want: leaked, Says: `"used":1,"leaked":1`, Writes: `"op":"remove","path":"/spec/allocations/5"`, Steps: []string{holdLease, patchPool, unreserve5}},
		"without reservation": {Objects: rt.Objects{leaky}, Want: leaked, Steps: []string{holdLease, patchPool}},
		"without ifname":      {Objects: rt.Objects{leaky.With("spec: {allocations: {'5': {ifname: null}}}")}, Want: leaked, Steps: released},
		"pods are waiting": {
			Objects: rt.Objects{leaky, waiting, fx.Event(waiting, "FailedCreatePodSandBox", "error at storage engine: Could not allocate IP in range: ip: 10.1.0.1 / - 10.1.0.254 / range: 10.1.0.0/24")},
			Want:    []string{"critical whereabouts.orphan kube-system/10.1.0.0-24/5"}, Says: `"waiting":1`, Steps: released,
		},
		"IPv6 in a named network": {
			Objects: rt.Objects{fx.Pool("fd00::/64").Prefixed("a-b").Allocating(16, "app"), fx.Reservation("a-b-fd00--10", "app")},
			Want:    []string{"warning whereabouts.orphan kube-system/a-b-fd00---64/16"}, Says: "fd00::10",
			Steps: []string{holdLease, "patch IPPool kube-system/a-b-fd00---64", "delete OverlappingRangeIPReservation kube-system/a-b-fd00--10"},
		},
		"another namespace": {
			Objects: rt.Objects{leaky.With("metadata: {namespace: multus}")}, Want: []string{"warning whereabouts.orphan multus/10.1.0.0-24/5"},
			Steps: []string{"hold Lease multus/whereabouts", "patch IPPool multus/10.1.0.0-24"},
		},
		"the same address lives in another network": {
			Objects: rt.Objects{leaky, empty.Prefixed("blue").Allocating(5, "other"), fx.Pod("other", "node-1").Attached("blue", "10.1.0.5")}, Want: leaked, Steps: released,
		},
		"a finished pod's old annotation": {Objects: rt.Objects{leaky, fx.Pod("job", "node-1").Attached("macvlan", "10.1.0.5").Finished(time.Hour)}, Want: leaked, Steps: released},
		"KubeVirt":                        {Objects: rt.Objects{empty.Allocating(5, "virt-launcher-vm-x")}, Want: leaked, Blocked: "virtualmachineinstances"},

		"pending without an annotation": {Objects: rt.Objects{leaky, reserved, fx.PendingPod("app", "node-1")}},
		"running without an annotation": {Objects: rt.Objects{leaky, fx.Pod("app", "node-1")}},
		"primary IPAM":                  {Objects: rt.Objects{leaky, fx.Pod("app", "node-1").IP("10.1.0.5")}},
		"just terminating":              {Objects: rt.Objects{leaky, fx.Pod("app", "node-1").Deleted(time.Minute)}},
		"between incarnations":          {Objects: rt.Objects{leaky}, Later: rt.Objects{fx.PendingPod("app", "node-1")}},
		"reused between the looks":      {Objects: rt.Objects{leaky}, Later: rt.Objects{leaky.With("spec: {allocations: {'5': {id: new}}}")}},
		"DEL in flight":                 {Objects: rt.Objects{leaky}, Later: rt.Objects{empty}},
		"another vendor's IPPool":       {Objects: rt.Objects{leaky.With("apiVersion: crd.projectcalico.org/v1")}},
		"wide IPv6 key cut to 64 bits":  {Objects: rt.Objects{fx.Pool("fd00::/48").Allocating(5, "app"), fx.Pod("app", "node-1").Attached("v6", "fd00:0:0:7::5")}},
		"pods cannot be listed":         {Objects: rt.Objects{leaky}, Forbidden: state.Pods.Kind, Incomplete: true},
	})
}

func TestNodeSlicesUseTheirOwnLease(t *testing.T) {
	slicer := fx.New(pools.APIVersion(), "NodeSlicePool", "kube-system/blue").
		With("spec: {range: 10.1.0.0/16, sliceSize: /24}, status: {allocations: [{nodeName: node-1, sliceRange: 10.1.0.0/24}]}")
	rt.Run(t, Plugin(), map[string]rt.Case{
		"named": {
			Objects: rt.Objects{slicer, leaky.Prefixed("blue-node-1"), reserved.Prefixed("blue")},
			Want:    []string{"warning whereabouts.orphan kube-system/blue-node-1-10.1.0.0-24/5"},
			Steps: []string{
				"hold Lease kube-system/blue-node-1-10.1.0.0-24", "patch IPPool kube-system/blue-node-1-10.1.0.0-24",
				"delete OverlappingRangeIPReservation kube-system/blue-10.1.0.5",
			},
		},
		"its pod is bound to another node": {
			Objects: rt.Objects{slicer, leaky.Prefixed("node-1"), fx.PendingPod("app", "node-2")},
			Want:    []string{"warning whereabouts.orphan kube-system/node-1-10.1.0.0-24/5"},
			Steps:   []string{"hold Lease kube-system/node-1-10.1.0.0-24", "patch IPPool kube-system/node-1-10.1.0.0-24"}, Writes: `"op":"remove"`,
		},
		"its pod has left a gone node": {
			Objects: rt.Objects{slicer, leaky.Prefixed("node-9"), fx.Pod("app", "node-2").Attached("lan", "10.1.1.5")},
			Want:    []string{"warning whereabouts.orphan kube-system/node-9-10.1.0.0-24/5"}, Blocked: "--powered-off node-9",
		},
		"its pod is starting on that node": {Objects: rt.Objects{slicer, leaky.Prefixed("node-1"), fx.PendingPod("app", "node-1")}},
		"it may be no slice":               {Objects: rt.Objects{slicer, leaky.Prefixed("red"), fx.PendingPod("app", "node-2")}},
		"a gone node's slice": {
			Objects: rt.Objects{slicer, leaky.Prefixed("node-9")}, Want: []string{"warning whereabouts.orphan kube-system/node-9-10.1.0.0-24/5"}, Blocked: "--powered-off node-9",
		},
		"a gone node's slice, handed on": {
			Objects: rt.Objects{slicer, leaky.Prefixed("node-9"), empty.Prefixed("node-1"), reserved},
			Attest:  rt.Attestations{PoweredOff: []string{"node-9"}},
			Want:    []string{"warning whereabouts.orphan kube-system/node-9-10.1.0.0-24/5"},
			Steps: []string{
				"hold Lease kube-system/node-1-10.1.0.0-24", "hold Lease kube-system/node-9-10.1.0.0-24", holdLease,
				"patch IPPool kube-system/node-9-10.1.0.0-24", unreserve5,
			},
		},
	})
}

func TestReleaseGuard(t *testing.T) {
	leak, freed := rt.Objects{leaky}, []string{holdLease, patchPool}
	off := rt.Attestations{PoweredOff: []string{"node-1"}}
	unasked := map[string]state.Outcome{"node-1": state.Forbidden, "node-2": state.Forbidden}
	stopped := map[string]state.Outcome{"node-1": state.Refused}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"a sandbox is left":        {Objects: leak, Ghosts: rt.Objects{fx.PendingPod("app", "node-1")}, Attest: rt.Attestations{Uninspected: []string{"all"}}, Want: leaked, Blocked: "still on node node-1"},
		"dead node":                {Objects: rt.Objects{leaky, deadNode}, Want: leaked, Blocked: "--powered-off node-1"},
		"dead node, attested":      {Objects: rt.Objects{leaky, deadNode}, Attest: off, Want: leaked, Steps: freed},
		"kubelet stopped":          {Objects: leak, Kubelets: stopped, Want: leaked, Blocked: "--accept-uninspected node-1"},
		"kubelet stopped, not off": {Objects: leak, Kubelets: stopped, Attest: off, Want: leaked, Blocked: "is refused"},
		"accepted":                 {Objects: leak, Kubelets: stopped, Attest: rt.Attestations{Uninspected: []string{"node-1"}}, Want: leaked, Steps: freed},
		"only Leases, all moving":  {Objects: leak, Kubelets: unasked, Want: leaked, Steps: freed},
		"only Leases, one frozen":  {Objects: rt.Objects{leaky, deadNode}, Kubelets: unasked, Want: leaked, Blocked: "not being renewed"},
		"nodes cannot be listed":   {Objects: leak, Forbidden: state.Nodes.Kind, Want: leaked, Blocked: "could not be checked whether the repair is safe"},
	})
}
