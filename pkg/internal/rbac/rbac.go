// Package rbac derives ClusterRoles from what rules declare.
package rbac

import (
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

type resource struct{ group, name string }

// Rights is a set of permissions.
type Rights struct {
	verbs map[resource][]string
	// names confines get to some objects, for resources that have no verbs.
	names map[resource][]string
}

// New returns an empty set.
func New() *Rights { return &Rights{verbs: map[resource][]string{}, names: map[resource][]string{}} }

// Grant adds rights as they are.
func (r *Rights) Grant(rights ...check.Right) {
	for _, right := range rights {
		key := resource{right.Kind.Group, strings.TrimSuffix(right.Kind.Resource+"/"+right.Subresource, "/")}
		r.verbs[key] = append(r.verbs[key], right.Verbs...)
	}
}

// Read adds the API objects that inputs declare, and the namespace that identifies the cluster.
func (r *Rights) Read(inputs check.Inputs) { r.read(inputs, "get", "list") }

// Watch is Read that may also watch.
func (r *Rights) Watch(inputs check.Inputs) { r.read(inputs, "get", "list", "watch") }

func (r *Rights) read(inputs check.Inputs, verbs ...string) {
	for _, kind := range inputs.Kinds() {
		if kind != state.ConfigMaps.Kind && !kind.HoldsCredentials {
			r.Grant(check.Right{Kind: kind, Verbs: verbs})
		}
	}
	// The gate asks whether a deploy prunes the CRD of a PVC's owner.
	if slices.Contains(inputs.Verbs, state.GetHeader) {
		definitions := &state.Kind{Group: state.DefinitionType.Group(), Resource: state.DefinitionType.LikelyResource()}
		r.Grant(check.Right{Kind: definitions, Verbs: []string{"get"}})
	}
	r.names[resource{name: state.Namespaces.Resource}] = []string{"kube-system"}
	if key := (resource{name: state.ConfigMaps.Resource}); len(inputs.ConfigMaps) > 0 {
		r.names[key] = append(r.names[key], inputs.ConfigMaps...)
	}
}

// Reach adds the reads that go past the API server, to kubelets and pods.
func (r *Rights) Reach(inputs check.Inputs) {
	get := []string{"get"}
	rights := map[state.Verb]check.Right{
		state.RunningPods: {Kind: state.Nodes.Kind, Subresource: "proxy", Verbs: get},
		state.DesiredPods: {Kind: state.Nodes.Kind, Subresource: "proxy", Verbs: get},
		state.PodProxy:    {Kind: state.Pods.Kind, Subresource: "proxy", Verbs: get},
		state.PodLog:      {Kind: state.Pods.Kind, Subresource: "log", Verbs: get},
		state.ProbeCaches: {Kind: &state.Kind{Group: "discovery.k8s.io", Resource: "endpointslices"}, Verbs: []string{"list"}},
	}
	for _, reading := range inputs.Readings {
		r.Grant(reading.Rights...)
	}
	for _, verb := range inputs.Verbs {
		if right, ok := rights[verb]; ok {
			r.Grant(right)
		}
	}
}

// ReachPods adds what Reach does of one subresource of pods.
func (r *Rights) ReachPods(inputs check.Inputs, subresource string) {
	all := New()
	all.Reach(inputs)
	key := resource{name: state.Pods.Resource + "/" + subresource}
	if verbs := all.verbs[key]; verbs != nil {
		r.verbs[key] = verbs
	}
}

// AskKubelets adds what kubelets demand of those who ask them directly. It never adds nodes/proxy.
func (r *Rights) AskKubelets(inputs check.Inputs) {
	var subresources []string
	if slices.Contains(inputs.Verbs, state.RunningPods) || slices.Contains(inputs.Verbs, state.DesiredPods) {
		// The metrics show whether a kubelet fails to stop a pod that it lists.
		subresources = []string{"pods", "metrics"}
	}
	for _, reading := range inputs.Readings {
		if page, ok := kube.KubeletPageAt(reading.Path("NODE")); ok {
			subresources = append(subresources, page.Subresource())
		}
	}
	for _, subresource := range subresources {
		if subresource != "proxy" {
			r.Grant(check.Right{Kind: state.Nodes.Kind, Subresource: subresource, Verbs: []string{"get"}})
		}
	}
}

// Rules joins the resources of a group that have the same verbs.
func (r *Rights) Rules() []rbacv1.PolicyRule {
	joined := map[string]*rbacv1.PolicyRule{}
	for key, verbs := range r.verbs {
		verbs = sortedSet(verbs)
		id := key.group + " " + strings.Join(verbs, ",")
		if joined[id] == nil {
			joined[id] = &rbacv1.PolicyRule{APIGroups: []string{key.group}, Verbs: verbs}
		}
		joined[id].Resources = sortedSet(append(joined[id].Resources, key.name))
	}
	for key, names := range r.names {
		if !slices.Contains(r.verbs[key], "get") {
			joined[key.group+" ~"+key.name] = &rbacv1.PolicyRule{
				APIGroups: []string{key.group}, Resources: []string{key.name}, ResourceNames: sortedSet(names), Verbs: []string{"get"},
			}
		}
	}
	rules := []rbacv1.PolicyRule{}
	for _, id := range slices.Sorted(maps.Keys(joined)) {
		rules = append(rules, *joined[id])
	}
	return rules
}

func sortedSet(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }
