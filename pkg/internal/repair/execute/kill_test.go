package execute

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// killedAt runs a repair that dies at its nth write, Leases included: from then on no request
// arrives, and nothing more is journaled. It reports whether the run got that far.
func (w *world) killedAt(n int32, landed bool) bool {
	ctx, kill := context.WithCancel(w.t.Context())
	defer kill()
	var writes atomic.Int32
	var journaled []byte
	w.intercept = func(_ call, pass func() *http.Response) (*http.Response, error) {
		count := writes.Add(1)
		if count < n {
			return pass(), nil
		}
		if count == n {
			journaled, _ = os.ReadFile(w.journal)
			kill()
			if landed {
				pass()
			}
		}
		return nil, errNoReply
	}
	session, p := w.plan()
	_ = Apply(ctx, session, p, false) // Nobody hears what a dead process says.
	w.intercept = nil
	if writes.Load() < n {
		return false
	}
	if err := os.WriteFile(w.journal, journaled, 0o600); err != nil {
		w.t.Fatal(err)
	}
	return true
}

func TestTheNextRunFinishesARepairThatWasKilledAtAnyWrite(t *testing.T) {
	// Under a Lease there are two more writes: taking it, and giving it up.
	for locked, writes := range map[bool]int32{false: 2, true: 4} {
		twice := one.With("spec: {wanted: [first, second], locked: %t}", locked)
		for n := int32(1); n <= writes; n++ {
			for _, landed := range []bool{false, true} {
				t.Run(fmt.Sprintf("locked %t, write %d, landed %t", locked, n, landed), func(t *testing.T) {
					inWorld(t, []fx.Object{twice}, func(w *world) {
						if !w.killedAt(n, landed) {
							w.t.Fatal("the run made too few writes")
						}
						session, p := w.plan()
						if err := Apply(w.t.Context(), session, p, false); err != nil || p.Has(api.Failed) {
							w.t.Errorf("%v: %s", err, fx.JSON(p.Repairs))
						}
						w.hasMarks(twice, "first", "second")
					})
				})
			}
		}
	}
}

func TestCtrlCSeesAWriteThroughAndStartsNoOther(t *testing.T) {
	inWorld(t, []fx.Object{one.With("spec: {wanted: [first, second], locked: true}")}, func(w *world) {
		ctx, interrupt := context.WithCancel(w.t.Context())
		defer interrupt()
		w.intercept = func(c call, pass func() *http.Response) (*http.Response, error) {
			if !c.isLease() {
				interrupt()
				time.Sleep(time.Second)
			}
			if err := c.ctx.Err(); err != nil {
				return nil, err
			}
			return pass(), nil
		}
		session, p := w.plan()
		if err := Apply(ctx, session, p, false); !errors.Is(err, context.Canceled) || !p.Has(api.Failed) {
			w.t.Errorf("%v: %s", err, fx.JSON(p.Repairs))
		}
		w.hasMarks(one, "first")
		if w.holder() != "" || !slices.Equal(w.results(), []api.WriteResult{api.Applied}) {
			w.t.Errorf("the Lease is held by %q, and the journal has %q", w.holder(), w.results())
		}
	})
}

func TestNothingIsWrittenWithoutAJournal(t *testing.T) {
	inWorld(t, []fx.Object{one}, func(w *world) {
		w.journal = filepath.Join(w.journal, "no", "such", "folder")
		session, p := w.plan()
		if err := Apply(w.t.Context(), session, p, false); err == nil {
			w.t.Error("there was no error")
		}
		w.hasMarks(one)
	})
}
