package sanitize

import (
	"cmp"
	"fmt"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// object is a volume or a claim within a document.
type object struct {
	*yaml.Node
	kind string
	in   *document
}

func (o object) name() string { return textAt(o.Node, "metadata", "name") }

func (o object) namespace() string { return textAt(o.Node, "metadata", "namespace") }

func (o object) String() string { return o.kind + " " + state.Key(o.namespace(), o.name()) }

// collect finds the volumes and claims in a document, at any depth of lists.
func collect(node *yaml.Node, in *document, listKind string) []object {
	var found []object
	kind := cmp.Or(textAt(node, "kind"), strings.TrimSuffix(listKind, "List"))
	switch items := find(node, "items"); {
	case node == nil:
	case node.Kind == yaml.DocumentNode, node.Kind == yaml.SequenceNode:
		for _, child := range node.Content {
			found = append(found, collect(child, in, listKind)...)
		}
	case items != nil && (kind == "" || strings.HasSuffix(kind, "List")):
		return collect(items, in, kind)
	case (kind == state.Volumes.Name || kind == state.Claims.Name) && len(node.Content) > 0 && !strings.Contains(textAt(node, "apiVersion"), "/"):
		return []object{{node, kind, in}}
	}
	return found
}

// removal is fields that go for one reason.
type removal struct {
	why   string
	paths [][]string
}

func under(parent []string, keys ...string) [][]string {
	var paths [][]string
	for _, key := range keys {
		paths = append(paths, append(parent[:len(parent):len(parent)], key))
	}
	return paths
}

func removals(kind string) []removal {
	annotations := []string{"metadata", "annotations"}
	return []removal{
		{"it would make the PV Released, which triggers its reclaim policy", under([]string{"spec", "claimRef"}, "uid", "resourceVersion")},
		{"it would make a new PVC Lost", under(annotations, "pv.kubernetes.io/bind-completed")},
		{"it would let the controller undo the binding", under(annotations, "pv.kubernetes.io/bound-by-controller")},
		{"it names a node of the old cluster", under(annotations, "volume.kubernetes.io/selected-node")},
		{"a missing owner would get the " + kind + " deleted", under([]string{"metadata"}, "ownerReferences")},
		{"only the old cluster needs this", append(under([]string{"metadata"}, "uid", "resourceVersion", "creationTimestamp", "deletionTimestamp",
			"deletionGracePeriodSeconds", "generation", "selfLink", "managedFields"),
			append(annotations, "kubectl.kubernetes.io/last-applied-configuration"), []string{"status"})},
	}
}

func (r *Result) note(o object, format string, args ...any) {
	o.in.changed = true
	r.Notes = append(r.Notes, o.String()+": "+fmt.Sprintf(format, args...))
}

func (r *Result) edit(documents []*document) {
	var all, volumes, claims []object
	for _, d := range documents {
		for _, o := range collect(d.root, d, "") {
			if o.kind == state.Volumes.Name {
				volumes = append(volumes, o)
			} else {
				claims = append(claims, o)
			}
			all = append(all, o)
		}
	}
	index := indexClaims(claims)
	for _, pv := range volumes {
		r.setAside(pv, index)
	}
	for _, o := range all {
		if o.kind == state.Volumes.Name {
			r.retain(o)
		}
		r.strip(o)
	}
	r.pair(volumes, claims)
	switch {
	case len(volumes)+len(claims) == 0:
		r.Warnings = append(r.Warnings, "the input has no PV or PVC, so nothing was changed")
	case len(r.Notes) == 0:
		r.Notes = []string{"nothing needed to be changed"}
	}
}

func (r *Result) retain(pv object) {
	const field = "persistentVolumeReclaimPolicy"
	spec := find(pv.Node, "spec")
	policy := textAt(spec, field)
	switch {
	case policy == "Retain" || spec == nil || spec.Kind != yaml.MappingNode:
		return
	case policy == "":
		r.note(pv, "set the reclaim policy to Retain, so that no other policy stays in effect")
	default:
		r.note(pv, "changed the reclaim policy from %s to Retain, so that a mistake cannot delete the disk and its data", policy)
		r.Unretained = append(r.Unretained, pv.name())
	}
	set(spec, field, "Retain")
}

func (r *Result) strip(o object) {
	annotations := find(o.Node, "metadata", "annotations")
	hadAnnotations := annotations != nil && len(annotations.Content) > 0
	for _, group := range removals(o.kind) {
		var gone []string
		for _, path := range group.paths {
			if name := path[len(path)-1]; !remove(o.Node, path...) {
				continue
			} else if path[0] == "spec" {
				gone = append(gone, "claimRef."+name)
			} else {
				gone = append(gone, name)
			}
		}
		if len(gone) > 0 {
			r.note(o, "removed %s (%s)", strings.Join(gone, ", "), group.why)
		}
	}
	if hadAnnotations && len(annotations.Content) == 0 {
		remove(o.Node, "metadata", "annotations")
	}
}
