// Package sanitize rewrites exported volumes and claims so that importing them
// keeps their data. A document with nothing to change is printed as it was.
package sanitize

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// maxNodes bounds the parsed volumes and claims, which are all held until they have been paired.
const maxNodes = 1_000_000

// Result is the rewritten manifests, and what to tell the user of them.
type Result struct {
	Text            []byte
	Notes, Warnings []string
	// Unretained are the volumes that the old cluster would erase.
	Unretained []string
}

// document is one YAML document or JSON value.
type document struct {
	// text is nil for JSON.
	text []byte
	// root is nil for YAML without a volume or a claim.
	root    *yaml.Node
	changed bool
}

type reader struct {
	documents      []*document
	objects, nodes int
	passedOver     []string
}

// Files reads every path before it writes anything, so that bad input gives no output.
func Files(paths []string, stdin io.Reader) (*Result, error) {
	r := &reader{}
	for _, path := range paths {
		before := r.objects
		if err := input.WalkManifests(path, stdin, r.file); err != nil {
			return nil, err
		}
		if r.objects == before {
			return nil, fmt.Errorf("%s contains no Kubernetes objects; export some with `kubectl get pv,pvc -o yaml`", input.Name(path))
		}
	}
	result := &Result{}
	result.edit(r.documents)
	if len(r.passedOver) > 0 {
		result.Warnings = append(result.Warnings, "these files were left out, because they contain no objects: "+text.Some(r.passedOver, 5))
	}
	var err error
	result.Text, err = render(r.documents)
	return result, err
}

func (r *reader) file(file input.File) error {
	file, content, err := file.Whole()
	if err != nil {
		return err
	}
	// The ordinary reader words the errors, and bounds nesting and what aliases expand to.
	before := r.objects
	err = file.ReadManifest(func(object input.Object) error {
		if object.Kind != "" {
			r.objects++
		}
		return nil
	})
	switch {
	case err != nil:
		return err
	case !file.Named && r.objects == before:
		r.passedOver = append(r.passedOver, file.Name)
		return nil
	}
	err = r.parse(content)
	if placed, ok := errors.AsType[*input.Error](err); ok {
		placed.File = file.Name
	} else if err != nil {
		err = &input.Error{File: file.Name, Err: err}
	}
	return err
}

var errTooMany = errors.New("there are too many objects to process at once; sanitise the PVCs of one namespace and their PVs at a time")

func (r *reader) parse(content []byte) error {
	if input.IsJSON(content) && !bytes.Contains(content, []byte("\n---")) {
		if documents, err := r.parseJSON(content); err == nil || errors.Is(err, errTooMany) {
			r.documents = append(r.documents, documents...)
			return err
		}
	}
	separated, err := input.Separated(content)
	if err != nil {
		return err
	}
	parts := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(separated)))
	for {
		part, err := parts.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = r.parseYAML(part)
		}
		if err != nil {
			return err
		}
	}
}

func (r *reader) parseYAML(part []byte) error {
	d, root := &document{text: part}, &yaml.Node{}
	r.documents = append(r.documents, d)
	if err := yaml.Unmarshal(part, root); err != nil || root.Kind == 0 {
		return err
	}
	before := r.nodes
	if err := r.expand(root, 0, false); err != nil {
		return err
	}
	if len(collect(root, d, "")) == 0 {
		r.nodes = before
		return nil
	}
	d.root = root
	return survivesRewriting(d)
}
