// Package machine reads the machine that we run on, and gives node evidence to a scan.
package machine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Options replace what is otherwise found on the machine.
type Options struct {
	NodeName, KubeletRoot, CNIConfDir, RuntimeEndpoint string
}

// Load reads the evidence in files, folders and archives.
func Load(paths []string, stdin io.Reader) ([]*evidence.Document, error) {
	var documents []*evidence.Document
	for _, path := range paths {
		before := len(documents)
		err := input.Walk(path, stdin, func(file input.File) error {
			return file.Read(input.Visitor{Object: func(object input.Object) error {
				if object.Kind != evidence.Kind && !file.Named {
					return nil
				}
				document, err := decode(object)
				documents = append(documents, document)
				return err
			}})
		})
		if err != nil {
			return nil, err
		}
		if len(documents) == before {
			return nil, fmt.Errorf("%s contains no node evidence; %s", input.Name(path), howToCollect)
		}
	}
	return documents, nil
}

const howToCollect = "create it with `kubectl safety collect`"

func decode(object input.Object) (*evidence.Document, error) {
	if object.Kind != evidence.Kind {
		return nil, errors.New("this is not node evidence; " + howToCollect)
	}
	var document evidence.Document
	err := object.Decode(&document)
	switch {
	case object.APIVersion != api.Version || document.Format > evidence.Format:
		return nil, fmt.Errorf("this evidence is %s format %d, and this release reads %s format %d; upgrade kubectl safety",
			object.APIVersion, document.Format, api.Version, evidence.Format)
	case err != nil:
		return nil, err
	case document.Format < 1 || document.Node == "" || document.BootID == "" || document.Time == 0 || document.Parts == nil:
		return nil, errors.New("the format, node, bootID, parts or time is missing from this evidence, so it is truncated; collect it again")
	}
	return &document, nil
}

// WithEvidence adds documents to what a source has.
func WithEvidence(source source.Source, documents []*evidence.Document) source.Source {
	return &withEvidence{Source: source, gather: func(context.Context) (evidence.Given, error) { return evidence.Given{Documents: documents}, nil }}
}

// WithThisMachine reads this machine afresh for each check of the rules.
func WithThisMachine(source source.Source, options Options, schema *state.Schema, rules []*check.Rule) source.Source {
	return &withEvidence{Source: source, gather: func(ctx context.Context) (evidence.Given, error) {
		document, err := Collect(ctx, options, schema, rules)
		return evidence.Given{Documents: []*evidence.Document{document}, Local: true}, err
	}}
}

type withEvidence struct {
	source.Source
	gather func(context.Context) (evidence.Given, error)
}

// Fetch gathers first, because evidence claims that pods exist.
func (s *withEvidence) Fetch(ctx context.Context, needs []state.Need) ([]state.Answer, error) {
	need := state.Need{Verb: state.NodeEvidence}
	if !slices.Contains(needs, need) {
		return s.Source.Fetch(ctx, needs)
	}
	given, err := s.gather(ctx)
	if err != nil {
		return nil, err
	}
	answers, err := s.Source.Fetch(ctx, needs)
	for i := range answers {
		if answers[i].Need == need {
			var recorded evidence.Given
			_ = json.Unmarshal(answers[i].Data, &recorded) // Only a snapshot has any.
			given.Documents = slices.Concat(given.Documents, recorded.Documents)
			answers[i].Read = state.Read{Outcome: state.Complete, Data: check.JSON(given)}
		}
	}
	return answers, err
}
