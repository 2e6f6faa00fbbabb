package journal

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
)

// With input.MaxDocumentBytes, these have room for a hundred thousand repairs.
const (
	maxLineBytes = 32 << 20
	maxLines     = 1_000_000
)

// entryStart is how every line that a Writer writes begins.
var entryStart = []byte(`{"apiVersion":"safety/`)

var errNotAJournal = errors.New("this is not a journal of kubectl safety")

// parse refuses a journal that has lost anything, apart from the last line of a run.
// A crash can cut that line short, and nothing was sent on the strength of it.
func parse(name string, content io.Reader) ([]api.JournalEntry, error) {
	limited := &io.LimitedReader{R: content, N: input.MaxDocumentBytes + 1}
	lines := bufio.NewScanner(input.Text(limited))
	lines.Buffer(nil, maxLineBytes)
	p := &parser{begun: map[string]bool{}}
	for number := 1; lines.Scan(); number++ {
		if number > maxLines || limited.N == 0 {
			return nil, fmt.Errorf("%s has more than %d lines or %d MiB; use a separate journal for each run", name, maxLines, input.MaxDocumentBytes>>20)
		}
		if err := p.take(lines.Bytes()); err != nil {
			return nil, &input.Error{File: name, Line: number, Err: err}
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("%s has a line of more than %d MiB, so %w", name, maxLineBytes>>20, errNotAJournal)
	case err != nil:
		return nil, &input.Error{File: name, Err: err}
	}
	return p.entries, nil
}

type parser struct {
	entries []api.JournalEntry
	// begun holds the IDs of the findings whose repair has a begin entry.
	begun map[string]bool
	// afterCut means that the last line was cut short, so only a new run may follow.
	afterCut bool
}

func (p *parser) take(line []byte) error {
	if line = bytes.TrimSpace(line); len(line) == 0 {
		return nil
	}
	var e api.JournalEntry
	err := json.Unmarshal(line, &e)
	switch {
	case err != nil && cutShort(line):
		p.afterCut = true
		return nil
	case e.Kind != api.JournalEntryKind && (err == nil || !bytes.HasPrefix(line, entryStart)):
		return errNotAJournal
	case e.Kind == api.JournalEntryKind && e.APIVersion != api.Version:
		return fmt.Errorf("this journal has version %q; upgrade kubectl safety", e.APIVersion)
	case err != nil:
		return damaged("this line cannot be read (" + err.Error() + ")")
	case !hasItsFields(e):
		return damaged("a field is missing from this entry")
	case p.afterCut && e.Event != api.BeginEvent:
		return damaged("the line before this one is cut short")
	case e.Event == api.BeginEvent:
		p.begun[e.Finding.ID] = true
	case e.Event == api.IntentEvent && !p.begun[e.Findings[0]]:
		return damaged("the begin entry of this write is missing")
	}
	p.entries, p.afterCut = append(p.entries, e), false
	return nil
}

func damaged(why string) error {
	return fmt.Errorf("the journal is damaged: %s; use an intact copy", why)
}

// cutShort reports the start of an entry. After a power cut, a file system may have zeros in place of the rest.
func cutShort(line []byte) bool {
	line = bytes.TrimRight(line, "\x00")
	if bytes.HasPrefix(entryStart, line) {
		return true
	}
	err := jsontext.NewDecoder(bytes.NewReader(line), json.DefaultOptionsV1()).SkipValue()
	return bytes.HasPrefix(line, entryStart) && errors.Is(err, io.ErrUnexpectedEOF)
}

// hasItsFields reports an entry with what its event is read by. A later release may add events.
func hasItsFields(e api.JournalEntry) bool {
	switch e.Event {
	case api.BeginEvent:
		return e.Finding != nil
	case api.IntentEvent:
		return len(e.Findings) > 0 && e.Target != nil
	case api.ResultEvent:
		return len(e.Findings) > 0 && e.Result != ""
	case api.EndEvent:
		return len(e.Findings) > 0
	default:
		return e.Event != ""
	}
}
