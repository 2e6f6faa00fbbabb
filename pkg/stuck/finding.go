package stuck

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// The keys of a finding's details.
const (
	StageKey = "stage"
	CauseKey = "cause"
)

// InspectRule is the rule that explains any wait under `inspect`. Any other finding on the wait replaces that rule's finding.
const InspectRule = "pod.stuck"

// OnlyCounted reports a cause that is no finding of a scan.
func (d Diagnosis) OnlyCounted() bool { return d.Cause != nil && d.Cause.OnlyCounted }

// Finding says what waits, why, and what to do. Waits with one cause fold into one row.
func (d Diagnosis) Finding(settings check.Settings) check.Finding {
	c := d.found
	subject, shared := c.subject(), d.sharedBecause()
	f := check.Finding{
		Subject: subject.Key(), Objects: c.objects(), Nodes: []string{c.Node}, Since: c.Since,
		Summary: fmt.Sprintf("%s %s%s", c.noun(), c.fill(c.predicament().one), d.Because()),
		Details: map[string]string{StageKey: string(c.Stage)},
		Fold:    check.Fold{Key: string(c.Stage) + shared, Summary: c.predicament().many + shared},
	}
	if c.Since <= c.Now() {
		f.Evidence = append(f.Evidence, fmt.Sprintf("%s has been in this state since %s.", subject, c.Since))
	} else {
		f.Evidence = append(f.Evidence, fmt.Sprintf("%s has until %s to stop.", subject, c.Since))
	}
	d.Explain(settings, &f)
	f.Explains(InspectRule, f.Subject)
	return f
}

// Explain gives another rule's finding the evidence and the advice of a diagnosis.
func (d Diagnosis) Explain(settings check.Settings, f *check.Finding) {
	c := d.found
	f.Evidence = append(f.Evidence, c.quotes()...)
	f.Evidence = append(f.Evidence, c.evidence...)
	if daemon := c.Daemon(); daemon != nil {
		f.Evidence = append(f.Evidence, describeDaemon(daemon))
	}
	if d.Cause == nil {
		f.Advice = append(f.Advice, c.advice(settings, c.withoutACause())...)
		return
	}
	if f.Details == nil {
		f.Details = map[string]string{}
	}
	f.Details[CauseKey] = d.Cause.ID
	f.Advice = append(c.advice(settings, d.Cause.Fix), f.Advice...)
}

// Because ends a sentence that says what waits: with the cause, or else with the error.
func (d Diagnosis) Because() string {
	c := d.found
	switch {
	case d.Cause != nil && d.Proved:
		return ", because " + c.fill(d.Cause.Says) + "."
	case d.Cause != nil:
		return ", likely because " + c.fill(d.Cause.Says) + "."
	case c.Stage == Starting:
		return ", and its events could not be read."
	case c.Error == Error{}:
		return ", and Kubernetes shows no error."
	}
	return ": " + strings.TrimSuffix(gist(c.Error), ".") + "."
}

// sharedBecause is Because without the names that differ between pods with one cause.
func (d Diagnosis) sharedBecause() string {
	nameless := *d.found
	nameless.isNameless = true
	// A long error is cut to a length, which names of different lengths would shift.
	nameless.Error.Text = d.found.generalise(nameless.Error.Text)
	return d.found.generalise(Diagnosis{Cause: d.Cause, Proved: d.Proved, found: &nameless}.Because())
}

// preamble is what the kubelet and the runtime put before the plugin's own words.
var preamble = regexp.MustCompile(`^(\(combined from similar events\): )?(Failed to create pod sandbox: |\w+\.\w+ failed for volume "[^"]*" : )?` +
	`(rpc error: code = \w+ desc = )?(failed to setup network for sandbox "\w+": )?` +
	`(failed to create pod network sandbox \S+: )?(error adding pod \S+ to CNI network "[^"]*": )?`)

// gist shortens an error for a summary. The evidence has all of it.
func gist(e Error) string {
	const longest = 200
	words := text.OneLine(preamble.ReplaceAllString(e.Text, ""))
	if words == "" {
		return e.Reason
	}
	if letters := []rune(words); len(letters) > longest {
		return "..." + string(letters[len(letters)-longest:]) // The cause of a wrapped error is at its end.
	}
	return words
}

// quotes returns the error that the diagnosis rests on, and the latest that tells something, if that is another.
func (c *Case) quotes() []string {
	var quotes []string
	for _, e := range slices.Compact([]Error{c.Error, mostTelling(c.Errors)}) {
		switch {
		case e == Error{}:
		case e.Last == 0:
			quotes = append(quotes, "The object shows: "+text.OneLine(e.String()))
		default:
			quotes = append(quotes, fmt.Sprintf("At %s Kubernetes said: %s", e.Last, text.OneLine(e.String())))
		}
	}
	return quotes
}

func describeDaemon(pod *state.Pod) string {
	condition := "is Ready"
	if !pod.Ready() {
		condition = "is not Ready"
	}
	for status := range pod.Statuses() {
		if waitsOnAnError(status) {
			condition = fmt.Sprintf("is not Ready: container %s is in %s", status.Name, status.State.Waiting.Reason)
		}
	}
	return fmt.Sprintf("Pod %s on %s is responsible for this step, and %s.", pod.Key(), pod.Spec.NodeName, condition)
}

func (w *Wait) subject() state.Ref {
	switch {
	case w.Pod != nil:
		return state.Pods.Ref(w.Pod)
	case w.Claim != nil:
		return state.Claims.Ref(w.Claim)
	case w.Attachment != nil:
		return state.Attachments.Ref(w.Attachment)
	case w.Object.Name != "":
		return w.Object
	}
	return state.Nodes.Named("", w.Node)
}

func (w *Wait) noun() string {
	switch subject := w.subject(); {
	case state.Claims.Is(subject):
		return "The PVC"
	case state.Pods.Is(subject), state.Nodes.Is(subject):
		return "The " + strings.ToLower(subject.Kind)
	default:
		return "The " + subject.Kind
	}
}

func (c *Case) objects() []state.Ref {
	objects := []state.Ref{c.subject()}
	if node := state.Nodes.Find(c.View, "", c.Node); node != nil && state.Nodes.Is(objects[0]) {
		objects[0] = state.Nodes.Ref(node)
	}
	if c.Claim != nil {
		objects = append(objects, state.Claims.Ref(c.Claim))
	}
	if c.Volume != nil {
		objects = append(objects, state.Volumes.Ref(c.Volume))
	}
	return slices.Compact(objects)
}
