package volume

import (
	"crypto/sha256"
	"testing"
	"time"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestAMountThatOutlivedItsPod(t *testing.T) {
	claim := fx.Claim("data", "pv-1")
	driver := fx.New("storage.k8s.io/v1", "CSIDriver", "disk.csi.test").With("spec: {attachRequired: false}")
	old, next := fx.PendingPod("old", "node-1").Using("data").RunningFor(time.Hour), fx.PendingPod("next", "node-2").Using("data")
	const path = "/var/lib/kubelet/pods/uid-old/volumes/kubernetes.io~csi/pv-1/mount"
	mounted := func(more string) fx.Object {
		return rt.NodeEvidence("node-1", "mounts: [{path: %q, podUID: uid-old, volume: pv-1, %s}]", path, more)
	}
	staged := rt.NodeEvidence("node-1", "mounts: [{path: /staged, driver: disk.csi.test, handleHash: '%x'}]", sha256.Sum256([]byte("vol-1")))
	with := func(proof fx.Object, want string, objects ...fx.Object) rt.Case {
		c := rt.Case{Objects: append(objects, claim, driver, fx.Volume("pv-1", fx.CSI("vol-1")).BoundTo(claim)), Evidence: rt.Objects{proof}, Rules: []string{doubleMount.ID, orphanMount.ID}}
		if want != "" {
			c.Want, c.Steps = []string{want + " disk.csi.test:vol-1"}, []string{}
		}
		return c
	}
	twice := with(mounted(""), "critical volume.double-mount", next.RunningFor(time.Hour))
	twice.Says = "pods/uid-next/volumes/kubernetes.io~csi/pv-1/mount"
	outdated := with(mounted("").With("time: %q", fx.Ago(30*time.Minute)), "critical? volume.double-mount", next.RunningFor(time.Hour))
	outdated.Incomplete = true
	alone := with(mounted(""), "warning volume.orphan-mount")
	alone.Says = "$ umount '" + path
	rt.Run(t, Plugin(), map[string]rt.Case{
		"a writer elsewhere": twice, "nobody else": alone,
		"only the node's own mount":    with(staged, "critical volume.double-mount", next.RunningFor(time.Hour)),
		"old evidence":                 outdated,
		"the writer started later":     with(mounted(""), "warning volume.orphan-mount", next.RunningFor(time.Second)),
		"a finished pod explains none": with(mounted(""), "warning volume.orphan-mount", fx.PendingPod("job", "node-1").Using("data").Finished(time.Hour)),

		"a hand-over since":   with(mounted("managed: true"), "", next.RunningFor(time.Second)),
		"the pod terminates":  with(mounted(""), "", old.Finished(time.Minute).Deleted(0), next.RunningFor(time.Hour)),
		"the pod is starting": with(staged, "", fx.PendingPod("new", "node-1").Using("data")),
	})
}

func TestADiskInUseWithoutAPod(t *testing.T) {
	claim, waiting := fx.Claim("data", "pv-1"), fx.PendingPod("next", "node-2").Using("data")
	node := fx.Node("node-1").With("status: {volumesInUse: ['kubernetes.io/csi/disk.csi.test^vol-1']}")
	with := func(objects ...fx.Object) rt.Objects {
		return append(objects, claim, fx.Volume("pv-1", fx.CSI("vol-1")).BoundTo(claim), node, fx.Attachment("pv-1", "node-1"))
	}
	stopping := fx.Event(fx.Pod("old", "node-1"), "Killing", "Stopping container app")
	rt.Run(t, Plugin(), map[string]rt.Case{
		"a pod has waited": {Objects: with(waiting, stopping), Want: []string{"warning volume.orphan-mount disk.csi.test:vol-1"}, Says: "safety collect node-1"},
		"a hand-over":      {Objects: with(waiting.Aged(20*time.Second), stopping)},
		"a scale-down":     {Objects: with(stopping)},
	})
}
