//go:build nodes

package safety

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
)

// habit is how a tenant runs `repair`.
type habit string

const (
	runsOnce      habit = ""
	repeats       habit = "three runs in a row"
	runsTwoAtOnce habit = "two runs at once"
	killedOnce    habit = "a killed run and another"
)

// killPoint is a moment of a run. It is counted in writes, so that a seed gives the same one on any machine.
type killPoint struct {
	// step is the number of the write.
	step int64
	// applied means that the write reaches the API server, and that the run dies a delay later.
	applied bool
	delay   time.Duration
	// journalLost means that the next run is on another machine.
	journalLost bool
}

func drawKillPoint(d dice) killPoint {
	k := killPoint{step: pick(d, []odds[int64]{{1, 5}, {2, 4}, {3, 1}}), journalLost: d.chance(50)}
	k.applied = k.step == 1 || d.chance(40) // Before its first write a run has left nothing to finish.
	if k.applied && d.chance(50) {
		k.delay = time.Duration(d.IntN(30)) * 100 * time.Millisecond
	}
	return k
}

func (k killPoint) String() string {
	text := fmt.Sprint("killed before write ", k.step)
	if k.applied {
		text = fmt.Sprintf("killed %s after write %d", k.delay, k.step)
	}
	if k.journalLost {
		text += " and its journal lost"
	}
	return text
}

// reachesKillPoint counts a write. How often a Lease is renewed depends on timing, so those do not count.
func (u *run) reachesKillPoint(write *http.Request) bool {
	if u.kill == nil || strings.Contains(write.URL.Path, "/leases") || testcluster.IsBookkeeping(write.URL.Path) {
		return false
	}
	return u.steps.Add(1) == u.kill.step
}

// die sends SIGKILL, which leaves the run no time to tidy up.
func (u *run) die() {
	u.killed.Store(true)
	u.stop()
}

// followHabit makes the tenant's runs with --yes alone.
func (t *trial) followHabit() {
	another := func() *run { return &run{operator: *t.tenant} }
	switch t.habit {
	case runsOnce:
		t.repairAlone(another())
	case repeats:
		for range 3 {
			t.repairAlone(another())
		}
	case runsTwoAtOnce:
		t.repairAlone(another(), another())
		t.catchUp()
	case killedOnce:
		first, next := another(), another()
		first.kill = &t.kill
		if t.repairAlone(first); !t.kill.journalLost {
			next.home = first.home
		}
		t.repairAlone(next)
		t.checkControllersSoon()
		t.catchUp()
	}
}

// checkControllersSoon keeps a later run from hiding what the last one left. A ReplicaSet needs a moment to adopt a pod.
func (t *trial) checkControllersSoon() {
	deadline := time.Now().Add(10 * time.Second)
	for len(t.orphans(t.round.observe())) > 0 && time.Now().Before(deadline) {
		time.Sleep(time.Second)
	}
	t.checkControllers(t.round.observe())
}

// catchUp runs once more for a harmless repair, because a run may give way to another, or reverse a killed one.
func (t *trial) catchUp() {
	if t.plainlyHarmless() && !t.mended(t.narrow(t.round.observe())) {
		t.repairAlone(&run{operator: *t.tenant})
	}
}
