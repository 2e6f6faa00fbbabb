package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/klog/v2"

	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

var raceAllocations = flag.Int64("allocations", 100, "how many allocations a race with an allocator makes; that with host-local makes three times as many")

// race is StatefulSet-style pods coming and going on two overlapping pools.
type race struct {
	allocator
	pools   [2]fx.Object
	members [24]*member
	// holders maps each live key to its pod.
	holders sync.Map

	allocations, leaks, ambushedPatches, ambushedDeletes atomic.Int64
}

// member is one pod name. Its lock is held while it comes or goes.
type member struct {
	sync.Mutex
	name    string
	pod     fx.Object
	pool    fx.Object
	key     int
	sandbox string
}

// arrive starts a pod that is down. lock is how its ADD gets at the pools.
func (r *race) arrive(m *member, pool fx.Object, first int, lock func(identity string, work func())) {
	pod, err := r.TryCreate(fx.PendingPod(m.name, ""))
	if err != nil {
		r.t.Error(err)
		return
	}
	added := false
	m.pool, m.sandbox = pool, pod.UID()
	lock("default/"+m.name, func() { m.key, added = r.add(pool, m.name, m.sandbox, first) })
	if !added {
		_ = r.ForceDelete(pod)
		return
	}
	m.pod = pod
	r.allocations.Add(1)
	if other, taken := r.holders.LoadOrStore(m.key, m.name); taken {
		r.t.Errorf("10.1.0.%d was issued to %s while %s had it", m.key, m.name, other)
	}
	_ = r.TryPatch(pod, fx.JSON(fx.Object{}.Attached("macvlan", fmt.Sprint("10.1.0.", m.key))))
}

// leave ends a pod, first checking that it kept its address all its life. A crash skips the DEL.
func (r *race) leave(m *member, crash bool) {
	if r.Get(m.pool).Text("spec", "allocations", strconv.Itoa(m.key), "id") != m.sandbox {
		r.t.Errorf("the entry of live address 10.1.0.%d (%s) was freed", m.key, m.name)
	}
	if r.Get(reservationOf(m.key, "")).Text("spec", "podref") != "default/"+m.name {
		r.t.Errorf("the reservation of live address 10.1.0.%d (%s) was deleted", m.key, m.name)
	}
	r.holders.Delete(m.key)
	if crash {
		r.leaks.Add(1)
	} else {
		r.locked("default/"+m.name, func() { r.del(m.pool, m.key, m.sandbox) })
	}
	if err := r.ForceDelete(m.pod); err != nil {
		r.t.Error(err)
	}
	m.pod = nil
}

func (r *race) over() bool {
	return r.t.Failed() || r.allocations.Load() >= *raceAllocations && min(r.ambushedPatches.Load(), r.ambushedDeletes.Load()) >= 3
}

func (r *race) live(m *member, random *rand.Rand) {
	for !r.over() {
		pause := 300
		m.Lock()
		if m.pod == nil {
			r.arrive(m, r.pools[random.IntN(2)], 1, r.locked)
		} else if crash := random.IntN(4) == 0; crash {
			r.leave(m, crash)
			pause = 6000
		} else {
			r.leave(m, crash)
		}
		m.Unlock()
		time.Sleep(time.Duration(random.IntN(pause)) * time.Millisecond)
	}
}

var removal = regexp.MustCompile(`"op":"remove","path":"/spec/allocations/(\d+)"`)

// ambush brings a pod back at the worst moments: after our last read, as a write of ours is on its way.
func (r *race) ambush(late *sync.WaitGroup) {
	var turn atomic.Int64
	comeBack := func(podref string, pool fx.Object, key string, lock func(string, func()), count *atomic.Int64) {
		index, _ := strconv.Atoi(strings.TrimPrefix(podref, "default/db-"))
		m := r.members[index]
		if podref == "" || r.over() || turn.Add(1)%2 == 0 || !m.TryLock() {
			return
		}
		defer m.Unlock()
		if first, _ := strconv.Atoi(key); m.pod == nil {
			count.Add(1)
			r.arrive(m, pool, first, lock)
		}
	}
	r.Front.Intercept(func(out http.ResponseWriter, request *http.Request, next http.Handler) {
		name := path.Base(request.URL.Path)
		if m := removal.FindStringSubmatch(peek(request)); m != nil {
			// This allocator was paused, and still believes that it has the Lease.
			pool := r.Find(r.pools[0].Text("apiVersion"), "IPPool", "kube-system/"+name)
			comeBack(pool.Text("spec", "allocations", m[1], "podref"), pool, m[1], func(_ string, work func()) { work() }, &r.ambushedPatches)
		} else if request.Method == http.MethodDelete {
			// This one honours the Lease, and would adopt the reservation without a write.
			podref, done := r.Get(fx.Reservation(name, "")).Text("spec", "podref"), make(chan struct{})
			late.Go(func() {
				defer close(done)
				comeBack(podref, r.pools[1], strings.TrimPrefix(name, "10.1.0."), r.locked, &r.ambushedDeletes)
			})
			select {
			case <-done:
			case <-time.After(500 * time.Millisecond):
			}
		}
		next.ServeHTTP(out, request)
	})
}

func TestRaceWithAllocators(t *testing.T) {
	w := simulated(t)
	klog.SetLogger(logr.Discard())
	r := &race{allocator: allocator{w, coordination.NewForConfigOrDie(w.Config)}}
	r.pools = [2]fx.Object{w.Create(fx.Pool("10.1.0.0/24")), w.Create(fx.Pool("10.1.0.0/25"))}
	var running sync.WaitGroup
	for i := range r.members {
		r.members[i] = &member{name: fmt.Sprint("db-", i)}
		running.Go(func() { r.live(r.members[i], rand.New(rand.NewPCG(7, uint64(i)))) })
	}
	r.ambush(&running)

	runs, released := 0, 0
	repair := func() int {
		result := w.try("repair", "--yes", "--rules=whereabouts.orphan,whereabouts.orphan-reservation", "--settle=100ms")
		if runs++; result.code > 1 {
			t.Log(result)
		}
		for _, write := range w.Front.Writes() {
			released += len(removal.FindAllString(write.Body, -1))
		}
		return result.code
	}
	for !r.over() {
		repair()
	}
	running.Wait()
	for _, m := range r.members {
		if m.pod != nil {
			r.leave(m, true)
		}
	}
	w.Await("every leak to go", func() bool { return repair() == 0 })
	for _, pool := range r.pools {
		if left := fx.JSON(w.Get(pool).Field("spec", "allocations")); left != "{}" {
			t.Errorf("leaks are left: %s", left)
		}
	}
	if left := w.List(pool.Text("apiVersion"), "OverlappingRangeIPReservation"); len(left) > 0 {
		t.Errorf("reservations are left: %s", fx.JSON(left))
	}
	t.Logf("%d allocations, %d leaks planted, %d runs of repair, %d removals sent, %d patches and %d deletes ambushed",
		r.allocations.Load(), r.leaks.Load(), runs, released, r.ambushedPatches.Load(), r.ambushedDeletes.Load())
}
