package input

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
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

var objectStart = regexp.MustCompile(`^(\s*(#.*|---.*)\n)*\s*([\[{]|(- )?(apiVersion|kind|metadata|items):)`)

// Read streams the file's objects.
func (f File) Read(visit Visitor) error {
	if in := f.Objects(); in != nil {
		return readText(f.Name, in, visit)
	}
	return nil
}

// Objects returns the text of the file's objects. It is nil for a file that was
// not named, and neither has a YAML or JSON extension nor starts like an object.
func (f File) Objects() *bufio.Reader {
	in := Text(f.content)
	if !f.Named && !f.hasDataExtension() {
		head, _ := in.Peek(4096)
		if strings.EqualFold(path.Ext(f.Path()), ".log") || path.Base(f.Path()) == "logs.txt" || !objectStart.Match(head) || !bytes.Contains(head, []byte("apiVersion")) {
			return nil
		}
	}
	return in
}

func (f File) hasDataExtension() bool {
	return slices.Contains([]string{".json", ".yaml", ".yml"}, strings.ToLower(path.Ext(f.Path())))
}

// Text returns the file's content as UTF-8.
func (f File) Text() io.Reader { return Text(f.content) }

// Walk visits a file, a folder, an archive or standard input. Archives are
// recognised by content, and never unpacked to disk.
func Walk(root string, stdin io.Reader, visit func(File) error) error {
	return (&walker{visit: visit, skips: hidden}).walk(root, stdin)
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
		return w.open(root, true)
	}
	// The separator makes the walk follow a root that is a link.
	return filepath.WalkDir(root+string(filepath.Separator), func(name string, entry fs.DirEntry, err error) error {
		name = filepath.Clean(name)
		switch {
		case err != nil:
			return err
		case name != filepath.Clean(root) && w.skips(entry.Name()) && entry.IsDir():
			return filepath.SkipDir
		case entry.IsDir(), w.skips(entry.Name()):
			return nil
		}
		if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
			return err
		}
		return w.open(name, false)
	})
}

// hidden covers version control, editors' copies and the resource forks of macOS.
func hidden(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasSuffix(name, "~") || name == "__MACOSX"
}

type walker struct {
	visit func(File) error
	// skips reports the name of a file or folder that is not visited.
	skips    func(string) bool
	unpacked int64
}

func (w *walker) open(name string, named bool) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return w.stream(File{Name: name, Named: named, content: file}, 0)
}

// Name is a path as messages call it.
func Name(path string) string {
	if path == Stdin {
		return "stdin"
	}
	return path
}
