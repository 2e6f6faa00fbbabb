package watch

import (
	"maps"
	"time"
)

const (
	// maxScans may run at once, because one that waits for its second check must not hold up the next.
	maxScans = 4
	// leisurelyPause is the least time between scans for what is not urgent.
	leisurelyPause = 3 * time.Second
	// firstRetry is short, because a scan may only have come before a kubelet showed the fault.
	firstRetry   = 3 * time.Second
	retryGrowth  = 4
	longestRetry = 10 * time.Minute
)

// schedule decides when a scan is due. A scan lists the whole cluster, so one
// serves all nominations, and a nomination that scans keep rejecting is tried less and less often.
type schedule struct {
	settle    time.Duration
	running   int
	lastStart time.Time
	tried     map[string]attempt
}

type attempt struct {
	next  time.Time
	pause time.Duration
}

// due takes the differences of this moment, each with whether it is urgent.
func (s *schedule) due(differences map[string]bool, now time.Time) bool {
	maps.DeleteFunc(s.tried, func(key string, _ attempt) bool {
		_, lasts := differences[key]
		return !lasts
	})
	if s.running == maxScans {
		return false
	}
	for key, urgent := range differences {
		spacing := s.settle / maxScans
		if !urgent {
			spacing = max(s.settle, leisurelyPause)
		}
		earlier, tried := s.tried[key]
		mayRetry := s.running == 0 && now.After(earlier.next)
		if now.Sub(s.lastStart) >= spacing && (!tried || mayRetry) {
			return true
		}
	}
	return false
}

func (s *schedule) started(differences map[string]bool, now time.Time) {
	s.running, s.lastStart = s.running+1, now
	if s.tried == nil {
		s.tried = map[string]attempt{}
	}
	for key := range differences {
		if earlier := s.tried[key]; now.After(earlier.next) {
			pause := min(max(retryGrowth*earlier.pause, firstRetry), longestRetry)
			s.tried[key] = attempt{next: now.Add(pause), pause: pause}
		}
	}
}
