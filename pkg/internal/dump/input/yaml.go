package input

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"regexp"
)

// How much of a dump's list is parsed at once. Parsing takes some 30 times that in memory.
const (
	batchBytes = 32 << 10
	// An anchor in one batch does not reach the next, so a batch that has one is longer.
	anchoredBatchBytes = 256 << 10
)

var (
	itemsKey   = regexp.MustCompile(`^["']?items["']?\s*:\s*(#.*)?\s*$`)
	helmSource = []byte("# Source: ")
)

// splitter cuts YAML into documents, and long lists into batches of items, by their
// indentation alone: no parser streams within a document.
type splitter struct {
	*converter
	// piece is the document so far, without the batches that have been cut out of it.
	piece
	keys            topKeys
	inItems, inFlow bool
	itemIndent      int
}

func (e *emitter) readYAML(in *bufio.Reader, firstLine int) error {
	s := &splitter{converter: &converter{emitter: e}}
	err := s.split(in, firstLine)
	// A fault in a piece that still waits comes earlier in the file.
	return cmp.Or(s.flush(), err)
}

func (s *splitter) split(in *bufio.Reader, firstLine int) error {
	var line []byte
	// between counts the comments, blank lines and separators since the last document, which are not kept.
	between := 0
	for number := firstLine; ; number++ {
		var err error
		if line, err = readLine(in, line[:0]); err != nil && !errors.Is(err, io.EOF) {
			return s.errorAt(number, err)
		}
		if failure := s.take(line, number); failure != nil {
			return failure
		}
		if between += len(line); len(s.text) > 0 {
			between = 0
		}
		switch {
		case len(s.text) > s.visit.maxBytes:
			return s.errorAt(number, errTooLarge)
		case len(s.text) > 0 && number-s.first-s.cutLines > s.visit.valuesAllowed(s.text):
			// Each line counts as a value, so there is no need to wait for the document's end.
			return s.errorAt(s.first, tooManyValues(s.visit.valuesAllowed(s.text)))
		case between > maxObjectBytes:
			return s.errorAt(number, errNoObject)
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
	blank := isBlank(content)
	started := len(s.text) > 0
	switch {
	case isSeparator(line):
		if err := s.endDocument(); err != nil {
			return err
		}
		return s.take(bytes.TrimLeft(line[3:], " \t"), number)
	case len(content) == len(line) && kubectlFailure.Match(line):
		return s.errorAt(number, failedWith(line))
	case !started && (blank || isDirective(line)):
		if source, ok := bytes.CutPrefix(line, helmSource); ok {
			s.chartFile = string(bytes.TrimSpace(source))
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
	if err := s.followKeys(line, number); err != nil {
		return err
	}
	if len(s.text) == 0 && s.cutLines == 0 {
		s.first = number
	}
	s.text = append(s.text, line...)
	s.hasAnchors = s.hasAnchors || hasAnchor(line)
	return nil
}

// followKeys notes where an appended output starts, or a list's items do.
func (s *splitter) followKeys(line []byte, number int) error {
	key := keyOf(line)
	again, err := s.keys.startAgain(key)
	if again {
		keys := s.keys
		err = s.endDocument()
		s.keys = keys
	}
	if key == "items" && itemsKey.Match(line) {
		s.inItems, s.itemIndent, s.itemsAt = true, -1, len(s.text)+len(line)
	}
	return s.errorAt(number, err)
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
	if s.batchIsFull() {
		if err := s.cutBatch(); err != nil {
			return err
		}
	}
	s.itemLines = append(s.itemLines, number)
	return nil
}

func (s *splitter) batchIsFull() bool {
	limit := batchBytes
	if s.hasAnchors {
		limit = anchoredBatchBytes
	}
	return len(s.text)-s.itemsAt >= limit && !s.visit.Unbatched
}

// cutBatch hands on the items so far, under a copy of the lines that come before the first.
func (s *splitter) cutBatch() error {
	batch := s.piece
	batch.text, batch.isBatch = bytes.Clone(s.text), true
	s.cutLines += bytes.Count(s.text[s.itemsAt:], []byte("\n"))
	s.text, s.itemLines = s.text[:s.itemsAt], nil
	s.hasAnchors = hasAnchor(s.text)
	return s.add(batch)
}

// followFlow does for `kubectl get -o kyaml` what followItems does for -o yaml. It reports whether it has used the line up.
func (s *splitter) followFlow(line []byte, number int) (used bool, err error) {
	switch text := bytes.TrimRight(line, "\r\n"); {
	case string(text) == "  items: [{":
		s.inFlow, s.itemsAt = true, len(s.text)+len(line)
		s.itemLines = append(s.itemLines, number)
	case s.inFlow && string(text) == "  }, {":
		if used = s.batchIsFull(); used {
			s.text = append(s.text, "  }]}\n"...)
			err = s.cutBatch()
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

// isSeparator includes "---#", which YAML does not allow and kubectl does.
func isSeparator(line []byte) bool {
	return startsWith(line, "---") || startsWith(line, "...") || bytes.HasPrefix(line, []byte("---#"))
}

func isDirective(line []byte) bool { return bytes.HasPrefix(line, []byte("%")) }

// isBlank includes a comment.
func isBlank(line []byte) bool {
	content := bytes.TrimSpace(line)
	return len(content) == 0 || content[0] == '#'
}

func (s *splitter) endDocument() error {
	document := s.piece
	*s = splitter{converter: s.converter}
	if len(document.text) == 0 {
		return nil
	}
	return s.add(document)
}
