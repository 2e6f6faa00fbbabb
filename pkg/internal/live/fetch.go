package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube/login"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// stage is a set of reads that run concurrently. Stages run in order: whatever
// claims that a pod exists is read before the reads that say whether it does.
type stage struct {
	label   string
	workers int
	takes   func(state.Need) bool
}

var stages = []stage{
	{"watching node Leases", 1, func(n state.Need) bool { return n.Verb == state.WatchLeases }},
	{"reading allocations", 16, func(n state.Need) bool { return n.Kind != nil && n.Kind.Claim }},
	{"listing", 8, func(n state.Need) bool { return n.Verb == state.List }},
	{"querying kubelets", 64, func(n state.Need) bool { return n.Verb == state.RunningPods || n.Verb == state.DesiredPods }},
	{"watching kubelets", 64, func(n state.Need) bool { return n.Verb == state.KubeletPort || n.Verb == state.SandboxStops }},
	{"querying pods", 64, func(n state.Need) bool { return n.Verb == state.PodLog || n.Verb == state.PodProxy }},
	{"probing API servers", 1, func(n state.Need) bool { return n.Verb == state.ProbeCaches }},
	{"confirming", 16, func(state.Need) bool { return true }},
}

// Fetch meets needs. A read that fails is an answer that says so; the error is
// for what ends the whole run.
func (s *Source) Fetch(ctx context.Context, needs []state.Need) ([]state.Answer, error) {
	answers := make([]state.Answer, 0, len(needs))
	taken := make([]bool, len(needs))
	for _, stage := range stages {
		first := len(answers)
		for i, need := range needs {
			if !taken[i] && stage.takes(need) {
				taken[i] = true
				answers = append(answers, state.Answer{Need: need})
			}
		}
		if err := s.fetchStage(ctx, stage, answers[first:]); err != nil {
			return nil, err
		}
	}
	return answers, nil
}

func (s *Source) fetchStage(ctx context.Context, stage stage, batch []state.Answer) error {
	if len(batch) == 0 {
		return nil
	}
	slices.SortFunc(batch, func(a, b state.Answer) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	// A few quick reads would only make the line flicker, over what the caller is waiting for.
	verb := batch[0].Verb
	quick := slices.Contains([]state.Verb{state.Get, state.GetHeader, state.NodeEvidence, state.ForceDeletes, state.DeletedNodes}, verb)
	if !quick && (verb != state.ProbeCaches || len(s.options.Probe) > 0) {
		s.options.Progress(stage.label)
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(stage.workers)
	var done atomic.Int32
	proxy, discovered := &proxyAccess{}, &discoveries{}
	for i := range batch {
		group.Go(func() error {
			answer := &batch[i]
			answer.Outcome = state.Complete
			err := s.fetchOne(groupCtx, answer, proxy, discovered)
			if kube.ServerSaid(err, http.StatusUnauthorized) {
				return s.unauthorized()
			}
			if login.Failed(err) {
				return err // Every other read would run the plugin again, and say nothing of the cluster.
			}
			if err != nil {
				answer.Read, answer.Objects = s.failedRead(answer.Need, err), nil
			}
			if n := done.Add(1); len(batch) > stage.workers {
				s.options.Progress(fmt.Sprintf("%s: %d of %d", stage.label, n, len(batch)))
			}
			return nil
		})
	}
	err := group.Wait()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (s *Source) fetchOne(ctx context.Context, answer *state.Answer, proxy *proxyAccess, discovered *discoveries) error {
	switch answer.Verb {
	case state.GetHeader:
		return s.fetchHeader(ctx, answer, discovered)
	case state.List, state.Get:
		_, err := s.fetchKind(ctx, answer)
		return err
	case state.RunningPods, state.DesiredPods:
		return s.fetchKubelet(ctx, answer, proxy)
	case state.KubeletPort:
		return s.fetchPort(ctx, answer)
	case state.SandboxStops:
		return s.watchStops(ctx, answer)
	case state.PodProxy, state.PodLog:
		return s.fetchLines(ctx, answer)
	case state.WatchLeases:
		return s.watchLeases(ctx, answer)
	case state.ProbeCaches:
		return s.probeCaches(ctx, answer)
	case state.NodeEvidence, state.ForceDeletes, state.DeletedNodes:
		answer.Outcome = state.NotAsked
		return nil
	}
	if reading := check.ReadingFor(s.options.Schema, answer.Verb); reading != nil {
		return s.fetchReading(ctx, answer, reading)
	}
	return errors.New("unknown kind of read")
}

// failedRead words a failure so that many objects with one cause give one gap.
func (s *Source) failedRead(need state.Need, err error) state.Read {
	forbidden := kube.ServerSaid(err, http.StatusForbidden)
	var what string
	switch need.Verb {
	case state.RunningPods, state.DesiredPods, state.KubeletPort, state.SandboxStops:
		return failedKubelet(err)
	case state.List, state.Get:
		what = fmt.Sprintf("%s %s", need.Verb, need.Kind)
	case state.GetHeader:
		what = "get " + need.Type.LikelyResource() + strings.TrimSuffix("."+need.Type.Group(), ".")
	case state.PodProxy:
		what = "get pods/proxy"
	case state.PodLog:
		what = "get pods/log"
	case state.WatchLeases:
		what = "list the node Leases"
	case state.ProbeCaches:
		what = "find the API servers"
	default:
		what = "read " + string(need.Verb)
		if reading := check.ReadingFor(s.options.Schema, need.Verb); reading != nil {
			what = "read " + reading.What
		}
	}
	if direct, ok := errors.AsType[directFailure](err); ok {
		direct.read.Reason = fmt.Sprintf("could not %s: %s", what, direct.read.Reason)
		return direct.read
	}
	if forbidden {
		return state.Read{Outcome: state.Forbidden, Cause: state.CauseForbidden, Reason: "forbidden to " + what}
	}
	return state.Read{Outcome: state.Failed, Cause: causeOf(err), Reason: fmt.Sprintf("could not %s: %v", what, err)}
}

// causeOf is the one place that reads the API server's words for a proxy's failure, which it gives no type.
func causeOf(err error) state.Cause {
	failed, replied := errors.AsType[*kube.Error](err)
	switch {
	case !replied:
		return ""
	case failed.Status == nil && (failed.Code == http.StatusForbidden || failed.Code == http.StatusUnauthorized):
		return state.CauseRejected
	case connectionRefused(failed.Message) && strings.Contains(failed.Message, proxyFailure):
		return state.CauseConnectionRefused
	}
	return ""
}
