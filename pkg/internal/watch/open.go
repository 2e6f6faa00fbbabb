package watch

import (
	"cmp"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/scan"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// openFindings are those that a scan has confirmed, and none has cleared, by ID.
type openFindings map[string]openFinding

type openFinding struct {
	check.Finding
	// seenIn is the last report that had it.
	seenIn *scan.Result
	// goneSince is when a report first lacked it, or 0.
	goneSince state.Time
}

// signature changes when a finding is worth another scan.
func signature(f *check.Finding) string {
	return string(f.Severity) + " " + string(f.Harm) + " " + f.Proof()
}

// ended returns the open findings that a report shows to be gone or replaced, sorted by ID. It notes since when each is gone.
func (open openFindings) ended(r *scan.Result) []openFinding {
	shown := map[string]bool{}
	for _, f := range r.Findings {
		shown[f.ID] = true
	}
	var ended []openFinding
	for id, f := range open {
		gone := !shown[id] && r.Resolves(&f.Finding, f.seenIn)
		if gone {
			f.goneSince = cmp.Or(f.goneSince, r.Time)
		} else {
			f.goneSince = 0
		}
		open[id] = f
		// Where only its readiness vouches for a node, that must outlast the pod for as long as it can be wrong.
		settled := !r.TrustsReadiness(&f.Finding) || r.Time.Sub(f.goneSince) > node.ReadyLag
		if replaced := !shown[id] && r.Saw(&f.Finding); replaced || gone && settled {
			ended = append(ended, f)
		}
	}
	slices.SortFunc(ended, func(a, b openFinding) int { return cmp.Compare(a.ID, b.ID) })
	return ended
}

// update takes in a scan's report, and returns what has changed.
func (open openFindings) update(r *scan.Result) []api.Event {
	var events []api.Event
	for _, f := range r.Findings {
		switch was, known := open[f.ID]; {
		case !known:
			events = append(events, api.Event{Event: api.Opened, Time: r.Time, Finding: f})
		case signature(&was.Finding) != signature(&f) || was.Confidence != f.Confidence:
			events = append(events, api.Event{Event: api.Changed, Time: r.Time, Finding: f})
		}
		open[f.ID] = openFinding{Finding: f, seenIn: r}
	}
	for _, f := range open.ended(r) {
		events = append(events, api.Event{Event: api.Resolved, Time: r.Time, Finding: f.Finding, Replaced: r.Saw(&f.Finding)})
		delete(open, f.ID)
	}
	return events
}

// differences is what the mirror's report nominates. The value says whether that is urgent.
func (open openFindings) differences(r *scan.Result) map[string]bool {
	urgent := map[string]bool{}
	for _, f := range r.Findings {
		if was, known := open[f.ID]; !known || signature(&was.Finding) != signature(&f) {
			escalates := f.Severity != was.Severity || f.Harm != was.Harm
			urgent[f.ID+" "+signature(&f)] = escalates && f.Severity.AtLeast(check.Warning)
		}
	}
	for _, f := range open.ended(r) {
		urgent[f.ID+" ended"] = false
	}
	return urgent
}

func (open openFindings) list() []check.Finding {
	var findings []check.Finding
	for _, f := range open {
		findings = append(findings, f.Finding)
	}
	return findings
}
