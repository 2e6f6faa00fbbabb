package render

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// nameUnits gives each node its unit.
func nameUnits(input *tree, sides ...*side) {
	// A folder that is rendered several times makes a unit each time, on both sides alike.
	shared := map[string]bool{}
	for _, s := range sides {
		seen := map[string]bool{}
		for n := range s.nodes() {
			shared[n.job.Folder] = shared[n.job.Folder] || seen[n.job.Folder]
			seen[n.job.Folder] = true
		}
	}
	for _, s := range sides {
		for n := range s.nodes() {
			n.unit = unitOf(n, input, shared[n.job.Folder])
		}
	}
}

func unitOf(n *node, input *tree, isShared bool) string {
	folder := n.job.Folder
	switch {
	case n.by == nil && n.root.kind == plainFile:
		return ""
	case n.by == nil && n.root.mount.stream:
		return folder
	case n.by == nil && n.job.Helm != nil && len(n.job.Helm.Values) > 0:
		return fmt.Sprintf("%s (%s)", input.shown(folder), filepath.Base(n.job.Helm.Values[0].File))
	case n.by == nil, folder != "" && (!isShared || n.by.in == nil):
		return input.shown(folder)
	case folder != "":
		return fmt.Sprintf("%s (%s in %s)", input.shown(folder), n.by.ref, placeOf(n.by.in, input))
	}
	return fmt.Sprintf("%s (%s)", placeOf(n.by.in, input), n.by.ref)
}

// placeOf is a node's unit, or the folder of a plain file. The node is nil above a deployer that deploys itself.
func placeOf(n *node, input *tree) string {
	switch {
	case n == nil || n.unit == "" && n.root.mount.stream:
		return "."
	case n.unit == "":
		return input.shown(filepath.Dir(n.root.marker))
	}
	return n.unit
}

// failureUnit is the unit, or the name of a plain file.
func failureUnit(n *node, input *tree) string {
	return cmp.Or(n.unit, input.shown(n.root.marker))
}

// result lists the side's objects and failures. isUnchanged says that of a failed node.
func (s *side) result(input *tree, isUnchanged func(*node) bool) *Result {
	result := &Result{PassedOver: s.passedOver()}
	known := s.index()
	for n := range s.nodes() {
		if n.out.err != nil {
			failure := check.RenderFailure{Unit: failureUnit(n, input), Reason: n.out.err.Error(), Unchanged: isUnchanged(n)}
			result.Failures = append(result.Failures, failure)
		}
		for i, o := range n.out.objects {
			object := Object{Object: o.Object, Unit: n.unit, Namespace: n.job.Namespace}
			object.At = s.shownAt(n, o.At)
			if hasNamesakes := len(known[s.refOf(n, o).Identity()]) > 1; hasNamesakes {
				object.At = s.inEnvironment(n, o.At)
			}
			switch {
			case n.by != nil:
				object.Deployer = n.by.ref
			case n.job.Helm != nil:
				object.NamespaceFromFlag = o.namespace == s.Namespace
				object.ReleaseAssumed = s.ReleaseName == ""
			case n.root.kind == plainFile && !n.root.named:
				object.OddlyNamed = !slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(o.At.File))
			}
			if d := n.deployments[i]; d != nil {
				object.Deploys, object.Rendered = true, d.rendered()
			}
			result.Objects = append(result.Objects, object)
		}
	}
	return result
}

// shownAt is a location for people. An object without a file of its own is at its deployer.
func (s *side) shownAt(n *node, at state.Location) state.Location {
	switch {
	case n == nil || at.File != "" && (n.by != nil || !n.root.named || n.root.kind != plainFile):
		at.File = s.shown(at.File)
	case n.by != nil:
		deployer := s.shownAt(n.by.in, n.by.at)
		at.File, at.Line = deployer.File, deployer.Line
	case at.File == "":
		at.File = n.root.mount.shown
	}
	return at
}

// inEnvironment locates an object from a shared base at the overlay, with the base's file beside it.
// That tells the environments apart, for people and for the rules that pair a workload with the nearest PVC.
func (s *side) inEnvironment(n *node, at state.Location) state.Location {
	origin := s.shownAt(n, at)
	overlay := s.kustomizationFile(n.job.Folder)
	if n.job.Kustomize == nil || overlay == "" || isWithin(at.File, n.job.Folder) {
		return origin
	}
	origin.Template = ""
	return state.Location{File: s.shown(overlay), Template: origin.String()}
}

func (s *side) passedOver() int {
	used := map[string]bool{}
	count := 0
	for n := range s.nodes() {
		count += n.out.passedOver
		if n.job.Stray && !n.root.named && len(n.out.objects) == 0 && n.out.err == nil {
			count++
		}
		for file := range n.out.uses.files {
			used[file] = true
		}
	}
	for _, file := range s.unread {
		if !used[file] {
			count++
		}
	}
	return count
}
