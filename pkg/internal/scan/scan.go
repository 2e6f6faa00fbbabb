// Package scan runs rules as the commands do: on one cluster, for a snapshot, or on a fleet.
package scan

import (
	"context"
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Filter is what the user wants to hear of.
type Filter struct {
	// Namespace is an explicit -n.
	Namespace string
	Ignored   check.IgnoreList
	// Baseline may be nil.
	Baseline *check.Report
	Warn     func(string)
}

// Run scans, and applies the filter to the report.
func Run(ctx context.Context, runner *check.Runner, filter Filter) (*check.Scan, error) {
	scan, err := runner.Scan(ctx)
	if err != nil {
		return nil, err
	}
	for _, proof := range evidence.All(scan.Looks[0].View()) {
		scan.Report.NodeEvidence = append(scan.Report.NodeEvidence, proof.Name)
	}
	filter.Apply(scan.Report)
	if filter.Namespace != "" && len(scan.Report.Findings) == 0 && unpopulated(scan.Looks[0], filter.Namespace) {
		filter.Warn("warning: namespace " + filter.Namespace + " has no pods; check -n")
	}
	return scan, nil
}

// Apply narrows a report, and compares it with the baseline.
func (f Filter) Apply(r *check.Report) {
	if f.Namespace != "" {
		r.KeepNamespace(f.Namespace)
	}
	r.Ignore(f.Ignored)
	if f.Baseline == nil {
		return
	}
	if was := f.Baseline.Cluster; was.UID != "" && r.Cluster.UID != "" && was.UID != r.Cluster.UID {
		f.Warn(fmt.Sprintf("warning: the baseline is of another cluster (%s); findings are matched by name", was.Context))
	}
	r.Compare(f.Baseline)
}

// unpopulated catches a mistyped namespace, which would otherwise look healthy.
func unpopulated(look *state.State, namespace string) bool {
	read, _ := look.Read(state.Need{Verb: state.List, Kind: state.Pods.Kind})
	return read.Covers(namespace) &&
		!slices.ContainsFunc(look.Objects(state.Pods.Kind), func(pod state.Object) bool { return pod.Metadata().Namespace == namespace })
}

// ListAll adds whole kinds to a state.
func ListAll(ctx context.Context, source check.Source, s *state.State, kinds []*state.Kind) error {
	_, err := check.Resolve(ctx, source, s, func(v *state.View) {
		for _, kind := range kinds {
			v.Ask(state.Need{Verb: state.List, Kind: kind})
		}
	})
	return err
}
