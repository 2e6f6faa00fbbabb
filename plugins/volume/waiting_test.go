package volume

import (
	"slices"
	"testing"
	"time"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// repeated is an event that was first sent, and last, some time ago.
func repeated(about fx.Object, reason, message string, first, last time.Duration) fx.Object {
	return fx.Event(about, reason, message).Aged(first).With("metadata: {name: 'sent-%d'}, lastTimestamp: %q", first, fx.Ago(last))
}

func TestNotMounted(t *testing.T) {
	const (
		ofVolume     = `MountVolume.MountDevice failed for volume "pv-1" : `
		unregistered = ofVolume + "driver name disk.csi.test not found in the list of registered CSI drivers"
		gaveUp       = "Unable to attach or mount volumes: unmounted volumes=[data]: timed out waiting for the condition"
	)
	app := fx.PendingPod("app", "node-1").Using("data").Waiting("ContainerCreating", "")
	failing := func(message string, first, last time.Duration) fx.Object {
		return repeated(app, "FailedMount", message, first, last)
	}
	unknown := failing(ofVolume+"the moon is full", time.Hour, 0)
	attaching := fx.Attachment("pv-1", "node-1").Aged(6 * time.Minute).With("status: {attached: false, attachError: {message: the moon is new}}")
	holder := fx.Pod("old", "node-2").Using("data")
	refused := repeated(app, "FailedAttachVolume", `Multi-Attach error for volume "pv-1" Volume is already used by pod(s) old`, time.Hour, time.Hour)
	want := []string{"warning volume.not-mounted default/app"}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"an unknown error is quoted":      {Objects: with(app, unknown), Want: want, Says: "cannot mount PVC data on node-1: the moon is full."},
		"a known one gets its cause":      {Objects: with(app, failing(unregistered, time.Hour, 0)), Want: want, Says: "because"},
		"a timeout hides no error":        {Objects: with(app, failing(ofVolume+"the moon is full", time.Hour, time.Minute), failing(gaveUp, 50*time.Minute, 0)), Want: want, Says: ": the moon is full."},
		"an error that it has got past":   {Objects: with(app, failing(ofVolume+"wrong fs type, bad option, bad superblock", time.Hour, 40*time.Minute), failing(ofVolume+"the moon is full", 39*time.Minute, 0)), Want: want, Says: "on node-1: the moon is full."},
		"a mount that hangs in silence":   {Objects: with(app), Want: want, Says: "cannot mount PVC data"},
		"after a reboot":                  {Objects: with(fx.Pod("app", "node-1").Using("data").WithoutSandbox(time.Hour), unknown), Want: want},
		"the attacher's error, not ours":  {Objects: with(app, attaching, failing(gaveUp, time.Hour, 0)), Want: want, Says: "to attach to node-1: the moon is new."},
		"events that cannot be read":      {Objects: with(app, unknown), Forbidden: state.Events.Kind, Incomplete: true},
		"an old attachment names the pod": {Objects: with(app, attaching.Aged(time.Hour)), Want: []string{"warning volume.stuck-attachment pv-1-on-node-1"}, Says: "Pod default/app is waiting for the volume."},

		"four minutes of errors":                  {Objects: with(app, failing(unregistered, 4*time.Minute, 0))},
		"the errors of an earlier pod":            {Objects: with(app.Reborn("new").Aged(time.Minute), unknown)},
		"it has gone on to its image":             {Objects: with(app, failing(unregistered, time.Hour, 50*time.Minute), fx.Event(app, "Pulling", "Pulling image"))},
		"it has gone on to its sandbox":           {Objects: with(app, failing(unregistered, time.Hour, time.Minute), fx.Event(app, "FailedCreatePodSandBox", "no"))},
		"the disk has only just been handed over": {Objects: with(app, refused, fx.Attachment("pv-1", "node-1").Aged(10*time.Second))},
		"a missing ConfigMap":                     {Objects: with(app, failing(`MountVolume.SetUp failed for volume "settings" : configmap "settings" not found`, time.Hour, 0))},
		"the last pod has a long goodbye":         {Objects: with(app, refused, holder.Deleted(-time.Minute), fx.Attachment("pv-1", "node-2"))},
		"a running pod's Secret is remade":        {Objects: with(fx.Pod("app", "node-1").Using("data"), unknown)},
	})
}

func TestNotProvisioned(t *testing.T) {
	claim := fx.PendingClaim("data", "disk.csi.test")
	app := fx.PendingPod("app", "").Using("data")
	unbound := app.Unschedulable("0/2 nodes are available: pod has unbound immediate PersistentVolumeClaims.")
	failure := repeated(claim, "ProvisioningFailed", "the moon is full", time.Hour, time.Minute)
	reminder := repeated(claim, "ExternalProvisioning", "Waiting for a volume to be created either by the external provisioner 'disk.csi.test' or manually by the system administrator.", 2*time.Hour, 0)
	want := []string{"warning volume.not-provisioned default/app"}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"the provisioner fails":      {Objects: rt.Objects{unbound, claim, failure, reminder}, Want: want, Says: "is not bound to a PV: the moon is full."},
		"while the scheduler waits":  {Objects: rt.Objects{app, claim, failure}, Want: want},
		"a new PVC":                  {Objects: rt.Objects{unbound, claim.Aged(time.Minute), failure}},
		"no pod uses it":             {Objects: rt.Objects{claim, failure}},
		"its pod has no room to run": {Objects: rt.Objects{app.Unschedulable("0/2 nodes are available: 2 Insufficient cpu."), claim}},
	})
}

func TestAnAttachmentToANodeThatWasJustDeleted(t *testing.T) {
	left := with(fx.Attachment("pv-1", "node-9"), fx.NodeEvent("node-9", "RemovingNode", time.Minute))
	successor := fx.PendingPod("app", "node-1").Using("data").Aged(time.Minute)
	rule := []string{"volume.stuck-attachment"}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"a pod waits":  {Objects: append(slices.Clip(left), successor), Rules: rule, Want: []string{"warning volume.stuck-attachment pv-1-on-node-9"}, Says: "Pod default/app is waiting for the volume."},
		"no pod waits": {Objects: left, Rules: rule, Want: []string{"info volume.stuck-attachment pv-1-on-node-9"}},
	})
}
