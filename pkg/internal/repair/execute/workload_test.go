package execute

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// hang is longer than any renewal waits for its reply.
const hang = time.Hour

// keepWorkloadLease renews a workload's Lease until the test ends. The context ends if the Lease is lost.
// The first renewals take the given times, and all later ones take the last.
func (w *world) keepWorkloadLease(latencies ...time.Duration) context.Context {
	client, err := kube.NewWriter(&rest.Config{Host: "http://127.0.0.1", Transport: w.server})
	if err != nil {
		w.t.Fatal(err)
	}
	var renewals atomic.Int32
	w.intercept = func(c call, pass func() *http.Response) (*http.Response, error) {
		if c.method != http.MethodPatch {
			return pass(), nil
		}
		number := min(int(renewals.Add(1)), len(latencies))
		if err := kube.Sleep(c.ctx, latencies[number-1]); err != nil {
			return nil, err
		}
		return pass(), nil
	}
	lease := &workloadLease{client: client, workload: state.Ref{Kind: "Deployment", Namespace: "default", UID: "web"}, uid: "ours"}
	w.put(fx.New("coordination.k8s.io/v1", "Lease", steps.WorkloadLease(lease.workload).Key()).With("metadata: {uid: ours}, spec: {holderIdentity: us}"))
	ctx, lose := context.WithCancelCause(w.t.Context())
	w.t.Cleanup(lease.keepUntilReleased(ctx, lose))
	return ctx
}

func TestASlowServerCostsNoWorkloadItsLease(t *testing.T) {
	for name, latencies := range map[string][]time.Duration{
		"one renewal hangs, and the rest are slow": {hang, 2 * time.Second},
		"three renewals hang":                      {hang, hang, hang, 0},
		"every renewal is slow":                    {7 * time.Second},
		"a reply is overtaken":                     {7 * time.Second, 0},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, nil, func(w *world) {
				if err := kube.Sleep(w.keepWorkloadLease(latencies...), time.Minute); err != nil {
					w.t.Error(err)
				}
			})
		})
	}
}

func TestAWorkloadsLeaseIsGivenUpBeforeAnotherRunMayTakeIt(t *testing.T) {
	for name, c := range map[string]struct {
		latencies []time.Duration
		// lastRenewed is the earliest that the server can have stored the last renewal.
		lastRenewed time.Duration
	}{
		"no renewal lands":       {latencies: []time.Duration{hang}},
		"the last reply is late": {latencies: []time.Duration{7 * time.Second, hang}, lastRenewed: workloadRenewEvery},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, nil, func(w *world) {
				start := time.Now()
				err := kube.Sleep(w.keepWorkloadLease(c.latencies...), time.Minute)
				if held := time.Since(start); !errors.Is(err, errLeaseLost) || held >= c.lastRenewed+steps.WorkloadLeaseDuration {
					w.t.Errorf("the run went on for %v, and ended with: %v", held, err)
				}
			})
		})
	}
}
