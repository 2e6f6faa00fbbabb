package events

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

const (
	// maxNotes bounds the Events of open findings, so that a sick cluster's etcd gets no more load from us.
	maxNotes   = 200
	maxObjects = 5
	// These leave room for the rest, within the 1,024 bytes that are usual for an Event's message.
	maxSubject, maxSummary = 200, 600
)

// note is what one Event says about one object.
type note struct {
	// name is the same in every replica and after a restart, so that they all renew one Event.
	name                       string
	about                      state.Ref
	eventType, reason, message string
	findingID                  string
	urgency                    check.Severity
	// finding names the finding in words.
	finding string
	// turn is the note's place among those of its rule.
	turn int
}

// namespace is where Kubernetes puts the Events of the object.
func (n note) namespace() string { return cmp.Or(n.about.Namespace, metav1.NamespaceDefault) }

// notesOf returns the notes that matter most, those first. The rules take turns, so that a flood of one hides no other.
func (p *Publisher) notesOf(findings []check.Finding) []note {
	findings = slices.SortedFunc(slices.Values(findings), func(a, b check.Finding) int {
		return cmp.Or(urgencyOf(&b).Compare(urgencyOf(&a)), cmp.Compare(a.ID, b.ID))
	})
	var notes []note
	turns := map[string]int{}
	for _, f := range findings {
		for _, object := range f.Objects[:min(len(f.Objects), maxObjects)] {
			if turns[f.Rule] == maxNotes {
				break
			}
			if n := p.noteOn(object, &f); p.namespace == "" || n.namespace() == p.namespace {
				n.turn = turns[f.Rule]
				turns[f.Rule]++
				notes = append(notes, n)
			}
		}
	}
	slices.SortStableFunc(notes, func(a, b note) int { return cmp.Or(b.urgency.Compare(a.urgency), cmp.Compare(a.turn, b.turn)) })
	return notes[:min(len(notes), maxNotes)]
}

func (p *Publisher) noteOn(object state.Ref, f *check.Finding) note {
	n := note{
		name:  kube.Name + "." + check.FindingID(f.ID, object.String()+" "+object.UID),
		about: object, eventType: corev1.EventTypeWarning, reason: state.FindingReason,
		findingID: f.ID, urgency: urgencyOf(f),
	}
	if f.Severity == check.Info {
		n.eventType = corev1.EventTypeNormal
	}
	rule := p.rules[f.Rule]
	subject, summary := text.Safe(f.Subject), text.Safe(text.OneLine(f.Summary))
	// Whoever reads one namespace's Events may have no permission in the other.
	if involvesOthers(f, n.namespace()) {
		subject, summary = "an object in another namespace", rule.Title+"."
	}
	// A node or a pool can have several findings of one rule, so each is named.
	n.finding = fmt.Sprintf("Finding %.8s of %s on %.*s", f.ID, f.Rule, maxSubject, subject)
	n.message = fmt.Sprintf("%s (%s): %.*s For details, run: %s", n.finding, f.Severity, maxSummary, summary, commandFor(rule))
	return n
}

func commandFor(rule *check.Rule) string {
	// Only a watch sees a force delete, so a scan would show nothing.
	if slices.Contains(rule.Inputs.Verbs, state.ForceDeletes) {
		return "kubectl safety explain " + rule.ID
	}
	return "kubectl safety scan --rules " + rule.ID + " -o wide"
}

// urgencyOf puts a finding that pages beside the critical ones.
func urgencyOf(f *check.Finding) check.Severity {
	if f.Harm != "" {
		return check.Critical
	}
	return f.Severity
}

func involvesOthers(f *check.Finding, namespace string) bool {
	return slices.ContainsFunc(f.Objects, func(object state.Ref) bool { return object.Namespace != "" && object.Namespace != namespace })
}

// resolved is the note that ends n. Without it, the warning would stand for up to an hour.
func (n note) resolved() note {
	n.name += ".resolved"
	n.eventType, n.reason = corev1.EventTypeNormal, state.ResolvedReason
	n.message = n.finding + " is resolved."
	return n
}
