package watch

import (
	"sync/atomic"
	"time"
)

const (
	// loginLimit is more than an API server gets to answer, so only a login takes longer.
	loginLimit   = 25 * time.Second
	loginIsStuck = "nothing is watched yet; the credential plugin may be waiting for a login"

	// roundLimit allows for reads that are made for the first time, and for saving a recording.
	roundLimit   = time.Minute
	roundIsStuck = "a check has not finished within a minute; check whether the API server is slow, or a write to stderr or --record is blocked"

	outputLimit   = 5 * time.Second
	outputIsStuck = "stdout is blocked, and the cluster is not checked until it is read again"
)

// watchdog speaks for the loop while that is stuck, when the last "healthy" would otherwise stand for ever.
type watchdog struct {
	status *Status
	log    func(string)

	timer *time.Timer
	// told is the reason that has been logged, or nil.
	told atomic.Pointer[string]
}

// expect reports lost coverage, unless expect or stop is called again within the limit.
func (w *watchdog) expect(limit time.Duration, reason string) {
	w.stop()
	w.timer = time.AfterFunc(limit, func() {
		w.status.disconnected() // This comes first, because the log may be blocked too.
		w.told.Store(&reason)
		w.log("lost coverage: " + reason)
	})
}

func (w *watchdog) stop() {
	if w.timer != nil {
		w.timer.Stop()
	}
}

// reported returns the reason that has been logged since the last call, or "".
func (w *watchdog) reported() string {
	if reason := w.told.Swap(nil); reason != nil {
		return *reason
	}
	return ""
}
