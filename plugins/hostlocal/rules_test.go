package hostlocal

import (
	"fmt"
	"strings"
	"testing"
	"time"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

var (
	web    = fx.Pod("web", "node-1").IP("10.244.1.2")
	goneID = strings.Repeat("d", 64)
)

func file(ip, sandboxID string, age time.Duration, more string) string {
	return fmt.Sprintf("{ip: %s, sandbox: %q, interface: eth0, modified: %q, version: v1, %s}", ip, sandboxID, fx.Ago(age), more)
}

func storeWith(files ...string) fx.Object {
	return rt.NodeEvidence("node-1", "sandboxes: [%s], host-local: [{name: cbr0, dir: /var/lib/cni/networks/cbr0, primary: true, subnets: [10.244.1.0/24], entries: [%s]}]",
		rt.Sandbox(web), strings.Join(files, ","))
}

func TestOrphan(t *testing.T) {
	own, leak := file("10.244.1.2", rt.SandboxID(web), time.Hour, ""), file("10.244.1.9", goneID, time.Hour, "")
	leaking := storeWith(own, leak)
	with := func(proof fx.Object, more ...fx.Object) rt.Case {
		return rt.Case{Objects: append(more, web), Evidence: rt.Objects{proof}, Local: true}
	}
	const subject = " hostlocal.orphan node-1/cbr0/10.244.1.9"
	waiting := fx.PendingPod("next", "node-1")
	refused := func(ranges string) fx.Object {
		return fx.Event(waiting, "FailedCreatePodSandBox", "failed to allocate for range 0: no IP addresses available in range set: "+ranges)
	}
	want := func(c rt.Case, severity string, steps bool, blocked string) rt.Case {
		if c.Want, c.Blocked = []string{severity + subject}, blocked; steps {
			c.Steps = []string{"hold File /var/lib/cni/networks/cbr0/lock", "delete File /var/lib/cni/networks/cbr0/10.244.1.9"}
		}
		return c
	}
	unused := func(proof fx.Object, why string) rt.Case {
		return rt.Case{Objects: rt.Objects{web}, Evidence: rt.Objects{proof}, Incomplete: true, Gap: why, Steps: []string{}}
	}
	old := want(with(leaking.With("time: %q", fx.Ago(20*time.Minute))), "warning?", false, "over 10m old")
	old.Incomplete = true
	fromFile := with(leaking)
	fromFile.Local = false
	rt.Run(t, Plugin(), map[string]rt.Case{
		"a leak":                want(with(leaking), "warning", true, ""),
		"an empty file":         want(with(storeWith(own, file("10.244.1.9", "", time.Hour, ""))), "warning", true, ""),
		"a pod waits":           want(with(leaking, waiting, refused("10.244.1.1-10.244.1.254")), "critical", true, ""),
		"it waits for another":  want(with(leaking, waiting, refused("10.9.0.1-10.9.0.6")), "warning", true, ""),
		"from a file":           want(fromFile, "warning", false, "repair --local"),
		"an interface has it":   want(with(storeWith(own, file("10.244.1.9", goneID, time.Hour, "onInterface: true"))), "warning", false, "would cause a duplicate IP"),
		"old evidence":          old,
		"an earlier boot":       unused(leaking.With("bootID: boot-0"), "from an earlier boot"),
		"another cluster":       unused(leaking.With("node: node-9, bootID: boot-9"), "no such Node"),
		"another runtime":       unused(leaking.With("parts: {sandboxes: []}"), "none of the Node's running pods"),
		"the runtime was down":  unused(leaking.With("parts: {sandboxes: null}, failures: {sandboxes: refused}"), "does not include its sandboxes: refused"),
		"the sandboxes are cut": unused(leaking.With("parts: {sandboxes: null}"), "missing or damaged"),

		"healthy":              with(storeWith(own)),
		"a sandbox being made": with(storeWith(own, file("10.244.1.9", goneID, 5*time.Minute, ""))),
		"a pod shows it":       with(leaking, fx.PendingPod("other", "node-1").IP("10.244.1.9")),
		"not a sandbox id":     with(storeWith(own, file("10.244.1.9", "", time.Hour, "foreign: true"))),
		"a stopped sandbox":    with(leaking.With("parts: {sandboxes: [%s, {id: %s, uid: done}]}", rt.Sandbox(web), goneID)),
		"Podman's network":     with(leaking.With("parts: {host-local: [{name: podman, dir: /var/lib/cni/networks/podman, entries: [%s]}]}", leak)),
	})
}

func TestUnrecorded(t *testing.T) {
	cleared := storeWith()
	emptyStore := func(more string) fx.Object {
		return cleared.With("parts: {host-local: [{name: cbr0, dir: /x, primary: true, entries: [], %s}]}", more)
	}
	ranged := fx.Node("node-1").With("spec: {podCIDR: 10.244.1.0/24}")
	want := []string{"critical hostlocal.unrecorded node-1/cbr0/10.244.1.2"}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"the folder was cleared": {
			Objects: rt.Objects{web}, Evidence: rt.Objects{cleared}, Local: true, Want: want,
			Writes: rt.SandboxID(web) + `\r\neth0`, Steps: []string{"hold File /var/lib/cni/networks/cbr0/lock", "create File /var/lib/cni/networks/cbr0/10.244.1.2"},
		},
		"the pod started later": {Objects: rt.Objects{web.RunningFor(time.Second)}, Evidence: rt.Objects{cleared}},
		"another range": {
			Objects: rt.Objects{web}, Evidence: rt.Objects{emptyStore("subnets: [10.9.0.0/24]")},
		},
		"the Node's podCIDR besides a subnet": {
			Objects: rt.Objects{web, ranged}, Evidence: rt.Objects{emptyStore("subnets: ['fd00::/64'], podCIDRs: true")}, Want: want,
		},
		"only the Node's podCIDR": {Objects: rt.Objects{web, ranged}, Evidence: rt.Objects{emptyStore("")}, Want: want},
		"no range is known":       {Objects: rt.Objects{web}, Evidence: rt.Objects{emptyStore("")}, Incomplete: true, Gap: "host-local's range is not known"},
		"the configuration is not known": {
			Objects: rt.Objects{web}, Evidence: rt.Objects{cleared.With("parts: {host-local: null}, failures: {host-local: it is a riddle}")}, Incomplete: true, Gap: "it is a riddle",
		},
		"no evidence": {Objects: rt.Objects{web}, Incomplete: true},
	})
}
