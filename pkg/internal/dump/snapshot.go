package dump

import (
	"errors"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/snapshot"
)

var errOneSnapshot = errors.New("this is a second snapshot; scan one at a time")

// snapshotObject hands one line of a snapshot to its reader.
func (l *loader) snapshotObject(object input.Object) error {
	if snapshot.IsHeader(object) {
		if l.snapshot != nil {
			return errOneSnapshot
		}
		l.snapshot = &snapshot.Reader{File: object.At.File, Schema: l.options.Schema, Decode: l.decode}
	}
	if !l.snapshot.Expects(object) {
		return errors.New("this is only a part of a snapshot; copy it again")
	}
	l.documents++
	return l.snapshot.Add(object)
}
