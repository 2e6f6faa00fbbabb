package input

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"

	json "github.com/go-json-experiment/json/v1"
)

// itemBatchBytes is how much of a dump's list is parsed at once. An anchor in one batch does not reach the next.
const itemBatchBytes = 256 << 10

var (
	topLevelKey = regexp.MustCompile(`^["']?(apiVersion|kind|items)["']?\s*:(\s|$)`)
	itemsKey    = regexp.MustCompile(`^["']?items["']?\s*:\s*(#.*)?\s*$`)
	helmSource  = []byte("# Source: ")
)

// splitter cuts YAML into documents, and long lists into batches of items, by their
// indentation alone: no parser streams within a document.
type splitter struct {
	*emitter
	// text is the document so far, without the items that have been emitted. It starts at line first.
	text  []byte
	first int
	// itemsAt is where the items start in text, and emittedLines how many lines have been cut out there.
	itemsAt, emittedLines int
	// itemLines are the lines on which the items in text start.
	itemLines       []int
	keys            map[string]bool
	inItems, inFlow bool
	itemIndent      int
}

func (e *emitter) readYAML(in *bufio.Reader, firstLine int) error {
	s := &splitter{emitter: e, keys: map[string]bool{}}
	var line []byte
	for number := firstLine; ; number++ {
		var err error
		if line, err = readLine(in, line[:0]); err != nil && !errors.Is(err, io.EOF) {
			return e.errorAt(number, err)
		}
		if failure := s.take(line, number); failure != nil {
			return failure
		}
		if len(s.text) > e.visit.maxBytes {
			return e.errorAt(number, errTooLarge)
		}
		if err != nil {
			return s.endDocument()
		}
	}
}

func readLine(in *bufio.Reader, line []byte) ([]byte, error) {
	for len(line) <= maxObjectBytes {
		part, err := in.ReadSlice('\n')
		line = append(line, part...)
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
	return nil, errTooLarge
}

func (s *splitter) take(line []byte, number int) error {
	content := bytes.TrimLeft(line, " ")
	blank := len(bytes.TrimSpace(content)) == 0 || content[0] == '#'
	started := len(s.text) > 0
	switch {
	case startsWith(line, "---"), startsWith(line, "..."):
		if err := s.endDocument(); err != nil {
			return err
		}
		return s.take(bytes.TrimLeft(line[3:], " \t"), number)
	case !started && (blank || line[0] == '%'):
		if source, ok := bytes.CutPrefix(line, helmSource); ok {
			s.template = string(bytes.TrimSpace(source))
		}
		return nil
	case !started && startsWith(content, "-"):
		s.inItems, s.itemIndent = true, -1
	}
	if started && s.text[0] == '{' {
		if used, err := s.followFlow(line, number); used {
			return err
		}
	}
	if s.inItems && !blank {
		if err := s.followItems(content, len(line)-len(content), number); err != nil {
			return err
		}
	}
	if key := keyOf(line); key != "" {
		// Outputs appended to one file have no separator; the keys just start again.
		if s.keys[key] {
			if err := s.endDocument(); err != nil {
				return err
			}
		}
		s.keys[key] = true
		if itemsKey.Match(line) {
			s.inItems, s.itemIndent, s.itemsAt = true, -1, len(s.text)+len(line)
		}
	}
	if len(s.text) == 0 && s.emittedLines == 0 {
		s.first = number
	}
	s.text = append(s.text, line...)
	return nil
}

// keyOf returns the top-level key that starts a line, if it is one that topLevelKey knows.
func keyOf(line []byte) string {
	if bytes.HasPrefix(line, []byte(" ")) { // Nearly every line, and matching is slow.
		return ""
	}
	if match := topLevelKey.FindSubmatch(line); match != nil {
		return string(match[1])
	}
	return ""
}

// followItems notes where an item starts, or the list ends.
func (s *splitter) followItems(content []byte, indent, number int) error {
	dash := startsWith(content, "-")
	if s.itemIndent < 0 && dash {
		s.itemIndent = indent
	}
	if !dash || indent != s.itemIndent {
		s.inItems = s.itemIndent >= 0 && (indent > 0 || dash)
		return nil
	}
	if len(s.text)-s.itemsAt >= itemBatchBytes && !s.visit.Unbatched {
		if err := s.emitBatch(); err != nil {
			return err
		}
	}
	s.itemLines = append(s.itemLines, number)
	return nil
}

func (s *splitter) emitBatch() error {
	_, _, err := s.emitItems(true)
	s.emittedLines += bytes.Count(s.text[s.itemsAt:], []byte("\n"))
	s.text, s.itemLines = s.text[:s.itemsAt], nil
	return err
}

// followFlow does for `kubectl get -o kyaml` what followItems does for -o yaml. It reports whether it has used the line up.
func (s *splitter) followFlow(line []byte, number int) (used bool, err error) {
	switch text := bytes.TrimRight(line, "\r\n"); {
	case string(text) == "  items: [{":
		s.inFlow, s.itemsAt = true, len(s.text)+len(line)
		s.itemLines = append(s.itemLines, number)
	case s.inFlow && string(text) == "  }, {":
		if used = len(s.text)-s.itemsAt >= itemBatchBytes && !s.visit.Unbatched; used {
			s.text = append(s.text, "  }]}\n"...)
			err = s.emitBatch()
		}
		s.itemLines = append(s.itemLines, number)
	case bytes.HasPrefix(text, []byte("  }]")):
		s.inFlow = false
	}
	return used, err
}

// startsWith reports a YAML marker, which white space must follow.
func startsWith(line []byte, marker string) bool {
	rest, ok := bytes.CutPrefix(line, []byte(marker))
	return ok && (len(rest) == 0 || bytes.IndexByte([]byte(" \t\r\n"), rest[0]) >= 0)
}

// emitItems converts the text, and emits its items if it is a list.
func (s *splitter) emitItems(isBatch bool) (data []byte, isList bool, err error) {
	if err := s.visit.checkDensity(s.text); err != nil {
		return nil, false, s.errorAt(s.first, err)
	}
	if data, err = toJSON(s.text, isBatch); err != nil {
		return nil, false, s.place(err)
	}
	var list struct {
		Items []json.RawMessage `json:"items"`
	}
	if data[0] == '[' {
		err = json.Unmarshal(data, &list.Items)
	} else {
		err = json.Unmarshal(data, &list)
	}
	// What is no object, or has items of another type, is no list.
	isList = err == nil && (list.Items != nil || s.itemsAt > 0)
	for i, item := range list.Items {
		line := s.first // A list in flow style has no dashes.
		if len(s.itemLines) == len(list.Items) {
			line = s.itemLines[i]
		}
		if err := s.item(item, line, header{}); err != nil {
			return nil, false, err
		}
	}
	return data, isList, nil
}

// place turns a line of the text into one of the file.
func (s *splitter) place(err error) error {
	placed, _ := errors.AsType[*Error](err)
	line := s.first + placed.Line - 1
	if placed.Line > bytes.Count(s.text[:s.itemsAt], []byte("\n")) {
		line += s.emittedLines
	}
	return &Error{File: s.file, Line: line, Err: placed.Err}
}

func (s *splitter) endDocument() error {
	defer func() { *s = splitter{emitter: s.emitter, keys: map[string]bool{}}; s.template = "" }()
	if len(s.text) == 0 {
		return nil
	}
	data, isList, err := s.emitItems(false)
	switch {
	case err != nil, string(data) == "null":
		return err
	case data[0] == '[':
		return s.endList(header{}, false)
	}
	return s.document(data, s.first, isList)
}

// Separated puts a --- between outputs that were appended to one file, so that any YAML reader sees the documents that ours does.
func Separated(text []byte) []byte {
	var separated []byte
	keys := map[string]bool{}
	for line := range bytes.Lines(text) {
		if startsWith(line, "---") {
			clear(keys)
		} else if key := keyOf(line); key != "" {
			if keys[key] {
				separated = append(separated, "---\n"...)
				clear(keys)
			}
			keys[key] = true
		}
		separated = append(separated, line...)
	}
	return separated
}
