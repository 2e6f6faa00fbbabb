package linkerd

import (
	"fmt"
	"testing"
	"time"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func series(direction, target, tls string) string {
	return fmt.Sprintf("tcp_open_total{direction=%q,peer=\"src\",target_addr=%q,tls=%q} 3\n", direction, target, tls)
}

func TestPodsWithoutAValidator(t *testing.T) {
	idle := fx.PendingPod("web", "node-1").Meshed(proxy, "").OwnedBy(owner).RunningFor(30 * time.Minute)
	probed := func(probe string) fx.Object {
		return idle.With("spec: {containers: [{name: app, ports: [{name: http, containerPort: 8080}], %s}, {name: %s}]}", probe, proxy)
	}
	witnessed := probed("readinessProbe: {httpGet: {port: http}}")
	scrapes := series("inbound", "10.0.0.1:4191", "no_identity")
	metrics := func(more string) map[string]string { return map[string]string{"web": scrapes + more} }
	refusing := map[string]string{"web": scrapes, "web:64143": "!connection-refused"}
	early, upgraded := idle.RunningFor(2*time.Hour), installer.Aged(time.Hour)
	restarted := upgraded.With(`status: {containerStatuses: [{name: install-cni, ready: true, restartCount: 1,
		state: {running: {startedAt: %q}}, lastState: {terminated: {finishedAt: %q}}}]}`, fx.Ago(20*time.Minute), fx.Ago(40*time.Minute))
	missing, suspect := []string{"critical linkerd.redirect-missing default/web"}, []string{"warning? linkerd.redirect-suspect default/web"}
	fine := []string{"info linkerd.unguarded default/web"}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"probes miss the proxy":       {Objects: with(witnessed), Pages: metrics(""), Want: missing, Steps: recreated},
		"only meshed peers reach it":  {Objects: with(witnessed), Pages: metrics(series("inbound", "10.0.0.1:8080", "true")), Want: missing, Steps: recreated},
		"only loopback goes out":      {Objects: with(witnessed), Pages: metrics(series("outbound", "127.0.0.1:4140", "")), Want: missing, Steps: recreated},
		"first installer, refused":    {Objects: with(early), Pages: refusing, Want: missing, Steps: recreated},
		"first installer, no proof":   {Objects: with(early), Pages: metrics(""), Want: suspect, Blocked: "safety probe web"},
		"while the installer is down": {Objects: with(idle, restarted), Pages: metrics(""), Want: suspect},
		"refused, and nothing else":   {Objects: with(early, upgraded), Pages: refusing, Want: suspect},

		"probes pass the proxy":   {Objects: with(witnessed), Pages: metrics(series("inbound", "10.0.0.1:8080", "no_identity")), Want: fine},
		"outbound is redirected":  {Objects: with(early), Pages: metrics(series("outbound", "10.9.9.9:443", "")), Want: fine},
		"idle":                    {Objects: with(idle), Want: fine},
		"upgraded daemon":         {Objects: with(early, upgraded), Pages: metrics(""), Want: fine},
		"skipped port":            {Objects: with(witnessed.Annotate(skipInboundKey, "8000-8100")), Want: fine},
		"skipped by default":      {Objects: with(witnessed, cniConfig(`{"inbound-ports-to-ignore":["8080"]}`)), Want: fine},
		"not among those chosen":  {Objects: with(witnessed, cniConfig(`{"ports-to-redirect":[9090]}`)), Want: fine},
		"skipped subnets":         {Objects: with(witnessed.Annotate(skipSubnetsKey, "10.0.0.0/8")), Want: fine},
		"probe of another host":   {Objects: with(probed("readinessProbe: {httpGet: {host: localhost, port: 8080}}")), Want: fine},
		"probe has not begun":     {Objects: with(probed("livenessProbe: {initialDelaySeconds: 3600, httpGet: {port: 8080}}")), Want: fine},
		"proxy just restarted":    {Objects: with(witnessed.RunningFor(15 * time.Second)), Want: fine},
		"policy forbids a scrape": {Objects: with(witnessed), Pages: map[string]string{"web": "!rejected"}, Want: fine, Incomplete: true},
		"an old proxy's labels":   {Objects: with(witnessed), Pages: map[string]string{"web": `tcp_open_total{direction="inbound",peer="src"} 9`}, Want: fine},
		"no answer":               {Objects: with(witnessed), Want: fine, Incomplete: true},
		"linkerd-init":            {Objects: with(early.Meshed(proxy, "linkerd-init"))},
		"its validator passed":    {Objects: with(guarded.PassedInit(validator, 2*time.Hour))},
	})
}

func TestDaemon(t *testing.T) {
	failed, unavailable := "warning linkerd.validator-failed default/web", "warning linkerd.daemon-unavailable node-1"
	down, passing := installer.Readiness("False", time.Hour), guarded.PassedInit(validator, 2*time.Hour)
	recent := failing.Aged(10 * time.Minute)
	destination := fx.PendingPod("linkerd/destination", "node-1").Meshed(proxy, validator).Label(componentLabel, "destination").FailingInit(validator, 95)
	controlPlane := fx.Workload("ReplicaSet", "linkerd/destination", 1, destination)
	waiting := fx.PendingPod("other", "node-1")
	rt.Run(t, Plugin(), map[string]rt.Case{
		"causes come first": {
			Objects: with(recent, controlPlane, destination.OwnedBy(controlPlane)),
			Want:    []string{"critical linkerd.daemon-ineffective node-1", failed, "warning linkerd.validator-failed linkerd/destination"},
			Steps:   []string{"evict Pod kube-system/linkerd-cni-node-1", "wait Node node-1", "evict Pod linkerd/destination", "wait Node node-1", "evict Pod default/web"},
		},
		"unauthorized": {
			Objects: with(recent, waiting, fx.Event(waiting, "FailedCreatePodSandBox", `plugin type="linkerd-cni" failed (add): Unauthorized`)),
			Rules:   []string{"linkerd.daemon-ineffective"}, Want: []string{"critical linkerd.daemon-ineffective node-1"}, Blocked: "Unauthorized",
		},
		"another has passed since": {Objects: with(recent, fx.PendingPod("new", "node-1").Meshed(proxy, validator).PassedInit(validator, time.Minute)), Want: []string{failed}, Steps: recreated},

		"not Ready":     {Objects: with(down, failing), Want: []string{unavailable, failed}, Blocked: "the CNI DaemonSet is the cause"},
		"not there":     {Objects: rt.Objects{passing}, Want: []string{unavailable}},
		"new node":      {Objects: with(down, passing, fx.Node("node-1").Aged(time.Minute))},
		"rolling out":   {Objects: with(down.Aged(time.Minute), passing)},
		"nobody asks":   {Objects: with(down)},
		"drain, onto 2": {Objects: with(passing), Drain: []string{"node-1"}, Want: []string{"warning linkerd.daemon-unavailable node-2"}},
		"2 has a taint that it tolerates": {
			Objects: with(passing.With("spec: {tolerations: [{key: gpu, operator: Exists}]}"), fx.Node("node-2").With("spec: {taints: [{key: gpu, effect: NoSchedule}]}")),
			Drain:   []string{"node-1"}, Want: []string{"warning linkerd.daemon-unavailable node-2"},
		},
		"its selector leaves 2 out": {Objects: with(passing.With("spec: {nodeSelector: {kubernetes.io/hostname: node-1}}")), Drain: []string{"node-1"}},
		"2 is cordoned":             {Objects: with(passing, fx.Node("node-2").With("spec: {unschedulable: true}")), Drain: []string{"node-1"}},
	})
}

func TestOneWorkloadDoesNotRestartTheDaemonAtEveryRun(t *testing.T) {
	recent, node := failing.Aged(10*time.Minute), fx.Node("node-1").Aged(30*24*time.Hour)
	other := recent.With("metadata: {name: other, ownerReferences: null}").Reborn("other")
	restart := []string{"evict Pod kube-system/linkerd-cni-node-1"}
	cases := map[string]rt.Case{
		"restarted today":    {Objects: with(recent, node, installer.Aged(time.Hour)), Blocked: "--only"},
		"restarted days ago": {Objects: with(recent, node, installer.Aged(48*time.Hour)), Steps: restart},
		"as old as its node": {Objects: with(recent, node.Aged(time.Hour), installer.Aged(time.Hour)), Steps: restart},
		"two workloads fail": {Objects: with(recent, other, node, installer.Aged(time.Hour)), Steps: restart},
	}
	for name, c := range cases {
		c.Unattended, c.Rules, c.Want = true, []string{"linkerd.daemon-ineffective"}, []string{"critical linkerd.daemon-ineffective node-1"}
		cases[name] = c
	}
	rt.Run(t, Plugin(), cases)
}

func TestNotInjected(t *testing.T) {
	plain := fx.Pod("web", "node-1").OwnedBy(owner).With("spec: {volumes: [{name: kube-api-access-x, projected: {}}]}")
	asking, namespace := plain.Annotate(injectKey, "enabled"), fx.New("v1", "Namespace", "default").Annotate(injectKey, "enabled")
	want := []string{"warning linkerd.not-injected default/web"}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"the pod asks":       {Objects: with(asking), Want: want, Steps: recreated},
		"its namespace asks": {Objects: with(plain, namespace), Want: want, Steps: recreated},
		"opts out":           {Objects: with(plain.Annotate(injectKey, "disabled"), namespace)},
		"hostNetwork":        {Objects: with(asking.With("spec: {hostNetwork: true}"))},
		"cert-manager":       {Objects: with(asking.With("metadata: {namespace: cert-manager}"))},
		"no token": {
			Objects: with(asking.With("spec: {volumes: null, automountServiceAccountToken: false}")), Unattended: true,
			Want: []string{"warning? linkerd.not-injected default/web"}, Blocked: "--only",
		},
		"another sidecar":  {Objects: with(asking.Meshed("istio-proxy", ""))},
		"webhooks are off": {Objects: with(asking, namespace.Label("config.linkerd.io/admission-webhooks", "disabled"))},
		"an invalid value": {Objects: with(asking, namespace.Annotate(injectKey, "false"))},
		"no Linkerd":       {Objects: rt.Objects{asking}},
	})
}
