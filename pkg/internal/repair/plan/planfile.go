package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/report/output"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const planLifetime = time.Hour

// Save writes the plan for a later --plan.
func (p *Plan) Save(path string) error {
	saved := p.Plan
	saved.Report, saved.Digest = nil, digest(&p.Plan)
	return output.File(path, 0o600, func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(saved)
	})
}

// digest covers what the plan permits and what it says of that, spelled out here
// so that new fields in a later release do not change the digest of an old plan.
func digest(p *api.Plan) string {
	hash := sha256.New()
	fmt.Fprintln(hash, p.Cluster.UID, p.Created, p.Expires, p.Offline)
	ref := func(r state.Ref) []string { return []string{r.APIVersion, r.Kind, r.Namespace, r.Name, r.UID} }
	for _, repair := range p.Repairs {
		fmt.Fprintln(hash, repair.ID, repair.Finding, repair.Rule, repair.Outcome, repair.Findings, strconv.Quote(repair.Title))
		for _, step := range repair.Steps {
			fmt.Fprintf(hash, "%s %q %q %q %q\n", step.Action, ref(step.Target), step.Items, step.Why, step.Risk)
			for _, object := range step.Affects {
				fmt.Fprintf(hash, "%q\n", ref(object))
			}
		}
		for _, c := range repair.Consequences {
			fmt.Fprintf(hash, "%q %q\n", c.Kind, c.Summary)
			if c.Item != "" {
				fmt.Fprintf(hash, "item %q\n", c.Item)
			}
			for _, object := range c.Objects {
				fmt.Fprintf(hash, "%q\n", ref(object))
			}
		}
	}
	return "sha256:" + hex.EncodeToString(hash.Sum(nil))
}

// Load reads a saved plan, and refuses one that has been edited.
func Load(path string, stdin io.Reader) (*api.Plan, error) {
	document, err := input.LargeDocument(path, stdin)
	if err != nil {
		return nil, err
	}
	path = input.Name(path)
	if document.Kind != api.PlanKind {
		return nil, fmt.Errorf("%s is not a repair plan; make one with `kubectl safety repair --save FILE`", path)
	}
	if document.APIVersion != api.Version {
		return nil, input.VersionError(path, document.APIVersion, api.Version)
	}
	var plan api.Plan
	if err := document.Decode(&plan); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if plan.Digest == "" {
		return nil, fmt.Errorf("%s was not written by --save; make a plan with `kubectl safety repair --save FILE`", path)
	}
	if slices.Contains(plan.Repairs, nil) || plan.Digest != digest(&plan) {
		return nil, fmt.Errorf("%s has been edited since it was saved, so it is refused; save a new plan, or choose repairs with --only", path)
	}
	return &plan, nil
}

// Applicable says why a saved plan may not run on a cluster now, or returns nil.
func Applicable(p *api.Plan, cluster state.Cluster, now state.Time) error {
	switch {
	case p.Offline:
		return errors.New("the plan was made from files, so it can be shown but never applied; make a plan against the live cluster")
	case p.Cluster.UID != cluster.UID:
		return fmt.Errorf("the plan is for another cluster (context %q, UID %s; this one is %s); switch --context or save a new plan",
			p.Cluster.Context, p.Cluster.UID, cluster.UID)
	case now > p.Expires, now.Sub(p.Created).Abs() > planLifetime:
		return fmt.Errorf("the plan has expired (made %s, valid for %s); save a new one", p.Created, planLifetime)
	}
	return nil
}
