package dump

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

type recordedLook struct {
	time    state.Time
	answers map[state.Need]*state.Answer
	// order is the position of each answer, so that a later read still wins.
	order map[state.Need]int
	// lists holds the whole lists that a read has fallen back on.
	lists wholeLists
}

// snapshotReader parses a snapshot.
type snapshotReader struct {
	file      string
	format    int
	cluster   state.Cluster
	looks     []recordedLook
	current   *state.Answer
	expected  int
	documents int
	ended     bool
}

func (s *snapshotReader) reading(object input.Object) bool {
	return s != nil && !s.ended && s.file == object.At.File
}

var errOneSnapshot = errors.New("this is a second snapshot; scan one at a time")

func (l *loader) snapshotObject(object input.Object) error {
	if object.Kind == snapshotKind {
		if l.snapshot != nil {
			return errOneSnapshot
		}
		l.snapshot = &snapshotReader{file: object.At.File}
	}
	s := l.snapshot
	if !s.reading(object) {
		return errors.New("this is only a part of a snapshot; copy it again")
	}
	l.documents++
	s.documents++
	if s.expected == 0 {
		return s.entry(object, l.options.Schema)
	}
	s.expected--
	if s.current.Kind == nil {
		return nil
	}
	if object.Kind != s.current.Kind.Name {
		return errors.New("the snapshot lacks some of its objects; copy it again")
	}
	record := s.current.Kind.New()
	s.current.Objects = append(s.current.Objects, record)
	return l.decode(object, record)
}

func (s *snapshotReader) entry(object input.Object, schema *state.Schema) error {
	var line entry
	if err := object.Decode(&line); err != nil {
		return err
	}
	switch {
	case line.Kind == snapshotKind && (line.Format < 1 || line.Format > formatLevel || line.Cluster == nil):
		return fmt.Errorf("this snapshot has format %d, and this release reads 1 to %d; upgrade kubectl safety", line.Format, formatLevel)
	case line.Kind == snapshotKind:
		s.cluster, s.format = *line.Cluster, line.Format
	case line.Kind == lookKind:
		s.looks = append(s.looks, recordedLook{time: line.Time, answers: map[state.Need]*state.Answer{}, order: map[state.Need]int{}, lists: newWholeLists()})
	case line.Kind == endKind && len(s.looks) > 0:
		s.ended = true
	case line.Kind == readKind && line.Need != nil && line.Read != nil && line.Objects >= 0 && len(s.looks) > 0:
		s.current, s.expected = &state.Answer{Need: *line.Need, Read: *line.Read}, line.Objects
		// A kind of a plugin that this build lacks stays nil, and nothing asks for it.
		s.current.Kind = place{resource: line.Resource}.kind(schema)
		s.current.Pods = slices.DeleteFunc(s.current.Pods, func(pod *state.Pod) bool { return pod == nil })
		if look := s.looks[len(s.looks)-1]; look.answers[s.current.Need] == nil {
			look.answers[s.current.Need], look.order[s.current.Need] = s.current, s.documents
		}
	default:
		return errors.New("the snapshot is damaged here; copy it again")
	}
	return nil
}

func (s *snapshotReader) finish(options Options) (check.Source, error) {
	if !s.ended {
		return nil, fmt.Errorf("%s: the snapshot ends early, so it is truncated; copy it again", s.file)
	}
	if s.format == 1 {
		s.upgradeFormatOne()
	}
	return &replay{snapshotReader: s, noKubelets: options.NoKubelets}, nil
}

// replay answers as the cluster did.
type replay struct {
	*snapshotReader
	noKubelets bool
	look       int
}

func (r *replay) Cluster() state.Cluster { return r.cluster }

func (r *replay) Now() state.Time { return r.looks[r.look].time }

func (r *replay) Settle(context.Context, time.Duration) (bool, error) {
	if r.look+1 == len(r.looks) {
		return false, nil
	}
	r.look++
	return true, nil
}

func (r *replay) Fetch(_ context.Context, needs []state.Need) ([]state.Answer, error) {
	order := r.looks[r.look].order
	needs = slices.Clone(needs)
	slices.SortFunc(needs, func(a, b state.Need) int { return order[a] - order[b] })
	answers := make([]state.Answer, len(needs))
	for i, need := range needs {
		answers[i] = r.answer(need)
	}
	return answers, nil
}

// answer falls back on a whole list for a read that was not made, so that a
// later release can ask an old snapshot new questions.
func (r *replay) answer(need state.Need) state.Answer {
	if r.noKubelets && (need.Verb == state.RunningPods || need.Verb == state.DesiredPods) {
		return state.Answer{Need: need, Read: kubeletsOff}
	}
	// This look, then the earlier ones; then the later, for planning's reads.
	for i := range r.looks {
		look := r.looks[(r.look-i+len(r.looks))%len(r.looks)]
		if answer := look.answers[need]; answer != nil {
			return *answer
		}
		if list := look.answers[wholeList(need.Kind)]; list != nil && need.Kind != nil {
			return look.fromList(need, list)
		}
	}
	return state.Answer{Need: need, Read: notRecorded(need)}
}

func (look recordedLook) fromList(need state.Need, list *state.Answer) state.Answer {
	if only := need.Kind.Only; only != "" && need.Namespace != only {
		return state.Answer{Need: need, Read: notRecorded(need)}
	}
	if _, indexed := look.lists.Read(list.Need); !indexed {
		look.lists.Apply(*list)
	}
	answer, _ := look.lists.answer(need)
	return answer
}
