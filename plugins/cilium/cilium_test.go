package cilium

import (
	"slices"
	"testing"
	"time"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestUnmanaged(t *testing.T) {
	endpoint := func(name string) fx.Object { return fx.New("cilium.io/v2", "CiliumEndpoint", "default/"+name) }
	config := func(data string) fx.Object {
		return fx.New("v1", "ConfigMap", "kube-system/cilium-config").With("data: {%s}", data)
	}
	owner := fx.Workload("ReplicaSet", "web", 1, fx.Pod("web", ""))
	web, daemon := fx.Pod("web", "node-1").OwnedBy(owner), fx.Installer("cilium", "node-1").With("spec: {hostNetwork: true}")
	with := func(objects ...fx.Object) rt.Objects {
		return slices.Concat(rt.Objects{owner, daemon, endpoint("other"), web}, objects)
	}
	want := []string{"critical cilium.unmanaged default/web"}
	relabelled := daemon.Label("k8s-app", "acme").OwnedBy(fx.New("apps/v1", "DaemonSet", "kube-system/acme"))
	job := fx.New("batch/v1", "Job", "default/web")
	evicted := []string{"wait Node node-1", "evict Pod default/web"}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"no endpoint":    {Objects: with(), Want: want, Steps: evicted},
		"under --yes":    {Objects: with(), Unattended: true, Want: want, Blocked: "downtime"},
		"a Job's, asked": {Objects: with(job, web.OwnedBy(job)), Want: want, Steps: evicted},
		"a Job's, --yes": {Objects: with(job, web.OwnedBy(job)), Unattended: true, Want: want, Blocked: "--only"},
		"agent is down":  {Objects: with(daemon.Readiness("False", 0)), Want: want, Blocked: "the CNI DaemonSet is the cause"},
		"kube-dns":       {Objects: with(web.Label("k8s-app", "kube-dns")), Want: want, Blocked: "operator"},

		"the migration is over":   {Objects: with(config("custom-cni-conf: 'false'"), fx.Node("node-2").Label(migrationLabel, "true")), Want: want, Steps: evicted},
		"the agent is relabelled": {Objects: with(relabelled.With("spec: {containers: [{name: cilium-agent}]}").RunningFor(time.Hour)), Want: want, Steps: evicted},

		"the agent is not recognised": {Objects: with(relabelled), Gap: "no Cilium agent pod was recognised", Incomplete: true},
		"another default network":     {Objects: with(web.Annotate("v1.multus-cni.io/default-network", "default/lan"), fx.Definition("lan", `{"type":"dhcp"}`))},
		"managed":                     {Objects: with(endpoint("web"))},
		"endpoint is late":            {Objects: with(), Later: rt.Objects{endpoint("web")}},
		"just started":                {Objects: with(web.RunningFor(30 * time.Second))},
		"hostNetwork":                 {Objects: with(web.With("spec: {hostNetwork: true}"))},
		"no agent there":              {Objects: with(web.With("spec: {nodeName: node-2}"))},
		"CRD is disabled":             {Objects: with(config("disable-endpoint-crd: 'true'"))},
		"no CRD":                      {Objects: rt.Objects{daemon, web}},
		"migrating":                   {Objects: with(config("custom-cni-conf: 'true', enable-policy: never"))},
		"node not migrated":           {Objects: with(fx.Node("node-2").Label(migrationLabel, "true"))},
		"cannot be listed":            {Objects: with(), Forbidden: endpoints.Kind, Incomplete: true},
	})
}

func TestStaleEndpoint(t *testing.T) {
	old := fx.Pod("old", "node-1")
	endpoint := fx.New("cilium.io/v2", "CiliumEndpoint", "default/old").OwnedBy(old).With("status: {networking: {addressing: [{ipv4: 10.0.0.7}]}}")
	cases := map[string]rt.Case{
		"its pod is gone":       {Objects: rt.Objects{endpoint}, Want: []string{"warning cilium.stale-endpoint default/old"}},
		"its address is in use": {Objects: rt.Objects{endpoint, fx.Pod("new", "node-1").IP("10.0.0.7")}, Want: []string{"critical cilium.stale-endpoint default/old"}},

		"its pod runs":           {Objects: rt.Objects{endpoint, old}},
		"its pod has just ended": {Objects: rt.Objects{endpoint, old.Finished(time.Minute)}},
		"a kubelet runs its pod": {Objects: rt.Objects{endpoint}, Ghosts: rt.Objects{old}},
		"it is no pod's":         {Objects: rt.Objects{endpoint.OwnedBy(fx.Node("node-1"))}},
	}
	for name, c := range cases {
		c.Rules = []string{"cilium.stale-endpoint"}
		cases[name] = c
	}
	rt.Run(t, Plugin(), cases)
}

func TestOperatorError(t *testing.T) {
	agent, node := fx.Installer("cilium", "node-1"), fx.New("cilium.io/v2", "CiliumNode", "node-1")
	refused := node.With("status: {ipam: {operator-status: {error: allocator full}}}")
	rt.Run(t, Plugin(), map[string]rt.Case{
		"the pool is full": {Objects: rt.Objects{agent, refused}, Want: []string{"warning cilium.operator-error node-1"}, Says: "allocator full"},
		"a new node":       {Objects: rt.Objects{agent, refused.Aged(time.Minute)}},
		"no error":         {Objects: rt.Objects{agent, node}},
	})
}
