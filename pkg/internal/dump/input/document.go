package input

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// maxDocumentBytes has room for a report with a finding on every pod of the largest cluster.
const maxDocumentBytes = 512 << 20

// Document reads a file that holds one YAML or JSON document, such as a plan.
func Document(path string, stdin io.Reader) (Object, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return Object{}, fmt.Errorf("%s is a folder; name the file in it", path)
	}
	var documents []Object
	err := Walk(path, stdin, func(file File) error {
		return file.Read(Visitor{maxBytes: maxDocumentBytes, Object: func(object Object) error {
			if documents = append(documents, object); len(documents) > 1 {
				return fmt.Errorf("a second document starts here; keep one in %s", filepath.Base(path))
			}
			return nil
		}})
	})
	switch {
	case err != nil:
		return Object{}, err
	case len(documents) == 0:
		return Object{}, &Error{File: path, Err: ErrEmpty}
	}
	return documents[0], nil
}

// FirstKind returns the kind of a file's first document, or "" if there is none that can be read.
func FirstKind(path string, stdin io.Reader) (kind string) {
	_ = Walk(path, stdin, func(file File) error {
		return file.Read(Visitor{maxBytes: maxDocumentBytes, Object: func(object Object) error {
			kind = object.Kind
			return io.EOF // Any error ends the walk.
		}})
	})
	return kind
}

// VersionError refuses a document of ours that another release wrote.
func VersionError(path, version, supported string) error {
	return fmt.Errorf("%s has version %q, and this release reads %s; upgrade kubectl safety", path, version, supported)
}
