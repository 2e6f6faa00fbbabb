package multus

import (
	"testing"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/attach"
)

func definition(name, link, ipam string) fx.Object {
	return fx.Definition(name, "{}").With("spec: {config: %q}", `{`+link+`,"ipam":{`+ipam+`}}`)
}

const (
	eth1      = `"type":"macvlan","master":"eth1"`
	hostLocal = `"type":"host-local","subnet":"192.0.2.0/24"`
)

func pool(network, cidr string) string {
	return `"type":"whereabouts","network_name":"` + network + `","range":"` + cidr + `"`
}

var redPool, bluePool = pool("red", "192.0.2.0/24"), pool("blue", "192.0.2.0/25")

// pairOf is a case of two manifests. They clash if it says something.
func pairOf(red, blue fx.Object, says string) rt.Case {
	c := rt.Case{Manifests: rt.Objects{red, blue}, Offline: true, Says: says}
	if says != "" {
		c.Want = []string{"critical multus.range-overlap default/blue,default/red"}
	}
	return c
}

func TestOverlapByLink(t *testing.T) {
	on := func(red, blue, says string) rt.Case {
		return pairOf(definition("red", red, redPool), definition("blue", blue, bluePool), says)
	}
	onDevices := func(resource, blue, says string) rt.Case {
		return pairOf(definition("red", `"type":"sriov","vlan":7`, redPool).Annotate(attach.ResourceKey, "example.test/left"),
			definition("blue", blue, bluePool).Annotate(attach.ResourceKey, resource), says)
	}
	const bridge, ofThePod = `"type":"bridge","bridge":"br1"`, `"type":"macvlan","master":"net1","linkInContainer":true`
	rt.Run(t, Plugin(), map[string]rt.Case{
		"one master":            on(eth1, eth1, "192.0.2.1 on eth1"),
		"macvlan and ipvlan":    on(eth1, `"type":"ipvlan","master":"eth1"`, "on eth1"),
		"no master":             on(`"type":"macvlan"`, `"type":"macvlan"`, "on the default interface"),
		"a VLAN by two names":   on(`"type":"macvlan","master":"eth1.7"`, `"type":"vlan","master":"eth1","vlanId":7`, "on eth1.7"),
		"one bridge":            on(bridge, bridge, "on br1"),
		"one pool of devices":   onDevices("example.test/left", `"type":"sriov","vlan":7`, "on example.test/left.7"),
		"a list of plugins":     pairOf(definition("red", eth1, redPool), fx.Definition("blue", "{}").With("spec: {config: %q}", `{"plugins":[{`+eth1+`,"ipam":{`+bluePool+`}},{"type":"tuning"}]}`), "on eth1"),
		"two masters":           on(eth1, `"type":"macvlan","master":"eth2"`, ""),
		"tagged and untagged":   on(eth1, `"type":"vlan","master":"eth1","vlanId":7`, ""),
		"two VLANs of a bridge": on(bridge+`,"vlan":7`, bridge+`,"vlan":8`, ""),
		"two bridges":           on(bridge, `"type":"bridge"`, ""),
		"two pools of devices":  onDevices("example.test/right", `"type":"sriov","vlan":7`, ""),
		"two VLANs of devices":  onDevices("example.test/left", `"type":"sriov","vlan":8`, ""),
		"a master in the pod":   on(ofThePod, ofThePod, ""),
		"an unknown plugin":     on(`"type":"other"`, `"type":"other"`, ""),
	})
}

func TestOverlapByRange(t *testing.T) {
	from := func(red, blue, says string) rt.Case {
		return pairOf(definition("red", eth1, red), definition("blue", eth1, blue), says)
	}
	static := func(ip string) string { return `"type":"static","addresses":[{"address":"` + ip + `/24"}]` }
	const unchecked, named = `,"enable_overlapping_ranges":false`, eth1 + `,"name":"lan"`
	rt.Run(t, Plugin(), map[string]rt.Case{
		"bounds that share an IP": from(redPool+`,"range_start":"192.0.2.50"`, bluePool+`,"range_end":"192.0.2.50"`, "192.0.2.50 on"),
		"partly excluded":         from(redPool+`,"exclude":["192.0.2.0/26"]`, bluePool, "192.0.2.64 on"),
		"one name, unchecked":     from(redPool, pool("red", "192.0.2.0/25")+unchecked, "does not check for overlaps"),
		"IPv6 of a dual stack":    from(pool("red", "2001:db8::/48"), `"type":"whereabouts","ipRanges":[{"range":"10.0.0.0/24"},{"range":"2001:db8:0:1::/64"}]`, "2001:db8:0:1::1 on"),
		"host-local twice":        from(hostLocal, `"type":"host-local","ranges":[[{"subnet":"192.0.2.0/25"}]]`, "192.0.2.2 on"),
		"host-local and a pool":   from(hostLocal+`,"rangeStart":"192.0.2.99"`, bluePool, "192.0.2.99 on"),
		"a static IP in a pool":   from(redPool, static("192.0.2.9"), "192.0.2.9 on"),

		"adjacent":               from(pool("red", "192.0.2.128/25"), bluePool, ""),
		"bounds that are apart":  from(redPool+`,"range_start":"192.0.2.51"`, bluePool+`,"range_end":"192.0.2.50"`, ""),
		"bounds in the range":    from(pool("red", "192.0.2.200-192.0.2.250/24"), bluePool, ""),
		"excluded":               from(redPool+`,"exclude":["192.0.2.0/25"]`, bluePool, ""),
		"a vast exclusion":       from(pool("red", "2001:db8::/32")+`,"exclude":["2001:db8::/48"]`, pool("blue", "2001:db8::/48"), ""),
		"two families":           from(redPool, pool("blue", "::/0"), ""),
		"one pool":               from(redPool+unchecked, redPool+unchecked, ""),
		"one name, checked":      from(redPool, pool("red", "192.0.2.0/25"), ""),
		"host-local with bounds": from(hostLocal+`,"rangeEnd":"192.0.2.99"`, hostLocal+`,"rangeStart":"192.0.2.100"`, ""),
		"host-local of one name": pairOf(definition("red", named, hostLocal), definition("blue", named, hostLocal), ""),
		"a static gateway":       from(hostLocal, static("192.0.2.1"), ""),
		"DHCP":                   from(redPool, `"type":"dhcp"`, ""),
	})
}

func TestOverlapWithTheCluster(t *testing.T) {
	red, blue := definition("red", eth1, redPool), definition("blue", eth1, bluePool)
	overlap := []string{"critical multus.range-overlap default/blue,default/red"}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"a new one":             {Objects: rt.Objects{red}, Manifests: rt.Objects{blue}, Want: overlap, Says: "default/red, in the cluster"},
		"the other moves away":  {Objects: rt.Objects{red}, Manifests: rt.Objects{blue, definition("red", eth1, pool("red", "10.0.0.0/24"))}},
		"its own earlier self":  {Objects: rt.Objects{red}, Manifests: rt.Objects{definition("red", eth1, bluePool)}},
		"others of the cluster": {Objects: rt.Objects{red, blue}, Manifests: rt.Objects{definition("green", eth1, pool("green", "10.0.0.0/24"))}},
		"they may not be read":  {Objects: rt.Objects{red}, Manifests: rt.Objects{blue}, Forbidden: attach.Definitions.Kind, Incomplete: true},
	})
}
