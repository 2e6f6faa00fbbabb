package render

import (
	"bytes"
	"cmp"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// index finds the objects of a side by name.
type index map[state.Identity][]indexed

type indexed struct {
	content []byte
	in      *node
}

func (s *side) nodes() iter.Seq[*node] {
	return func(yield func(*node) bool) {
		for _, r := range s.roots {
			for _, n := range r.nodes {
				if !yield(n) {
					return
				}
			}
		}
	}
}

func (s *side) index() index {
	known := index{}
	for n := range s.nodes() {
		for _, o := range n.out.objects {
			if name := s.refOf(n, o).Identity(); name.Group != "" || name.Kind != "Secret" {
				known[name] = append(known[name], indexed{content: o.JSON, in: n})
			}
		}
	}
	return known
}

// repository is the deploy.Repository of the deployers in one node.
type repository struct {
	side  *side
	known index
	asker *node
}

func (r repository) Top(url, path string) (string, bool) {
	path = filepath.Clean(strings.TrimLeft(path, "/"))
	s := r.side
	for _, m := range s.mounts {
		if m.stream || !mayBeHostedAt(m, url, path) {
			continue
		}
		// A copy of a repository has no .git to mark its top, so each folder down to the input is tried.
		tops := []string{m.path}
		for onDisk := m.onDisk; onDisk != m.top && isWithin(onDisk, m.top); onDisk = filepath.Dir(onDisk) {
			tops = append(tops, filepath.Dir(tops[len(tops)-1]))
		}
		for _, top := range slices.Backward(tops) {
			target := filepath.Join(top, path)
			isThere := exists(s.onDisk(target)) || s.other != nil && exists(s.other.onDisk(target))
			if isWithin(target, m.path) && isThere {
				return top, true
			}
		}
	}
	return "", false
}

// mayBeHostedAt tells this repository from another that has a folder of the same name.
func mayBeHostedAt(m mount, url, path string) bool {
	switch {
	case url == "":
		return true
	case len(m.remotes) > 0:
		return slices.Contains(m.remotes, repositoryName(url))
	}
	// Every repository has a top folder, so that proves nothing.
	return path != "." || repositoryName(url) == strings.ToLower(filepath.Base(m.path))
}

func (r repository) Files(folder string) []string { return r.side.files(folder) }

func (r repository) Read(file string) []byte {
	content, _ := r.side.read(file) // It is nil then.
	return content
}

func (r repository) Find(name state.Identity) []byte {
	namesakes := r.known[name]
	if len(namesakes) == 0 {
		return nil
	}
	byNearness := func(a, b indexed) int {
		root, folder := r.asker.root.marker, r.asker.job.Folder
		return cmp.Or(
			cmp.Compare(sharedFolders(a.in.root.marker, root), sharedFolders(b.in.root.marker, root)),
			cmp.Compare(sharedFolders(a.in.job.Folder, folder), sharedFolders(b.in.job.Folder, folder)),
		)
	}
	nearest := slices.MaxFunc(namesakes, byNearness)
	isRival := func(other indexed) bool {
		return byNearness(other, nearest) == 0 && !bytes.Equal(other.content, nearest.content)
	}
	if slices.ContainsFunc(namesakes, isRival) {
		return nil
	}
	return nearest.content
}

func (r repository) Names(group, kind, namespace string) []string {
	var names []string
	for name := range r.known {
		if name.Kind == kind && name.Group == group && name.Namespace == namespace {
			names = append(names, name.Name)
		}
	}
	slices.Sort(names)
	return names
}

func sharedFolders(a, b string) int {
	first, second := strings.Split(a, string(filepath.Separator)), strings.Split(b, string(filepath.Separator))
	shared := 0
	for shared < min(len(first), len(second)) && first[shared] == second[shared] {
		shared++
	}
	return shared
}
