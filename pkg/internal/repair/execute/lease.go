package execute

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/plan"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// A held Lease stalls every allocation. Writes start only within workLimit, and
// end within lockedWriteTimeout, which leaves time to release within plan.HoldLimit.
const (
	workLimit          = 5 * time.Second
	lockedWriteTimeout = 3 * time.Second
	// renewEvery suits allocators that ignore our duration and wait only their own 1.5 s.
	renewEvery   = 200 * time.Millisecond
	renewalValid = 1400 * time.Millisecond
	acquireLimit = time.Minute
	acquirePoll  = 50 * time.Millisecond
)

// lockError means that a Lease could not be taken or kept.
type lockError struct {
	error
	// final means that another try would end the same way.
	final bool
}

func (e *lockError) withAdvice() string {
	if e.final {
		return e.Error()
	}
	return e.Error() + "; run repair closer to the API server, such as in a pod, or when the API server answers within a second"
}

// hold is the Leases that we have, in the protocol of client-go's leader election.
type hold struct {
	client   *kube.Client
	identity string
	// inDoubt means that a write may still be under way in the server.
	inDoubt bool

	mutex   sync.Mutex
	renewed map[state.Ref]time.Time
	since   time.Time
}

// underLocks runs work while holding the Leases, and gives them up whatever happens.
func (x *executor) underLocks(parent context.Context, locks []state.Ref, work func(context.Context, *hold) error) error {
	if x.dryRun {
		return work(parent, nil)
	}
	if err := x.journalHold(locks); err != nil {
		return err
	}
	if evidence.IsFile(locks[0]) {
		return x.underFileLock(parent, locks[0], work)
	}
	h := &hold{client: x.client, identity: kube.Name + "/" + rand.Text()[:10], renewed: map[state.Ref]time.Time{}}
	ctx, cancel := context.WithCancelCause(parent)
	// A write that has begun outlives ctx, so the renewals must too.
	renewing, stopRenewing := context.WithCancel(context.WithoutCancel(parent))
	var renewers sync.WaitGroup
	var tried []state.Ref
	defer func() {
		cancel(nil)
		stopRenewing()
		renewers.Wait()
		h.release(parent, tried)
	}()
	for _, lock := range locks {
		tried = append(tried, lock)
		if err := h.acquire(ctx, lock); err != nil {
			return err
		}
		renewers.Go(func() { h.keep(renewing, lock, cancel) })
	}
	return work(ctx, h)
}

// usable says why a write must not start now. A nil hold has no objection.
func (h *hold) usable() error {
	if h == nil {
		return nil
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for lock, at := range h.renewed {
		if time.Since(at) > renewalValid {
			return &lockError{error: fmt.Errorf("the API server was too slow to renew Lease %s in time", lock.Key())}
		}
	}
	return nil
}

func (h *hold) record(lock state.Ref, sent time.Time) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if sent.After(h.renewed[lock]) {
		h.renewed[lock] = sent
	}
	if h.since.IsZero() {
		h.since = sent
	}
}

func (h *hold) held() time.Duration {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.since.IsZero() {
		return 0
	}
	return time.Since(h.since)
}

func (h *hold) acquire(ctx context.Context, lock state.Ref) error {
	var version string
	var unchangedSince time.Time
	last := errors.New("the Lease stayed locked")
	for start := time.Now(); time.Since(start) < acquireLimit; {
		var lease coordinationv1.Lease
		err := h.call(ctx, kube.Request{Method: http.MethodGet, Path: leasePath(lock)}, kube.Into(&lease))
		if lease.ResourceVersion != version {
			version, unchangedSince = lease.ResourceVersion, time.Now()
		}
		sent := time.Now()
		switch {
		case kube.Missing(err, lock.Name):
			err = h.create(ctx, lock)
		case err != nil:
		case h.free(&lease, time.Since(unchangedSince)):
			err = h.set(ctx, lock, check.PatchOp{Op: "test", Path: "/metadata/resourceVersion", Value: check.JSON(version)}, h.identity)
		default:
			err = fmt.Errorf("the Lease is locked by %s", *lease.Spec.HolderIdentity)
		}
		if err == nil {
			h.record(lock, sent)
			return nil
		}
		if last = err; kube.Code(err) == http.StatusForbidden || kube.Code(err) == http.StatusUnauthorized {
			break
		}
		if err := kube.Sleep(ctx, acquirePoll); err != nil {
			return err
		}
	}
	return &lockError{fmt.Errorf("could not acquire Lease %s: %w", lock.Key(), last), true}
}

// free goes by how long we have seen a Lease unchanged, never by another clock.
// The extra second covers a duration of 1.5 s, which is stored as 1.
func (h *hold) free(lease *coordinationv1.Lease, unchanged time.Duration) bool {
	holder, seconds := lease.Spec.HolderIdentity, lease.Spec.LeaseDurationSeconds
	return holder == nil || *holder == "" || *holder == h.identity || seconds != nil && unchanged > time.Duration(*seconds+1)*time.Second
}

// keep renews a Lease, and cancels the work if it is lost or time is up.
func (h *hold) keep(ctx context.Context, lock state.Ref, cancel context.CancelCauseFunc) {
	timeUp := time.AfterFunc(workLimit-h.held(), func() {
		cancel(&lockError{error: fmt.Errorf("the API server was too slow to finish within the time for which Lease %s may be locked", lock.Key())})
	})
	defer timeUp.Stop()
	renewUntilDone(ctx, renewEvery, func() { h.renew(ctx, lock, cancel) })
}

// renewUntilDone starts a renewal at each interval, and returns once ctx and all renewals have ended.
// A renewal does not wait for the reply to the last, or a slow server would see too few.
func renewUntilDone(ctx context.Context, interval time.Duration, renew func()) {
	var renewals sync.WaitGroup
	defer renewals.Wait()
	for kube.Sleep(ctx, interval) == nil {
		renewals.Go(renew)
	}
}

func (h *hold) renew(ctx context.Context, lock state.Ref, cancel context.CancelCauseFunc) {
	sent := time.Now()
	switch err := h.set(ctx, lock, h.stillOurs(), h.identity); {
	case err == nil:
		h.record(lock, sent)
	case kube.Code(err) == http.StatusUnprocessableEntity, kube.Code(err) == http.StatusNotFound:
		cancel(&lockError{error: fmt.Errorf("an IP allocator took over Lease %s during the repair", lock.Key())})
	}
}

// release frees the Leases that are ours. After a write in doubt they are left
// to expire instead, so that it cannot land in an allocator's turn.
func (h *hold) release(ctx context.Context, locks []state.Ref) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lockedWriteTimeout)
	defer cancel()
	for _, lock := range locks {
		for range 3 {
			if h.inDoubt || resultOf(h.set(ctx, lock, h.stillOurs(), "")) != api.Uncertain {
				break
			}
		}
	}
}

func (h *hold) stillOurs() check.PatchOp {
	return check.PatchOp{Op: "test", Path: "/spec/holderIdentity", Value: check.JSON(h.identity)}
}

// spec promises only the time that is left, so that a crash stalls no one for longer.
func (h *hold) spec(holder string) coordinationv1.LeaseSpec {
	seconds := int32(1)
	if holder != "" {
		seconds = max(1, int32((plan.HoldLimit - h.held()).Seconds()))
	}
	return coordinationv1.LeaseSpec{HolderIdentity: &holder, LeaseDurationSeconds: &seconds, RenewTime: new(metav1.NowMicro())}
}

func (h *hold) set(ctx context.Context, lock state.Ref, test check.PatchOp, holder string) error {
	spec := h.spec(holder)
	patch := []check.PatchOp{
		test,
		{Op: "add", Path: "/spec/holderIdentity", Value: check.JSON(spec.HolderIdentity)},
		{Op: "add", Path: "/spec/leaseDurationSeconds", Value: check.JSON(spec.LeaseDurationSeconds)},
		{Op: "add", Path: "/spec/renewTime", Value: check.JSON(spec.RenewTime)},
	}
	return h.call(ctx, kube.Request{
		Method: http.MethodPatch, Path: leasePath(lock), ContentType: string(types.JSONPatchType), Body: bytes.NewReader(check.JSON(patch)),
	}, discard)
}

func (h *hold) create(ctx context.Context, lock state.Ref) error {
	lease := coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: lock.Name}, Spec: h.spec(h.identity)}
	return h.call(ctx, kube.Request{
		Method: http.MethodPost, Path: kube.Path(state.NodeLeases.Kind, lock.Namespace, ""), ContentType: "application/json",
		Body: bytes.NewReader(check.JSON(lease)),
	}, discard)
}

func (h *hold) call(ctx context.Context, request kube.Request, read func(*http.Response) error) error {
	ctx, cancel := context.WithTimeout(ctx, lockedWriteTimeout)
	defer cancel()
	if request.Method != http.MethodGet {
		request.Query = url.Values{"fieldManager": {kube.Name}}
	}
	return h.client.Do(ctx, request, read)
}

func leasePath(lock state.Ref) string {
	return kube.Path(state.NodeLeases.Kind, lock.Namespace, lock.Name)
}
