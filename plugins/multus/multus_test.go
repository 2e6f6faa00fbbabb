package multus

import (
	"slices"
	"testing"
	"time"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestRules(t *testing.T) {
	const request, status = "k8s.v1.cni.cncf.io/networks", "k8s.v1.cni.cncf.io/network-status"
	owner, lan := fx.Workload("ReplicaSet", "web", 1, fx.Pod("web", "")), fx.Definition("lan", `{"type":"dhcp"}`)
	daemonSet := fx.Workload("DaemonSet", "kube-system/multus", 0, fx.Pod("multus", ""))
	installer := fx.Pod("kube-system/multus-1", "node-1").Label("app", "multus").OwnedBy(daemonSet)
	with := func(objects ...fx.Object) rt.Objects {
		return slices.Concat(rt.Objects{owner, lan, daemonSet, installer}, objects)
	}
	asking := fx.Pod("web", "node-1").IP("10.244.1.7").OwnedBy(owner).Annotate(request, "lan")
	reported := func(primary string) fx.Object {
		return asking.Annotate(status, `[{"name":"cbr0","default":true,"ips":[`+primary+`]},{"name":"default/lan","ips":["10.1.0.5"]}]`)
	}
	attached := reported(`"10.244.1.7"`)
	bare, undefined := []string{"warning multus.not-attached default/web"}, []string{"warning multus.definition-missing infra/wan"}
	deployment := fx.Workload("Deployment", "web", 1, asking.Annotate(request, "infra/wan"))
	cases := map[string]rt.Case{
		"no status":          {Objects: with(asking), Want: bare, Steps: []string{"wait Node node-1", "evict Pod default/web"}},
		"stale after reboot": {Objects: with(reported(`"10.244.1.99"`)), Want: bare, Says: "earlier sandbox", Steps: []string{"wait Node node-1", "evict Pod default/web"}},
		"edited later":       {Objects: with(attached.Annotate(request, "lan,two"), fx.Definition("two", `{"type":"dhcp"}`)), Want: bare, Blocked: "not a startup race"},
		"one is undefined":   {Objects: with(asking.Annotate(request, "lan,infra/wan")), Want: slices.Concat(bare, undefined), Blocked: "would not start"},
		"daemon is down":     {Objects: with(asking, installer.Readiness("False", 0)), Want: bare, Blocked: "the CNI DaemonSet is the cause"},
		"manifest":           {Objects: with(), Manifests: rt.Objects{deployment}, Want: undefined},

		"Ready, and attaches no new pod": {
			Objects: with(asking.Aged(10 * time.Minute)), Want: append(bare, "warning multus.daemon-ineffective node-1"),
			Steps: []string{"evict Pod kube-system/multus-1"}, Blocked: "an eviction cannot help",
		},
		"a later pod was attached": {Objects: with(asking.Aged(10*time.Minute), attached.With("metadata: {name: later, uid: later}").Aged(time.Minute)), Want: bare},

		"its default is undefined": {Objects: with(fx.PendingPod("web", "node-1").Annotate("v1.multus-cni.io/default-network", "infra/wan")), Want: undefined},

		"its default is defined": {Objects: with(fx.PendingPod("web", "node-1").Annotate("v1.multus-cni.io/default-network", "lan"))},
		"a user-defined network": {
			Objects: with(asking.Annotate(status, `[{"name":"ovn","ips":["10.244.1.7"]},{"name":"ovn","default":true,"ips":["192.168.7.9"]},{"name":"default/lan"}]`)),
		},
		"attached":               {Objects: with(attached)},
		"legacy, bare names":     {Objects: with(asking.Annotate("k8s.v1.cni.cncf.io/networks-status", `[{"name":"lan"}]`))},
		"default without IPs":    {Objects: with(reported(""))},
		"no sandbox yet":         {Objects: with(fx.PendingPod("web", "node-1").Annotate(request, "lan"))},
		"makes no interface":     {Objects: with(attached.Annotate(request, "lan, istio-cni"), fx.Definition("istio-cni", "null"))},
		"not installed":          {Objects: rt.Objects{lan, asking}},
		"empty request":          {Objects: with(asking.Annotate(request, " "))},
		"malformed request":      {Objects: with(asking.Annotate(request, `{"name":"lan"}`))},
		"manifests bring it too": {Objects: with(), Manifests: rt.Objects{deployment, fx.Definition("infra/wan", "null")}},
	}
	for _, syntax := range []string{"infra/wan", " infra / wan @ eth1 ", "lan@a, infra/wan, infra/wan", `[{"name":"wan","namespace":"infra","interface":"x","ips":["1.2.3.4"]}]`} {
		waiting := fx.PendingPod("web", "node-1").Annotate(request, syntax)
		cases["undefined "+syntax] = rt.Case{Objects: with(waiting), Want: undefined}
		cases["defined "+syntax] = rt.Case{Objects: with(waiting, fx.Definition("infra/wan", "null"))}
	}
	rt.Run(t, Plugin(), cases)
}
