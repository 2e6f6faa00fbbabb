package dump

import (
	"bytes"
	"fmt"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// reply loads the saved reply to a read that a plugin has defined.
func (f *loadedFile) reply(file input.File, reading *check.Reading, name string) error {
	data, err := reading.Parse(file.Text())
	if err != nil {
		return fmt.Errorf("%s does not contain %s: %w; save it again", f.path, reading.What, err)
	}
	f.readings[state.Need{Verb: reading.Verb, Name: name}] = data
	f.count()
	return nil
}

// repliesIn answers the readings that are of one API object. One that cannot parse it stays unanswered.
func (f *loadedFile) repliesIn(r record, whole []byte) {
	for _, reading := range check.Readings.In(f.options.Schema) {
		if reading.InObject == nil {
			continue
		}
		name := reading.InObject(r.kind, r.Object)
		if name == "" {
			continue
		}
		if data, err := reading.Parse(bytes.NewReader(whole)); err == nil {
			f.readings[state.Need{Verb: reading.Verb, Name: name}] = data
		}
	}
}
