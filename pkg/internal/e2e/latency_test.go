package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// delay makes every request take longer, half on the way there and half on the way back.
func (w *world) delay(latency time.Duration) {
	w.Front.Intercept(func(out http.ResponseWriter, r *http.Request, next http.Handler) {
		time.Sleep(latency / 2)
		next.ServeHTTP(out, r)
		time.Sleep(latency / 2) // A short reply is sent when the handler returns.
	})
}

func TestAReleaseMakesProgressFarFromTheServer(t *testing.T) {
	w := simulated(t)
	w.plantLeak()
	w.delay(time.Second)
	w.run(0, "repair", "--yes", "--rules=whereabouts.orphan")
	if w.allocated("5") || !w.allocated("4") || w.Get(fx.Reservation("10.1.0.5", "")) != nil {
		t.Errorf("want only the leak freed: %s", fx.JSON(w.Get(pool)["spec"]))
	}
}

func TestAReleaseThatCannotKeepTheLeaseSaysWhatToDo(t *testing.T) {
	w := simulated(t)
	w.plantLeak()
	w.Front.Intercept(func(out http.ResponseWriter, r *http.Request, next http.Handler) {
		if next.ServeHTTP(out, r); strings.Contains(r.URL.Path, "/kube-system/leases") && r.Method != http.MethodGet {
			time.Sleep(1500 * time.Millisecond)
		}
	})
	w.run(4, "repair", "--yes", "--rules=whereabouts.orphan").says("run repair closer to the API server")
	if !w.allocated("5") {
		t.Error("the pool was written without a Lease that could be trusted")
	}
}

func TestTwoQuickSignalsStillReleaseTheLease(t *testing.T) {
	w := simulated(t)
	w.plantLeak()
	cmd := w.command("repair", "--yes")
	var signalled atomic.Bool
	w.Front.Intercept(func(out http.ResponseWriter, r *http.Request, next http.Handler) {
		switch {
		case request("GET ippools/10.1.0.0-24")(r) && w.leaseHolder() != "" && !signalled.Swap(true):
			_ = cmd.Process.Signal(syscall.SIGTERM)
			<-r.Context().Done()
		case signalled.Load() && strings.Contains(peek(r), `holderIdentity","value":""`):
			// The second arrives while the release is on its way, which it would never finish if it were killed.
			_ = cmd.Process.Signal(syscall.SIGTERM)
			time.Sleep(100 * time.Millisecond)
			next.ServeHTTP(out, r)
		default:
			next.ServeHTTP(out, r)
		}
	})
	w.finish(cmd).exits(2).says("interrupted")
	if w.leaseHolder() != "" {
		t.Errorf("%s still holds the Lease", w.leaseHolder())
	}
}
