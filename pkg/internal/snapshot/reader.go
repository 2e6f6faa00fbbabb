package snapshot

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Reader parses a snapshot, line by line.
type Reader struct {
	File   string
	Schema *state.Schema
	// Decode fills a record from one of the snapshot's Kubernetes objects.
	Decode func(input.Object, state.Object) error

	header entry
	looks  []recordedLook
	// current is the last read, and expected the number of its objects that are still to come.
	current   *state.Answer
	expected  int
	documents int
	ended     bool
}

// IsHeader reports the first line of a snapshot.
func IsHeader(object input.Object) bool { return object.Kind == snapshotKind }

// IsLine reports a line of a snapshot that is not a Kubernetes object.
func IsLine(object input.Object) bool {
	return object.APIVersion == api.Version && strings.HasPrefix(object.Kind, snapshotKind)
}

// Expects reports whether an object is the next line of this snapshot. A nil Reader expects none.
func (s *Reader) Expects(object input.Object) bool {
	return s != nil && !s.ended && s.File == object.At.File
}

// Documents counts the lines that have been added.
func (s *Reader) Documents() int { return s.documents }

// Add takes the next line.
func (s *Reader) Add(object input.Object) error {
	s.documents++
	if s.expected == 0 {
		return s.entry(object)
	}
	s.expected--
	if s.current.Kind == nil {
		return nil
	}
	if object.Kind != s.current.Kind.Name {
		return errors.New("some objects are missing from the snapshot; copy it again")
	}
	record := s.current.Kind.New()
	s.current.Objects = append(s.current.Objects, record)
	return s.Decode(object, record)
}

func (s *Reader) entry(object input.Object) error {
	var line entry
	if err := object.Decode(&line); err != nil {
		return err
	}
	switch {
	case line.Kind == snapshotKind && (line.Format < 1 || line.Format > formatLevel || line.Cluster == nil):
		return fmt.Errorf("this snapshot has format %d, and this release reads 1 to %d; upgrade kubectl safety", line.Format, formatLevel)
	case line.Kind == snapshotKind:
		s.header = line
	case line.Kind == lookKind:
		s.looks = append(s.looks, recordedLook{time: line.Time, answers: map[state.Need]*state.Answer{}, order: map[state.Need]int{}, lists: source.NewWholeLists()})
	case line.Kind == endKind && len(s.looks) > 0:
		s.ended = true
	case line.Kind == readKind && line.Need != nil && line.Read != nil && line.Objects >= 0 && len(s.looks) > 0:
		s.current, s.expected = &state.Answer{Need: *line.Need, Read: *line.Read}, line.Objects
		// A kind of a plugin that this build lacks stays nil, and nothing asks for it.
		s.current.Kind = s.kindOf(line.Resource)
		s.current.Pods = slices.DeleteFunc(s.current.Pods, func(pod *state.Pod) bool { return pod == nil })
		if look := s.looks[len(s.looks)-1]; look.answers[s.current.Need] == nil {
			look.answers[s.current.Need], look.order[s.current.Need] = s.current, s.documents
		}
	default:
		return errors.New("the snapshot is damaged here; copy it again")
	}
	return nil
}

func (s *Reader) kindOf(resource string) *state.Kind {
	for _, kind := range s.Schema.Kinds {
		if kind.String() == resource {
			return kind
		}
	}
	return nil
}

// Replay returns a source that answers as the cluster did.
func (s *Reader) Replay(noKubelets bool) (source.Source, error) {
	if !s.ended {
		return nil, fmt.Errorf("%s: the snapshot ends early, so it is truncated; copy it again", s.File)
	}
	if s.header.Format == 1 {
		s.upgradeFormatOne()
	}
	return &replay{Reader: s, noKubelets: noKubelets}, nil
}
