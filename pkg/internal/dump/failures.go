package dump

import (
	"fmt"
	"io"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// failedCommand takes the empty file that the shell leaves when a command that we advised fails.
func (f *loadedFile) failedCommand() {
	f.leftEmpty = true
	if f.hint != nil {
		f.interrupted([]*state.Kind{f.hint}, f.name+" is empty, so the command that wrote it failed")
	}
}

// interrupted notes that the command which wrote the file did not get to save all of these kinds.
func (f *loadedFile) interrupted(kinds []*state.Kind, why string) {
	for _, kind := range kinds {
		f.extent(kind).interrupted = why
	}
}

// maxErrorsBytes is enough to tell an empty list of failures from any other.
const maxErrorsBytes = 1 << 10

// collectorErrors reads a bundle's list of what it failed to collect.
func (f *loadedFile) collectorErrors(file input.File) error {
	var failures any
	if f.hint != nil && (json.NewDecoder(io.LimitReader(file.Text(), maxErrorsBytes)).Decode(&failures) != nil || len(fmt.Sprint(failures)) > len("map[]")) {
		f.extent(f.hint).cut, f.used = true, true
	}
	return nil
}
