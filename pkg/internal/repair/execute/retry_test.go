package execute

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

var one = newTicket("one")

func TestAWriteThatLosesARaceIsBuiltAgain(t *testing.T) {
	inWorld(t, []fx.Object{one}, func(w *world) {
		w.onWrite(func(n int, pass func() *http.Response) (*http.Response, error) {
			if n <= 2 {
				w.put(w.get(one).Label("touched", fmt.Sprint(n)))
			}
			return pass(), nil
		})
		w.repair(api.Repaired, "")
		w.hasMarks(one, "first")
		if got := w.results(); !slices.Equal(got, []api.WriteResult{api.Conflicted, api.Conflicted, api.Applied}) {
			w.t.Errorf("the journal has %q", got)
		}
	})
}

func TestOnlyWhatMayPassIsTriedAgain(t *testing.T) {
	for code, wantTries := range map[int]int32{
		http.StatusConflict: writeAttempts, http.StatusTooManyRequests: writeAttempts, http.StatusInternalServerError: writeAttempts,
		http.StatusForbidden: 1, http.StatusBadRequest: 1,
	} {
		inWorld(t, []fx.Object{one}, func(w *world) {
			tries := w.onWrite(func(int, func() *http.Response) (*http.Response, error) { return refusal(code, ""), nil })
			w.repair(api.Failed, fmt.Sprint("HTTP ", code))
			if tries.Load() != wantTries {
				w.t.Errorf("HTTP %d was tried %d times, want %d", code, tries.Load(), wantTries)
			}
		})
	}
}

func TestWhatChangesJustBeforeTheWriteIsNotWritten(t *testing.T) {
	for name, c := range map[string]struct {
		changed fx.Object
		outcome api.Outcome
		note    string
	}{
		"the step no longer holds": {one.With("spec: {withdrawn: true}"), api.Dropped, "withdrawn"},
		"a namesake takes over":    {one.Reborn("another"), api.Failed, "could not patch"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, []fx.Object{one}, func(w *world) {
				w.onWrite(func(n int, pass func() *http.Response) (*http.Response, error) {
					if n == 1 {
						w.put(c.changed)
					}
					return pass(), nil
				})
				w.repair(c.outcome, c.note)
				w.hasMarks(one)
			})
		})
	}
}

func TestWhatChangesAfterThePlanIsNotWritten(t *testing.T) {
	for note, changed := range map[string]fx.Object{
		"a new check no longer shows the finding": one.Reborn("another"),
		"which the plan does not cover":           one.With("spec: {wanted: [first, second]}"),
	} {
		inWorld(t, []fx.Object{one}, func(w *world) {
			session, p := w.plan()
			w.put(changed)
			w.apply(session, p, api.Dropped, note)
			w.hasMarks(one)
		})
	}
}

func TestAWriteWithoutAReplyLandsOnce(t *testing.T) {
	for name, c := range map[string]struct {
		// landsAfter is how long the first write takes to land. It never does if that is negative.
		landsAfter time.Duration
		wantSent   int32
	}{
		"the reply is lost":       {0, 1},
		"the request is lost":     {-1, 2},
		"it lands a moment later": {time.Second, 1},
		"it lands after a retry":  {time.Minute, 2},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, []fx.Object{one}, func(w *world) {
				sent := w.onWrite(func(n int, pass func() *http.Response) (*http.Response, error) {
					if n > 1 {
						return pass(), nil
					}
					if c.landsAfter >= 0 {
						time.AfterFunc(c.landsAfter, func() { pass() })
					}
					return nil, errNoReply
				})
				w.repair(api.Repaired, "")
				time.Sleep(time.Hour)
				synctest.Wait()
				w.hasMarks(one, "first")
				if sent.Load() != c.wantSent || w.results()[0] != api.Uncertain {
					w.t.Errorf("%d writes were sent, and the journal has %q", sent.Load(), w.results())
				}
			})
		})
	}
}

func TestAnEvictionWaitsForItsBudgetAndThenGivesUp(t *testing.T) {
	set := fx.Workload("ReplicaSet", "web", 1, fx.Pod("web", ""))
	for refusals, want := range map[int]api.Outcome{2: api.Repaired, writeAttempts: api.Dropped} {
		pod := fx.Pod("web-1", "node-1").Label("sick", "yes").OwnedBy(set)
		inWorld(t, []fx.Object{set, pod}, func(w *world) {
			began := time.Now()
			w.onWrite(func(n int, pass func() *http.Response) (*http.Response, error) {
				if n <= refusals {
					return refusal(http.StatusTooManyRequests, `"causes": [{"reason": "DisruptionBudget"}]`), nil
				}
				w.put(fx.Pod("web-2", "node-1").OwnedBy(set))
				return pass(), nil
			})
			w.repair(want, "")
			if gone := w.get(pod) == nil; gone != (want == api.Repaired) || time.Since(began) < 2*budgetPatience {
				w.t.Errorf("after %d refusals and %s, gone is %v", refusals, time.Since(began), gone)
			}
		})
	}
}

func TestAStepThatNeverShowsItsOutcomeFailsAndEndsTheRepair(t *testing.T) {
	inWorld(t, []fx.Object{one.With("spec: {stuck: true, wanted: [first, second]}")}, func(w *world) {
		began := time.Now()
		w.repair(api.Failed, "could not be verified within 5m0s: it is stuck")
		w.hasMarks(one, "first")
		if waited := time.Since(began); waited < verifyTimeout || waited > verifyTimeout+2*time.Second {
			w.t.Errorf("it waited %s", waited)
		}
	})
}

func TestAServerSideDryRunStoresNothing(t *testing.T) {
	inWorld(t, []fx.Object{one.With("spec: {locked: true}")}, func(w *world) {
		session, p := w.plan()
		if err := Apply(w.t.Context(), session, p, true); err != nil || !p.Has(api.Accepted) {
			w.t.Errorf("%v: %s", err, fx.JSON(p.Repairs))
		}
		w.hasMarks(one)
		if _, err := os.Stat(w.journal); err == nil || w.get(newLease()) != nil {
			w.t.Error("it wrote a journal, or took the Lease")
		}
	})
}
