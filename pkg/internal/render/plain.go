package render

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
)

// ErrTooMany is for an input with more than MaxObjects.
var ErrTooMany = fmt.Errorf("there are more than %d objects; check fewer at a time, or give a dump to --from", MaxObjects)

// plainReader collects the objects of files that are applied as they are.
type plainReader struct {
	objects []object
	// passedOver counts the files without objects.
	passedOver int
}

func (p *plainReader) readFile(file input.File) error {
	if slices.Contains(kustomizationFiles, filepath.Base(file.Name)) {
		return errKustomization(file)
	}
	before := len(p.objects)
	err := file.ReadManifest(func(o input.Object) error {
		switch {
		case isKustomization(o) && file.Named:
			return errKustomization(file)
		case !file.Named && (isKustomization(o) || isSettings(o)):
			return nil
		case len(p.objects) == MaxObjects:
			return ErrTooMany
		}
		p.objects = append(p.objects, newObject(o))
		return nil
	})
	if len(p.objects) == before {
		p.passedOver++
	}
	return err
}

// readNamed reads a file, an archive or a pipe that the user pointed at.
func (s *side) readNamed(m mount) *output {
	var p plainReader
	err := input.WalkManifest(input.File{Name: m.shown, Named: true}, m.onDisk, s.Stdin, p.readFile)
	if errors.Is(err, input.ErrEmpty) && (s.isBase || s.other != nil && !m.stream) {
		err = nil
	}
	out := &output{objects: p.objects, passedOver: p.passedOver, uses: &uses{}, err: err}
	if !s.isBase {
		return out // A wrong object ends the run when it is decoded, so it need not be decoded twice.
	}
	for _, o := range p.objects {
		if refused := s.Check(o.Object); refused != nil {
			return &output{uses: &uses{}, err: &input.Error{File: o.At.File, Line: o.At.Line, Err: refused}}
		}
	}
	return out
}

// readFiles reads the files of a job, and goes on past a broken one.
func (s *side) readFiles(j job) (objects []object, err error) {
	for _, ready := range j.Objects {
		objects = append(objects, newObject(input.Object{JSON: ready}))
	}
	for _, file := range j.Files {
		// kubectl follows a link to any file, but a deployer does not.
		if refused := s.confine(s.onDisk(file)); refused != nil && !j.Stray {
			err = cmp.Or(err, refused)
			continue
		}
		var p plainReader
		err = cmp.Or(err, input.WalkManifest(input.File{Name: s.shown(file)}, s.onDisk(file), nil, p.readFile))
		for _, o := range p.objects {
			o.At.File = file + strings.TrimPrefix(o.At.File, s.shown(file)) // A member of an archive has more.
			objects = append(objects, o)
		}
	}
	return objects, err
}

// isSettings reports values, Helm's own files and the settings of other tools.
func isSettings(o input.Object) bool {
	var head struct {
		Meta json.RawMessage `json:"metadata"`
	}
	_ = json.Unmarshal(o.JSON, &head) // What is no object has no metadata.
	isValues := o.APIVersion != "v1" && !strings.Contains(o.APIVersion, "/") && (o.Kind == "" || head.Meta == nil)
	return isValues || o.Kind == "" && slices.Contains([]string{chartFile, chartLock}, filepath.Base(o.At.File))
}

func isKustomization(o input.Object) bool {
	return strings.HasPrefix(o.APIVersion, "kustomize.config.k8s.io/") || o.APIVersion == "" && o.Kind == "Kustomization"
}

func errKustomization(file input.File) error {
	if file.Archive != "" {
		return fmt.Errorf("%s is a kustomization, which cannot be rendered within an archive; unpack the archive, and give the directory to -f", file.Name)
	}
	return fmt.Errorf("%s is a kustomization, so what is applied differs from its files; check it with `kubectl safety preflight -k %s`",
		file.Name, check.Shell(filepath.Dir(file.Name)))
}
