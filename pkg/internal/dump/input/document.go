package input

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
)

// MaxDocumentBytes has room for a report with a finding on every pod of the largest cluster.
const MaxDocumentBytes = 512 << 20

// ourVersion is at the start of every document that this program writes.
var ourVersion = regexp.MustCompile(`apiVersion["']?\s*:\s*["']?safety/`)

// Document reads a file that holds one YAML or JSON document which a person wrote, such as an ignore file.
func Document(path string, stdin io.Reader) (Object, error) {
	return readDocument(path, stdin, maxObjectBytes)
}

// LargeDocument is Document for what this program wrote, such as a plan or a report.
func LargeDocument(path string, stdin io.Reader) (Object, error) {
	return readDocument(path, stdin, MaxDocumentBytes)
}

// readDocument allows maxBytes only to a file that starts like one of ours, so that any other is refused early.
func readDocument(path string, stdin io.Reader, maxBytes int) (Object, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return Object{}, fmt.Errorf("%s is a directory; give the path of a file in it", path)
	}
	var documents []Object
	keep := func(object Object) error {
		if documents = append(documents, object); len(documents) > 1 {
			return fmt.Errorf("a second document starts here; keep only one in %s", filepath.Base(path))
		}
		return nil
	}
	err := Walk(path, stdin, func(file File) error {
		in := bufio.NewReaderSize(file.content, bufferSize)
		head, err := headOf(in)
		if err != nil {
			return &Error{File: file.Name, Err: describe(err)}
		}
		limit := maxObjectBytes
		if ourVersion.Match(withoutZeros(head)) {
			limit = maxBytes
		}
		if file.content, err = readUpTo(in, limit); err != nil {
			return &Error{File: file.Name, Err: describe(err)}
		}
		return file.Read(Visitor{maxBytes: limit, Object: keep})
	})
	switch {
	case err != nil:
		return Object{}, err
	case len(documents) == 0:
		return Object{}, &Error{File: path, Err: ErrEmpty}
	}
	return documents[0], nil
}

// readUpTo learns that an input is too large before a parser spends time and memory on it.
// It keeps chunks, because one growing buffer would take three times the limit.
func readUpTo(in io.Reader, limit int) (io.Reader, error) {
	var chunks []io.Reader
	for total := 0; total <= limit; {
		chunk := bytes.NewBuffer(make([]byte, 0, bufferSize+bytes.MinRead))
		_, err := io.CopyN(chunk, in, bufferSize)
		chunks, total = append(chunks, chunk), total+chunk.Len()
		switch {
		case err == nil:
		case !errors.Is(err, io.EOF):
			return nil, err
		case total <= limit:
			return io.MultiReader(chunks...), nil
		}
	}
	return nil, fmt.Errorf("the file is larger than %d MiB; check that this is the right file", limit>>20)
}

// FirstKind returns the kind of a file's first document, or "" if there is none of an object's size that can be read.
func FirstKind(path string, stdin io.Reader) (kind string) {
	_ = Walk(path, stdin, func(file File) error {
		return file.Read(Visitor{KnowsKind: true, Object: func(object Object) error {
			kind = object.Kind
			return io.EOF // Any error ends the walk.
		}})
	})
	return kind
}

// FirstKindOfPipe is FirstKind for what can be read only once. It also returns all of the pipe, from its start.
func FirstKindOfPipe(pipe io.Reader) (kind string, whole io.Reader) {
	var seen bytes.Buffer
	kind = FirstKind(Stdin, io.TeeReader(io.LimitReader(pipe, maxObjectBytes), &seen))
	return kind, io.MultiReader(&seen, pipe)
}

// VersionError refuses a document of ours that another release wrote.
func VersionError(path, version, supported string) error {
	return fmt.Errorf("%s has version %q, and this release reads %s; upgrade kubectl safety", path, version, supported)
}
