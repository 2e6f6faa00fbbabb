package live

import (
	"context"
	"sync"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const (
	// portPatience outlasts the API server's own waits: 45 s to give up a connection that it had, and 30 s to make another.
	portPatience = 90 * time.Second
	portAttempts = 3
	// unreachedFor is how long a failed dial is not waited for again. A machine that comes back answers the quick read.
	unreachedFor = 2 * time.Minute
)

// unreachedPorts remembers the kubelets to which no connection could be made.
type unreachedPorts struct {
	mutex  sync.Mutex
	byNode map[string]unreached
}

type unreached struct {
	at  time.Time
	err error
}

func (u *unreachedPorts) recent(node string) error {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	if last := u.byNode[node]; time.Since(last.at) < unreachedFor {
		return last.err
	}
	return nil
}

func (u *unreachedPorts) add(node string, err error) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	if u.byNode == nil {
		u.byNode = map[string]unreached{}
	}
	u.byNode[node] = unreached{at: time.Now(), err: err}
}

// fetchPort asks a kubelet until it is known how a new connection fared.
// A connection that the API server had before is lost in the same way whether the machine is off or its kubelet hangs.
func (s *Source) fetchPort(ctx context.Context, answer *state.Answer) error {
	if err := s.unreached.recent(answer.Name); err != nil {
		return err
	}
	deadline := time.Now().Add(portPatience)
	s.options.Progress(kube.Remaining("waiting to see whether "+answer.Name+" accepts a connection", deadline))
	for attempt := 1; ; attempt++ {
		err := s.askKubelet(ctx, answer, time.Until(deadline).Round(time.Second))
		if err == nil {
			return nil
		}
		read := failedKubelet(err)
		if read.Outcome == state.Failed && read.Cause == "" {
			s.unreached.add(answer.Name, err)
		}
		if read.Cause != state.CauseUnclear || attempt == portAttempts || time.Until(deadline) < proxyTimeout {
			return err
		}
	}
}
