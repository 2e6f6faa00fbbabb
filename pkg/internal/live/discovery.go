package live

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// discover learns which API groups exist, because RBAC answers 403 for a kind
// that the cluster does not even have. The plain list needs no aggregated API
// to be healthy. It returns nil if it cannot tell.
func (s *Source) discover(ctx context.Context) map[string][]string {
	var list metav1.APIGroupList
	if s.get(ctx, connectTimeout, kube.Request{Path: "/apis"}, kube.Into(&list)) != nil {
		return nil
	}
	groups := map[string][]string{}
	for _, group := range list.Groups {
		for _, version := range group.Versions {
			groups[group.Name] = append(groups[group.Name], version.Version)
		}
	}
	if groups["apps"] == nil || groups["apiextensions.k8s.io"] == nil {
		return nil // Every cluster has these, so the list is partial.
	}
	return groups
}

func (s *Source) rediscover(ctx context.Context) { s.groups.Store(new(s.discover(ctx))) }

func (s *Source) servedGroups() map[string][]string { return *s.groups.Load() }

// fetchKind lists or gets a kind, at the version that the cluster serves.
func (s *Source) fetchKind(ctx context.Context, answer *state.Answer) (cursor, error) {
	kind := answer.Kind
	if !kind.Custom() {
		return s.fetchAt(ctx, answer, kind)
	}
	if groups := s.servedGroups(); groups != nil && groups[kind.Group] == nil {
		answer.Outcome = state.NotServed
		return cursor{}, nil
	}
	// RBAC, too, answers for a kind that the cluster does not have.
	end, failure := s.fetchAt(ctx, answer, kind)
	if code := kube.Code(failure); code != http.StatusNotFound && code != http.StatusForbidden {
		return end, failure
	}
	version, known := s.servedVersion(ctx, kind)
	switch {
	case !known, version == kind.Version:
		return cursor{}, failure
	case version == "":
		answer.Outcome = state.NotServed
		return cursor{}, nil
	}
	served := *kind
	served.Version = version
	if end, failure = s.fetchAt(ctx, answer, &served); failure != nil {
		return cursor{}, failure
	}
	// Its fields may have moved, so what it seems to lack proves nothing, and no write may rest on it.
	answer.Read = state.Read{
		Outcome: state.Partial, Cause: state.CauseUnknownVersion,
		Reason: fmt.Sprintf("%s are served at %s, and this release knows only %s; upgrade kubectl safety", kind, version, kind.Version),
	}
	return end, nil
}

func (s *Source) fetchAt(ctx context.Context, answer *state.Answer, kind *state.Kind) (cursor, error) {
	if answer.Verb == state.List {
		return s.fetchList(ctx, answer, kind)
	}
	return cursor{}, s.fetchObject(ctx, answer, kind)
}

// servedVersion returns a version that has the kind, ours if it can, or "" if none has.
// A 404 alone does not say that: a proxy, or an API server that is starting, gives the same.
func (s *Source) servedVersion(ctx context.Context, kind *state.Kind) (version string, known bool) {
	versions, known := s.versionsOf(ctx, kind.Group)
	if !known {
		return "", false
	}
	for _, candidate := range versions {
		var list metav1.APIResourceList
		if s.get(ctx, connectTimeout, kube.Request{Path: "/apis/" + kind.Group + "/" + candidate}, kube.Into(&list)) != nil || list.GroupVersion == "" {
			return "", false
		}
		has := slices.ContainsFunc(list.APIResources, func(resource metav1.APIResource) bool { return resource.Name == kind.Resource })
		if has && (version == "" || candidate == kind.Version) {
			version = candidate
		}
	}
	return version, true
}

// versionsOf asks the group itself where the list of groups was of no use.
func (s *Source) versionsOf(ctx context.Context, name string) (versions []string, known bool) {
	if groups := s.servedGroups(); groups != nil {
		return groups[name], true
	}
	var group metav1.APIGroup
	if s.get(ctx, connectTimeout, kube.Request{Path: "/apis/" + name}, kube.Into(&group)) != nil || group.Name != name {
		groups := s.discover(ctx)
		return groups[name], groups != nil
	}
	for _, version := range group.Versions {
		versions = append(versions, version.Version)
	}
	return versions, true
}
