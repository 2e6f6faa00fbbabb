package execute

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/plan"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
)

const (
	workloadRenewEvery = 2 * time.Second
	workloadPoll       = 500 * time.Millisecond
)

var errLeaseLost = errors.New("the Lease that locks the workload could not be renewed, so another repair run may have taken over")

// runAlone runs jobs while it holds the Lease of each workload whose pods they end. Two runs
// would otherwise each find the other replicas Available, and each take one.
func (x *executor) runAlone(parent context.Context, jobs []*plan.Job) (release func(), err error) {
	ctx, lose := context.WithCancelCause(parent)
	var releases []func()
	release = func() {
		lose(nil)
		for _, one := range releases {
			one()
		}
	}
	for _, workload := range x.workloadsOf(jobs) {
		if err := x.journalHold([]state.Ref{steps.WorkloadLease(workload)}); err != nil {
			return release, err
		}
		lease := &workloadLease{client: x.client, identity: kube.Name + "/" + rand.Text()[:10], workload: workload}
		x.Progress("acquiring the Lease of " + workload.String())
		if err := lease.take(ctx); err != nil {
			stopAll(jobs, "the repair was not started: "+err.Error())
			return release, context.Cause(parent)
		}
		releases = append(releases, lease.keepUntilReleased(parent, lose))
	}
	if err := x.run(ctx, jobs); !errors.Is(err, errLeaseLost) {
		return release, err
	}
	return release, x.endWithoutLease(parent, jobs)
}

// endWithoutLease stops the jobs that have a step left. The others only await the outcome of their last, which takes no Lease.
func (x *executor) endWithoutLease(ctx context.Context, jobs []*plan.Job) error {
	lastSteps := map[*plan.Job][]*check.Step{}
	for _, j := range jobs {
		if j.Active() {
			j.Stop(errLeaseLost.Error())
		} else if j.Outcome == "" {
			lastSteps[j] = []*check.Step{&j.Repair.Steps[j.Next-1]}
		}
	}
	return x.verify(ctx, lastSteps)
}

func stopAll(jobs []*plan.Job, reason string) {
	for _, j := range jobs {
		if j.Outcome == "" {
			j.Stop(reason)
		}
	}
}

func (x *executor) workloadsOf(jobs []*plan.Job) []state.Ref {
	var workloads []state.Ref
	for _, j := range jobs {
		for _, workload := range j.Workloads {
			if !x.dryRun && !slices.Contains(workloads, workload) {
				workloads = append(workloads, workload)
			}
		}
	}
	return workloads
}

// workloadLease exists only while a run has it, or has been killed. Unlike an allocator's, it stalls nobody, and is held for minutes.
type workloadLease struct {
	client   *kube.Client
	identity string
	workload state.Ref
	uid      types.UID
}

// call waits for a slow server for as long as the answer is of any use.
func (l *workloadLease) call(ctx context.Context, request kube.Request, read func(*http.Response) error) error {
	ctx, cancel := context.WithTimeout(ctx, steps.WorkloadLeaseDuration/2)
	defer cancel()
	if request.Method == http.MethodPost || request.Method == http.MethodPatch {
		request.Query = url.Values{"fieldManager": {kube.Name}}
	}
	return l.client.Do(ctx, request, read)
}

func (l *workloadLease) path() string { return leasePath(steps.WorkloadLease(l.workload)) }

// take waits out the Lease of a run that was killed, by our own clock. It gives way to a run that renews its Lease.
func (l *workloadLease) take(ctx context.Context) error {
	name := steps.WorkloadLease(l.workload).Name
	var seen coordinationv1.Lease
	var seenAt time.Time
	var lastErr error
	for start := time.Now(); time.Since(start) < 2*steps.WorkloadLeaseDuration; {
		var current coordinationv1.Lease
		lastErr = l.call(ctx, kube.Request{Method: http.MethodGet, Path: l.path()}, kube.Into(&current))
		switch {
		case kube.Missing(lastErr, name):
			if lastErr = l.create(ctx); lastErr == nil {
				return nil
			}
		case lastErr != nil:
		case ptr.Deref(current.Spec.HolderIdentity, "") == l.identity: // The reply to our create was lost.
			l.uid = current.UID
			return nil
		case seenAt.IsZero():
			seen, seenAt = current, time.Now()
		case current.ResourceVersion != seen.ResourceVersion:
			return fmt.Errorf("another run is repairing %s; run repair again after that run has ended", l.workload)
		case time.Since(seenAt) > steps.WorkloadLeaseDuration:
			lastErr = l.remove(ctx, metav1.Preconditions{UID: &seen.UID, ResourceVersion: &seen.ResourceVersion})
		}
		if kube.Code(lastErr) == http.StatusForbidden {
			return fmt.Errorf("the API server refused the Lease that locks %s against other repair runs: %w; `kubectl safety rbac --repair` prints the permissions", l.workload, lastErr)
		}
		if err := kube.Sleep(ctx, workloadPoll); err != nil {
			return err
		}
	}
	return fmt.Errorf("the Lease that locks %s against other repair runs could not be acquired: %w", l.workload, cmp.Or(lastErr, errors.New("the Lease stayed locked")))
}

// create makes the workload an owner, so that the Lease of a killed run does not outlive it.
func (l *workloadLease) create(ctx context.Context) error {
	ref, owner := steps.WorkloadLease(l.workload), l.workload
	lease := coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Name:            ref.Name,
			OwnerReferences: []metav1.OwnerReference{{APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name, UID: types.UID(owner.UID)}},
		},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity: &l.identity, RenewTime: new(metav1.NowMicro()), LeaseDurationSeconds: new(int32(steps.WorkloadLeaseDuration.Seconds())),
		},
	}
	err := l.call(ctx, kube.Request{
		Method: http.MethodPost, Path: kube.Path(state.NodeLeases.Kind, ref.Namespace, ""), ContentType: "application/json", Body: bytes.NewReader(check.JSON(lease)),
	}, kube.Into(&lease))
	l.uid = lease.UID
	return err
}

// keepUntilReleased renews the Lease, also after Ctrl-C while things are put back. It calls lost if it cannot.
func (l *workloadLease) keepUntilReleased(parent context.Context, lost context.CancelCauseFunc) (release func()) {
	ctx, stop := context.WithCancel(context.WithoutCancel(parent))
	var renewer sync.WaitGroup
	renewer.Go(func() {
		// We stop before another run would take the Lease.
		expiry := time.AfterFunc(steps.WorkloadLeaseDuration-workloadRenewEvery, func() { lost(errLeaseLost) })
		defer expiry.Stop()
		renewUntilDone(ctx, workloadRenewEvery, func() {
			sent := time.Now()
			if l.renew(ctx) == nil {
				expiry.Reset(steps.WorkloadLeaseDuration - workloadRenewEvery - time.Since(sent))
			}
		})
	})
	return func() {
		stop()
		renewer.Wait()
		// If this fails, the next run waits the Lease out.
		_ = l.remove(context.WithoutCancel(parent), metav1.Preconditions{UID: &l.uid})
	}
}

func (l *workloadLease) renew(ctx context.Context) error {
	patch := []check.PatchOp{{Op: "test", Path: "/metadata/uid", Value: check.JSON(l.uid)}, {Op: "add", Path: "/spec/renewTime", Value: check.JSON(metav1.NowMicro())}}
	return l.call(ctx, kube.Request{
		Method: http.MethodPatch, Path: l.path(), ContentType: string(types.JSONPatchType), Body: bytes.NewReader(check.JSON(patch)),
	}, discard)
}

func (l *workloadLease) remove(ctx context.Context, preconditions metav1.Preconditions) error {
	options := check.JSON(metav1.DeleteOptions{Preconditions: &preconditions})
	return l.call(ctx, kube.Request{Method: http.MethodDelete, Path: l.path(), ContentType: "application/json", Body: bytes.NewReader(options)}, discard)
}
