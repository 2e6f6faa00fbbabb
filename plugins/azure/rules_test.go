package azure

import (
	"slices"
	"testing"
	"time"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestCNS(t *testing.T) {
	waiting := fx.PendingPod("app", "node-1")
	event := func(fragment string) fx.Object {
		return fx.Event(waiting, "FailedCreatePodSandBox", `plugin type="azure-vnet" failed (add): AllocateIPConfig failed: `+fragment+", IP config request is x")
	}
	fresh := current.Aged(30 * time.Minute)
	with := func(objects ...fx.Object) rt.Objects {
		return slices.Concat(rt.Objects{fresh, daemonSet, cns, waiting, event(corruption)}, objects)
	}
	log := func(id string) map[string]string {
		return map[string]string{cns.Name(): "Failed to get NC Configuration for NcId: " + id}
	}
	confirmed, suspected := []string{"critical azure.cns-corrupt node-1"}, []string{"critical? azure.cns-corrupt node-1"}
	restart, predates := []string{evictCNS, "wait Node node-1"}, []string{"warning azure.cns-predates-node node-1"}
	image := func(tag string) rt.Objects {
		return rt.Objects{current, cns.With("spec: {containers: [{name: cns-container, image: 'host:5000/azure-cns%s'}]}", tag)}
	}
	cases := map[string]rt.Case{
		"proved by the log":       {Objects: with(), Pages: log("old-nc"), Want: confirmed, Steps: restart},
		"no log":                  {Objects: with(), Want: suspected, Steps: restart},
		"log names the new NC":    {Objects: with(), Pages: log("nc-uid-node-1"), Want: suspected, Steps: []string{"evict Pod kube-system/azure-cns-node-1", "wait Node node-1"}},
		"restarted since":         {Objects: with(cns.RunningFor(10 * time.Minute)), Want: suspected, Blocked: "unlikely to help"},
		"real exhaustion":         {Objects: with(event("not enough IPs available for nc-1, waiting on Azure CNS to allocate more"))},
		"dynamic mode":            {Objects: with(fresh.With("status: {networkContainers: [{id: a, ipAssignments: [{ip: 10.2.0.9}]}]}"))},
		"full prefix":             {Objects: with(fx.NodeNetworkConfig(node1, "10.244.1.9/32"), fx.Pod("b", "node-1").IP("10.244.1.9"))},
		"new pod":                 {Objects: with(waiting.Aged(time.Minute))},
		"recovered":               {Objects: with(fx.Pod("app", "node-1").IP("10.244.1.9"))},
		"event of an earlier pod": {Objects: with(waiting.Reborn("new"))},

		"predates, pods fail": {Objects: with(node1.Aged(40*time.Minute), event("no NCs found in the CNS internal state")), Want: predates, Steps: restart},
		"predates, all well":  {Objects: rt.Objects{fresh, cns, node1.Aged(40 * time.Minute)}, Want: predates, Blocked: "Restart the node's CNS"},
		"clock skew":          {Objects: rt.Objects{fresh, cns, node1.Aged(59 * time.Minute)}},
	}
	for _, tag := range []string{"v1.4.60", "v1.6.48", "v1.7.13-0", "v1.8.2", "v1.16.16"} {
		cases["unfixed "+tag] = rt.Case{Objects: image(":" + tag + "@sha256:ab"), Want: []string{"info azure.cns-unfixed azure-cns:" + tag}}
	}
	for _, tag := range []string{":v1.7.14", ":v1.8.3", ":v1.9.0", ":latest", ""} {
		cases["fixed or unknown "+tag] = rt.Case{Objects: image(tag)}
	}
	rt.Run(t, Plugin(), cases)
}

func TestConfigs(t *testing.T) {
	gone := fx.NodeNetworkConfig(fx.Node("node-9"), "10.244.9.0/24")
	held := func(c fx.Object, since time.Duration) fx.Object {
		return c.Deleted(since).With("metadata: {finalizers: [a/b]}")
	}
	labelled := node1.Label("kubernetes.azure.com/podnetwork-type", "overlay")
	addressed := node1.With("status: {addresses: [{type: InternalIP, address: 192.0.2.1}]}")
	container := func(fields string) fx.Object {
		return current.With("status: {networkContainers: [{id: a, assignmentMode: static, %s}]}", fields)
	}
	missing, mismatch := []string{"warning azure.missing node-1"}, []string{"warning azure.nc-mismatch node-1"}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"orphan": {Objects: rt.Objects{gone}, Want: []string{"warning azure.orphan node-9"}, Blocked: "--powered-off node-9"},
		"whose machine is off": {
			Objects: rt.Objects{gone}, Attest: rt.Attestations{PoweredOff: []string{"node-9"}},
			Want: []string{"warning azure.orphan node-9"}, Steps: []string{"delete NodeNetworkConfig kube-system/node-9"},
		},
		"scale-down":      {Objects: rt.Objects{gone}, Later: rt.Objects{held(gone, 0)}},
		"stopped node":    {Objects: rt.Objects{current, node1.Readiness("Unknown", time.Hour)}},
		"stuck":           {Objects: rt.Objects{held(gone, time.Hour)}, Want: []string{"warning azure.stuck node-9"}},
		"stuck, namesake": {Objects: rt.Objects{held(inherited, time.Hour)}, Want: []string{"critical azure.stuck node-1"}},

		"no config":        {Objects: rt.Objects{gone.Deleted(0), labelled, cns}, Want: missing},
		"no container":     {Objects: rt.Objects{current.With("status: null"), labelled, cns}, Want: missing},
		"new node":         {Objects: rt.Objects{gone.Deleted(0), labelled.Aged(time.Minute), cns}},
		"node-subnet mode": {Objects: rt.Objects{gone.Deleted(0), cns}},

		"another node address": {Objects: rt.Objects{addressed, container("nodeIP: 192.0.2.2")}, Want: mismatch},
		"pod outside":          {Objects: rt.Objects{current, fx.Pod("app", "node-1").IP("10.244.7.7")}, Want: mismatch},
		"overlap":              {Objects: rt.Objects{current, fx.NodeNetworkConfig(fx.Node("node-2"), "10.244.0.0/16")}, Want: mismatch, Says: "node-2"},
		"IPv6 container":       {Objects: rt.Objects{addressed, container("nodeIP: 192.0.2.1, primaryIP: 'fd00::/64'"), fx.Pod("app", "node-1").IP("10.244.1.7", "fd00::7")}},
		"hostNetwork":          {Objects: rt.Objects{current, cns.IP("192.0.2.1")}},
		"second interface":     {Objects: rt.Objects{current, fx.Pod("app", "node-1").Attached("extra", "10.9.9.9")}},
	})
}
