package dump

import (
	"regexp"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// layout is a way in which a collector arranges its files.
type layout string

const (
	plainFiles    layout = ""
	clusterInfo   layout = "cluster-info"
	mustGather    layout = "must-gather"
	supportBundle layout = "support-bundle"
)

// place is what a file's path says about its content.
type place struct {
	layout layout
	// resource is set when the file is the whole list of a kind: in namespace
	// if that is set, else in the cluster.
	resource, namespace string
	// failed marks a collector's report that it could not list resource.
	failed bool
	// advised marks a file that was saved on our advice.
	advised bool
}

const fileType = `\.(?:json|ya?ml)$`

var (
	kubeletFile = regexp.MustCompile(`(?i)(?:^|/)kubelet/([^/]+)\.(runningpods|pods)` + fileType)
	// wholeKind is the name that our own advice gives a full list.
	wholeKind = regexp.MustCompile(`(?:^|/)safety-all-([a-z0-9.-]+)` + fileType)

	bundleFile = regexp.MustCompile(`(?:^|/)cluster-resources/(?:custom-resources/)?([^/]+?)(-errors)?(?:/([^/]+?)(-errors)?)?` + fileType)
	// bundleExtras are a bundle's other collectors and its pod logs, which need not be well formed.
	bundleExtras = regexp.MustCompile(`(?:^|/)support-bundle[^/]*/|(?:^|/)cluster-resources/`)
	bundleNames  = map[string]string{"pvs": "persistentvolumes", "pvcs": "persistentvolumeclaims", "custom-resource-definitions": definitions}

	gatherList = regexp.MustCompile(`(?:^|/)namespaces/([^/]+)/([^/]+)/([^/]+)` + fileType)
	gatherFile = regexp.MustCompile(`(?:^|/)(?:cluster-scoped-resources|namespaces/[^/]+/(?:core|apps|pods|[^/]+\.[^/]+))/.*` + fileType)
	// gatherExtras are the audit logs, metrics and etcd reports beside the objects.
	gatherExtras = regexp.MustCompile(`(?:^|/)must-gather\.local\.[^/]+/[^/]+/(?:[^/]+/|event-filter)`)

	infoFile  = regexp.MustCompile(`(?:^|/)([^/]+)/(pods|events|daemonsets|deployments|replicasets)` + fileType)
	infoNodes = regexp.MustCompile(`(?:^|/)nodes` + fileType)
)

const definitions = "customresourcedefinitions"

// locate says what a path reveals.
func locate(path string) place {
	if m := wholeKind.FindStringSubmatch(path); m != nil {
		return place{resource: m[1], advised: true}
	}
	if m := bundleFile.FindStringSubmatch(path); m != nil {
		resource := m[1]
		if alias, ok := bundleNames[resource]; ok {
			resource = alias
		}
		return place{layout: supportBundle, resource: resource, namespace: m[3], failed: m[2]+m[4] != ""}
	}
	if gatherFile.MatchString(path) {
		if m := gatherList.FindStringSubmatch(path); m != nil {
			return place{layout: mustGather, resource: strings.TrimSuffix(m[3]+"."+m[2], ".core"), namespace: m[1]}
		}
		return place{layout: mustGather}
	}
	if m := infoFile.FindStringSubmatch(path); m != nil {
		return place{layout: clusterInfo, resource: m[2], namespace: m[1]}
	}
	if infoNodes.MatchString(path) {
		return place{layout: clusterInfo, resource: "nodes"}
	}
	return place{}
}

// extra reports a file that a collector puts beside the objects.
func extra(path string, at place) bool {
	return at.layout != supportBundle && at.layout != mustGather && at.resource == "" &&
		(bundleExtras.MatchString(path) || gatherExtras.MatchString(path))
}

// kind finds the kind that the place names, or nil. A custom kind needs its
// group, because other vendors use the same plural.
func (p place) kind(schema *state.Schema) *state.Kind {
	for _, kind := range schema.Kinds {
		if p.resource == kind.String() || p.resource == kind.Resource && !kind.Custom() {
			return kind
		}
	}
	return nil
}

// nameIn returns what the * of a pattern stands for, if a path ends in that pattern.
func nameIn(path, pattern string) (string, bool) {
	before, after, ok := strings.Cut(pattern, "*")
	if !ok || !strings.HasSuffix(path, after) {
		return "", false
	}
	m := regexp.MustCompile(`(?:^|/)` + regexp.QuoteMeta(before) + `([^/]+)` + regexp.QuoteMeta(after) + `$`).FindStringSubmatch(path)
	if m == nil {
		return "", false
	}
	return m[1], true
}
