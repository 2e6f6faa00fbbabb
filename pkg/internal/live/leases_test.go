package live

import (
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

func TestALeaseBeatsOnlyIfItWasRenewedThroughout(t *testing.T) {
	// Each function takes a second of the watch, and returns that of the latest renewal.
	everyTen := func(now int) int { return now - now%10 }
	down := func(from, until int) func(int) int {
		return func(now int) int {
			if now > from && now < until {
				return from
			}
			return everyTen(now)
		}
	}
	for name, c := range map[string]struct {
		renewed func(int) int
		want    state.Pulse
	}{
		"healthy":              {everyTen, state.Beating},
		"with a clock off":     {func(now int) int { return everyTen(now) - 3600 }, state.Beating},
		"dead":                 {down(-60, 99), state.Frozen},
		"dying":                {down(20, 99), state.Faltering},
		"back halfway":         {down(-60, 20), state.Faltering},
		"back near the start":  {down(-60, 2), state.Faltering},
		"away in the meantime": {down(0, 22), state.Faltering},
	} {
		var history leaseHistory
		start := time.Now()
		at := func(second int) time.Time { return start.Add(time.Duration(second) * time.Second) }
		for now := 0; now <= 40; now += 4 {
			history.samples = append(history.samples, leaseSample{at: at(now), renewals: map[string]state.Time{"node": state.At(at(c.renewed(now)))}})
		}
		if got := history.pulses()["node"]; got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}
