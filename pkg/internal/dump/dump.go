// Package dump reads a cluster from files: saved kubectl output, the bundles of
// known collectors, and our own snapshots.
package dump

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Options says what to load.
type Options struct {
	// Paths are files, folders and archives; "-" is Stdin.
	Paths  []string
	Stdin  io.Reader
	Schema *state.Schema
	// AssumeComplete lets an object's absence from the files count as proof.
	AssumeComplete bool
	NoKubelets     bool
}

// Load reads every path.
func Load(options Options) (check.Source, error) {
	l := newLoader(options)
	for _, path := range options.Paths {
		before, first := l.documents, len(l.files)
		if err := input.WalkAll(path, options.Stdin, l.file, l.passOver); err != nil {
			return nil, err
		}
		if l.documents == before {
			return nil, nothingIn(path, l.files[first:])
		}
	}
	if l.snapshot != nil {
		if l.documents > l.snapshot.documents {
			return nil, errors.New("a snapshot cannot be mixed with other files; give it to --from alone")
		}
		return l.snapshot.finish(options)
	}
	if err := l.merge(); err != nil {
		return nil, err
	}
	if options.AssumeComplete && l.recognised(mustGather) {
		return nil, errors.New("--assume-complete is refused for a must-gather: it lacks application pods, so live addresses would look leaked")
	}
	l.checkConsistency()
	return newSource(l), nil
}

// nothingIn gives a broken file as the cause, if there is one.
func nothingIn(path string, files []*loadedFile) error {
	if i := slices.IndexFunc(files, func(f *loadedFile) bool { return f.err != nil }); i >= 0 {
		return files[i].err
	}
	return fmt.Errorf("%s holds no Kubernetes objects; save some with `kubectl get ... -o yaml`", input.Name(path))
}

// Account says what Load did not use. It is empty for any other source.
func Account(loaded check.Source) check.Files {
	if s, ok := loaded.(*source); ok {
		return s.account
	}
	return check.Files{}
}

// source is one look, of known or unknown coverage.
type source struct {
	*loader
	lists wholeLists
}

func newSource(l *loader) *source {
	s := &source{loader: l, lists: newWholeLists()}
	for _, kind := range l.options.Schema.Kinds {
		s.lists.Apply(state.Answer{Need: wholeList(kind), Read: l.coverage(kind), Objects: slices.Collect(maps.Values(l.objects[kind]))})
	}
	l.objects = nil
	return s
}

func (s *source) Cluster() state.Cluster {
	var names []string
	for _, path := range s.options.Paths {
		names = append(names, input.Name(path))
	}
	return state.Cluster{Context: strings.Join(names, ", "), UID: s.identities[kubeSystem].uid}
}

func (s *source) Now() state.Time { return s.newest }

func (s *source) Settle(context.Context, time.Duration) (bool, error) { return false, nil }

func (s *source) Fetch(_ context.Context, needs []state.Need) ([]state.Answer, error) {
	answers := make([]state.Answer, len(needs))
	for i, need := range needs {
		answers[i] = s.answer(need)
	}
	return answers, nil
}

func (s *source) answer(need state.Need) state.Answer {
	answer := state.Answer{Need: need}
	switch need.Verb {
	case state.List, state.Get:
		return s.objectsFor(need)
	case state.RunningPods, state.DesiredPods:
		answer.Read = s.kubelet(need)
	default:
		answer.Read = notRecorded(need)
		if data, ok := s.readings[need]; ok {
			answer.Read = state.Read{Outcome: state.Complete, Data: data}
		}
	}
	return answer
}

func (s *source) objectsFor(need state.Need) state.Answer {
	answer, listed := s.lists.answer(need)
	switch {
	case !listed:
		answer.Read = s.coverage(need.Kind)
	case need.Verb == state.Get && len(answer.Objects) > 0:
		answer.Read = state.Read{Outcome: state.Complete}
	}
	return answer
}

func (s *source) kubelet(need state.Need) state.Read {
	pods, ok := s.kubelets[need]
	switch {
	case s.options.NoKubelets:
		return kubeletsOff
	case ok:
		return state.Read{Outcome: state.Complete, Pods: pods}
	case s.unreadKubelets[need] != "":
		return state.Read{Outcome: state.Failed, Reason: s.unreadKubelets[need]}
	case len(s.kubelets)+len(s.unreadKubelets) == 0:
		return state.Read{Outcome: state.NotAsked, Reason: "kubelets were not asked: the dump has no kubelet/ folder"}
	}
	if _, desired := s.kubelets[state.Need{Verb: state.DesiredPods, Name: need.Name}]; desired {
		return state.Read{Outcome: state.Unsupported, Reason: "the dump has only its /pods"}
	}
	return state.Read{Outcome: state.Failed, Reason: "its answer is not in the dump"}
}

var kubeletsOff = state.Read{Outcome: state.NotAsked, Reason: "kubelets were not asked: --kubelets=off"}

func notRecorded(need state.Need) state.Read {
	what := map[state.Verb]string{
		state.PodProxy: "proxy metrics", state.PodLog: "container logs", state.WatchLeases: "a watch of the node Leases",
		state.ProbeCaches: "a probe of the API servers", state.RunningPods: "kubelet answers", state.DesiredPods: "kubelet answers",
	}[need.Verb]
	if need.Kind != nil {
		what = need.Kind.String()
	}
	return state.Read{Outcome: state.NotAsked, Cause: state.CauseNotInFiles, Reason: "the files lack " + cmp.Or(what, string(need.Verb))}
}
