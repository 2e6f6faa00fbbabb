package volume

import (
	"slices"
	"testing"
	"time"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestBlocked(t *testing.T) {
	claim := fx.Claim("data", "pv-1")
	waiting, holder, attached := fx.PendingPod("new", "node-2").Using("data"), fx.PendingPod("old", "node-1").Using("data").RunningFor(time.Hour), fx.Attachment("pv-1", "node-1")
	with := func(objects ...fx.Object) rt.Objects {
		return slices.Concat(rt.Objects{claim, fx.Volume("pv-1", fx.CSI("vol-1")).BoundTo(claim), waiting}, objects)
	}
	watched := fx.Event(waiting, "FailedMount", `MountVolume.MountDevice failed for volume "pv-1" : rbd image pool/a is still being used`)
	refused := func(wording string) fx.Object {
		return fx.Event(waiting, "FailedAttachVolume", wording+` for volume "pv-1" Volume is already used by pod(s) old`).Aged(time.Hour)
	}
	rule, want := []string{"volume.blocked"}, []string{"warning volume.blocked default/new"}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"its event has expired":    {Objects: with(holder, attached), Want: want, Says: "in use by pod default/old on node-1"},
		"Ceph has a watcher":       {Objects: with(watched.Aged(time.Hour)), Want: want, Says: "still being used"},
		"Kubernetes 1.34 says why": {Objects: with(holder, attached, refused("Multi-Attach error")), Want: want, Says: "Multi-Attach error"},
		"Kubernetes 1.37 says why": {Objects: with(holder, attached, refused("Waiting for detach")), Want: want, Says: "Waiting for detach"},
		"the holder's Node is deleted": {
			Objects: with(fx.Attachment("pv-1", "node-9")), Want: append(want, "warning volume.stuck-attachment pv-1-on-node-9"), Says: "kubectl delete volumeattachment pv-1-on-node-9",
		},

		"a hand-over":           {Objects: with(holder, attached, waiting.Aged(time.Minute))},
		"refused only just now": {Objects: with(watched)},
		"on the holder's node":  {Objects: with(holder, attached, waiting.With("spec: {nodeName: node-1}"))},
		"it waits for an image": {Objects: with(fx.Attachment("pv-1", "node-2"))},

		"only an unread event would tell": {Objects: with(watched.Aged(time.Hour)), Forbidden: state.Events.Kind, Rules: rule, Incomplete: true},
		"an unread event adds nothing":    {Objects: with(holder, attached), Forbidden: state.Events.Kind, Rules: rule, Want: want},
	})
}

func TestAVolumeThatIsTiedToADeadNode(t *testing.T) {
	claim := fx.Claim("data", "pv-1")
	local := fx.Volume("pv-1", "local: {path: /mnt/a}").BoundTo(claim).
		With("spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-1]}]}]}}}")
	objects := rt.Objects{claim, local, fx.PendingPod("db-0", "").Using("data")}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"the node is dead": {Objects: append(objects, fx.Node("node-1").Readiness("Unknown", time.Minute)), Want: []string{"warning volume.held-by-dead-node path:/mnt/a@node-1"}},
		"the node is up":   {Objects: objects},
	})
}

func TestClaimsAloneShowADoubleMount(t *testing.T) {
	writer := func(name, node string) fx.Object {
		return fx.PendingPod(name, node).Using("data").RunningFor(time.Hour)
	}
	claim := fx.Claim("data", "pv-1")
	with := func(objects ...fx.Object) rt.Case {
		return rt.Case{Objects: append(objects, writer("a", "node-1")), Forbidden: state.Volumes.Kind, Incomplete: true}
	}
	twice := with(claim, writer("b", "node-2"))
	twice.Want = []string{"warning? volume.double-mount pv-1"}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"two nodes": twice, "one node": with(claim, writer("b", "node-1")),
		"ReadWriteMany": with(claim.With("spec: {accessModes: [ReadWriteMany]}"), writer("b", "node-2")),
	})
}
