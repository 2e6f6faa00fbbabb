package render

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
)

// tree is the files of one side of a change.
//
// This package knows a file by the absolute path that it has, or would have, in the input.
// So both sides use one name for it, wherever the base is on disk.
type tree struct {
	mounts   []mount
	listings memo[string, []string]
	digests  memo[string, string]
}

// mount is one path that the user gave.
type mount struct {
	path, onDisk string
	// shown is how messages call it.
	shown string
	// top is the folder on disk that rendering may not leave.
	top string
	// remotes are the names of the git repository that it is in, such as "home-ops".
	remotes []string
	// kustomize marks a path of -k.
	kustomize bool
	// stream marks stdin, a pipe or a URL, which has no place among the files.
	stream bool
}

func isWithin(path, folder string) bool {
	const separator = string(filepath.Separator)
	return path == folder || strings.HasPrefix(path, strings.TrimSuffix(folder, separator)+separator)
}

// realPath is absolute and has no links. The path need not exist.
func realPath(path string) string {
	path, _ = filepath.Abs(path)
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(realPath(parent), filepath.Base(path))
	}
	return path
}

// translate moves a path from one of a mount's names to another. One that is outside every mount goes by the first.
func (t *tree) translate(path string, from, to func(mount) string) string {
	var best *mount
	for i, m := range t.mounts {
		if m.stream {
			continue
		}
		isCloser := best != nil && isWithin(path, from(m)) && (!isWithin(path, from(*best)) || len(from(m)) > len(from(*best)))
		if best == nil || isCloser {
			best = &t.mounts[i]
		}
	}
	if best == nil {
		return path
	}
	relative, err := filepath.Rel(from(*best), path)
	if err != nil {
		return path
	}
	return filepath.Join(to(*best), relative)
}

func pathOf(m mount) string   { return m.path }
func onDiskOf(m mount) string { return m.onDisk }
func shownOf(m mount) string  { return m.shown }

func (t *tree) onDisk(path string) string     { return t.translate(path, pathOf, onDiskOf) }
func (t *tree) fromDisk(onDisk string) string { return t.translate(onDisk, onDiskOf, pathOf) }
func (t *tree) shown(path string) string      { return t.translate(path, pathOf, shownOf) }

// resolved is a path without links.
func (t *tree) resolved(path string) string { return t.fromDisk(realPath(t.onDisk(path))) }

// reword puts the user's paths into the message of a library, which knows only those on disk.
func (t *tree) reword(message string) string {
	const separator = string(filepath.Separator)
	var pairs []string
	for _, m := range t.mounts {
		if m.stream || filepath.Dir(m.top) == m.top {
			continue
		}
		top := t.shown(t.fromDisk(m.top))
		pairs = append(pairs, m.top+separator, strings.TrimPrefix(top+separator, "."+separator), m.top, top)
	}
	return strings.NewReplacer(pairs...).Replace(message)
}

var errOutside = errors.New("is outside the repository, and is not read")

// confine refuses what a stranger's pull request must not reach: the rest of the machine, and git's credentials.
func (t *tree) confine(onDisk string) error {
	resolved := realPath(onDisk)
	for _, m := range t.mounts {
		if !m.stream && isWithin(resolved, m.top) && !slices.Contains(strings.Split(strings.ToLower(resolved[len(m.top):]), string(filepath.Separator)), ".git") {
			return nil
		}
	}
	return fmt.Errorf("%s %w", t.shown(t.fromDisk(onDisk)), errOutside)
}

func (t *tree) read(path string) ([]byte, error) {
	if err := t.confine(t.onDisk(path)); err != nil {
		return nil, err
	}
	return os.ReadFile(t.onDisk(path))
}

func (t *tree) isFolder(path string) bool {
	info, err := os.Stat(t.onDisk(path))
	return err == nil && info.IsDir()
}

func (t *tree) isFile(path string) bool {
	info, err := os.Stat(t.onDisk(path))
	return err == nil && info.Mode().IsRegular()
}

// files lists what is below a folder, relative to it. A link is listed, and not followed. So is a folder that cannot be read.
func (t *tree) files(folder string) []string {
	return t.listings.get(folder, func() []string {
		if !t.isFolder(folder) || t.confine(t.onDisk(folder)) != nil {
			return nil
		}
		var names []string
		_ = fs.WalkDir(os.DirFS(t.onDisk(folder)), ".", func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				names = append(names, name)
			case name != "." && input.NeverApplied(entry.Name()):
				if entry.IsDir() {
					return fs.SkipDir
				}
			case !entry.IsDir():
				names = append(names, name)
			}
			return nil
		})
		return names
	})
}

// digest is equal on both sides for a file with the same content, and for a folder unless it is a link that has changed.
func (t *tree) digest(path string) string {
	return t.digests.get(path, func() string {
		if t.isFolder(path) {
			return "the folder " + t.resolved(path)
		}
		if !t.isFile(path) {
			return ""
		}
		file, err := os.Open(t.onDisk(path))
		if err != nil {
			return err.Error()
		}
		defer file.Close()
		hash := sha256.New()
		if _, err := io.Copy(hash, file); err != nil {
			return err.Error()
		}
		return string(hash.Sum(nil))
	})
}
