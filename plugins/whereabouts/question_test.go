package whereabouts

import (
	"testing"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestTheNetworkIsAskedOnTheLinkThatADefinitionNames(t *testing.T) {
	const ipam = `"ipam":{"type":"whereabouts","range":"10.1.0.0/24"}`
	daemon := func(namespace string) rt.Objects {
		set := fx.Workload("DaemonSet", namespace+"/whereabouts", 0, fx.Pod("whereabouts", ""))
		pod := fx.Pod(namespace+"/whereabouts-x", "node-1").With("spec: {hostNetwork: true, containers: [{name: app, image: 'example.com/whereabouts:1'}]}")
		return rt.Objects{set, pod.OwnedBy(set)}
	}
	beside := daemon("kube-system")
	leak := func(config string, more rt.Objects) rt.Case {
		objects := rt.Objects{fx.New("v1", "Namespace", "default"), leaky, macvlan.With("spec: {config: %q}", config)}
		return rt.Case{Objects: append(objects, more...), Unattended: true, Want: leaked}
	}
	freed := func(c rt.Case) rt.Case {
		c.Steps = []string{holdLease, patchPool}
		return c
	}
	asked := func(c rt.Case) rt.Case {
		c.Steps = []string{"ask NetworkAttachmentDefinition default/macvlan", holdLease, patchPool}
		return c
	}
	held := func(c rt.Case, why string) rt.Case {
		c.Blocked = why
		return c
	}
	onEth1 := `{"type":"macvlan","master":"eth1",` + ipam + `}`
	rt.Run(t, Plugin(), map[string]rt.Case{
		"macvlan":           asked(leak(onEth1, beside)),
		"in a list":         asked(leak(`{"plugins":[{"type":"bridge","bridge":"br1",`+ipam+`},{"type":"tuning"}]}`, beside)),
		"vlan":              asked(leak(`{"type":"vlan","master":"eth1","vlanId":7,`+ipam+`}`, beside)),
		"host-device":       asked(leak(`{"type":"host-device","device":"eth1",`+ipam+`}`, beside)),
		"the default route": asked(leak(`{"type":"macvlan",`+ipam+`}`, beside)),

		"no image":          held(leak(onEth1, nil), "--image"),
		"a tenant's image":  held(leak(onEth1, daemon("default")), "--image"),
		"ipvlan in l3":      held(leak(`{"type":"ipvlan","master":"eth1","mode":"l3",`+ipam+`}`, beside), "does not answer ARP or NDP"),
		"no interface name": held(leak(`{"type":"macvlan","master":"$(HOME);x",`+ipam+`}`, beside), "not the name of a network interface"),

		"no link":                 freed(leak(`{"type":"sriov","vlan":"7",`+ipam+`}`, beside)),
		"no master, and no image": freed(leak(`{"type":"macvlan",`+ipam+`}`, nil)),
		"another network name":    freed(leak(`{"type":"macvlan","master":"eth1","ipam":{"type":"whereabouts","range":"10.1.0.0/24","network_name":"blue"}}`, nil)),

		"a reservation": {
			Objects: append(rt.Objects{empty, reserved, macvlan.OnLink("eth1")}, beside...),
			Want:    []string{"warning whereabouts.orphan-reservation kube-system/10.1.0.5"},
			Steps:   []string{"ask NetworkAttachmentDefinition default/macvlan", holdLease, unreserve5},
		},
	})
}
