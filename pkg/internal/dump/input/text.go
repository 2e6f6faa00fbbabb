// Package input reads Kubernetes objects from files as people really save them:
// JSON or YAML, in lists or documents, in folders or archives. It
// streams, so memory depends on the largest object, not the file.
package input

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits sit far above any real cluster, and make a hostile file a quick error.
const (
	maxObjectBytes = 32 << 20
	// maxValues bounds the memory that parsing takes, which a size alone does not.
	maxValues    = 1 << 20
	maxDepth     = 200
	maxListDepth = 10
	// maxObjects ends a pipe that never does. It counts the objects and lists of one file.
	maxObjects = 5_000_000
	// maxAliasGrowth is how much larger aliases may make a YAML object.
	maxAliasGrowth = 4 << 20
	// maxUntypedBytes bounds the items that wait for the end of their list, at untypedOverhead more each.
	maxUntypedBytes = 2 << 30
	untypedOverhead = 2 << 10
	bufferSize      = 64 << 10
)

// Error is a fault at a place in a file.
type Error struct {
	File string
	Line int
	Err  error
	// Head is how the file starts, if that could be read.
	Head []byte
}

func (e *Error) Error() string {
	if e.Line > 0 {
		return fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.Err)
	}
	return fmt.Sprintf("%s: %v", e.File, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

var errTooLarge = fmt.Errorf("an object is larger than %d MiB; is this a Kubernetes file?", maxObjectBytes>>20)

var errNoObject = fmt.Errorf("more than %d MiB of text has no object in it; is this a Kubernetes file?", maxObjectBytes>>20)

var errEncoding = errors.New("this is not UTF-8 text, nor UTF-16 with a byte order mark; save it as UTF-8, or as .gz, .tar.gz, .tar.xz or .zip")

// checkDensity refuses a text with too many values to parse, by counting what separates them.
func checkDensity(text []byte, limit int) error {
	values := 0
	if len(text) > limit {
		for _, separator := range []string{",", "[", "{", ": ", "- ", "\n"} {
			values += bytes.Count(text, []byte(separator))
		}
	}
	if values > limit {
		return tooManyValues(limit)
	}
	return nil
}

func tooManyValues(limit int) error {
	return fmt.Errorf("one document has more than %d values; save fewer objects in it", limit)
}

// Text converts to UTF-8, and blanks the lines that kubectl mixes into its
// output, and the code fences of a paste, so that line numbers stay true.
func Text(r io.Reader) *bufio.Reader {
	decoded := transform.NewReader(r, unicode.BOMOverride(transform.Nop))
	return bufio.NewReaderSize(&denoiser{in: bufio.NewReader(lineFeeds{bufio.NewReader(decoded)}), lineStart: true}, bufferSize)
}

// lineFeeds turns a carriage return that ends a line alone into a line feed.
type lineFeeds struct{ *bufio.Reader }

func (l lineFeeds) Read(p []byte) (int, error) {
	n, err := l.Reader.Read(p)
	for rest := p[:n]; ; {
		i := bytes.IndexByte(rest, '\r')
		if i < 0 {
			return n, err
		}
		next := rest[i+1:]
		if len(next) == 0 && err == nil {
			next, err = l.Peek(1)
		}
		if len(next) == 0 || next[0] != '\n' {
			rest[i] = '\n'
		}
		rest = rest[i+1:]
	}
}

var (
	byteOrderMark = []byte("\xEF\xBB\xBF")
	noise         = regexp.MustCompile(`^(Warning: |WARNING: |[IWE]\d{4} \d\d:\d\d:\d\d|Flag --\S+ has been deprecated|No resources found|Cluster info dumped to |\x1a\s*$|\x60{3}\w*\s*$)`)
	logsStart     = []byte("==== START logs for ")
	logsEnd       = []byte("==== END logs for ")
)

// ErrOpenLog is returned for a file that ends within a log of `cluster-info dump`. The objects before that log have been visited.
var ErrOpenLog = errors.New(`a "==== START logs" line has no END line, so all that follows would be treated as a log; remove the log, or save the file again`)

// untilOpenLog ends a text where a log without an end starts, so that a parser finishes what came before.
type untilOpenLog struct {
	text io.Reader
	// err is ErrOpenLog if the text ended so.
	err error
}

func (u *untilOpenLog) Read(p []byte) (int, error) {
	n, err := u.text.Read(p)
	if errors.Is(err, ErrOpenLog) {
		u.err, err = err, io.EOF
	}
	return n, err
}

type denoiser struct {
	in                         *bufio.Reader
	rest                       []byte
	err                        error
	lineStart, dropped, inLogs bool
}

func (d *denoiser) Read(p []byte) (int, error) {
	n := 0
	for n < len(p) {
		if len(d.rest) == 0 {
			if d.err != nil {
				return n, d.err
			}
			d.advance()
		}
		copied := copy(p[n:], d.rest)
		d.rest, n = d.rest[copied:], n+copied
	}
	return n, nil
}

// advance takes the next line, or the next part of a long one.
func (d *denoiser) advance() {
	part, err := d.in.ReadSlice('\n')
	if err != bufio.ErrBufferFull { //nolint:errorlint // bufio returns it bare.
		d.err = err
	}
	if d.lineStart {
		// Files joined with cat have a mark at each seam.
		part = bytes.TrimPrefix(part, byteOrderMark)
		d.inLogs = d.inLogs || bytes.HasPrefix(part, logsStart)
		d.dropped = d.inLogs || len(part) > 0 && part[0] != ' ' && noise.Match(part)
	}
	if d.inLogs && bytes.Contains(part, logsEnd) {
		d.inLogs = false
	}
	if d.inLogs && errors.Is(d.err, io.EOF) {
		d.err = ErrOpenLog
	}
	d.lineStart = bytes.HasSuffix(part, []byte("\n"))
	switch {
	case !d.dropped:
		d.rest = part
	case d.lineStart:
		d.rest = part[len(part)-1:]
	}
}
