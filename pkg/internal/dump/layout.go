package dump

import (
	"cmp"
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
	sysdump       layout = "sysdump"
)

// collector is a folder that some tool has filled.
type collector struct {
	layout layout
	// root ends in a slash, or is empty.
	root string
}

// place is what a file's path would say about its content, if its collector is recognised.
type place struct {
	collector
	// resource is the kind that the file holds. Unless it is single, it is the
	// whole list: of namespace if that is set, else of the cluster.
	resource, namespace string
	single              bool
	// failed marks a collector's report that it could not list resource.
	failed bool
	// advised marks a file that was saved on our advice.
	advised bool
}

const (
	fileType = `\.(?:json|ya?ml)$`
	anyRoot  = `^(.*/|)`
)

var (
	// wholeKind is the name that our own advice gives a full list.
	wholeKind = regexp.MustCompile(`(?:^|/)safety-all-([a-z0-9.-]+)` + fileType)

	bundleFile  = regexp.MustCompile(anyRoot + `cluster-resources/(?:custom-resources/)?([^/]+?)(-errors)?(?:/([^/]+?)(-errors)?)?` + fileType)
	bundleNames = map[string]string{
		"pvs": "persistentvolumes", "pvcs": "persistentvolumeclaims", "pod-disruption-budgets": "poddisruptionbudgets", "custom-resource-definitions": definitions,
	}
	gatherFile  = regexp.MustCompile(anyRoot + `(?:cluster-scoped-resources|namespaces/([^/]+))/([^/]+)/([^/]+?)(/.+)?` + fileType)
	sysdumpFile = regexp.MustCompile(anyRoot + `(?:k8s-)?(pods|nodes|events|namespaces|leases|ciliumendpoints|ciliumnodes)-\d{8}-\d{6}\.yaml$`)
	infoFile    = regexp.MustCompile(anyRoot + `(?:([^/]+)/(pods|events|daemonsets|deployments|replicasets|replication-controllers|services)|nodes)` + fileType)

	// markers are files that only a collector writes. A typed list in its place is one too.
	markers = map[layout]*regexp.Regexp{
		supportBundle: regexp.MustCompile(anyRoot + `(?:cluster-info/cluster_version\.json|cluster-resources/(?:groups\.json|resources\.json|auth-cani-list/[^/]+))$`),
		mustGather:    regexp.MustCompile(anyRoot + `(?:event-filter\.html|aggregated-discovery-apis?\.yaml)$`),
		sysdump:       regexp.MustCompile(anyRoot + `cilium-sysdump\.log$`),
	}
)

// locate says what a path suggests.
func locate(path string) place {
	if m := wholeKind.FindStringSubmatch(path); m != nil {
		return place{resource: m[1], advised: true}
	}
	if m := bundleFile.FindStringSubmatch(path); m != nil {
		return place{collector: collector{supportBundle, m[1]}, resource: cmp.Or(bundleNames[m[2]], m[2]), namespace: m[4], failed: m[3]+m[5] != ""}
	}
	if m := gatherFile.FindStringSubmatch(path); m != nil {
		at := place{collector: collector{mustGather, m[1]}, resource: strings.TrimSuffix(m[4]+"."+m[3], ".core"), namespace: m[2], single: m[5] != ""}
		if m[3] == state.Pods.Resource {
			at.resource, at.single = state.Pods.Resource, true
		}
		return at
	}
	if m := sysdumpFile.FindStringSubmatch(path); m != nil {
		if strings.HasPrefix(m[2], "cilium") {
			m[2] += ".cilium.io"
		}
		return place{collector: collector{sysdump, m[1]}, resource: m[2]}
	}
	if m := infoFile.FindStringSubmatch(path); m != nil {
		return place{collector: collector{clusterInfo, m[1]}, resource: cmp.Or(strings.ReplaceAll(m[3], "-", ""), state.Nodes.Resource), namespace: m[2]}
	}
	return place{}
}

// markedBy returns the collector that a file's presence proves.
func markedBy(path string) (collector, bool) {
	for layout, marker := range markers {
		if m := marker.FindStringSubmatch(path); m != nil {
			return collector{layout, m[1]}, true
		}
	}
	return collector{}, false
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
