package network

import (
	"testing"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/attach"
)

func TestAnAddressIsUniqueWithinItsNetwork(t *testing.T) {
	const status = "k8s.v1.cni.cncf.io/network-status"
	a, b := fx.Pod("a", "node-1").IP("10.50.0.2"), fx.Pod("blue/b", "node-2").IP("10.50.0.2")
	defined := func(key, config string) fx.Object {
		return fx.Definition(key, "null").With("spec: {config: %q}", config)
	}
	const overlay = `{"type":"ovn-k8s-cni-overlay","name":"backend"}`
	secondary := func(definitions ...fx.Object) rt.Objects {
		return append(definitions, fx.Pod("a", "node-1").Attached("lan", "10.1.0.5"), fx.Pod("b", "node-2").Attached("lan", "10.1.0.5"))
	}
	userDefined := func(key, node, clusterIP string) fx.Object {
		return fx.Pod(key, node).IP(clusterIP).Annotate(status, `[{"name":"ovn","ips":["`+clusterIP+`"]},{"name":"ovn","default":true,"ips":["192.168.7.9"]}]`)
	}
	launcher := func(pod fx.Object) fx.Object {
		return pod.With("metadata: {namespace: default}").Label("kubevirt.io", "virt-launcher").Annotate("kubevirt.io/domain", "vm")
	}
	onLAN, inDoubt := []string{"critical network.duplicate-ip default/lan/10.1.0.5"}, []string{"warning? network.duplicate-ip default/lan/10.1.0.5"}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"one VPC":                 {Objects: rt.Objects{a.Annotate(kubeOVNRouterKey, "red"), b.Annotate(kubeOVNRouterKey, "red")}, Want: []string{"critical network.duplicate-ip red/10.50.0.2"}},
		"the default VPC":         {Objects: rt.Objects{a.Annotate(kubeOVNRouterKey, kubeOVNDefaultVPC), b}, Want: []string{"critical network.duplicate-ip 10.50.0.2"}},
		"an overlay without ipam": {Objects: secondary(defined("lan", overlay)), Want: onLAN},
		"one overlay, two definitions": {
			Objects: secondary(defined("lan", overlay), defined("blue/lan", overlay), fx.Pod("blue/c", "node-2").Attached("blue/lan", "10.1.0.5")),
			Want:    []string{"critical network.duplicate-ip blue/lan/10.1.0.5"}, Says: "3 running pods",
		},
		"an unknown plugin": {Objects: secondary(defined("lan", `{"type":"acme"}`)), Want: inDoubt},
		"an unknown IPAM":   {Objects: secondary(fx.Definition("lan", `{"type":"acme"}`)), Want: inDoubt},
		"one user-defined network": {
			Objects: rt.Objects{userDefined("a", "node-1", "10.128.0.1"), userDefined("b", "node-2", "10.128.0.2")},
			Want:    []string{"critical network.duplicate-ip default/primary/192.168.7.9"},
		},

		"two VPCs":                     {Objects: rt.Objects{a.Annotate(kubeOVNRouterKey, "red"), b.Annotate(kubeOVNRouterKey, "blue")}},
		"two user-defined networks":    {Objects: rt.Objects{userDefined("a", "node-1", "10.128.0.1"), userDefined("blue/b", "node-2", "10.128.0.2")}},
		"a default network of its own": {Objects: rt.Objects{fx.Definition("lan", `{"type":"dhcp"}`), a.Annotate("v1.multus-cni.io/default-network", "default/lan"), b}},
		"a migrating VM":               {Objects: rt.Objects{launcher(a), launcher(b)}},
		"no definition to ask":         {Objects: secondary(), Gap: "does not show whether the network spans nodes", Incomplete: true},
		"its definition is unread": {
			Objects: secondary(defined("lan", overlay)), Forbidden: attach.Definitions.Kind, Rules: []string{"network.duplicate-ip"}, Incomplete: true,
		},
	})
}

func TestHostLocalAcrossNodes(t *testing.T) {
	defined := func(name, plugin, ipam string) fx.Object {
		return fx.Definition(name, "null").With("spec: {config: %q}", `{`+plugin+`,"ipam":{"type":"host-local"`+ipam+`}}`)
	}
	a, b := fx.Pod("a", "node-1").Attached("lan", "10.1.0.5"), fx.Pod("b", "node-2").Attached("lan", "10.1.0.5")
	on := func(plugin string) rt.Objects { return rt.Objects{defined("lan", plugin, ""), a, b} }
	twoDefinitions := func(first, second string) rt.Objects {
		return append(on(first), defined("other", second, ""), b.Attached("other", "10.1.0.5"))
	}
	const macvlan = `"type":"macvlan","master":"eth1"`
	clash, inDoubt := []string{"critical network.duplicate-ip default/lan/10.1.0.5"}, []string{"warning? network.duplicate-ip default/lan/10.1.0.5"}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"macvlan":                   {Objects: on(macvlan), Want: clash, Says: "such as Whereabouts"},
		"ipvlan":                    {Objects: on(`"type":"ipvlan","mode":"l2"`), Want: clash},
		"SR-IOV":                    {Objects: on(`"type":"sriov"`), Want: clash},
		"OVS with a VLAN":           {Objects: on(`"type":"ovs","bridge":"br1","vlan":100`), Want: clash},
		"a bridge with a VLAN":      {Objects: on(`"type":"bridge","bridge":"br1","vlan":100`), Want: inDoubt},
		"a bridge with a trunk":     {Objects: on(`"type":"bridge","bridge":"br1","vlanTrunk":[{"id":7}]`), Want: inDoubt},
		"two definitions, one link": {Objects: twoDefinitions(macvlan, macvlan), Want: clash},

		"OVS without a VLAN":     {Objects: on(`"type":"ovs","bridge":"br1"`), Want: inDoubt},
		"routed ipvlan":          {Objects: on(`"type":"ipvlan","mode":"l3"`), Want: inDoubt},
		"an unknown plugin":      {Objects: on(`"type":"acme"`), Want: inDoubt},
		"a bridge with a router": {Objects: rt.Objects{defined("lan", `"type":"bridge","bridge":"br1"`, `,"gateway":"10.1.0.1"`), a, b}, Want: inDoubt},

		"a bridge of the node":    {Objects: on(`"type":"bridge","bridge":"br1"`)},
		"the node is its gateway": {Objects: on(`"type":"bridge","vlan":100,"isGateway":true`)},
		"ptp":                     {Objects: on(`"type":"ptp"`)},
		"a dummy master":          {Objects: on(`"type":"macvlan","master":"dummy0"`)},
		"another dummy":           {Objects: on(`"type":"macvlan","master":"dummy1"`)},
		"two trunks":              {Objects: twoDefinitions(`"type":"ovs","bridge":"br1","trunk":[{"id":1}]`, `"type":"ovs","bridge":"br1","trunk":[{"id":2}]`)},
		"two VLANs":               {Objects: twoDefinitions(`"type":"ovs","bridge":"br1","vlan":1`, `"type":"ovs","bridge":"br1","vlan":2`)},
		"static IPs":              {Objects: rt.Objects{fx.Definition("lan", `{"type":"static"}`), a, b}},
	})
}
