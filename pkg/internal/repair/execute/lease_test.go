package execute

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/plan"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

var locked = one.With("spec: {locked: true}")

func (w *world) holder() string { return w.get(newLease()).Text("spec", "holderIdentity") }

func (w *world) isOurs() bool { return strings.HasPrefix(w.holder(), kube.Name+"/") }

// allocate holds the Lease as an allocator does, renewing it for a while. It does not give it up.
func (w *world) allocate(renewing time.Duration) {
	lease := newLease().With("spec: {holderIdentity: allocator, leaseDurationSeconds: 1}")
	w.put(lease)
	go func() {
		for end := time.Now().Add(renewing); time.Now().Before(end); {
			if kube.Sleep(w.t.Context(), 500*time.Millisecond) != nil {
				return
			}
			if w.holder() != "allocator" {
				w.t.Errorf("%s took a Lease that was being renewed", w.holder())
			}
			w.put(lease)
		}
	}()
}

func TestManyWritesGoInBatchesUnderShortHolds(t *testing.T) {
	for name, c := range map[string]struct {
		latency, timePerRead time.Duration
		leastHolds           int
	}{
		"a quick server": {leastHolds: 2},
		// Eight writes go at once, so fifty would take too long for one hold.
		"slow writes": {latency: time.Second, leastHolds: 3},
		// No write starts before the whole batch has been read, so only a smaller batch gets anywhere.
		"slow reads": {timePerRead: 200 * time.Millisecond, leastHolds: 4},
	} {
		t.Run(name, func(t *testing.T) {
			var many []fx.Object
			for i := range maxBatch + 20 {
				many = append(many, newTicket(fmt.Sprint("t", i)).With("spec: {locked: true}"))
			}
			inWorld(t, many, func(w *world) {
				w.timePerRead = c.timePerRead
				holds := w.timeHolds(c.latency)
				w.repair(api.Repaired, "")
				for _, ticket := range many {
					w.hasMarks(ticket, "first")
				}
				if len(*holds) < c.leastHolds || slices.Max(*holds) > plan.HoldLimit || w.holder() != "" {
					w.t.Errorf("the holds took %v, and the Lease is now held by %q", *holds, w.holder())
				}
			})
		})
	}
}

// timeHolds delays the writes to tickets, and fails the test if one lands without the Lease.
func (w *world) timeHolds(latency time.Duration) *[]time.Duration {
	var mutex sync.Mutex
	var holds []time.Duration
	var since time.Time
	w.intercept = func(c call, pass func() *http.Response) (*http.Response, error) {
		if !c.isLease() {
			time.Sleep(latency)
			if !w.isOurs() {
				w.t.Errorf("%s was written without the Lease", c.path)
			}
			return pass(), nil
		}
		mutex.Lock()
		defer mutex.Unlock()
		before, response := w.isOurs(), pass()
		switch {
		case !before && w.isOurs():
			since = time.Now()
		case before && !w.isOurs():
			holds = append(holds, time.Since(since))
		}
		return response, nil
	}
	return &holds
}

func TestALeaseIsTakenOnlyOnceItsHolderHasStoppedRenewing(t *testing.T) {
	inWorld(t, []fx.Object{locked}, func(w *world) {
		const renewing = 20 * time.Second
		began := time.Now()
		w.allocate(renewing)
		w.onWrite(func(_ int, pass func() *http.Response) (*http.Response, error) {
			// A duration of 1 s may stand for 1.5 s.
			if expired := time.Since(began) > renewing+1500*time.Millisecond; !expired || !w.isOurs() {
				w.t.Errorf("it wrote after %s, when %q held the Lease", time.Since(began), w.holder())
			}
			return pass(), nil
		})
		w.repair(api.Repaired, "")
		w.hasMarks(locked, "first")
	})
}

func TestALeaseThatStaysBusyFailsTheRepair(t *testing.T) {
	inWorld(t, []fx.Object{locked}, func(w *world) {
		w.allocate(time.Hour)
		w.repair(api.Failed, "the Lease is locked by allocator")
		w.hasMarks(locked)
	})
}

func TestNoWriteStartsAfterTheLeaseIsLost(t *testing.T) {
	twice := locked.With("spec: {wanted: [first, second]}")
	t.Run("an allocator takes it", func(t *testing.T) {
		inWorld(t, []fx.Object{twice}, func(w *world) {
			w.onWrite(func(_ int, pass func() *http.Response) (*http.Response, error) {
				w.allocate(time.Hour)
				time.Sleep(2 * renewEvery)
				return pass(), nil
			})
			w.repair(api.Failed, "the Lease is locked by allocator")
			w.hasMarks(twice, "first")
		})
	})
	t.Run("its renewals do not arrive", func(t *testing.T) {
		inWorld(t, []fx.Object{twice}, func(w *world) {
			var cutOff atomic.Bool
			w.intercept = func(c call, pass func() *http.Response) (*http.Response, error) {
				switch {
				case !c.isLease():
					cutOff.Store(true)
					time.Sleep(renewalValid + renewEvery)
				case cutOff.Load():
					return nil, errNoReply
				}
				return pass(), nil
			}
			w.repair(api.Failed, "could not acquire Lease")
			w.hasMarks(twice, "first")
		})
	})
}

func TestAfterAWriteInDoubtTheLeaseIsLeftToExpire(t *testing.T) {
	inWorld(t, []fx.Object{locked}, func(w *world) {
		w.onWrite(func(_ int, pass func() *http.Response) (*http.Response, error) {
			pass()
			return nil, errNoReply
		})
		w.repair(api.Repaired, "")
		w.hasMarks(locked, "first")
		seconds, _ := strconv.Atoi(fx.JSON(w.get(newLease()).Field("spec", "leaseDurationSeconds")))
		if !w.isOurs() || seconds < 1 || time.Duration(seconds)*time.Second > plan.HoldLimit {
			w.t.Errorf("the Lease is %s", fx.JSON(w.get(newLease())))
		}
	})
}
