package calico

import (
	"fmt"
	"slices"
	"testing"
	"time"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

const (
	cidr     = "10.245.0.0/29"
	leakedIP = "10.245.0.1"
	leak     = "calico.orphan v4/" + leakedIP
)

var (
	owner    = fx.Workload("ReplicaSet", "web", 1, fx.Pod("web", ""))
	web      = fx.Pod("web", "node-1").OwnedBy(owner).OnCalico("aaa", "10.245.0.0")
	v4       = fx.CalicoPool("v4", "10.245.0.0/24", 29)
	gone     = fx.PodHolder("gone", "node-1", "bbb")
	releases = []string{"patch IPAMBlock 10-245-0-0-29", "patch IPAMHandle k8s-pod-network.bbb", "delete IPAMHandle k8s-pod-network.bbb"}
)

// blockWith is node-1's block: web has its first address, and these holders the next.
func blockWith(holders ...fx.BlockHolder) fx.Object {
	return fx.NewBlock(cidr, "node-1").Assign(fx.PodHolder("web", "node-1", "aaa")).Assign(holders...).Object()
}

func cluster(objects ...fx.Object) rt.Objects {
	return slices.Concat(rt.Objects{fx.New("v1", "Namespace", "default"), owner, web, v4, blockWith(), fx.Installer("calico-node", "node-1")}, objects)
}

func leaking(objects ...fx.Object) rt.Objects {
	return slices.Concat(cluster(blockWith(gone), fx.CalicoHandle("bbb", cidr)), objects)
}

func settings(kind, spec string) fx.Object {
	return fx.New(fx.CalicoAPI, kind, "default").With("spec: {%s}", spec)
}

func TestOrphan(t *testing.T) {
	warning, info := []string{"warning " + leak}, []string{"info " + leak}
	collector := fx.Installer("calico-kube-controllers", "node-2")
	waiting := fx.PendingPod("new", "node-1")
	full := fx.Event(waiting, "FailedCreatePodSandBox", poolIsFull)
	naming := func(pools string) fx.Object { return full.With("message: %q", full.Text("message")+": ["+pools+"]") }
	back := fx.Pod("gone", "node-2").OnCalico("ccc", "10.245.0.8")
	itsBlock := fx.NewBlock("10.245.0.8/29", "node-2").Assign(fx.PodHolder("gone", "node-2", "ccc")).Object()
	six := fx.NewBlock("fd00::/125", "node-1").Assign(gone).Object()
	var inV3 rt.Objects
	for _, object := range leaking() {
		if object.Text("apiVersion") == fx.CalicoAPI {
			object = object.With("apiVersion: projectcalico.org/v3")
		}
		inV3 = append(inV3, object)
	}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"its pod is gone":        {Objects: leaking(), Want: warning, Steps: releases},
		"in the v3 group":        {Objects: inV3, Want: warning, Steps: releases},
		"IPv6":                   {Objects: cluster(fx.CalicoPool("v6", "fd00::/64", 125), six), Want: []string{"warning calico.orphan v6/fd00::"}, Steps: []string{"patch IPAMBlock fd00---125"}},
		"its pod is back":        {Objects: leaking(back, itsBlock), Want: warning, Steps: releases, Says: "earlier sandbox"},
		"the collector is Ready": {Objects: leaking(collector), Want: info, Steps: releases},
		"collection is off":      {Objects: leaking(collector, settings("KubeControllersConfiguration", "controllers: {node: {leakGracePeriod: 0s}}")), Want: warning, Steps: releases},
		"no node controller":     {Objects: leaking(collector, settings("KubeControllersConfiguration", "controllers: {}")), Want: warning, Steps: releases},
		"its pool is named":      {Objects: leaking(collector, waiting, naming("10.9.0.0/29 10.245.0.0/24")), Want: []string{"critical " + leak}, Steps: releases},
		"another pool is full":   {Objects: leaking(collector, waiting, naming("10.9.0.0/29")), Want: info, Steps: releases},
		"its node is gone too":   {Objects: leaking(collector, blockWith(fx.PodHolder("gone", "node-9", "bbb"))), Want: warning, Blocked: "--powered-off node-9"},
		"and its machine is off": {
			Objects: leaking(collector, blockWith(fx.PodHolder("gone", "node-9", "bbb"))), Attest: rt.Attestations{PoweredOff: []string{"node-9"}}, Want: warning, Steps: releases,
		},
		"pods wait for an address": {Objects: leaking(collector, waiting, full), Want: []string{"critical " + leak}, Steps: releases},

		"a kubelet still runs it": {Objects: leaking(), Ghosts: rt.Objects{fx.Pod("gone", "node-1").IP(leakedIP)}, Want: warning, Blocked: "node-1"},
		"a kubelet is stopped":    {Objects: leaking(), Kubelets: map[string]state.Outcome{"node-1": state.Refused}, Want: warning, Blocked: "could not be inspected"},
		"addresses cool down":     {Objects: leaking(settings("IPAMConfig", "ipCooldownSeconds: 30")), Want: warning, Blocked: "cooldown for released IPs"},
		"an unknown field":        {Objects: leaking(blockWith(gone).With("spec: {shards: 2}")), Want: warning, Blocked: "does not know: shards"},
		"the datastore is locked": {Objects: leaking(settings("ClusterInformation", "datastoreReady: false")), Want: append(warning, "critical calico.locked calico"), Blocked: "locked"},

		"healthy":                   {Objects: cluster()},
		"its pod has no address":    {Objects: leaking(fx.PendingPod("gone", "node-1"))},
		"freed by the second check": {Objects: leaking(), Later: rt.Objects{blockWith()}},
		"Calico has been replaced":  {Objects: rt.Objects{v4, blockWith(gone), fx.Installer("cilium", "node-1").OwnedBy(fx.New("apps/v1", "DaemonSet", "cilium")), fx.Pod("new", "node-1").IP(leakedIP)}},
		"blocks may not be read":    {Objects: leaking(), Forbidden: oldGroup.blocks.Kind, Gap: "forbidden", Incomplete: true},
	})
}

func TestHoldersThatAreNoLeaks(t *testing.T) {
	cases := map[string]rt.Case{}
	for name, holder := range map[string]fx.BlockHolder{
		"tunnel":       {Handle: "vxlan-v6-tunnel-addr-node-9", Secondary: map[string]string{"node": "node-9", "type": "vxlanV6TunnelAddress"}},
		"Windows":      {Handle: "windows-reserved-ipam-handle", Secondary: map[string]string{"note": "windows host rsvd"}},
		"LoadBalancer": {Handle: "lb-1", Secondary: map[string]string{"namespace": "default", "service": "web"}},
		"VM":           {Handle: "k8s-pod-network.vmi.default.vm", Secondary: map[string]string{"namespace": "default", "pod": "virt-launcher-vm", "vmi-name": "vm"}},
		"stopped VM":   {Handle: "k8s-pod-network.vmi.default.vm"},
		"cooling":      {ReleasedAt: fx.Ago(time.Second)},
	} {
		cases[name] = rt.Case{Objects: cluster(blockWith(holder))}
	}
	rt.Run(t, Plugin(), cases)
}

func TestLiveAddresses(t *testing.T) {
	stowaway := fx.Pod("stowaway", "node-1").OwnedBy(owner).OnCalico("ddd", "10.245.0.5")
	job := fx.Workload("Job", "batch", 1, stowaway)
	unrecorded := []string{"critical calico.unrecorded v4/10.245.0.5"}
	mismatched := []string{"critical calico.mismatch v4/" + leakedIP}
	recorded := []string{"create IPAMHandle k8s-pod-network.ddd", "patch IPAMBlock 10-245-0-0-29"}
	renamed := fx.PodHolder("web", "node-1", "aaa")
	renamed.Handle = "cni0.aaa"
	rt.Run(t, Plugin(), map[string]rt.Case{
		"freed while live":       {Objects: cluster(stowaway), Want: unrecorded, Steps: recorded, Writes: `"handle_id":"k8s-pod-network.ddd"`},
		"a Job between restarts": {Objects: cluster(job, stowaway.OwnedBy(job).CrashLooping()), Unattended: true, Want: unrecorded, Steps: recorded},
		"its block is gone":      {Objects: cluster(stowaway.OnCalico("ddd", "10.245.0.77")), Want: []string{"critical calico.unrecorded v4/10.245.0.77"}},
		"its sandbox is not known": {
			Objects: cluster(stowaway.Annotate(sandboxKey, "")), Want: unrecorded, Steps: []string{"create IPAMHandle default.stowaway", recorded[1]},
		},
		"a network of another name": {
			Objects: cluster(stowaway, fx.NewBlock(cidr, "node-1").Assign(renamed).Object()), Want: unrecorded, Steps: []string{"create IPAMHandle cni0.ddd", recorded[1]},
		},
		"given to a pod that is gone": {Objects: leaking(stowaway.OnCalico("ddd", leakedIP)), Want: mismatched, Steps: slices.Concat(recorded, releases[1:])},
		"which may still run": {
			Objects: leaking(stowaway.OnCalico("ddd", leakedIP), fx.Node("node-2").Readiness("Unknown", time.Hour)), Want: mismatched, Blocked: "--powered-off node-2",
		},
		"on another node": {Objects: cluster(web.With("spec: {nodeName: node-2}")), Want: []string{"critical calico.wrong-node v4/10.245.0.0"}},

		"asked for no IPAM":        {Objects: cluster(stowaway.Annotate(noIPAMKey, `["10.245.0.5"]`))},
		"terminating":              {Objects: cluster(stowaway.Deleted(time.Second))},
		"a finished pod shows it":  {Objects: cluster(stowaway.OnCalico("ddd", "10.245.0.0").Finished(time.Minute))},
		"Canal has no blocks":      {Objects: rt.Objects{v4, web, fx.Installer("canal", "node-1")}},
		"only a LoadBalancer's":    {Objects: rt.Objects{v4, web, fx.NewBlock("10.9.0.0/29", "").Object().With("spec: {affinity: 'virtual:load-balancer'}")}},
		"its node has a long name": {Objects: cluster(fx.NewBlock(cidr, "node-1.lan").Assign(fx.PodHolder("web", "node-1.lan", "aaa")).Object())},
	})
}

func TestIntegrity(t *testing.T) {
	corrupt := []string{"critical calico.block-corrupt 10-245-0-0-29"}
	affinity := func(node, cidr string) fx.Object {
		return fx.New(fx.CalicoAPI, "BlockAffinity", "a").With("spec: {node: %s, cidr: %q, state: confirmed, deleted: 'false'}", node, cidr)
	}
	stale := []string{"warning calico.stale-affinity a"}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"allocated and queued": {Objects: cluster(blockWith().With("spec: {unallocated: [0, 1, 2, 3, 4, 5, 6, 7]}")), Want: corrupt, Says: "both allocated and queued"},
		"lost from the queue":  {Objects: cluster(blockWith().With("spec: {unallocated: [1]}")), Want: corrupt},
		"within another":       {Objects: cluster(fx.NewBlock("10.245.0.4/30", "node-2").Object()), Want: []string{"critical calico.block-corrupt 10-245-0-4-30"}},

		"its node is gone":       {Objects: cluster(affinity("node-9", cidr)), Want: stale},
		"its block is another's": {Objects: cluster(affinity("node-2", cidr)), Want: stale},
		"it has no block":        {Objects: cluster(affinity("node-2", "10.245.0.8/29")), Want: stale},

		"a sound affinity":   {Objects: cluster(affinity("node-1", cidr))},
		"a young affinity":   {Objects: cluster(affinity("node-9", cidr).Aged(time.Minute))},
		"a pending affinity": {Objects: cluster(affinity("node-9", cidr).With("spec: {state: pending}"))},
		"unlocked meanwhile": {Objects: cluster(settings("ClusterInformation", "datastoreReady: false")), Later: rt.Objects{settings("ClusterInformation", "datastoreReady: true")}},
	})
}

func TestRoomForADrain(t *testing.T) {
	var holders []fx.BlockHolder
	for i := range 7 {
		holders = append(holders, fx.BlockHolder{Handle: fmt.Sprint("reserved-", i)})
	}
	small, drain := fx.CalicoPool("v4", cidr, 29), []string{"node-1"}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"a full pool": {Objects: cluster(small, blockWith(holders...)), Drain: drain, Want: []string{"warning calico.no-room v4"}},
		"room":        {Objects: cluster(small), Drain: drain},
	})
}
