package e2e

import (
	"testing"
	"time"

	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

const outOfServiceTaint = "spec: {taints: [{key: node.kubernetes.io/out-of-service, effect: NoExecute}]}"

func TestAFenceThatIsNotPlannedIsExplained(t *testing.T) {
	t.Parallel()
	dead, alive := fx.Node("node-1").Readiness("Unknown", time.Hour), fx.Node("node-2")
	web := fx.Pod("web", "node-1")
	db := fx.Pod("db-0", "node-1").OwnedBy(fx.Workload("StatefulSet", "db", 1, fx.Pod("db", "")))
	fenced := dead.With(outOfServiceTaint)
	for says, c := range map[string]struct {
		objects []fx.Object
		flags   []string
	}{
		"no fence is needed":               {objects: []fx.Object{dead, web}},
		"is already fenced":                {objects: []fx.Object{fenced, web}},
		"the node is Ready":                {objects: []fx.Object{fx.Node("node-1"), web}},
		"its Node object has been deleted": {objects: []fx.Object{web, fx.Pod("other", "node-2")}},
		"renewed its Lease":                {objects: []fx.Object{dead, db, fx.Lease("node-1", 0)}},
		"a fence alone would not resolve":  {objects: []fx.Object{dead, db.With("spec: {tolerations: [{operator: Exists}]}")}},
		"the ignore file hides":            {objects: []fx.Object{dead, db}, flags: []string{"--ignore-file=ignore.yaml"}},
		"-n limits this run":               {objects: []fx.Object{dead, db}, flags: []string{"-n", "shop"}},
		"be checked: identity.stranded":    {objects: []fx.Object{dead, db}, flags: []string{"--skip=identity"}},
	} {
		u := newUser(t).piping(fx.JSON(list("", append(c.objects, alive, fx.Lease("node-2", 0))...)))
		u.write("ignore.yaml", "{apiVersion: safety/v1, kind: IgnoreFile, ignore: [{rule: identity.stranded, reason: known}]}")
		u.try(append([]string{"repair", "--from=-", "--assume-complete", "--powered-off=node-1", "--fence"}, c.flags...)...).
			says("0 repairs", "--powered-off node-1: ", says).neverSays("that the machine is powered off, add", "verify that it is off", "make sure that the machine is powered off", "check that it is off")
	}
}

func TestAFenceThatStaysIsExplained(t *testing.T) {
	t.Parallel()
	const stays = "taint stays on node-1"
	planFor := func(node fx.Object) result {
		cluster := list("", node, fx.Node("node-2"), fx.Lease("node-2", 0), fx.Pod("web", "node-2"))
		return newUser(t).piping(fx.JSON(cluster)).try("repair", "--from=-", "--assume-complete", "--rules=volume.out-of-service-live")
	}
	dead := fx.Node("node-1").Readiness("Unknown", time.Hour)
	planFor(dead.With(outOfServiceTaint)).says("0 repairs", stays)
	planFor(dead).says("0 repairs").neverSays(stays)
	planFor(fx.Node("node-1").With(outOfServiceTaint)).says("volume.out-of-service-live").neverSays(stays)
}

func TestAFenceThatNothingNeedsIsNotADeadEnd(t *testing.T) {
	w := simulated(t)
	w.kubelets[0].Die()
	fence := []string{"repair", "--yes", "--powered-off=node-1", "--fence"}
	w.run(0, fence...).says("no fence is needed").neverSays("make sure that the machine is powered off")
	if notes := w.run(0, append(fence, "-o", "json")...).plan().Notes; len(notes) != 1 {
		t.Errorf("want one note: %q", notes)
	}
	w.wroteNothing()
}
