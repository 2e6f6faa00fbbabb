package render

import (
	"bytes"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// compare lines the two sides of a change up.
func compare(now, before *side) (proposed, base *Result, err error) {
	now.retired, before.retired = now.retiredCandidates(), before.retiredCandidates()
	before.keepRootsWithAPast()
	for _, s := range []*side{now, before} {
		if slices.ContainsFunc(s.roots, func(r *root) bool { return s.retired[r.marker] }) {
			if err := s.resolve(); err != nil {
				return nil, nil, err
			}
		}
	}
	// Units have the input's paths, and the base's own only where it has no counterpart.
	input := &tree{mounts: slices.Concat(now.mounts, before.mounts)}
	nameUnits(input, now, before)
	lineUpPlainFiles(input, now, before)
	proposed, base = now.result(input, before.hasSame(input)), before.result(input, now.hasSame(input))
	proposed.Failures = append(proposed.Failures, hiddenByFailures(input, now, before)...)
	proposed.Failures = append(proposed.Failures, changedValues(now, before)...)
	return proposed, base, nil
}

// valuesFile matches the names under which people keep a chart's values.
var valuesFile = regexp.MustCompile(`(?i)(^|[/._-])values([/._-][^/]*)?\.ya?ml$`)

// changedValues returns the values that the change edits, and that no chart in the input is rendered with. A script may deploy them.
func changedValues(now, before *side) []check.RenderFailure {
	var failures []check.RenderFailure
	for _, r := range now.roots {
		isStray := r.kind == plainFile && !r.named && len(r.nodes[0].out.objects) == 0 && r.nodes[0].out.err == nil
		if !isStray || !valuesFile.MatchString(filepath.ToSlash(r.marker)) {
			continue
		}
		current, _ := now.read(r.marker) // It has been read before.
		if earlier, err := before.read(r.marker); err == nil && !bytes.Equal(earlier, current) {
			reason := "it changes Helm values, but the chart that they are for is not known; pipe that release's `helm template` to -f -"
			failures = append(failures, check.RenderFailure{Unit: now.shown(r.marker), Reason: reason})
		}
	}
	return failures
}

// retiredCandidates are those that the other side has as a part of something, and that nothing uses on this one.
// An app whose line is commented out is deleted, although its folder stays and now looks like a root.
func (s *side) retiredCandidates() map[string]bool {
	ours := map[string]*root{}
	for _, r := range s.roots {
		ours[r.marker] = r
	}
	retired := map[string]bool{}
	for _, r := range s.other.roots {
		// Without the kustomization or the bootstrap that was above them, its parts may well be applied in another way.
		remains := ours[r.marker] != nil && ours[r.marker].selfManaged == r.selfManaged
		for _, n := range r.nodes {
			if isTop := n.by == nil || n.by.in == nil; remains || !isTop {
				for file := range n.out.uses.files {
					retired[file] = true
				}
			}
		}
	}
	for _, r := range s.other.roots {
		delete(retired, r.marker)
	}
	return retired
}

// keepRootsWithAPast keeps roots of the base that the change makes a part of something else.
// Such a folder may have been deployed before, so an edit to it must be compared with what it had.
func (s *side) keepRootsWithAPast() {
	isEdited := func(n *node) bool { return !s.isSameOnBothSides(n.out.uses) }
	for _, r := range s.roots {
		if s.retired[r.marker] && (r.selfManaged || slices.ContainsFunc(r.nodes, isEdited)) {
			delete(s.retired, r.marker)
		}
	}
}

// hasSame returns a test for a node that this side has too, from the same files.
func (s *side) hasSame(input *tree) func(*node) bool {
	type rendering struct {
		unit string
		out  *output
	}
	has := map[rendering]bool{}
	for n := range s.nodes() {
		has[rendering{failureUnit(n, input), n.out}] = true
	}
	return func(n *node) bool { return has[rendering{failureUnit(n, input), n.out}] }
}

// lineUpPlainFiles gives a plain file of the base a unit, where its own path would not lead to its successor.
func lineUpPlainFiles(input *tree, now, before *side) {
	successors := map[string]*node{}
	for n := range now.nodes() {
		if n.by == nil && n.root.kind == plainFile {
			successors[n.root.marker] = n
		}
	}
	likeliest := now.likeliestUnit(input)
	for n := range before.nodes() {
		if n.unit != "" {
			continue
		}
		switch successor := successors[n.root.marker]; {
		case successor != nil && successor.out.err != nil:
			n.unit = failureUnit(successor, input) // Its objects may well be there still.
		case successor != nil && n.out.err != nil:
			n.out = &output{objects: n.out.objects, uses: n.out.uses} // The change mends it.
		case n.out.err != nil:
		case n.root.named && before.BaseRef == "":
			n.unit = likeliest
		case !n.root.named && before.shown(n.root.marker) != input.shown(n.root.marker):
			n.unit = input.shown(filepath.Dir(n.root.marker))
		}
	}
}

// likeliestUnit is the one that a base of rendered manifests, such as the output of `helm get manifest`, stands for.
// That is one which has failed, so that nothing is taken to have left it, or else the only one. It is "" if there are several.
func (s *side) likeliestUnit(input *tree) string {
	var units []string
	for n := range s.nodes() {
		if n.out.err != nil {
			return failureUnit(n, input)
		}
		if len(n.out.objects) > 0 {
			units = append(units, n.unit)
		}
	}
	if len(units) == 1 {
		return units[0]
	}
	return ""
}

// hiddenByFailures returns the units of the base whose deployers the input may still have, in a part that was not rendered.
// Their objects have not left. They count as unchanged, because that part is what has to be reported.
func hiddenByFailures(input *tree, now, before *side) []check.RenderFailure {
	rendered, failed, unrendered := map[string]bool{}, map[string]bool{}, map[state.Identity]bool{}
	for n := range now.nodes() {
		rendered[n.unit] = true
		if n.out.err != nil {
			failed[failureUnit(n, input)] = true
		}
		for _, d := range n.deployments {
			unrendered[d.ref.Identity()] = !d.rendered()
		}
	}
	var failures []check.RenderFailure
	for n := range before.nodes() {
		if n.by == nil || n.by.in == nil || rendered[n.unit] {
			continue
		}
		if above := n.by.in; failed[above.unit] || above.by != nil && unrendered[above.by.ref.Identity()] {
			failed[n.unit] = true
			reason := "it is deployed through " + placeOf(above, input) + ", which was not rendered"
			failures = append(failures, check.RenderFailure{Unit: n.unit, Reason: reason, Unchanged: true})
		}
	}
	return failures
}
