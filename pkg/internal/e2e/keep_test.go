package e2e

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// meetAt holds each write until another of the same kind arrives, so that two runs have both
// passed their checks. The test fails if no two ever meet, because then there was no race.
func (w *world) meetAt(kind func(*http.Request) string) {
	var meetings sync.Map
	var met atomic.Bool
	w.t.Cleanup(func() {
		if !met.Load() {
			w.t.Error("the two runs never met at a write, so the race did not happen")
		}
	})
	w.Front.Intercept(func(out http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method != http.MethodGet && !testcluster.IsBookkeeping(r.URL.Path) && kind(r) != "" {
			// Once one run has lost, its writes never come.
			patience := 15 * time.Second
			if met.Load() {
				patience = 2 * time.Second
			}
			meeting, _ := meetings.LoadOrStore(kind(r), make(chan struct{}))
			select {
			case meeting.(chan struct{}) <- struct{}{}:
				met.Store(true)
			case <-meeting.(chan struct{}):
			case <-time.After(patience):
			}
		}
		next.ServeHTTP(out, r)
	})
}

func TestOppositeKeepsAtOnceLeaveOneWriter(t *testing.T) {
	t.Parallel()
	for name, plant := range map[string]func(*world) (rival string){
		"two pods": func(*world) string { return "default/restore" },
		"three pods": func(w *world) string {
			w.Create(fx.Pod("backup", "node-2").Using("data"))
			return "default/restore"
		},
		"two namespaces": func(w *world) string {
			must(w.t, w.ForceDelete(w.Find("v1", "Pod", "default/restore")))
			w.Create(fx.New("v1", "Namespace", "shop"))
			w.Create(fx.Volume("pv-2", fx.CSI("vol-1")).BoundTo(w.Create(fx.Claim("shop/data", "pv-2"))))
			return "shop/" + w.Create(fx.Pod("shop/restore", "node-2").Using("data")).Name()
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := simulated(t)
			w.plantDoubleMount()
			choices := []string{"default/db", plant(w)}
			w.meetAt(func(r *http.Request) string { return r.URL.Path[strings.LastIndex(r.URL.Path, "/"):] })
			var both sync.WaitGroup
			runs := make([]result, len(choices))
			for i, keep := range choices {
				both.Go(func() { runs[i] = w.try("repair", "--yes", "--rules=volume.double-mount", "--keep", keep) })
			}
			both.Wait()
			left := slices.DeleteFunc(slices.Clone(choices), func(key string) bool { return !testcluster.Ready(w.Find("v1", "Pod", key)) })
			if len(left) != 1 || runs[0].code > 1 || runs[1].code > 1 {
				t.Fatalf("left: %q\n%s\n%s", left, runs[0], runs[1])
			}
			winner := slices.Index(choices, left[0])
			runs[winner].says("repaired Evict")
			runs[1-winner].neverSays("repaired Leave")
		})
	}
}

func TestAnUnfinishedKeepCanBeWithdrawn(t *testing.T) {
	w := controlled(t)
	w.plantDoubleMount()
	w.Create(fx.New("policy/v1", "PodDisruptionBudget", "default/restore").With("spec: {minAvailable: 1, selector: {matchLabels: {guarded: 'yes'}}}"))
	w.Patch(w.Find("v1", "Pod", "default/restore"), "metadata: {labels: {guarded: 'yes'}}")

	w.run(1, "repair", "--dry-run=server", "--keep", "default/db").says("dropped", "PodDisruptionBudget")
	if len(w.choices()) != 0 {
		t.Fatal("a dry run recorded its choice")
	}
	w.run(1, "repair", "--yes", "--keep", "default/db").says("dropped", "PodDisruptionBudget")
	w.writes()
	withdraw := w.run(1, "repair", "--yes", "--keep", "default/restore").says("has chosen to keep default/db").commands("kubectl delete lease")
	if w.wroteNothing(); len(withdraw) != 1 {
		t.Fatalf("commands: %q", withdraw)
	}
	w.admin.shell(0, withdraw[0])
	w.run(0, "repair", "--yes", "--keep", "default/restore")
	w.wrote("EVICT pods/db")
	w.Await("the garbage collector to remove the Lease", func() bool { return len(w.choices()) == 0 })
}

func TestAWithdrawnChoiceEvictsNoOne(t *testing.T) {
	w := simulated(t)
	w.plantDoubleMount()
	w.Front.Intercept(func(out http.ResponseWriter, r *http.Request, next http.Handler) {
		if choices := w.choices(); request("EVICT pods/restore")(r) && len(choices) > 0 {
			w.Delete(choices[0])
			testcluster.Fail(out, http.StatusTooManyRequests, "try again")
			return
		}
		next.ServeHTTP(out, r)
	})
	w.run(1, "repair", "--yes", "--keep", "default/db").says("dropped", "has reverted the change")
	w.wrote("EVICT pods/restore") // The one that was turned away.
	w.expect(mountFinding)
}

func TestAChoiceThatWentWithItsPodDoesNotStopTheNextEviction(t *testing.T) {
	w := simulated(t)
	w.plantDoubleMount()
	backup := w.Create(fx.Pod("backup", "node-2").Using("data"))
	w.before(request("EVICT pods/backup"), func() { // As the garbage collector would, at its quickest.
		for _, choice := range w.choices() {
			if strings.Contains(fx.JSON(choice.Field("metadata", "ownerReferences")), backup.UID()) {
				w.Delete(choice)
			}
		}
	})
	w.run(0, "repair", "--yes", "--keep", "default/db")
	if w.wrote("EVICT pods/backup", "EVICT pods/restore"); len(w.choices()) != 1 {
		t.Errorf("%d choices are on record", len(w.choices()))
	}
}

func (w *world) choices() []fx.Object {
	return w.List("coordination.k8s.io/v1", "Lease", "metadata.namespace=default")
}

func TestTheKeptPodMustSurvive(t *testing.T) {
	w := simulated(t)
	w.plantDoubleMount()
	db, restore := w.Get(fx.Pod("db", "")), w.Get(fx.Pod("restore", ""))
	link := w.Create(fx.New("v1", "ConfigMap", "default/link").OwnedBy(restore))
	w.Patch(db, "metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: link, uid: %s}]}", link.UID())
	w.admin.run(1, "repair", "--yes", "--keep", "default/db").says("would be deleted with it")
	w.run(1, "repair", "--yes", "--keep", "default/db").says("ConfigMap link, which could not be read")
	w.wroteNothing()

	w.Patch(db, "metadata: {ownerReferences: []}")
	w.before(request("EVICT pods/restore"), func() { w.Delete(db) })
	w.run(4, "repair", "--yes", "--keep", "default/db").says("has been deleted too")
}

func TestARepairWithFewRulesGivesNoAllClear(t *testing.T) {
	w := simulated(t)
	w.plantDoubleMount()
	w.run(0, "repair", "--yes", "--keep", "default/db", "--rules=volume").says("Not all rules were run")
}
