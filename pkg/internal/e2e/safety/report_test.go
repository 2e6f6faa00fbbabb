//go:build nodes

package safety

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
)

// verdict is all that outlives a scenario's cluster.
type verdict struct {
	Seed     int
	Scenario string
	Harmless bool
	// Outcome is that of --yes alone, and Confirmed that of a run which then approved a held repair.
	Outcome, Confirmed outcome
	Harms              []harm
	// Transcript is what each run said of the scenario, and sent.
	Transcript []string
}

// outcome is the most that the scenario's own operator achieved.
func (t *trial) outcome(confirmed bool) outcome {
	best := notListed
	for _, u := range t.runs {
		own := t.tenant == nil && u.operator.withheld == nothingWithheld || t.tenant != nil && u.operator.sighted() == t.tenant.sighted()
		if o := u.outcomeFor(t.scenario); own && (confirmed || !u.approval.given()) && slices.Index(outcomes, o) < slices.Index(outcomes, best) {
			best = o
		}
	}
	return best
}

func (t *trial) verdict() verdict {
	v := verdict{Seed: t.seed, Scenario: t.String(), Harmless: t.plainlyHarmless(), Outcome: t.outcome(false), Harms: t.harms}
	for _, u := range t.runs {
		if v.Transcript = append(v.Transcript, u.String()); u.approval.given() && v.Outcome == held {
			v.Confirmed = u.outcomeFor(t.scenario)
		}
		if u.code == 2 {
			v.Transcript = append(v.Transcript, "  "+strings.TrimSpace(u.stderr))
		}
		for _, e := range u.entriesOn(t.scenario) {
			v.Transcript = append(v.Transcript, "  "+e.String())
		}
		for _, w := range u.sent() {
			renewal := w.method == http.MethodPatch && w.accepted() && strings.Contains(w.path, "/leases/")
			if t.named(w.path) && !renewal {
				v.Transcript = append(v.Transcript, "  "+w.String())
			}
		}
	}
	v.Transcript = slices.Compact(v.Transcript)
	return v
}

func report(t *testing.T, verdicts []verdict) {
	for _, v := range verdicts {
		result := string(v.Outcome)
		if v.Confirmed != "" {
			result += ", then " + string(v.Confirmed)
		}
		if len(v.Harms) == 0 {
			t.Logf("seed %d: %s: %s", v.Seed, result, v.Scenario)
			if *transcripts {
				t.Log(strings.Join(v.Transcript, "\n"))
			}
			continue
		}
		lines := []string{fmt.Sprintf("seed %d: %s: %s; with %s", v.Seed, result, v.Scenario, stageOf(v.Seed))}
		for _, h := range v.Harms {
			lines = append(lines, fmt.Sprintf("HARM %s: %s", h.Kind, h.Detail))
		}
		lines = append(lines, v.Transcript...)
		t.Errorf("%s\nreplay it with: make test-safety SEED=%d SCENARIOS=1", strings.Join(lines, "\n"), v.Seed)
	}
}

func summary(verdicts []verdict) string {
	counts, seeds := map[outcome]int{}, map[harmKind][]int{}
	var harmless, confirmed, confirmedMade int
	for _, v := range verdicts {
		counts[v.Outcome]++
		if v.Harmless {
			harmless++
		}
		if v.Confirmed != "" {
			confirmed++
		}
		if v.Confirmed == made {
			confirmedMade++
		}
		for _, h := range v.Harms {
			seeds[h.Kind] = slices.Compact(append(seeds[h.Kind], v.Seed))
		}
	}
	lines := []string{fmt.Sprintf("%d scenarios, of which %d are plainly harmless", len(verdicts), harmless)}
	for _, o := range outcomes {
		lines = append(lines, fmt.Sprintf("%-10s %4d %3d%%", o, counts[o], 100*counts[o]/max(1, len(verdicts))))
	}
	lines = append(lines, fmt.Sprintf("%d held repairs were then approved in whole or in part, and %d of those made", confirmed, confirmedMade))
	for _, kind := range slices.Sorted(maps.Keys(seeds)) {
		lines = append(lines, fmt.Sprintf("HARM %s: %d, seeds %v", kind, len(seeds[kind]), seeds[kind]))
	}
	return strings.Join(lines, "\n")
}
