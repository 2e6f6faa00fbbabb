package render

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/kubectl-safety/kubectl-safety/pkg/deploy"
)

type candidateKind int

const (
	plainFile candidateKind = iota
	kustomizationRoot
	chartRoot
)

// candidate is something that is applied by itself, unless it turns out to be a part of something else.
type candidate struct {
	kind candidateKind
	// marker is the file that stands for it. Whatever uses that file has the candidate as a part.
	marker string
	mount  mount
	// named means that the user pointed at it.
	named bool
	// wave orders the work, so that what is likely to be a part comes after the whole, and is not rendered at all.
	wave int
	// output is nil unless it has been rendered by itself.
	output *output
}

const (
	includedWave = 1000 + iota
	chartWave
	// hiddenWave is added for a candidate in a hidden folder.
	hiddenWave = 2000
)

// scan finds the candidates.
func (s *side) scan() error {
	found := map[string]bool{}
	add := func(c *candidate) {
		if !found[c.marker] {
			found[c.marker] = true
			s.candidates = append(s.candidates, c)
		}
	}
	var folders []mount
	for _, m := range s.mounts {
		switch isGone := !m.stream && !exists(m.onDisk); {
		case isGone && s.other != nil:
		case isGone && m.kustomize:
			return fmt.Errorf("-k %s does not exist; check the path", m.shown)
		case isGone:
			return fmt.Errorf("%s does not exist; check the path", m.shown)
		case m.kustomize && m.stream:
			add(&candidate{kind: kustomizationRoot, marker: m.path, mount: m, named: true})
		case m.kustomize && s.other != nil && s.isFolder(m.path) && len(s.files(m.path)) == 0:
		case m.kustomize:
			marker := cmp.Or(s.kustomizationFile(m.path), filepath.Join(m.path, kustomizationFiles[0]))
			add(&candidate{kind: kustomizationRoot, marker: marker, mount: m, named: true})
		case m.stream || !s.isFolder(m.path):
			add(&candidate{kind: plainFile, marker: m.path, mount: m, named: true})
		default:
			folders = append(folders, m)
		}
	}
	for _, c := range s.scanFolders(folders) {
		add(c)
	}
	return nil
}

func (s *side) scanFolders(folders []mount) []*candidate {
	var all []*candidate
	charts := map[string]bool{}
	for _, m := range folders {
		for _, name := range s.files(m.path) {
			c := &candidate{marker: filepath.Join(m.path, name), mount: m}
			folder := filepath.Dir(c.marker)
			switch {
			case slices.Contains(kustomizationFiles, filepath.Base(name)):
				c.kind, c.wave = kustomizationRoot, 1+strings.Count(name, "/")
			case filepath.Base(name) == chartFile && s.isChart(folder):
				c.kind, c.wave = chartRoot, chartWave
				charts[folder] = true
			}
			all = append(all, c)
		}
	}
	all = slices.DeleteFunc(all, func(c *candidate) bool { return isPartOfChart(c.marker, charts) })
	p := s.partsOf(all)
	return slices.DeleteFunc(all, func(c *candidate) bool {
		switch {
		case p.never[c.marker]:
			return true
		case c.kind == plainFile && p.included[c.marker]:
			return true
		case c.kind == plainFile && (p.listedFolders[filepath.Dir(c.marker)] || p.commentedOut[c.marker]):
			// Taking a file off the list is how its objects are deleted.
			s.unread = append(s.unread, c.marker)
			return true
		case c.kind == kustomizationRoot && p.included[c.marker]:
			c.wave = includedWave // It stays a candidate, so that a cycle is reported.
		}
		if folder := filepath.Dir(c.marker)[len(c.mount.path):]; strings.Contains(filepath.ToSlash(folder), "/.") {
			c.wave += hiddenWave
		}
		return false
	})
}

// parts is what the kustomizations and charts of a folder say about its other files.
type parts struct {
	// included files are used by a kustomization. Those in never are not applied by themselves, even if nothing uses them.
	included, never map[string]bool
	// listedFolders have a kustomization that lists which of their files are applied.
	listedFolders map[string]bool
	// commentedOut are the files below a kustomization that it names only in a comment.
	commentedOut map[string]bool
}

// commentedEntry matches a line such as "# - shop/pvc.yaml".
var commentedEntry = regexp.MustCompile(`(?m)^\s*#\s*-\s+["']?([^\s"']+)`)

func (s *side) partsOf(all []*candidate) parts {
	p := parts{included: map[string]bool{}, never: map[string]bool{}, listedFolders: map[string]bool{}, commentedOut: map[string]bool{}}
	for _, c := range all {
		folder := filepath.Dir(c.marker)
		switch c.kind {
		case chartRoot:
			used := s.usedBy(deploy.Source{Folder: folder, Helm: &deploy.HelmSource{}}).files
			used[c.marker] = p.never[c.marker] || s.chartAt(folder).Type == "library"
			maps.Copy(p.never, used)
		case kustomizationRoot:
			p.listedFolders[folder] = true
			content, _ := s.read(c.marker) // Rendering reports a file that cannot be read.
			for _, entry := range commentedEntry.FindAllSubmatch(content, -1) {
				if name := string(entry[1]); filepath.IsLocal(name) {
					p.commentedOut[filepath.Join(folder, name)] = true
				}
			}
			for file := range s.usedBy(deploy.Source{Folder: folder, Kustomize: &types.Kustomization{}}).files {
				p.included[file] = p.included[file] || file != c.marker
				p.never[file] = p.never[file] || s.kustomizationAt(folder).Kind == types.ComponentKind
				if isWithin(file, folder) && s.isFile(file) {
					p.listedFolders[filepath.Dir(file)] = true
				}
			}
		}
	}
	return p
}
