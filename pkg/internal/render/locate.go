package render

import (
	"bytes"
	"cmp"
	"path/filepath"
	"strings"

	"sigs.k8s.io/kustomize/api/resource"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// document is an object as its file has it.
type document struct {
	kind, name string
	at         state.Location
}

// locate returns where a rendered object is written down. kustomize knows the file, but not the line.
func (b *buildFiles) locate(o object, origin *resource.Origin) state.Location {
	start := state.Location{File: b.side.kustomizationFile(b.job.Folder)}
	if origin == nil || origin.Repo != "" || strings.Contains(origin.Path, ":/") {
		return start
	}
	onDisk := filepath.Join(b.folder, cmp.Or(origin.Path, origin.ConfiguredIn))
	if made, isMade := b.made[onDisk]; isMade {
		at := likeliest(documentsOf(made.objects), o)
		at.File = cmp.Or(at.File, made.kustomization)
		return at
	}
	file := b.side.fromDisk(onDisk)
	if !b.side.isFile(file) {
		return start
	}
	return state.Location{File: file, Line: likeliest(b.side.documentsIn(file), o).Line}
}

func (s *side) documentsIn(file string) []document {
	return s.documents.get(file, func() []document {
		var objects []object
		content, _ := s.read(file) // An object can do without its line.
		_ = input.Read(file, bytes.NewReader(content), input.Visitor{Unbatched: true, Object: func(o input.Object) error {
			objects = append(objects, newObject(o))
			return nil
		}})
		return documentsOf(objects)
	})
}

func documentsOf(objects []object) []document {
	var documents []document
	for _, o := range objects {
		documents = append(documents, document{kind: o.Kind, name: o.name, at: o.At})
	}
	return documents
}

// likeliest picks the document that an object was made from. Its name may have gained a prefix and a suffix, or have been patched.
func likeliest(documents []document, o object) state.Location {
	var at state.Location
	best := -1
	for _, d := range documents {
		shared := 0
		if strings.Contains(o.name, d.name) {
			shared = len(d.name)
		}
		if d.kind == o.Kind && shared > best {
			at, best = d.at, shared
		}
	}
	return at
}
