package state

import (
	"math/rand/v2"
	"reflect"
	"testing"
	"time"
)

// randomStatus has nothing that pruning drops.
func randomStatus(seed uint64) *ReportedStatus {
	random := rand.New(rand.NewPCG(seed, 0))
	now := At(time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC))
	someTime := func() Time {
		return []Time{
			0, now, now + Time(random.IntN(100))*second, now - Time(random.Int64N(1e12)), -second,
			At(time.Date(1, 1, 1, 0, 0, 1, 0, time.UTC)), At(time.Date(9999, 12, 31, 23, 59, 59, 1000, time.UTC)),
		}[random.IntN(7)]
	}
	someState := func() ContainerState {
		return []ContainerState{
			{}, {Running: &Run{StartedAt: someTime()}}, {Waiting: &Waiting{Reason: "CrashLoopBackOff"}},
			{Terminated: &Termination{ExitCode: 1, Message: "failed", StartedAt: someTime(), FinishedAt: someTime()}},
		}[random.IntN(4)]
	}
	status := &ReportedStatus{Phase: "Running", Reason: "why", Message: "words", PodIP: []string{"", "10.0.0.1", "***HIDDEN***"}[random.IntN(3)]}
	status.PodIPs = [][]PodIP{nil, {{"10.0.0.1"}, {"fd00::1"}}, {{""}, {""}}}[random.IntN(3)]
	for range random.IntN(4) {
		status.Conditions = append(status.Conditions, Condition{Type: "Initialized", Since: someTime()})
	}
	for _, list := range []*[]ContainerStatus{&status.InitContainers, &status.Containers, &status.Ephemeral} {
		for range random.IntN(12) {
			*list = append(*list, ContainerStatus{Name: "app", Restarts: random.Int32N(3), State: someState(), Last: someState()})
		}
	}
	return status
}

func TestAPackedStatusLosesNothing(t *testing.T) {
	for seed := range uint64(2000) {
		if got, want := randomStatus(seed).Pack().Unpack(), randomStatus(seed); !reflect.DeepEqual(&got, want) {
			t.Fatalf("seed %d:\n got %+v\nwant %+v", seed, got, want)
		}
	}
}

func TestPodsThatShareAStatusKeepTheirOwnTimes(t *testing.T) {
	sharer := NewSharer()
	for n := 1; n <= 3; n++ {
		pod := replica(t, "web", n)
		sharer.Share(pod)
		started := At(time.Date(2030, 1, 1, 0, 0, n, 0, time.UTC))
		ready := At(time.Date(2030, 1, 1, 0, n, 30, 0, time.UTC))
		got := []Time{pod.Started(), pod.ContainerStatus("web").State.Running.StartedAt, pod.ReadySince(), pod.Condition("Ready").Since}
		if want := []Time{started, started, ready, ready}; !reflect.DeepEqual(got, want) {
			t.Errorf("pod %d: got %v, want %v", n, got, want)
		}
	}
}
