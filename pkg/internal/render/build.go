package render

import (
	"cmp"
	"errors"
	"fmt"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/deploy"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/text/secret"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// job is one source to render. Equal jobs on equal files give equal objects.
type job struct {
	deploy.Source
	// Named gives a kustomization all the freedom that it has under kubectl.
	Named bool
	// Stray marks a file that was only found in a folder, and need not be a manifest.
	Stray bool
	// Postponed asks only for the files that it uses.
	Postponed bool
}

func (j job) key() string { return string(state.DigestOf(check.JSON(j))) }

// output is what a job gave. Both sides of a change have the same one if its files are the same.
type output struct {
	objects []object
	uses    *uses
	// passedOver counts the members of a named archive that hold no objects.
	passedOver int
	// err means that objects are missing. There may be some all the same.
	err error
}

// object is a rendered object. Its file is a path of the tree, or empty if it has none there.
type object struct {
	input.Object
	name, namespace string
}

func newObject(from input.Object) object {
	var head struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		Meta       struct {
			Name      string `json:"name"`
			Namespace string `json:"namespace"`
		} `json:"metadata"`
	}
	_ = json.Unmarshal(from.JSON, &head) // Options.Check words what is wrong with it.
	from.APIVersion, from.Kind = cmp.Or(head.APIVersion, from.APIVersion), cmp.Or(head.Kind, from.Kind)
	return object{Object: from, name: head.Meta.Name, namespace: head.Meta.Namespace}
}

// render does each job once.
func (s *side) render(j job) *output {
	key := j.key()
	return s.finished.get(key, func() *output {
		// Variables come to light as the repository is read, and must not cost a second build.
		unfinished := j
		unfinished.Variables = ""
		built := s.built.get(unfinished.key(), func() *output { return s.buildUnlessUnchanged(unfinished) })
		if s.isBase {
			theirBuild, _ := s.other.built.known(unfinished.key())
			if theirs, ok := s.other.finished.known(key); ok && theirBuild == built {
				return theirs
			}
		}
		return s.finish(j, built)
	})
}

func (s *side) buildUnlessUnchanged(j job) *output {
	if s.isBase {
		if theirs, ok := s.other.built.known(j.key()); ok && s.isSameOnBothSides(theirs.uses) {
			return theirs
		}
	}
	out := &output{uses: s.usedBy(j.Source)}
	switch {
	case j.Postponed:
	case j.Folder != "" && !j.Named && !exists(s.onDisk(j.Folder)):
		out.err = errors.New("the directory does not exist, but its deployer still points at it; restore the directory, or remove the deployer")
	case j.Obstacle != "":
		out.err = errors.New(j.Obstacle)
	case j.Helm != nil:
		out.objects, out.err = s.renderRelease(j.Source)
	case j.Kustomize != nil:
		out.objects, out.err = s.kustomize(j, out.uses)
	default:
		out.objects, out.err = s.readFiles(j)
	}
	return out
}

// finish substitutes variables, and leaves out the objects that could not be applied.
func (s *side) finish(j job, built *output) *output {
	out := &output{uses: built.uses, err: built.err}
	for _, o := range built.objects {
		if j.Substitute != nil {
			substituted, err := j.Substitute(o.JSON)
			out.err = cmp.Or(out.err, s.errorIn(j, o, err))
			if substituted == nil {
				continue
			}
			o = newObject(input.Object{JSON: substituted, At: o.At})
		}
		if err := s.Check(o.Object); err != nil {
			out.err = cmp.Or(out.err, s.errorIn(j, o, err))
			continue
		}
		out.objects = append(out.objects, o)
	}
	return out
}

// quotable makes another program's message fit for a report. It may repeat whole objects, and URLs with logins.
func quotable(message string) string {
	const longest = 400
	letters := []rune(secret.FromProse(text.OneLine(message)))
	if len(letters) > longest {
		return string(letters[:longest]) + "..."
	}
	return string(letters)
}

func (s *side) errorIn(j job, o object, err error) error {
	if err == nil {
		return nil
	}
	if j.Helm != nil || j.Kustomize != nil || o.At.File == "" {
		err = fmt.Errorf("%s: %w", o.name, err)
	}
	if o.At.File == "" {
		return err
	}
	return &input.Error{File: s.shown(o.At.File), Line: o.At.Line, Err: err}
}
