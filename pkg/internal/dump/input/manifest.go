package input

import (
	"bytes"
	"errors"
	"io"
	"os"
	"regexp"
	"strings"
)

// WalkManifests is Walk for what is to be applied. Like kubectl, it also visits hidden files and folders.
func WalkManifests(root string, stdin io.Reader, visit func(File) error) error {
	return (&walker{visit: visit, skips: NeverApplied, skipped: func(_, _ string) {}}).walk(root, stdin)
}

// WalkManifest visits one file of manifests, or the members of an archive. as has its name for people, which need not be its path.
// Like kubectl, it passes over a linked folder or a special file that was not named.
func WalkManifest(as File, path string, stdin io.Reader, visit func(File) error) error {
	w := &walker{visit: visit, skips: NeverApplied, skipped: func(_, _ string) {}}
	if path == Stdin {
		as.content = stdin
		return w.stream(as, 0)
	}
	if info, err := os.Lstat(path); err == nil && !as.Named && !info.IsDir() {
		if target, err := os.Stat(path); err == nil && !target.Mode().IsRegular() {
			return nil
		}
	}
	return w.open(as, path)
}

// NeverApplied covers git's own folder, editors' copies and the resource forks of macOS.
func NeverApplied(name string) bool {
	return name == ".git" || name == "__MACOSX" || strings.HasPrefix(name, "._") || strings.HasPrefix(name, ".#") || strings.HasSuffix(name, "~")
}

// codeFence marks a text that only quotes a manifest.
var codeFence = regexp.MustCompile("(?m)^(```|~~~)")

// ReadManifest reads the objects of a file. One that was not named, and that makes no
// claim to hold objects, is passed over: a README, a script or another tool's settings.
func (f File) ReadManifest(visit func(Object) error) error {
	visitor := Visitor{Object: visit, Unbatched: true}
	if f.Named {
		return Read(f.Name, f.content, visitor)
	}
	head, err := io.ReadAll(io.LimitReader(f.content, maxHeadBytes))
	if err != nil {
		return &Error{File: f.Name, Err: describe(err)}
	}
	if !f.claimsObjects(head) {
		return nil
	}
	return Read(f.Name, io.MultiReader(bytes.NewReader(head), f.content), visitor)
}

// maxHeadBytes is how much of a file decides whether it is read.
const maxHeadBytes = 256 << 10

func (f File) claimsObjects(head []byte) bool {
	text, err := io.ReadAll(Text(bytes.NewReader(head)))
	if f.hasDataExtension() {
		return ClaimsObjects(text) || errors.Is(err, ErrOpenLog) || len(head) == maxHeadBytes
	}
	return startsLikeObjects(text) && !codeFence.Match(head)
}
