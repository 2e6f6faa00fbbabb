package azure

import (
	"testing"
	"time"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

var (
	node1     = fx.Node("node-1")
	current   = fx.NodeNetworkConfig(node1, "10.244.1.0/24")
	inherited = fx.NodeNetworkConfig(node1.Reborn("earlier"), "10.244.1.0/24")
	daemonSet = fx.Workload("DaemonSet", "kube-system/azure-cns", 0, fx.CNS(""))
	cns       = fx.CNS("node-1").OwnedBy(daemonSet)
)

const evictCNS = "evict Pod kube-system/azure-cns-node-1"

func TestStaleOwner(t *testing.T) {
	want := []string{"critical azure.stale-owner node-1"}
	steps := []string{"delete NodeNetworkConfig kube-system/node-1", "wait NodeNetworkConfig kube-system/node-1", evictCNS, "wait Node node-1"}
	dynamic := inherited.With("status: {networkContainers: [{id: a, primaryIP: 10.2.0.4, ipAssignments: [{ip: 10.2.0.9}]}]}")
	block := inherited.With("status: {networkContainers: [{id: a, assignmentMode: static, type: vnetblock, primaryIP: 10.3.0.0/28, ipAssignments: [{ip: 10.3.0.16/28}]}]}")
	tenant := func(ip string) fx.Object { return fx.Pod("app", "node-1").IP(ip) }
	rt.Run(t, Plugin(), map[string]rt.Case{
		"stale":                   {Objects: rt.Objects{inherited, daemonSet, cns}, Want: want, Steps: steps},
		"Windows":                 {Objects: rt.Objects{inherited, daemonSet, cns.Label("k8s-app", "azure-cns-win")}, Want: want, Steps: steps},
		"NotReady, waiting on it": {Objects: rt.Objects{inherited, daemonSet, cns, node1.With("status: {conditions: [{type: Ready, status: 'False'}, {type: Up, status: 'True'}]}")}, Want: want, Steps: steps},
		"no CNS":                  {Objects: rt.Objects{inherited}, Want: want, Steps: []string{steps[0], steps[1], steps[3]}},
		"overlay address in use":  {Objects: rt.Objects{inherited, tenant("10.244.1.9")}, Want: want, Blocked: "drain node-1"},
		"dynamic address in use":  {Objects: rt.Objects{dynamic, tenant("10.2.0.9")}, Want: want, Blocked: "drain node-1"},
		"block address in use":    {Objects: rt.Objects{block, tenant("10.3.0.20")}, Want: want, Blocked: "drain node-1"},
		"one address twice":       {Objects: rt.Objects{inherited, tenant("10.9.0.1"), fx.Pod("twin", "node-1").IP("10.9.0.1")}, Want: want, Blocked: "might fail to start after a restart"},

		"current owner":          {Objects: rt.Objects{current, cns}},
		"being deleted":          {Objects: rt.Objects{inherited.Deleted(time.Minute)}},
		"collected meanwhile":    {Objects: rt.Objects{inherited}, Later: rt.Objects{current}},
		"no owner":               {Objects: rt.Objects{current.With("metadata: {ownerReferences: null}")}},
		"nodes cannot be listed": {Objects: rt.Objects{inherited}, Forbidden: state.Nodes.Kind, Incomplete: true},
	})
}
