// Package dump reads a cluster from files: saved kubectl output, the bundles of
// known collectors, and our own snapshots.
package dump

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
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
	// ForManifests means that the dump is what manifests are compared with. The metadata of every object is then kept.
	ForManifests bool
}

// Dump is a cluster as files show it.
type Dump struct {
	source.Source
	// Files says what was not used.
	Files source.Files
	// Types are the kinds of its objects, if it is ForManifests.
	Types []state.Type
}

// Load reads every path.
func Load(options Options) (*Dump, error) {
	l := newLoader(options)
	for _, path := range options.Paths {
		before, first := l.documents, len(l.files)
		if err := input.WalkAll(path, options.Stdin, l.file, l.passOver); err != nil {
			return nil, err
		}
		leftEmpty := slices.ContainsFunc(l.files[first:], func(f *loadedFile) bool { return f.leftEmpty })
		if l.documents == before && !leftEmpty {
			return nil, nothingIn(path, l.files[first:])
		}
	}
	if l.documents == 0 && len(l.files) > 0 {
		return nil, &input.Error{File: l.files[0].name, Err: input.ErrEmpty}
	}
	if l.snapshot != nil {
		if l.documents > l.snapshot.Documents() {
			return nil, errors.New("a snapshot cannot be mixed with other files; give only the snapshot to --from")
		}
		replay, err := l.snapshot.Replay(options.NoKubelets)
		return &Dump{Source: replay}, err
	}
	if err := l.merge(); err != nil {
		return nil, err
	}
	if options.AssumeComplete && l.recognised(mustGather) {
		return nil, errors.New("--assume-complete is refused for a must-gather: it has no application pods, so IPs that are in use would look leaked")
	}
	l.checkConsistency()
	return &Dump{Source: newObjects(l), Files: l.account, Types: l.headers.types()}, nil
}

// nothingIn gives a broken file as the cause, if there is one.
func nothingIn(path string, files []*loadedFile) error {
	if i := slices.IndexFunc(files, func(f *loadedFile) bool { return f.err != nil }); i >= 0 {
		return files[i].err
	}
	return fmt.Errorf("%s contains no Kubernetes objects; save some with `kubectl get ... -o yaml`", input.Name(path))
}

// objects is one look, of known or unknown coverage.
type objects struct {
	*loader
	lists source.WholeLists
}

func newObjects(l *loader) *objects {
	s := &objects{loader: l, lists: source.NewWholeLists()}
	// The schema has the built-in kinds first, so pods and Nodes are listed when a custom kind is judged by them.
	for _, kind := range l.options.Schema.Kinds {
		s.lists.Apply(state.Answer{Need: source.WholeList(kind), Read: s.coverage(kind), Objects: slices.Collect(maps.Values(l.objects[kind]))})
	}
	l.objects = nil
	return s
}

func (s *objects) Cluster() state.Cluster {
	var names []string
	for _, path := range s.options.Paths {
		names = append(names, input.Name(path))
	}
	return state.Cluster{Context: strings.Join(names, ", "), UID: s.identities[kubeSystem].uid}
}

func (s *objects) Now() state.Time { return s.newest }

func (s *objects) Settle(context.Context, time.Duration) (bool, error) { return false, nil }

func (s *objects) Fetch(_ context.Context, needs []state.Need) ([]state.Answer, error) {
	answers := make([]state.Answer, len(needs))
	for i, need := range needs {
		answers[i] = s.answer(need)
	}
	return answers, nil
}

func (s *objects) answer(need state.Need) state.Answer {
	answer := state.Answer{Need: need}
	switch need.Verb {
	case state.List, state.Get:
		return s.objectsFor(need)
	case state.RunningPods, state.DesiredPods:
		answer.Read = s.kubelet(need)
	case state.GetHeader:
		answer.Read = s.header(need)
	case state.PodProxy:
		answer.Read = s.goneWithout(source.NotRecorded(need))
	default:
		answer.Read = source.NotRecorded(need)
		if data, ok := s.readings[need]; ok {
			answer.Read = state.Read{Outcome: state.Complete, Data: data}
		}
	}
	return answer
}

func (s *objects) objectsFor(need state.Need) state.Answer {
	answer, listed := s.lists.Answer(need)
	switch {
	case !listed:
		answer.Read = s.coverage(need.Kind)
	case need.Verb == state.Get && len(answer.Objects) > 0:
		answer.Read = state.Read{Outcome: state.Complete}
	}
	return answer
}
