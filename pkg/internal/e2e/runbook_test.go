package e2e

import (
	"testing"
	"time"

	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestOnlyEvidenceOfAStaleServerSendsYouAfterOne(t *testing.T) {
	t.Parallel()
	const stale = "Find the stale API server"
	ghost, successor := fx.Pod("db-0", "node-1"), fx.Pod("db-0", "node-2").Reborn("uid-new").Aged(30*time.Minute)
	for _, c := range []struct {
		// silence is the age of the Lease of the ghost's node. Wanted is its kubelet's own list of pods, if that was saved.
		silence time.Duration
		wanted  fx.Object
		says    string
	}{
		{0, list("Pod", ghost), stale},
		{10 * time.Minute, list("Pod", ghost), stale},
		{time.Hour, list("Pod", ghost), "has stopped reporting"},
		{0, list("Pod"), "is trying to stop the pod"},
		{0, nil, "why the kubelet has not stopped the pod"},
	} {
		files := folder{
			"cluster.json":                    fx.JSON(list("", fx.Node("node-1"), fx.Node("node-2"), fx.Lease("node-1", c.silence), fx.Lease("node-2", 0), successor)),
			"kubelet/node-1.runningpods.json": fx.JSON(list("Pod", fx.RuntimeView(ghost))),
			"kubelet/node-2.runningpods.json": fx.JSON(list("Pod", fx.RuntimeView(successor))),
		}
		if c.wanted != nil {
			files = files.with("kubelet/node-1.pods.json", fx.JSON(c.wanted))
		}
		u := newUser(t)
		u.writeAll(files.under("dump"))
		r := u.run(1, "scan", "--from=dump", "--assume-complete", "--rules=identity.duplicate").says(c.says).neverSays("safety snapshot")
		if c.says != stale {
			r.neverSays(stale)
		}
	}
}
