package input

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// File is one file of a walk. It can be read only while it is visited.
type File struct {
	// Name is for people: the path, and for a member of an archive the path within.
	Name string
	// Named means that the user pointed at this very file.
	Named bool
	// Broken means that it cannot be opened or unpacked. Reading it says why.
	Broken bool
	// Archive is the name of the innermost archive that holds it, if one does.
	Archive string

	content io.Reader
}

// Path is the name with forward slashes and without ".gz", for recognising layouts.
func (f File) Path() string {
	name := filepath.ToSlash(f.Name)
	if strings.EqualFold(path.Ext(name), ".gz") {
		return name[:len(name)-3]
	}
	return name
}

// Read streams the file's objects. A file that was not named is passed over unless it may hold some.
func (f File) Read(visit Visitor) error {
	text := &untilOpenLog{text: f.Text()}
	in := bufio.NewReaderSize(text, bufferSize)
	head, err := headOf(in)
	switch {
	case err != nil:
	case f.Named || f.hasDataExtension() || startsLikeObjects(head):
		visit.maxBytes = cmp.Or(visit.maxBytes, maxObjectBytes)
		err = (&emitter{file: f.Name, visit: visit}).read(in, head)
	default:
		err = hiddenObjects(head)
	}
	if err = cmp.Or(err, text.err); err == nil {
		return nil
	}
	placed, ok := errors.AsType[*Error](err)
	if !ok {
		placed = &Error{File: f.Name, Err: describe(err)}
	}
	placed.Head = head
	return placed
}

// headOf returns a copy of the start of a text, and leaves it unread.
func headOf(in *bufio.Reader) ([]byte, error) {
	head, err := in.Peek(bufferSize)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return bytes.Clone(head), err
}

// Text returns the file's content as UTF-8.
func (f File) Text() io.Reader { return Text(f.content) }

// Walk visits a file, a folder, an archive or standard input. Archives are
// recognised by content, and never unpacked to disk.
func Walk(root string, stdin io.Reader, visit func(File) error) error {
	return WalkAll(root, stdin, visit, func(_, _ string) {})
}

// WalkAll is Walk that also names what it does not visit, and says why.
func WalkAll(root string, stdin io.Reader, visit func(File) error, skipped func(name, why string)) error {
	return (&walker{visit: visit, skips: hidden, skipped: skipped, wantsLinked: true}).walk(root, stdin)
}

func (w *walker) walk(root string, stdin io.Reader) error {
	if root == Stdin {
		return w.stream(File{Name: Name(root), Named: true, content: stdin}, 0)
	}
	info, err := os.Stat(root)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s does not exist; check the path", root)
	}
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return w.open(File{Name: root, Named: true}, root)
	}
	// The separator makes the walk follow a root that is a link.
	return filepath.WalkDir(root+string(filepath.Separator), func(name string, entry fs.DirEntry, err error) error {
		name = filepath.Clean(name)
		switch {
		case err != nil:
			return w.unreadable(File{Name: name}, err)
		case name != filepath.Clean(root) && w.skips(entry.Name()):
			if w.skipped(name, whyHidden); entry.IsDir() {
				return filepath.SkipDir
			}
			return nil
		}
		if info, err := os.Stat(name); err != nil || info.Mode().IsRegular() {
			return w.open(File{Name: name}, name)
		}
		// A link to a folder is not followed: in someone else's dump it can lead anywhere on this machine.
		if w.wantsLinked && leadsElsewhere(root, name) {
			return w.unreadable(File{Name: name}, errLinkedFolder)
		}
		w.skipIrregular(name, entry.Type())
		return nil
	})
}

var errLinkedFolder = errors.New("it is a link to another directory, and is not followed; replace the link with a copy, or remove it and pass that directory too")

// leadsElsewhere reports a link to a folder that is neither within the root, nor a loop through it.
func leadsElsewhere(root, link string) bool {
	if info, err := os.Stat(link); err != nil || !info.IsDir() {
		return false
	}
	root, target := resolved(root), resolved(link)
	return !strings.HasPrefix(target, root) && !strings.HasPrefix(root, target)
}

// resolved is a folder's absolute path without links. It ends in a separator.
func resolved(folder string) string {
	folder, _ = filepath.Abs(folder)
	folder, _ = filepath.EvalSymlinks(folder)
	return strings.TrimSuffix(folder, string(filepath.Separator)) + string(filepath.Separator)
}

const whyHidden = "it is a hidden file or an editor's backup"

func (w *walker) skipIrregular(name string, mode fs.FileMode) {
	if !mode.IsDir() {
		w.skipped(name, "it is a link or a special file, and is not followed")
	}
}

// hidden covers version control, editors' copies and the resource forks of macOS.
func hidden(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasSuffix(name, "~") || name == "__MACOSX"
}

type walker struct {
	visit func(File) error
	// skips reports the name of a file or folder that is not visited.
	skips   func(string) bool
	skipped func(name, why string)
	// wantsLinked makes a linked folder an unreadable file. Among manifests it is none, because kubectl passes it over.
	wantsLinked bool
	unpacked    int64
}

// unreadable lets the visitor decide what a broken member of a collection means.
func (w *walker) unreadable(file File, err error) error {
	if file.Named {
		return &Error{File: file.Name, Err: describe(err)}
	}
	file.content, file.Broken = failing{describe(err)}, true
	return w.visit(file)
}

type failing struct{ error }

func (f failing) Read([]byte) (int, error) { return 0, f.error }

func (w *walker) open(as File, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return w.unreadable(as, err)
	}
	defer file.Close()
	as.content = file
	return w.stream(as, 0)
}

// Name is a path as messages call it.
func Name(path string) string {
	if path == Stdin {
		return "stdin"
	}
	return path
}
