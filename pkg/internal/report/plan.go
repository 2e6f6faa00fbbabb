package report

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fatih/color"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// These say how many items of a list a plan shows.
const (
	shownItems = 6
	allItems   = 1 << 30
)

func writePlan(out *bytes.Buffer, plan *api.Plan, options Options) error {
	terminal{out, options}.plan(plan, shownItems)
	return nil
}

func writeWidePlan(out *bytes.Buffer, plan *api.Plan, options Options) error {
	terminal{out, options}.plan(plan, allItems)
	return nil
}

func (t terminal) plan(plan *api.Plan, shown int) {
	isIncomplete := plan.Report != nil && !plan.Report.Complete
	// The notes of an empty plan answer what the user asked for, and to accept a gap would not change that answer.
	notesFirst := len(plan.Repairs) == 0 && len(plan.Notes) > 0
	if isIncomplete && !notesFirst {
		t.prose("", incomplete(plan.Report))
	}
	fmt.Fprintln(t, t.paint(text.Safe("Plan for "+plan.Cluster.Context), color.Bold))
	summary := "The plan has " + text.Count(len(plan.Repairs), "repair") + "."
	if len(plan.Blocked) > 0 {
		summary += " " + text.Count(len(plan.Blocked), "finding") + " will not be repaired."
	}
	t.prose("", summary)
	if plan.Offline {
		t.prose("", "It was made from files, so it cannot be applied.")
	}
	for _, note := range plan.Notes {
		t.prose("", text.Sentence(note))
	}
	if isIncomplete && notesFirst {
		t.prose("", incomplete(plan.Report))
	}
	for i, planned := range plan.Repairs {
		t.heading(fmt.Sprintf("%d. %s  %s", i+1, planned.ID[:min(shortID, len(planned.ID))], planned.Rule))
		t.prose("   ", planned.Title)
		t.steps(planned.Steps, shown)
		t.consequences(planned.Consequences, "")
		for _, warning := range planned.Warnings {
			t.prose("   Warning: ", text.Sentence(warning))
		}
		if planned.Outcome != api.Pending {
			t.outcome("   ", planned)
		}
	}
	t.blocked(plan.Blocked, shown)
	if plan.Report != nil {
		t.unchecked(plan.Report, shown == allItems)
		if !notesFirst {
			t.howToAccept(plan.Report)
		}
	}
	if plan.Command != "" {
		t.heading("To run this plan without a terminal, once you have read it:")
		t.command("   ", plan.Command)
	}
}

// steps explains a run of like steps once, so that a pool's reservations do not bury the next repair.
func (t terminal) steps(steps []api.Step, shown int) {
	for len(steps) > 0 {
		first, n := steps[0], 1
		for n < len(steps) && isAlike(first, steps[n]) {
			n++
		}
		for i, step := range steps[:n] {
			// Every pod that is to go is named, however many there are.
			if i == shown && n > shown+1 && step.Action != check.Evict {
				t.prose("   - ", fmt.Sprintf("%s %d more. Use -o wide to see them.", verbOf(step), n-i))
				break
			}
			t.prose("   - ", describeStep(step, shown))
		}
		t.reasons(first)
		steps = steps[n:]
	}
}

func isAlike(a, b api.Step) bool {
	return a.Action == b.Action && a.Target.Kind == b.Target.Kind && a.Why == b.Why && a.Risk == b.Risk && len(a.Affects)+len(b.Affects) == 0
}

// verbOf starts the sentence of a step.
func verbOf(step api.Step) string {
	switch step.Action {
	case api.Ask:
		return "Query the network of"
	case api.Hold:
		return "Lock"
	}
	return strings.TrimSuffix(text.Sentence(string(step.Action)), ".")
}

// describeStep gives the UID only in the wide form. The write is conditional on it either way.
func describeStep(step api.Step, shown int) string {
	if step.Action == check.Wait {
		return text.Sentence("wait " + step.Why)
	}
	what := verbOf(step) + " " + step.Target.String()
	if step.Target.UID != "" && shown == allItems {
		what += " (UID " + step.Target.UID + ")"
	}
	if len(step.Items) > 0 {
		what += ": " + text.Some(step.Items, shown)
	}
	return what + "."
}

func (t terminal) reasons(step api.Step) {
	if step.Action != check.Wait {
		t.prose("     Reason: ", text.Sentence(step.Why))
	}
	if step.Risk != "" {
		t.prose("     Risk:   ", text.Sentence(step.Risk))
	}
	for _, object := range step.Affects {
		t.prose("     ", "This removes "+object.String()+".")
	}
}

// consequences are never cut short, because a yes accepts them all. It leaves out the one that has been said.
func (t terminal) consequences(consequences []api.Consequence, said string) {
	for _, c := range consequences {
		if c.Summary != said {
			t.prose("   ! ", text.Sentence(fmt.Sprintf("consequence %s: %s", c.Kind, c.Summary)))
		}
	}
}

// blocked shows findings with one obstacle together, so that its command is printed once.
func (t terminal) blocked(blocked []api.Blocked, shown int) {
	var causes []string
	alike := map[string][]*api.Blocked{}
	for i := range blocked {
		b := &blocked[i]
		cause := fmt.Sprintf("%q %q %q %q", b.Reason, b.Remedy, b.Commands, b.Advice)
		if alike[cause] == nil {
			causes = append(causes, cause)
		}
		alike[cause] = append(alike[cause], b)
	}
	for _, cause := range causes {
		first := alike[cause][0]
		var rules, subjects []string
		for _, b := range alike[cause] {
			rules, subjects = append(rules, b.Rule), append(subjects, b.Subject)
		}
		t.heading("Not repaired: " + strings.Join(slices.Compact(rules), ", "))
		t.prose("   ", text.Some(subjects, shown/2))
		t.prose("   Reason: ", text.Sentence(first.Reason))
		t.consequences(first.Consequences, first.Reason)
		if len(first.Advice) == 0 {
			t.prose("   Next:   ", text.Sentence(first.Remedy))
		}
		t.advice("   ", first.Advice)
		for _, command := range first.Commands {
			t.command("       ", command)
		}
	}
}

func (t terminal) outcome(indent string, planned *api.PlannedRepair) {
	hue := cmp.Or(map[api.Outcome]color.Attribute{api.Repaired: color.FgGreen, api.Failed: color.FgRed}[planned.Outcome], color.FgYellow)
	lines := text.Wrap(text.Safe(planned.Title), width-len(indent)-10)
	fmt.Fprintf(t, "%s%s%s\n", indent, t.paint(fmt.Sprintf("%-10s", planned.Outcome), hue, color.Bold), strings.Join(lines, "\n"+indent+strings.Repeat(" ", 10)))
	for i, note := range planned.Notes {
		if i == shownCauses {
			note = fmt.Sprintf("The journal has %d more notes.", len(planned.Notes)-i)
		}
		if i <= shownCauses {
			t.prose(indent+"          - ", text.Sentence(note))
		}
	}
}
