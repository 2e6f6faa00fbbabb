package e2e

import (
	"strings"
	"testing"

	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestEvidenceThatCannotBeRead(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	const whole = `{"apiVersion": "safety/v1", "kind": "NodeEvidence", "format": 1, "node": "node-9", "bootID": "b", "parts": {"sandboxes": []}, "time": "2030-01-01T00:00:00Z"}`
	conforms(t, whole)
	for content, want := range map[string]string{
		whole[:len(whole)-40]: "truncated",
		"apiVersion: safety/v1\nbootID: b\nformat: 1\nkind: NodeEvidence\nnode: node-9\nparts:\n  sandboxes: []\n": "truncated",
		strings.Replace(whole, `"format": 1`, `"format": 2`, 1):                                                    "upgrade kubectl safety",
		fx.JSON(fx.Node("node-1")): "not node evidence",
		"":                         "empty",
	} {
		u.run(2, "repair", "--yes", "--evidence", u.write("evidence.json", content)).says("--evidence", "evidence.json", want)
	}
	demo := inRepository(t, demoCluster)
	u.run(1, "scan", "--from", demo, "--evidence", u.write("evidence.json", "\uFEFF"+whole+"\r\n")).says("the node evidence of node-9 was not used: there is no such Node")
	u.run(2, "collect").says("--all, or --local")
	u.run(2, "collect", "node-1").says("--image is missing", "over SSH")
}

// The files are cut down from a cluster with a real CSI driver, whose unmounts failed under two force-deleted pods.
func TestAStuckUnmountAsRecorded(t *testing.T) {
	t.Parallel()
	r := newUser(t).run(1, "scan", "--from", testdata(t, "stuck-unmount"), "--assume-complete", "--rules=volume.orphan-mount", "-o", "json").says("safety collect node-1")
	r.finds("volume.orphan-mount hostpath.csi.k8s.io:vol-2", "volume.orphan-mount node-1")
}
