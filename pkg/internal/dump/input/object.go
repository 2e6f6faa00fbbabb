package input

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Object is one object of a file, as JSON. Kind is empty if the file does not say.
type Object struct {
	APIVersion, Kind string
	JSON             []byte
	At               state.Location
}

// List is a list that has been read to its end.
type List struct {
	// APIVersion and ItemKind are empty for a mixed list or a bare array.
	APIVersion, ItemKind string
	// Paged means that the list is one page of a longer one.
	Paged bool
}

// Visitor receives what a file holds. List may be nil.
type Visitor struct {
	Object func(Object) error
	List   func(List)
	// KnowsKind has items without a kind visited at once, not kept until their list names it.
	KnowsKind bool

	// maxBytes replaces maxObjectBytes.
	maxBytes int
	// Unbatched parses a list whole, so that an anchor reaches all of it.
	Unbatched bool
}

// valuesAllowed gives a larger document more values, if it is no denser than a report.
func (v Visitor) valuesAllowed(text []byte) int {
	if v.maxBytes > maxObjectBytes {
		return max(maxValues, len(text)/6)
	}
	return maxValues
}

func (v Visitor) checkDensity(text []byte) error { return checkDensity(text, v.valuesAllowed(text)) }

// ErrEmpty is returned for a file that holds no text at all.
var ErrEmpty = errors.New("the file is empty; the command that wrote it may have failed")

var errItems = errors.New("items is not a list; save the objects again with `kubectl get ... -o yaml`")

var (
	tableOutput    = regexp.MustCompile(`^((NAMESPACE|NAME|LAST SEEN)\s{2,}[A-Z]|Name:\s{2,}\S)`)
	kubectlFailure = regexp.MustCompile(`^(Error from server|error: |Unable to connect to the server|The connection to the server)`)
	jsonStart      = regexp.MustCompile(`^(\{\s*("|\}|$)|\[[\s[]*(\{\s*("|\}|$)|\]|"|$))`)
)

// Read streams the objects of one file.
func Read(name string, r io.Reader, visit Visitor) error {
	return File{Name: name, Named: true, content: r}.Read(visit)
}

func (e *emitter) read(in *bufio.Reader, head []byte) error {
	if len(head) == 0 {
		return ErrEmpty
	}
	switch head = bytes.TrimSpace(head); {
	case tableOutput.Match(head):
		return errors.New("this is kubectl's table or describe output, not objects; save it again with `kubectl get ... -o yaml`")
	case kubectlFailure.Match(head):
		return failedWith(head)
	case bytes.IndexByte(head, 0) >= 0, packedOtherwise(head):
		return errEncoding
	case jsonStart.Match(head):
		return e.readJSON(in)
	}
	return e.readYAML(in, 1)
}

// failedWith takes a text that starts with an error of kubectl's.
func failedWith(text []byte) error {
	message, _, _ := bytes.Cut(text[:min(len(text), 200)], []byte("\n"))
	return fmt.Errorf("kubectl failed while writing this file (%s); fix that and save it again", bytes.TrimSpace(message))
}

func describe(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the file ends early, so it is truncated; copy or save it again")
	}
	return err
}

type header struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

// emitter turns documents and list items into Objects.
type emitter struct {
	file     string
	visit    Visitor
	template string
	// untyped are items that wait for their list to say what kind they are.
	untyped []Object
	waiting int
	// depth is how many lists the current item is within.
	depth int
	// emitted counts objects and lists.
	emitted int
}

func (e *emitter) count() error {
	if e.emitted++; e.emitted > maxObjects {
		return fmt.Errorf("the file has more than %d objects; save them in several files", maxObjects)
	}
	return nil
}

func (e *emitter) errorAt(line int, err error) error {
	if _, placed := errors.AsType[*Error](err); placed || err == nil {
		return err
	}
	return &Error{File: e.file, Line: line, Err: describe(err)}
}

// item handles one element of a list whose header, so far, is list.
func (e *emitter) item(data []byte, line int, list header) error {
	if err := e.visit.checkDensity(data); err != nil {
		return e.errorAt(line, err)
	}
	var object struct {
		header
		Items []json.RawMessage `json:"items"`
	}
	// What is not an object, or has fields of other types, simply has no kind.
	if data[0] == '[' {
		_ = json.Unmarshal(data, &object.Items)
	} else {
		_ = json.Unmarshal(data, &object)
	}
	switch {
	case object.Items == nil:
	case object.Kind == "":
		return e.nested(object.Items, line, list)
	case strings.HasSuffix(object.Kind, "List"):
		return e.nested(object.Items, line, object.header)
	}
	found := Object{object.APIVersion, object.Kind, data, state.Location{File: e.file, Line: line, Template: e.template}}
	if found.Kind == "" && list.Kind == "" && !e.visit.KnowsKind {
		if e.waiting += len(data) + untypedOverhead; e.waiting > maxUntypedBytes {
			return e.errorAt(line, fmt.Errorf("over %d MiB of items have no kind; save them with `kubectl get ... -o yaml`", maxUntypedBytes>>20))
		}
		e.untyped = append(e.untyped, found)
		return nil
	}
	return e.emit(found, list)
}

func (e *emitter) nested(items []json.RawMessage, line int, list header) error {
	if e.depth == maxListDepth {
		return e.errorAt(line, fmt.Errorf("lists are nested more than %d deep; is this a Kubernetes file?", maxListDepth))
	}
	e.depth++
	defer func() { e.depth-- }()
	for _, item := range items {
		if err := e.item(item, line, list); err != nil {
			return err
		}
	}
	return nil
}

func (e *emitter) emit(object Object, list header) error {
	if err := e.count(); err != nil {
		return e.errorAt(object.At.Line, err)
	}
	if !utf8.Valid(object.JSON) {
		return e.errorAt(object.At.Line, errEncoding)
	}
	if itemKind := strings.TrimSuffix(list.Kind, "List"); itemKind != "" && (object.Kind == "" || object.Kind == itemKind) {
		object.Kind = itemKind
		if object.APIVersion == "" {
			object.APIVersion = list.APIVersion
		}
	}
	return e.errorAt(object.At.Line, e.visit.Object(object))
}

// document ends a document. fields is all of it but a streamed "items".
func (e *emitter) document(fields []byte, line int, hadItems bool) error {
	if err := e.visit.checkDensity(fields); err != nil {
		return e.errorAt(line, err)
	}
	var document struct {
		header
		Items    json.RawMessage `json:"items"`
		Metadata struct {
			Continue string `json:"continue"`
		} `json:"metadata"`
	}
	_ = json.Unmarshal(fields, &document)
	if !hadItems && !strings.HasSuffix(document.Kind, "List") {
		return e.emit(Object{document.APIVersion, document.Kind, fields, state.Location{File: e.file, Line: line, Template: e.template}}, header{})
	}
	if len(document.Items) > 0 && document.Items[0] != '[' && string(document.Items) != "null" {
		return e.errorAt(line, errItems)
	}
	if document.Kind == "" && document.APIVersion != "" {
		// kubectl writes the kind last.
		return e.errorAt(line, errors.New("the list that starts here has no kind, so it is truncated; copy or save it again"))
	}
	return e.endList(document.header, document.Metadata.Continue != "")
}

func (e *emitter) endList(list header, paged bool) error {
	if !strings.HasSuffix(list.Kind, "List") {
		list = header{}
	}
	untyped := e.untyped
	e.untyped, e.waiting = nil, 0
	for _, object := range untyped {
		if err := e.emit(object, list); err != nil {
			return err
		}
	}
	if e.visit.List != nil {
		e.visit.List(List{APIVersion: list.APIVersion, ItemKind: strings.TrimSuffix(list.Kind, "List"), Paged: paged})
	}
	return e.errorAt(0, e.count())
}

// Decode fills a record from an object, and words a wrong type for people.
func (o Object) Decode(record any) error {
	err := json.Unmarshal(o.JSON, record)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s: field %s has the wrong type (%s); correct or quote the value", o.Kind, mismatch.Field, mismatch.Value)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", o.Kind, err)
	}
	return nil
}

// Whole returns all of a small file's text, and a File that can still be read.
func (f File) Whole() (File, []byte, error) {
	raw, err := io.ReadAll(io.LimitReader(f.content, maxObjectBytes+1))
	if err == nil && len(raw) > maxObjectBytes {
		err = fmt.Errorf("the document is larger than %d MiB; save fewer objects in it", maxObjectBytes>>20)
	}
	if err != nil {
		return f, nil, &Error{File: f.Name, Err: describe(err)}
	}
	f.content = bytes.NewReader(raw)
	text, _ := io.ReadAll(Text(bytes.NewReader(raw))) // Reading the file reports what is wrong with it.
	return f, text, nil
}

// IsJSON reports whether text would be read as JSON.
func IsJSON(text []byte) bool { return jsonStart.Match(bytes.TrimSpace(text)) }
