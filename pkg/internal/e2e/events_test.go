package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// ourEvents lists the Events of one reason on objects of one name.
func (w *world) ourEvents(reason, name string) []fx.Object {
	return w.List("v1", "Event", "reason="+reason, "involvedObject.name="+name)
}

func TestWatchPutsEventsOnTheObjects(t *testing.T) {
	w := watched(t)
	w.plantDoubleMount()
	refused := w.watch("--events")
	refused.awaitLog("kubectl safety rbac --events")
	refused.stop()

	w.grant(w.printedRoles("--events")...)
	first, second := w.watch("--events"), w.watch("--events")
	for _, name := range []string{"db", "restore", "pv-1"} {
		w.Await("both replicas to write one Event on "+name, func() bool {
			events := w.ourEvents(state.FindingReason, name)
			return len(events) == 1 && fmt.Sprint(events[0].Field("count")) == "2"
		})
	}
	described := w.admin.shell(0, "kubectl describe pod db").says("Warning SafetyFinding", "volume.double-mount on disk.csi.test:vol-1 (critical)")
	_, command, _ := strings.Cut(described.stdout, "For details, run: ")
	w.shell(1, command).says("volume.double-mount", "pv-1")

	w.healDoubleMount()
	w.Await("the end of it", func() bool { return len(w.ourEvents(state.ResolvedReason, "db")) == 1 })
	first.stop()
	second.stop()
	for _, write := range w.Front.Writes() {
		if !strings.Contains(write.Path, "/events") {
			t.Errorf("%s %s", write.Method, write.Path)
		}
	}
}

func TestLongTenThousandFindingsGiveFewSeriesAndEvents(t *testing.T) {
	const leaks, mostEvents = 10_000, 200
	w := watched(t)
	w.grant(w.printedRoles("--events")...)
	// Each pool is one object, which stands for many.
	for network := range leaks / 200 {
		leaking := fx.Pool(fmt.Sprintf("10.1.%d.0/24", network))
		for key := 1; key <= 200; key++ {
			leaking = leaking.Allocating(key, fmt.Sprint("gone-", network, "-", key))
		}
		w.Create(leaking)
	}
	v := w.watch("--events", "--rules=whereabouts.orphan,volume")
	w.Await("the Events", func() bool { return len(w.List("v1", "Event")) >= mostEvents })

	// A flood hides nothing that is worse.
	w.plantDoubleMount()
	w.Await("the Event on the pod", func() bool { return len(w.ourEvents(state.FindingReason, "db")) == 1 })
	code, page := v.get("/metrics")
	v.stop()
	if series := strings.Count(page, "\nkubectl_safety_"); code != http.StatusOK || series > 1500 || !strings.Contains(page, `object="`) {
		t.Errorf("/metrics gave %d, with %d series", code, series)
	}
	if open, events := len(v.open()), len(w.List("v1", "Event")); open != leaks+1 || events > mostEvents+5 {
		t.Errorf("%d findings gave %d Events", open, events)
	}
}
