package input

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
)

// meter counts lines for a json.Decoder, and stops it from buffering without end.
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
	*json.Decoder
	meter *meter
}

func (e *emitter) readJSON(in io.Reader) error {
	r := &jsonReader{emitter: e, meter: &meter{in: in}}
	r.Decoder = json.NewDecoder(r.meter)
	for {
		r.allowAnother()
		token, err := r.Token()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case token == json.Delim('{'):
			err = r.object()
		case token == json.Delim('['):
			if err = r.items(header{}); err == nil {
				err = r.endList(header{}, false)
			}
		case err != nil && r.atYAML():
			return e.readYAML(bufio.NewReader(io.MultiReader(r.Buffered(), in)), r.meter.lineAt(r.InputOffset()))
		case err == nil:
			err = fmt.Errorf("expected an object, found %.40q", fmt.Sprint(token))
		}
		if err != nil {
			return r.place(err)
		}
	}
}

// atYAML reports a document separator or a comment: JSON may be one document of a YAML stream.
func (r *jsonReader) atYAML() bool {
	rest, _ := io.ReadAll(r.Buffered())
	return bytes.HasPrefix(rest, []byte("--")) || bytes.HasPrefix(rest, []byte("#"))
}

func (r *jsonReader) allowAnother() { r.meter.limit = r.InputOffset() + int64(r.visit.maxBytes) }

func (r *jsonReader) place(err error) error {
	offset := r.InputOffset()
	if _, broken := errors.AsType[*json.SyntaxError](err); broken {
		// The decoder's own offset restarts with each value, so find the fault again.
		rest, _ := io.ReadAll(r.Buffered())
		value := bytes.TrimLeft(rest, " \t\r\n,:")
		offset += int64(len(rest) - len(value))
		if again, ok := errors.AsType[*json.SyntaxError](json.NewDecoder(bytes.NewReader(value)).Decode(new(json.RawMessage))); ok {
			offset += again.Offset - 1
		}
		err = fmt.Errorf("not valid JSON: %w", err)
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return r.errorAt(r.meter.lineAt(offset), err)
}

// object reads a top-level object after its brace, streaming its items if it has any.
func (r *jsonReader) object() error {
	line := r.meter.lineAt(r.InputOffset())
	fields := map[string]json.RawMessage{}
	hadItems := false
	for r.More() {
		token, err := r.Token()
		if err != nil {
			return err
		}
		key, _ := token.(string)
		if key == "items" {
			hadItems = true
			if err := r.itemsField(headerSoFar(fields)); err != nil {
				return err
			}
			continue
		}
		var value json.RawMessage
		if err := r.Decode(&value); err != nil {
			return err
		}
		fields[key] = value
	}
	if _, err := r.Token(); err != nil {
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
	token, err := r.Token()
	switch {
	case err != nil, token == nil:
		return err
	case token != json.Delim('['):
		return errors.New("items is not a list")
	}
	return r.items(list)
}

// items reads the elements of an array, and its closing bracket.
func (r *jsonReader) items(list header) error {
	for r.More() {
		r.allowAnother()
		var item json.RawMessage
		if err := r.Decode(&item); err != nil {
			return err
		}
		line := r.meter.lineAt(r.InputOffset() - int64(len(item)))
		if err := r.item(unindent(item), line, list); err != nil {
			return err
		}
	}
	r.allowAnother()
	_, err := r.Token()
	return err
}

// unindent drops, in place, two thirds of what kubectl prints, so that it is not
// parsed again. In valid JSON no string holds a line break.
func unindent(valid []byte) []byte {
	kept := valid[:0]
	for line := range bytes.Lines(valid) {
		kept = append(kept, bytes.TrimLeft(line, " ")...)
	}
	return kept
}
