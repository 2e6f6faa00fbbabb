package check

import (
	"cmp"
	"fmt"
	"slices"
)

// worseThan orders findings by severity, and then by confidence.
func (f *Finding) worseThan(other *Finding) bool {
	if f.Severity != other.Severity {
		return f.Severity.rank() > other.Severity.rank()
	}
	return f.Confidence == Confirmed && other.Confidence != Confirmed
}

// worstOfEach keeps one finding for each ID: the worst, or the first of equals.
func worstOfEach(findings []Finding) []Finding {
	worst, _ := splitRepeats(slices.Clone(findings))
	return worst
}

// splitRepeats overwrites findings.
func splitRepeats(findings []Finding) (worst, repeats []Finding) {
	position := make(map[string]int, len(findings))
	worst = findings[:0]
	for _, f := range findings {
		i, repeated := position[f.ID]
		if !repeated {
			position[f.ID] = len(worst)
			worst = append(worst, f)
			continue
		}
		if f.worseThan(&worst[i]) {
			worst[i], f = f, worst[i]
		}
		repeats = append(repeats, f)
	}
	return worst, repeats
}

// merge shows one finding for each cause, at the highest severity of those that
// it replaces. It keeps the others, because a filter may yet remove the one that is shown.
func (r *Report) merge(findings []Finding) {
	findings, r.replaced = splitRepeats(findings)
	// Of two findings that cover each other, the first is left, so the worst go first.
	sortFindings(findings)
	byID := make(map[string]*Finding, len(findings))
	for i := range findings {
		byID[findings[i].ID] = &findings[i]
	}
	covered := map[string]bool{}
	worstCovered := map[string]*Finding{}
	// Thousands of leaks may share one list of the pods that they keep waiting.
	worstOfList := map[sharedList]*Finding{}
	for i := range findings {
		f := &findings[i]
		if covered[f.ID] || len(f.Covers) == 0 {
			continue
		}
		list := sharedList{first: &f.Covers[0], length: len(f.Covers)}
		if _, followed := worstOfList[list]; !followed {
			worstOfList[list] = cover(f, byID, covered)
		}
		worstCovered[f.ID] = worstOfList[list]
	}
	r.Findings = make([]Finding, 0, len(findings)-len(covered))
	for _, f := range findings {
		if covered[f.ID] {
			r.replaced = append(r.replaced, f)
		} else {
			r.Findings = append(r.Findings, f.raisedTo(worstCovered[f.ID]))
		}
	}
	sortFindings(r.Findings)
}

// sharedList tells a slice by its memory.
type sharedList struct {
	first  *string
	length int
}

// cover marks all that a finding replaces, also through others, and returns the worst of them, or nil.
func cover(f *Finding, byID map[string]*Finding, covered map[string]bool) *Finding {
	var worst *Finding
	visited := map[string]bool{f.ID: true}
	for queue := slices.Clip(f.Covers); len(queue) > 0; queue = queue[1:] {
		other := byID[queue[0]]
		if other == nil || visited[other.ID] {
			continue
		}
		visited[other.ID], covered[other.ID] = true, true
		queue = append(queue, other.Covers...)
		if worst == nil || other.worseThan(worst) {
			worst = other
		}
	}
	return worst
}

func (f Finding) raisedTo(worst *Finding) Finding {
	if worst == nil || worst.Severity.rank() <= f.Severity.rank() {
		return f
	}
	raised := f
	raised.unraised = new(f)
	raised.Severity, raised.Confidence = worst.Severity, worst.Confidence
	raised.Summary += " " + worst.Summary
	raised.Evidence = slices.Concat(f.Evidence, []string{fmt.Sprintf("It stands for %s on %s too, which is %s.", worst.Rule, worst.Subject, worst.Severity)}, worst.Evidence)
	return raised
}

// restates reports that a replaced finding is a weaker word for the same fault of the same subject.
func (f *Finding) restates(shown Finding) bool {
	own := cmp.Or(shown.unraised, &shown)
	return f.Subject == own.Subject && slices.Contains(own.Covers, f.ID) && own.Severity.AtLeast(f.Severity)
}

// narrow removes the findings that drop accepts, and merges the rest again, so
// that what was removed hides no other fault. It returns those that had been shown.
func (r *Report) narrow(drop func(*Finding) bool) []Finding {
	var dropped []Finding
	kept := make([]Finding, 0, len(r.Findings)+len(r.replaced))
	droppedOf := map[string][]Finding{}
	for _, f := range r.Findings {
		switch {
		case drop(&f):
			dropped, droppedOf[f.Subject] = append(dropped, f), append(droppedOf[f.Subject], f)
		case f.unraised != nil:
			kept = append(kept, *f.unraised)
		default:
			kept = append(kept, f)
		}
	}
	for _, f := range r.replaced {
		if !drop(&f) && !slices.ContainsFunc(droppedOf[f.Subject], f.restates) {
			kept = append(kept, f)
		}
	}
	r.merge(kept)
	return dropped
}
