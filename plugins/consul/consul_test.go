package consul

import (
	"slices"
	"testing"
	"time"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestRedirectMissing(t *testing.T) {
	owner := fx.Workload("ReplicaSet", "shop", 2, fx.Pod("web", ""))
	meshed := func(name, status string) fx.Object {
		return fx.Pod(name, "node-1").OwnedBy(owner).Annotate(redirectKey, "{}").Annotate(statusKey, status)
	}
	installer := fx.Installer("consul-cni", "node-1").Label("app", "consul-cni")
	injector := fx.Pod("consul/injector", "node-2").Label("component", "connect-injector")
	with := func(objects ...fx.Object) rt.Objects {
		return slices.Concat(rt.Objects{owner, installer, injector}, objects)
	}
	charted := func(app, chart, component string) rt.Objects {
		pod := fx.Installer("mesh-cni", "node-1").Label("app", app).Label("chart", chart).Label("component", component)
		return rt.Objects{owner, pod, injector, meshed("web", "enabled"), meshed("other", "complete")}
	}
	evicted := []string{"wait Node node-1", "evict Pod default/web"}
	web, sound := meshed("web", "enabled"), meshed("other", "complete")
	want := []string{"critical consul.redirect-missing default/web"}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"one of two":           {Objects: with(web, sound), Want: want, Steps: evicted, Writes: "GraceSeconds"},
		"no injector":          {Objects: rt.Objects{owner, installer, web, sound}, Want: want, Refused: "no Consul injector is Ready", Steps: evicted},
		"daemon is down":       {Objects: with(web, sound, installer.Readiness("False", 0)), Want: want, Blocked: "the CNI DaemonSet is the cause"},
		"another global.name":  {Objects: charted("consul", "consul-helm", "cni"), Want: want, Steps: evicted},
		"another nameOverride": {Objects: charted("mesh", "consul-helm", "cni"), Want: want, Steps: evicted},
		"only Consul's client": {Objects: charted("consul", "consul-helm", "client"), Want: want, Blocked: "the CNI DaemonSet is the cause"},
		"another chart's CNI":  {Objects: charted("acme", "acme", "cni"), Want: want, Blocked: "the CNI DaemonSet is the cause"},
		"no pod is marked":     {Objects: with(web), Unattended: true, Want: []string{"warning? consul.redirect-missing default/web"}, Blocked: "--only"},

		"redirected":                   {Objects: with(sound)},
		"just started":                 {Objects: with(web.RunningFor(10*time.Second), sound)},
		"its init container redirects": {Objects: with(fx.Pod("web", "node-1").Annotate(statusKey, "enabled"), sound)},
	})
}

func TestNodeEvidenceOutranksTheMark(t *testing.T) {
	pod := fx.Pod("web", "node-1").Annotate(redirectKey, "{}")
	shows := func(redirected bool) rt.Objects {
		return rt.Objects{rt.NodeEvidence("node-1", "sandboxes: [%s], redirects: {%q: %t}", rt.Sandbox(pod), rt.SandboxID(pod), redirected)}
	}
	marked := pod.Annotate(statusKey, "complete")
	rt.Run(t, Plugin(), map[string]rt.Case{
		"marked in an earlier sandbox": {Objects: rt.Objects{marked}, Evidence: shows(false), Want: []string{"critical consul.redirect-missing default/web"}, Says: "no redirect rule"},
		"a newer sandbox":              {Objects: rt.Objects{marked.RunningFor(time.Second)}, Evidence: shows(false)},
		"redirected, and not marked":   {Objects: rt.Objects{pod.Annotate(statusKey, "enabled")}, Evidence: shows(true)},
	})
}
