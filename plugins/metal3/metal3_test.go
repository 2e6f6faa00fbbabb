package metal3_test

import (
	"strings"
	"testing"
	"time"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
	"github.com/kubectl-safety/kubectl-safety/plugins/all"
	"github.com/kubectl-safety/kubectl-safety/plugins/identity"
	"github.com/kubectl-safety/kubectl-safety/plugins/whereabouts"
)

var (
	dead = fx.Node("node-1").Readiness("Unknown", time.Hour)
	off  = fx.New("metal3.io/v1alpha1", "BareMetalHost", "metal/rack-4").With("spec: {online: false}, status: {poweredOn: false}")
)

func provided(id string) fx.Object { return dead.With("spec: {providerID: %q}", id) }

// A machine that is shown to be off leaves the scan complete. Any other leaves it incomplete.
func TestWhatAHostShows(t *testing.T) {
	shows := func(says string, isOff bool, objects ...fx.Object) rt.Case {
		return rt.Case{Objects: objects, Want: []string{"info identity.uninspected-node node-1"}, Says: says, Incomplete: !isOff}
	}
	const keptOff = "BareMetalHost metal/rack-4 is powered off, and keeps it off"
	node := provided("metal3://metal/rack-4/machine-1")
	rt.Run(t, identity.Plugin(), map[string]rt.Case{
		"named in the provider ID":   shows(keptOff, true, node, off),
		"its UID is the provider ID": shows(keptOff, true, provided("metal3://uid-rack-4"), off),
		"OpenShift":                  shows(keptOff, true, provided("baremetalhost:///metal/rack-4/uid-rack-4"), off),
		"its UID is a label":         shows(keptOff, true, dead.Label("metal3.io/uuid", "uid-rack-4"), off),

		"it is on":              shows("is powered on", false, node, off.With("status: {poweredOn: true}")),
		"it is about to start":  shows("will power it on again", false, node, off.With("spec: {online: true}")),
		"the host is paused":    shows("the host is paused", false, node, off.Annotate("baremetalhost.metal3.io/paused", "")),
		"the host is detached":  shows("the host is detached", false, node, off.Annotate("baremetalhost.metal3.io/detached", "")),
		"the host has an error": shows("power management error", false, node, off.With("status: {errorType: power management error}")),
		"it must stay on":       shows("has disablePowerOff set", false, node, off.With("spec: {disablePowerOff: true}")),
		"it is unmanaged":       shows("has not contacted", false, node, off.With("status: {provisioning: {state: unmanaged}}")),
		"only the name fits":    shows("only by its name", false, dead, off.With("status: {hardware: {hostname: node-1}}")),
		"a host was replaced":   shows("", false, provided("baremetalhost:///metal/rack-4/an-earlier-uid"), off),
	})
}

func TestWhatAHostMeansForAFence(t *testing.T) {
	set := fx.Workload("StatefulSet", "db", 1, fx.Pod("db", ""))
	fence := func(host fx.Object, attest rt.Attestations, blocked string) rt.Case {
		attest.Fence = true
		c := rt.Case{
			Objects: rt.Objects{set, fx.Pod("db-0", "node-1").OwnedBy(set), provided("metal3://uid-rack-4"), host},
			Rules:   []string{"identity.stranded"}, Attest: attest, Want: []string{"warning identity.stranded default/db-0"}, Blocked: blocked,
		}
		if blocked == "" {
			c.Steps = []string{"patch Node node-1", "wait Node node-1"}
		}
		return c
	}
	named := []string{"node-1"}
	on := off.With("spec: {online: true}, status: {poweredOn: true}")
	overruled := fence(on, rt.Attestations{PoweredOff: named, Uninspected: named}, "")
	rt.Run(t, identity.Plugin(), map[string]rt.Case{
		"off, and not confirmed":  fence(off, rt.Attestations{}, "--powered-off node-1"),
		"off, and confirmed":      fence(off, rt.Attestations{PoweredOff: named}, ""),
		"on":                      fence(on, rt.Attestations{PoweredOff: named}, "is refused: Metal3 reports that BareMetalHost metal/rack-4 is powered on"),
		"on, and all is accepted": fence(on, rt.Attestations{PoweredOff: named, Uninspected: []string{"all"}}, "--accept-uninspected node-1"),
		"on, and overruled":       overruled,
		"on, but paused":          fence(on.Annotate("baremetalhost.metal3.io/paused", ""), rt.Attestations{PoweredOff: named}, ""),
	})
	if plan := fx.JSON(overruled.Plan(t, all.Plugins()).Repairs); !strings.Contains(plan, "is powered on. If that is true") {
		t.Errorf("the plan does not warn: %s", plan)
	}
}

func TestAHostThatIsOnKeepsItsIPs(t *testing.T) {
	leak := func(host fx.Object) rt.Case {
		return rt.Case{
			Objects: rt.Objects{fx.Pool("10.1.0.0/24").Allocating(5, "gone"), provided("metal3://uid-rack-4"), host},
			Rules:   []string{"whereabouts.orphan"}, Attest: rt.Attestations{PoweredOff: []string{"node-1"}},
			Want: []string{"warning whereabouts.orphan kube-system/10.1.0.0-24/5"},
		}
	}
	isOn, isOff := leak(off.With("status: {poweredOn: true}")), leak(off)
	isOn.Blocked = "is powered on"
	isOff.Steps = []string{"hold Lease kube-system/whereabouts", "patch IPPool kube-system/10.1.0.0-24"}
	rt.Run(t, whereabouts.Plugin(), map[string]rt.Case{"on": isOn, "off": isOff})
}
