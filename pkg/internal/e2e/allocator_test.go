package e2e

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// allocator stands in for the Whereabouts binary, and follows its write protocol.
type allocator struct {
	*world
	leases coordination.CoordinationV1Interface
}

// locked runs work under client-go's leader election, as Whereabouts does. It
// polls faster than Whereabouts, and its Lease outlasts a stall of a busy test machine.
func (a allocator) locked(identity string, work func()) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "whereabouts"}, Client: a.leases, LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
		},
		LeaseDuration: 20 * time.Second, RenewDeadline: 15 * time.Second, RetryPeriod: 100 * time.Millisecond, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{OnStoppedLeading: func() {}, OnStartedLeading: func(context.Context) {
			work()
			cancel()
		}},
	})
}

func reservationOf(key int, pod string) fx.Object {
	return fx.Reservation(fmt.Sprint("10.1.0.", key), pod)
}

// patch reports false if the pool has changed since it was read.
func (a allocator) patch(pool fx.Object, operation string) bool {
	patch := fmt.Sprintf(`[{"op": "test", "path": "/metadata/resourceVersion", "value": %q}, %s]`, pool.Text("metadata", "resourceVersion"), operation)
	_, err := a.Resource(pool).Patch(context.Background(), pool.Name(), types.JSONPatchType, []byte(patch), metav1.PatchOptions{})
	if err != nil && !errors.IsInvalid(err) {
		a.t.Error(err)
	}
	return err == nil
}

// add gives a sandbox the lowest free key from first on, or the one that the pool already has for its pod.
func (a allocator) add(pool fx.Object, pod, sandbox string, first int) (key int, ok bool) {
	podref := "default/" + pod
	for {
		current := a.Get(pool)
		entries, _ := current.Field("spec", "allocations").(map[string]any)
		reused := false
		for text := range entries {
			if current.Text("spec", "allocations", text, "podref") == podref {
				key, _ = strconv.Atoi(text)
				reused = true
			}
		}
		var reserved fx.Object
		for candidate := first; ; candidate++ {
			if !reused {
				if key = candidate; entries[strconv.Itoa(key)] != nil {
					continue
				}
			}
			if reserved = a.Get(reservationOf(key, "")); reserved == nil || reserved.Text("spec", "podref") == podref {
				break
			}
			if reused || key >= 126 {
				return 0, false
			}
		}
		if !a.patch(current, fmt.Sprintf(`{"op": "add", "path": "/spec/allocations/%d", "value": {"id": %q, "podref": %q, "ifname": "net1"}}`, key, sandbox, podref)) {
			continue
		}
		if reserved == nil { // Its own is adopted without a write.
			if _, err := a.TryCreate(reservationOf(key, pod)); err != nil {
				a.t.Error(err)
			}
		}
		return key, true
	}
}

// del deletes the reservation by name, with no check of its owner.
func (a allocator) del(pool fx.Object, key int, sandbox string) {
	for current := a.Get(pool); current.Text("spec", "allocations", strconv.Itoa(key), "id") == sandbox; current = a.Get(pool) {
		if a.patch(current, fmt.Sprintf(`{"op": "remove", "path": "/spec/allocations/%d"}`, key)) {
			reserved := reservationOf(key, "")
			_ = a.Resource(reserved).Delete(context.Background(), reserved.Name(), metav1.DeleteOptions{})
		}
	}
}
