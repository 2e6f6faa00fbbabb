package network

import (
	"slices"
	"testing"
	"time"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestRangesAreThoseOfTheAllocatorInUse(t *testing.T) {
	node := func(name, cidr string) fx.Object { return fx.Node(name).With("spec: {podCIDR: %q}", cidr) }
	ciliumNode := func(name, cidr string) fx.Object {
		return fx.New("cilium.io/v2", "CiliumNode", name).With("spec: {ipam: {podCIDRs: [%q]}}", cidr)
	}
	ovn := func(name, subnets string) fx.Object { return fx.Node(name).Annotate(ovnSubnetsKey, subnets) }
	with := func(objects ...fx.Object) rt.Objects {
		return slices.Concat(rt.Objects{node("node-1", "10.244.1.0/24"), node("node-2", "10.244.1.0/24")}, objects)
	}
	cilium, overlap := fx.Installer("cilium", "node-1"), []string{"critical network.cidr-overlap node-1,node-2"}
	oneRange := rt.Objects{cilium, ciliumNode("node-1", "10.0.1.0/24"), ciliumNode("node-2", "10.0.1.0/24")}
	chained := func(mode string) fx.Object {
		return fx.New("v1", "ConfigMap", cilium.Namespace()+"/cilium-config").With("data: {cni-chaining-mode: %s}", mode)
	}
	block := fx.NewBlock("10.245.0.0/29", "node-1").Object()
	rt.Run(t, Plugin(), map[string]rt.Case{
		"two CiliumNodes":                {Objects: oneRange, Want: overlap},
		"two OVN subnets":                {Objects: rt.Objects{ovn("node-1", `{"default":"10.128.0.0/23"}`), ovn("node-2", `{"default":["10.128.0.0/23"]}`)}, Want: overlap},
		"Cilium with portmap":            {Objects: slices.Concat(oneRange, rt.Objects{chained("portmap")}), Want: overlap},
		"podCIDR under a chained Cilium": {Objects: with(cilium, chained("flannel"), ciliumNode("node-1", "10.0.1.0/24")), Want: overlap},
		"Calico has been replaced":       {Objects: with(block, fx.Installer("flannel", "node-1").OwnedBy(fx.New("apps/v1", "DaemonSet", "kube-flannel-ds"))), Want: overlap},

		"a chained Cilium's ranges": {Objects: slices.Concat(oneRange, rt.Objects{chained("aws-cni")})},
		"different OVN networks":    {Objects: rt.Objects{ovn("node-1", `{"red":"10.128.0.0/23"}`), ovn("node-2", `{"blue":"10.128.0.0/23"}`)}},
		"podCIDR under Cilium":      {Objects: with(cilium, ciliumNode("node-1", "10.0.1.0/24"), ciliumNode("node-2", "10.0.2.0/24"))},
		"podCIDR under Calico":      {Objects: with(block)},
	})
}

func TestOutsideRange(t *testing.T) {
	owner := fx.Workload("ReplicaSet", "web", 1, fx.Pod("web", ""))
	early, later := fx.Pod("early", "node-1").OwnedBy(owner).IP("10.88.0.2"), fx.Pod("later", "node-1").IP("10.244.1.2").Aged(time.Hour)
	with := func(objects ...fx.Object) rt.Objects {
		return slices.Concat(rt.Objects{fx.Node("node-1").With("spec: {podCIDR: 10.244.1.0/24}"), owner}, objects)
	}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"on the runtime's bridge": {Objects: with(early, later), Want: []string{"warning network.outside-range default/early"}, Says: "10.88.0.2", Steps: []string{"evict Pod default/early"}},

		"no pod is in the range": {Objects: with(early)},
		"it is the newer pod":    {Objects: with(early.Aged(time.Minute), later)},
		"hostNetwork":            {Objects: with(early.With("spec: {hostNetwork: true}"), later)},
		"an Antrea pool":         {Objects: with(early.Annotate(antreaPoolsKey, "pool"), later)},
		"most nodes ignore theirs": {Objects: with(early, later,
			fx.Node("node-2").With("spec: {podCIDR: 10.244.2.0/24}"), fx.Pod("b", "node-2").IP("10.244.70.2"),
			fx.Node("node-3").With("spec: {podCIDR: 10.244.3.0/24}"), fx.Pod("c", "node-3").IP("10.244.90.2"))},
		"the other family": {Objects: with(early.IP("fd00::2"), later)},
	})
}
