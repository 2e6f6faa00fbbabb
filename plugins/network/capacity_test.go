package network

import (
	"fmt"
	"slices"
	"testing"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func lowOn(subject string) []string { return []string{"warning network.low-capacity " + subject} }

func runCapacity(t *testing.T, cases map[string]rt.Case) {
	for name, c := range cases {
		c.Rules = []string{lowCapacity.ID, exhausted.ID}
		cases[name] = c
	}
	rt.Run(t, Plugin(), cases)
}

func workloadOf(kind, name string, replicas int) fx.Object {
	return fx.Workload(kind, name, replicas, fx.Pod(name, ""))
}

func podOf(owner fx.Object, number int) fx.Object {
	pod := fx.Pod(fmt.Sprint(owner.Name(), "-", number), "node-1")
	if owner.Text("kind") == "Deployment" {
		return pod.Label("pod-template-hash", "abc").OwnedBy(workloadOf("ReplicaSet", owner.Name()+"-abc", 1))
	}
	return pod.OwnedBy(owner)
}

// secondary is a Whereabouts network from 10.1.0.1 on, in which each owner has that many pods.
func secondary(cidr string, each int, owners ...fx.Object) rt.Objects {
	objects := rt.Objects{fx.Definition("macvlan", fmt.Sprintf(`{"type":"whereabouts","range":%q}`, cidr))}
	pool, key := fx.Pool(cidr), 0
	for _, owner := range owners {
		for i := range each {
			key++
			pod := podOf(owner, i).Attached("macvlan", fmt.Sprint("10.1.0.", key))
			pool, objects = pool.Allocating(key, pod.Name()), append(objects, pod)
		}
	}
	return slices.Concat(objects, owners, rt.Objects{pool})
}

func TestAPoolThatPodsAskFor(t *testing.T) {
	const small, large = "10.1.0.0/29", "10.1.0.0/26"
	lowSmall, lowLarge := lowOn("kube-system/10.1.0.0-29"), lowOn("kube-system/10.1.0.0-26")
	db, web := workloadOf("StatefulSet", "db", 6), workloadOf("Deployment", "web", 6)
	agent := workloadOf("DaemonSet", "agent", 0).With("status: {desiredNumberScheduled: 6}")
	job, operator := fx.New("batch/v1", "Job", "default/batch"), fx.New("example.com/v1", "Database", "default/pg")
	scaledTo := func(most int) fx.Object {
		return fx.New("autoscaling/v2", "HorizontalPodAutoscaler", "default/db").With("spec: {maxReplicas: %d, scaleTargetRef: {kind: StatefulSet, name: db}}", most)
	}
	five := secondary(small, 5, workloadOf("StatefulSet", "db", 5))
	var many []fx.Object
	for i := range 20 {
		many = append(many, workloadOf("Deployment", fmt.Sprint("app", i), 3))
	}
	waiting := fx.PendingPod("next", "node-1")
	refused := fx.Event(waiting, "FailedCreatePodSandBox", "Could not allocate IP in range: ip: 10.1.0.1 / - 10.1.0.6")
	part := func(name, bounds string) fx.Object {
		return fx.Definition(name, `{"type":"whereabouts","range":"`+bounds+`/24"}`)
	}
	divided := append(secondary("10.1.0.0/24", 6, web), part("macvlan", "10.1.0.1-10.1.0.6"))
	runCapacity(t, map[string]rt.Case{
		"no room for a rollout":   {Objects: secondary(small, 6, web), Want: lowSmall, Says: "has 0 of 6 IPs free, and its workloads need up to 2 more"},
		"an autoscaler":           {Objects: append(five, scaledTo(7)), Want: lowSmall, Says: "HorizontalPodAutoscaler db may scale it to 7 pods"},
		"replicas still to start": {Objects: secondary(small, 5, workloadOf("StatefulSet", "db", 8)), Want: lowSmall, Says: "need up to 3 more"},
		"a DaemonSet that surges": {Objects: secondary(small, 6, agent.With("spec: {updateStrategy: {rollingUpdate: {maxSurge: 1}}}")), Want: lowSmall},
		"many Deployments":        {Objects: secondary(large, 3, many...), Want: lowLarge, Says: "2 of 62 IPs free"},
		"Jobs":                    {Objects: secondary(large, 58, job), Want: lowLarge, Says: "58 IPs are used by pods whose number has no known limit"},
		"one part of a pool":      {Objects: append(divided, part("rest", "10.1.0.7-10.1.0.254")), Want: lowOn("kube-system/10.1.0.0-24/default/macvlan")},
		"a leak":                  {Objects: append(five, five[len(five)-1].Allocating(6, "gone")), Want: lowOn("kube-system/10.1.0.0-29/leaks"), Says: "because of 1 leaked IP"},
		"a pod waits already":     {Objects: append(secondary(small, 6, web), waiting, refused), Want: []string{"warning network.exhausted default/next"}},
		"autoscalers are hidden":  {Objects: five, Forbidden: state.Autoscalers.Kind, Incomplete: true},

		"a StatefulSet that fits":      {Objects: secondary(small, 6, db)},
		"a large one that fits":        {Objects: secondary(large, 62, workloadOf("StatefulSet", "db", 62))},
		"a DaemonSet that fits":        {Objects: secondary(small, 6, agent)},
		"an operator's pods that fit":  {Objects: secondary(small, 6, operator)},
		"an autoscaler that fits":      {Objects: append(five, scaledTo(6))},
		"Recreate":                     {Objects: secondary(small, 6, web.With("spec: {strategy: {type: Recreate}}"))},
		"no surge":                     {Objects: secondary(small, 6, web.With("spec: {strategy: {rollingUpdate: {maxSurge: 0}}}"))},
		"room for the surge":           {Objects: secondary(small, 4, workloadOf("Deployment", "web", 4))},
		"in the middle of a rollout":   {Objects: secondary(small, 6, workloadOf("Deployment", "web", 5).With("spec: {strategy: {rollingUpdate: {maxSurge: 1}}}"))},
		"room for one rollout":         {Objects: secondary(large, 3, many[:17]...)},
		"another may use all the pool": {Objects: append(divided, part("rest", "10.1.0.1-10.1.0.254"))},
		"a roomy pool reads no more":   {Objects: secondary(large, 6, web), Forbidden: state.Deployments.Kind},
	})
}

func nodeWith(name string, maxPods int, cidrs ...string) fx.Object {
	return fx.Node(name).With("spec: {podCIDRs: %s}, status: {allocatable: {pods: '%d'}}", fx.JSON(cidrs), maxPods)
}

// podsFrom returns pods on node-1, with IPs from 10.244.1.first on.
func podsFrom(first, count int, more ...fx.Object) rt.Objects {
	var pods rt.Objects
	for i := range count {
		pods = append(pods, fx.Pod(fmt.Sprint("web-", i), "node-1").IP(fmt.Sprint("10.244.1.", first+i)))
	}
	return append(pods, more...)
}

func TestANodesRange(t *testing.T) {
	const cidr = "10.244.1.0/28"
	low, node := lowOn("node-1/IPv4"), nodeWith("node-1", 110, cidr)
	onHost := fx.Pod("proxy", "node-1").With("spec: {hostNetwork: true}")
	waiting := fx.PendingPod("next", "node-1")
	refused := fx.Event(waiting, "FailedCreatePodSandBox", "no IP addresses available in range set: 10.244.1.1-10.244.1.14")
	cilium := func(mode string) rt.Objects {
		return podsFrom(3, 11, nodeWith("node-1", 110, "10.9.0.0/24"), fx.Installer("cilium", "node-1").With("spec: {hostNetwork: true}"),
			fx.New("v1", "ConfigMap", "kube-system/cilium-config").With("data: {ipam: %s}", mode),
			fx.New("cilium.io/v2", "CiliumNode", "node-1").With("spec: {ipam: {podCIDRs: [%s]}, addresses: [{ip: 10.244.1.1}], health: {ipv4: 10.244.1.2}}", cidr))
	}
	first := podsFrom(2, 1)[0]
	proof := rt.NodeEvidence("node-1", "sandboxes: [%s], host-local: [{name: cbr0, dir: /ipam, primary: true, entries: [{ip: 10.244.1.2}, {ip: 10.244.1.9}]}]", rt.Sandbox(first))
	plain := fx.Node("node-1")
	overlay := fx.NodeNetworkConfig(plain, cidr)
	runCapacity(t, map[string]rt.Case{
		"maxPods is too high": {Objects: podsFrom(2, 11, node), Want: low, Says: "at most 2 of 13 IPs free, but has room for 99 more pods"},
		"one pod too many":    {Objects: podsFrom(2, 13, nodeWith("node-1", 14, cidr)), Want: low},
		"Cilium":              {Objects: cilium("cluster-pool"), Want: low, Says: `"used":11,"size":12,"free":1,"atMost":true`},
		"OVN-Kubernetes":      {Objects: podsFrom(3, 11, plain.Annotate(ovnSubnetsKey, `{"default":"`+cidr+`"}`)), Want: low, Says: "1 of 12"},
		"Azure CNI Overlay":   {Objects: podsFrom(0, 15, plain, overlay), Want: low, Says: "1 of 16"},
		"a pod waits already": {Objects: podsFrom(2, 13, node, waiting, refused), Want: []string{"warning network.exhausted default/next"}},

		"a /24 and 110 pods":       {Objects: podsFrom(2, 110, nodeWith("node-1", 110, "10.244.1.0/24")), Says: `"used":110,"size":253,"free":143`},
		"maxPods fits":             {Objects: podsFrom(2, 12, nodeWith("node-1", 13, cidr))},
		"it fits with hostNetwork": {Objects: podsFrom(2, 13, nodeWith("node-1", 14, cidr), onHost)},
		"far from full":            {Objects: podsFrom(2, 5, node)},
		"cordoned":                 {Objects: podsFrom(2, 13, node.With("spec: {unschedulable: true}"))},
		"maxPods is not known":     {Objects: podsFrom(2, 13, node.With("status: {allocatable: null}")), Notice: "maxPods is not known"},
		"the podCIDR is ignored":   {Objects: podsFrom(2, 40, node)},
		"Cilium grows on demand":   {Objects: cilium("multi-pool")},
		"Azure grows on demand":    {Objects: podsFrom(0, 15, plain, overlay.With("status: {networkContainers: [{assignmentMode: dynamic, primaryIP: %s}]}", cidr))},
		"AWS":                      {Objects: podsFrom(2, 13, node, fx.NetworkDaemon("aws-node", "aws-node", "node-1"))},
		"a node without pods":      {Objects: podsFrom(2, 1, node, nodeWith("node-2", 110, "10.244.2.0/24")), Says: `"used":0,"size":253,"free":253`},
		"node evidence makes it exact": {
			Objects: rt.Objects{node, first}, Evidence: rt.Objects{proof}, Says: `"used":2,"size":13,"free":11}`,
		},
		"dual stack": {
			Objects: rt.Objects{nodeWith("node-1", 110, cidr, "fd00::/64"), fx.Pod("web", "node-1").IP("10.244.1.2", "fd00::2")},
			Says:    `"family":"IPv6","ranges":["fd00::/64"],"used":1,"size":9007199254740991,"free":9007199254740990`,
		},
	})
}

// calicoBlocks fills node-1's blocks of 8 IPs, from 10.245.0.0 on.
func calicoBlocks(pods int, more ...fx.Object) rt.Objects {
	var objects rt.Objects
	for first := 0; first < pods; first += 8 {
		block := fx.NewBlock(fmt.Sprintf("10.245.0.%d/29", first), "node-1")
		for i := first; i < min(first+8, pods); i++ {
			name := fmt.Sprint("web-", i)
			block.Assign(fx.PodHolder(name, "node-1", name))
			objects = append(objects, fx.Pod(name, "node-1").OnCalico(name, fmt.Sprint("10.245.0.", i)))
		}
		objects = append(objects, block.Object())
	}
	return append(objects, more...)
}

func TestCalicosPools(t *testing.T) {
	pool, spare := fx.CalicoPool("v4", "10.245.0.0/27", 29), fx.CalicoPool("spare", "10.246.0.0/24", 29)
	reserved := fx.New(fx.CalicoAPI, "IPReservation", "routers").With("spec: {reservedCIDRs: [10.245.0.16/28]}")
	strict := fx.New(fx.CalicoAPI, "IPAMConfig", "default").With("spec: {strictAffinity: true}")
	allClaimed := calicoBlocks(23, pool, fx.NewBlock("10.245.0.24/29", "node-2").Assign(fx.BlockHolder{Handle: "vxlan-tunnel-addr-node-2"}).Object())
	runCapacity(t, map[string]rt.Case{
		"nearly full":            {Objects: calicoBlocks(30, pool), Want: lowOn("v4"), Says: "has 2 of 32 IPs free, and its nodes have room for"},
		"half is reserved":       {Objects: calicoBlocks(15, pool, reserved), Want: lowOn("v4"), Says: "1 of 16"},
		"the other is disabled":  {Objects: calicoBlocks(30, pool, spare.With("spec: {disabled: true}")), Want: lowOn("v4")},
		"the other is by name":   {Objects: calicoBlocks(30, pool, spare.With("spec: {assignmentMode: Manual}")), Want: lowOn("v4")},
		"the other is IPv6":      {Objects: calicoBlocks(30, pool, fx.CalicoPool("v6", "fd00::/48", 122)), Want: lowOn("v4")},
		"a node cannot borrow":   {Objects: append(allClaimed, strict), Want: lowOn("node-1/IPv4"), Says: "has 1 of 24 IPs free"},
		"pool and node are full": {Objects: calicoBlocks(31, pool, strict), Want: lowOn("v4")},

		"a second pool":          {Objects: calicoBlocks(32, pool, spare)},
		"a selector's fallback":  {Objects: calicoBlocks(32, pool.With("spec: {nodeSelector: rack == '1'}"), spare)},
		"a node borrows":         {Objects: allClaimed},
		"a block is unclaimed":   {Objects: calicoBlocks(24, pool, strict)},
		"the nodes are full too": {Objects: calicoBlocks(30, pool, nodeWith("node-1", 31), nodeWith("node-2", 1))},
	})
}

func TestRangesForNewNodes(t *testing.T) {
	cilium := func(pool string, nodes int) rt.Objects {
		objects := rt.Objects{fx.Installer("cilium", "node-1"), fx.New("v1", "ConfigMap", "kube-system/cilium-config").
			With("data: {ipam: cluster-pool, cluster-pool-ipv4-cidr: %q, cluster-pool-ipv4-mask-size: '24'}", pool)}
		for i := range nodes {
			objects = append(objects, fx.New("cilium.io/v2", "CiliumNode", fmt.Sprint("node-", i)).With("spec: {ipam: {podCIDRs: [10.0.%d.0/24]}}", i))
		}
		return objects
	}
	sliced := func(nodes int) rt.Objects {
		allocations := make([]map[string]string, 32)
		for i := range nodes {
			allocations[i] = map[string]string{"nodeName": fmt.Sprint("node-", i)}
		}
		return rt.Objects{fx.Pool("10.1.0.0/24").Prefixed("blue-node-1"), fx.New("whereabouts.cni.cncf.io/v1alpha1", "NodeSlicePool", "kube-system/blue").
			With("spec: {range: 10.1.0.0/19, sliceSize: /24}, status: {allocations: %s}", fx.JSON(allocations))}
	}
	runCapacity(t, map[string]rt.Case{
		"Cilium's pool": {Objects: cilium("10.0.0.0/19", 30), Want: lowOn("cluster-pool-ipv4-cidr/node-ranges"), Says: "2 of 32 ranges left"},
		"node slices":   {Objects: sliced(31), Want: lowOn("kube-system/blue/node-ranges"), Says: "1 of 32 ranges left"},

		"a second range":     {Objects: cilium("10.0.0.0/19 10.8.0.0/19", 32)},
		"cut for four nodes": {Objects: cilium("10.0.0.0/22", 4)},
		"slices to spare":    {Objects: sliced(20)},
	})
}
