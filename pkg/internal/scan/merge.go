package scan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
)

// worse orders findings by severity, then by harm, and then by confidence. Any finding is worse than nil.
func worse(f, other *check.Finding) bool {
	switch {
	case other == nil:
		return true
	case f.Severity != other.Severity:
		return f.Severity.Compare(other.Severity) > 0
	case (f.Harm == "") != (other.Harm == ""):
		return f.Harm != ""
	}
	return f.Confidence == check.Confirmed && other.Confidence != check.Confirmed
}

func sortFindings(findings []check.Finding) {
	slices.SortStableFunc(findings, func(a, b check.Finding) int {
		return cmp.Or(b.Severity.Compare(a.Severity), cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Subject, b.Subject))
	})
}

// splitRepeats keeps one finding for each ID: the worst, or the first of equals. It overwrites findings.
func splitRepeats(findings []check.Finding) (worst, repeats []check.Finding) {
	position := make(map[string]int, len(findings))
	worst = findings[:0]
	for _, f := range findings {
		i, repeated := position[f.ID]
		if !repeated {
			position[f.ID] = len(worst)
			worst = append(worst, f)
			continue
		}
		if worse(&f, &worst[i]) {
			worst[i], f = f, worst[i]
		}
		repeats = append(repeats, f)
	}
	return worst, repeats
}

// merge shows one finding for each cause, at the highest severity of its symptoms.
// It keeps the others, because a filter may yet remove the one that is shown.
func (r *Result) merge(findings []check.Finding) {
	findings, r.replaced = splitRepeats(findings)
	// Of two findings that explain each other, the first is left, so the worst go first.
	sortFindings(findings)
	m := newMerger(findings, r.rules)
	worstSymptom := make([]*check.Finding, len(findings))
	for i := range findings {
		if f := &findings[i]; !m.explained[f] {
			worstSymptom[i] = m.explain(f)
		}
	}

	r.Findings = make([]check.Finding, 0, len(findings)-len(m.explained))
	r.unraised = map[string]check.Finding{}
	for i, f := range findings {
		switch symptom := worstSymptom[i]; {
		case m.explained[&findings[i]]:
			r.replaced = append(r.replaced, f)
		case symptom != nil && symptom.Severity.Compare(f.Severity) > 0:
			r.unraised[f.ID] = f
			r.Findings = append(r.Findings, raised(f, symptom))
		case symptom != nil && symptom.Harm != "" && f.Harm == "":
			// Otherwise, to learn the cause would end the page.
			r.unraised[f.ID] = f
			f.Harm = symptom.Harm
			r.Findings = append(r.Findings, f)
		default:
			r.Findings = append(r.Findings, f)
		}
	}
	sortFindings(r.Findings)
}

// merger finds out which findings are symptoms of others.
type merger struct {
	rules     map[string]*check.Rule
	findings  map[check.Symptom]*check.Finding
	explained map[*check.Finding]bool
	// worstOfCause is by the key of a cause. Thousands of leaks may keep the same pods waiting.
	worstOfCause map[string]*check.Finding
}

func newMerger(findings []check.Finding, rules map[string]*check.Rule) *merger {
	m := &merger{
		rules:        rules,
		findings:     make(map[check.Symptom]*check.Finding, len(findings)),
		explained:    map[*check.Finding]bool{},
		worstOfCause: map[string]*check.Finding{},
	}
	for i := range findings {
		m.findings[asSymptom(&findings[i])] = &findings[i]
	}
	return m
}

func asSymptom(f *check.Finding) check.Symptom {
	return check.Symptom{Rule: f.Rule, Subject: f.Subject}
}

// superseded returns the symptoms that a finding has by its rule.
func superseded(f *check.Finding, rule *check.Rule) []check.Symptom {
	var symptoms []check.Symptom
	for _, weaker := range rule.Supersedes {
		symptoms = append(symptoms, check.Symptom{Rule: weaker, Subject: f.Subject})
	}
	return symptoms
}

// explain marks the symptoms of a finding, and returns the worst of them, or nil.
func (m *merger) explain(f *check.Finding) *check.Finding {
	worst, known := m.worstOfCause[f.Cause.Key]
	if !known {
		worst = m.mark(f, f.Cause.Symptoms)
	}
	if f.Cause.Key != "" {
		m.worstOfCause[f.Cause.Key] = worst
	}
	if byRule := m.mark(f, superseded(f, m.rules[f.Rule])); byRule != nil && worse(byRule, worst) {
		return byRule
	}
	return worst
}

// mark also follows the symptoms of symptoms.
func (m *merger) mark(cause *check.Finding, symptoms []check.Symptom) (worst *check.Finding) {
	visited := map[*check.Finding]bool{cause: true}
	for queue := slices.Clip(symptoms); len(queue) > 0; queue = queue[1:] {
		f := m.findings[queue[0]]
		if f == nil || visited[f] {
			continue
		}
		visited[f] = true
		m.explained[f] = true
		queue = append(queue, f.Cause.Symptoms...)
		queue = append(queue, superseded(f, m.rules[f.Rule])...)
		if worse(f, worst) {
			worst = f
		}
	}
	return worst
}

// raised gives a finding the severity of a worse symptom, and says why.
func raised(f check.Finding, symptom *check.Finding) check.Finding {
	f.Severity = symptom.Severity
	f.Confidence = symptom.Confidence
	f.Harm = cmp.Or(f.Harm, symptom.Harm)
	f.Summary += " " + symptom.Summary
	why := fmt.Sprintf("This finding also replaces %s on %s, whose severity is %s.", symptom.Rule, symptom.Subject, symptom.Severity)
	f.Evidence = slices.Concat(f.Evidence, []string{why}, symptom.Evidence)
	return f
}

// narrow removes the findings that drop accepts, and merges the rest again, so
// that what was removed hides no other problem. It returns those that had been shown.
func (r *Result) narrow(drop func(*check.Finding) bool) []check.Finding {
	var dropped []check.Finding
	kept := make([]check.Finding, 0, len(r.Findings)+len(r.replaced))
	droppedOf := map[string][]check.Finding{}
	for _, shown := range r.Findings {
		reported, wasRaised := r.unraised[shown.ID]
		if !wasRaised {
			reported = shown
		}
		if drop(&shown) {
			dropped = append(dropped, shown)
			droppedOf[shown.Subject] = append(droppedOf[shown.Subject], reported)
		} else {
			kept = append(kept, reported)
		}
	}
	for _, f := range r.replaced {
		restated := slices.ContainsFunc(droppedOf[f.Subject], func(gone check.Finding) bool { return r.restates(&f, &gone) })
		if !drop(&f) && !restated {
			kept = append(kept, f)
		}
	}
	r.merge(kept)
	return dropped
}

// restates reports that a finding is only a milder word for another on the same subject.
func (r *Result) restates(milder, other *check.Finding) bool {
	if !other.Severity.AtLeast(milder.Severity) {
		return false
	}
	return slices.Contains(r.rules[other.Rule].Supersedes, milder.Rule) || slices.Contains(other.Cause.Symptoms, asSymptom(milder))
}
