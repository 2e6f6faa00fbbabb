package istio

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

var (
	daemonSet = fx.Workload("DaemonSet", "kube-system/istio-cni-node", 0, fx.Installer("istio-cni-node", ""))
	installer = fx.Installer("istio-cni-node", "node-1").OwnedBy(daemonSet)
	owner     = fx.Workload("ReplicaSet", "web", 1, fx.Pod("web", ""))
	recreated = []string{"wait Node node-1", "evict Pod default/web"}
)

func with(config string, objects ...fx.Object) rt.Objects {
	return slices.Concat(rt.Objects{daemonSet, installer, owner, fx.New("v1", "ConfigMap", "kube-system/istio-cni-config").With("data: {%s}", config)}, objects)
}

func TestSidecars(t *testing.T) {
	const validation = "istio-validation"
	injected := fx.PendingPod("web", "node-1").Meshed("istio-proxy", validation).Annotate(sidecarKey, "{}").OwnedBy(owner)
	failing, young := injected.FailingInit(validation, 126), installer.RunningFor(2*time.Minute)
	want := []string{"warning istio.validation-failed default/web"}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"fails":              {Objects: with("", failing), Want: want, Steps: recreated},
		"native sidecar":     {Objects: with("", failing.With("spec: {containers: [{name: app}], initContainers: [{name: %s}, {name: istio-proxy}]}", validation)), Want: want, Steps: recreated},
		"repair mode is on":  {Objects: with("", failing, young), Want: want, Blocked: "Istio's own repair"},
		"delete mode is on":  {Objects: with("REPAIR_REPAIR_PODS: 'false', REPAIR_DELETE_PODS: 'true'", failing, young), Want: want, Blocked: "Istio's own repair"},
		"only label mode":    {Objects: with("REPAIR_REPAIR_PODS: 'false'", failing, young), Want: want, Steps: recreated},
		"excluded namespace": {Objects: with("EXCLUDE_NAMESPACES: 'a, default'", failing.Aged(time.Minute)), Want: want, Blocked: "Correct the configuration"},
		"ineffective daemon": {Objects: with("", failing.Aged(30*time.Minute)), Want: append([]string{"critical istio.daemon-ineffective node-1"}, want...), Steps: []string{"evict Pod kube-system/istio-cni-node-node-1", "wait Node node-1", "evict Pod default/web"}},
		"unavailable daemon": {Objects: with("", injected.PassedInit(validation, time.Hour), installer.Readiness("False", 0)), Want: []string{"warning istio.daemon-unavailable node-1"}},
		"mended by Istio":    {Objects: with("", failing), Later: rt.Objects{injected.PassedInit(validation, 0).Label("cni.istio.io/uninitialized", "true")}},
		"istio-init fails":   {Objects: with("", injected.Meshed("istio-proxy", "istio-init").FailingInit("istio-init", 126))},
		"another exit code":  {Objects: with("", injected.FailingInit(validation, 137))},
		"a gateway, no CNI":  {Objects: rt.Objects{fx.Pod("gateway", "node-1").Meshed("istio-proxy", "")}},
	})
}

func TestAmbient(t *testing.T) {
	const on, mode = "AMBIENT_ENABLED: 'true'", "istio.io/dataplane-mode"
	plain := fx.Pod("web", "node-1").OwnedBy(owner)
	labelled, namespace := plain.Label(mode, "ambient"), fx.New("v1", "Namespace", "default").Label(mode, "ambient")
	tunnel := fx.Pod("kube-system/ztunnel-1", "node-1").Label("app", "ztunnel")
	custom := on + ", " + selectorKey + ": '[{podSelector: {matchLabels: {tier: gold}}}]'"
	want := []string{"critical istio.ambient-not-enrolled default/web"}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"by its label":     {Objects: with(on, labelled, tunnel), Want: want, Steps: recreated},
		"by its namespace": {Objects: with(on, plain, namespace, tunnel), Want: want, Steps: recreated},
		"by a selector":    {Objects: with(custom, plain.Label("tier", "gold"), tunnel), Want: want, Steps: recreated},
		"ztunnel is down":  {Objects: with(on, labelled), Want: want, Blocked: "ztunnel is not Ready"},
		"pending":          {Objects: with(on, labelled.Annotate(redirectionKey, "pending"), tunnel), Want: want, Blocked: "would not help"},

		"enrolled":              {Objects: with(on, labelled.Annotate(redirectionKey, "enabled"))},
		"opts out":              {Objects: with(on, plain.Label(mode, "none"), namespace)},
		"has a sidecar":         {Objects: with(on, labelled.Annotate(sidecarKey, "{}"))},
		"excluded":              {Objects: with(on+", EXCLUDE_NAMESPACES: default", labelled)},
		"is ztunnel":            {Objects: with(on, labelled.Label("app", "ztunnel"))},
		"just started":          {Objects: with(on, labelled.RunningFor(30*time.Second))},
		"just labelled":         {Objects: with(on, plain, namespace), Later: rt.Objects{plain.Annotate(redirectionKey, "enabled")}},
		"outside the selector":  {Objects: with(custom, labelled)},
		"only ztunnel shows it": {Objects: rt.Objects{labelled, tunnel}, Gap: "ambient enrolment was not checked", Incomplete: true},
		"ambient is off":        {Objects: with("", labelled)},
		"a selector is damaged": {Objects: with(on+", "+selectorKey+": '{'", labelled), Incomplete: true},
	})
}

func TestThePluginsOwnExclusions(t *testing.T) {
	failing := fx.PendingPod("web", "node-1").Meshed("istio-proxy", "istio-validation").Annotate(sidecarKey, "{}").OwnedBy(owner).
		FailingInit("istio-validation", 126).Aged(time.Minute)
	want := []string{"warning istio.validation-failed default/web"}
	configured := func(config string, pod fx.Object) rt.Case {
		return rt.Case{Objects: with(config, pod), Want: want, Blocked: "Correct the configuration"}
	}
	const older = networkConfigKey + `: '{"ambient_enabled": true, "kubernetes": {"exclude_namespaces": ["%s"]}}'`
	ambient := fx.Pod("web", "node-1").OwnedBy(owner).Label("istio.io/dataplane-mode", "ambient")
	rt.Run(t, Plugin(), map[string]rt.Case{
		"by label":            configured("", failing.Label(injectKey, "false")),
		"by annotation":       configured("", failing.Annotate(injectKey, "False")),
		"in an older release": configured(fmt.Sprintf(older, "default"), failing),
		"the label outranks": {
			Objects: with("", failing.Label(injectKey, "true").Annotate(injectKey, "false")), Want: append([]string{"critical istio.daemon-ineffective node-1"}, want...), Steps: []string{"evict Pod kube-system/istio-cni-node-node-1"},
		},
		"ambient, in an older release": {Objects: with(fmt.Sprintf(older, "other"), ambient), Want: []string{"critical istio.ambient-not-enrolled default/web"}},
		"ambient, excluded there":      {Objects: with(fmt.Sprintf(older, "default"), ambient)},
	})
}

func TestADaemonUnderAnotherLabel(t *testing.T) {
	injected := fx.PendingPod("web", "node-1").Meshed("istio-proxy", "istio-validation").Annotate(sidecarKey, "{}").OwnedBy(owner)
	failing, want := injected.FailingInit("istio-validation", 126), []string{"warning istio.validation-failed default/web"}
	renamed := func(name string, objects ...fx.Object) rt.Objects {
		set := fx.Workload("DaemonSet", "kube-system/"+name, 0, installer)
		return with("", append(objects, set, installer.Label("k8s-app", name).OwnedBy(set))...)
	}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"a vendor's add-on":             {Objects: renamed("mesh-istio-cni-addon", failing), Unattended: true, Want: want, Steps: recreated},
		"unrecognised":                  {Objects: renamed("acme", failing), Want: want, Steps: []string{"evict Pod default/web"}, Incomplete: true},
		"unrecognised, under --yes":     {Objects: renamed("acme", failing), Unattended: true, Want: want, Blocked: "--only", Incomplete: true},
		"unrecognised, and all is well": {Objects: renamed("acme", injected.PassedInit("istio-validation", time.Hour)), Gap: "istio-cni-node pod, because no such pod is recognised", Incomplete: true},
	})
}

func TestAmbientProbe(t *testing.T) {
	enrolled := fx.Pod("web", "node-1").OwnedBy(owner).Annotate(redirectionKey, "enabled")
	objects := with("", enrolled, fx.Pod("kube-system/ztunnel-1", "node-1").Label("app", "ztunnel"))
	rt.Run(t, Plugin(), map[string]rt.Case{
		"refused":         {Objects: objects, Probe: &rt.Probe{Pod: enrolled, ExitCode: 11, Want: check.Missing}, Want: []string{"critical istio.ambient-stale default/web"}},
		"redirected":      {Objects: objects, Probe: &rt.Probe{Pod: enrolled, ExitCode: 10, Want: check.Redirected}},
		"ztunnel is down": {Objects: with("", enrolled), Probe: &rt.Probe{Pod: enrolled, ExitCode: 11, Want: check.Untold}},
	})
}

func TestNodeEvidence(t *testing.T) {
	const validation, on = "istio-validation", "AMBIENT_ENABLED: 'true'"
	sidecar := fx.PendingPod("web", "node-1").Meshed("istio-proxy", validation).Annotate(sidecarKey, "{}").OwnedBy(owner).PassedInit(validation, time.Hour)
	ambient := fx.Pod("web", "node-1").OwnedBy(owner).Label("istio.io/dataplane-mode", "ambient").Annotate(redirectionKey, "enabled")
	tunnel := fx.Pod("kube-system/ztunnel-1", "node-1").Label("app", "ztunnel")
	shows := func(redirected bool, chain string) rt.Objects {
		return rt.Objects{rt.NodeEvidence("node-1", "sandboxes: [%s], redirects: {%q: %t}, cni: {file: /etc/cni/net.d/05.conflist, types: [%s]}",
			rt.Sandbox(ambient), rt.SandboxID(ambient), redirected, chain)}
	}
	const chained = "bridge, istio-cni"
	rt.Run(t, Plugin(), map[string]rt.Case{
		"a validation of an earlier sandbox": {
			Objects: with("", sidecar), Evidence: shows(false, chained), Want: []string{"critical istio.redirect-missing default/web"}, Steps: recreated,
		},
		"old evidence evicts nothing": {
			Objects: with("", sidecar), Evidence: rt.Objects{shows(false, chained)[0].With("time: %q", fx.Ago(15*time.Minute))},
			Want: []string{"critical? istio.redirect-missing default/web"}, Blocked: "over 10m old", Incomplete: true,
		},
		"a stale annotation": {Objects: with(on, ambient, tunnel), Evidence: shows(false, chained), Want: []string{"critical istio.ambient-stale default/web"}, Steps: recreated},
		"not in the chain":   {Objects: with("", sidecar), Evidence: shows(true, "cilium-cni"), Want: []string{"critical istio.daemon-ineffective node-1"}, Says: "calls only cilium-cni", Steps: []string{"evict Pod kube-system/istio-cni-node-node-1"}},

		"a redirected sidecar":     {Objects: with("", sidecar), Evidence: shows(true, chained)},
		"a redirected ambient pod": {Objects: with(on, ambient, tunnel), Evidence: shows(true, chained)},
		"called by Multus":         {Objects: with("", sidecar), Evidence: shows(true, "multus-shim")},
		"the daemon is newer":      {Objects: with("", sidecar, installer.RunningFor(time.Second)), Evidence: shows(true, "bridge")},
	})
}
