package input

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	json "github.com/go-json-experiment/json/v1"
)

// meter counts lines for a decoder, and stops it from buffering without end.
type meter struct {
	in       io.Reader
	offset   int64
	limit    int64
	newlines []int64
	passed   int // of newlines
	line     int
}

func (m *meter) Read(p []byte) (int, error) {
	if m.offset > m.limit {
		return 0, errTooLarge
	}
	n, err := m.in.Read(p[:min(len(p), bufferSize)])
	m.newlines, m.passed = slices.Delete(m.newlines, 0, m.passed), 0
	for at := 0; ; at++ {
		i := bytes.IndexByte(p[at:n], '\n')
		if i < 0 {
			break
		}
		at += i
		m.newlines = append(m.newlines, m.offset+int64(at))
	}
	m.offset += int64(n)
	return n, err
}

// lineAt must be called with offsets that do not decrease.
func (m *meter) lineAt(offset int64) int {
	for m.passed < len(m.newlines) && m.newlines[m.passed] < offset {
		m.passed, m.line = m.passed+1, m.line+1
	}
	return m.line + 1
}

type jsonReader struct {
	*emitter
	*jsontext.Decoder
	meter *meter
	// scratch is where an item is unindented.
	scratch []byte
}

func (e *emitter) readJSON(in io.Reader) error {
	r := &jsonReader{emitter: e, meter: &meter{in: in}}
	r.Decoder = jsontext.NewDecoder(r.meter, json.DefaultOptionsV1())
	for {
		r.allowAnother()
		token, err := r.ReadToken()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case token.Kind() == '{':
			err = r.object()
		case token.Kind() == '[':
			if err = r.items(header{}); err == nil {
				err = r.endList(header{}, false)
			}
		case err != nil && r.atYAML():
			return e.readYAML(bufio.NewReader(io.MultiReader(bytes.NewReader(r.UnreadBuffer()), in)), r.meter.lineAt(r.InputOffset()))
		case err == nil:
			err = fmt.Errorf("expected an object, found %.40q", token.String())
		}
		if err != nil {
			return r.place(err)
		}
	}
}

// atYAML reports a document separator or a comment: JSON may be one document of a YAML stream.
// An error of kubectl's is worded there too.
func (r *jsonReader) atYAML() bool {
	rest := bytes.TrimSpace(r.UnreadBuffer())
	return bytes.HasPrefix(rest, []byte("--")) || bytes.HasPrefix(rest, []byte("#")) || kubectlFailure.Match(rest)
}

func (r *jsonReader) allowAnother() { r.meter.limit = r.InputOffset() + int64(r.visit.maxBytes) }

func (r *jsonReader) place(err error) error {
	offset := r.InputOffset()
	if broken, ok := errors.AsType[*jsontext.SyntacticError](err); ok && !errors.Is(err, io.ErrUnexpectedEOF) {
		offset, err = broken.ByteOffset, fmt.Errorf("not valid JSON: %w", broken.Err)
	}
	if errors.Is(err, errTooLarge) {
		err = errTooLarge
	}
	return r.errorAt(r.meter.lineAt(offset), err)
}

// object reads a top-level object after its brace, streaming its items if it has any.
func (r *jsonReader) object() error {
	line := r.meter.lineAt(r.InputOffset())
	fields := map[string]json.RawMessage{}
	hadItems := false
	for r.PeekKind() != '}' {
		token, err := r.ReadToken()
		if err != nil {
			return err
		}
		key := token.String()
		if key == "items" {
			hadItems = true
			if err := r.itemsField(headerSoFar(fields)); err != nil {
				return err
			}
			continue
		}
		value, err := r.ReadValue()
		if err != nil {
			return err
		}
		fields[key] = value.Clone()
	}
	if _, err := r.ReadToken(); err != nil {
		return err
	}
	data, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	return r.document(data, line, hadItems)
}

// headerSoFar is empty unless both the kind and the apiVersion have been read.
func headerSoFar(fields map[string]json.RawMessage) header {
	var list header
	if json.Unmarshal(fields["kind"], &list.Kind) != nil || json.Unmarshal(fields["apiVersion"], &list.APIVersion) != nil {
		return header{}
	}
	return list
}

func (r *jsonReader) itemsField(list header) error {
	token, err := r.ReadToken()
	switch {
	case err != nil, token.Kind() == 'n':
		return err
	case token.Kind() != '[':
		return errItems
	}
	return r.items(list)
}

// items reads the elements of an array, and its closing bracket.
func (r *jsonReader) items(list header) error {
	for r.allowAnother(); r.PeekKind() != ']'; r.allowAnother() {
		item, err := r.ReadValue()
		if err != nil {
			return err
		}
		line := r.meter.lineAt(r.InputOffset() - int64(len(item)))
		if err := r.item(r.unindented(item), line, list); err != nil {
			return err
		}
	}
	_, err := r.ReadToken()
	return err
}

// unindented returns a copy without two thirds of what kubectl prints, so that those
// are not parsed again. In valid JSON no string holds a line break.
func (r *jsonReader) unindented(valid []byte) []byte {
	r.scratch = r.scratch[:0]
	for line := range bytes.Lines(valid) {
		r.scratch = append(r.scratch, bytes.TrimLeft(line, " ")...)
	}
	return bytes.Clone(r.scratch)
}
